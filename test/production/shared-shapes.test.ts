import { execFileSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { withSharedShapes } from '../../scripts/shared-shapes.js';

const printed = (source) =>
  execFileSync(process.execPath, ['--allow-natives-syntax', '-p', source], { encoding: 'utf8' }).trim();

it('gives copies of one shape the same hidden class', () => {
  const source = `const copies = Array.from({ length: 1000 }, (_, b) => ({ ...{ a: 1 }, b }));
    %HaveSameMap(copies[998], copies[999])`;
  expect(printed(withSharedShapes(source))).toBe('true');
});

it('changes no value, and leaves patterns and text alone', () => {
  const source = `let rest; const one = { b: 1, a: 'é😀' };
    ({ ...rest } = { /* first */ ...one, c: { ...one, b: 2 } });
    JSON.stringify([rest, { ...one }, '{ ...one, b }', \`{ ...one, \${{ ...one, b: 3 }.b} }\`])`;
  expect(withSharedShapes(source).match(/\.\.\.null/g)).toHaveLength(3);
  expect(printed(withSharedShapes(source))).toBe(printed(source));
});
