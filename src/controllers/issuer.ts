import { kinds } from '../api/kinds.ts';
import { issuerOutcome } from '../lifecycle/issuer-outcome.ts';
import type { Controller, Next } from '../runtime/reconcile.ts';
import type { Context } from './context.ts';
import { report } from './report.ts';

/** Issuers and ClusterIssuers. Opening one is also what tells its Certificates that it has changed. */
export class IssuerController implements Controller {
  readonly name = kinds.Issuer.kind;

  constructor(private readonly context: Context) {}

  async reconcile(key: string): Promise<Next> {
    const { objects, signers, clock } = this.context;
    const { issuer, hold, signer, until } = await signers.open(key);
    if (!issuer) return { idle: 'deleted' };
    const now = clock.now();
    const next = await report(
      this.context,
      objects.issuerCache(key),
      issuer,
      issuerOutcome({ hold, authority: signer?.authority, until }, now),
    );
    return until <= now ? { wakeAt: now } : next;
  }
}
