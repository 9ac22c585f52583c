/** A key with no certificate, such as the one that signs service-account tokens. */
import { kinds } from '../../api/kinds.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { heldBy, holderIn } from '../../core/secret/claim.ts';
import { encodingFault, fileText, type Secret } from '../../core/secret/current.ts';
import { base64 } from '../../core/secret/render.ts';
import { readPem, toPem } from '../../pki/pem.ts';
import { readPrivateKey, type PrivateKey } from '../../pki/private-key.ts';
import type { Identified } from '../../runtime/refs.ts';
import type { KeyPair } from './plan.ts';

/** The key that is there, `new` if one may be made, or why neither. What the old key signed would be lost with it. */
export function keyOfPair({ secretName }: KeyPair, secret: Secret | undefined): PrivateKey | 'new' | Diagnostic {
  const name = `Secret ${secretName}`;
  const key = readPrivateKey(fileText(secret, 'private.pem'));
  if (typeof key !== 'string') return key;
  const neverHadOne =
    key === 'missing' && fileText(secret, 'public.pem') === '' && holderIn(secret)?.kind !== kinds.CertificateTree.kind;
  if (neverHadOne) return 'new';
  const cure = 'Restore it from a backup, or delete the Secret to get a new key.';
  return warning(
    'KeyPairUnreadable',
    encodingFault(secret, ['private.pem']) ?? `private.pem in ${name} is ${key}. ${cure}`,
  );
}

export function renderKeyPair(
  { secretName, deletionPolicy }: KeyPair,
  tree: Identified,
  secret: Secret | undefined,
  key: PrivateKey,
): Secret {
  // More public keys may stand beside ours: that is how someone changes this key by hand.
  const published = readPem(fileText(secret, 'public.pem')).some(({ der }) => der?.equals(key.publicKey.der));
  const data = {
    ...secret?.data,
    'private.pem': secret?.data?.['private.pem'] || base64(key.pem),
    'public.pem': published ? secret?.data?.['public.pem'] : base64(toPem('PUBLIC KEY', key.publicKey.der)),
  };
  return {
    ...secret,
    type: secret?.type ?? 'Opaque',
    data,
    metadata: heldBy(secret, secretName, tree, deletionPolicy),
  };
}
