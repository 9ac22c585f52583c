import { doubling, sleep, type Clock } from './clock.ts';
import { messageOf, type Log } from './log.ts';
import type { Rewinds } from './rewinds.ts';
import { failedWith, type Change, type Kind, type Selection, type Store } from './store.ts';

export interface WatchContext {
  store: Store;
  /** A steady clock. */
  clock: Clock;
  log: Log;
  random: () => number;
  /** Each watch keeps an entry here: when the store last gave it an answer that it could use. */
  pulses?: Set<{ kind: Kind; at: number }>;
  rewinds?: Rewinds;
}

export interface Follower {
  /** Lists everything, and returns the version to watch from. */
  relist(): Promise<string>;
  /** Whether the store still has the past that was reported, so that a watch can carry on from there. */
  isCurrent(afterFault: boolean): Promise<boolean>;
  /** The store does not know the kind, so there are no objects of it. */
  clear(): void;
  apply(change: Change): void;
  /** For a kind that we can do without. It is told when we are not allowed to follow it, or cannot begin to. */
  refused?(message: string): void;
  /** Most clusters never get its CRD. */
  rare?: boolean;
}

const missingKindRetry = 2_000;
const refusedRetry = 30_000;
/** A stream that ends sooner than this did not work, and reconnecting at once would spin. */
const shortestStream = 1_000;

/** Lists, then watches from there; reconnects where it left off, and lists again when the store has forgotten that. */
export class Watcher {
  /** Absent while a list is due. */
  #version: string | undefined;
  #lastStream: 'none' | 'ended' | 'broke' = 'none';
  #everListed = false;
  #failures = 0;
  /** Lists in a row that found no such kind, or were refused. */
  #misses = 0;
  #refusal: string | undefined;
  #attempt = new AbortController();
  #awaitingList: (() => void)[] = [];
  readonly #pulse: { kind: Kind; at: number };

  constructor(
    private readonly context: WatchContext,
    private readonly kind: Kind,
    private readonly selection: Selection,
    private readonly follower: Follower,
  ) {
    this.#pulse = { kind, at: context.clock.now() };
  }

  async follow(signal: AbortSignal): Promise<void> {
    const { clock, pulses, rewinds } = this.context;
    pulses?.add(this.#pulse);
    rewinds?.add(() => (signal.aborted ? Promise.resolve() : this.#startOver()));
    signal.addEventListener('abort', () => this.#attempt.abort(), { once: true });
    while (!signal.aborted) {
      const attempt = (this.#attempt = new AbortController()).signal;
      const began = clock.now();
      const pause = await (this.#version === undefined ? this.#list() : this.#watch(this.#version, attempt)).catch(
        (error: unknown) => (attempt.aborted ? 0 : this.#failed(error, began)),
      );
      if (pause > 0) await sleep(clock, pause, attempt);
      if (attempt.aborted) this.#version = undefined;
    }
    this.#listed();
  }

  #startOver(): Promise<void> {
    this.#attempt.abort();
    return new Promise((resolve) => this.#awaitingList.push(resolve));
  }

  /** A list has had an answer, of whatever sort. */
  #listed(): void {
    this.#pulse.at = this.context.clock.now();
    for (const resolve of this.#awaitingList.splice(0)) resolve();
  }

  /** These return how long to pause. */
  async #list(): Promise<number> {
    this.#version = await this.follower.relist();
    [this.#everListed, this.#misses, this.#lastStream] = [true, 0, 'none'];
    this.#listed();
    return 0;
  }

  async #watch(version: string, attempt: AbortSignal): Promise<number> {
    const { store, clock } = this.context;
    const began = clock.now();
    if (this.#lastStream !== 'none' && !(await this.follower.isCurrent(this.#lastStream === 'broke'))) {
      this.#version = undefined;
      return 0;
    }
    const report = (change: Change): void => {
      if (attempt.aborted) return;
      this.#version = change.type === 'bookmark' ? change.version : (change.object.metadata.resourceVersion ?? '');
      this.#pulse.at = clock.now();
      this.follower.apply(change);
    };
    await store.watch(this.kind, this.selection, version, report, attempt);
    [this.#lastStream, this.#refusal, this.#pulse.at] = ['ended', undefined, clock.now()];
    return this.#backoff(began);
  }

  #failed(error: unknown, began: number): number {
    const { kind, follower, context } = this;
    const listing = this.#version === undefined;
    this.#lastStream = 'broke';
    if (listing && failedWith(error, 'NotFound')) {
      const message = `Waiting for the CRD of ${kind.kind} (${kind.apiVersion}) to be installed.`;
      if (this.#misses++ === 0) context.log[follower.rare ? 'info' : 'warn'](message);
      follower.clear();
      this.#listed();
      return follower.rare ? doubling(this.#misses, missingKindRetry, refusedRetry) : missingKindRetry;
    }
    if (follower.refused && (failedWith(error, 'Refused') || !this.#everListed)) return this.#doWithout(error);
    // A restart would not bring back such a kind.
    if (follower.refused) this.#listed();
    if (failedWith(error, 'Expired', 'NotFound')) this.#version = undefined;
    else context.log.warn(`Cannot follow ${kind.plural}, and will try again: ${messageOf(error)}`);
    return this.#backoff(this.#version === undefined ? Infinity : began);
  }

  #doWithout(error: unknown): number {
    const message = `Cannot follow ${this.kind.plural}, so what depends on them is off: ${messageOf(error)}`;
    const again = this.#refusal !== undefined;
    if (!again) this.context.log.warn(message);
    [this.#refusal, this.#version] = [message, undefined];
    this.follower.refused?.(message);
    this.#listed();
    if (!failedWith(error, 'Refused')) return this.#backoff(Infinity);
    // The first refusal may be a token that has just been replaced.
    return again ? refusedRetry : missingKindRetry;
  }

  #backoff(streamBegan: number): number {
    const { clock, random } = this.context;
    this.#failures = clock.now() - streamBegan < shortestStream ? this.#failures + 1 : 0;
    return this.#failures > 0 ? doubling(this.#failures, 200, 5_000) * (0.5 + random() / 2) : 0;
  }
}
