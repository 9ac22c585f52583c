import { createHash, randomBytes } from 'node:crypto';
import { certFromBase64, parseCert, type Cert } from './cert.ts';
import { isKeyOf, knowSigned } from './chain.ts';
import { constructed, encode, sequence, smallInteger, tags, time } from './der.ts';
import { encodeExtensions, type Extensions, type IssuerUrls } from './extensions.ts';
import { keyIdOf, type PublicKey } from './public-key.ts';
import { algorithmOf, schemeFor, withSignature, type SchemeName, type SigningKey } from './signature.ts';

/** What a certificate will say. A `Cert` is one too, which is how one is signed again by another key. */
export interface Template extends Omit<Extensions, 'authorityKeyId'> {
  subject: Buffer;
  publicKey: PublicKey;
  notBefore: number;
  notAfter: number;
  scheme?: SchemeName;
}

export interface Signatory {
  key: SigningKey;
  /** Absent to sign a certificate with its own key. */
  cert?: Cert;
  urls?: IssuerUrls;
}

/** Sixteen bytes, positive and with no leading zero, of which 126 bits are random. */
function newSerial(): Buffer {
  const serial = randomBytes(16);
  serial.writeUInt8((serial.readUInt8(0) & 0x3f) | 0x40);
  return serial;
}

export async function signCert(template: Template, { key, cert: parent, urls = {} }: Signatory): Promise<Cert> {
  const serial = newSerial();
  const scheme = schemeFor(key.publicKey.type, template.scheme);
  // OpenSSL looks a self-signed leaf up by name and key id, and gives up if the first match is another certificate.
  // So two of them that share a key must still differ in their key ids.
  const ownId = parent || template.isCA ? keyIdOf(template.publicKey) : createHash('sha1').update(serial).digest();
  const subjectKeyId = template.subjectKeyId ?? ownId;
  const authorityKeyId = parent ? (parent.subjectKeyId ?? keyIdOf(parent.publicKey)) : subjectKeyId;
  const emptySubject = template.subject.equals(sequence());
  const extensions = encodeExtensions({ ...template, subjectKeyId, authorityKeyId }, { urls, emptySubject });
  const body = sequence(
    encode(constructed(0), smallInteger(2)),
    encode(tags.integer, serial),
    algorithmOf(scheme),
    (parent ?? template).subject,
    sequence(time(template.notBefore), time(template.notAfter)),
    template.subject,
    template.publicKey.der,
    encode(constructed(3), sequence(...extensions)),
  );
  const cert = parseCert(await withSignature(body, scheme, key));
  // It is about to be read back from its Secret.
  certFromBase64.know(cert.der.toString('base64'), cert);
  if (parent && isKeyOf(key, parent)) knowSigned(parent, cert);
  return cert;
}
