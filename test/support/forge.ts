/** Certificates and requests laid out field by field, as old or foreign tools make them and today's OpenSSL will not. */
import { constants, createPublicKey, generateKeyPairSync, hash, randomBytes, sign } from 'node:crypto';
import { day } from '../../src/api/time.ts';
import { bits, constructed, encode, integer, octets, oid, sequence, setOf, time } from '../../src/pki/der.ts';
import { toPem } from '../../src/pki/pem.ts';

export const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
export const ascii = (tag, text) => encode(tag, Buffer.from(text, 'latin1'));
export const strings = {
  utf8: (text) => encode(0x0c, Buffer.from(text)),
  printable: (text) => ascii(0x13, text),
  t61: (text) => ascii(0x14, text),
  ia5: (text) => ascii(0x16, text),
  bmp: (text) => encode(0x1e, Buffer.from(text, 'utf16le').swap16()),
  universal: (text) => encode(0x1c, ...[...text].map((one) => hex(one.codePointAt(0).toString(16).padStart(8, '0')))),
};
export const relative = (id, value) => setOf([sequence(oid(id), value)]);
export const named = (text, type = 'utf8') => sequence(relative('2.5.4.3', strings[type](text)));

export const extension = (id, value, critical) => sequence(oid(id), ...(critical ? [critical] : []), octets(value));
export const critical = hex('01 01 ff');
export const isCA = extension('2.5.29.19', sequence(critical), critical);
export const signsCerts = extension('2.5.29.15', hex('03 02 01 06'), critical);

/** Each base is a GeneralName, or a list of one and its bounds. */
export function constraints(permitted = [], excluded = []) {
  const side = (n, bases) =>
    bases.length > 0 ? [encode(constructed(n), ...bases.map((base) => sequence(...[base].flat())))] : [];
  return extension('2.5.29.30', sequence(...side(0, permitted), ...side(1, excluded)), critical);
}

export const ecKey = () => generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
const rsaKeys = {};
/** The same one for the same name, since they are slow to make. */
export const rsaKey = (name, modulusLength = 2048) =>
  (rsaKeys[name] ??= generateKeyPairSync('rsa', { modulusLength }).privateKey);
export const spkiOf = (key) => createPublicKey(key).export({ type: 'spki', format: 'der' });

const nothing = hex('05 00');
const sha256 = sequence(oid('2.16.840.1.101.3.4.2.1'), nothing);
const pkcs1 = (arc, parameters = nothing) => sequence(oid(`1.2.840.113549.1.1.${arc}`), parameters);
const pss = (saltLength) => ({ padding: constants.RSA_PKCS1_PSS_PADDING, saltLength });
const algorithms = {
  ecdsa: [sequence(oid('1.2.840.10045.4.3.2')), 'sha256'],
  sha256: [pkcs1(11), 'sha256'],
  sha1: [pkcs1(5), 'sha1'],
  'sha1 of Windows': [sequence(oid('1.3.14.3.2.29'), nothing), 'sha1'],
  md5: [pkcs1(4), 'md5'],
  // Nothing here can compute it, so nothing can tell that it is wrong.
  md2: [pkcs1(2), 'md5'],
  'pss with its defaults': [pkcs1(10, sequence()), 'sha1', pss(20)],
  pss: [
    pkcs1(10, sequence(encode(0xa0, sha256), encode(0xa1, pkcs1(8, sha256)), encode(0xa2, integer(32n)))),
    'sha256',
    pss(32),
  ],
};

function envelope(key, name, bodyWith) {
  const [algorithm, digest, options] = algorithms[name ?? (key.asymmetricKeyType === 'ec' ? 'ecdsa' : 'sha256')];
  const body = bodyWith(algorithm);
  return sequence(body, algorithm, bits(sign(digest, body, { key, ...options })));
}

/** A CA, self-signed unless `by` is given. `ids: false` leaves the key ids out. */
export function forge({
  subject = named('Forged'),
  key = ecKey(),
  spki = spkiOf(key),
  by,
  issuer = by?.subject ?? subject,
  version = 3,
  serial = Buffer.concat([hex('01'), randomBytes(8)]),
  from = time(Date.now() - day),
  until = time(Date.now() + 3650 * day),
  extensions = [isCA, signsCerts],
  more = [],
  ids = true,
  algorithm,
} = {}) {
  const id = ids && version === 3 ? hash('sha1', spki, 'buffer') : undefined;
  const all = [
    ...extensions,
    ...more,
    ...(id ? [extension('2.5.29.14', octets(id))] : []),
    ...(id && by?.id ? [extension('2.5.29.35', sequence(encode(0x80, by.id)))] : []),
  ];
  const der = envelope(by?.key ?? key, algorithm, (written) =>
    sequence(
      ...(version === 3 ? [encode(0xa0, integer(2n))] : []),
      ...[encode(0x02, serial), written, issuer, sequence(from, until), subject, spki],
      ...(version === 3 ? [encode(0xa3, sequence(...all))] : []),
    ),
  );
  const pem = toPem('CERTIFICATE', der);
  const files = { 'tls.crt': pem, 'tls.key': key.export({ type: 'pkcs8', format: 'pem' }) };
  return { subject, key, id, serial, der, pem, files };
}

export const attribute = (id, ...values) => sequence(oid(id), setOf(values));

export function forgeRequest({ subject = named('api.test'), key, attributes = [], algorithm, label }) {
  const body = sequence(integer(0n), subject, spkiOf(key), encode(0xa0, ...attributes));
  return toPem(
    label ?? 'CERTIFICATE REQUEST',
    envelope(key, algorithm, () => body),
  );
}
