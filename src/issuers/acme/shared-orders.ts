/**
 * Let's Encrypt gives an account the same order for the same names until that is finalized. An order yields one
 * certificate, and two finalizations at once spoil it, so only one requester works on it at a time.
 */
import { minute } from '../../api/time.ts';
import type { OrderState } from './state.ts';

/** A holder that keeps failing comes back ever more rarely, and so loses its turn. */
const grace = 2 * minute;

export class SharedOrders {
  static readonly #byOperator = new WeakMap<AbortSignal, SharedOrders>();
  /** By the URL of an order. */
  readonly #holders = new Map<string, { id: string; until: number }>();

  /** Several issuers may have one account, so there is one for the whole operator, which its signal stands for. */
  static of(operator: AbortSignal): SharedOrders {
    const found = this.#byOperator.get(operator) ?? new SharedOrders();
    this.#byOperator.set(operator, found);
    return found;
  }

  /** Takes the turn, or keeps it for a holder that is back at `wakeAt`. False if it is another's. */
  take({ id, url, behind }: OrderState, now: number, wakeAt = now): boolean {
    const urls = [url, behind].filter((one) => one !== undefined);
    const holders = urls.map((one) => this.#holders.get(one));
    if (holders.some((holder) => holder && holder.id !== id && now < holder.until)) return false;
    for (const one of urls) this.#holders.set(one, { id, until: wakeAt + grace });
    return true;
  }

  end({ id }: OrderState): void {
    for (const [url, holder] of this.#holders) if (holder.id === id) this.#holders.delete(url);
  }
}
