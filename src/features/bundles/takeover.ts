/** What becomes of the targets that trust-manager has written. */
import { annotations } from '../../api/annotations.ts';
import type { BundleSpec } from '../../api/bundle.ts';
import { trustHashNote, trustLabel } from '../../api/trust-manager.ts';
import { isControlledBy, withoutTrustMarks } from '../../compat/trust-manager/targets.ts';
import { holderIn } from '../../core/secret/claim.ts';
import { sha256, targetKinds, valueIn, type TargetType } from '../../core/secret/targets.ts';
import { diff } from '../../runtime/merge-patch.ts';
import type { Identified } from '../../runtime/refs.ts';
import { listAll, type Metadata, type Resource } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import type { TargetPlan } from './plan.ts';

const keysIn = ({ data, binaryData }: Resource): string[] =>
  Object.keys({ ...(data as object), ...(binaryData as object) });

/** The plan for a target that trust-manager wrote last, and `found` is whole. Keystores that are current keep their bytes. */
export function inheriting(plan: TargetPlan, found: Resource): TargetPlan {
  const { bundle, type, template, files, hash } = plan;
  if (!isControlledBy(found, bundle)) return plan;
  const isOnlyOurs = keysIn(found).every((key) => key === template.key || key in files.stores);
  const isCurrent =
    found.metadata.annotations?.[trustHashNote] === hash &&
    valueIn(type, found, template.key)?.toString() === files.pem;
  const stores = Object.entries(files.stores).map(([key, ours]) => {
    const bytes = isCurrent ? valueIn(type, found, key) : undefined;
    return [key, bytes ? { base64: bytes.toString('base64'), digest: sha256(bytes) } : ours] as const;
  });
  return { ...plan, created: isOnlyOurs, inherits: isCurrent, files: { ...files, stores: Object.fromEntries(stores) } };
}

/** Those that it left where none is wanted any more. Nothing else would ever take a root out of them. */
export async function leftovers(
  { store }: Context,
  bundle: Identified,
  type: TargetType,
  isWanted: (namespace?: string) => boolean,
): Promise<Metadata[]> {
  const found: Metadata[] = [];
  const label = { key: trustLabel, present: true, value: bundle.metadata.name };
  await listAll(store, targetKinds[type], { label, metadataOnly: true }, (target) => {
    const { name, namespace } = target.metadata;
    if (name === bundle.metadata.name && isControlledBy(target, bundle) && !holderIn(target) && !isWanted(namespace))
      found.push({ name, namespace });
  });
  return found;
}

export async function dropLeftover(
  { store, cluster: { writer } }: Context,
  { configMap, secret, additionalFormats: { jks, pkcs12 } = {} }: BundleSpec['target'],
  type: TargetType,
  ref: Metadata,
): Promise<boolean> {
  const found = await store.get(targetKinds[type], ref);
  if (!found || found.metadata.annotations?.[annotations.holder]) return false;
  const ours = [configMap, secret, jks, pkcs12].flatMap((part) => part?.key ?? []);
  const gone = Object.fromEntries(ours.map((key) => [key, null]));
  const values = { data: gone, ...(type === 'configMap' && { binaryData: gone }) };
  if (keysIn(found).every((key) => ours.includes(key))) await writer.delete(type, found);
  else
    await writer.patch(type, found, { metadata: diff(found.metadata, withoutTrustMarks(found.metadata)), ...values });
  return true;
}
