/** What a status says of an object. It is only as fresh as the operator that wrote it, so the clock is asked too. */
import type { Condition } from '../api/fields.ts';
import { minute, roughly } from '../api/time.ts';
import type { Certificate } from '../core/references.ts';
import { conditionOf, isReady } from '../core/status/conditions.ts';

export type Remark = Pick<Condition, 'reason' | 'message'>;

/** Why it is not Ready. */
export function faultOf(object: Certificate, now: number): Remark | undefined {
  const ready = conditionOf(object, 'Ready');
  if (ready?.status === 'False') return ready;
  if (!isReady(object))
    return { reason: 'Unhandled', message: 'The operator has not handled this spec yet. Is it running?' };
  const notAfter = object.status?.notAfter ?? '';
  return Date.parse(notAfter) <= now
    ? { reason: 'Expired', message: `It expired at ${notAfter}. Is the operator running?` }
    : undefined;
}

/** What an issue waits for, or why it failed. */
export function blockerOf(certificate: Certificate): Remark | undefined {
  const issuing = conditionOf(certificate, 'Issuing');
  return issuing && !['UpToDate', 'RenewalDisabled'].includes(issuing.reason) ? issuing : undefined;
}

export function rotationOf(certificate: Certificate): Remark | undefined {
  const rotating = conditionOf(certificate, 'Rotating');
  return rotating?.status === 'True' ? rotating : undefined;
}

/** A time at which an operator would have acted, and none has. */
export function missedTime(object: Certificate, now: number): string | undefined {
  const { renewalTime, nextAttemptTime } = object.status ?? {};
  const waits =
    blockerOf(object) ?? (rotationOf(object)?.reason === 'Staged' || conditionOf(object, 'Ready')?.status === 'False');
  return [nextAttemptTime, waits ? undefined : renewalTime].find((time) => now > Date.parse(time ?? '') + minute);
}

export function relative(time: string | number | undefined, now: number): string {
  const ahead = new Date(time ?? NaN).getTime() - now;
  if (Number.isNaN(ahead)) return '-';
  return ahead >= 0 ? `in ${roughly(ahead)}` : `${roughly(-ahead)} ago`;
}
