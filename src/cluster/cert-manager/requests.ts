/** cert-manager's CertificateRequests: what is cached of them, and how their status is written. */
import { certManager } from '../../api/cert-manager.ts';
import { group, kinds } from '../../api/kinds.ts';
import { iso } from '../../api/time.ts';
import { isExternal, issuerRefOf } from '../../core/references.ts';
import { base64 } from '../../core/secret/render.ts';
import { conditionOf, conditionsIn } from '../../core/status/conditions.ts';
import { certsToPem, type Cert } from '../../pki/cert.ts';
import { groupOf, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import type { Fields, OwnerReference, Resource } from '../../runtime/store.ts';

import type { Clock } from '../../runtime/clock.ts';
import { Collection } from '../../runtime/collection.ts';
import { slimMetadata } from '../secrets.ts';
import { Standby } from './standby.ts';

export const revisionNote = `${certManager}/certificate-revision`;

export function writtenRef({ spec }: Resource): { group: string; kind: string; name?: string } {
  const { issuerRef } = (spec ?? {}) as { issuerRef?: Partial<ObjectRef> };
  return { name: issuerRef?.name, group: issuerRef?.group || certManager, kind: issuerRef?.kind || kinds.Issuer.kind };
}

export const issuerOf = (request: Resource): ObjectRef =>
  issuerRefOf({ ...request, spec: { issuerRef: writtenRef(request) } });

/** The names of the signers on which "approve" covers an issuer. Without its CRD, the plural is a guess. */
export function signerNames(
  { group: its, kind, namespace = '', name }: ObjectRef,
  resource = { plural: `${kind.toLowerCase()}s`, namespaced: true },
): [string, string] {
  const signers = `${resource.plural}.${its}`;
  return [`${signers}/*`, `${signers}/${resource.namespaced ? `${namespace}.` : ''}${name}`];
}

export const holds = (request: Resource, type: string): boolean => conditionOf(request, type)?.status === 'True';

export const isFinished = (request: Resource): boolean =>
  holds(request, 'Ready') || ['Failed', 'Denied'].includes(conditionOf(request, 'Ready')?.reason ?? '');

/** The Certificate that it is a part of the work on. */
export const certificateOf = ({ metadata }: Resource): OwnerReference | undefined =>
  metadata.ownerReferences?.find(
    (owner) => owner.kind === kinds.Certificate.kind && [certManager, group].includes(groupOf(owner)),
  );

/** Of one that is finished, no more is kept than which revision of a Certificate it stands for. It then has no spec. */
export function slimRequest(request: Resource): Resource | undefined {
  const owner = certificateOf(request);
  if (!isFinished(request)) {
    const wanted =
      owner ?? (!isExternal(writtenRef(request)) || !(holds(request, 'Approved') || holds(request, 'Denied')));
    return wanted
      ? { metadata: slimMetadata(request.metadata), spec: request.spec, status: request.status }
      : undefined;
  }
  const { name, namespace, uid, resourceVersion, annotations: notes } = request.metadata;
  const annotations = { [revisionNote]: notes?.[revisionNote] ?? '' };
  return owner && { metadata: { name, namespace, uid, resourceVersion, annotations, ownerReferences: [owner] } };
}

/** The reasons are cert-manager's, since the programs that make requests read them. */
export type Said = [type: string, holds: boolean, reason: string, message: string];

export const approval: Said = ['Approved', true, group, "It is within its issuer's policy, or that has none."];
export const externalApproval: Said = ['Approved', true, group, 'Perennial may approve for its signer.'];
export const denial: Said = ['Ready', false, 'Denied', 'An approver denied it.'];

export const answerOf = (issued: Cert, chain: Cert[], roots: Cert[] = []): [Said[], Fields] => [
  [['Ready', true, 'Issued', `It is valid until ${iso(issued.notAfter)}.`]],
  { certificate: base64(certsToPem([issued, ...chain])), ca: roots.length > 0 ? base64(certsToPem(roots)) : undefined },
];

/** Returns those of the conditions that were news. */
export async function tellRequest(
  { cluster, clock }: { cluster: { requests: Collection; standby?: Standby }; clock: Clock },
  request: ApiObject,
  said: Said[],
  fields: Fields = {},
): Promise<Said[]> {
  const fresh = said.filter(([type, , , message]) => conditionOf(request, type)?.message !== message);
  if (fresh.length === 0 || cluster.standby?.reason) return [];
  const now = iso(clock.now());
  const conditions = conditionsIn(request).filter((found) => !fresh.some(([type]) => type === found.type));
  for (const [type, held, reason, message] of fresh)
    conditions.push({ type, status: held ? 'True' : 'False', reason, message, lastTransitionTime: now });
  const failed = fresh.some(([type, held, reason]) => type === 'Ready' && !held && reason !== 'Pending');
  const status = { ...fields, ...(failed && { failureTime: now }), conditions };
  await cluster.requests.for(request).patch(request, { status }, 'status');
  return fresh;
}
