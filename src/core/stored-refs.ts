/**
 * References as they are stored: in annotations, in orders, and under MACs. The name of an object of cert-manager's or
 * trust-manager's has a mark at its end there, which no real name can. This is a stored format, and no other file knows of the mark.
 */
import { certManager } from '../api/cert-manager.ts';
import { group, kinds } from '../api/kinds.ts';
import { trustManager } from '../api/trust-manager.ts';
import type { ObjectRef } from '../runtime/refs.ts';
import { keyOf } from '../runtime/store.ts';

const marked = [certManager, trustManager];

export const storedName = (ref: ObjectRef): string =>
  marked.includes(ref.group) ? `${ref.name}@${ref.group}` : ref.name;
/** As a part of the name of another object. A real name can look like this one. */
export const dottedName = (ref: ObjectRef): string => storedName(ref).replace('@', '.');
export const storedKey = (ref: ObjectRef): string => keyOf({ namespace: ref.namespace, name: storedName(ref) });
export const storedRef = (ref: ObjectRef): string => `${ref.kind}/${storedName(ref)}`;

/** Reads `KIND/NAME`, as it is stored on an object in `namespace`. */
export function readStoredRef(text: string, namespace: string | undefined): ObjectRef {
  const [kind = '', name = ''] = text.split('/');
  const clusterWide = kind === kinds.ClusterIssuer.kind || kind === kinds.Bundle.kind;
  const ref = { group, kind, namespace: clusterWide ? undefined : namespace, name };
  const theirs = marked.find((one) => name.endsWith(`@${one}`));
  return theirs ? { ...ref, group: theirs, name: name.slice(0, -theirs.length - 1) } : ref;
}
