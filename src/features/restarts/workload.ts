/** What a workload uses, and whether it has finished rolling. */
import { annotations } from '../../api/annotations.ts';
import { isFields } from '../../runtime/merge-patch.ts';
import type { ApiObject } from '../../runtime/refs.ts';
import type { Kind, Resource } from '../../runtime/store.ts';

export const workloadKinds: Kind[] = ['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) => ({
  apiVersion: 'apps/v1',
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced: true,
}));

const references: Partial<Record<string, string>> = {
  ...{ secret: 'Secret', secretRef: 'Secret', secretKeyRef: 'Secret' },
  ...{ configMap: 'ConfigMap', configMapRef: 'ConfigMap', configMapKeyRef: 'ConfigMap' },
};

/** In volumes, projected ones too, and in the environment of any container. */
export function usedBy({ spec }: Resource): string[] {
  const within = (value: unknown): string[] =>
    Object.entries(typeof value === 'object' && value !== null ? value : {}).flatMap(([field, inner]) => {
      const name = isFields(inner) && (inner.secretName ?? inner.name);
      const kind = Object.hasOwn(references, field) && references[field];
      return kind && typeof name === 'string' ? [`${kind}/${name}`] : within(inner);
    });
  return [...new Set(within((spec as { template?: { spec?: unknown } }).template?.spec))].sort();
}

interface Spec {
  replicas?: number;
  paused?: boolean;
  updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
}

export interface Rollout {
  /** Every Pod is from the present template, and available. */
  complete: boolean;
  hasOldPods: boolean;
  /** All that will happen by itself has. */
  over: boolean;
  /** What a person has to do before the rest of its Pods are replaced. */
  needs?: string;
  /** Changes as it goes on. */
  progress: string;
}

function needsOf({ paused, updateStrategy }: Spec): string | undefined {
  if (paused) return 'It is paused, so its Pods keep the old one. Resume it.';
  if (updateStrategy?.type === 'OnDelete')
    return 'Its update strategy is OnDelete, so its Pods must be deleted to take that up.';
  const partition = updateStrategy?.rollingUpdate?.partition;
  return partition ? `Its Pods below the partition ${partition} keep the old one. Set that to 0.` : undefined;
}

export function rolloutOf(workload: ApiObject): Rollout {
  const spec = workload.spec as Spec;
  const { replicas = 1, paused, updateStrategy } = spec;
  const status = (field: string): number =>
    (workload.status as Partial<Record<string, number>> | undefined)?.[field] ?? 0;
  const [wanted = 0, updated = 0, available = 0, all = 0] =
    workload.kind === 'DaemonSet'
      ? ['desiredNumberScheduled', 'updatedNumberScheduled', 'numberAvailable'].map(status)
      : [replicas, ...['updatedReplicas', 'availableReplicas', 'replicas'].map(status)];
  const seen = status('observedGeneration') >= (workload.metadata.generation ?? 0);
  const steady = seen && available >= wanted && all <= wanted;
  const held = paused === true || updateStrategy?.type === 'OnDelete';
  return {
    complete: steady && updated >= wanted,
    hasOldPods: !seen || updated < wanted || all > wanted,
    over: held || (steady && updated >= wanted - (updateStrategy?.rollingUpdate?.partition ?? 0)),
    needs: needsOf(spec),
    progress: `${updated} of ${wanted}`,
  };
}

export const optsIn = ({ metadata }: Resource): boolean =>
  metadata.annotations?.[annotations.restart] === 'true' && !metadata.deletionTimestamp;
