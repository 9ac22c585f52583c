/** Reads the generations of a root from its Secret, whatever state that is in. */
import { distinctCerts, includesCert, type Cert } from '../../pki/cert.ts';
import { crossesAbove, isKeyOf, isSelfSigned } from '../../pki/chain.ts';
import type { Input } from '../certificate/input.ts';
import type { SecretRecord } from '../secret/record.ts';
import { isCompromised } from './compromise.ts';
import { finder, unlisted, untilExpiry, withCounts, withEvidence } from './evidence.ts';
import { retirement, setHash, type Generations, type Kept } from './generations.ts';
import { knownCompromised } from './witnesses.ts';

/** The record has one hash for them all. If ca.crt is damaged, a copy below has the same. */
function broughtRoots({ current, dependants }: Input, record: SecretRecord): Kept[] {
  if (!record.brought) return [];
  const listed = new Set([record, record.staged, ...(record.former ?? [])].map((one) => one?.fingerprint));
  const beyond = (roots: Cert[]): Cert[] => roots.filter((root) => !listed.has(root.fingerprint) && isSelfSigned(root));
  // Taking some of them out of a ca.crt that is otherwise whole is how their owner distrusts them.
  const isWhole = [...listed].every(
    (print) => !print || current.roots.some(({ fingerprint }) => fingerprint === print),
  );
  const lists = [current.roots, ...(!isWhole ? dependants.copies().map(({ roots }) => roots) : [])].map(beyond);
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
  const former = [...known, ...unlisted(others, leaf)];
  return {
    ...{ lineage: last.lineage, purge: last.purge, replaced: last.replaced, signedLast: last.active?.leaf },
    active: leaf && { leaf },
    former: former.filter(({ cert }) => cert.isCA === isCA),
    crosses: [...last.crosses, ...current.crosses.map(untilExpiry)],
    adopted: leaf && true,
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
