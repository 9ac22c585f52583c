import { hash } from 'node:crypto';
import { certBlocks } from './cert-blocks.ts';
import { constructed, expect, inside, isPlainTime, only, readInteger, readOid, readTime, tags } from './der.ts';
import { readExtensions, type Extensions, type Foreign } from './extensions.ts';
import { toPem } from './pem.ts';
import { hasExplicitCurve, readPublicKey, type PublicKey } from './public-key.ts';
import { recent } from './recent.ts';
import { schemeWithOid, type SchemeName } from './signature.ts';
import { formatSubject, readSubject, sameSubject } from './subject.ts';

/** An X.509 certificate. (`Certificate` is the resource that asks for one.) */
export interface Cert extends Extensions, Foreign {
  der: Buffer;
  /** SHA-256, in lower-case hex. */
  fingerprint: string;
  /** In lower-case hex. */
  serialNumber: string;
  /** As encoded, so that what this certificate signs can name it byte for byte. */
  subject: Buffer;
  issuer: Buffer;
  notBefore: number;
  notAfter: number;
  publicKey: PublicKey;
  /** `algorithm` is an OID. Only those that we sign with have a `scheme`. */
  signed: { bytes: Buffer; algorithm: string; scheme?: SchemeName; signature: Buffer };
}

/** Throws if the bytes are not a certificate. */
export function parseCert(der: Buffer): Cert {
  const [body, algorithm, signature] = inside(only(der));
  const fields = inside(body);
  const version = fields[0]?.tag === constructed(0) ? fields.shift() : undefined;
  const [serial, innerAlgorithm, issuer, validity, subject, key, ...rest] = fields;
  const signatureBits = expect(signature, tags.bitString).body;
  // No signature covers these two, so a fault in them would otherwise pass here and fail in a client.
  if (!expect(algorithm).whole.equals(expect(innerAlgorithm).whole) || signatureBits[0] !== 0)
    throw new Error('Malformed signature.');
  const [notBefore, notAfter] = inside(validity);
  for (const name of [subject, issuer]) readSubject(expect(name).whole);
  const extensions = readExtensions(rest.find(({ tag }) => tag === constructed(3)));
  const publicKey = readPublicKey(expect(key).whole);
  const signedWith = readOid(inside(algorithm)[0]);
  if (![notBefore, notAfter].every(isPlainTime))
    extensions.flaw ??= 'has a date without seconds, or with a fraction or a time zone';
  if (hasExplicitCurve(publicKey)) extensions.flaw ??= 'has explicit curve parameters in place of the name of a curve';
  // Roots from before basicConstraints are still in use. Verifiers take them as roots, but never as intermediates.
  const isOldRoot =
    (!version?.body.at(-1) || extensions.signsAnyway === true) &&
    sameSubject(expect(subject).whole, expect(issuer).whole);
  return {
    ...extensions,
    isCA: extensions.isCA || isOldRoot,
    der,
    fingerprint: hash('sha256', der),
    serialNumber: readInteger(serial),
    subject: expect(subject).whole,
    issuer: expect(issuer).whole,
    notBefore: readTime(notBefore),
    notAfter: readTime(notAfter),
    publicKey,
    signed: {
      bytes: expect(body).whole,
      algorithm: signedWith,
      scheme: schemeWithOid(signedWith),
      signature: signatureBits.subarray(1),
    },
  };
}

/** Reads one certificate from base64, or gives nothing. */
export const certFromBase64 = recent(256, (text: string): Cert | undefined => {
  try {
    return parseCert(Buffer.from(text, 'base64'));
  } catch {
    return undefined;
  }
});

export interface CertFile {
  /** With a gap in the place of each that does not read. */
  certs: readonly (Cert | undefined)[];
  /** What is wrong with the first of those, and the cure: the rest of a sentence that starts with the file's name. */
  fault?: string;
  /** What else it holds, such as "a key" or "a CRL". */
  others: readonly string[];
}

/** PKCS#7 holds a set, and readers of a chain expect each certificate before its issuer. */
function lowestFirst(certs: Cert[]): Cert[] {
  const isAbove = (upper: Cert, lower: Cert): boolean =>
    upper !== lower &&
    upper.subject.equals(lower.issuer) &&
    (!upper.subjectKeyId || !lower.authorityKeyId || upper.subjectKeyId.equals(lower.authorityKeyId));
  const left = new Set(certs);
  const sorted: Cert[] = [];
  while (left.size > 0) {
    const rest = [...left];
    const next = rest.find((upper) => !rest.some((lower) => isAbove(upper, lower)));
    if (!next) break;
    sorted.push(next);
    left.delete(next);
  }
  return [...sorted, ...left];
}

/** A longer set is a trust store, whose order means nothing. */
const longestChain = 32;

export const readCertFile: (text: string) => CertFile = recent(64, (text) => {
  const file: { certs: (Cert | undefined)[]; others: string[]; fault?: string } = { certs: [], others: [] };
  for (const { ders = [], others = [], fault, where } of certBlocks(text)) {
    const certs = ders.map((der) => certFromBase64(der.toString('base64'))).filter((cert) => cert !== undefined);
    const why =
      certs.length < ders.length ? `has a certificate that does not read${where}. Copy it again, or remove it.` : fault;
    file.certs.push(...(certs.length > longestChain ? certs : lowestFirst(certs)), ...(why ? [undefined] : []));
    file.others.push(...others);
    file.fault ??= why;
  }
  return file;
});

/** The certificates in a PEM text, with a gap in the place of each that does not read. */
export const readCerts = (text: string): readonly (Cert | undefined)[] => readCertFile(text).certs;

const pemOf = recent(64, ({ der }: Cert) => toPem('CERTIFICATE', der));
export const certsToPem = (certs: Cert[]): string => certs.map(pemOf).join('');

export const validAt = (cert: Cert, now: number): boolean => cert.notBefore <= now && now < cert.notAfter;

export const includesCert = (certs: Cert[], { fingerprint }: Cert): boolean =>
  certs.some((cert) => cert.fingerprint === fingerprint);

export const distinctCerts = (certs: Cert[]): Cert[] => [
  ...new Map(certs.map((cert) => [cert.fingerprint, cert])).values(),
];

export const describeCert = (cert: Cert): string => `"${formatSubject(readSubject(cert.subject))}"`;
