/** The port that every controller reads and writes through. It has the semantics of the Kubernetes API. */
export interface Store {
  /** One page. Throws `NotFound` while the store does not know the kind. */
  list(kind: Kind, selection: Selection, page?: { limit?: number; after?: string }): Promise<Page>;
  /**
   * Reports every change after `version`, in order, until the store ends the stream or `signal` aborts.
   * An object that leaves the selection is reported as deleted. Throws `Expired` if `version` is too old.
   */
  watch(
    kind: Kind,
    selection: Selection,
    version: string,
    report: (change: Change) => void,
    signal: AbortSignal,
  ): Promise<void>;
  get(kind: Kind, ref: Ref): Promise<Resource | undefined>;
  create(kind: Kind, object: Resource): Promise<Resource>;
  /** A JSON merge patch. With `metadata.resourceVersion` in it, a newer object is a `Conflict`. */
  patch(kind: Kind, ref: Ref, patch: Fields, part?: 'status'): Promise<Resource>;
  /**
   * Takes what the object owns with it. An object that is already gone is no error; another `uid` is a `Conflict`.
   * One with finalizers only gets a `deletionTimestamp`, and goes when a patch removes the last of them.
   */
  delete(kind: Kind, ref: Ref & { uid?: string }): Promise<void>;
}

/** The name under which our writes appear in `managedFields`. */
export const fieldManager = 'perennial';

export interface Kind {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

export type Fields = Record<string, unknown>;

export interface Ref {
  name: string;
  namespace?: string;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface Metadata extends Ref {
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: OwnerReference[];
  finalizers?: string[];
  managedFields?: { manager?: string; time?: string }[];
}

export interface Resource extends Fields {
  metadata: Metadata;
}

export interface Selection {
  namespace?: string;
  name?: string;
  label?: { key: string; present: boolean; value?: string };
  metadataOnly?: boolean;
}

export interface Page {
  items: Resource[];
  /** Where a watch carries on from. */
  version: string;
  /** Pass it as `after` for the next page. */
  next?: string;
  /** How many objects of this size make a page that is easy to hold. */
  limit?: number;
}

export type Change = { type: 'put' | 'delete'; object: Resource } | { type: 'bookmark'; version: string };

export type StoreErrorCode = 'NotFound' | 'Conflict' | 'Expired' | 'Refused' | 'NamespaceTerminating' | 'Unavailable';

export class StoreError extends Error {
  constructor(
    readonly code: StoreErrorCode,
    message: string,
  ) {
    super(message);
  }
}

export const failedWith = (error: unknown, ...codes: StoreErrorCode[]): error is StoreError =>
  error instanceof StoreError && codes.includes(error.code);

/** For a `catch`, where an object that is gone needs nothing more. */
export function unlessGone(error: unknown): undefined {
  if (!failedWith(error, 'NotFound')) throw error;
}

/** The patch, made to fail with a `Conflict` unless `seen` is still the latest version. */
export const unlessChanged = (seen: Resource, patch: Fields): Fields => ({
  ...patch,
  metadata: { ...(patch.metadata as Fields | undefined), resourceVersion: seen.metadata.resourceVersion },
});

export const keyOf = ({ namespace, name }: Ref): string => (namespace ? `${namespace}/${name}` : name);

export function refOf(key: string): Ref {
  const slash = key.indexOf('/');
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** The reply to the patch that removes the last finalizer is the object that went. */
export const isFinalized = ({ metadata }: Resource): boolean =>
  metadata.deletionTimestamp !== undefined && !metadata.finalizers?.length;

export function selects({ namespace, name, label }: Selection, { metadata }: Resource): boolean {
  if (name !== undefined && metadata.name !== name) return false;
  if (namespace !== undefined && metadata.namespace !== namespace) return false;
  if (label?.value !== undefined) return metadata.labels?.[label.key] === label.value;
  return !label || (metadata.labels?.[label.key] !== undefined) === label.present;
}

const largestPage = 250;

/** Hands over one page at a time, so that a caller can let go of what it does not need. Returns the list's version. */
export async function listAll(
  store: Store,
  kind: Kind,
  selection: Selection,
  take: (object: Resource) => void,
  onPage?: () => void,
): Promise<string> {
  for (let after: string | undefined, limit = largestPage; ;) {
    const page = await store.list(kind, selection, { limit, after });
    onPage?.();
    for (const object of page.items) take(object);
    if (!page.next) return page.version;
    [after, limit] = [page.next, Math.min(page.limit ?? limit, largestPage)];
  }
}
