/** What is known about each issuer that is a server elsewhere. Reading that never waits for the server; only `ask` does. */
import type { IssuerStatus } from '../api/issuer.ts';
import { type Diagnostic, type Reason } from '../api/reasons.ts';
import { authorityOf } from '../core/ca/authority.ts';
import { certsOf, memoryOf, textOf, type RootMemory } from '../core/ca/memory.ts';
import { shortHash } from '../core/request/summary.ts';
import type { Secret } from '../core/secret/current.ts';
import { Fault } from '../issuers/fault.ts';
import type { Answer, Connection, Opening, RemoteDriver, Signer } from '../issuers/issuer.ts';
import type { Cert } from '../pki/cert.ts';
import { signed } from '../pki/chain.ts';
import { messageOf } from '../runtime/log.ts';
import { RefMap, type ApiObject, type ObjectRef } from '../runtime/refs.ts';
import { Signal } from '../runtime/signal.ts';
import { guarded, guardFor, type RemoteContext } from './driver-context.ts';
import { recordSeal } from './record-key.ts';
import { afterFailure, askEvery, backoffStatus, leastBetweenAsks, storedBackoff } from './server-backoff.ts';

interface Declared {
  issuer: ApiObject;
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

/** The faults that may be the issuer's, and not just one request's. */
const troubling: Reason[] = [
  'ServerUnreachable',
  'ServerUntrusted',
  'BadReply',
  'CredentialRefused',
  'CredentialMissing',
];

const connecting: Diagnostic = { reason: 'Connecting', message: 'Its server has not answered yet.' };

export class RemoteIssuers {
  readonly #links = new RefMap<Link>();
  /** Tells of an issuer whose state, or the time to ask its server, has changed. */
  readonly news = new Signal<ObjectRef>();

  constructor(private readonly context: RemoteContext) {}

  stateOf(ref: ObjectRef, declared: Declared, now: number): Opening {
    return this.#stateOf(this.#link(ref, declared, now), now);
  }

  /** What an issuer was when it was deleted. */
  lastSigner(ref: ObjectRef): Signer | undefined {
    const link = this.#links.get(ref);
    const last = link?.answer ? link : link?.previous;
    return last && this.#stateOf({ ...last, blocker: undefined }, this.context.clock.now()).signer;
  }

  #stateOf(link: Link, now: number): Opening {
    const { connection, answer, blocker } = link;
    if (blocker || !connection || !answer) return { blocker: blocker ?? connecting };
    const signer = { ...connection, cannotRevoke: answer.cannotRevoke };
    const pool = link.instead?.of === namedBy(link) ? certsOf(link.instead.chain) : (answer.ca ?? []);
    if (!pool[0]) return { signer };
    const read = authorityOf(pool[0], { pool, trusted: pool }, 'on the server', {
      now,
      stepped: this.context.time.read().stepped,
    });
    return 'blocker' in read ? read : { signer: { ...signer, authority: { ...read.authority, remote: true } } };
  }

  inputsOf(ref: ObjectRef): string | undefined {
    return this.#links.get(ref)?.inputs;
  }

  insteadOf(ref: ObjectRef): RootMemory['instead'] {
    const link = this.#links.get(ref);
    return link?.instead?.of === (link && namedBy(link)) ? link?.instead : undefined;
  }

  /** Even if the server is down, or the issuer has just been deleted. */
  async connection(ref: ObjectRef): Promise<Connection | undefined> {
    const link = this.#links.get(ref);
    return link && this.#connect(ref, link).catch(() => undefined);
  }

  /** For the Issuer's status and its next wake. */
  viewOf(ref: ObjectRef): { answer?: string; askAt?: number; fields: Omit<IssuerStatus, 'conditions'> } {
    const link = this.#links.get(ref);
    const { answer, askAt } = link ?? {};
    return {
      answer: answer?.message,
      askAt,
      fields: { ...answer?.status, ...(link && backoffStatus(link, link.inputs)) },
    };
  }

  /** Returns whether there was anything to do. */
  async askIfDue(ref: ObjectRef): Promise<boolean> {
    const link = this.#links.get(ref);
    const now = this.context.clock.now();
    if (!link || (now < link.askAt && now >= link.askedAt)) return false;
    await this.#ask(ref, link);
    return true;
  }

  /** The server has returned a leaf that the CA which we know did not sign. */
  async sawOtherSigner(ref: ObjectRef, leaf: Cert, chain: Cert[]): Promise<void> {
    const link = this.#links.get(ref);
    if (!link) return;
    const signedBy = (cert: Cert | undefined): boolean => cert !== undefined && signed(cert, leaf);
    await link.asking;
    if (!signedBy(link.answer?.ca?.[0])) await this.#ask(ref, link);
    const believed = !link.blocker && !signedBy(link.answer?.ca?.[0]) && signedBy(chain[0]);
    link.instead = believed ? { of: namedBy(link), chain: chain.slice(0, 8).map(textOf) } : undefined;
    this.news.emit(ref);
  }

  /** Drops the links of issuers that are gone, once no Certificate may still need one to clean up. */
  sweep(): void {
    const { cluster } = this.context;
    for (const [ref, { askedAt }] of this.#links) {
      const unused = !cluster.remoteDriverOf(ref) && cluster.signedBy(ref).length === 0;
      if (unused && this.context.clock.now() > askedAt + 2 * askEvery) this.#links.delete(ref);
    }
  }

  #link(ref: ObjectRef, declared: Declared, now: number): Link {
    const { issuer, config, secrets } = declared;
    const inputs = shortHash([
      issuer.metadata.uid,
      config,
      secrets.map((secret) => Object.entries(secret?.data ?? {}).sort()),
    ]);
    const known = this.#links.get(ref);
    if (known?.inputs === inputs) return known;
    const { instead } = memoryOf(issuer) ?? {};
    const previous = (known?.answer ?? !known?.previous) ? known : known.previous;
    const link = { declared, inputs, instead, failures: 0, askedAt: -Infinity, askAt: 0, previous };
    this.#links.set(ref, Object.assign(link, storedBackoff(issuer, inputs, now)));
    this.news.emit(ref);
    return link;
  }

  async #connect(ref: ObjectRef, link: Link): Promise<Connection> {
    return (
      link.connection ??
      (link.connecting ??= this.#newConnection(ref, link).finally(() => (link.connecting = undefined)))
    );
  }

  async #newConnection(ref: ObjectRef, link: Link): Promise<Connection> {
    const { issuer, driver, config, secrets } = link.declared;
    const guard = guardFor(this.context, issuer, secrets);
    const connection = await driver
      .connect(config, guard.context)

      .catch((error: unknown) => Promise.reject(guard.faultOf(error)));
    return (link.connection = guarded(connection, guard, ({ reason }) => {
      if (link.blocker || !troubling.includes(reason)) return;
      link.askAt = Math.min(link.askAt, link.askedAt + leastBetweenAsks);
      this.news.emit(ref);
    }));
  }

  /** An issuer that has been signing without one goes on so, if another try fails. */
  #sealFor({ declared, answer }: Link): Promise<Connection['seal']> {
    return recordSeal(this.context, declared.issuer).catch((error: unknown) =>
      answer ? undefined : Promise.reject(new Fault('WriteFailed', messageOf(error))),
    );
  }

  #ask(ref: ObjectRef, link: Link): Promise<void> {
    const { clock, signal } = this.context;
    const ask = async (): Promise<void> => {
      try {
        const connection = await this.#connect(ref, link);
        const answer = await connection.ask();
        // Only now, so that an issuer which never works makes nothing outside its namespace.
        if (connection.revoke && !connection.seal) connection.seal = await this.#sealFor(link);
        const askAt = Math.min(clock.now() + askEvery, answer.askAgainAt ?? Infinity);
        Object.assign(link, { answer, blocker: undefined, previous: undefined, failures: 0, askAt });
      } catch (error) {
        if (signal.aborted) throw error;
        Object.assign(link, afterFailure(link, error as Fault, clock.now()));
      }
      link.askedAt = clock.now();
      this.news.emit(ref);
    };
    return (link.asking ??= ask().finally(() => (link.asking = undefined)));
  }
}

const namedBy = ({ declared, answer }: Link): string => shortHash([declared.config, answer?.ca?.[0]?.fingerprint]);
