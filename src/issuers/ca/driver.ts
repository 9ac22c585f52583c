import type { IssuerSpec } from '../../api/issuer.ts';
import { readAuthority } from '../../lifecycle/authority.ts';
import { readStored } from '../../lifecycle/stored.ts';
import { signCert } from '../../pki/sign.ts';
import type { Driver } from '../issuer.ts';

export const ca: Driver<NonNullable<IssuerSpec['ca']>> = {
  secrets: ({ secretName }) => [secretName],
  open({ secretName, ...urls }, { namespace, secrets: [secret], now }) {
    const read = readAuthority(readStored(secret), `${namespace}/${secretName}`, now);
    if ('hold' in read) return read;
    const { authority, key } = read;
    const signatory = { key, cert: authority.signer, urls };
    return { signer: { authority, sign: async (template) => ({ issued: signCert(template, signatory) }) } };
  },
};
