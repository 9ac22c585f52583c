import * as z from 'zod';
import { timestamp } from './fields.ts';
import { group } from './kinds.ts';

export const offline = z
  .strictObject({})
  .describe(
    'A person carries each request to a CA that is on no network, with "perennial csr" and "perennial import".',
  );

/** All that the two commands need, so that neither reads a Secret. */
export const offlineStatus = z
  .object({
    request: z.string().describe('The signing request, as PEM, until its answer is in the Secret.').optional(),
    neededBy: timestamp('When its answer is needed. Absent if none is.'),
    root: z.string().describe('The SHA-256 of the root, in lower-case hex. The first import fixes it.').optional(),
    chain: z.string().describe('The certificate that was imported last, and all above it, as PEM.').optional(),
    formerRoots: z.string().describe('Earlier roots that are still trusted, as PEM.').optional(),
    crls: z.string().describe('The imported CRLs as PEM, unless they take more than 16 KiB.').optional(),
    crlNextUpdate: timestamp('When the first of the CRLs of that chain expires.'),
  })
  .describe('Under an offline issuer.');
export type OfflineStatus = z.infer<typeof offlineStatus>;

/** On a Certificate, followed by an id. Each import has its own, so that none takes the place of one that waits. */
export const importPrefix = `${group}/import.`;

/** The value of that annotation, as JSON. Certificates and CRLs are DER in base64. */
export const importValue = z.object({
  certs: z.array(z.string()).optional(),
  crls: z.array(z.string()).optional(),
  newRoot: z.string().optional(),
  /** The operator's answer, in the place of the rest. */
  refused: z.string().optional(),
});

/** An object's annotations may take 256 KiB together. */
export const mostImportBytes = 128 * 1024;
export const mostImportCerts = 32;

export const cannotRevokeOffline =
  'Only the offline CA can revoke it. Do that there, and bring its new CRL with "perennial import".';
