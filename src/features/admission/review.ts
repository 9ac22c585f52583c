/** Answers an API server's AdmissionReview. */
import { isDeepStrictEqual } from 'node:util';
import { certManager, certManagerKinds } from '../../api/cert-manager.ts';
import { signerNames, writtenRef } from '../../cluster/cert-manager/requests.ts';
import { isExternal } from '../../core/references.ts';
import { base64 } from '../../core/secret/render.ts';
import type { Access } from '../../runtime/access.ts';
import { allowsAny, userIn, type User } from '../../runtime/access.ts';
import type { ApiObject } from '../../runtime/refs.ts';
import type { Fields } from '../../runtime/store.ts';
import type { Validate } from './rules.ts';
import { changeFaults, gainsVerdict, ruleOnDeclared, ruleOnNewRequest, type Ruling } from './rules.ts';

export interface Asking {
  uid: string;
  operation: string;
  namespace?: string;
  userInfo: User;
  object: ApiObject;
  oldObject?: ApiObject | null;
}

const isRequest = ({ object }: Asking): boolean => object.kind === certManagerKinds.CertificateRequest.kind;

/** A new request says who made it, whatever it claims. */
export function mutate(asking: Asking): Fields {
  if (!isRequest(asking) || asking.operation !== 'CREATE') return { allowed: true };
  const value = { ...(asking.object.spec as Fields | undefined), ...userIn(asking.userInfo) };
  return {
    allowed: true,
    patchType: 'JSONPatch',
    patch: base64(JSON.stringify([{ op: 'add', path: '/spec', value }])),
  };
}

/** Approvers match the ends of these two, which are in cert-manager's words. */
async function approvalFaults({ object, namespace = '', userInfo }: Asking, access: Access): Promise<string[]> {
  const { group, kind, name = '' } = writtenRef(object);
  const resource = await access.resourceOf(group, kind);
  const issuer = `{${name} ${kind} ${group}}`;
  if (!resource)
    return [`Install the CRD of its issuer. Forbidden: referenced signer resource does not exist: ${issuer}`];
  const signers = signerNames({ group, kind, namespace, name }, resource);
  if (await allowsAny(access, userInfo, { verb: 'approve', group: certManager, resource: 'signers' }, signers))
    return [];
  const refusal = `user "${userInfo.username ?? ''}" does not have permissions to set approved/denied conditions for issuer ${issuer}`;
  return [`It takes "approve" on signers.${certManager}, for ${signers.join(' or ')}. Forbidden: ${refusal}`];
}

/** The roots in a reply from a cluster-wide external issuer reach every namespace that uses it. */
async function replyFaults({ object, userInfo }: Asking, before: ApiObject, access: Access): Promise<string[]> {
  const ref = writtenRef(object);
  const caIn = ({ status }: ApiObject): unknown => (status as Fields | undefined)?.ca;
  if (!isExternal(ref) || caIn(object) === caIn(before)) return [];
  if ((await access.resourceOf(ref.group, ref.kind))?.namespaced !== false) return [];
  const deed = { group: certManager, resource: 'certificaterequests', subresource: 'status', name: '' };
  for (const verb of ['patch', 'update']) if (await access.allows(userInfo, { ...deed, verb })) return [];
  return [
    `${ref.kind} is cluster-wide, so status.ca takes the right to write certificaterequests/status in every namespace.`,
  ];
}

export interface Judges {
  access: Access;
  validate: Validate;
}

async function ruleOn(asking: Asking, { access, validate }: Judges): Promise<Ruling> {
  const { object, oldObject: before, userInfo } = asking;
  if (!isRequest(asking)) {
    const ruling = ruleOnDeclared(object, validate);
    // Whatever its spec, a finalizer must be able to go.
    return before && isDeepStrictEqual(before.spec, object.spec) ? { ...ruling, faults: [] } : ruling;
  }
  if (before) {
    const faults = changeFaults(before, object);
    if (faults.length === 0 && gainsVerdict(before, object)) faults.push(...(await approvalFaults(asking, access)));
    return { faults: faults.length > 0 ? faults : await replyFaults(asking, before, access), warnings: [] };
  }
  const ruling = ruleOnNewRequest(object);
  const spelt = ({ username = '', uid = '', groups = [], extra = {} }: User): unknown => [username, uid, groups, extra];
  if (!isDeepStrictEqual(spelt(object.spec ?? {}), spelt(userInfo)))
    ruling.faults.push(
      'spec.username, uid, groups and extra are not those of the requester. Look for a webhook that changes them.',
    );
  return ruling;
}

export async function check(asking: Asking, judges: Judges): Promise<Fields> {
  const { faults, warnings } = await ruleOn(asking, judges);
  if (faults.length > 0) return { allowed: false, status: { code: 403, message: faults.slice(0, 5).join(' ') } };
  return { allowed: true, warnings };
}
