import { eventKind } from '../../src/runtime/events.ts';
import { applyPatch, diff } from '../../src/runtime/merge-patch.ts';
import { StoreError, unlessChanged } from '../../src/runtime/store.ts';

/** What can go wrong between one operator process and the store. */
export class Faults {
  /** The share of writes that conflict, fail, or succeed without the operator hearing of it. */
  errorRate = 0;
  /** How far, in milliseconds, each watch may fall behind. */
  lag = 0;
  /** The process dies just after this many more writes. */
  writesToLive = Infinity;
  /** An admission controller: given the object that would be stored, it throws, or changes it. */
  admit = undefined;
  #process = { dead: false };

  /** `onWritten` hears of each Secret and ConfigMap that is stored, as it was before and as it was sent. */
  constructor(random, clock, peek, onWritten) {
    Object.assign(this, { random, clock, peek, onWritten });
  }

  get dead() {
    return this.#process.dead;
  }

  kill() {
    this.#process.dead = true;
  }

  calm() {
    Object.assign(this, { errorRate: 0, lag: 0, writesToLive: Infinity });
  }

  async #send(store, verb, kind, [target, patch, ...rest]) {
    if (!['Secret', 'ConfigMap'].includes(kind.kind)) return store[verb](kind, target, patch, ...rest);
    const before = this.peek(kind, target.metadata ?? target);
    const sent = {
      create: () => applyPatch({}, target),
      patch: () => applyPatch(before, patch),
      delete: () => undefined,
    }[verb]();
    const admitted = (sent && (before || verb === 'create') && this.admit?.(sent, before)) || sent;
    const changed =
      verb === 'patch' && admitted !== sent
        ? unlessChanged({ metadata: patch.metadata }, diff(before, admitted) ?? {})
        : patch;
    const storing = store[verb](kind, verb === 'create' ? admitted : target, changed);
    // The store has it by now, and the operator's next step must not come before the judge's.
    if (this.peek(kind, target.metadata ?? target) !== before)
      this.onWritten(kind.kind, before, sent, admitted !== sent);
    return storing;
  }

  /** The store as a new process sees it. */
  wrap(store) {
    const process = (this.#process = { dead: false });
    const write =
      (verb) =>
      async (kind, ...request) => {
        if (kind === eventKind) return store[verb](kind, ...request);
        if (process.dead) throw new StoreError('Unavailable', 'The process is dead.');
        const fault = this.random.chance(this.errorRate) && this.random.pick(['Conflict', 'Unavailable', 'lost reply']);
        if (fault && fault !== 'lost reply') throw new StoreError(fault, 'Injected.');
        if (--this.writesToLive <= 0) [process.dead, this.writesToLive] = [true, Infinity];
        const result = await this.#send(store, verb, kind, request);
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
