/** The one place that turns a decision to wait into conditions, status fields and the next wake. */
import type { CertificateStatus } from '../../api/certificate.ts';
import { warning, type Diagnostic, type Reason } from '../../api/reasons.ts';
import { iso, minute, roughly, second } from '../../api/time.ts';
import { describeCert, includesCert, type Cert } from '../../pki/cert.ts';
import { anchorOf, pathFrom } from '../../pki/chain.ts';
import type { Next } from '../../runtime/reconcile.ts';
import type { Wait } from '../certificate/decide.ts';
import type { Foresight } from '../certificate/foresight.ts';
import type { Input } from '../certificate/input.ts';
import { renewalDisabled, renewalTime } from '../certificate/schedule.ts';
import { nameFields } from '../request/desired.ts';
import { narrowedUsages } from '../request/request.ts';
import { changedFields, summariseDesired } from '../request/summary.ts';
import { passwordFault } from '../secret/keystores.ts';
import { backoffFields, type Backoff } from './backoff.ts';
import type { ConditionState } from './conditions.ts';

export interface Outcome<Status> {
  conditions: Record<string, ConditionState | undefined>;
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

export const sooner = (next: Next, time: number | undefined): Next =>
  time === undefined ? next : { wakeAt: Math.min(time, 'wakeAt' in next ? next.wakeAt : Infinity) };

/** The first time that is still to come, for `status.nextStepTime`. */
export function firstOf(times: (number | undefined)[], now: number): string | undefined {
  const next = nextWake(times, now);
  return 'wakeAt' in next ? iso(next.wakeAt) : undefined;
}

const notRotating: ConditionState = { holds: false, reason: 'Idle', message: 'No rotation is in progress.' };

/** For a Certificate that may not touch its Secret at all. What it last knew of its own Secret still stands. */
export function blocked(why: Diagnostic, last: CertificateStatus = {}): Outcome<CertificateStatus> {
  const { notBefore, notAfter, revision, serialNumber, fingerprint } = last;
  return {
    conditions: { Ready: { ...why, holds: false }, Issuing: { ...why, holds: false }, Rotating: notRotating },
    fields: why.reason === 'SecretConflict' ? {} : { notBefore, notAfter, revision, serialNumber, fingerprint },
    next: { idle: 'needs-a-change' },
  };
}

/** What a server made of the request. */
function liberties({ desired, current: { record } }: Input, leaf: Cert): string[] {
  if (record?.received === undefined) return [];
  const lifetime = leaf.notAfter - leaf.notBefore;
  const asked = desired.spec.duration !== undefined || !record.chain;
  const differs =
    lifetime < desired.duration - 2 * second || leaf.notAfter - record.received > desired.duration + minute;
  // cert-manager's default usages are written out, and no public CA keeps to them.
  const names: string[] = [...Object.values(nameFields), ...(record.chain ? ['usages'] : [])];
  const changed = changedFields(summariseDesired(desired), undefined, leaf).filter((field) => !names.includes(field));
  return [
    ...(asked && differs ? [`The issuer gave it ${roughly(lifetime)}, not ${roughly(desired.duration)}.`] : []),
    ...(changed.length > 0 ? [`The issuer changed ${changed.map((field) => `spec.${field}`).join(', ')}.`] : []),
  ];
}

function valid(input: Input, leaf: Cert): Diagnostic {
  const { desired } = input;
  const has = new Set(leaf.names.map(({ value }) => value));
  const dropped = desired.names.map(({ value }) => value).filter((value) => !has.has(value));
  const caveat = dropped.length > 0 ? ` The issuer left out ${dropped.slice(0, 5).join(', ')}.` : '';
  const message = [`The certificate is valid until ${iso(leaf.notAfter)}.${caveat}`, ...liberties(input, leaf)];
  const narrowed = narrowedUsages(input, leaf);
  if (narrowed) message.push(narrowed);
  const { create, profile } = desired.spec.keystores?.pkcs12 ?? {};
  if (create && profile === 'LegacyRC2') message.push('The PKCS#12 files are LegacyDES, since Node has no RC2.');
  return { reason: 'Valid', message: message.join(' ') };
}

/** No reissue cures it, since the issuer has no other CA to sign with. */
function revokedAbove({ issuer, current, now }: Input, leaf: Cert): Diagnostic | undefined {
  const ca = issuer.kind === 'ca' ? issuer.authority.revoked : undefined;
  if (!ca || !includesCert(pathFrom(leaf, [...current.chain, ...current.roots], now), ca)) return undefined;
  const cure = 'Answer the request of the Certificate under the offline issuer, which "perennial status" names.';
  return warning(
    'Revoked',
    `The CA ${describeCert(ca)} above it is revoked, so clients that check CRLs refuse it. ${cure}`,
  );
}

function readiness(input: Input, { causes, blocker, behind }: Wait): ConditionState {
  const { desired, current, now } = input;
  const { leaf } = current;
  const not = (why: Diagnostic): ConditionState => ({
    ...why,
    holds: false,
    message: blocker ? `${why.message} ${blocker.message}` : why.message,
  });
  if (leaf && now >= leaf.notAfter) {
    const cure = renewalDisabled(desired)
      ? ` Renewal is disabled: run "perennial renew ${desired.metadata.name}", or remove spec.renewal.policy.`
      : '';
    return not(warning('Expired', `The certificate expired at ${iso(leaf.notAfter)}.${cure}`));
  }
  if (
    input.providers &&
    /^(Provider|RequestRefused)/.test(blocker?.reason ?? '') &&
    causes.some(({ reason }) => reason === 'Compromised')
  ) {
    const cure = 'To go on without that provider, change or remove spec.privateKey.providerRef.';
    const message = `The key was declared compromised, and is still trusted, since it has no successor. ${blocker?.message ?? ''} ${cure}`;
    return { ...warning('Compromised', message), holds: false };
  }
  const fault = causes.find(({ breaks }) => breaks);
  // What stands in the way of the cure says more than the fault does.
  if (fault)
    return not({ ...fault, ...(blocker && blocker.reason !== 'Paused' && { reason: blocker.reason, warning: false }) });
  if (!leaf || (behind && !current.record?.chain && !anchorOf(leaf, current.chain, current.roots, now)))
    return not({ reason: 'ChainBroken', message: 'tls.crt does not lead to a root in ca.crt.' });
  if (now < leaf.notBefore)
    return not(warning('NotYetValid', `The certificate is not valid until ${iso(leaf.notBefore)}. Check the clocks.`));
  const flaw = revokedAbove(input, leaf) ?? passwordFault(input);
  return flaw ? not(flaw) : { ...valid(input, leaf), holds: true };
}

/** The blockers that end by themselves, without a person. */
export const passing: Reason[] = [
  'IssuerNotFound',
  'IssuerNotReady',
  'IssuerExpiring',
  'ProviderNotReady',
  'Staged',
  'ChainFull',
  'OrderPending',
  'ApprovalPending',
  'ImportPending',
];

function issuing(input: Input, { blocker }: Wait): ConditionState {
  const { desired } = input;
  if (blocker) return { ...blocker, holds: passing.includes(blocker.reason) };
  if (renewalDisabled(desired))
    return { holds: false, reason: 'RenewalDisabled', message: 'The certificate is left to expire.' };

  return { holds: false, reason: 'UpToDate', message: 'There is nothing to issue.' };
}

export function outcomeOf(
  input: Input,
  wait: Wait,
  failure: Backoff | undefined,
  ahead: Foresight,
): Outcome<CertificateStatus> {
  const { desired, current, revision, now } = input;
  const { leaf } = current;
  const renewAt = leaf && renewalTime(desired, leaf, current.record);
  // An attempt that takes many steps must not reset the count, or the pauses would never grow.
  const underWay = ['OrderPending', 'ApprovalPending', 'RateLimited'].includes(wait.blocker?.reason ?? '');
  const failed = underWay || wait.blocker?.reason === failure?.reason ? failure : undefined;
  const retryAt = underWay ? undefined : failed?.retryAt;
  const nextAttempt = wait.blocker?.reason === 'RateLimited' ? wait.blocker.until : retryAt;
  const { revokedAll } = current.lastRecord ?? {};
  const lapsed = leaf && now >= leaf.notAfter && renewalDisabled(desired);
  return {
    conditions: {
      Ready: readiness(input, wait),
      Issuing: issuing(input, wait),
      Rotating: wait.rotating ? { ...wait.rotating, holds: true } : notRotating,
      RevokedAll: revokedAll && {
        holds: !!revokedAll.all,
        reason: revokedAll.all ? 'Revoked' : 'NotRevoked',
        message: revokedAll.message.slice(0, 8192),
      },
      Renewable: ahead.failure && { ...ahead.failure, holds: false },
    },
    fields: {
      notBefore: leaf && iso(leaf.notBefore),
      notAfter: leaf && iso(leaf.notAfter),
      renewalTime: renewAt === undefined ? undefined : iso(renewAt),
      nextStepTime: firstOf([wait.rotating?.until, ahead.changesAt], now),
      revision: current.lastRecord?.revision ?? (revision || undefined),
      serialNumber: leaf?.serialNumber,
      fingerprint: leaf?.fingerprint,
      ...backoffFields(failed, nextAttempt),
    },
    next: nextWake(
      [...wait.times, wait.blocker?.until, renewAt, ahead.changesAt, leaf?.notBefore, leaf?.notAfter],
      now,
      lapsed ? 'expired-with-renewal-disabled' : undefined,
    ),
  };
}

export function withServed(
  { conditions, fields, next }: Outcome<CertificateStatus>,
  served: ConditionState,
  now: number,
): Outcome<CertificateStatus> {
  const nextStepTime = firstOf([Date.parse(fields.nextStepTime ?? ''), served.until], now);
  return {
    conditions: { ...conditions, Served: served },
    fields: { ...fields, nextStepTime },
    next: sooner(next, served.until),
  };
}
