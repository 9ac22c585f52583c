/**
 * What an issuer remembers of its CA, in an annotation. It is the second witness to the CA's Secret: when that is
 * replaced, stripped or restored, this says what was trusted. It is a stored format: a field may be added, but none may
 * change its meaning.
 */
import * as z from 'zod';
import { annotations } from '../../api/annotations.ts';
import { certFromBase64, distinctCerts, type Cert } from '../../pki/cert.ts';
import { isSelfSigned, sameSigner } from '../../pki/chain.ts';
import { recent } from '../../pki/recent.ts';
import type { Resource } from '../../runtime/store.ts';
import type { Current } from '../secret/current.ts';
import { readJson } from '../secret/record.ts';
import { compromisedKeys, isCompromised } from './compromise.ts';

/** Certificates are DER in base64. Those that do not fit are `sha256:FINGERPRINT`, and their bytes are found elsewhere. */
const memory = z.object({
  /** What the CA's Secret gave when it was last read, the anchor first. */
  roots: z.array(z.string()),
  /** Its owner brought more roots than are listed. */
  partial: z.boolean().optional(),
  crosses: z.array(z.string()).optional(),
  /** The issuer and the Secret that this is about. A copy of the issuer has the annotation too. */
  of: z.string().optional(),
  secret: z.string().optional(),

  /** From the Secret's record. `edition` is absent if it has none, and `answered` is a hash of its last `--compromised`. */
  lineage: z.string().optional(),
  purge: z.string().optional(),
  edition: z.int().optional(),
  answered: z.string().optional(),
  compromised: compromisedKeys,
  /** When the other roots retire, by the start of their fingerprints. */
  retires: z.record(z.string(), z.number()).optional(),

  /** The longest duration signed under the anchor, and whether that is known to cover all that its key has signed. */
  longest: z.number().optional(),
  counted: z.boolean().optional(),
  /** It signs with a root's own key, from a Secret that no Certificate keeps. That may be a copy of one that is kept. */
  unkept: z.boolean().optional(),

  /** Roots that were replaced, newest first, each with the time at which it retires. */
  former: z.array(z.object({ root: z.string(), until: z.number() })).optional(),
  /** When the last replacement was seen, and whether every Secret below has held the new root since. */
  since: z.number().optional(),
  spread: z.boolean().optional(),
  /** For a server that names one CA and signs for us with another: a hash of what it names, and the other with its chain. */
  instead: z.object({ of: z.string(), chain: z.array(z.string()) }).optional(),
});

export type RootMemory = z.infer<typeof memory>;

export const readRootMemory = recent(64, (text: string | undefined) => readJson(memory, text));
export const memoryOf = (issuer: Resource | undefined): RootMemory | undefined =>
  readRootMemory(issuer?.metadata.annotations?.[annotations.roots]);

export const certsOf = (texts: string[]): Cert[] => texts.flatMap((text) => certFromBase64(text) ?? []);
export const textOf = ({ der }: Cert): string => der.toString('base64');

const named = 'sha256:';
export const fingerprintIn = (text: string): string =>
  text.startsWith(named) ? text.slice(named.length) : (certFromBase64(text)?.fingerprint ?? '');
export const shortPrint = (fingerprint: string): string => fingerprint.slice(0, 16);

/** All annotations of an object share 256 KiB. */
const room = 32 * 1024;

/** Gives a function that spells certificates out for as long as there is room. */
export function packer(): (fingerprint: string, cert: Cert | undefined) => string {
  let left = room;
  return (fingerprint, cert) => {
    const text = cert && textOf(cert);
    if (!text || text.length > left) return named + fingerprint;
    left -= text.length;
    return text;
  };
}

export type Find = (fingerprint: string) => Cert | undefined;

export const unpack = (text: string | undefined, find: Find): Cert | undefined =>
  text?.startsWith(named) ? find(fingerprintIn(text)) : certFromBase64(text ?? '');

/** Every root that it names, the anchor first. */
export const rootTexts = ({ roots, former = [] }: RootMemory): string[] => [
  ...roots,
  ...former.map(({ root }) => root),
];

/** The roots that Secrets below were last given, for when the CA cannot be read. Nothing, unless it has them all. */
export function rememberedRoots(issuer: Resource): Cert[] | undefined {
  const known = memoryOf(issuer);
  const texts = known && !known.partial ? rootTexts(known) : [];
  return texts.length > 0 && certsOf(texts).length === texts.length ? distinctCerts(certsOf(texts)) : undefined;
}

/** Earlier versions marked a root that came from elsewhere with `@` and a hash. */
export const lineOf = (lineage: string | undefined): string | undefined => lineage?.replace(/@[0-9a-f]{8}$/, '');

/** Whether it is of this Secret, and not of one that the issuer named before. */
export const isAbout = ({ secret, lineage }: RootMemory, secretKey: string | undefined): boolean =>
  secretKey !== undefined && (secret ?? lineOf(lineage)) === secretKey;

export const editionIn = ({ edition, lineage }: RootMemory): number | undefined =>
  edition ?? (lineage === undefined ? undefined : 0);

/** Whether the Secret has lost something that the issuer saw in it: it was deleted, stripped, or restored from a backup. */
export function isBehind({ record, leaf, roots }: Current, seen: RootMemory, now: number): boolean {
  const edition = editionIn(seen);
  if (edition === undefined) return false;
  if (!record || !leaf || (record.edition ?? 0) < edition) return true;
  // A root that was made anew while the issuer was away has counted its editions from the start.
  const anchor = certFromBase64(seen.roots[0] ?? '');
  const stands = anchor && now < anchor.notAfter && !isCompromised(record.compromised, anchor);
  const isSameLine = lineOf(seen.lineage) === lineOf(record.lineage) && seen.purge === record.purge;
  if (!stands || !isSameLine || !isSelfSigned(leaf) || !isSelfSigned(anchor)) return false;
  return ![leaf, ...roots].some((root) => sameSigner(root, anchor));
}
