import { certManagerKinds } from '../api/cert-manager.ts';
import { kinds } from '../api/kinds.ts';
import { translate } from '../compat/cert-manager/translate.ts';
import { keyOf, type Kind, type Ref, type Resource } from '../runtime/store.ts';

/** A cluster or an output folder, as a report reads it. */
export interface Reader {
  list(kind: Kind, namespace: string | undefined): Promise<Resource[]>;
  get(kind: Kind, ref: Ref): Promise<Resource | undefined>;
  /** What is wrong in the manifests of a folder. */
  errors(): string[];
  /** For a folder: whether an operator holds it. */
  isLocked?(): Promise<boolean>;
}

/** As the controllers see it, whichever group it is in. */
export const asOurs = (object: Resource): Resource =>
  object.apiVersion === certManagerKinds.Certificate.apiVersion
    ? { kind: object.kind, ...translate(String(object.kind), object) }
    : object;

/** By their keys. Someone may be allowed to see Certificates and not these, so what cannot be listed is left out. */
export async function issuersIn(reader: Reader, namespace: string | undefined): Promise<Map<string, Resource>> {
  const lists = [kinds.Issuer, kinds.ClusterIssuer, certManagerKinds.Issuer, certManagerKinds.ClusterIssuer].map(
    (kind) => reader.list(kind, kind.namespaced ? namespace : undefined).catch(() => []),
  );
  return new Map(
    (await Promise.all(lists))
      .flat()
      .map(asOurs)
      .map((issuer) => [keyOf(issuer.metadata), issuer]),
  );
}
