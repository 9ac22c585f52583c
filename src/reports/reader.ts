import { certManagerKinds } from '../api/cert-manager.ts';
import { kinds } from '../api/kinds.ts';
import { asOurs } from '../compat/cert-manager/translate.ts';
import type { ApiObject } from '../runtime/refs.ts';
import type { Kind, Ref, Selection } from '../runtime/store.ts';

/** A cluster or an output folder, as a report reads it. */
export interface Reader {
  list(kind: Kind, namespace: string | undefined, label?: Selection['label']): Promise<ApiObject[]>;
  get(kind: Kind, ref: Ref): Promise<ApiObject | undefined>;
  /** What is wrong in the manifests of a folder. */
  errors(): string[];
  folder?: {
    isLocked(): Promise<boolean>;
    /** Its holder has shown no sign of life for a while. */
    isSilent(): Promise<boolean>;
    /** The last operator was started without --once. */
    isResident(): boolean;
    onChangeFault(): string | undefined;
    /** A command has left a change that the operator has yet to make. */
    hasRequests(): boolean;
  };
}

/** In both groups, as the controllers see them. Someone may be allowed to see only some kinds, so the others are left out. */
export async function listed(
  reader: Reader,
  namespace: string | undefined,
  ...names: ('Certificate' | 'Issuer' | 'ClusterIssuer')[]
): Promise<ApiObject[]> {
  const all = [kinds, certManagerKinds].flatMap((group) => names.map((name) => group[name]));
  const lists = all.map((kind) => reader.list(kind, kind.namespaced ? namespace : undefined).catch(() => []));
  return (await Promise.all(lists)).flat().map(asOurs);
}
