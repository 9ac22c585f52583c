/** What admission makes of an object of cert-manager's from the object alone. */
import { isDeepStrictEqual } from 'node:util';
import { certManager, certManagerKinds } from '../../api/cert-manager.ts';
import type { CertificateSpec } from '../../api/certificate.ts';
import type { Condition } from '../../api/fields.ts';
import { group, kinds } from '../../api/kinds.ts';
import { describeProblem, describeProblems, type Problem } from '../../api/problems.ts';
import { parseDuration } from '../../api/time.ts';
import { writtenRef } from '../../cluster/cert-manager/requests.ts';
import { describeUnknown, differencesOf, unknownKeys } from '../../compat/cert-manager/differences.ts';
import { durationOf, nameFields, type Usages } from '../../core/request/desired.ts';
import { conditionOf, conditionsIn } from '../../core/status/conditions.ts';
import { askedUsages, csrIn } from '../../issuance/read-request.ts';
import { isOid } from '../../pki/der.ts';
import { parseSubject } from '../../pki/subject.ts';
import type { ApiObject } from '../../runtime/refs.ts';
import type { Fields, Kind, Resource } from '../../runtime/store.ts';

/**
 * Of a Certificate or an issuer it refuses only what cert-manager's webhook does, since cert-manager may be the one that serves
 * it. What Perennial alone objects to is a warning here, and is in the status later.
 */
export interface Ruling {
  faults: string[];
  warnings: string[];
}

const checkedByBoth =
  /^spec\.(secretName|issuerRef\.(name|kind)|literalSubject|commonName|ipAddresses|emailAddresses|otherNames|privateKey|duration|renew|secretTemplate|nameConstraints|keystores\.\w+$)/;
const isUnknownField = ({ message }: Problem): boolean => message.startsWith('is not a known field');

/** Programs match the start of these three, which are in cert-manager's words. */
function wellKnownFaults({ otherNames, literalSubject }: Partial<CertificateSpec>): string[] {
  const faults = (otherNames ?? []).flatMap(({ oid, utf8Value }, index) => [
    ...(isOid(oid)
      ? []
      : [`spec.otherNames[${index}].oid: Invalid value: ${JSON.stringify(oid)}: invalid oid syntax.`]),
    ...(utf8Value
      ? []
      : [`spec.otherNames[${index}].utf8Value: Required value: must be set to a valid non-empty UTF8 string.`]),
  ]);
  const parsed = literalSubject && parseSubject(literalSubject);
  const [, unknown] = (typeof parsed === 'string' && /^has the unknown attribute "(.*?)"/.exec(parsed)) || [];
  const value = unknown && literalSubject?.split(`${unknown}=`)[1]?.split(/[,+;]/)[0];
  return value ? [...faults, `Literal subject contains unrecognized key with value [${value.slice(0, 80)}].`] : faults;
}

function certificateFaults(spec: Partial<CertificateSpec>): string[] {
  const faults = wellKnownFaults(spec);
  const named =
    spec.commonName || spec.literalSubject || Object.values(nameFields).some((field) => spec[field]?.length);
  if (!named)
    faults.push('spec names nobody. Add dnsNames, ipAddresses, uris, emailAddresses, otherNames or a commonName.');
  for (const key of Object.keys(spec.secretTemplate?.annotations ?? {}))
    if (key.startsWith(`${certManager}/`) && key !== `${certManager}/allow-direct-injection`)
      faults.push(`spec.secretTemplate.annotations has ${key}, which is not for a template to set. Remove it.`);
  if ((parseDuration(spec.renewBefore) ?? 0) >= durationOf(spec.duration))
    faults.push('spec.renewBefore is not less than spec.duration. Shorten it.');
  return faults;
}

export type Validate = (kind: Kind, object: Resource) => Problem[];

export function ruleOnDeclared(object: ApiObject, validate: Validate): Ruling {
  const kind = Object.values(certManagerKinds).find((one) => one.kind === object.kind) ?? certManagerKinds.Issuer;
  const spec = (object.spec ?? {}) as Fields;
  const isCertificate = kind === certManagerKinds.Certificate;
  const problems = validate(kind, object);
  const isRefused = (problem: Problem): boolean =>
    !isUnknownField(problem) &&
    (isCertificate ? checkedByBoth.test(problem.path.join('.')) : problem.message.startsWith('is missing'));
  const faults = [
    ...(isCertificate ? certificateFaults(spec) : []),
    ...problems.filter(isRefused).map(describeProblem),
  ];
  if (!isCertificate && Object.keys(spec).length !== 1)
    faults.push('spec needs exactly one of selfSigned, ca, acme and vault.');
  const unserved = problems.length > 0 ? [`Perennial does not serve it: ${describeProblems(problems)}`] : [];
  return { faults, warnings: [...unserved, ...differencesOf(object)] };
}

export function ruleOnNewRequest(request: Resource): Ruling {
  const {
    request: text,
    usages,
    isCA = false,
  } = (request.spec ?? {}) as { request?: string; usages?: string[]; isCA?: boolean };
  const { group: issuerGroup, kind, name } = writtenRef(request);
  const isOurs = [certManager, group].includes(issuerGroup);
  const ruling: Ruling = { faults: [], warnings: [] };
  const { faults, warnings } = ruling;
  if (!name) faults.push('spec.issuerRef.name is missing. Add it.');
  if (isOurs && kind !== kinds.Issuer.kind && kind !== kinds.ClusterIssuer.kind)
    faults.push('spec.issuerRef.kind is neither Issuer nor ClusterIssuer. Correct it, or set spec.issuerRef.group.');
  const csr = csrIn(text ?? '');
  if (typeof csr === 'string') {
    // An approver goes by spec.isCA and spec.usages, which cannot be held against a request that does not read.
    faults.push(`spec.request ${csr}. Make another.`);
    return ruling;
  }
  if (csr.isCA && !isCA) faults.push('spec.request is for a CA, and spec.isCA is not set. Set it, or make another.');
  const inOrder = ({ keyUsages, extendedUsages }: Usages): string[] => [...keyUsages, ...extendedUsages].sort();
  if (inOrder(csr).length > 0 && !isDeepStrictEqual(inOrder(csr), inOrder(askedUsages(usages, isCA))))
    faults.push(
      'spec.request has other usages than spec.usages. Make them the same, or leave them out of the request.',
    );
  const unknown = unknownKeys(request.metadata);
  if (unknown.length > 0) warnings.push(describeUnknown(unknown));
  return ruling;
}

const verdicts = ['Approved', 'Denied'];

export const gainsVerdict = (before: Resource, after: Resource): boolean =>
  verdicts.some((type) => conditionOf(after, type) && !conditionOf(before, type));

export function changeFaults(before: Resource, after: Resource): string[] {
  const theirs = ({ metadata }: Resource): unknown =>
    Object.fromEntries(
      Object.entries(metadata.annotations ?? {}).filter(([key]) => /^(acme\.)?cert-manager\.io\//.test(key)),
    );
  const given = (request: Resource): Condition[] => conditionsIn(request).filter(({ type }) => verdicts.includes(type));
  const [was, is] = [given(before), given(after)];
  const faults = {
    'spec cannot change. Make a new CertificateRequest.': !isDeepStrictEqual(meaningOf(before), meaningOf(after)),
    "cert-manager's annotations cannot change. Make a new CertificateRequest.": !isDeepStrictEqual(
      theirs(before),
      theirs(after),
    ),
    'status.conditions takes one of Approved and Denied, once, and only as True.':
      is.length > 1 || is.some(({ status }) => status !== 'True'),
    'status.conditions has been Approved or Denied, which cannot change.':
      was.length > 0 && !isDeepStrictEqual(was, is),
  };
  return Object.entries(faults).flatMap(([fault, holds]) => (holds ? [fault] : []));
}

/** A client in Go sends a spec back in its own spelling. */
function meaningOf(request: Resource): unknown {
  const { duration, ...spec } = (request.spec ?? {}) as Fields;
  const isSet = (value: unknown): boolean => !!value && (typeof value !== 'object' || Object.keys(value).length > 0);
  const set = Object.fromEntries(Object.entries(spec).filter(([, value]) => isSet(value)));
  return { ...set, issuerRef: writtenRef(request), duration: parseDuration(duration) ?? duration };
}
