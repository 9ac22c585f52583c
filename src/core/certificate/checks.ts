/** The reasons to issue, in order. The first that fires gives the event its reason. */
import { warning, type Diagnostic, type Reason } from '../../api/reasons.ts';
import { iso, minute } from '../../api/time.ts';
import { describeCert, type Cert } from '../../pki/cert.ts';
import { anchorOf, isKeyOf, isSelfSigned, signed } from '../../pki/chain.ts';
import { outlasts, standsBehind, type Authority } from '../ca/authority.ts';
import { isCompromised } from '../ca/compromise.ts';
import { knownCompromised, requested } from '../ca/witnesses.ts';
import { changedFields, subjectSummaryFields, summariseDesired } from '../request/summary.ts';
import { chainHash, whyNoKey } from '../secret/current.ts';
import { ifRemote, livesIn } from '../secret/key-ref.ts';
import { fromAnotherIssuer, isHandedOver, keepsInherited, type Known } from '../secret/takeover.ts';
import type { Input } from './input.ts';
import { renewalDisabled, renewalTime } from './schedule.ts';

type Check = (input: Input, leaf: Cert) => Diagnostic | undefined;

/** The Secret is not Ready as it is. */
const outdated = (reason: Reason, message: string): Diagnostic => ({ reason, message, breaks: true });
const damaged = (reason: Reason, message: string): Diagnostic => ({ ...warning(reason, message), breaks: true });

export const isWithdrawn = ({ current: { leaf, lastRecord } }: Input): boolean =>
  leaf !== undefined && lastRecord?.withdrawn?.fingerprint === leaf.fingerprint;

const withdrawn: Check = (input, { serialNumber }) => {
  if (!isWithdrawn(input)) return undefined;
  return input.current.lastRecord?.withdrawn?.revoked
    ? outdated('Revoked', `The certificate with the serial number ${serialNumber} is revoked.`)
    : { reason: 'RenewalRequested', message: 'The certificate could not be revoked, and gets a new key all the same.' };
};

const keyMismatch: Check = ({ current: { key } }, leaf) =>
  key && !isKeyOf(key, leaf) ? damaged('KeyMismatch', 'tls.key is not the key of tls.crt.') : undefined;

export const specChanges = (input: Known, leaf: Cert): string[] =>
  isHandedOver(input, leaf) ? [] : changedFields(summariseDesired(input.desired), input.current.record?.request, leaf);

export const renames = (input: Known, leaf: Cert): boolean =>
  specChanges(input, leaf).some((field) => subjectSummaryFields.includes(field));

const specDiffers: Check = (input, leaf) => {
  const fields = specChanges(input, leaf).map((field) => `spec.${field}`);
  return fields.length > 0 ? outdated('SpecChanged', `The certificate differs from ${fields.join(', ')}.`) : undefined;
};

const issuerRefDiffers: Check = ({ desired, current: { record } }) =>
  record && record.issuer !== desired.issuer
    ? outdated('IssuerChanged', `spec.issuerRef changed from ${record.issuer} to ${desired.issuer}.`)
    : undefined;

const signerDiffers: Check = (input, leaf) => {
  const { desired, current, issuer, now } = input;
  if (desired.dialect.shared && fromAnotherIssuer(input))
    return outdated('IssuerChanged', `cert-manager had another issuer than ${desired.issuer} sign it.`);
  if (issuer.kind === 'self-signed' && current.record && !isSelfSigned(leaf)) {
    return outdated('IssuerChanged', `${desired.issuer} is now self-signed.`);
  }
  if (
    issuer.kind === 'public' &&
    current.record &&
    (!current.record.chain || (current.record.origin ?? issuer.origin) !== issuer.origin)
  )
    return outdated('IssuerChanged', `${desired.issuer} now has another server.`);
  if (issuer.kind !== 'ca' || keepsInherited(input, issuer.authority, leaf)) return undefined;
  const { signer, roots } = issuer.authority;
  if (standsBehind(issuer.authority, leaf, current.chain, now)) {
    const canGrow = current.record?.capped && outlasts(issuer.authority, leaf) && !renewalDisabled(desired);
    return canGrow
      ? { reason: 'IssuerChanged', message: 'The CA that cut this certificate short was renewed.' }
      : undefined;
  }
  const trusted = anchorOf(leaf, current.chain, roots, now) !== undefined;
  // A reissue would be a renewal by another name, so a certificate that is left to expire gets one only if it must.
  if (renewalDisabled(desired) && (trusted || now >= leaf.notAfter)) return undefined;
  if (!trusted && !current.record) return undefined;
  const message = `${desired.issuer} now signs with a new CA, ${describeCert(signer)}.`;
  if (trusted || now >= leaf.notAfter) return { reason: 'IssuerChanged', message, breaks: !trusted };
  return damaged(
    'IssuerChanged',
    `${message} The old root is no longer trusted, so older copies of Secrets will refuse newer ones.`,
  );
};

/** With no root to lead to, a chain must be the one that came with the leaf, and begin with its signer. */
function chainStands({ desired, current: { chain, record } }: Input, leaf: Cert): boolean {
  if (isSelfSigned(leaf) || (record?.chain && record.chain !== chainHash(chain))) return false;
  return chain[0] ? signed(chain[0], leaf) : desired.external || record?.received !== undefined;
}

const chainBroken: Check = (input, leaf) => {
  const { desired, current, issuer, now } = input;
  if (now >= leaf.notAfter) return undefined;
  if (issuer.kind === 'public' || (issuer.kind === 'unavailable' && current.record?.chain)) {
    const message = `tls.crt does not hold a chain from ${desired.issuer}.`;
    return chainStands(input, leaf) ? undefined : damaged('ChainBroken', message);
  }
  const authority = issuer.kind === 'ca' ? issuer.authority : undefined;
  if (authority && keepsInherited(input, authority, leaf)) return undefined;
  if (authority ? standsBehind(authority, leaf, current.chain, now) : isSelfSigned(leaf)) return undefined;
  if (issuer.kind !== 'self-signed' && anchorOf(leaf, current.chain, authority?.roots ?? current.roots, now))
    return undefined;
  return damaged('ChainBroken', `tls.crt does not lead to a root of ${desired.issuer}.`);
};

const clockTolerance = 5 * minute;

/** A CA is left alone unless a clock is known to have been wrong: it may be ours that is wrong now, and a restart hides that. */
const notYetValid: Check = ({ current, now, stepped }, leaf) => {
  const madeAhead = (current.secret?.writtenAt ?? Infinity) + clockTolerance < leaf.notBefore;
  const isOurs = current.record !== undefined && !current.record.adopted;
  const known = stepped !== undefined || madeAhead;
  const tolerance = stepped && current.record?.received === undefined ? 0 : clockTolerance;
  return (!leaf.isCA || (isOurs && known)) && now + tolerance < leaf.notBefore
    ? damaged('NotYetValid', `The certificate is not valid until ${iso(leaf.notBefore)}.`)
    : undefined;
};

const compromisedKey: Check = (input, leaf) =>
  (input.revoked && !input.current.record) || isCompromised(knownCompromised(input), leaf)
    ? damaged('KeyCompromised', 'The Secret was given a key that had been revoked or declared compromised.')
    : undefined;

const renewalDue: Check = ({ desired, current: { record }, now }, leaf) => {
  const due = renewalTime(desired, leaf, record);
  if (due === undefined || now < Math.min(due, leaf.notAfter)) return undefined;
  if (now < leaf.notAfter && due === record?.advice?.at) {
    const why = record.advice.explanation ? ` See ${record.advice.explanation} for why.` : '';
    return { reason: 'RenewalAdvised', message: `The CA advised an early renewal.${why}` };
  }
  return now < leaf.notAfter
    ? { reason: 'RenewalDue', message: `The certificate expires at ${iso(leaf.notAfter)}.` }
    : damaged('Expired', `The certificate expired at ${iso(leaf.notAfter)}.`);
};

const renewalRequested: Check = (input) => {
  if (requested(input, 'rotate-compromised')) return warning('Compromised', 'The key was declared compromised.');
  if (requested(input, 'rotate-now') || requested(input, 'rotate'))
    return { reason: 'RotationRequested', message: 'A rotation was requested.' };
  return requested(input, 'renew') || requested(input, 'renew-by-status')
    ? { reason: 'RenewalRequested', message: 'A renewal was requested.' }
    : undefined;
};

/** What only an import can tell. */
const offlineCA = ({ issuer }: Input): Authority['offline'] =>
  issuer.kind === 'ca' ? issuer.authority.offline : undefined;

const revokedOffline: Check = (input, leaf) =>
  offlineCA(input)?.revoked === leaf.fingerprint
    ? damaged('Revoked', 'An imported CRL says that the certificate, or a CA above it, is revoked.')
    : undefined;

const offlineCAExpired: Check = (input, leaf) => {
  const ends = offlineCA(input)?.ends ?? Infinity;
  return input.now >= ends && ends < leaf.notAfter
    ? damaged('Expired', `A CA above the certificate expired at ${iso(ends)}.`)
    : undefined;
};

const imported: Check = (input, leaf) =>
  (offlineCA(input)?.answer ?? leaf.fingerprint) === leaf.fingerprint
    ? undefined
    : { reason: 'Imported', message: 'The answer to its request was imported.' };

const providerDiffers: Check = ({ desired: { provider }, current: { key } }) => {
  if (!key || livesIn(key, provider)) return undefined;
  const place = (name: string | undefined): string => (name ? `KeyProvider ${name}` : 'the Secret');
  const message = `The key is in ${place(ifRemote(key)?.provider.name)}, and the spec wants it in ${place(provider)}.`;
  return { reason: 'ProviderChanged', message };
};

const checks: readonly Check[] = [
  compromisedKey,
  revokedOffline,
  offlineCAExpired,
  withdrawn,
  keyMismatch,
  specDiffers,
  issuerRefDiffers,
  signerDiffers,
  chainBroken,
  notYetValid,
  renewalDue,
  renewalRequested,
  imported,
  // Last, since a key that has to stay is reissued for any other cause, and never for this one.
  providerDiffers,
];

export function causesOf(input: Input): Diagnostic[] {
  const { secret, leaf, key } = input.current;
  const name = `Secret ${input.desired.spec.secretName}`;
  if (!secret) return [outdated('SecretMissing', `${name} does not exist.`)];
  if (input.current.temporary) return [outdated('SecretMissing', `${name} holds only a temporary certificate.`)];
  if (leaf && key) return checks.flatMap((check) => check(input, leaf) ?? []);
  const fault = leaf ? `${whyNoKey(input.current, name)}.` : `tls.crt in ${name} is missing or unreadable.`;
  return [damaged('SecretUnreadable', fault)];
}
