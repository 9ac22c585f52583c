import { hash } from 'node:crypto';
import { expect, inside, only, readOid, tags } from './der.ts';

export type KeyAlgorithm = 'ECDSA' | 'RSA' | 'Ed25519';

export interface KeyType {
  algorithm: KeyAlgorithm;
  /** In bits. */
  size: number;
}

export interface PublicKey {
  /** SubjectPublicKeyInfo. */
  der: Buffer;
  /** Absent for a kind of key that we cannot sign with. */
  type?: KeyType;
}

export const ecPublicKey = '1.2.840.10045.2.1';

export const curves = [
  { size: 256, name: 'prime256v1', oid: '1.2.840.10045.3.1.7' },
  { size: 384, name: 'secp384r1', oid: '1.3.132.0.34' },
  { size: 521, name: 'secp521r1', oid: '1.3.132.0.35' },
] as const;

export const keyBits = (der: Buffer): Buffer => expect(inside(only(der))[1], tags.bitString).body.subarray(1);

export function readPublicKey(der: Buffer): PublicKey {
  const [algorithm, parameters] = inside(inside(only(der))[0]);
  switch (readOid(algorithm)) {
    case ecPublicKey: {
      const named = parameters?.tag === tags.oid ? readOid(parameters) : undefined;
      const curve = curves.find(({ oid }) => oid === named);
      return { der, type: curve && { algorithm: 'ECDSA', size: curve.size } };
    }
    case '1.2.840.113549.1.1.1': {
      const modulus = expect(inside(only(keyBits(der)))[0], tags.integer).body;
      return { der, type: { algorithm: 'RSA', size: modulus.length * 8 - (Math.clz32(modulus[0] ?? 0) - 24) } };
    }
    case '1.3.101.112':
      return { der, type: { algorithm: 'Ed25519', size: 256 } };
    default:
      return { der };
  }
}

const otherKinds: Partial<Record<string, string>> = {
  '1.2.840.113549.1.1.10': 'RSA-PSS',
  '1.2.840.10040.4.1': 'DSA',
  '1.3.101.110': 'X25519',
  '1.3.101.113': 'Ed448',
  '1.3.132.0.10': 'secp256k1',
  '1.3.132.0.33': 'P-224',
};

/** The LibreSSL of macOS, and OpenSSL before 1.1, spell a curve out unless they are told to name it. */
export function hasExplicitCurve({ der, type }: PublicKey): boolean {
  const [algorithm, parameters] = type ? [] : inside(inside(only(der))[0]);
  return parameters?.tag === tags.sequence && readOid(algorithm) === ecPublicKey;
}

/** Any key, also one that we cannot sign with. */
export function describePublicKey(key: PublicKey): string {
  if (key.type) return describeKey(key.type);
  if (hasExplicitCurve(key)) return 'ECDSA with explicit curve parameters';
  const [algorithm, parameters] = inside(inside(only(key.der))[0]);
  const isCurve = readOid(algorithm) === ecPublicKey && parameters?.tag === tags.oid;
  const id = readOid(isCurve ? parameters : algorithm);
  return `${isCurve ? 'ECDSA on ' : ''}${otherKinds[id] ?? id}`;
}

/** RFC 5280, 4.2.1.2, method 1. It is a label, so SHA-1 does no harm. */
export const keyIdOf = ({ der }: PublicKey): Buffer => hash('sha1', keyBits(der), 'buffer');

export const describeKey = (type: KeyType | undefined): string =>
  type?.algorithm === 'Ed25519' ? 'Ed25519' : ((type && `${type.algorithm} ${type.size}`) ?? 'an unsupported key');
