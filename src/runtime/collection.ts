import type { Cache, Update } from './cache.ts';
import { describeRef, groupOf, objectRef, refTo, typed } from './refs.ts';
import type { ApiObject, Identified, ObjectRef } from './refs.ts';
import { Signal } from './signal.ts';
import { keyOf, refOf, StoreError, type Kind } from './store.ts';

export interface ObjectUpdate<T = ApiObject> extends Update<T> {
  ref: ObjectRef;
}

/** The caches of kinds that are handled alike, as one. While a cache is hidden, its objects seem not to exist. */
export class Collection<T extends ApiObject = ApiObject> extends Signal<ObjectUpdate<T>> {
  constructor(
    readonly caches: Cache<T>[],
    private readonly isHidden: (kind: Kind) => boolean = () => false,
  ) {
    super();
    for (const cache of caches)
      cache.onUpdate(
        (update) => isHidden(cache.kind) || this.emit({ ...update, ref: objectRef(cache.kind, refOf(update.key)) }),
      );
  }

  cacheOf(ref: ObjectRef): Cache<T> | undefined {
    return this.caches.find(
      ({ kind }) => kind.kind === ref.kind && groupOf(kind) === ref.group && !this.isHidden(kind),
    );
  }

  get(ref: ObjectRef): T | undefined {
    return this.cacheOf(ref)?.get(keyOf(ref));
  }

  async read(ref: ObjectRef): Promise<T | undefined> {
    await this.cacheOf(ref)?.read(keyOf(ref));
    return this.get(ref);
  }

  /** All of it, from the store. */
  async fetch(ref: ObjectRef): Promise<ApiObject | undefined> {
    const cache = this.cacheOf(ref);
    const object = cache && !cache.refusal ? await cache.fetch(ref) : undefined;
    return cache && object && typed(cache.kind, object);
  }

  values(): T[] {
    return this.caches.flatMap((cache) => (this.isHidden(cache.kind) ? [] : [...cache.values()]));
  }

  /** Returns a look-up from a value to the objects that have it, or to the hidden ones that do. */
  index(valuesOf: (object: T) => string[]): (value: string, hidden?: boolean) => T[] {
    const indexes = this.caches.map((cache) => ({ cache, keysOf: cache.index(valuesOf) }));
    return (value, hidden = false) => {
      const found: (T | undefined)[] = [];
      for (const { cache, keysOf } of indexes)
        if (this.isHidden(cache.kind) === hidden) for (const key of keysOf(value)) found.push(cache.get(key));
      return found.filter((object) => object !== undefined);
    };
  }

  /** For a cache that has just been hidden or shown. */
  announce(cache: Cache<T>): void {
    const side = this.isHidden(cache.kind) ? 'before' : 'after';
    for (const object of cache.values())
      this.emit({ ref: refTo(object), key: keyOf(object.metadata), [side]: object, source: 'change' });
  }

  /** The cache through which to write an object. */
  for(object: Identified): Cache<T> {
    const cache = this.cacheOf(refTo(object));
    if (!cache) throw new StoreError('Conflict', `${describeRef(refTo(object))} is no longer served.`);
    return cache;
  }
}
