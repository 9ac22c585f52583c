import { builtInDrivers } from '../../src/issuers/drivers.ts';

/** Drivers whose `ca` issuer behaves as an outside one might. `through` gets the real signing, and the request. */
export function signingThrough(through) {
  const { ca } = builtInDrivers;
  const open = (...request) => {
    const { signer, hold } = ca.open(...request);
    return hold
      ? { hold }
      : {
          signer: {
            ...signer,
            sign: async (template, key) => through((changed) => signer.sign(changed, key), template),
          },
        };
  };
  return { ...builtInDrivers, ca: { ...ca, open } };
}
