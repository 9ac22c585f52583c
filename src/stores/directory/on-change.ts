import { spawn, type ChildProcess } from 'node:child_process';
import { doubling } from '../../runtime/clock.ts';
import type { Log } from '../../runtime/log.ts';
import type { StateFiles } from './state-files.ts';

export interface Hook {
  command: string;
  /** In milliseconds. */
  timeLimit: number;
}

/** Linux allows one environment variable 128 KiB. */
const longestList = 100_000;
const stopGrace = 2_000;

/** Runs `--on-change` at least once for every change: the debt is on disk before the change is. */
export class OnChange {
  /** From each Secret to the number of its last change. */
  readonly #owed: Map<string, number>;
  #changes = 0;
  #failures = 0;
  #retryAt = 0;
  #child: ChildProcess | undefined;

  constructor(
    private readonly hook: Hook,
    private readonly state: StateFiles,
    private readonly log: Log,
  ) {
    this.#owed = new Map(state.readList('changed').map((key) => [key, 0]));
  }

  /** How it last failed, if it has not succeeded since. */
  get fault(): string | undefined {
    return this.state.readList('on-change')[0];
  }

  get due(): boolean {
    return this.#owed.size > 0 && performance.now() >= this.#retryAt;
  }

  owe(key: string): void {
    if (!this.#owed.has(key)) this.state.saveList('changed', [...this.#owed.keys(), key]);
    this.#owed.set(key, ++this.#changes);
  }

  /** Runs the command for what is owed now. Returns whether it succeeded. */
  async run(signal: AbortSignal): Promise<boolean> {
    if (signal.aborted) return false;
    let length = 0;
    const batch = [...this.#owed]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .filter(([key]) => (length += key.length + 1) < longestList);
    // A command that is about to finish gets the time to, or the next start would run it again.
    const cutShort = (): unknown => setTimeout(() => this.kill(), stopGrace).unref();
    signal.addEventListener('abort', cutShort);
    const fault = await this.#execute(batch.map(([key]) => key).join('\n'));
    signal.removeEventListener('abort', cutShort);
    if (fault) {
      this.#retryAt = performance.now() + doubling(++this.#failures, 1_000, 60_000);
      this.log.error(`The --on-change command ${fault}. It will be run again.`);
      this.state.saveList('on-change', [fault]);
      return false;
    }
    this.#failures = 0;
    this.state.saveList('on-change', []);
    for (const [key, change] of batch) if (this.#owed.get(key) === change) this.#owed.delete(key);
    this.state.saveList('changed', [...this.#owed.keys()]);
    return true;
  }

  /** Ends the command and all that it started. */
  kill(): void {
    try {
      if (this.#child?.pid) process.kill(-this.#child.pid, 'SIGKILL');
    } catch {
      // It has just ended by itself.
    }
  }

  #execute(changed: string): Promise<string | undefined> {
    const { command, timeLimit } = this.hook;
    // What it prints is not a result of ours, so it goes to standard error with the logs.
    const child = spawn(command, {
      shell: true,
      detached: true,
      stdio: ['ignore', 2, 2],
      env: { ...process.env, PERENNIAL_CHANGED: changed },
    });
    this.#child = child;
    return new Promise((resolve) => {
      const finish = (fault: string | undefined): void => {
        clearTimeout(timer);
        if (this.#child === child) this.#child = undefined;
        resolve(fault);
      };
      const timer = setTimeout(() => {
        this.kill();
        finish(`did not end within ${timeLimit / 1000} s (--on-change-timeout)`);
      }, timeLimit);
      child.on('error', (error) => finish(`could not start: ${error.message}`));
      child.on('exit', (code, signal) =>
        finish(code === 0 ? undefined : `failed with ${signal ?? `exit code ${code ?? 0}`}`),
      );
    });
  }
}
