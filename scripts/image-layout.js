// What is in the image, for "npm run image", the Dockerfile and the release alike: Node, its libraries and the bundle.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { copy, copyLibraries, sha256, write } from './oci.js';

/** The Dockerfile repeats this, and a test compares the two. */
export const config = {
  Env: ['PATH=/usr/local/bin', 'LD_LIBRARY_PATH=/usr/lib'],
  User: '65532:65532',
  Entrypoint: ['node', '/perennial/dist/perennial.js'],
  Cmd: ['run'],
};

const dpkg = (...args) => spawnSync('dpkg-query', args, { encoding: 'utf8' }).stdout ?? '';

/** Copies the record and the licence of the Debian package that `file` is from, where scanners look. Gives its entry for the SBOM. */
function noteOrigin(file, root) {
  // dpkg may know it by either name, since /lib is a link to /usr/lib.
  const [, owner] = /^([^\s,]+): /m.exec(dpkg('--search', file, `/usr${file}`)) ?? [];
  if (!owner) {
    const content = sha256(readFileSync(file));
    return { type: 'file', 'bom-ref': content, name: basename(file), hashes: [{ alg: 'SHA-256', content }] };
  }
  const [name, version, arch] = dpkg('--show', '--showformat=${Package} ${Version} ${Architecture}', owner).split(' ');
  write(join(root, 'var/lib/dpkg/status.d', name), dpkg('--status', owner));
  for (const path of [`/usr/share/doc/${name}/copyright`, '/etc/os-release'].filter(existsSync))
    copy(path, join(root, path));
  const [, vendor] = /^ID="?(\w+)/m.exec(readFileSync('/etc/os-release', 'utf8'));
  const purl = `pkg:deb/${vendor}/${name}@${encodeURIComponent(version)}?arch=${arch}`;
  return { type: 'library', 'bom-ref': purl, name, version, purl };
}

/** The Node that runs this script. Gives the entries for the SBOM. */
export function layOutNode(root) {
  const node = process.execPath;
  copy(node, join(root, 'usr/local/bin/node'));
  const licence = ['LICENSE', 'share/doc/nodejs/copyright']
    .map((path) => join(dirname(node), '..', path))
    .find(existsSync);
  if (licence) copy(licence, join(root, 'usr/share/doc/node/copyright'));
  write(join(root, 'etc/passwd'), 'root:x:0:0::/:/nonexistent\nperennial:x:65532:65532::/:/nonexistent\n');
  write(join(root, 'etc/group'), 'root:x:0:\nperennial:x:65532:\n');
  write(join(root, 'etc/nsswitch.conf'), 'hosts: files dns\n');
  const version = process.versions.node;
  const [purl, cpe] = [`pkg:generic/node@${version}`, `cpe:2.3:a:nodejs:node.js:${version}:*:*:*:*:*:*:*`];
  return [
    { type: 'application', 'bom-ref': purl, name: 'node', version, purl, cpe },
    ...copyLibraries(node, root).map((file) => noteOrigin(file, root)),
  ];
}

/** From a checkout that has been built. */
export function layOutBundle(root, checkout) {
  const bundle = readdirSync(join(checkout, 'dist')).filter((name) => name !== 'types');
  for (const path of ['package.json', 'LICENSE', ...bundle.map((name) => join('dist', name))])
    copy(join(checkout, path), join(root, 'perennial', path));
}
