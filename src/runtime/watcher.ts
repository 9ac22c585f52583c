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
  /** Lists everything, and returns the version to watch from. It calls `answered` as each page comes. */
  relist(answered: () => void): Promise<string>;
  /** Whether the store still has the past that was reported, so that a watch can carry on from there. */
  isCurrent(afterFault: boolean): Promise<boolean>;
  /** The store does not know the kind, so there are no objects of it. */
  clear(): void;
  apply(change: Change): void;
  /** For a kind that we can do without. It is told when we are not allowed to follow it, or cannot begin to. */
  refused?(message: string, forbidden: boolean): void;
  /** Most clusters never get its CRD. */
  rare?: boolean;
}

const missingKindRetry = 2_000;
const refusedRetry = 30_000;
/** A stream that ends sooner than this did not work, and reconnecting at once would spin. */
const shortestStream = 1_000;
/** How long anything waits for an answer that it can do without. A list may hang on a conversion webhook. */
const patience = 5_000;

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
  /** The store failed the last question, not just the last stream. */
  #lost = false;
  #attempt = new AbortController();
  #pause = new AbortController();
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
    rewinds?.add({
      relist: () => (signal.aborted ? Promise.resolve() : this.#startOver(signal)),
      reconnect: () => (signal.aborted ? Promise.resolve() : this.#reconnect(signal)),
    });
    signal.addEventListener('abort', () => this.#interrupt(), { once: true });
    while (!signal.aborted) {
      const attempt = (this.#attempt = new AbortController()).signal;
      const pausing = (this.#pause = new AbortController()).signal;
      const began = clock.now();
      const pause = await (
        this.#version === undefined ? this.#list(attempt) : this.#watch(this.#version, attempt)
      ).catch((error: unknown) => (attempt.aborted ? 0 : this.#failed(error, began)));
      if (pause > 0) await sleep(clock, pause, pausing);
      if (attempt.aborted) this.#version = undefined;
    }
    this.#listed();
  }

  #interrupt(): void {
    this.#attempt.abort();
    this.#pause.abort();
  }

  #startOver(signal: AbortSignal): Promise<void> {
    this.#interrupt();
    return this.follower.refused ? this.#awhile(signal) : new Promise((resolve) => this.#awaitingList.push(resolve));
  }

  #reconnect(signal: AbortSignal): Promise<void> {
    if (!this.#lost || this.follower.refused) return Promise.resolve();
    this.#pause.abort();
    return this.#awhile(signal);
  }

  /** No work starts while the store is asked whether a cache that all depend on is still true. Retries hold up nothing. */
  #inDoubt<Answer>(question: Promise<Answer>): Promise<Answer> {
    const { rewinds, clock } = this.context;
    if (!rewinds || !this.#everListed || this.#lost || this.follower.refused) return question;
    const answered = new AbortController();
    rewinds.emit(sleep(clock, patience, answered.signal));
    return question.finally(() => answered.abort());
  }

  /** Until the cache is current, or has taken too long. */
  #awhile(signal: AbortSignal): Promise<void> {
    const current = new AbortController();
    this.#awaitingList.push(() => current.abort());
    return signal.aborted ? Promise.resolve() : sleep(this.context.clock, patience, current.signal);
  }

  /** There is nothing more to wait for. */
  #listed(): void {
    for (const resolve of this.#awaitingList.splice(0)) resolve();
  }

  /** These return how long to pause. */
  async #list(attempt: AbortSignal): Promise<number> {
    const { clock, pulses } = this.context;
    const silent = (): void => this.#refuse(`its list has had no answer for ${patience / 1000} s.`);
    const answered =
      this.follower.refused && !this.#everListed ? clock.at(clock.now() + patience, silent) : () => undefined;
    this.#version = await this.#inDoubt(this.follower.relist(answered).finally(answered));
    if (this.#refusal && !this.#everListed) this.context.log.info(`Following ${this.kind.plural} now.`);
    const isBack = this.#lost && this.#everListed;
    [this.#everListed, this.#misses, this.#lastStream, this.#lost] = [true, 0, 'none', false];
    if (isBack) this.context.rewinds?.reconnected();
    this.#pulse.at = clock.now();
    pulses?.add(this.#pulse);
    // One that began before it was asked for may show the store as it was.
    if (!attempt.aborted) this.#listed();
    return 0;
  }

  async #canCarryOn(attempt: AbortSignal): Promise<boolean> {
    const wasLost = this.#lost;
    const broke = this.#lastStream === 'broke';
    const asked = this.follower.isCurrent(broke);
    const current = await (broke ? this.#inDoubt(asked) : asked).catch((error: unknown) => {
      this.#lost = true;
      throw error;
    });
    if (current) this.#lost = false;
    if (wasLost) this.context.rewinds?.reconnected();
    if (current && !attempt.aborted) this.#listed();
    return current;
  }

  async #watch(version: string, attempt: AbortSignal): Promise<number> {
    const { store, clock, pulses } = this.context;
    const began = clock.now();
    if (this.#lastStream !== 'none' && !(await this.#canCarryOn(attempt))) {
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
    pulses?.add(this.#pulse);
    return this.#backoff(began);
  }

  #failed(error: unknown, began: number): number {
    const { kind, follower, context } = this;
    const listing = this.#version === undefined;
    this.#lastStream = 'broke';
    if (listing) this.#lost = true;
    if (listing && failedWith(error, 'NotFound')) {
      const message = `Waiting for the CRD of ${kind.kind} (${kind.apiVersion}) to be installed.`;
      if (this.#misses++ === 0) context.log[follower.rare ? 'info' : 'warn'](message);
      follower.clear();
      this.#pulse.at = context.clock.now();
      this.#listed();
      return follower.rare ? doubling(this.#misses, missingKindRetry, refusedRetry) : missingKindRetry;
    }
    if (follower.refused && (failedWith(error, 'Refused') || !this.#everListed)) return this.#doWithout(error);
    if (follower.refused) this.#stopWaiting();
    if (failedWith(error, 'Expired', 'NotFound')) this.#version = undefined;
    else context.log.warn(`Cannot follow ${kind.plural}, and will try again: ${messageOf(error)}`);
    return this.#backoff(this.#version === undefined ? Infinity : began);
  }

  /** A restart would not bring back such a kind, so it is no sign of ill health. */
  #stopWaiting(): void {
    this.context.pulses?.delete(this.#pulse);
    this.#listed();
  }

  #refuse(why: string, forbidden = false): void {
    const message = `Cannot follow ${this.kind.plural}, so what depends on them is off: ${why}`;
    if (this.#refusal === undefined) this.context.log.warn(message);
    this.#refusal = message;
    this.follower.refused?.(message, forbidden);
    this.#stopWaiting();
  }

  #doWithout(error: unknown): number {
    const again = this.#refusal !== undefined;
    this.#refuse(messageOf(error), failedWith(error, 'Refused'));
    this.#version = undefined;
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
