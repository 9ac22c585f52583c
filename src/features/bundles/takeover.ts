/** What becomes of the targets that trust-manager has written. */
import type { BundleSpec } from '../../api/bundle.ts';
import { trustHashNote, trustLabel, trustManager } from '../../api/trust-manager.ts';
import { isControlledBy, withoutTrustMarks } from '../../compat/trust-manager/targets.ts';
import { isTrustBundle } from '../../compat/trust-manager/translate.ts';
import { holderIn, ownerReference } from '../../core/secret/claim.ts';
import { sha256, targetKinds, targetTypes, valueIn, type TargetType } from '../../core/secret/targets.ts';
import { diff } from '../../runtime/merge-patch.ts';
import { groupOf, type Identified } from '../../runtime/refs.ts';
import { listAll, unlessGone, type Metadata, type Resource } from '../../runtime/store.ts';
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

const isOwnedBy = ({ ownerReferences = [] }: Metadata, { metadata }: Identified): boolean =>
  ownerReferences.some(({ uid }) => uid === metadata.uid);

/** Those that trust-manager's Bundle of this name has written. */
async function labelled({ store }: Context, { metadata: { name } }: Identified, type: TargetType): Promise<Resource[]> {
  const found: Resource[] = [];
  const label = { key: trustLabel, present: true, value: name };
  await listAll(store, targetKinds[type], { label, metadataOnly: true }, ({ metadata }) => {
    if (metadata.name === name) found.push({ metadata: { ...metadata, managedFields: undefined } });
  });
  return found;
}

/** While a Bundle of ours cannot write them, it becomes their second owner, so that deleting the old Bundle leaves them. */
export async function shelter(context: Context, bundle: Identified): Promise<void> {
  for (const type of targetTypes)
    for (const { metadata } of await labelled(context, bundle, type)) {
      const owners = metadata.ownerReferences ?? [];
      if (isOwnedBy(metadata, bundle) || !owners.some((owner) => groupOf(owner) === trustManager)) continue;
      const ownerReferences = [...owners, ownerReference(bundle)];
      await context.cluster.writer.patch(type, { metadata }, { metadata: { ownerReferences } }).catch(unlessGone);
    }
}

/** Another Bundle's hold ends with that Bundle, or when ours of the same name takes over. */
const isLeftTo = (bundle: Identified, target: Resource): boolean =>
  isTrustBundle(bundle)
    ? isControlledBy(target, bundle) && !holderIn(target)
    : isOwnedBy(target.metadata, bundle) && (holderIn(target)?.group ?? trustManager) === trustManager;

/** Those that are left where none is wanted any more. Nothing else would ever take a root out of them. */
export async function leftovers(
  context: Context,
  bundle: Identified,
  type: TargetType,
  isWanted: (namespace?: string) => boolean,
): Promise<Metadata[]> {
  const found = await labelled(context, bundle, type);
  return found.filter((one) => isLeftTo(bundle, one) && !isWanted(one.metadata.namespace)).map((one) => one.metadata);
}

export async function dropLeftover(
  { store, cluster: { writer } }: Context,
  bundle: Identified,
  { configMap, secret, additionalFormats: { jks, pkcs12 } = {} }: BundleSpec['target'],
  type: TargetType,
  ref: Metadata,
): Promise<boolean> {
  const found = await store.get(targetKinds[type], ref);
  if (!found || !isLeftTo(bundle, found)) return false;
  const ours = [configMap, secret, jks, pkcs12].flatMap((part) => part?.key ?? []);
  const gone = Object.fromEntries(ours.map((key) => [key, null]));
  const values = { data: gone, ...(type === 'configMap' && { binaryData: gone }) };
  if (keysIn(found).every((key) => ours.includes(key))) await writer.delete(type, found);
  else
    await writer.patch(type, found, { metadata: diff(found.metadata, withoutTrustMarks(found.metadata)), ...values });
  return true;
}
