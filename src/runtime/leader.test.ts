import { expect, it, vi } from 'vitest';
import { MemoryStore } from '../stores/memory/memory-store.ts';
import { Election, leaseKind } from './leader.ts';
import { VirtualClock } from './virtual-clock.ts';

const lease = { name: 'test', namespace: 'default' };

function cluster() {
  const clock = new VirtualClock(0);
  const store = new MemoryStore(clock);
  const replica = async (identity, candidate?) => {
    const log = { info: vi.fn(), warn: vi.fn() };
    const election = new Election({ store, clock, wallTime: () => clock.now(), lease, identity, log });
    const running = new AbortController();
    const ended = election.acquire(running.signal, candidate).then(() => election.hold(running.signal));
    await clock.advance(0);
    return { election, ended, log, die: () => running.abort() };
  };
  return { clock, store, replica };
}

async function twoReplicas() {
  const { clock, store, replica } = cluster();
  return { clock, store, first: await replica('first'), second: await replica('second') };
}

it('has one leader, who renews every two seconds', async () => {
  const { clock, store, first, second } = await twoReplicas();
  await clock.advance(60_000);
  expect([first.election.leading, second.election.leading]).toEqual([true, false]);
  expect(await store.get(leaseKind, lease)).toMatchObject({
    metadata: { resourceVersion: '31' },
    spec: { holderIdentity: 'first', leaseDurationSeconds: 15 },
  });
});

it('takes over from a dead leader after 15 seconds, when that one has long stopped writing', async () => {
  const { clock, first, second } = await twoReplicas();
  first.die();
  await clock.advance(10_000);
  expect([first.election.leading, second.election.leading]).toEqual([false, false]);
  await clock.advance(4_999);
  expect(second.election.leading).toBe(false);
  await clock.advance(2_000);
  expect(second.election.leading).toBe(true);
});

it('takes over within two seconds of a release', async () => {
  const { clock, first, second } = await twoReplicas();
  first.die();
  await first.election.release();
  await clock.advance(2_000);
  expect(second.election.leading).toBe(true);
});

it('refuses the writes of a leader that was frozen, before any timer has run', async () => {
  const { clock, first } = await twoReplicas();
  const fenced = first.election.fenced();
  await fenced.create(leaseKind, { metadata: { ...lease, name: 'allowed' } });
  clock.jump(10_000);
  await expect(fenced.create(leaseKind, { metadata: { ...lease, name: 'refused' } })).rejects.toThrow(
    'does not hold the Lease',
  );
});

it('gives up ten seconds after its last renewal, even if the store never answers', async () => {
  const { clock, store, first } = await twoReplicas();
  store.get = () => new Promise(() => undefined);
  const ended = first.ended.then(() => clock.now());
  await clock.advance(20_000);
  expect(await ended).toBe(10_000);
});

const after = (clock, delay) => new Promise((resolve) => clock.at(clock.now() + delay, resolve));

it('takes the Lease only once it is prepared', async () => {
  const { clock, store, replica } = cluster();
  const { election } = await replica('slow', { prepare: () => after(clock, 40_000) });
  await clock.advance(39_000);
  expect(await store.get(leaseKind, lease)).toBeUndefined();
  await clock.advance(1_000);
  expect(election.leading).toBe(true);
});

it('stands down if another was quicker, and prepares again when its turn comes', async () => {
  const { clock, replica } = cluster();
  const candidate = { prepare: vi.fn(() => after(clock, 5_000)), standDown: vi.fn() };
  const [slow, quick] = [await replica('slow', candidate), await replica('quick')];
  const state = () => [
    slow.election.leading,
    candidate.prepare.mock.calls.length,
    candidate.standDown.mock.calls.length,
  ];
  await clock.advance(60_000);
  expect(state()).toEqual([false, 1, 1]);
  quick.die();
  await clock.advance(22_000);
  expect(state()).toEqual([true, 2, 1]);
});

it('leaves the Lease alone while calls are too slow to keep it, and says so', async () => {
  const { clock, store, replica } = cluster();
  const get = store.get.bind(store);
  store.get = (...args) => after(clock, 6_000).then(() => get(...args));
  const { election, log } = await replica('slow');
  await clock.advance(60_000);
  expect(await get(leaseKind, lease)).toBeUndefined();
  expect(log.warn).toHaveBeenCalledWith(expect.stringContaining('reading it took 6 s'));
  store.get = get;
  await clock.advance(8_000);
  expect(election.leading).toBe(true);
});

it('goes on after a freeze if nobody took its place', async () => {
  const { clock, replica } = cluster();
  const { election, log } = await replica('only');
  clock.jump(60_000);
  expect(election.leading).toBe(false);
  await clock.advance(2_000);
  expect([election.leading, log.warn.mock.calls]).toEqual([true, [[expect.stringContaining('late')]]]);
});

it.each(['other', null])('ends after a freeze if the holder has become %s', async (holderIdentity) => {
  const { clock, store, replica } = cluster();
  const { election, ended } = await replica('frozen');
  clock.jump(60_000);
  const changed = await store.patch(leaseKind, lease, { spec: { holderIdentity } });
  await clock.advance(2_000);
  await ended;
  expect([election.leading, await store.get(leaseKind, lease)]).toEqual([false, changed]);
});
