import { priorities, type Priority } from './reconcile.ts';

export interface Waiting {
  /** Its namespace. */
  readonly tenant: string;
}

/** Every so many turns, one goes to another tenant's work of a lower priority. */
const yieldEvery = 4;

/** The jobs that wait for one lane. The most urgent goes first, and tenants take turns, so that none can starve another. */
export class Lines<Job extends Waiting> {
  /** The tenant whose turn it is comes first. */
  readonly #lines: Record<Priority, Map<string, Set<Job>>> = { live: new Map(), due: new Map(), bulk: new Map() };
  readonly sizes: Record<Priority, number> = { live: 0, due: 0, bulk: 0 };
  #turns = 0;

  get size(): number {
    return this.sizes.live + this.sizes.due + this.sizes.bulk;
  }

  add(job: Job, priority: Priority): void {
    const line = this.#lines[priority];
    line.set(job.tenant, (line.get(job.tenant) ?? new Set<Job>()).add(job));
    this.sizes[priority]++;
  }

  delete(job: Job, priority: Priority): void {
    const jobs = this.#lines[priority].get(job.tenant);
    if (jobs?.delete(job)) this.sizes[priority]--;
    if (jobs?.size === 0) this.#lines[priority].delete(job.tenant);
  }

  /** The first job of a tenant that `admits` lets in, from no line below `lowest` unless it is that line's turn. */
  next(lowest: Priority, admits: (tenant: string) => boolean = () => true): Job | undefined {
    const first = (priority: Priority, except?: string): { job: Job; priority: Priority } | undefined => {
      for (const [tenant, jobs] of this.#lines[priority])
        if (tenant !== except && admits(tenant)) for (const job of jobs) return { job, priority };
      return undefined;
    };
    for (const [rank, priority] of priorities.slice(0, priorities.indexOf(lowest) + 1).entries()) {
      const head = first(priority);
      if (!head) continue;
      const others = priorities.slice(rank + 1).flatMap((lower) => first(lower, head.job.tenant) ?? []);
      const yields = others.length > 0 && ++this.#turns % yieldEvery === 0;
      const chosen = (yields && others[(this.#turns / yieldEvery) % others.length]) || head;
      this.#toTheBack(chosen.job.tenant, chosen.priority);
      return chosen.job;
    }
    return undefined;
  }

  #toTheBack(tenant: string, priority: Priority): void {
    const line = this.#lines[priority];
    const jobs = line.get(tenant);
    if (jobs && line.size > 1 && line.delete(tenant)) line.set(tenant, jobs);
  }
}
