import { expect, it } from 'vitest';
import { shortened } from './messages.ts';

const link = `https://ca.test/resume?token=${'t'.repeat(3000)}`;

it.each([
  ['short enough', 'short enough'],
  ['x'.repeat(30), `${'x'.repeat(20)}...`],
  [`Visit ${link}`, `Visit ${link}`],
  [`${'x'.repeat(30)} ${link}`, `${'x'.repeat(20)}... ${link}`],
  [`Visit ${link} and ${'x'.repeat(30)}`, `Visit ${link} and ${'x'.repeat(9)}...`],
  [`Visit ${link.repeat(3)}`, 'Visit https://ca.tes...'],
])('shortens a text, and keeps a link of a sane length whole (%#)', (text, expected) => {
  expect(shortened(text, 20)).toBe(expected);
});
