/** What the Pods of a workload were started with. */
import * as z from 'zod';
import { annotations } from '../../api/annotations.ts';
import { shortHash } from '../../core/request/summary.ts';
import { readJson, stableJson } from '../../core/secret/record.ts';
import type { Resource } from '../../runtime/store.ts';

const loadedSchema = z.object({
  /** The leaf and the roots, each as the start of its fingerprint. */
  leaf: z.string().optional(),
  roots: z.array(z.string()).optional(),
  /** When that leaf expires. */
  until: z.number().optional(),
});
export type Loaded = z.infer<typeof loadedSchema>;

/**
 * It is on the workload and not on its Pod template, so writing it rolls nothing. This is a stored format: a field may be
 * added, but none may change its meaning.
 */
const seenSchema = z.object({
  /** By `Secret/NAME` or `ConfigMap/NAME`. */
  uses: z.record(z.string(), loadedSchema),
  /** Stands for `uses` that are too long to store: their hash, and when the first of their leaves expires. */
  summary: z.object({ hash: z.string(), until: z.number().optional() }).optional(),
  rolledAt: z.number().optional(),
});
export type Seen = z.infer<typeof seenSchema>;
export type Uses = Seen['uses'];

export const seenBy = ({ metadata }: Resource): Seen =>
  readJson(seenSchema, metadata.annotations?.[annotations.seen]) ?? { uses: {} };

/** Enough for the public roots and a dozen Secrets. */
const mostBytes = 4096;

export const isTooLong = (uses: Uses): boolean => stableJson(uses).length > mostBytes;
export const hashOf = (uses: Uses): string => shortHash(stableJson(uses));

export function toStore(uses: Uses, rolledAt: number | undefined): Seen {
  if (!isTooLong(uses)) return { uses, rolledAt };
  const first = Object.values(uses).reduce((soonest, { until = Infinity }) => Math.min(soonest, until), Infinity);
  return { uses: {}, summary: { hash: hashOf(uses), until: first < Infinity ? first : undefined }, rolledAt };
}

/** `remembered` is what this process last stored or recognised. With nothing that has the hash, any of `current` may be new. */
export function startedWith({ uses, summary }: Seen, current: Uses, remembered: Uses | undefined): Uses {
  if (!summary) return uses;
  const known = [remembered, current].find((candidate) => candidate && hashOf(candidate) === summary.hash);
  return known ?? Object.fromEntries(Object.keys(current).map((use) => [use, { until: summary.until }]));
}

/** A root that has gone is no news. */
export function isNews(before: Loaded | undefined, now: Loaded): boolean {
  if (!before) return false;
  const had = new Set(before.roots);
  return (now.leaf !== undefined && now.leaf !== before.leaf) || (now.roots ?? []).some((root) => !had.has(root));
}
