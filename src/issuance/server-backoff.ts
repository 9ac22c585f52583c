/** When to ask a server again whether it can be used, for issuers and key providers alike. */
import type { IssuerStatus } from '../api/issuer.ts';
import { warning, type Diagnostic, type Reason } from '../api/reasons.ts';
import { ceilToSecond, iso, minute, second } from '../api/time.ts';
import { conditionOf } from '../core/status/conditions.ts';
import { Fault } from '../issuers/fault.ts';
import { doubling } from '../runtime/clock.ts';
import type { Resource } from '../runtime/store.ts';

export interface ServerState {
  blocker?: Diagnostic;
  failures: number;
  askAt: number;
}

export const askEvery = 10 * minute;
/** However many calls fail, the server is not asked more often. */
export const leastBetweenAsks = 2 * second;

/** A restart must not shorten a backoff, so it is kept in the status. */
export function storedBackoff(object: Resource, inputs: string, now: number): Partial<ServerState> {
  const { failedInputs, failedAttempts = 0, nextAttemptTime = '' } = (object.status ?? {}) as IssuerStatus;
  const ready = conditionOf(object, 'Ready');
  if (failedInputs !== inputs || !ready) return {};
  const blocker = warning(ready.reason as Reason, ready.message);
  const askAt = Date.parse(nextAttemptTime);
  // One that is merely down is tried at once: that costs nothing, and whoever restarts may just have fixed the way to it.
  const held = askAt > now && blocker.reason !== 'ServerUnreachable';
  return { failures: failedAttempts, ...(held && { blocker, askAt }) };
}

export function afterFailure(
  last: ServerState,
  { reason, message, outlook }: Fault,
  now: number,
): Required<ServerState> {
  const failures = last.failures + 1;
  // Wrong credentials, tried too often, lock an account.
  const pause = doubling(failures, second, reason === 'CredentialRefused' ? askEvery : minute);
  const askAt = ceilToSecond(Math.max(now + pause, outlook.retryAt ?? 0));
  return { failures, askAt, blocker: warning(outlook.retryAt ? 'RateLimited' : reason, message) };
}

export const backoffStatus = (
  { blocker, askAt, failures }: ServerState,
  inputs: string,
): Pick<IssuerStatus, 'failedAttempts' | 'nextAttemptTime' | 'failedInputs'> =>
  blocker && askAt ? { failedAttempts: failures, nextAttemptTime: iso(askAt), failedInputs: inputs } : {};
