import { group, kinds } from '../../api/kinds.ts';
import { describeProblems } from '../../api/problems.ts';
import { warning, type Reason } from '../../api/reasons.ts';
import { iso, minute, second } from '../../api/time.ts';
import { trustBundleKind } from '../../api/trust-manager.ts';
import { counted, firstFew } from '../../api/words.ts';
import { nameOnly, slimMetadata, type SecretUpdate } from '../../cluster/secrets.ts';
import { report } from '../../cluster/status.ts';
import type { RotationGate } from '../../cluster/trust.ts';
import {
  isTrustBundle,
  readBundle,
  type TrustSettings,
  type TrustStatus,
} from '../../compat/trust-manager/translate.ts';
import { issuerRefsOf, type Homes } from '../../core/references.ts';
import { isHeldBy } from '../../core/secret/claim.ts';
import { disowned } from '../../core/secret/place.ts';
import { targetTypes, type TargetType } from '../../core/secret/targets.ts';
import type { ConditionState } from '../../core/status/conditions.ts';
import { firstOf, nextWake } from '../../core/status/outcome.ts';
import { Cache, declarationChanged } from '../../runtime/cache.ts';
import { doubling } from '../../runtime/clock.ts';
import type { Collection } from '../../runtime/collection.ts';
import type { Lane, Next } from '../../runtime/reconcile.ts';
import { refId, RefMap, refTo, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import type { Source } from '../../runtime/signal.ts';
import { failedWith, keyOf, refOf, type Kind, type Resource } from '../../runtime/store.ts';
import { primary, watch, type Context, type Feature, type Watch } from '../feature.ts';
import { expiryOf, type Expiry } from './expiry.ts';
import { filesOf, formOf, inputsOf, matches, type BundleFiles } from './plan.ts';
import { gather } from './sources.ts';
import { shelter } from './takeover.ts';
import { BundleTargets, targetName } from './targets.ts';

interface Known {
  /** The fingerprints of the roots that it follows. */
  followed: Set<string>;
  /** The last that came from good sources. */
  good?: BundleFiles;
  failures: number;
  expiry?: Expiry;
}

/** What a Bundle reads: issuers by their `refId`, and objects as `secret KEY` or `configMap KEY`, with `*` for a selector. */
const sourcesOf = (bundle: Resource, homes: Homes, home: string): string[] =>
  (readBundle(bundle).value?.sources ?? []).flatMap((source) => [
    ...(source.issuerRef ? issuerRefsOf(source.issuerRef, homes).map(refId) : []),
    ...targetTypes.flatMap((type) => (source[type] ? [`${type} ${home}/${source[type].name ?? '*'}`] : [])),
  ]);

const withLabels = ({ metadata }: Resource): Resource => ({
  metadata: { ...slimMetadata(metadata), annotations: undefined },
});

export class BundleController implements Feature {
  readonly watches: Watch[];
  readonly #bundles: Collection;
  /** These two, and the ConfigMaps that Bundles write, are followed only once there is a Bundle. */
  readonly #namespaces: Cache<Resource>;
  readonly #homeConfigMaps: Cache<Resource>[];
  readonly #named: (name: string, hidden?: boolean) => ApiObject[];
  #following: Promise<unknown> | undefined;
  readonly #targets: BundleTargets;
  readonly #known = new RefMap<Known>();

  constructor(
    private readonly context: Context,
    ours: boolean,
    private readonly theirs?: TrustSettings,
  ) {
    const { cluster, issuers } = context;
    const { secrets, configMaps, scope, watching } = cluster;
    const served = [...(ours ? [kinds.Bundle] : []), ...(theirs ? [trustBundleKind] : [])];
    const bundles = (this.#bundles = cluster.declare(served, true));
    context.trust.gateOnList(bundles);
    this.#namespaces = new Cache(watching, kinds.Namespace, { metadataOnly: true }, withLabels);
    this.#homeConfigMaps = [...new Set(served.map((kind) => this.#homeOf(kind)))].map(
      (namespace) => new Cache(watching, kinds.ConfigMap, { namespace, metadataOnly: true }, nameOnly),
    );
    this.#targets = new BundleTargets(context);

    const reading = bundles.index((bundle) => sourcesOf(bundle, scope, this.#homeOf(bundle)));
    this.#named = bundles.index(({ metadata }) => [metadata.name]);
    // Ours takes over from trust-manager's of the same name.
    const namesakeOf = (key: string): ApiObject[] => this.#named(refOf(key).name).slice(0, 1);
    // A Bundle names a Secret in every namespace, so it counts only where it already has it.
    cluster.claims.add((key) =>
      namesakeOf(key).flatMap((claimant) =>
        isHeldBy(disowned(secrets.cached(key)), claimant) ? [{ claimant, able: () => true, incumbent: true }] : [],
      ),
    );
    const asSource = (type: TargetType, objects: Source<SecretUpdate>): Watch =>
      watch(objects, 'due', ({ key, source }) => {
        const all = keyOf({ ...refOf(key), name: '*' });
        return source !== 'first-list' && [...reading(`${type} ${key}`), ...reading(`${type} ${all}`)];
      });
    const asTarget = (type: TargetType, objects: Source<SecretUpdate>): Watch =>
      watch(objects, 'due', ({ key, source }) => {
        const holders = source === 'change' ? namesakeOf(key) : [];
        if (holders.length > 0) cluster.writer.contention.touched(targetName(type, key));
        return holders;
      });
    this.watches = [
      primary(bundles),
      watch(bundles, 'due', ({ key, before, after }) => !before !== !after && this.#named(key)),
      ...[asSource('secret', secrets), ...this.#homeConfigMaps.map((cache) => asSource('configMap', cache))],
      ...[asTarget('secret', secrets), asTarget('configMap', configMaps)],
      watch(
        this.#namespaces,
        'due',
        (update) => update.source !== 'first-list' && declarationChanged(update) && bundles.values(),
      ),
      // Whatever held the name of a target may have let it go.
      watch(cluster.claims, 'due', namesakeOf),
      watch(cluster.issuers, 'due', ({ ref }) => reading(refId(ref))),
      watch(issuers.changed, 'due', (ref) => reading(refId(ref))),
    ];
  }

  #homeOf({ apiVersion }: Pick<Kind, 'apiVersion'>): string {
    const theirs = apiVersion === trustBundleKind.apiVersion ? this.theirs : undefined;
    return theirs?.namespace ?? this.context.cluster.scope.clusterResourceNamespace;
  }

  /** Why it must leave the targets to the Bundle of its name in the other group. */
  #yields(bundle: ApiObject): string | undefined {
    const { name } = bundle.metadata;
    if (isTrustBundle(bundle))
      return this.#named(name).length > 1
        ? `Bundle ${name} of ${group} takes over its targets. Delete this one once that is Ready.`
        : undefined;
    const away = this.#named(name, true).length > 0 && this.context.cluster.trustStandby?.reason;
    return away ? `trust-manager's Bundle ${name} has the same targets. ${away}` : undefined;
  }

  /** A copy of a root that someone pasted in will never have the next one, and so is not waited for. */
  readonly laggards: RotationGate = (next, current) => {
    const lags = (bundle: ApiObject): boolean => {
      const known = this.#known.get(refTo(bundle));
      if (!known) return !bundle.metadata.deletionTimestamp;
      if (!current.some(({ fingerprint }) => known.followed.has(fingerprint))) return false;
      return this.#targets.heldBy(bundle).some(({ digest }) => !digest?.roots.includes(next.fingerprint));
    };
    return this.#bundles.values().filter(lags).map(refTo);
  };

  async synced(): Promise<void> {
    if (this.#bundles.values().length > 0) await this.#follow();
  }

  #follow(): Promise<unknown> {
    const { cluster, signal } = this.context;
    const caches = [this.#namespaces, ...this.#homeConfigMaps, cluster.configMaps];
    return (this.#following ??= Promise.all(caches.map((cache) => cache.start(signal, { optional: true }))));
  }

  lane(): Lane {
    return { name: 'bundles', workers: 4 };
  }

  async reconcile(ref: ObjectRef): Promise<Next> {
    const bundle = await this.#bundles.read(ref);
    if (!bundle || bundle.metadata.deletionTimestamp) {
      this.#known.delete(ref);
      return { idle: 'deleted' };
    }
    const { certificates, namespaces, digest, defaultCAVersion } = (bundle.status ?? {}) as TrustStatus;
    const known = this.#known.get(ref) ?? { followed: new Set(), failures: 0 };
    const {
      ready,
      fields = { certificates, namespaces, digest, defaultCAVersion },
      times = [],
    } = await this.#publish(bundle, known, digest);
    this.#known.set(ref, known);
    const [now, { condition, notAfter, warnAt } = {}] = [this.context.clock.now(), known.expiry];
    return report(this.context, this.#bundles, bundle, {
      conditions: { Ready: ready, Expiring: condition },
      fields: { ...fields, notAfter: notAfter && iso(notAfter), nextStepTime: firstOf([warnAt], now) },
      next: nextWake([...times, warnAt], now),
    });
  }

  async #publish(
    bundle: ApiObject,
    known: Known,
    lastDigest?: string,
  ): Promise<{ ready: ConditionState; fields?: object; times?: (number | undefined)[] }> {
    const { cluster, clock } = this.context;
    const not = (reason: Reason, message: string): ConditionState => ({ ...warning(reason, message), holds: false });
    const retry = (): number => clock.now() + doubling(++known.failures, second, minute);

    const theirs = isTrustBundle(bundle) ? this.theirs : undefined;
    const rival = this.#yields(bundle);
    if (rival) return { ready: not('SecretConflict', rival) };
    const { value: spec, problems } = readBundle(bundle);
    const unable = async (ready: ConditionState): Promise<{ ready: ConditionState }> => {
      if (!theirs)
        await shelter(this.context, bundle).catch((error: unknown) => {
          if (!failedWith(error, 'Refused')) throw error;
        });
      return { ready };
    };
    if (!spec) return unable(not('InvalidSpec', describeProblems(problems)));
    await this.#follow();
    const denied = this.#namespaces.refusal ?? (spec.target.configMap && cluster.configMaps.refusal);
    if (denied) return { ready: not('WriteFailed', denied), times: [retry()] };

    const gathered = await gather(this.context, spec, theirs);
    const { certs, followed, faults } = gathered;
    known.expiry = expiryOf(gathered, clock.now());
    known.followed = new Set(followed.map(({ fingerprint }) => fingerprint));
    const broken = not('SourceBroken', `${faults[0] ?? ''} The targets stay as they were.`);
    const roots =
      faults.length === 0
        ? formOf(bundle).ordered(certs)
        : (known.good?.roots ?? (await this.#targets.recover(bundle, lastDigest)));
    if (!roots) return unable(broken);
    if (known.good?.inputs !== inputsOf(roots, spec.target)) known.good = filesOf(bundle, roots, spec.target);
    const files = known.good;

    const selected = [...this.#namespaces.values()]
      .filter(({ metadata }) => !metadata.deletionTimestamp && matches(spec.target.namespaceSelector, metadata.labels))
      .map(({ metadata }) => metadata.name)
      .filter((name) => theirs?.targetNamespaces?.includes(name) ?? true);
    const blockers = await this.#targets.distribute(bundle, spec, files, selected, this.#homeOf(bundle));
    const failed = blockers.some(({ reason }) => reason === 'WriteFailed');
    if (!failed) known.failures = 0;
    const [blocker] = blockers.sort((a, b) => (a.message < b.message ? -1 : 1));
    const others = blockers.length > 1 ? ` ${blockers.length - 1} more targets are not current.` : '';
    const fault = faults.length > 0 ? broken : blocker && not(blocker.reason, blocker.message + others);
    const isPublic = theirs && spec.sources.some(({ useDefaultCAs }) => useDefaultCAs);
    const leftOut = gathered.leftOut.length > 0 ? ` Left out: ${firstFew([...new Set(gathered.leftOut)])}.` : '';
    const message = `${counted(roots.length, 'certificate')} in ${counted(selected.length, 'namespace')}.${leftOut}`;
    return {
      ready: fault ?? { holds: true, reason: 'Published', message },
      fields: {
        certificates: roots.length,
        namespaces: selected.length,
        digest: files.digest,
        defaultCAVersion: isPublic ? `node-${process.versions.node}` : undefined,
      },
      // Nothing tells of a change to an object that is someone else's.
      times: [
        ...(theirs?.dropExpired ? roots.map(({ notAfter }) => notAfter) : []),
        ...blockers.map(({ until }) => until),
        failed ? retry() : blocker && clock.now() + minute,
      ],
    };
  }
}
