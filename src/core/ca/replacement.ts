/** What an issuer makes of a new reading of its CA: which roots it goes on trusting, and whether the CA was replaced. */
import { distinctCerts, includesCert, type Cert } from '../../pki/cert.ts';
import { crossesAbove, isSelfSigned, sameSigner } from '../../pki/chain.ts';
import { surelyPast, type Time } from '../../runtime/time.ts';
import type { ObjectRef } from '../../runtime/refs.ts';
import type { Dependants } from '../certificate/input.ts';
import { shortHash } from '../request/summary.ts';
import type { Current } from '../secret/current.ts';
import type { Authority } from './authority.ts';
import { isCompromised, mergeCompromised } from './compromise.ts';
import { editionIn, fingerprintIn, isAbout, isBehind, lineOf, packer, shortPrint, unpack } from './memory.ts';
import type { Find, RootMemory } from './memory.ts';

export interface Reading extends Time {
  /** As it is stored. */
  issuer: string;
  authority: Authority;
  /** Absent for a server. `kept` says that a Certificate names the Secret. */
  source?: { key: string; current: Current; kept: boolean };
  dependants: Dependants;
}

export interface Remembered {
  memory: RootMemory;
  /** Still trusting the roots that it replaced. */
  authority: Authority;
  laggards: ObjectRef[];
}

interface Former {
  fingerprint: string;
  cert?: Cert;
  until: number;
}

/** More than any rotation has at once. */
const mostRoots = 24;

const isOwnRoot = ({ authority, source }: Reading): boolean =>
  source?.kept === true && source.current.record !== undefined && isSelfSigned(authority.signer);

/** The Secret is not as Perennial left it, so a root that it lacks may have been lost by accident. */
const isInDoubt = (before: RootMemory | undefined, { source, now }: Reading): boolean =>
  source !== undefined &&
  before !== undefined &&
  isAbout(before, source.key) &&
  (source.current.altered || isBehind(source.current, before, now));

const isSameLine = ({ lineage }: RootMemory, { authority }: Reading): boolean =>
  lineage !== undefined && lineOf(lineage) === lineOf(authority.lineage);

/** The part of what is stored that still applies. */
function stillMeant(stored: RootMemory | undefined, reading: Reading, find: Find): RootMemory | undefined {
  const { issuer, authority } = reading;
  if (!stored || isInDoubt(stored, reading)) return stored;
  if (isSameLine(stored, reading) && stored.purge !== authority.purge) return undefined;
  const anchor = unpack(stored.roots[0], find);
  // A copy of another issuer must not come to trust that one's roots.
  return (stored.of ?? issuer) === issuer || (anchor && sameSigner(anchor, authority.anchor)) ? stored : undefined;
}

/** The roots that the issuer has to keep by itself from now on, and whether leaves have to wait for the new one. */
function leaving(
  before: RootMemory,
  reading: Reading,
  find: Find,
): { roots: Former[]; moved: boolean; replaced: boolean } {
  const { authority, source, dependants, now, stepped } = reading;
  const old = before.roots.map((text) => ({ fingerprint: fingerprintIn(text), cert: unpack(text, find) }));
  const [anchor] = old;
  const moved = anchor !== undefined && !(anchor.cert && sameSigner(anchor.cert, authority.anchor));
  const signedUntil =
    Math.max(now, stepped?.latest ?? now) + (Math.max(before.longest ?? 0, dependants.longest()) || Infinity);
  const keep = (roots: typeof old, latest: number): Former[] =>
    roots.flatMap(({ fingerprint, cert }) => {
      const until = Math.min(cert?.notAfter ?? 0, before.retires?.[shortPrint(fingerprint)] ?? latest);
      return cert ? [{ fingerprint, cert, until }] : [];
    });

  const doubt = isInDoubt(before, reading);
  if (moved && (doubt || !isSameLine(before, reading))) return { roots: keep(old, signedUntil), moved, replaced: true };
  const lost = old.filter(({ cert }) => cert && !includesCert(authority.roots, cert));
  if (doubt) return { roots: keep(lost, Infinity), moved, replaced: false };
  // The Secret is a copy, and its original has not counted what was signed here.
  const isCopy = moved && source?.kept === false;
  return { roots: isCopy ? keep(old.slice(0, 1), signedUntil) : [], moved, replaced: false };
}

/** What the Secret's record says, for the day when that is lost. */
function fromRecord(before: RootMemory | undefined, reading: Reading): Partial<RootMemory> {
  const { authority, source } = reading;
  if (before && source?.kept && isInDoubt(before, reading)) {
    const { lineage, purge, answered, retires } = before;
    return { lineage, purge, edition: editionIn(before), answered, retires };
  }
  const { record } = source?.current ?? {};
  const answered = record?.handled?.['rotate-compromised'];
  const retires = record?.former
    ?.slice(0, mostRoots)
    .map(({ fingerprint, until }) => [shortPrint(fingerprint), until] as const);
  return {
    lineage: authority.lineage,
    purge: authority.purge,
    edition: record?.lineage === undefined ? undefined : (record.edition ?? 0),
    answered: answered && shortHash(answered),
    retires: retires?.length ? Object.fromEntries(retires) : undefined,
    counted: isOwnRoot(reading) && !record?.adopted && authority.signer.names.length === 0,
  };
}

function longestSigned(before: RootMemory | undefined, reading: Reading, moved: boolean): number {
  const carried = before && !moved ? (before.longest ?? 0) : undefined;
  if (!isOwnRoot(reading)) return carried ?? reading.dependants.longest();
  // Earlier versions left the count of a root of ours to its Secret.
  return Math.max(reading.source?.current.record?.longest ?? 0, (before?.secret ? carried : 0) ?? 0);
}

/** A bundle of public roots beside a CA is its owner's to keep. */
function rootsToList({
  authority: { anchor, roots },
  source,
}: Reading): Pick<RootMemory, 'partial'> & { roots: Cert[] } {
  const all = distinctCerts([anchor, ...roots]);
  if (all.length <= mostRoots) return { roots: all };
  const { former = [], staged } = source?.current.record ?? {};
  const ours = new Set([anchor, staged, ...former].map((one) => one?.fingerprint));
  return { roots: all.filter(({ fingerprint }) => ours.has(fingerprint)).slice(0, mostRoots), partial: true };
}

/** Leaves under a replaced root wait until every Secret has the new one. The CA's own record may tell of one too. */
function spreadOf(
  before: RootMemory | undefined,
  { authority, source, dependants, now }: Reading,
  former: Cert[],
  replaced: boolean,
): Pick<Authority, 'replacement'> & Pick<RootMemory, 'since' | 'spread'> & Pick<Remembered, 'laggards'> {
  const told = source?.current.record?.replaced;
  const named = authority.roots.filter(({ fingerprint }) => told?.roots?.includes(shortPrint(fingerprint)));
  const old = distinctCerts([...former, ...named]).filter((root) => !sameSigner(root, authority.anchor));
  const latest = Math.max(replaced ? now : (before?.since ?? -Infinity), told?.since ?? -Infinity);
  if (old.length === 0 || latest === -Infinity) return { laggards: [] };
  const since = Math.min(latest, now);
  const laggards =
    before?.spread && !replaced && since === before.since ? [] : dependants.laggards(authority.anchor, old);
  const spread = laggards.length === 0;
  const replacement = { since, spread: spread && !told?.spreading, stageFor: told?.stageFor, former: old };
  return { since, spread, laggards, replacement };
}

/** What the issuer should remember, now that it has read its CA. */
export function remember(stored: RootMemory | undefined, given: Reading): Remembered {
  const past = surelyPast(given);
  const compromised = mergeCompromised([stored?.compromised, given.source?.current.lastRecord?.compromised], past);
  const isSound = (cert: Cert | undefined): boolean => !cert || !isCompromised(compromised, cert);
  const reading = { ...given, authority: { ...given.authority, roots: given.authority.roots.filter(isSound) } };
  const { issuer, authority, source, dependants, now } = reading;
  const find: Find = (print) =>
    [...authority.roots, ...authority.chain].find(({ fingerprint }) => fingerprint === print) ?? dependants.find(print);

  const before = stillMeant(stored, reading, find);
  const { roots: left = [], moved = false, replaced = false } = before ? leaving(before, reading, find) : {};
  const earlier = before?.former?.map(({ root, until }) => ({
    fingerprint: fingerprintIn(root),
    cert: unpack(root, find),
    until,
  }));
  const all = [...left, ...(earlier ?? [])].sort((a, b) => b.until - a.until);
  const former = [...left, ...(earlier ?? [])].filter(
    (one) =>
      past < one.until && isSound(one.cert) && all.find(({ fingerprint }) => fingerprint === one.fingerprint) === one,
  );
  const formerRoots = former.flatMap(({ cert }) => cert ?? []);
  const { replacement, laggards, since, spread } = spreadOf(before, reading, formerRoots, replaced);

  // Those that Perennial made outlast the loss of its record. Any others are their owner's to take away.
  const isRecorded = source?.current.record !== undefined;
  const known = isRecorded && !isInDoubt(before, reading) ? [] : (before?.crosses ?? []);
  const lostCrosses = known.flatMap((text) => unpack(text, find) ?? []);
  const crosses = crossesAbove(authority.anchor, [...authority.chain, ...lostCrosses], now);
  const { roots, partial } = rootsToList(reading);
  const pack = packer();
  const spell = (cert: Cert): string => pack(cert.fingerprint, cert);
  const memory: RootMemory = {
    ...{ of: issuer, secret: source?.key, ...fromRecord(before, reading), compromised, since, spread, partial },
    roots: roots.map(spell),
    former: former.map(({ fingerprint, cert, until }) => ({ root: pack(fingerprint, cert), until })),
    crosses: crosses.filter((cross) => isRecorded || includesCert(lostCrosses, cross)).map(spell),
    longest: longestSigned(before, reading, moved),
    unkept: source?.kept === false && isSelfSigned(authority.signer),
  };
  return {
    memory,
    laggards,
    authority: {
      ...{ ...authority, compromised, replacement },
      roots: [...authority.roots, ...formerRoots.filter((root) => !includesCert(authority.roots, root))],
      chain: distinctCerts([...authority.chain, ...crosses]),
    },
  };
}
