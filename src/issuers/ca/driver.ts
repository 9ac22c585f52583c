import type { IssuerSpec } from '../../api/issuer.ts';
import { readAuthority } from '../../core/ca/authority.ts';
import { sealOf } from '../../core/revocation/earlier.ts';
import { revocationsName } from '../../core/revocation/list.ts';
import { readCurrent } from '../../core/secret/current.ts';
import { isRemote, lostKeyCure } from '../../core/secret/key-ref.ts';
import { describeCert } from '../../pki/cert.ts';
import { isKeyOf, signed } from '../../pki/chain.ts';
import { maySignCrls } from '../../pki/crl.ts';
import { signCert } from '../../pki/sign.ts';
import { Fault } from '../fault.ts';
import type { LocalDriver, SerialRevocation } from '../issuer.ts';

export const ca: LocalDriver<NonNullable<IssuerSpec['ca']>> = {
  secrets: ({ secretName }) => [secretName],
  keeps: ({ secretName }) => [revocationsName(secretName)],
  open({ secretName, ...urls }, context) {
    const current = readCurrent(context.secrets[0]);
    const read = readAuthority(current, `${context.namespace}/${secretName}`, context);
    if ('blocker' in read) return read;
    const [{ key }, { keys }] = [read, context];
    const authority = isRemote(key) ? { ...read.authority, onlyHash: keys.onlyHashOf(key) } : read.authority;
    const signatory = { key: keys.signingKey(key), cert: authority.signer, urls };
    const { leaf: cert, key: nextKey } = current.next;
    // A staged key that cannot sign must not hold up the CRL of the one in use.
    const isStaged = cert?.isCA && nextKey && isKeyOf(nextKey, cert) && !keys.troubleOf(nextKey);
    const staged = isStaged ? [{ cert, key: keys.signingKey(nextKey) }] : [];
    const cannotRevoke = maySignCrls(authority.signer)
      ? undefined
      : `The CA ${describeCert(authority.signer)} lacks the key usage "crl sign". Issue it again with that.`;

    const revokeSerial = async (revocation: SerialRevocation, why = cannotRevoke): Promise<void> => {
      if (why) throw new Fault('CannotRevoke', why, { final: true });
      await context.listRevoked(secretName, signatory, revocation);
    };
    const earlier = 'An earlier CA signed it. That key is gone, so its last CRL cannot change.';
    return {
      signer: {
        authority,
        cannotRevoke,
        crlSigners: [signatory, ...staged].filter((signer) => maySignCrls(signer.cert)),
        sign: async ({ template }) => ({ issued: await signCert(template, signatory) }),
        revoke: (revocation) =>
          revokeSerial(revocation, signed(authority.signer, revocation.leaf) ? undefined : earlier),
        revokeSerial,
        ...(isRemote(key)
          ? { provider: key.provider, down: keys.troubleOf(key, lostKeyCure(secretName)) }
          : { seal: sealOf(key) }),
      },
    };
  },
};
