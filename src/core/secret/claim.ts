/** Whose Secret it is. Every writer of a Secret asks here first. */
import { isDeepStrictEqual } from 'node:util';
import { annotations, managedLabel } from '../../api/annotations.ts';
import { certManager } from '../../api/cert-manager.ts';
import { group } from '../../api/kinds.ts';
import { warning, type Diagnostic, type Reason } from '../../api/reasons.ts';
import { trustManager } from '../../api/trust-manager.ts';
import { describeRef, groupOf, refId, refTo, sameRef, type Identified, type ObjectRef } from '../../runtime/refs.ts';
import type { Kind, Metadata, OwnerReference, Resource } from '../../runtime/store.ts';
import { withGroup } from '../references.ts';
import { readStoredRef, storedRef } from '../stored-refs.ts';
import type { Secret } from './current.ts';

/** An object that names the Secret as one to write. */
export interface Rival {
  claimant: Identified;
  /** It could write the Secret if it had it. Something that cannot must not keep it from one that can. */
  able(): boolean;
  /** Its status shows that it has held a Secret, which still counts when that Secret has been deleted. */
  incumbent: boolean;
  /** Another program is serving it. */
  untouchable?: boolean;
}

/** The object that wrote it last. */
export function holderIn(object: Resource | undefined): ObjectRef | undefined {
  const text = object?.metadata.annotations?.[annotations.holder];
  return text ? readStoredRef(text, object.metadata.namespace) : undefined;
}

/** For an index of what the objects of one kind hold, by their `refId`. */
export function heldByKind(object: Resource, { kind }: Kind): string[] {
  const holder = object.metadata.annotations?.[annotations.holder]?.startsWith(`${kind}/`) && holderIn(object);
  return holder ? [refId(holder)] : [];
}

export const isHeldBy = (object: Resource | undefined, claimant: Identified): boolean =>
  object?.metadata.annotations?.[annotations.holder] === storedRef(refTo(claimant));

/** The one that the Secret names, or else the one that had it, or else the oldest. */
export function holderOf(secret: Secret | undefined, rivals: Rival[]): Identified | undefined {
  const settled = rivals.length === 1 ? rivals[0] : rivals.find((rival) => rival.untouchable);
  if (settled) return settled.claimant;
  const rank = ({ incumbent, claimant }: Rival): string =>
    `${incumbent ? 0 : 1} ${claimant.metadata.creationTimestamp ?? ''} ${storedRef(refTo(claimant))}`;
  const holder =
    rivals.find(({ claimant }) => isHeldBy(secret, claimant)) ??
    rivals.filter((rival) => rival.able()).sort((a, b) => (rank(a) < rank(b) ? -1 : 1))[0];
  // Ours takes over from cert-manager's of the same name.
  const heir = holder && refId({ ...refTo(holder.claimant), group });
  return (rivals.find((rival) => refId(refTo(rival.claimant)) === heir && rival.able()) ?? holder)?.claimant;
}

export interface Claim {
  /** As messages name it. */
  name: string;
  secret: Secret | undefined;
  claimant: Identified;
  /** The sentence that says how to get out of the way, without its full stop. */
  cure: string;
  /** Whether it can fill a Secret of the type kubernetes.io/tls. */
  tls?: boolean;
  /** Whether it would take over a CA that it finds there, and keep it. */
  adoptsCA?: boolean;
}

/** Why the claimant must not write the Secret, given all that names it and the issuers that read it. */
export function refuseClaim(claim: Claim, rivals: Rival[], readers: Identified[]): Diagnostic | undefined {
  const { name, secret, claimant, cure, tls, adoptsCA } = claim;
  const refuse = (reason: Reason, fault: string): Diagnostic => warning(reason, `Secret ${name} ${fault}.`);
  const holder = holderOf(secret, rivals);
  if (holder && groupOf(claimant) !== group && sameRef(refTo(holder), { ...refTo(claimant), group }))
    return refuse(
      'SecretConflict',
      `belongs to ${holder.kind} ${holder.metadata.name} of ${group}, which has taken over. Delete this one`,
    );
  if (holder && !sameRef(refTo(holder), refTo(claimant)))
    return refuse('SecretConflict', `belongs to ${withGroup({ ...refTo(holder), namespace: undefined })}. ${cure}`);
  if (!secret) return undefined;
  const { type = 'Opaque' } = secret;
  if (type !== 'Opaque' && !(tls && type === 'kubernetes.io/tls'))
    return refuse('SecretTypeWrong', `has the type ${type}. ${cure}, or delete it`);
  if (readers.length === 0 || adoptsCA || isHeldBy(secret, claimant)) return undefined;
  return refuse(
    'SecretHoldsCA',
    `holds the CA or a credential of ${readers.map(refTo).map(describeRef).join(', ')}. ${cure}`,
  );
}

export function ownerReference({ apiVersion, kind, metadata: { name, uid = '' } }: Identified): OwnerReference {
  return { apiVersion, kind, name, uid };
}

/** The references of `object`, with `owner` as the only one of Perennial's kinds. Others' references stay. */
export function ownedBy(object: Metadata | undefined, owner: Identified | undefined): OwnerReference[] | undefined {
  const found = object?.ownerReferences ?? [];
  const kept = found.filter((other) => groupOf(other) !== group || other.uid === owner?.metadata.uid);
  if (owner && !kept.some(({ uid }) => uid === owner.metadata.uid)) {
    kept.push({ ...ownerReference(owner), controller: !kept.some(({ controller }) => controller) });
  }
  return kept.length > 0 ? kept : undefined;
}

/** The metadata of a Secret once `holder` has written it. `policy` is its `deletionPolicy`. */
export function heldBy(secret: Secret | undefined, name: string, holder: Identified, policy?: string): Metadata {
  const found = secret?.metadata;
  // Deleting the Certificate or the Bundle that it came from must not take it along.
  const owners = found?.ownerReferences?.filter(
    (owner) => groupOf(holder) === groupOf(owner) || ![certManager, trustManager].includes(groupOf(owner)),
  );
  const created = !found || found.annotations?.[annotations.created] === 'true';
  return {
    ...found,
    name,
    namespace: holder.metadata.namespace,
    labels: { ...found?.labels, [managedLabel]: 'true' },
    annotations: {
      ...found?.annotations,
      [annotations.holder]: storedRef(refTo(holder)),
      ...(created && { [annotations.created]: 'true' }),
    },
    ownerReferences: ownedBy({ name, ownerReferences: owners }, created && policy === 'Delete' ? holder : undefined),
  };
}

/** Whether the parts of the metadata that a writer keeps are the same. */
export const sameMarks = (a: Metadata | undefined, b: Metadata): boolean =>
  (['labels', 'annotations', 'ownerReferences'] as const).every((part) => isDeepStrictEqual(a?.[part], b[part]));

export const immutableSecret = (name: string, field: string): Diagnostic =>
  warning('SecretImmutable', `Secret ${name} is immutable. Delete it, or choose another ${field}.`);
