/** The cached objects that every feature shares, and how they refer to each other. A feature adds the kinds of its own. */
import { managedLabel } from '../api/annotations.ts';
import { certManagerKinds } from '../api/cert-manager.ts';
import { kinds } from '../api/kinds.ts';
import type { Diagnostic } from '../api/reasons.ts';
import { trustBundleKind } from '../api/trust-manager.ts';
import { certManagerDialect } from '../compat/cert-manager/dialect.ts';
import type { Guard } from '../core/guard/guard.ts';
import type { Certificate, Homes } from '../core/references.ts';
import { caSecretKeyOf, homeOf, issuerRefOf, secretKeyOf, specOf } from '../core/references.ts';
import { isHeldBy, refuseClaim, type Claim } from '../core/secret/claim.ts';
import type { Secret } from '../core/secret/current.ts';
import { targetDigest, type Target } from '../core/secret/targets.ts';
import { configure, type Drivers } from '../issuers/drivers.ts';
import type { RemoteDriver } from '../issuers/issuer.ts';
import { Cache } from '../runtime/cache.ts';
import type { ClockSteps } from '../runtime/clock-steps.ts';
import type { Clock } from '../runtime/clock.ts';
import { Collection, type ObjectUpdate } from '../runtime/collection.ts';
import type { Events } from '../runtime/events.ts';
import type { Log } from '../runtime/log.ts';
import { refId, typed, type ApiObject, type ObjectRef } from '../runtime/refs.ts';
import { Signal } from '../runtime/signal.ts';
import { Standing } from '../runtime/standing.ts';
import { keyOf, type Kind, type Resource, type Selection } from '../runtime/store.ts';
import type { WatchContext } from '../runtime/watcher.ts';
import { translating } from './cert-manager/adapter.ts';
import { slimRequest } from './cert-manager/requests.ts';
import type { Standby } from './cert-manager/standby.ts';
import { Claims } from './claims.ts';
import { Secrets, slimMetadata } from './secrets.ts';
import { Writer } from './writer.ts';

export interface Scope extends Homes {
  /** Serve only this namespace, and no cluster-wide kind. */
  namespace?: string;
  /** The output folder, if there is one, for the commands that messages give. */
  out?: string;
}

/** What every layer above is given. */
export interface ClusterContext {
  /** Aborts when the operator stops. */
  signal: AbortSignal;
  clock: Clock;
  time: ClockSteps;
  log: Log;
  events: Events;
  standing: Standing;
  cluster: Cluster;
}

type Keep = (object: Resource) => Resource | undefined;

const slim = ({ metadata, spec, status, dialect, differences }: Resource): Resource => ({
  metadata: slimMetadata(metadata),
  spec,
  status,
  dialect,
  differences,
});

const slimConfigMap = (object: Resource): Target => ({
  metadata: slimMetadata(object.metadata),
  immutable: object.immutable === true,
  digest: targetDigest('configMap', object),
});

const isTheirs = ({ apiVersion }: Kind): boolean => apiVersion === certManagerDialect.apiVersion;

export class Cluster {
  readonly #declared: Collection[] = [];
  readonly issuers: Collection;
  readonly certificates: Collection<Certificate>;
  /** Empty unless cert-manager's objects are served, or a Certificate names an external issuer. */
  readonly requests: Collection;
  #followingRequests: Promise<unknown> | undefined;
  readonly secrets: Omit<Secrets, 'change'>;
  /** Only those that Bundles write, and only once there is a Bundle. */
  readonly configMaps: Omit<Cache<Target>, 'create' | 'patch' | 'delete'>;
  readonly writer: Writer;
  readonly claims = new Claims();
  /** Of every kind that people declare. */
  readonly changes = new Signal<ObjectUpdate>();
  /** By the key of a Secret: the Certificates that name it, the issuers that read it, and those whose CA it holds. */
  readonly writing: (secretKey: string, hidden?: boolean) => Certificate[];
  readonly reading: (secretKey: string) => ApiObject[];
  readonly signingWith: (secretKey: string) => ApiObject[];
  readonly #signedBy: (issuerId: string) => Certificate[];
  readonly #followed: { cache: Cache<ApiObject>; optional: boolean; rare: boolean }[] = [];

  constructor(
    readonly watching: WatchContext,
    context: Pick<ClusterContext, 'clock' | 'events'> & { guard?: Guard },
    readonly scope: Scope,
    readonly drivers: Drivers,
    /** Absent unless cert-manager's objects are served. */
    readonly standby?: Standby,
    /** The same for trust-manager's. */
    readonly trustStandby?: Standby,
  ) {
    const groups = standby ? [certManagerKinds, kinds] : [kinds];
    this.issuers = this.declare(groups.flatMap(({ Issuer, ClusterIssuer }) => [Issuer, ClusterIssuer]));
    this.certificates = this.declare(groups.map(({ Certificate }) => Certificate));

    this.requests = new Collection([
      this.#cache(watching, certManagerKinds.CertificateRequest, {}, slimRequest, standby ? true : 'later'),
    ]);

    const isNamed = (key: string): boolean => this.claims.rivalsFor(key).length + this.reading(key).length > 0;
    const secrets = new Secrets(watching, scope.namespace, isNamed);
    const configMaps = new Cache(
      watching,
      kinds.ConfigMap,
      { label: { key: managedLabel, present: true } },
      slimConfigMap,
    );
    [this.secrets, this.configMaps, this.writer] = [secrets, configMaps, new Writer(secrets, configMaps, context)];

    this.writing = this.claims.index(this.certificates, (certificate) => [secretKeyOf(certificate)]);
    this.reading = this.claims.index(this.issuers, (issuer) => this.secretsOf(issuer, { kept: true }));
    this.signingWith = this.issuers.index((issuer) => [this.caSecretOf(issuer) ?? []].flat());
    this.#signedBy = this.certificates.index((certificate) => [refId(issuerRefOf(certificate))]);
  }

  /** Follows kinds that people declare. Those of cert-manager and trust-manager are translated, and hidden while we stand by. */
  declare(declared: Kind[], optional = false): Collection {
    const { watching } = this;
    const caches = declared.map((kind) => {
      const standby = this.#standbyFor(kind);
      const store = standby ? translating(watching.store, kind, standby) : watching.store;
      return this.#cache({ ...watching, store }, kind, {}, slim, optional);
    });
    const collection = new Collection(caches, (kind) => this.#standbyFor(kind)?.reason !== undefined);
    for (const cache of caches) this.#standbyFor(cache.kind)?.onUpdate(() => collection.announce(cache));
    collection.onUpdate((update) => this.changes.emit(update));
    this.#declared.push(collection);
    return collection;
  }

  #standbyFor(kind: Kind): Standby | undefined {
    if (kind === trustBundleKind) return this.trustStandby;
    return isTheirs(kind) ? this.standby : undefined;
  }

  /** Follows other programs' kinds. An operator that was given no rights to them still does all the rest. */
  follow(followed: Kind[], selection: Selection, keep: Keep): Collection {
    return new Collection(followed.map((kind) => this.#cache(this.watching, kind, selection, keep, true)));
  }

  /** The objects that ask for something by an annotation. A watch cannot select by that, so it sees all their metadata. */
  optedIn(followed: Kind[], notes: string[], asks: (object: Resource) => boolean): Collection {
    return this.follow(followed, { metadataOnly: true }, (object) => {
      if (!asks(object)) return undefined;
      const { name, namespace, uid, resourceVersion, generation, annotations: all } = object.metadata;
      const annotations = Object.fromEntries(Object.entries(all ?? {}).filter(([note]) => notes.includes(note)));
      return { metadata: { name, namespace, uid, resourceVersion, generation, annotations } };
    });
  }

  #cache(
    watching: WatchContext,
    kind: Kind,
    selection: Selection,
    keep: Keep,
    optional: boolean | 'later',
  ): Cache<ApiObject> {
    const { namespace } = this.scope;
    const cache = new Cache(watching, kind, { namespace, ...selection }, (object) => {
      const kept = keep(object);
      return kept && typed(kind, kept);
    });
    if (optional === 'later') return cache;
    // cert-manager's CRDs may name a conversion webhook that went with it.
    const need = { optional: optional || isTheirs(kind), rare: optional };
    if (kind.namespaced || !namespace) this.#followed.push({ cache, ...need });
    return cache;
  }

  /** Resolves when every cache has its first list. The optional ones come last, when the store is known to be up. */
  async start(signal: AbortSignal): Promise<void> {
    const start = (optional: boolean): Promise<void>[] =>
      this.#followed.flatMap((one) => (one.optional === optional ? [one.cache.start(signal, one)] : []));
    await Promise.all([...start(false), this.secrets.start(signal)]);
    await Promise.all([this.standby?.start(signal), this.trustStandby?.start(signal)]);
    await Promise.all(start(true));
  }

  /** Returns why they cannot be followed. */
  async followRequests(signal: AbortSignal): Promise<string | undefined> {
    const { caches } = this.requests;
    const start = (cache: Cache<ApiObject>): Promise<void> => cache.start(signal, { optional: true });
    if (!this.standby) await (this.#followingRequests ??= Promise.all(caches.map(start)));
    return caches[0]?.refusal;
  }

  /** The objects that people declare, and whose status is ours. Issuers come first. */
  declared(...only: Kind[]): ApiObject[] {
    const all = this.#declared.flatMap((objects) => objects.values());
    return only.length > 0 ? all.filter((object) => only.some(({ kind }) => kind === object.kind)) : all;
  }

  signedBy(issuer: ObjectRef): Certificate[] {
    return this.#signedBy(refId(issuer));
  }

  /** The keys of the Secrets that an issuer reads, and if asked, of those that it only keeps. */
  secretsOf(issuer: ApiObject | undefined, { kept = false } = {}): string[] {
    const spec = specOf(issuer);
    if (!issuer || !spec) return [];
    const { driver, config } = configure(this.drivers, spec);
    const more = kept && 'open' in driver ? (driver.keeps?.(config) ?? []) : [];
    return [...driver.secrets(config), ...more].map((name) => keyOf({ namespace: homeOf(issuer, this.scope), name }));
  }

  caSecretOf(issuer: ApiObject | undefined): string | undefined {
    return caSecretKeyOf(issuer, this.scope);
  }

  /** Nothing, unless the issuer is a server elsewhere. */
  remoteDriverOf(issuer: ObjectRef): RemoteDriver<unknown> | undefined {
    const spec = specOf(this.issuers.get(issuer));
    const { driver } = spec ? configure(this.drivers, spec) : {};
    return driver && 'connect' in driver ? driver : undefined;
  }

  /** The Certificate that wrote a Secret last, if it still names it. */
  holding(secret: Secret | undefined): Certificate | undefined {
    return secret && this.writing(keyOf(secret.metadata)).find((certificate) => isHeldBy(secret, certificate));
  }

  /** Why the claimant must not write the Secret. */
  refusal(secretKey: string, claim: Claim): Diagnostic | undefined {
    return refuseClaim(claim, this.claims.rivalsFor(secretKey), this.reading(secretKey));
  }
}
