import { warning } from '../api/reasons.ts';
import { conditionsFor, conditionsIn, newWarnings } from '../core/status/conditions.ts';
import type { Outcome } from '../core/status/outcome.ts';
import { declarationChanged, wentBack, type Update } from '../runtime/cache.ts';
import type { Collection } from '../runtime/collection.ts';
import { diff } from '../runtime/merge-patch.ts';
import type { Next } from '../runtime/reconcile.ts';
import type { ApiObject } from '../runtime/refs.ts';
import type { Resource } from '../runtime/store.ts';
import type { ClusterContext } from './cluster.ts';

/** Writes the status if it differs, and sends an event for each warning that it did not show before. */
export async function report(
  { clock, events }: ClusterContext,
  objects: Collection,
  object: ApiObject,
  { conditions: own, fields, next }: Outcome<object>,
): Promise<Next> {
  // Only an object that was translated has any.
  const { differences } = object;
  const conditions =
    typeof differences === 'string' ? { ...own, Differs: { ...warning('Differs', differences), holds: true } } : own;
  const status = diff(object.status ?? {}, { ...fields, conditions: conditionsFor(object, conditions, clock.now()) });
  if (!status) return next;
  await objects.for(object).patch(object, { status }, 'status');
  for (const fresh of newWarnings(object, conditions)) events.record(object, fresh);
  return next;
}

/** A change of status does not queue its object, or two writers would wake each other for ever. Losing it all does. */
export const needsReconcile = (update: Update<Resource>): boolean =>
  declarationChanged(update) ||
  wentBack(update) ||
  (conditionsIn(update.before).length > 0 && conditionsIn(update.after).length === 0);
