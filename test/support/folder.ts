import { mkdirSync, readdirSync, readFileSync, realpathSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { toYaml } from './manifests.ts';
import { perennial, scratch, startPerennial } from './processes.ts';

/** A folder of manifests and an output folder, and the command as a user runs it on them. */
export function folders(objects = []) {
  const base = scratch();
  const [dir, out] = [join(base, 'in'), join(base, 'out')];
  mkdirSync(dir);
  const folder = {
    base,
    dir,
    out,
    path: (...parts) => join(out, 'default', ...parts),
    write(content, name = 'pki.yaml') {
      writeFileSync(join(base, 'draft'), typeof content === 'string' ? content : toYaml(content));
      renameSync(join(base, 'draft'), join(dir, name));
    },
    /** One version of a Secret's files, whole. */
    files(name) {
      const version = realpathSync(folder.path(name, '..data'));
      return Object.fromEntries(readdirSync(version).map((file) => [file, readFileSync(join(version, file), 'utf8')]));
    },
    once: (...flags) => perennial('run', '--dir', dir, '--out', out, '--once', '--log-format', 'text', ...flags),
    start: (...flags) => startPerennial('--dir', dir, '--out', out, ...flags),
    command: (...args) => perennial(...args, '--out', out),
    async status(name) {
      const { items } = JSON.parse((await folder.command('status', '-o', 'json')).stdout);
      return items.find(({ metadata }) => metadata.name === name)?.status;
    },
  };
  folder.write(objects);
  return folder;
}
