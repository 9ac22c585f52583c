/** JSON merge patches (RFC 7386). Neither function changes its arguments. */
import { isDeepStrictEqual } from 'node:util';
import type { Fields } from './store.ts';

export const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export function applyPatch(target: unknown, patch: Fields): Fields {
  const result = new Map(Object.entries(isFields(target) ? target : {}));
  for (const [field, value] of Object.entries(patch)) {
    if (value === null) result.delete(field);
    else if (value !== undefined) result.set(field, isFields(value) ? applyPatch(result.get(field), value) : value);
  }
  return Object.fromEntries(result);
}

/** The patch that turns `before` into `after`, or nothing if they agree. A field set to `undefined` is absent. */
export function diff(before: object, after: object): Fields | undefined {
  const old = new Map<string, unknown>(Object.entries(before));
  const patch = new Map<string, unknown>();
  for (const [field, value] of Object.entries(after) as [string, unknown][]) {
    if (value === undefined) continue;
    const was = old.get(field);
    old.delete(field);
    if (isFields(was) && isFields(value)) {
      const inner = diff(was, value);
      if (inner) patch.set(field, inner);
    } else if (!isDeepStrictEqual(was, value)) patch.set(field, value);
  }
  for (const [field, was] of old) if (was !== undefined) patch.set(field, null);
  return patch.size > 0 ? Object.fromEntries(patch) : undefined;
}

export const defined = (map: Partial<Record<string, string>>): Record<string, string> =>
  Object.fromEntries(Object.entries(map).filter((entry): entry is [string, string] => entry[1] !== undefined));
