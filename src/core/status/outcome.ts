/** The one place that turns a decision to wait into conditions, status fields and the next wake. */
import { unmarked } from '../../api/cert-manager.ts';
import type { CertificateStatus } from '../../api/certificate.ts';
import type { Note } from '../../api/reasons.ts';
import { iso, minute, roughly, second } from '../../api/time.ts';
import type { Cert } from '../../pki/cert.ts';
import { anchorOf } from '../../pki/chain.ts';
import type { Next } from '../../runtime/reconcile.ts';
import type { Wait } from '../certificate/decide.ts';
import type { Situation } from '../certificate/input.ts';
import { renewalDisabled, renewalTime } from '../certificate/schedule.ts';
import { nameFields } from '../request/desired.ts';
import { changedFields, summariseWanted } from '../request/summary.ts';
import { passwordFault } from '../secret/keystores.ts';
import type { Failure } from './backoff.ts';
import type { Verdict } from './conditions.ts';

export interface Outcome<Status> {
  verdicts: Record<string, Verdict | undefined>;
  fields: Omit<Status, 'conditions'>;
  next: Next;
}

/** The earliest of the times that are still to come. */
export function nextWake(
  times: (number | undefined)[],
  now: number,
  idle: Extract<Next, { idle: string }>['idle'] = 'needs-a-change',
): Next {
  const wakeAt = Math.min(...times.map((time) => (time !== undefined && time > now ? time : Infinity)));
  return wakeAt < Infinity ? { wakeAt } : { idle };
}

const notRotating: Verdict = { holds: false, reason: 'Idle', message: 'No rotation is in progress.' };

/** For a Certificate that may not touch its Secret at all. What it last knew of its own Secret still stands. */
export function blocked(note: Note, last: CertificateStatus = {}): Outcome<CertificateStatus> {
  const { notBefore, notAfter, revision, serialNumber, fingerprint } = last;
  return {
    verdicts: { Ready: { ...note, holds: false }, Issuing: { ...note, holds: false }, Rotating: notRotating },
    fields: note.reason === 'SecretConflict' ? {} : { notBefore, notAfter, revision, serialNumber, fingerprint },
    next: { idle: 'needs-a-change' },
  };
}

/** What a server made of the request. */
function liberties({ wanted, stored: { record } }: Situation, leaf: Cert): string[] {
  if (record?.received === undefined) return [];
  const lifetime = leaf.notAfter - leaf.notBefore;
  const asked = wanted.spec.duration !== undefined || !record.chain;
  const differs = lifetime < wanted.duration - 2 * second || leaf.notAfter - record.received > wanted.duration + minute;
  // cert-manager's default usages are written out, and no public CA keeps to them.
  const names: string[] = [...Object.values(nameFields), ...(record.chain ? ['usages'] : [])];
  const changed = changedFields(summariseWanted(wanted), undefined, leaf).filter((field) => !names.includes(field));
  return [
    ...(asked && differs ? [`The issuer gave it ${roughly(lifetime)}, not ${roughly(wanted.duration)}.`] : []),
    ...(changed.length > 0 ? [`The issuer changed ${changed.map((field) => `spec.${field}`).join(', ')}.`] : []),
  ];
}

function valid(situation: Situation, leaf: Cert): Note {
  const { wanted } = situation;
  const has = new Set(leaf.names.map(({ value }) => value));
  const dropped = wanted.names.map(({ value }) => value).filter((value) => !has.has(value));
  const caveat = dropped.length > 0 ? ` The issuer left out ${dropped.slice(0, 5).join(', ')}.` : '';
  const message = [`The certificate is valid until ${iso(leaf.notAfter)}.${caveat}`, ...liberties(situation, leaf)];
  const { create, profile } = wanted.spec.keystores?.pkcs12 ?? {};
  if (create && profile === 'LegacyRC2') message.push('The PKCS#12 files are LegacyDES, since Node has no RC2.');
  return { reason: 'Valid', message: message.join(' ') };
}

function readiness(situation: Situation, { causes, hold, behind }: Wait): Verdict {
  const { wanted, stored, now } = situation;
  const { leaf } = stored;
  const not = (note: Note): Verdict => ({
    ...note,
    holds: false,
    message: hold ? `${note.message} ${hold.message}` : note.message,
  });
  if (leaf && now >= leaf.notAfter) {
    const cure = renewalDisabled(wanted)
      ? ` Renewal is disabled: run "perennial renew ${unmarked(wanted.metadata.name)}", or remove spec.renewal.policy.`
      : '';
    return not({
      reason: 'Expired',
      warning: true,
      message: `The certificate expired at ${iso(leaf.notAfter)}.${cure}`,
    });
  }
  const fault = causes.find(({ breaks }) => breaks);
  // What stands in the way of the cure says more than the fault does.
  if (fault) return not({ ...fault, ...(hold && hold.reason !== 'Paused' && { reason: hold.reason, warning: false }) });
  if (!leaf || (behind && !stored.record?.chain && !anchorOf(leaf, stored.chain, stored.roots, now)))
    return not({ reason: 'ChainBroken', message: 'tls.crt does not lead to a root in ca.crt.' });
  if (now < leaf.notBefore)
    return not({
      reason: 'NotYetValid',
      warning: true,
      message: `The certificate is not valid until ${iso(leaf.notBefore)}. Check the clocks.`,
    });
  const password = passwordFault(situation);
  return password ? not(password) : { ...valid(situation, leaf), holds: true };
}

/** The holds that end by themselves, without a person. */
export const passing: Note['reason'][] = [
  'IssuerNotFound',
  'IssuerNotReady',
  'IssuerExpiring',
  'Staged',
  'ChainFull',
  'OrderPending',
];

function issuing({ wanted }: Situation, { hold }: Wait): Verdict {
  if (hold) return { ...hold, holds: passing.includes(hold.reason) };
  if (renewalDisabled(wanted))
    return { holds: false, reason: 'RenewalDisabled', message: 'The certificate is left to expire.' };
  return { holds: false, reason: 'UpToDate', message: 'There is nothing to issue.' };
}

export function outcomeOf(situation: Situation, wait: Wait, failure: Failure | undefined): Outcome<CertificateStatus> {
  const { wanted, stored, revision, now } = situation;
  const { leaf } = stored;
  const renewAt = leaf && renewalTime(wanted, leaf, stored.record);
  // An attempt that takes many steps must not reset the count, or the pauses would never grow.
  const underWay = wait.hold?.reason === 'OrderPending' || wait.hold?.reason === 'RateLimited';
  const failed = underWay || wait.hold?.reason === failure?.reason ? failure : undefined;
  const nextAttempt = wait.hold?.reason === 'RateLimited' ? wait.hold.until : underWay ? undefined : failed?.retryAt;
  const lapsed = leaf && now >= leaf.notAfter && renewalDisabled(wanted);
  return {
    verdicts: {
      Ready: readiness(situation, wait),
      Issuing: issuing(situation, wait),
      Rotating: wait.rotating ? { ...wait.rotating, holds: true } : notRotating,
    },
    fields: {
      notBefore: leaf && iso(leaf.notBefore),
      notAfter: leaf && iso(leaf.notAfter),
      renewalTime: renewAt === undefined ? undefined : iso(renewAt),
      revision: stored.lastRecord?.revision ?? (revision || undefined),
      serialNumber: leaf?.serialNumber,
      fingerprint: leaf?.fingerprint,
      failedIssuanceAttempts: failed?.attempts,
      lastFailureTime: failed && iso(failed.at),
      nextAttemptTime: nextAttempt ? iso(nextAttempt) : undefined,
      failedInputs: failed?.inputs,
    },
    next: nextWake(
      [...wait.times, wait.hold?.until, renewAt, leaf?.notBefore, leaf?.notAfter],
      now,
      lapsed ? 'expired-with-renewal-disabled' : undefined,
    ),
  };
}
