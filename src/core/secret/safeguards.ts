/** Never make it worse: what must not be overwritten, and which key the next certificate gets. */
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { describeCert } from '../../pki/cert.ts';
import { anchorOf, isKeyOf, isSelfSigned, signed } from '../../pki/chain.ts';
import type { PrivateKey } from '../../pki/private-key.ts';
import { describeKey, type KeyType } from '../../pki/public-key.ts';
import { isWithdrawn, requested } from '../certificate/checks.ts';
import type { Input } from '../certificate/input.ts';
import { encodingFault, fileText, holdsCA } from './current.ts';
import { writtenForNamesake } from './takeover.ts';

const fits = ({ desired: { spec, key } }: Input, found: KeyType): boolean => {
  const { algorithm, size } = spec.privateKey ?? {};
  return (
    (algorithm === undefined && size === undefined) ||
    (found.algorithm === key.algorithm && (size === undefined || found.size === key.size))
  );
};

/** The Secret holds a CA that this Certificate has never written. */
function foreignCA({ desired, current }: Input): boolean {
  return holdsCA(current) && !writtenForNamesake({ desired, current });
}

/** Why nothing at all may be written to the Secret. `read` says whether an issuer signs with it. */
export function protectCA(input: Input, read: boolean): Diagnostic | undefined {
  const { desired, current, issuer, now } = input;
  const { secret, leaf, key, keyFault } = current;
  if (!secret) return undefined;
  // Certificates that someone has overwritten are put back from the record, and a leaf of ours is reissued.
  const mayBeCA = desired.isCA || holdsCA(current) || !current.lastRecord;
  const misread = mayBeCA && encodingFault(secret, current.altered ? ['tls.key'] : undefined);
  if (misread) return warning('SecretUnreadable', misread);
  const name = `Secret ${desired.spec.secretName}`;
  const refuse = (message: string): Diagnostic => warning('SecretHoldsCA', `${name} holds a CA ${message}`);
  if (holdsCA(current) && !desired.isCA && (read || foreignCA(input))) {
    return refuse('whose key a leaf would overwrite. Choose another spec.secretName, or set spec.isCA: true.');
  }
  const used = keyFault !== 'missing' || fileText(secret, 'tls.crt') !== '' || current.lastRecord !== undefined;
  if (!key && (holdsCA(current) || (desired.isCA && used && !leaf)) && !requested(input, 'rotate-compromised')) {
    const message = `tls.key in ${name} is ${keyFault}, and it is the key of a CA. Restore it from a backup, or delete the Secret to get a new CA.`;
    return warning('CAKeyUnreadable', message);
  }
  if (!leaf || !key || !foreignCA(input)) return undefined;
  const cure =
    'Perennial adopts a CA but does not replace it: make the spec fit it, or choose another spec.secretName.';
  if (issuer.kind === 'unavailable') return issuer.blocker;
  const { signer, roots = [] } = issuer.kind === 'ca' ? issuer.authority : {};
  const fromIssuer = signer
    ? signed(signer, leaf) || anchorOf(leaf, current.chain, roots, now) !== undefined
    : isSelfSigned(leaf);
  if (!fromIssuer) return refuse(`(${describeCert(leaf)}) that ${desired.issuer} did not sign. ${cure}`);
  return fits(input, key.type)
    ? undefined
    : refuse(`with an ${describeKey(key.type)} key, which spec.privateKey rules out. ${cure}`);
}

/** The key to keep, or else the type of key to make. */
export function keyFor(
  input: Input,
  cause: Diagnostic,
): { key: PrivateKey } | { type: KeyType } | { blocker: Diagnostic } {
  const { desired, current } = input;
  const { key, leaf } = current;
  if (!key || requested(input, 'rotate-compromised')) return { type: desired.key };
  if (input.issuer.kind !== 'self-signed' && (isWithdrawn(input) || requested(input, 'revoke')))
    return { type: desired.key };
  // Repairing a CA, or taking over one that differs from the spec, must not cost it its key.
  const damaged = !leaf || !isKeyOf(key, leaf) || cause.reason === 'ChainBroken';
  if (damaged && (holdsCA(current) || desired.isCA)) return { key };
  if (!damaged && foreignCA(input) && cause.breaks && cause.reason !== 'Expired') return { key };
  if (desired.spec.privateKey?.rotationPolicy !== 'Never') return { type: desired.key };
  if (fits(input, key.type)) return { key };
  const message = `spec.privateKey asks for ${describeKey(desired.key)}, but rotationPolicy Never keeps the ${describeKey(key.type)} key in the Secret. Set rotationPolicy: Always, or change the spec back.`;
  return { blocker: warning('KeyPolicyConflict', message) };
}

export const immutableSecret = (name: string, field: string): Diagnostic =>
  warning('SecretImmutable', `Secret ${name} is immutable. Delete it, or choose another ${field}.`);
