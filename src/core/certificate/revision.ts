/** The part of the record that every kind of issuer shares. */
import { revokesAll } from '../../api/annotations.ts';
import type { Cert } from '../../pki/cert.ts';
import { isKeyOf } from '../../pki/chain.ts';
import { surelyPast } from '../../runtime/time.ts';
import { asCompromised, mergeCompromised } from '../ca/compromise.ts';
import { keptRequest, summariseDesired } from '../request/summary.ts';
import { notesFor } from '../revocation/earlier.ts';
import type { SecretRecord } from '../secret/record.ts';
import { isHandedOver } from '../secret/takeover.ts';
import { isWithdrawn } from './checks.ts';
import type { Input } from './input.ts';
import { isCondemned } from './key-choice.ts';

/** For a certificate that takes the place of the last. */
export function nextRevision(input: Input, leaf: Cert): SecretRecord {
  const { desired, current, revision } = input;
  const condemned =
    current.leaf && (input.revoked || (!isKeyOf(current.leaf, leaf) && isCondemned(input))) ? [current.leaf] : [];
  return {
    compromised: mergeCompromised([current.lastRecord?.compromised, asCompromised(condemned)], surelyPast(input)),
    fingerprint: leaf.fingerprint,
    revision: Math.max(current.lastRecord?.revision ?? 0, revision) + 1,
    issuer: desired.issuer,
    request: summariseDesired(desired),
    handled: allHandled({ desired, current }),
    ...notesFor(input, leaf),
    revokedAll: isWithdrawn(input) ? current.lastRecord?.revokedAll : undefined,
  };
}

export function allHandled({ desired, current }: Pick<Input, 'desired' | 'current'>): SecretRecord['handled'] {
  const { lastRecord } = current;
  // Earlier certificates do not go with a new one, so a request to revoke them stays open until it has been acted on.
  const open = lastRecord && revokesAll(desired.requests.revoke) && { revoke: lastRecord.handled?.revoke };
  const handled = { ...lastRecord?.handled, ...desired.requests, ...open };
  return Object.keys(handled).length > 0 ? handled : undefined;
}

/** For a certificate that stays. One that came from elsewhere is recorded as if it had been asked for. */
export function sameRevision(input: Input, leaf: Cert): SecretRecord {
  const { desired, current, revision } = input;
  const known = current.lastRecord?.fingerprint === leaf.fingerprint ? current.lastRecord : undefined;
  const asked = summariseDesired(desired);
  const request = isHandedOver(input, leaf) ? asked : keptRequest(asked, known?.request, leaf);
  if (known)
    return {
      fingerprint: known.fingerprint,
      revision: desired.dialect.shared ? Math.max(known.revision, revision) : known.revision,
      issuer: known.issuer,
      capped: known.capped,
      received: known.received,
      origin: known.origin,
      advice: known.advice,
      hasty: known.hasty,
      withdrawn: known.withdrawn,
      compromised: known.compromised,
      handled: known.handled,
      signed: known.signed,
      earlier: known.earlier,
      unnoted: known.unnoted,
      revokedAll: known.revokedAll,
      request,
    };
  const adopted = nextRevision(input, leaf);
  return current.lastRecord
    ? { ...adopted, request, handled: current.lastRecord.handled, withdrawn: current.lastRecord.withdrawn }
    : { ...adopted, request, revision: Math.max(revision, 1) };
}
