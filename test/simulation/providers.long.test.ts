import { expect, it } from 'vitest';
import { describeFailure, simulateSeed } from './simulation.ts';

it.each([...Array.from({ length: 40 }, (_, index) => index + 1), 71, 73, 126, 254, 707, 734, 782])(
  'keeps the guarantee with key providers in seed %i',
  async (seed) => {
    const result = await simulateSeed(seed, { providers: true });
    expect(result.violations, describeFailure(seed, result, ['--providers'])).toEqual([]);
  },
);
