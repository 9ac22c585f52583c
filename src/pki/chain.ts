/** Who signed what. */
import { createPublicKey, verify, X509Certificate, type KeyObject } from 'node:crypto';
import { includesCert, validAt, type Cert } from './cert.ts';
import type { PublicKey } from './public-key.ts';
import { recent } from './recent.ts';
import { schemes } from './signature.ts';
import { sameSubject } from './subject.ts';

const keyObject = recent(64, (base64: string) =>
  createPublicKey({ key: Buffer.from(base64, 'base64'), format: 'der', type: 'spki' }),
);
export const publicKeyObject = ({ publicKey }: { publicKey: PublicKey }): KeyObject =>
  keyObject(publicKey.der.toString('base64'));

const doubles = new Map<string, KeyObject>();

/** Only for a process that foresees and stores nothing: what `double` signs passes for the work of a key that it cannot reach. */
export const standInFor = ({ der }: PublicKey, double: KeyObject): void =>
  void doubles.set(der.toString('base64'), double);

/** Whether a check of a signature holds under somebody's key. */
export function holdsUnder(signer: { publicKey: PublicKey }, holds: (key: KeyObject) => boolean): boolean {
  if (holds(publicKeyObject(signer))) return true;
  const double = doubles.size > 0 && doubles.get(signer.publicKey.der.toString('base64'));
  return !!double && holds(double);
}

const checked = new WeakMap<Cert, Map<string, boolean>>();

function signatureHolds(parent: Cert, child: Cert): boolean {
  try {
    const { bytes, scheme, signature } = child.signed;
    return holdsUnder(parent, (key) =>
      scheme ? verify(schemes[scheme].hash, bytes, key, signature) : new X509Certificate(child.der).verify(key),
    );
  } catch {
    return false;
  }
}

const keyIdsDiffer = (parent: Cert, child: Cert): boolean =>
  !!parent.subjectKeyId && !!child.authorityKeyId && !parent.subjectKeyId.equals(child.authorityKeyId);

const namesIssuer = (parent: Cert, child: Cert): boolean =>
  !keyIdsDiffer(parent, child) && sameSubject(parent.subject, child.issuer);

/** easy-rsa and old OpenSSL also name an issuer by its serial number, which rules out a renewed one. */
export const serialFits = (parent: Cert, child: Cert): boolean =>
  child.authoritySerial === undefined || child.authoritySerial === parent.serialNumber;

/** Whether `child` names `parent` as its issuer, and bears its signature. */
export function signed(parent: Cert, child: Cert): boolean {
  if (keyIdsDiffer(parent, child)) return false;
  const known = checked.get(child) ?? new Map<string, boolean>();
  const holds =
    known.get(parent.fingerprint) ?? (sameSubject(parent.subject, child.issuer) && signatureHolds(parent, child));
  checked.set(child, known.set(parent.fingerprint, holds));
  return holds;
}

/** Spares checking a signature that has just been made here, with the key of `parent`. */
export const knowSigned = (parent: Cert, child: Cert): void =>
  void checked.set(child, new Map([[parent.fingerprint, true]]));

/** MD2 and MD4, which Node cannot check. No verifier looks at the signature of a root. */
const retired = ['1.2.840.113549.1.1.2', '1.2.840.113549.1.1.3'];

export const isSelfSigned = (cert: Cert): boolean =>
  retired.includes(cert.signed.algorithm) ? namesIssuer(cert, cert) : signed(cert, cert);

export function isKeyOf({ publicKey: key }: { publicKey: PublicKey }, cert: Cert): boolean {
  const other = cert.publicKey;
  if (key.der.length === other.der.length) return key.der.equals(other.der);
  if (other.type && (key.type?.algorithm !== other.type.algorithm || key.type.size !== other.type.size)) return false;
  // One key has several spellings: a compressed point, an explicit curve, RSA without its NULL.
  try {
    const [ours, theirs] = [keyObject(key.der.toString('base64')), publicKeyObject(cert)];
    return ours.asymmetricKeyType === theirs.asymmetricKeyType && ours.equals(theirs);
  } catch {
    return false;
  }
}

/** Whether what one of them signed also verifies under the other. */
export const sameSigner = (a: Cert, b: Cert): boolean =>
  a.publicKey.der.equals(b.publicKey.der) && sameSubject(a.subject, b.subject);

/** The shortest way from `start` to a root, through CAs that are valid now and that OpenSSL would link. */
function soundPath(start: Cert, pool: Cert[], now: number): Cert[] | undefined {
  const left = new Set(pool.filter((cert) => cert.isCA && !cert.flaw && validAt(cert, now)));
  const paths = [{ top: start, path: [start] }];
  for (const { top, path } of paths) {
    if (isSelfSigned(top)) return path;
    for (const parent of left) {
      if (!serialFits(parent, top) || !signed(parent, top)) continue;
      left.delete(parent);
      paths.push({ top: parent, path: [...path, parent] });
    }
  }
  return undefined;
}

/** From `start` upward through `pool`: to a root if any way leads to one, and else as far as it goes. */
export function pathFrom(start: Cert, pool: Cert[], now: number): Cert[] {
  const sound = soundPath(start, pool, now);
  if (sound) return sound;
  const rank = (cert: Cert): number => 2 * Number(validAt(cert, now)) + Number(isSelfSigned(cert));
  const path = [start];
  for (let top = start; !isSelfSigned(top);) {
    const parents = pool.filter((cert) => cert.isCA && !includesCert(path, cert) && signed(cert, top));
    const [parent] = parents.sort((a, b) => rank(b) - rank(a));
    if (!parent) break;
    path.push(parent);
    top = parent;
  }
  return path;
}

/** The trusted certificate that `leaf` leads to, through certificates that have not expired. */
export function anchorOf(leaf: Cert, chain: Cert[], trusted: Cert[], now: number): Cert | undefined {
  const pool = [...trusted, ...chain].filter((cert) => now < cert.notAfter);
  return pathFrom(leaf, pool, now).findLast((cert) => includesCert(trusted, cert));
}

/** The cross certificates in `pool` that lead from `root` to older roots, in the order that a chain lists them. */
export function crossesAbove(root: Cert, pool: Cert[], now: number): Cert[] {
  const crosses = pool.filter((cert) => validAt(cert, now) && !isSelfSigned(cert));
  const found: Cert[] = [];
  for (let top = root; ;) {
    const cross = crosses.find((cert) => !includesCert(found, cert) && signed(cert, top));
    if (!cross) return found;
    found.push(cross);
    top = cross;
  }
}
