/**
 * The CA behind an external issuer, which shows itself only in replies. Such an issuer may pick a signer for each request,
 * so only its roots are followed, and each certificate keeps the chain that came with it.
 */
import * as z from 'zod';
import { distinctCerts, includesCert, type Cert } from '../../pki/cert.ts';
import { sameSigner, signed } from '../../pki/chain.ts';
import { surelyPast, type Time } from '../../runtime/time.ts';
import type { IssuerState } from '../certificate/input.ts';
import type { Current } from '../secret/current.ts';
import { readJson } from '../secret/record.ts';
import { authorityOf, type Authority } from './authority.ts';
import { certsOf, textOf } from './memory.ts';

/** This is a stored format: a field may be added, but none may change its meaning. Certificates are DER in base64. */
const replies = z.object({
  /** Those of the last reply under the present root, which is first, and when that was first seen. */
  roots: z.array(z.string()),
  since: z.number(),
  /** The longest lifetime that it was asked for, or granted. */
  longest: z.number(),
  former: z.array(z.object({ root: z.string(), until: z.number() })).optional(),
});
export type Replies = z.infer<typeof replies>;
export const readReplies = (text: string | undefined): Replies | undefined => readJson(replies, text);

const mostRoots = 24;

type Files = Pick<Current, 'leaf' | 'chain' | 'roots'>;

/** Nothing, unless the leaf leads to one of the roots. */
export function authorityBehind({ leaf, chain, roots }: Files, time: Time): Authority | undefined {
  const pool = [...roots, ...chain];
  const signer = leaf && pool.find((cert) => signed(cert, leaf));
  const read = signer && authorityOf(signer, { pool, trusted: roots }, '', time);
  return read && 'authority' in read && read.authority.path.some((cert) => includesCert(roots, cert))
    ? read.authority
    : undefined;
}

/** What is known once `leaf` has come under `ca`. `asked` is the longest duration that any Certificate asks of the issuer. */
export function learn(known: Replies | undefined, ca: Authority, leaf: Cert, asked: number, time: Time): Replies {
  const longest = Math.max(known?.longest ?? 0, asked, leaf.notAfter - leaf.notBefore);
  const given = ca.roots.slice(0, mostRoots);
  const [roots, before] = [given.map(textOf), certsOf(known?.roots ?? [])];
  if (!known || !before[0]) return { roots, since: time.now, longest };
  const former = (known.former ?? []).filter(({ until }) => surelyPast(time) < until);
  const isAnchor = (root: Cert): boolean => sameSigner(root, ca.anchor);
  const isMoved = !isAnchor(before[0]);
  // One that signs under two roots by turns has not replaced either again.
  const again = isMoved && former.find(({ root }) => certsOf([root]).some(isAnchor));
  if (again) {
    const until = Math.max(again.until, leaf.notAfter);
    return { ...known, longest, former: former.map((one) => (one === again ? { ...one, until } : one)) };
  }
  const leaving = before
    .filter((root) => !includesCert(given, root) || (isMoved && root === before[0]))
    .map((root) => ({ root: textOf(root), until: Math.min(root.notAfter, time.now + longest) }));
  const staying = former.filter(({ root }) => !leaving.some((one) => one.root === root));
  return {
    roots,
    since: isMoved ? time.now : known.since,
    longest,
    former: [...leaving, ...staying].slice(0, mostRoots),
  };
}

/** What all the Certificates of one issuer go by. */
export interface SharedRoots {
  ca: Authority;
  since: number;
  former: Cert[];
  /** Every Secret holds the present root. */
  spread: boolean;
  /** What it signed before `since` may be in use until then. */
  settlesAt: number;
}

export function sharedRoots(known: Replies | undefined, time: Time): Omit<SharedRoots, 'spread'> | undefined {
  const trusted = certsOf(known?.roots ?? []);
  const read = trusted[0] && authorityOf(trusted[0], { pool: trusted, trusted }, '', time);
  if (!known || !read || 'blocker' in read) return undefined;
  const former = certsOf((known.former ?? []).flatMap(({ root, until }) => (surelyPast(time) < until ? [root] : [])));
  const ca = { ...read.authority, roots: distinctCerts([...read.authority.roots, ...former]) };
  return { ca, former, since: known.since, settlesAt: known.since + known.longest };
}

export interface Held extends Files {
  received?: number;
  /** It came with no root. */
  rootless?: boolean;
}

/** The issuer as one Certificate sees it. The roots in its own Secret count for it alone, since a tenant can write those. */
export function externalState(held: Held, shared: SharedRoots | undefined, origin: string, time: Time): IssuerState {
  const kept = shared && surelyPast(time) >= shared.settlesAt ? [] : held.roots;
  const own = authorityBehind({ ...held, roots: [...(shared?.ca.roots ?? []), ...held.roots] }, time);
  const base = own ?? shared?.ca;
  if (held.rootless || !base) return { kind: 'public', origin };
  // Its CA may have been renewed since the last reply, so the end of that is no reason not to ask.
  const common = { remote: true, notAfter: Infinity, lineage: `issuer:${origin}` };
  if (!shared) return { kind: 'ca', authority: { ...base, ...common } };

  const { ca, since, spread, former } = shared;
  const stands = own && (sameSigner(own.anchor, ca.anchor) || (held.received ?? 0) > since);
  const unexpired = kept.filter(({ isCA, notAfter }) => isCA && surelyPast(time) < notAfter);
  const roots = distinctCerts([...ca.roots, ...(own ? [own.anchor] : []), ...unexpired]);
  const old = distinctCerts([...former, ...(own && !stands ? [own.anchor] : [])]);
  const replacement = old.length > 0 ? { since, spread, former: old } : undefined;
  return { kind: 'ca', authority: { ...(stands ? own : ca), ...common, roots, replacement } };
}

/** What a Secret tells of the issuer. Nothing, if it is from another. */
export function heldIn({ leaf, chain, roots, record, altered }: Current, issuer: string): Held {
  if (record && record.issuer !== issuer) return { chain: [], roots: [] };
  const rootless = record ? record.chain !== undefined : leaf !== undefined && roots.length === 0;
  return { leaf, chain, roots: altered ? [] : roots, received: record?.received, rootless };
}
