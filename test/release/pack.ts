/** A folder as one JSON value, since git keeps neither modes nor empty directories. */
import { isUtf8 } from 'node:buffer';
import { chmodSync, lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** From each path to `{ link }`, to `{ mode }` for a directory, or to `{ mode }` with `text` or `base64`. */
export function pack(base, directory = '') {
  const entries = {};
  for (const name of readdirSync(join(base, directory)).sort()) {
    const path = join(directory, name);
    const stats = lstatSync(join(base, path));
    const mode = (stats.mode & 0o777).toString(8);
    if (stats.isSymbolicLink()) entries[path] = { link: readlinkSync(join(base, path)) };
    else if (stats.isDirectory()) Object.assign(entries, { [path]: { mode } }, pack(base, path));
    else {
      const bytes = readFileSync(join(base, path));
      entries[path] = isUtf8(bytes) ? { mode, text: bytes.toString() } : { mode, base64: bytes.toString('base64') };
    }
  }
  return entries;
}

export function unpack(base, entries) {
  for (const [path, { link, mode, text, base64 }] of Object.entries(entries)) {
    const file = join(base, path);
    if (link) {
      symlinkSync(link, file);
      continue;
    }
    if (text !== undefined) writeFileSync(file, text);
    else if (base64 !== undefined) writeFileSync(file, base64, 'base64');
    else mkdirSync(file);
    chmodSync(file, mode);
  }
}
