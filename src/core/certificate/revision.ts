/** The part of the record that every kind of issuer shares. */
import { isTheirs } from '../../api/cert-manager.ts';
import type { Cert } from '../../pki/cert.ts';
import { keptRequest, summariseWanted } from '../request/summary.ts';
import type { SecretRecord } from '../secret/record.ts';
import { isHandedOver } from '../secret/takeover.ts';
import type { Situation } from './input.ts';

/** For a certificate that takes the place of the last. */
export function nextRevision({ wanted, stored, revision }: Situation, leaf: Cert): SecretRecord {
  return {
    fingerprint: leaf.fingerprint,
    revision: Math.max(stored.lastRecord?.revision ?? 0, revision) + 1,
    issuer: wanted.issuer,
    request: summariseWanted(wanted),
    handled: allHandled({ wanted, stored }),
  };
}

export function allHandled({ wanted, stored }: Pick<Situation, 'wanted' | 'stored'>): SecretRecord['handled'] {
  const handled = { ...stored.lastRecord?.handled, ...wanted.requests };
  return Object.keys(handled).length > 0 ? handled : undefined;
}

/** For a certificate that stays. One that came from elsewhere is recorded as if it had been asked for. */
export function sameRevision(situation: Situation, leaf: Cert): SecretRecord {
  const { wanted, stored, revision } = situation;
  const known = stored.lastRecord?.fingerprint === leaf.fingerprint ? stored.lastRecord : undefined;
  const asked = summariseWanted(wanted);
  const request = isHandedOver(situation, leaf) ? asked : keptRequest(asked, known?.request, leaf);
  if (known)
    return {
      fingerprint: known.fingerprint,
      revision: isTheirs(wanted.metadata.name) ? Math.max(known.revision, revision) : known.revision,
      issuer: known.issuer,
      capped: known.capped,
      received: known.received,
      origin: known.origin,
      advice: known.advice,
      hasty: known.hasty,
      withdrawn: known.withdrawn,
      handled: known.handled,
      request,
    };
  const adopted = nextRevision(situation, leaf);
  return stored.lastRecord
    ? { ...adopted, request, handled: stored.lastRecord.handled, withdrawn: stored.lastRecord.withdrawn }
    : { ...adopted, request, revision: Math.max(revision, 1) };
}
