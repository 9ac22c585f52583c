/** The Secret that `trustSecretName` names. */
import { certsToPem, type Cert } from '../../pki/cert.ts';
import { crlsToPem, type Crl } from '../../pki/crl.ts';
import type { ForTrust } from '../guard/proposal.ts';
import { keyFilesIn } from '../guard/roots.ts';
import { heldBy, isHeldBy, type Claim } from './claim.ts';
import type { Secret } from './current.ts';
import { base64, without } from './render.ts';

/** Without `crls`, ca.crl stays as it is. */
export function renderTrust({ name, secret, claimant }: Claim, roots: Cert[], crls?: Crl[]): Secret {
  return {
    ...secret,
    type: 'Opaque',
    metadata: heldBy(secret, name, claimant, 'Delete'),
    data: {
      ...without(secret?.data, keyFilesIn('secret', secret)),
      'ca.crt': base64(certsToPem(roots)),
      ...(crls && { 'ca.crl': crls.length > 0 ? base64(crlsToPem(crls)) : undefined }),
    },
  };
}

export const trustIntent = ({ secret, claimant, cure }: Claim, file: string, roots: Cert[]): ForTrust => ({
  ...{ for: 'trust', file, roots, cure },
  held: isHeldBy(secret, claimant),
});
