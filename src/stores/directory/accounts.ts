/** The users and groups of this machine, by name or by number. */
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { ifPresent, type Owner } from './files.ts';

type Database = 'passwd' | 'group';

export const ownerPattern = /^(\d{1,9}|[A-Za-z_][-\w.@$]{0,255})(?::(\d{1,9}|[A-Za-z_][-\w.@$]{0,255}))?$/;
export const ownerCure = 'Write USER or USER:GROUP, in names or numbers, as in "postgres" or "1000:1000".';

export const thisProcess = (): Owner => ({ uid: process.getuid?.() ?? 0, gid: process.getgid?.() ?? 0 });

const isNumber = (text: string): boolean => /^\d+$/.test(text);

/** The file comes first, because an image may have no getent. That knows the other sources, such as LDAP. */
function lookUp(database: Database, key: string): string[] | undefined {
  const entryIn = (text: string | null | undefined): string[] | undefined =>
    text
      ?.split('\n')
      .map((line) => line.split(':'))
      .find((fields) => fields[isNumber(key) ? 2 : 0] === key);
  return (
    entryIn(ifPresent(() => readFileSync(`/etc/${database}`, 'utf8'))) ??
    entryIn(spawnSync('getent', [database, key], { encoding: 'utf8', timeout: 2_000 }).stdout)
  );
}

/** Long enough that a thousand Secrets of one user cost one look, and short enough that a new user is found. */
const remembered = 2_000;
const entries = new Map<string, { entry?: string[]; at: number }>();

function entryOf(database: Database, key: string): string[] | undefined {
  const known = entries.get(`${database} ${key}`);
  if (known && performance.now() - known.at < remembered) return known.entry;
  const entry = lookUp(database, key);
  entries.set(`${database} ${key}`, { entry, at: performance.now() });
  return entry;
}

/** For a text that fits `ownerPattern`. Or what is unknown, as the rest of a sentence. A user alone has its own group. */
export function findOwner(text: string): Owner | string {
  const [user = '', group] = text.split(':');
  const numberOf = (database: Database, key: string): string | undefined =>
    isNumber(key) ? key : entryOf(database, key)?.[2];
  const uid = numberOf('passwd', user);
  const gid = group ? numberOf('group', group) : (entryOf('passwd', user)?.[3] ?? thisProcess().gid);
  if (uid !== undefined && gid !== undefined) return { uid: Number(uid), gid: Number(gid) };
  const unknown = uid === undefined ? `user "${user}"` : `group "${group ?? ''}"`;
  return `names the ${unknown}, which this machine does not have. Create it first, or write numbers, as in "1000:1000".`;
}
