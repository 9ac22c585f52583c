import { expect, it } from 'vitest';
import { asSentence } from './words.ts';

const link = 'https://ca.test/resume?token=abc';

it('puts no full stop on a link', () => {
  expect(['Done', 'Done?', 'Cannot reach https://ca.test', `Visit ${link}`].map(asSentence)).toEqual([
    'Done.',
    'Done?',
    'Cannot reach https://ca.test.',
    `Visit ${link}`,
  ]);
});
