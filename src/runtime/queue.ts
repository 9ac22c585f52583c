import { doubling, type Cancel, type Clock } from './clock.ts';
import { messageOf, type Log } from './log.ts';
import { measure } from './measures.ts';
import { priorities, type Controller, type Lane, type Priority } from './reconcile.ts';
import { describeRef, RefMap, type ObjectRef } from './refs.ts';
import { Signal } from './signal.ts';
import { failedWith } from './store.ts';

interface Job {
  readonly controller: Controller;
  readonly ref: ObjectRef;
  /** Set while the job waits for a worker, or must run again after the run in progress. */
  priority?: Priority;
  line?: Set<Job>;
  running: boolean;
  failures: number;
  cancelWake?: Cancel;
  /** When it began to wait or to run, by the steady clock. */
  since: number;
}

interface Pool {
  readonly lane: Lane;
  free: number;
  readonly lines: Record<Priority, Set<Job>>;
}

export const sharedLane: Lane = { name: 'shared', workers: 32, together: 16, computes: true };
const promptRetries = 5;
/** Every request has a time limit, so no run takes this long. */
const stuckAfter = 10 * 60_000;
/** An urgent run needs many turns of the event loop for its requests, so bulk work keeps each turn short. */
const bulkStartsPerTurn = 16;

const laneOf = ({ controller, ref }: Job): Lane => controller.lane?.(ref) ?? sharedLane;

/** Runs controllers: one run at a time for an object, the most urgent first, and again when the clock says so. */
export class Queue {
  readonly #jobs = new Map<Controller, RefMap<Job>>();
  readonly #pools = new Map<string, Pool>();
  /** Tells of the object of each run that has ended. */
  readonly ran = new Signal<ObjectRef>();
  #open = false;
  #running = 0;
  #waiting = 0;
  #dispatching = false;
  #onIdle: (() => void)[] = [];

  constructor(
    private readonly clock: Clock,
    private readonly log: Log,
    private readonly steady: () => number = () => performance.now(),
  ) {}

  get open(): boolean {
    return this.#open;
  }

  depth(priority: Priority): number {
    return [...this.#pools.values()].reduce((sum, { lines }) => sum + lines[priority].size, 0);
  }

  /** The runs that hang. */
  get stuck(): string[] {
    const hangs = ({ running, since }: Job): boolean => running && this.steady() - since > stuckAfter;
    return this.#all()
      .filter(hangs)
      .map(({ ref }) => `The work on ${describeRef(ref)} does not end.`);
  }

  /** Whether work that no server holds up is waiting for a worker. */
  get behind(): boolean {
    for (const { lane, lines } of this.#pools.values())
      if (lane.computes && priorities.some((priority) => lines[priority].size > 0)) return true;
    return false;
  }

  /** How many jobs threw on their last run. */
  get failing(): number {
    return this.#all().filter((job) => job.failures > 0).length;
  }

  #all(): Job[] {
    return [...this.#jobs.values()].flatMap((jobs) => [...jobs].map(([, job]) => job));
  }

  add(controller: Controller, ref: ObjectRef, priority: Priority): void {
    const jobs = this.#jobs.get(controller) ?? new RefMap<Job>();
    const job = jobs.get(ref) ?? jobs.set(ref, { controller, ref, running: false, failures: 0, since: 0 });
    this.#jobs.set(controller, jobs);
    if (job.priority && priorities.indexOf(job.priority) <= priorities.indexOf(priority)) return;
    job.priority = priority;
    if (!job.running) this.#line(job, priority);
  }

  /** Jobs can be added before this, but nothing runs. */
  start(): void {
    this.#open = true;
    this.#dispatchSoon();
  }

  /** Starts nothing more, and resolves when the runs in progress have ended. */
  async stop(): Promise<void> {
    this.#open = false;
    await this.idle();
    for (const job of this.#all()) job.cancelWake?.();
  }

  /** Resolves when all that is left waits for a time or a change. */
  idle(): Promise<void> {
    return this.#idle ? Promise.resolve() : new Promise((resolve) => this.#onIdle.push(resolve));
  }

  get #idle(): boolean {
    return this.#running === 0 && (this.#waiting === 0 || !this.#open);
  }

  #line(job: Job, priority: Priority): void {
    const lane = laneOf(job);
    let pool = this.#pools.get(lane.name);
    if (!pool) {
      pool = { lane, free: lane.workers, lines: { live: new Set(), due: new Set(), bulk: new Set() } };
      this.#pools.set(lane.name, pool);
    }
    if (!job.line?.delete(job)) {
      this.#waiting++;
      job.since = this.steady();
    }
    job.line = pool.lines[priority].add(job);
    this.#dispatchSoon();
  }

  // A turn of the event loop between runs lets watches, timers and signals in, even if no run waits for I/O.
  #dispatchSoon(): void {
    if (this.#dispatching) return;
    this.#dispatching = true;
    setImmediate(() => {
      this.#dispatching = false;
      if (this.#open) for (const pool of this.#pools.values()) this.#dispatch(pool);
      if (this.#idle) for (const resolve of this.#onIdle.splice(0)) resolve();
    });
  }

  #dispatch(pool: Pool): void {
    let bulkStarts = 0;
    for (const priority of priorities) {
      if (priority === 'bulk' && pool.free < (pool.lane.together ?? 0)) return;
      for (const job of pool.lines[priority]) {
        if (pool.free === 0) return;
        if (priority === 'bulk' && bulkStarts++ === bulkStartsPerTurn) return this.#dispatchSoon();
        // What decides the lane may have arrived while the job waited.
        if (laneOf(job).name === pool.lane.name) void this.#run(job, pool, priority);
        else this.#line(job, priority);
      }
    }
    if (pool.free === pool.lane.workers) this.#pools.delete(pool.lane.name);
  }

  async #run(job: Job, pool: Pool, priority: Priority): Promise<void> {
    job.line?.delete(job);
    job.cancelWake?.();
    const since = this.steady();
    measure('dequeued', { priority, seconds: (since - job.since) / 1000 });
    Object.assign(job, { line: undefined, priority: undefined, cancelWake: undefined, running: true, since });
    pool.free--;
    this.#waiting--;
    this.#running++;
    const wakeAt = await this.#reconcile(job, priority);
    job.running = false;
    pool.free++;
    this.#running--;
    this.ran.emit(job.ref);
    if (job.priority) this.#line(job, job.priority);
    else if (wakeAt === undefined) this.#jobs.get(job.controller)?.delete(job.ref);
    else job.cancelWake = this.clock.at(wakeAt, () => this.add(job.controller, job.ref, 'due'));
    this.#dispatchSoon();
  }

  async #reconcile(job: Job, priority: Priority): Promise<number | undefined> {
    try {
      const next = await job.controller.reconcile(job.ref, priority);
      job.failures = 0;
      return 'wakeAt' in next ? next.wakeAt : undefined;
    } catch (error) {
      job.failures++;
      // Someone else wrote first. That is ordinary, and the next run reads what they wrote.
      if (failedWith(error, 'Conflict', 'NotFound') && job.failures <= promptRetries) {
        this.add(job.controller, job.ref, priority);
      } else if (this.#open) this.log.error(`${describeRef(job.ref)}: ${messageOf(error)}`);
      return this.clock.now() + doubling(job.failures, 250, 30_000);
    }
  }
}
