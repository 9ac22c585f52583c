import { warning } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import { firstToEnd, noticeTime } from '../../core/ca/upkeep.ts';
import type { ConditionState } from '../../core/status/conditions.ts';
import { describeCert, distinctCerts, type Cert } from '../../pki/cert.ts';
import type { Gathered } from './sources.ts';

/** Warns of the certificates in a Bundle that end, and that nothing renews. */

export interface Expiry {
  condition?: ConditionState;
  notAfter?: number;
  warnAt?: number;
}

/** One that has a later namesake in the Bundle has been replaced. */
export function expiryOf({ certs, brought }: Gathered, now: number): Expiry {
  const isReplaced = (cert: Cert): boolean =>
    certs.some((other) => other.notAfter > cert.notAfter && other.subject.equals(cert.subject));
  const ending = distinctCerts(brought).filter((cert) => !isReplaced(cert));
  const due = ending.filter((cert) => now >= noticeTime(cert));
  // One that expired long ago must not hide the next.
  const first = firstToEnd(due.filter(({ notAfter }) => now < notAfter)) ?? firstToEnd(due) ?? firstToEnd(ending);
  if (!first) return {};
  const warnAt = Math.min(...ending.flatMap((cert) => [noticeTime(cert), cert.notAfter]).filter((time) => now < time));
  const ends = `${describeCert(first)} ${now < first.notAfter ? 'expires' : 'expired'} at ${iso(first.notAfter)}`;
  const others = due.length > 1 ? ` So it is with ${due.length - 1} more.` : '';
  const cure = 'Add its successor to the source, and then remove it.';
  const condition: ConditionState =
    due.length > 0
      ? { holds: true, ...warning('CAExpiring', `The root ${ends}, and nothing renews it.${others} ${cure}`) }
      : { holds: false, reason: 'Valid', message: `The root ${ends}.` };
  return { condition, notAfter: first.notAfter, warnAt };
}
