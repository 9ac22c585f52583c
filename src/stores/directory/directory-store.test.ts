import { cpSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { decodeFiles, encodeFiles, secret } from '../../../test/support/manifests.ts';
import { run, scratch } from '../../../test/support/processes.ts';
import { kinds } from '../../api/kinds.ts';
import { RealClock } from '../../runtime/clock.ts';
import { DirectoryStore } from './directory-store.ts';
import { Lock } from './lock.ts';

vi.mock('node:fs', async (original) => {
  const fs = await original();
  return { ...fs, renameSync: vi.fn(fs.renameSync) };
});

const ref = { namespace: 'default', name: 'a' };
const change = (step) => ({
  metadata: { annotations: { step } },
  data: encodeFiles({ 'tls.crt': step, [step]: 'x', one: null }),
});

function open(out) {
  const store = new DirectoryStore({ out, clock: new RealClock() });
  store.load();
  return store;
}

async function withSecret() {
  const out = scratch();
  const store = open(out);
  await store.create(kinds.Secret, {
    ...secret('a', { 'tls.crt': 'one', one: 'x' }),
    metadata: { ...ref, annotations: { step: 'one' } },
  });
  return { out, store };
}

it('has the files and the metadata of the same write, wherever that write is cut off', async () => {
  const rename = vi.mocked(renameSync).getMockImplementation();
  onTestFinished(() => vi.mocked(renameSync).mockImplementation(rename));
  const { out, store } = await withSecret();
  const moments = [];
  const keep = () =>
    moments.push(join(scratch(), 'out')) && cpSync(out, moments.at(-1), { recursive: true, verbatimSymlinks: true });
  vi.mocked(renameSync).mockImplementation((...paths) => (keep(), rename(...paths), keep()));
  await store.patch(kinds.Secret, ref, change('two'));
  const found = await Promise.all(moments.map((moment) => open(moment).get(kinds.Secret, ref)));
  for (const object of found) {
    const { step } = object.metadata.annotations;
    expect(decodeFiles(object)).toEqual({ 'tls.crt': step, [step]: 'x' });
  }
  expect([...new Set(found.map(({ metadata }) => metadata.annotations.step))]).toEqual(['one', 'two']);
});

it('opens a copy that followed the links, and writes to it', async () => {
  const { out, store } = await withSecret();
  await store.patch(kinds.Secret, ref, change('two'));
  const copy = join(scratch(), 'out');
  await run('cp', ['-RL', out, copy]);
  const reopened = open(copy);
  expect((await reopened.get(kinds.Secret, ref)).metadata.annotations.step).toBe('two');
  await reopened.patch(kinds.Secret, ref, { data: encodeFiles({ 'tls.crt': 'three', two: null }) });
  reopened.sweep(0);
  expect(decodeFiles(await open(copy).get(kinds.Secret, ref))).toEqual({ 'tls.crt': 'three' });
  expect(readdirSync(join(copy, 'default/a'))).toEqual([expect.stringMatching(/^\.\.\d/), '..data', 'tls.crt']);
});

it('does not write over an edit that it has not seen', async () => {
  const { out, store } = await withSecret();
  writeFileSync(join(out, 'default/a/tls.crt'), 'edited');
  await expect(store.patch(kinds.Secret, ref, change('two'))).rejects.toMatchObject({ code: 'Conflict' });
  expect(decodeFiles(await store.get(kinds.Secret, ref))['tls.crt']).toBe('edited');
});

it('takes away only what a manifest itself had set', async () => {
  const store = open(scratch());
  store.apply(kinds.Issuer, { metadata: { ...ref, annotations: { theirs: 'x' } }, spec: { selfSigned: {} } });
  await store.patch(kinds.Issuer, ref, { metadata: { annotations: { ours: 'y' } } });
  store.apply(kinds.Issuer, { metadata: ref, spec: { selfSigned: {} } });
  expect((await store.get(kinds.Issuer, ref)).metadata.annotations).toEqual({ ours: 'y' });
});

it('finds the Secrets when its own state is lost', async () => {
  const { out } = await withSecret();
  rmSync(join(out, '.perennial'), { recursive: true });
  expect(decodeFiles(await open(out).get(kinds.Secret, ref))).toEqual({ 'tls.crt': 'one', one: 'x' });
});

it('tells by its heartbeat whether a holder in another container is alive', async () => {
  const directory = scratch();
  const lock = await Lock.take(directory, 'out');
  const file = join(directory, 'lock-1');
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file)), place: 'elsewhere' }));
  await expect(Lock.take(directory, 'out')).rejects.toThrow('in use');
  lock.release();
  expect((await Lock.take(directory, 'out')).held).toBe(true);
});
