/** What is known about each issuer that is a server elsewhere. Reading that never waits for the server; only `ask` does. */
import { annotations } from '../api/annotations.ts';
import type { IssuerStatus } from '../api/issuer.ts';
import type { Diagnostic, Reason } from '../api/reasons.ts';
import { ceilToSecond, iso, minute, second } from '../api/time.ts';
import { authorityOf } from '../core/ca/authority.ts';
import { certsOf, readRootMemory, textOf, type RootMemory } from '../core/ca/replacement.ts';
import { shortHash } from '../core/request/summary.ts';
import type { Secret } from '../core/secret/current.ts';
import { conditionOf } from '../core/status/conditions.ts';
import type { Fault } from '../issuers/fault.ts';
import type { Answer, Connection, RemoteDriver, Signer } from '../issuers/issuer.ts';
import type { Cert } from '../pki/cert.ts';
import { signed } from '../pki/chain.ts';
import { doubling } from '../runtime/clock.ts';
import type { Resource } from '../runtime/store.ts';
import { guarded, hostFor, type HostContext } from './driver-context.ts';
import type { State } from './open-issuers.ts';

interface Declared {
  issuer: Resource;
  driver: RemoteDriver<unknown>;
  config: unknown;
  secrets: (Secret | undefined)[];
}

/** It lasts until the spec or a credential changes. */
interface Link {
  declared: Declared;
  inputs: string;
  connection?: Connection;
  connecting?: Promise<Connection>;
  /** The last one that connected, for as long as this has no answer. */
  previous?: Link;
  answer?: Answer;
  blocker?: Diagnostic;
  failures: number;
  askedAt: number;
  askAt: number;
  asking?: Promise<void>;
  instead?: RootMemory['instead'];
}

const askEvery = 10 * minute;
/** However many Certificates fail, the server is not asked more often. */
const leastBetweenAsks = 2 * second;
/** The faults that may be the issuer's, and not just one request's. */
const troubling: Reason[] = [
  'ServerUnreachable',
  'ServerUntrusted',
  'BadReply',
  'CredentialRefused',
  'CredentialMissing',
];

const connecting: Diagnostic = { reason: 'Connecting', message: 'Its server has not answered yet.' };

/** A restart must not shorten a backoff, so it is kept in the status. */
function storedBackoff(issuer: Resource, inputs: string, now: number): Partial<Link> {
  const { failedInputs, failedAttempts = 0, nextAttemptTime = '' } = (issuer.status ?? {}) as IssuerStatus;
  const ready = conditionOf(issuer, 'Ready');
  if (failedInputs !== inputs || !ready) return {};
  const blocker = { reason: ready.reason as Reason, message: ready.message, warning: true };
  const askAt = Date.parse(nextAttemptTime);
  // One that is merely down is tried at once: that costs nothing, and whoever restarts may just have mended the way to it.
  const held = askAt > now && blocker.reason !== 'ServerUnreachable';
  return { failures: failedAttempts, ...(held && { blocker, askAt }) };
}

export class RemoteIssuers {
  readonly #links = new Map<string, Link>();
  /** Called when an issuer's state, or the time to ask its server, has changed. */
  onNews: (issuerKey: string) => void = () => undefined;

  constructor(private readonly context: HostContext) {}

  stateOf(key: string, declared: Declared, now: number): State {
    return this.#stateOf(this.#link(key, declared, now), now);
  }

  /** What an issuer was when it was deleted. */
  lastSigner(key: string): Signer | undefined {
    const link = this.#links.get(key);
    const last = link?.answer ? link : link?.previous;
    return last && this.#stateOf({ ...last, blocker: undefined }, this.context.clock.now()).signer;
  }

  #stateOf(link: Link, now: number): State {
    const { connection, answer, blocker } = link;
    if (blocker || !connection || !answer) return { blocker: blocker ?? connecting };
    const signer = { ...connection, cannotRevoke: answer.cannotRevoke };
    const pool = link.instead?.of === namedBy(link) ? certsOf(link.instead.chain) : (answer.ca ?? []);
    if (!pool[0]) return { signer };
    const read = authorityOf(pool[0], { pool, trusted: pool }, 'on the server', now);
    return 'blocker' in read ? read : { signer: { ...signer, authority: { ...read.authority, remote: true } } };
  }

  inputsOf(key: string): string | undefined {
    return this.#links.get(key)?.inputs;
  }

  insteadOf(key: string): RootMemory['instead'] {
    const link = this.#links.get(key);
    return link?.instead?.of === (link && namedBy(link)) ? link?.instead : undefined;
  }

  /** Even if the server is down, or the issuer has just been deleted. */
  async connection(key: string): Promise<Connection | undefined> {
    const link = this.#links.get(key);
    return link && this.#connect(key, link).catch(() => undefined);
  }

  /** For the Issuer's status and its next wake. */
  viewOf(key: string): { answer?: string; askAt?: number; fields: Omit<IssuerStatus, 'conditions'> } {
    const { answer, blocker, askAt, failures, inputs } = this.#links.get(key) ?? {};
    const failed = blocker && askAt && { failedAttempts: failures, nextAttemptTime: iso(askAt), failedInputs: inputs };
    return { answer: answer?.message, askAt, fields: { ...answer?.status, ...failed } };
  }

  /** Returns whether there was anything to do. */
  async askIfDue(key: string): Promise<boolean> {
    const link = this.#links.get(key);
    const now = this.context.clock.now();
    if (!link || (now < link.askAt && now >= link.askedAt)) return false;
    await this.#ask(key, link);
    return true;
  }

  /** The server has returned a leaf that the CA which we know did not sign. */
  async sawOtherSigner(key: string, leaf: Cert, chain: Cert[]): Promise<void> {
    const link = this.#links.get(key);
    if (!link) return;
    const signedBy = (cert: Cert | undefined): boolean => cert !== undefined && signed(cert, leaf);
    await link.asking;
    if (!signedBy(link.answer?.ca?.[0])) await this.#ask(key, link);
    const believed = !link.blocker && !signedBy(link.answer?.ca?.[0]) && signedBy(chain[0]);
    link.instead = believed ? { of: namedBy(link), chain: chain.map(textOf) } : undefined;
    this.onNews(key);
  }

  /** Drops the links of issuers that are gone, once no Certificate may still need one to clean up. */
  sweep(): void {
    const { objects } = this.context;
    for (const [key, { askedAt }] of this.#links) {
      const unused = !objects.remoteDriverOf(objects.issuer(key)) && objects.signedBy(key).size === 0;
      if (unused && this.context.clock.now() > askedAt + 2 * askEvery) this.#links.delete(key);
    }
  }

  #link(key: string, declared: Declared, now: number): Link {
    const { issuer, config, secrets } = declared;
    const inputs = shortHash([
      issuer.metadata.uid,
      config,
      secrets.map((secret) => Object.entries(secret?.data ?? {}).sort()),
    ]);
    const known = this.#links.get(key);
    if (known?.inputs === inputs) return known;
    const { instead } = readRootMemory(issuer.metadata.annotations?.[annotations.roots]) ?? {};
    const previous = (known?.answer ?? !known?.previous) ? known : known.previous;
    const link = { declared, inputs, instead, failures: 0, askedAt: -Infinity, askAt: 0, previous };
    this.#links.set(key, Object.assign(link, storedBackoff(issuer, inputs, now)));
    this.onNews(key);
    return link;
  }

  async #connect(key: string, link: Link): Promise<Connection> {
    return (
      link.connection ??
      (link.connecting ??= this.#newConnection(key, link).finally(() => (link.connecting = undefined)))
    );
  }

  async #newConnection(key: string, link: Link): Promise<Connection> {
    const { issuer, driver, config, secrets } = link.declared;
    const guard = hostFor(this.context, issuer, secrets);
    const connection = await driver
      .connect(config, guard.host)
      .catch((error: unknown) => Promise.reject(guard.faultOf(error)));
    return (link.connection = guarded(connection, guard, ({ reason }) => {
      if (link.blocker || !troubling.includes(reason)) return;
      link.askAt = Math.min(link.askAt, link.askedAt + leastBetweenAsks);
      this.onNews(key);
    }));
  }

  #ask(key: string, link: Link): Promise<void> {
    const { clock, signal } = this.context;
    const ask = async (): Promise<void> => {
      try {
        const answer = await (await this.#connect(key, link)).ask();
        const askAt = Math.min(clock.now() + askEvery, answer.askAgainAt ?? Infinity);
        Object.assign(link, { answer, blocker: undefined, previous: undefined, failures: 0, askAt });
      } catch (error) {
        if (signal.aborted) throw error;
        const { reason, message, outlook } = error as Fault;
        // Wrong credentials, tried too often, lock an account.
        const pause = doubling(++link.failures, second, reason === 'CredentialRefused' ? askEvery : minute);
        link.askAt = ceilToSecond(Math.max(clock.now() + pause, outlook.retryAt ?? 0));
        link.blocker = { reason: outlook.retryAt ? 'RateLimited' : reason, message, warning: true };
      }
      link.askedAt = clock.now();
      this.onNews(key);
    };
    return (link.asking ??= ask().finally(() => (link.asking = undefined)));
  }
}

const namedBy = ({ declared, answer }: Link): string => shortHash([declared.config, answer?.ca?.[0]?.fingerprint]);
