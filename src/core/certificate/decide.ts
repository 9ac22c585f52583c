/** The one decision about a Certificate. It does no I/O, so the operator and the simulation run the same code. */
import type { Note } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import type { Cert } from '../../pki/cert.ts';
import { isSelfSigned } from '../../pki/chain.ts';
import type { PrivateKey } from '../../pki/private-key.ts';
import type { KeyType } from '../../pki/public-key.ts';
import { planFollowing, publicContents, signedContents } from '../ca/propagation.ts';
import { planSelfSigned, selfSignedContents } from '../ca/rotation.ts';
import { refusalOf } from '../request/request.ts';
import { sameMarks } from '../secret/claim.ts';
import { knownFiles, readStored, type Secret } from '../secret/current.ts';
import { render } from '../secret/render.ts';
import { keyFor } from '../secret/safeguards.ts';
import { requested } from './checks.ts';
import type { Cause, Hold, Pair, Plan, Situation } from './input.ts';

export interface Issue {
  action: 'issue';
  cause: Cause;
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
  note: Note;
}

export interface Wait extends Pick<Plan, 'causes' | 'hold' | 'rotating' | 'times'> {
  action: 'wait';
  /** The Secret lacks something that we would write if we could. */
  behind?: boolean;
}

/** What stands in the way from outside. `issuing` and `revoking` let other writes go on, and `writing` stops them all. */
export interface Holds {
  issuing?: Hold;
  revoking?: Hold;
  writing?: Hold;
}

function planOf(situation: Situation): Plan {
  const { issuer, wanted, stored } = situation;
  // A rotation that has begun needs nothing more from its issuer.
  const carriesOn =
    issuer.kind === 'unavailable' &&
    stored.leaf &&
    stored.record?.issuer === wanted.issuer &&
    isSelfSigned(stored.leaf);
  return issuer.kind === 'self-signed' || carriesOn ? planSelfSigned(situation) : planFollowing(situation);
}

const sameData = (a: Secret | undefined, b: Secret): boolean =>
  knownFiles.every((file) => a?.data?.[file] === b.data?.[file]);

function describeWrite({ wanted, stored }: Situation, secret: Secret): Note {
  const name = `Secret ${wanted.spec.secretName}`;
  const files = knownFiles.filter((file) => stored.secret?.data?.[file] !== secret.data?.[file]).join(', ');
  if (!stored.record && readStored(secret).leaf === stored.leaf)
    return { reason: 'Adopted', message: `Kept the certificate that was in ${name}.` };
  if (stored.altered)
    return { reason: 'Repaired', warning: true, message: `Put ${files || 'the record'} back in ${name}.` };
  return { reason: 'SecretUpdated', message: `Updated ${files || 'the metadata'} in ${name}. The certificate stays.` };
}

export function decide(situation: Situation, holds: Holds = {}): Issue | Revoke | Write | Wait {
  const { wanted, stored, issuer } = situation;
  const name = `Secret ${wanted.spec.secretName}`;
  const paused: Hold | undefined = wanted.paused
    ? { reason: 'Paused', message: `${name} is left alone until the annotation perennial.dev/paused is removed.` }
    : undefined;
  const immutable: Hold | undefined = stored.secret?.immutable
    ? {
        reason: 'SecretImmutable',
        warning: true,
        message: `${name} is immutable. Delete it, or choose another spec.secretName.`,
      }
    : undefined;
  const { issue, contents, step, ...plan } = planOf(situation);

  let hold: Hold | undefined;
  const unavailable = issuer.kind === 'unavailable' ? issuer.note : undefined;
  // It comes first, because a reissue takes away the key that shows whose certificate this is.
  if (stored.leaf && requested(situation, 'revoke')) {
    hold = paused ?? holds.writing ?? holds.revoking ?? unavailable;
    if (!hold) return { action: 'revoke' };
  } else if (issue) {
    const key = keyFor(situation, issue.cause);
    hold = paused ?? holds.writing ?? immutable ?? (unavailable && (holds.issuing ?? unavailable));
    if ('hold' in key) hold ??= key.hold;
    else {
      hold ??= refusalOf(situation, 'key' in key ? key.key.type : key.type) ?? plan.hold ?? holds.issuing;
      if (!hold) return { action: 'issue', ...issue, key };
    }
  }

  const secret = contents && render(situation, contents);
  const behind = secret !== undefined && !sameData(stored.secret, secret);
  if (secret && (behind || !sameMarks(stored.secret?.metadata, secret.metadata))) {
    const stop = paused ?? holds.writing ?? (behind ? immutable : undefined);
    if (!stop) return { action: 'write', secret, note: step ?? describeWrite(situation, secret) };
    hold ??= stop;
  }
  return {
    action: 'wait',
    ...plan,
    times: [...plan.times, plan.hold?.until ?? Infinity],
    hold: hold ?? paused,
    behind,
  };
}

/**
 * The write that follows a signing, or why what was signed is of no use. It is judged by the checks that any Secret
 * gets, so a certificate that would be reissued at once is never stored.
 */
export function afterSigning(
  situation: Situation,
  { cause, stage }: Issue,
  pair: Pair,
  chain: Cert[] = [],
): Write | { refused: string } {
  const { issuer, wanted } = situation;
  const contents =
    issuer.kind === 'ca'
      ? signedContents(situation, issuer.authority, pair)
      : issuer.kind === 'public'
        ? publicContents(situation, issuer.origin, pair, chain)
        : selfSignedContents(situation, pair, cause, stage);
  const secret = render(situation, contents);
  const { issue, hold } = planOf({ ...situation, stored: readStored(secret) });
  const fault =
    wanted.isCA && !pair.leaf.isCA ? 'It is not a CA.' : hold?.reason !== 'IssuerExpiring' && issue?.cause.message;
  if (fault) return { refused: `What ${wanted.issuer} returned is of no use: ${fault}` };
  const until = `valid until ${iso(pair.leaf.notAfter)}`;
  const outcome = stage
    ? `Staged the next certificate, ${until}.`
    : `Issued revision ${contents.record.revision}, ${until}.`;
  return { action: 'write', secret, note: { ...cause, message: `${cause.message} ${outcome}` } };
}
