/** Takes an order one step further. Each step may be repeated, since a crash can come before its result is stored. */
import { randomBytes } from 'node:crypto';
import type { AcmeConfig } from '../../api/acme.ts';
import { day, hour, iso, minute, second } from '../../api/time.ts';
import { asSentence, firstFew } from '../../api/words.ts';
import type { Orderable } from '../../core/request/desired.ts';
import type { Cert } from '../../pki/cert.ts';
import { isKeyOf } from '../../pki/chain.ts';
import { normalise, type Name } from '../../pki/names.ts';
import { attributes, encodeSubject, readSubject, valuesOf } from '../../pki/subject.ts';
import { doubling } from '../../runtime/clock.ts';
import { during, Fault } from '../fault.ts';
import type { Reply } from '../http.ts';
import type { DriverContext, Job } from '../issuer.ts';
import type { Challenges } from './challenges.ts';
import type { Client } from './client.ts';
import { certificateId } from './renewal-info.ts';
import { authorization, challengeReply, describeProblem, order, url as webUrl } from './resources.ts';
import type { Authorization, Order } from './resources.ts';
import { nextRound } from './rounds.ts';
import { challengeType, namesOf, noSolverFor, solverFor, withoutAddress } from './selection.ts';
import type { SharedOrders } from './shared-orders.ts';
import type { Challenge, OrderState, Waiting } from './state.ts';

interface Pending {
  state: OrderState;
  wakeAt: number;
  message: string;
}
interface Chain {
  issued: Cert;
  chain: Cert[];
}
export type Progress = Pending | Chain;

type Polled = Order & Pick<Reply, 'retryAt'>;
const orderIn = (reply: Reply): Polled => ({ ...reply.json(order), retryAt: reply.retryAt });

export interface OrderContext {
  config: AcmeConfig;
  context: DriverContext;
  client: Client;
  solvers: Challenges;
  shared: SharedOrders;
}

/** After this, a wait counts as a failure, and is retried as one. The order stays. */
const patience = 5 * minute;
const longestOrder = day;
/** Most validations are over by then, and cost no look at each authorization. */
const usualValidation = 10 * second;
/** A CA that only ever hands out others' certificates must not get a loop. */
const mostLost = 10;

const over = (message: string): Fault => new Fault('ServerRefused', message, { final: true });

/** A provider that throttles is something to wait for, and no failure. */
function waitingIn(error: unknown): Waiting {
  if (!(error instanceof Fault) || error.reason !== 'OrderPending') throw error;
  return { message: error.message, until: error.outlook.retryAt };
}

const retryAfter = (failures: number, now: number): OrderState['retry'] => ({
  failures,
  at: now + doubling(failures, 5 * second, minute),
});

function nameIn({ identifier: { type, value }, wildcard }: Authorization): Name {
  if (type === 'ip') return { type, value: normalise.ip(value) ?? value };
  return { type: 'dns', value: (wildcard ? `*.${value.replace(/^\*\./, '')}` : value).toLowerCase() };
}

export class OrderRun {
  constructor(
    private readonly acme: OrderContext,
    private readonly request: { desired: Orderable; replaces?: Cert } & Pick<Job, 'csr' | 'template'>,
  ) {}

  async advance(state: OrderState | undefined): Promise<Progress> {
    const { context, shared } = this.acme;
    const now = context.now();
    // The key is stored first. If that cannot be done, no order is spent on finding out.
    if (!state) return this.#next({ id: randomBytes(8).toString('hex'), began: now, since: now });
    if (!shared.take(state, now)) return this.#queued(state);
    const progress = await this.#step(state, now);
    if ('issued' in progress || shared.take(progress.state, context.now(), progress.wakeAt) || state.url)
      return progress;
    // The order that it has just got will be used up when its turn comes, so it places another then.
    shared.end(state);
    return this.#queued({ ...state, behind: progress.state.url });
  }

  #next(state: OrderState): Pending {
    return { state, wakeAt: this.acme.context.now(), message: 'Placing an order.' };
  }

  #queued(state: OrderState): Pending {
    const message = `Waiting for its turn: the CA gave the same order to another requester of ${this.#names}.`;
    return { state, message, wakeAt: this.acme.context.now() + second };
  }

  async #step(state: OrderState, now: number): Promise<Progress> {
    const { context, solvers } = this.acme;
    if (!state.url) return this.#next({ ...state, ...(await this.#place()), began: now });
    if (now > state.began + longestOrder + solvers.settleTime(state))
      throw over('The order was not complete after a day.');
    if (!state.challenges) {
      const round = nextRound(await this.#challenges(state.authorizations ?? []));
      return this.#next({ ...state, ...round, authorizations: undefined, since: context.now() });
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
    const values = new Set(replaces?.names.map(({ value }) => value));
    // RFC 9773 has it only for an order that keeps one of the names.
    if (!id || !request.identifiers.some(({ value }) => values.has(value))) return place(request);
    // CAs refuse `replaces` for reasons of their own, and each in other words: Pebble as an error of its own.
    return place({ ...request, replaces: id }).catch((error: unknown) => {
      if (!(error instanceof Fault)) throw error;
      const { code, retryAt } = error.outlook;
      if (error.reason === 'ServerRefused' || (code === 'serverInternal' && !retryAt)) return place(request);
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
    const seenAt = Math.min(state.seenAt ?? Infinity, context.now());
    const settled = seenAt + solvers.settleTime(state);
    if (context.now() < settled) {
      const message = `Waiting until ${iso(settled)} for the dns-01 records for ${this.#names} to settle (--dns01-settle).`;
      return { state: { ...state, seenAt }, message, wakeAt: settled };
    }
    const { failed, retryAt } = await this.#validate(state.challenges ?? []);
    const retry = failed ? retryAfter(1, context.now()) : undefined;
    return this.#wait({ ...state, accepted: true, retry, since: context.now() }, this.#validating, retryAt);
  }

  /** Asks the CA to look. `failed` says that it already has, in vain. */
  async #validate(challenges: Challenge[]): Promise<{ failed: boolean; retryAt?: number }> {
    let failed = false;
    let retryAt: number | undefined;
    for (const { name, url, authorization, solver } of challenges) {
      try {
        const reply = await this.#post(`Starting the ${challengeType(solver)} validation of ${name}`, url, {});
        failed ||= reply.tryJson(challengeReply)?.error !== undefined;
        ({ retryAt } = reply);
      } catch (error) {
        // Some CAs refuse to be asked twice, as after a crash, or when another order shares the authorization.
        if (!(error instanceof Fault) || !error.outlook.final) throw error;
        const found = await this.#authorization(authorization);
        if (found.status === 'pending' && found.challenges?.find((one) => one.url === url)?.status === 'pending')
          throw error;
      }
    }
    return { failed, retryAt };
  }

  /**
   * The challenges that have an error and are still open. One that is `processing` is retried by the CA. One that is
   * `pending` waits to be asked for again, as at step-ca, which can also leave an order pending whose challenge is invalid.
   */
  async #setbacks({ challenges = [] }: OrderState): Promise<{ why?: string; idle: Challenge[] }> {
    let why: string | undefined;
    const idle: Challenge[] = [];
    for (const challenge of challenges) {
      const found = await this.#authorization(challenge.authorization);
      if (found.status === 'valid') continue;
      const own = found.challenges?.find(({ url }) => url === challenge.url);
      if (found.status !== 'pending' || own?.status === 'invalid') throw over(whyInvalid(found, own));
      if (!own?.error || own.status === 'valid') continue;
      why ??= whyInvalid(found, own);
      if (own.status === 'pending') idle.push(challenge);
    }
    return { why, idle };
  }

  /** While the order is pending. */
  async #awaitValidation(state: OrderState, askedToWait = 0): Promise<Pending> {
    const { solvers, context } = this.acme;
    const { retry, since } = state;
    const isLate = retry !== undefined || context.now() >= since + usualValidation;
    const { why, idle } = isLate ? await this.#setbacks(state) : { why: undefined, idle: [] };
    if (!why) return this.#wait(state, this.#validating, askedToWait);
    const message = `${asSentence(why)} It is tried again.`;
    if (idle.length === 0) return this.#wait(state, message, askedToWait);
    if (retry && context.now() < retry.at) {
      const pending = this.#wait(state, message, askedToWait);
      return { ...pending, wakeAt: Math.max(retry.at, Math.min(askedToWait, pending.wakeAt)) };
    }
    // What was put out may well be there still, so a provider that is down must not keep the CA from looking.
    await solvers.repeat(state, this.request.desired).catch((error: unknown) => {
      if (!(error instanceof Fault)) throw error;
    });
    const { failed, retryAt } = await this.#validate(idle);
    const asked = { ...state, retry: retryAfter((retry?.failures ?? 0) + 1, context.now()) };
    if (failed) return this.#wait(asked, message, retryAt);
    return { state: asked, message: this.#validating, wakeAt: context.now() + second / 2 };
  }

  get #validating(): string {
    return `Waiting for the CA to validate ${this.#names}.`;
  }

  async #finish(state: OrderState, url: string): Promise<Progress> {
    const { solvers, context } = this.acme;
    const { desired } = this.request;
    await solvers.resume(state, desired);
    const found = await this.#read(`Reading the order for ${this.#names}`, url, orderIn);
    if (found.status === 'pending' && state.later && (await this.#roundIsValid(state))) return this.#endRound(state);
    if (found.status === 'pending') return this.#awaitValidation(state, found.retryAt);
    if (found.status !== 'ready') return this.#collect(state, found);
    const finalized = await this.#finalize(found.finalize);
    if (!finalized) {
      const since = state.finalized ? state.since : context.now();
      return this.#wait({ ...state, since, finalized: state.finalized ?? 'theirs' }, this.#issuing);
    }
    const since = finalized.status === 'ready' ? state.since : context.now();
    return this.#collect({ ...state, since, finalized: 'ours' }, finalized);
  }

  get #issuing(): string {
    return `Waiting for the CA to issue ${this.#names}.`;
  }

  /** Nothing, if the order is no longer ready. */
  async #finalize(url: string): Promise<Polled | undefined> {
    const { desired, csr } = this.request;
    const send = (der: Buffer): Promise<Polled | undefined> =>
      this.#read(`Finalizing the order for ${this.#names}`, url, orderIn, { csr: der.toString('base64url') }).catch(
        (error: unknown) => {
          if (error instanceof Fault && error.outlook.code === 'orderNotReady') return undefined;
          throw error;
        },
      );
    const whole = await csr(namesOf(desired));
    return send(whole).catch(async (error: unknown) => {
      // Let's Encrypt refuses an address as the common name. Private CAs take it, and old clients need it there.
      const subject = error instanceof Fault && error.outlook.code === 'badCSR' && withoutAddress(desired.subject);
      const plainer = subject ? await csr(namesOf(desired), encodeSubject(subject)) : whole;
      // Someone else's request cannot be changed.
      if (plainer.equals(whole)) throw error;
      return send(plainer);
    });
  }

  async #collect(state: OrderState, found: Polled): Promise<Progress> {
    const mayStartOver = state.finalized !== 'ours' && (state.lost ?? 0) < mostLost;
    if (found.status === 'invalid') {
      if (mayStartOver && state.finalized === 'theirs') return this.#startOver(state);
      throw over(await this.#whyFailed(state, found));
    }
    if (found.status !== 'valid' || !found.certificate) return this.#wait(state, this.#issuing, found.retryAt);
    const chain = await this.#download(found.certificate);
    return mayStartOver && !isKeyOf(this.request.template, chain.issued) ? this.#startOver(state) : chain;
  }

  /** Someone else with this account has used the order up, as another cluster may. That is nobody's failure. */
  async #startOver(state: OrderState): Promise<Progress> {
    const waiting = await this.acme.solvers.remove(state, this.request.desired).catch(waitingIn);
    if (waiting) return this.#wait(state, waiting.message, waiting.until);
    const { id, behind, lost = 0 } = state;
    const now = this.acme.context.now();
    // The pause differs by the id, so that those who lost together do not meet again.
    const pause = (parseInt(id.slice(0, 2), 16) / 256) * (lost + 1) * second;
    const message = `Another requester of ${this.#names} has used the order. Placing a new one.`;
    return { state: { id, behind, lost: lost + 1, began: now, since: now }, wakeAt: now + pause, message };
  }

  async #roundIsValid({ challenges = [] }: OrderState): Promise<boolean> {
    for (const { authorization } of challenges)
      if ((await this.#authorization(authorization)).status !== 'valid') return false;
    return true;
  }

  async #endRound(state: OrderState): Promise<Progress> {
    const waiting = await this.acme.solvers.remove(state, this.request.desired).catch(waitingIn);
    if (waiting) return this.#wait(state, waiting.message, waiting.until);
    const { id, began, url, behind, lost, later: authorizations } = state;
    const now = this.acme.context.now();
    const next = { id, began, url, behind, lost, authorizations, since: now };
    return { state: next, wakeAt: now, message: this.#validating };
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

  async #download(url: string): Promise<Chain> {
    const step = `Fetching the certificate for ${this.#names}`;
    const fetch = async (from: string): Promise<Chain & { links: string }> => {
      const reply = await this.#post(step, from, undefined, 'application/pem-certificate-chain');
      const [issued, ...chain] = await during(step, async () => reply.certs(reply.body.toString()));
      return { issued, chain, links: String(reply.headers.link ?? '') };
    };
    const { preferredChain } = this.acme.config;
    const preferred = ({ issued, chain }: Chain): boolean =>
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

function whyInvalid(found: Authorization, challenge = found.challenges?.find(({ error }) => error)): string {
  const name = nameIn(found).value;
  if (!challenge?.error && found.status !== 'pending') return `The authorization for ${name} is ${found.status}.`;
  const words = challenge?.error ? describeProblem(challenge.error) : 'the CA does not say why';
  return `The ${challenge?.type ?? ''} validation of ${name} failed: ${words}`;
}
