/** The offline CA as its one Certificate sees it: what was imported, and the roots that came before. */
import { warning } from '../../api/reasons.ts';
import { parseDuration } from '../../api/time.ts';
import { distinctCerts, includesCert, type Cert } from '../../pki/cert.ts';
import { anchorOf, isKeyOf, isSelfSigned, pathFrom, sameSigner } from '../../pki/chain.ts';
import { crlsToPem, signedCrl } from '../../pki/crl.ts';
import { surelyPast } from '../../runtime/time.ts';
import { requested } from '../ca/witnesses.ts';
import type { Input, IssuerState } from '../certificate/input.ts';
import { secretKeyOf } from '../references.ts';
import { shortHash } from '../request/summary.ts';
import { crlsIn } from '../revocation/list.ts';
import type { Current } from '../secret/current.ts';
import type { Accepted } from './answer.ts';
import { revokedIn } from './crls.ts';
import type { OfflineState } from './state.ts';

type Facts = Omit<Input, 'issuer'>;

const endOf = (certs: Cert[]): number => Math.min(...certs.map(({ notAfter }) => notAfter));

/** Before the first import, or after the loss of its notes, the Secret in use tells what the CA is. */
export function withAdopted(state: OfflineState, { desired, current, now }: Facts): OfflineState {
  const { secret, leaf, key, chain, roots, record, altered } = current;
  if (state.path.length > 0 || !secret || !leaf || !key || !isKeyOf(key, leaf) || isSelfSigned(leaf)) return state;
  if (record && record.issuer !== desired.issuer) return state;
  const path = pathFrom(leaf, [...roots, ...chain], now);
  const root = path.at(-1) ?? leaf;
  if (!isSelfSigned(root)) return state;
  const others = altered ? [] : roots.filter((cert) => cert.isCA && isSelfSigned(cert) && cert !== root);
  const former = others.map((cert) => ({ root: cert, until: cert.notAfter }));
  const crls = crlsIn(secret).filter((crl) => [...path.slice(1), ...others].some((ca) => signedCrl(ca, crl)));
  const since = record?.replaced?.since ?? now;
  return { ...state, path, former, crls, since, until: leaf.notAfter, purge: record?.purge };
}

/** A certificate that was overwritten is put back, with no visit to the safe. */
export function withImported(current: Current, { path: [leaf, ...above] }: OfflineState): Current {
  const { key, lastRecord } = current;
  if (!leaf || !key || !isKeyOf(key, leaf) || (current.leaf && isKeyOf(key, current.leaf))) return current;
  const record = lastRecord?.fingerprint === leaf.fingerprint ? lastRecord : undefined;
  return { ...current, leaf, chain: above.slice(0, -1), record, altered: true };
}

/** After `rotate --compromised`, earlier roots leave at once, and `purge` has all below forget them too. */
function distrusting(state: OfflineState, input: Input, keep?: Cert): OfflineState {
  const dropped = state.former.filter(({ root }) => root !== keep).map(({ root }) => root.fingerprint);
  if (dropped.length === 0 || !requested(input, 'rotate-compromised')) return state;
  const purge = shortHash([input.desired.requests['rotate-compromised'], dropped]);
  return { ...state, former: state.former.filter(({ root }) => root === keep), purge };
}

/** An earlier root is trusted until all that was imported under it has ended. */
export function withoutRetired(state: OfflineState, input: Input): OfflineState {
  const [{ leaf, chain }, past] = [input.current, surelyPast(input)];
  const former = state.former.filter(({ until }) => past < until);
  const roots = former.map(({ root }) => root);
  const cas = [...state.path.slice(1), ...roots];
  const crls = state.crls.filter((crl) => past < crl.nextUpdate || cas.some((ca) => signedCrl(ca, crl)));
  // Until the next import, nothing could take the place of the root in use.
  return distrusting({ ...state, former, crls }, input, leaf && anchorOf(leaf, chain, roots, input.now));
}

export function afterImport(state: OfflineState, { path, crls, answers }: Accepted, input: Input): OfflineState {
  const { current, now } = input;
  const [[leaf], root, before] = [path, path.at(-1), state.path.at(-1)];
  if (!leaf || !root) return state;
  const until = Math.max(state.until ?? 0, current.leaf?.notAfter ?? 0);
  const leaving = before && before.fingerprint !== root.fingerprint ? [before] : [];
  const stays = before !== undefined && sameSigner(before, root);
  const imported = {
    ...{ ...state, path, crls },
    request: state.request && { ...state.request, answered: answers || state.request.answered },
    since: stays ? state.since : now,
    until: Math.max(stays ? until : 0, leaf.notAfter),
    former: [
      ...leaving.map((old) => ({ root: old, until: Math.min(until, old.notAfter) })),
      ...state.former.filter((one) => one.root.fingerprint !== root.fingerprint),
    ],
  };
  return answers ? distrusting(imported, input) : imported;
}

/** The certificate that answers the request, while it has yet to reach the Secret. */
export const answerIn = ({ request, path: [leaf] }: OfflineState, now: number): Cert | undefined =>
  request?.answered && leaf && now < leaf.notAfter ? leaf : undefined;

function beforeImport({ desired, current: { leaf, key, record }, now }: Facts): IssuerState {
  const isBrought = leaf && key && !record && isKeyOf(key, leaf) && !isSelfSigned(leaf) && now < leaf.notAfter;
  const message = `Secret ${desired.spec.secretName} holds a certificate without its root. Add the root to ca.crt there.`;
  return isBrought
    ? { kind: 'unavailable', blocker: warning('RootMissing', message) }
    : { kind: 'public', origin: 'offline' };
}

export function offlineIssuer(state: OfflineState, facts: Facts, immediate: boolean): IssuerState {
  const { desired, current, dependants, now } = facts;
  const [last, ...path] = state.path;
  const [[signer], anchor] = [path, path.at(-1)];
  if (!last || !signer || !anchor) return beforeImport(facts);
  const former = state.former.map(({ root }) => root);
  const replaced = former.filter((root) => !sameSigner(root, anchor));
  const inUse = current.leaf ? pathFrom(current.leaf, [...former, ...current.chain, ...path], now) : [];
  const waits = current.leaf && anchorOf(current.leaf, current.chain, replaced, now);
  const laggards = waits ? dependants.laggards(anchor, replaced) : [];
  const stageFor = parseDuration(desired.spec.rotation?.stageFor);
  const replacement = { since: state.since ?? now, spread: laggards.length === 0, stageFor, former: replaced };
  const isRevoked = [inUse, includesCert(inUse, last) ? state.path : []].some((one) => revokedIn(one, state.crls));
  return {
    kind: 'ca',
    authority: {
      ...{ signer, path, anchor, chain: path.slice(0, -1), roots: distinctCerts([anchor, ...former]) },
      // Its CA may have been renewed since the last import, so the end of that is no reason not to ask.
      ...{ remote: true, notAfter: Infinity, immediate: immediate || desired.immediate },
      lineage: `offline:${secretKeyOf(desired)}`,
      purge: state.purge,
      replacement: replaced.length > 0 ? replacement : undefined,
      crls: crlsToPem(state.crls) || undefined,
      offline: {
        ends: endOf(path),
        answer: answerIn(state, now)?.fingerprint,
        revoked: isRevoked ? current.leaf?.fingerprint : undefined,
        laggards,
      },
    },
  };
}
