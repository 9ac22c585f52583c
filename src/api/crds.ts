import * as z from 'zod';
import { bundleSpec, bundleStatus } from './bundle.ts';
import { certificateSpec, certificateStatus } from './certificate.ts';
import { cel } from './fields.ts';
import { issuerSpec, issuerStatus } from './issuer.ts';
import { keyProviderSpec, keyProviderStatus } from './key-provider.ts';
import { group, kinds } from './kinds.ts';
import { onlyClusterWide } from './pod-certificates.ts';
import { treeSpec, treeStatus } from './tree.ts';

interface Column {
  name: string;
  jsonPath: string;
  /** 1 shows it only with `-o wide`. */
  priority?: 1;
}

const ofCondition = (type: string, field: string): string => `.status.conditions[?(@.type=="${type}")].${field}`;
const ready: Column = { name: 'Ready', jsonPath: ofCondition('Ready', 'status') };
const reason: Column = { name: 'Reason', jsonPath: ofCondition('Ready', 'reason') };
const message: Column = { name: 'Message', jsonPath: ofCondition('Ready', 'message'), priority: 1 };
const expires: Column = { name: 'Expires', jsonPath: '.status.notAfter' };
export const readyColumns = [ready, reason, message];
const issuer = { spec: issuerSpec, status: issuerStatus, columns: [ready, reason, expires, message] };

const definitions: Definition[] = [
  {
    ...kinds.Certificate,
    shortNames: ['percert'],
    description: 'Keeps a private key and a valid certificate in a Secret.',
    spec: certificateSpec,
    status: certificateStatus,
    columns: [
      ready,
      { name: 'Secret', jsonPath: '.spec.secretName' },
      { name: 'Issuer', jsonPath: '.spec.issuerRef.name' },
      expires,
      { name: 'Renews', jsonPath: '.status.renewalTime' },
      { name: 'Rotation', jsonPath: ofCondition('Rotating', 'reason'), priority: 1 },
      message,
    ],
  },
  {
    ...kinds.Issuer,
    ...issuer,
    rules: cel(['!has(self.spec.podCertificates)', `spec.podCertificates ${onlyClusterWide}`]),
    shortNames: ['perissuer'],
    description: 'Signs the Certificates of its namespace that name it.',
  },
  {
    ...kinds.ClusterIssuer,
    ...issuer,
    shortNames: ['perclusterissuer'],
    description: 'Signs the Certificates of any namespace that name it.',
  },
  {
    ...kinds.CertificateTree,
    shortNames: ['pertree'],
    description: 'A whole PKI in one object: roots, intermediates, leaves, kubeconfigs and plain key pairs.',
    spec: treeSpec,
    status: treeStatus,
    columns: readyColumns,
  },
  {
    ...kinds.Bundle,
    shortNames: ['perbundle'],
    description: 'Keeps a set of roots in a ConfigMap or Secret in every selected namespace.',
    spec: bundleSpec,
    status: bundleStatus,
    columns: readyColumns,
  },
  {
    ...kinds.KeyProvider,
    shortNames: ['perkeyprovider'],
    description: 'A key service in which the CAs of its namespace can have their keys, so that no Secret holds them.',
    spec: keyProviderSpec,
    status: keyProviderStatus,
    columns: readyColumns,
  },
];

type Adjust = (schema: Record<string, unknown>) => void;

/** A structural schema, which is the part of JSON Schema that a CRD may use. */
const structural = (schema: z.ZodType, adjust?: Adjust): unknown =>
  z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    override: ({ jsonSchema }) => {
      if (jsonSchema.additionalProperties === false || jsonSchema['x-kubernetes-preserve-unknown-fields'])
        delete jsonSchema.additionalProperties;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      delete jsonSchema.propertyNames;
      adjust?.(jsonSchema);
    },
  });

interface Definition {
  kind: string;
  plural: string;
  namespaced: boolean;
  shortNames: string[];
  description: string;
  spec: z.ZodType;
  status: z.ZodType;
  columns: Column[];
  /** For the object as a whole. */
  rules?: z.GlobalMeta;
}

export const crdOf = (
  { kind, plural, namespaced, shortNames, description, spec, status, columns, rules }: Definition,
  { group, version = 'v1', category, adjust }: { group: string; version?: string; category: string; adjust?: Adjust },
): object => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${plural}.${group}` },
  spec: {
    group,
    scope: namespaced ? 'Namespaced' : 'Cluster',
    names: { kind, plural, singular: kind.toLowerCase(), shortNames, categories: [category] },
    versions: [
      {
        name: version,
        served: true,
        storage: true,
        subresources: { status: {} },
        additionalPrinterColumns: [
          // kubectl prints a "date" column as an age, which is "<invalid>" for a time to come.
          ...columns.map((column) => ({ ...column, type: 'string' })),
          { name: 'Age', jsonPath: '.metadata.creationTimestamp', type: 'date' },
        ],
        schema: {
          openAPIV3Schema: {
            type: 'object',
            description,
            required: ['spec'],
            ...rules,
            properties: { spec: structural(spec, adjust), status: structural(status, adjust) },
          },
        },
      },
    ],
  },
});

export const crds = (): object[] =>
  definitions.map((definition) => crdOf(definition, { group, category: 'perennial' }));
