/** Where cert-manager's objects become ours, and our status theirs. */
import { asOurs, statusFor, type Status } from '../../compat/cert-manager/translate.ts';
import { applyPatch, diff } from '../../runtime/merge-patch.ts';
import { typed } from '../../runtime/refs.ts';
import { keyOf, StoreError, type Fields, type Kind, type Ref, type Resource, type Store } from '../../runtime/store.ts';
import type { Standby } from './standby.ts';

interface Entry {
  /** As the server has it. */
  raw: Resource;
  /** Our whole status, of which the server's schema holds a part, and that part. */
  full?: { status: Status; written: Status };
}

/** A store of one of their kinds that looks like a store of ours. */
export function translating(store: Store, kind: Kind, standby: Standby): Store {
  const entries = new Map<string, Entry>();

  const inward = (raw: Resource, { full, watched }: { full?: Entry['full']; watched?: boolean } = {}): Resource => {
    const key = keyOf(raw.metadata);
    const last = entries.get(key);
    standby.noteWriters(raw.metadata);
    const known = full ?? (last?.raw.metadata.uid === raw.metadata.uid ? last?.full : undefined);
    const current = known && !diff(known.written, raw.status ?? {}) ? known : undefined;
    const { uid, resourceVersion } = raw.metadata;
    // A watch can bring a version that is older than the reply to our last write. A reply that is older is a restore.
    const isLate = watched && Number(resourceVersion) < Number(last?.raw.metadata.resourceVersion ?? 0);
    if (!isLate || last?.raw.metadata.uid !== uid)
      entries.set(key, { raw: { ...raw, metadata: { ...raw.metadata, managedFields: undefined } }, full: current });
    return { ...asOurs(typed(kind, raw)), ...(current && { status: current.status }) };
  };
  const write = async (ref: Ref, patch: Fields, part?: 'status'): Promise<Resource> => {
    if (standby.reason) throw new StoreError('Conflict', standby.reason);
    return store.patch(kind, ref, patch, part);
  };
  const unused = (): Promise<never> =>
    Promise.reject(new StoreError('Refused', 'This is not written through the adapter.'));
  return {
    create: unused,
    delete: unused,
    async list(_, selection, page) {
      const found = await store.list(kind, selection, page);
      return selection.metadataOnly ? found : { ...found, items: found.items.map((item) => inward(item)) };
    },
    watch: (_, selection, version, report, signal) =>
      store.watch(
        kind,
        selection,
        version,
        (change) => {
          report(change.type === 'bookmark' ? change : { ...change, object: inward(change.object, { watched: true }) });
          if (change.type === 'delete') entries.delete(keyOf(change.object.metadata));
        },
        signal,
      ),
    async get(_, ref) {
      const found = await store.get(kind, ref);
      return found && inward(found);
    },
    async patch(_, ref, patch, part) {
      if (!part) return inward(await write(ref, patch));
      const { raw } = entries.get(keyOf(ref)) ?? {};
      if (!raw || raw.metadata.resourceVersion !== (patch.metadata as Fields).resourceVersion)
        throw new StoreError('Conflict', `${kind.kind} ${keyOf(ref)} has changed.`);
      const theirs: Status = raw.status ?? {};
      const status: Status = applyPatch(inward(raw).status, patch.status as Fields);
      const written = JSON.parse(JSON.stringify(statusFor(kind.kind, status, theirs))) as Status;
      const change = diff(theirs, written);
      return inward(change ? await write(ref, { ...patch, status: change }, part) : raw, { full: { status, written } });
    },
  };
}
