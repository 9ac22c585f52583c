import { createECDH, createPrivateKey, createPublicKey, generateKeyPairSync, sign, verify } from 'node:crypto';
import type { ECDH, KeyObject } from 'node:crypto';
import { bits, constructed, encode, inside, octets, oid, only, sequence, smallInteger, tags } from './der.ts';
import type { Ticket } from './key-line.ts';
import { readPem, toPem } from './pem.ts';
import { curves, ecPublicKey, hasExplicitCurve, readPublicKey, type KeyType, type PublicKey } from './public-key.ts';
import { recent } from './recent.ts';
import { asDer, generateRsa } from './rsa.ts';

export type KeyEncoding = 'PKCS1' | 'PKCS8';
export type KeyFault = 'missing' | 'encrypted' | 'unreadable' | 'unsupported';

const formats = { 'PRIVATE KEY': 'pkcs8', 'RSA PRIVATE KEY': 'pkcs1', 'EC PRIVATE KEY': 'sec1' } as const;
type Label = keyof typeof formats;

/** The secret parts are private fields, so that printing or serialising a key shows none of them. */
export class PrivateKey {
  readonly #label: Label;
  readonly #der: Buffer;
  #pem: string | undefined;
  #object: KeyObject | undefined;

  constructor(
    label: Label,
    der: Buffer,
    readonly publicKey: PublicKey,
    readonly type: KeyType,
  ) {
    this.#label = label;
    this.#der = der;
  }

  get pem(): string {
    return (this.#pem ??= toPem(this.#label, this.#der));
  }

  get der(): Buffer {
    return this.#der;
  }

  get object(): KeyObject {
    return (this.#object ??= createPrivateKey({ key: this.#der, format: 'der', type: formats[this.#label] }));
  }

  /** As in cert-manager, `PKCS1` means SEC 1 for an ECDSA key, and Ed25519 has only PKCS#8. */
  encoded(encoding: KeyEncoding | undefined): PrivateKey {
    const traditional = { RSA: 'RSA PRIVATE KEY', ECDSA: 'EC PRIVATE KEY', Ed25519: 'PRIVATE KEY' } as const;
    const label = encoding === 'PKCS1' ? traditional[this.type.algorithm] : 'PRIVATE KEY';
    if (!encoding || label === this.#label) return this;
    const der = this.object.export({ format: 'der', type: formats[label] });
    const key = new PrivateKey(label, der, this.publicKey, this.type);
    readPrivateKey.know(key.pem, key);
    return key;
  }
}

// Node 20 takes a millisecond to import an EC key and half of one to export it, five times the cost of making it.
// So the common key is made with ECDH, which needs neither, and laid out here exactly as OpenSSL would.
function ecKey(curve: (typeof curves)[number], pair: ECDH): PrivateKey {
  const algorithm = sequence(oid(ecPublicKey), oid(curve.oid));
  const point = bits(pair.getPublicKey());
  const unpadded = pair.getPrivateKey();
  const scalar = Buffer.concat([Buffer.alloc(Math.ceil(curve.size / 8) - unpadded.length), unpadded]);
  const inner = sequence(smallInteger(1), octets(scalar), encode(constructed(1), point));
  const type = { algorithm: 'ECDSA', size: curve.size } as const;
  const der = sequence(smallInteger(0), algorithm, octets(inner));
  return new PrivateKey('PRIVATE KEY', der, { der: sequence(algorithm, point), type }, type);
}

const p256 = createECDH(curves[0].name);

/** Knows a P-256 key in that layout by making it again from its scalar, which also proves it whole. */
function recogniseP256(der: Buffer): PrivateKey | undefined {
  if (der.length !== 138) return undefined;

  p256.setPrivateKey(der.subarray(36, 68));
  const key = ecKey(curves[0], p256);
  return key.der.equals(der) ? key : undefined;
}

/** People change the label by hand to please some program, and OpenSSL goes by the contents. */
function labelOf(der: Buffer): Label {
  const [, second] = inside(only(der));
  if (second?.tag === tags.sequence) return 'PRIVATE KEY';
  return second?.tag === tags.integer ? 'RSA PRIVATE KEY' : 'EC PRIVATE KEY';
}

/** The same key with its curve named, which is the only form that clients accept in a certificate. */
function withNamedCurve(object: KeyObject): PrivateKey | KeyFault {
  if (!curves.some(({ name }) => name === object.asymmetricKeyDetails?.namedCurve)) return 'unsupported';
  const named = createPrivateKey({ key: object.export({ format: 'jwk' }), format: 'jwk' });
  return importKey(named.export({ format: 'der', type: 'pkcs8' }));
}

function importKey(der: Buffer): PrivateKey | KeyFault {
  const label = labelOf(der);
  const object = createPrivateKey({ key: der, format: 'der', type: formats[label] });
  const publicKey = readPublicKey(createPublicKey(object).export({ format: 'der', type: 'spki' }));
  if (hasExplicitCurve(publicKey)) return withNamedCurve(object);
  const { type } = publicKey;
  if (!type || type.size > 8192) return 'unsupported';
  // The file carries its own public half, so a key with a damaged secret half would still seem to match.
  const hash = type.algorithm === 'Ed25519' ? null : 'sha256';
  const signs = verify(hash, publicKey.der, createPublicKey(object), sign(hash, publicKey.der, object));
  return signs ? new PrivateKey(label, der, publicKey, type) : 'unreadable';
}

export const readPrivateKey = recent(128, (text: string): PrivateKey | KeyFault => {
  if (text.trim() === '') return 'missing';
  if (/BEGIN ENCRYPTED PRIVATE KEY|Proc-Type: *4,ENCRYPTED/.test(text)) return 'encrypted';
  const block = readPem(text).find(({ label }) => Object.hasOwn(formats, label));
  if (!block && /BEGIN (DSA|OPENSSH) PRIVATE KEY/.test(text)) return 'unsupported';
  if (!block?.der) return 'unreadable';
  try {
    return (block.label === 'PRIVATE KEY' && recogniseP256(block.der)) || importKey(block.der);
  } catch {
    return 'unreadable';
  }
});

export async function generateKey(type: KeyType, ticket: Ticket = {}): Promise<PrivateKey> {
  const key = await makeKey(type, ticket);
  // It is about to be read back from its Secret.
  readPrivateKey.know(key.pem, key);
  return key;
}

async function makeKey(type: KeyType, ticket: Ticket): Promise<PrivateKey> {
  if (type.algorithm === 'ECDSA') {
    const curve = curves.find(({ size }) => size === type.size);
    if (!curve) throw new Error(`There is no curve of ${type.size} bits.`);
    const pair = createECDH(curve.name);
    pair.generateKeys();
    return ecKey(curve, pair);
  }
  const pair = type.algorithm === 'RSA' ? await generateRsa(type.size, ticket) : generateKeyPairSync('ed25519', asDer);
  return new PrivateKey('PRIVATE KEY', pair.privateKey, { der: pair.publicKey, type }, type);
}
