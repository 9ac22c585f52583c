import { createPublicKey } from 'node:crypto';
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
import { describePublicKey, hasExplicitCurve, keyBits, readPublicKey, type PublicKey } from './public-key.ts';
import { schemeFor, withSignature, type SchemeName, type SigningKey } from './signature.ts';
import { readSubject } from './subject.ts';
import { bearsSignature } from './verify.ts';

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

const alternativeNames = '2.5.29.17';
/** Older Windows lists the extensions under this, alone or as well. */
const microsoftExtensions = '1.3.6.1.4.1.311.2.1.14';

/** The attributes that ask a CA for nothing. Windows's name-value pairs are not among them: they can ask for names. */
const remarks = [
  // A password, and an address, a name, a postal address and a friendly name of the sender.
  ...[7, 1, 2, 8, 20].map((arc) => `1.2.840.113549.1.9.${arc}`),
  // Windows's version, key provider, client, and the certificate that is being renewed.
  ...['13.2.3', '13.2.2', '21.20', '13.1'].map((end) => `1.3.6.1.4.1.311.${end}`),
];

/**
 * Or what is wrong with it. A server is sent these very bytes, so whatever another parser might read differently is
 * refused: an extension that is there twice, a second list of them, or a name or a length that we would not encode so.
 */
export function readRequest(der: Buffer): ParsedRequest | string {
  try {
    const [body, algorithm] = inside(only(der));
    if (body?.tag === tags.oid) return 'is CMC or PKCS#7, and not PKCS#10 (for certreq, set RequestType = PKCS10)';
    const [, name, key, attributes] = inside(body);
    const [subject, publicKey] = [expect(name).whole, readPublicKey(expect(key).whole)];
    readSubject(subject);
    const { type } = publicKey;
    if (hasExplicitCurve(publicKey))
      return 'has a key with explicit curve parameters, which clients refuse (convert it with "openssl ec -param_enc named_curve")';
    if (!type || (type.algorithm === 'RSA' && (type.size < 2048 || type.size > 8192)))
      return `has a key that is not RSA of 2048 to 8192 bits, ECDSA on P-256, P-384 or P-521, or Ed25519, but ${describePublicKey(publicKey)}`;
    const holds = bearsSignature(der, createPublicKey({ key: publicKey.der, format: 'der', type: 'spki' }));
    if (holds === undefined) {
      const id = readOid(inside(algorithm)[0]);
      return `is signed with ${id === '1.2.840.113549.1.1.4' ? 'MD5' : `a form of ${id}`}, which is not accepted (use SHA-256)`;
    }
    if (!holds) return 'is not signed by its own key';

    const listed = (attributes ? inside(attributes, constructed(0)) : []).map((attribute) => inside(attribute));
    const requests = listed.filter(([id]) => !remarks.includes(readOid(id)));
    const unknown = requests.find(([id]) => ![extensionRequest, microsoftExtensions].includes(readOid(id)));
    if (unknown)
      return `has the unknown attribute ${readOid(unknown[0])}, by which a CA might add what it does not show`;
    const [list, ...more] = requests.flatMap(([, values]) => inside(values, tags.set));
    const parts = list ? inside(list).map((extension) => inside(extension)) : [];
    const ids = parts.map(([id]) => readOid(id));
    if (more.some(({ whole }) => !list?.whole.equals(whole)) || new Set(ids).size < ids.length)
      return 'has two lists of extensions, or an extension twice';
    const standard = parts.filter(([id]) => readOid(id).startsWith('2.5.29.')).map((part) => expect(part.at(-1)).body);
    if (![der, ...standard, ...(type.algorithm === 'RSA' ? [keyBits(publicKey.der)] : [])].every(isMinimal))
      return 'is not DER: a length is not in its shortest form';
    // Nothing may follow a value.
    standard.forEach(only);
    const extensions = readExtensions(list && only(encode(constructed(3), list.whole)));
    if (extensions.names.some(({ type }) => type === 'directory' || type === 'unknown'))
      return 'has a type of name that is not served: only DNS names, IP addresses, URIs, email addresses and otherNames are';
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
    if (!sameAsRead) return 'has a name that is not in its plain form: ASCII, or for an otherName a UTF8String';
    return { ...extensions, der, subject, publicKey };
  } catch {
    return 'is malformed';
  }
}
