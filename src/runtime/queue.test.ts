import { describe, expect, it, vi } from 'vitest';
import { Queue } from './queue.ts';
import { StoreError } from './store.ts';
import { VirtualClock } from './virtual-clock.ts';

const idle = { idle: 'needs-a-change' };

function setUp(answer = () => idle, more = {}) {
  const clock = new VirtualClock(0);
  const log = { error: vi.fn() };
  const queue = new Queue(clock, log);
  const runs = [];
  const controller = {
    reconcile: async ({ name: key }) => (runs.push(`${key}@${clock.now()}`), answer(key, clock.now())),
    ...more,
  };
  const add = (name, priority = 'live') => queue.add(controller, { group: '', kind: 'Test', name }, priority);
  return { queue, runs, log, add, advance: (by) => clock.advance(by, () => queue.idle()) };
}

function gate() {
  let open;
  return { closed: new Promise((resolve) => (open = () => resolve(idle))), open };
}

it('runs nothing before it is started, then the most urgent first, and each key once', async () => {
  const { queue, runs, add, advance } = setUp();
  for (const [key, priority] of [
    ['listed', 'bulk'],
    ['raised', 'bulk'],
    ['due', 'due'],
    ['edited', 'live'],
    ['raised', 'live'],
    ['edited', 'bulk'],
  ])
    add(key, priority);
  await new Promise(setImmediate);
  expect(runs).toEqual([]);
  queue.start();
  await advance(0);
  expect(runs).toEqual(['edited@0', 'raised@0', 'due@0', 'listed@0']);
});

it('never runs a key twice at once, and runs it again if it changed meanwhile', async () => {
  const { closed, open } = gate();
  const { queue, runs, add } = setUp(() => closed);
  queue.start();
  add('a');
  await vi.waitUntil(() => runs.length > 0);
  for (const key of ['a', 'a', 'b']) add(key);
  await vi.waitUntil(() => runs.length > 1);
  expect(runs).toEqual(['a@0', 'b@0']);
  open();
  await queue.idle();
  expect(runs).toEqual(['a@0', 'b@0', 'a@0']);
});

it('wakes when it was told to, and a change before then wins', async () => {
  const { queue, runs, add, advance } = setUp((_, now) => ({ wakeAt: now + 100 }));
  queue.start();
  add('a');
  await advance(130);
  add('a');
  await advance(110);
  expect(runs).toEqual(['a@0', 'a@100', 'a@130', 'a@230']);
});

it('backs off from a key that throws, and the others carry on', async () => {
  const { queue, runs, log, add, advance } = setUp((key) => (key === 'bad' ? Promise.reject(new Error('no')) : idle));
  queue.start();
  add('bad');
  add('good');
  await advance(2000);
  expect(runs).toEqual(['bad@0', 'good@0', 'bad@250', 'bad@750', 'bad@1750']);
  expect(log.error).toHaveBeenCalledWith('Test bad: no');
  expect(queue.failing).toBe(1);
});

it('retries a conflict at once and quietly, but not for ever', async () => {
  const { queue, runs, log, add, advance } = setUp(() => Promise.reject(new StoreError('Conflict', 'changed')));
  queue.start();
  add('a');
  await advance(0);
  expect([runs.length, log.error.mock.calls.length]).toEqual([6, 1]);
});

it('keeps slow work to its own lane', async () => {
  const { closed, open } = gate();
  const isSlow = (key) => key.startsWith('slow');
  const { queue, runs, add } = setUp((key) => (isSlow(key) ? closed : idle), {
    lane: ({ name }) => (isSlow(name) ? { name: 'slow', workers: 2 } : undefined),
  });
  for (let index = 0; index < 50; index++) add(`slow-${index}`);
  add('quick', 'bulk');
  queue.start();
  await vi.waitUntil(() => runs.includes('quick@0'));
  expect(runs).toHaveLength(3);
  const stopped = queue.stop();
  open();
  await stopped;
  expect(runs).toHaveLength(3);
});

it('starts bulk work in groups, and urgent work as soon as one worker is free', async () => {
  const gates = Array.from({ length: 8 }, gate);
  const { queue, runs, add } = setUp((key) => gates[key]?.closed ?? idle, {
    lane: () => ({ name: 'grouped', workers: 4, together: 2 }),
  });
  for (const key of gates.keys()) add(String(key), 'bulk');
  queue.start();
  await vi.waitUntil(() => runs.length === 4);
  gates[0].open();
  add('urgent');
  await vi.waitUntil(() => runs.includes('urgent@0'));
  await new Promise(setImmediate);
  expect(runs).toHaveLength(5);
  gates[1].open();
  await vi.waitUntil(() => runs.length === 7);
  for (const { open } of gates) open();
  await queue.idle();
  expect(runs).toHaveLength(9);
});

it.each([true, false])('is behind only for a lane that computes (%s), and not for a slow server', async (computes) => {
  const { closed, open } = gate();
  const { queue, runs, add } = setUp(() => closed, { lane: () => ({ name: 'slow', workers: 1, computes }) });
  for (const key of ['first', 'second']) add(key);
  queue.start();
  await vi.waitUntil(() => runs.length > 0);
  expect(queue.behind).toBe(computes);
  open();
  await queue.idle();
  expect(queue.behind).toBe(false);
});

describe('namespaces take turns', () => {
  /** A run for a name that starts with "held" ends when the test lets it. */
  function tenants(lane, answer) {
    const { closed, open } = gate();
    const queue = new Queue(new VirtualClock(0), { error: vi.fn() });
    const runs = [];
    const controller = {
      lane: () => ({ name: 'test', ...lane }),
      async reconcile(ref) {
        runs.push(ref.namespace);
        return answer?.(ref, queue) ?? (ref.name.startsWith('held') ? closed : idle);
      },
    };
    const add = (namespace, count, priority, prefix = 'quick') => {
      for (let index = 0; index < count; index++)
        queue.add(controller, { group: '', kind: 'Test', namespace, name: `${prefix}-${index}` }, priority);
    };
    return { queue, runs, add, open };
  }

  it.each([
    ['live', 2],
    ['due', 4],
    ['bulk', 4],
  ])("so that a flood of edits does not starve another's %s work", async (priority, every) => {
    const { queue, runs, add } = tenants({ workers: 1 });
    add('loud', 100, 'live');
    add('quiet', 3, priority);
    queue.start();
    await queue.idle();
    expect(runs.flatMap((tenant, index) => (tenant === 'quiet' ? [index + 1] : []))).toEqual([
      every,
      2 * every,
      3 * every,
    ]);
  });

  it("so that one's renewals get through floods of every priority", async () => {
    const { queue, runs, add } = tenants({ workers: 1 });
    for (const tenant of ['a', 'b'])
      for (const priority of ['live', 'due', 'bulk']) add(tenant, 100, priority, priority);
    add('quiet', 1, 'due');
    queue.start();
    await queue.idle();
    expect(runs.indexOf('quiet')).toBeLessThan(24);
  });

  it('with spare workers when one holds all the rest, and each gets only one of those', async () => {
    const { queue, runs, add, open } = tenants({ workers: 4, together: 2, spare: 2 });
    add('loud', 50, 'live', 'held');
    queue.start();
    await vi.waitUntil(() => runs.length === 4);
    add('slow', 50, 'live', 'held');
    add('quiet', 3, 'bulk');
    await vi.waitUntil(() => runs.length >= 8);
    expect(runs.slice(4).sort()).toEqual(['quiet', 'quiet', 'quiet', 'slow']);
    open();
    await queue.idle();
    expect(runs).toHaveLength(103);
  });

  it.each(['idle', 'stop'])('and runs that stand aside hold no worker, and end before %s() does', async (end) => {
    const shared = gate();
    let resumed = 0;
    const { queue, runs, add } = tenants({ workers: 2 }, (ref, queue) =>
      queue.aside(ref, shared.closed).finally(() => resumed++),
    );
    add('loud', 50, 'live');
    queue.start();
    await vi.waitUntil(() => runs.length === 50);
    const ended = queue[end]().then(() => resumed);
    shared.open();
    expect(await ended).toBe(50);
  });
});

it('starts nothing while it is held', async () => {
  const { closed, open } = gate();
  const { queue, runs, add } = setUp();
  queue.start();
  queue.hold(closed);
  add('a');
  for (let turn = 0; turn < 3; turn++) await new Promise(setImmediate);
  expect(runs).toEqual([]);
  open();
  await queue.idle();
  expect(runs).toEqual(['a@0']);
});

it('calls a run that waits for a server stuck only after many times the limit of a call', async () => {
  let minutes = 0;
  const queue = new Queue(new VirtualClock(0), { error: vi.fn() }, () => minutes * 60_000);
  const { closed, open } = gate();
  const controller = { reconcile: vi.fn(() => closed), lane: () => ({ name: 'signing', workers: 1 }) };
  queue.add(controller, { group: '', kind: 'Test', name: 'slow' }, 'live');
  queue.start();
  await vi.waitFor(() => expect(controller.reconcile).toHaveBeenCalled());
  minutes = 11;
  expect([queue.stuck(90_000).length, queue.stuck(1000).length]).toEqual([0, 1]);
  minutes = 46;
  expect(queue.stuck(90_000)).toHaveLength(1);
  open();
});
