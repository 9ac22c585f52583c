import type { Cancel, Clock } from './clock.ts';
import type { Log } from './log.ts';
import { Signal } from './signal.ts';
import type { Stepped, Time } from './time.ts';

/** A time daemon slews by less. */
const smallestStep = 2_000;
const doubtFor = 10 * 60_000;

/** Compares the wall clock with the steady one. It tells of each step, and of the end of the doubt. */
export class ClockSteps extends Signal {
  #offset: number;
  #stepped: Stepped | undefined;
  #cancelEnd: Cancel | undefined;

  constructor(
    private readonly wall: Clock,
    private readonly steady: Clock,
    private readonly log: Log,
  ) {
    super();
    this.#offset = wall.now() - steady.now();
  }

  stop(): void {
    this.#cancelEnd?.();
  }

  /** Whoever acts on the time reads it here, so that no step comes between the reading and the check. */
  read(): Time {
    const [before, now, after] = [this.steady.now(), this.wall.now(), this.steady.now()];
    const [step, last] = [now - after - this.#offset, this.#stepped];
    // A process that was stopped between the readings has measured nothing.
    if (after - before > smallestStep / 2) return this.read();
    this.#offset += step;
    if (Math.abs(step) >= smallestStep) {
      const readings = [now, Math.round(now - step), ...(last ? [last.earliest, last.latest] : [])];
      this.#stepped = { earliest: Math.min(...readings), latest: Math.max(...readings), until: now + doubtFor };
      this.stop();
      this.#cancelEnd = this.wall.at(now + doubtFor, () => this.read());
      const by = `${Math.round(Math.abs(step) / 1000)} s ${step > 0 ? 'ahead' : 'back'}`;
      this.log.warn(`The clock stepped ${by}. For ten minutes, no root is retired and no CA's key is dropped.`);
    } else if (last && now >= last.until) this.#stepped = undefined;
    if (this.#stepped !== last) this.emit();
    return { now, stepped: this.#stepped };
  }
}
