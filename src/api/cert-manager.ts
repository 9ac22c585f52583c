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
