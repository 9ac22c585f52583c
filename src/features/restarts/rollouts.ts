import { warning } from '../../api/reasons.ts';
import { RefMap, refTo, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import type { Context } from '../feature.ts';
import { isNews, type Uses } from './seen.ts';
import { rolloutOf } from './workload.ts';

/** Follows each roll to its end: what a workload's Pods are known to have, and whether someone has to step in. */

interface Followed {
  /** What all of its Pods had when a rollout was last complete. Absent if this process has not seen one. */
  running?: Uses;
  /** Set until the rollout is complete. */
  pending?: { progress: string; since: number };
}

export class Rollouts {
  readonly #followed = new RefMap<Followed>();

  constructor(
    private readonly context: Pick<Context, 'clock' | 'standing'>,
    private readonly timeout: number,
  ) {}

  has(ref: ObjectRef): boolean {
    return this.#followed.get(ref) !== undefined;
  }

  isPending(ref: ObjectRef): boolean {
    return this.#followed.get(ref)?.pending !== undefined;
  }

  hasRoot(ref: ObjectRef, use: string, root: string): boolean {
    return this.#followed.get(ref)?.running?.[use]?.roots?.includes(root) ?? false;
  }

  forget(ref: ObjectRef): void {
    this.#followed.delete(ref);
    this.context.standing.end(ref, 'rollout');
  }

  /** `template` is what a Pod has that was made since the last roll. Returns when to look again. */
  look(workload: ApiObject, template: Uses, rolledAt: number | undefined): number | undefined {
    const { clock, standing } = this.context;
    const [ref, now] = [refTo(workload), clock.now()];
    const { running, pending: last } = this.#followed.get(ref) ?? {};
    const { complete, hasOldPods, needs, progress } = rolloutOf(workload);
    const isNewer = !running || Object.entries(template).some(([use, loaded]) => isNews(running[use], loaded));
    if (complete || rolledAt === undefined || !isNewer) {
      this.#followed.set(ref, { running: template });
      return void standing.end(ref, 'rollout');
    }
    const pending = last?.progress === progress ? last : { progress, since: now };
    this.#followed.set(ref, { running, pending });
    const stuckAt = pending.since + this.timeout;
    const stuck = `Its rollout for a new certificate or root stands still, with ${progress} Pods replaced. Check its Pods.`;
    let why = now >= stuckAt ? warning('RolloutStuck', stuck) : undefined;
    if (needs) why = warning('RestartNeeded', `It has a new certificate or root. ${needs}`);
    standing.set(workload, 'rollout', hasOldPods ? why : undefined);
    return why ? undefined : stuckAt;
  }
}
