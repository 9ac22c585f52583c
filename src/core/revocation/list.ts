/**
 * What a CA in a Secret has revoked, and the CRLs that say so. The list is JSON in a Secret that nothing owns. This is a
 * stored format: a field may be added, but none may change its meaning.
 */
import * as z from 'zod';
import { day, floorToSecond, minute } from '../../api/time.ts';
import type { Cert } from '../../pki/cert.ts';
import { crlsToPem, readCrls, signCrl, signedCrl, type Crl, type CrlSigner } from '../../pki/crl.ts';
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
type Entry = NonNullable<Revocations['signers'][string]['entries']>[number];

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

const entriesOf = ({ signers }: Revocations, { cert }: CrlSigner, now: number): Entry[] =>
  (signers[signerId(cert)]?.entries ?? []).filter(({ until }) => now < until);

const lastCrlIn = (pem = '', now: number): Crl[] => readCrls(pem).filter(({ nextUpdate }) => now < nextUpdate);

function crlOf(entries: Entry[], signer: CrlSigner, nextUpdate: number, before: Crl | undefined, now: number): Crl {
  // The time makes the number grow even when the last list is lost.
  const number = before && before.number >= BigInt(Math.floor(now)) ? before.number + 1n : BigInt(Math.floor(now));
  // A client whose clock is a little behind must accept it.
  return signCrl({ thisUpdate: floorToSecond(now - minute), nextUpdate, number }, entries, signer);
}

/** The list with one signer's part made anew, and without what has expired. */
function updated(before: Revocations, signer: CrlSigner, entries: Entry[], last: boolean, now: number): Revocations {
  const id = signerId(signer.cert);
  const [previous] = readCrls(before.signers[id]?.lastCrl ?? '');
  const lastCrl = (last || previous) && crlsToPem([crlOf(entries, signer, signer.cert.notAfter, previous, now)]);
  const others = Object.entries(before.signers).filter(
    ([, part]) => lastCrlIn(part.lastCrl, now).length > 0 || part.entries?.some(({ until }) => now < until),
  );
  return { signers: { ...Object.fromEntries(others), [id]: { entries, lastCrl } } };
}

/** A last CRL that was signed ahead of a rotation is signed again, so that no revocation falls between the two. */
export function withRevoked(
  before: Revocations,
  signer: CrlSigner,
  leaf: Cert,
  reason: number,
  now: number,
): Revocations {
  const entries = entriesOf(before, signer, now);
  const { serialNumber, notBefore, notAfter } = leaf;
  if (entries.some((entry) => entry.serialNumber === serialNumber)) return before;
  // RFC 5280 wants it on one regular CRL after its expiry. For a short certificate, that would be longer than its life.
  const until = notAfter + Math.min((notAfter - notBefore) / 10, 2 * refreshEvery);
  return updated(before, signer, [...entries, { serialNumber, at: floorToSecond(now), reason, until }], false, now);
}

export const withLastCrl = (before: Revocations, signer: CrlSigner, now: number): Revocations =>
  updated(before, signer, entriesOf(before, signer, now), true, now);

export interface Publishing {
  revocations: Revocations;
  signers: CrlSigner[];
  roots: Cert[];
  /** What the trust Secret has now. */
  published: Crl[];
  now: number;
}

/** The CRLs to publish, and the times at which they change. One that still says the right thing is kept. */
export function crlsToPublish({ revocations, signers, roots, published, now }: Publishing): {
  crls: Crl[];
  times: number[];
} {
  const distinct = [...new Map(signers.map((signer) => [signerId(signer.cert), signer])).values()];
  const times: number[] = [];
  const current = distinct.map((signer) => {
    const entries = entriesOf(revocations, signer, now);
    const found = published.find((crl) => signedCrl(signer.cert, crl));
    const fresh = found && found.thisUpdate <= now && now < found.thisUpdate + refreshEvery;
    const same = found?.serialNumbers.join() === entries.map(({ serialNumber }) => serialNumber).join();
    const crl = fresh && same ? found : crlOf(entries, signer, floorToSecond(now + crlLifetime), found, now);
    times.push(entries.reduce((soonest, { until }) => Math.min(soonest, until), crl.thisUpdate + refreshEvery));
    return crl;
  });
  const last = Object.entries(revocations.signers).flatMap(([id, { lastCrl }]) =>
    distinct.some(({ cert }) => signerId(cert) === id) ? [] : lastCrlIn(lastCrl, now),
  );
  // A root that someone replaced while no operator ran has no last CRL, so the one that is out serves as long as it can.
  const uncovered = roots.filter((root) => ![...current, ...last].some((crl) => signedCrl(root, crl)));
  const left = published.filter((crl) => now < crl.nextUpdate && uncovered.some((root) => signedCrl(root, crl)));
  const crls = [...current, ...last, ...left];
  return { crls, times: [...times, ...crls.map(({ nextUpdate }) => nextUpdate)] };
}
