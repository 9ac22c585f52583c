/** How objects refer to each other, by key. These work on a spec that has not been checked. */
import type { BundleSource } from '../api/bundle.ts';
import { certManager, isTheirs, marked } from '../api/cert-manager.ts';
import type { CertificateSpec, CertificateStatus } from '../api/certificate.ts';
import { issuerSpec, type IssuerSpec } from '../api/issuer.ts';
import { check } from '../api/problems.ts';
import { keyOf, type Resource } from '../runtime/store.ts';

/** The spec's type is only a hope until `readWanted` has seen it. */
export interface Certificate extends Resource {
  spec?: Partial<CertificateSpec>;
  status?: CertificateStatus;
}

export interface Homes {
  /** Where the Secrets of ClusterIssuers are. */
  clusterResourceNamespace: string;
  /** The same, for cert-manager's. */
  certManagerResourceNamespace: string;
}

export const secretKeyOf = ({ metadata: { namespace }, spec }: Certificate): string =>
  keyOf({ namespace, name: String(spec?.secretName) });

/** A ClusterIssuer's key has no namespace, so one kind of key serves both kinds of issuer. */
export function issuerKeyOf({ metadata: { namespace }, spec }: Certificate): string {
  const { kind, group, name: written } = spec?.issuerRef ?? {};
  // Or a ClusterIssuer named "other/ca" would be another namespace's Issuer.
  const name = String(written).replace(/[/@]/g, '?');
  return keyOf({
    namespace: kind === 'ClusterIssuer' ? undefined : namespace,
    name: group === certManager ? marked(name) : name,
  });
}

const specs = new WeakMap<object, IssuerSpec | undefined>();

/** An issuer's spec, if it is valid. */
export function specOf(issuer: Resource | undefined): IssuerSpec | undefined {
  if (issuer && !specs.has(issuer)) specs.set(issuer, check(issuerSpec, issuer.spec).value);
  return issuer && specs.get(issuer);
}

/** Where an issuer's Secrets are. */
export function homeOf(issuer: Resource | undefined, homes: Homes): string {
  const { namespace, name = '' } = issuer?.metadata ?? {};
  return namespace ?? homes[isTheirs(name) ? 'certManagerResourceNamespace' : 'clusterResourceNamespace'];
}

export function caSecretKeyOf(issuer: Resource | undefined, homes: Homes): string | undefined {
  const name = specOf(issuer)?.ca?.secretName;
  return name && keyOf({ namespace: homeOf(issuer, homes), name });
}

/** The keys that a Bundle's reference may mean, the preferred one first. */
export function issuerKeysOf(
  { name, kind, namespace }: NonNullable<BundleSource['issuerRef']>,
  home: string,
): string[] {
  const namespaced = keyOf({ namespace: namespace ?? home, name });
  return kind === 'ClusterIssuer' ? [name] : (kind ?? namespace) ? [namespaced] : [name, namespaced];
}
