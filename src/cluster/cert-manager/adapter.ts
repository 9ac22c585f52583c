/** The edge at which cert-manager's objects become ours. No controller behind it asks which group one came from. */
import { certManagerKinds, isTheirs, unmarked } from '../../api/cert-manager.ts';
import { statusFor, translate, type Status } from '../../compat/cert-manager/translate.ts';
import { Cache, type Update } from '../../runtime/cache.ts';
import { applyPatch, diff } from '../../runtime/merge-patch.ts';
import { keyOf, StoreError, type Fields, type Kind, type Ref, type Resource, type Store } from '../../runtime/store.ts';
import type { WatchContext } from '../../runtime/watcher.ts';
import type { Standby } from './standby.ts';

interface Entry {
  /** As the server has it. */
  raw: Resource;
  /** Our whole status, of which the server's schema holds a part, and that part. */
  full?: { status: Status; written: Status };
}

/** A store of one of their kinds that looks like a store of ours. */
function translating(store: Store, kind: Kind, standby: Standby): Store {
  const entries = new Map<string, Entry>();
  const real = (ref: Ref): Ref => ({ ...ref, name: unmarked(ref.name) });
  const inward = (raw: Resource, full?: Entry['full']): Resource => {
    const key = keyOf(raw.metadata);
    const last = entries.get(key);
    const known = full ?? (last?.raw.metadata.uid === raw.metadata.uid ? last?.full : undefined);
    const current = known && !diff(known.written, raw.status ?? {}) ? known : undefined;
    const { uid, resourceVersion } = raw.metadata;
    // A watch can bring a version that is older than the reply to our last write.
    if (Number(resourceVersion) >= Number(last?.raw.metadata.resourceVersion ?? 0) || last?.raw.metadata.uid !== uid)
      entries.set(key, { raw: { ...raw, metadata: { ...raw.metadata, managedFields: undefined } }, full: current });
    return { ...translate(kind.kind, raw), ...(current && { status: current.status }) };
  };
  const write = async (ref: Ref, patch: Fields, part?: 'status'): Promise<Resource> => {
    if (standby.reason) throw new StoreError('Conflict', standby.reason);
    return store.patch(kind, real(ref), patch, part);
  };
  const unused = (): Promise<never> =>
    Promise.reject(new StoreError('Refused', 'This is not written through the adapter.'));
  return {
    create: unused,
    delete: unused,
    async list(_, selection, page) {
      const found = await store.list(kind, selection, page);
      return { ...found, items: found.items.map((item) => inward(item)) };
    },
    watch: (_, selection, version, report, signal) =>
      store.watch(
        kind,
        selection,
        version,
        (change) => {
          report(change.type === 'bookmark' ? change : { ...change, object: inward(change.object) });
          if (change.type === 'delete') entries.delete(keyOf(change.object.metadata));
        },
        signal,
      ),
    async get(_, ref) {
      const found = await store.get(kind, real(ref));
      return found && inward(found);
    },
    async patch(_, ref, patch, part) {
      if (!part) return inward(await write(ref, patch));
      const { raw } = entries.get(keyOf(real(ref))) ?? {};
      if (!raw || raw.metadata.resourceVersion !== (patch.metadata as Fields).resourceVersion)
        throw new StoreError('Conflict', `${kind.kind} ${keyOf(real(ref))} has changed.`);
      const theirs = (raw.status ?? {}) as Status;
      const status = applyPatch(inward(raw).status, patch.status as Fields) as Status;
      const written = JSON.parse(JSON.stringify(statusFor(kind.kind, status, theirs))) as Status;
      const change = diff(theirs, written);
      return inward(change ? await write(ref, { ...patch, status: change }, part) : raw, { status, written });
    },
  };
}

/** Our objects of a kind, and theirs too unless we stand by. */
export class BothGroups<T extends Resource> extends Cache<T> {
  /** Also while they are hidden. */
  readonly theirs: Cache<T>;
  readonly #listeners: ((update: Update<T>) => void)[] = [];

  constructor(
    context: WatchContext,
    kind: Kind,
    namespace: string | undefined,
    keep: (object: Resource) => T,
    private readonly standby: Standby,
  ) {
    super(context, kind, { namespace }, keep);
    const theirKind = { ...kind, apiVersion: certManagerKinds.Certificate.apiVersion };
    this.theirs = new Cache(
      { ...context, store: translating(context.store, theirKind, standby) },
      theirKind,
      { namespace },
      keep,
    );
    const announce = (update: Update<T>): void => this.#listeners.forEach((listener) => listener(update));
    this.theirs.onUpdate((update) => standby.reason ?? announce(update));
    standby.onChange(() => {
      for (const object of this.theirs.values())
        announce({ key: keyOf(object.metadata), [standby.reason ? 'before' : 'after']: object, source: 'change' });
    });
  }

  override get(key: string): T | undefined {
    return !isTheirs(key) ? super.get(key) : this.standby.reason ? undefined : this.theirs.get(key);
  }

  override *values(): Iterable<T> {
    yield* this.standby.reason ? [] : this.theirs.values();
    yield* super.values();
  }

  override onUpdate(listener: (update: Update<T>) => void): void {
    super.onUpdate(listener);
    this.#listeners.push(listener);
  }

  override async start(signal: AbortSignal): Promise<void> {
    await Promise.all([super.start(signal), this.theirs.start(signal)]);
  }

  override async read(key: string): Promise<T | undefined> {
    if (!isTheirs(key)) return super.read(key);
    await this.theirs.read(key);
    return this.get(key);
  }

  override patch(seen: Resource, patch: Fields, part?: 'status'): Promise<void> {
    return isTheirs(seen.metadata.name) ? this.theirs.patch(seen, patch, part) : super.patch(seen, patch, part);
  }
}
