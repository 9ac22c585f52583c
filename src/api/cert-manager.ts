/**
 * cert-manager's kinds. Inside the operator, such an object is one of our own kind whose name ends in `mark`, which no
 * real name can. So one kind of key serves both groups, and two objects of one name stay two.
 */
import { kinds } from './kinds.ts';

export const certManager = 'cert-manager.io';
const apiVersion = `${certManager}/v1`;

export const certManagerKinds = {
  Certificate: { ...kinds.Certificate, apiVersion },
  Issuer: { ...kinds.Issuer, apiVersion },
  ClusterIssuer: { ...kinds.ClusterIssuer, apiVersion },
  CertificateRequest: { apiVersion, kind: 'CertificateRequest', plural: 'certificaterequests', namespaced: true },
} as const;

const mark = `@${certManager}`;

export const isTheirs = (name: string): boolean => name.endsWith(mark);
export const marked = (name: string): string => name + mark;
export const unmarked = (name: string): string => (isTheirs(name) ? name.slice(0, -mark.length) : name);

/** An object as the API server knows it. */
export const realReference = <Kind extends { apiVersion: string }>(
  kind: Kind,
  name: string,
): Kind & { name: string } => ({
  ...kind,
  ...(isTheirs(name) && { apiVersion }),
  name: unmarked(name),
});

/** Where their ClusterIssuers keep their Secrets, unless the operator is told otherwise. */
export const certManagerHome = 'cert-manager';
