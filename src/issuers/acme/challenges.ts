/** Puts the challenges of an order where the CA will look, checks that they can be seen, and takes them away. */
import { hash } from 'node:crypto';
import type { Solver } from '../../api/acme.ts';
import { iso, minute, parseDuration, second } from '../../api/time.ts';
import { IndexMap } from '../../runtime/index-map.ts';
import type { Identified } from '../../runtime/refs.ts';
import { during } from '../fault.ts';
import type { DriverContext } from '../issuer.ts';
import { Dns01Solver } from './dns/solver.ts';
import { Http01Solver } from './http01/solver.ts';
import { Turns } from './rounds.ts';
import type { ActiveChallenge, ChallengeSolver, OrderState, Waiting } from './state.ts';

/** A challenge that cannot be seen is put out again this often, in case something took it away. */
const repeatAfter = minute;

/** Waits for all, so that nothing is still being written when the first failure is reported. */
async function all<T>(work: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

export class Challenges {
  readonly #dns: Dns01Solver;
  readonly #http: Http01Solver;
  /** When this process put each order's challenges out, first and last, and whether the last check saw them. */
  readonly #presented = new Map<string, { first: number; last: number; seen?: boolean }>();
  /** A CA gives two orders for one name the same token. */
  readonly #users = new IndexMap();
  readonly #turns = new Turns();

  constructor(
    private readonly context: DriverContext,
    private readonly thumbprint: string,
  ) {
    this.#dns = new Dns01Solver(context);
    this.#http = new Http01Solver(context);
  }

  async recordFor(name: string, { dns01 }: Solver): Promise<string | undefined> {
    return (
      dns01 && during(`Following the CNAME of the dns-01 record for ${name}`, () => this.#dns.recordFor(name, dns01))
    );
  }

  async present(state: OrderState, certificate: Identified): Promise<(Waiting & { since: number }) | undefined> {
    const challenges = this.#claim(state, certificate);
    const fixedWaits = challenges.map(({ solver }) => parseDuration(solver.waitInsteadOfSelfCheck) ?? 0);
    const crowded = this.#turns.take(state, this.context.now(), Math.max(0, ...fixedWaits) + this.settleTime(state));
    if (crowded) {
      // Every turn ends by the clock, so this wait is never one that is stuck.
      const message = `Waiting for another order to be done with ${crowded}.`;
      return { message, since: state.since, until: this.context.now() + second };
    }
    let times = this.#presented.get(state.id);
    if (!times || (!times.seen && this.context.now() >= times.last + repeatAfter)) {
      await all(challenges.map((challenge) => this.#put(challenge)));
      const now = this.context.now();
      this.#presented.set(state.id, (times = { first: times?.first ?? now, last: now }));
    }
    const { first } = times;
    const waits = await all(challenges.map((challenge) => this.#check(challenge, first)));
    const waiting = waits.find((wait) => wait !== undefined);
    times.seen = !waiting;
    return waiting && { ...waiting, since: first };
  }

  /** How long to wait once the check has passed. One address may stand for many servers, and the check saw only one. */
  settleTime({ challenges = [] }: OrderState): number {
    const checked = challenges.some(({ solver }) => solver.dns01 && !solver.waitInsteadOfSelfCheck);
    return checked ? (this.context.dns01.settle ?? 0) : 0;
  }

  /** For challenges that the CA could not see. */
  async repeat(state: OrderState, certificate: Identified): Promise<void> {
    const times = this.#presented.get(state.id);
    if (!times || this.context.now() < times.last + repeatAfter) return;
    await all(this.#activate(state, certificate).map((challenge) => this.#put(challenge)));
    times.last = this.context.now();
  }

  /** While the CA validates. DNS records outlive a restart, but what this process serves does not. */
  async resume(state: OrderState, certificate: Identified): Promise<void> {
    const served = this.#claim(state, certificate).filter(({ solver }) => solver.http01);
    if (this.#presented.has(state.id)) return;
    await all(served.map((challenge) => this.#put(challenge)));
    this.#presented.set(state.id, { first: this.context.now(), last: this.context.now() });
  }

  async remove(state: OrderState, certificate: Identified): Promise<void> {
    this.#presented.delete(state.id);
    await all(
      this.#activate(state, certificate).map((challenge) => {
        this.#users.remove(challenge.token, state.id);
        const what = challenge.record
          ? `the TXT value "${challenge.digest}" at ${challenge.record}`
          : `the route for ${challenge.name}`;
        const shared = this.#users.get(challenge.token).size > 0;
        return during(`Removing ${what}`, () => this.#solverOf(challenge).remove(challenge, shared));
      }),
    ).finally(() => this.#turns.end(state));
  }

  #put(challenge: ActiveChallenge): Promise<void> {
    const what = challenge.record ? `Adding the dns-01 record ${challenge.record}` : 'Making the http-01 route';
    return during(`${what} for ${challenge.name}`, () => this.#solverOf(challenge).put(challenge));
  }

  async #check(challenge: ActiveChallenge, since: number): Promise<Waiting | undefined> {
    const wait = parseDuration(challenge.solver.waitInsteadOfSelfCheck);
    if (wait === undefined)
      return during(`Checking the challenge for ${challenge.name}`, () =>
        this.#solverOf(challenge).check(challenge, since),
      );
    const until = since + wait;
    const message = `Waiting until ${iso(until)} for the challenge for ${challenge.name} to spread.`;
    return this.context.now() < until ? { message, until } : undefined;
  }

  #solverOf({ solver }: ActiveChallenge): ChallengeSolver {
    return solver.dns01 ? this.#dns : this.#http;
  }

  #claim(state: OrderState, certificate: Identified): ActiveChallenge[] {
    for (const { token } of state.challenges ?? []) this.#users.add(token, state.id);
    return this.#activate(state, certificate);
  }

  #activate({ id, challenges = [] }: OrderState, certificate: Identified): ActiveChallenge[] {
    return challenges.map((challenge) => {
      const keyAuthorization = `${challenge.token}.${this.thumbprint}`;
      return {
        ...challenge,
        order: id,
        certificate,
        keyAuthorization,
        digest: hash('sha256', keyAuthorization, 'base64url'),
      };
    });
  }
}
