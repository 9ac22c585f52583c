import * as z from 'zod';
import { usages } from './certificate.ts';
import { duration, namespaceName } from './fields.ts';

const patterns = (description: string, entry = z.string().min(1).max(2048)): z.ZodOptional<z.ZodArray<z.ZodString>> =>
  z.array(entry).max(1000).describe(description).optional();

export const policy = z
  .strictObject({
    namespaces: z.array(namespaceName).max(1000).describe('Who may ask. Default: every namespace.').optional(),
    dnsNames: patterns(
      'The DNS names and common names that it signs. "*" is one label, and "$(namespace)" the namespace that asks.',
    ),
    commonNames: patterns('Common names beside those. "*" is a run of letters, digits, "-", "_", "." and "~".'),
    uris: patterns('URIs, as patterns like those of commonNames.'),
    emailAddresses: patterns('Email addresses, as such patterns.'),
    ipRanges: patterns(
      'IP addresses, as ranges such as 10.0.0.0/8.',
      z
        .string()
        .max(64)
        .regex(/^[0-9A-Fa-f:.]+\/[0-9]{1,3}$/, { error: 'is not an address range. Write it as "10.0.0.0/8".' }),
    ),
    otherNames: patterns('Other names, each as OID=PATTERN.'),
    organizations: patterns('Organizations (O), as patterns. Kubernetes reads these as the groups of a client.'),
    subjectAttributes: patterns('The rest of a subject, each as TYPE=PATTERN, such as "OU=*" or "C=NO".'),
    usages: z
      .array(z.enum(usages))
      .min(1)
      .max(100)
      .describe(
        'The usages that it signs, default ones included. Default: all but "ocsp signing" and "any", and without allowCA, "cert sign" and "crl sign".',
      )
      .optional(),
    keys: z
      .array(
        z.strictObject({
          algorithm: z.enum(['ECDSA', 'RSA', 'Ed25519']).describe('An algorithm that is allowed.'),
          minSize: z.int().min(1).max(8192).describe('Its least size, in bits. Ed25519 ignores it.').optional(),
        }),
      )
      .min(1)
      .max(10)
      .describe('The keys that it signs for. Default: every key.')
      .optional(),
    allowCA: z.boolean().describe('Whether it signs CAs. Nothing in this policy binds what they sign.').optional(),
    maxDuration: duration('The longest lifetime that may be asked for.', 10).optional(),
  })
  .describe('Limits what it signs. It denies every name, subject attribute and CA that it does not allow.');
export type Policy = z.infer<typeof policy>;
