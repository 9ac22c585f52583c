// Makes a container image out of folders, with GNU tar and no container engine.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';

export const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

/** Node 24 takes a link to a file for a folder, so it is given the file. */
export const copy = (from, to) => cpSync(realpathSync(from), to, { recursive: true, dereference: true });

export function write(file, contents) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, contents);
}

/**
 * Copies into `root` the libraries that a program is linked to, which it then finds with LD_LIBRARY_PATH=/usr/lib. Gives where
 * each came from.
 */
export function copyLibraries(program, root, env = process.env) {
  const listing = execFileSync('ldd', [program], { encoding: 'utf8', env });
  const [, missing] = /(\S+) => not found/.exec(listing) ?? [];
  if (missing) throw new Error(`${program} needs ${missing}, which is not on this machine. Install it.`);
  return [...listing.matchAll(/^\s*(\S+ => )?(\/.*) \(0x/gm)].map(([, named, path]) => {
    // The one without a name is the loader, which the kernel looks for by its path.
    copy(path, named ? join(root, 'usr/lib', basename(path)) : join(root, path));
    return path;
  });
}

/** The same files give the same bytes, whoever made them and when. All belong to root, and anyone may read them. */
const tarFlags = [
  '--format=gnu',
  '--sort=name',
  '--mtime=@0',
  '--owner=0',
  '--group=0',
  '--numeric-owner',
  '--mode=u+w,go=rX,a-s',
];

/** Writes an OCI archive with a layer for each of `folders`. `config` is as in the OCI image specification. */
export function writeImage(file, { name, tag, folders, config }) {
  const layout = mkdtempSync(join(tmpdir(), 'perennial-oci-'));
  const blob = (type, bytes) => {
    const hash = sha256(bytes);
    write(join(layout, 'blobs/sha256', hash), bytes);
    return { mediaType: `application/vnd.oci.image.${type}`, digest: `sha256:${hash}`, size: bytes.length };
  };
  const json = (type, value) => blob(`${type}.v1+json`, Buffer.from(JSON.stringify(value)));
  try {
    const layers = folders.map((folder) =>
      blob('layer.v1.tar', execFileSync('tar', ['-c', ...tarFlags, '-C', folder, '.'], { maxBuffer: 2 ** 30 })),
    );
    const platform = { os: 'linux', architecture: process.arch === 'x64' ? 'amd64' : process.arch };
    const rootfs = { type: 'layers', diff_ids: layers.map(({ digest }) => digest) };
    const manifest = json('manifest', {
      schemaVersion: 2,
      mediaType: 'application/vnd.oci.image.manifest.v1+json',
      config: json('config', { ...platform, config, rootfs }),
      layers,
    });
    const annotations = {
      'org.opencontainers.image.ref.name': tag,
      // containerd and Docker name what they load by this. It is how a kubelet reads a name without a registry.
      'io.containerd.image.name': `docker.io/library/${name}:${tag}`,
    };
    write(
      join(layout, 'index.json'),
      JSON.stringify({ schemaVersion: 2, manifests: [{ ...manifest, platform, annotations }] }),
    );
    write(join(layout, 'oci-layout'), JSON.stringify({ imageLayoutVersion: '1.0.0' }));
    mkdirSync(dirname(file), { recursive: true });
    execFileSync('tar', ['-cf', file, '--force-local', ...tarFlags, '-C', layout, 'oci-layout', 'index.json', 'blobs']);
  } finally {
    rmSync(layout, { recursive: true });
  }
}
