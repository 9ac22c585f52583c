import { bits, encode, oid, sequence, tags } from './der.ts';
import type { KeyAlgorithm, KeyType, PublicKey } from './public-key.ts';

export interface Scheme {
  key: KeyAlgorithm;
  hash: string | null;
  oid: string;
}

export const schemes = {
  SHA256WithRSA: { key: 'RSA', hash: 'sha256', oid: '1.2.840.113549.1.1.11' },
  SHA384WithRSA: { key: 'RSA', hash: 'sha384', oid: '1.2.840.113549.1.1.12' },
  SHA512WithRSA: { key: 'RSA', hash: 'sha512', oid: '1.2.840.113549.1.1.13' },
  ECDSAWithSHA256: { key: 'ECDSA', hash: 'sha256', oid: '1.2.840.10045.4.3.2' },
  ECDSAWithSHA384: { key: 'ECDSA', hash: 'sha384', oid: '1.2.840.10045.4.3.3' },
  ECDSAWithSHA512: { key: 'ECDSA', hash: 'sha512', oid: '1.2.840.10045.4.3.4' },
  PureEd25519: { key: 'Ed25519', hash: null, oid: '1.3.101.112' },
} as const satisfies Record<string, Scheme>;

export type SchemeName = keyof typeof schemes;

export const schemeWithOid = (id: string): SchemeName | undefined =>
  (Object.keys(schemes) as SchemeName[]).find((name) => schemes[name].oid === id);

export const algorithmOf = (scheme: Scheme): Buffer =>
  sequence(oid(scheme.oid), ...(scheme.key === 'RSA' ? [encode(tags.null)] : []));

/** The signer's key decides the family. The hash is the one asked for, or else one as strong as the curve. */
export function schemeFor({ algorithm, size }: KeyType, asked: SchemeName | undefined): Scheme {
  const fitting = algorithm === 'ECDSA' ? `sha${Math.min(size, 512)}` : 'sha256';
  const hash = (asked && schemes[asked].hash) ?? fitting;
  return (
    Object.values(schemes).find((scheme) => scheme.key === algorithm && scheme.hash === hash) ?? schemes.PureEd25519
  );
}

/** A key is a public half and a way to sign, wherever it lives. */
export interface SigningKey {
  publicKey: Required<PublicKey>;
  sign(data: Uint8Array, scheme: Scheme): Promise<Uint8Array>;
}

/** The envelope that certificates, requests and CRLs share. */
export const withSignature = async (body: Buffer, scheme: Scheme, key: SigningKey): Promise<Buffer> =>
  sequence(body, algorithmOf(scheme), bits(await key.sign(body, scheme)));
