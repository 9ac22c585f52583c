import { existsSync, readFileSync, realpathSync, watch, type FSWatcher } from 'node:fs';
import { Agent, type AgentOptions } from 'node:https';
import { join } from 'node:path';
import { createSecureContext, type SecureContextOptions, type Server } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { certBlocks } from '../pki/cert-blocks.ts';
import { readCertFile } from '../pki/cert.ts';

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

function read(path: string): TlsFiles {
  // The kubelet switches all files with this one link, so through it a key and a certificate always belong together.
  const version = existsSync(join(path, '..data')) ? realpathSync(join(path, '..data')) : path;
  const present = Object.entries(names).filter(([, file]) => existsSync(join(version, file)));
  const texts = present.map(([option, file]) => [option, legacyHookDecode(readFileSync(join(version, file)))] as const);
  return Object.fromEntries(texts.filter(([, text]) => text !== ''));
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
 * Follows a mounted Secret, or one in the output folder. It throws if the directory is of no use now. Later, contents
 * that are of no use are skipped and told to `onError`, and the last good ones stay. It does not keep the process alive.
 */
export function watchSecretDirectory(
  path: string,
  { onError }: { onError?: (error: Error) => void } = {},
): SecretDirectory {
  const explained = (error: unknown): Error =>
    new Error(`Cannot use the Secret in ${path}: ${(error as Error).message}`);
  let current: TlsFiles;
  try {
    check((current = read(path)));
  } catch (error) {
    throw explained(error);
  }
  const listeners = new Set<(files: TlsFiles) => void>();
  let lastFault = '';
  const look = (): void => {
    try {
      const files = read(path);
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
