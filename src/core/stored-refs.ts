/**
 * References as they are stored: in annotations, in orders, and under MACs. The name of an object of cert-manager's has
 * a mark at its end there, which no real name can. This is a stored format, and no other file knows of the mark.
 */
import { certManager } from '../api/cert-manager.ts';
import { group, kinds } from '../api/kinds.ts';
import type { ObjectRef } from '../runtime/refs.ts';
import { keyOf } from '../runtime/store.ts';

const mark = `@${certManager}`;

export const storedName = (ref: ObjectRef): string => (ref.group === certManager ? ref.name + mark : ref.name);
/** As a part of the name of another object. A real name can look like this one. */
export const dottedName = (ref: ObjectRef): string => storedName(ref).replace('@', '.');
export const storedKey = (ref: ObjectRef): string => keyOf({ namespace: ref.namespace, name: storedName(ref) });
export const storedRef = (ref: ObjectRef): string => `${ref.kind}/${storedName(ref)}`;

/** Reads `KIND/NAME`, as it is stored on an object in `namespace`. */
export function readStoredRef(text: string, namespace: string | undefined): ObjectRef {
  const [kind = '', name = ''] = text.split('/');
  const clusterWide = kind === kinds.ClusterIssuer.kind || kind === kinds.Bundle.kind;
  const ref = { group, kind, namespace: clusterWide ? undefined : namespace, name };
  return name.endsWith(mark) ? { ...ref, group: certManager, name: name.slice(0, -mark.length) } : ref;
}
