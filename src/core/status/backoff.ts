/** Backoff after a failure. It lives in the status, so a restart does not shorten it. */
import type { CertificateStatus } from '../../api/certificate.ts';
import type { Note } from '../../api/reasons.ts';
import { ceilToSecond, hour, iso, minute, second } from '../../api/time.ts';
import type { Holds } from '../certificate/decide.ts';
import type { Situation } from '../certificate/input.ts';
import { shortHash } from '../request/summary.ts';

export interface Failure extends Note {
  attempts: number;
  at: number;
  retryAt: number;
  inputs: string;
}

/** If any of these changes, the last failure says nothing about the next attempt. */
export const inputsOf = ({ wanted, stored }: Situation, issuerIdentity: string): string =>
  shortHash([wanted.metadata.generation, wanted.requests, stored.leaf?.fingerprint, issuerIdentity]);

export function failureIn({
  conditions,
  failedIssuanceAttempts,
  lastFailureTime = '',
  nextAttemptTime,
  failedInputs = '',
}: CertificateStatus): Failure | undefined {
  const issuing = conditions?.find(({ type }) => type === 'Issuing');
  if (!issuing || !failedIssuanceAttempts) return undefined;
  const note = { reason: issuing.reason as Note['reason'], message: issuing.message, warning: true };
  return {
    ...note,
    attempts: failedIssuanceAttempts,
    at: Date.parse(lastFailureTime),
    // While the next attempt is under way, only the count is left.
    retryAt: nextAttemptTime ? Date.parse(nextAttemptTime) : 0,
    inputs: failedInputs,
  };
}

export interface Setback extends Note {
  /** A CA counts failed orders: Let's Encrypt allows five at once for a name, and five more an hour. */
  costly?: boolean;
  /** The server asked for no try before this. */
  notBefore?: number;
}

export function failAgain(
  last: Failure | undefined,
  { costly, notBefore = 0, ...note }: Setback,
  inputs: string,
  { stored, now }: Pick<Situation, 'stored' | 'now'>,
): Failure {
  const attempts = (last?.attempts ?? 0) + 1;
  const left = (stored.leaf?.notAfter ?? now) - now;
  // The tries come closer together as expiry nears, so that backoff is never the reason for it.
  const longest = left > 0 ? Math.min(Math.max(left / 4, second), hour) : costly ? hour : 5 * minute;
  const pause = costly ? 10 * second * 4 ** (attempts - 1) : second * 2 ** (attempts - 1);
  const retryAt = ceilToSecond(Math.max(now + Math.min(pause, longest), notBefore));
  return {
    reason: note.reason,
    message: `${note.message.replace(/\.?$/, '.')} The next try is at ${iso(retryAt)}.`,
    warning: true,
    attempts,
    at: now,
    retryAt,
    inputs,
  };
}

export function backoff(failure: Failure, inputs: string, now: number): Holds {
  // A failure that lies in the future was timed by a clock that has since been set back.
  if (failure.inputs !== inputs || now >= failure.retryAt || now < failure.at) return {};
  const hold = { reason: failure.reason, message: failure.message, warning: true, until: failure.retryAt };
  if (failure.reason === 'RevocationFailed') return { revoking: hold };
  return failure.reason === 'IssuanceFailed' ? { issuing: hold } : { writing: hold };
}
