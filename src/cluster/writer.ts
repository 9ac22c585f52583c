/** Every write to a Secret or a ConfigMap passes through here. Each fails unless the object is still as it was read. */
import type { Diagnostic } from '../api/reasons.ts';
import type { Secret } from '../core/secret/current.ts';
import type { Target, TargetType } from '../core/secret/targets.ts';
import type { Cache } from '../runtime/cache.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Events } from '../runtime/events.ts';
import { diff } from '../runtime/merge-patch.ts';
import type { Identified } from '../runtime/refs.ts';
import { keyOf, type Fields, type Resource } from '../runtime/store.ts';
import { Contention } from './contention.ts';
import type { Secrets } from './secrets.ts';

export class Writer {
  readonly contention = new Contention();

  constructor(
    private readonly secrets: Secrets,
    private readonly configMaps: Cache<Target>,
    private readonly context: { clock: Clock; events: Events },
  ) {}

  write(before: Secret | undefined, after: Secret): Promise<void> {
    return before ? this.patch('secret', before, diff(before, after) ?? {}) : this.create('secret', after);
  }

  /** A write by the Secret's holder, which gets an event that says why. */
  async writeFor(holder: Identified, before: Secret | undefined, after: Secret, why: Diagnostic): Promise<void> {
    await this.write(before, after);
    this.contention.wrote(keyOf(after.metadata), why, this.context.clock.now());
    this.context.events.record(holder, why);
  }

  create(type: TargetType, object: Resource): Promise<void> {
    return this.#change(type, object, (cache) => cache.create(object));
  }

  /** For a writer that does not hold the values which it replaces. */
  patch(type: TargetType, before: Resource, patch: Fields): Promise<void> {
    return this.#change(type, before, (cache) => cache.patch(before, patch));
  }

  delete(type: TargetType, object: Resource): Promise<void> {
    return this.#change(type, object, (cache) => cache.delete(object));
  }

  #change(type: TargetType, { metadata }: Resource, job: (cache: Cache<Resource>) => Promise<void>): Promise<void> {
    return type === 'secret' ? this.secrets.change(keyOf(metadata), job) : job(this.configMaps);
  }
}
