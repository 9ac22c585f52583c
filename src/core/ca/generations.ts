/**
 * A self-signed certificate, with the one staged to follow it and the ones that it followed. Stage, Promote and Retire
 * are the three functions here, each from one state to the next. rotation.ts decides when; docs/rotation.md says why.
 */
import { parseDuration } from '../../api/time.ts';
import { distinctCerts, type Cert } from '../../pki/cert.ts';
import { sameSigner, signed } from '../../pki/chain.ts';
import { sameSubject } from '../../pki/subject.ts';
import { keyOf } from '../../runtime/store.ts';
import { surelyPast } from '../../runtime/time.ts';
import type { Contents, CrossSign, Input, Pair } from '../certificate/input.ts';
import { givesUpKey } from '../certificate/remote-keys.ts';
import { validityOf } from '../certificate/schedule.ts';
import { shortHash } from '../request/summary.ts';
import type { SecretRecord } from '../secret/record.ts';
import { shortPrint } from './memory.ts';

export interface Kept {
  cert: Cert;
  until: number;
  /** One of the many that came with an adopted CA. The record does not list it. */
  brought?: boolean;
}

export interface StagedPair extends Pair, Omit<NonNullable<SecretRecord['staged']>, 'fingerprint'> {}

export interface Generations extends Pick<SecretRecord, 'lineage' | 'purge' | 'compromised' | 'replaced'> {
  /** The certificate in use. Without its key, it can only be replaced. */
  active?: Partial<Pair> & { leaf: Cert };
  next?: StagedPair;
  /** Roots that are still trusted, newest first, each until all that it signed has expired. */
  former: Kept[];
  /** Newest first. After `until`, no unexpired copy of a Secret needs one, though someone who was handed a root may. */
  crosses: Kept[];
  longest?: number;
  adopted?: boolean;
  /** Who signed before the Secret was lost or overwritten. */
  signedLast?: Cert;
  /** The root that signs now is one that had been replaced. */
  isBack?: boolean;
}

/** Newer Java servers refuse a longer chain. */
const longestChain = 8;
/** Keeps the Secret small when a self-signed leaf is renewed over and over. */
const mostFormerLeaves = 16;

export const setHash = (certs: Cert[]): string => shortHash(certs.map(({ fingerprint }) => fingerprint).sort());

/**
 * A verifier that finds an expired root stops there, even when the chain goes on to one that is valid. So if the new
 * root ends before the leaves that will carry it in their ca.crt, they also get a twin of it that lasts as long as they do.
 */
export function stage(generations: Generations, next: StagedPair, { crossSigned }: Input): Generations | CrossSign {
  const { active, former, longest } = generations;
  const signedUntil = active && longest ? validityOf(longest, next.since, active.leaf.notAfter).notAfter : 0;
  const until = Math.max(signedUntil, ...(longest ? former.map((root) => (root.brought ? 0 : root.until)) : []));
  if (!next.leaf.isCA || until <= next.leaf.notAfter) return { ...generations, next };
  if (crossSigned?.twin) return { ...generations, next, former: [{ cert: crossSigned.twin, until }, ...former] };
  const template = { ...next.leaf, notAfter: until };
  return { action: 'cross-sign', purpose: 'twin', template, signer: { key: next.key } };
}

/** When everything that the current certificate has signed will have expired, if it signs nothing after `now`. */
export function retirement({ longest, adopted }: Generations, { isCA, names, notAfter }: Cert, input: Input): number {
  const now = Math.max(input.now, input.stepped?.latest ?? 0);
  // A certificate with names is served itself, so its own copies count.
  return isCA && longest && !adopted && names.length === 0 ? Math.min(now + longest, notAfter) : notAfter;
}

export function promote(generations: Generations, next: Pair, input: Input): Generations | CrossSign {
  const { dependants, crossSigned } = input;
  const leaf = generations.active?.leaf;
  const key = givesUpKey(input) ? undefined : generations.active?.key;
  const former = [
    ...(leaf ? [{ cert: leaf, until: retirement(generations, leaf, input) }] : []),
    ...generations.former,
  ].filter(({ cert }) => cert.fingerprint !== next.leaf.fingerprint);
  const promoted = (crosses: Kept[]): Generations => ({
    ...{ ...generations, next: undefined, adopted: undefined },
    // Without its key, the old root cannot vouch for the new one, which then has to spread first.
    signedLast: generations.signedLast ?? (key ? undefined : leaf),
    active: next,
    former: next.leaf.isCA ? former : former.slice(0, mostFormerLeaves),
    crosses,
    // What the new root will be asked to sign for. Knowing it now saves a write later.
    longest: (next.leaf.isCA && dependants.longest()) || undefined,
  });
  if (leaf && sameSigner(leaf, next.leaf)) return promoted(generations.crosses);
  if (!key || !leaf?.isCA || !next.leaf.isCA || leaf.pathLength !== undefined) return promoted([]);

  // Every older root is reached through the cross certificate, so it ends with the last of them to end.
  const older = [
    ...former.filter(({ cert, brought }) => !brought && !sameSigner(cert, next.leaf)),
    ...generations.crosses,
  ];
  const until = Math.max(...older.map((kept) => kept.until));
  if (crossSigned?.cross) return promoted([{ cert: crossSigned.cross, until }, ...generations.crosses]);
  // A clock that has just stepped may step back.
  const notBefore = input.stepped ? Math.min(leaf.notBefore, next.leaf.notBefore) : next.leaf.notBefore;
  const template = {
    ...next.leaf,
    names: [],
    notBefore,
    notAfter: Math.max(...older.map(({ cert }) => cert.notAfter)),
  };
  return { action: 'cross-sign', purpose: 'cross', template, signer: { key, cert: leaf } };
}

/** How many cross certificates fit in the longest chain below. */
export const roomForCrosses = (depth: number): number => longestChain - Math.max(depth, 1);

export function retire(generations: Generations, input: Input): Generations {
  const [{ dependants }, now] = [input, surelyPast(input)];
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

/** Notes that another root signs than did before, with no cross certificate between them, for as long as that one is trusted. */
function replacementOf(
  { signedLast, isBack, replaced, former, crosses }: Generations,
  leaf: Cert,
  input: Input,
): SecretRecord['replaced'] {
  const { desired, now } = input;
  const trusted = former.flatMap(({ cert, brought }) => (brought ? [] : [shortPrint(cert.fingerprint)]));
  const isLinked = (root: Cert): boolean => sameSigner(root, leaf) || crosses.some(({ cert }) => signed(root, cert));
  const isNews =
    signedLast && leaf.isCA && !isLinked(signedLast) && trusted.includes(shortPrint(signedLast.fingerprint));
  const named = isNews ? [...new Set([shortPrint(signedLast.fingerprint), ...trusted])] : replaced?.roots;
  const roots = named?.filter((print) => trusted.includes(print));
  if (!roots?.length) return undefined;
  const stageFor = desired.immediate ? 0 : parseDuration(desired.spec.rotation?.stageFor);
  return {
    since: Math.min(isNews ? now : (replaced?.since ?? now), now),
    roots,
    stageFor,
    back: isNews ? isBack : replaced?.back,
  };
}

export function contentsOf(generations: Generations, active: Pair, base: SecretRecord, input: Input): Contents {
  const { next, former, crosses, longest, adopted, lineage, purge, compromised } = generations;
  const brought = former.flatMap((kept) => (kept.brought ? [kept.cert] : []));
  const name = keyOf({ namespace: input.desired.metadata.namespace, name: input.desired.spec.secretName });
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
    roots: distinctCerts([...(isCA ? newest.toReversed() : newest), ...former.map(({ cert }) => cert)]),
    crosses: crosses.map(({ cert }) => cert),
    next,
    record: {
      ...base,
      newer: isCA && next ? 1 : undefined,
      staged,
      ...(isCA && { lineage: lineage ?? name, purge, compromised }),
      replaced: replacementOf(generations, active.leaf, input),
      former: entries(former.filter((kept) => !kept.brought)),
      brought: brought.length > 0 ? setHash(brought) : undefined,
      crosses: entries(crosses),
      longest,
      adopted,
    },
  };
}
