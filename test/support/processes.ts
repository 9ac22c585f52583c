import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { repository } from './programs.ts';

const children = new Set();
const directories = [];

/** Ends the processes that were started here, and removes the scratch folders. */
export function cleanUp() {
  for (const child of children) child.kill('SIGKILL');
  for (const directory of directories.splice(0)) rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
}
process.on('exit', cleanUp);

export function scratch() {
  directories.push(mkdtempSync(join(tmpdir(), 'perennial-')));
  return directories.at(-1);
}

/** Polls until `probe` gives something truthy, and returns that. A probe that throws is tried again. */
export async function until(probe, { timeout = 45_000, every = 25 } = {}) {
  const deadline = performance.now() + timeout;
  for (let failure; ; await delay(every)) {
    try {
      const result = await probe();
      if (result) return result;
    } catch (error) {
      failure = error;
    }
    if (performance.now() > deadline) throw new Error(`Gave up waiting for: ${probe}`, { cause: failure });
  }
}

/** Starts a program that runs until it is stopped. */
export function start(file, args, options = {}) {
  const child = spawn(file, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  children.add(child);
  const running = {
    pid: child.pid,
    output: '',
    exited: once(child, 'close').then(([code, signal]) => (children.delete(child), code ?? signal)),
    signal: (name) => child.kill(name),
    stop: (name = 'SIGTERM') => (child.kill(name), running.exited),
  };
  for (const stream of [child.stdout, child.stderr])
    stream?.on('data', (chunk) => (running.output = (running.output + chunk).slice(-1e6)));
  return running;
}

/** Runs a program to its end. A failure is a result, not an error. */
export function run(file, args, { input = '', ...options } = {}) {
  return new Promise((resolve) => {
    const child = execFile(file, args, { maxBuffer: 2 ** 28, ...options }, (error, stdout, stderr) =>
      resolve({ code: error ? error.code : 0, stdout, stderr }),
    );
    child.stdin.on('error', () => undefined).end(input);
  });
}

export const command = join(repository, 'dist', 'perennial.js');
export const perennial = (...args) => run(process.execPath, [command, ...args]);
/** On a terminal of 80 columns, which util-linux's `script` provides. */
export const onTerminal = (args, env = {}) => {
  const line = `stty cols 80 rows 50; exec ${[process.execPath, command, ...args].map((word) => `'${word}'`).join(' ')}`;
  return start('script', ['-qefc', line, '/dev/null'], {
    env: { ...process.env, NO_COLOR: '', TERM: 'xterm', ...env },
  });
};
export const startPerennial = (...args) => start(process.execPath, [command, 'run', '--log-format', 'text', ...args]);
