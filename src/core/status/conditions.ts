import type { Condition } from '../../api/fields.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import type { Resource } from '../../runtime/store.ts';

export type ConditionState = Diagnostic & { holds: boolean };

export function conditionOf({ status }: Resource, type: string): Condition | undefined {
  return (status as { conditions?: Condition[] } | undefined)?.conditions?.find((condition) => condition.type === type);
}

/** Whether it is Ready, and says so of its present spec. */
export function isReady(object: Resource): boolean {
  const ready = conditionOf(object, 'Ready');
  return ready?.status === 'True' && ready.observedGeneration === object.metadata.generation;
}

/** The object's conditions with these verdicts in them. A transition time moves only when its status does. */
export function conditionsFor(
  object: Resource,
  conditions: Record<string, ConditionState | undefined>,
  now: number,
): Condition[] {
  return Object.entries(conditions).flatMap(([type, verdict]) => {
    if (!verdict) return [];
    const status = verdict.holds ? 'True' : 'False';
    const before = conditionOf(object, type);
    const lastTransitionTime = before?.status === status ? before.lastTransitionTime : iso(now);
    return [
      {
        type,
        status,
        reason: verdict.reason,
        message: verdict.message,
        observedGeneration: object.metadata.generation ?? 0,
        lastTransitionTime,
      },
    ];
  });
}

/** The warnings among the verdicts that the object's status does not show yet, each reason once. */
export function newWarnings(object: Resource, conditions: Record<string, ConditionState | undefined>): Diagnostic[] {
  const fresh = Object.entries(conditions).flatMap(([type, verdict]) => {
    const before = conditionOf(object, type);
    return verdict?.warning && (before?.reason !== verdict.reason || before.message !== verdict.message)
      ? [verdict]
      : [];
  });
  return fresh.filter((note, index) => fresh.findIndex(({ reason }) => reason === note.reason) === index);
}
