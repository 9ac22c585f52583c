/** The certificate extensions that we write and read. */
import {
  bits,
  constructed,
  derTrue,
  elementAt,
  elements,
  encode,
  expect,
  inside,
  octets,
  oid,
  only,
  primitive,
  readOid,
  sequence,
  tags,
} from './der.ts';
import type { Element } from './der.ts';
import { encodeName, readBase, readName, type Name } from './names.ts';

/** In the order of their bits. */
export const keyUsages = [
  'digital signature',
  'content commitment',
  'key encipherment',
  'data encipherment',
  'key agreement',
  'cert sign',
  'crl sign',
  'encipher only',
  'decipher only',
] as const;
export type KeyUsage = (typeof keyUsages)[number];

export const extendedUsages = {
  any: '2.5.29.37.0',
  'server auth': '1.3.6.1.5.5.7.3.1',
  'client auth': '1.3.6.1.5.5.7.3.2',
  'code signing': '1.3.6.1.5.5.7.3.3',
  'email protection': '1.3.6.1.5.5.7.3.4',
  'ipsec end system': '1.3.6.1.5.5.7.3.5',
  'ipsec tunnel': '1.3.6.1.5.5.7.3.6',
  'ipsec user': '1.3.6.1.5.5.7.3.7',
  timestamping: '1.3.6.1.5.5.7.3.8',
  'ocsp signing': '1.3.6.1.5.5.7.3.9',
  'microsoft sgc': '1.3.6.1.4.1.311.10.3.3',
  'netscape sgc': '2.16.840.1.113730.4.1',
} as const;

export interface NameConstraints {
  critical: boolean;
  permitted: Name[];
  excluded: Name[];
}

export interface Extensions {
  isCA: boolean;
  /** Read, and never written: a cross certificate would count against it. */
  pathLength?: number;
  names: Name[];
  /** None means any. */
  keyUsages: KeyUsage[];
  /** OIDs. */
  extendedUsages: string[];
  nameConstraints?: NameConstraints;
  subjectKeyId?: Buffer;
  authorityKeyId?: Buffer;
}

/** Where a verifier can ask about the issuer. */
export interface IssuerUrls {
  crlDistributionPoints?: string[];
  ocspServers?: string[];
  issuingCertificateURLs?: string[];
}

const ids = {
  subjectKeyId: '2.5.29.14',
  keyUsage: '2.5.29.15',
  names: '2.5.29.17',
  basicConstraints: '2.5.29.19',
  nameConstraints: '2.5.29.30',
  crlDistributionPoints: '2.5.29.31',
  authorityKeyId: '2.5.29.35',
  extendedUsage: '2.5.29.37',
  authorityInfoAccess: '1.3.6.1.5.5.7.1.1',
  netscapeType: '2.16.840.1.113730.1.1',
} as const;

/** What OpenSSL allows to be critical. The numbers are those of policies, RFC 3779, OCSP and proxy certificates. */
const mayBeCritical = new Set([
  ...[ids.keyUsage, ids.names, ids.basicConstraints, ids.nameConstraints],
  ...[ids.crlDistributionPoints, ids.extendedUsage, ids.netscapeType],
  ...['2.5.29.32', '2.5.29.33', '2.5.29.36', '2.5.29.54'],
  ...['1.7', '1.8', '48.1.5', '1.14'].map((end) => `1.3.6.1.5.5.7.${end}`),
]);

/** What matters only for a certificate that someone else made. */
export interface Foreign {
  /** It has no basicConstraints, and says in an older way that it signs certificates. */
  signsAnyway?: boolean;
  /** The serial number that its issuer must have. */
  authoritySerial?: string;
  /** Why OpenSSL refuses any chain with it, as the rest of a sentence that starts with its name. */
  flaw?: string;
}

function keyUsageBits(usages: KeyUsage[]): Buffer {
  const positions = usages.map((usage) => keyUsages.indexOf(usage));
  const word = positions.reduce((sum, position) => sum | (0x8000 >> position), 0);
  const last = Math.max(...positions);
  return bits(last < 8 ? Buffer.of(word >> 8) : Buffer.of(word >> 8, word & 0xff), 7 - (last % 8));
}

export function encodeExtensions(
  desired: Extensions,
  { urls = {}, emptySubject, request }: { urls?: IssuerUrls; emptySubject: boolean; request?: boolean },
): Buffer[] {
  const encoded: Buffer[] = [];
  const add = (id: string, critical: boolean, value: Buffer): unknown =>
    encoded.push(sequence(oid(id), ...(critical ? [derTrue] : []), octets(value)));
  const addList = (id: string, critical: boolean, items: Buffer[]): unknown =>
    items.length > 0 && add(id, critical, sequence(...items));
  const link = (value: string): Buffer => encodeName({ type: 'uri', value });
  const subtrees = (n: number, names: Name[]): Buffer[] =>
    names.length > 0 ? [encode(constructed(n), ...names.map((name) => sequence(encodeName(name))))] : [];

  if (desired.keyUsages.length > 0) add(ids.keyUsage, true, keyUsageBits(desired.keyUsages));
  // RFC 3161: a time-stamping certificate has that one usage, marked critical.
  addList(
    ids.extendedUsage,
    desired.extendedUsages.join() === extendedUsages.timestamping,
    desired.extendedUsages.map(oid),
  );
  // Some CAs refuse a request for a leaf that has this at all.
  if (desired.isCA || !request) add(ids.basicConstraints, true, desired.isCA ? sequence(derTrue) : sequence());
  if (desired.subjectKeyId) add(ids.subjectKeyId, false, octets(desired.subjectKeyId));
  // Only the key id: an issuer and serial here would break a root that is renewed with the same key.
  if (desired.authorityKeyId) add(ids.authorityKeyId, false, sequence(encode(primitive(0), desired.authorityKeyId)));
  addList(ids.names, emptySubject, desired.names.map(encodeName));
  if (desired.nameConstraints) {
    const { critical, permitted, excluded } = desired.nameConstraints;
    addList(ids.nameConstraints, critical, [...subtrees(0, permitted), ...subtrees(1, excluded)]);
  }
  const { crlDistributionPoints = [], ocspServers = [], issuingCertificateURLs = [] } = urls;
  const points = crlDistributionPoints.map((url) =>
    sequence(encode(constructed(0), encode(constructed(0), link(url)))),
  );
  addList(ids.crlDistributionPoints, false, points);
  addList(ids.authorityInfoAccess, false, [
    ...ocspServers.map((url) => sequence(oid('1.3.6.1.5.5.7.48.1'), link(url))),
    ...issuingCertificateURLs.map((url) => sequence(oid('1.3.6.1.5.5.7.48.2'), link(url))),
  ]);
  return encoded;
}

export function readExtensions(element: Element | undefined): Extensions & Foreign {
  const found = new Map<string, { critical: boolean; value: Buffer }>();
  let flaw: string | undefined;
  for (const extension of element ? inside(only(element.body)) : []) {
    const parts = inside(extension);
    const id = readOid(parts[0]);
    const critical = parts.length === 3 && parts[1]?.body[0] !== 0;
    if (critical && !mayBeCritical.has(id)) flaw ??= `marks the extension ${id} as critical`;
    if (found.has(id) && Object.values<string>(ids).includes(id) && id !== ids.authorityInfoAccess)
      flaw ??= `has the extension ${id} twice`;
    found.set(id, { critical, value: expect(parts.at(-1), tags.octetString).body });
  }
  // Like OpenSSL, this ignores bytes after a value.
  const value = (id: string): Element | undefined => {
    const extension = found.get(id);
    return extension && elementAt(extension.value);
  };
  const list = (id: string): Element[] => (found.has(id) ? inside(value(id)) : []);
  const tagged = (id: string, tag: number): Buffer | undefined => list(id).find((part) => part.tag === tag)?.body;
  const subtrees = (n: number): Name[] =>
    elements(tagged(ids.nameConstraints, constructed(n)) ?? Buffer.alloc(0)).map(readBase);

  const usageBits = value(ids.keyUsage)?.body;
  const usages = keyUsages.filter((_, position) => (usageBits?.[1 + (position >> 3)] ?? 0) & (0x80 >> (position % 8)));
  if (usageBits && usages.length === 0) flaw ??= 'has an empty keyUsage';
  const pathLength = tagged(ids.basicConstraints, tags.integer);
  if ((pathLength?.[0] ?? 0) >= 0x80) flaw ??= 'has a negative path length';
  const isNetscapeCA = Boolean((value(ids.netscapeType)?.body[1] ?? 0) & 0x07);
  const constraints = found.get(ids.nameConstraints);
  return {
    isCA: Boolean(tagged(ids.basicConstraints, tags.boolean)?.[0]),
    pathLength: pathLength?.reduce((sum, byte) => sum * 256 + byte, 0),
    names: list(ids.names).map(readName),
    keyUsages: usages,
    extendedUsages: list(ids.extendedUsage).map(readOid),
    nameConstraints: constraints && { critical: constraints.critical, permitted: subtrees(0), excluded: subtrees(1) },
    subjectKeyId: value(ids.subjectKeyId)?.body,
    authorityKeyId: tagged(ids.authorityKeyId, primitive(0)),
    authoritySerial: tagged(ids.authorityKeyId, primitive(2))
      ?.toString('hex')
      .replace(/^00(?=..)/, ''),
    signsAnyway: !found.has(ids.basicConstraints) && (usageBits ? usages.includes('cert sign') : isNetscapeCA),
    flaw,
  };
}
