/** Rolls the workloads that opt in when a Secret that they use gets a new leaf or a new root, a few at a time. */
import { annotations } from '../../api/annotations.ts';
import { minute, second } from '../../api/time.ts';
import type { RotationGate } from '../../cluster/trust.ts';
import { shortHash } from '../../core/request/summary.ts';
import { readCurrent } from '../../core/secret/current.ts';
import { stableJson } from '../../core/secret/record.ts';
import type { Target } from '../../core/secret/targets.ts';
import { nextWake } from '../../core/status/outcome.ts';
import type { Collection } from '../../runtime/collection.ts';
import { IndexMap } from '../../runtime/index-map.ts';
import type { Next } from '../../runtime/reconcile.ts';
import { RefMap, refTo, sameRef, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import { keyOf, type Fields, type Ref, type Resource } from '../../runtime/store.ts';
import { watch, type Context, type Feature, type Watch } from '../feature.ts';
import { Rollouts } from './rollouts.ts';
import { isNews, isTooLong, seenBy, startedWith, toStore, type Loaded, type Uses } from './seen.ts';
import { optsIn, rolloutOf, usedBy, workloadKinds } from './workload.ts';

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
const mostNamed = 10;

interface Owed {
  /** What it would be rolled to. */
  state: string;
  first: number;
  last: number;
}

const short = (fingerprint: string): string => fingerprint.slice(0, 8);

export class RestartController implements Feature {
  readonly watches: Watch[];
  readonly #workloads: Collection;
  /** From `NAMESPACE Secret/NAME` to the workloads that use it. */
  readonly #users = new IndexMap<ObjectRef>();
  readonly #uses = new RefMap<{ ref: ObjectRef; uses: string[] }>();
  readonly #owed = new RefMap<Owed>();
  /** What the annotation has only a hash of. */
  readonly #summarised = new RefMap<Uses>();
  /** When each began. */
  readonly #rolling = new RefMap<number>();
  readonly #rollouts: Rollouts;

  constructor(
    private readonly context: Context,
    private readonly settings: RestartSettings,
  ) {
    const { cluster } = context;

    const stateOf = (one?: Resource): string =>
      [one?.metadata.uid, one?.metadata.generation, one?.metadata.annotations?.[annotations.seen]].join();
    const using = (kind: string, key: string): Iterable<ObjectRef> => this.#users.get(key.replace('/', ` ${kind}/`));
    this.#workloads = cluster.optedIn(workloadKinds, [annotations.restart, annotations.seen], optsIn);
    this.#rollouts = new Rollouts(context, settings.timeout);
    context.trust.gateOnList(this.#workloads);
    this.watches = [
      watch(this.#workloads, 'due', ({ ref, before, after, source }) => {
        // A roll from before a restart holds its place until it has been looked at.
        const rolledAt = after && source === 'first-list' && seenBy(after).rolledAt;
        if (rolledAt) this.#rolling.set(ref, rolledAt);
        const isFollowed = this.#rolling.get(ref) !== undefined || this.#rollouts.isPending(ref);
        return source !== 'own-write' && (stateOf(before) !== stateOf(after) || isFollowed) && [ref];
      }),
      watch(cluster.secrets, 'due', ({ key }) => using('Secret', key)),
      watch(cluster.configMaps, 'due', ({ key }) => using('ConfigMap', key)),
    ];
  }

  /** Until a file that it uses has the next root, it is that file which lags. */
  readonly laggards: RotationGate = (next) => {
    const root = short(next.fingerprint);
    const lags = (ref: ObjectRef): boolean =>
      !this.#rollouts.has(ref) ||
      (this.#uses.get(ref)?.uses ?? []).some(
        (use) => !this.#rollouts.hasRoot(ref, use, root) && this.#load(ref, use)?.roots?.includes(root),
      );
    return this.#workloads.values().map(refTo).filter(lags);
  };

  async reconcile(ref: ObjectRef): Promise<Next> {
    const began = this.context.clock.now();
    const found = (await this.#workloads.read(ref)) && (await this.#workloads.fetch(ref));
    const workload = found?.metadata.deletionTimestamp ? undefined : found;
    const uses = workload ? usedBy(workload) : [];
    this.#track(ref, uses);
    const overdue = this.context.clock.now() >= (this.#rolling.get(ref) ?? Infinity) + this.settings.timeout;
    if (!workload || overdue || rolloutOf(workload).over) this.#finished(ref);
    if (!workload) {
      this.#owed.delete(ref);
      this.#rollouts.forget(ref);
      this.#summarised.delete(ref);
      return { idle: 'deleted' };
    }

    const seen = seenBy(workload);
    const current: Uses = {};
    for (const use of uses) {
      const loaded = this.#load(ref, use);
      if (loaded) current[use] = loaded;
    }
    const before = startedWith(seen, current, this.#summarised.get(ref));
    // One that is missing or damaged is about to be written, and is compared then.
    for (const use of uses) if (before[use]) current[use] ??= before[use];
    const news = Object.entries(current).flatMap(([use, loaded]) => (isNews(before[use], loaded) ? [use] : []));
    const expiries = news.map((use) => before[use]?.until ?? Infinity);
    const wakeAt = news.length > 0 ? this.#waitUntil(ref, current, expiries) : undefined;
    if (news.length > 0 && !wakeAt) return this.#roll(workload, current, news);
    if (!wakeAt) this.#owed.delete(ref);

    // What it uses for the first time is what its Pods start with, so that is only noted.
    let noted = Object.fromEntries(Object.entries(current).map(([use, loaded]) => [use, before[use] ?? loaded]));
    // The next operator can only recognise a hash of what it finds, so a root that has gone is left out.
    if (!wakeAt && isTooLong(noted)) noted = current;
    const changed = stableJson(noted) !== stableJson(before);
    if (changed) await this.#record(workload, noted, seen.rolledAt);
    else if (seen.summary) this.#summarised.set(ref, before);
    const lookAt = this.#rollouts.look(workload, noted, seen.rolledAt);
    return nextWake([wakeAt, lookAt], began);
  }

  async #record(workload: ApiObject, uses: Uses, rolledAt: number | undefined, spec?: Fields): Promise<void> {
    const seen = toStore(uses, rolledAt);
    const metadata = { annotations: { [annotations.seen]: stableJson(seen) } };
    await this.#workloads.for(workload).patch(workload, { metadata, ...(spec && { spec }) });
    if (seen.summary) this.#summarised.set(refTo(workload), uses);
    else this.#summarised.delete(refTo(workload));
  }

  async #roll(workload: ApiObject, uses: Uses, news: string[]): Promise<Next> {
    const [ref, now] = [refTo(workload), this.context.clock.now()];
    // Its place is taken before the write, since others decide while that is on its way.
    this.#rolling.set(ref, now);
    const template = { metadata: { annotations: { [annotations.hash]: shortHash(uses) } } };
    await this.#record(workload, uses, now, { template }).catch((error: unknown) => {
      this.#finished(ref);
      throw error;
    });
    this.#owed.delete(ref);
    const others = news.length > mostNamed ? ', among others' : '';
    const what = `a new certificate or root in ${news.slice(0, mostNamed).join(', ').replaceAll('/', ' ')}${others}`;
    const { needs } = rolloutOf(workload);
    if (!needs) this.context.events.record(workload, { reason: 'Restarted', message: `Rolling, for ${what}.` });
    else this.context.queue.add(this, ref, 'due');
    // One with no Pods to wait for changes no further.
    return { wakeAt: now + this.settings.delay };
  }

  /** Nothing, if it may roll now. `expiries` are those of the leaves that its Pods have. */
  #waitUntil(ref: ObjectRef, current: Uses, expiries: number[]): number | undefined {
    const { concurrency, delay, timeout } = this.settings;
    const now = this.context.clock.now();
    const state = shortHash(current);
    const before = this.#owed.get(ref);
    const owed = before?.state === state ? before : { state, first: before?.first ?? now, last: now };
    this.#owed.set(ref, owed);
    const still = Math.min(owed.last + delay, owed.first + mostDelays * delay);
    // Expiry is worse than too many rolls at once.
    const latest = Math.ceil((owed.first + Math.min(...expiries)) / 2);
    if (now < still) return still;
    const others = [...this.#rolling].flatMap(([other, since]) =>
      !sameRef(other, ref) && now < since + timeout ? [since + timeout] : [],
    );
    return others.length < concurrency || now >= latest ? undefined : Math.min(...others, latest);
  }

  #finished(ref: ObjectRef): void {
    if (!this.#rolling.delete(ref)) return;
    const waiting = [...this.#owed].filter(([other]) => !sameRef(other, ref) && !this.#rolling.get(other));
    for (const [other] of waiting.slice(0, 2 * this.settings.concurrency)) this.context.queue.add(this, other, 'due');
  }

  #load({ namespace }: Ref, use: string): Loaded | undefined {
    const { cluster } = this.context;
    const [kind, name = ''] = use.split('/');
    const key = keyOf({ namespace, name });
    const found: Target | undefined = kind === 'Secret' ? cluster.secrets.cached(key) : cluster.configMaps.get(key);
    if (found?.digest) return { roots: found.digest.roots.map(short) };
    const { leaf, roots, altered } = readCurrent(kind === 'Secret' ? found : undefined);
    if (altered || (!leaf && roots.length === 0)) return undefined;
    return {
      leaf: leaf && short(leaf.fingerprint),
      until: leaf?.notAfter,
      roots: roots.map(({ fingerprint }) => short(fingerprint)),
    };
  }

  #track(ref: ObjectRef, uses: string[]): void {
    const before = this.#uses.get(ref) ?? { ref, uses: [] };
    for (const use of before.uses) this.#users.remove(`${ref.namespace ?? ''} ${use}`, before.ref);
    for (const use of uses) this.#users.add(`${ref.namespace ?? ''} ${use}`, ref);
    if (uses.length > 0) this.#uses.set(ref, { ref, uses });
    else this.#uses.delete(ref);
  }
}
