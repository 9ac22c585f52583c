import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { reasons } from './reasons.ts';

it('documents exactly the reasons that exist', () => {
  const page = readFileSync(new URL('../../docs/reference.md', import.meta.url), 'utf8');
  const firstCells = page
    .split('## Reasons')[1]
    .split('\n## ')[0]
    .match(/^\|[^|]+/gm);
  expect(
    firstCells
      .join()
      .match(/(?<=`)\w+(?=`)/g)
      .sort(),
  ).toEqual(reasons.toSorted());
});
