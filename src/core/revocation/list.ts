/**
 * What a CA in a Secret has revoked. The list is JSON in a Secret that nothing owns, and in further ones if it outgrows
 * that. This is a stored format: a field may be added, but none may change its meaning.
 */
import * as z from 'zod';
import type { Cert } from '../../pki/cert.ts';
import { readCrls, type Crl } from '../../pki/crl.ts';
import { shortHash } from '../request/summary.ts';
import { fileText, type Secret } from '../secret/current.ts';
import { readJson } from '../secret/record.ts';

const page = z.object({
  /** By a hash of the CA's name and key, so a CA that is renewed with its key keeps its list. */
  signers: z.record(
    z.string(),
    z.object({
      entries: z
        .array(
          z.object({
            serialNumber: z.string().regex(/^[0-9a-f]+$/),
            at: z.number(),
            reason: z.int(),
            /** When it leaves the list. */
            until: z.number(),
          }),
        )
        .optional(),
      /** Signed before the key was dropped, and good until the CA expires. PEM. */
      lastCrl: z.string().optional(),
    }),
  ),
  /** In the first Secret: how many further ones there are. */
  further: z.int().optional(),
});

/** What one Secret holds. The list is the union of them all, so it does no harm that something is in two. */
export type Page = z.infer<typeof page>;
export type Part = Page['signers'][string];
export type Entry = NonNullable<Part['entries']>[number];

/** By the id of the signer. */
export type Revocations = Map<string, { entries: Map<string, Entry>; lastCrl?: Crl }>;

export const revocationsFile = 'revocations.json';

/** The first Secret has the index 0, and the name of the next ends in "-2". */
export function revocationsName(caSecretName: string, index = 0): string {
  const suffix = index === 0 ? '-revocations' : `-revocations-${index + 1}`;
  return caSecretName.slice(0, 253 - suffix.length).replace(/[.-]+$/, '') + suffix;
}

/** From the key of a further Secret to that of the first. */
export const firstOfFurther = (key: string): string | undefined => /^(.*-revocations)-\d+$/.exec(key)?.[1];

function onceEach<From extends object, To>(read: (from: From) => To): (from: From) => To {
  const known = new WeakMap<From, { result: To }>();
  return (from) => {
    const found = known.get(from) ?? { result: read(from) };
    known.set(from, found);
    return found.result;
  };
}

/** Nothing, if it does not read. It must then be left for someone to restore. */
export const readPage: (secret: Secret) => Page | undefined = onceEach((secret) =>
  readJson(page, fileText(secret, revocationsFile)),
);

export const lastCrlOf: (part: Part) => Crl | undefined = onceEach(({ lastCrl = '' }) => readCrls(lastCrl)[0]);

export const crlsIn: (trustSecret: Secret) => Crl[] = onceEach((secret) => readCrls(fileText(secret, 'ca.crl')));

export const signerId = ({ subject, publicKey }: Cert): string =>
  shortHash([subject.toString('base64'), publicKey.der.toString('base64')]);

/** The same for a serial number however many zeros lead it. */
export const serialId = (serialNumber: string): string => serialNumber.replace(/^0+/, '');

export function joinPages(pages: Page[]): Revocations {
  const list: Revocations = new Map();
  for (const [id, part] of pages.flatMap(({ signers }) => Object.entries(signers))) {
    const joined = list.get(id) ?? { entries: new Map<string, Entry>() };
    for (const entry of part.entries ?? []) joined.entries.set(serialId(entry.serialNumber), entry);
    const crl = lastCrlOf(part);
    if (crl && crl.number > (joined.lastCrl?.number ?? -1n)) joined.lastCrl = crl;
    list.set(id, joined);
  }
  return list;
}

export const liveEntries = (list: Revocations, id: string, past: number): Entry[] =>
  [...(list.get(id)?.entries.values() ?? [])].filter(({ until }) => past < until);
