import { conditionsFor, newWarnings } from '../core/status/conditions.ts';
import type { Outcome } from '../core/status/outcome.ts';
import type { Context } from '../features/feature.ts';
import { declarationChanged, type Cache, type Update } from '../runtime/cache.ts';
import { diff } from '../runtime/merge-patch.ts';
import type { Next } from '../runtime/reconcile.ts';
import type { Resource } from '../runtime/store.ts';

/** Writes the status if it differs, and sends an event for each warning that it did not show before. */
export async function report<T extends Resource>(
  { clock, events }: Context,
  cache: Cache<T>,
  object: T,
  { conditions, fields, next }: Outcome<object>,
): Promise<Next> {
  const status = diff(object.status ?? {}, { ...fields, conditions: conditionsFor(object, conditions, clock.now()) });
  if (!status) return next;
  await cache.patch(object, { status }, 'status');
  for (const warning of newWarnings(object, conditions)) events.record(cache.kind, object, warning);
  return next;
}

const hasConditions = (object: Resource | undefined): boolean =>
  (object?.status as { conditions?: unknown } | undefined)?.conditions !== undefined;

/** A change of status does not queue its object, or two writers would wake each other for ever. Losing it all does. */
export const needsReconcile = (update: Update<Resource>): boolean =>
  declarationChanged(update) || (hasConditions(update.before) && !hasConditions(update.after));
