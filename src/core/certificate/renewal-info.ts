/** A CA's renewal information. It can bring a renewal forward, and never puts one off: expiry outranks it. */
import { floorToSecond } from '../../api/time.ts';
import type { Cert } from '../../pki/cert.ts';
import type { SecretRecord } from '../secret/record.ts';
import type { Input } from './input.ts';
import { renewalTime } from './schedule.ts';

export interface RenewalWindow {
  start: number;
  end: number;
  /** The URL of a page that says why. */
  explanation?: string;
}

const firstTenth = ({ notBefore, notAfter }: Cert): number => floorToSecond(notBefore + (notAfter - notBefore) / 10);

/** What the record should keep of a window. Nothing, if the renewal comes in time anyway. */
export function earlyRenewal({ desired, current }: Input, leaf: Cert, window: RenewalWindow): SecretRecord['advice'] {
  const own = renewalTime(desired, leaf, { received: current.record?.received });
  if (own === undefined || own <= window.end) return undefined;
  // By the fingerprint and not by chance, so that the same window always gives the same time.
  const share = parseInt(leaf.fingerprint.slice(0, 8), 16) / 2 ** 32;
  const at = floorToSecond(window.start + share * (window.end - window.start));
  // A CA that wants every certificate replaced at once must not get a loop.
  return {
    at: Math.max(at, current.record?.hasty ? firstTenth(leaf) : leaf.notBefore),
    explanation: window.explanation,
  };
}

/** Whether the certificate that is being replaced goes at the CA's wish, and hardly used. */
export const isHasty = ({ current: { record, leaf } }: Input): boolean =>
  leaf !== undefined && record?.advice !== undefined && record.advice.at < firstTenth(leaf);
