/** One process at a time holds an output folder. Node has no flock, so the holder is named in a file. */
import { randomUUID } from 'node:crypto';
import { linkSync, mkdirSync, readFileSync, readlinkSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { ifPresent, namesIn, readJsonFile } from './files.ts';

interface Holder {
  pid: number;
  /** Tells a process from a later one with the same id. */
  started?: string;
  /** Where that id means something: this boot of this machine, and this container. */
  place: string;
}

const heartbeat = 1_000;
const missedBeats = 8;
const silentAfter = 20_000;

const fromProc = (read: () => string): string | undefined => {
  try {
    return read();
  } catch {
    return undefined;
  }
};

/** Absent where there is no /proc, and for a process that has exited but has not been reaped. */
function startTime(pid: number): string | undefined {
  const fields = fromProc(() => readFileSync(`/proc/${pid}/stat`, 'utf8'))
    ?.replace(/^.*\) /s, '')
    .split(' ');
  return fields?.[0] === 'Z' ? undefined : fields?.[19];
}

const here = (): string =>
  [
    hostname(),
    fromProc(() => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()),
    fromProc(() => readlinkSync('/proc/self/ns/pid')),
  ].join();

async function isAlive(file: string, holder: Holder): Promise<boolean> {
  if (holder.place === here()) {
    try {
      process.kill(holder.pid, 0);
    } catch (error) {
      return (error as NodeJS.ErrnoException).code === 'EPERM';
    }
    return holder.started === startTime(holder.pid);
  }
  // From another container or machine, all that can be seen of a process is its heartbeat.
  const beat = (): number | undefined => ifPresent(() => statSync(file).mtimeMs);
  const first = beat();
  for (let waited = 0; waited < missedBeats && beat() === first; waited++) await delay(heartbeat);
  return ![first, undefined].includes(beat());
}

const numbersIn = (directory: string): number[] =>
  namesIn(directory).flatMap((name) => /^lock-(\d+)$/.exec(name)?.slice(1).map(Number) ?? []);

const lastIn = (directory: string): string => join(directory, `lock-${Math.max(0, ...numbersIn(directory))}`);

async function liveHolder(file: string): Promise<Holder | undefined> {
  const holder = readJsonFile(file) as Holder | undefined;
  return holder && (await isAlive(file, holder)) ? holder : undefined;
}

export class Lock {
  readonly #timer: NodeJS.Timeout;
  readonly #text: string;

  private constructor(private readonly file: string) {
    this.#text = readFileSync(file, 'utf8');
    this.#timer = setInterval(() => this.beat(), heartbeat).unref();
  }

  static async isHeld(directory: string): Promise<boolean> {
    return (await liveHolder(lastIn(directory))) !== undefined;
  }

  /** This machine's clock may be ahead of the holder's, so a late heartbeat is also waited for. */
  static async isSilent(directory: string): Promise<boolean> {
    const beat = (): number | undefined => ifPresent(() => statSync(lastIn(directory)).mtimeMs);
    const first = beat() ?? Infinity;
    if (Date.now() - first < silentAfter) return false;
    for (let waited = 0; waited < 3 && beat() === first; waited++) await delay(heartbeat);
    return beat() === first;
  }

  /** Lock files are numbered. Only one process can create the next, so two that find the same dead one cannot both win. */
  static async take(directory: string, what: string): Promise<Lock> {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    const numbers = (): number[] => numbersIn(directory);
    const fileOf = (number: number): string => join(directory, `lock-${number}`);
    for (;;) {
      const last = Math.max(0, ...numbers());
      const holder = await liveHolder(fileOf(last));
      if (holder) {
        throw new Error(
          `${what} is in use by another Perennial (process ${holder.pid}). Stop that one, or choose another --out.`,
        );
      }
      const draft = join(directory, `.lock-${randomUUID()}`);
      writeFileSync(
        draft,
        JSON.stringify({ pid: process.pid, started: startTime(process.pid), place: here() } satisfies Holder),
      );
      try {
        linkSync(draft, fileOf(last + 1));
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code === 'EEXIST') continue;
        throw error;
      } finally {
        rmSync(draft);
      }
      for (const number of numbers()) if (number <= last) rmSync(fileOf(number), { force: true });
      return new Lock(fileOf(last + 1));
    }
  }

  /** False once another process has taken over, or someone has removed the state. */
  get held(): boolean {
    return ifPresent(() => readFileSync(this.file, 'utf8')) === this.#text;
  }

  /** A timer calls this, and so should long work that keeps timers from running. */
  beat(): void {
    const now = new Date();
    try {
      utimesSync(this.file, now, now);
    } catch {
      // `held` reports a lock that is gone, and the next write a folder that cannot be written.
    }
  }

  release(): void {
    clearInterval(this.#timer);
    if (this.held) rmSync(this.file, { force: true });
  }
}
