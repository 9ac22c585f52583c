/** An issuer does not sign with a Secret that has been damaged, stripped or restored, until its Certificate has seen to it. */
import type { Diagnostic, Reason } from '../api/reasons.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { isAbout, isBehind, type RootMemory } from '../core/ca/memory.ts';
import { renewalDisabled } from '../core/certificate/schedule.ts';
import { issuerRefOf, type Certificate } from '../core/references.ts';
import { readDesired } from '../core/request/desired.ts';
import type { Current } from '../core/secret/current.ts';
import { conditionOf } from '../core/status/conditions.ts';
import { keyOf } from '../runtime/store.ts';

/** With one of these, the Certificate will write nothing until a person acts. */
const stuck: Reason[] = [
  ...([
    'SecretHoldsCA',
    'SecretConflict',
    'SecretTypeWrong',
    'SecretImmutable',
    'SecretUnreadable',
    'IssuerCycle',
  ] as const),
  ...(['CAKeyUnreadable', 'KeyPolicyConflict'] as const),
  ...(['WriteRefused', 'TooLarge', 'WriteAltered', 'PolicyDenied', 'RequestRefused', 'IssuerNotFound'] as const),
];

function isStuck(certificate: Certificate): boolean {
  const desired = readDesired(certificate).value;
  const reason = conditionOf(certificate, 'Issuing')?.reason;
  return !desired || desired.paused || !!certificate.metadata.deletionTimestamp || stuck.some((one) => one === reason);
}

export function willRenew(certificate: Certificate): boolean {
  const desired = readDesired(certificate).value;
  return !!desired && !renewalDisabled(desired) && !isStuck(certificate) && !conditionOf(certificate, 'Renewable');
}

export function willRepair(cluster: Cluster, certificate: Certificate): boolean {
  const reason = conditionOf(certificate, 'Issuing')?.reason;
  if (isStuck(certificate)) return false;
  // A CA above it may be waiting for a repair of its own. Anything else may be down for long.
  const above = cluster.caSecretOf(cluster.issuers.get(issuerRefOf(certificate)));
  return reason !== 'IssuerNotReady' || cluster.writing(above ?? '').length > 0;
}

/** Passing on what it holds would take roots away from every Secret below, and with them the copies to repair it from. */
export function awaitedRepair(
  cluster: Cluster,
  key: string,
  current: Current,
  seen: RootMemory | undefined,
  now: number,
): Diagnostic | undefined {
  const behind = seen !== undefined && isAbout(seen, key) && isBehind(current, seen, now);
  const keeper = (behind || current.altered) && cluster.writing(key).find((one) => willRepair(cluster, one));
  if (!keeper) return undefined;
  const message = `Secret ${key} was changed by someone else. Waiting for Certificate ${keyOf(keeper.metadata)} to repair it.`;
  return { reason: 'CADamaged', message };
}
