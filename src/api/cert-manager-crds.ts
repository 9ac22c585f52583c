/** CRDs for the kinds of cert-manager and trust-manager, for a cluster that does not have their own. */
import * as z from 'zod';
import { bundleSpec } from './bundle.ts';
import { certManager, certManagerKinds } from './cert-manager.ts';
import { certificateSpec, certificateStatus } from './certificate.ts';
import { crdOf, readyColumns } from './crds.ts';
import { conditions, timestamp } from './fields.ts';
import { issuerSpec, issuerStatus } from './issuer.ts';
import { requestSpec } from './signing-request.ts';
import { trustBundleKind, trustManager } from './trust-manager.ts';

const onlyOurs = ['deletionPolicy', 'rotation', 'probes', 'cfssl', 'trustSecretName', 'policy', 'podCertificates'];
const checks = [
  'x-kubernetes-validations',
  'pattern',
  'enum',
  'required',
  'minLength',
  'maxLength',
  'maxItems',
  'minimum',
  'maximum',
];

/** It takes whatever a chart has, so that what cannot be served is refused in the status, by name. */
function lenient(schema: Record<string, unknown>): void {
  const { properties } = schema as { properties?: Record<string, unknown> };
  for (const check of (schema['x-kubernetes-list-type'] ?? properties?.lastTransitionTime) ? [] : checks)
    delete schema[check];
  if (properties?.lastTransitionTime) schema.required = ['type', 'status'];
  else if (properties) schema['x-kubernetes-preserve-unknown-fields'] = true;
  const isSpec = properties?.issuerRef ?? properties?.selfSigned;
  for (const field of ['custom', 'offline', 'providerRef', ...(isSpec ? onlyOurs : [])]) delete properties?.[field];
}

const requestStatus = z.object({
  conditions: conditions('Approved or Denied, and Ready.'),
  certificate: z.string().describe('The certificate and its chain, as PEM in base64.').optional(),
  ca: z.string().describe('The roots, as PEM in base64.').optional(),
  failureTime: timestamp('When it was given up.'),
});

// Ours describe conditions that these kinds never have.
const issuer = {
  spec: issuerSpec,
  status: issuerStatus.extend({ conditions: conditions('Ready, and others when there is something to say.') }),
};
const certificate = {
  spec: certificateSpec,
  status: certificateStatus.extend({
    conditions: conditions('Ready, Issuing, and others when there is something to say.'),
  }),
};
const definitions = [
  { ...certManagerKinds.Certificate, shortNames: ['cert', 'certs'], ...certificate },
  { ...certManagerKinds.Issuer, ...issuer, shortNames: ['iss'] },
  { ...certManagerKinds.ClusterIssuer, ...issuer, shortNames: ['ciss'] },
  { ...certManagerKinds.CertificateRequest, shortNames: ['cr', 'crs'], spec: requestSpec, status: requestStatus },
];

export const certManagerCrds = (): object[] =>
  definitions.map((definition) =>
    crdOf(
      {
        ...definition,
        columns: readyColumns,
        description: `A ${definition.kind} in cert-manager's form, served by Perennial.`,
      },
      { group: certManager, category: 'cert-manager', adjust: lenient },
    ),
  );

const trustStatus = z.object({
  conditions: conditions(
    'Synced, which holds when every source reads and every target is current, Contents and Expiring.',
  ),
  defaultCAVersion: z.string().describe('Whose public roots useDefaultCAs stands for.').optional(),
});

function withoutOurs(schema: Record<string, unknown>): void {
  const { properties } = schema as { properties?: Record<string, unknown> };
  for (const field of ['issuerRef', 'useCACertsOnly']) delete properties?.[field];
  lenient(schema);
}

export const trustManagerCrds = (): object[] => [
  crdOf(
    {
      ...{ ...trustBundleKind, shortNames: [], spec: bundleSpec, status: trustStatus },
      columns: readyColumns.map(({ name, jsonPath, ...column }) => ({
        ...column,
        name: name.replace('Ready', 'Synced'),
        jsonPath: jsonPath.replace('Ready', 'Synced'),
      })),
      description: "A Bundle in trust-manager's form, served by Perennial.",
    },
    { group: trustManager, version: 'v1alpha1', category: 'cert-manager', adjust: withoutOurs },
  ),
];
