/** Keeps the Secret that an issuer's `trustSecretName` names. */
import { annotations } from '../../api/annotations.ts';
import { kinds } from '../../api/kinds.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { Contention } from '../../cluster/contention.ts';
import { readRootMemory, rememberedRoots } from '../../core/ca/replacement.ts';
import { secretKeyOf, specOf } from '../../core/references.ts';
import { crlsToPublish, signerId } from '../../core/revocation/list.ts';
import { claimantName, markedHolder, refuseClaim, type Claimant } from '../../core/secret/claim.ts';
import { certsIn, fileText, type Secret } from '../../core/secret/current.ts';
import { refuseKeys, renderTrust } from '../../core/secret/trust-secret.ts';
import type { ConditionState } from '../../core/status/conditions.ts';
import type { OpenIssuer } from '../../issuance/open-issuers.ts';
import { Fault } from '../../issuers/fault.ts';
import { includesCert } from '../../pki/cert.ts';
import { readCrls, type Crl, type CrlSigner } from '../../pki/crl.ts';
import { diff } from '../../runtime/merge-patch.ts';
import { keyOf, refOf, type Resource } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';

export interface Published {
  verdict?: ConditionState;
  times: number[];
}

const trustName = (secretKey: string): string => `Secret ${secretKey}`;
const stopped = (blocker: Diagnostic): Published => ({
  verdict: { ...blocker, holds: false },
  times: [blocker.until ?? Infinity],
});

export class TrustSecrets {
  readonly contention = new Contention('trustSecretName');
  /** The keys of the Secrets that an issuer owns, by its uid. */
  readonly #ownedBy: (uid: string) => ReadonlySet<string>;
  /** The key that each issuer last signed with. If someone else replaces it, this is the only copy. */
  readonly #lastSigners = new Map<string, { caKey: string; signer: CrlSigner }>();

  constructor(private readonly context: Context) {
    const { objects, trust } = context;
    this.#ownedBy = objects.secrets.index(({ metadata }) =>
      (metadata.ownerReferences ?? []).flatMap(({ kind, uid }) => (kind.endsWith(kinds.Issuer.kind) ? [uid] : [])),
    );
    trust.addHolder((next, current, { issuerKeys, below }) => {
      const cas = below.filter(({ certificate }) => certificate.spec?.isCA);
      const issuers = [
        ...issuerKeys,
        ...cas.flatMap(({ certificate }) => objects.signingWith(secretKeyOf(certificate))),
      ];
      return issuers.flatMap((key) => {
        const secretKey = objects.trustSecretOf(objects.issuer(key)) ?? '';
        const secret = objects.secrets.cached(secretKey);
        const roots = markedHolder(secret)?.endsWith(`Issuer/${refOf(key).name}`) ? certsIn(secret, 'ca.crt') : [];
        return !includesCert(roots, next) && current.some((root) => includesCert(roots, root))
          ? [trustName(secretKey)]
          : [];
      });
    });
  }

  forget(issuerKey: string): void {
    this.#lastSigners.delete(issuerKey);
  }

  async keep(issuerKey: string, issuer: Resource, opened: OpenIssuer): Promise<Published> {
    const { objects, trust } = this.context;
    const secretKey = objects.trustSecretOf(issuer);
    const claimant = { kind: objects.issuerCache(issuerKey).kind, metadata: issuer.metadata };
    if (specOf(issuer)) await this.#dropOthers(claimant, secretKey);
    if (!secretKey || issuer.metadata.deletionTimestamp) return { times: [] };
    try {
      return await this.#publish(issuerKey, issuer, claimant, secretKey, opened);
    } finally {
      trust.changed(trustName(secretKey));
    }
  }

  async #publish(
    issuerKey: string,
    issuer: Resource,
    claimant: Claimant,
    secretKey: string,
    opened: OpenIssuer,
  ): Promise<Published> {
    const { objects, events, clock } = this.context;
    const { namespace, name } = refOf(secretKey);
    const secret = await objects.secrets.readWhole(secretKey);
    const refusal = this.#refusal(issuerKey, claimant, secretKey, secret);
    if (refusal) return stopped(refusal);
    const memory = readRootMemory(issuer.metadata.annotations?.[annotations.roots]);
    const roots = opened.signer?.authority?.roots ?? (memory ? rememberedRoots(memory) : []);
    if (roots.length === 0)
      return stopped({ reason: 'IssuerNotReady', message: `Secret ${name} is made as soon as the roots are known.` });

    const { crls, times = [], fault } = await this.#crls(issuerKey, issuer, opened, secret);
    const rendered = renderTrust(name, secret, claimant, roots, crls);
    const desired = { ...rendered, metadata: { ...rendered.metadata, namespace } };
    const change = diff(secret ?? {}, desired);
    if (change) {
      const immutable = `Secret ${name} is immutable. Delete it, or choose another spec.trustSecretName.`;
      if (change.data && secret?.immutable)
        return stopped({ reason: 'SecretImmutable', warning: true, message: immutable });
      const contested = this.contention.blocker(secretKey, secret, clock.now());
      if (contested) return stopped(contested);
      await objects.secrets.write(secret, desired);
      const files = Object.keys(secret ? (change.data ?? {}) : (desired.data ?? {})).filter(
        (file) => secret ?? desired.data?.[file],
      );
      const note: Diagnostic = {
        reason: 'Published',
        message: `Updated ${files.join(', ') || 'the metadata'} in Secret ${name}.`,
      };
      this.contention.wrote(secretKey, note, clock.now());
      events.record(claimant.kind, issuer, note);
    }
    const what = `${roots.length === 1 ? 'the root' : `${roots.length} roots`}${desired.data?.['ca.crl'] ? ' and the CRLs' : ''}`;
    return fault
      ? stopped(fault)
      : { times, verdict: { holds: true, reason: 'Published', message: `Secret ${name} holds ${what}.` } };
  }

  #refusal(
    issuerKey: string,
    claimant: Claimant,
    secretKey: string,
    secret: Secret | undefined,
  ): Diagnostic | undefined {
    const { objects } = this.context;
    const { name } = refOf(secretKey);
    const [reader] = [
      ...objects.signingWith(secretKey),
      ...objects.reading(secretKey).filter((key) => key === issuerKey),
    ];
    if (reader) {
      const message = `Secret ${name} holds the CA or a credential of the issuer ${reader}. Choose another spec.trustSecretName.`;
      return { reason: 'SecretHoldsCA', warning: true, message };
    }
    const claim = { name, secret, claimant, rivals: objects.rivalsFor(secretKey), readers: objects.reading(secretKey) };
    const refusal = refuseClaim({ ...claim, types: ['Opaque'], adoptsCA: false });
    return refusal
      ? { ...refusal, message: refusal.message.replace('secretName', 'spec.trustSecretName') }
      : refuseKeys(name, secret, claimant);
  }

  /** With no `crls`, those that are published stay. */
  async #crls(
    issuerKey: string,
    issuer: Resource,
    { signer }: OpenIssuer,
    secret: Secret | undefined,
  ): Promise<{ crls?: Crl[]; times?: number[]; fault?: Diagnostic }> {
    const { objects, revocationLists, clock } = this.context;
    const caKey = objects.caSecretOf(issuer);
    if (!signer?.authority || !signer.crlSigners || !caKey)
      return signer && secret?.data?.['ca.crl'] ? { crls: [] } : {};
    const { crlSigners: signers, authority } = signer;
    try {
      const last = this.#lastSigners.get(issuerKey);
      if (last?.caKey === caKey && signerId(last.signer.cert) !== signerId(authority.signer))
        await revocationLists.signLast(caKey, last.signer, { unlessDone: true });
      if (signers[0]?.cert === authority.signer) this.#lastSigners.set(issuerKey, { caKey, signer: signers[0] });
      const { revocations } = await revocationLists.read(refOf(caKey));
      const published = readCrls(fileText(secret, 'ca.crl'));
      return crlsToPublish({ revocations, signers, roots: authority.roots, published, now: clock.now() });
    } catch (error) {
      // A list without the revocations would be a lie, so the last one stays.
      if (error instanceof Fault) return { fault: { reason: error.reason, message: error.message, warning: true } };
      throw error;
    }
  }

  /** A trust Secret that is no longer named would go stale. */
  async #dropOthers(claimant: Claimant, keep: string | undefined): Promise<void> {
    const { objects, events } = this.context;
    for (const key of [...this.#ownedBy(claimant.metadata.uid ?? '')]) {
      const secret = key === keep ? undefined : await objects.secrets.read(key);
      if (!secret || markedHolder(secret) !== claimantName(claimant)) continue;
      await objects.secrets.delete(secret);
      this.contention.forget(key);
      const message = `Deleted Secret ${keyOf(secret.metadata)}, which spec.trustSecretName no longer names.`;
      events.record(claimant.kind, { metadata: claimant.metadata }, { reason: 'Deleted', message });
    }
  }
}
