export interface Ticket {
  /** Tenants take turns. Within one, and among those that have had none, the lower rank goes first. */
  tenant?: string;
  rank?: number;
  /** Gives up the place in the line. A key that is being made is finished. */
  signal?: AbortSignal;
}

interface Waiter {
  tenant: string;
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
  #held: { tenant: string; rank: number; since: number; release(): void }[] = [];
  #free: number;
  /** The tenants that have had a turn since the line was last empty, the longest ago first. */
  #served: string[] = [];

  constructor(
    threads: number,
    private readonly now: () => number = () => performance.now(),
  ) {
    this.#free = threads;
  }

  async make<Key>(job: () => Promise<Key>, { tenant = '', rank = 0, signal }: Ticket = {}): Promise<Key> {
    await new Promise<void>((start, leave) => {
      const behind = this.#waiting.findLastIndex((waiter) => waiter.rank <= rank) + 1;
      this.#waiting.splice(behind, 0, { tenant, rank, signal, start, leave });
      this.#advance();
    });
    try {
      return await job();
    } finally {
      this.#free++;
      await new Promise<void>((release) => {
        this.#held.push({ tenant, rank, since: this.now(), release });
        this.#advance();
      });
    }
  }

  #startNext(): void {
    const turn = ({ tenant }: Waiter): number => this.#served.indexOf(tenant);
    const next = this.#waiting.reduce((first, waiter) => (turn(waiter) < turn(first) ? waiter : first));
    this.#waiting = this.#waiting.filter((waiter) => waiter !== next);
    const others = this.#served.filter((tenant) => tenant !== next.tenant);
    this.#served = this.#waiting.length > 0 ? [...others, next.tenant] : [];
    this.#free--;
    next.start();
  }

  #advance(): void {
    for (const { signal, leave } of this.#waiting) if (signal?.aborted) leave(signal.reason);
    this.#waiting = this.#waiting.filter(({ signal }) => !signal?.aborted);
    while (this.#free > 0 && this.#waiting.length > 0) this.#startNext();

    const due = this.#held.length >= groupSize || this.now() - (this.#held[0]?.since ?? Infinity) >= longestHold;
    const stays = this.#held.filter(
      ({ tenant, rank }) => !due && this.#waiting.some((waiter) => waiter.tenant === tenant && waiter.rank === rank),
    );
    for (const held of this.#held) if (!stays.includes(held)) held.release();
    this.#held = stays;
  }
}
