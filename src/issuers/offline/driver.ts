/** It signs nothing. A Certificate under it keeps a request, and takes what is imported: see core/offline/. */
import { group, kinds } from '../../api/kinds.ts';
import { cannotRevokeOffline } from '../../api/offline.ts';
import { Fault } from '../fault.ts';
import type { LocalDriver } from '../issuer.ts';

const onlyOurs = `An offline issuer serves only Certificates of ${group}, whose status has a place for the request. Declare one of those, or use a ca issuer below one.`;

export const offline: LocalDriver<object> = {
  secrets: () => [],
  open: () => ({
    signer: {
      origin: 'offline',
      offline: true,
      cannotRevoke: cannotRevokeOffline,
      refuses: ({ apiVersion, kind }) =>
        apiVersion === kinds.Certificate.apiVersion && kind === kinds.Certificate.kind ? undefined : onlyOurs,
      sign: () => Promise.reject(new Fault('RequestRefused', onlyOurs, { final: true })),
    },
  }),
};
