/** The cached objects, and how they refer to each other. */
import { managedLabel } from '../api/annotations.ts';
import { kinds } from '../api/kinds.ts';
import { caSecretKeyOf, homeOf, issuerKeyOf, secretKeyOf, specOf } from '../core/references.ts';
import type { Certificate, Homes } from '../core/references.ts';
import { readDesired } from '../core/request/desired.ts';
import { markedHolder, type Rival } from '../core/secret/claim.ts';
import type { Secret } from '../core/secret/current.ts';
import { conditionOf, isReady } from '../core/status/conditions.ts';
import { digestOf, type Target } from '../features/bundles/plan.ts';
import { expandTree, keyPairSecretKeys } from '../features/trees/plan.ts';
import { configure, type Drivers } from '../issuers/drivers.ts';
import type { RemoteDriver } from '../issuers/issuer.ts';
import { Cache, type Update } from '../runtime/cache.ts';
import { keyOf, refOf, type Change, type Kind, type Resource, type Selection } from '../runtime/store.ts';
import { follow, type WatchContext } from '../runtime/watcher.ts';
import { BothGroups } from './cert-manager/adapter.ts';
import type { Standby } from './cert-manager/standby.ts';
import { Secrets, slimMetadata } from './secrets.ts';

export interface Scope extends Homes {
  /** Serve only this namespace, and no cluster-wide kind. */
  namespace?: string;
}

const slim = ({ metadata, spec, status }: Resource): Resource => ({ metadata: slimMetadata(metadata), spec, status });

export class Objects {
  readonly certificates: Cache<Certificate>;
  readonly issuers: Cache<Resource>;
  readonly clusterIssuers: Cache<Resource>;
  readonly trees: Cache<Resource>;
  readonly bundles: Cache<Resource>;
  readonly secrets: Secrets;
  /** These two are followed only once there is a Bundle. The ConfigMaps are only those that Bundles write. */
  readonly namespaces: Cache<Resource>;
  readonly configMaps: Cache<Target>;
  readonly #optional: Cache<Resource>[] = [];
  #onHomeConfigMap: (name?: string) => void = () => undefined;
  /** The Certificates that name a Secret and that cert-manager itself is serving. */
  readonly #servedElsewhere: (secretKey: string) => Certificate[];
  #forBundles: Promise<unknown> | undefined;
  /** The keys of the Certificates that name a Secret, and of those that name an issuer. */
  readonly writing: (secretKey: string) => ReadonlySet<string>;
  readonly signedBy: (issuerKey: string) => ReadonlySet<string>;
  /** The keys of the trees that name a Secret for a key pair. */
  readonly pairing: (secretKey: string) => ReadonlySet<string>;
  /** The keys of the issuers that read a Secret, of those that have their CA in it, and of those that keep trust in it. */
  readonly reading: (secretKey: string) => string[];
  readonly signingWith: (secretKey: string) => string[];
  readonly publishingTo: (secretKey: string) => string[];

  constructor(
    private readonly context: WatchContext,
    readonly scope: Scope,
    readonly drivers: Drivers,
    /** Absent unless cert-manager's objects are served. */
    readonly standby?: Standby,
  ) {
    const { namespace } = scope;
    const cacheOf = (kind: Kind): Cache<Resource> => new Cache(context, kind, { namespace }, slim);
    const eitherGroup = (kind: Kind): Cache<Resource> =>
      standby ? new BothGroups(context, kind, namespace, slim, standby) : cacheOf(kind);
    this.certificates = eitherGroup(kinds.Certificate);
    this.issuers = eitherGroup(kinds.Issuer);
    this.clusterIssuers = eitherGroup(kinds.ClusterIssuer);
    const theirs =
      this.certificates instanceof BothGroups ? (this.certificates.theirs as Cache<Certificate>) : undefined;
    const naming = theirs?.index((certificate) => [secretKeyOf(certificate)]);
    this.#servedElsewhere = (secretKey) =>
      [...((standby?.reason && naming?.(secretKey)) || [])].flatMap((key) => theirs?.get(key) ?? []);
    this.trees = cacheOf(kinds.CertificateTree);
    this.bundles = cacheOf(kinds.Bundle);
    this.namespaces = new Cache<Resource>(context, kinds.Namespace, { metadataOnly: true }, ({ metadata }) => ({
      metadata: { ...slimMetadata(metadata), annotations: undefined },
    }));
    this.configMaps = new Cache<Target>(
      context,
      kinds.ConfigMap,
      { label: { key: managedLabel, present: true } },
      (object) => ({
        metadata: slimMetadata(object.metadata),
        immutable: object.immutable === true,
        digest: digestOf('configMap', object),
      }),
    );
    this.secrets = new Secrets(context, namespace, (key) => this.rivalsFor(key).length + this.reading(key).length > 0);
    this.writing = this.certificates.index((certificate) => [secretKeyOf(certificate)]);
    this.signedBy = this.certificates.index((certificate) => [issuerKeyOf(certificate)]);
    this.pairing = this.trees.index(keyPairSecretKeys);
    const issuersBy = (keysOf: (issuer: Resource) => string[]): ((secretKey: string) => string[]) => {
      const indexes = [this.issuers, this.clusterIssuers].map((cache) => cache.index(keysOf));
      return (secretKey) => indexes.flatMap((index) => [...index(secretKey)]);
    };
    this.reading = issuersBy((issuer) => this.secretsOf(issuer));
    this.signingWith = issuersBy((issuer) => [this.caSecretOf(issuer) ?? []].flat());
    this.publishingTo = issuersBy((issuer) => [this.trustSecretOf(issuer) ?? []].flat());
  }

  /** Resolves when every cache has its first list. */
  async start(signal: AbortSignal, withBundles = true): Promise<void> {
    await this.standby?.start(signal);
    const caches = [
      this.certificates,
      this.issuers,
      this.trees,
      this.secrets,
      ...(this.scope.namespace ? [] : [this.clusterIssuers]),
    ];
    // An operator that was given no rights to these still does all the rest.
    const optional = [...this.#optional, ...(withBundles ? [this.bundles] : [])].filter(
      ({ kind }) => kind.namespaced || !this.scope.namespace,
    );
    await Promise.all([
      ...caches.map((cache) => cache.start(signal)),
      ...optional.map((cache) => cache.start(signal, { optional: true })),
    ]);
    if (this.bundles.size > 0) await this.startForBundles(signal);
  }

  async startForBundles(signal: AbortSignal): Promise<void> {
    this.#forBundles ??= Promise.all([
      ...[this.namespaces, this.configMaps].map((cache) => cache.start(signal, { optional: true })),
      this.#followHomeConfigMaps(signal),
    ]);
    await this.#forBundles;
  }

  /** Tells of each change to a ConfigMap that may be a source, and with no name when any may have changed. */
  onHomeConfigMap(listener: (name?: string) => void): void {
    this.#onHomeConfigMap = listener;
  }

  /**
   * The names of the objects of someone else's kind that ask for something by an annotation. A watch cannot select by
   * that, so it sees all their metadata, and lets go of the rest at once. Call it before `start`.
   */
  optedIn(kind: Kind, notes: string[], asks: (object: Resource) => boolean): Cache<Resource> {
    const keep = (object: Resource): Resource | undefined => {
      if (!asks(object)) return undefined;
      const { name, namespace, uid, resourceVersion, generation, annotations: all } = object.metadata;
      const annotations = Object.fromEntries(Object.entries(all ?? {}).filter(([note]) => notes.includes(note)));
      return { metadata: { name, namespace, uid, resourceVersion, generation, annotations } };
    };
    return this.optional(kind, { metadataOnly: true }, keep);
  }

  /** A cache of a kind that the operator can do without. Call it before `start`. */
  optional(kind: Kind, selection: Selection, keep: (object: Resource) => Resource | undefined): Cache<Resource> {
    const namespace = kind.namespaced ? this.scope.namespace : undefined;
    const cache = new Cache(this.context, kind, { namespace, ...selection }, keep);
    this.#optional.push(cache);
    return cache;
  }

  /** It keeps nothing of them. Resolves when no later change can be missed. */
  #followHomeConfigMaps(signal: AbortSignal): Promise<void> {
    const selection = { namespace: this.scope.clusterResourceNamespace, metadataOnly: true };
    return new Promise((following) => {
      const relist = async (): Promise<string> => {
        const { version } = await this.context.store.list(kinds.ConfigMap, selection, { limit: 1 });
        this.#onHomeConfigMap();
        following();
        return version;
      };
      const apply = (change: Change): unknown =>
        change.type !== 'bookmark' && this.#onHomeConfigMap(change.object.metadata.name);
      const follower = { relist, apply, clear: () => following(), refused: () => following() };
      void follow(this.context, kinds.ConfigMap, selection, follower, signal).then(following);
    });
  }

  issuerCache(issuerKey: string): Cache<Resource> {
    return refOf(issuerKey).namespace ? this.issuers : this.clusterIssuers;
  }

  onIssuerUpdate(listener: (update: Update<Resource>) => void): void {
    this.issuers.onUpdate(listener);
    this.clusterIssuers.onUpdate(listener);
  }

  issuer(issuerKey: string): Resource | undefined {
    return this.issuerCache(issuerKey).get(issuerKey);
  }

  homeOf(issuer: Resource | undefined): string {
    return homeOf(issuer, this.scope);
  }

  /** The keys of the Secrets that an issuer reads. */
  secretsOf(issuer: Resource | undefined): string[] {
    const spec = specOf(issuer);
    if (!spec) return [];
    const { driver, config } = configure(this.drivers, spec);
    return driver.secrets(config).map((name) => keyOf({ namespace: this.homeOf(issuer), name }));
  }

  caSecretOf(issuer: Resource | undefined): string | undefined {
    return caSecretKeyOf(issuer, this.scope);
  }

  trustSecretOf(issuer: Resource | undefined): string | undefined {
    const name = specOf(issuer)?.trustSecretName;
    return name && keyOf({ namespace: this.homeOf(issuer), name });
  }

  /** The driver of an issuer that is a server elsewhere. */
  remoteDriverOf(issuer: Resource | undefined): RemoteDriver<unknown> | undefined {
    const spec = specOf(issuer);
    const { driver } = spec ? configure(this.drivers, spec) : {};
    return driver && 'connect' in driver ? driver : undefined;
  }

  /** The Certificate that wrote a Secret last, if it still names it. */
  holding(secret: Secret | undefined): Certificate | undefined {
    const [kind, name = ''] = markedHolder(secret)?.split('/') ?? [];
    if (!secret || kind !== kinds.Certificate.kind) return undefined;
    const certificate = this.certificates.get(keyOf({ namespace: secret.metadata.namespace, name }));
    return certificate && secretKeyOf(certificate) === keyOf(secret.metadata) ? certificate : undefined;
  }

  /** Whether the CA that would sign a Certificate is, or hangs from, the one in its own Secret. */
  signsItself(certificate: Certificate): boolean {
    const seen = new Set<Certificate>();
    for (let below: Certificate | undefined = certificate; below && !seen.has(below);) {
      seen.add(below);
      const issuerKey = issuerKeyOf(below);
      if (this.signingWith(secretKeyOf(certificate)).includes(issuerKey)) return true;
      if (!certificate.spec?.isCA) return false;
      below = this.holding(this.secrets.cached(this.caSecretOf(this.issuer(issuerKey)) ?? ''));
    }
    return false;
  }

  /** Everything that names a Secret as one to write. */
  rivalsFor(secretKey: string): Rival[] {
    const certificates = [...this.writing(secretKey)].flatMap((key) => this.certificates.get(key) ?? []);
    const able = (certificate: Certificate): boolean =>
      !certificate.metadata.deletionTimestamp && !readDesired(certificate).problems && !this.signsItself(certificate);
    const trees = [...this.pairing(secretKey)].flatMap((key) => this.trees.get(key) ?? []);
    // A Bundle names a Secret in every namespace, so it counts only where it already has it.
    const bundle = this.bundles.get(refOf(secretKey).name);
    const bundled =
      bundle && markedHolder(this.secrets.cached(secretKey)) === `${kinds.Bundle.kind}/${bundle.metadata.name}`;
    return [
      ...this.#servedElsewhere(secretKey).map(({ metadata }) => ({
        kind: kinds.Certificate,
        metadata,
        able: () => true,
        incumbent: true,
        untouchable: true,
      })),
      ...(bundled ? [{ kind: kinds.Bundle, metadata: bundle.metadata, able: () => true, incumbent: true }] : []),
      ...certificates.map((certificate) => ({
        kind: kinds.Certificate,
        metadata: certificate.metadata,
        able: () => able(certificate),
        incumbent: certificate.status?.revision !== undefined,
      })),
      ...trees.map((tree) => ({
        kind: kinds.CertificateTree,
        metadata: tree.metadata,
        able: () => !expandTree(tree).problems,
        incumbent: isReady(tree),
      })),
      ...this.publishingTo(secretKey).flatMap((key) => {
        const issuer = this.issuer(key);
        const able = (): boolean => this.signingWith(secretKey).length === 0;
        const incumbent = issuer && conditionOf(issuer, 'Published')?.status === 'True';
        return issuer
          ? [{ kind: this.issuerCache(key).kind, metadata: issuer.metadata, able, incumbent: incumbent === true }]
          : [];
      }),
    ];
  }
}
