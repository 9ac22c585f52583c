/** Backoff after a failure. It lives in the status, so a restart does not shorten it. */
import type { CertificateStatus } from '../../api/certificate.ts';
import { warning, type Diagnostic, type Reason } from '../../api/reasons.ts';
import { ceilToSecond, hour, iso, minute, second } from '../../api/time.ts';
import { asSentence } from '../../api/words.ts';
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
export const inputsOf = ({ desired, current, stepped, providers }: Input, issuerIdentity: string): string =>
  shortHash([
    desired.metadata.generation,
    desired.requests,
    current.leaf?.fingerprint,
    issuerIdentity + (stepped?.until ?? '') + (providers?.inputs ?? ''),
  ]);

export function backoffIn(status: CertificateStatus = {}): Backoff | undefined {
  const { conditions, failedIssuanceAttempts, lastFailureTime = '', nextAttemptTime, failedInputs = '' } = status;
  const issuing = conditions?.find(({ type }) => type === 'Issuing');
  if (!issuing || !failedIssuanceAttempts) return undefined;
  return {
    ...warning(issuing.reason as Reason, issuing.message),
    attempts: failedIssuanceAttempts,
    at: Date.parse(lastFailureTime),
    // While the next attempt is under way, only the count is left.
    retryAt: nextAttemptTime ? Date.parse(nextAttemptTime) : 0,
    inputs: failedInputs,
  };
}

export const backoffFields = (failure: Backoff | undefined, nextAttempt: number | undefined): CertificateStatus => ({
  failedIssuanceAttempts: failure?.attempts,
  lastFailureTime: failure && iso(failure.at),
  nextAttemptTime: nextAttempt ? iso(nextAttempt) : undefined,
  failedInputs: failure?.inputs,
});

/**
 * `until` is when the server will take the next try. A failed order is `costly`, because a CA counts them: Let's Encrypt
 * allows five at once for a name, and five more an hour.
 */
export function failAgain(
  last: Backoff | undefined,
  { reason, message, until = 0 }: Diagnostic,
  { current, now, inputs, costly }: Pick<Input, 'current' | 'now'> & { inputs: string; costly?: boolean },
): Backoff {
  const attempts = (last?.attempts ?? 0) + 1;
  const left = (current.leaf?.notAfter ?? now) - now;
  // The tries come closer together as expiry nears, so that backoff is never the reason for it.
  const withNone = costly ? hour : 5 * minute;
  const longest = left > 0 ? Math.min(Math.max(left / 4, second), hour) : withNone;
  const pause = costly ? 10 * second * 4 ** (attempts - 1) : second * 2 ** (attempts - 1);
  const retryAt = ceilToSecond(Math.max(now + Math.min(pause, longest), until));
  const said = `${asSentence(message)} The next try is at ${iso(retryAt)}.`;
  return { ...warning(reason, said), attempts, at: now, retryAt, inputs };
}

export function backoff(failure: Backoff, inputs: string, now: number): Blockers {
  // A failure that lies in the future was timed by a clock that has since been set back.
  if (failure.inputs !== inputs || now >= failure.retryAt || now < failure.at) return {};
  const blocker = warning(failure.reason, failure.message, failure.retryAt);
  if (failure.reason === 'ProviderFailed') return { issuing: blocker, dropping: blocker };
  if (failure.reason === 'RevocationFailed') return { revoking: blocker };
  if (failure.reason === 'ClockStepped' || failure.reason === 'LastCrlMissing') return { dropping: blocker };
  return failure.reason === 'IssuanceFailed' || failure.reason === 'RequestDenied'
    ? { issuing: blocker }
    : { writing: blocker };
}
