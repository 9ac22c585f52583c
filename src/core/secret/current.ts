/** Reads a Secret, believing nothing: any part of it may be missing or damaged. */
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { readCertFile, readCerts, type Cert } from '../../pki/cert.ts';
import { isKeyOf } from '../../pki/chain.ts';
import { hidesBlock } from '../../pki/pem.ts';
import { readPrivateKey, type KeyFault, type PrivateKey } from '../../pki/private-key.ts';
import { recent } from '../../pki/recent.ts';
import { keyOf, type Resource } from '../../runtime/store.ts';
import { shortHash } from '../request/summary.ts';
import { readKeyRef, type HeldKey, type RemoteKey } from './key-ref.ts';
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
  'key.ref',
  'next.ref',
  'key.der',
  'tls-combined.pem',
  'kubeconfig',
  ...['keystore.p12', 'truststore.p12', 'keystore.jks', 'truststore.jks'],
  'private.pem',
  'public.pem',
  'ca.crl',
  'order.json',
  'revocations.json',
  'keys.json',
];

export interface Current {
  secret?: Secret;
  key?: HeldKey;
  keyFault?: KeyFault;
  /** In the place of a key that is missing: what is wrong with key.ref. */
  refFault?: string;
  leaf?: Cert;
  /** In place of `leaf`: one that only stands in until the first is issued. */
  temporary?: Cert;
  /** The rest of tls.crt. */
  chain: Cert[];
  roots: Cert[];
  crosses: Cert[];
  next: { leaf?: Cert; key?: HeldKey };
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

function refIn(secret: Secret | undefined, file: 'key.ref' | 'next.ref'): RemoteKey | string | undefined {
  return secret?.data?.[file] ? readKeyRef(fileText(secret, file), secret.metadata.namespace) : undefined;
}

/** All that a Secret refers to, whether or not it goes with a certificate. */
export const remoteKeysIn = (secret: Secret | undefined): RemoteKey[] =>
  [refIn(secret, 'key.ref'), refIn(secret, 'next.ref')].filter((key) => typeof key === 'object');

/** A Secret has both only if someone has put a pair of their own over a reference. */
function keyFrom(
  local: PrivateKey | KeyFault,
  remote: RemoteKey | string | undefined,
  certs: (Cert | undefined)[],
): HeldKey | undefined {
  const own = typeof local === 'string' ? undefined : local;
  if (typeof remote !== 'object') return own;
  return own && certs.some((cert) => cert && isKeyOf(own, cert)) ? own : remote;
}

/** Why it has no key, with the file and the Secret as `where` names it. */
export const whyNoKey = ({ keyFault, refFault }: Current, where: string): string =>
  refFault ? `key.ref in ${where} ${refFault}` : `tls.key in ${where} is ${keyFault ?? 'missing'}`;

export const readCurrent: (secret: Secret | undefined) => Current = recent(64, (secret) => {
  const [leaf, ...chain] = readCerts(fileText(secret, 'tls.crt'));
  const [local, remote] = [readPrivateKey(fileText(secret, 'tls.key')), refIn(secret, 'key.ref')];
  const key = keyFrom(local, remote, [leaf, ...chain]);
  const [nextLeaf] = certsIn(secret, 'next.crt');
  const nextKey = keyFrom(readPrivateKey(fileText(secret, 'next.key')), refIn(secret, 'next.ref'), [nextLeaf]);
  const lastRecord = readRecord(secret);
  return {
    secret,
    ...(key ? { key } : { keyFault: local as KeyFault, refFault: remote as string | undefined }),
    leaf,
    chain: chain.filter((cert) => cert !== undefined),
    roots: certsIn(secret, 'ca.crt'),
    crosses: certsIn(secret, 'cross.crt'),
    next: { leaf: nextLeaf, key: nextKey },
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
