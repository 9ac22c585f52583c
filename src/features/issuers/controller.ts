import { kinds } from '../../api/kinds.ts';
import { second } from '../../api/time.ts';
import { report } from '../../cluster/status.ts';
import { nextWake } from '../../core/status/outcome.ts';
import type { Controller, Lane, Next } from '../../runtime/reconcile.ts';
import { failedWith } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { issuerOutcome } from './outcome.ts';
import { TrustSecrets, type Published } from './trust-secrets.ts';

/** Issuers and ClusterIssuers. Opening one is also what tells its Certificates that it has changed. */
export class IssuerController implements Controller {
  readonly name = kinds.Issuer.kind;
  readonly trustSecrets: TrustSecrets;

  constructor(private readonly context: Context) {
    this.trustSecrets = new TrustSecrets(context);
  }

  lane(key: string): Lane | undefined {
    const { objects } = this.context;
    return objects.remoteDriverOf(objects.issuer(key)) && { name: `asking ${key}`, workers: 1 };
  }

  async reconcile(key: string): Promise<Next> {
    const { objects, signers, remotes, clock } = this.context;
    let opened = await signers.open(key);
    const remote = objects.remoteDriverOf(opened.issuer) !== undefined;
    if (remote && (await remotes.askIfDue(key))) opened = await signers.open(key);
    const { issuer, blocker, signer, until } = opened;
    if (!issuer) {
      this.trustSecrets.forget(key);
      remotes.sweep();
      return { idle: 'deleted' };
    }
    // What it depends on changed while its server was being asked.
    if (blocker?.reason === 'Connecting') return { wakeAt: clock.now() };

    const published = await this.trustSecrets
      .keep(key, issuer, opened)
      .catch((error: unknown) => this.#unwritten(error));
    const { answer, askAt = Infinity, fields } = remote ? remotes.viewOf(key) : { answer: undefined, fields: {} };
    const now = clock.now();
    const outcome = issuerOutcome({ blocker, authority: signer?.authority, answer, until }, now);
    await report(this.context, objects.issuerCache(key), issuer, {
      ...outcome,
      conditions: { ...outcome.conditions, Published: published.verdict },
      fields: { ...outcome.fields, ...fields },
    });
    const times = [until, askAt, ...published.times];
    if (times.some((time) => time <= now)) return { wakeAt: now };
    return nextWake([...times, 'wakeAt' in outcome.next ? outcome.next.wakeAt : undefined], now);
  }

  /** A trust Secret that cannot be written does not keep the issuer from saying that it can sign. */
  #unwritten(error: unknown): Published {
    if (failedWith(error, 'NamespaceTerminating'))
      return {
        times: [],
        verdict: { holds: false, reason: 'NamespaceTerminating', message: 'The namespace is being deleted.' },
      };
    if (!failedWith(error, 'Refused', 'Unavailable', 'NotFound')) throw error;
    const message = `Cannot write the trust Secret: ${error.message}`;
    return {
      times: [this.context.clock.now() + 10 * second],
      verdict: { holds: false, reason: 'WriteFailed', warning: true, message },
    };
  }
}
