import { group } from './kinds.ts';

/** On every Secret that Perennial writes. Only these are cached in full. */
export const managedLabel = `${group}/managed`;

export const annotations = {
  // Set by people.
  paused: `${group}/paused`,
  rotation: `${group}/rotation`,
  kubeconfig: `${group}/kubeconfig-server`,
  // Set by Perennial on a Secret.
  holder: `${group}/holder`,
  created: `${group}/created`,
  record: `${group}/record`,
  // Set by Perennial on an Issuer.
  roots: `${group}/roots`,
  // Set by Perennial on what a CertificateTree makes. Unlike an owner reference, it survives a restore.
  tree: `${group}/tree`,
} as const;

/** Each is an annotation on a Certificate, and is acted on once for each value that it takes. */
export const requests = ['renew', 'rotate', 'rotate-now', 'rotate-compromised'] as const;
export type Request = (typeof requests)[number];

export const requestAnnotation = (request: Request): string => `${group}/${request}`;
