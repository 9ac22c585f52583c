import * as z from 'zod';
import { cel, conditions, duration, labelValue, objectName, templateKey, timestamp } from './fields.ts';
import { keystores } from './keystores.ts';
import { group } from './kinds.ts';
import { offlineStatus } from './offline.ts';
import { probeList } from './probes.ts';

/** Any text, and an editor offers the usual two. */
type IssuerKind = 'Issuer' | 'ClusterIssuer' | (string & {});

export const mostNames = 1000;

const texts = (description: string, most = mostNames): z.ZodOptional<z.ZodArray<z.ZodString>> =>
  z.array(z.string().min(1).max(2048)).max(most).describe(description).optional();

const subject = z.strictObject({
  countries: texts('Countries (C), as two-letter codes.', 100),
  provinces: texts('States or provinces (ST).', 100),
  localities: texts('Cities (L).', 100),
  streetAddresses: texts('Street addresses (STREET).', 100),
  postalCodes: texts('Postal codes.', 100),
  organizations: texts('Organizations (O). Kubernetes reads these as the groups of a client.', 100),
  organizationalUnits: texts('Organizational units (OU).', 100),
  serialNumber: z
    .string()
    .max(64)
    .describe('The serialNumber attribute of the subject, not the serial of the certificate.')
    .optional(),
});

const subtrees = z.strictObject({
  dnsDomains: texts('Domains. "example.com" covers itself and all below it; ".example.com" only what is below.'),
  ipRanges: texts('Address ranges, such as 10.0.0.0/8.'),
  emailAddresses: texts('Mailboxes, or the domains of mailboxes.'),
  uriDomains: texts('Hosts of URIs. A leading dot covers the hosts below.'),
});

const window = z.strictObject({
  cron: z.string().min(1).max(200).describe('When the window opens: minute, hour, day of month, month, day of week.'),
  windowDuration: duration('How long it stays open.', 1),
  timezone: z.string().min(1).max(64).describe('An IANA time zone, such as Europe/Oslo. Default: UTC.').optional(),
});

export const keyType = {
  algorithm: z.enum(['ECDSA', 'RSA', 'Ed25519']).describe('Default: ECDSA, or RSA if size is 2048 or more.').optional(),
  size: z
    .int()
    .describe('In bits. ECDSA: 256 (default), 384 or 521. RSA: 2048 (default) to 8192. Ed25519 ignores it.')
    .optional(),
};

export const keySizeCure = 'Use 256, 384 or 521 for ECDSA, or a multiple of 8 from 2048 to 8192 for RSA.';
export const keySizeRule = cel([
  `!has(self.size) || (has(self.algorithm) && self.algorithm == 'Ed25519') || ` +
    `(self.size in [256, 384, 521] && (!has(self.algorithm) || self.algorithm == 'ECDSA')) || ` +
    `(self.size >= 2048 && self.size <= 8192 && self.size % 8 == 0 && (!has(self.algorithm) || self.algorithm == 'RSA'))`,
  `size does not fit the algorithm. ${keySizeCure}`,
]);

export const usages = [
  ...['signing', 'digital signature', 'content commitment', 'key encipherment', 'key agreement', 'data encipherment'],
  ...['cert sign', 'crl sign', 'encipher only', 'decipher only', 'any', 'server auth', 'client auth', 'code signing'],
  ...['email protection', 's/mime', 'ipsec end system', 'ipsec tunnel', 'ipsec user', 'timestamping', 'ocsp signing'],
  ...['microsoft sgc', 'netscape sgc'],
];

export const certificateFields = {
  secretName: objectName.describe('The Secret, in this namespace, that gets tls.key, tls.crt and ca.crt.'),
  issuerRef: z
    .strictObject({
      name: objectName.describe('The name of the issuer.'),
      kind: (z.string() as z.ZodType<IssuerKind, IssuerKind>)
        .refine((kind) => kind.length <= 63, { error: 'is too long for a kind. Write Issuer or ClusterIssuer.' })
        .describe("Issuer, ClusterIssuer, or an external issuer's kind. Default: Issuer, in this namespace.")
        .optional(),
      group: z
        .string()
        .max(253)
        .describe(
          `The API group of the issuer. Any but ours and cert-manager's is an external issuer's. Default: ${group}.`,
        )
        .optional(),
    })

    .describe('Who signs the certificate.'),
  commonName: z
    .string()
    .max(64)
    .describe("The common name (CN). A CA or self-signed certificate with no subject gets the Certificate's name.")
    .optional(),
  subject: subject.describe('The other attributes of the subject.').optional(),
  literalSubject: z
    .string()
    .max(4096)
    .describe('The whole subject in RFC 4514 form, such as "CN=api,O=Shop", when its order matters.')
    .optional(),
  dnsNames: texts('DNS names. Case, order and repeats do not matter.'),
  ipAddresses: texts('IPv4 and IPv6 addresses.'),
  uris: texts('URIs, such as SPIFFE ids.'),
  emailAddresses: texts('Email addresses.'),
  otherNames: z
    .array(
      z.strictObject({
        oid: z.string().max(200).describe('The type of the name, as a dotted OID.'),
        utf8Value: z.string().min(1).max(2048).describe('Its text.'),
      }),
    )
    .max(mostNames)
    .describe('Names of any other type whose value is text, such as a user principal name.')
    .optional(),
  isCA: z.boolean().describe('Whether the certificate may sign others. Adds the usage "cert sign".').optional(),
  usages: z
    .array(z.enum(usages))
    .max(100)
    .describe(
      'Key usages and extended usages. Default for a leaf: digital signature, server auth, client auth, and key encipherment for RSA. For a CA: digital signature, cert sign, crl sign.',
    )
    .optional(),
  nameConstraints: z
    .strictObject({
      critical: z
        .boolean()
        .describe('Whether a client that does not know name constraints must refuse the CA.')
        .optional(),
      permitted: subtrees
        .describe('Names of a type that is listed here must fall under one of its entries.')
        .optional(),
      excluded: subtrees.describe('No name may fall under these, even if it is permitted.').optional(),
    })
    .describe('Limits the names that this CA can vouch for.')
    .optional(),
  signatureAlgorithm: z
    .enum([
      'SHA256WithRSA',
      'SHA384WithRSA',
      'SHA512WithRSA',
      'ECDSAWithSHA256',
      'ECDSAWithSHA384',
      'ECDSAWithSHA512',
      'PureEd25519',
    ])
    .describe("How it is signed. If this fits the certificate's key but not its CA's, the CA uses the same hash.")
    .optional(),
  duration: duration(
    'The lifetime, such as "90d" (the default) or "1h30m". It ends sooner if its CA does.',
    10,
  ).optional(),
  renewBefore: duration(
    'How long before expiry to renew. Default, also if this is too large for the issued lifetime: about a third of it.',
    1,
  ).optional(),
  renewBeforePercentage: z
    .int()
    .min(1)
    .max(99)
    .describe('renewBefore, as a percentage of the issued lifetime.')
    .optional(),
  renewal: z
    .strictObject({
      policy: z
        .enum(['RenewBefore', 'Disabled'])
        .describe('Disabled lets the certificate expire. Default: RenewBefore.')
        .optional(),
      windows: z
        .array(window)
        .max(20)
        .describe('Renewal waits for one of these, unless the certificate would expire first.')
        .optional(),
    })
    .describe('Whether and when the clock renews it.')
    .optional(),
  rotation: z
    .strictObject({
      stageFor: duration(
        'How long a new root is only trusted, before it signs. Default: a quarter of the time left, an hour at most. Never more than half of the time left.',
      ).optional(),
    })
    .describe('How its root is replaced.')
    .optional(),
  privateKey: z
    .strictObject({
      ...keyType,
      encoding: z
        .enum(['PKCS1', 'PKCS8'])
        .describe('The format of tls.key. Default: PKCS8. A change keeps the key.')
        .optional(),
      rotationPolicy: z
        .enum(['Always', 'Never'])
        .describe('Whether each issue makes a new key. Default: Always.')
        .optional(),
      providerRef: z
        .strictObject({ name: objectName.describe('A KeyProvider in the same namespace.') })
        .describe('For a CA: the key is made in that provider, and never leaves it. A change is a rotation.')
        .optional(),
    })
    .meta({ description: 'The private key.', ...keySizeRule })
    .optional(),
  secretTemplate: z
    .strictObject({
      labels: z.record(templateKey, labelValue).describe('Labels for the Secret.').optional(),
      annotations: z.record(templateKey, z.string()).describe('Annotations for the Secret.').optional(),
    })
    .describe(`Metadata to keep on the Secret. Keys under ${group}/ are reserved.`)
    .optional(),
  keystores: keystores.optional(),
  probes: probeList.optional(),
  additionalOutputFormats: z
    .array(
      z.strictObject({
        type: z
          .enum(['DER', 'CombinedPEM'])
          .describe('DER adds key.der. CombinedPEM adds tls-combined.pem: the key, then the chain.'),
      }),
    )
    .max(10)
    .describe('More keys for the Secret, with the same contents in other forms.')
    .optional(),
  encodeUsagesInRequest: z
    .boolean()
    .describe(
      'Whether a signing request carries the usages. The selfSigned and ca issuers send no request, so they ignore it.',
    )
    .optional(),
  revisionHistoryLimit: z
    .int()
    .min(1)
    .describe('How many CertificateRequests are kept, where an external issuer or an approver needs them. Default: 1.')
    .optional(),
  deletionPolicy: z
    .enum(['Orphan', 'Delete', 'Revoke'])
    .describe(
      'What happens to the Secret when this is deleted. Orphan (default) keeps it. Delete removes it, if Perennial created it. Revoke revokes the certificate first.',
    )
    .optional(),
};

export const cures = {
  literalSubject: 'cannot be combined with commonName or subject. Move them into it, or remove it.',
  renewBefore: 'cannot be combined with renewBeforePercentage. Remove one of them.',
  nameConstraints: 'is only for a CA. Set isCA: true, or remove it.',
  providerRef: 'is only for a CA, since a server needs its key. Set isCA: true, or remove it.',
};

export const certificateSpec = z.strictObject(certificateFields).meta({
  description: 'The certificate that is desired.',
  ...cel(
    [
      '!has(self.literalSubject) || !(has(self.commonName) || has(self.subject))',
      `literalSubject ${cures.literalSubject}`,
    ],
    ['!has(self.renewBefore) || !has(self.renewBeforePercentage)', `renewBefore ${cures.renewBefore}`],
    ['!has(self.nameConstraints) || (has(self.isCA) && self.isCA)', `nameConstraints ${cures.nameConstraints}`],
    [
      '!has(self.privateKey) || !has(self.privateKey.providerRef) || (has(self.isCA) && self.isCA)',
      `privateKey.providerRef ${cures.providerRef}`,
    ],
  ),
});
export type CertificateSpec = z.infer<typeof certificateSpec>;

export const certificateStatus = z
  .object({
    conditions: conditions(
      'Ready, Issuing and Rotating. Served with probes, Revocable with deletionPolicy Revoke, Renewable when the next renewal will fail, and RevokedAll after that request. Under an offline issuer, ImportNeeded, CrlExpiring and Imported when there is something to say.',
    ),
    notBefore: timestamp('When the certificate in the Secret became valid.'),
    notAfter: timestamp('When it expires.'),
    renewalTime: timestamp('When it is renewed. Absent if renewal is disabled.'),
    nextStepTime: timestamp('When the operator has to look at it again, other than to renew it.'),
    revision: z.int().describe('Counts the certificates that the Secret has held, from 1.').optional(),
    serialNumber: z.string().describe('Its serial number, in lower-case hex.').optional(),
    fingerprint: z.string().describe('Its SHA-256, in lower-case hex.').optional(),
    offline: offlineStatus.optional(),
    failedIssuanceAttempts: z.int().describe('Failed attempts since the last success.').optional(),
    lastFailureTime: timestamp('When the last attempt failed.'),
    nextAttemptTime: timestamp('When the next attempt is made.'),
    failedInputs: z
      .string()
      .describe('A hash of what the last attempt had to work with. If that changes, it is retried at once.')
      .optional(),
  })
  .describe('What the Secret holds. It is derived from the Secret, so losing it reissues nothing.');
export type CertificateStatus = z.infer<typeof certificateStatus>;
