/**
 * A request as one short hash for each field that was set. The Secret keeps the summary of what was asked for, so a
 * later spec is compared with that as well as with the certificate, which an issuer may have made differently.
 */
import { hash } from 'node:crypto';
import type { Cert } from '../../pki/cert.ts';
import type { Name } from '../../pki/names.ts';
import { recent } from '../../pki/recent.ts';
import { attributes, formatSubject, readSubject, valuesOf, type Subject } from '../../pki/subject.ts';
import { nameFields, type Desired } from './desired.ts';

export type Summary = Partial<Record<string, string>>;

export const shortHash = (value: unknown): string => hash('sha256', JSON.stringify(value), 'base64url').slice(0, 11);

/** Leaving one of these out means "the default", which never causes a reissue. Leaving out any other means "none". */
const withDefault = ['duration', 'privateKey.algorithm', 'privateKey.size', 'usages', 'signatureAlgorithm'];

export const subjectSummaryFields = ['commonName', 'subject', 'literalSubject'];

const asSet = (values: string[]): string[] | undefined => (values.length > 0 ? [...new Set(values)].sort() : undefined);
const namesAsSet = (names: Name[]): string[] | undefined => asSet(names.map(({ type, value }) => `${type} ${value}`));

const hashed = (fields: Record<string, unknown>): Summary =>
  Object.fromEntries(Object.entries(fields).flatMap(([field, value]) => (value ? [[field, shortHash(value)]] : [])));

const subjectParts = (subject: Subject): Record<string, unknown> => ({
  commonName: asSet(valuesOf(subject, attributes.CN)),
  subject: asSet(subject.flat().flatMap(({ oid, value }) => (oid === attributes.CN ? [] : [`${oid}=${value}`]))),
});

const identity = ({ names, isCA, nameConstraints: limits }: Desired | Cert): Record<string, unknown> => ({
  ...Object.fromEntries(
    Object.entries(nameFields).map(([type, field]) => [field, namesAsSet(names.filter((name) => name.type === type))]),
  ),
  isCA,
  nameConstraints: limits && [limits.critical, namesAsSet(limits.permitted), namesAsSet(limits.excluded)],
});

export const summariseDesired: (desired: Desired) => Summary = recent(64, (desired) => {
  const { spec, subject, usages, key } = desired;
  return hashed({
    ...(spec.literalSubject ? { literalSubject: formatSubject(subject) } : subjectParts(subject)),
    ...identity(desired),
    duration: spec.duration && desired.duration,
    'privateKey.algorithm': (spec.privateKey?.algorithm ?? spec.privateKey?.size) && key.algorithm,
    'privateKey.size': spec.privateKey?.size && key.size,
    usages: usages && asSet([...usages.keyUsages, ...usages.extendedUsages]),
    signatureAlgorithm: spec.signatureAlgorithm,
  });
});

function summariseCert(cert: Cert): Summary {
  const subject = readSubject(cert.subject);
  return hashed({
    literalSubject: formatSubject(subject),
    ...subjectParts(subject),
    ...identity(cert),
    duration: cert.notAfter - cert.notBefore,
    'privateKey.algorithm': cert.publicKey.type?.algorithm,
    'privateKey.size': cert.publicKey.type?.size,
    usages: asSet([...cert.keyUsages, ...cert.extendedUsages]),
    signatureAlgorithm: cert.signed.scheme,
  });
}

/** The fields in which `asked` differs both from the recorded request, if there is one, and from the certificate. */
export function changedFields(asked: Summary, recorded: Summary | undefined, cert: Cert): string[] {
  // Issuers shorten lifetimes and choose signatures, so without a record those two say nothing about the request.
  const before = recorded ?? { duration: asked.duration, signatureAlgorithm: asked.signatureAlgorithm };
  const suspects = Object.keys({ ...asked, ...before }).filter((field) => asked[field] !== before[field]);
  if (suspects.length === 0) return [];
  const found = summariseCert(cert);
  const subjectHolds = asked.literalSubject
    ? asked.literalSubject === found.literalSubject
    : asked.commonName === found.commonName && asked.subject === found.subject;
  return suspects.filter((field) => {
    if (subjectSummaryFields.includes(field) && subjectHolds) return false;
    return asked[field] === undefined ? !withDefault.includes(field) : asked[field] !== found[field];
  });
}

/**
 * The request to keep on record for a certificate that stays. It takes up what the spec now asks and the certificate
 * already has, so that a name is missed when it goes again, and leaves out what still differs.
 */
export function keptRequest(asked: Summary, recorded: Summary | undefined, cert: Cert): Summary {
  const changed = changedFields(asked, recorded, cert);
  const stays = (field: string): boolean =>
    changed.includes(field) || (recorded !== undefined && withDefault.includes(field));
  return Object.fromEntries([
    ...Object.entries(asked).filter(([field]) => !stays(field)),
    ...Object.entries(recorded ?? {}).filter(([field]) => stays(field)),
  ]);
}
