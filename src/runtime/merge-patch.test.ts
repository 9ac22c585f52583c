import fc from 'fast-check';
import { expect, it } from 'vitest';
import { applyPatch, diff } from './merge-patch.ts';

it('finds the patch between any two objects, and none between equal ones', () => {
  const { object } = fc.letrec((tie) => ({
    object: fc.dictionary(fc.constantFrom('a', 'b', 'constructor'), tie('value'), { noNullPrototype: true }),
    value: fc.oneof({ maxDepth: 3 }, fc.nat(2), fc.array(fc.nat(1), { maxLength: 2 }), tie('object')),
  }));
  const property = fc.property(object, object, (before, after) => {
    expect(diff(after, structuredClone(after))).toBeUndefined();
    expect(applyPatch(before, diff(before, after) ?? {})).toEqual(after);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
