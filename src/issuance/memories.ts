/** Stores what issuers remember. If that is refused, it is kept here and tried again, since renewals must not wait for it. */
import { annotations } from '../api/annotations.ts';
import { warning, type Diagnostic } from '../api/reasons.ts';
import { hour, second } from '../api/time.ts';
import type { ClusterContext } from '../cluster/cluster.ts';
import { memoryOf, readRootMemory, type RootMemory } from '../core/ca/memory.ts';
import { stableJson } from '../core/secret/record.ts';
import { doubling } from '../runtime/clock.ts';
import { RefMap, refTo, type ApiObject } from '../runtime/refs.ts';
import { failedWith } from '../runtime/store.ts';

interface Unsaved {
  text: string;
  uid?: string;
  fault: Diagnostic & { until: number };
  failures: number;
}

export class Memories {
  readonly #unsaved = new RefMap<Unsaved>();

  constructor(private readonly context: ClusterContext) {}

  read(issuer: ApiObject): RootMemory | undefined {
    const unsaved = this.#of(issuer);
    return unsaved ? readRootMemory(unsaved.text) : memoryOf(issuer);
  }

  /** Why the annotation is not current, and when it is tried again. */
  faultOf(issuer: ApiObject): Diagnostic | undefined {
    return this.#of(issuer)?.fault;
  }

  isDue(issuer: ApiObject, memory: RootMemory, now: number): boolean {
    const [text, unsaved] = [stableJson(memory), this.#of(issuer)];
    if (text !== issuer.metadata.annotations?.[annotations.roots])
      return text !== unsaved?.text || now >= unsaved.fault.until;
    this.#unsaved.delete(refTo(issuer));
    return false;
  }

  async store(issuer: ApiObject, memory: RootMemory): Promise<void> {
    const { cluster, events, clock } = this.context;
    const [text, before] = [stableJson(memory), this.read(issuer)];
    try {
      await cluster.issuers.for(issuer).patch(issuer, { metadata: { annotations: { [annotations.roots]: text } } });
      this.#unsaved.delete(refTo(issuer));
    } catch (error) {
      if (!failedWith(error, 'Refused')) throw error;
      const failures = (this.#of(issuer)?.failures ?? 0) + 1;
      const message = `Cannot write the annotation ${annotations.roots}, so a restart would forget its earlier roots: ${error.message}`;
      const until = clock.now() + doubling(failures, second, hour);
      this.#unsaved.set(refTo(issuer), {
        text,
        uid: issuer.metadata.uid,
        failures,
        fault: { ...warning('WriteFailed', message), until },
      });
    }
    if (memory.since === undefined || memory.since <= (before?.since ?? -Infinity)) return;
    const message = 'The CA has a new root. Every Secret below gets it first, and a new certificate after that.';
    events.record(issuer, { reason: 'CAReplaced', message });
  }

  #of(issuer: ApiObject): Unsaved | undefined {
    const unsaved = this.#unsaved.get(refTo(issuer));
    return unsaved?.uid === issuer.metadata.uid ? unsaved : undefined;
  }
}
