/** The CRLs that say what is on a list, and what they can give back to one that was lost. */
import { day, floorToSecond, minute, second } from '../../api/time.ts';
import type { Cert } from '../../pki/cert.ts';
import { entriesIn, signedCrl, type Crl, type CrlTemplate } from '../../pki/crl.ts';
import { liveEntries, serialId, signerId, type Entry, type Revocations } from './list.ts';

const crlLifetime = 7 * day;
const refreshEvery = day;
/** A client whose clock is a little behind must accept a CRL. */
const backdating = minute;

export interface Publishing {
  list: Revocations;
  /** What the trust Secrets have now. */
  published: Crl[];
  now: number;
  /** The time that has surely passed, by which things are forgotten. */
  past: number;
}

export function entryFor(
  leaf: Pick<Cert, 'serialNumber' | 'notAfter'> & { notBefore?: number },
  reason: number,
  past: number,
): Entry {
  const { serialNumber, notAfter, notBefore = past } = leaf;
  // RFC 5280 wants it on one regular CRL after its expiry. For a short certificate, that would be longer than its life.
  const until = notAfter + Math.min((notAfter - notBefore) / 10, 2 * refreshEvery);
  return { serialNumber, at: floorToSecond(past), reason, until };
}

/** A last CRL outlives its entries, so it is no sign of what the list should hold. */
export const regularCrls = ({ list, published }: Publishing): Crl[] =>
  published.filter(({ der }) => ![...list.values()].some(({ lastCrl }) => lastCrl?.der.equals(der)));

/** What the signer has published and the list lacks. A CRL does not say when a certificate ends, so they stay as long as the CA. */
export function lostEntries(signer: Cert, publishing: Publishing): Entry[] {
  const known = publishing.list.get(signerId(signer))?.entries;
  const isLost = (serialNumber: string): boolean => !known?.has(serialId(serialNumber));
  const found = regularCrls(publishing)
    .filter((crl) => crl.serialNumbers.some(isLost) && signedCrl(signer, crl))
    .flatMap(entriesIn)
    .filter(({ serialNumber }) => isLost(serialNumber));
  return [...new Map(found.map((entry) => [entry.serialNumber, { ...entry, until: signer.notAfter }])).values()];
}

/** The time makes the number grow even when the last CRL is lost. */
const numberAfter = (before: (Crl | undefined)[], now: number): bigint =>
  before.reduce((least, crl) => (crl && crl.number >= least ? crl.number + 1n : least), BigInt(Math.floor(now)));

export function lastCrlFor(signer: Cert, added: Entry[], { list, published, now, past }: Publishing): CrlTemplate {
  const id = signerId(signer);
  return {
    // It is never signed again, so it must not start at a time that only a wrong clock has seen.
    thisUpdate: floorToSecond(past - backdating),
    nextUpdate: signer.notAfter,
    number: numberAfter([list.get(id)?.lastCrl, ...published.filter((crl) => signedCrl(signer, crl))], now),
    entries: [...liveEntries(list, id, past), ...added],
  };
}

/** The published CRL of a signer if it still says the right thing, or else the one to sign. */
export function crlFor(signer: Cert, lost: Entry[], { list, published, now, past }: Publishing): Crl | CrlTemplate {
  const entries = [...liveEntries(list, signerId(signer), past), ...lost];
  const found = published.find((crl) => signedCrl(signer, crl));
  if (found && found.thisUpdate <= now && now < found.thisUpdate + refreshEvery) {
    const shown = new Set(found.serialNumbers.map(serialId));
    if (shown.size === entries.length && entries.every(({ serialNumber }) => shown.has(serialId(serialNumber))))
      return found;
  }
  const [thisUpdate, nextUpdate] = [floorToSecond(now - backdating), floorToSecond(now + crlLifetime)];
  return { thisUpdate, nextUpdate, number: numberAfter([found], now), entries };
}

export interface Crls {
  crls: Crl[];
  /** Last CRLs that revoke nothing unexpired. */
  spent: Crl[];
  /** When they change. */
  times: number[];
}

function refreshTime(id: string, { thisUpdate }: Crl, { list, now }: Publishing): number {
  const entries = liveEntries(list, id, now);
  const firstEnd = entries.reduce((soonest, { until }) => Math.min(soonest, until), Infinity);
  // The longer it is, the more entries leave it in one write.
  const rested = thisUpdate + backdating + (entries.length - 1) * second;
  return Math.min(Math.max(firstEnd, rested), thisUpdate + refreshEvery);
}

/** `own` has the CRL of each key that is at hand, by the id of its signer. `others` are CAs that may still be trusted. */
export function crlsToPublish(own: Map<string, Crl>, others: Cert[], publishing: Publishing): Crls {
  const { list, published, now, past } = publishing;
  const last = new Map<string, Crl>();
  for (const [id, { lastCrl }] of list) if (lastCrl && !own.has(id) && past < lastCrl.nextUpdate) last.set(id, lastCrl);
  const spent = [...last].flatMap(([id, crl]) => (liveEntries(list, id, past).length > 0 ? [] : [crl]));
  // One that was replaced while no operator ran has no last CRL, and a list that was restored may have an earlier one.
  // Then the one that is out serves as long as it can.
  for (const cert of others) {
    const id = signerId(cert);
    const isLater = (crl: Crl): boolean => past < crl.nextUpdate && crl.number > (last.get(id)?.number ?? -1n);
    const out = own.has(id) ? undefined : published.find((crl) => isLater(crl) && signedCrl(cert, crl));
    const regular = out && last.has(id) && out.nextUpdate < (last.get(id)?.nextUpdate ?? 0);
    const known = list.get(id)?.entries;
    if (out && (!regular || out.serialNumbers.some((serial) => !known?.has(serialId(serial))))) last.set(id, out);
  }
  const crls = [...own.values(), ...last.values()];
  const times = [
    ...[...own].map(([id, crl]) => refreshTime(id, crl, publishing)),
    ...crls.map((crl) => crl.nextUpdate),
  ];
  return { crls, spent, times: times.filter((time) => now < time) };
}

/** The size as PEM, or a little more. */
const bytesOf = ({ der }: Crl): number => Math.ceil((der.length * 65) / 48) + 56;

/** Leaves out spent CRLs, the largest first, until the rest fit. Gives nothing if they never do. */
export function fitCrls({ crls, spent }: Crls, room: number): Crl[] | undefined {
  let kept = crls;
  const fits = (): boolean => kept.reduce((sum, crl) => sum + bytesOf(crl), 0) <= room;
  for (const crl of spent.toSorted((a, b) => bytesOf(b) - bytesOf(a)))
    if (!fits()) kept = kept.filter((one) => one !== crl);
  return fits() ? kept : undefined;
}
