/** Finds and loads what the releases recorded. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { VirtualClock } from '../../src/runtime/virtual-clock.ts';
import { Acme } from './acme.ts';
import { createWorld } from './worlds.ts';

export const versions = readdirSync(import.meta.dirname).filter((name) => /^v\d+$/.test(name));
export const recorded = (...path) => JSON.parse(readFileSync(join(import.meta.dirname, ...path), 'utf8'));

const all = versions.flatMap((version) =>
  readdirSync(join(import.meta.dirname, version)).flatMap((file) => {
    const { groups } = /^(?<scene>\w+)\.(?<group>.+)\.(?<place>cluster|folder)\.json$/.exec(file) ?? {};
    return groups ? [[`${version}/${file}`, { ...groups, path: join(version, file) }]] : [];
  }),
);

/** Rows for `it.each`: a name, and what `load` takes. */
export function recordings(filter = {}) {
  const found = all.filter(([, one]) => Object.entries(filter).every(([field, value]) => one[field] === value));
  if (found.length === 0) throw new Error(`Nothing is recorded with ${JSON.stringify(filter)}.`);
  return found;
}

/** The world as the release left it, at that time. No operator runs yet. */
export async function load(recording) {
  const { now, state, copies, acme: server } = recorded(recording.path);
  const clock = new VirtualClock(Date.parse(now));
  const acme = server && new Acme(clock, server);
  const world = createWorld(recording, clock, acme);
  await acme?.listen();
  onTestFinished(() => world.stop().then(() => acme?.close()));
  world.load(state);
  const kind = (name) => (recording.group === 'cert-manager.io' ? `Their${name}` : name);
  return { world, state, copies, acme, kind };
}

export async function open(recording) {
  const loaded = await load(recording);
  await loaded.world.start();
  return loaded;
}
