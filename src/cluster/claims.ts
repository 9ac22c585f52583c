import type { Rival } from '../core/secret/claim.ts';
import { declarationChanged, versionsIn } from '../runtime/cache.ts';
import type { Collection } from '../runtime/collection.ts';
import type { ApiObject } from '../runtime/refs.ts';
import { Signal } from '../runtime/signal.ts';

/** Who names which Secret. Each feature that writes Secrets adds its kind. It tells of a Secret whose claims may have changed. */
export class Claims extends Signal<string> {
  readonly #sources: ((secretKey: string) => Rival[])[] = [];

  add(rivalsFor: (secretKey: string) => Rival[]): void {
    this.#sources.push(rivalsFor);
  }

  rivalsFor(secretKey: string): Rival[] {
    return this.#sources.flatMap((source) => source(secretKey));
  }

  /** Returns a look-up from the key of a Secret to the objects that name it. */
  index<T extends ApiObject>(
    objects: Collection<T>,
    keysOf: (object: T) => string[],
  ): ReturnType<Collection<T>['index']> {
    objects.onUpdate((update) => {
      if (update.source === 'first-list' || !declarationChanged(update)) return;
      for (const key of new Set(versionsIn(update).flatMap(keysOf))) this.emit(key);
    });
    return objects.index(keysOf);
  }
}
