import { createPublicKey, verify } from 'node:crypto';
import {
  constructed,
  encode,
  expect,
  inside,
  isMinimal,
  oid,
  only,
  readOid,
  sequence,
  setOf,
  smallInteger,
  tags,
} from './der.ts';
import { encodeExtensions, readExtensions, type Extensions } from './extensions.ts';
import { encodeName } from './names.ts';
import { keyBits, readPublicKey, type PublicKey } from './public-key.ts';
import { schemeFor, schemes, schemeWithOid, withSignature, type SchemeName, type SigningKey } from './signature.ts';
import { readSubject } from './subject.ts';

export interface Request extends Pick<
  Extensions,
  'names' | 'isCA' | 'keyUsages' | 'extendedUsages' | 'nameConstraints'
> {
  subject: Buffer;
  scheme?: SchemeName;
}

const extensionRequest = '1.2.840.113549.1.9.14';

/** A signing request (PKCS#10), as DER. */
export function signRequest(request: Request, key: SigningKey): Promise<Buffer> {
  const scheme = schemeFor(key.publicKey.type, request.scheme);
  const extensions = encodeExtensions(request, { emptySubject: request.subject.equals(sequence()), request: true });
  const attributes = extensions.length > 0 ? [sequence(oid(extensionRequest), setOf([sequence(...extensions)]))] : [];
  const body = sequence(smallInteger(0), request.subject, key.publicKey.der, encode(constructed(0), ...attributes));
  return withSignature(body, scheme, key);
}

export interface ParsedRequest extends Request {
  der: Buffer;
  publicKey: PublicKey;
}

const [challengePassword, unstructuredName, alternativeNames] = [
  '1.2.840.113549.1.9.7',
  '1.2.840.113549.1.9.2',
  '2.5.29.17',
];

/**
 * Or what is wrong with it. A server is sent these very bytes, so whatever another parser might read differently is
 * refused: an extension that is there twice, a second list of them, or a name or a length that we would not encode so.
 */
export function readRequest(der: Buffer): ParsedRequest | string {
  try {
    const [body, algorithm, signature] = inside(only(der));
    const [, name, key, attributes] = inside(body);
    const [subject, publicKey] = [expect(name).whole, readPublicKey(expect(key).whole)];
    readSubject(subject);
    const { type } = publicKey;
    if (!type || (type.algorithm === 'RSA' && (type.size < 2048 || type.size > 8192)))
      return 'has a key that is not RSA of 2048 to 8192 bits, ECDSA on P-256, P-384 or P-521, or Ed25519';
    const scheme = schemeWithOid(readOid(inside(algorithm)[0]));
    const verifier = createPublicKey({ key: publicKey.der, format: 'der', type: 'spki' });
    if (
      !scheme ||
      !verify(schemes[scheme].hash, expect(body).whole, verifier, expect(signature, tags.bitString).body.subarray(1))
    )
      return 'is not signed by its own key, with SHA-256 or better';

    const listed = (attributes ? inside(attributes, constructed(0)) : []).map((attribute) => inside(attribute));
    const requests = listed.filter(([id]) => ![challengePassword, unstructuredName].includes(readOid(id)));
    const [list, ...more] = requests.flatMap(([, values]) => inside(values, tags.set));
    const parts = list ? inside(list).map((extension) => inside(extension)) : [];
    const ids = parts.map(([id]) => readOid(id));
    if (more.length > 0 || requests.some(([id]) => readOid(id) !== extensionRequest) || new Set(ids).size < ids.length)
      return 'has an unknown attribute, or an extension twice';
    const standard = parts.filter(([id]) => readOid(id).startsWith('2.5.29.')).map((part) => expect(part.at(-1)).body);
    if (![der, ...standard, ...(type.algorithm === 'RSA' ? [keyBits(publicKey.der)] : [])].every(isMinimal))
      return 'is not DER: a length is not in its shortest form';
    const extensions = readExtensions(list && only(encode(constructed(3), list.whole)));
    const rawNames = parts[ids.indexOf(alternativeNames)]?.at(-1);
    const spelt = (bytes: Buffer): string =>
      bytes.toString('latin1').replace(/[A-Z]/g, (letter) => letter.toLowerCase());
    const sameAsRead = (rawNames ? inside(only(rawNames.body)) : []).every((raw, index) => {
      const read = extensions.names[index];
      const isText = read?.type === 'dns' || read?.type === 'email' || read?.type === 'uri';
      if (!read || !isText) return read && encodeName(read).equals(raw.whole);
      return (
        /^[!-~]+$/.test(read.value) &&
        spelt(raw.body).replace(/\.$/, '') === read.value.toLowerCase().replace(/\.$/, '')
      );
    });
    return sameAsRead ? { ...extensions, der, subject, publicKey } : 'has a name that is not in its plain form';
  } catch {
    return 'is malformed, or has a type of name that is not served';
  }
}
