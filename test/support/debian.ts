import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';

/** Unpacks the packages into `folder`/root, with whatever they need that the system lacks. This takes no root and starts no service. */
export function unpackDebian(aptGet: string, packages: string[], folder: string): string {
  const [state, root] = [join(folder, 'apt'), join(folder, 'root')];
  for (const path of ['lists', 'archives']) mkdirSync(join(state, path, 'partial'), { recursive: true });
  const settings = [`Dir::State::Lists=${join(state, 'lists')}`, `Dir::Cache=${state}`, 'Debug::NoLocking=1'];
  const apt = (...args: string[]) =>
    execFileSync(aptGet, ['-qq', ...settings.flatMap((setting) => ['-o', setting]), ...args], {
      stdio: ['ignore', 2, 2],
    });
  apt('update');
  apt('install', '--yes', '--download-only', '--reinstall', '--no-install-recommends', ...packages);
  for (const file of readdirSync(join(state, 'archives')).filter((name) => name.endsWith('.deb')))
    execFileSync('dpkg', ['-x', join(state, 'archives', file), root]);
  rmSync(state, { recursive: true });
  return root;
}
