/** How many handshakes may be young at once, and for how long one is. A server that is slower holds no place. */
const [places, young] = [32, 50];

/** Spreads handshakes out, so that a thousand that are due together do not stall the process. */
export class Pacer {
  #free = places;
  readonly #waiting: (() => void)[] = [];

  async run<Result>(job: () => Promise<Result>): Promise<Result> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resume) => this.#waiting.push(resume));
    let held = true;
    const release = (): void => {
      if (!held) return;
      held = false;
      const next = this.#waiting.shift();
      if (next) next();
      else this.#free++;
    };
    const timer = setTimeout(release, young);
    try {
      return await job();
    } finally {
      clearTimeout(timer);
      release();
    }
  }
}
