import * as z from 'zod';
import { cel, conditions, objectName, timestamp } from './fields.ts';

const urls = (description: string): z.ZodOptional<z.ZodArray<z.ZodString>> =>
  z
    .array(
      z
        .string()
        .max(2048)
        .regex(/^[A-Za-z][A-Za-z0-9+.-]*:[!-~]+$/, {
          error: 'is not a URL. Write it in full, in ASCII, as in "http://ca.example/ca.crl".',
        }),
    )
    .max(20)
    .describe(description)
    .optional();

const crlDistributionPoints = urls('Where clients find the CRL. Goes into each certificate from its next issue.');

const issuerTypes = {
  selfSigned: z
    .strictObject({ crlDistributionPoints })
    .describe('Each certificate signs itself. Use it for a root.')
    .optional(),
  ca: z
    .strictObject({
      secretName: objectName.describe(
        "The Secret with the CA's tls.crt and tls.key, and its root in ca.crt. For a ClusterIssuer, it is in the operator's --cluster-resource-namespace.",
      ),
      crlDistributionPoints,
      ocspServers: urls('OCSP responders. Goes into each certificate from its next issue.'),
      issuingCertificateURLs: urls(
        "Where clients find the CA's certificate. Goes into each certificate from its next issue.",
      ),
    })
    .describe('A CA in a Secret signs: one that a Certificate keeps, or one that you bring.')
    .optional(),
};

export type IssuerType = keyof typeof issuerTypes;
export const issuerTypeNames = Object.keys(issuerTypes) as IssuerType[];

const exactlyOne = `must have exactly one of ${issuerTypeNames.join(', ')}. For a root, write "selfSigned: {}".`;

export const issuerSpec = z
  .strictObject(issuerTypes)
  .refine((spec) => issuerTypeNames.filter((type) => spec[type]).length === 1, {
    error: exactlyOne,
    when: ({ issues }) => issues.length === 0,
  })
  .meta({
    description: 'How certificates are signed.',
    ...cel([`[${issuerTypeNames.map((type) => `has(self.${type})`).join(', ')}].exists_one(set, set)`, exactlyOne]),
  });
export type IssuerSpec = z.infer<typeof issuerSpec>;

export const issuerStatus = z
  .object({
    conditions: conditions('Ready, and Expiring for a CA.'),
    notAfter: timestamp('When the CA, or one above it, expires.'),
  })
  .describe('Whether the issuer can sign.');
export type IssuerStatus = z.infer<typeof issuerStatus>;
