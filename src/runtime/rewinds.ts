import type { Log } from './log.ts';
import { Signal } from './signal.ts';

/** Each resolves when its cache can be believed again, or is not worth waiting for. */
export interface Rewindable {
  relist(): Promise<void>;
  /** If it has lost the store, it asks again now. */
  reconnect(): Promise<void>;
}

/**
 * After etcd is restored, a watch that carries on from a later version hears of nothing, and no error says so. When one
 * cache sees versions go back, all of them list again. This tells of each time that they are in doubt, with a promise of
 * its end.
 */
export class Rewinds extends Signal<Promise<unknown>> {
  readonly #caches: Rewindable[] = [];
  #underWay = false;

  constructor(private readonly log: Log) {
    super();
  }

  add(cache: Rewindable): void {
    this.#caches.push(cache);
  }

  notice(what: string, from: string, to: string): void {
    if (this.#underWay) return;
    this.#underWay = true;
    const cause = `The resource version of ${what} went back from ${from} to ${to}, as after a restore of etcd.`;
    const cure = 'Repeat any "rotate --compromised" or "revoke" that came after the backup.';
    this.log.warn(`${cause} Listing everything again. ${cure}`);
    this.emit(Promise.all(this.#caches.map((cache) => cache.relist())).finally(() => (this.#underWay = false)));
  }

  /** The store is back. News from one cache must not be acted on with what another knew before. */
  reconnected(): void {
    this.emit(Promise.all(this.#caches.map((cache) => cache.reconnect())));
  }
}
