/** Some providers hold only so many values at one record, so the challenges that share it have to take turns. */
import { minute } from '../../api/time.ts';
import type { Challenge, OrderState } from './state.ts';

/** An order that is stuck keeps the others waiting no longer than this. */
const longestTurn = 4 * minute;

function roomAt({ solver: { dns01 } }: Challenge): number {
  // cert-manager presents one value for a name at a time, and so solvers may overwrite or delete the whole record.
  if (dns01?.webhook) return 1;
  return dns01?.acmeDNS ? 2 : Infinity;
}

function fits(challenge: Challenge, beside: Challenge[]): boolean {
  const others = beside.filter(({ record, token }) => record === challenge.record && token !== challenge.token);
  return new Set(others.map(({ token }) => token)).size < roomAt(challenge);
}

/** The challenges of one order that can be out together, and the authorizations of the rest. */
export function nextRound(all: Challenge[]): Pick<OrderState, 'challenges' | 'later'> {
  const challenges: Challenge[] = [];
  const later: string[] = [];
  for (const challenge of all) {
    if (fits(challenge, challenges)) challenges.push(challenge);
    else later.push(challenge.authorization);
  }
  return { challenges, later: later.length > 0 ? later : undefined };
}

/** The same among the orders of one issuer. An order gets all of its records or none, so no two wait for each other. */
export class Turns {
  readonly #taken = new Map<string, { challenges: Challenge[]; until: number }>();

  /** Gives the record that has no room, if there is one. `planned` is how long the order is meant to stand still. */
  take({ id, challenges: all = [] }: OrderState, now: number, planned = 0): string | undefined {
    const challenges = all.filter((challenge) => roomAt(challenge) < Infinity);
    if (challenges.length === 0 || this.#taken.has(id)) return undefined;
    const out = [...this.#taken.values()].flatMap((turn) => (now < turn.until ? turn.challenges : []));
    const crowded = challenges.find(
      (challenge) => out.some(({ record }) => record === challenge.record) && !fits(challenge, [...out, ...challenges]),
    );
    if (!crowded) this.#taken.set(id, { challenges, until: now + planned + longestTurn });
    return crowded?.record;
  }

  end({ id }: OrderState): void {
    this.#taken.delete(id);
  }
}
