/** The calls to one KeyProvider, for as long as its spec and its credentials stay the same, and what they have shown. */
import { verify } from 'node:crypto';
import type { Diagnostic } from '../api/reasons.ts';
import { minute, second } from '../api/time.ts';
import { remotePublicKey, type RemoteKey } from '../core/secret/key-ref.ts';
import { Fault } from '../issuers/fault.ts';
import { holdsUnder } from '../pki/chain.ts';
import { describeKey, keyIdOf, type KeyType } from '../pki/public-key.ts';
import { schemeFor, type Scheme } from '../pki/signature.ts';
import { keyFault, throttled, type ProviderConnection } from '../providers/provider.ts';
import { doubling } from '../runtime/clock.ts';
import type { Ref } from '../runtime/store.ts';
import type { Guard } from './driver-context.ts';
import { afterFailure, leastBetweenAsks, type ServerState } from './server-backoff.ts';

/** After so many pauses with no success between them, or a longer one, it counts as down and no longer as busy. */
const mostPauses = 6;
const longestPause = 30 * second;
/** No certificate, request or CRL begins like this, so its signature is of no use to anyone. */
const probe = Buffer.from('Perennial checks that this key can sign.');

/** A name does not say that a reference is whole. */
export const keyIdIn = ({ publicKey }: RemoteKey): string => keyIdOf(publicKey).toString('hex');
const identityOf = (key: RemoteKey): string => [key.name, key.id, keyIdIn(key)].join(' ');

export interface LinkParts {
  inputs: string;
  guard: Guard;
  connect(): Promise<ProviderConnection>;
  /** Tells that it should be asked, or its status written. */
  changed(): void;
  /** How long an answer holds. */
  askEvery: number;
}

export class ProviderLink implements ServerState {
  answer?: string;
  blocker?: Diagnostic;
  failures = 0;
  askAt = 0;
  /** It has asked to be left alone until then. */
  pausedUntil = 0;
  #pauses = 0;
  #askedAt = -Infinity;
  #connection?: Promise<ProviderConnection>;
  /** For each key that has been tried: when it last signed, or why it did not. */
  readonly #keys = new Map<string, number | string>();

  constructor(private readonly parts: LinkParts) {}

  get inputs(): string {
    return this.parts.inputs;
  }

  get #now(): number {
    return this.parts.guard.context.now();
  }

  /** Whether it is paused now. A pause that is longer than any can be was timed by a clock that has been set back. */
  get pause(): number | undefined {
    const left = this.pausedUntil - this.#now;
    return left > 0 && left <= longestPause ? this.pausedUntil : undefined;
  }

  faultOf(key: RemoteKey): string | undefined {
    const known = this.#keys.get(identityOf(key));
    return typeof known === 'string' ? known : undefined;
  }

  /** The key has signed before it is given, so that none which cannot ever takes the place of one that can. */
  async create(provider: Ref, name: string, type: KeyType, again: boolean): Promise<RemoteKey> {
    const { publicKey: der, id } = await this.#work(() => this.#call((to) => to.create({ name, type }, again)));
    const publicKey = remotePublicKey(der);
    if (!publicKey || describeKey(publicKey.type) !== describeKey(type))
      throw new Fault('BadReply', `The key ${name} is ${describeKey(publicKey?.type)}, and not ${describeKey(type)}.`);
    const key = { provider, name, id, publicKey, type };
    await this.sign(key, probe, schemeFor(type, undefined));
    return key;
  }

  /** Throws unless the key signs now, or has just done so. */
  async prove(key: RemoteKey): Promise<void> {
    if (!this.#signedWithin(key, 10 * second)) await this.sign(key, probe, schemeFor(key.type, undefined));
  }

  sign(key: RemoteKey, data: Uint8Array, scheme: Scheme): Promise<Uint8Array> {
    return this.#work(() => this.#sign(key, data, scheme), key);
  }

  /** Whether the service says that a key is gone or disabled. Nothing, if it does not answer. */
  async isGone(key: { name: string; id?: string }): Promise<boolean | undefined> {
    return this.#call(async (to) => (await to.exists?.(key)) === false).catch(() => undefined);
  }

  isDue(keys: RemoteKey[]): boolean {
    const isNew = !this.blocker && !this.pause && keys.some((key) => !this.#keys.has(identityOf(key)));
    return isNew || this.#now >= this.askAt || this.#now < this.#askedAt;
  }

  /** Finds out whether the service can be used, and whether each of these keys can. */
  async ask(keys: RemoteKey[]): Promise<void> {
    try {
      const { answer, askAgainAt = Infinity } = await this.#call(async (to) => ({
        answer: await to.ask(),
        askAgainAt: to.askAgainAt,
      }));
      for (const key of keys) await this.#probe(key);
      const current = new Set(keys.map(identityOf));
      for (const known of this.#keys.keys()) if (!current.has(known)) this.#keys.delete(known);
      const failures = keys.some((key) => this.faultOf(key)) ? this.failures + 1 : 0;
      const askAt = Math.min(
        askAgainAt,
        this.#now + (failures > 0 ? doubling(failures, second, minute) : this.parts.askEvery),
      );
      Object.assign(this, { answer: this.parts.guard.shown(answer), blocker: undefined, failures, askAt });
    } catch (error) {
      if (this.parts.guard.context.signal.aborted) throw error;
      const fault = error as Fault;
      if (this.#isBusy(fault)) this.askAt = this.pausedUntil;
      else Object.assign(this, afterFailure(this, fault, this.#now));
      this.#doubtKeys();
    }
    this.#askedAt = this.#now;
  }

  #doubtKeys(): void {
    for (const [key, known] of this.#keys) if (typeof known === 'number') this.#keys.set(key, -Infinity);
  }

  #isBusy({ outlook }: Fault): boolean {
    return outlook.code === throttled && this.#pauses <= mostPauses && this.pausedUntil - this.#now <= longestPause;
  }

  #signedWithin(key: RemoteKey, time: number): boolean {
    const known = this.#keys.get(identityOf(key));
    return typeof known === 'number' && Math.abs(this.#now - known) < time;
  }

  async #probe(key: RemoteKey): Promise<void> {
    if (this.#signedWithin(key, this.parts.askEvery / 2)) return;
    await this.#sign(key, probe, schemeFor(key.type, undefined)).catch((fault: Fault) => {
      if (fault.outlook.code !== keyFault) throw fault;
      this.#keys.set(identityOf(key), fault.message);
    });
  }

  async #sign(key: RemoteKey, data: Uint8Array, scheme: Scheme): Promise<Uint8Array> {
    const signature = await this.#call((to) => to.sign(key, data, scheme));
    if (!isSignature(signature, key, data, scheme)) {
      const message = `What came back is not a signature by the key ${key.name} of the certificate, so it was not used. Check that the KeyProvider still names the service in which that key was made.`;
      throw new Fault('BadReply', message, { code: keyFault });
    }
    this.#keys.set(identityOf(key), this.#now);
    if (!this.pause) this.#pauses = 0;
    return signature;
  }

  /** One failure proves nothing, so it only has the service asked. */
  async #work<Result>(work: () => Promise<Result>, key?: RemoteKey): Promise<Result> {
    try {
      return await work();
    } catch (error) {
      const fault = error as Fault;
      if (this.#isBusy(fault)) throw fault;
      if (key && !this.faultOf(key)) this.#keys.set(identityOf(key), -Infinity);
      if (!this.blocker && fault.outlook.code === throttled) Object.assign(this, afterFailure(this, fault, this.#now));
      else if (!this.blocker) this.askAt = Math.min(this.askAt, this.#askedAt + leastBetweenAsks);
      this.parts.changed();
      throw new Fault(fault.reason, fault.message, {
        retryAt: fault.outlook.retryAt,
        code: fault.outlook.code === keyFault ? keyFault : undefined,
      });
    }
  }

  /** Throws only what is safe to show. */
  async #call<Result>(work: (connection: ProviderConnection) => Promise<Result>): Promise<Result> {
    const { guard } = this.parts;
    if (this.pause)
      throw new Fault('RateLimited', 'It has asked for a pause.', { code: throttled, retryAt: this.pause });
    try {
      this.#connection ??= this.parts.connect().catch((error: unknown) => {
        this.#connection = undefined;
        throw error;
      });
      return await work(await this.#connection);
    } catch (error) {
      const fault = guard.faultOf(error);
      if (fault.outlook.code !== throttled) throw fault;
      // The calls that were under way together are turned away together, which counts once.
      const pause = this.pause ?? this.#now + doubling(++this.#pauses, 250, longestPause);
      this.pausedUntil = Math.max(pause, fault.outlook.retryAt ?? 0);
      throw fault.amended('', { retryAt: this.pausedUntil });
    }
  }
}

function isSignature(signature: Uint8Array, key: RemoteKey, data: Uint8Array, { hash }: Scheme): boolean {
  try {
    return holdsUnder(key, (publicKey) => verify(hash, data, publicKey, signature));
  } catch {
    return false;
  }
}
