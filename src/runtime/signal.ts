export interface Source<Event> {
  onUpdate(listener: (event: Event) => void): void;
}

/** Tells its listeners at once, in the order in which they came. */
export class Signal<Event = void> implements Source<Event> {
  readonly #listeners: ((event: Event) => void)[] = [];

  onUpdate(listener: (event: Event) => void): void {
    this.#listeners.push(listener);
  }

  emit(event: Event): void {
    for (const listener of this.#listeners) listener(event);
  }
}
