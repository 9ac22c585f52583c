import type { Condition } from '../../api/fields.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import type { Resource } from '../../runtime/store.ts';

export type ConditionState = Diagnostic & { holds: boolean | 'Unknown' };

export const conditionsIn = (object: Resource | undefined): Condition[] =>
  (object?.status as { conditions?: Condition[] } | undefined)?.conditions ?? [];

export const conditionOf = (object: Resource, type: string): Condition | undefined =>
  conditionsIn(object).find((condition) => condition.type === type);

/** Whether it is Ready, and says so of its present spec. */
export function isReady(object: Resource): boolean {
  const ready = conditionOf(object, 'Ready');
  return ready?.status === 'True' && ready.observedGeneration === object.metadata.generation;
}

/** The object's conditions with these states in them. A transition time moves only when its status does. */
export function conditionsFor(
  object: Resource,
  conditions: Record<string, ConditionState | undefined>,
  now: number,
): Condition[] {
  return Object.entries(conditions).flatMap(([type, state]) => {
    if (!state) return [];
    const known = state.holds ? 'True' : 'False';
    const status = state.holds === 'Unknown' ? state.holds : known;
    const before = conditionOf(object, type);
    const lastTransitionTime = before?.status === status ? before.lastTransitionTime : iso(now);
    const { reason, message } = state;
    return [{ type, status, reason, message, observedGeneration: object.metadata.generation ?? 0, lastTransitionTime }];
  });
}

/** The warnings among the states that the object's status does not show yet, each reason once. */
export function newWarnings(object: Resource, conditions: Record<string, ConditionState | undefined>): Diagnostic[] {
  const fresh = Object.entries(conditions).flatMap(([type, state]) => {
    const before = conditionOf(object, type);
    return state?.warning && (before?.reason !== state.reason || before.message !== state.message) ? [state] : [];
  });
  return fresh.filter((one, index) => fresh.findIndex(({ reason }) => reason === one.reason) === index);
}
