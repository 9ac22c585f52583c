import { execFileSync } from 'node:child_process';
import { scratch } from './processes.ts';
import { repository } from './programs.ts';

/** A folder with the files of the first release, which upgrades start from. It takes a clone with its history. */
export function firstRelease(...paths: string[]): string {
  const folder = scratch();
  const input = execFileSync('git', ['archive', '314306e', ...paths], { cwd: repository, maxBuffer: 2 ** 28 });
  execFileSync('tar', ['-x', '-C', folder], { input });
  return folder;
}
