/** Reads a Secret, believing nothing: any part of it may be missing or damaged. */
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { readCertFile, readCerts, type Cert } from '../../pki/cert.ts';
import { isKeyOf } from '../../pki/chain.ts';
import { hidesBlock } from '../../pki/pem.ts';
import { readPrivateKey, type KeyFault, type PrivateKey } from '../../pki/private-key.ts';
import { recent } from '../../pki/recent.ts';
import { keyOf, type Resource } from '../../runtime/store.ts';
import { shortHash } from '../request/summary.ts';
import { readRecord, type SecretRecord } from './record.ts';

export interface Secret extends Resource {
  type?: string;
  immutable?: boolean;
  /** In base64. */
  data?: Partial<Record<string, string>>;
  /** The field manager, other than Perennial, that wrote to it last. */
  otherWriter?: string;
  /** When the API server took Perennial's last write, by its own clock. */
  writtenAt?: number;
}

const certFiles = ['tls.crt', 'ca.crt', 'cross.crt', 'next.crt'] as const;

/** Every data key that a decision looks at. */
export const knownFiles: string[] = [
  ...certFiles,
  'tls.key',
  'next.key',
  'key.der',
  'tls-combined.pem',
  'kubeconfig',
  ...['keystore.p12', 'truststore.p12', 'keystore.jks', 'truststore.jks'],
  'private.pem',
  'public.pem',
  'ca.crl',
  'order.json',
  'revocations.json',
];

export interface Current {
  secret?: Secret;
  key?: PrivateKey;
  keyFault?: KeyFault;
  leaf?: Cert;
  /** In place of `leaf`: one that only stands in until the first is issued. */
  temporary?: Cert;
  /** The rest of tls.crt. */
  chain: Cert[];
  roots: Cert[];
  crosses: Cert[];
  next: { leaf?: Cert; key?: PrivateKey };
  /** As found, even if it describes another certificate. */
  lastRecord?: SecretRecord;
  /** Only if it describes `leaf`. */
  record?: SecretRecord;
  /** The certificate files are not as we wrote them. */
  altered: boolean;
}

const decode = (base64: string): string => legacyHookDecode(Buffer.from(base64, 'base64'));
/** A Secret's small files are read several times over in one run. */
const decoded = recent(128, decode);
export const fromBase64 = (base64 = ''): string => (base64.length < 8192 ? decoded(base64) : decode(base64));
export const fileText = (secret: Secret | undefined, file: string): string => fromBase64(secret?.data?.[file]);

/** Where the issuer knows no roots, ca.crt is not ours. */
export const digestOf = (data: Secret['data'] = {}, { chain }: SecretRecord): string =>
  shortHash(chain ? [data['tls.crt']] : certFiles.map((file) => data[file]));

export const chainHash = (chain: Cert[]): string => shortHash(chain.map(({ fingerprint }) => fingerprint));

export const certsIn = (secret: Secret | undefined, file: string): Cert[] =>
  readCerts(fileText(secret, file)).filter((cert) => cert !== undefined);

/** Why a part of the Secret would go unread. Going by the rest could drop a root, or overwrite a key. */
export function encodingFault(
  secret: Secret | undefined,
  files = [...certFiles, 'tls.key', 'next.key'],
): string | undefined {
  const file = files.find((one) => hidesBlock(fileText(secret, one)));
  const fault = 'has UTF-16 without a byte-order mark, or beside UTF-8. Store all of it as PEM in UTF-8.';
  return file && secret && `${file} in Secret ${keyOf(secret.metadata)} ${fault}`;
}

/** Why a certificate in the Secret does not read, and the cure. */
export function damagedBlock(secret: Secret | undefined, files: readonly string[] = certFiles): string | undefined {
  for (const file of files) {
    const { fault } = readCertFile(fileText(secret, file));
    if (fault && secret) return `${file} in Secret ${keyOf(secret.metadata)} ${fault}`;
  }
  return undefined;
}

export const readCurrent: (secret: Secret | undefined) => Current = recent(64, (secret) => {
  const [leaf, ...chain] = readCerts(fileText(secret, 'tls.crt'));
  const key = readPrivateKey(fileText(secret, 'tls.key'));
  const nextKey = readPrivateKey(fileText(secret, 'next.key'));
  const lastRecord = readRecord(secret);
  return {
    secret,
    ...(typeof key === 'string' ? { keyFault: key } : { key }),
    leaf,
    chain: chain.filter((cert) => cert !== undefined),
    roots: certsIn(secret, 'ca.crt'),
    crosses: certsIn(secret, 'cross.crt'),
    next: { leaf: certsIn(secret, 'next.crt')[0], key: typeof nextKey === 'string' ? undefined : nextKey },
    lastRecord,
    record: leaf && lastRecord?.fingerprint === leaf.fingerprint ? lastRecord : undefined,
    altered: lastRecord !== undefined && lastRecord.digest !== digestOf(secret?.data, lastRecord),
  };
});

export function holdsPair(secret: Secret | undefined): boolean {
  const { leaf, key } = readCurrent(secret);
  return !!leaf && !!key && isKeyOf(key, leaf);
}

/** Only a CA's record has a lineage, so this holds even when tls.crt no longer reads. */
export const holdsCA = ({ leaf, lastRecord }: Current): boolean =>
  leaf?.isCA === true || lastRecord?.lineage !== undefined;
