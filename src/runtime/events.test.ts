import { expect, it, vi } from 'vitest';
import { Events } from './events.ts';

it('waits for real work, sheds normal events before warnings, and logs them all', async () => {
  let caughtUp;
  const queue = { behind: true, idle: () => new Promise((resolve) => (caughtUp = resolve)) };
  const store = { create: vi.fn().mockRejectedValue(new Error('events are best effort')) };
  const log = { info: vi.fn(), warn: vi.fn() };
  const events = new Events({ store, queue, log, clock: { now: () => 0 } }, 'test');
  for (let index = 0; index < 1000; index++) {
    events.record(
      { apiVersion: 'v1', kind: 'Thing', metadata: { name: 'a' } },
      { reason: `R${index}`, message: '', warning: index === 0 },
    );
  }
  expect([store.create.mock.calls.length, log.info.mock.calls.length]).toEqual([0, 999]);
  queue.behind = false;
  caughtUp();
  await events.flush();
  const sent = store.create.mock.calls.map(([, { reason }]) => reason);
  expect([sent.length, sent[0], sent.at(-1)]).toEqual([200, 'R0', 'R999']);
});
