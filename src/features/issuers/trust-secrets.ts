/** Keeps the Secret that an issuer's `trustSecretName` names. */
import { kinds } from '../../api/kinds.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { lacksRoot, type RotationGate } from '../../cluster/trust.ts';
import { rememberedRoots } from '../../core/ca/memory.ts';
import { homeOf, secretKeyOf, specOf } from '../../core/references.ts';
import { signerId, type Crls } from '../../core/revocation/list.ts';
import { immutableSecret, isHeldBy, type Claim } from '../../core/secret/claim.ts';
import { certsIn, fileText, type Secret } from '../../core/secret/current.ts';
import { renderTrust, trustIntent } from '../../core/secret/trust-secret.ts';
import { conditionOf, type ConditionState } from '../../core/status/conditions.ts';
import type { OpenIssuer } from '../../issuance/open-issuers.ts';
import { Fault } from '../../issuers/fault.ts';
import { readCrls, type CrlSigner } from '../../pki/crl.ts';
import { diff } from '../../runtime/merge-patch.ts';
import { objectRef, RefMap, refTo, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import { keyOf, refOf } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';

export interface Published {
  condition?: ConditionState;
  times: number[];
}

const field = 'spec.trustSecretName';

export const stopped = (blocker: Diagnostic): Published => ({
  condition: { ...blocker, holds: false },
  times: [blocker.until ?? Infinity],
});

export class TrustSecrets {
  readonly publishingTo: (secretKey: string) => ApiObject[];
  /** The keys of the Secrets that an issuer owns, by its uid. */
  readonly #ownedBy: (uid: string) => ReadonlySet<string>;
  /** The key that each issuer last signed with. If someone else replaces it, this is the only copy. */
  readonly #lastSigners = new RefMap<{ caKey: string; signer: CrlSigner }>();

  constructor(private readonly context: Context) {
    const { claims, issuers, secrets, signingWith } = context.cluster;
    this.publishingTo = claims.index(issuers, (issuer) => [this.#keyOf(issuer) ?? []].flat());
    this.#ownedBy = secrets.index(({ metadata }) =>
      (metadata.ownerReferences ?? []).flatMap(({ kind, uid }) => (kind.endsWith(kinds.Issuer.kind) ? [uid] : [])),
    );
    claims.add((secretKey) =>
      this.publishingTo(secretKey).map((claimant) => ({
        claimant,
        able: () => signingWith(secretKey).length === 0,
        incumbent: conditionOf(claimant, 'Published')?.status === 'True',
      })),
    );
  }

  readonly laggards: RotationGate = (next, current, { issuers, below }) => {
    const { cluster } = this.context;
    const cas = below.flatMap(({ certificate }) =>
      certificate.spec?.isCA ? cluster.signingWith(secretKeyOf(certificate)) : [],
    );
    return [...issuers, ...cas.map(refTo)].flatMap((ref) => {
      const issuer = cluster.issuers.get(ref);
      const secret = cluster.secrets.cached(this.#keyOf(issuer) ?? '');
      const lags = issuer && secret && isHeldBy(secret, issuer) && lacksRoot(certsIn(secret, 'ca.crt'), next, current);
      return lags ? [objectRef(kinds.Secret, secret.metadata)] : [];
    });
  };

  forget(issuer: ObjectRef): void {
    this.#lastSigners.delete(issuer);
  }

  async keep(issuer: ApiObject, opened: OpenIssuer): Promise<Published> {
    const secretKey = this.#keyOf(issuer);
    if (specOf(issuer)) await this.#dropOthers(issuer, secretKey);
    if (!secretKey || issuer.metadata.deletionTimestamp) return { times: [] };
    const laggard = objectRef(kinds.Secret, refOf(secretKey));
    return this.#publish(issuer, opened, secretKey).finally(() => this.context.trust.changed(laggard));
  }

  async #publish(issuer: ApiObject, opened: OpenIssuer, secretKey: string): Promise<Published> {
    const { cluster, clock } = this.context;
    const { namespace, name } = refOf(secretKey);
    const secret = await cluster.secrets.readWhole(secretKey);
    const claim = { name, secret, claimant: issuer, cure: `Choose another ${field}` };
    const refusal = this.#refusal(issuer, secretKey, claim);
    if (refusal) return stopped(refusal);
    const roots = opened.signer?.authority?.roots ?? rememberedRoots(issuer) ?? [];
    if (roots.length === 0)
      return stopped({
        reason: 'IssuerNotReady',
        message: `Secret ${name} ${secret ? 'stays as it is until' : 'is made as soon as'} the roots are known.`,
      });

    const { crls, times = [], fault } = await this.#crls(opened, secret);
    const rendered = renderTrust(claim, roots, crls);
    const desired = { ...rendered, metadata: { ...rendered.metadata, namespace } };
    const change = diff(secret ?? {}, desired);
    if (change) {
      if (change.data && secret?.immutable) return stopped(immutableSecret(name, field));
      const contested = cluster.writer.contention.blocker(secretKey, secret, clock.now(), field);
      if (contested) return stopped(contested);
      const files = Object.keys(change.data ?? {}).filter((file) => secret ?? desired.data?.[file]);
      const message = `Updated ${files.join(', ') || 'the metadata'} in Secret ${name}.`;
      await cluster.writer.writeFor(
        issuer,
        secret,
        desired,
        { reason: 'Published', message },
        trustIntent(claim, 'ca.crt', roots),
      );
    }
    if (fault) return stopped(fault);
    const what = `${roots.length === 1 ? 'the root' : `${roots.length} roots`}${desired.data?.['ca.crl'] ? ' and the CRLs' : ''}`;
    return { times, condition: { holds: true, reason: 'Published', message: `Secret ${name} holds ${what}.` } };
  }

  #keyOf(issuer: ApiObject | undefined): string | undefined {
    const name = specOf(issuer)?.trustSecretName;
    return issuer && name && keyOf({ namespace: homeOf(issuer, this.context.cluster.scope), name });
  }

  #refusal(issuer: ApiObject, secretKey: string, claim: Claim): Diagnostic | undefined {
    const { cluster } = this.context;
    const [reader] = [
      ...cluster.signingWith(secretKey),
      ...(cluster.secretsOf(issuer).includes(secretKey) ? [issuer] : []),
    ];
    if (!reader)
      return (
        cluster.refusal(secretKey, claim) ??
        cluster.writer.guard({
          name: `Secret ${claim.name}`,
          type: 'secret',
          before: claim.secret,
          intent: trustIntent(claim, 'ca.crt', []),
        })
      );
    const fault = `holds the CA or a credential of the issuer ${keyOf(reader.metadata)}`;
    return warning('SecretHoldsCA', `Secret ${claim.name} ${fault}. ${claim.cure}.`);
  }

  /** With no `crls`, those that are published stay. */
  async #crls({ ref, issuer, signer }: OpenIssuer, secret?: Secret): Promise<Partial<Crls> & { fault?: Diagnostic }> {
    const { cluster, revocations } = this.context;
    const caKey = cluster.caSecretOf(issuer);
    if (!signer?.authority || !signer.crlSigners || !caKey)
      return signer && secret?.data?.['ca.crl'] ? { crls: [] } : {};
    const { crlSigners: signers, authority } = signer;
    try {
      const last = this.#lastSigners.get(ref);
      if (last?.caKey === caKey && signerId(last.signer.cert) !== signerId(authority.signer))
        await revocations.signLast(caKey, last.signer, { unlessDone: true });
      if (signers[0]?.cert === authority.signer) this.#lastSigners.set(ref, { caKey, signer: signers[0] });
      return await revocations.crls(caKey, signers, authority.roots, readCrls(fileText(secret, 'ca.crl')));
    } catch (error) {
      // A list without the revocations would be a lie, so the last one stays.
      if (error instanceof Fault) return { fault: warning(error.reason, error.message) };
      throw error;
    }
  }

  /** A trust Secret that is no longer named would go stale. */
  async #dropOthers(issuer: ApiObject, keep: string | undefined): Promise<void> {
    const { cluster, events } = this.context;
    for (const key of [...this.#ownedBy(issuer.metadata.uid ?? '')]) {
      const secret = key === keep ? undefined : await cluster.secrets.read(key);
      if (!secret || !isHeldBy(secret, issuer)) continue;
      await cluster.writer.delete('secret', secret);
      cluster.writer.contention.forget(key);
      events.record(issuer, { reason: 'Deleted', message: `Deleted Secret ${key}, which ${field} no longer names.` });
    }
  }
}
