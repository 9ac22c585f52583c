import type { IssuerSpec } from '../../api/issuer.ts';
import { signCert } from '../../pki/sign.ts';
import { Fault } from '../fault.ts';
import type { LocalDriver } from '../issuer.ts';

export const selfSignedCannotRevoke =
  'Nothing stands above a self-signed certificate to revoke it. To end trust in one, run "perennial rotate NAME --compromised".';

export const selfSigned: LocalDriver<NonNullable<IssuerSpec['selfSigned']>> = {
  secrets: () => [],
  open: (urls) => ({
    signer: {
      cannotRevoke: selfSignedCannotRevoke,
      async sign({ template, certificate, request }) {
        const key = certificate?.key ?? request?.key;
        if (!key) throw new Fault('ServerRefused', "A selfSigned issuer needs the request's own key.", { final: true });
        return { issued: await signCert(template, { key, urls }) };
      },
    },
  }),
};
