/** When a root may leave a Secret, and what may be published as trust. */
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { describeCert, distinctCerts, includesCert, readCerts, type Cert } from '../../pki/cert.ts';
import { isSelfSigned } from '../../pki/chain.ts';
import { holdsKey } from '../../pki/holds-key.ts';
import { surelyPast } from '../../runtime/time.ts';
import type { Resource } from '../../runtime/store.ts';
import { isCompromised } from '../ca/compromise.ts';
import { certsOf } from '../ca/memory.ts';
import { betterInformed, knownCompromised, requested } from '../ca/witnesses.ts';
import type { Input } from '../certificate/input.ts';
import { readCurrent } from '../secret/current.ts';
import { valueIn, type TargetType } from '../secret/targets.ts';
import { refuse, type ForCertificate, type ForTrust, type Proposal } from './proposal.ts';

/** The roots that a root's own Secret has to keep, as far as its record and its issuers know. */
function stillNeeded(input: Input): Cert[] {
  const { current } = input;
  const { record, lastRecord, leaf, altered } = current;
  const past = surelyPast(input);
  const compromised = knownCompromised(input);
  const retires = new Map(lastRecord?.former?.map(({ fingerprint, until }) => [fingerprint, until]));
  const staged = lastRecord ? lastRecord.staged?.fingerprint : current.next.leaf?.fingerprint;
  const isListed = ({ fingerprint }: Cert): boolean =>
    retires.has(fingerprint) || fingerprint === lastRecord?.fingerprint;
  const held = [...(leaf ? [leaf] : []), ...current.roots].filter(
    (root) =>
      (!altered || !record || isListed(root)) &&
      root.fingerprint !== staged &&
      past < (retires.get(root.fingerprint) ?? Infinity),
  );
  const signers = betterInformed(input).flatMap(({ roots }) => certsOf(roots.slice(0, 1)));
  return [...((record ?? !lastRecord) ? held : held.filter(isListed)), ...signers].filter(
    (root) => root.isCA && past < root.notAfter && isSelfSigned(root) && !isCompromised(compromised, root),
  );
}

function mustHold(input: Input): Cert[] {
  const { desired, current, issuer } = input;
  // A copy follows its source, and stays as it is while that cannot be read.
  if (issuer.kind === 'ca') return current.roots.filter((root) => includesCert(issuer.authority.roots, root));
  if (issuer.kind === 'public' || requested(input, 'rotate-compromised')) return [];
  const isRoot = !current.leaf || isSelfSigned(current.leaf);
  if (issuer.kind === 'unavailable' && !isRoot) return current.roots;
  return desired.isCA && isRoot && current.leaf?.isCA !== false ? stillNeeded(input) : [];
}

export function rootsLeave({ name, before, after }: Proposal, { input }: ForCertificate): Diagnostic | undefined {
  const isSame = before?.data?.['ca.crt'] === after?.data?.['ca.crt'];
  if (!after || (isSame && !input.desired.isCA)) return undefined;
  const { roots } = readCurrent(after);
  const lost = mustHold(input).find((root) => !includesCert(roots, root));
  if (lost) return refuse(`ca.crt in ${name} would lose the root ${describeCert(lost)}, which may still be needed.`);
  const compromised = input.issuer.kind === 'ca' ? input.issuer.authority.compromised : knownCompromised(input);
  const back = !isSame && roots.find((root) => isCompromised(compromised, root));
  return back
    ? refuse(`ca.crt in ${name} would get the root ${describeCert(back)}, which was declared compromised.`)
    : undefined;
}

export function keyFilesIn(type: TargetType, object: Resource | null | undefined): string[] {
  const files = object ? Object.keys({ ...(object.data as object), ...(object.binaryData as object) }) : [];
  return files.filter((file) => {
    const bytes = object && valueIn(type, object, file);
    return bytes?.length && (/\.key$|^key\.(der|ref)$/.test(file) || holdsKey(bytes));
  });
}

export function publishing(
  { name, type, before, after }: Proposal,
  { file, roots, held, cure }: ForTrust,
): Diagnostic | undefined {
  // People mount it widely, so it must hold no key. But a key that was there before us may be the only copy.
  const [key] = [...(held ? [] : keyFilesIn(type, before)), ...keyFilesIn(type, after)];
  if (key) return warning('SecretHoldsKey', `${name} holds a private key, in ${key}. ${cure}.`);
  const pem = after && valueIn(type, after, file);
  if (!pem || pem.equals((before && valueIn(type, before, file)) ?? Buffer.of())) return undefined;
  const written = new Set(readCerts(pem.toString()).map((cert) => cert?.fingerprint));
  const follows =
    roots.length > 0 &&
    written.size === distinctCerts(roots).length &&
    roots.every(({ fingerprint }) => written.has(fingerprint));
  return follows ? undefined : refuse(`${file} in ${name} would not hold the roots that its source does.`);
}
