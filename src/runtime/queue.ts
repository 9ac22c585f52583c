import { doubling, type Cancel, type Clock } from './clock.ts';
import { Lines, type Waiting } from './lines.ts';
import { messageOf, type Log } from './log.ts';
import { measure } from './measures.ts';
import { priorities, type Controller, type Lane, type Priority } from './reconcile.ts';
import { describeRef, RefMap, type ObjectRef } from './refs.ts';
import { Signal } from './signal.ts';
import { failedWith } from './store.ts';

interface Job extends Waiting {
  readonly controller: Controller;
  readonly ref: ObjectRef;
  /** Set while the job waits for a worker, or must run again after the run in progress. */
  priority?: Priority;
  /** Where it waits. */
  place?: { pool: Pool; priority: Priority };
  running: boolean;
  /** Of the run in progress: whose worker it has, and what lets it go on once it has stood aside. */
  turn?: { pool: Pool; priority: Priority };
  resume?: () => void;
  failures: number;
  cancelWake?: Cancel;
  /** When it began to wait or to run, by the steady clock. */
  since: number;
}

interface Pool {
  readonly lane: Lane;
  free: number;
  readonly lines: Lines<Job>;
  /** How many workers each tenant has. */
  readonly busy: Map<string, number>;
}

export const sharedLane: Lane = { name: 'shared', workers: 32, together: 16, spare: 4, computes: true };
const promptRetries = 5;
const troubledAfter = 3;
/** Every request has a time limit, so no run takes this long. */
const stuckAfter = 10 * 60_000;
const callsPerRun = 30;
/** An urgent run needs many turns of the event loop for its requests, so each turn is kept short. */
const startsPerTurn = 16;

const laneOf = ({ controller, ref }: Job): Lane => controller.lane?.(ref) ?? sharedLane;

/** A job for a spare worker: one tenant holds most of the lane, and another has none of it. */
function crowdedOut({ lane, free, lines, busy }: Pool): Job | undefined {
  const crowded = free + (lane.spare ?? 0) > 0 && Math.max(...busy.values()) > lane.workers / 2;
  return crowded && lane.spare ? lines.next('bulk', (tenant) => !busy.has(tenant)) : undefined;
}

/** Runs controllers: one run at a time for an object, the most urgent first, and again when the clock says so. */
export class Queue {
  readonly #jobs = new Map<Controller, RefMap<Job>>();
  readonly #pools = new Map<string, Pool>();
  /** Tells of the object of each run that has ended. */
  readonly ran = new Signal<ObjectRef>();
  /** Tells of a job that keeps ending in an error, with its message, and without one when that is over. */
  readonly troubled = new Signal<{ controller: Controller; ref: ObjectRef; message?: string }>();
  #open = false;
  #running = 0;
  #waiting = 0;
  #holds = 0;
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
    return [...this.#pools.values()].reduce((sum, { lines }) => sum + lines.sizes[priority], 0);
  }

  /** The runs that hang. One that may be waiting for a slow server is given many times the limit of a call. */
  stuck(callLimit: number): string[] {
    const limitOf = (job: Job): number =>
      laneOf(job).computes ? stuckAfter : Math.max(stuckAfter, callsPerRun * callLimit);
    const hangs = (job: Job): boolean => job.running && this.steady() - job.since > limitOf(job);
    return this.#all()
      .filter(hangs)
      .map(({ ref }) => `The work on ${describeRef(ref)} does not end.`);
  }

  /** Whether work that no server holds up is waiting for a worker. */
  get behind(): boolean {
    for (const { lane, lines } of this.#pools.values()) if (lane.computes && lines.size > 0) return true;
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
    const tenant = ref.namespace ?? '';
    const job = jobs.get(ref) ?? jobs.set(ref, { controller, ref, tenant, running: false, failures: 0, since: 0 });
    this.#jobs.set(controller, jobs);
    if (job.priority && priorities.indexOf(job.priority) <= priorities.indexOf(priority)) return;
    job.priority = priority;
    if (!job.running) this.#line(job, priority);
  }

  /** For when the times that were asked for have lost their meaning. */
  wakeAll(): void {
    for (const { controller, ref } of this.#all()) this.add(controller, ref, 'bulk');
  }

  /** Starts nothing until `over` has settled. */
  hold(over: Promise<unknown>): void {
    this.#holds++;
    void over.finally(() => (this.#holds--, this.#dispatchSoon()));
  }

  /** For the run of `ref` itself, when it waits for something that many share. Another has its worker meanwhile. */
  async aside<Result>(ref: ObjectRef, awaited: Promise<Result>): Promise<Result> {
    const job = [...this.#jobs.values()].map((jobs) => jobs.get(ref)).find((one) => one?.turn);
    if (!job?.turn) return awaited;
    const { pool, priority } = job.turn;
    this.#release(job);
    await Promise.allSettled([awaited]);
    await new Promise<void>((resume) => {
      job.resume = resume;
      this.#line(job, priority, pool.lane);
    });
    return awaited;
  }

  /** Jobs can be added before this, but nothing runs. */
  start(): void {
    this.#open = true;
    this.#dispatchSoon();
  }

  /** Starts nothing more, and resolves when the runs in progress have ended. */
  async stop(): Promise<void> {
    this.#open = false;
    this.#dispatchSoon();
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

  #line(job: Job, priority: Priority, lane = laneOf(job)): void {
    const pool = this.#pools.get(lane.name) ?? { lane, free: lane.workers, lines: new Lines(), busy: new Map() };
    this.#pools.set(lane.name, pool);
    if (job.place) job.place.pool.lines.delete(job, job.place.priority);
    else [this.#waiting, job.since] = [this.#waiting + 1, this.steady()];
    job.place = { pool, priority };
    pool.lines.add(job, priority);
    this.#dispatchSoon();
  }

  // A turn of the event loop between runs lets watches, timers and signals in, even if no run waits for I/O.
  #dispatchSoon(): void {
    if (this.#dispatching) return;
    this.#dispatching = true;
    setImmediate(() => {
      this.#dispatching = false;
      if (this.#open && this.#holds === 0) for (const pool of this.#pools.values()) this.#dispatch(pool);
      if (!this.#open) for (const job of this.#all()) if (job.resume && job.place) this.#admit(job, job.place);
      if (this.#idle) for (const resolve of this.#onIdle.splice(0)) resolve();
    });
  }

  #dispatch(pool: Pool): void {
    const { lane, lines } = pool;
    const lowest = pool.free < (lane.together ?? 0) ? 'due' : 'bulk';
    for (let starts = 0; starts < startsPerTurn; starts++) {
      const job = (pool.free > 0 && lines.next(lowest)) || crowdedOut(pool);
      if (!job?.place) return void (pool.free === lane.workers && lines.size === 0 && this.#pools.delete(lane.name));
      // What decides the lane may have arrived while the job waited.
      if (job.resume ?? laneOf(job).name === lane.name) this.#admit(job, job.place);
      else this.#line(job, job.place.priority);
    }
    this.#dispatchSoon();
  }

  #admit(job: Job, turn: NonNullable<Job['turn']>): void {
    const { pool, priority } = turn;
    const { resume, tenant } = job;
    pool.lines.delete(job, priority);
    pool.busy.set(tenant, (pool.busy.get(tenant) ?? 0) + 1);
    pool.free--;
    this.#waiting--;
    Object.assign(job, { turn, place: undefined, resume: undefined });
    if (resume) resume();
    else void this.#run(job, priority);
  }

  #release(job: Job): void {
    if (!job.turn) return;
    const { pool } = job.turn;
    const others = (pool.busy.get(job.tenant) ?? 1) - 1;
    if (others > 0) pool.busy.set(job.tenant, others);
    else pool.busy.delete(job.tenant);
    pool.free++;
    job.turn = undefined;
    this.#dispatchSoon();
  }

  async #run(job: Job, priority: Priority): Promise<void> {
    job.cancelWake?.();
    const since = this.steady();
    measure('dequeued', { priority, seconds: (since - job.since) / 1000 });
    Object.assign(job, { priority: undefined, cancelWake: undefined, running: true, since });
    this.#running++;
    const wakeAt = await this.#reconcile(job, priority);
    job.running = false;
    this.#release(job);
    this.#running--;
    this.ran.emit(job.ref);
    if (job.priority) this.#line(job, job.priority);
    else if (wakeAt === undefined) this.#jobs.get(job.controller)?.delete(job.ref);
    else job.cancelWake = this.clock.at(wakeAt, () => this.add(job.controller, job.ref, 'due'));
  }

  async #reconcile(job: Job, priority: Priority): Promise<number | undefined> {
    try {
      const next = await job.controller.reconcile(job.ref, priority);
      if (job.failures >= troubledAfter) this.troubled.emit({ controller: job.controller, ref: job.ref });
      job.failures = 0;
      return 'wakeAt' in next ? next.wakeAt : undefined;
    } catch (error) {
      job.failures++;
      // Someone else wrote first. That is ordinary, and the next run reads what they wrote.
      if (failedWith(error, 'Conflict', 'NotFound') && job.failures <= promptRetries) {
        this.add(job.controller, job.ref, priority);
      } else if (this.#open) {
        this.log.error(`${describeRef(job.ref)}: ${messageOf(error)}`);
        if (job.failures >= troubledAfter)
          this.troubled.emit({ controller: job.controller, ref: job.ref, message: messageOf(error) });
      }
      return this.clock.now() + doubling(job.failures, 250, 30_000);
    }
  }
}
