/** A Certificate's claim to its Secret. */
import { warning, type Diagnostic } from '../../api/reasons.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import type { Input } from '../../core/certificate/input.ts';
import { issuerRefOf, secretKeyOf, type Certificate } from '../../core/references.ts';
import { readDesired } from '../../core/request/desired.ts';
import type { Rival } from '../../core/secret/claim.ts';
import { askGuard } from './write.ts';

/** Whether the CA that would sign a Certificate is, or hangs from, the one in its own Secret. */
function signsItself(cluster: Cluster, certificate: Certificate): boolean {
  const seen = new Set<Certificate>();
  for (let below: Certificate | undefined = certificate; below && !seen.has(below);) {
    seen.add(below);
    const caKey = cluster.caSecretOf(cluster.issuers.get(issuerRefOf(below)));
    if (caKey === secretKeyOf(certificate)) return true;
    if (!certificate.spec?.isCA) return false;
    below = cluster.holding(cluster.secrets.cached(caKey ?? ''));
  }
  return false;
}

export const certificatesNaming = (cluster: Cluster, secretKey: string): Rival[] => [
  ...cluster
    .writing(secretKey, true)
    .map((claimant) => ({ claimant, able: () => true, incumbent: true, untouchable: true })),
  ...cluster.writing(secretKey).map((claimant) => ({
    claimant,
    able: () =>
      !claimant.metadata.deletionTimestamp && !readDesired(claimant).problems && !signsItself(cluster, claimant),
    incumbent: claimant.status?.revision !== undefined,
  })),
];

/** Why it may not touch its Secret at all. */
export function refuseSecret(cluster: Cluster, claimant: Certificate, input: Input): Diagnostic | undefined {
  const { desired, current } = input;
  const [name, secretKey] = [desired.spec.secretName, secretKeyOf(claimant)];
  const signs = cluster.signingWith(secretKey).length > 0;
  if (signs && signsItself(cluster, claimant)) {
    const message = `spec.secretName "${name}" holds the CA that ${desired.issuer} depends on, so the certificate would overwrite its own signer. Choose another secretName, or another issuerRef.`;
    return warning('IssuerCycle', message);
  }
  const claim = { name, secret: current.secret, claimant, cure: 'Choose another secretName', tls: true };
  return cluster.refusal(secretKey, { ...claim, adoptsCA: desired.isCA && signs }) ?? askGuard(cluster, input);
}
