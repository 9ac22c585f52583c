import type { Cancel, Clock } from './clock.ts';
import { Events, eventKind, type EventText } from './events.ts';
import { refId, refTo, type Identified, type ObjectRef } from './refs.ts';
import { failedWith, keyOf, listAll, unlessGone, type Ref, type Store } from './store.ts';

/**
 * Warnings that last, for objects whose status is not ours to write. Each is an event that bears a label for as long as
 * it holds, so whoever may read events can list them.
 */

export const standingLabel = 'perennial.dev/standing';
/** An API server forgets an event after an hour. */
export const refreshEvery = 5 * 60_000;
const retryAfter = 30_000;

export interface StandingWarning extends EventText {
  object: Identified;
}

interface Entry {
  wanted?: StandingWarning;
  stored?: { event: Ref; says: string };
}

const saying = (text: EventText | undefined): string => (text ? `${text.reason} ${text.message}` : '');
const withoutLabel = { metadata: { labels: { [standingLabel]: null } } };

export class Standing {
  readonly #entries = new Map<string, Entry>();
  readonly #dirty = new Set<string>();
  #sending: Promise<void> | undefined;
  #timer: { at: number; cancel: Cancel } | undefined;
  #stopped = false;

  constructor(
    private readonly context: { store: Store; steady: Clock },
    private readonly events: Events,
  ) {}

  get all(): StandingWarning[] {
    return [...this.#entries.values()].flatMap(({ wanted }) => wanted ?? []);
  }

  /** An object has one for each `topic`. It is logged when it begins or changes. */
  raise(object: Identified, topic: string, text: EventText): void {
    const id = `${topic} ${refId(refTo(object))}`;
    const entry = this.#entries.get(id) ?? {};
    if (saying(entry.wanted) === saying(text)) return;
    const { apiVersion, kind, metadata } = object;
    const { name, namespace, uid } = metadata;
    entry.wanted = { ...text, warning: true, object: { apiVersion, kind, metadata: { name, namespace, uid } } };
    this.#entries.set(id, entry);
    this.events.log(object, entry.wanted);
    this.#send([id]);
  }

  end(ref: ObjectRef, topic: string): void {
    if (this.#entries.size === 0) return;
    const id = `${topic} ${refId(ref)}`;
    const entry = this.#entries.get(id);
    if (!entry?.wanted) return;
    entry.wanted = undefined;
    this.#send([id]);
  }

  set(object: Identified, topic: string, text: EventText | undefined): void {
    if (text) this.raise(object, topic, text);
    else this.end(refTo(object), topic);
  }

  /** Ends those of earlier processes. Whatever still holds has been raised again by now. */
  async sweep(namespace: string | undefined): Promise<void> {
    const { store } = this.context;
    const found: Ref[] = [];
    const selection = { namespace, label: { key: standingLabel, present: true }, metadataOnly: true };
    await listAll(store, eventKind, selection, ({ metadata }) => found.push(metadata));
    await this.flush();
    const ours = new Set([...this.#entries.values()].map(({ stored }) => stored && keyOf(stored.event)));
    for (const event of found)
      if (!ours.has(keyOf(event))) await store.patch(eventKind, event, withoutLabel).catch(unlessGone);
  }

  async flush(): Promise<void> {
    await this.#sending;
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#timer?.cancel();
    await this.flush();
  }

  #send(ids: Iterable<string>): void {
    for (const id of ids) this.#dirty.add(id);
    this.#sending ??= this.#drain();
  }

  async #drain(): Promise<void> {
    await Promise.resolve();
    let pause = refreshEvery;
    for (const id of this.#dirty) {
      this.#dirty.delete(id);
      await this.#store(id).catch((error: unknown) => {
        if (!failedWith(error, 'Refused', 'NamespaceTerminating', 'NotFound')) pause = retryAfter;
      });
    }
    this.#sending = undefined;
    const { steady } = this.context;
    const at = this.#entries.size > 0 ? steady.now() + pause : Infinity;
    if (this.#stopped || (this.#timer && this.#timer.at <= at && at < Infinity)) return;
    this.#timer?.cancel();
    const again = (): void => ((this.#timer = undefined), this.#send(this.#entries.keys()));
    this.#timer = at < Infinity ? { at, cancel: steady.at(at, again) } : undefined;
  }

  async #store(id: string): Promise<void> {
    const { store } = this.context;
    const entry = this.#entries.get(id) ?? {};
    const { wanted, stored } = entry;
    const event = wanted && this.events.eventOf(wanted.object, wanted);
    if (stored) {
      const holds = stored.says === saying(wanted);
      const patch = holds ? { lastTimestamp: event?.lastTimestamp } : withoutLabel;
      // With no right to patch, a new one takes its place, and the old one ages out.
      const patched = await store.patch(eventKind, stored.event, patch).catch((error: unknown) => {
        if (!failedWith(error, 'NotFound', 'Refused')) throw error;
      });
      if (patched && holds) return;
      entry.stored = undefined;
    }
    if (event) {
      await store.create(eventKind, { ...event, metadata: { ...event.metadata, labels: { [standingLabel]: 'true' } } });
      entry.stored = { event: event.metadata, says: saying(wanted) };
    } else if (!entry.wanted) this.#entries.delete(id);
  }
}
