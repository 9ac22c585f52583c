const none: ReadonlySet<never> = new Set();

/** From a value to the keys of the objects that have it. */
export class IndexMap<Key = string> {
  readonly #keys = new Map<string, Set<Key>>();

  get(value: string): ReadonlySet<Key> {
    return this.#keys.get(value) ?? none;
  }

  add(value: string, key: Key): void {
    this.#keys.set(value, (this.#keys.get(value) ?? new Set<Key>()).add(key));
  }

  remove(value: string, key: Key): void {
    const keys = this.#keys.get(value);
    if (keys?.delete(key) && keys.size === 0) this.#keys.delete(value);
  }
}
