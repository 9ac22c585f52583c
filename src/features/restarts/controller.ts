/** Rolls the workloads that opt in when a Secret that they use gets a new leaf or a new root, a few at a time. */
import { annotations } from '../../api/annotations.ts';
import { minute, second } from '../../api/time.ts';
import { shortHash } from '../../core/request/summary.ts';
import { readCurrent } from '../../core/secret/current.ts';
import { stableJson } from '../../core/secret/record.ts';
import type { Cache } from '../../runtime/cache.ts';
import { IndexMap } from '../../runtime/index-map.ts';
import type { Controller, Next } from '../../runtime/reconcile.ts';
import { keyOf, refOf, type Resource } from '../../runtime/store.ts';
import type { Target } from '../bundles/plan.ts';
import type { Context } from '../feature.ts';
import { hasRolled, isNews, seenBy, usedBy, workloadKinds, type Loaded, type Seen } from './workload.ts';

export interface RestartSettings {
  /** How many may be rolling at once. */
  concurrency: number;
  /** How long its Secrets must have been still. */
  delay: number;
  /** After this, one that has not finished no longer counts as rolling. */
  timeout: number;
}

export const defaultRestarts: RestartSettings = { concurrency: 3, delay: 5 * second, timeout: 5 * minute };

/** Changes that never stop must not put a roll off for ever. */
const mostDelays = 12;

interface Owed {
  /** What it would be rolled to. */
  state: string;
  first: number;
  last: number;
}

const short = (fingerprint: string): string => fingerprint.slice(0, 8);

/** Its keys are `KIND NAMESPACE/NAME`. */
export class RestartController implements Controller {
  readonly name = 'Workload';
  readonly #caches = new Map<string, Cache<Resource>>();
  /** From `NAMESPACE Secret/NAME` to the workloads that use it. */
  readonly #users = new IndexMap();
  readonly #uses = new Map<string, string[]>();
  readonly #owed = new Map<string, Owed>();
  /** When each began. */
  readonly #rolling = new Map<string, number>();

  constructor(
    private readonly context: Context,
    private readonly settings: RestartSettings,
  ) {
    const { objects, queue } = context;
    const optsIn = ({ metadata }: Resource): boolean => metadata.annotations?.[annotations.restart] === 'true';
    for (const kind of workloadKinds) {
      const cache = objects.optedIn(kind, [annotations.restart, annotations.seen], optsIn);
      this.#caches.set(kind.kind, cache);
      cache.onUpdate(({ key: name, before, after, source }) => {
        const key = `${kind.kind} ${name}`;
        // A roll from before a restart holds its place until it has been looked at.
        const { rolledAt } = after && source === 'first-list' ? seenBy(after) : ({} as Partial<Seen>);
        if (rolledAt) this.#rolling.set(key, rolledAt);
        const edited =
          before?.metadata.generation !== after?.metadata.generation || before?.metadata.uid !== after?.metadata.uid;
        const forgot =
          before?.metadata.annotations?.[annotations.seen] !== after?.metadata.annotations?.[annotations.seen];
        if (source !== 'own-write' && (edited || forgot || this.#rolling.has(key))) queue.add(this, key, 'due');
      });
    }
    const changed = (kind: string, key: string): void => {
      const { namespace = '', name } = refOf(key);
      for (const user of this.#users.get(`${namespace} ${kind}/${name}`)) queue.add(this, user, 'due');
    };
    objects.secrets.onUpdate(({ key }) => changed('Secret', key));
    objects.configMaps.onUpdate(({ key }) => changed('ConfigMap', key));
  }

  async reconcile(key: string): Promise<Next> {
    const { store, clock, events } = this.context;
    const [kind = '', name = ''] = key.split(' ');
    const cache = this.#caches.get(kind);
    const workload = (await cache?.read(name)) && cache && (await store.get(cache.kind, refOf(name)));
    const live = workload?.metadata.deletionTimestamp ? undefined : workload;
    const uses = live ? usedBy(live) : [];
    this.#track(
      key,
      uses.map((use) => `${refOf(name).namespace ?? ''} ${use}`),
    );
    const overdue = clock.now() >= (this.#rolling.get(key) ?? Infinity) + this.settings.timeout;
    if (!cache || !live || overdue || hasRolled(cache.kind, live)) this.#finished(key);
    if (!cache || !live) {
      this.#owed.delete(key);
      return { idle: 'deleted' };
    }

    const seen = seenBy(live);
    const current: Seen['uses'] = {};
    for (const use of uses) {
      // One that is missing or damaged is about to be written, and is compared then.
      const loaded = this.#load(live, use) ?? seen.uses[use];
      if (loaded) current[use] = loaded;
    }
    const news = Object.entries(current).flatMap(([use, loaded]) => (isNews(seen.uses[use], loaded) ? [use] : []));
    const record = (next: Seen): object => ({ annotations: { [annotations.seen]: stableJson(next) } });
    if (news.length === 0) this.#owed.delete(key);
    const wakeAt =
      news.length > 0
        ? this.#waitUntil(
            key,
            current,
            news.map((use) => seen.uses[use]?.until ?? Infinity),
          )
        : undefined;
    if (news.length === 0 || wakeAt) {
      // What it uses for the first time is what its Pods start with, so that is only noted.
      const noted = Object.fromEntries(Object.entries(current).map(([use, loaded]) => [use, seen.uses[use] ?? loaded]));
      if (stableJson(noted) !== stableJson(seen.uses))
        await cache.patch(live, { metadata: record({ ...seen, uses: noted }) });
      return wakeAt ? { wakeAt } : { idle: 'needs-a-change' };
    }

    const now = clock.now();
    // Its place is taken before the write, since others decide while that is on its way.
    this.#rolling.set(key, now);
    const template = { metadata: { annotations: { [annotations.hash]: shortHash(current) } } };
    await cache
      .patch(live, { metadata: record({ uses: current, rolledAt: now }), spec: { template } })
      .catch((error: unknown) => {
        this.#finished(key);
        throw error;
      });
    this.#owed.delete(key);
    const message = `Rolling, for a new certificate or root in ${news.join(', ').replaceAll('/', ' ')}.`;
    events.record(cache.kind, live, { reason: 'Restarted', message });
    // One with no Pods to wait for changes no further.
    return { wakeAt: now + this.settings.delay };
  }

  /** Nothing, if it may roll now. `expiries` are those of the leaves that its Pods have. */
  #waitUntil(key: string, current: Seen['uses'], expiries: number[]): number | undefined {
    const { concurrency, delay, timeout } = this.settings;
    const now = this.context.clock.now();
    const state = shortHash(current);
    const before = this.#owed.get(key);
    const owed = before?.state === state ? before : { state, first: before?.first ?? now, last: now };
    this.#owed.set(key, owed);
    const still = Math.min(owed.last + delay, owed.first + mostDelays * delay);
    // Expiry is worse than too many rolls at once.
    const latest = Math.ceil((owed.first + Math.min(...expiries)) / 2);
    if (now < still) return still;
    const others = [...this.#rolling].flatMap(([other, since]) =>
      other !== key && now < since + timeout ? [since + timeout] : [],
    );
    return others.length < concurrency || now >= latest ? undefined : Math.min(...others, latest);
  }

  #finished(key: string): void {
    if (!this.#rolling.delete(key)) return;
    const waiting = [...this.#owed.keys()].filter((other) => other !== key && !this.#rolling.has(other));
    for (const other of waiting.slice(0, 2 * this.settings.concurrency)) this.context.queue.add(this, other, 'due');
  }

  #load({ metadata: { namespace } }: Resource, use: string): Loaded | undefined {
    const { objects } = this.context;
    const [kind, name = ''] = use.split('/');
    const key = keyOf({ namespace, name });
    const found: Target | undefined = kind === 'Secret' ? objects.secrets.cached(key) : objects.configMaps.get(key);
    if (found?.digest) return { roots: found.digest.roots.map(short) };
    const { leaf, roots, altered } = readCurrent(kind === 'Secret' ? found : undefined);
    if (altered || (!leaf && roots.length === 0)) return undefined;
    return {
      leaf: leaf && short(leaf.fingerprint),
      until: leaf?.notAfter,
      roots: roots.map(({ fingerprint }) => short(fingerprint)),
    };
  }

  #track(key: string, uses: string[]): void {
    for (const use of this.#uses.get(key) ?? []) this.#users.remove(use, key);
    for (const use of uses) this.#users.add(use, key);
    if (uses.length > 0) this.#uses.set(key, uses);
    else this.#uses.delete(key);
  }
}
