import { expect, it } from 'vitest';
import { minute } from '../../api/time.ts';
import { Turns } from './rounds.ts';

const order = (id) => ({
  id,
  challenges: [{ token: id, record: '_acme-challenge.example.test', solver: { dns01: { webhook: {} } } }],
});

it('leaves a record to the order that waits for it to settle, and takes it from one that is stuck', () => {
  const turns = new Turns();
  expect(turns.take(order('first'), 0, 10 * minute)).toBeUndefined();
  expect(turns.take(order('second'), 13 * minute)).toBe('_acme-challenge.example.test');
  expect(turns.take(order('second'), 14 * minute)).toBeUndefined();
});
