import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { iso } from '../../api/time.ts';
import type { Clock } from '../../runtime/clock.ts';
import { IndexMap } from '../../runtime/index-map.ts';
import { applyPatch } from '../../runtime/merge-patch.ts';
import type { Change, Fields, Kind, Page, Ref, Resource, Selection, Store } from '../../runtime/store.ts';
import { isFinalized, keyOf, selects, StoreError, type OwnerReference } from '../../runtime/store.ts';

export interface Commit {
  kind: Kind;
  before?: Resource;
  after?: Resource;
}

type Entry = Commit & { version: number };

const remembered = 1_000;

export const idOf = (kind: Kind, ref: Ref): string => `${kind.apiVersion} ${kind.kind} ${keyOf(ref)}`;

const view = ({ metadataOnly }: Selection, object: Resource): Resource =>
  metadataOnly ? { metadata: object.metadata } : object;

/** An API server in a map: versions, generations, watches, finalizers, garbage collection. Objects never change. */
export class MemoryStore implements Store {
  readonly #objects = new Map<string, { kind: Kind; object: Resource }>();
  readonly #uids = new Set<string>();
  readonly #owned = new IndexMap();
  readonly #watchers = new Set<(entry: Entry) => void>();
  #history: Entry[] = [];
  #version = 0;

  constructor(protected readonly clock: Clock) {}

  async list(kind: Kind, selection: Selection, { limit = Infinity, after = '' } = {}): Promise<Page> {
    const [, version = String(this.#version), last = ''] = /^(\d+) (.*)$/.exec(after) ?? [];
    const prefix = idOf(kind, { name: '' });
    const rest = [...this.#objects]
      .filter(([id, { object }]) => id.startsWith(prefix) && id > last && selects(selection, object))
      .sort(([a], [b]) => (a < b ? -1 : 1));
    const items = rest.slice(0, limit).map(([, { object }]) => view(selection, object));
    return { items, version, next: rest.length > limit ? `${version} ${rest[limit - 1]?.[0] ?? ''}` : undefined };
  }

  async watch(
    kind: Kind,
    selection: Selection,
    version: string,
    report: (change: Change) => void,
    signal: AbortSignal,
  ): Promise<void> {
    if (Number(version) < this.#version - this.#history.length)
      throw new StoreError('Expired', 'The version is too old.');
    if (signal.aborted) return;
    const watcher = ({ kind: changed, before, after, version }: Entry): void => {
      if (changed.kind !== kind.kind || changed.apiVersion !== kind.apiVersion) return;
      if (after && selects(selection, after)) report({ type: 'put', object: view(selection, after) });
      else if (before && selects(selection, before))
        report({ type: 'delete', object: view(selection, at(before, version)) });
    };
    for (const entry of this.#history) if (entry.version > Number(version)) watcher(entry);
    this.#watchers.add(watcher);
    await new Promise((resolve) => signal.addEventListener('abort', resolve, { once: true }));
    this.#watchers.delete(watcher);
  }

  async get(kind: Kind, ref: Ref): Promise<Resource | undefined> {
    return this.find(kind, ref);
  }

  async create(kind: Kind, object: Resource): Promise<Resource> {
    if (this.find(kind, object.metadata))
      throw new StoreError('Conflict', `${kind.kind} ${keyOf(object.metadata)} already exists.`);
    return this.#write(kind, undefined, applyPatch({}, { ...object, status: undefined }) as Resource);
  }

  async patch(kind: Kind, ref: Ref, patch: Fields, part?: 'status'): Promise<Resource> {
    const before = this.find(kind, ref);
    const name = `${kind.kind} ${keyOf(ref)}`;
    if (!before) throw new StoreError('NotFound', `${name} does not exist.`);
    const seen = (patch.metadata as Fields | undefined)?.resourceVersion;
    if (seen !== undefined && seen !== before.metadata.resourceVersion)
      throw new StoreError('Conflict', `${name} has changed.`);
    const after = applyPatch(before, part ? { status: patch.status } : { ...patch, status: undefined }) as Resource;
    if (before.type !== after.type || (before.immutable && !isDeepStrictEqual(before.data, after.data))) {
      throw new StoreError('Refused', `${name}: the field is immutable.`);
    }
    if (!isFinalized(after)) return isDeepStrictEqual(before, after) ? before : this.#write(kind, before, after);
    this.commit({ kind, before });
    return after;
  }

  async delete(kind: Kind, ref: Ref & { uid?: string }): Promise<void> {
    const before = this.find(kind, ref);
    if (!before) return;
    if (ref.uid && ref.uid !== before.metadata.uid)
      throw new StoreError('Conflict', `${kind.kind} ${keyOf(ref)} was replaced.`);
    this.remove(kind, before);
  }

  /** Deletes an object, or marks it if it has finalizers. */
  protected remove(kind: Kind, before: Resource): void {
    const { metadata } = before;
    if (!metadata.finalizers?.length) this.commit({ kind, before });
    else if (!metadata.deletionTimestamp)
      this.commit({
        kind,
        before,
        after: { ...before, metadata: { ...metadata, deletionTimestamp: this.#timestamp() } },
      });
  }

  /** What `owner` owns will outlive it, for as long as `heir` is there. */
  protected bequeath(owner: Resource, heir: OwnerReference): void {
    for (const id of [...this.#owned.get(owner.metadata.uid ?? '')]) {
      const { kind, object: before } = this.#objects.get(id) ?? {};
      const owners = before?.metadata.ownerReferences ?? [];
      if (kind && before && !owners.some(({ uid }) => uid === heir.uid))
        this.#write(kind, before, { ...before, metadata: { ...before.metadata, ownerReferences: [...owners, heir] } });
    }
  }

  protected find(kind: Kind, ref: Ref): Resource | undefined {
    return this.#objects.get(idOf(kind, ref))?.object;
  }

  /** Fills in what a server sets, except the version. */
  protected stamp({ apiVersion, kind }: Kind, before: Resource | undefined, object: Resource): Resource {
    const { uid = randomUUID(), creationTimestamp = this.#timestamp(), generation = 0 } = before?.metadata ?? {};
    const changed = !before || !isDeepStrictEqual(before.spec, object.spec);
    const metadata = { ...object.metadata, uid, creationTimestamp, generation: generation + Number(changed) };
    return { ...object, apiVersion, kind, metadata };
  }

  /** Every write passes through here. A subclass that throws before calling this has refused the write. */
  protected commit(commit: Commit): void {
    this.announce(commit);
    if (!commit.after) for (const id of [...this.#owned.get(commit.before?.metadata.uid ?? '')]) this.#collect(id);
  }

  /** Makes a change visible, under a new version. */
  protected announce({ kind, before, after: object }: Commit): void {
    const version = ++this.#version;
    const after = object && at(object, version);
    if (before) {
      const id = idOf(kind, before.metadata);
      this.#objects.delete(id);
      this.#uids.delete(before.metadata.uid ?? '');
      for (const { uid } of before.metadata.ownerReferences ?? []) this.#owned.remove(uid, id);
    }
    if (after) {
      const id = idOf(kind, after.metadata);
      this.#objects.set(id, { kind, object: after });
      this.#uids.add(after.metadata.uid ?? '');
      for (const { uid } of after.metadata.ownerReferences ?? []) this.#owned.add(uid, id);
    }
    const entry = { kind, before, after, version };
    if (this.#history.push(entry) > 2 * remembered) this.#history = this.#history.slice(-remembered);
    for (const watcher of this.#watchers) watcher(entry);
  }

  /** Deletes an object whose owners are all gone. */
  #collect(id: string): void {
    const entry = this.#objects.get(id);
    const owners = entry?.object.metadata.ownerReferences ?? [];
    if (!entry || owners.length === 0 || owners.some(({ uid }) => this.#uids.has(uid))) return;
    this.remove(entry.kind, entry.object);
  }

  #write(kind: Kind, before: Resource | undefined, object: Resource): Resource {
    const after = this.stamp(kind, before, object);
    this.commit({ kind, before, after });
    const written = this.find(kind, after.metadata) ?? after;
    if (before?.metadata.ownerReferences !== after.metadata.ownerReferences) this.#collect(idOf(kind, after.metadata));
    return written;
  }

  #timestamp(): string {
    return iso(this.clock.now());
  }
}

const at = (object: Resource, version: number): Resource => ({
  ...object,
  metadata: { ...object.metadata, resourceVersion: String(version) },
});
