/**
 * Every write to a Secret or a ConfigMap passes through here, and so through the guard. Each fails unless the object is
 * still as it was read.
 */
import type { Diagnostic } from '../api/reasons.ts';
import { guard, type Guard } from '../core/guard/guard.ts';
import type { Intent, Proposal } from '../core/guard/proposal.ts';
import type { Secret } from '../core/secret/current.ts';
import { targetKinds, type Target, type TargetType } from '../core/secret/targets.ts';
import { Altered } from '../runtime/altered.ts';
import type { Cache } from '../runtime/cache.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Events } from '../runtime/events.ts';
import { applyPatch, diff } from '../runtime/merge-patch.ts';
import type { Identified } from '../runtime/refs.ts';
import { keyOf, StoreError, type Fields, type Resource } from '../runtime/store.ts';
import { Contention } from './contention.ts';
import type { Secrets } from './secrets.ts';

/** The guard's, as an error. */
export class Refusal extends StoreError {
  constructor(readonly diagnostic: Diagnostic) {
    super('Refused', diagnostic.message);
  }
}

const state: Intent = { for: 'state' };

export class Writer {
  readonly contention = new Contention();
  /** For asking ahead, and for roots that are written elsewhere. */
  readonly guard: Guard;

  constructor(
    private readonly secrets: Secrets,
    private readonly configMaps: Cache<Target>,
    private readonly context: { clock: Clock; events: Events; guard?: Guard },
  ) {
    this.guard = context.guard ?? guard;
  }

  async write(before: Secret | undefined, after: Secret, intent = state): Promise<void> {
    await this.#change('secret', after, { before, after, intent }, (cache) =>
      before ? cache.patch(before, diff(before, after) ?? {}) : cache.create(after),
    );
  }

  /** A write by the Secret's holder, which gets an event that says why. */
  async writeFor(
    holder: Identified,
    before: Secret | undefined,
    after: Secret,
    why: Diagnostic,
    intent = state,
  ): Promise<void> {
    const altered = await this.write(before, after, intent).catch((error: unknown) => {
      if (error instanceof Altered) return error;
      throw error;
    });
    this.contention.wrote(keyOf(after.metadata), why, this.context.clock.now());
    this.context.events.record(holder, why);
    if (altered) throw altered;
  }

  create(type: TargetType, after: Resource, intent = state): Promise<void> {
    return this.#change(type, after, { after, intent }, (cache) => cache.create(after));
  }

  /** For a writer that does not hold the values which it replaces. */
  patch(type: TargetType, before: Resource, patch: Fields, intent = state): Promise<void> {
    const after = applyPatch(before, patch) as Resource;
    return this.#change(type, before, { before, after, intent }, (cache) => cache.patch(before, patch));
  }

  delete(type: TargetType, before: Resource, intent = state): Promise<void> {
    return this.#change(type, before, { before, after: null, intent }, (cache) => cache.delete(before));
  }

  async #change(
    type: TargetType,
    { metadata }: Resource,
    write: Omit<Proposal, 'name' | 'type'>,
    job: (cache: Cache<Resource>) => Promise<unknown>,
  ): Promise<void> {
    const refusal = this.guard({ ...write, type, name: `${targetKinds[type].kind} ${metadata.name}` });
    if (refusal) throw new Refusal(refusal);
    await (type === 'secret' ? this.secrets.change(keyOf(metadata), job) : job(this.configMaps));
  }
}
