/**
 * Puts back what a root's Secret has lost. A root is recovered only if something names it that no tenant can write: the
 * record, an issuer, or a Secret in the CA's own namespace.
 */
import { distinctCerts, type Cert } from '../../pki/cert.ts';
import { anchorOf, isKeyOf, isSelfSigned, signed } from '../../pki/chain.ts';
import type { Copy, Input } from '../certificate/input.ts';
import { changedFields, subjectSummaryFields, summariseDesired } from '../request/summary.ts';
import type { Generations, Kept } from './generations.ts';
import { certsOf, editionIn, fingerprintIn, rootTexts, shortPrint, unpack } from './memory.ts';
import type { Find, RootMemory } from './memory.ts';
import { betterInformed } from './witnesses.ts';

/** Beyond this many, the roots that came with an adopted CA are not listed one by one. */
const mostListed = 16;

export const untilExpiry = (cert: Cert): Kept => ({ cert, until: cert.notAfter });

/** Whoever holds them may supply the bytes of a certificate that is named. */
export const finder =
  ({ current, dependants }: Input): Find =>
  (print) => {
    const isIt = ({ fingerprint }: Cert): boolean => fingerprint === print;
    const remembered = (): Cert[] =>
      dependants.witnesses().flatMap((seen) => certsOf([...rootTexts(seen), ...(seen.crosses ?? [])]));
    return [...current.roots, ...current.crosses].find(isIt) ?? remembered().find(isIt) ?? dependants.find(print);
  };

/** Roots of which nothing more is known. Those with the name of `own` are its forerunners. */
export const unlisted = (roots: Cert[], own: Cert | undefined): Kept[] =>
  roots.map((cert) => ({
    ...untilExpiry(cert),
    brought: roots.length > mostListed && !own?.subject.equals(cert.subject),
  }));

/** What an issuer saw, as it would have to be kept if another root signed from now on. */
function testimony(input: Input, seen: RootMemory, isExact: boolean): Kept[] {
  const find = finder(input);
  const signedUntil =
    seen.counted && seen.longest ? Math.max(input.now, input.stepped?.latest ?? 0) + seen.longest : Infinity;
  const named = seen.roots.map((root, index) => {
    const until = index === 0 ? signedUntil : seen.retires?.[shortPrint(fingerprintIn(root))];
    return { root, until: (isExact ? until : undefined) ?? Infinity };
  });
  return [...named, ...(seen.former ?? [])].flatMap(({ root, until }) => {
    const cert = unpack(root, find);
    return cert?.isCA && isSelfSigned(cert) ? [{ cert, until: Math.min(until, cert.notAfter) }] : [];
  });
}

/** The Secrets beside the CA's, which are asked only when it has no record at all. */
function neighboursOf({ desired, current, dependants }: Input): Copy[] {
  const isNamesake = (root: Cert): boolean =>
    desired.subject.length > 0 &&
    !changedFields(summariseDesired(desired), undefined, root).some((field) => subjectSummaryFields.includes(field));
  return (current.lastRecord ? [] : dependants.copies()).flatMap((copy) => {
    if (copy.unmarked) return [{ ...copy, roots: copy.roots.filter(isNamesake) }];
    return copy.neighbour ? [copy] : [];
  });
}

/** The root that their leaves lead to. With the Secret gone, any root of theirs has been replaced. */
function signerAmong(neighbours: Copy[], { current, now }: Input): Cert | undefined {
  const anchors = neighbours.flatMap(
    ({ chain: [leaf, ...chain], roots }) => (leaf && anchorOf(leaf, chain, roots, now)) ?? [],
  );
  return anchors[0] ?? (current.secret ? undefined : neighbours.flatMap(({ roots }) => roots)[0]);
}

/** Those that an issuer names, and those of any Secret below that a trusted root has signed. */
function lostCrosses(input: Input, witnesses: RootMemory[], former: Kept[]): Kept[] {
  const remembered = witnesses.flatMap(({ crosses = [] }) =>
    crosses.flatMap((text) => unpack(text, finder(input)) ?? []),
  );
  const sent = former.length > 0 ? input.dependants.copies().flatMap(({ chain }) => chain.slice(1)) : [];
  const vouched = distinctCerts(sent).filter((cross) => cross.isCA && former.some(({ cert }) => signed(cert, cross)));
  return [...remembered, ...vouched].map(untilExpiry);
}

export function withEvidence(input: Input, own: Generations): Generations {
  const { key, record, lastRecord } = input.current;
  const witnesses = betterInformed(input);
  const [best] = witnesses;
  if (!best && lastRecord) return own;
  const neighbours = neighboursOf(input);
  const hasKey = (cert: Cert | undefined): boolean => cert !== undefined && key !== undefined && isKeyOf(key, cert);
  const signedLast = unpack(best?.roots[0], finder(input)) ?? own.signedLast ?? signerAmong(neighbours, input);

  // With the same root signing on, only the record knew when the others may go.
  const named = witnesses.flatMap((seen) => testimony(input, seen, !hasKey(signedLast) || record !== undefined));
  const isNamed = (root: Cert | undefined): boolean => named.some(({ cert }) => cert.fingerprint === root?.fingerprint);
  const others = distinctCerts(neighbours.flatMap(({ roots }) => roots)).filter(
    (root) => root.isCA && isSelfSigned(root) && !isNamed(root),
  );
  const former = [...named, ...own.former, ...unlisted(others, signedLast)];

  // A key that has lost its certificate gets it back.
  const again = hasKey(own.active?.leaf) ? undefined : former.find(({ cert }) => hasKey(cert))?.cert;
  const active = again ? { leaf: again } : own.active;
  const line = best && editionIn(best) !== undefined ? best : own;
  return {
    ...{ ...own, signedLast, active, lineage: line.lineage ?? own.lineage, purge: line.purge },
    former: [...former, ...(again && own.active ? [untilExpiry(own.active.leaf)] : [])],
    crosses: [...own.crosses, ...lostCrosses(input, witnesses, former)],
    isBack: best?.since !== undefined && isNamed(active?.leaf),
    // A root that has had a successor, or has lost its record, may have signed more than is written down.
    adopted: own.adopted === true || (active !== undefined && (!record || !hasKey(signedLast))),
  };
}

/** Counts what its issuers have signed, also those that sign with a copy of the Secret. */
export function withCounts({ dependants, now }: Input, generations: Generations): Generations {
  const { active, former, crosses } = generations;
  const signsWith = (seen: RootMemory, { fingerprint }: Cert): boolean =>
    fingerprintIn(seen.roots[0] ?? '') === fingerprint;
  const counters = active ? [...dependants.witnesses(), ...dependants.mirrors(active.leaf)] : [];
  const counts = counters.flatMap((seen) =>
    active && seen.secret && signsWith(seen, active.leaf) ? [seen.longest ?? 0] : [],
  );
  const neededUntil = ({ cert, until, brought }: Kept): number => {
    const needs = (brought ? [] : dependants.mirrors(cert)).map((seen) => {
      if (signsWith(seen, cert)) return now < until ? until : cert.notAfter;
      return seen.former?.find(({ root }) => fingerprintIn(root) === cert.fingerprint)?.until ?? 0;
    });
    return Math.max(until, Math.min(Math.max(0, ...needs), cert.notAfter));
  };
  const longer = former.map((kept) => ({ ...kept, until: neededUntil(kept) }));
  const raised = Math.max(
    0,
    ...longer.flatMap(({ until }, index) => (until > (former[index]?.until ?? 0) ? [until] : [])),
  );
  return {
    ...generations,
    former: longer,
    crosses: crosses.map(({ cert, until }) => ({ cert, until: Math.max(until, raised) })),
    longest: Math.max(generations.longest ?? 0, ...counts) || undefined,
  };
}
