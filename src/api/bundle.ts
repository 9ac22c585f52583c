import * as z from 'zod';
import { certManager } from './cert-manager.ts';
import { certificateFields } from './certificate.ts';
import { conditions, dataKey, namespaceName, objectName, timestamp } from './fields.ts';
import { asciiPassword, pkcs12Profile } from './keystores.ts';
import { group } from './kinds.ts';
import { choice } from './server-fields.ts';

const labelSelector = z.strictObject({
  matchLabels: z.record(z.string(), z.string()).describe('Labels that must all be there.').optional(),
  matchExpressions: z
    .array(
      z.strictObject({
        key: z.string().describe('A label.'),
        operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('What must hold for it.'),
        values: z.array(z.string()).describe('For In and NotIn.').optional(),
      }),
    )
    .describe('Conditions that must all hold.')
    .optional(),
});
export type LabelSelector = z.infer<typeof labelSelector>;

const objectFields = z
  .strictObject({
    name: objectName.describe('Its name.').optional(),
    selector: labelSelector.describe('All that have these labels.').optional(),
    key: dataKey.describe('The key that holds the certificates, as PEM.').optional(),
    includeAllKeys: z.boolean().describe('Every key that holds any.').optional(),
  })
  .refine(({ key, includeAllKeys }) => !key === (includeAllKeys ?? false), {
    error: 'needs either key or "includeAllKeys: true".',
  });
export type ObjectSource = z.infer<typeof objectFields>;

const inHome = (kind: string): z.ZodOptional<typeof objectFields> =>
  choice(
    objectFields,
    'exactly one',
    ['name', 'selector'],
    `A ${kind} in the operator's --cluster-resource-namespace.`,
  ).optional();

const source = choice(
  z.strictObject({
    issuerRef: z
      .strictObject({
        name: objectName.describe('The name of the issuer.'),
        kind: z
          .enum(['Issuer', 'ClusterIssuer'])
          .describe('Default: ClusterIssuer, or Issuer if there is a namespace or no ClusterIssuer of that name.')
          .optional(),
        namespace: namespaceName
          .describe("Of an Issuer. Default: the operator's --cluster-resource-namespace.")
          .optional(),
        group: z.enum([group, certManager]).describe('The API group of the issuer. Default: perennial.dev.').optional(),
      })
      .describe("An issuer's roots, through every step of a rotation.")
      .optional(),
    secret: inHome('Secret'),
    configMap: inHome('ConfigMap'),
    inLine: z
      .string()
      .max(2 ** 20)
      .describe('Certificates, as PEM.')
      .optional(),
    useDefaultCAs: z.boolean().describe("The public roots: Mozilla's, as the operator's Node has them.").optional(),
  }),
  'exactly one',
  ['issuerRef', 'secret', 'configMap', 'inLine', 'useDefaultCAs'],
  'Where some of the certificates come from.',
);
export type BundleSource = z.infer<typeof source>;

const template = z.strictObject({
  key: dataKey.describe('The key for the certificates, as PEM.'),
  metadata: certificateFields.secretTemplate.unwrap().describe('Metadata to keep on it.').optional(),
});

const target = z
  .strictObject({
    configMap: template.describe("A ConfigMap with the Bundle's name.").optional(),
    secret: template.describe("A Secret with the Bundle's name.").optional(),
    additionalFormats: z
      .strictObject({
        pkcs12: z
          .strictObject({
            key: dataKey.describe('Its key.'),
            password: asciiPassword.describe('Default: none, so that it is not encrypted.').optional(),
            profile: pkcs12Profile,
          })
          .describe('A PKCS#12 truststore.')
          .optional(),
        jks: z
          .strictObject({
            key: dataKey.describe('Its key.'),
            password: z.string().min(1).max(1024).describe('Default: changeit.').optional(),
          })
          .describe('A JKS truststore.')
          .optional(),
      })
      .describe('The same certificates in other forms, beside the PEM.')
      .optional(),
    namespaceSelector: labelSelector.describe('Which namespaces get it. Default: all.').optional(),
  })
  .refine(({ configMap, secret }) => configMap ?? secret, { error: 'needs configMap or secret. Add one, with a key.' })
  .refine(
    ({ configMap, secret, additionalFormats: { pkcs12, jks } = {} }) =>
      [configMap, secret].every((pem) => {
        const keys = [pem, pkcs12, jks].flatMap((part) => part?.key ?? []);
        return new Set(keys).size === keys.length;
      }),
    { error: 'has one key for two formats. Give each its own.' },
  )
  .describe('Where the certificates go.');

export const bundleSpec = z
  .strictObject({
    sources: z.array(source).min(1).max(100).describe('Where the certificates come from.'),
    target,
    useCACertsOnly: z.boolean().describe('Leaves out certificates that are not a CA.').optional(),
  })
  .describe('The trust that is desired.');
export type BundleSpec = z.infer<typeof bundleSpec>;

export const bundleStatus = z
  .object({
    conditions: conditions('Ready, which holds when every source reads and every target is current, and Expiring.'),
    notAfter: timestamp('When the first of the certificates ends that a person has to replace.'),
    nextStepTime: timestamp('When the warning of that begins.'),
    certificates: z.int().describe('How many it holds.').optional(),
    namespaces: z.int().describe('How many are selected.').optional(),
    digest: z.string().describe('The SHA-256 of the PEM that was last put together from good sources.').optional(),
  })
  .describe('Whether the targets are current.');
export type BundleStatus = z.infer<typeof bundleStatus>;
