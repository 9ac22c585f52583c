export const group = 'perennial.dev';
const apiVersion = `${group}/v1` as const;

export const kinds = {
  Certificate: { apiVersion, kind: 'Certificate', plural: 'certificates', namespaced: true },
  Issuer: { apiVersion, kind: 'Issuer', plural: 'issuers', namespaced: true },
  ClusterIssuer: { apiVersion, kind: 'ClusterIssuer', plural: 'clusterissuers', namespaced: false },
  CertificateTree: { apiVersion, kind: 'CertificateTree', plural: 'certificatetrees', namespaced: true },
  Bundle: { apiVersion, kind: 'Bundle', plural: 'bundles', namespaced: false },
  KeyProvider: { apiVersion, kind: 'KeyProvider', plural: 'keyproviders', namespaced: true },
  ConfigMap: { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps', namespaced: true },
  Namespace: { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces', namespaced: false },
  Secret: { apiVersion: 'v1', kind: 'Secret', plural: 'secrets', namespaced: true },
} as const;
