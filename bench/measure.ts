import { EventEmitter, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { sharedLane } from '../src/runtime/queue.ts';
import { listAll } from '../src/runtime/store.ts';
import { condition } from '../test/support/manifests.ts';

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

/** Each row is a label, a value and, if it has one, a limit. */
export function report(rows) {
  for (const [label, value, limit = Infinity] of rows) {
    const missed = Number(value.toFixed(2)) > limit;
    const verdict = limit < Infinity ? `   at most ${limit}${missed ? '   MISSED' : ''}` : '';
    console.log(`${label.padEnd(80)} ${value.toFixed(2).padStart(7)}${verdict}`);
    if (missed) process.exitCode = 1;
  }
}
