import { isDeepStrictEqual } from 'node:util';
import { checkStored } from './altered.ts';
import { IndexMap } from './index-map.ts';
import { Signal } from './signal.ts';
import type { Change, Fields, Kind, Ref, Resource, Selection } from './store.ts';
import { isFinalized, keyOf, listAll, refOf, selects, unlessChanged } from './store.ts';
import { Watcher, type Follower, type WatchContext } from './watcher.ts';

export interface Update<T> {
  key: string;
  before?: T;
  after?: T;
  source: 'first-list' | 'own-write' | 'change';
}

export const versionsIn = <T>({ before, after }: Update<T>): T[] => [before, after].filter((one) => one !== undefined);

/** Versions are decimal numbers of any length. */
const newer = (a = '', b = ''): boolean => (a.length === b.length ? a > b : a.length > b.length);

/** A store that was restored gives out its versions a second time. */
const isSame = (a: Resource | undefined, b: Resource | undefined): boolean =>
  a === b || (a?.metadata.resourceVersion === b?.metadata.resourceVersion && isDeepStrictEqual(a, b));

/** The store was restored, and its status may be from any time. */
export const wentBack = ({ before, after }: Update<Resource>): boolean =>
  !!before && !!after && newer(before.metadata.resourceVersion, after.metadata.resourceVersion);

const declared = [
  'uid',
  'generation',
  'deletionTimestamp',
  'labels',
  'annotations',
  'ownerReferences',
  'finalizers',
] as const;

/** Whether more than the status changed. A new object under an old name counts. */
export function declarationChanged({ before, after }: Update<Resource>): boolean {
  if (!before || !after) return true;
  return declared.some((field) => {
    const [was, is] = [before.metadata[field], after.metadata[field]];
    return was !== is && !isDeepStrictEqual(was, is);
  });
}

/** The objects of one kind, kept current by a watch, and never older than a write that was made through it. */
export class Cache<T extends Resource> {
  #objects = new Map<string, T>();
  readonly #listeners: ((update: Update<T>) => void)[] = [];
  #synced = false;
  /** Why an optional kind cannot be followed at present. */
  refusal: string | undefined;
  /** It is allowed to, so there may well be objects of it. `listed` tells when they are known. */
  unlisted = false;
  readonly listed = new Signal();
  /** The version that the watch has reached. */
  #position = '';
  /** Keys whose entry, or absence, is ahead of the watch, with the version to wait for. */
  readonly #ahead = new Map<string, string>();
  /** Keys whose entry cannot be believed until the store has been asked. */
  readonly #doubted = new Set<string>();
  /** Requests in flight. A key's changes are held back meanwhile, so that the echo of a write is known as one. */
  readonly #inFlight = new Map<string, { done: Promise<unknown>; held: Change[] }>();

  constructor(
    private readonly context: WatchContext,
    readonly kind: Kind,
    private readonly selection: Selection,
    /** Picks what is worth the memory, which may be nothing. */
    private readonly keep: (object: Resource) => T | undefined,
  ) {}

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  get size(): number {
    return this.#objects.size;
  }

  values(): Iterable<T> {
    return this.#objects.values();
  }

  onUpdate(listener: (update: Update<T>) => void): void {
    this.#listeners.push(listener);
  }

  /** Returns a look-up from a value to the keys of the objects that have it. It is current for every listener. */
  index(valuesOf: (object: T) => string[]): (value: string) => ReadonlySet<string> {
    const index = new IndexMap();
    this.#listeners.unshift(({ key, before, after }) => {
      const [old, current] = [before ? valuesOf(before) : [], after ? valuesOf(after) : []];
      for (const value of old) if (!current.includes(value)) index.remove(value, key);
      for (const value of current) index.add(value, key);
    });
    return (value) => index.get(value);
  }

  /** Follows the store until `signal` aborts. Resolves after the first list, on abort, or if an optional kind cannot be had. */
  start(signal: AbortSignal, { optional = false, rare }: { optional?: boolean; rare?: boolean } = {}): Promise<void> {
    return new Promise((synced) => {
      const replace = (objects: Map<string, T>, version: string): string => {
        [this.refusal, this.unlisted] = [undefined, false];
        this.#replace(objects, version);
        synced();
        this.listed.emit();
        return version;
      };
      const relist: Follower['relist'] = async (answered) => {
        // The list will be at least as new as every write so far, even from a store whose versions went back.
        this.#ahead.clear();
        const objects = new Map<string, T>();
        const position = this.#position;
        const take = (object: Resource): void => {
          const key = keyOf(object.metadata);
          const [kept, known] = [this.keep(object), this.get(key)];
          const was = known?.metadata.resourceVersion;
          // A busy store has soon counted past where it was, but each object still tells.
          if (!newer(was, position)) this.#checkForward(was, object.metadata.resourceVersion);
          // Keeping what has not changed spares holding everything twice.
          if (kept) objects.set(key, known && isSame(known, kept) ? known : kept);
        };
        const version = await listAll(this.context.store, this.kind, this.selection, take, answered);
        this.#checkForward(position, version);
        return replace(objects, version);
      };
      const refused = (message: string, forbidden: boolean): void => {
        // What is listed once we are allowed to is news to everyone.
        [this.refusal, this.unlisted, this.#synced] = [message, !forbidden, true];
        synced();
      };
      const follower: Follower = {
        ...{ relist, rare: rare ?? optional, refused: optional ? refused : undefined },
        isCurrent: (afterFault) => this.#isCurrent(afterFault),
        apply: (change) => this.#apply(change),
        clear: () => replace(new Map(), ''),
      };
      void new Watcher(this.context, this.kind, this.selection, follower).follow(signal).then(synced);
    });
  }

  async #isCurrent(afterFault: boolean): Promise<boolean> {
    const { store, rewinds } = this.context;
    if (!rewinds) return true;
    let newest: T | undefined;
    for (const object of this.values())
      if (newer(object.metadata.resourceVersion, newest?.metadata.resourceVersion)) newest = object;
    const seen = newest?.metadata.resourceVersion ?? '';
    const reached = newer(seen, this.#position) ? seen : this.#position;
    // A role may allow only that name.
    const probe = { namespace: this.selection.namespace, name: this.selection.name, metadataOnly: true };
    if (!this.#checkForward(reached, (await store.list(this.kind, probe, { limit: 1 })).version)) return false;
    if (!afterFault || !newest || this.selection.metadataOnly) return true;
    // A busy store has soon counted past where it was. If it has the last change that we saw, it has all before that.
    const found = (await this.fetch(newest.metadata).catch(() => undefined))?.metadata.resourceVersion;
    return found !== undefined && this.#checkForward(seen, found) && found === seen;
  }

  #checkForward(from: string | undefined, to: string | undefined): boolean {
    const isBack = from && to && newer(from, to);
    if (isBack) this.context.rewinds?.notice(this.kind.plural, from, to);
    return !isBack;
  }

  /** Like `get`, but waits for a write in flight, and asks the store if the last one left the entry in doubt. */
  async read(key: string): Promise<T | undefined> {
    while (this.#inFlight.has(key)) await this.#inFlight.get(key)?.done;
    if (this.#doubted.has(key)) await this.#request(key, 'change', () => this.fetch(refOf(key)));
    return this.get(key);
  }

  fetch(ref: Ref): Promise<Resource | undefined> {
    return this.context.store.get(this.kind, ref);
  }

  doubt(key: string): void {
    this.#doubted.add(key);
  }

  /** These two throw `Altered` if what was stored is not what was sent. */
  async create(object: Resource): Promise<void> {
    const send = (): Promise<Resource> => this.context.store.create(this.kind, object);
    checkStored(object, await this.#request(keyOf(object.metadata), 'own-write', send));
  }

  async patch(seen: Resource, patch: Fields, part?: 'status'): Promise<Resource | undefined> {
    const send = (): Promise<Resource> =>
      this.context.store.patch(this.kind, seen.metadata, unlessChanged(seen, patch), part);
    const stored = await this.#request(keyOf(seen.metadata), 'own-write', send, seen);
    checkStored(patch, stored);
    return stored;
  }

  async delete({ metadata }: Resource): Promise<void> {
    await this.#request(keyOf(metadata), 'own-write', async () => {
      await this.context.store.delete(this.kind, metadata);
      return undefined;
    });
  }

  async #request(
    key: string,
    source: Update<T>['source'],
    send: () => Promise<Resource | undefined>,
    seen?: Resource,
  ): Promise<Resource | undefined> {
    while (this.#inFlight.has(key)) await this.#inFlight.get(key)?.done;
    const held: Change[] = [];
    let finish = (): void => undefined;
    this.#inFlight.set(key, { held, done: new Promise<void>((resolve) => (finish = resolve)) });
    const [position, known] = [this.#position, this.get(key)?.metadata.resourceVersion];
    try {
      const object = await send();
      const stored = object?.metadata.resourceVersion;
      // A patch that changes nothing, as when a webhook undoes it, gets no new version.
      const isNew = source === 'own-write' && stored !== known && stored !== seen?.metadata.resourceVersion;
      this.#checkForward(isNew ? position : known, stored);
      const version = (object ?? this.get(key))?.metadata.resourceVersion;
      if (version && !newer(position, version)) this.#ahead.set(key, version);
      this.#doubted.delete(key);
      const stays = object && selects(this.selection, object) && !isFinalized(object);
      this.#set(key, stays ? this.keep(object) : undefined, source);
      return object;
    } catch (error) {
      // A conflict means that the entry is old, and a write whose reply was lost may have been made.
      this.doubt(key);
      throw error;
    } finally {
      this.#inFlight.delete(key);
      for (const change of held) this.#take(change);
      finish();
    }
  }

  #apply(change: Change): void {
    this.#position = change.type === 'bookmark' ? change.version : (change.object.metadata.resourceVersion ?? '');
    this.#take(change);
  }

  #take(change: Change): void {
    if (change.type === 'bookmark') return;
    const { metadata } = change.object;
    const key = keyOf(metadata);
    const request = this.#inFlight.get(key);
    if (request) return void request.held.push(change);
    const awaited = this.#ahead.get(key);
    if (!newer(awaited, metadata.resourceVersion)) this.#ahead.delete(key);
    if (!newer(metadata.resourceVersion, awaited ?? this.get(key)?.metadata.resourceVersion)) return;
    this.#set(key, change.type === 'put' ? this.keep(change.object) : undefined, 'change');
  }

  #set(key: string, after: T | undefined, source: Update<T>['source']): void {
    const before = this.get(key);
    if (after) this.#objects.set(key, after);
    else this.#objects.delete(key);
    this.#announce({ key, before, after, source });
  }

  #replace(objects: Map<string, T>, version: string): void {
    const old = this.#objects;
    for (const [key, awaited] of this.#ahead) {
      const written = old.get(key);
      if (!newer(awaited, version)) this.#ahead.delete(key);
      else if (written) objects.set(key, written);
      else objects.delete(key);
    }
    // The reply to a write in flight may be older than this list.
    for (const [key, { done }] of this.#inFlight) void done.then(() => this.#recheck(key));
    const source = this.#synced ? 'change' : 'first-list';
    this.#objects = objects;
    this.#position = version;
    this.#synced = true;
    for (const [key, before] of old) if (!objects.has(key)) this.#announce({ key, before, source });
    for (const [key, after] of objects) this.#announce({ key, before: old.get(key), after, source });
  }

  #recheck(key: string): void {
    this.doubt(key);
    this.read(key).catch(() => undefined); // It stays in doubt, and the next reader asks again.
  }

  #announce(update: Update<T>): void {
    if (isSame(update.before, update.after)) return;
    for (const listener of this.#listeners) listener(update);
  }
}
