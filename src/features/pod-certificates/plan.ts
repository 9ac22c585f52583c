/** What a Pod is given, why it is refused, and when it has to wait. */
import { annotations } from '../../api/annotations.ts';
import { podDuration, shortestForPods, type PodCertificates } from '../../api/pod-certificates.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { floorToSecond, iso, minute, second } from '../../api/time.ts';
import type { Authority } from '../../core/ca/authority.ts';
import type { SigningRequest } from '../../issuance/issuance.ts';
import { certsToPem, type Cert } from '../../pki/cert.ts';
import { expect, inside, only, sequence } from '../../pki/der.ts';
import { extendedUsages } from '../../pki/extensions.ts';
import type { Name } from '../../pki/names.ts';
import { readPublicKey, type PublicKey } from '../../pki/public-key.ts';
import type { Fields, Resource } from '../../runtime/store.ts';

/** The API server has checked all of it, and that the kubelet holds the key, except for the annotations. */
export interface PodRequest extends Resource {
  spec: {
    signerName: string;
    serviceAccountName: string;
    maxExpirationSeconds?: number;
    /** Until v1. */
    pkixPublicKey?: string | null;
    /** From Kubernetes 1.36. */
    stubPKCS10Request?: string | null;
    unverifiedUserAnnotations?: Record<string, string>;
  };
}

export interface Remark {
  reason: string;
  message: string;
}

/** A kubelet refreshes its volumes about once a minute. */
export const kubeletDelay = 2 * minute;

/** Nothing but the key is taken from a signing request. */
function keyIn({ pkixPublicKey, stubPKCS10Request }: PodRequest['spec']): PublicKey | undefined {
  try {
    if (!stubPKCS10Request) return readPublicKey(Buffer.from(pkixPublicKey ?? '', 'base64'));
    const [body] = inside(only(Buffer.from(stubPKCS10Request, 'base64')));
    return readPublicKey(expect(inside(body)[2]).whole);
  } catch {
    return undefined;
  }
}

export const bothEnds: string[] = [extendedUsages['server auth'], extendedUsages['client auth']];

/** An X.509-SVID has one URI, and needs no subject. */
export const identityOf = (
  trustDomain: string,
  namespace: string,
  account: string,
): { subject: Buffer; names: Name[]; isCA: false } => ({
  subject: sequence(),
  names: [{ type: 'uri', value: `spiffe://${trustDomain}/ns/${namespace}/sa/${account}` }],
  isCA: false,
});

/** Or why it is denied. A kubelet never asks again after that, so whatever may pass by itself is no reason. */
export function readPodRequest(
  { metadata: { namespace = '' }, spec }: PodRequest,
  issuer: string,
  settings: PodCertificates | undefined,
): SigningRequest | Remark {
  const deny = (reason: string, why: string): Remark => ({ reason, message: `${why}, and make the Pod anew.` });
  if (!settings)
    return deny('NotAPodSigner', `ClusterIssuer ${issuer} does not sign for Pods. Set spec.podCertificates`);
  if (settings.namespaces?.includes(namespace) === false)
    return deny(
      'NamespaceNotServed',
      `ClusterIssuer ${issuer} does not serve the namespace ${namespace}. Add it to spec.podCertificates.namespaces`,
    );
  const [note] = Object.keys(spec.unverifiedUserAnnotations ?? {});
  if (note !== undefined)
    return deny(
      'InvalidUnverifiedUserAnnotations',
      `This signer takes no annotations, and got ${JSON.stringify(note)}. Remove userAnnotations from the volume`,
    );
  const publicKey = keyIn(spec);
  if (!publicKey?.type || (publicKey.type.algorithm === 'RSA' && publicKey.type.size < 2048))
    return deny(
      'UnsupportedKeyType',
      "The key is not supported. Set the volume's keyType to ECDSAP256, ECDSAP384, ECDSAP521, ED25519, RSA3072 or RSA4096",
    );
  return {
    template: {
      ...identityOf(settings.trustDomain, namespace, spec.serviceAccountName),
      publicKey,
      keyUsages: publicKey.type.algorithm === 'RSA' ? ['digital signature', 'key encipherment'] : ['digital signature'],
      extendedUsages: bothEnds,
    },
    duration: floorToSecond(Math.min(podDuration(settings), (spec.maxExpirationSeconds ?? 86_400) * second)),
    from: Buffer.from(spec.stubPKCS10Request ?? '', 'base64'),
    forPod: true,
  };
}

/** From when the CA can give no certificate that the API server takes. */
export const lastSigning = ({ notAfter }: Authority): number => notAfter - shortestForPods;

/** Why a CA signs for no Pod at present. `published` tells when its root went into the ClusterTrustBundle. */
export function holdOn(authority: Authority, published: () => number, now: number): Diagnostic | undefined {
  const { notAfter, replacement, immediate } = authority;
  if (now >= lastSigning(authority))
    return warning(
      'IssuerExpiring',
      `The CA ends at ${iso(notAfter)}, and a Pod's certificate has to last an hour. Renew or replace it, well over an hour before its end.`,
    );
  if (!replacement || immediate) return undefined;
  // No cross certificate leads to a replaced root, so every Pod would refuse what the new one signs.
  const publishedAt = published();
  if (publishedAt === Infinity)
    return {
      reason: 'Staged',
      message: 'The CA was replaced. Pods wait for its ClusterTrustBundle to hold the new root.',
    };
  const until = Math.max(replacement.since, publishedAt) + Math.min(replacement.stageFor ?? Infinity, kubeletDelay);
  const message = `The CA was replaced. Pods wait until ${iso(until)}, so that kubelets have the new root first. To skip that, annotate the issuer with ${annotations.rotation}: immediate.`;
  return now < until ? { reason: 'Staged', message, until } : undefined;
}

export const answer = (type: 'Issued' | 'Denied', { reason, message }: Remark, now: number): Fields => ({
  conditions: [{ type, status: 'True', reason, message, lastTransitionTime: iso(now) }],
});

export function issuedStatus(leaf: Cert, chain: Cert[], now: number): Fields {
  const { notBefore, notAfter, names } = leaf;
  return {
    ...answer('Issued', { reason: 'Issued', message: `For ${names[0]?.value ?? ''}.` }, now),
    certificateChain: certsToPem([leaf, ...chain]),
    notBefore: iso(notBefore),
    beginRefreshAt: iso(notAfter - (notAfter - notBefore) / 3),
    notAfter: iso(notAfter),
  };
}
