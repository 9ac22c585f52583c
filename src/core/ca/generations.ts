/**
 * A self-signed certificate, with the one staged to follow it and the ones that it followed. Stage, Promote and Retire
 * are the three functions here, each from one state to the next. rotation.ts decides when; docs/rotation.md says why.
 */
import { distinctCerts, includesCert, type Cert } from '../../pki/cert.ts';
import { crossesAbove, isKeyOf, isSelfSigned, sameSigner } from '../../pki/chain.ts';
import { sameSubject } from '../../pki/subject.ts';
import type { Contents, CrossSign, Input, Pair } from '../certificate/input.ts';
import { validityOf } from '../certificate/schedule.ts';
import type { SecretRecord } from '../secret/record.ts';

export interface Kept {
  cert: Cert;
  until: number;
}

export interface StagedPair extends Pair, Omit<NonNullable<SecretRecord['staged']>, 'fingerprint'> {}

export interface Generations {
  /** The certificate in use. Without its key, it can only be replaced. */
  active?: Partial<Pair> & { leaf: Cert };
  next?: StagedPair;
  /** Roots that are still trusted, newest first, each until all that it signed has expired. */
  former: Kept[];
  /** Newest first. After `until`, no unexpired copy of a Secret needs one, though someone who was handed a root may. */
  crosses: Kept[];
  longest?: number;
  adopted?: boolean;
}

/** Newer Java servers refuse a longer chain. */
const longestChain = 8;
/** Keeps the Secret small when a self-signed leaf is renewed over and over. */
const mostFormerLeaves = 16;

/** The record lists what ca.crt and cross.crt should hold. If they are damaged, the Secrets below have copies. */
const find = ({ current, dependants }: Input, fingerprint: string): Cert | undefined =>
  [...current.roots, ...current.crosses].find((cert) => cert.fingerprint === fingerprint) ??
  dependants.find(fingerprint);

/** Someone else wrote the pair, or the record was lost. All that it trusts stays trusted until it expires. */
function unrecorded({ current, now }: Input, active: Generations['active'], recorded?: Cert): Generations {
  if (!active) return { former: [], crosses: [] };
  const { leaf } = active;
  const untilExpiry = (cert: Cert): Kept => ({ cert, until: cert.notAfter });
  const former = distinctCerts(recorded ? [recorded, ...current.roots] : current.roots).filter(
    (root) => isSelfSigned(root) && root.isCA === leaf.isCA && !includesCert([leaf, current.next.leaf ?? leaf], root),
  );
  const crosses = crossesAbove(leaf, current.crosses, now);
  return { active, former: former.map(untilExpiry), crosses: crosses.map(untilExpiry), adopted: leaf.isCA };
}

export function readGenerations(input: Input): Generations {
  const { leaf, key, lastRecord, record, next } = input.current;
  const withKey = (cert: Cert | undefined): Generations['active'] =>
    cert && { leaf: cert, key: key && isKeyOf(key, cert) ? key : undefined };
  const found = withKey(leaf && isSelfSigned(leaf) ? leaf : undefined);
  if (!lastRecord) return unrecorded(input, found);
  const recorded = record ? found?.leaf : find(input, lastRecord.fingerprint);
  if (found?.key && !record) return unrecorded(input, found, recorded);

  const { staged, former, crosses, longest, adopted } = lastRecord;
  const kept = (entries: SecretRecord['former'] = []): Kept[] =>
    entries.flatMap(({ fingerprint, until }) => {
      const cert = find(input, fingerprint);
      return cert ? [{ cert, until }] : [];
    });
  const pair = next.key && next.leaf && isKeyOf(next.key, next.leaf) ? { leaf: next.leaf, key: next.key } : undefined;
  return {
    active: withKey(recorded) ?? found,
    next: staged && pair?.leaf.fingerprint === staged.fingerprint ? { ...staged, ...pair } : undefined,
    ...{ former: kept(former), crosses: kept(crosses), longest, adopted },
  };
}

/**
 * A verifier that finds an expired root stops there, even when the chain goes on to one that is valid. So if the new
 * root ends before the leaves that will carry it in their ca.crt, they also get a twin of it that lasts as long as they do.
 */
export function stage(generations: Generations, next: StagedPair, { crossSigned }: Input): Generations | CrossSign {
  const { active, former, longest } = generations;
  const signedUntil = active && longest ? validityOf(longest, next.since, active.leaf.notAfter).notAfter : 0;
  const until = Math.max(signedUntil, ...(longest ? former.map((root) => root.until) : []));
  if (!next.leaf.isCA || until <= next.leaf.notAfter) return { ...generations, next };
  if (crossSigned?.twin) return { ...generations, next, former: [{ cert: crossSigned.twin, until }, ...former] };
  const template = { ...next.leaf, notAfter: until };
  return { action: 'cross-sign', purpose: 'twin', template, signer: { key: next.key } };
}

/** When everything that the current certificate has signed will have expired, if it signs nothing after `now`. */
function retirement({ longest, adopted }: Generations, { isCA, names, notAfter }: Cert, now: number): number {
  // A certificate with names is served itself, so its own copies count.
  return isCA && longest && !adopted && names.length === 0 ? Math.min(now + longest, notAfter) : notAfter;
}

export function promote(generations: Generations, next: Pair, input: Input): Generations | CrossSign {
  const { dependants, crossSigned, now } = input;
  const { leaf, key } = generations.active ?? {};
  const former = [...(leaf ? [{ cert: leaf, until: retirement(generations, leaf, now) }] : []), ...generations.former];
  const promoted = (crosses: Kept[]): Generations => ({
    active: next,
    former: next.leaf.isCA ? former : former.slice(0, mostFormerLeaves),
    crosses,
    // What the new root will be asked to sign for. Knowing it now saves a write later.
    longest: (next.leaf.isCA && dependants.longest()) || undefined,
  });
  if (leaf && sameSigner(leaf, next.leaf)) return promoted(generations.crosses);
  if (!key || !leaf?.isCA || !next.leaf.isCA || leaf.pathLength !== undefined) return promoted([]);

  // Every older root is reached through the cross certificate, so it ends with the last of them to end.
  const older = [...former.filter(({ cert }) => !sameSigner(cert, next.leaf)), ...generations.crosses];
  const until = Math.max(...older.map((kept) => kept.until));
  if (crossSigned?.cross) return promoted([{ cert: crossSigned.cross, until }, ...generations.crosses]);
  const template = { ...next.leaf, names: [], notAfter: Math.max(...older.map(({ cert }) => cert.notAfter)) };
  return { action: 'cross-sign', purpose: 'cross', template, signer: { key, cert: leaf } };
}

/** How many cross certificates fit in the longest chain below. */
export const roomForCrosses = (depth: number): number => longestChain - Math.max(depth, 1);

export function retire(generations: Generations, { dependants, now }: Input): Generations {
  const room = generations.crosses.length > 1 ? roomForCrosses(dependants.depth()) : Infinity;
  // Java's SunX509 refuses a cross certificate between two names once it trusts only the new one.
  const givesWay = ({ cert }: Kept, index: number): boolean => index >= room || !sameSubject(cert.subject, cert.issuer);
  const end = generations.crosses.findIndex(
    (cross, index) => now >= cross.cert.notAfter || (now >= cross.until && givesWay(cross, index)),
  );
  return {
    ...generations,
    former: generations.former.filter(({ until }) => now < until),
    crosses: end < 0 ? generations.crosses : generations.crosses.slice(0, end),
  };
}

export function contentsOf(
  { next, former, crosses, longest, adopted }: Generations,
  active: Pair,
  base: SecretRecord,
): Contents {
  const entries = (list: Kept[]): SecretRecord['former'] =>
    list.map(({ cert, until }) => ({ fingerprint: cert.fingerprint, until }));
  const staged = next && {
    fingerprint: next.leaf.fingerprint,
    since: next.since,
    issuer: next.issuer,
    request: next.request,
    requested: next.requested,
  };
  const newest = next ? [next.leaf, active.leaf] : [active.leaf];
  const { isCA } = active.leaf;
  return {
    ...active,
    chain: [],
    // Some clients read only the first root, and whoever reads a CA's Secret needs the one that signs.
    roots: [...(isCA ? newest.toReversed() : newest), ...former.map(({ cert }) => cert)],
    crosses: crosses.map(({ cert }) => cert),
    next,
    record: {
      ...base,
      newer: isCA && next ? 1 : undefined,
      staged,
      former: entries(former),
      crosses: entries(crosses),
      longest,
      adopted,
    },
  };
}
