/** What a workload uses, and whether it has finished rolling. */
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

export function hasRolled(workload: ApiObject): boolean {
  const { replicas = 1, paused, updateStrategy } = workload.spec as Spec;
  const status = (field: string): number =>
    (workload.status as Partial<Record<string, number>> | undefined)?.[field] ?? 0;
  // These do not roll until a person acts.
  if (paused || updateStrategy?.type === 'OnDelete') return true;
  if (status('observedGeneration') < (workload.metadata.generation ?? 0)) return false;
  if (workload.kind === 'DaemonSet')
    return Math.min(status('updatedNumberScheduled'), status('numberAvailable')) >= status('desiredNumberScheduled');
  const updated = status('updatedReplicas') >= replicas - (updateStrategy?.rollingUpdate?.partition ?? 0);
  return updated && status('availableReplicas') >= replicas && status('replicas') <= replicas;
}
