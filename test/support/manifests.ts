/** Short ways to write the objects that tests declare. */
import { certManagerKinds, csrKind } from '../../src/api/cert-manager.ts';
import { kinds as ownKinds } from '../../src/api/kinds.ts';
import { trustBundleKind } from '../../src/api/trust-manager.ts';
import { ingressKinds } from '../../src/features/ingresses/plan.ts';
import { injectables } from '../../src/features/injection/injectables.ts';
import { leaseKind } from '../../src/runtime/leader.ts';

/** By name. cert-manager's are TheirCertificate and so on. */
export const kinds = {
  ...ownKinds,
  TheirBundle: trustBundleKind,
  ...Object.fromEntries(Object.entries(certManagerKinds).map(([name, kind]) => [`Their${name}`, kind])),
  ...Object.fromEntries(
    [leaseKind, csrKind, ...ingressKinds, ...injectables.map(({ kind }) => kind)].map((kind) => [kind.kind, kind]),
  ),
};
export const kindOf = ({ apiVersion, kind }) =>
  apiVersion === trustBundleKind.apiVersion
    ? trustBundleKind
    : (apiVersion === certManagerKinds.Certificate.apiVersion ? certManagerKinds : kinds)[kind];
/** The same object in cert-manager's group. */
export const theirs = (manifest) => ({ ...manifest, apiVersion: certManagerKinds.Certificate.apiVersion });

export function object(kind, key, body) {
  const [name, namespace = 'default'] = key.split('/').reverse();
  return {
    apiVersion: kinds[kind].apiVersion,
    kind: kinds[kind].kind,
    metadata: kinds[kind].namespaced ? { name, namespace } : { name },
    ...body,
  };
}

const nameIn = (key) => key.split('/').at(-1);

export const selfSigned = (key = 'self') => object('Issuer', key, { spec: { selfSigned: {} } });
export const caIssuer = (key = 'ca', secretName = 'root') => object('Issuer', key, { spec: { ca: { secretName } } });
export const issuer = (key, spec) => object('Issuer', key, { spec });
export const clusterIssuer = (name, spec) => object('ClusterIssuer', name, { spec });
export const bundle = (name, sources, target = { configMap: { key: 'ca.pem' } }) =>
  object('Bundle', name, { spec: { sources, target } });
export const configMap = (key, data) => object('ConfigMap', key, { data });
export const namespace = (name, labels) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
export const tree = (key, spec) => object('CertificateTree', key, { spec });

/** Its Secret has its name, and the Issuer "ca" signs it. */
export const certificate = (key, spec = {}) =>
  object('Certificate', key, {
    spec: { secretName: nameIn(key), issuerRef: { name: 'ca' }, dnsNames: [`${nameIn(key)}.test`], ...spec },
  });

export const intermediate = (key, spec = {}) =>
  certificate(key, { isCA: true, commonName: nameIn(key), dnsNames: undefined, ...spec });
export const root = (key = 'root', spec = {}) =>
  intermediate(key, { issuerRef: { name: 'self' }, duration: '3650d', ...spec });

/** The Issuer "self", the Certificate "root", and the Issuer "ca" that signs with it. */
export const pki = (rootSpec = {}, namespace = 'default') => [
  selfSigned(`${namespace}/self`),
  root(`${namespace}/root`, rootSpec),
  caIssuer(`${namespace}/ca`),
];

export const encodeFiles = (files) =>
  Object.fromEntries(
    Object.entries(files).map(([key, text]) => [key, text === null ? null : Buffer.from(text).toString('base64')]),
  );

export const decodeFiles = (object) =>
  Object.fromEntries(
    Object.entries(object?.data ?? {}).map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]),
  );

export const secret = (key, files, more = {}) =>
  object('Secret', key, { type: 'Opaque', data: encodeFiles(files), ...more });

export const annotated = (manifest, annotations) => ({ ...manifest, metadata: { ...manifest.metadata, annotations } });

export const toYaml = (objects) => objects.map((manifest) => `---\n${JSON.stringify(manifest)}\n`).join('');

export const condition = (object, type) => object?.status?.conditions?.find((found) => found.type === type);
