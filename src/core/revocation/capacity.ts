/** How much one CA can have revoked at a time. All of it must fit in one trust Secret, which holds about 14,000 entries. */
import { liveEntries, type Revocations } from './list.ts';

export const mostEntries = 12_000;
const warnFrom = 6_000;

const limit = mostEntries.toLocaleString('en');
const cure =
  'An entry leaves after its certificate expires. Until then, sign new certificates with another CA, and with a shorter spec.duration.';

/** A last CRL cannot change, so all of it counts for as long as one of its entries does. */
export function entryCount(list: Revocations, signing: string, past: number): number {
  let count = 0;
  for (const [id, { lastCrl }] of list) {
    const live = liveEntries(list, id, past).length;
    count += live > 0 && lastCrl && id !== signing ? Math.max(live, lastCrl.serialNumbers.length) : live;
  }
  return count;
}

export const listFull = (caKey: string): string =>
  `The CA in Secret ${caKey} has ${limit} revocations, which is all that its CRLs can hold. ${cure}`;

/** It counts in thousands, so that each revocation is not a new warning. */
export function listFilling(caKey: string, count: number): string | undefined {
  if (count < warnFrom) return undefined;
  if (count >= mostEntries) return listFull(caKey);
  const about = (count - (count % 1000)).toLocaleString('en');
  return `The CA in Secret ${caKey} has ${about} revocations or more, and takes no more than ${limit}. ${cure}`;
}
