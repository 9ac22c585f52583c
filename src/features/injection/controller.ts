/** Keeps `caBundle` current in the objects of one kind that ask for it. */
import type { Diagnostic } from '../../api/reasons.ts';
import { second } from '../../api/time.ts';
import { Contention } from '../../cluster/contention.ts';
import { fromBase64 } from '../../core/secret/current.ts';
import { readCerts } from '../../pki/cert.ts';
import { declarationChanged, type Cache } from '../../runtime/cache.ts';
import type { Controller, Next } from '../../runtime/reconcile.ts';
import { failedWith, keyOf, type Resource } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import type { injectables } from './injectables.ts';
import { injectionNotes, notInjected, rootsFrom, sourceId, sourceOf } from './sources.ts';

/** An API server takes a moment to start using what it has stored, and Promote must not come sooner. */
const takesEffect = 2 * second;
const retryAfter = 10 * second;

interface State {
  /** For each `caBundle` of the object, the fingerprints that it holds. */
  holds: string[][];
  effectiveAt: number;
  warned?: string;
}

export class InjectionController implements Controller {
  readonly name: string;
  readonly #cache: Cache<Resource>;
  readonly #states = new Map<string, State>();
  readonly #contention = new Contention();

  constructor(
    private readonly context: Context,
    private readonly injectable: (typeof injectables)[number],
    private readonly apiServerCa?: string,
  ) {
    const { objects, queue, trust } = context;
    this.name = injectable.kind.kind;
    const both = objects.standby !== undefined;
    this.#cache = objects.optedIn(injectable.kind, injectionNotes, (object) => sourceOf(object, both) !== undefined);
    const from = this.#cache.index((object) => [sourceOf(object, both) ?? []].flat().map(sourceId));
    const usingSecret = (key: string): string[] => [
      ...from(sourceId({ type: 'Secret', key })),
      ...[...objects.writing(key)].flatMap((writer) => [...from(sourceId({ type: 'Certificate', key: writer }))]),
    ];
    const add = (keys: Iterable<string>): void => {
      for (const key of keys) queue.add(this, key, 'live');
    };
    this.#cache.onUpdate(({ key, source }) => source !== 'own-write' && add([key]));
    objects.certificates.onUpdate(
      (update) => declarationChanged(update) && add(from(sourceId({ type: 'Certificate', key: update.key }))),
    );
    objects.secrets.onUpdate(({ key }) => this.#cache.size > 0 && add(usingSecret(key)));
    objects.standby?.onChange(() => add([...this.#cache.values()].map(({ metadata }) => metadata.name)));
    trust.addHolder(({ fingerprint }, _, { secretKey = '', below }) => {
      if (this.#cache.size === 0) return [];
      const secrets = [secretKey, ...below.flatMap(({ secret }) => (secret ? [keyOf(secret.metadata)] : []))];
      return [...new Set(secrets.flatMap(usingSecret))].flatMap((key) =>
        this.#lacks(key, fingerprint) ? [`${this.name} ${key}`] : [],
      );
    });
  }

  async reconcile(key: string): Promise<Next> {
    try {
      return await this.#inject(key);
    } finally {
      this.context.trust.changed(`${this.name} ${key}`);
    }
  }

  #lacks(key: string, fingerprint: string): boolean {
    const state = this.#states.get(key);
    return (
      !state || this.context.clock.now() < state.effectiveAt || state.holds.some((held) => !held.includes(fingerprint))
    );
  }

  async #inject(key: string): Promise<Next> {
    const { store, events, clock, objects } = this.context;
    const { kind } = this.injectable;
    const object = (await this.#cache.read(key)) && (await store.get(kind, { name: key }));
    const source = object && sourceOf(object, objects.standby !== undefined && !objects.standby.reason);
    if (!object || !source) {
      // One that is cert-manager's to inject is not waited for.
      if (object) return (this.#states.set(key, { holds: [], effectiveAt: 0 }), { idle: 'needs-a-change' });
      this.#states.delete(key);
      this.#contention.forget(key);
      return { idle: 'deleted' };
    }
    const found = this.injectable.read(object);
    const places = typeof found === 'string' ? [] : found;
    const fingerprints = (value?: string): string[] =>
      readCerts(fromBase64(value)).map((cert) => cert?.fingerprint ?? '');
    const state: State = { effectiveAt: 0, ...this.#states.get(key), holds: places.map(fingerprints) };
    this.#states.set(key, state);
    const rest = (until = state.effectiveAt): Next =>
      until > clock.now() ? { wakeAt: until } : { idle: 'needs-a-change' };
    const warn = (note: Diagnostic, until?: number): Next => {
      if (state.warned !== note.message) events.record(kind, object, note);
      state.warned = note.message;
      return rest(until);
    };

    const desired = typeof found === 'string' ? notInjected(found) : await rootsFrom(objects, source, this.apiServerCa);
    if (typeof desired !== 'string') {
      // Promote does not wait for what nothing will ever be written to.
      if (desired.warning) state.holds = [];
      return warn(desired);
    }
    if (places.every((place) => place === desired)) return rest();
    // An empty one takes a webhook down, so it is always filled at once. One with other roots may be another injector's.
    const ours = fingerprints(desired);
    const rival = state.holds.some((held) => held.length > 0 && !held.some((root) => ours.includes(root)));
    if (rival) this.#contention.touched(key);
    const { until } = (rival && this.#contention.blocker(key, undefined, clock.now())) || {};
    if (until)
      return warn(
        notInjected('Something else keeps writing its caBundle. Stop that, or remove the annotation.'),
        until,
      );
    try {
      await this.#cache.patch(object, this.injectable.patch(object, desired));
    } catch (error) {
      if (!failedWith(error, 'Refused')) throw error;
      return warn(notInjected(`Cannot write its caBundle: ${error.message}`), clock.now() + retryAfter);
    }
    const note: Diagnostic = { reason: 'Injected', message: `caBundle holds the roots of ${sourceId(source)}.` };
    Object.assign(state, { holds: [ours], effectiveAt: clock.now() + takesEffect, warned: undefined });
    this.#contention.wrote(key, note, clock.now());
    events.record(kind, object, note);
    return rest();
  }
}
