import { expect, it } from 'vitest';
import { describeFailure, simulateSeed } from './simulation.ts';
import { simulateTruth } from './truth.ts';

it.each([1, 2, 3, 11, 195, 255, 327, 396, 451, 578, 646, 867])(
  'keeps the guarantee for three years of seed %i',
  async (seed) => {
    const result = await simulateSeed(seed, { years: 3 });
    expect(result.violations, describeFailure(seed, result)).toEqual([]);
    expect(result.counts.rotations).toBeGreaterThan(0);
    expect(result.counts.pairs).toBeGreaterThan(100);
  },
);

const seeds = Array.from({ length: 40 }, (_, index) => index + 1);
/** Each of these takes a path that few do. */
const rare = [169, 1130, 1277, 1606, 3876, 5047, 6838, 6860, 9431];

it.each([...seeds, ...rare])('keeps it through the accidents of seed %i', async (seed) => {
  const result = await simulateSeed(seed);
  expect(result.violations, describeFailure(seed, result)).toEqual([]);
});

it.each([...seeds.slice(0, 15), 555])('keeps "status --strict" true in seed %i', async (seed) => {
  const result = await simulateTruth(seed);
  expect(result.violations, describeFailure(seed, result, ['--truth'])).toEqual([]);
});

it('finds violations once the guard is switched off', async () => {
  const found = [];
  for (const seed of [...seeds, 59]) found.push(...(await simulateSeed(seed, { guarded: false })).violations);
  for (const violation of ['just after the clock stepped', 'was given another CA', 'lost a key that was there before'])
    expect(found.join()).toContain(violation);
});

it('makes the same writes in the same order from the same seed', async () => {
  const [first, second] = [await simulateSeed(8), await simulateSeed(8)];
  expect(second.writes).toEqual(first.writes);
  // Keys and serial numbers are random.
  const told = ({ story }) => story.map((line) => line.replace(/[0-9a-f]{16,}/g, ''));
  expect(told(second)).toEqual(told(first));
});
