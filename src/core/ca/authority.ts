/** A CA as the certificates below it see it: who signs, the chain to send, and the roots to trust. */
import type { Diagnostic, Reason } from '../../api/reasons.ts';
import { iso, second } from '../../api/time.ts';
import { firstFew } from '../../api/words.ts';
import { describeCert, distinctCerts, includesCert, readCertFile, validAt, type Cert } from '../../pki/cert.ts';
import { chainFault, falseIssuer, lacksCertSign } from '../../pki/chain-faults.ts';
import { crossesAbove, isKeyOf, isSelfSigned, pathFrom, signed } from '../../pki/chain.ts';
import { describePublicKey } from '../../pki/public-key.ts';
import type { ObjectRef } from '../../runtime/refs.ts';
import { surelyPast, type Time } from '../../runtime/time.ts';
import { revokedIn } from '../offline/crls.ts';
import { crlsIn } from '../revocation/list.ts';
import { damagedBlock, encodingFault, fileText, whyNoKey, type Current } from '../secret/current.ts';
import { isRemote, type HeldKey } from '../secret/key-ref.ts';
import type { Compromised } from './compromise.ts';

export interface Authority {
  signer: Cert;
  /** From the signer up to the anchor. */
  path: Cert[];
  /** The root, or the topmost CA that is known. */
  anchor: Cert;
  /** What follows a leaf in its tls.crt. */
  chain: Cert[];
  /** Newest first. */
  roots: Cert[];
  /** Nothing that it signs may end later. */
  notAfter: number;
  /** Why the anchor is no root, if there seems to be one. */
  rootless?: string;
  /** A sentence on what its Secret holds that is not passed on. */
  leftOut?: string;
  /** A Certificate renews it. */
  managed?: boolean;
  /** Its Issuer is annotated to skip the wait after its CA is replaced. */
  immediate?: boolean;
  /** A server signs with it, and decides the lifetimes. */
  remote?: boolean;
  /** The one hash that its key can sign with, if it has no choice. */
  onlyHash?: string;
  lineage?: string;
  purge?: string;
  compromised?: Compromised;
  /** The CRLs of the offline CAs above, as PEM. */
  crls?: string;
  /** The CA of `path` that those CRLs revoke. It goes on signing, for the clients that check none. */
  revoked?: Cert;
  /** It is that offline CA. The certificates are named by their fingerprints. */
  offline?: {
    /** When the first of `path` expires. */
    ends: number;
    /** What answers the request, and has yet to reach the Secret. */
    answer?: string;
    /** The one in use, if a CRL has revoked it or a CA above it. */
    revoked?: string;
    /** What has yet to take up a new root. */
    laggards: ObjectRef[];
  };
  /** Someone else replaced the root. Leaves under a `former` one wait until the new one has spread. */
  replacement?: { since: number; spread: boolean; stageFor?: number; former: Cert[] };
}

/** A server is asked for a lifetime and not an end, so what it signs can only come this near to the end of its CA. */
export const capSlack = 10 * second;

/** Whether the CA could sign something that ends later than `leaf`. */
export const outlasts = ({ notAfter, remote }: Authority, leaf: Cert): boolean =>
  notAfter - (remote ? capSlack : 0) > leaf.notAfter;

const endOf = (certs: Cert[]): number => Math.min(...certs.map(({ notAfter }) => notAfter));

/**
 * Whether the CA's present chain can stand behind `leaf`. Its signature is not enough: a CA that kept its key may have
 * been renewed for a shorter time, and that chain would end before the one that the leaf has.
 */
export function standsBehind({ signer, path, roots }: Authority, leaf: Cert, chain: Cert[], now: number): boolean {
  if (!signed(signer, leaf)) return false;
  // Roots do not count: an old one stays trusted for as long as what it signed.
  const chainEnd = (certs: Cert[]): number => endOf(certs.filter((cert) => !isSelfSigned(cert)));
  if (leaf.notAfter <= chainEnd(path)) return true;
  const own = pathFrom(leaf, [...roots, ...chain], now);
  return own.some((cert) => includesCert(roots, cert)) && chainEnd(own) <= chainEnd(path);
}

const refusal = (reason: Reason, message: string, until?: number): { blocker: Diagnostic } => ({
  blocker: { reason, message, until, warning: true },
});

/** Reads a CA's Secret, whoever made it. `name` is the Secret's, for messages. */
export function readAuthority(
  current: Current,
  name: string,
  time: Time,
): { authority: Authority; key: HeldKey } | { blocker: Diagnostic } {
  const { secret, key, keyFault, leaf: first, record } = current;
  const [at, { now }] = [`Secret ${name}`, time];
  if (!secret)
    return refusal(
      'CASecretMissing',
      `${at} does not exist. Create it with the CA's tls.crt and tls.key, or declare a Certificate with isCA: true for it.`,
    );
  const misread = encodingFault(secret);
  if (misread) return refusal('CAUnreadable', misread);
  if (keyFault === 'encrypted')
    return refusal(
      'CAKeyEncrypted',
      `tls.key in ${at} is encrypted. Decrypt it with "openssl pkey -in tls.key -out plain.key", and store the result. For an old cipher, add "-provider legacy -provider default".`,
    );
  if (keyFault === 'unsupported') {
    const certified = first ? ` ${describeCert(first)} has ${describePublicKey(first.publicKey)}.` : '';
    return refusal(
      'CAUnreadable',
      `tls.key in ${at} is not a supported key.${certified} Use RSA up to 8192 bits, ECDSA on P-256, P-384 or P-521, or Ed25519, in PKCS#8, PKCS#1 or SEC 1. Any other CA can sign an intermediate with such a key.`,
    );
  }
  // Going by the rest could take a root from every Secret below.
  const damage = damagedBlock(secret);
  if (damage) return refusal('CAUnreadable', damage);
  if (current.refFault)
    return refusal(
      'CAUnreadable',
      `${whyNoKey(current, at)}. Restore that file, or declare a CA of this namespace's own.`,
    );
  if (!key)
    return refusal('CAUnreadable', `tls.key in ${at} is ${keyFault}. Store the CA's private key there, as PEM.`);
  if (!first)
    return refusal(
      'CAUnreadable',
      `tls.crt in ${at} is missing or unreadable. Store the CA's certificate there, as PEM.`,
    );
  // Some tools write a chain from the root down, and people put a renewed certificate after the one that expired.
  const own = [first, ...current.chain].filter((cert) => isKeyOf(key, cert));
  const signer = (record ? undefined : own.find((cert) => validAt(cert, now))) ?? own[0];
  if (!signer)
    return refusal(
      'CAKeyMismatch',
      `${isRemote(key) ? 'key.ref' : 'tls.key'} in ${at} is not the key of ${describeCert(first)} in tls.crt. Store the matching pair.`,
    );
  const pool = [...current.roots, first, ...current.chain, ...current.crosses];
  const read = authorityOf(signer, { pool, trusted: current.roots }, `in ${at}`, time);
  if ('blocker' in read) return read;
  const { roots, path } = read.authority;
  // A CA's own Secret lists the root that signs first. For everyone else, it goes back to its place by age.
  roots.splice(record?.newer ?? 0, 0, ...roots.splice(0, 1));
  // While a shorter root is staged, a leaf must not outlive that one either: see `stage` in generations.ts.
  const limits =
    record?.staged && current.next.leaf && now < current.next.leaf.notAfter ? [...path, current.next.leaf] : path;
  const crls = record?.placed?.data?.includes('ca.crl') ? fileText(secret, 'ca.crl') : undefined;
  const leftOut = record ? undefined : describeLeftOut(current, read.authority);
  return {
    key,
    authority: {
      ...read.authority,
      notAfter: endOf(limits),
      leftOut,
      crls,
      revoked: crls ? revokedIn(path, crlsIn(secret)) : undefined,
      lineage: record?.lineage,
      purge: record?.purge,
    },
  };
}

function describeLeftOut({ secret, leaf, chain, roots }: Current, authority: Authority): string | undefined {
  const used = new Set([...authority.path, ...authority.chain, ...authority.roots].map((cert) => cert.fingerprint));
  const certs = distinctCerts([...(leaf ? [leaf] : []), ...chain, ...roots]).filter(
    ({ fingerprint }) => !used.has(fingerprint),
  );
  const blocks = ['tls.crt', 'ca.crt'].flatMap((file) =>
    [...new Set(readCertFile(fileText(secret, file)).others)].map((other) => `${other} in ${file}`),
  );
  const all = [...certs.map((cert) => describeCert(cert).slice(0, 200)), ...blocks];
  return all.length > 0 ? `Left out, as neither in its chain nor a valid root in ca.crt: ${firstFew(all)}.` : undefined;
}

/** `pool` is what may stand above the signer, and `trusted` what may hold more roots. `where` is for messages. */
export function authorityOf(
  signer: Cert,
  { pool, trusted }: { pool: Cert[]; trusted: Cert[] },
  where: string,
  time: Time,
): { authority: Authority } | { blocker: Diagnostic } {
  const { now } = time;
  const ca = `${describeCert(signer)} ${where}`;
  if (!signer.isCA) return refusal('NotACA', `${ca} is not a CA. Issue it with isCA: true (basicConstraints CA:TRUE).`);
  if (lacksCertSign(signer)) {
    return refusal('CACannotSign', `${ca} lacks the key usage keyCertSign. Issue it again with "cert sign".`);
  }

  const path = pathFrom(signer, pool, now);
  for (const cert of path) {
    const which = `The CA ${describeCert(cert)} ${where}`;
    if (now >= cert.notAfter) return refusal('CAExpired', `${which} expired at ${iso(cert.notAfter)}. Replace it.`);
    if (now < cert.notBefore)
      return refusal(
        'CANotYetValid',
        `${which} is not yet valid. Wait until ${iso(cert.notBefore)}, or check the clocks.`,
        cert.notBefore,
      );
  }
  const fault = chainFault(path, pool);
  if (fault) return refusal('CACannotSign', `OpenSSL would refuse all that is signed by ${ca.trim()}: ${fault}`);
  const anchor = path.at(-1) ?? signer;
  const roots = distinctCerts([
    anchor,
    ...trusted.filter((root) => root.isCA && surelyPast(time) < root.notAfter && isSelfSigned(root)),
  ]);
  const chain = [...path.filter((cert) => !isSelfSigned(cert)), ...crossesAbove(anchor, pool, now)];
  return {
    authority: { signer, path, anchor, chain, roots, notAfter: endOf(path), rootless: falseIssuer(path, pool) },
  };
}
