/** Finds and loads what the releases recorded. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { Acme } from './acme.ts';
import { kindName } from './manifests.ts';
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

/** The world as the release left it, at that time. No operator runs yet. `alter` may change the state first. */
export async function load(recording, alter = (state) => state) {
  const { now, state, copies, acme: server } = recorded(recording.path);
  const world = createWorld(recording);
  const acme = server && new Acme(world, server);
  await acme?.listen();
  onTestFinished(() => world.close().finally(() => acme?.close()));
  world.load(alter(state));
  await world.advanceTo(now);
  return { world, state, copies, acme, kind: (name) => kindName(recording.group, name) };
}

export async function open(recording) {
  const loaded = await load(recording);
  await loaded.world.start();
  return loaded;
}
