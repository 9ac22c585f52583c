/** Programs that exist in the version we need only as Go modules. Only long tests may ask for one. */
import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { run } from './processes.ts';
import { recentGo, repository } from './programs.ts';

/** Builds it once. Go's caches stay in .tools/ too. */
export async function goProgram(path, version) {
  const home = join(repository, '.tools', 'go');
  const folder = join(home, `${basename(path)}@${version}`);
  const file = join(folder, basename(path));
  if (existsSync(file)) return file;
  console.error(`Building ${path}@${version} into .tools/`);
  const caches = { GOPATH: home, GOMODCACHE: join(home, 'modules'), GOCACHE: join(home, 'cache') };
  // Without -modcacherw, "rm -r .tools" would fail.
  const { code, stderr } = await run(recentGo(), ['install', '-modcacherw', `${path}@${version}`], {
    env: { ...process.env, ...caches, GOBIN: folder, CGO_ENABLED: '0' },
  });
  if (code !== 0) throw new Error(`Cannot build ${path}@${version}:\n${stderr}`);
  return file;
}
