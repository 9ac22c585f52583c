import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { config } from '../../scripts/image-layout.js';
import { repository } from '../support/programs.ts';

const read = (...path: string[]) => readFileSync(join(repository, ...path), 'utf8');

it('lists every package whose code is in the bundle, at the version of the lockfile', () => {
  const { packages } = JSON.parse(read('package-lock.json'));
  // esbuild puts the path of each module above its code.
  const folders = readdirSync(join(repository, 'dist'))
    .filter((file) => file.endsWith('.js'))
    .flatMap((file) => read('dist', file).match(/(?<=^\/\/ )(\S+\/)?node_modules\/(@[^/]+\/)?[^/]+/gm) ?? []);
  const bundled = new Set(
    folders.map(
      (folder) => `${packages[folder].name ?? folder.split('node_modules/').at(-1)}@${packages[folder].version}`,
    ),
  );
  const { components } = JSON.parse(read('dist', 'sbom.cdx.json'));
  expect(bundled.size).toBeGreaterThan(40);
  expect(components.map(({ name, version }) => `${name}@${version}`)).toEqual(expect.arrayContaining([...bundled]));
  expect(components.map(({ name }) => name)).not.toContain('vitest');
  expect(components.find(({ name }) => name === '@aws-sdk/client-sts')).toMatchObject({
    purl: expect.stringMatching(/^pkg:npm\/%40aws-sdk\/client-sts@3\./),
    licenses: [{ expression: 'Apache-2.0' }],
  });
});

it('starts the image in one way, whether the Dockerfile or the script made it', () => {
  const line = (instruction: string) => new RegExp(`^${instruction} (.*)`, 'm').exec(read('Dockerfile'))[1];
  expect({
    Env: line('ENV').split(' '),
    User: line('USER'),
    Entrypoint: JSON.parse(line('ENTRYPOINT')),
    Cmd: JSON.parse(line('CMD')),
  }).toEqual(config);
});
