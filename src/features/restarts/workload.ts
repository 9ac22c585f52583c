/** What a workload uses, what its Pods were started with, and whether it has finished rolling. */
import * as z from 'zod';
import { annotations } from '../../api/annotations.ts';
import { readJson } from '../../core/secret/record.ts';
import { isFields } from '../../runtime/merge-patch.ts';
import type { ApiObject } from '../../runtime/refs.ts';
import type { Kind, Resource } from '../../runtime/store.ts';

export const workloadKinds: Kind[] = ['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) => ({
  apiVersion: 'apps/v1',
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced: true,
}));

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
  rolledAt: z.number().optional(),
});
export type Seen = z.infer<typeof seenSchema>;

export const seenBy = ({ metadata }: Resource): Seen =>
  readJson(seenSchema, metadata.annotations?.[annotations.seen]) ?? { uses: {} };

/** A root that has gone is no news. */
export const isNews = (before: Loaded | undefined, now: Loaded): boolean =>
  before !== undefined &&
  ((now.leaf !== undefined && now.leaf !== before.leaf) ||
    (now.roots ?? []).some((root) => !before.roots?.includes(root)));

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
