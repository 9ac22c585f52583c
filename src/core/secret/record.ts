/**
 * What a Secret's certificates cannot say for themselves. It is JSON in one annotation, and so changes in the same
 * write as they do. This is a stored format: a field may be added, but none may change its meaning.
 */
import * as z from 'zod';
import { annotations } from '../../api/annotations.ts';
import { recent } from '../../pki/recent.ts';
import type { Resource } from '../../runtime/store.ts';
import { compromisedKeys } from '../ca/compromise.ts';

const strings = z.record(z.string(), z.string().optional());

/** What it takes to revoke a certificate that has left the Secret. */
const note = z.object({
  serial: z.string().regex(/^[0-9a-f]{1,64}$/),
  /** When it expires. */
  until: z.number().min(0).max(Date.UTC(10_000, 0)),
  issuer: z.string(),
  revision: z.int().optional(),
  /** A hash of the CA's name and key, or of the server's URL. */
  signer: z.string().optional(),
  /** For one from a server: the start of its fingerprint, and while there is room, itself in base64. */
  print: z.string().optional(),
  der: z.string().optional(),
  /** Whoever can write the Secret can write this, but not its MAC. */
  mac: z.string().optional(),
});
export type Note = z.infer<typeof note>;

const record = z.object({
  /** The certificate that this describes. If tls.crt holds another, the certificate is believed and this is not. */
  fingerprint: z.string(),
  revision: z.int(),
  issuer: z.string(),
  request: strings,
  /** Its CA ended sooner than the lifetime that was asked for. */
  capped: z.boolean().optional(),
  /** The value of each request annotation that has been acted on. */
  handled: strings.optional(),
  /** A hash of the certificate files as they were written. */
  digest: z.string().optional(),
  /** The optional labels, annotations and data keys that we put there, and so may take away. */
  placed: z.partialRecord(z.enum(['labels', 'annotations', 'data']), z.array(z.string())).optional(),

  /** For one that cert-manager wrote: a hash of the issuer's CA at the takeover. Its files stay until that changes. */
  inherited: z.string().optional(),
  /** For each keystore file: a tag of its bytes and of what it was made from. For a format: whose aliases it has, if not ours. */
  keystores: strings.optional(),

  /** For one from a server: when it arrived. Its `notBefore` may lie long before that. */
  received: z.number().optional(),
  /** For one from a server whose roots are not known: a hash of that server's URL, and one of the chain. */
  origin: z.string().optional(),
  chain: z.string().optional(),
  /** For an imported one: when a CA above it ends, if that is sooner than it does. */
  ends: z.number().optional(),
  /** When its CA wants it renewed, if that is sooner than it would be. */
  advice: z.object({ at: z.number(), explanation: z.string().optional() }).optional(),
  /** The one before it was replaced at the CA's wish, almost as soon as it was issued. */
  hasty: z.boolean().optional(),
  /** Someone asked for this certificate to be revoked, so it and its key must go. */
  withdrawn: z.object({ fingerprint: z.string(), revoked: z.boolean().optional() }).optional(),

  /** This certificate, and the earlier ones that are neither expired nor revoked, newest first. */
  signed: note.optional().catch(undefined),
  earlier: z.array(note).optional().catch(undefined),
  /** Until then, there may be earlier ones that are not noted. */
  unnoted: z.number().min(0).max(Date.UTC(10_000, 0)).optional().catch(undefined),
  /** What came of the last request to revoke them all. */
  revokedAll: z.object({ all: z.boolean().optional(), message: z.string() }).optional(),

  /** For a CA: names the line of roots above it, which lasts through rotations. */
  lineage: z.string().optional(),
  /** For a CA: changes whenever its root is declared compromised. */
  purge: z.string().optional(),
  /** For a CA: counts up when its certificates change, so that its issuers can tell a backup. */
  edition: z.int().optional(),
  /** The keys that must not come back: those that were revoked or declared compromised, here or in a CA above. */
  compromised: compromisedKeys,
  /** For a CA: its root took the place of others without a rotation. They are named by the start of their fingerprints. */
  replaced: z
    .object({
      since: z.number(),
      roots: z.array(z.string()).optional(),
      stageFor: z.number().optional(),
      /** The root had itself been replaced, and was put back. */
      back: z.boolean().optional(),
      /** Some Secret above has yet to get the new root. */
      spreading: z.boolean().optional(),
    })
    .optional(),
  /** For a CA: how many of the roots in ca.crt are newer than the first. */
  newer: z.int().optional(),

  /** For a root: the longest duration that it has signed for, which is written before the signing. */
  longest: z.number().optional(),
  /** For a self-signed certificate: it came from elsewhere, so a root may have signed anything. */
  adopted: z.boolean().optional(),
  /** For a self-signed certificate: the one in next.crt. */
  staged: z
    .object({
      fingerprint: z.string(),
      since: z.number(),
      issuer: z.string(),
      request: strings,
      requested: z.boolean().optional(),
    })
    .optional(),
  /** The other roots in ca.crt, newest first, each with the time at which it retires. */
  former: z.array(z.object({ fingerprint: z.string(), until: z.number() })).optional(),
  /** A hash of the further roots that came with an adopted CA, if they are many. Each stays until it expires. */
  brought: z.string().optional(),
  /** What cross.crt holds, newest first. No copy of a Secret needs one after `until`. */
  crosses: z.array(z.object({ fingerprint: z.string(), until: z.number() })).optional(),
});

export type SecretRecord = z.infer<typeof record>;

export function readJson<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  try {
    return text === undefined ? undefined : schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

const recordIn = recent(64, (text: string | undefined) => readJson(record, text));
export const readRecord = (secret: Resource | undefined): SecretRecord | undefined =>
  recordIn(secret?.metadata.annotations?.[annotations.record]);

/** In a fixed order of fields, so that the same record is always the same text. */
export const stableJson = (value: object): string =>
  JSON.stringify(value, (_, field: unknown) => {
    if (Array.isArray(field)) return field.length > 0 ? (field as unknown[]) : undefined;
    if (typeof field !== 'object' || field === null) return field === false ? undefined : field;
    return Object.fromEntries(Object.entries(field).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
