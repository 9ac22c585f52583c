/** The Secret that `trustSecretName` names. */
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { certsToPem, type Cert } from '../../pki/cert.ts';
import { crlsToPem, type Crl } from '../../pki/crl.ts';
import { heldBy, isHeldBy, type Claim } from './claim.ts';
import { fileText, type Secret } from './current.ts';
import { base64, without } from './render.ts';

const keyFilesIn = (secret: Secret | undefined): string[] =>
  Object.keys(secret?.data ?? {}).filter(
    (file) =>
      fileText(secret, file).includes('PRIVATE KEY') || (/\.key$|^key\.der$/.test(file) && secret?.data?.[file]),
  );

/** People mount it widely, so it must hold no key. But a key that was there before us may be the only copy. */
export function refuseKeys({ name, secret, claimant, cure }: Claim): Diagnostic | undefined {
  const [file] = keyFilesIn(secret);
  if (!file || isHeldBy(secret, claimant)) return undefined;
  return warning('SecretHoldsKey', `Secret ${name} holds a private key, in ${file}. ${cure}.`);
}

/** Without `crls`, ca.crl stays as it is. */
export function renderTrust({ name, secret, claimant }: Claim, roots: Cert[], crls?: Crl[]): Secret {
  return {
    ...secret,
    type: 'Opaque',
    metadata: heldBy(secret, name, claimant, 'Delete'),
    data: {
      ...without(secret?.data, keyFilesIn(secret)),
      'ca.crt': base64(certsToPem(roots)),
      ...(crls && { 'ca.crl': crls.length > 0 ? base64(crlsToPem(crls)) : undefined }),
    },
  };
}
