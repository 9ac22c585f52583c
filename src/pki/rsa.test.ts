import { setImmediate as turn } from 'node:timers/promises';
import { expect, it, vi } from 'vitest';
import { generateRsa } from './rsa.ts';

const children = vi.hoisted(() => []);
vi.mock('node:child_process', () => ({ execFile: (...args) => children.push(args.at(-1)) }));

it('starts one process at a time for the large keys of a tenant, and two in all', async () => {
  const ask = (tenant) => Array.from({ length: 3 }, () => generateRsa(8192, { tenant }));
  const keys = ask('a');
  await turn();
  expect(children).toHaveLength(1);
  keys.push(...ask('b'), ...ask('c'));
  await turn();
  expect(children).toHaveLength(2);
  for (; children.length > 0; await turn()) children.shift()(null, { stdout: '00 00' });
  expect(await Promise.all(keys)).toHaveLength(9);
});
