/** When a self-signed certificate takes each step of a rotation, and what it waits for in between. */
import type { Diagnostic } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import { firstFew } from '../../api/words.ts';
import { includesCert, type Cert } from '../../pki/cert.ts';
import { causesOf, renames, requested, specChanges } from '../certificate/checks.ts';
import type { Contents, Input, Pair, Plan } from '../certificate/input.ts';
import { allHandled, nextRevision, sameRevision } from '../certificate/revision.ts';
import { stagingTimes } from '../certificate/schedule.ts';
import { nameFields } from '../request/desired.ts';
import { changedFields, subjectSummaryFields, summariseDesired } from '../request/summary.ts';
import type { SecretRecord } from '../secret/record.ts';
import { contentsOf, promote, readGenerations, retire, roomForCrosses, stage } from './generations.ts';
import type { Generations, StagedPair } from './generations.ts';

const requests: Diagnostic['reason'][] = ['RenewalRequested', 'RotationRequested'];
/** The current certificate works, so there is time to stage its successor. */
const stageable: Diagnostic['reason'][] = [...requests, 'RenewalDue', 'SpecChanged', 'IssuerChanged'];

/** A root that came from elsewhere starts a line of its own, so that Issuers treat it as a replacement. */
function lineageOf(
  { desired, current }: Input,
  leaf: Cert,
  { active, adopted }: Generations,
): Pick<SecretRecord, 'lineage' | 'purge'> {
  if (!leaf.isCA) return {};
  const name = `${desired.metadata.namespace ?? ''}/${desired.spec.secretName}`;
  const { lineage = name, purge, fingerprint } = current.lastRecord ?? {};
  if (!active) return { lineage: name, purge };
  return {
    lineage:
      adopted && active.leaf.fingerprint !== fingerprint ? `${name}@${active.leaf.fingerprint.slice(0, 8)}` : lineage,
    purge,
  };
}

function staying(input: Input, generations: Generations, active: Pair, more?: Partial<SecretRecord>): Contents {
  const record = {
    ...sameRevision(input, active.leaf),
    ...lineageOf(input, active.leaf, generations),
    ...more,
  };
  return contentsOf(generations, active, record);
}

function promoted(input: Input, generations: Generations, next: Pair): Contents {
  const { dependants, now } = input;
  const after = retire(
    promote(generations, next, next.leaf.isCA ? dependants.longest() : 0, now),
    () => dependants.depth(),
    now,
  );
  return contentsOf(after, next, {
    ...nextRevision(input, next.leaf),
    ...lineageOf(input, next.leaf, generations),
  });
}

/** What the Secret holds once `pair` has been signed. */
export function selfSignedContents(input: Input, pair: Pair, cause: Diagnostic, staging: boolean): Contents {
  const { desired, current, dependants, now } = input;
  const found = readGenerations(input);
  const generations = {
    ...found,
    longest: found.adopted && !found.longest ? dependants.longest() || undefined : found.longest,
  };
  if (requested(input, 'rotate-compromised')) {
    const contents = promoted(input, { former: [], crosses: [] }, pair);
    const { lineage } = lineageOf(input, pair.leaf, generations);
    return {
      ...contents,
      record: { ...contents.record, lineage, purge: lineage && pair.leaf.fingerprint.slice(0, 8) },
    };
  }
  const asked =
    current.record?.staged?.requested === true ||
    [cause, ...causesOf(input)].some(({ reason }) => requests.includes(reason));
  const staged = stage(generations, {
    ...pair,
    since: now,
    issuer: desired.issuer,
    request: summariseDesired(desired),
    requested: asked,
  });
  const { active } = generations;
  if (!staging || !active?.key) return promoted(input, staged, pair);
  return staying(input, staged, { leaf: active.leaf, key: active.key }, { handled: allHandled(input) });
}

/** Whether the new certificate should take over without being trusted first. */
function skipsWait(input: Input, leaf: Cert, causes: Diagnostic[]): boolean {
  const { desired, dependants, now } = input;
  if (desired.immediate || requested(input, 'rotate-now') || now >= leaf.notAfter) return true;
  if (causes.some(({ reason }) => !stageable.includes(reason))) return true;
  // Whoever edits the names of a certificate that is served needs them now.
  if (!leaf.isCA) return causes.some(({ breaks }) => breaks);
  const names: string[] = [...Object.values(nameFields), ...subjectSummaryFields];
  return (
    desired.names.length > 0 &&
    specChanges(input, leaf).some((field) => names.includes(field)) &&
    dependants.depth() === 0
  );
}

/** Holds a rotation back while its cross certificate would make a chain too long and none can give way. */
function chainFull(input: Input, { crosses }: Generations, leaf: Cert): Diagnostic | undefined {
  const { desired, dependants, now } = input;
  const sameSigner = desired.spec.privateKey?.rotationPolicy === 'Never' && !renames(input, leaf);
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
  { desired, dependants, now }: Input,
  leaf: Cert,
  next: StagedPair,
  { former }: Generations,
): { wait: Diagnostic } | { step: Diagnostic } {
  const { earliest, latest } = stagingTimes(desired, next.since, Math.min(leaf.notAfter, next.leaf.notAfter));
  const waitFor = (what: string, until: number): { wait: Diagnostic } => ({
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

function awaitingRetire({ former }: Generations): Diagnostic | undefined {
  if (former.length === 0) return undefined;
  const what = former.length === 1 ? 'The old certificate stays' : `${former.length} old certificates stay`;
  return {
    reason: 'Promoted',
    message: `${what} in ca.crt while a copy may still depend on that. Retire waits until ${iso(Math.max(...former.map(({ until }) => until)))}.`,
  };
}

export function planSelfSigned(input: Input): Plan {
  const { desired, current, dependants, now } = input;
  const found = readGenerations(input);
  let causes = causesOf(input);
  const [first] = causes;
  const { leaf, key } = found.active ?? {};
  if (!leaf || !key || (leaf.fingerprint !== current.leaf?.fingerprint && !leaf.isCA)) {
    return { causes, times: [], issue: first && { cause: first, stage: false } };
  }
  const active = { leaf, key };
  // A root that can be put back as it was is better than a new one.
  if (leaf.fingerprint !== current.leaf?.fingerprint)
    return { causes, times: [], contents: staying(input, found, active) };

  const stillWanted = (staged: StagedPair): boolean =>
    now < staged.leaf.notAfter &&
    staged.issuer === desired.issuer &&
    changedFields(summariseDesired(desired), staged.request, staged.leaf).length === 0;
  const next = found.next && stillWanted(found.next) ? found.next : undefined;
  const generations = { ...retire(found, () => dependants.depth(), now), next };
  const times = [...generations.former, ...generations.crosses].flatMap(({ cert, until }) => [until, cert.notAfter]);
  const retired = found.former.some(({ cert, until }) => now >= until && includesCert(current.roots, cert));
  const step: Diagnostic | undefined =
    retired && current.record ? { reason: 'Retired', message: 'An old certificate left ca.crt.' } : undefined;
  const unfinished = current.record ? current.record.staged?.requested : current.next.leaf;
  if (!next && unfinished)
    causes = [...causes, { reason: 'RotationRequested', message: 'The staged certificate no longer fits.' }];
  const skip = causes.length > 0 && skipsWait(input, leaf, causes);

  if (next && !requested(input, 'rotate-compromised')) {
    const outcome =
      skip || desired.immediate
        ? { step: { reason: 'Promoted', message: 'The staged certificate is now in use, without waiting.' } as const }
        : promotion(input, leaf, next, generations);
    const open = causes.filter(({ reason }) => !stageable.includes(reason));
    if ('step' in outcome)
      return { causes: open, times, step: outcome.step, contents: promoted(input, generations, next) };
    const asked = next.requested === true || causes.some(({ reason }) => requests.includes(reason));
    const contents = staying(input, { ...generations, next: { ...next, requested: asked } }, active, {
      handled: allHandled(input),
    });
    return { causes: open, times: [...times, outcome.wait.until ?? Infinity], contents, step, rotating: outcome.wait };
  }

  const [cause] = causes;
  const full =
    cause && now < leaf.notAfter && !requested(input, 'rotate-compromised')
      ? chainFull(input, generations, leaf)
      : undefined;
  // A request that cannot be staged now must outlive the staged certificate that is dropped here.
  const contents = cause && found.next ? undefined : staying(input, generations, active);
  return {
    causes,
    times,
    contents,
    step,
    blocker: full,
    rotating: full ?? awaitingRetire(generations),
    issue: cause && { cause, stage: !skip },
  };
}
