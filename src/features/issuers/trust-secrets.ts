/** Keeps the Secret that an issuer's `trustSecretName` names. */
import { kinds } from '../../api/kinds.ts';
import { terminating, warning, type Diagnostic } from '../../api/reasons.ts';
import { day } from '../../api/time.ts';
import { lacksRoot, type RotationGate } from '../../cluster/trust.ts';
import { WriteBackoff } from '../../cluster/write-backoff.ts';
import { rememberedRoots } from '../../core/ca/memory.ts';
import { homeOf, secretKeyOf, specOf } from '../../core/references.ts';
import { shortHash } from '../../core/request/summary.ts';
import { immutableSecret, isHeldBy, type Claim } from '../../core/secret/claim.ts';
import { certsIn, type Secret } from '../../core/secret/current.ts';
import { disowned, isCopy, placeOf, stamped } from '../../core/secret/place.ts';
import { renderTrust, trustIntent } from '../../core/secret/trust-secret.ts';
import { conditionOf, type ConditionState } from '../../core/status/conditions.ts';
import type { OpenIssuer } from '../../issuance/open-issuers.ts';
import type { Cert } from '../../pki/cert.ts';
import type { Crl } from '../../pki/crl.ts';
import { Altered } from '../../runtime/altered.ts';
import { diff } from '../../runtime/merge-patch.ts';
import { objectRef, refId, refTo, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import { failedWith, keyOf, refOf, type Fields } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import type { IssuerCrls } from './crls.ts';

export interface Published {
  condition?: ConditionState;
  times: number[];
  /** Halfway through the life of its CRL. In whole days, so that a revocation costs no write of the status. */
  crlBy?: number;
}

const field = 'spec.trustSecretName';

/** What a Secret can hold. */
const mostBytes = 2 ** 20;

const stopped = (blocker: Diagnostic): Published => ({
  condition: { ...blocker, holds: false },
  times: [blocker.until ?? Infinity],
});

const holding = (name: string): string => `Secret ${name} holds`;

interface Plan {
  issuer: ApiObject;
  secretKey: string;
  secret?: Secret;
  claim: Claim;
  roots: Cert[];
  crls?: Crl[];
}

function changeFor({ secretKey, secret, claim, roots, crls }: Plan): { desired: Secret; change?: Fields } {
  const rendered = renderTrust(claim, roots, crls);
  const metadata = { ...rendered.metadata, ...refOf(secretKey) };
  return {
    desired: { ...rendered, metadata: stamped(metadata) },
    change: diff(secret ?? {}, { ...rendered, metadata }),
  };
}

export class TrustSecrets {
  readonly publishingTo: (secretKey: string) => ApiObject[];
  /** The keys of the Secrets that an issuer owns, by its uid. */
  readonly #ownedBy: (uid: string) => ReadonlySet<string>;
  readonly #backoff = new WriteBackoff();

  constructor(
    private readonly context: Context,
    private readonly crls: IssuerCrls,
  ) {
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
      const lags =
        issuer && secret && isHeldBy(disowned(secret), issuer) && lacksRoot(certsIn(secret, 'ca.crt'), next, current);
      return lags ? [objectRef(kinds.Secret, secret.metadata)] : [];
    });
  };

  forget(issuer: ObjectRef): void {
    this.crls.forget(issuer);
    this.#backoff.forget(refId(issuer));
  }

  /** A trust Secret that cannot be written does not keep the issuer from saying that it can sign. */
  async keep(issuer: ApiObject, opened: OpenIssuer): Promise<Published> {
    const secretKey = this.#keyOf(issuer);
    try {
      let published: Published = { times: [] };
      if (secretKey && !issuer.metadata.deletionTimestamp) {
        published = await this.#publish(issuer, opened, secretKey);
      }
      if (specOf(issuer)) await this.#dropOthers(issuer, secretKey);
      return published;
    } catch (error) {
      return stopped(this.#failed(issuer, '', error));
    }
  }

  #failed(issuer: ApiObject, contents: string, error: unknown): Diagnostic {
    if (failedWith(error, 'NamespaceTerminating')) return terminating;
    if (!failedWith(error, 'Refused', 'Unavailable', 'NotFound')) throw error;
    const message = `Cannot write the trust Secret: ${error.message}`;
    return this.#backoff.failed(refId(refTo(issuer)), contents, message, this.context.clock.now());
  }

  async #publish(issuer: ApiObject, opened: OpenIssuer, secretKey: string): Promise<Published> {
    const { cluster } = this.context;
    const { name } = refOf(secretKey);
    const secret = await cluster.secrets.readWhole(secretKey);
    const claim = { name, secret: disowned(secret), claimant: issuer, cure: `Choose another ${field}` };
    const refusal = this.#refusal(issuer, secretKey, claim);
    if (refusal) return stopped(refusal);
    const roots = opened.signer?.authority?.roots ?? rememberedRoots(issuer) ?? [];
    if (roots.length === 0)
      return stopped({
        reason: 'IssuerNotReady',
        message: `Secret ${name} ${secret ? 'stays as it is until' : 'is made as soon as'} the roots are known.`,
      });

    const rest = Object.values(renderTrust(claim, roots, []).data ?? {});
    const room = rest.reduce((left, value = '') => left - Buffer.byteLength(value, 'base64'), mostBytes);
    const prepared = await this.crls.prepare(opened, secret, room);
    const { crls, times = [] } = prepared;
    const unwritten = await this.#writeOrWait({ issuer, secretKey, secret, claim, roots, crls });
    const owed = await this.crls.catchUp(opened, prepared);
    const faults = [unwritten, prepared.fault, owed].filter((fault) => fault !== undefined);
    const retries = faults.map(({ until }) => until ?? Infinity);
    if (faults[0]) return { ...stopped(faults[0]), times: [...times, ...retries] };
    const hasCrls = crls ? crls.length > 0 : secret?.data?.['ca.crl'];
    const what = `${roots.length === 1 ? 'the root' : `${roots.length} roots`}${hasCrls ? ' and the CRLs' : ''}`;
    const crlBy = crls?.[0] && Math.floor((crls[0].thisUpdate + crls[0].nextUpdate) / 2 / day) * day;
    return { times, crlBy, condition: { holds: true, reason: 'Published', message: `${holding(name)} ${what}.` } };
  }

  /** These two return what stands in the way. */
  async #writeOrWait(plan: Plan): Promise<Diagnostic | undefined> {
    const { issuer, secret, roots, crls } = plan;
    const id = refId(refTo(issuer));
    const contents = shortHash([
      issuer.metadata.generation,
      roots.map(({ fingerprint }) => fingerprint),
      crls?.map(({ serialNumbers }) => serialNumbers),
    ]);
    const waiting = changeFor(plan).change && this.#backoff.blocker(id, contents, this.context.clock.now());
    if (waiting) return waiting;
    try {
      const blocker = await this.#write(plan);
      this.#backoff.forget(id);
      return blocker;
    } catch (error) {
      // It may be the CRLs that were refused, and the roots must not wait for those.
      const rootsAlone = { ...plan, crls: undefined };
      const mayHelp = crls && failedWith(error, 'Refused') && !(error instanceof Altered);
      if (mayHelp && secret && changeFor(rootsAlone).change?.data)
        await this.#write(rootsAlone).catch((again: unknown) => {
          if (!failedWith(again, 'Refused', 'Unavailable')) throw again;
        });
      return this.#failed(issuer, contents, error);
    }
  }

  async #write(plan: Plan): Promise<Diagnostic | undefined> {
    const { cluster, clock } = this.context;
    const { issuer, secretKey, secret } = plan;
    const { name } = plan.claim;
    const { desired, change } = changeFor(plan);
    if (!change) return undefined;
    if (change.data && secret?.immutable) return immutableSecret(name, field);
    const contested = cluster.writer.contention.blocker(secretKey, secret, clock.now(), field);
    if (contested) return contested;
    const files = Object.keys(change.data ?? {}).filter((file) => secret ?? desired.data?.[file]);
    const message = `Updated ${files.join(', ') || 'the metadata'} in Secret ${name}.`;
    await cluster.writer.writeFor(
      issuer,
      secret,
      desired,
      { reason: 'Published', message },
      trustIntent(plan.claim, 'ca.crt', plan.roots),
    );
    return undefined;
  }

  #keyOf(issuer: ApiObject | undefined): string | undefined {
    const name = specOf(issuer)?.trustSecretName;
    return issuer && name && keyOf({ namespace: homeOf(issuer, this.context.cluster.scope), name });
  }

  #refusal(issuer: ApiObject, secretKey: string, claim: Claim): Diagnostic | undefined {
    const { cluster } = this.context;
    const [reader] = [
      ...cluster.signingWith(secretKey),
      ...(cluster.secretsOf(issuer, { kept: true }).includes(secretKey) ? [issuer] : []),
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

  /** A trust Secret that is no longer named would go stale. */
  async #dropOthers(issuer: ApiObject, keep: string | undefined): Promise<void> {
    const { cluster, events } = this.context;
    for (const key of [...this.#ownedBy(issuer.metadata.uid ?? '')]) {
      const secret = key === keep ? undefined : await cluster.secrets.read(key);
      if (!secret || !isHeldBy(secret, issuer) || !this.#wasWritten(secret, issuer)) continue;
      await cluster.writer.delete('secret', secret);
      cluster.writer.contention.forget(key);
      events.record(issuer, { reason: 'Deleted', message: `Deleted Secret ${key}, which ${field} no longer names.` });
    }
  }

  /** One without a stamp is from an earlier release, or a copy of such a one. Only the status tells them apart. */
  #wasWritten(secret: Secret, issuer: ApiObject): boolean {
    if (placeOf(secret)) return !isCopy(secret);
    const { namespace, name } = secret.metadata;
    const said = conditionOf(issuer, 'Published')?.message ?? '';
    return namespace === homeOf(issuer, this.context.cluster.scope) && said.startsWith(holding(name));
  }
}
