/** Whose Secret it is. Every writer of a Secret asks here first. */
import { isDeepStrictEqual } from 'node:util';
import { annotations, managedLabel } from '../../api/annotations.ts';
import { certManager, isTheirs, realReference, unmarked } from '../../api/cert-manager.ts';
import { group } from '../../api/kinds.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import type { Kind, Metadata, OwnerReference } from '../../runtime/store.ts';
import type { Secret } from './current.ts';

/** An object that names the Secret as one to write. */
export interface Claimant {
  kind: Kind;
  metadata: Metadata;
}

export interface Rival extends Claimant {
  /** It could write the Secret if it had it. Something that cannot must not keep it from one that can. */
  able(): boolean;
  /** Its status shows that it has held a Secret, which still counts when that Secret has been deleted. */
  incumbent: boolean;
  /** Another program is serving it. */
  untouchable?: boolean;
}

export const claimantName = ({ kind, metadata }: Claimant): string => `${kind.kind}/${metadata.name}`;

export const markedHolder = (secret: Secret | undefined): string | undefined =>
  secret?.metadata.annotations?.[annotations.holder];

/** The one that the Secret names, or else the one that had it, or else the oldest. */
export function holderOf(secret: Secret | undefined, rivals: Rival[]): Rival | undefined {
  const rank = (rival: Rival): string =>
    `${rival.incumbent ? 0 : 1} ${rival.metadata.creationTimestamp ?? ''} ${claimantName(rival)}`;
  if (rivals.length <= 1) return rivals[0];
  const holder =
    rivals.find((rival) => rival.untouchable) ??
    rivals.find((rival) => claimantName(rival) === markedHolder(secret)) ??
    rivals.filter((rival) => rival.able()).sort((a, b) => (rank(a) < rank(b) ? -1 : 1))[0];
  if (!holder || holder.untouchable) return holder;
  // Ours takes over from cert-manager's of the same name.
  return (
    rivals.find(
      (rival) =>
        isTheirs(claimantName(holder)) && claimantName(rival) === unmarked(claimantName(holder)) && rival.able(),
    ) ?? holder
  );
}

export interface Claim {
  name: string;
  secret: Secret | undefined;
  claimant: Claimant;
  /** Everything that names the Secret. */
  rivals: Rival[];
  /** The issuers that read it. */
  readers: string[];
  /** The Secret types that the claimant can fill. */
  types: string[];
  /** Whether it would take over a CA that it finds there, and keep it. */
  adoptsCA: boolean;
}

/** Why the claimant must not write the Secret. */
export function refuseClaim({
  name,
  secret,
  claimant,
  rivals,
  readers,
  types,
  adoptsCA,
}: Claim): Diagnostic | undefined {
  const refuse = (reason: Diagnostic['reason'], message: string): Diagnostic => ({
    reason,
    message: `Secret ${name} ${message}`,
    warning: true,
  });
  const holder = holderOf(secret, rivals);
  if (holder && claimantName(holder) !== claimantName(claimant)) {
    return refuse(
      'SecretConflict',
      `belongs to ${holder.kind.kind} ${holder.metadata.name}. Choose another secretName.`,
    );
  }
  if (!secret) return undefined;
  if (!types.includes(secret.type ?? 'Opaque')) {
    return refuse('SecretTypeWrong', `has the type ${secret.type ?? ''}. Choose another secretName, or delete it.`);
  }
  if (readers.length > 0 && markedHolder(secret) !== claimantName(claimant) && !adoptsCA) {
    return refuse('SecretHoldsCA', `holds the CA or a credential of ${readers.join(', ')}. Choose another secretName.`);
  }
  return undefined;
}

const ownerReference = ({ kind, metadata }: Claimant): OwnerReference =>
  realReference({ apiVersion: kind.apiVersion, kind: kind.kind, uid: metadata.uid ?? '' }, metadata.name);

/** The references of `object`, with `owner` as the only one of Perennial's kinds. Others' references stay. */
export function ownedBy(object: Metadata | undefined, owner: Claimant | undefined): OwnerReference[] | undefined {
  const found = object?.ownerReferences ?? [];
  const kept = found.filter(
    ({ apiVersion, uid }) => !apiVersion.startsWith(`${group}/`) || uid === owner?.metadata.uid,
  );
  if (owner && !kept.some(({ uid }) => uid === owner.metadata.uid)) {
    kept.push({ ...ownerReference(owner), controller: !kept.some(({ controller }) => controller) });
  }
  return kept.length > 0 ? kept : undefined;
}

/** The metadata of a Secret once `holder` has written it. */
export function heldBy(
  secret: Secret | undefined,
  name: string,
  holder: Claimant,
  deletionPolicy: string | undefined,
): Metadata {
  const found = secret?.metadata;
  // Deleting the Certificate that it came from must not take the Secret along.
  const owners = found?.ownerReferences?.filter(
    ({ apiVersion }) => isTheirs(holder.metadata.name) || !apiVersion.startsWith(`${certManager}/`),
  );
  const created = !found || found.annotations?.[annotations.created] === 'true';
  return {
    ...found,
    name,
    namespace: holder.metadata.namespace,
    labels: { ...found?.labels, [managedLabel]: 'true' },
    annotations: {
      ...found?.annotations,
      [annotations.holder]: claimantName(holder),
      ...(created && { [annotations.created]: 'true' }),
    },
    ownerReferences: ownedBy(
      { name, ownerReferences: owners },
      created && deletionPolicy === 'Delete' ? holder : undefined,
    ),
  };
}

/** Whether the parts of the metadata that a writer keeps are the same. */
export const sameMarks = (a: Metadata | undefined, b: Metadata): boolean =>
  (['labels', 'annotations', 'ownerReferences'] as const).every((part) => isDeepStrictEqual(a?.[part], b[part]));
