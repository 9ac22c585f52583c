/** What only the tests of the image and the node need. It is fetched when they run, so that "npm test" does without. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unpackDebian } from '../support/debian.ts';
import { repository } from '../support/programs.ts';

const packages = [
  ...['qemu-system-x86', 'seabios', 'qemu-system-data', 'e2fsprogs', 'iproute2', 'umoci'],
  // For the guest. These are only ever copied on this machine.
  ...['linux-image-cloud-amd64', 'busybox-static', 'containerd', 'runc', 'containernetworking-plugins', 'openssl'],
];
const folder = join(repository, '.tools', 'node');
const [root, receipt] = [join(folder, 'root'), join(folder, 'packages')];

export function installNodePrograms(): void {
  if (existsSync(receipt) && readFileSync(receipt, 'utf8') === packages.join()) return;
  console.error(`Installing ${packages.join(', ')} into .tools/`);
  unpackDebian('apt-get', packages, folder);
  writeFileSync(receipt, packages.join());
}

/** A file of those packages, by its path without /usr, which Debian's releases do not agree on. */
export function unpacked(path: string): string {
  const found = [join(root, 'usr', path), join(root, path)].find(existsSync);
  if (!found) throw new Error(`${path} is not in ${root}. Delete ${folder}, and it is fetched again.`);
  return found;
}

/** With which their programs find their libraries. */
export const env = {
  ...process.env,
  LD_LIBRARY_PATH: ['usr/lib', 'lib'].map((path) => join(root, path, 'x86_64-linux-gnu')).join(':'),
};
