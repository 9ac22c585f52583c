export const group = 'perennial.dev';
const apiVersion = `${group}/v1` as const;

export const kinds = {
  Certificate: { apiVersion, kind: 'Certificate', plural: 'certificates', namespaced: true },
  Issuer: { apiVersion, kind: 'Issuer', plural: 'issuers', namespaced: true },
  ClusterIssuer: { apiVersion, kind: 'ClusterIssuer', plural: 'clusterissuers', namespaced: false },
  CertificateTree: { apiVersion, kind: 'CertificateTree', plural: 'certificatetrees', namespaced: true },
  Secret: { apiVersion: 'v1', kind: 'Secret', plural: 'secrets', namespaced: true },
} as const;
