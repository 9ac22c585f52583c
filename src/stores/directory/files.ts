/** File operations that survive a crash. They are synchronous, so nothing can come between a check and its write. */
import {
  closeSync,
  fchmodSync,
  fchownSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';

export interface Owner {
  uid: number;
  gid: number;
}

const isAbsence = (error: unknown): boolean =>
  ['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '');

/** Gives nothing if the path does not exist. Any other error is not to be taken for absence. */
export function ifPresent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (isAbsence(error)) return undefined;
    throw error;
  }
}

export const namesIn = (directory: string): string[] => ifPresent(() => readdirSync(directory).sort()) ?? [];

export function writeSynced(file: string, content: string | Buffer, mode: number, owner?: Owner): void {
  const descriptor = openSync(file, 'w', 0o600);
  try {
    writeFileSync(descriptor, content);
    if (owner) fchownSync(descriptor, owner.uid, owner.gid);
    fchmodSync(descriptor, mode);
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

export function syncDirectory(directory: string): void {
  const descriptor = openSync(directory, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Readers see the old content or the new. The temporary name starts with a dot, which no object's name does. */
export function replaceJson(file: string, value: unknown): void {
  const directory = dirname(file);
  const temporary = join(directory, `.new-${process.pid}`);
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  try {
    writeSynced(temporary, JSON.stringify(value), 0o600);
    renameSync(temporary, file);
  } finally {
    rmSync(temporary, { force: true });
  }
  syncDirectory(directory);
}

/** A file that is missing, or that is not JSON, gives nothing. */
export function readJsonFile(file: string): unknown {
  try {
    return ifPresent((): unknown => JSON.parse(readFileSync(file, 'utf8')));
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** Changes whenever the file that a path leads to does. */
export function signatureOf(path: string): string {
  const stats = ifPresent(() => statSync(path, { throwIfNoEntry: false }));
  return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : 'absent';
}
