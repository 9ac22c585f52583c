import { expect, it, vi } from 'vitest';
import { MemoryStore } from '../stores/memory/memory-store.ts';
import { Election, leaseKind } from './leader.ts';
import { VirtualClock } from './virtual-clock.ts';

const lease = { name: 'test', namespace: 'default' };

async function twoReplicas() {
  const clock = new VirtualClock(0);
  const store = new MemoryStore(clock);
  const replica = async (identity) => {
    const election = new Election({
      store,
      clock,
      wallTime: () => clock.now(),
      lease,
      identity,
      log: { info: vi.fn(), warn: vi.fn() },
    });
    const running = new AbortController();
    const ended = election.acquire(running.signal).then(() => election.hold(running.signal));
    await clock.advance(0);
    return { election, ended, die: () => running.abort() };
  };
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
