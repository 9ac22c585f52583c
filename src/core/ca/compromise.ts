/** Keys that were declared compromised. A CA's Secret and each of its issuers keep the list, and it outranks all evidence. */
import * as z from 'zod';
import type { Cert } from '../../pki/cert.ts';
import type { PublicKey } from '../../pki/public-key.ts';
import { shortHash } from '../request/summary.ts';

/** A hash of each key, until its last certificate expires. This is a stored format. */
export const compromisedKeys = z.array(z.object({ key: z.string(), until: z.number() })).optional();
export type Compromised = z.infer<typeof compromisedKeys>;

const mostKept = 200;

const hashOf = ({ der }: PublicKey): string => shortHash(der.toString('base64'));

export const isCompromised = (list: Compromised, { publicKey }: { publicKey: PublicKey }): boolean =>
  list?.some(({ key }) => key === hashOf(publicKey)) ?? false;

export const asCompromised = (certs: Cert[]): Compromised =>
  certs.map(({ publicKey, notAfter }) => ({ key: hashOf(publicKey), until: notAfter }));

/** In an order that does not depend on that of the lists. */
export function mergeCompromised(lists: Compromised[], past: number): Compromised {
  if (!lists.some((list) => list?.length)) return undefined;
  const all = lists.flatMap((list) => list ?? []).filter(({ until }) => past < until);
  all.sort((a, b) => b.until - a.until || (a.key < b.key ? -1 : 1));
  const distinct = all.filter(({ key }, index) => all.findIndex((other) => other.key === key) === index);
  return distinct.length > 0 ? distinct.slice(0, mostKept) : undefined;
}
