import type { Log } from './log.ts';
import { Signal } from './signal.ts';

/**
 * After etcd is restored, a watch that carries on from a later version hears of nothing, and no error says so. When one
 * cache sees versions go back, all of them list again. This tells of that, with a promise of its end.
 */
export class Rewinds extends Signal<Promise<unknown>> {
  readonly #relists: (() => Promise<void>)[] = [];
  #underWay = false;

  constructor(private readonly log: Log) {
    super();
  }

  add(relist: () => Promise<void>): void {
    this.#relists.push(relist);
  }

  notice(what: string, from: string, to: string): void {
    if (this.#underWay) return;
    this.#underWay = true;
    const cause = `The resource version of ${what} went back from ${from} to ${to}, as after a restore of etcd.`;
    const cure = 'Repeat any "rotate --compromised" or "revoke" that came after the backup.';
    this.log.warn(`${cause} Listing everything again. ${cure}`);
    this.emit(Promise.all(this.#relists.map((relist) => relist())).finally(() => (this.#underWay = false)));
  }
}
