/** When a self-signed certificate takes each step of a rotation, and what it waits for in between. */
import type { Note } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import { firstFew } from '../../api/words.ts';
import { includesCert, type Cert } from '../../pki/cert.ts';
import { causesOf, renames, requested, specChanges } from '../certificate/checks.ts';
import type { Cause, Contents, Hold, Pair, Plan, Situation } from '../certificate/input.ts';
import { allHandled, nextRevision, sameRevision } from '../certificate/revision.ts';
import { stagingTimes } from '../certificate/schedule.ts';
import { nameFields } from '../request/desired.ts';
import { changedFields, subjectSummaryFields, summariseWanted } from '../request/summary.ts';
import type { SecretRecord } from '../secret/record.ts';
import { contentsOf, promote, readGenerations, retire, roomForCrosses, stage } from './generations.ts';
import type { Generations, Staged } from './generations.ts';

const requests: Cause['reason'][] = ['RenewalRequested', 'RotationRequested'];
/** The current certificate works, so there is time to stage its successor. */
const stageable: Cause['reason'][] = [...requests, 'RenewalDue', 'SpecChanged', 'IssuerChanged'];

/** A root that came from elsewhere starts a line of its own, so that Issuers treat it as a replacement. */
function lineageOf(
  { wanted, stored }: Situation,
  leaf: Cert,
  { current, adopted }: Generations,
): Pick<SecretRecord, 'lineage' | 'purge'> {
  if (!leaf.isCA) return {};
  const name = `${wanted.metadata.namespace ?? ''}/${wanted.spec.secretName}`;
  const { lineage = name, purge, fingerprint } = stored.lastRecord ?? {};
  if (!current) return { lineage: name, purge };
  return {
    lineage:
      adopted && current.leaf.fingerprint !== fingerprint ? `${name}@${current.leaf.fingerprint.slice(0, 8)}` : lineage,
    purge,
  };
}

function staying(
  situation: Situation,
  generations: Generations,
  current: Pair,
  more?: Partial<SecretRecord>,
): Contents {
  const record = {
    ...sameRevision(situation, current.leaf),
    ...lineageOf(situation, current.leaf, generations),
    ...more,
  };
  return contentsOf(generations, current, record);
}

function promoted(situation: Situation, generations: Generations, next: Pair): Contents {
  const { dependants, now } = situation;
  const after = retire(
    promote(generations, next, next.leaf.isCA ? dependants.longest() : 0, now),
    () => dependants.depth(),
    now,
  );
  return contentsOf(after, next, {
    ...nextRevision(situation, next.leaf),
    ...lineageOf(situation, next.leaf, generations),
  });
}

/** What the Secret holds once `pair` has been signed. */
export function selfSignedContents(situation: Situation, pair: Pair, cause: Cause, staging: boolean): Contents {
  const { wanted, stored, dependants, now } = situation;
  const found = readGenerations(situation);
  const generations = {
    ...found,
    longest: found.adopted && !found.longest ? dependants.longest() || undefined : found.longest,
  };
  if (requested(situation, 'rotate-compromised')) {
    const contents = promoted(situation, { former: [], crosses: [] }, pair);
    const { lineage } = lineageOf(situation, pair.leaf, generations);
    return {
      ...contents,
      record: { ...contents.record, lineage, purge: lineage && pair.leaf.fingerprint.slice(0, 8) },
    };
  }
  const asked =
    stored.record?.staged?.requested === true ||
    [cause, ...causesOf(situation)].some(({ reason }) => requests.includes(reason));
  const staged = stage(generations, {
    ...pair,
    since: now,
    issuer: wanted.issuer,
    request: summariseWanted(wanted),
    requested: asked,
  });
  const { current } = generations;
  if (!staging || !current?.key) return promoted(situation, staged, pair);
  return staying(situation, staged, { leaf: current.leaf, key: current.key }, { handled: allHandled(situation) });
}

/** Whether the new certificate should take over without being trusted first. */
function skipsWait(situation: Situation, leaf: Cert, causes: Cause[]): boolean {
  const { wanted, dependants, now } = situation;
  if (wanted.immediate || requested(situation, 'rotate-now') || now >= leaf.notAfter) return true;
  if (causes.some(({ reason }) => !stageable.includes(reason))) return true;
  // Whoever edits the names of a certificate that is served needs them now.
  if (!leaf.isCA) return causes.some(({ breaks }) => breaks);
  const names: string[] = [...Object.values(nameFields), ...subjectSummaryFields];
  return (
    wanted.names.length > 0 &&
    specChanges(situation, leaf).some((field) => names.includes(field)) &&
    dependants.depth() === 0
  );
}

/** Holds a rotation back while its cross certificate would make a chain too long and none can give way. */
function chainFull(situation: Situation, { crosses }: Generations, leaf: Cert): Hold | undefined {
  const { wanted, dependants, now } = situation;
  const sameSigner = wanted.spec.privateKey?.rotationPolicy === 'Never' && !renames(situation, leaf);
  if (crosses.length === 0 || sameSigner) return undefined;
  const inTheWay = crosses[Math.max(roomForCrosses(dependants.depth()) - 1, 0)];
  // Expiry is worse than a long chain.
  const until = Math.min(inTheWay?.until ?? 0, Math.floor(leaf.notAfter - (leaf.notAfter - leaf.notBefore) / 10));
  if (now >= until) return undefined;
  return {
    reason: 'ChainFull',
    until,
    message: `One more cross certificate would make chains longer than clients accept. Waiting until ${iso(until)} for an older root to retire.`,
  };
}

/** Either what Promote waits for, or the note with which it goes ahead. */
function promotion(
  { wanted, dependants, now }: Situation,
  leaf: Cert,
  next: Staged,
  { former }: Generations,
): { wait: Hold } | { step: Note } {
  const { earliest, latest } = stagingTimes(wanted, next.since, Math.min(leaf.notAfter, next.leaf.notAfter));
  const waitFor = (what: string, until: number): { wait: Hold } => ({
    wait: { reason: 'Staged', until, message: `The next certificate is in ca.crt. Promote waits ${what}.` },
  });
  if (now < earliest) return waitFor(`for stageFor to pass, until ${iso(earliest)}`, earliest);
  const laggards = dependants.lacking(next.leaf, [leaf, ...former.map(({ cert }) => cert)]);
  if (laggards.length === 0) return { step: { reason: 'Promoted', message: 'The staged certificate is now in use.' } };
  if (now < latest)
    return waitFor(`for ${firstFew(laggards)} to hold it too, until ${iso(latest)} at the latest`, latest);
  return {
    step: {
      reason: 'Promoted',
      warning: true,
      message: `Half of the time left has passed, so the staged certificate is now in use, although it has not reached ${firstFew(laggards)}.`,
    },
  };
}

function awaitingRetire({ former }: Generations): Note | undefined {
  if (former.length === 0) return undefined;
  const what = former.length === 1 ? 'The old certificate stays' : `${former.length} old certificates stay`;
  return {
    reason: 'Promoted',
    message: `${what} in ca.crt while a copy may still depend on that. Retire waits until ${iso(Math.max(...former.map(({ until }) => until)))}.`,
  };
}

export function planSelfSigned(situation: Situation): Plan {
  const { wanted, stored, dependants, now } = situation;
  const found = readGenerations(situation);
  let causes = causesOf(situation);
  const [first] = causes;
  const { leaf, key } = found.current ?? {};
  if (!leaf || !key || (leaf.fingerprint !== stored.leaf?.fingerprint && !leaf.isCA)) {
    return { causes, times: [], issue: first && { cause: first, stage: false } };
  }
  const current = { leaf, key };
  // A root that can be put back as it was is better than a new one.
  if (leaf.fingerprint !== stored.leaf?.fingerprint)
    return { causes, times: [], contents: staying(situation, found, current) };

  const stillWanted = (staged: Staged): boolean =>
    now < staged.leaf.notAfter &&
    staged.issuer === wanted.issuer &&
    changedFields(summariseWanted(wanted), staged.request, staged.leaf).length === 0;
  const next = found.next && stillWanted(found.next) ? found.next : undefined;
  const generations = { ...retire(found, () => dependants.depth(), now), next };
  const times = [...generations.former, ...generations.crosses].flatMap(({ cert, until }) => [until, cert.notAfter]);
  const retired = found.former.some(({ cert, until }) => now >= until && includesCert(stored.roots, cert));
  const step: Note | undefined =
    retired && stored.record ? { reason: 'Retired', message: 'An old certificate left ca.crt.' } : undefined;
  const unfinished = stored.record ? stored.record.staged?.requested : stored.next.leaf;
  if (!next && unfinished)
    causes = [...causes, { reason: 'RotationRequested', message: 'The staged certificate no longer fits.' }];
  const skip = causes.length > 0 && skipsWait(situation, leaf, causes);

  if (next && !requested(situation, 'rotate-compromised')) {
    const outcome =
      skip || wanted.immediate
        ? { step: { reason: 'Promoted', message: 'The staged certificate is now in use, without waiting.' } as const }
        : promotion(situation, leaf, next, generations);
    const open = causes.filter(({ reason }) => !stageable.includes(reason));
    if ('step' in outcome)
      return { causes: open, times, step: outcome.step, contents: promoted(situation, generations, next) };
    const asked = next.requested === true || causes.some(({ reason }) => requests.includes(reason));
    const contents = staying(situation, { ...generations, next: { ...next, requested: asked } }, current, {
      handled: allHandled(situation),
    });
    return { causes: open, times: [...times, outcome.wait.until ?? Infinity], contents, step, rotating: outcome.wait };
  }

  const [cause] = causes;
  const full =
    cause && now < leaf.notAfter && !requested(situation, 'rotate-compromised')
      ? chainFull(situation, generations, leaf)
      : undefined;
  // A request that cannot be staged now must outlive the staged certificate that is dropped here.
  const contents = cause && found.next ? undefined : staying(situation, generations, current);
  return {
    causes,
    times,
    contents,
    step,
    hold: full,
    rotating: full ?? awaitingRetire(generations),
    issue: cause && { cause, stage: !skip },
  };
}
