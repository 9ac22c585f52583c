/** Short ways to write objects. Unlike those in test/support, they take no name from the source that is being judged. */
export const [ours, theirs] = ['perennial.dev', 'cert-manager.io'];

const kindsOf = (apiVersion, names, prefix = '') =>
  names.map((kind) => {
    const plural = `${kind.toLowerCase()}${kind.endsWith('s') ? 'es' : 's'}`;
    return [prefix + kind, { apiVersion, kind, plural, namespaced: !/^(ClusterIssuer|Bundle|Namespace)$/.test(kind) }];
  });

/** By name. cert-manager's are TheirCertificate and so on. */
export const kinds = Object.fromEntries([
  ...kindsOf(`${ours}/v1`, ['Certificate', 'Issuer', 'ClusterIssuer', 'CertificateTree', 'Bundle']),
  ...kindsOf(`${theirs}/v1`, ['Certificate', 'Issuer', 'ClusterIssuer', 'CertificateRequest'], 'Their'),
  ...kindsOf('v1', ['Secret', 'ConfigMap', 'Namespace']),
  ...kindsOf('apps/v1', ['Deployment']),
  ...kindsOf('networking.k8s.io/v1', ['Ingress']),
]);

export const kindName = (group, kind) => (group === theirs ? `Their${kind}` : kind);
export const keyOf = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);
export const idOf = ({ apiVersion, kind, metadata }) => `${apiVersion} ${kind} ${keyOf(metadata)}`;

export function object(kindName, key, body) {
  const [name, namespace = 'default'] = key.split('/').reverse();
  const { apiVersion, kind, namespaced } = kinds[kindName];
  return { apiVersion, kind, metadata: namespaced ? { name, namespace } : { name }, ...body };
}

export const issuer = (key, spec) => object('Issuer', key, { spec });
export const caIssuer = (key, secretName) => issuer(key, { ca: { secretName } });
export const clusterIssuer = (name, spec) => object('ClusterIssuer', name, { spec });
export const tree = (key, spec) => object('CertificateTree', key, { spec });
export const namespace = (name) => object('Namespace', name);
export const bundle = (name, sources, target = { configMap: { key: 'ca.pem' } }) =>
  object('Bundle', name, { spec: { sources, target } });
export const annotated = (manifest, annotations) => ({ ...manifest, metadata: { ...manifest.metadata, annotations } });

/** Its Secret has its name, and the Issuer "ca" signs it. */
export const certificate = (name, spec) =>
  object('Certificate', name, {
    spec: { secretName: name, issuerRef: { name: 'ca' }, dnsNames: [`${name}.test`], ...spec },
  });
export const authority = (name, spec) =>
  certificate(name, { isCA: true, commonName: name, dnsNames: undefined, ...spec });

const recoded = (files, from, to) =>
  Object.fromEntries(Object.entries(files).map(([key, value]) => [key, Buffer.from(value, from).toString(to)]));

export const secret = (key, files, type = 'Opaque') =>
  object('Secret', key, { type, data: recoded(files, 'utf8', 'base64') });
export const decodeFiles = (one) => recoded(one?.data ?? {}, 'base64', 'utf8');

/** A JSON merge patch. */
export function merged(target, patch) {
  if (patch?.constructor !== Object) return patch;
  const changed = Object.entries(patch).map(([field, value]) => [field, merged(target?.[field], value) ?? undefined]);
  return { ...target, ...Object.fromEntries(changed) };
}
