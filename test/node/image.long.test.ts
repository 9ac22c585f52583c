/** The image as umoci reads it. */
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { sha256 } from '../../scripts/oci.js';
import { run, scratch } from '../support/processes.ts';
import { repository } from '../support/programs.ts';
import { operatorImage } from './images.ts';
import { installNodePrograms, unpacked } from './programs.ts';

const json = (...path: string[]) => JSON.parse(readFileSync(join(...path), 'utf8'));
const { version } = json(repository, 'package.json');
let archive: string;
let bundle: string;

beforeAll(() => {
  installNodePrograms();
  archive = operatorImage();
  const layout = scratch();
  bundle = join(scratch(), 'bundle');
  execFileSync('tar', ['-xf', archive, '-C', layout]);
  execFileSync(unpacked('bin/umoci'), ['unpack', '--rootless', '--image', `${layout}:${version}`, bundle]);
}, 600_000);

it('has no program but Node, and runs with nothing from outside it', async () => {
  const { args, env } = json(bundle, 'config.json').process;
  const root = join(bundle, 'rootfs');
  expect(readdirSync(root, { recursive: true }).filter((path) => /bin\/|node_modules/.test(String(path)))).toEqual([
    'usr/local/bin/node',
  ]);
  const inside = ['/usr/bin/unshare', '--map-root-user', `--root=${root}`, ...args.slice(0, -1), '--version'];
  expect(await run('env', ['-i', ...env, ...inside])).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
});

it('is the same bytes each time, and the same files as the Dockerfile copies', async () => {
  expect(sha256(readFileSync(operatorImage()))).toBe(sha256(readFileSync(archive)));
  const [layers, root] = [scratch(), scratch()];
  const dockerfile = readFileSync(join(repository, 'Dockerfile'), 'utf8').replaceAll('/layers', layers);
  execFileSync(process.execPath, /node (scripts\/image\.js.*)/.exec(dockerfile)[1].split(' '), { cwd: repository });
  for (const [, from, to] of dockerfile.matchAll(/^COPY --from=build (\S+) (\S+)$/gm))
    execFileSync('cp', ['-a', `${from}/.`, join(root, to)]);
  expect(await run('diff', ['-rq', root, join(bundle, 'rootfs')])).toMatchObject({ code: 0, stdout: '' });
});

it('has an SBOM with Node, the C library and all that is bundled', () => {
  const { components } = json(dirname(archive), 'perennial.cdx.json');
  expect(components).toEqual(
    expect.arrayContaining([
      ...json(bundle, 'rootfs/perennial/dist/sbom.cdx.json').components,
      expect.objectContaining({ name: 'node', version: process.versions.node }),
      expect.objectContaining({ name: 'libc6', purl: expect.stringMatching(/^pkg:deb\//) }),
    ]),
  );
});
