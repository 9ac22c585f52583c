import { eventKind } from '../../src/runtime/events.ts';
import { StoreError } from '../../src/runtime/store.ts';

/** What can go wrong between one operator process and the store. */
export class Faults {
  /** The share of writes that conflict, fail, or succeed without the operator hearing of it. */
  errorRate = 0;
  /** How far, in milliseconds, each watch may fall behind. */
  lag = 0;
  /** The process dies just after this many more writes. */
  writesToLive = Infinity;
  #process = { dead: false };

  constructor(random, clock, onSecretWritten) {
    Object.assign(this, { random, clock, onSecretWritten });
  }

  get dead() {
    return this.#process.dead;
  }

  calm() {
    Object.assign(this, { errorRate: 0, lag: 0, writesToLive: Infinity });
  }

  /** The store as a new process sees it. */
  wrap(store) {
    const process = (this.#process = { dead: false });
    const write =
      (verb) =>
      async (kind, ...request) => {
        if (kind === eventKind) return store.create(kind, ...request);
        if (process.dead) throw new StoreError('Unavailable', 'The process is dead.');
        const fault = this.random.chance(this.errorRate) && this.random.pick(['Conflict', 'Unavailable', 'lost reply']);
        if (fault && fault !== 'lost reply') throw new StoreError(fault, 'Injected.');
        if (--this.writesToLive <= 0) [process.dead, this.writesToLive] = [true, Infinity];
        const result = await store[verb](kind, ...request);
        if (kind.kind === 'Secret' && result) this.onSecretWritten(result, verb);
        if (fault || process.dead) throw new StoreError('Unavailable', 'The reply was lost.');
        return result;
      };
    const watch = (kind, selection, version, report, signal) => {
      let [arrival, onTheWay] = [0, 0];
      const late = (change) => {
        if (this.lag === 0 && onTheWay === 0) return report(change);
        arrival = Math.max(arrival, this.clock.now() + this.random.between(0, this.lag));
        onTheWay++;
        this.clock.at(arrival, () => (onTheWay--, signal.aborted || report(change)));
      };
      return store.watch(kind, selection, version, late, signal);
    };
    return { ...store, watch, create: write('create'), patch: write('patch'), delete: write('delete') };
  }
}
