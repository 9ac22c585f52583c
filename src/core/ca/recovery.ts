/**
 * Reads the generations of a root from its Secret, and puts back what that has lost. A root is recovered only if
 * something names it that no tenant can write: the record, an issuer, or a Secret in the CA's own namespace.
 */
import { distinctCerts, includesCert, type Cert } from '../../pki/cert.ts';
import { anchorOf, crossesAbove, isKeyOf, isSelfSigned, signed } from '../../pki/chain.ts';
import type { Input } from '../certificate/input.ts';
import { changedFields, subjectSummaryFields, summariseDesired } from '../request/summary.ts';
import type { SecretRecord } from '../secret/record.ts';
import { isCompromised } from './compromise.ts';
import { retirement, setHash, type Generations, type Kept } from './generations.ts';
import { certsOf, editionIn, fingerprintIn, rootTexts, shortPrint, unpack } from './memory.ts';
import type { Find, RootMemory } from './memory.ts';
import { betterInformed, knownCompromised } from './witnesses.ts';

/** Beyond this many, the roots that came with an adopted CA are not listed one by one. */
const mostListed = 16;

const untilExpiry = (cert: Cert): Kept => ({ cert, until: cert.notAfter });

/** Whoever holds them may supply the bytes of a certificate that is named. */
const finder =
  ({ current, dependants }: Input): Find =>
  (print) => {
    const isIt = ({ fingerprint }: Cert): boolean => fingerprint === print;
    const remembered = (): Cert[] =>
      dependants.witnesses().flatMap((seen) => certsOf([...rootTexts(seen), ...(seen.crosses ?? [])]));
    return [...current.roots, ...current.crosses].find(isIt) ?? remembered().find(isIt) ?? dependants.find(print);
  };

/** The record has one hash for them all. If ca.crt is damaged, a copy below has the same. */
function broughtRoots({ current, dependants }: Input, record: SecretRecord): Kept[] {
  if (!record.brought) return [];
  const listed = new Set([record, record.staged, ...(record.former ?? [])].map((one) => one?.fingerprint));
  const unlisted = (roots: Cert[]): Cert[] =>
    roots.filter((root) => !listed.has(root.fingerprint) && isSelfSigned(root));
  // Taking some of them out of a ca.crt that is otherwise whole is how their owner distrusts them.
  const isWhole = [...listed].every(
    (print) => !print || current.roots.some(({ fingerprint }) => fingerprint === print),
  );
  const lists = [current.roots, ...(!isWhole ? dependants.copies().map(({ roots }) => roots) : [])].map(unlisted);
  const found = lists.find((roots) => setHash(roots) === record.brought) ?? lists[0] ?? [];
  return found.map((cert) => ({ ...untilExpiry(cert), brought: true }));
}

/** As the record tells it. `active` is the certificate that it describes, wherever that is found. */
function recorded(input: Input, record: SecretRecord): Generations {
  const { leaf, next } = input.current;
  const { staged, longest, adopted, replaced, lineage, purge } = record;
  const find = finder(input);
  const kept = (entries: SecretRecord['former'] = []): Kept[] =>
    entries.flatMap(({ fingerprint, until }) => {
      const cert = find(fingerprint);
      return cert ? [{ cert, until }] : [];
    });
  const described = leaf?.fingerprint === record.fingerprint ? leaf : find(record.fingerprint);
  const pair = next.key && next.leaf && isKeyOf(next.key, next.leaf) ? { leaf: next.leaf, key: next.key } : undefined;
  return {
    active: described && isSelfSigned(described) ? { leaf: described } : undefined,
    next: staged && pair?.leaf.fingerprint === staged.fingerprint ? { ...staged, ...pair } : undefined,
    former: [...kept(record.former), ...broughtRoots(input, record)],
    ...{ crosses: kept(record.crosses), longest, adopted, replaced, lineage, purge },
  };
}

/** Someone else wrote the pair, or the record was lost. All that it trusts stays trusted until it expires. */
function unrecorded(input: Input, leaf: Cert | undefined, last: Generations): Generations {
  const { current } = input;
  const isCA = leaf?.isCA ?? true;
  const known = [
    ...(last.active ? [{ cert: last.active.leaf, until: retirement(last, last.active.leaf, input) }] : []),
    ...last.former,
  ];
  const seen = [leaf, current.next.leaf, ...known.map(({ cert }) => cert)].filter((cert) => cert !== undefined);
  const others = distinctCerts(current.roots).filter((root) => !includesCert(seen, root) && isSelfSigned(root));
  const isBrought = (root: Cert): boolean => others.length > mostListed && !leaf?.subject.equals(root.subject);
  const former = [...known, ...others.map((cert) => ({ ...untilExpiry(cert), brought: isBrought(cert) }))];
  return {
    ...{ lineage: last.lineage, purge: last.purge, replaced: last.replaced, signedLast: last.active?.leaf },
    active: leaf && { leaf },
    former: former.filter(({ cert }) => cert.isCA === isCA),
    crosses: [...last.crosses, ...current.crosses.map(untilExpiry)],
    adopted: leaf?.isCA,
  };
}

function fromSecret(input: Input): Generations {
  const { leaf, key, lastRecord, record } = input.current;
  const last = lastRecord ? recorded(input, lastRecord) : { former: [], crosses: [] };
  const found = leaf && isSelfSigned(leaf) ? leaf : undefined;
  if (record ?? (lastRecord && !(found && key && isKeyOf(key, found))))
    return { ...last, active: last.active ?? (found && { leaf: found }) };
  // The ca.crt of something that is no root says nothing about this one.
  return (found ?? !leaf) ? unrecorded(input, found, last) : last;
}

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

function withEvidence(input: Input, own: Generations): Generations {
  const { desired, current, dependants, now } = input;
  const witnesses = betterInformed(input);
  const [best] = witnesses;
  if (!best && current.lastRecord) return own;
  const find = finder(input);
  const isNamesake = (root: Cert): boolean =>
    desired.subject.length > 0 &&
    !changedFields(summariseDesired(desired), undefined, root).some((field) => subjectSummaryFields.includes(field));
  const neighbours = (current.lastRecord ? [] : dependants.copies()).flatMap((copy) => {
    if (copy.unmarked) return [{ ...copy, roots: copy.roots.filter(isNamesake) }];
    return copy.neighbour ? [copy] : [];
  });
  const signedLast =
    unpack(best?.roots[0], find) ??
    own.signedLast ??
    neighbours.flatMap(({ chain: [leaf, ...chain], roots }) => (leaf && anchorOf(leaf, chain, roots, now)) ?? [])[0] ??
    (current.secret ? undefined : neighbours.flatMap(({ roots }) => roots)[0]);
  // With the same root signing on, only the record knew when the others may go.
  const goesOn = signedLast && current.key && isKeyOf(current.key, signedLast);
  const named = witnesses.flatMap((seen) => testimony(input, seen, !goesOn || current.record !== undefined));
  const others = distinctCerts(neighbours.flatMap(({ roots }) => roots)).filter(
    (root) => root.isCA && isSelfSigned(root) && !named.some(({ cert }) => cert.fingerprint === root.fingerprint),
  );
  const isBrought = (root: Cert): boolean => others.length > mostListed && !signedLast?.subject.equals(root.subject);
  const former = [
    ...named,
    ...own.former,
    ...others.map((cert) => ({ ...untilExpiry(cert), brought: isBrought(cert) })),
  ];

  const remembered = witnesses.flatMap(({ crosses = [] }) => crosses.flatMap((text) => unpack(text, find) ?? []));
  const vouched = (cross: Cert): boolean => cross.isCA && former.some(({ cert }) => signed(cert, cross));
  const supplied =
    former.length > 0 ? distinctCerts(dependants.copies().flatMap(({ chain }) => chain.slice(1))).filter(vouched) : [];
  const activeAgain = former.find(({ cert }) => current.key && isKeyOf(current.key, cert))?.cert;
  const isWhole = own.active && (!current.key || isKeyOf(current.key, own.active.leaf));
  const active = (isWhole ?? !activeAgain) ? own.active : activeAgain && { leaf: activeAgain };
  return {
    ...{ ...own, former, signedLast, active },
    isBack: best?.since !== undefined && named.some(({ cert }) => cert.fingerprint === active?.leaf.fingerprint),
    crosses: [...own.crosses, ...[...remembered, ...supplied].map(untilExpiry)],
    // A root that has had a successor, or has lost its record, may have signed more than is written down.
    adopted: own.adopted === true || (active !== undefined && (!current.record || !goesOn)),
    lineage: (best && editionIn(best) !== undefined ? best.lineage : undefined) ?? own.lineage,
    purge: best && editionIn(best) !== undefined ? best.purge : own.purge,
  };
}

/** Counts what its issuers have signed, also those that sign with a copy of the Secret. */
function withCounts({ dependants, now }: Input, generations: Generations): Generations {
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

/** Each certificate once, with the latest time that is given for it. */
function distinct(list: Kept[]): Kept[] {
  const found = new Map<string, Kept>();
  for (const kept of list) {
    const { until = 0, brought = true } = found.get(kept.cert.fingerprint) ?? {};
    found.set(kept.cert.fingerprint, {
      ...kept,
      until: Math.max(until, kept.until),
      brought: brought && kept.brought === true,
    });
  }
  return [...found.values()];
}

export function readGenerations(input: Input): Generations {
  const { desired, current, now } = input;
  const own = fromSecret(input);
  const all = desired.isCA && own.active?.leaf.isCA !== false ? withCounts(input, withEvidence(input, own)) : own;
  const compromised = knownCompromised(input);
  const isSound = (cert: Cert): boolean => !isCompromised(compromised, cert);
  const leaf = all.active && isSound(all.active.leaf) ? all.active.leaf : undefined;
  const crosses = distinct(all.crosses);
  const isAsRecorded = current.record !== undefined && crosses.length === own.crosses.length;
  const line =
    leaf && !isAsRecorded
      ? crossesAbove(
          leaf,
          crosses.map(({ cert }) => cert),
          now,
        )
      : undefined;
  return {
    ...{ ...all, compromised },
    active: leaf && { leaf, key: current.key && isKeyOf(current.key, leaf) ? current.key : undefined },
    next: all.next && isSound(all.next.leaf) ? all.next : undefined,
    former: distinct(all.former).filter(({ cert }) => isSound(cert) && cert.fingerprint !== leaf?.fingerprint),
    crosses: line?.flatMap((cert) => crosses.find((kept) => kept.cert === cert) ?? []) ?? (leaf ? crosses : []),
  };
}
