import * as z from 'zod';
import { certificateFields, keySizeRule, keyType } from './certificate.ts';
import { cel, conditions, objectName } from './fields.ts';

export const mostEntries = 1000;
export const mostLevels = 8;

const byName = { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] };

const anyFields = z.strictObject(certificateFields).partial();

const entry = anyFields.extend({
  name: objectName.describe('The Certificate, and for a CA the Issuer, are named TREE-NAME.'),
  secretName: objectName.describe('Default: TREE-NAME.').optional(),
  signedBy: objectName
    .describe('The name of the CA entry that signs this one. With neither this nor issuerRef, it signs itself.')
    .optional(),
  kubeconfig: z
    .strictObject({
      server: z
        .string()
        .max(2048)
        .regex(/^https:\/\/[!-~]+$/, { error: 'is not an HTTPS URL. Write it as in "https://127.0.0.1:6443".' })
        .describe('The URL of the API server.'),
    })
    .describe('Adds the key "kubeconfig" to the Secret. It logs in with this certificate, and trusts its roots.')
    .optional(),
});

const keyPair = z.strictObject({
  name: objectName.describe('The Secret is named TREE-NAME, unless secretName says otherwise.'),
  secretName: objectName.describe('Default: TREE-NAME.').optional(),
  privateKey: z
    .strictObject(keyType)
    .meta({ description: 'The key to make. A change does not replace a key that exists.', ...keySizeRule })
    .optional(),
  deletionPolicy: z
    .enum(['Orphan', 'Delete'])
    .describe('Orphan (default) keeps the Secret when this is deleted. Delete removes it, if Perennial created it.')
    .optional(),
});

export const treeSpec = z
  .strictObject({
    defaults: anyFields
      .omit({ secretName: true })
      .describe('Certificate fields for every entry that does not set them.')
      .optional(),
    certificates: z
      .array(entry)
      .max(mostEntries)
      .meta({ description: 'The roots, intermediates and leaves, in any order.', ...byName })
      .optional(),
    keyPairs: z
      .array(keyPair)
      .max(mostEntries)
      .meta({
        description: 'Keys with no certificate, as private.pem and public.pem. Each is made once and never renewed.',
        ...byName,
      })
      .optional(),
  })
  .meta({
    description: 'The PKI that is desired.',
    ...cel([
      '!has(self.certificates) || self.certificates.all(entry, !has(entry.signedBy) || !has(entry.issuerRef))',
      'An entry cannot have both signedBy and issuerRef. Remove one.',
    ]),
  });
export type TreeSpec = z.infer<typeof treeSpec>;

export const treeStatus = z
  .object({ conditions: conditions('Ready, which holds when every entry is.') })
  .describe('The state of the entries, summed up.');
