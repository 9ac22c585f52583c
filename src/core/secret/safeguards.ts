/** Never make it worse: what must not be overwritten, and which key the next certificate gets. */
import { describeCert } from '../../pki/cert.ts';
import { anchorOf, isKeyOf, isSelfSigned, signed } from '../../pki/chain.ts';
import type { PrivateKey } from '../../pki/private-key.ts';
import { describeKey, type KeyType } from '../../pki/public-key.ts';
import { isWithdrawn, requested } from '../certificate/checks.ts';
import type { Cause, Hold, Situation } from '../certificate/input.ts';
import { fileText, holdsCA } from './current.ts';
import { writtenForNamesake } from './takeover.ts';

const fits = ({ wanted: { spec, key } }: Situation, found: KeyType): boolean => {
  const { algorithm, size } = spec.privateKey ?? {};
  return (
    (algorithm === undefined && size === undefined) ||
    (found.algorithm === key.algorithm && (size === undefined || found.size === key.size))
  );
};

/** The Secret holds a CA that this Certificate has never written. */
function foreignCA({ wanted, stored }: Situation): boolean {
  return holdsCA(stored) && !writtenForNamesake({ wanted, stored });
}

/** Why nothing at all may be written to the Secret. `read` says whether an issuer signs with it. */
export function protectCA(situation: Situation, read: boolean): Hold | undefined {
  const { wanted, stored, issuer, now } = situation;
  const { secret, leaf, key, keyFault } = stored;
  if (!secret) return undefined;
  const name = `Secret ${wanted.spec.secretName}`;
  const refuse = (message: string): Hold => ({
    reason: 'SecretHoldsCA',
    warning: true,
    message: `${name} holds a CA ${message}`,
  });
  if (holdsCA(stored) && !wanted.isCA && (read || foreignCA(situation))) {
    return refuse('whose key a leaf would overwrite. Choose another spec.secretName, or set spec.isCA: true.');
  }
  const used = keyFault !== 'missing' || fileText(secret, 'tls.crt') !== '' || stored.lastRecord !== undefined;
  if (!key && (holdsCA(stored) || (wanted.isCA && used && !leaf)) && !requested(situation, 'rotate-compromised')) {
    const message = `tls.key in ${name} is ${keyFault}, and it is the key of a CA. Restore it from a backup, or delete the Secret to get a new CA.`;
    return { reason: 'CAKeyUnreadable', warning: true, message };
  }
  if (!leaf || !key || !foreignCA(situation)) return undefined;
  const cure =
    'Perennial adopts a CA but does not replace it: make the spec fit it, or choose another spec.secretName.';
  if (issuer.kind === 'unavailable') return issuer.note;
  const { signer, roots = [] } = issuer.kind === 'ca' ? issuer.authority : {};
  const fromIssuer = signer
    ? signed(signer, leaf) || anchorOf(leaf, stored.chain, roots, now) !== undefined
    : isSelfSigned(leaf);
  if (!fromIssuer) return refuse(`(${describeCert(leaf)}) that ${wanted.issuer} did not sign. ${cure}`);
  return fits(situation, key.type)
    ? undefined
    : refuse(`with an ${describeKey(key.type)} key, which spec.privateKey rules out. ${cure}`);
}

/** The key to keep, or else the type of key to make. */
export function keyFor(situation: Situation, cause: Cause): { key: PrivateKey } | { type: KeyType } | { hold: Hold } {
  const { wanted, stored } = situation;
  const { key, leaf } = stored;
  if (!key || requested(situation, 'rotate-compromised')) return { type: wanted.key };
  if (situation.issuer.kind !== 'self-signed' && (isWithdrawn(situation) || requested(situation, 'revoke')))
    return { type: wanted.key };
  // Repairing a CA, or taking over one that differs from the spec, must not cost it its key.
  const damaged = !leaf || !isKeyOf(key, leaf) || cause.reason === 'ChainBroken';
  if (
    damaged
      ? holdsCA(stored) || wanted.isCA
      : foreignCA(situation) && cause.breaks === true && cause.reason !== 'Expired'
  )
    return { key };
  if (wanted.spec.privateKey?.rotationPolicy !== 'Never') return { type: wanted.key };
  if (fits(situation, key.type)) return { key };
  const message = `spec.privateKey asks for ${describeKey(wanted.key)}, but rotationPolicy Never keeps the ${describeKey(key.type)} key in the Secret. Set rotationPolicy: Always, or change the spec back.`;
  return { hold: { reason: 'KeyPolicyConflict', warning: true, message } };
}
