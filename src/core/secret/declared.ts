/**
 * What a manifest may change in a Secret that the operator keeps. The manifest goes on naming the key that was once
 * brought, long after a rotation has replaced it, so only a key that is really new may take the place of the one in use.
 */
import { annotations } from '../../api/annotations.ts';
import { iso, minute } from '../../api/time.ts';
import { certsToPem, describeCert, distinctCerts, readCertFile, type Cert } from '../../pki/cert.ts';
import { isKeyOf } from '../../pki/chain.ts';
import { readPrivateKey, type KeyFault } from '../../pki/private-key.ts';
import { applyPatch, diff } from '../../runtime/merge-patch.ts';
import { guard } from '../guard/guard.ts';
import { shortHash } from '../request/summary.ts';
import { certsIn, fileText, holdsCA, knownFiles, readCurrent, type Secret } from './current.ts';
import { isRemote, type HeldKey } from './key-ref.ts';
import { base64, without } from './render.ts';

export interface Declaration {
  /** As it is published. */
  current: Secret;
  manifest: Secret;
  /** The manifest as it was last applied, if that is known. */
  last?: Secret;
  /** The `declaredKey` of the last manifest that had a usable one. */
  lastKey?: string;
  /** When the certificate in `current` was made: see `madeAt`. */
  made: number;
  now: number;
}

export interface Applied {
  secret: Secret;
  /** The manifest's key takes the place of another. */
  replaces?: boolean;
  /** The `lastKey` from now on. A pair that is of no use leaves it as it was. */
  lastKey?: string;
  /** Why the manifest's key and certificate are left out, and the cure. */
  ignored?: string;
}

/** A key, and the certificate for it. Only a key that is declared alone has none. */
interface Pair {
  key: HeldKey;
  cert?: Cert;
}

type KeyFile = 'tls.key' | 'private.pem';
type Data = NonNullable<Secret['data']>;

const keyFileOf = ({ data = {} }: Secret): KeyFile =>
  data['private.pem'] && !data['tls.key'] && !data['tls.crt'] ? 'private.pem' : 'tls.key';
const hashOf = ({ publicKey }: HeldKey): string => shortHash(publicKey.der.toString('base64'));

const keyIn = (secret: Secret, file: KeyFile): HeldKey | KeyFault =>
  (file === 'tls.key' && readCurrent(secret).key) || readPrivateKey(fileText(secret, file));

/** Or what is wrong with it. */
function pairIn(secret: Secret, file: KeyFile): Pair | string {
  const key = keyIn(secret, file);
  const { refFault } = readCurrent(secret);
  if (typeof key === 'string') return refFault ? `key.ref ${refFault}` : `${file} is ${key}`;
  if (file === 'private.pem' || !secret.data?.['tls.crt']) return { key };
  const certs = certsIn(secret, 'tls.crt');
  const cert = certs.find((one) => isKeyOf(key, one));
  if (cert) return { key, cert };
  return certs.length > 0 ? 'tls.key is not the key of tls.crt' : 'tls.crt is unreadable';
}

/** A hash of the key that a manifest brings, if that is whole. */
export function declaredKey(manifest: Secret): string | undefined {
  const pair = pairIn(manifest, keyFileOf(manifest));
  return typeof pair === 'string' ? undefined : hashOf(pair.key);
}

/** Ours are backdated by up to a minute, and `written`, the time of the file, moves with every write of the Secret. */
export const madeAt = (current: Secret, written: number): number =>
  Math.min(written, (readCurrent(current).leaf?.notBefore ?? Infinity) + minute);

const certsOf = (secret: Secret | undefined, file: string): string =>
  [...new Set(certsIn(secret, file).map(({ fingerprint }) => fingerprint))].sort().join();

const isNewer = ({ made }: Declaration, { cert }: Pair): boolean => cert !== undefined && cert.notBefore > made;

/** Why a pair would be a step down from what is in use. */
function unfit({ current, now }: Declaration, { cert }: Pair): string | undefined {
  if (holdsCA(readCurrent(current)) && !cert?.isCA)
    return cert ? `tls.crt, ${describeCert(cert)}, is not a CA` : 'tls.crt is missing';
  return cert && cert.notAfter <= now ? `tls.crt expired at ${iso(cert.notAfter)}` : undefined;
}

/** Why another key than the one in use is no news. */
function superseded(declaration: Declaration, pair: Pair): string | undefined {
  const { current, lastKey } = declaration;
  const replaced = 'key has been replaced since it was declared';
  if (lastKey) return lastKey === hashOf(pair.key) ? replaced : undefined;
  const known = ['tls.crt', 'ca.crt', 'cross.crt', 'next.crt'].flatMap((file) => certsIn(current, file));
  if (known.some((cert) => isKeyOf(pair.key, cert))) return replaced;
  // The mark is lost with the state. While it is there, no earlier manifest can have brought this key.
  if (current.metadata.annotations?.[annotations.created] === 'true' || isNewer(declaration, pair)) return undefined;
  return 'key is not known to be newer than the one in use';
}

/** The manifest's files that are taken over for the key that is in use. */
function sameKeyFiles(declaration: Declaration, pair: Pair): Data {
  const { current, manifest, last } = declaration;
  const before = last && pairIn(last, 'tls.key');
  const changed =
    typeof before === 'object' ? certsOf(last, 'tls.crt') !== certsOf(manifest, 'tls.crt') : isNewer(declaration, pair);
  const differs = certsOf(current, 'tls.crt') !== certsOf(manifest, 'tls.crt');
  return pair.cert && changed && differs ? { 'tls.crt': manifest.data?.['tls.crt'] } : {};
}

/** The roots of a CA in use belong to it, and not to the one that the manifest still has. */
function publicFiles({ current, manifest, last }: Declaration, inUse: boolean): Data {
  const files = inUse || !holdsCA(readCurrent(current)) ? ['ca.crt', 'public.pem'] : [];
  const changed = (file: string): boolean =>
    file === 'ca.crt' ? certsOf(last, file) !== certsOf(manifest, file) : last?.data?.[file] !== manifest.data?.[file];
  const taken = files.filter((file) => (last || !current.data?.[file]) && manifest.data?.[file] && changed(file));
  return Object.fromEntries(taken.map((file) => [file, manifest.data?.[file]]));
}

function replacement({ current, manifest }: Declaration): Data {
  const files = Object.entries(manifest.data ?? {}).filter(([file]) => knownFiles.includes(file));
  const roots = distinctCerts([...certsIn(manifest, 'ca.crt'), ...certsIn(current, 'ca.crt')]);
  const keepsRoots = holdsCA(readCurrent(current)) && roots.length > 0;
  return { ...Object.fromEntries(files), ...(keepsRoots && { 'ca.crt': base64(certsToPem(roots)) }) };
}

function keyFiles(declaration: Declaration): Omit<Applied, 'secret'> & { files: Data } {
  const { current, manifest, last } = declaration;
  const file = keyFileOf(current);
  const keep = (ignored?: string): ReturnType<typeof keyFiles> => ({ files: publicFiles(declaration, false), ignored });
  if (![manifest, last].some((one) => one?.data?.[file] ?? one?.data?.['tls.crt'])) return keep();
  const pair = pairIn(manifest, file);
  const fix = 'Declare a matching, valid pair, or remove both from the manifest.';
  if (typeof pair === 'string') return keep(`its ${pair}. ${fix}`);
  const held = keyIn(current, file);
  const { leaf } = readCurrent(current);
  const inUse = typeof held === 'string' ? leaf && isKeyOf(pair.key, leaf) : hashOf(held) === hashOf(pair.key);
  const stale = inUse ? undefined : superseded(declaration, pair);
  const lastKey = hashOf(pair.key);
  const cure = "Remove it from the manifest. To use it all the same, remove the Secret's directory.";
  if (stale) return { ...keep(`its ${stale}. ${cure}`), lastKey };
  const damage = ['tls.crt', 'ca.crt'].flatMap((one) => {
    const { fault } = readCertFile(fileText(manifest, one));
    return fault ? `its ${one} ${fault}` : [];
  });
  if (damage[0]) return { files: {}, ignored: damage[0] };
  const fault = unfit(declaration, pair);
  if (fault) return keep(`its ${fault}. ${fix}`);
  if (!inUse) return { files: replacement(declaration), replaces: true, lastKey };
  const repaired = typeof held === 'string' && {
    [file]: manifest.data?.[file],
    ...(isRemote(pair.key) && { 'key.ref': manifest.data?.['key.ref'] }),
  };
  return { files: { ...repaired, ...sameKeyFiles(declaration, pair), ...publicFiles(declaration, true) }, lastKey };
}

/** A manifest that was exported from a live Secret has these as they were then. */
const operatorsOwn = [annotations.record, annotations.holder, annotations.created];

export function applyDeclared(declaration: Declaration): Applied {
  const { current, manifest, last } = declaration;
  const hasKey = ['tls.key', 'tls.crt', 'private.pem'].some((file) => current.data?.[file]);
  const plainPart = ({ metadata, type, immutable, data }: Partial<Secret> = {}): object => ({
    metadata: { labels: metadata?.labels ?? {}, annotations: without(metadata?.annotations, operatorsOwn) },
    type,
    immutable,
    data: without(data, hasKey ? knownFiles : []),
  });
  const { files, ...outcome } = hasKey ? keyFiles(declaration) : { files: {} };
  const patched = applyPatch(current, diff(plainPart(last), plainPart(manifest)) ?? {});
  const secret = applyPatch(patched, { data: files }) as Secret;
  const refusal = guard({ name: 'it', type: 'secret', before: current, after: secret, intent: { for: 'manifest' } });
  // Its labels and other files still apply.
  if (refusal) return { lastKey: declaration.lastKey, ignored: refusal.message, secret: patched as Secret };
  return { lastKey: declaration.lastKey, ...outcome, secret };
}
