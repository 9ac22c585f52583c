/** When a key may leave its Secret. */
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import { describeCert, type Cert } from '../../pki/cert.ts';
import { anchorOf, isKeyOf, isSelfSigned, signed } from '../../pki/chain.ts';
import { describeKey } from '../../pki/public-key.ts';
import { isCompromised } from '../ca/compromise.ts';
import { certsOf, editionIn, rootTexts } from '../ca/memory.ts';
import { knownCompromised, requested } from '../ca/witnesses.ts';
import { causesOf } from '../certificate/checks.ts';
import type { Input } from '../certificate/input.ts';
import { fitsSpec, holdsForeignCA, isCondemned } from '../certificate/key-choice.ts';
import { stagingTimes } from '../certificate/schedule.ts';
import { damagedBlock, encodingFault, fileText, holdsCA, readCurrent, whyNoKey } from '../secret/current.ts';
import { isRemote, type HeldKey } from '../secret/key-ref.ts';
import { refuse, type ForCertificate, type Proposal } from './proposal.ts';

/** A CA that came from elsewhere is adopted as it is, or not at all. */
function unfit(input: Input, name: string): Diagnostic | undefined {
  const { desired, current, issuer, now } = input;
  const { leaf, key } = current;
  if (!leaf || !key || !holdsForeignCA(input) || input.revoked || isCompromised(knownCompromised(input), key))
    return undefined;
  if (issuer.kind === 'unavailable') return issuer.blocker;
  const cure =
    'Perennial adopts a CA but does not replace it: make the spec fit it, or choose another spec.secretName.';
  const { signer, roots = [] } = issuer.kind === 'ca' ? issuer.authority : {};
  const fromIssuer = signer
    ? signed(signer, leaf) || anchorOf(leaf, current.chain, roots, now) !== undefined
    : isSelfSigned(leaf);
  // Its issuers know that it was ours, so it has only lost its annotations, and the spec may have moved on since.
  if (isKnown(input, key)) return undefined;
  if (!fromIssuer)
    return warning(
      'SecretHoldsCA',
      `${name} holds a CA (${describeCert(leaf)}) that ${desired.issuer} did not sign. ${cure}`,
    );
  if (fitsSpec(input, key.type)) return undefined;
  return warning(
    'SecretHoldsCA',
    `${name} holds a CA with an ${describeKey(key.type)} key, which spec.privateKey rules out. ${cure}`,
  );
}

const isKnown = ({ issuer, dependants }: Input, key: HeldKey): boolean =>
  issuer.kind === 'self-signed' &&
  dependants
    .witnesses()
    .some((seen) => editionIn(seen) !== undefined && certsOf(rootTexts(seen)).some((root) => isKeyOf(key, root)));

/** Why a Certificate may write nothing at all to the Secret. */
export function standing({ name }: Proposal, { input, signs }: ForCertificate): Diagnostic | undefined {
  const { desired, current } = input;
  const { secret, leaf, key, keyFault } = current;
  if (!secret) return undefined;
  // Certificates that someone has overwritten are put back from the record, and a leaf of ours is reissued.
  const mayBeCA = desired.isCA || holdsCA(current) || !current.lastRecord;
  const misread = mayBeCA && encodingFault(secret, current.altered ? ['tls.key'] : undefined);
  // Adopting a CA rewrites its files, and what does not read may be the only copy of a root.
  const damage = misread || (leaf?.isCA && desired.isCA && !current.lastRecord && damagedBlock(secret));
  if (damage) return warning('SecretUnreadable', damage);
  if (holdsCA(current) && !desired.isCA && (signs || holdsForeignCA(input))) {
    const cure = 'Choose another spec.secretName, or set spec.isCA: true.';
    return warning('SecretHoldsCA', `${name} holds a CA whose key a leaf would overwrite. ${cure}`);
  }
  const used =
    keyFault !== 'missing' ||
    !!current.refFault ||
    fileText(secret, 'tls.crt') !== '' ||
    current.lastRecord !== undefined;
  if (!key && (holdsCA(current) || (desired.isCA && used && !leaf)) && !requested(input, 'rotate-compromised')) {
    const cure = 'Restore it from a backup, or delete the Secret to get a new CA.';
    return warning(
      'CAKeyUnreadable',
      current.refFault
        ? `${whyNoKey(current, name)}. ${cure}`
        : `${whyNoKey(current, name)}, and it is the key of a CA. ${cure}`,
    );
  }
  return unfit(input, name);
}

/** Expiry is worse than a missing CRL, so that is waited for only as long as Promote waits for anything. */
function crlDeadline({ desired, current: { record, next } }: Input, { notBefore, notAfter }: Cert): number {
  if (!record?.staged || !next.leaf) return notAfter - (notAfter - notBefore) / 6;
  return stagingTimes(desired, record.staged.since, Math.min(notAfter, next.leaf.notAfter)).latest;
}

export function keyLeaves(
  { name, after }: Proposal,
  { input, dropsKey, noLastCrl }: ForCertificate,
): Diagnostic | undefined {
  const { current, issuer, now, stepped } = input;
  const { key, leaf } = current;
  if (!key || !holdsCA(current)) return undefined;
  const next = after ? readCurrent(after) : undefined;
  const leaves = next ? !next.key?.publicKey.der.equals(key.publicKey.der) : dropsKey;
  if (!leaves) return undefined;
  if (next && !(next.key && next.leaf && isKeyOf(next.key, next.leaf)))
    return refuse(`${name} would lose the key of a CA, and get no certificate with its key instead.`);
  if (isCondemned(input)) return undefined;

  if (stepped) {
    const message = `The clock has stepped, so the key of the CA in ${name} stays until ${iso(stepped.until)}. If the clock is wrong, set it before then.`;
    return warning('ClockStepped', message, stepped.until);
  }
  if (!leaf || now >= leaf.notAfter) return undefined;
  if (isSelfSigned(leaf) && (issuer.kind === 'ca' || issuer.kind === 'public')) {
    const cure = 'Keep spec.isCA and spec.privateKey while spec.issuerRef changes, or choose another spec.secretName.';
    return warning('SecretHoldsCA', `${name} holds a root, whose key only a rotation may replace. ${cure}`);
  }

  const deadline = crlDeadline(input, leaf);
  // What is below an intermediate that clients no longer accept cannot wait.
  if (!noLastCrl || now >= deadline || (!isSelfSigned(leaf) && causesOf(input).some(({ breaks }) => breaks)))
    return undefined;
  return warning(
    'LastCrlMissing',
    `The key of the CA in ${name} stays until its last CRL is stored, or until ${iso(deadline)}. ${noLastCrl}`,
  );
}

/** For every writer but a Certificate. Only its owner, through a manifest or a deletion policy, takes such a key away. */
export function keysStay({ name, type, before, after, intent }: Proposal): Diagnostic | undefined {
  if (type !== 'secret' || !before || intent.for === 'deletionPolicy') return undefined;
  const [held, next] = [readCurrent(before), after ? readCurrent(after) : undefined];
  if (intent.for === 'key-pair' && holdsCA(held))
    return warning('SecretHoldsCA', `${name} holds a CA. Choose another secretName.`);
  if (after === undefined) return undefined;
  if (
    intent.for === 'manifest' &&
    next?.key &&
    isCompromised(held.lastRecord?.compromised, next.key) &&
    !held.key?.publicKey.der.equals(next.key.publicKey.der)
  )
    return warning(
      'KeyCompromised',
      `${name} would get a key that was declared compromised. Remove that from the manifest.`,
    );
  const changes = (file: string): boolean =>
    before.data?.[file] !== undefined && before.data[file] !== after?.data?.[file];
  const isReplaced = intent.for === 'manifest' && next?.key !== undefined;
  // A key that someone has added to what we publish is a copy, and goes.
  if (intent.for === 'trust' && intent.held) return undefined;
  if (held.key && holdsCA(held) && changes(isRemote(held.key) ? 'key.ref' : 'tls.key') && !isReplaced)
    return warning('SecretHoldsCA', `${name} holds the key of a CA, which this would take away.`);
  if (intent.for !== 'manifest' && before.data?.['private.pem'] && changes('private.pem'))
    return warning('SecretHoldsKey', `${name} holds a private key, in private.pem, which this would take away.`);
  return undefined;
}
