/** The one decision about a Certificate. It does no I/O, so the operator and the simulation run the same code. */
import type { Diagnostic } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import type { Cert } from '../../pki/cert.ts';
import { isSelfSigned } from '../../pki/chain.ts';
import type { PrivateKey } from '../../pki/private-key.ts';
import type { KeyType } from '../../pki/public-key.ts';
import { planUnderIssuer, publicContents, signedContents } from '../ca/propagation.ts';
import { planSelfSigned, selfSignedContents } from '../ca/rotation.ts';
import { refusalOf } from '../request/request.ts';
import { sameMarks } from '../secret/claim.ts';
import { knownFiles, readCurrent, type Secret } from '../secret/current.ts';
import { render } from '../secret/render.ts';
import { keyFor } from '../secret/safeguards.ts';
import { requested } from './checks.ts';
import type { Input, Pair, Plan } from './input.ts';

export interface Issue {
  action: 'issue';
  cause: Diagnostic;
  stage: boolean;
  /** The key to keep, or the type of key to make. */
  key: { key: PrivateKey } | { type: KeyType };
}

export interface Revoke {
  action: 'revoke';
}

export interface Write {
  action: 'write';
  secret: Secret;
  note: Diagnostic;
}

export interface Wait extends Pick<Plan, 'causes' | 'blocker' | 'rotating' | 'times'> {
  action: 'wait';
  /** The Secret lacks something that we would write if we could. */
  behind?: boolean;
}

/** What stands in the way from outside. `issuing` and `revoking` let other writes go on, and `writing` stops them all. */
export interface Blockers {
  issuing?: Diagnostic;
  revoking?: Diagnostic;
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
  if (!current.record && readCurrent(secret).leaf === current.leaf)
    return { reason: 'Adopted', message: `Kept the certificate that was in ${name}.` };
  if (current.altered)
    return { reason: 'Repaired', warning: true, message: `Put ${files || 'the record'} back in ${name}.` };
  return { reason: 'SecretUpdated', message: `Updated ${files || 'the metadata'} in ${name}. The certificate stays.` };
}

export function decide(input: Input, blockers: Blockers = {}): Issue | Revoke | Write | Wait {
  const { desired, current, issuer } = input;
  const name = `Secret ${desired.spec.secretName}`;
  const paused: Diagnostic | undefined = desired.paused
    ? { reason: 'Paused', message: `${name} is left alone until the annotation perennial.dev/paused is removed.` }
    : undefined;
  const immutable: Diagnostic | undefined = current.secret?.immutable
    ? {
        reason: 'SecretImmutable',
        warning: true,
        message: `${name} is immutable. Delete it, or choose another spec.secretName.`,
      }
    : undefined;
  const { issue, contents, step, ...plan } = planOf(input);

  let blocker: Diagnostic | undefined;
  const unavailable = issuer.kind === 'unavailable' ? issuer.note : undefined;
  // It comes first, because a reissue takes away the key that shows whose certificate this is.
  if (current.leaf && requested(input, 'revoke')) {
    blocker = paused ?? blockers.writing ?? blockers.revoking ?? unavailable;
    if (!blocker) return { action: 'revoke' };
  } else if (issue) {
    const key = keyFor(input, issue.cause);
    blocker = paused ?? blockers.writing ?? immutable ?? (unavailable && (blockers.issuing ?? unavailable));
    if ('blocker' in key) blocker ??= key.blocker;
    else {
      blocker ??= refusalOf(input, 'key' in key ? key.key.type : key.type) ?? plan.blocker ?? blockers.issuing;
      if (!blocker) return { action: 'issue', ...issue, key };
    }
  }

  const secret = contents && render(input, contents);
  const behind = secret !== undefined && !sameData(current.secret, secret);
  if (secret && (behind || !sameMarks(current.secret?.metadata, secret.metadata))) {
    const stop = paused ?? blockers.writing ?? (behind ? immutable : undefined);
    if (!stop) return { action: 'write', secret, note: step ?? describeWrite(input, secret) };
    blocker ??= stop;
  }
  return {
    action: 'wait',
    ...plan,
    times: [...plan.times, plan.blocker?.until ?? Infinity],
    blocker: blocker ?? paused,
    behind,
  };
}

/**
 * The write that follows a signing, or why what was signed is of no use. It is judged by the checks that any Secret
 * gets, so a certificate that would be reissued at once is never stored.
 */
export function afterSigning(
  input: Input,
  { cause, stage }: Issue,
  pair: Pair,
  chain: Cert[] = [],
): Write | { refused: string } {
  const { issuer, desired } = input;
  const contents =
    issuer.kind === 'ca'
      ? signedContents(input, issuer.authority, pair)
      : issuer.kind === 'public'
        ? publicContents(input, issuer.origin, pair, chain)
        : selfSignedContents(input, pair, cause, stage);
  const secret = render(input, contents);
  const { issue, blocker } = planOf({ ...input, current: readCurrent(secret) });
  const fault =
    desired.isCA && !pair.leaf.isCA ? 'It is not a CA.' : blocker?.reason !== 'IssuerExpiring' && issue?.cause.message;
  if (fault) return { refused: `What ${desired.issuer} returned is of no use: ${fault}` };
  const until = `valid until ${iso(pair.leaf.notAfter)}`;
  const outcome = stage
    ? `Staged the next certificate, ${until}.`
    : `Issued revision ${contents.record.revision}, ${until}.`;
  return { action: 'write', secret, note: { ...cause, message: `${cause.message} ${outcome}` } };
}
