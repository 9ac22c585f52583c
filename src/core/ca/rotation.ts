/** When a self-signed certificate takes each step of a rotation, and what it waits for in between. */
import type { Diagnostic, Reason } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import { includesCert, type Cert } from '../../pki/cert.ts';
import { isKeyOf } from '../../pki/chain.ts';
import { surelyPast } from '../../runtime/time.ts';
import { causesOf, renames, specChanges } from '../certificate/checks.ts';
import type { Contents, CrossSign, Input, Pair, Plan } from '../certificate/input.ts';
import { mustKeepKey } from '../certificate/key-choice.ts';
import { allHandled, nextRevision, sameRevision } from '../certificate/revision.ts';
import { stagingTimes } from '../certificate/schedule.ts';
import { nameFields } from '../request/desired.ts';
import { changedFields, subjectSummaryFields, summariseDesired } from '../request/summary.ts';
import { livesIn } from '../secret/key-ref.ts';
import type { SecretRecord } from '../secret/record.ts';
import { asCompromised, mergeCompromised } from './compromise.ts';
import type { Generations, Kept, StagedPair } from './generations.ts';
import { contentsOf, promote, retire, roomForCrosses, stage } from './generations.ts';
import { describeLaggards, isWorkload } from './laggards.ts';
import { readGenerations } from './recovery.ts';
import { replacedRoot } from './replaced-root.ts';
import { betterInformed, requested } from './witnesses.ts';

const requests: Reason[] = ['RenewalRequested', 'RotationRequested'];
/** The current certificate works, so there is time to stage its successor. */
const stageable: Reason[] = [...requests, 'RenewalDue', 'SpecChanged', 'IssuerChanged', 'ProviderChanged'];

type Planned = Contents | CrossSign;

function staying(input: Input, generations: Generations, active: Pair, more?: Partial<SecretRecord>): Contents {
  // What a backup takes for new requests is not acted on, now or later.
  const restored = betterInformed(input).length > 0 && !requested(input, 'rotate-compromised');
  const record = { ...sameRevision(input, active.leaf), ...(restored && { handled: allHandled(input) }), ...more };
  return contentsOf(generations, active, record, input);
}

function promoted(input: Input, before: Generations, next: Pair): Planned {
  const after = promote(before, next, input);
  return 'action' in after ? after : contentsOf(retire(after, input), next, nextRevision(input, next.leaf), input);
}

/** Nothing of the past is left, but the hashes of its keys. */
function purged(
  input: Input,
  { active, next, former, lineage, compromised }: Generations,
  { leaf }: Pair,
): Generations {
  const removed = [active?.leaf, next?.leaf, ...former.map(({ cert, brought }) => (brought ? undefined : cert))];
  const added = asCompromised(removed.filter((cert) => cert !== undefined));
  const purge = leaf.fingerprint.slice(0, 8);
  return {
    former: [],
    crosses: [],
    lineage,
    purge,
    compromised: mergeCompromised([compromised, added], surelyPast(input)),
  };
}

const isAsked = (causes: Diagnostic[]): boolean => causes.some(({ reason }) => requests.includes(reason));

/** What the Secret holds once `pair` has been signed. */
export function selfSignedContents(input: Input, pair: Pair, cause: Diagnostic, staging: boolean): Planned {
  const { desired, current, dependants, now } = input;
  const found = readGenerations(input);
  if (requested(input, 'rotate-compromised')) return promoted(input, purged(input, found, pair), pair);
  const longest = found.adopted && !found.longest ? dependants.longest() || undefined : found.longest;
  const asked = current.record?.staged?.requested === true || isAsked([cause, ...causesOf(input)]);
  const next = { ...pair, since: now, issuer: desired.issuer, request: summariseDesired(desired), requested: asked };
  const staged = stage({ ...found, longest }, next, input);
  if ('action' in staged) return staged;
  const { leaf, key } = found.active ?? {};
  if (!staging || !leaf || !key) return promoted(input, staged, pair);
  return staying(input, staged, { leaf, key }, { handled: allHandled(input) });
}

/** Whether the new certificate should take over without being trusted first. */
function skipsWait(input: Input, leaf: Cert, causes: Diagnostic[]): boolean {
  const { desired, dependants, now } = input;
  if (causes.length === 0) return false;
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
  const keepsKey = desired.spec.privateKey?.rotationPolicy === 'Never' || mustKeepKey(input);
  const sameSigner = keepsKey && !renames(input, leaf);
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

/** Either what Promote waits for, or the step with which it goes ahead. */
function promotion(input: Input, leaf: Cert, next: StagedPair, former: Kept[], skip: boolean): Partial<Plan> {
  const { desired, dependants, now } = input;
  const { earliest, latest } = stagingTimes(desired, next.since, Math.min(leaf.notAfter, next.leaf.notAfter));
  const waitFor = (what: string, until: number): Diagnostic => ({
    reason: 'Staged',
    until,
    message: `The next certificate is in ca.crt. Promote waits ${what}.`,
  });
  const go = (message: string, warning?: true): Partial<Plan> => ({ step: { reason: 'Promoted', message, warning } });
  if (skip || desired.immediate) return go('The staged certificate is now in use, without waiting.');
  const laggards = dependants.laggards(next.leaf, [leaf, ...former.map(({ cert }) => cert)]);
  if (now < earliest) {
    // The rest catch up within moments, so they are not named. Only then is it known which workloads use them.
    const slow = laggards.filter(isWorkload);
    const more = slow.length > 0 ? `, and for ${describeLaggards(slow)} to roll out with it` : '';
    return { laggards, rotating: waitFor(`for stageFor to pass, until ${iso(earliest)}${more}`, earliest) };
  }
  if (laggards.length === 0) return go('The staged certificate is now in use.');
  const who = describeLaggards(laggards);
  if (now < latest)
    return { laggards, rotating: waitFor(`for ${who} to hold it too, until ${iso(latest)} at the latest`, latest) };
  const late = 'Half of the time left has passed, so the staged certificate is now in use';
  return go(`${late}, although it has not reached ${who}.`, true);
}

function awaitingRetire({ former }: Generations): Diagnostic | undefined {
  if (former.length === 0) return undefined;
  const what = former.length === 1 ? 'The old certificate stays' : `${former.length} old certificates stay`;
  return {
    reason: 'Promoted',
    message: `${what} in ca.crt while a copy may still depend on that. Retire waits until ${iso(Math.max(...former.map(({ until }) => until)))}.`,
  };
}

function stillDesired(input: Input, active: Pair, { leaf, key, issuer, request }: StagedPair): boolean {
  const { desired, now, stepped } = input;
  if (now >= leaf.notAfter || (stepped && now < leaf.notBefore) || issuer !== desired.issuer) return false;

  if (!isKeyOf(active.key, leaf) && (mustKeepKey(input) || !livesIn(key, desired.provider))) return false;
  return changedFields(summariseDesired(desired), request, leaf).length === 0;
}

/** Between Stage and Promote. The staged certificate has answered the causes that can wait. */
function planStaged(input: Input, plan: Plan, generations: Generations, active: Pair, next: StagedPair): Plan {
  const skip = skipsWait(input, active.leaf, plan.causes);
  const { step, rotating, laggards } = promotion(input, active.leaf, next, generations.former, skip);
  const causes = plan.causes.filter(({ reason }) => !stageable.includes(reason));
  const staged = { ...generations, next: { ...next, requested: next.requested === true || isAsked(plan.causes) } };
  const contents = staying(input, staged, active, { handled: allHandled(input) });
  if (step) return { ...plan, causes, step, contents: promoted(input, generations, next), meanwhile: contents };
  return { ...plan, causes, times: [...plan.times, rotating?.until ?? Infinity], contents, rotating, laggards };
}

/** What has to be done whether or not a certificate is staged: Retire, and a rotation that was cut off. */
function planUpkeep(input: Input, found: Generations, { former, crosses, next }: Generations): Plan {
  const { current } = input;
  const retired = found.former.some(
    ({ cert, until }) => surelyPast(input) >= until && includesCert(current.roots, cert),
  );
  const unfinished = !next && (current.record ? current.record.staged?.requested : current.next.leaf);
  const restage: Diagnostic = { reason: 'RotationRequested', message: 'The staged certificate no longer fits.' };
  return {
    causes: [...causesOf(input), ...(unfinished ? [restage] : [])],
    times: [...former, ...crosses].flatMap(({ cert, until }) => [until, cert.notAfter]),
    step: retired && current.record ? { reason: 'Retired', message: 'An old certificate left ca.crt.' } : undefined,
  };
}

export function planSelfSigned(input: Input): Plan {
  const found = readGenerations(input);
  const { leaf, key } = found.active ?? {};
  if (!leaf || !key || leaf.fingerprint !== input.current.leaf?.fingerprint) {
    const causes = causesOf(input);
    // A root that can be put back as it was is better than a new one.
    if (leaf?.isCA && key && !requested(input, 'rotate-compromised'))
      return { causes, times: [], contents: staying(input, found, { leaf, key }) };
    return { causes, times: [], issue: causes[0] && { cause: causes[0], stage: false } };
  }
  const next = found.next && stillDesired(input, { leaf, key }, found.next) ? found.next : undefined;
  const generations = { ...retire(found, input), next };
  const plan = planUpkeep(input, found, generations);
  const compromised = requested(input, 'rotate-compromised');
  if (next && !compromised) return planStaged(input, plan, generations, { leaf, key }, next);

  const [cause] = plan.causes;
  const blocker = cause && input.now < leaf.notAfter && !compromised ? chainFull(input, generations, leaf) : undefined;
  return {
    ...plan,
    // A request that cannot be staged now must outlive the staged certificate that is dropped here.
    contents: cause && found.next ? undefined : staying(input, generations, { leaf, key }),
    blocker,
    rotating: blocker ?? replacedRoot(input, generations) ?? awaitingRetire(generations),
    issue: cause && { cause, stage: !skipsWait(input, leaf, plan.causes) },
  };
}
