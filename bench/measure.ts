import { EventEmitter, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { sharedLane } from '../src/runtime/queue.ts';
import { listAll } from '../src/runtime/store.ts';
import { condition } from '../test/support/manifests.ts';
import { options } from './options.ts';

export const patient = { timeout: 900_000, every: 5 };

/** As many at once as the operator has workers. */
export async function inParallel(items, job) {
  const pending = items.values();
  await Promise.all(
    Array.from({ length: sharedLane.workers }, async () => {
      for (const item of pending) await job(item);
    }),
  );
}

export async function timed(job) {
  const began = performance.now();
  await job();
  return (performance.now() - began) / 1000;
}

export const peakMiB = ({ pid }) =>
  Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;

/** User and system time of all of a process's threads. Linux reports it in hundredths of a second. */
export function processorSeconds({ pid }) {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const [user, system] = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(11, 13);
  return (Number(user) + Number(system)) / 100;
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

export const range = (values) => `${Math.min(...values).toFixed(2)}–${Math.max(...values).toFixed(2)}`;

/**
 * Runs the jobs that `prepareRound` names, once a round, and gives each round's results under the same names. Every
 * other round runs them in reverse, so that a machine which speeds up or slows down meets them alike.
 */
export async function inTurns(prepareRound) {
  const rounds = [];
  while (rounds.length < Number(options.rounds)) {
    const jobs = Object.entries(await prepareRound());
    if (rounds.length % 2 === 1) jobs.reverse();
    const results = {};
    for (const [name, job] of jobs) results[name] = await job();
    rounds.push(results);
  }
  return rounds;
}

/** The row for rounds of `ours` and `floor`. The median is judged, because a single round is mostly noise. */
export function overFloor(label, rounds, limit) {
  const ratios = rounds.map(({ ours, floor }) => ours.time / floor);
  const seconds = [rounds.map(({ ours }) => ours.time), rounds.map(({ floor }) => floor)].map(
    (times) => `${median(times).toFixed(1)} s`,
  );
  return [`${label} (${seconds.join(', ')}; ${range(ratios)})`, median(ratios), limit];
}

/** The row for several results of a batch's `issue`. */
export function processorTime(label, results) {
  const times = results.map(({ processorMs }) => processorMs);
  return [`${label} (ms; ${range(times)})`, median(times)];
}

/** The latest of each object, through a watch, so that measuring adds no polling. */
export async function follow(store, kind, namespace, onVersion) {
  const [objects, watching, news] = [new Map(), new AbortController(), new EventEmitter()];
  const take = (object) => (objects.set(object.metadata.name, object), onVersion?.(object), news.emit('change'));
  let version = await listAll(store, kind, { namespace }, take);
  const report = (change) =>
    (version = change.version ?? (take(change.object), change.object.metadata.resourceVersion));
  void (async () => {
    while (!watching.signal.aborted) await store.watch(kind, { namespace }, version, report, watching.signal);
  })();
  /** Resolves when `holds` has been true of each in turn. */
  async function all(wanted, holds) {
    const signal = AbortSignal.timeout(patient.timeout);
    for (const name of wanted)
      while (!objects.has(name) || !holds(objects.get(name))) await once(news, 'change', { signal });
  }
  return { all, stop: () => watching.abort() };
}
export const isReady = (object) => condition(object, 'Ready')?.status === 'True';

/** Each row is a label, a value and, if it has one, a limit: the most, or `{ over }` for a floor. */
export function report(rows) {
  for (const [label, value, limit = Infinity] of rows) {
    const isFloor = typeof limit === 'object';
    const missed = isFloor ? !(value > limit.over) : Number(value.toFixed(2)) > limit;
    const bound = isFloor ? `over ${limit.over}` : `at most ${limit}`;
    const verdict = limit === Infinity ? '' : `   ${bound}${missed ? '   MISSED' : ''}`;
    console.log(`${label.padEnd(80)} ${value.toFixed(2).padStart(7)}${verdict}`);
    if (missed) process.exitCode = 1;
  }
}
