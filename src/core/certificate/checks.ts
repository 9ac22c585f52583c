/** The reasons to issue, in order. The first that fires gives the event its reason. */
import type { Request } from '../../api/annotations.ts';
import { isTheirs } from '../../api/cert-manager.ts';
import { iso, minute } from '../../api/time.ts';
import { describeCert, type Cert } from '../../pki/cert.ts';
import { anchorOf, isKeyOf, isSelfSigned, signed } from '../../pki/chain.ts';
import { outlasts, standsBehind } from '../ca/authority.ts';
import { changedFields, subjectSummaryFields, summariseWanted } from '../request/summary.ts';
import { chainHash } from '../secret/current.ts';
import { fromAnotherIssuer, isHandedOver, keepsInherited, type Known } from '../secret/takeover.ts';
import type { Cause, Situation } from './input.ts';
import { renewalDisabled, renewalTime } from './schedule.ts';

type Check = (situation: Situation, leaf: Cert) => Cause | undefined;

export const isWithdrawn = ({ stored: { leaf, lastRecord } }: Situation): boolean =>
  leaf !== undefined && lastRecord?.withdrawn?.fingerprint === leaf.fingerprint;

const withdrawn: Check = (situation, { serialNumber }) => {
  if (!isWithdrawn(situation)) return undefined;
  return situation.stored.lastRecord?.withdrawn?.revoked
    ? { reason: 'Revoked', message: `The certificate with the serial number ${serialNumber} is revoked.`, breaks: true }
    : { reason: 'RenewalRequested', message: 'The certificate could not be revoked, and gets a new key all the same.' };
};

const keyMismatch: Check = ({ stored: { key } }, leaf) =>
  key && !isKeyOf(key, leaf)
    ? { reason: 'KeyMismatch', message: 'tls.key is not the key of tls.crt.', breaks: true, warning: true }
    : undefined;

export const specChanges = (situation: Known, leaf: Cert): string[] =>
  isHandedOver(situation, leaf)
    ? []
    : changedFields(summariseWanted(situation.wanted), situation.stored.record?.request, leaf);

export const renames = (situation: Known, leaf: Cert): boolean =>
  specChanges(situation, leaf).some((field) => subjectSummaryFields.includes(field));

const specDiffers: Check = (situation, leaf) => {
  const fields = specChanges(situation, leaf).map((field) => `spec.${field}`);
  return fields.length > 0
    ? { reason: 'SpecChanged', message: `The certificate differs from ${fields.join(', ')}.`, breaks: true }
    : undefined;
};

const issuerRefDiffers: Check = ({ wanted, stored: { record } }) =>
  record && record.issuer !== wanted.issuer
    ? {
        reason: 'IssuerChanged',
        message: `spec.issuerRef changed from ${record.issuer} to ${wanted.issuer}.`,
        breaks: true,
      }
    : undefined;

const signerDiffers: Check = (situation, leaf) => {
  const { wanted, stored, issuer, now } = situation;
  if (isTheirs(wanted.metadata.name) && fromAnotherIssuer(situation))
    return {
      reason: 'IssuerChanged',
      message: `cert-manager had another issuer than ${wanted.issuer} sign it.`,
      breaks: true,
    };
  if (issuer.kind === 'self-signed' && stored.record && !isSelfSigned(leaf)) {
    return { reason: 'IssuerChanged', message: `${wanted.issuer} is now self-signed.`, breaks: true };
  }
  if (
    issuer.kind === 'public' &&
    stored.record &&
    (!stored.record.chain || (stored.record.origin ?? issuer.origin) !== issuer.origin)
  )
    return { reason: 'IssuerChanged', message: `${wanted.issuer} now has another server.`, breaks: true };
  if (issuer.kind !== 'ca' || keepsInherited(situation, issuer.authority, leaf)) return undefined;
  const { signer, roots } = issuer.authority;
  if (standsBehind(issuer.authority, leaf, stored.chain, now)) {
    const canGrow = stored.record?.capped && outlasts(issuer.authority, leaf) && !renewalDisabled(wanted);
    return canGrow
      ? { reason: 'IssuerChanged', message: 'The CA that cut this certificate short was renewed.' }
      : undefined;
  }
  const trusted = anchorOf(leaf, stored.chain, roots, now) !== undefined;
  // A reissue would be a renewal by another name, so a certificate that is left to expire gets one only if it must.
  if (renewalDisabled(wanted) && (trusted || now >= leaf.notAfter)) return undefined;
  if (!trusted && !stored.record) return undefined;
  return {
    reason: 'IssuerChanged',
    message: `${wanted.issuer} now signs with a new CA, ${describeCert(signer)}.`,
    breaks: !trusted,
  };
};

/** With no root to lead to, a chain must be the one that came with the leaf, and begin with its signer. */
function chainStands({ stored: { chain, record } }: Situation, leaf: Cert): boolean {
  if (isSelfSigned(leaf) || (record?.chain && record.chain !== chainHash(chain))) return false;
  return chain[0] ? signed(chain[0], leaf) : record?.received !== undefined;
}

const chainBroken: Check = (situation, leaf) => {
  const { wanted, stored, issuer, now } = situation;
  if (now >= leaf.notAfter) return undefined;
  if (issuer.kind === 'public' || (issuer.kind === 'unavailable' && stored.record?.chain)) {
    const message = `tls.crt does not hold a chain from ${wanted.issuer}.`;
    return chainStands(situation, leaf) ? undefined : { reason: 'ChainBroken', message, breaks: true, warning: true };
  }
  const authority = issuer.kind === 'ca' ? issuer.authority : undefined;
  if (authority && keepsInherited(situation, authority, leaf)) return undefined;
  if (authority ? standsBehind(authority, leaf, stored.chain, now) : isSelfSigned(leaf)) return undefined;
  if (issuer.kind !== 'self-signed' && anchorOf(leaf, stored.chain, authority?.roots ?? stored.roots, now))
    return undefined;
  return {
    reason: 'ChainBroken',
    message: `tls.crt does not lead to a root of ${wanted.issuer}.`,
    breaks: true,
    warning: true,
  };
};

const clockTolerance = 5 * minute;

// A CA is left alone: the clock that is wrong may be ours, and a new root would cost far more than the wait.
const notYetValid: Check = ({ now }, leaf) =>
  !leaf.isCA && now + clockTolerance < leaf.notBefore
    ? {
        reason: 'NotYetValid',
        message: `The certificate is not valid until ${iso(leaf.notBefore)}.`,
        breaks: true,
        warning: true,
      }
    : undefined;

const renewalDue: Check = ({ wanted, stored: { record }, now }, leaf) => {
  const due = renewalTime(wanted, leaf, record);
  if (due === undefined || now < Math.min(due, leaf.notAfter)) return undefined;
  if (now < leaf.notAfter && due === record?.advice?.at) {
    const why = record.advice.explanation ? ` See ${record.advice.explanation} for why.` : '';
    return { reason: 'RenewalAdvised', message: `The CA advised an early renewal.${why}` };
  }
  return now < leaf.notAfter
    ? { reason: 'RenewalDue', message: `The certificate expires at ${iso(leaf.notAfter)}.` }
    : { reason: 'Expired', message: `The certificate expired at ${iso(leaf.notAfter)}.`, breaks: true, warning: true };
};

/** A Secret with no record cannot tell which requests are old, and repeating one could do harm, so none is open. */
export const requested = ({ wanted, stored: { lastRecord } }: Situation, request: Request): boolean =>
  lastRecord !== undefined &&
  wanted.requests[request] !== undefined &&
  wanted.requests[request] !== lastRecord.handled?.[request];

const renewalRequested: Check = (situation) => {
  if (requested(situation, 'rotate-compromised'))
    return { reason: 'Compromised', message: 'The key was declared compromised.', warning: true };
  if (requested(situation, 'rotate-now') || requested(situation, 'rotate'))
    return { reason: 'RotationRequested', message: 'A rotation was requested.' };
  return requested(situation, 'renew') || requested(situation, 'renew-by-status')
    ? { reason: 'RenewalRequested', message: 'A renewal was requested.' }
    : undefined;
};

const checks: readonly Check[] = [
  withdrawn,
  keyMismatch,
  specDiffers,
  issuerRefDiffers,
  signerDiffers,
  chainBroken,
  notYetValid,
  renewalDue,
  renewalRequested,
];

export function causesOf(situation: Situation): Cause[] {
  const { secret, leaf, key, keyFault } = situation.stored;
  const name = `Secret ${situation.wanted.spec.secretName}`;
  if (!secret) return [{ reason: 'SecretMissing', message: `${name} does not exist.`, breaks: true }];
  if (leaf && key) return checks.flatMap((check) => check(situation, leaf) ?? []);
  const fault = leaf ? `tls.key in ${name} is ${keyFault}.` : `tls.crt in ${name} is missing or unreadable.`;
  return [{ reason: 'SecretUnreadable', message: fault, breaks: true, warning: true }];
}
