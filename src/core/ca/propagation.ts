/** A certificate under a CA: it follows that CA's chain and roots, and is reissued when it has cause. */
import { iso } from '../../api/time.ts';
import { includesCert, type Cert } from '../../pki/cert.ts';
import { anchorOf, isKeyOf, isSelfSigned } from '../../pki/chain.ts';
import { causesOf } from '../certificate/checks.ts';
import type { Cause, Contents, Hold, Pair, Plan, Situation } from '../certificate/input.ts';
import { isHasty } from '../certificate/renewal-info.ts';
import { nextRevision, sameRevision } from '../certificate/revision.ts';
import { stagingTimes } from '../certificate/schedule.ts';
import { chainHash } from '../secret/current.ts';
import type { SecretRecord } from '../secret/record.ts';
import { authorityId, keepsInherited } from '../secret/takeover.ts';
import { outlasts, standsBehind, type Authority } from './authority.ts';

function under(authority: Authority, anchor: Cert, { leaf, key }: Pair, chain: Cert[], record: SecretRecord): Contents {
  const { roots, lineage, purge } = authority;
  if (!leaf.isCA) return { leaf, key, chain, roots, record };
  // Whoever reads a CA's Secret needs the root that signs now, and may read only the first.
  const newer = roots.findIndex(({ fingerprint }) => fingerprint === anchor.fingerprint);
  return {
    leaf,
    key,
    chain,
    roots: [anchor, ...roots.toSpliced(newer, 1)],
    record: { ...record, lineage, purge, newer: newer || undefined },
  };
}

/** What the Secret holds once `pair` has been signed. */
export function signedContents(situation: Situation, authority: Authority, pair: Pair): Contents {
  const { notBefore, notAfter } = pair.leaf;
  const capped = !outlasts(authority, pair.leaf) && notAfter - notBefore < situation.wanted.duration;
  const record = {
    ...nextRevision(situation, pair.leaf),
    capped,
    received: authority.remote ? situation.now : undefined,
  };
  return under(authority, authority.anchor, pair, authority.chain, record);
}

/** The same, under a CA whose roots are not known. A ca.crt goes only if it is the one we wrote for another issuer. */
export function publicContents(situation: Situation, origin: string, pair: Pair, sent: Cert[]): Contents {
  const { stored, now } = situation;
  const chain = sent.filter((cert) => !isSelfSigned(cert));
  const more = { received: now, origin, chain: chainHash(chain), hasty: isHasty(situation) };
  const roots = stored.lastRecord && !stored.lastRecord.chain ? [] : undefined;
  return { ...pair, chain, roots, record: { ...nextRevision(situation, pair.leaf), ...more } };
}

/** The certificate that is there, if it is whole and from this issuer as far as anyone can tell. */
function keptPublic(situation: Situation, causes: Cause[]): Contents | undefined {
  const { leaf, key, chain } = situation.stored;
  const damaged: Cause['reason'][] = ['KeyMismatch', 'ChainBroken', 'IssuerChanged', 'Expired'];
  if (!leaf || !key || causes.some(({ reason }) => damaged.includes(reason))) return undefined;
  return { leaf, key, chain, record: { ...sameRevision(situation, leaf), chain: chainHash(chain) } };
}

/** The certificate that is there, with the issuer's trust. Nothing, if that trust would not cover it. */
function kept(situation: Situation, authority: Authority): Contents | undefined {
  const { stored, now } = situation;
  const { leaf, key } = stored;
  if (!leaf || !key || !isKeyOf(key, leaf) || now >= leaf.notAfter) return undefined;
  if (keepsInherited(situation, authority, leaf)) {
    const line = leaf.isCA && { lineage: authority.lineage, purge: authority.purge };
    const record = { ...sameRevision(situation, leaf), ...line, inherited: authorityId(authority) };
    return { leaf, key, chain: stored.chain, roots: stored.roots, record };
  }
  const current = standsBehind(authority, leaf, stored.chain, now);
  const anchor = current ? authority.anchor : anchorOf(leaf, stored.chain, authority.roots, now);
  const chain = current ? authority.chain : stored.chain.filter(({ notAfter }) => now < notAfter);
  return anchor && under(authority, anchor, { leaf, key }, chain, sameRevision(situation, leaf));
}

/** After a swap there is no cross certificate, so the new root has to be everywhere before it is used. */
function spreading(
  { wanted, stored, now }: Situation,
  { swap, roots, immediate }: Authority,
  leaf: Cert,
  causes: Cause[],
): Hold | undefined {
  if (
    !swap ||
    immediate ||
    wanted.immediate ||
    causes.some(({ reason, breaks }) => breaks === true || (reason !== 'IssuerChanged' && reason !== 'RenewalDue'))
  )
    return undefined;
  const anchor = anchorOf(leaf, stored.chain, roots, now);
  if (!anchor || !includesCert(swap.former, anchor)) return undefined;
  const { earliest, latest } = stagingTimes(wanted, swap.since, leaf.notAfter);
  const until = swap.spread ? earliest : latest;
  if (now >= until) return undefined;
  const wait = swap.spread
    ? `for stageFor to pass, until ${iso(until)}`
    : `for every Secret under ${wanted.issuer} to hold it, until ${iso(until)} at the latest`;
  return {
    reason: 'Staged',
    until,
    message: `The CA was replaced, and its new root is in ca.crt. The reissue waits ${wait}.`,
  };
}

function gainsNothing({ wanted }: Situation, authority: Authority, leaf: Cert, causes: Cause[]): Hold | undefined {
  const { notAfter, managed } = authority;
  if (outlasts(authority, leaf) || causes.some(({ reason }) => reason !== 'RenewalDue')) return undefined;
  const cure = managed ? 'It is renewed as soon as the CA is.' : 'Replace the CA.';
  return {
    reason: 'IssuerExpiring',
    warning: !managed,
    message: `The CA of ${wanted.issuer} ends at ${iso(notAfter)}, so a renewal would gain no time. ${cure}`,
  };
}

export function planFollowing(situation: Situation): Plan {
  const { stored, issuer } = situation;
  const causes = causesOf(situation);
  const [cause] = causes;
  const plan = { causes, issue: cause && { cause, stage: false }, times: stored.chain.map(({ notAfter }) => notAfter) };
  if (issuer.kind === 'public') return { ...plan, contents: keptPublic(situation, causes) };
  if (issuer.kind !== 'ca') return plan;
  const { authority } = issuer;
  const rotating = cause && stored.leaf && spreading(situation, authority, stored.leaf, causes);
  const hold = rotating ?? (cause && stored.leaf && gainsNothing(situation, authority, stored.leaf, causes));
  return { ...plan, hold, rotating, contents: kept(situation, authority) };
}
