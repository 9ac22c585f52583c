import type { Clock } from './clock.ts';
import type { Log } from './log.ts';
import { measure } from './measures.ts';
import { shortened } from './messages.ts';
import type { Queue } from './queue.ts';
import { describeRef, refTo, type Identified } from './refs.ts';
import type { Kind, Resource, Store } from './store.ts';

export const eventKind: Kind = { apiVersion: 'v1', kind: 'Event', plural: 'events', namespaced: true };

export interface EventText {
  reason: string;
  message: string;
  warning?: boolean;
}

const mostWaiting = 200;

/** Logs what happens, and sends it as a Kubernetes event when no real work waits. An event can be lost; a log line not. */
export class Events {
  readonly #waiting: Resource[] = [];
  #sending: Promise<void> | undefined;
  #count = 0;

  constructor(
    private readonly context: { store: Store; clock: Clock; log: Log; queue: Queue },
    private readonly component: string,
    private readonly describe = describeRef,
  ) {}

  log(object: Identified, { reason, message, warning }: EventText): void {
    this.context.log[warning ? 'warn' : 'info'](`${this.describe(refTo(object))}: ${reason}: ${message}`);
    if (warning) measure('warned', { kind: object.kind, reason });
  }

  eventOf({ apiVersion, kind, metadata }: Identified, { reason, message, warning }: EventText): Resource {
    const { clock } = this.context;
    const { namespace, name, uid } = metadata;
    const time = new Date(clock.now()).toISOString().replace(/\.\d+/, '');
    const suffix = `${clock.now().toString(16)}${(this.#count++).toString(16)}`;
    return {
      metadata: { name: `${name.slice(0, 200).replace(/[.-]+$/, '')}.${suffix}`, namespace: namespace ?? 'default' },
      involvedObject: { apiVersion, kind, name, namespace, uid },
      type: warning ? 'Warning' : 'Normal',
      reason,
      // The API server limits the length only of events that have an `eventTime`.
      message: shortened(message, 1024),
      source: { component: this.component },
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
  }

  record(object: Identified, text: EventText): void {
    this.log(object, text);
    this.#waiting.push(this.eventOf(object, text));
    const isNormal = ({ type }: Resource): boolean => type === 'Normal';
    if (this.#waiting.length > mostWaiting) this.#waiting.splice(Math.max(this.#waiting.findIndex(isNormal), 0), 1);
    this.#sending ??= this.#send();
  }

  /** Resolves when nothing waits to be sent. */
  async flush(): Promise<void> {
    await this.#sending;
  }

  async #send(): Promise<void> {
    const { store, queue } = this.context;
    do {
      if (queue.behind) await queue.idle();
      const event = this.#waiting.shift();
      await (event && store.create(eventKind, event).catch(() => undefined));
    } while (this.#waiting.length > 0);
    this.#sending = undefined;
  }
}
