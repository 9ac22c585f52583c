export interface Ticket {
  /** Tenants take turns. Within one, and among those that have had none, the lower rank goes first. */
  tenant?: string;
  rank?: number;
  /** It takes seconds, so it leaves the last thread to a tenant that has none. */
  slow?: boolean;
  /** Gives up the place in the line. A key that is being made is finished. */
  signal?: AbortSignal;
}

interface Waiter {
  tenant: string;
  rank: number;
  slow: boolean;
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
  /** The tenant of each key that is being made. */
  readonly #making: string[] = [];
  /** The tenants that have had a turn since the line was last empty, the longest ago first. */
  #served: string[] = [];

  constructor(
    private readonly threads: number,
    private readonly now: () => number = () => performance.now(),
  ) {}

  async make<Key>(job: () => Promise<Key>, { tenant = '', rank = 0, slow = false, signal }: Ticket = {}): Promise<Key> {
    await new Promise<void>((start, leave) => {
      const behind = this.#waiting.findLastIndex((waiter) => waiter.rank <= rank) + 1;
      this.#waiting.splice(behind, 0, { tenant, rank, slow, signal, start, leave });
      this.#advance();
    });
    try {
      return await job();
    } finally {
      this.#making.splice(this.#making.indexOf(tenant), 1);
      await new Promise<void>((release) => {
        this.#held.push({ tenant, rank, since: this.now(), release });
        this.#advance();
      });
    }
  }

  /** Returns whether there was one that could start. */
  #startNext(): boolean {
    const free = this.threads - this.#making.length;
    const mayStart = ({ slow, tenant }: Waiter): boolean => free > (slow && this.#making.includes(tenant) ? 1 : 0);
    const turn = ({ tenant }: Waiter): number => this.#served.indexOf(tenant);
    const [next] = this.#waiting.filter(mayStart).sort((a, b) => turn(a) - turn(b));
    if (!next) return false;
    this.#waiting = this.#waiting.filter((waiter) => waiter !== next);
    const others = this.#served.filter((tenant) => tenant !== next.tenant);
    this.#served = this.#waiting.length > 0 ? [...others, next.tenant] : [];
    this.#making.push(next.tenant);
    next.start();
    return true;
  }

  #advance(): void {
    for (const { signal, leave } of this.#waiting) if (signal?.aborted) leave(signal.reason);
    this.#waiting = this.#waiting.filter(({ signal }) => !signal?.aborted);
    while (this.#startNext());

    const due = this.#held.length >= groupSize || this.now() - (this.#held[0]?.since ?? Infinity) >= longestHold;
    const stays = this.#held.filter(
      ({ tenant, rank }) => !due && this.#waiting.some((waiter) => waiter.tenant === tenant && waiter.rank === rank),
    );
    for (const held of this.#held) if (!stays.includes(held)) held.release();
    this.#held = stays;
  }
}
