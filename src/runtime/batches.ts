import { sleep, steadyClock, type Clock } from './clock.ts';

/** Does all the requests that wait in one go, and rests after each go for as long as the work asks. */
export class Batches<Request, Result> {
  #waiting: { request: Request; resolve: (result: Result) => void; reject: (error: unknown) => void }[] = [];
  #running = false;
  #restUntil = -Infinity;
  /** Aborts to end the rest before the next batch. */
  #hurry = new AbortController();

  constructor(
    private readonly work: (requests: Request[]) => Promise<{ result: Result; rest: number }>,
    /** The rest spares a real server, so it passes in real time, whatever clock the controllers go by. */
    private readonly clock: Clock = steadyClock(),
  ) {}

  /** Whether a new one would do the same. */
  get idle(): boolean {
    return !this.#running && this.clock.now() >= this.#restUntil;
  }

  /** Settles as the batch that it was in does. */
  add(request: Request): Promise<Result> {
    const settled = new Promise<Result>((resolve, reject) => this.#waiting.push({ request, resolve, reject }));
    if (!this.#running) void this.#run();
    return settled;
  }

  hurry(): void {
    if (this.#waiting.length > 0) this.#hurry.abort();
  }

  async #run(): Promise<void> {
    this.#running = true;
    while (this.#waiting.length > 0) {
      const rest = this.#restUntil - this.clock.now();
      await (rest > 0 ? sleep(this.clock, rest, this.#hurry.signal) : Promise.resolve());
      const batch = this.#waiting;
      [this.#waiting, this.#hurry] = [[], new AbortController()];
      try {
        const { result, rest: next } = await this.work(batch.map(({ request }) => request));
        this.#restUntil = this.clock.now() + next;
        for (const { resolve } of batch) resolve(result);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.#running = false;
  }
}
