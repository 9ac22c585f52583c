/** cert-manager's objects as ours, and our status as theirs. */
import { dnsProviderNames } from '../../api/acme.ts';
import { annotations, requestAnnotation } from '../../api/annotations.ts';
import { certManager } from '../../api/cert-manager.ts';
import type { CertificateStatus } from '../../api/certificate.ts';
import type { Condition } from '../../api/fields.ts';
import type { IssuerStatus } from '../../api/issuer.ts';
import { kinds } from '../../api/kinds.ts';
import { suggest } from '../../api/problems.ts';
import { passing } from '../../core/status/outcome.ts';
import { isFields } from '../../runtime/merge-patch.ts';
import type { ApiObject } from '../../runtime/refs.ts';
import type { Fields, Resource } from '../../runtime/store.ts';
import { bundleStatusFor, bundleStatusFrom, isTrustBundle } from '../trust-manager/translate.ts';
import { certManagerDialect } from './dialect.ts';
import { differencesOf } from './differences.ts';
import { constrainsNothing } from './table.ts';

export type Status = CertificateStatus & IssuerStatus;

const fieldsOf = (value: unknown): Fields => (isFields(value) ? value : {});

/** Programs in Go write "" and `{name: ""}` for what they leave unset. Labels, annotations and a solver's config may mean it. */
function withoutBlanks(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutBlanks);
  if (!isFields(value)) return value;
  const kept = Object.entries(value).flatMap(([field, inner]) => {
    const verbatim = /^(labels|annotations|matchLabels|parentRefs|podTemplate|config)$/.test(field);
    const blank =
      inner === '' ||
      inner === null ||
      (field === 'size' && inner === 0) ||
      (/secretRef$/i.test(field) && isFields(inner) && !inner.name);
    return blank ? [] : [[field, verbatim ? inner : withoutBlanks(inner)]];
  });
  return Object.fromEntries(kept);
}

/** With cert-manager's defaults written out, all but the key's encoding: a key that is there keeps the one it has. */
export function certificateSpecOf(written: unknown): Fields {
  const spec = fieldsOf(withoutBlanks(written));
  const [privateKey, issuerRef] = [fieldsOf(spec.privateKey), fieldsOf(spec.issuerRef)];
  const { algorithm = 'RSA' } = privateKey;
  const size = { RSA: 2048, ECDSA: 256 }[String(algorithm)];

  const { nameConstraints, ...rest } = spec;
  // A chart leaves an empty entry for a value that is not set, and cert-manager issues without it.
  const names = ['dnsNames', 'ipAddresses', 'uris', 'emailAddresses'].flatMap((field) => {
    const list = spec[field];
    return Array.isArray(list) ? [[field, list.filter((name) => name !== '' && name !== null)] as const] : [];
  });
  return {
    ...rest,
    ...Object.fromEntries(names),
    ...(nameConstraints !== undefined && !constrainsNothing(spec) && { nameConstraints }),
    issuerRef: { group: certManager, ...issuerRef },
    duration: spec.duration ?? '2160h',
    usages:
      Array.isArray(spec.usages) && spec.usages.length > 0 ? spec.usages : ['digital signature', 'key encipherment'],
    privateKey: { algorithm, ...(size && { size }), rotationPolicy: 'Always', ...privateKey },
  };
}

/** The DNS providers of theirs that a solver names. A slip in the name of one of ours is left to the schema. */
const lackedProviders = (solver: unknown): string[] =>
  Object.keys(fieldsOf(fieldsOf(solver).dns01)).filter(
    (field) => !suggest(field, [...dnsProviderNames, 'cnameStrategy', 'nameservers']),
  );

export function issuerSpecOf({ metadata, spec: written }: Resource): Fields {
  const spec = fieldsOf(withoutBlanks(written));
  const { solvers } = fieldsOf(spec.acme);
  // As a provider that the operator does not have, it fails only the Certificates that select it.
  const served = (solver: unknown): unknown => {
    const [name] = lackedProviders(solver);
    return name ? { ...fieldsOf(solver), dns01: { custom: { name } } } : solver;
  };
  const policy = metadata.annotations?.[annotations.policy];
  return {
    ...spec,
    ...(Array.isArray(solvers) && { acme: { ...fieldsOf(spec.acme), solvers: solvers.map(served) } }),
    ...(policy !== undefined && { policy: jsonOrText(policy) }),
  };
}

/** What does not parse stays text, which the schema then refuses. So an issuer with a broken policy signs nothing. */
export function jsonOrText(json: string): unknown {
  try {
    return JSON.parse(json) ?? json;
  } catch {
    return json;
  }
}

const conditionIn = ({ conditions }: Status, type: string): Condition | undefined =>
  conditions?.find((found) => found.type === type);

/** Someone else set Issuing, as `cmctl renew` does. */
function renewalAsked(status: Status): Condition | undefined {
  const issuing = conditionIn(status, 'Issuing');
  return issuing?.status === 'True' && !(passing as string[]).includes(issuing.reason) ? issuing : undefined;
}

// Their schema has no fields for a backoff, which has to survive a restart, so it is written as a condition.
const backoffMessage = /^Attempt (\d+) failed, with the inputs (\S+)\. The next is at (\S+)\.$/;

/** Our status, as far as theirs holds it. */
function statusFrom(kind: string, stored: Status): Status {
  const { reason, message = '' } = conditionIn(stored, 'Rotating') ?? {};
  const nextStepTime = reason === 'Staged' || reason === 'ChainFull' ? /until (\S+Z)/.exec(message)?.[1] : undefined;
  const theirs = nextStepTime ? { ...stored, nextStepTime } : stored;
  const backoff = conditionIn(theirs, 'Backoff');
  const [, attempts, failedInputs, nextAttemptTime] = backoffMessage.exec(backoff?.message ?? '') ?? [];
  if (!backoff || !attempts) return theirs;
  if (kind !== kinds.Certificate.kind)
    return { ...theirs, failedInputs, nextAttemptTime, failedAttempts: Number(attempts) };
  const conditions = theirs.conditions?.map((found) =>
    found.type === 'Issuing' ? { ...found, reason: backoff.reason } : found,
  );
  return { ...theirs, failedInputs, nextAttemptTime, conditions };
}

/** Only what their schema has, so that the API server prunes nothing and a second pass finds nothing to write. */
export function statusFor(kind: string, ours: Status, theirs: Status): Status {
  if (kind === kinds.Bundle.kind) return bundleStatusFor(ours);
  const isCertificate = kind === kinds.Certificate.kind;
  const [issuing, asked] = [conditionIn(ours, 'Issuing'), renewalAsked(theirs)];
  const settled = !issuing || ['UpToDate', 'RenewalDisabled'].includes(issuing.reason);
  const { failedInputs, nextAttemptTime, failedIssuanceAttempts, failedAttempts = failedIssuanceAttempts } = ours;
  const cause = isCertificate ? issuing : conditionIn(ours, 'Ready');
  const message = `Attempt ${failedAttempts ?? 0} failed, with the inputs ${failedInputs ?? ''}. The next is at ${nextAttemptTime ?? ''}.`;
  const conditions: Condition[] = [
    // A request stays until it is done, since it is all that remembers that.
    ...(settled ? [] : [{ ...(asked ?? issuing), message: issuing.message }]),
    ...(ours.conditions ?? []).filter(({ type }) => type !== 'Issuing' && type !== 'Backoff'),
    ...(cause && failedInputs && nextAttemptTime
      ? [{ ...cause, type: 'Backoff', status: 'True' as const, message }]
      : []),
  ];
  if (!isCertificate) return { conditions, ...(ours.acme && { acme: { ...theirs.acme, uri: ours.acme.uri } }) };
  const { notBefore, notAfter, renewalTime, revision, lastFailureTime } = ours;
  return { conditions, notBefore, notAfter, renewalTime, revision, failedIssuanceAttempts, lastFailureTime };
}

/** An object of either group as the controllers see it. */
export function asOurs(object: ApiObject): ApiObject {
  if (isTrustBundle(object)) {
    const differences = differencesOf(object).join(' ') || undefined;
    return { ...object, status: object.status ? bundleStatusFrom(object) : undefined, differences };
  }
  if (object.apiVersion !== certManagerDialect.apiVersion) return object;
  const { apiVersion, kind, metadata } = object;
  const status = object.status ? statusFrom(kind, object.status) : undefined;
  const differences = differencesOf(object).join(' ') || undefined;
  if (kind !== kinds.Certificate.kind)
    return { apiVersion, kind, metadata, spec: issuerSpecOf(object), status, differences };
  const asked = status && renewalAsked(object.status as Status);
  const request = asked && {
    [requestAnnotation('renew-by-status')]: `${asked.lastTransitionTime} ${status.revision ?? 0}`,
  };
  const requesting = request ? { ...metadata, annotations: { ...metadata.annotations, ...request } } : metadata;
  return {
    apiVersion,
    kind,
    metadata: requesting,
    spec: certificateSpecOf(object.spec),
    status,
    dialect: certManagerDialect,
    differences,
  };
}
