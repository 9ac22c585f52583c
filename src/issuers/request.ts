import type { Desired } from '../core/request/desired.ts';
import { signRequest } from '../pki/csr.ts';
import type { PrivateKey } from '../pki/private-key.ts';
import type { Template } from '../pki/sign.ts';

/** The signing request for a server, as DER. The server chooses the usages unless the spec names some. */
export function requestFor(template: Template, key: PrivateKey, { usages, spec }: Desired): Buffer {
  const asked = spec.encodeUsagesInRequest === false ? undefined : usages;
  return signRequest({ ...template, keyUsages: [], extendedUsages: [], ...asked }, key);
}
