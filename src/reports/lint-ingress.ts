/** An Ingress or a Gateway among manifests, where no API server has checked its shape. */
import { z } from 'zod';
import { certManagerKinds } from '../api/cert-manager.ts';
import { group, kinds } from '../api/kinds.ts';
import { check, describeProblem, type Path } from '../api/problems.ts';
import { asOurs } from '../compat/cert-manager/translate.ts';
import { planIngress, spellingOf } from '../features/ingresses/plan.ts';
import { misspeltOn } from '../features/ingresses/spelling.ts';
import { typed, type ApiObject } from '../runtime/refs.ts';
import type { Resource } from '../runtime/store.ts';

const text = z.string().optional();
const shape = z.object({
  metadata: z.object({
    name: z.string(),
    namespace: z.string(),
    annotations: z.record(z.string(), z.string()).optional(),
  }),
  spec: z
    .object({
      tls: z.array(z.object({ hosts: z.array(z.string()).optional(), secretName: text })).optional(),
      listeners: z
        .array(
          z.object({
            hostname: text,
            tls: z.object({ certificateRefs: z.array(z.object({ name: text })).optional() }).optional(),
          }),
        )
        .optional(),
    })
    .optional(),
});

export interface IngressReading {
  problems: { path: Path; level: 'error' | 'warning'; message: string }[];
  certificates: ApiObject[];
  /** The annotation that names their issuer. */
  issuerAt: Path;
}

export function readIngress(ingress: Resource): IngressReading {
  const { namespace, annotations: notes = {} } = ingress.metadata;
  const spelling = spellingOf(ingress);
  const named = ['issuer', 'cluster-issuer'].map((name) => `${spelling ?? ''}/${name}`).find((name) => notes[name]);
  const issuerAt = ['metadata', 'annotations', ...(named ? [named] : [])];
  const malformed = check(shape, ingress).problems ?? [];
  const problems: IngressReading['problems'] = [...malformed, ...misspeltOn(ingress)].map((problem) => ({
    path: problem.path,
    // cert-manager has annotations that mean nothing here.
    level: problem.message.endsWith('Remove it.') ? 'warning' : 'error',
    message: describeProblem(problem),
  }));
  // The default issuer is a flag of the operator.
  if (malformed.length > 0 || !spelling || !named) return { problems, certificates: [], issuerAt };
  const { specs, faults } = planIngress(ingress, spelling, {});
  for (const message of faults)
    problems.push(specs ? { path: ['spec'], level: 'warning', message } : { path: issuerAt, level: 'error', message });
  const kind = spelling === group ? kinds.Certificate : certManagerKinds.Certificate;
  const certificates = [...(specs ?? [])].map(([name, spec]) =>
    asOurs(typed(kind, { metadata: { namespace, name }, spec })),
  );
  return { problems, certificates, issuerAt };
}
