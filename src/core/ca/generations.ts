/**
 * A self-signed certificate, with the one staged to follow it and the ones that it followed. Stage, Promote and Retire
 * are the three functions here, each from one state to the next. rotation.ts decides when; docs/rotation.md says why.
 */
import { distinctCerts, includesCert, type Cert } from '../../pki/cert.ts';
import { crossesAbove, isKeyOf, isSelfSigned, sameSigner } from '../../pki/chain.ts';
import { signCert } from '../../pki/sign.ts';
import { sameSubject } from '../../pki/subject.ts';
import type { Contents, Input, Pair } from '../certificate/input.ts';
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

export function readGenerations({ current, dependants, now }: Input): Generations {
  const { leaf, key, lastRecord, record } = current;
  const pool = [...current.roots, ...current.crosses];
  // The record lists what ca.crt and cross.crt should hold. If they are damaged, the Secrets below have copies.
  const find = (fingerprint: string): Cert | undefined =>
    pool.find((cert) => cert.fingerprint === fingerprint) ?? dependants.find(fingerprint);
  const kept = (entries: SecretRecord['former'] = []): Kept[] =>
    entries.flatMap(({ fingerprint, until }) => {
      const cert = find(fingerprint);
      return cert ? [{ cert, until }] : [];
    });
  const untilExpiry = (cert: Cert): Kept => ({ cert, until: cert.notAfter });

  const whole = leaf && isSelfSigned(leaf) ? leaf : undefined;
  const recorded = lastRecord && (record ? whole : find(lastRecord.fingerprint));
  const replaced = whole && key && isKeyOf(key, whole) && !record;
  const inUse = replaced ? whole : (recorded ?? whole);
  const active = inUse && { leaf: inUse, key: key && isKeyOf(key, inUse) ? key : undefined };
  if (!lastRecord || replaced) {
    // Someone else wrote this pair, or the record was lost. All that it trusts stays trusted until it expires.
    const known = recorded ? [recorded, ...current.roots] : current.roots;
    const others = distinctCerts(known).filter(
      (root) =>
        isSelfSigned(root) && root.isCA === inUse?.isCA && !includesCert([inUse, current.next.leaf ?? inUse], root),
    );
    const crosses = inUse ? crossesAbove(inUse, current.crosses, now) : [];
    return { active, former: others.map(untilExpiry), crosses: crosses.map(untilExpiry), adopted: inUse?.isCA };
  }
  const { staged, longest, adopted } = lastRecord;
  const { leaf: nextLeaf, key: nextKey } = current.next;
  const intact = staged && nextKey && nextLeaf?.fingerprint === staged.fingerprint && isKeyOf(nextKey, nextLeaf);
  const next = intact ? { ...staged, leaf: nextLeaf, key: nextKey } : undefined;
  return { active, next, former: kept(lastRecord.former), crosses: kept(lastRecord.crosses), longest, adopted };
}

/**
 * A verifier that finds an expired root stops there, even when the chain goes on to one that is valid. So if the new
 * root ends before the leaves that will carry it in their ca.crt, they also get a twin of it that lasts as long as they do.
 */
function bridge({ active, former, longest }: Generations, next: Pair, now: number): Kept[] {
  const signedUntil = active && longest ? validityOf(longest, now, active.leaf.notAfter).notAfter : 0;
  const until = Math.max(signedUntil, ...(longest ? former.map((root) => root.until) : []));
  if (!next.leaf.isCA || until <= next.leaf.notAfter) return [];
  return [{ cert: signCert({ ...next.leaf, notAfter: until }, { key: next.key }), until }];
}

export const stage = (generations: Generations, next: StagedPair): Generations => ({
  ...generations,
  next,
  former: [...bridge(generations, next, next.since), ...generations.former],
});

/** When everything that the current certificate has signed will have expired, if it signs nothing after `now`. */
function retirement({ longest, adopted }: Generations, { isCA, names, notAfter }: Cert, now: number): number {
  // A certificate with names is served itself, so its own copies count.
  return isCA && longest && !adopted && names.length === 0 ? Math.min(now + longest, notAfter) : notAfter;
}

const needsCross = ({ active }: Generations, next: Cert): boolean =>
  active?.key !== undefined &&
  active.leaf.isCA &&
  next.isCA &&
  active.leaf.pathLength === undefined &&
  !sameSigner(active.leaf, next);

/** `longest` is what the new root will be asked to sign for. Knowing it now saves a write later. */
export function promote(generations: Generations, next: Pair, longest: number, now: number): Generations {
  const { active } = generations;
  const former = active
    ? [{ cert: active.leaf, until: retirement(generations, active.leaf, now) }, ...generations.former]
    : generations.former;
  let crosses = active && sameSigner(active.leaf, next.leaf) ? generations.crosses : [];
  if (active?.key && needsCross(generations, next.leaf)) {
    const older = [...former.filter(({ cert }) => !sameSigner(cert, next.leaf)), ...generations.crosses];
    // Every older root is reached through this certificate, so it ends with the last of them to end.
    const notAfter = Math.max(...older.map(({ cert }) => cert.notAfter));
    const cert = signCert({ ...next.leaf, names: [], notAfter }, { key: active.key, cert: active.leaf });
    crosses = [{ cert, until: Math.max(...older.map(({ until }) => until)) }, ...generations.crosses];
  }
  return {
    active: next,
    former: next.leaf.isCA ? former : former.slice(0, mostFormerLeaves),
    crosses,
    longest: longest || undefined,
  };
}

/** How many cross certificates fit in the longest chain below. */
export const roomForCrosses = (depth: number): number => longestChain - Math.max(depth, 1);

export function retire(generations: Generations, depth: () => number, now: number): Generations {
  const room = generations.crosses.length > 1 ? roomForCrosses(depth()) : Infinity;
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
