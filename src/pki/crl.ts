/** Certificate revocation lists (RFC 5280, section 5). */

import type { Cert } from './cert.ts';
import { holdsUnder } from './chain.ts';
import {
  constructed,
  encode,
  expect,
  inside,
  integer,
  octets,
  oid,
  only,
  primitive,
  readInteger,
  readOid,
  readTime,
  sequence,
  smallInteger,
  tags,
  time,
} from './der.ts';
import { readPem, toPem } from './pem.ts';
import { keyIdOf } from './public-key.ts';
import type { SchemeName, SigningKey } from './signature.ts';
import { algorithmOf, schemeFor, schemeWithOid, withSignature } from './signature.ts';
import { sameSubject } from './subject.ts';
import { bearsSignature } from './verify.ts';

export interface CrlEntry {
  /** In lower-case hex. */
  serialNumber: string;
  at: number;
  /** A CRLReason. */
  reason: number;
}

export interface Crl {
  der: Buffer;
  issuer: Buffer;
  thisUpdate: number;
  nextUpdate: number;
  number: bigint;
  /** It lists only what has changed since another. */
  delta: boolean;
  /** Whether it names the key of its CA, and not only the name. */
  hasKeyId: boolean;
  serialNumbers: string[];
  signed: { bytes: Buffer; scheme?: SchemeName; signature: Buffer };
}

export interface CrlSigner {
  cert: Cert;
  key: SigningKey;
}

const ids = { number: '2.5.29.20', reason: '2.5.29.21', delta: '2.5.29.27', authorityKeyId: '2.5.29.35' } as const;
const extension = (id: string, value: Buffer): Buffer => sequence(oid(id), octets(value));

export const maySignCrls = ({ keyUsages }: Cert): boolean => keyUsages.length === 0 || keyUsages.includes('crl sign');

export type CrlTemplate = Pick<Crl, 'thisUpdate' | 'nextUpdate' | 'number'> & { entries: CrlEntry[] };

export async function signCrl(template: CrlTemplate, { cert, key }: CrlSigner): Promise<Crl> {
  const { thisUpdate, nextUpdate, number, entries } = template;
  const scheme = schemeFor(key.publicKey.type, undefined);
  const revoked = entries.map(({ serialNumber, at, reason }) =>
    sequence(
      integer(BigInt(`0x${serialNumber}`)),
      time(at),
      // "Unspecified" is said by saying nothing.
      ...(reason ? [sequence(extension(ids.reason, encode(tags.enumerated, Buffer.of(reason))))] : []),
    ),
  );
  // The generations of a root share a name, so the key id is all that tells their lists apart.
  const keyId = sequence(encode(primitive(0), cert.subjectKeyId ?? keyIdOf(cert.publicKey)));
  const body = sequence(
    smallInteger(1),
    algorithmOf(scheme),
    cert.subject,
    time(thisUpdate),
    time(nextUpdate),
    ...(revoked.length > 0 ? [sequence(Buffer.concat(revoked))] : []),
    encode(constructed(0), sequence(extension(ids.authorityKeyId, keyId), extension(ids.number, integer(number)))),
  );
  return parseCrl(await withSignature(body, scheme, key));
}

/** Throws if the bytes are not a list with a `nextUpdate`. */
function parseCrl(der: Buffer): Crl {
  const [body, algorithm, signature] = inside(only(der));
  const fields = inside(body);
  const [innerAlgorithm, issuer, thisUpdate, nextUpdate, ...rest] = fields.slice(
    Number(fields[0]?.tag === tags.integer),
  );
  const signatureBits = expect(signature, tags.bitString).body;
  if (!expect(algorithm).whole.equals(expect(innerAlgorithm).whole) || signatureBits[0] !== 0)
    throw new Error('Malformed signature.');
  const revoked = rest.find(({ tag }) => tag === tags.sequence);
  const more = rest.find(({ tag }) => tag === constructed(0));
  const extensions = (more ? inside(only(more.body)) : []).map((element) => inside(element));
  const number = extensions.find(([id]) => readOid(id) === ids.number)?.at(-1);
  return {
    der,
    issuer: expect(issuer).whole,
    thisUpdate: readTime(thisUpdate),
    nextUpdate: readTime(nextUpdate),
    number: number ? BigInt(`0x${readInteger(only(number.body))}`) : 0n,
    delta: extensions.some(([id]) => readOid(id) === ids.delta),
    hasKeyId: extensions.some(([id]) => readOid(id) === ids.authorityKeyId),
    serialNumbers: revoked ? inside(revoked).map((entry) => readInteger(inside(entry)[0])) : [],
    signed: {
      bytes: expect(body).whole,
      scheme: schemeWithOid(readOid(inside(algorithm)[0])),
      signature: signatureBits.subarray(1),
    },
  };
}

/** Of a list that was signed here, and so is well formed. */
export function entriesIn({ signed }: Crl): CrlEntry[] {
  const revoked = inside(only(signed.bytes))
    .slice(5)
    .find(({ tag }) => tag === tags.sequence);
  return (revoked ? inside(revoked) : []).map((entry) => {
    const [serialNumber, at, more] = inside(entry);
    const extensions = (more ? inside(more) : []).map((element) => inside(element));
    const reason = extensions.find(([id]) => readOid(id) === ids.reason)?.at(-1);
    return { serialNumber: readInteger(serialNumber), at: readTime(at), reason: reason?.body.at(-1) ?? 0 };
  });
}

/** Reads one list from base64, or gives nothing. */
export function crlFromBase64(text: string): Crl | undefined {
  try {
    return parseCrl(Buffer.from(text, 'base64'));
  } catch {
    return undefined;
  }
}

/** The lists in a PEM text that read. */
export const readCrls = (text: string): Crl[] =>
  readPem(text).flatMap(
    ({ label, der }) => (label === 'X509 CRL' && der && crlFromBase64(der.toString('base64'))) || [],
  );

export const crlsToPem = (crls: Crl[]): string => crls.map(({ der }) => toPem('X509 CRL', der)).join('');

const checked = new WeakMap<Crl, Map<string, boolean>>();

export function signedCrl(cert: Cert, crl: Crl): boolean {
  const holds = (): boolean => {
    try {
      return sameSubject(cert.subject, crl.issuer) && holdsUnder(cert, (key) => bearsSignature(crl.der, key) === true);
    } catch {
      return false;
    }
  };
  const known = checked.get(crl) ?? new Map<string, boolean>();
  const result = known.get(cert.fingerprint) ?? holds();
  checked.set(crl, known.set(cert.fingerprint, result));
  return result;
}
