/** The one decision about a Certificate. It does no I/O, signs nothing and draws nothing: the same input, the same step. */
import { annotations } from '../../api/annotations.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import type { Cert } from '../../pki/cert.ts';
import { isSelfSigned } from '../../pki/chain.ts';
import { planUnderIssuer, publicContents, signedContents } from '../ca/propagation.ts';
import { planSelfSigned, selfSignedContents } from '../ca/rotation.ts';
import { requested } from '../ca/witnesses.ts';
import { refusalOf } from '../request/request.ts';
import { describeAdoption } from '../secret/adoption.ts';
import { immutableSecret, sameMarks } from '../secret/claim.ts';
import { knownFiles, readCurrent, type Secret } from '../secret/current.ts';
import type { HeldKey, KeyWish } from '../secret/key-ref.ts';
import { render } from '../secret/render.ts';
import type { Contents, CrossSign, Input, Pair, Plan } from './input.ts';
import { keyFor } from './key-choice.ts';
import { issueObstacle, promoteObstacle } from './remote-keys.ts';

export interface Issue {
  action: 'issue';
  cause: Diagnostic;
  stage: boolean;
  /** The key to keep, or the one to make. */
  key: { key: HeldKey } | KeyWish;
}

export interface Revoke {
  action: 'revoke';
}

export interface Write {
  action: 'write';
  secret: Secret;
  diagnostic: Diagnostic;
}

export interface Wait extends Pick<Plan, 'causes' | 'blocker' | 'rotating' | 'laggards' | 'times'> {
  action: 'wait';
  /** The Secret lacks something that we would write if we could. */
  behind?: boolean;
}

export type Step = Issue | Revoke | CrossSign | Write | Wait;

/** What stands in the way from outside. `writing` stops all writes, and the rest let others go on. */
export interface Blockers {
  issuing?: Diagnostic;
  revoking?: Diagnostic;
  /** Of whatever would drop the key of a CA. */
  dropping?: Diagnostic;
  writing?: Diagnostic;
}

function planOf(input: Input): Plan {
  const { issuer, desired, current } = input;
  // A rotation that has begun needs nothing more from its issuer.
  const carriesOn =
    issuer.kind === 'unavailable' &&
    current.leaf &&
    current.record?.issuer === desired.issuer &&
    isSelfSigned(current.leaf);
  return issuer.kind === 'self-signed' || carriesOn ? planSelfSigned(input) : planUnderIssuer(input);
}

const sameData = (a: Secret | undefined, b: Secret): boolean =>
  knownFiles.every((file) => a?.data?.[file] === b.data?.[file]);

function describeWrite({ desired, current }: Input, secret: Secret): Diagnostic {
  const name = `Secret ${desired.spec.secretName}`;
  const files = knownFiles.filter((file) => current.secret?.data?.[file] !== secret.data?.[file]).join(', ');
  if (!current.record && readCurrent(secret).leaf?.fingerprint === current.leaf?.fingerprint)
    return describeAdoption(name, current.secret, secret);
  if (current.altered) return warning('Repaired', `Put ${files || 'the record'} back in ${name}.`);
  return { reason: 'SecretUpdated', message: `Updated ${files || 'the metadata'} in ${name}. The certificate stays.` };
}

function paused({ desired: { paused, spec } }: Input): Diagnostic | undefined {
  const message = `Secret ${spec.secretName} is left alone until the annotation ${annotations.paused} is removed.`;
  return paused ? { reason: 'Paused', message } : undefined;
}

const immutable = ({ desired, current }: Input): Diagnostic | undefined =>
  current.secret?.immutable ? immutableSecret(desired.spec.secretName, 'spec.secretName') : undefined;

/** The step that takes the issuer, or what keeps it from being taken. Nothing, if none is due. */
function askIssuer(input: Input, plan: Plan, blockers: Blockers): Revoke | Issue | Diagnostic | undefined {
  const { issuer, current } = input;
  const unavailable = issuer.kind === 'unavailable' ? issuer.blocker : undefined;
  // It comes first, because a reissue takes away the key that shows whose certificate this is.
  if (current.leaf && requested(input, 'revoke'))
    return blockers.writing ?? blockers.revoking ?? unavailable ?? { action: 'revoke' };
  if (!plan.issue) return undefined;

  const stop = blockers.writing ?? immutable(input);
  if (stop) return stop;
  if (unavailable) return blockers.issuing ?? unavailable;
  const key = keyFor(input, plan.issue.cause);
  if ('blocker' in key) return key.blocker;
  const refusal = refusalOf(input, 'key' in key ? key.key.type : key.type);
  const held = 'type' in key && !plan.issue.stage ? blockers.dropping : undefined;
  const obstacle = refusal ?? plan.blocker ?? issueObstacle(input, key, plan.issue.stage);
  return obstacle ?? blockers.issuing ?? held ?? { action: 'issue', ...plan.issue, key };
}

/** The step that brings the Secret up to date around the certificate that it has, and whether its files change. */
function updateSecret(input: Input, { contents, step }: Plan): { update?: CrossSign | Write; behind: boolean } {
  if (!contents) return { behind: false };
  if ('action' in contents) return { update: contents, behind: true };
  const [before, secret] = [input.current.secret, render(input, contents)];
  const behind = !sameData(before, secret);
  if (!behind && sameMarks(before?.metadata, secret.metadata)) return { behind };
  return { update: { action: 'write', secret, diagnostic: step ?? describeWrite(input, secret) }, behind };
}

export function decide(input: Input, blockers: Blockers = {}): Step {
  const planned = planOf(input);
  const held = planned.meanwhile && (promoteObstacle(input) ?? blockers.dropping);
  const plan = held ? { ...planned, contents: planned.meanwhile, step: undefined, rotating: held } : planned;
  const writing = paused(input) ?? blockers.writing;

  const asking = askIssuer(input, plan, { ...blockers, writing });
  if (asking && 'action' in asking) return asking;

  const { update, behind } = updateSecret(input, plan);
  const stop = update && (writing ?? (behind ? immutable(input) : undefined));
  if (update && !stop) return update;

  const { causes, rotating, laggards } = plan;
  const times = [...plan.times, plan.blocker?.until ?? Infinity];
  return {
    action: 'wait',
    causes,
    rotating,
    laggards,
    times,
    blocker: asking ?? stop ?? held ?? paused(input),
    behind,
  };
}

/** What would keep the issuer from being asked, were it this time. */
export function obstacleAt(now: number, input: Input, blockers: Blockers): Diagnostic | undefined {
  const then = { ...input, now, stepped: undefined };
  const asking = askIssuer(then, planOf(then), { ...blockers, writing: paused(input) ?? blockers.writing });
  return asking && 'action' in asking ? undefined : asking;
}

function contentsWith(input: Input, { cause, stage }: Issue, pair: Pair, chain: Cert[]): Contents | CrossSign {
  const { issuer } = input;
  if (issuer.kind === 'ca') return signedContents(input, issuer.authority, pair);
  if (issuer.kind === 'public') return publicContents(input, issuer.origin, pair, chain);
  return selfSignedContents(input, pair, cause, stage);
}

/**
 * The write that follows a signing, or why what was signed is of no use. It is judged by the checks that any Secret
 * gets, so a certificate that would be reissued at once is never stored.
 */
export function afterSigning(
  input: Input,
  step: Issue,
  pair: Pair,
  chain: Cert[] = [],
): CrossSign | Write | Diagnostic {
  const { desired } = input;
  const { cause, stage } = step;
  const contents = contentsWith(input, step, pair, chain);
  if ('action' in contents) return contents;
  const secret = render(input, contents);
  const { issue, blocker } = planOf({ ...input, providers: undefined, current: readCurrent(secret) });
  // A key that had to stay moves in a step of its own.
  const isSound = blocker?.reason === 'IssuerExpiring' || issue?.cause.reason === 'ProviderChanged';
  const fault = desired.isCA && !pair.leaf.isCA ? 'It is not a CA.' : !isSound && issue?.cause.message;
  if (fault) return { reason: 'IssuanceFailed', message: `What ${desired.issuer} returned is of no use: ${fault}` };
  const until = `valid until ${iso(pair.leaf.notAfter)}`;
  const outcome = stage
    ? `Staged the next certificate, ${until}.`
    : `Issued revision ${contents.record.revision}, ${until}.`;
  return { action: 'write', secret, diagnostic: { ...cause, message: `${cause.message} ${outcome}` } };
}
