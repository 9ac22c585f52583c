/** Writes PKCS#12 files (RFC 7292) that OpenSSL and Java both read. */
import { createCipheriv, createHmac, hash, pbkdf2Sync } from 'node:crypto';
import { constructed, encode, integer, octets, oid, primitive, sequence, setOf, smallInteger, tags } from './der.ts';
import { aliasOf, utf16, type Keystore } from './keystore.ts';

export type Pkcs12Profile = 'LegacyDES' | 'Modern2023' | 'Modern2026';

const iterations = 2048;
const ids = {
  data: '1.2.840.113549.1.7.1',
  encryptedData: '1.2.840.113549.1.7.6',
  shroudedKeyBag: '1.2.840.113549.1.12.10.1.2',
  certBag: '1.2.840.113549.1.12.10.1.3',
  x509: '1.2.840.113549.1.9.22.1',
  friendlyName: '1.2.840.113549.1.9.20',
  localKeyId: '1.2.840.113549.1.9.21',
  javaTrustedUsage: '2.16.840.1.113894.746875.1.1',
  anyUsage: '2.5.29.37.0',
  tripleDes: '1.2.840.113549.1.12.1.3',
  pbkdf2: '1.2.840.113549.1.5.12',
  pbes2: '1.2.840.113549.1.5.13',
  pbmac1: '1.2.840.113549.1.5.14',
  hmacSha256: '1.2.840.113549.2.9',
  aes256Cbc: '2.16.840.1.101.3.4.1.42',
  sha1: '1.3.14.3.2.26',
  sha256: '2.16.840.1.101.3.4.2.1',
} as const;

const explicit = (content: Buffer): Buffer => encode(constructed(0), content);
const algorithm = (id: string, parameters = encode(tags.null)): Buffer => sequence(oid(id), parameters);
const attribute = (id: string, value: Buffer): Buffer => sequence(oid(id), setOf([value]));
const count = integer(BigInt(iterations));

/** Appendix B of the RFC. `purpose` is 1 for a key, 2 for an IV and 3 for a MAC. Both hashes have blocks of 64 bytes. */
function derive(digest: string, password: string, salt: Buffer, purpose: number, length: number): Buffer {
  const blocks = (bytes: Buffer): Buffer => Buffer.alloc(64 * Math.ceil(bytes.length / 64), bytes);
  const input = Buffer.concat([blocks(salt), blocks(utf16(`${password}\0`))]);
  for (let output = Buffer.alloc(0); ;) {
    let part: Buffer = Buffer.concat([Buffer.alloc(64, purpose), input]);
    for (let round = 0; round < iterations; round++) part = hash(digest, part, 'buffer');
    output = Buffer.concat([output, part]);
    if (output.length >= length) return output.subarray(0, length);
    const addend = Buffer.alloc(64, part);
    for (let at = input.length - 1, carry = 0; at >= 0; at--) {
      const sum = input.readUInt8(at) + addend.readUInt8(at % 64) + (at % 64 === 63 ? 1 : carry);
      input[at] = sum & 0xff;
      carry = sum >> 8;
    }
  }
}

const pbkdf2 = (password: string, salt: Buffer): { key: Buffer; method: Buffer } => ({
  key: pbkdf2Sync(password, salt, iterations, 32, 'sha256'),
  method: algorithm(ids.pbkdf2, sequence(octets(salt), count, smallInteger(32), algorithm(ids.hmacSha256))),
});

/** `seed` is 32 bytes, for the salt and the IV. Gives the method and the encrypted bytes. */
function encrypt(profile: Pkcs12Profile, password: string, seed: Buffer, plain: Buffer): [Buffer, Buffer] {
  const [salt, iv] = [seed.subarray(0, 16), seed.subarray(16)];
  const run = (cipher: ReturnType<typeof createCipheriv>): Buffer =>
    Buffer.concat([cipher.update(plain), cipher.final()]);
  if (profile === 'LegacyDES') {
    const cipher = createCipheriv(
      'des-ede3-cbc',
      derive('sha1', password, salt, 1, 24),
      derive('sha1', password, salt, 2, 8),
    );
    return [algorithm(ids.tripleDes, sequence(octets(salt), count)), run(cipher)];
  }
  const { key, method } = pbkdf2(password, salt);
  const scheme = sequence(method, algorithm(ids.aes256Cbc, octets(iv)));
  return [algorithm(ids.pbes2, scheme), run(createCipheriv('aes-256-cbc', key, iv))];
}

function macOf(profile: Pkcs12Profile, password: string, salt: Buffer, content: Buffer): Buffer {
  const digest = profile === 'LegacyDES' ? 'sha1' : 'sha256';
  const modern = profile === 'Modern2026' ? pbkdf2(password, salt) : undefined;
  const key = modern?.key ?? derive(digest, password, salt, 3, digest === 'sha1' ? 20 : 32);
  const method = modern
    ? algorithm(ids.pbmac1, sequence(modern.method, algorithm(ids.hmacSha256)))
    : algorithm(ids[digest]);
  return sequence(sequence(method, octets(createHmac(digest, key).update(content).digest())), octets(salt), count);
}

/** With an empty password, nothing is encrypted and there is no MAC, as in Java's own cacerts. */
export function encodePkcs12({ identity, roots, aliases, password, salt }: Keystore, profile: Pkcs12Profile): Buffer {
  const named = (alias: string): Buffer => attribute(ids.friendlyName, encode(tags.bmpString, utf16(alias)));
  const bag = (id: string, value: Buffer, attributes: Buffer[]): Buffer =>
    sequence(oid(id), explicit(value), ...(attributes.length > 0 ? [setOf(attributes)] : []));
  const certBag = (der: Buffer, attributes: Buffer[]): Buffer =>
    bag(ids.certBag, sequence(oid(ids.x509), explicit(octets(der))), attributes);
  const plain = (content: Buffer): Buffer => sequence(oid(ids.data), explicit(octets(content)));

  const pairing = identity
    ? [
        ...(identity.alias ? [named(identity.alias)] : []),
        attribute(ids.localKeyId, octets(hash('sha1', identity.key.publicKey.der, 'buffer'))),
      ]
    : [];
  const certs = sequence(
    ...(identity?.chain ?? []).map(({ der }, index) => certBag(der, index === 0 ? pairing : [])),
    // Java counts a certificate as trusted only with this attribute.
    ...roots.map((root, index) =>
      certBag(root.der, [named(aliases?.[index] ?? aliasOf(root)), attribute(ids.javaTrustedUsage, oid(ids.anyUsage))]),
    ),
  );
  if (!password) return sequence(smallInteger(3), plain(sequence(plain(certs))));

  const [method, encrypted] = encrypt(profile, password, salt('certificates'), certs);
  const content = sequence(smallInteger(0), sequence(oid(ids.data), method, encode(primitive(0), encrypted)));
  const safes = [sequence(oid(ids.encryptedData), explicit(content))];
  if (identity) {
    const [keyMethod, key] = encrypt(profile, password, salt('key'), identity.key.encoded('PKCS8').der);
    safes.push(plain(sequence(bag(ids.shroudedKeyBag, sequence(keyMethod, octets(key)), pairing))));
  }
  const safe = sequence(...safes);
  return sequence(smallInteger(3), plain(safe), macOf(profile, password, salt('mac').subarray(0, 16), safe));
}

/** As Go's library writes one. The attributes of a key are not encrypted. */
export const hasUnnamedKey = (bytes: Buffer): boolean =>
  bytes.includes(oid(ids.shroudedKeyBag)) && !bytes.includes(oid(ids.friendlyName));
