/** Which key the next certificate gets. */
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { minute } from '../../api/time.ts';
import { isKeyOf, isSelfSigned } from '../../pki/chain.ts';
import { describeKey, type KeyType } from '../../pki/public-key.ts';
import { isCompromised } from '../ca/compromise.ts';
import { knownCompromised, requested } from '../ca/witnesses.ts';
import { holdsCA } from '../secret/current.ts';
import { isRemote, livesIn, type HeldKey, type KeyWish } from '../secret/key-ref.ts';
import { writtenForNamesake } from '../secret/takeover.ts';
import { causesOf, isWithdrawn } from './checks.ts';
import type { Input } from './input.ts';

export const fitsSpec = ({ desired: { spec, key } }: Input, found: KeyType): boolean => {
  const { algorithm, size } = spec.privateKey ?? {};
  return (
    (algorithm === undefined && size === undefined) ||
    (found.algorithm === key.algorithm && (size === undefined || found.size === key.size))
  );
};

/** The Secret holds a CA that this Certificate has never written. */
export const holdsForeignCA = (input: Input): boolean => holdsCA(input.current) && !writtenForNamesake(input);

/** Someone has said that the key must go, whatever that costs. */
export function isCondemned(input: Input): boolean {
  const { current, issuer } = input;
  if (input.revoked || requested(input, 'rotate-compromised')) return true;
  if (current.key && isCompromised(knownCompromised(input), current.key)) return true;
  return issuer.kind !== 'self-signed' && (isWithdrawn(input) || requested(input, 'revoke'));
}

/** Whether a CA that needs a certificate now gets it for the key that it has, since the guard would not let that go. */
export function mustKeepKey(input: Input): boolean {
  const { desired, current, issuer, stepped } = input;
  const { leaf, key } = current;
  if (!desired.isCA || !leaf?.isCA || !key || !fitsSpec(input, key.type)) return false;
  const [isRoot, causes] = [isSelfSigned(leaf), causesOf(input).filter(({ reason }) => reason !== 'ProviderChanged')];
  if (causes.length === 0) return false;
  if (
    causes.some(({ reason }) => reason === 'NotYetValid') ||
    (isRoot && (issuer.kind === 'ca' || issuer.kind === 'public'))
  )
    return true;
  return (
    stepped !== undefined &&
    (leaf.notAfter <= stepped.until + minute || (!isRoot && causes.some(({ breaks }) => breaks)))
  );
}

/** The key to keep, or else the type of key to make. */
export function keyFor(input: Input, cause: Diagnostic): { key: HeldKey } | KeyWish | { blocker: Diagnostic } {
  const { desired, current } = input;
  const { key, leaf } = current;
  const wish = { type: desired.key, ...(desired.provider && { provider: desired.provider }) };
  if (!key || isCondemned(input)) return wish;
  // A leaf needs its key at hand.
  if (isRemote(key) && !desired.isCA) return wish;
  // Repairing a CA, or taking over one that differs from the spec, must not cost it its key.
  const damaged = !leaf || !isKeyOf(key, leaf) || cause.reason === 'ChainBroken';
  if (damaged && (holdsCA(current) || desired.isCA)) return { key };
  if (!damaged && holdsForeignCA(input) && cause.breaks && cause.reason !== 'Expired') return { key };
  if (mustKeepKey(input)) return { key };
  if (desired.spec.privateKey?.rotationPolicy !== 'Never') return wish;
  if (!livesIn(key, desired.provider)) {
    const message =
      'spec.privateKey.providerRef has changed, but a key cannot move, and rotationPolicy Never keeps the one that there is. Set rotationPolicy: Always, or change the spec back.';
    return { blocker: warning('KeyPolicyConflict', message) };
  }
  if (fitsSpec(input, key.type)) return { key };
  const message = `spec.privateKey asks for ${describeKey(desired.key)}, but rotationPolicy Never keeps the ${describeKey(key.type)} key in the Secret. Set rotationPolicy: Always, or change the spec back.`;
  return { blocker: warning('KeyPolicyConflict', message) };
}
