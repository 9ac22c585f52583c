import type { Clock } from '../runtime/clock.ts';
import type { Events } from '../runtime/events.ts';
import type { Queue } from '../runtime/queue.ts';
import type { Objects } from './objects.ts';
import type { Signers } from './signers.ts';
import type { Trust } from './trust.ts';

/** What every controller is given. */
export interface Context {
  /** Aborts when the operator stops. */
  signal: AbortSignal;
  clock: Clock;
  queue: Queue;
  events: Events;
  objects: Objects;
  trust: Trust;
  signers: Signers;
}
