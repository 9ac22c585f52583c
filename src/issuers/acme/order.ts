/** Takes an order one step further. Each step may be repeated, since a crash can come before its result is stored. */
import { randomBytes } from 'node:crypto';
import type { AcmeConfig } from '../../api/acme.ts';
import { day, hour, iso, minute, second } from '../../api/time.ts';
import { firstFew } from '../../api/words.ts';
import type { Orderable } from '../../core/request/desired.ts';
import type { Cert } from '../../pki/cert.ts';
import { normalise, type Name } from '../../pki/names.ts';
import { attributes, readSubject, valuesOf } from '../../pki/subject.ts';
import { during, Fault } from '../fault.ts';
import type { Reply } from '../http.ts';
import type { DriverContext, Job } from '../issuer.ts';
import type { Challenges } from './challenges.ts';
import type { Client } from './client.ts';
import { certificateId } from './renewal-info.ts';
import { authorization, describeProblem, order, url as webUrl, type Authorization, type Order } from './resources.ts';
import { nextRound } from './rounds.ts';
import { challengeType, namesOf, noSolverFor, solverFor } from './selection.ts';
import type { Challenge, OrderState, Waiting } from './state.ts';

interface Pending {
  state: OrderState;
  wakeAt: number;
  message: string;
}
export type Progress = Pending | { issued: Cert; chain: Cert[] };

export interface OrderContext {
  config: AcmeConfig;
  context: DriverContext;
  client: Client;
  solvers: Challenges;
}

/** After this, a wait counts as a failure, and is retried as one. The order stays. */
const patience = 5 * minute;
const longestOrder = day;

const over = (message: string): Fault => new Fault('ServerRefused', message, { final: true });

/** A provider that throttles is something to wait for, and no failure. */
function waitingIn(error: unknown): Waiting {
  if (!(error instanceof Fault) || error.reason !== 'OrderPending') throw error;
  return { message: error.message, until: error.outlook.retryAt };
}

function nameIn({ identifier: { type, value }, wildcard }: Authorization): Name {
  if (type === 'ip') return { type, value: normalise.ip(value) ?? value };
  return { type: 'dns', value: (wildcard ? `*.${value.replace(/^\*\./, '')}` : value).toLowerCase() };
}

export class OrderRun {
  constructor(
    private readonly acme: OrderContext,
    private readonly request: { desired: Orderable; replaces?: Cert } & Pick<Job, 'csr'>,
  ) {}

  async advance(state: OrderState | undefined): Promise<Progress> {
    const now = this.acme.context.now();
    const next = (known: OrderState): Progress => ({ state: known, wakeAt: now, message: 'Placing an order.' });
    // The key is stored first. If that cannot be done, no order is spent on finding out.
    if (!state) return next({ id: randomBytes(8).toString('hex'), began: now, since: now });
    if (state.url && now > state.began + longestOrder) throw over('The order was not complete after a day.');
    if (!state.url) return next({ ...state, ...(await this.#place()), began: now });
    if (!state.challenges) {
      const round = nextRound(await this.#challenges(state.authorizations ?? []));
      return next({ ...state, ...round, authorizations: undefined, since: this.acme.context.now() });
    }
    return state.accepted || state.challenges.length === 0 ? this.#finish(state, state.url) : this.#prove(state);
  }

  /** A request about the order. If the CA refuses one, it will refuse it again. */
  #post(step: string, url: string, payload?: object, accept?: string): Promise<Reply> {
    return this.acme.client.post(url, payload, accept).catch((error: unknown) => {
      if (!(error instanceof Fault)) throw error;
      const passing =
        error.reason !== 'ServerRefused' || ['badNonce', 'orderNotReady'].includes(error.outlook.code ?? '');
      throw error.amended(`${step} failed: `, { final: !passing });
    });
  }

  async #read<T>(step: string, url: string, parse: (reply: Reply) => T, payload?: object): Promise<T> {
    const reply = await this.#post(step, url, payload);
    return during(step, async () => parse(reply));
  }

  get #names(): string {
    return firstFew(namesOf(this.request.desired).map(({ value }) => value));
  }

  async #place(): Promise<Pick<OrderState, 'url' | 'authorizations'>> {
    const { config, client, context } = this.acme;
    const { desired, replaces } = this.request;
    const { newOrder, renewalInfo } = await client.directory();
    const request = {
      identifiers: namesOf(desired),
      profile: config.profile,
      notAfter: config.enableDurationFeature ? iso(context.now() + desired.duration) : undefined,
    };
    const place = (fields: object): Promise<Pick<OrderState, 'url' | 'authorizations'>> =>
      this.#read(
        `Ordering ${this.#names}`,
        newOrder,
        (reply) => {
          const url = webUrl.safeParse(reply.headers.location).data;
          if (!url) throw reply.garbled();
          return { url, authorizations: reply.json(order).authorizations };
        },
        fields,
      );
    const id = renewalInfo && config.renewalInformationSource !== 'None' && replaces && certificateId(replaces);
    if (!id) return place(request);
    // CAs refuse `replaces` for reasons of their own, and each in other words.
    return place({ ...request, replaces: id }).catch((error: unknown) => {
      if (error instanceof Fault && error.reason === 'ServerRefused') return place(request);
      throw error;
    });
  }

  #authorization(url: string): Promise<Authorization> {
    return this.#read(`Reading an authorization for ${this.#names}`, url, (reply) => reply.json(authorization));
  }

  async #challenges(authorizations: string[]): Promise<Challenge[]> {
    const { config, solvers } = this.acme;
    const { desired } = this.request;
    const challenges: Challenge[] = [];
    for (const url of authorizations) {
      const found = await this.#authorization(url);
      if (found.status === 'valid') continue;
      if (found.status !== 'pending') throw over(whyInvalid(found));
      const name = nameIn(found);
      // The issuer's credentials write only for names that were asked for.
      if (!namesOf(desired).some(({ value }) => value === name.value || value === `*.${name.value}`))
        throw new Fault('BadReply', `The CA has a challenge for a name that is not among ${this.#names}.`, {
          final: true,
        });
      const offered = (found.challenges ?? []).filter(({ token }) => token);
      const solver = solverFor(
        config.solvers ?? [],
        name,
        desired,
        offered.map(({ type }) => type),
      );
      const challenge = solver && offered.find(({ type }) => type === challengeType(solver));
      if (!solver || !challenge?.token) throw over(noSolverFor(name));
      const record = await solvers.recordFor(name.value, solver);
      challenges.push({
        ...{ name: name.value, url: challenge.url, authorization: url, token: challenge.token, record },
        solver: { ...solver, selector: undefined },
      });
    }
    return challenges;
  }

  async #prove(state: OrderState): Promise<Progress> {
    const { solvers, context } = this.acme;
    const waiting = await solvers
      .present(state, this.request.desired)
      .catch((error: unknown) => ({ ...waitingIn(error), since: state.since }));
    if (waiting) return { ...this.#wait({ ...state, since: waiting.since }, waiting.message, waiting.until), state };
    let retryAt: number | undefined;
    for (const { name, url, authorization, solver } of state.challenges ?? []) {
      try {
        ({ retryAt } = await this.#post(`Starting the ${challengeType(solver)} validation of ${name}`, url, {}));
      } catch (error) {
        // Some CAs refuse to be asked twice, as after a crash, or when another order shares the authorization.
        if (!(error instanceof Fault) || !error.outlook.final) throw error;
        const { status, challenges } = await this.#authorization(authorization);
        if (status === 'pending' && challenges?.find((found) => found.url === url)?.status === 'pending') throw error;
      }
    }
    return this.#wait({ ...state, accepted: true, since: context.now() }, this.#validating, retryAt);
  }

  get #validating(): string {
    return `Waiting for the CA to validate ${this.#names}.`;
  }

  async #finish(state: OrderState, url: string): Promise<Progress> {
    const { solvers, context } = this.acme;
    const { desired } = this.request;
    await solvers.resume(state, desired);
    const parse = (reply: Reply): Order & Pick<Reply, 'retryAt'> => ({ ...reply.json(order), retryAt: reply.retryAt });
    let found = await this.#read(`Reading the order for ${this.#names}`, url, parse);
    if (found.status === 'pending' && state.later && (await this.#roundIsValid(state))) return this.#endRound(state);
    let { since } = state;
    if (found.status === 'ready') {
      const csr = (await this.request.csr(namesOf(desired))).toString('base64url');
      found = await this.#read(`Finalizing the order for ${this.#names}`, found.finalize, parse, { csr });
      if (found.status !== 'ready') since = context.now();
    }
    if (found.status === 'invalid') throw over(await this.#whyFailed(state, found));
    if (found.status === 'valid' && found.certificate) return this.#download(found.certificate);
    const message = found.status === 'pending' ? this.#validating : `Waiting for the CA to issue ${this.#names}.`;
    return this.#wait({ ...state, since }, message, found.retryAt);
  }

  async #roundIsValid({ challenges = [] }: OrderState): Promise<boolean> {
    for (const { authorization } of challenges)
      if ((await this.#authorization(authorization)).status !== 'valid') return false;
    return true;
  }

  async #endRound(state: OrderState): Promise<Progress> {
    const waiting = await this.acme.solvers.remove(state, this.request.desired).catch(waitingIn);
    if (waiting) return this.#wait(state, waiting.message, waiting.until);
    const { id, began, url, later: authorizations } = state;
    const now = this.acme.context.now();
    return { state: { id, began, url, authorizations, since: now }, wakeAt: now, message: this.#validating };
  }

  /** The looks come further apart as the wait grows. */
  #wait(state: OrderState, message: string, until = 0): Pending {
    const now = this.acme.context.now();
    const waited = now - state.since;
    if (waited > patience && until <= now)
      throw new Fault('IssuanceFailed', `The order has been stuck since ${iso(state.since)}. ${message}`);
    const pause = Math.min(Math.max(waited / 2, second / 2), 15 * second);
    return { state, message, wakeAt: Math.max(now + pause, Math.min(until, now + hour)) };
  }

  async #whyFailed({ challenges = [] }: OrderState, { error }: Order): Promise<string> {
    for (const { authorization } of challenges) {
      const found = await this.#authorization(authorization);
      if (found.status !== 'valid' && found.status !== 'pending') return whyInvalid(found);
    }
    return `The order for ${this.#names} failed: ${error ? describeProblem(error) : 'the CA does not say why'}`;
  }

  async #download(url: string): Promise<Progress> {
    const step = `Fetching the certificate for ${this.#names}`;
    const fetch = async (from: string): Promise<{ issued: Cert; chain: Cert[]; links: string }> => {
      const reply = await this.#post(step, from, undefined, 'application/pem-certificate-chain');
      const [issued, ...chain] = await during(step, async () => reply.certs(reply.body.toString()));
      return { issued, chain, links: String(reply.headers.link ?? '') };
    };
    const { preferredChain } = this.acme.config;
    const preferred = ({ issued, chain }: { issued: Cert; chain: Cert[] }): boolean =>
      !preferredChain || valuesOf(readSubject((chain.at(-1) ?? issued).issuer), attributes.CN).includes(preferredChain);
    const first = await fetch(url);
    const alternates = preferred(first) ? [] : [...first.links.matchAll(/<([^>]+)>[^,]*;\s*rel="?alternate\b/g)];
    for (const [, link = ''] of alternates.slice(0, 8)) {
      const target = URL.canParse(link, url) && webUrl.safeParse(new URL(link, url).href).data;
      // A preference must not cost the certificate.
      const other = target ? await fetch(target).catch(() => undefined) : undefined;
      if (other?.issued.fingerprint === first.issued.fingerprint && preferred(other)) return other;
    }
    return first;
  }
}

function whyInvalid(found: Authorization): string {
  const { type, error } = found.challenges?.find((challenge) => challenge.error) ?? {};
  const name = nameIn(found).value;
  return error
    ? `The ${type ?? ''} validation of ${name} failed: ${describeProblem(error)}`
    : `The authorization for ${name} is ${found.status}.`;
}
