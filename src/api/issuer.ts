import * as z from 'zod';
import { acme } from './acme.ts';
import { cel, conditions, objectName, timestamp } from './fields.ts';
import { offline } from './offline.ts';
import { podCertificates } from './pod-certificates.ts';
import { policy } from './policy.ts';
import { cfssl, vault } from './private-cas.ts';
import { custom } from './server-fields.ts';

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
  acme: acme.optional(),
  vault: vault.optional(),
  cfssl: cfssl.optional(),
  offline: offline.optional(),
  custom: custom('An issuer').optional(),
};

export type IssuerType = keyof typeof issuerTypes;
export const issuerTypeNames = Object.keys(issuerTypes) as IssuerType[];

const exactlyOne = `must have exactly one of ${issuerTypeNames.join(', ')}. For a root, write "selfSigned: {}", or "offline: {}" for one in a safe.`;

const noRoots =
  'is not for selfSigned or offline, where each certificate has a root of its own, or for acme, which does not tell its roots. Remove it, or set it on a ca issuer below.';

const onlyOwnCA = 'is only for a ca issuer. Have the other issuer sign an intermediate, and sign for Pods with that.';

export const issuerSpec = z
  .strictObject({
    ...issuerTypes,
    policy: policy.optional(),
    podCertificates: podCertificates.optional(),
    trustSecretName: objectName
      .describe("A Secret to keep with the issuer's roots in ca.crt, the CRLs of a ca issuer in ca.crl, and no key.")
      .optional(),
  })
  .refine((spec) => issuerTypeNames.filter((type) => spec[type]).length === 1, {
    error: exactlyOne,
    when: ({ issues }) => issues.length === 0,
  })
  .refine((spec) => !spec.trustSecretName || !(spec.selfSigned ?? spec.acme ?? spec.offline), {
    error: noRoots,
    path: ['trustSecretName'],
  })
  .refine((spec) => !spec.podCertificates || spec.ca, { error: onlyOwnCA, path: ['podCertificates'] })
  .meta({
    description: 'How certificates are signed.',
    ...cel(
      [`[${issuerTypeNames.map((type) => `has(self.${type})`).join(', ')}].exists_one(set, set)`, exactlyOne],
      [
        '!has(self.trustSecretName) || !(has(self.selfSigned) || has(self.acme) || has(self.offline))',
        `trustSecretName ${noRoots}`,
      ],
      ['!has(self.podCertificates) || has(self.ca)', `podCertificates ${onlyOwnCA}`],
    ),
  });
export type IssuerSpec = z.infer<typeof issuerSpec>;

export const issuerStatus = z
  .object({
    conditions: conditions(
      'Ready, Expiring for a CA, Published with a trustSecretName, and SignsPods and Exclusive with podCertificates. Anchored, Recorded, RevocationsFilling and Spreading only when there is something to say.',
    ),
    notAfter: timestamp('When the CA, or one above it, expires.'),
    nextStepTime: timestamp('When the operator has to have looked at it again.'),
    acme: z
      .object({ uri: z.string().describe('The URL of the account.').optional() })
      .describe('For an acme issuer.')
      .optional(),
    failedAttempts: z.int().describe('Failed attempts to use the server since the last success.').optional(),
    nextAttemptTime: timestamp('When the next attempt is made.'),
    failedInputs: z
      .string()
      .describe('A hash of what the last attempt had to work with. If that changes, it is retried at once.')
      .optional(),
  })
  .describe('Whether the issuer can sign.');
export type IssuerStatus = z.infer<typeof issuerStatus>;
