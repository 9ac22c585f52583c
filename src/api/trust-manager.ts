/** trust-manager's kind. */
import { kinds } from './kinds.ts';

export const trustManager = 'trust.cert-manager.io';
export const trustBundleKind = { ...kinds.Bundle, apiVersion: `${trustManager}/v1alpha1` } as const;

/** Where the sources of its Bundles are, and its Lease, unless the operator is told otherwise. */
export const trustManagerHome = 'cert-manager';

/** On each target: the name of its Bundle, and a hash of what it holds. */
export const trustLabel = `${trustManager}/bundle`;
export const trustHashNote = `${trustManager}/hash`;
