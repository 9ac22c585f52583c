/**
 * The contract between the runtime and a controller. Read this file first.
 *
 * A controller is handed a reference to an object, never an event: it reads the world as it is now, moves it
 * toward what was declared, and says when to come back.
 */
import type { ObjectRef } from './refs.ts';

/** Every run ends with a wall-clock time to wake at, or the reason why no time matters. There is no third answer. */
export type Next = { wakeAt: number } | { idle: 'deleted' | 'expired-with-renewal-disabled' | 'needs-a-change' };

export interface Controller {
  /** Never runs twice at once for one object. If it throws, it runs again with backoff until it gives an answer. */
  reconcile(ref: ObjectRef, priority: Priority): Promise<Next>;
  /** Slow work names a lane with its own limit, so that it cannot hold the workers that everything else shares. */
  lane?(ref: ObjectRef): Lane | undefined;
}

export interface Lane {
  name: string;
  workers: number;
  /** Bulk work waits until this many workers are free. Runs that keep in step cost less, here and in the store. */
  together?: number;
  /** Workers beyond the limit, for other namespaces while one holds most of the rest. */
  spare?: number;
  /** Its work waits for our own processors, so a backlog goes before what is optional, such as events. */
  computes?: boolean;
}

/** What a person just changed, then what the clock made due, then first lists and fan-outs. */
export const priorities = ['live', 'due', 'bulk'] as const;
export type Priority = (typeof priorities)[number];
