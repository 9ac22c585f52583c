import { setImmediate as turn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { groupSize, KeyLine } from './key-line.ts';

/** A line whose keys are finished by hand, the oldest first. */
function lineOf(threads) {
  const state = { time: 0, running: [], made: [], failed: [] };
  const line = new KeyLine(threads, () => state.time);
  const ask = (name, ticket) =>
    void line
      .make(() => new Promise((resolve, reject) => state.running.push({ name, resolve, reject })), ticket)
      .then(
        () => state.made.push(name),
        () => state.failed.push(name),
      );
  async function finish(count = 1, how = 'resolve') {
    for (await turn(); count-- > 0; await turn()) state.running.shift()[how]();
  }
  return Object.assign(state, { ask, finish });
}
const upTo = (count) => [...Array(count).keys()];

it('keeps to its threads, and hands a backlog over in groups', async () => {
  const line = lineOf(2);
  for (const name of upTo(groupSize + 5)) line.ask(name);
  await line.finish(groupSize - 1);
  expect(line.running).toHaveLength(2);
  expect(line.made).toEqual([]);
  await line.finish();
  expect(line.made).toEqual(upTo(groupSize));
  await line.finish(5);
  expect(line.made).toEqual(upTo(groupSize + 5));
});

it('does not wait for a full group of slow keys', async () => {
  const line = lineOf(1);
  for (const name of upTo(10)) line.ask(name);
  await line.finish();
  line.time += 500;
  await line.finish();
  expect(line.made).toEqual([0, 1]);
});

it('makes an urgent key next, and hands it over at once', async () => {
  const line = lineOf(1);
  for (const name of upTo(10)) line.ask(name, { rank: 2 });
  line.ask('urgent', { rank: 0 });
  await line.finish(2);
  expect(line.made).toEqual(['urgent']);
  expect(line.running.map(({ name }) => name)).toEqual([1]);
});

it('starts no key for those who gave up, and still hands over what it made', async () => {
  const [line, stopping] = [lineOf(1), new AbortController()];
  for (const name of upTo(5)) line.ask(name, { signal: stopping.signal });
  await line.finish();
  stopping.abort();
  await line.finish();
  expect(line).toMatchObject({ made: [0, 1], failed: [2, 3, 4], running: [] });
});

it('gets its thread back from a key that failed', async () => {
  const line = lineOf(1);
  for (const name of upTo(2)) line.ask(name);
  await line.finish(1, 'reject');
  await line.finish();
  expect(line).toMatchObject({ made: [1], failed: [0] });
});

it.each([0, 1, 2])(
  "makes another tenant's key of rank %i next, whatever waits, and hands it over at once",
  async (rank) => {
    const line = lineOf(2);
    for (const name of upTo(50)) line.ask(name, { tenant: 'loud', rank: 0 });
    await line.finish(3);
    line.ask('quiet', { tenant: 'quiet', rank });
    await line.finish(3);
    expect(line.made).toEqual(['quiet']);
  },
);

it('alternates between two backlogs', async () => {
  const line = lineOf(1);
  for (const tenant of ['a', 'b']) for (const name of upTo(10)) line.ask(tenant + name, { tenant });
  const order = [];
  while (order.length < 7) {
    await line.finish(order.length > 0 ? 1 : 0);
    order.push(line.running[0].name);
  }
  expect(order.slice(1)).toEqual(['a1', 'b0', 'a2', 'b1', 'a3', 'b2']);
});

it("starts another tenant's key at once beside a backlog of slow ones", async () => {
  const line = lineOf(3);
  for (const name of upTo(10)) line.ask(name, { tenant: 'loud', slow: true });
  await line.finish();
  line.ask('quiet', { tenant: 'quiet' });
  await line.finish(0);
  expect(line.running.map(({ name }) => name)).toEqual([1, 2, 'quiet']);
});
