/** Secrets as `OUT/NAMESPACE/NAME/KEY`, in the kubelet's layout: each key is a link through `..data`. */
import { randomBytes } from 'node:crypto';
import {
  chmodSync,
  chownSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
} from 'node:fs';
import { dirname, join, sep } from 'node:path';
import type { Ref } from '../../runtime/store.ts';
import type { FileAccess } from './access.ts';
import { thisProcess } from './accounts.ts';
import { ifPresent, namesIn, signatureOf, syncDirectory, writeSynced, type Owner } from './files.ts';

export interface Permissions extends FileAccess {
  directoryOwner?: Owner;
}

/** From a key of the Secret to its value in base64. */
export type Data = Partial<Record<string, string>>;

const current = '..data';
const versionName = /^\.\.\d+\.[0-9a-f]{8}$/;
/** No Secret can be larger. */
const largestFile = 2 ** 20;

const onlyCertificates = /^(-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\n)+$/;

const isLink = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ?? false;

export const newVersion = (): string => `..${Date.now()}.${randomBytes(4).toString('hex')}`;

function permit(path: string, mode: number, owner: Owner | undefined): void {
  const stats = statSync(path);
  if (owner && (stats.uid !== owner.uid || stats.gid !== owner.gid)) chownSync(path, owner.uid, owner.gid);
  if ((stats.mode & 0o777) !== mode) chmodSync(path, mode);
}

/** Anything that is not known to be public is treated as a key. */
function modeOf(key: string, content: Buffer, keyMode = 0o600): number {
  const named = /\.cr[tl]$|^truststore\.(p12|jks)$|^public\.pem$/.test(key);
  const isPublic =
    (named || (key.endsWith('.pem') && onlyCertificates.test(content.toString()))) && !content.includes('PRIVATE KEY');
  return isPublic ? 0o644 : keyMode;
}

export class SecretFiles {
  /** `owner` is the one that --owner names. */
  constructor(
    private readonly root: string,
    private readonly owner?: Owner,
  ) {}

  /** The Secrets that the folder holds, whoever put them there. */
  list(): Ref[] {
    const visible = (directory: string): string[] =>
      namesIn(directory).filter((name) => /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/.test(name));
    return visible(this.root)
      .flatMap((namespace) => visible(join(this.root, namespace)).map((name) => ({ namespace, name })))
      .filter((ref) =>
        namesIn(this.#directory(ref)).some((name) => [current, 'tls.crt', 'tls.key', 'private.pem'].includes(name)),
      );
  }

  signature(ref: Ref): string {
    const directory = this.#directory(ref);
    return [current, ...this.#keys(directory)].map((name) => `${name} ${signatureOf(join(directory, name))}`).join();
  }

  /** What a reader of the folder sees, and the version that `..data` leads to. */
  read(ref: Ref): { data: Data; version?: string } | undefined {
    const directory = this.#directory(ref);
    const inside = (key: string): boolean =>
      realpathSync.native(join(directory, key)).startsWith(realpathSync.native(directory) + sep);
    // Whoever was given the directory must not get another Secret's key by linking to it.
    const given = this.owner && this.owner.uid !== thisProcess().uid && this.#isOwners(directory);
    const entries = this.#keys(directory).flatMap((key) => {
      const stats = statSync(join(directory, key), { throwIfNoEntry: false });
      return stats?.isFile() && stats.size <= largestFile && (!given || inside(key))
        ? [[key, readFileSync(join(directory, key), 'base64')] as const]
        : [];
    });
    if (entries.length === 0 && namesIn(join(directory, current)).length === 0) return undefined;
    return { data: Object.fromEntries(entries), version: this.#version(directory) };
  }

  /** The version before stays until `sweep`, for a reader that is just following the link. */
  write(ref: Ref, version: string, data: Data, before: Data, permissions: Permissions): void {
    const directory = this.#directory(ref);
    const staging = join(directory, version);
    const { owner, keyMode, directoryOwner } = permissions;
    const make = (path: string, whose: Owner | undefined): void => {
      if (mkdirSync(path, { recursive: true }) !== undefined) permit(path, 0o755, whose);
    };
    make(dirname(directory), this.owner);
    make(directory, directoryOwner);
    this.#ownDirectories(ref, permissions);
    make(staging, directoryOwner);
    const keys = Object.keys(data);
    const link = (name: string, target: string): void => {
      const [path, temporary] = [join(directory, name), join(directory, '..link')];
      if (isLink(path) && readlinkSync(path) === target) return;
      rmSync(temporary, { force: true });
      symlinkSync(target, temporary);
      // A copy that followed the links has a directory here, and a rename cannot replace that.
      if (lstatSync(path, { throwIfNoEntry: false })?.isDirectory()) rmSync(path, { recursive: true });
      renameSync(temporary, path);
    };
    try {
      for (const key of keys) {
        const content = Buffer.from(data[key] ?? '', 'base64');
        writeSynced(join(staging, key), content, modeOf(key, content, keyMode), owner);
      }
      syncDirectory(staging);
      // A new key's link leads nowhere until the switch, so that all of a change appears in the one rename.
      for (const key of keys)
        if (!lstatSync(join(directory, key), { throwIfNoEntry: false })) link(key, join(current, key));
      link(current, version);
    } catch (error) {
      rmSync(staging, { recursive: true, force: true });
      throw error;
    }
    for (const key of keys) link(key, join(current, key));
    for (const key of this.#keys(directory)) {
      if (!keys.includes(key) && (Object.hasOwn(before, key) || isLink(join(directory, key))))
        rmSync(join(directory, key));
    }
    syncDirectory(directory);
  }

  /** Removes the versions that nothing leads to. They hold old keys. */
  sweep(ref: Ref): void {
    const directory = this.#directory(ref);
    const version = this.#version(directory);
    for (const name of namesIn(directory)) {
      if (versionName.test(name) && name !== version) rmSync(join(directory, name), { recursive: true, force: true });
    }
  }

  /** Brings the files that are there in line with `permissions`. */
  enforce(ref: Ref, data: Data, permissions: Permissions): void {
    const directory = this.#directory(ref);
    this.#ownDirectories(ref, permissions);
    for (const [key, value = ''] of Object.entries(data))
      permit(join(directory, key), modeOf(key, Buffer.from(value, 'base64'), permissions.keyMode), permissions.owner);
  }

  /** As they are. */
  permissionsOf(ref: Ref): Permissions {
    const directory = this.#directory(ref);
    const [key] = ['tls.key', 'private.pem'].flatMap((file) => ifPresent(() => statSync(join(directory, file))) ?? []);
    return key ? { owner: { uid: key.uid, gid: key.gid }, keyMode: key.mode & 0o777 } : {};
  }

  /** When a file was last written. */
  writtenAt(ref: Ref, key: string): number {
    return ifPresent(() => statSync(join(this.#directory(ref), key)).mtimeMs) ?? Infinity;
  }

  remove(ref: Ref): void {
    const directory = this.#directory(ref);
    if (isLink(join(directory, current))) rmSync(join(directory, current));
    rmSync(directory, { recursive: true, force: true });
  }

  #ownDirectories(ref: Ref, { directoryOwner: owner }: Permissions): void {
    if (!owner) return;
    const directory = this.#directory(ref);
    // Whoever may write to the directory above could put another in the place of this one.
    const above = owner.uid !== this.owner?.uid && this.#isOwners(dirname(directory)) ? [dirname(directory)] : [];
    const version = this.#version(directory) ?? '';
    for (const path of [...above, directory, ...(versionName.test(version) ? [join(directory, version)] : [])]) {
      const stats = lstatSync(path, { throwIfNoEntry: false });
      if (stats?.isDirectory() && stats.uid !== owner.uid) chownSync(path, owner.uid, owner.gid);
    }
  }

  #isOwners(path: string): boolean {
    return this.owner !== undefined && ifPresent(() => statSync(path).uid) === this.owner.uid;
  }

  #version(directory: string): string | undefined {
    return ifPresent(() => (isLink(join(directory, current)) ? readlinkSync(join(directory, current)) : undefined));
  }

  #keys(directory: string): string[] {
    return namesIn(directory).filter((name) => !name.startsWith('..'));
  }

  #directory({ namespace = '', name }: Ref): string {
    return join(this.root, namespace, name);
  }
}
