/** `deletionPolicy: Revoke`: the finalizer, and what is done before it lets a Certificate go. */
import { annotations, revokeFinalizer } from '../../api/annotations.ts';
import { kinds } from '../../api/kinds.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { iso, minute } from '../../api/time.ts';
import { report } from '../../cluster/status.ts';
import { issuerKeyOf, secretKeyOf, type Certificate } from '../../core/references.ts';
import { revocable } from '../../core/revocation/eligibility.ts';
import { claimantName, markedHolder } from '../../core/secret/claim.ts';
import { readCurrent, type Current, type Secret } from '../../core/secret/current.ts';
import { backoffIn, failAgain, type Backoff, type Setback } from '../../core/status/backoff.ts';
import { blocked } from '../../core/status/outcome.ts';
import type { OpenIssuer } from '../../issuance/open-issuers.ts';
import type { Next } from '../../runtime/reconcile.ts';
import { failedWith, keyOf } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { notRevoked, revocationFailed, revoke } from './revoke.ts';

/** How long a namespace that is being deleted is held up for an issuer that does not answer. */
const patience = 10 * minute;

const revokes = (certificate: Certificate | undefined): boolean => certificate?.spec?.deletionPolicy === 'Revoke';

export class Deletion {
  /** Deleting a namespace deletes its Secrets as early as its Certificates. These are they, by Certificate. */
  readonly #lost = new Map<string, Secret>();
  /** What came of revoking, by Certificate, so that a write that has to be repeated does not repeat it. */
  readonly #settled = new Map<string, { uid?: string; note?: Diagnostic }>();

  constructor(private readonly context: Context) {
    const { objects } = context;
    objects.secrets.onLoss((secret) => {
      const holder = objects.holding(secret);
      if (holder && revokes(holder)) this.#lost.set(keyOf(holder.metadata), secret);
    });
  }

  /** Adds or removes the finalizer. Returns whether that took a write. */
  async keepFinalizer(certificate: Certificate, desired = revokes(certificate)): Promise<boolean> {
    const { objects } = this.context;
    const found = certificate.metadata.finalizers ?? [];
    if (this.#lost.size > 0 && objects.secrets.cached(secretKeyOf(certificate)))
      this.#lost.delete(keyOf(certificate.metadata));
    if (found.includes(revokeFinalizer) === desired) return false;
    const finalizers = desired ? [...found, revokeFinalizer] : found.filter((name) => name !== revokeFinalizer);
    try {
      await objects.certificates.patch(certificate, {
        metadata: { finalizers: finalizers.length > 0 ? finalizers : null },
      });
      return true;
    } catch (error) {
      // A certificate must still be renewed. Its condition Revocable says what is missing.
      if (failedWith(error, 'Refused') && !certificate.metadata.deletionTimestamp) return false;
      throw error;
    }
  }

  forget(key: string): void {
    this.#lost.delete(key);
    this.#settled.delete(key);
  }

  /** For a Certificate that is being deleted. Changing its policy lets it go at once. */
  async finish(certificate: Certificate): Promise<Next> {
    const { objects, events } = this.context;
    const { metadata } = certificate;
    const key = keyOf(metadata);
    if (revokes(certificate) && metadata.finalizers?.includes(revokeFinalizer)) {
      const found = await objects.secrets.read(secretKeyOf(certificate));
      const secret = found && isOwn(certificate, found) ? found : undefined;
      if (!this.#settled.has(key) || this.#settled.get(key)?.uid !== metadata.uid) {
        const result = await this.#revoke(certificate, found, secret);
        if ('next' in result) return result.next;
        this.#settled.set(key, { uid: metadata.uid, note: result.note });
        if (result.note) events.record(kinds.Certificate, certificate, result.note);
      }
      // One that was there before us goes only if what it holds is now of no use to anyone.
      const spent = this.#settled.get(key)?.note?.reason === 'Revoked';
      if (secret && (spent || secret.metadata.annotations?.[annotations.created] === 'true'))
        await objects.secrets.delete(secret);
    }
    await this.keepFinalizer(certificate, false);
    return { idle: 'deleted' };
  }

  async #revoke(
    certificate: Certificate,
    found?: Secret,
    own?: Secret,
  ): Promise<{ note?: Diagnostic } | { next: Next }> {
    const { signers, remotes, clock } = this.context;
    const { metadata, status = {} } = certificate;
    const terminating = (): Promise<boolean> => this.#isTerminating(metadata.namespace);
    const current = readCurrent(found ? own : (await terminating()) ? this.#lost.get(keyOf(metadata)) : undefined);
    const serialNumber = current.leaf?.serialNumber ?? status.serialNumber;
    const letGo = (why: string): { note?: Diagnostic } => ({
      note: serialNumber ? notRevoked(serialNumber, why) : undefined,
    });
    if (found && !own) return letGo(`Secret ${found.metadata.name} is no longer this Certificate's.`);
    const pair = revocable(current, undefined, clock.now());
    if (typeof pair === 'string') return letGo(pair);

    const issuerKey = issuerKeyOf(certificate);
    const opened = await signers.open(issuerKey);
    if (opened.blocker?.reason === 'Connecting') return { next: { idle: 'needs-a-change' } };
    if (!opened.issuer) {
      // An Issuer goes with its namespace too, and what we knew of it is good for one try.
      const last = (await terminating()) && remotes.lastSigner(issuerKey);
      const result = last && (await revoke(this.context, current, last, 'cessationOfOperation'));
      return result && 'note' in result ? result : letGo('Its issuer is gone.');
    }

    const before = backoffIn(status);
    const failure = before?.reason === 'RevocationFailed' ? before : undefined;
    const deadline = Date.parse(metadata.deletionTimestamp ?? '') + patience;
    const resting = failure?.inputs === opened.identity && failure.at <= clock.now() && clock.now() < failure.retryAt;
    const result = resting ? undefined : await this.#attempt(current, opened);
    if (result && 'note' in result) return result;
    const now = clock.now();
    if (now >= deadline && (await terminating()))
      return letGo(
        `Its namespace is being deleted, and revoking has failed since ${metadata.deletionTimestamp ?? ''}.`,
      );
    const next = result ? failAgain(failure, result.setback, opened.identity, { current, now }) : failure;
    if (result && next) await this.#report(certificate, next);
    return {
      next: { wakeAt: Math.min(next?.retryAt ?? Infinity, pair.leaf.notAfter, now < deadline ? deadline : Infinity) },
    };
  }

  async #attempt(
    current: Current,
    { signer, blocker }: OpenIssuer,
  ): Promise<{ note: Diagnostic } | { setback: Setback }> {
    if (signer) return revoke(this.context, current, signer, 'cessationOfOperation');
    return { setback: revocationFailed(current.leaf?.serialNumber, `Its issuer is not ready: ${blocker.message}`) };
  }

  async #report(certificate: Certificate, failure: Backoff): Promise<void> {
    const message = `${failure.message} To delete the Certificate without revoking, change spec.deletionPolicy.`;
    const outcome = blocked({ ...failure, message }, certificate.status);
    const fields = {
      ...outcome.fields,
      failedIssuanceAttempts: failure.attempts,
      lastFailureTime: iso(failure.at),
      nextAttemptTime: iso(failure.retryAt),
      failedInputs: failure.inputs,
    };
    await report(this.context, this.context.objects.certificates, certificate, { ...outcome, fields });
  }

  /** An operator that may not read its namespace never learns that it is. */
  async #isTerminating(name = ''): Promise<boolean> {
    const namespace = await this.context.store.get(kinds.Namespace, { name }).catch(() => undefined);
    return namespace?.metadata.deletionTimestamp !== undefined;
  }
}

/** A tool that replaced the Secret may have dropped our mark, and kept the certificate. */
function isOwn({ metadata, status }: Certificate, secret: Secret): boolean {
  const marked = markedHolder(secret);
  if (marked) return marked === claimantName({ kind: kinds.Certificate, metadata });
  return status?.fingerprint !== undefined && readCurrent(secret).leaf?.fingerprint === status.fingerprint;
}
