/**
 * An order in progress, as it is stored. This is a stored format: a field may be added, but none may change its meaning.
 *
 * It lies in the Certificate's namespace, and says where to send signed requests and which records to write with the
 * issuer's credentials. So it carries a MAC under the account's key, and one that was changed is not believed.
 */
import { createHmac, timingSafeEqual } from 'node:crypto';
import type { Solver } from '../../api/acme.ts';
import { storedKey } from '../../core/stored-refs.ts';
import type { PrivateKey } from '../../pki/private-key.ts';
import type { Identified, ObjectRef } from '../../runtime/refs.ts';

export interface Challenge {
  /** With the "*." of a wildcard. */
  name: string;
  url: string;
  authorization: string;
  token: string;
  /** As it was when the order was placed, so that it can clean up after the issuer has been edited. */
  solver: Solver;
  /** For DNS-01: where the TXT value goes, after any CNAME. */
  record?: string;
}

export interface OrderState {
  id: string;
  began: number;
  /** When the present wait began. */
  since: number;
  url?: string;
  authorizations?: string[];
  /** Stored before any challenge is put out, so that no crash leaves one that nobody knows of. */
  challenges?: Challenge[];
  /** The authorizations for a later round, whose records have no room for them beside `challenges`. */
  later?: string[];
  /** The CA has been asked to validate. */
  accepted?: boolean;
  /** When the challenges first passed their check, if they then have to settle. */
  seenAt?: number;
  /** A validation has failed and may be asked for again: how often that has happened, and when to ask. */
  retry?: { failures: number; at: number };
  /** The CA has taken our signing request, or has refused it because another came first. */
  finalized?: 'ours' | 'theirs';
  /** The order that the CA also gave to someone else in this process. All that met on it take turns by its URL. */
  behind?: string;
  /** How many orders someone else has finalized before us. */
  lost?: number;
}

const macOf = (key: PrivateKey, certificate: ObjectRef, json: string): Buffer =>
  createHmac('sha256', key.der)
    .update(`order ${storedKey(certificate)} ${json}`)
    .digest();

export function seal(key: PrivateKey, certificate: ObjectRef, state: OrderState): string {
  const json = JSON.stringify(state);
  return `${macOf(key, certificate, json).toString('hex')} ${json}`;
}

export function unseal(key: PrivateKey, certificate: ObjectRef, text = ''): OrderState | undefined {
  const [mac, json] = [Buffer.from(text.slice(0, 64), 'hex'), text.slice(65)];
  return mac.length === 32 && timingSafeEqual(mac, macOf(key, certificate, json))
    ? (JSON.parse(json) as OrderState)
    : undefined;
}

export interface ActiveChallenge extends Challenge {
  /** The id of its order. */
  order: string;
  certificate: Identified;
  keyAuthorization: string;
  /** The key authorization as DNS-01 wants it. */
  digest: string;
}

export interface Waiting {
  message: string;
  until?: number;
}

/** One type of challenge. `put` and `remove` may be repeated. */
export interface ChallengeSolver {
  put(challenge: ActiveChallenge): Promise<void>;
  /** What to wait for before the CA is asked to look. `since` is when the challenge was first put out. */
  check(challenge: ActiveChallenge, since: number): Promise<Waiting | undefined>;
  /** `shared` says that another order still needs the same answer. */
  remove(challenge: ActiveChallenge, shared: boolean): Promise<void>;
}
