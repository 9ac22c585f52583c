/** Reads a Certificate into what it asks for, with every name in the one spelling that is encoded and compared. */
import { annotations, requestAnnotation, requests, type Request } from '../../api/annotations.ts';
import { certManager } from '../../api/cert-manager.ts';
import { certificateSpec, cures, keySizeCure, mostNames, type CertificateSpec } from '../../api/certificate.ts';
import { keystoreFormats, onePassword } from '../../api/keystores.ts';
import { group, kinds } from '../../api/kinds.ts';
import { check, didYouMean, suggest, type Checked, type Path, type Problem } from '../../api/problems.ts';
import { day, floorToSecond, parseDuration } from '../../api/time.ts';
import { isOid } from '../../pki/der.ts';
import { extendedUsages, keyUsages, type KeyUsage, type NameConstraints } from '../../pki/extensions.ts';
import { normalise, type Name } from '../../pki/names.ts';
import { curves, type KeyType } from '../../pki/public-key.ts';
import { recent } from '../../pki/recent.ts';
import { attributes, parseSubject, type Subject } from '../../pki/subject.ts';
import type { Identified } from '../../runtime/refs.ts';
import type { Resource } from '../../runtime/store.ts';
import { isExternal } from '../references.ts';
import { nativeDialect, type Dialect } from './dialect.ts';
import { windowProblems } from './windows.ts';

export interface Usages {
  keyUsages: KeyUsage[];
  /** As OIDs. */
  extendedUsages: string[];
}

export interface Desired extends Identified {
  dialect: Dialect;
  spec: CertificateSpec;
  /**
   * `Issuer/NAME` or `ClusterIssuer/NAME`, in either group, so that moving both to the other changes nothing. An external
   * one is `KIND.GROUP/NAME`.
   */
  issuer: string;
  external: boolean;
  subject: Subject;
  names: Name[];
  isCA: boolean;
  /** Absent if the spec leaves them to the issuer. */
  usages?: Usages;
  nameConstraints?: NameConstraints;
  duration: number;
  key: KeyType;
  /** The KeyProvider that is to have the key. */
  provider?: string;
  paused: boolean;
  immediate: boolean;
  requests: Partial<Record<Request, string>>;
}

/** What a server that takes orders goes by, whether a Certificate asks or a request. */
export type Orderable = Identified & Pick<Desired, 'subject' | 'names' | 'isCA' | 'duration'>;

type Complain = (path: Path, message: string, value?: unknown) => void;

/** The field of the spec that holds each type of name. */
export const nameFields = {
  dns: 'dnsNames',
  email: 'emailAddresses',
  ip: 'ipAddresses',
  uri: 'uris',
  other: 'otherNames',
} as const;

const spellings = {
  dns: [
    'dns',
    'is not a DNS name. Give each name its own entry, with no spaces or empty labels, in up to 253 characters.',
  ],
  email: ['email', 'is not an email address. Write it as "name@example.com", with only ASCII before the "@".'],
  ip: ['ip', 'is not an IP address. Write it as "10.0.0.1" or "fd00::1"; host names go in dnsNames.'],
  uri: ['uri', 'is not a URI. Write it with its scheme, as in "spiffe://cluster.local/ns/shop".'],
  ipRange: ['ip', 'is not an address range. Write it as "10.0.0.0/8".'],
  mailboxOrDomain: ['email', 'is not a mailbox or a domain. Write "name@example.com" or "example.com".'],
} as const;

/** In the order in which Go encodes them. */
const subjectFields = {
  countries: attributes.C,
  provinces: attributes.ST,
  localities: attributes.L,
  streetAddresses: attributes.STREET,
  postalCodes: attributes.POSTALCODE,
  organizations: attributes.O,
  organizationalUnits: attributes.OU,
  commonName: attributes.CN,
  serialNumber: attributes.SERIALNUMBER,
} as const;

export const durationOf = (text: unknown): number => floorToSecond(parseDuration(text) ?? 90 * day);

export function keyTypeOf({ algorithm, size }: Partial<KeyType> = {}): KeyType {
  if (algorithm === 'Ed25519') return { algorithm, size: 256 };
  const chosen = algorithm ?? (size !== undefined && size >= 2048 ? 'RSA' : 'ECDSA');
  return { algorithm: chosen, size: size ?? (chosen === 'RSA' ? 2048 : 256) };
}

export function keyProblems({ algorithm, size }: KeyType, at: Path): Problem[] {
  const fits =
    algorithm === 'RSA' ? size >= 2048 && size <= 8192 && size % 8 === 0 : curves.some((curve) => curve.size === size);
  return fits
    ? []
    : [{ path: [...at, 'size'], value: size, message: `is not a size for ${algorithm}. ${keySizeCure}` }];
}

const distinct = (names: Name[]): Name[] => [
  ...new Map(names.map((name) => [`${name.type} ${name.value}`, name])).values(),
];

function readList(
  texts: string[] | undefined,
  as: keyof typeof spellings,
  path: Path,
  complain: Complain,
  verbatim = false,
): Name[] {
  const [type, cure] = spellings[as];
  return (texts ?? []).flatMap((text, index) => {
    const value = normalise[as](text.trim());
    if (value === undefined) complain([...path, index], cure, text);

    const written = verbatim && type !== 'ip' && /^[!-~]+$/.test(text) ? { written: text } : {};
    return value === undefined ? [] : [{ type, value, ...written }];
  });
}

function readNames(spec: CertificateSpec, complain: Complain, verbatim: boolean): Name[] {
  const others = (spec.otherNames ?? []).map(({ oid, utf8Value }, index): Name => {
    if (!isOid(oid))
      complain(['otherNames', index, 'oid'], 'is not an OID. Write it as in "1.3.6.1.4.1.311.20.2.3".', oid);
    return { type: 'other', value: `${oid}=${wellFormed(utf8Value)}` };
  });
  const listed = (['dns', 'email', 'ip', 'uri'] as const).flatMap((type) =>
    readList(spec[nameFields[type]], type, [nameFields[type]], complain, verbatim),
  );
  const names = verbatim ? [...listed, ...others] : distinct([...listed, ...others]);
  if (names.length > mostNames)
    complain([], `has ${names.length} names, and the limit is ${mostNames}. Split it into several Certificates.`);
  return names;
}

/** UTF-8 cannot hold half of a surrogate pair, so this is the text that a certificate would give back. */
const wellFormed = (text: string): string => Buffer.from(text).toString();

function readSubject({ literalSubject, commonName, subject }: CertificateSpec, complain: Complain): Subject {
  if (literalSubject) {
    if (commonName || subject) complain(['literalSubject'], cures.literalSubject);
    const parsed = parseSubject(literalSubject);
    if (typeof parsed !== 'string') return parsed;
    complain(['literalSubject'], `${parsed}. Write it as in "CN=api,O=Shop".`, literalSubject);
    return [];
  }
  const given = { ...subject, commonName };
  return (Object.keys(subjectFields) as (keyof typeof subjectFields)[])
    .map((field) =>
      [...new Set([given[field] || []].flat().map(wellFormed))].map((value) => ({ oid: subjectFields[field], value })),
    )
    .filter((relative) => relative.length > 0);
}

function readUsages({ usages = [], isCA }: CertificateSpec, complain: Complain): Desired['usages'] {
  if (usages.length === 0) return undefined;
  if (!isCA && usages.includes('cert sign')) {
    complain(['usages', usages.indexOf('cert sign')], 'is only for a CA. Set isCA: true, or remove it.', 'cert sign');
  }
  return usagesOf(usages, isCA);
}

export function usagesOf(usages: string[], isCA = false): Usages {
  const synonyms: Record<string, string> = { signing: 'digital signature', 's/mime': 'email protection' };
  const asked = new Set([...usages.map((usage) => synonyms[usage] ?? usage), ...(isCA ? ['cert sign'] : [])]);
  return {
    keyUsages: keyUsages.filter((usage) => asked.has(usage)),
    extendedUsages: Object.entries(extendedUsages).flatMap(([usage, id]) => (asked.has(usage) ? [id] : [])),
  };
}

function readConstraints({ nameConstraints, isCA }: CertificateSpec, complain: Complain): NameConstraints | undefined {
  if (!nameConstraints) return undefined;
  const read = (side: 'permitted' | 'excluded'): Name[] => {
    const { dnsDomains, ipRanges, emailAddresses, uriDomains } = nameConstraints[side] ?? {};
    const at = ['nameConstraints', side];
    return distinct([
      ...readList(dnsDomains, 'dns', [...at, 'dnsDomains'], complain),
      ...readList(ipRanges, 'ipRange', [...at, 'ipRanges'], complain),
      ...readList(emailAddresses, 'mailboxOrDomain', [...at, 'emailAddresses'], complain),
      ...readList(uriDomains, 'dns', [...at, 'uriDomains'], complain).map(({ value }): Name => ({
        type: 'uri',
        value,
      })),
    ]);
  };
  const [permitted, excluded] = [read('permitted'), read('excluded')];
  if (!isCA) complain(['nameConstraints'], cures.nameConstraints);
  else if (permitted.length + excluded.length === 0)
    complain(['nameConstraints'], 'names nothing. Fill in permitted or excluded, or remove it.');
  return { critical: nameConstraints.critical ?? false, permitted, excluded };
}

/** A slip in one of our own groups must not pass for an external issuer, which nothing would ever answer for. */
function readIssuer({ issuerRef }: CertificateSpec, complain: Complain): string {
  const { name, group: its = '' } = issuerRef;
  const kind = issuerRef.kind || kinds.Issuer.kind;
  const ours: string[] = [kinds.Issuer.kind, kinds.ClusterIssuer.kind];
  const near = its === 'certmanager.k8s.io' ? certManager : suggest(its, [group, certManager]);
  if (!isExternal(issuerRef)) {
    const cure = didYouMean(suggest(kind, ours)) ?? 'For an external issuer, set spec.issuerRef.group.';
    if (!ours.includes(kind)) complain(['issuerRef', 'kind'], `is neither Issuer nor ClusterIssuer. ${cure}`, kind);
    return `${kind}/${name}`;
  }
  if (!/^[a-z0-9-]+(\.[a-z0-9-]+)+$/.test(its) || (near && ours.includes(kind))) {
    const cure = didYouMean(near) ?? `Write "${group}", "${certManager}" or an external issuer's, with no version.`;
    complain(['issuerRef', 'group'], `is not the API group of an issuer. ${cure}`, its);
  }
  if (!/^[A-Za-z][-A-Za-z0-9]*$/.test(kind))
    complain(['issuerRef', 'kind'], 'is not a kind. Write it as in "StepIssuer".', kind);
  return `${kind}.${its}/${name}`;
}

/** What the schema cannot see: fields that rule each other out. */
function checkCombinations(spec: CertificateSpec, complain: Complain): void {
  const { renewBefore, renewBeforePercentage, keystores } = spec;
  if (renewBefore !== undefined && renewBeforePercentage !== undefined) complain(['renewBefore'], cures.renewBefore);

  for (const format of keystoreFormats) {
    const { create, password, passwordSecretRef } = keystores?.[format] ?? {};
    if (create && !password === !passwordSecretRef) complain(['keystores', format], onePassword);
  }
}

/** Nothing that holds the key itself can be had of one that never leaves its provider. */
function checkProvider(spec: CertificateSpec, kubeconfig: boolean, complain: Complain): void {
  if (!spec.privateKey?.providerRef) return;
  if (!spec.isCA) return complain(['privateKey', 'providerRef'], cures.providerRef);
  const fault =
    'would hold the key, which never leaves the provider in spec.privateKey.providerRef. Remove one of them.';
  for (const format of keystoreFormats) if (spec.keystores?.[format]?.create) complain(['keystores', format], fault);
  if (spec.additionalOutputFormats?.length) complain(['additionalOutputFormats'], fault);
  if (kubeconfig)
    complain(['privateKey', 'providerRef'], 'rules out a kubeconfig, which would hold the key. Remove one of them.');
}

/** Only a translation sets `dialect`. */
export const readDesired = recent(64, (certificate: Resource & { dialect?: Dialect }): Checked<Desired> => {
  const { metadata, dialect = nativeDialect } = certificate;
  const { value: spec, problems: malformed } = check(certificateSpec, certificate.spec, ['spec']);
  if (!spec) return { problems: malformed };
  const key = keyTypeOf(spec.privateKey);
  const problems = [...keyProblems(key, ['spec', 'privateKey']), ...windowProblems(spec.renewal?.windows ?? [])];
  const complain: Complain = (path, message, value) => problems.push({ path: ['spec', ...path], value, message });
  checkCombinations(spec, complain);
  const notes = metadata.annotations ?? {};
  checkProvider(spec, !!notes[annotations.kubeconfig], complain);
  const desired: Desired = {
    ...{ apiVersion: dialect.apiVersion, kind: kinds.Certificate.kind, metadata, spec, dialect },
    issuer: readIssuer(spec, complain),
    external: isExternal(spec.issuerRef),
    subject: readSubject(spec, complain),
    names: readNames(spec, complain, dialect.verbatimNames),
    isCA: spec.isCA ?? false,
    usages: readUsages(spec, complain),
    nameConstraints: readConstraints(spec, complain),
    duration: durationOf(spec.duration),
    key,
    provider: spec.privateKey?.providerRef?.name,
    paused: notes[annotations.paused] === 'true',
    immediate: notes[annotations.rotation] === 'immediate',
    requests: Object.fromEntries(
      requests
        .map((request) => [request, notes[requestAnnotation(request)]?.slice(0, 100)] as const)
        .filter(([, value]) => value),
    ),
  };
  return problems.length > 0 ? { problems } : { value: desired };
});
