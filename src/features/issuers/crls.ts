/** What a `ca` issuer does for its CRLs. None of it may hold up its roots, so a failure is a result and never an error. */
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { minute, second } from '../../api/time.ts';
import { WriteBackoff } from '../../cluster/write-backoff.ts';
import { fitCrls } from '../../core/revocation/crls.ts';
import { crlsIn, signerId } from '../../core/revocation/list.ts';
import type { Secret } from '../../core/secret/current.ts';
import type { ConditionState } from '../../core/status/conditions.ts';
import type { OpenIssuer } from '../../issuance/open-issuers.ts';
import { Fault } from '../../issuers/fault.ts';
import { describeCert } from '../../pki/cert.ts';
import { readCrls, signedCrl, type Crl, type CrlSigner } from '../../pki/crl.ts';
import { keyFault } from '../../providers/provider.ts';
import { messageOf } from '../../runtime/log.ts';
import { refId, RefMap, type ObjectRef } from '../../runtime/refs.ts';
import { failedWith } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';

export interface Prepared {
  /** Without them, those that are published stay. */
  crls?: Crl[];
  times?: number[];
  /** The list lacks entries that are published. */
  lost?: boolean;
  fault?: Diagnostic;
}

interface Keys {
  caKey: string;
  signing?: CrlSigner;
  /** The keys that have left the CA's Secret, and may have signed no last CRL. These are the only copies. */
  owing: Set<CrlSigner>;
  /** Since when the provider of the first of them has said that it cannot sign. */
  muteSince?: number;
}

/** How long a key that its provider refuses is still asked for its last CRL. */
const patience = 10 * minute;

export class IssuerCrls {
  readonly #keys = new RefMap<Keys>();
  readonly #backoff = new WriteBackoff();

  constructor(private readonly context: Context) {}

  forget(issuer: ObjectRef): void {
    this.#keys.delete(issuer);
    this.#backoff.forget(refId(issuer));
  }

  /** The CRLs for a trust Secret that has `room` bytes for them. It writes nothing. */
  async prepare({ ref, issuer, signer }: OpenIssuer, secret: Secret | undefined, room: number): Promise<Prepared> {
    const { cluster, revocations, clock } = this.context;
    const caKey = cluster.caSecretOf(issuer);
    if (!signer?.authority || !signer.crlSigners || !caKey)
      return signer && secret?.data?.['ca.crl'] ? { crls: [] } : {};
    const { crlSigners, authority } = signer;
    const known = this.#keys.get(ref);
    const keys = known?.caKey === caKey ? known : this.#keys.set(ref, { caKey, owing: new Set() });
    if (keys.signing && signerId(keys.signing.cert) !== signerId(authority.signer)) keys.owing.add(keys.signing);
    keys.signing = crlSigners.find(({ cert }) => cert === authority.signer);

    // Those of an offline CA are passed on as they were imported.
    const above = readCrls(authority.crls ?? '');
    const others = [...authority.roots, ...[...keys.owing].map(({ cert }) => cert)].filter(
      (cert) => !above.some((crl) => signedCrl(cert, crl)),
    );
    try {
      const all = await revocations.crls(caKey, crlSigners, others, secret ? crlsIn(secret) : []);
      const crls = fitCrls({ ...all, crls: [...all.crls, ...above] }, room);
      if (crls) return { ...all, crls };
      const fault = `The CRLs of the CA in Secret ${caKey} do not fit beside the rest of the trust Secret, so ca.crl is out of date.`;
      const cure = 'Take other keys out of that Secret, or unneeded roots out of ca.crt of the CA.';
      return { fault: warning('RevocationsFull', `${fault} ${cure}`, clock.now() + 10 * minute) };
    } catch (error) {
      // A CRL without the revocations would be a lie, so the last one stays.
      if (error instanceof Fault) {
        const isPassing = error.reason === 'ProviderFailed' && !signer.down;
        return {
          fault: warning(
            error.reason,
            error.message,
            isPassing ? (error.outlook.retryAt ?? clock.now() + 10 * second) : undefined,
          ),
        };
      }
      return { fault: warning('WriteFailed', `Cannot make ca.crl: ${messageOf(error)}`, clock.now() + 10 * second) };
    }
  }

  /** Stores the last CRLs that are owed, and what the list has lost. Each write has the issuer looked at again. */
  async catchUp(opened: OpenIssuer, { lost }: Prepared): Promise<Diagnostic | undefined> {
    const { ref, issuer, signer } = opened;
    const { revocations, clock, events } = this.context;
    const keys = this.#keys.get(ref);
    if (!keys) return undefined;
    const { caKey, owing } = keys;
    const work = [lost, ...[...owing].map(({ cert }) => cert.fingerprint)].join();
    const waiting = this.#backoff.blocker(refId(ref), work, clock.now());
    if (waiting) return waiting;
    let what = `the revocations that the list of the CA in Secret ${caKey} has lost`;
    try {
      if (lost) await revocations.recover(caKey, signer?.crlSigners ?? []);
      for (const old of owing) {
        what = `the last CRL of ${describeCert(old.cert)}, whose key has left Secret ${caKey}`;
        await revocations.signLast(caKey, old, { unlessDone: true });
        owing.delete(old);
        keys.muteSince = undefined;
      }
    } catch (error) {
      if (failedWith(error, 'Conflict')) throw error;
      const [old] = error instanceof Fault && error.outlook.code === keyFault ? owing : [];
      keys.muteSince = old && (keys.muteSince ?? clock.now());
      if (old && issuer && clock.now() >= (keys.muteSince ?? Infinity) + patience) {
        owing.delete(old);
        keys.muteSince = undefined;
        events.record(
          issuer,
          warning('WriteFailed', `Gave up on ${what}. Its published one stays until it expires. ${messageOf(error)}`),
        );
        return this.catchUp(opened, { lost });
      }
      return this.#backoff.failed(
        refId(ref),
        work,
        `Cannot store ${what}, and will try again: ${messageOf(error)}`,
        clock.now(),
      );
    }
    this.#backoff.forget(refId(ref));
    return undefined;
  }

  /** The condition of a list that nears its limit. `Published` tells of one that does not read. */
  async filling({ issuer, signer }: OpenIssuer): Promise<ConditionState | undefined> {
    const caKey = this.context.cluster.caSecretOf(issuer);
    if (!caKey || !signer?.authority) return undefined;
    const message = await this.context.revocations.filling(caKey, signer.authority.signer).catch(() => undefined);
    return message ? { holds: true, ...warning('RevocationsFull', message) } : undefined;
  }
}
