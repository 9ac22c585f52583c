export interface Ticket {
  /** A lower one goes first. */
  rank?: number;
  /** Gives up the place in the line. A key that is being made is finished. */
  signal?: AbortSignal;
}

interface Waiter {
  rank: number;
  signal?: AbortSignal;
  start: () => void;
  leave: (reason: unknown) => void;
}

export const groupSize = 16;
/** In milliseconds. It is checked whenever a key is finished. */
const longestHold = 500;

/**
 * Shares a few threads among slow keys. While more keys of the same rank wait, the finished ones are handed over in
 * groups: the API server and etcd spend a third less on writes that come together than on those that come one by one.
 */
export class KeyLine {
  #waiting: Waiter[] = [];
  #held: { rank: number; since: number; release(): void }[] = [];
  #free: number;

  constructor(
    threads: number,
    private readonly now: () => number = () => performance.now(),
  ) {
    this.#free = threads;
  }

  async make<Key>(job: () => Promise<Key>, { rank = 0, signal }: Ticket = {}): Promise<Key> {
    await new Promise<void>((start, leave) => {
      const behind = this.#waiting.findLastIndex((waiter) => waiter.rank <= rank) + 1;
      this.#waiting.splice(behind, 0, { rank, signal, start, leave });
      this.#advance();
    });
    try {
      return await job();
    } finally {
      this.#free++;
      await new Promise<void>((release) => {
        this.#held.push({ rank, since: this.now(), release });
        this.#advance();
      });
    }
  }

  #advance(): void {
    for (const { signal, leave } of this.#waiting) if (signal?.aborted) leave(signal.reason);
    this.#waiting = this.#waiting.filter(({ signal }) => !signal?.aborted);
    const starting = this.#waiting.splice(0, this.#free);
    this.#free -= starting.length;
    for (const { start } of starting) start();

    const due = this.#held.length >= groupSize || this.now() - (this.#held[0]?.since ?? Infinity) >= longestHold;
    const stays = this.#held.filter(({ rank }) => !due && this.#waiting.some((waiter) => waiter.rank === rank));
    for (const held of this.#held) if (!stays.includes(held)) held.release();
    this.#held = stays;
  }
}
