/** Keeps the roots of each signer in a ClusterTrustBundle. None is ever deleted, since Pods outlast their issuer. */
import { managedLabel } from '../../api/annotations.ts';
import { group, kinds } from '../../api/kinds.ts';
import { signerNameOf } from '../../api/pod-certificates.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { second } from '../../api/time.ts';
import { Contention } from '../../cluster/contention.ts';
import { needsReconcile } from '../../cluster/status.ts';
import type { RotationGate } from '../../cluster/trust.ts';
import { podSettingsOf, secretKeyOf } from '../../core/references.ts';
import { base64 } from '../../core/secret/render.ts';
import { nextWake } from '../../core/status/outcome.ts';
import { certsToPem, distinctCerts, includesCert, readCerts, type Cert } from '../../pki/cert.ts';
import { Altered } from '../../runtime/altered.ts';
import type { Next } from '../../runtime/reconcile.ts';
import { objectRef, refTo, type ObjectRef } from '../../runtime/refs.ts';
import { failedWith, type Resource } from '../../runtime/store.ts';
import { watch, type Context, type Feature, type Watch } from '../feature.ts';
import { kubeletDelay } from './plan.ts';
import { ServedKind } from './served-kind.ts';

interface TrustBundle extends Resource {
  spec: { signerName?: string; trustBundle: string };
}

interface State {
  /** When this process last added roots, and which. */
  added?: { roots: Cert[]; at: number };
  fault?: Diagnostic;
}

const bundleKind = { kind: 'ClusterTrustBundle', plural: 'clustertrustbundles', namespaced: false };
const retryAfter = 10 * second;

/** The API server demands the signer's name in front, with ":" for "/". */
export const bundleNameOf = (issuer: string): string => `${group}:${issuer}:roots`;
const issuerIn = (bundle: string): string => bundle.split(':')[1] ?? '';

const keep = (bundle: Resource): TrustBundle | undefined =>
  bundle.metadata.name === bundleNameOf(issuerIn(bundle.metadata.name)) ? (bundle as TrustBundle) : undefined;

const rootsIn = (bundle: TrustBundle | undefined): Cert[] =>
  readCerts(bundle?.spec.trustBundle ?? '').filter((root) => root !== undefined);

export class TrustBundles implements Feature {
  readonly watches: Watch[];
  readonly served: ServedKind<TrustBundle>;
  /** By the name of the issuer. */
  readonly #states = new Map<string, State>();
  readonly #contention = new Contention();

  constructor(private readonly context: Context) {
    const { cluster, issuers, access } = context;
    this.served = new ServedKind(cluster.watching, access, bundleKind, keep);
    const { cache } = this.served;
    const ofAll = (): ObjectRef[] => cluster.issuers.values().flatMap((issuer) => this.#bundleOf(refTo(issuer)));
    this.watches = [
      watch(cache, 'live', ({ key, source }) => {
        if (source === 'change') this.#contention.touched(key);
        return source !== 'own-write' && [objectRef(cache.kind, { name: key })];
      }),
      watch(cluster.issuers, 'live', (update) => needsReconcile(update) && this.#bundleOf(update.ref)),
      watch(issuers.changed, 'live', (ref) => this.#bundleOf(ref)),
      watch(this.served, 'live', ofAll),
      watch(cache.listed, 'live', ofAll),
    ];
  }

  synced(): Promise<void> {
    return this.served.cache.start(this.context.signal, { optional: true });
  }

  readonly laggards: RotationGate = (next, [signing], { issuers, below }) => {
    const { cluster, clock } = this.context;
    if (this.served.absent) return [];
    const lower = below.flatMap(({ certificate }) => cluster.signingWith(secretKeyOf(certificate)).map(refTo));
    // A root with a path length signs no cross certificate, so Pods have to hold the new one themselves.
    const delay = signing?.pathLength === undefined ? 0 : kubeletDelay;
    const lags = ({ name }: ObjectRef): boolean =>
      !this.served.cache.get(name) || clock.now() < this.publishedAt(issuerIn(name), next) + delay;
    return [...issuers, ...lower].flatMap((issuer) => this.#bundleOf(issuer)).filter(lags);
  };

  /** When the root went into the issuer's bundle. It is long ago unless this process put it there, and never if it lacks it. */
  publishedAt(issuer: string, root: Cert): number {
    const bundle = this.served.absent ? undefined : this.served.cache.get(bundleNameOf(issuer));
    if (bundle && !includesCert(rootsIn(bundle), root)) return Infinity;
    const { added } = this.#states.get(issuer) ?? {};
    return added && includesCert(added.roots, root) ? added.at : -Infinity;
  }

  /** Why the issuer's bundle is not current. */
  faultOf(issuer: string): Diagnostic | undefined {
    return this.#states.get(issuer)?.fault;
  }

  /** One that is there still follows its issuer after that has stopped signing for Pods, so that distrust reaches them. */
  #bundleOf(issuer: ObjectRef): ObjectRef[] {
    if (issuer.group !== group || issuer.namespace) return [];
    const [{ cache }, name] = [this.served, bundleNameOf(issuer.name)];
    const isKept = cache.get(name) ?? podSettingsOf(this.context.cluster.issuers.get(issuer));
    return isKept ? [objectRef(cache.kind, { name })] : [];
  }

  async reconcile({ name }: ObjectRef): Promise<Next> {
    const { issuers, podSigners, standing, clock } = this.context;
    const ref = objectRef(kinds.ClusterIssuer, { name: issuerIn(name) });
    const isFollowed = !this.served.fault && !this.served.cache.unlisted;
    const bundle = isFollowed ? await this.served.cache.read(name) : undefined;
    const { issuer, signer } = await issuers.open(ref);
    const roots = isFollowed && this.#bundleOf(ref).length > 0 ? signer?.authority?.roots : undefined;
    const state = this.#states.get(ref.name) ?? {};
    if (issuer) this.#states.set(ref.name, state);
    else this.#states.delete(ref.name);
    state.fault = roots && (await this.#publish(ref.name, bundle, distinctCerts(roots), state));
    // A signer has a condition for that.
    if (issuer && !podSettingsOf(issuer)) standing.set(issuer, 'trust bundle', state.fault);
    else standing.end(ref, 'trust bundle');
    podSigners.emit(ref);
    // The end of a run is what makes Promote ask again.
    return nextWake([state.fault?.until, state.added && state.added.at + kubeletDelay], clock.now());
  }

  /** Returns what stands in the way. */
  async #publish(
    issuer: string,
    bundle: TrustBundle | undefined,
    roots: Cert[],
    state: State,
  ): Promise<Diagnostic | undefined> {
    const { cluster, clock } = this.context;
    const { cache } = this.served;
    const [name, trustBundle] = [bundleNameOf(issuer), certsToPem(roots)];
    if (bundle?.spec.trustBundle === trustBundle) return undefined;
    const failed = (why: string, until = clock.now() + retryAfter): Diagnostic =>
      warning('WriteFailed', `Cannot write ClusterTrustBundle ${name}: ${why}`, until);
    const held = rootsIn(bundle);
    const { until } = (bundle && this.#contention.blocker(name, undefined, clock.now())) ?? {};
    if (until) return failed('something else keeps writing it. Stop that.', until);
    const refusal = cluster.writer.guard({
      name: `ClusterTrustBundle ${name}`,
      type: 'secret',
      after: { metadata: { name }, data: { trustBundle: base64(trustBundle) } },
      intent: { for: 'trust', file: 'trustBundle', roots, held: true, cure: "Take it out of the CA's ca.crt" },
    });
    if (refusal) return refusal;
    const metadata = { name, labels: { [managedLabel]: 'true' } };
    try {
      if (bundle) await cache.patch(bundle, { spec: { trustBundle } });
      else await cache.create({ metadata, spec: { signerName: signerNameOf(issuer), trustBundle } });
      if (cache.get(name)?.spec.trustBundle !== trustBundle) throw new Altered(['spec.trustBundle']);
    } catch (error) {
      if (!failedWith(error, 'Refused')) throw error;
      return failed(error.message);
    }
    this.#contention.wrote(name, { reason: 'Published' }, clock.now());
    const added = roots.filter((root) => !includesCert(held, root));
    if (bundle && added.length > 0) state.added = { roots: added, at: clock.now() };
    return undefined;
  }
}
