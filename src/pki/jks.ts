/** Writes Java's own keystore format. Its protection is weak, and is there because Java demands it. */
import { hash } from 'node:crypto';
import type { Cert } from './cert.ts';
import { encode, octets, oid, sequence, tags } from './der.ts';
import { aliasOf, utf16, type Keystore } from './keystore.ts';

const [magic, version, keyEntry, trustedEntry] = [0xfeedfeed, 2, 1, 2];
const keyProtector = '1.3.6.1.4.1.42.2.17.1.1';

const sha1 = (...parts: Buffer[]): Buffer => hash('sha1', Buffer.concat(parts), 'buffer');

function number(value: number, bytes = 4): Buffer {
  return Buffer.from(value.toString(16).padStart(2 * bytes, '0'), 'hex');
}

const sized = (bytes: Buffer, width = 4): Buffer => Buffer.concat([number(bytes.length, width), bytes]);
const text = (value: string): Buffer => sized(Buffer.from(value), 2);
const certOf = ({ der }: Cert): Buffer => Buffer.concat([text('X.509'), sized(der)]);
/** Java looks an alias up in lower case. The date is the certificate's, so that the same contents give the same bytes. */
const heading = (type: number, alias: string, date = 0): Buffer[] => [
  number(type),
  text(alias.toLowerCase()),
  number(Math.max(date, 0), 8),
];

function protect(key: Buffer, password: Buffer, salt: Buffer): Buffer {
  const masked = Buffer.from(key);
  for (let at = 0, block = salt; at < key.length; at++) {
    if (at % 20 === 0) block = sha1(password, block);
    masked[at] = key.readUInt8(at) ^ block.readUInt8(at % 20);
  }
  return sequence(
    sequence(oid(keyProtector), encode(tags.null)),
    octets(Buffer.concat([salt, masked, sha1(password, key)])),
  );
}

export function encodeJks({ identity, roots, aliases, password, salt }: Keystore): Buffer {
  const secret = utf16(password);
  const entries = roots.map((root, index) => [
    ...heading(trustedEntry, aliases?.[index] ?? aliasOf(root), root.notBefore),
    certOf(root),
  ]);
  if (identity) {
    const { alias = '1', key, chain } = identity;
    const protectedKey = protect(key.encoded('PKCS8').der, secret, salt('key').subarray(0, 20));
    entries.unshift([
      ...heading(keyEntry, alias, chain[0]?.notBefore),
      sized(protectedKey),
      number(chain.length),
      ...chain.map(certOf),
    ]);
  }
  const body = Buffer.concat([number(magic), number(version), number(entries.length), ...entries.flat()]);
  return Buffer.concat([body, sha1(secret, Buffer.from('Mighty Aphrodite'), body)]);
}

/** Go's library misspells the type of a certificate. */
export const isGoJks = (bytes: Buffer): boolean => bytes.includes(number(magic)) && bytes.includes(text('X509'));
