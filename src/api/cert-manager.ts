/** cert-manager's kinds. */
import { kinds } from './kinds.ts';

export const certManager = 'cert-manager.io';
const apiVersion = `${certManager}/v1`;

export const certManagerKinds = {
  Certificate: { ...kinds.Certificate, apiVersion },
  Issuer: { ...kinds.Issuer, apiVersion },
  ClusterIssuer: { ...kinds.ClusterIssuer, apiVersion },
  CertificateRequest: { apiVersion, kind: 'CertificateRequest', plural: 'certificaterequests', namespaced: true },
} as const;

/** Where their ClusterIssuers keep their Secrets, unless the operator is told otherwise. */
export const certManagerHome = 'cert-manager';

/** Kubernetes' own, which names an issuer of cert-manager's in its `signerName`. */
export const csrKind = {
  apiVersion: 'certificates.k8s.io/v1',
  kind: 'CertificateSigningRequest',
  plural: 'certificatesigningrequests',
  namespaced: false,
} as const;

/** On the chart's webhook configurations. Its value is the operator's `--cluster-resource-namespace`. */
export const webhookLabel = 'perennial.dev/webhook';
