/** Backoff after a failure. It lives in the status, so a restart does not shorten it. */
import type { CertificateStatus } from '../../api/certificate.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { ceilToSecond, hour, iso, minute, second } from '../../api/time.ts';
import type { Blockers } from '../certificate/decide.ts';
import type { Input } from '../certificate/input.ts';
import { shortHash } from '../request/summary.ts';

export interface Backoff extends Diagnostic {
  attempts: number;
  at: number;
  retryAt: number;
  inputs: string;
}

/** If any of these changes, the last failure says nothing about the next attempt. */
export const inputsOf = ({ desired, current }: Input, issuerIdentity: string): string =>
  shortHash([desired.metadata.generation, desired.requests, current.leaf?.fingerprint, issuerIdentity]);

export function backoffIn({
  conditions,
  failedIssuanceAttempts,
  lastFailureTime = '',
  nextAttemptTime,
  failedInputs = '',
}: CertificateStatus): Backoff | undefined {
  const issuing = conditions?.find(({ type }) => type === 'Issuing');
  if (!issuing || !failedIssuanceAttempts) return undefined;
  const note = { reason: issuing.reason as Diagnostic['reason'], message: issuing.message, warning: true };
  return {
    ...note,
    attempts: failedIssuanceAttempts,
    at: Date.parse(lastFailureTime),
    // While the next attempt is under way, only the count is left.
    retryAt: nextAttemptTime ? Date.parse(nextAttemptTime) : 0,
    inputs: failedInputs,
  };
}

export interface Setback extends Diagnostic {
  /** A CA counts failed orders: Let's Encrypt allows five at once for a name, and five more an hour. */
  costly?: boolean;
  /** The server asked for no try before this. */
  notBefore?: number;
}

export function failAgain(
  last: Backoff | undefined,
  { costly, notBefore = 0, ...note }: Setback,
  inputs: string,
  { current, now }: Pick<Input, 'current' | 'now'>,
): Backoff {
  const attempts = (last?.attempts ?? 0) + 1;
  const left = (current.leaf?.notAfter ?? now) - now;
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

export function backoff(failure: Backoff, inputs: string, now: number): Blockers {
  // A failure that lies in the future was timed by a clock that has since been set back.
  if (failure.inputs !== inputs || now >= failure.retryAt || now < failure.at) return {};
  const blocker = { reason: failure.reason, message: failure.message, warning: true, until: failure.retryAt };
  if (failure.reason === 'RevocationFailed') return { revoking: blocker };
  return failure.reason === 'IssuanceFailed' ? { issuing: blocker } : { writing: blocker };
}
