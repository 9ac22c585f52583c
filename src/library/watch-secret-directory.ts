import { existsSync, readdirSync, readFileSync, realpathSync, statSync, watch, type FSWatcher } from 'node:fs';
import { Agent, type AgentOptions } from 'node:https';
import { join } from 'node:path';
import { createSecureContext, type SecureContextOptions, type Server } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { certBlocks } from '../pki/cert-blocks.ts';
import { readCertFile } from '../pki/cert.ts';
import { findInVolume, holdsSvid, partFor, roles, type Role } from './pod-volume.ts';

/** As PEM. A Secret that holds only trust has only `ca`. */
export interface TlsFiles {
  key?: string;
  cert?: string;
  ca?: string;
}

export interface SecretDirectory {
  /** The present contents, to spread into the options of `tls.connect` or `createServer`. */
  readonly current: TlsFiles;
  /**
   * Keeps a TLS, HTTPS or HTTP/2 server on the present contents, and returns it. Open connections go on. Node resets
   * options such as `minVersion` and `ciphers` with each change, so pass those here.
   */
  serve<S extends Server>(server: S, options?: SecureContextOptions): S;
  /** An agent whose new connections use the present contents. */
  agent(options?: AgentOptions): Agent;
  /** Returns a function that stops the calls. */
  onChange(listener: (files: TlsFiles) => void): () => void;
  close(): void;
}

const names = { key: 'tls.key', cert: 'tls.crt', ca: 'ca.crt' } as const;

/** Notifications miss a directory that is replaced, and some file systems have none. */
const lookEvery = 1000;

const textOf = (file: string): string => legacyHookDecode(readFileSync(file));

/** One that cannot be read, such as a token for another user, is not among those that are looked for. */
function textsIn(folder: string): Map<string, string> {
  const texts = new Map<string, string>();
  for (const name of readdirSync(folder).sort())
    try {
      const stats = statSync(join(folder, name));
      if (stats.isFile() && stats.size <= 2 ** 20) texts.set(name, textOf(join(folder, name)));
    } catch {
      continue;
    }
  return texts;
}

function read(path: string, chosen: TlsFiles): TlsFiles {
  // The kubelet switches all files with this one link, so through it a key and a certificate always belong together.
  const version = existsSync(join(path, '..data')) ? realpathSync(join(path, '..data')) : path;
  const files: TlsFiles = {};
  const take = (role: Role, text: string | undefined): void => void (text && (files[role] = partFor(role, text)));
  for (const role of roles) {
    const file = join(version, chosen[role] ?? names[role]);
    if (chosen[role] ?? existsSync(file)) take(role, textOf(file));
  }
  const missing = roles.filter((role) => !files[role] && !chosen[role]);
  if (missing.length === 0 || (files.cert && !holdsSvid(files.cert)) || !existsSync(version)) return files;
  const texts = textsIn(version);
  if (files.cert ?? [...texts.values()].some(holdsSvid)) {
    for (const role of missing) take(role, findInVolume(role, texts));
  }
  return files;
}

/** `before` is what is in use. A change that only takes a file away is a write that has not finished. */
function check(files: TlsFiles, before: TlsFiles = {}): void {
  if (!files.cert && !files.ca) throw new Error('It has no tls.crt and no ca.crt.');
  if (!files.cert !== !files.key) throw new Error('It has only one of tls.crt and tls.key.');
  // Without ca.crt, Node would trust every public root.
  if ((before.cert && !files.cert) || (before.ca && !files.ca)) throw new Error('A file has gone.');
  const { certs: roots, fault } = readCertFile(files.ca ?? '');
  if (files.ca && (roots.length === 0 || fault)) throw new Error(`ca.crt does not read.${fault ? ` It ${fault}` : ''}`);
  // Node would skip it, and say nothing.
  if (certBlocks(files.ca ?? '').some(({ isPkcs7 }) => isPkcs7))
    throw new Error('ca.crt holds PKCS#7. Convert it with "openssl pkcs7 -print_certs".');
  createSecureContext(files);
}

/**
 * Follows a mounted Secret, one in the output folder, or a Pod's projected certificate. It throws if the directory is of
 * no use now. Later, contents that are of no use are skipped and told to `onError`, and the last good ones stay. `files`
 * gives paths within it, where they cannot be told. It does not keep the process alive.
 */
export function watchSecretDirectory(
  path: string,
  { onError, files: chosen = {} }: { onError?: (error: Error) => void; files?: TlsFiles } = {},
): SecretDirectory {
  const explained = (error: unknown): Error =>
    new Error(`Cannot use the Secret in ${path}: ${(error as Error).message}`);
  let current: TlsFiles;
  try {
    check((current = read(path, chosen)));
  } catch (error) {
    throw explained(error);
  }
  const listeners = new Set<(files: TlsFiles) => void>();
  let lastFault = '';
  const look = (): void => {
    try {
      const files = read(path, chosen);
      const same = isDeepStrictEqual(files, current);
      if (!same) check(files, current);
      lastFault = '';
      if (same) return;
      current = files;
    } catch (error) {
      if (lastFault !== (error as Error).message) onError?.(explained(error));
      lastFault = (error as Error).message;
      return;
    }
    for (const listener of listeners) listener(current);
  };
  const timer = setInterval(look, lookEvery).unref();
  let watcher: FSWatcher | undefined;
  try {
    watcher = watch(path, { persistent: false }, look).on('error', () => undefined);
  } catch {
    // The timer is enough.
  }
  const onChange: SecretDirectory['onChange'] = (listener) => (
    listeners.add(listener),
    () => listeners.delete(listener)
  );

  return {
    get current() {
      return current;
    },
    onChange,
    serve(server, options) {
      server.setSecureContext({ ...options, ...current });
      return server.once(
        'close',
        onChange((files) => server.setSecureContext({ ...options, ...files })),
      );
    },
    agent(options) {
      const agent = new Agent({ ...options, ...current });
      // The agent files its sockets and sessions under these, so none from before is used again.
      onChange((files) => Object.assign(agent.options, files));
      return agent;
    },
    close() {
      clearInterval(timer);
      watcher?.close();
    },
  };
}
