/** A certificate under a CA: it follows that CA's chain and roots, and is reissued when it has cause. */
import type { Diagnostic, Reason } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import { includesCert, type Cert } from '../../pki/cert.ts';
import { anchorOf, isKeyOf, isSelfSigned } from '../../pki/chain.ts';
import { surelyPast } from '../../runtime/time.ts';
import { causesOf } from '../certificate/checks.ts';
import type { Contents, Input, Pair, Plan } from '../certificate/input.ts';
import { isHasty } from '../certificate/renewal-info.ts';
import { nextRevision, sameRevision } from '../certificate/revision.ts';
import { stagingTimes } from '../certificate/schedule.ts';
import { chainHash } from '../secret/current.ts';
import type { SecretRecord } from '../secret/record.ts';
import { authorityId, keepsInherited } from '../secret/takeover.ts';
import { outlasts, standsBehind, type Authority } from './authority.ts';
import { isCompromised, mergeCompromised } from './compromise.ts';
import { shortPrint } from './memory.ts';
import { knownCompromised } from './witnesses.ts';

function under(
  input: Input,
  authority: Authority,
  anchor: Cert,
  pair: Pair,
  chain: Cert[],
  record: SecretRecord,
): Contents {
  const { leaf, key } = pair;
  const { roots, lineage, purge, replacement, immediate, offline, crls } = authority;
  const ends = offline && offline.ends < leaf.notAfter ? offline.ends : undefined;
  if (!leaf.isCA) return { leaf, key, chain, roots, crls: offline && crls, record: { ...record, ends } };
  // Whoever reads a CA's Secret needs the root that signs now, and may read only the first.
  const newer = roots.findIndex(({ fingerprint }) => fingerprint === anchor.fingerprint);
  // Its own leaves wait for a new root too, even if it could not.
  const replaced = replacement && {
    ...{
      since: replacement.since,
      stageFor: immediate ? 0 : replacement.stageFor,
      spreading: !replacement.spread && !immediate,
    },
    roots: replacement.former.map(({ fingerprint }) => shortPrint(fingerprint)),
  };
  const compromised = mergeCompromised(
    [authority.compromised, knownCompromised(input), record.compromised],
    surelyPast(input),
  );
  return {
    ...{ leaf, key, chain, crls },
    roots: [anchor, ...roots.filter((_, index) => index !== newer)],
    record: { ...record, ends, lineage, purge, replaced, compromised, newer: Math.max(newer, 0) || undefined },
  };
}

/** What the Secret holds once `pair` has been signed. */
export function signedContents(input: Input, authority: Authority, pair: Pair): Contents {
  const { notBefore, notAfter } = pair.leaf;
  const capped = !outlasts(authority, pair.leaf) && notAfter - notBefore < input.desired.duration;
  const record = {
    ...nextRevision(input, pair.leaf),
    capped,
    received: authority.remote ? input.now : undefined,
  };
  return under(input, authority, authority.anchor, pair, authority.chain, record);
}

/** The same, under a CA whose roots are not known. A ca.crt goes only if it is the one we wrote for another issuer. */
export function publicContents(input: Input, origin: string, pair: Pair, sent: Cert[]): Contents {
  const { desired, current, now } = input;
  const chain = sent.filter((cert) => !isSelfSigned(cert));
  const more = { received: now, origin, chain: chainHash(chain), hasty: isHasty(input) };
  const isSame = desired.external && current.lastRecord?.issuer === desired.issuer;
  const roots = current.lastRecord && !current.lastRecord.chain && !isSame ? [] : undefined;
  return { ...pair, chain, roots, record: { ...nextRevision(input, pair.leaf), ...more } };
}

/** The certificate that is there, if it is whole and from this issuer as far as anyone can tell. */
function keptPublic(input: Input, causes: Diagnostic[]): Contents | undefined {
  const { leaf, key, chain } = input.current;
  const damaged: Reason[] = ['KeyMismatch', 'ChainBroken', 'IssuerChanged', 'Expired'];
  if (!leaf || !key || causes.some(({ reason }) => damaged.includes(reason))) return undefined;
  const { ends } = input.current.record ?? {};
  return { leaf, key, chain, record: { ...sameRevision(input, leaf), chain: chainHash(chain), ends } };
}

/** The certificate that is there, with the issuer's trust. Nothing, if that trust would not cover it. */
function kept(input: Input, authority: Authority, chainStays: boolean): Contents | undefined {
  const { current, now } = input;
  const { leaf, key } = current;
  if (!leaf || !key || !isKeyOf(key, leaf) || now >= leaf.notAfter) return undefined;
  if (isCompromised(knownCompromised(input), leaf)) return undefined;
  if (keepsInherited(input, authority, leaf)) {
    const line = leaf.isCA && { lineage: authority.lineage, purge: authority.purge };
    const record = { ...sameRevision(input, leaf), ...line, inherited: authorityId(authority) };
    return { leaf, key, chain: current.chain, roots: current.roots, record };
  }
  const underSigner = !chainStays && standsBehind(authority, leaf, current.chain, now);
  const anchor = underSigner ? authority.anchor : anchorOf(leaf, current.chain, authority.roots, now);
  const chain = underSigner ? authority.chain : current.chain.filter(({ notAfter }) => now < notAfter);
  return anchor && under(input, authority, anchor, { leaf, key }, chain, sameRevision(input, leaf));
}

/** Taking trust away does not wait for a reissue, which may be denied for good. */
function distrusting(input: Input, authority: Authority): Contents | undefined {
  const { leaf, key, chain, roots } = input.current;
  if (!leaf || !key || !roots.some((root) => isCompromised(authority.compromised, root))) return undefined;
  return under(input, authority, authority.anchor, { leaf, key }, chain, sameRevision(input, leaf));
}

/** A replaced CA has no cross certificate, so the new root has to be everywhere before it is used. */
function spreading(
  { desired, current, now }: Input,
  { replacement, roots, immediate, offline }: Authority,
  leaf: Cert,
  causes: Diagnostic[],
): Diagnostic | undefined {
  // Nobody who asks for a renewal can know that an external issuer will answer under a new root.
  const patient: Reason[] = ['IssuerChanged', 'RenewalDue', ...(desired.external ? ['RenewalRequested' as const] : [])];
  patient.push('ProviderChanged');
  if (offline) patient.push('RenewalRequested', 'RotationRequested', 'Imported');
  const isUrgent = causes.some(({ reason, breaks }) => breaks === true || !patient.includes(reason));
  if (!replacement || immediate || desired.immediate || isUrgent) return undefined;
  const anchor = anchorOf(leaf, current.chain, roots, now);
  if (!anchor || !includesCert(replacement.former, anchor)) return undefined;
  const { earliest, latest } = stagingTimes(desired, replacement.since, leaf.notAfter, replacement.stageFor);
  const until = replacement.spread ? earliest : latest;
  if (now >= until) return undefined;
  const wait = replacement.spread
    ? `for stageFor to pass, until ${iso(until)}`
    : `for every Secret ${offline ? 'below' : `under ${desired.issuer}`} to hold it, until ${iso(until)} at the latest`;
  return {
    reason: 'Staged',
    until,
    message: `The CA was replaced, and its new root is in ca.crt. The reissue waits ${wait}.`,
  };
}

function gainsNothing(
  { desired }: Input,
  authority: Authority,
  leaf: Cert,
  causes: Diagnostic[],
): Diagnostic | undefined {
  const { notAfter, managed } = authority;
  if (outlasts(authority, leaf) || causes.some(({ reason }) => reason !== 'RenewalDue')) return undefined;
  const cure = managed ? 'It is renewed as soon as the CA is.' : 'Replace the CA.';
  return {
    reason: 'IssuerExpiring',
    warning: !managed,
    message: `The CA of ${desired.issuer} ends at ${iso(notAfter)}, so a renewal would gain no time. ${cure}`,
  };
}

export function planUnderIssuer(input: Input): Plan {
  const { current, issuer } = input;
  const causes = causesOf(input);
  const [cause] = causes;
  const plan = {
    causes,
    issue: cause && { cause, stage: false },
    times: current.chain.map(({ notAfter }) => notAfter),
  };
  if (issuer.kind === 'public') return { ...plan, contents: keptPublic(input, causes) };
  if (issuer.kind !== 'ca') return plan;
  const { authority } = issuer;
  // An import can bring a new root above a signer that stays, which gives no cause to issue.
  const rotating = (cause ?? authority.offline) && current.leaf && spreading(input, authority, current.leaf, causes);
  const blocker = rotating ?? (cause && current.leaf && gainsNothing(input, authority, current.leaf, causes));
  const staged = rotating && authority.offline;
  const contents = kept(input, authority, staged !== undefined) ?? distrusting(input, authority);
  return { ...plan, blocker, rotating, contents, laggards: staged?.laggards };
}
