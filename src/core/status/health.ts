import type { Condition } from '../../api/fields.ts';
import { kinds } from '../../api/kinds.ts';
import { minute } from '../../api/time.ts';
import type { Certificate } from '../references.ts';
import { conditionOf, conditionsIn, isReady } from './conditions.ts';

/**
 * The one model of health: what there is to say of an object of any kind, given its status. That is only as fresh as the
 * operator that wrote it, so the clock is asked too.
 */

export type Remark = Pick<Condition, 'reason' | 'message'>;

/** In the order of urgency. What is `waiting` goes on by itself. */
export const levels = ['fault', 'warning', 'waiting'] as const;
export type Level = (typeof levels)[number];

export interface Concern extends Remark {
  level: Level;
}

export const isProblem = ({ level }: { level: string }): boolean => level === 'fault' || level === 'warning';

/** The status of each further condition that is a warning. */
const alarms: Partial<Record<string, Condition['status']>> = {
  ...({ Renewable: 'False', Served: 'False', Revocable: 'False' } as const),
  ...({ Published: 'False', Recorded: 'False', Anchored: 'False' } as const),
  ...({ SignsPods: 'False', Exclusive: 'False', KeysUsable: 'False' } as const),
  ...({ Expiring: 'True', RevocationsFilling: 'True' } as const),
  ...({ ImportNeeded: 'True', CrlExpiring: 'True', Imported: 'False' } as const),
};
const waits: Partial<Record<string, Condition['status']>> = {
  Rotating: 'True',
  Spreading: 'True',
  Served: 'Unknown',
  SignsPods: 'Unknown',
  // Every rotation leaves one, so it is told of, and alarms nobody.
  KeysUnneeded: 'True',
};

/** Why it is not Ready. */
export function faultOf(object: Certificate, now: number): Remark | undefined {
  const ready = conditionOf(object, 'Ready');
  if (ready?.status === 'False') return ready;
  if (!isReady(object))
    return { reason: 'Unhandled', message: 'The operator has not handled this spec yet. Is it running?' };
  const notAfter = object.status?.notAfter ?? '';
  // A Bundle says for itself that it holds one which has expired.
  return object.kind !== kinds.Bundle.kind && Date.parse(notAfter) <= now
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

/** From its renewal to its end. */
const windowOf = ({ status }: Certificate): number =>
  Date.parse(status?.notAfter ?? '') - Date.parse(status?.renewalTime ?? '') || Infinity;

/** A time at which an operator would have acted, and none has. */
export function missedTime(object: Certificate, now: number): string | undefined {
  const { renewalTime, nextAttemptTime, nextStepTime } = object.status ?? {};
  const isHeld =
    blockerOf(object) ?? (rotationOf(object)?.reason === 'Staged' || conditionOf(object, 'Ready')?.status === 'False');
  const grace = Math.min(minute, windowOf(object) / 3);
  return [nextAttemptTime, nextStepTime, isHeld ? undefined : renewalTime].find(
    (time) => now > Date.parse(time ?? '') + grace,
  );
}

function issuing(certificate: Certificate, now: number): Concern | undefined {
  const { notBefore = '', notAfter = '', renewalTime, failedIssuanceAttempts } = certificate.status ?? {};
  const left = Date.parse(notAfter) - now;
  const blocker = blockerOf(certificate);
  if (!blocker) {
    const ends = !renewalTime && left < (Date.parse(notAfter) - Date.parse(notBefore)) / 3;
    const message = `Its renewal is disabled, and it ends at ${notAfter}. Run "perennial renew", or remove spec.renewal.policy.`;
    return ends && isReady(certificate) ? { level: 'warning', reason: 'RenewalDisabled', message } : undefined;
  }
  const { reason, message } = blocker;
  // A program approves within moments, so after that it takes a person.
  const isFresh = now < Date.parse(conditionOf(certificate, 'Issuing')?.lastTransitionTime ?? '') + 5 * minute;
  const goesOn =
    reason === 'OrderPending' || (reason === 'ApprovalPending' && isFresh)
      ? !failedIssuanceAttempts && !(left < windowOf(certificate) / 2 && renewalTime)
      : ['Staged', 'ChainFull', 'IssuerExpiring'].includes(reason);
  return { level: goesOn ? 'waiting' : 'warning', reason, message };
}

/** The most urgent first, and each reason once. */
export function concernsOf(object: Certificate, now: number): Concern[] {
  const [fault, missed] = [faultOf(object, now), missedTime(object, now)];
  const shown = conditionsIn(object).flatMap(({ type, status, reason, message }): Concern[] => {
    if (alarms[type] === status || reason === 'RootReplaced') return [{ level: 'warning', reason, message }];
    if (type === 'Rotating' && reason.startsWith('Provider')) return [{ level: 'warning', reason, message }];
    return waits[type] === status ? [{ level: 'waiting', reason, message }] : [];
  });
  const overdue = { reason: 'Overdue', message: `It was due at ${missed ?? ''}. Is the operator running?` };
  const all: (Concern | false | undefined)[] = [
    fault && { level: 'fault', reason: fault.reason, message: fault.message },
    missed !== undefined && { level: 'warning', ...overdue },
    ...shown,
    object.kind === kinds.Certificate.kind && !fault && issuing(object, now),
  ];
  return all
    .filter((one) => !!one)
    .sort((a, b) => levels.indexOf(a.level) - levels.indexOf(b.level))
    .filter((one, index, sorted) => sorted.findIndex(({ reason }) => reason === one.reason) === index);
}

export const onChangeConcern = (fault: string): Concern => ({
  level: 'warning',
  reason: 'OnChangeFailed',
  message: `The --on-change command ${fault}, so servers may still have old files. Fix it; it is run again.`,
});
