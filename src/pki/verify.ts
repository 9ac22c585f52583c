/** Checks the signature of a request or a CRL that another tool made. Node does that only for certificates. */
import { constants, verify, type KeyObject } from 'node:crypto';
import { constructed, expect, inside, only, readOid, tags, type Element } from './der.ts';
import { schemes } from './signature.ts';

const pss = '1.2.840.113549.1.1.10';
const nist = '2.16.840.1.101.3.4';

const hashes: Partial<Record<string, string>> = {
  '1.3.14.3.2.26': 'sha1',
  [`${nist}.2.4`]: 'sha224',
  [`${nist}.2.1`]: 'sha256',
  [`${nist}.2.2`]: 'sha384',
  [`${nist}.2.3`]: 'sha512',
};

const keyTypes = { RSA: 'rsa', ECDSA: 'ec', Ed25519: 'ed25519' };

/** The type of key and the hash of each algorithm. Windows has an OID of its own for SHA-1, which IIS still signs with. */
const algorithms = new Map<string, readonly [string, string | null]>([
  ...Object.values(schemes).map(({ oid, key, hash }) => [oid, [keyTypes[key], hash]] as const),
  ['1.2.840.113549.1.1.5', ['rsa', 'sha1']],
  ['1.3.14.3.2.29', ['rsa', 'sha1']],
  ['1.2.840.113549.1.1.14', ['rsa', 'sha224']],
  ['1.2.840.10045.4.1', ['ec', 'sha1']],
  ['1.2.840.10045.4.3.1', ['ec', 'sha224']],
  ...[256, 384, 512].flatMap((size, index) => [
    [`${nist}.3.${10 + index}`, ['ec', `sha3-${size}`]] as const,
    [`${nist}.3.${14 + index}`, ['rsa', `sha3-${size}`]] as const,
  ]),
]);

/** RFC 4055, 3.1. Node cannot be told a second hash for the mask. */
function pssOptions(parameters: Element | undefined): { hash: string; saltLength: number } | undefined {
  const field = (n: number): Element | undefined => {
    const found = inside(parameters).find(({ tag }) => tag === constructed(n));
    return found && only(found.body);
  };
  const hashOf = (algorithm?: Element): string | undefined =>
    algorithm ? hashes[readOid(inside(algorithm)[0])] : 'sha1';
  const [hash, mask, salt] = [hashOf(field(0)), field(1), field(2)];
  if (!hash || hash !== hashOf(mask && inside(mask)[1])) return undefined;
  return { hash, saltLength: salt ? expect(salt, tags.integer).body.reduce((sum, byte) => sum * 256 + byte, 0) : 20 };
}

/**
 * Whether `key` made the signature in `der`, which is a body, an algorithm and a signature. Nothing, if we do not check
 * that algorithm. Throws if the bytes have another form.
 */
export function bearsSignature(der: Buffer, key: KeyObject): boolean | undefined {
  const [body, algorithm, signature] = inside(only(der));
  const [id, parameters] = inside(algorithm);
  const [bytes, bits] = [expect(body).whole, expect(signature, tags.bitString).body.subarray(1)];
  if (readOid(id) === pss) {
    const options = pssOptions(parameters);
    if (!options) return undefined;
    const padded = { key, padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: options.saltLength };
    return key.asymmetricKeyType?.startsWith('rsa') === true && verify(options.hash, bytes, padded, bits);
  }
  const known = algorithms.get(readOid(id));
  return known && known[0] === key.asymmetricKeyType && verify(known[1], bytes, key, bits);
}
