import { builtInDrivers } from '../../src/issuers/drivers.ts';

/** Drivers whose `ca` issuer behaves as an outside one might. `through` gets the real signing, and the request. */
export function signingThrough(through) {
  const { ca } = builtInDrivers;
  const open = (...request) => {
    const { signer, blocker } = ca.open(...request);
    const sign = async (job) => through((template) => signer.sign({ ...job, template }), job.template);
    return blocker ? { blocker } : { signer: { ...signer, sign } };
  };
  return { ...builtInDrivers, ca: { ...ca, open } };
}
