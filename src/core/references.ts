/** How objects refer to each other. These work on a spec that has not been checked. */
import type { BundleSource } from '../api/bundle.ts';
import { certManager, certManagerKinds, csrKind } from '../api/cert-manager.ts';
import type { CertificateSpec, CertificateStatus } from '../api/certificate.ts';
import { issuerSpec, type IssuerSpec } from '../api/issuer.ts';
import { keyProviderSpec, type KeyProviderSpec } from '../api/key-provider.ts';
import { group, kinds } from '../api/kinds.ts';
import type { PodCertificates } from '../api/pod-certificates.ts';
import { check } from '../api/problems.ts';
import { trustManager } from '../api/trust-manager.ts';
import { describeRef, groupOf, type ApiObject, type ObjectRef } from '../runtime/refs.ts';
import { keyOf, type Kind, type Ref, type Resource } from '../runtime/store.ts';

/** The spec's type is only a hope until `readDesired` has seen it. */
export interface Certificate extends ApiObject {
  spec?: Partial<CertificateSpec>;
  status?: CertificateStatus;
}

export interface Homes {
  /** Where the Secrets of ClusterIssuers are. */
  clusterResourceNamespace: string;
  /** The same, for cert-manager's. */
  certManagerResourceNamespace: string;
}

export const secretKeyOf = ({ metadata: { namespace }, spec }: Pick<Certificate, 'metadata' | 'spec'>): string =>
  keyOf({ namespace, name: String(spec?.secretName) });

/** Whether a reference is to another program's issuer. */
export const isExternal = ({ group: written }: { group?: string } = {}): boolean =>
  !!written && written !== group && written !== certManager;

/** Whatever the reference says, it stays within the namespace of the object that makes it. */
export function issuerRefOf({
  metadata,
  spec,
}: {
  metadata: Ref;
  spec?: { issuerRef?: Partial<ObjectRef> };
}): ObjectRef {
  const { kind, group: written, name } = spec?.issuerRef ?? {};
  if (written && isExternal({ group: written }))
    return { group: written, kind: kind || kinds.Issuer.kind, namespace: metadata.namespace, name: String(name) };
  const isClusterWide = kind === kinds.ClusterIssuer.kind;
  return {
    group: written === certManager ? certManager : group,
    kind: isClusterWide ? kind : kinds.Issuer.kind,
    namespace: isClusterWide ? undefined : metadata.namespace,
    name: String(name),
  };
}

/** Of a Certificate or an issuer in either group, or of a request. */
export function kindOf(ref: ObjectRef): Kind {
  const { Certificate, Issuer, ClusterIssuer } = ref.group === certManager ? certManagerKinds : kinds;
  return [Issuer, ClusterIssuer, ...requestKinds].find(({ kind }) => kind === ref.kind) ?? Certificate;
}

export const requestKinds: Kind[] = [certManagerKinds.CertificateRequest, csrKind];

/** For a message in which it matters that two groups can each have an object of one name. */
export const withGroup = (ref: ObjectRef): string =>
  `${{ [certManager]: "cert-manager's ", [trustManager]: "trust-manager's " }[ref.group] ?? ''}${describeRef(ref)}`;

const specs = new WeakMap<object, IssuerSpec | undefined>();

/** An issuer's spec, if it is valid. */
export function specOf(issuer: Resource | undefined): IssuerSpec | undefined {
  if (issuer && !specs.has(issuer)) specs.set(issuer, check(issuerSpec, issuer.spec).value);
  return issuer && specs.get(issuer);
}

export const providerSpecOf = (provider: Resource | undefined): KeyProviderSpec | undefined =>
  provider && check(keyProviderSpec, provider.spec).value;

/** The KeyProvider that a Certificate asks for. */
export function providerRefOf({
  metadata: { namespace },
  spec,
}: Pick<Certificate, 'metadata' | 'spec'>): Ref | undefined {
  const name = spec?.privateKey?.providerRef?.name;
  return name ? { namespace, name } : undefined;
}

export const maySignForPods = (issuer: ApiObject): boolean =>
  issuer.kind === kinds.ClusterIssuer.kind && groupOf(issuer) === group;

export const podSettingsOf = (issuer: ApiObject | undefined): PodCertificates | undefined =>
  issuer && maySignForPods(issuer) ? specOf(issuer)?.podCertificates : undefined;

/** Where an issuer's Secrets are. */
export const homeOf = (issuer: ApiObject, homes: Homes): string =>
  issuer.metadata.namespace ??
  homes[groupOf(issuer) === certManager ? 'certManagerResourceNamespace' : 'clusterResourceNamespace'];

export function caSecretKeyOf(issuer: ApiObject | undefined, homes: Homes): string | undefined {
  const name = specOf(issuer)?.ca?.secretName;
  return issuer && name && keyOf({ namespace: homeOf(issuer, homes), name });
}

/** The issuers that a Bundle's reference may mean, the preferred one first. */
export function issuerRefsOf(
  written: NonNullable<BundleSource['issuerRef']>,
  homes: Homes,
): [ObjectRef, ...ObjectRef[]] {
  const { name, kind, namespace = homes.clusterResourceNamespace } = written;
  const clusterWide = { group: written.group ?? group, kind: kinds.ClusterIssuer.kind, name };
  const namespaced = { ...clusterWide, kind: kinds.Issuer.kind, namespace };
  if (kind === kinds.ClusterIssuer.kind) return [clusterWide];
  return (kind ?? written.namespace) ? [namespaced] : [clusterWide, namespaced];
}

/** A hint, with a space before it, if one of the issuers that are missing exists in the other group. */
export function otherGroup(missing: ObjectRef[], find: (ref: ObjectRef) => unknown): string {
  const other = missing.map((ref) => ({ ...ref, group: ref.group === group ? certManager : group })).find(find);
  return other ? ` For ${withGroup(other)}, write group: ${other.group}.` : '';
}
