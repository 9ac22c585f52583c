import { expect, it } from 'vitest';
import { parseDuration } from './time.ts';

it.each([
  ['90d', 7_776_000_000],
  ['8760h0m0s', 31_536_000_000],
  ['1.5h', 5_400_000],
  ['.5m1.s', 31_000],
  ['+1d12h', 129_600_000],
  ['1500ms2000µs', 1502],
  ['0', 0],
])('reads %s', (text, length) => expect(parseDuration(text)).toBe(length));

it.each(['', '90', '90 days', '1y', '-1h', '1H', 'h', '.s', ' 1h', `${'1'.repeat(100)}s`, 90])('refuses %j', (text) =>
  expect(parseDuration(text)).toBeUndefined(),
);
