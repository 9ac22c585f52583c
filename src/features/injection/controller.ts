/** Keeps `caBundle` current in the objects that ask for it. */
import type { Diagnostic } from '../../api/reasons.ts';
import { minute, second } from '../../api/time.ts';
import { Contention } from '../../cluster/contention.ts';
import type { RotationGate } from '../../cluster/trust.ts';
import { fromBase64 } from '../../core/secret/current.ts';
import { nextWake } from '../../core/status/outcome.ts';
import { readCerts } from '../../pki/cert.ts';
import { Altered } from '../../runtime/altered.ts';
import { declarationChanged } from '../../runtime/cache.ts';
import { doubling } from '../../runtime/clock.ts';
import type { Collection } from '../../runtime/collection.ts';
import type { Next } from '../../runtime/reconcile.ts';
import { describeRef, refId, RefMap, refTo, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import { failedWith, keyOf, type Resource } from '../../runtime/store.ts';
import { watch, type Context, type Feature, type Watch } from '../feature.ts';
import { injectables } from './injectables.ts';
import { injectionNotes, isInherited, notInjected, rootsFrom, sourceId, sourceOf } from './sources.ts';

/** An API server takes a moment to start using what it has stored, and Promote must not come sooner. */
const takesEffect = 2 * second;
const retryAfter = 10 * second;

interface State {
  /** For each `caBundle` of the object, the fingerprints that it holds. */
  holds: string[][];
  effectiveAt: number;

  /** What was last written did not arrive as it was sent. */
  altered?: Diagnostic & { sent: string; times: number };
}

const fingerprints = (value?: string): string[] => readCerts(fromBase64(value)).map((cert) => cert?.fingerprint ?? '');

export class InjectionController implements Feature {
  readonly watches: Watch[];
  readonly laggards: RotationGate;
  readonly #objects: Collection;
  readonly #states = new RefMap<State>();
  readonly #contention = new Contention();

  constructor(
    private readonly context: Context,
    private readonly apiServerCa?: string,
  ) {
    const { cluster } = context;
    const { standby } = cluster;
    const sources = (object: Resource): string[] => [sourceOf(object, !!standby) ?? []].flat().map(sourceId);
    const objects = cluster.optedIn(
      injectables.map(({ kind }) => kind),
      injectionNotes,
      (object) => sources(object).length > 0,
    );
    const from = objects.index(sources);
    const usingSecret = (key: string): ApiObject[] => [
      ...from(sourceId({ type: 'Secret', key })),
      ...cluster.writing(key).flatMap(({ metadata }) => from(sourceId({ type: 'Certificate', key: keyOf(metadata) }))),
    ];
    this.#objects = objects;
    context.trust.gateOnList(objects);
    this.watches = [
      watch(objects, 'live', ({ ref, source }) => source !== 'own-write' && [ref]),
      watch(
        cluster.certificates,
        'live',
        (update) => declarationChanged(update) && from(sourceId({ type: 'Certificate', key: update.key })),
      ),
      watch(cluster.secrets, 'live', ({ key }) => usingSecret(key)),
      ...(standby ? [watch(standby, 'live', () => objects.values())] : []),
    ];
    this.laggards = ({ fingerprint }, _, { secretKey = '', below }) => {
      if (objects.values().length === 0) return [];
      const secrets = [secretKey, ...below.flatMap(({ secret }) => (secret ? [keyOf(secret.metadata)] : []))];
      return [...new Set(secrets.flatMap(usingSecret))].map(refTo).filter((ref) => this.#lacks(ref, fingerprint));
    };
  }

  #lacks(ref: ObjectRef, fingerprint: string): boolean {
    const state = this.#states.get(ref);
    return (
      !state || this.context.clock.now() < state.effectiveAt || state.holds.some((held) => !held.includes(fingerprint))
    );
  }

  async reconcile(ref: ObjectRef): Promise<Next> {
    const { standing, clock } = this.context;
    const object = (await this.#objects.read(ref)) && (await this.#objects.fetch(ref));
    if (!object) {
      this.#states.delete(ref);
      standing.end(ref, 'injection');
      this.#contention.forget(refId(ref));
      return { idle: 'deleted' };
    }
    const state = this.#states.get(ref) ?? { holds: [], effectiveAt: 0 };
    const blocker = await this.#inject(object, state);
    standing.set(object, 'injection', blocker);
    this.#states.set(ref, state);
    return nextWake([blocker?.until ?? state.effectiveAt], clock.now());
  }

  /** Returns what stands in the way. */
  async #inject(object: ApiObject, state: State): Promise<Diagnostic | undefined> {
    const { events, clock, cluster } = this.context;
    const injectable = injectables.find(({ kind }) => kind.kind === object.kind);
    const source = sourceOf(object, cluster.standby !== undefined && !cluster.standby.reason);
    const places = source && injectable?.read(object);
    state.holds = Array.isArray(places) ? places.map(fingerprints) : [];
    // One that is cert-manager's to inject is not waited for.
    if (!injectable || !source || !places) return undefined;
    if (typeof places === 'string') return notInjected(places);

    const desired = await rootsFrom(cluster, source, this.apiServerCa);
    if (typeof desired !== 'string') {
      // Promote does not wait for what nothing will ever be written to.
      if (desired.warning) state.holds = [];
      return desired;
    }
    if (places.every((place) => place === desired)) return undefined;
    // An empty one takes a webhook down, so it is always filled at once. One with other roots may be another injector's.
    const [id, ours] = [refId(refTo(object)), fingerprints(desired)];
    if (state.holds.every((held) => ours.every((root) => held.includes(root))) && isInherited(cluster, source))
      return undefined;
    if (state.holds.some((held) => held.length > 0 && !held.some((root) => ours.includes(root)))) {
      this.#contention.touched(id);
      const { until } = this.#contention.blocker(id, undefined, clock.now()) ?? {};
      if (until)
        return notInjected('Something else keeps writing its caBundle. Stop that, or remove the annotation.', until);
    }
    const roots = readCerts(fromBase64(desired)).filter((root) => root !== undefined);
    const refusal = cluster.writer.guard({
      ...{
        name: describeRef(refTo(object)),
        type: 'secret',
        after: { metadata: { name: '' }, data: { caBundle: desired } },
      },
      intent: { for: 'trust', file: 'caBundle', roots, held: true, cure: 'Remove the annotation' },
    });
    if (refusal) return notInjected(refusal.message);
    if (clock.now() < (state.altered?.until ?? 0) && state.altered?.sent === desired) return state.altered;
    try {
      const stored = await this.#objects.for(object).patch(object, injectable.patch(object, desired));
      const now = stored && injectable.read(stored);
      const times = Array.isArray(now) && now.some((place) => place !== desired) ? (state.altered?.times ?? 0) + 1 : 0;
      const retry = notInjected(new Altered(['caBundle']).message, clock.now() + doubling(times, second, 5 * minute));
      state.altered = times > 0 ? { ...retry, sent: desired, times } : undefined;
      if (state.altered) return state.altered;
    } catch (error) {
      if (!failedWith(error, 'Refused')) throw error;
      return notInjected(`Cannot write its caBundle: ${error.message}`, clock.now() + retryAfter);
    }
    Object.assign(state, { holds: [ours], effectiveAt: clock.now() + takesEffect });
    this.#contention.wrote(id, { reason: 'Injected' }, clock.now());
    events.record(object, { reason: 'Injected', message: `caBundle holds the roots of ${sourceId(source)}.` });
    return undefined;
  }
}
