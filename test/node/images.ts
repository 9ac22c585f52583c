/** The images that the node runs, each as an OCI archive. */
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { config, layOutBundle, layOutNode } from '../../scripts/image-layout.js';
import { copy, copyLibraries, writeImage } from '../../scripts/oci.js';
import { scratch } from '../support/processes.ts';
import { repository } from '../support/programs.ts';
import { env, unpacked } from './programs.ts';

/** As "npm run image" makes it. */
export function operatorImage(): string {
  const out = scratch();
  execFileSync(process.execPath, ['scripts/image.js', '--out', out], { cwd: repository });
  return join(out, 'perennial.tar');
}

function image(name: string, tag: string, folders: string[], config: object): string {
  const file = join(scratch(), `${name}-${tag}.tar`);
  writeImage(file, { name, tag, folders, config });
  return file;
}

/** Another version's code, built with its own dependencies, in today's layout. */
export function imageOf(checkout: string, tag: string): string {
  execFileSync(process.execPath, ['scripts/prepare.js'], { cwd: checkout, stdio: 'pipe' });
  const [node, bundle] = [scratch(), scratch()];
  layOutNode(node);
  layOutBundle(bundle, checkout);
  return image('perennial', tag, [node, bundle], config);
}

/** By default it sleeps, which makes it the sandbox image too. */
export function peerImage(): string {
  const root = scratch();
  copy(unpacked('bin/busybox'), join(root, 'bin/busybox'));
  copy(unpacked('bin/openssl'), join(root, 'bin/openssl'));
  copyLibraries(unpacked('bin/openssl'), root, env);
  copy(join(import.meta.dirname, 'peer.sh'), join(root, 'bin/peer'));
  chmodSync(join(root, 'bin/peer'), 0o755);
  for (const name of execFileSync(unpacked('bin/busybox'), ['--list'], { encoding: 'utf8' }).match(/^(?!busybox$).+/gm))
    symlinkSync('busybox', join(root, 'bin', name));
  mkdirSync(join(root, 'tmp'));
  const Env = ['PATH=/bin', 'LD_LIBRARY_PATH=/usr/lib', 'OPENSSL_CONF=/dev/null'];
  return image('peer', 'test', [root], { Env, User: '1000:1000', Entrypoint: ['sleep', 'inf'] });
}
