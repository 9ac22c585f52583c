/** All that a release offered is still there. More may be added. */
import { describe, expect, it } from 'vitest';
import { breaches, fieldsOf } from './facts.ts';
import { recorded, versions } from './recordings.ts';
import { factsOf } from './surface.ts';

describe.each(versions)('what %s offered', (version) => {
  it.each(Object.entries(recorded(version, 'surface.json')))('is still there: %s', async (part, released) => {
    expect(released).not.toEqual([]);
    expect(breaches(released, await factsOf(part))).toEqual([]);
  });
});

describe('a schema', () => {
  const text = { type: 'string' };
  const fields = { name: { ...text, maxLength: 63 }, mode: { ...text, enum: ['a', 'b'] }, note: text };
  const facts = (changes, required = ['name']) =>
    fieldsOf({ type: 'object', required, properties: JSON.parse(JSON.stringify({ ...fields, ...changes })) }, 'spec');

  it.each([
    ['a new field, with demands of its own', facts({ more: { type: 'object', required: ['x'], maxProperties: 1 } })],
    ['a new choice', facts({ mode: { ...text, enum: ['a', 'b', 'c'] } })],
    ['any text in the place of choices', facts({ mode: text })],
    ['a looser limit', facts({ name: { ...text, maxLength: 253 } })],
    ['a field that is no longer required', facts({}, [])],
  ])('may have %s', (_, today) => expect(breaches(facts(), today)).toEqual([]));

  it.each([
    ['gone: spec.note: string', facts({ note: undefined })],
    ['gone: spec.note: string', facts({ note: { type: 'integer' } })],
    ['gone: spec.mode = b', facts({ mode: { ...text, enum: ['a'] } })],
    ['new: spec.note requires a choice', facts({ note: { ...text, enum: ['a'] } })],
    ['new: spec.name requires maxLength 9', facts({ name: { ...text, maxLength: 9 } })],
    ['new: spec requires note', facts({}, ['name', 'note'])],
  ])('is broken by "%s"', (breach, today) => expect(breaches(facts(), today)).toEqual([breach]));
});
