/** Records what this checkout stores and offers, into a new folder beside this file. See CONTRIBUTING.md. */
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Acme } from './acme.ts';
import { scenes } from './scenes.ts';
import { factsOf, parts } from './surface.ts';
import { createWorld } from './worlds.ts';

const [version = ''] = process.argv.slice(2);
const folder = join(import.meta.dirname, version);
if (!/^v\d+$/.test(version) || existsSync(folder))
  throw new Error('Name a version that is not recorded yet, as in "v2".');
mkdirSync(folder);

/** One line for each object or file. */
function write(name, sections) {
  const lines = (entries, format) =>
    `{\n${entries.map(([key, value]) => `${JSON.stringify(key)}:${format(value)}`).join(',\n')}\n}`;
  const section = (value) =>
    typeof value === 'object' ? lines(Object.entries(value), JSON.stringify) : JSON.stringify(value);
  writeFileSync(
    join(folder, name),
    `${lines(
      Object.entries(sections).filter(([, value]) => value),
      section,
    )}\n`,
  );
}

async function record(name, scene, variant) {
  const world = createWorld(variant);
  const acme = scene.acme && new Acme(world);
  await acme?.listen();
  const copies = await scene.play(world, variant, acme);
  await world.close();
  await acme?.close();
  const state = world.save();
  write(`${name}.${variant.group}.${variant.place}.json`, {
    now: new Date(world.now).toISOString(),
    state,
    copies,
    acme: acme?.state,
  });
}

for (const [name, scene] of Object.entries(scenes))
  for (const group of scene.groups ?? ['perennial.dev', 'cert-manager.io'])
    for (const place of scene.places ?? ['cluster', 'folder']) await record(name, scene, { group, place });

const surface = {};
for (const part of parts) surface[part] = await factsOf(part);
writeFileSync(join(folder, 'surface.json'), `${JSON.stringify(surface, null, 1)}\n`);
