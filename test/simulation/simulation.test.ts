import { expect, it } from 'vitest';
import { describeFailure, simulateSeed } from './simulation.ts';

it.each([1, 2, 3, 11, 195, 255, 327, 396, 451, 578, 646, 867])('keeps the guarantee for seed %i', async (seed) => {
  const result = await simulateSeed(seed);
  expect(result.violations, describeFailure(seed, result)).toEqual([]);
  expect(result.counts.rotations).toBeGreaterThan(0);
  expect(result.counts.pairs).toBeGreaterThan(100);
});

it('makes the same writes in the same order from the same seed', async () => {
  const [first, second] = [await simulateSeed(8), await simulateSeed(8)];
  expect(second.writes).toEqual(first.writes);
  expect(second.story).toEqual(first.story);
});
