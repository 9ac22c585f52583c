import { expect, it } from 'vitest';
import { Batches } from './batches.ts';
import { VirtualClock } from './virtual-clock.ts';

it('takes all that wait in one go, after the rest that the last go asked for, unless it is hurried', async () => {
  const [clock, done] = [new VirtualClock(0), []];
  const batches = new Batches(async (names) => (done.push(`${names.join('')}@${clock.now()}`), { rest: 100 }), clock);
  for (const [name, wait] of Object.entries({ a: 10, b: 10, c: 300, d: 10, e: 10 })) {
    void batches.add(name);
    await clock.advance(wait);
  }
  batches.hurry();
  await clock.advance(0);
  expect(done).toEqual(['a@0', 'bc@100', 'd@320', 'e@340']);
});
