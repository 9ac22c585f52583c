import type { IssuerSpec } from '../../api/issuer.ts';
import { signCert } from '../../pki/sign.ts';
import type { Driver } from '../issuer.ts';

export const selfSigned: Driver<NonNullable<IssuerSpec['selfSigned']>> = {
  secrets: () => [],
  open: (urls) => ({ signer: { sign: async (template, key) => ({ issued: signCert(template, { key, urls }) }) } }),
};
