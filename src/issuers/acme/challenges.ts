/** Puts the proofs of an order where the CA will look, checks that they can be seen, and takes them away. */
import { hash } from 'node:crypto';
import type { Solver } from '../../api/acme.ts';
import { iso, minute, parseDuration } from '../../api/time.ts';
import { IndexMap } from '../../runtime/index-map.ts';
import type { Metadata, Ref } from '../../runtime/store.ts';
import { during } from '../fault.ts';
import type { Host } from '../issuer.ts';
import { DnsProver } from './dns/solver.ts';
import { HttpProver } from './http01/solver.ts';
import type { Challenge, OrderState } from './state.ts';

export interface Proof extends Challenge {
  /** The id of its order. */
  order: string;
  certificate: Ref & Pick<Metadata, 'uid'>;
  keyAuthorization: string;
  /** The key authorization as DNS-01 wants it. */
  digest: string;
}

export interface Waiting {
  message: string;
  until?: number;
}

/** One type of challenge. `put` and `remove` may be repeated. */
export interface Prover {
  put(proof: Proof): Promise<void>;
  /** What to wait for before the CA is asked to look. `since` is when the proof was first put out. */
  check(proof: Proof, since: number): Promise<Waiting | undefined>;
  /** `shared` says that another order still needs the same answer. */
  remove(proof: Proof, shared: boolean): Promise<void>;
}

/** A proof that cannot be seen is put out again this often, in case something took it away. */
const repeatAfter = minute;

/** Waits for all, so that nothing is still being written when the first failure is reported. */
async function all<T>(work: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

export class Proofs {
  readonly #dns: DnsProver;
  readonly #http: HttpProver;
  /** When this process put each order's proofs out, first and last. */
  readonly #presented = new Map<string, { first: number; last: number }>();
  /** A CA gives two orders for one name the same token. */
  readonly #users = new IndexMap();

  constructor(
    private readonly host: Host,
    private readonly thumbprint: string,
  ) {
    this.#dns = new DnsProver(host);
    this.#http = new HttpProver(host);
  }

  async recordFor(name: string, { dns01 }: Solver): Promise<string | undefined> {
    return (
      dns01 && during(`Following the CNAME of the dns-01 record for ${name}`, () => this.#dns.recordFor(name, dns01))
    );
  }

  async present(
    state: OrderState,
    certificate: Proof['certificate'],
  ): Promise<(Waiting & { since: number }) | undefined> {
    const proofs = this.#claim(state, certificate);
    let times = this.#presented.get(state.id);
    if (!times || this.host.now() >= times.last + repeatAfter) {
      await all(proofs.map((proof) => this.#put(proof)));
      const now = this.host.now();
      this.#presented.set(state.id, (times = { first: times?.first ?? now, last: now }));
    }
    const { first } = times;
    const waits = await all(proofs.map((proof) => this.#check(proof, first)));
    const waiting = waits.find((wait) => wait !== undefined);
    return waiting && { ...waiting, since: first };
  }

  /** While the CA validates. DNS records outlive a restart, but what this process serves does not. */
  async resume(state: OrderState, certificate: Proof['certificate']): Promise<void> {
    const served = this.#claim(state, certificate).filter(({ solver }) => solver.http01);
    if (this.#presented.has(state.id)) return;
    await all(served.map((proof) => this.#put(proof)));
    this.#presented.set(state.id, { first: this.host.now(), last: this.host.now() });
  }

  async remove(state: OrderState, certificate: Ref): Promise<void> {
    this.#presented.delete(state.id);
    await all(
      this.#proofsOf(state, certificate).map((proof) => {
        this.#users.remove(proof.token, state.id);
        const what = proof.record
          ? `the TXT value "${proof.digest}" at ${proof.record}`
          : `the route for ${proof.name}`;
        const shared = this.#users.get(proof.token).size > 0;
        return during(`Removing ${what}`, () => this.#proverOf(proof).remove(proof, shared));
      }),
    );
  }

  #put(proof: Proof): Promise<void> {
    const what = proof.record ? `Adding the dns-01 record ${proof.record}` : 'Making the http-01 route';
    return during(`${what} for ${proof.name}`, () => this.#proverOf(proof).put(proof));
  }

  async #check(proof: Proof, since: number): Promise<Waiting | undefined> {
    const wait = parseDuration(proof.solver.waitInsteadOfSelfCheck);
    if (wait === undefined)
      return during(`Checking the proof for ${proof.name}`, () => this.#proverOf(proof).check(proof, since));
    const until = since + wait;
    const message = `Waiting until ${iso(until)} for the proof for ${proof.name} to spread.`;
    return this.host.now() < until ? { message, until } : undefined;
  }

  #proverOf({ solver }: Proof): Prover {
    return solver.dns01 ? this.#dns : this.#http;
  }

  #claim(state: OrderState, certificate: Proof['certificate']): Proof[] {
    for (const { token } of state.challenges ?? []) this.#users.add(token, state.id);
    return this.#proofsOf(state, certificate);
  }

  #proofsOf({ id, challenges = [] }: OrderState, certificate: Proof['certificate']): Proof[] {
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
