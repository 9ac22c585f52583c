/** `deletionPolicy: Revoke`: the finalizer, and what is done before it lets a Certificate go. */
import { annotations, revokeFinalizer } from '../../api/annotations.ts';
import { kinds } from '../../api/kinds.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { minute } from '../../api/time.ts';
import { report } from '../../cluster/status.ts';
import { issuerRefOf, secretKeyOf, type Certificate } from '../../core/references.ts';
import { revocable } from '../../core/revocation/eligibility.ts';
import { holderIn, isHeldBy } from '../../core/secret/claim.ts';
import { readCurrent, type Secret } from '../../core/secret/current.ts';
import { backoff, backoffFields, backoffIn, failAgain, type Backoff } from '../../core/status/backoff.ts';
import { blocked } from '../../core/status/outcome.ts';
import type { Signer } from '../../issuers/issuer.ts';
import { surelyPast } from '../../runtime/time.ts';
import type { Next } from '../../runtime/reconcile.ts';
import { RefMap, refTo, type ObjectRef } from '../../runtime/refs.ts';
import { failedWith } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { notRevoked, revocationFailed, revoke } from './revoke.ts';

/** How long a namespace that is being deleted is held up for an issuer that does not answer. */
const patience = 10 * minute;

const revokes = (certificate: Certificate | undefined): boolean => certificate?.spec?.deletionPolicy === 'Revoke';

export class Deletion {
  /** Deleting a namespace deletes its Secrets as early as its Certificates. These are they, by Certificate. */
  readonly #lost = new RefMap<Secret>();
  /** What came of revoking, by Certificate, so that a write that has to be repeated does not repeat it. */
  readonly #settled = new RefMap<{ uid?: string; result?: Diagnostic }>();

  constructor(private readonly context: Context) {
    const { cluster } = context;
    cluster.secrets.onLoss((secret) => {
      const holder = cluster.holding(secret);
      if (holder && revokes(holder)) this.#lost.set(refTo(holder), secret);
    });
  }

  /** Adds or removes the finalizer. Returns whether that took a write. */
  async keepFinalizer(certificate: Certificate, desired = revokes(certificate)): Promise<boolean> {
    const { secrets, certificates } = this.context.cluster;
    const found = certificate.metadata.finalizers ?? [];
    if (this.#lost.size > 0 && secrets.cached(secretKeyOf(certificate))) this.#lost.delete(refTo(certificate));
    if (found.includes(revokeFinalizer) === desired) return false;
    const finalizers = desired ? [...found, revokeFinalizer] : found.filter((name) => name !== revokeFinalizer);
    const metadata = { finalizers: finalizers.length > 0 ? finalizers : null };
    try {
      await certificates.for(certificate).patch(certificate, { metadata });
      return true;
    } catch (error) {
      // A certificate must still be renewed. Its condition Revocable says what is missing.
      if (failedWith(error, 'Refused') && !certificate.metadata.deletionTimestamp) return false;
      throw error;
    }
  }

  forget(ref: ObjectRef): void {
    this.#lost.delete(ref);
    this.#settled.delete(ref);
  }

  /** For a Certificate that is being deleted. Changing its policy lets it go at once. */
  async finish(certificate: Certificate): Promise<Next> {
    const { cluster, events } = this.context;
    const { uid, finalizers } = certificate.metadata;
    if (revokes(certificate) && finalizers?.includes(revokeFinalizer)) {
      const found = await cluster.secrets.read(secretKeyOf(certificate));
      const secret = found && isOwn(certificate, found) ? found : undefined;
      let settled = this.#settled.get(refTo(certificate));
      if (!settled || settled.uid !== uid) {
        const result = await this.#revoke(certificate, found, secret);
        if (result && !('reason' in result)) return result;
        settled = this.#settled.set(refTo(certificate), { uid, result });
        if (result) events.record(certificate, result);
      }
      // One that was there before us goes only if what it holds is now of no use to anyone.
      if (
        secret &&
        (settled.result?.reason === 'Revoked' || secret.metadata.annotations?.[annotations.created] === 'true')
      )
        await cluster.writer.delete('secret', secret, { for: 'deletionPolicy' });
    }
    await this.keepFinalizer(certificate, false);
    return { idle: 'deleted' };
  }

  /** Returns what came of it, or when to try again. */
  async #revoke(certificate: Certificate, found?: Secret, own?: Secret): Promise<Diagnostic | Next | undefined> {
    const { issuers, remotes, clock, time } = this.context;
    const { metadata, status = {} } = certificate;
    const terminating = (): Promise<boolean> => this.#isTerminating(metadata.namespace);
    const current = readCurrent(!found && (await terminating()) ? this.#lost.get(refTo(certificate)) : own);
    const serialNumber = current.leaf?.serialNumber ?? status.serialNumber;
    const letGo = (why: string): Diagnostic | undefined => (serialNumber ? notRevoked(serialNumber, why) : undefined);
    const revokeBy = (signer: Signer): Promise<Diagnostic> =>
      revoke(this.context, current, signer, 'cessationOfOperation', certificate);
    if (found && !own) return letGo(`Secret ${found.metadata.name} is no longer this Certificate's.`);
    const pair = revocable(current, undefined, surelyPast(time.read()));
    if (typeof pair === 'string') return letGo(pair);

    const { ref, issuer, signer, blocker, identity: inputs } = await issuers.open(issuerRefOf(certificate));
    if (blocker?.reason === 'Connecting') return { idle: 'needs-a-change' };
    if (!issuer) {
      // An Issuer goes with its namespace too, and what we knew of it is good for one try.
      const last = (await terminating()) && remotes.lastSigner(ref);
      const result = last && (await revokeBy(last));
      return result && result.reason !== 'RevocationFailed' ? result : letGo('Its issuer is gone.');
    }

    const before = backoffIn(status);
    let failure = before?.reason === 'RevocationFailed' ? before : undefined;
    if (!failure || !backoff(failure, inputs, clock.now()).revoking) {
      const result = signer
        ? await revokeBy(signer)
        : revocationFailed(serialNumber, `Its issuer is not ready: ${blocker.message}`);
      if (result.reason !== 'RevocationFailed') return result;
      failure = failAgain(failure, result, { current, now: clock.now(), inputs });
    }
    const since = metadata.deletionTimestamp ?? '';
    const deadline = Date.parse(since) + patience;
    const overdue = surelyPast(time.read()) >= deadline;
    if (overdue && (await terminating()))
      return letGo(`Its namespace is being deleted, and revoking has failed since ${since}.`);
    if (failure !== before) await this.#report(certificate, failure);
    return { wakeAt: Math.min(failure.retryAt, ...[pair.leaf.notAfter, deadline].filter((end) => end > clock.now())) };
  }

  async #report(certificate: Certificate, failure: Backoff): Promise<void> {
    const message = `${failure.message} To delete the Certificate without revoking, change spec.deletionPolicy.`;
    const outcome = blocked({ ...failure, message }, certificate.status);
    const fields = { ...outcome.fields, ...backoffFields(failure, failure.retryAt) };
    await report(this.context, this.context.cluster.certificates, certificate, { ...outcome, fields });
  }

  /** An operator that may not read its namespace never learns that it is. */
  async #isTerminating(name = ''): Promise<boolean> {
    const namespace = await this.context.store.get(kinds.Namespace, { name }).catch(() => undefined);
    return namespace?.metadata.deletionTimestamp !== undefined;
  }
}

/** A tool that replaced the Secret may have dropped our annotation, and kept the certificate. */
function isOwn(certificate: Certificate, secret: Secret): boolean {
  if (holderIn(secret)) return isHeldBy(secret, certificate);
  const { fingerprint } = certificate.status ?? {};
  return fingerprint !== undefined && readCurrent(secret).leaf?.fingerprint === fingerprint;
}
