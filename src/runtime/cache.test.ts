import { describe, expect, it, vi } from 'vitest';
import { Cache, declarationChanged } from './cache.ts';
import { Rewinds } from './rewinds.ts';
import { StoreError } from './store.ts';
import { VirtualClock } from './virtual-clock.ts';

const kind = { apiVersion: 'v1', kind: 'Thing', plural: 'things', namespaced: false };
const thing = (name, version, more = {}) => ({ metadata: { name, resourceVersion: String(version), ...more } });

/** A store whose every answer the test gives. */
async function setUp(...pages) {
  const clock = new VirtualClock(0);
  const [watches, updates] = [[], []];
  const store = {
    list: vi.fn(async () => {
      const page = await pages.shift();
      return page instanceof Error ? Promise.reject(page) : page;
    }),
    watch: (_kind, _selection, version, report) =>
      new Promise((end, fail) => watches.push({ version, report, end, fail, at: clock.now() })),
    get: vi.fn(),
    patch: vi.fn(),
  };
  const cache = new Cache({ store, clock, log: { warn: vi.fn() }, random: () => 0.5 }, kind, {}, (object) => object);
  cache.onUpdate(({ key, after, source }) =>
    updates.push(`${key} ${after?.metadata.resourceVersion ?? 'gone'} ${source}`),
  );
  await cache.start(new AbortController().signal);
  await clock.advance(0);
  const put = (object) => watches.at(-1).report({ type: 'put', object });
  return { cache, store, clock, watches, updates, put };
}

it('lists in pages, and a relist swaps in one step and reports what vanished', async () => {
  let lastPage;
  const first = [
    { items: [thing('a', 1)], version: '3', next: 'more' },
    { items: [thing('b', 2), thing('c', 3)], version: '3' },
  ];
  const second = [
    { items: [thing('a', 1), thing('c', 8)], version: '9', next: 'more' },
    new Promise((resolve) => (lastPage = resolve)),
  ];
  const { cache, store, clock, watches, updates } = await setUp(...first, ...second);
  expect(store.list.mock.calls.map(([, , page]) => page)).toEqual([{ limit: 250 }, { limit: 250, after: 'more' }]);
  expect(updates.splice(0)).toEqual(['a 1 first-list', 'b 2 first-list', 'c 3 first-list']);
  watches[0].fail(new StoreError('Expired', 'too old'));
  await clock.advance(1000);
  expect([cache.get('b'), cache.get('c'), updates]).toEqual([thing('b', 2), thing('c', 3), []]);
  lastPage({ items: [], version: '9' });
  await clock.advance(0);
  expect([updates, watches[1].version]).toEqual([['b gone change', 'c 8 change'], '9']);
});

it('reconnects from the last bookmark, at once after a good stream and with backoff after a bad one', async () => {
  const { clock, watches } = await setUp({ items: [], version: '1' });
  watches[0].report({ type: 'bookmark', version: '50' });
  await clock.advance(290_000);
  watches[0].end();
  for (let failures = 0; failures < 4; failures++) {
    const { length } = watches;
    while (watches.length === length) await clock.advance(10);
    watches.at(-1).fail(new StoreError('Unavailable', 'down'));
  }
  expect(watches.slice(1).map(({ version }) => version)).toEqual(['50', '50', '50', '50']);
  expect(watches.slice(1).map(({ at }) => at - 290_000)).toEqual([0, 160, 460, 1060]);
});

it('takes a kind whose CRD arrives late', async () => {
  const { clock, updates } = await setUp(new StoreError('NotFound', 'no such kind'), {
    items: [thing('a', 1)],
    version: '1',
  });
  await clock.advance(2000);
  expect(updates).toEqual(['a 1 change']);
});

it('is never older than its own write, and knows the echo of that write even if it comes first', async () => {
  const { cache, store, updates, put } = await setUp({ items: [thing('a', 8)], version: '8' });
  store.patch.mockResolvedValueOnce(thing('a', 10));
  await cache.patch(cache.get('a'), { spec: 1 });
  expect(store.patch.mock.calls[0][2]).toEqual({ spec: 1, metadata: { resourceVersion: '8' } });
  put(thing('a', 9));
  expect(cache.get('a')).toEqual(thing('a', 10));
  put(thing('a', 10));
  store.patch.mockImplementationOnce(async () => (put(thing('a', 11)), put(thing('a', 12)), thing('a', 11)));
  await cache.patch(cache.get('a'), { spec: 2 });
  expect(updates.slice(1)).toEqual(['a 10 own-write', 'a 11 own-write', 'a 12 change']);
});

it('asks the store once after a write whose outcome it does not know', async () => {
  const { cache, store } = await setUp({ items: [thing('a', 1)], version: '1' });
  store.patch.mockRejectedValue(new StoreError('Unavailable', 'no reply'));
  store.get.mockResolvedValue(thing('a', 2));
  await expect(cache.patch(cache.get('a'), {})).rejects.toThrow('no reply');
  expect([await cache.read('a'), await cache.read('a')]).toEqual([thing('a', 2), thing('a', 2)]);
  expect(store.get).toHaveBeenCalledOnce();
});

it('tells a change of status from a new object under the same name', () => {
  const before = thing('a', 1, { uid: 'x', generation: 1 });
  expect(declarationChanged({ before, after: { ...thing('a', 2, { uid: 'x', generation: 1 }), status: {} } })).toBe(
    false,
  );
  expect(declarationChanged({ before, after: thing('a', 2, { uid: 'y', generation: 1 }) })).toBe(true);
});

describe('a store whose versions can go back', () => {
  /** Two caches on one store, which answers from `state`. */
  async function twoCaches() {
    const [clock, log, holds] = [new VirtualClock(0), { warn: vi.fn() }, []];
    const state = { version: '20', items: [thing('a', 5), thing('b', 15), thing('c', 20)], down: false };
    const breaks = [];
    const answer = async (reply) =>
      state.down ? Promise.reject(new StoreError('Unavailable', 'down')) : structuredClone(reply);
    const store = {
      list: vi.fn(() => answer({ items: state.items, version: state.version })),
      get: (_, { name }) => answer(state.items.find(({ metadata }) => metadata.name === name)),
      watch: (...args) => new Promise((end, fail) => (breaks.push(fail), args.at(-1).addEventListener('abort', end))),
      patch: vi.fn(),
    };
    const rewinds = new Rewinds(log);
    rewinds.onUpdate((over) => holds.push(over));
    const caches = [0, 1].map(
      (chance) => new Cache({ store, clock, log, rewinds, random: () => chance }, kind, {}, (one) => one),
    );
    await Promise.all(caches.map((cache) => cache.start(new AbortController().signal)));
    await clock.advance(2000);
    return {
      caches,
      store,
      noticed: () => log.warn.mock.calls.filter(([message]) => message.includes('went back')).length,
      clock,
      holds,
      fail: (error) => breaks[0](error),
      /** No request fails, as for a process that was frozen meanwhile. */
      async unnoticed(after) {
        Object.assign(state, after);
        breaks[0](new StoreError('Unavailable', 'reset'));
        await vi.waitUntil(() => holds.length > 0);
        while (holds.length > 0) await holds.shift();
      },
      /** Ends as soon as the quicker of the two has found the store again. */
      async outage(after) {
        state.down = true;
        for (const fail of breaks.splice(0)) fail(new StoreError('Unavailable', 'down'));
        await clock.advance(61_000);
        Object.assign(state, after, { down: false });
        holds.length = 0;
        while (holds.length === 0) await clock.advance(10);
        while (holds.length > 0) await holds.shift();
      },
    };
  }

  it('is not listed again after an outage that changed nothing', async () => {
    const { store, outage, noticed } = await twoCaches();
    await outage({});
    expect([store.list.mock.calls.filter(([, , { limit }]) => limit > 1).length, noticed()]).toEqual([2, 0]);
  });

  it.each(['12', '900'])('is known in every cache before work goes on, at version %s', async (version) => {
    const { caches, outage, noticed } = await twoCaches();
    const unchanged = caches[0].get('a');
    await outage({ version, items: [thing('a', 5), thing('b', 10)] });
    expect(caches.map((cache) => [...cache.values()])).toEqual(Array(2).fill([thing('a', 5), thing('b', 10)]));
    expect(caches[0].get('a')).toBe(unchanged);
    expect(noticed()).toBe(1);
  });

  it('is known before work goes on even if no request failed', async () => {
    const { caches, unnoticed, noticed } = await twoCaches();
    await unnoticed({ version: '900', items: [thing('b', 10)] });
    expect([caches.map((cache) => cache.get('b')), noticed()]).toEqual([[thing('b', 10), thing('b', 10)], 1]);
  });

  it('holds work up once, and not at each retry, while a list keeps failing slowly', async () => {
    const { store, clock, holds, fail } = await twoCaches();
    const slowly = (_, reject) => clock.at(clock.now() + 2000, () => reject(new StoreError('Unavailable', 'slow')));
    store.list.mockImplementation(() => new Promise(slowly));
    fail(new StoreError('Expired', 'too old'));
    await clock.advance(60_000);
    expect([store.list.mock.calls.length > 8, holds.length]).toEqual([true, 1]);
  });

  it('is not suspected for a patch that changed nothing', async () => {
    const { caches, store, noticed } = await twoCaches();
    store.patch.mockResolvedValue(thing('unseen', 3));
    await caches[0].patch(thing('unseen', 3), {});
    expect(noticed()).toBe(0);
  });
});
