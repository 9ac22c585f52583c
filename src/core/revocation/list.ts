/**
 * What a CA in a Secret has revoked, and the CRLs that say so. The list is JSON in a Secret that nothing owns. This is a
 * stored format: a field may be added, but none may change its meaning.
 */
import * as z from 'zod';
import { day, floorToSecond, minute } from '../../api/time.ts';
import type { Cert } from '../../pki/cert.ts';
import { readCrls, signedCrl, type Crl, type CrlTemplate } from '../../pki/crl.ts';
import { shortHash } from '../request/summary.ts';
import { fileText, type Secret } from '../secret/current.ts';
import { readJson } from '../secret/record.ts';

const list = z.object({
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
});
export type Revocations = z.infer<typeof list>;
type Part = Revocations['signers'][string];
type Entry = NonNullable<Part['entries']>[number];

export const revocationsFile = 'revocations.json';
export const revocationsName = (caSecretName: string): string =>
  `${caSecretName.slice(0, 241).replace(/[.-]+$/, '')}-revocations`;

const crlLifetime = 7 * day;
const refreshEvery = day;

/** Nothing, if the Secret is there and does not read. It must then be left for someone to restore. */
export const readRevocations = (secret: Secret | undefined): Revocations | undefined =>
  secret ? readJson(list, fileText(secret, revocationsFile)) : { signers: {} };

export const signerId = ({ subject, publicKey }: Cert): string =>
  shortHash([subject.toString('base64'), publicKey.der.toString('base64')]);

const entriesOf = ({ signers }: Revocations, signer: Cert, now: number): Entry[] =>
  (signers[signerId(signer)]?.entries ?? []).filter(({ until }) => now < until);

const lastCrlIn = (pem = '', now: number): Crl[] => readCrls(pem).filter(({ nextUpdate }) => now < nextUpdate);

function templateOf(entries: Entry[], nextUpdate: number, before: Crl | undefined, now: number): CrlTemplate {
  // The time makes the number grow even when the last list is lost.
  const number = before && before.number >= BigInt(Math.floor(now)) ? before.number + 1n : BigInt(Math.floor(now));
  // A client whose clock is a little behind must accept it.
  return { thisUpdate: floorToSecond(now - minute), nextUpdate, number, entries };
}

/** One signer's next part of the list. `lastCrl` has yet to be signed. */
export interface Draft {
  entries: Entry[];
  lastCrl?: CrlTemplate;
}

export function draftLastCrl(list: Revocations, signer: Cert, now: number, added: Entry[] = []): Draft {
  const entries = [...entriesOf(list, signer, now), ...added];
  const [previous] = readCrls(list.signers[signerId(signer)]?.lastCrl ?? '');
  return { entries, lastCrl: templateOf(entries, signer.notAfter, previous, now) };
}

/** A last CRL that was signed ahead of a rotation is signed again, so that no revocation falls between the two. */
export function draftRevoked(
  list: Revocations,
  signer: Cert,
  leaf: Cert,
  reason: number,
  now: number,
): Draft | undefined {
  const { serialNumber, notBefore, notAfter } = leaf;
  if (entriesOf(list, signer, now).some((entry) => entry.serialNumber === serialNumber)) return undefined;
  // RFC 5280 wants it on one regular CRL after its expiry. For a short certificate, that would be longer than its life.
  const until = notAfter + Math.min((notAfter - notBefore) / 10, 2 * refreshEvery);
  const draft = draftLastCrl(list, signer, now, [{ serialNumber, at: floorToSecond(now), reason, until }]);
  return list.signers[signerId(signer)]?.lastCrl ? draft : { entries: draft.entries };
}

/** The list with one signer's part made anew, and without what has expired. */
export function withPart({ signers }: Revocations, signer: Cert, part: Part, now: number): Revocations {
  const others = Object.entries(signers).filter(
    ([, { lastCrl, entries }]) => lastCrlIn(lastCrl, now).length > 0 || entries?.some(({ until }) => now < until),
  );
  return { signers: { ...Object.fromEntries(others), [signerId(signer)]: part } };
}

export interface Publishing {
  revocations: Revocations;
  roots: Cert[];
  /** What the trust Secret has now. */
  published: Crl[];
  now: number;
}

/** The published CRL of a signer if it still says the right thing, or else the one to sign. */
export function crlFor(signer: Cert, { revocations, published, now }: Publishing): Crl | CrlTemplate {
  const entries = entriesOf(revocations, signer, now);
  const found = published.find((crl) => signedCrl(signer, crl));
  const fresh = found && found.thisUpdate <= now && now < found.thisUpdate + refreshEvery;
  const same = found?.serialNumbers.join() === entries.map(({ serialNumber }) => serialNumber).join();
  return fresh && same ? found : templateOf(entries, floorToSecond(now + crlLifetime), found, now);
}

export interface Crls {
  crls: Crl[];
  /** When they change. */
  times: number[];
}

/** `own` has the CRL of each key that is at hand, by the id of its signer. */
export function crlsToPublish(own: Map<string, Crl>, { revocations, roots, published, now }: Publishing): Crls {
  const last = Object.entries(revocations.signers).flatMap(([id, { lastCrl }]) =>
    own.has(id) ? [] : lastCrlIn(lastCrl, now),
  );
  const known = [...own.values(), ...last];
  // A root that someone replaced while no operator ran has no last CRL, so the one that is out serves as long as it can.
  const uncovered = roots.filter((root) => !known.some((crl) => signedCrl(root, crl)));
  const left = published.filter((crl) => now < crl.nextUpdate && uncovered.some((root) => signedCrl(root, crl)));
  const refreshes = [...own].map(([id, { thisUpdate }]) =>
    (revocations.signers[id]?.entries ?? []).reduce(
      (soonest, { until }) => (now < until ? Math.min(soonest, until) : soonest),
      thisUpdate + refreshEvery,
    ),
  );
  const crls = [...known, ...left];
  return { crls, times: [...refreshes, ...crls.map(({ nextUpdate }) => nextUpdate)] };
}
