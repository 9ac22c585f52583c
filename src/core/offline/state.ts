/**
 * What a Certificate under an offline issuer has asked for and been given. It lives in a Secret of its own, with the key of
 * the request, so that the root stays fixed and the certificate can be put back whatever befalls the Secret in use. This is
 * a stored format: a field may be added, but none may change its meaning. Certificates and CRLs are DER in base64.
 */
import * as z from 'zod';
import { managedLabel, orderSecretType } from '../../api/annotations.ts';
import { certFromBase64, type Cert } from '../../pki/cert.ts';
import { crlFromBase64, type Crl } from '../../pki/crl.ts';

import type { Desired } from '../request/desired.ts';

import { ownedBy } from '../secret/claim.ts';
import { fileText, readCurrent, type Secret } from '../secret/current.ts';
import type { HeldKey } from '../secret/key-ref.ts';
import { readJson, stableJson } from '../secret/record.ts';
import { base64, keyData } from '../secret/render.ts';
import { offlinePlace } from './place.ts';

const request = z.object({
  csr: z.string(),
  since: z.number(),
  /** Hashes of what decides its key, and of all else that it says. */
  keyFor: z.string(),
  asks: z.string(),
  /** The first certificate of `path` is its answer. */
  answered: z.boolean().optional(),
});

const stored = z.object({
  request: request.optional(),
  /** From the certificate that was imported last up to the root. */
  path: z.array(z.string()).optional(),
  /** When that root came, and when the last of what was imported under it ends. */
  since: z.number().optional(),
  until: z.number().optional(),
  former: z.array(z.object({ root: z.string(), until: z.number() })).optional(),
  crls: z.array(z.string()).optional(),
  /** Changes whenever earlier roots are distrusted. */
  purge: z.string().optional(),
});

export interface OfflineState extends Omit<z.infer<typeof stored>, 'path' | 'former' | 'crls'> {
  path: Cert[];
  former: { root: Cert; until: number }[];
  crls: Crl[];
  /** That of the request, unless it is for the key in use. */
  key?: HeldKey;
}

const file = 'order.json';
const textOf = ({ der }: Cert | Crl): string => der.toString('base64');

/** A key outlasts the loss of all that is noted beside it. */
export function readOfflineState(secret: Secret | undefined): OfflineState {
  const { path = [], former = [], crls = [], ...rest } = readJson(stored, fileText(secret, file)) ?? {};
  return {
    ...rest,
    path: path.flatMap((text) => certFromBase64(text) ?? []),
    former: former.flatMap(({ root: text, until }) => {
      const root = certFromBase64(text);
      return root ? [{ root, until }] : [];
    }),
    crls: crls.flatMap((text) => crlFromBase64(text) ?? []),
    key: readCurrent(secret).key,
  };
}

/** Like the Certificate's own Secret, it outlives that unless `deletionPolicy` says otherwise. */
export function renderOfflineState(desired: Desired, secret: Secret | undefined, state: OfflineState): Secret {
  const { key, path, former, crls, ...rest } = state;
  const place = offlinePlace(desired.metadata);
  const json = {
    ...rest,
    path: path.map(textOf),
    former: former.map(({ root, until }) => ({ root: textOf(root), until })),
    crls: crls.map(textOf),
  };
  const owner = ['Delete', 'Revoke'].includes(desired.spec.deletionPolicy ?? '') ? desired : undefined;
  return {
    ...secret,
    type: orderSecretType,
    metadata: {
      ...{ ...secret?.metadata, ...place },
      labels: { ...secret?.metadata.labels, [managedLabel]: 'true' },

      ownerReferences: ownedBy({ ...secret?.metadata, ...place }, owner),
    },
    data: { [file]: base64(stableJson(json)), ...keyData(key) },
  };
}
