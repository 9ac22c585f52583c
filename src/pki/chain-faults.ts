/** What clients will say of a path of CAs that someone else made. Each message names the cause, and then the cure. */
import { describeCert, includesCert, type Cert } from './cert.ts';
import { isSelfSigned, serialFits, signed } from './chain.ts';
import { forbidden } from './constraints.ts';
import { describeKey, hasExplicitCurve } from './public-key.ts';
import { formatSubject, readSubject, sameSubject } from './subject.ts';

export const lacksCertSign = ({ keyUsages }: Cert): boolean => keyUsages.length > 0 && !keyUsages.includes('cert sign');

function linkFault(cert: Cert, above: Cert[], signs: boolean): string | undefined {
  const name = describeCert(cert);
  if (hasExplicitCurve(cert.publicKey))
    return `${name} ${cert.flaw ?? ''}. Convert its key with "openssl ec -param_enc named_curve", and issue it again.`;
  if (cert.flaw) return `${name} ${cert.flaw}. Issue it again without that; its key can stay.`;
  if (signs && lacksCertSign(cert)) return `${name} lacks the key usage keyCertSign. Issue it again with that.`;
  const parent = above[0] ?? (isSelfSigned(cert) ? cert : undefined);
  if (parent && !serialFits(parent, cert))
    return `${name} names its issuer by the serial number ${cert.authoritySerial ?? ''}, and ${describeCert(parent)} has ${parent.serialNumber}. Add that certificate, or issue ${name} again with "authorityKeyIdentifier = keyid".`;
  // A CA that has only changed its key is not held to the constraints.
  const denied = cert.isCA && sameSubject(cert.subject, cert.issuer) ? undefined : forbidden(cert, above);
  return denied && `${name} is not allowed: ${denied.why}. Issue one of the two again, so that they agree.`;
}

/** Why OpenSSL refuses `path`, which runs upward through `pool`. Dates aside. */
export function chainFault(path: Cert[], pool: Cert[]): string | undefined {
  const fault = path.map((cert, index) => linkFault(cert, path.slice(index + 1), index > 0)).find(Boolean);
  const top = path.at(-1);
  if (fault ?? (!top || isSelfSigned(top))) return fault;
  const parent = top && pool.find((cert) => !cert.isCA && signed(cert, top));
  return (
    parent &&
    `${describeCert(parent)} signed ${describeCert(top)}, but is not a CA. Issue it again with basicConstraints CA:TRUE.`
  );
}

/** Why the certificate in `pool` that looks like the issuer of `top` is not. */
export function falseIssuer(path: Cert[], pool: Cert[]): string | undefined {
  const top = path.at(-1);
  if (!top || isSelfSigned(top)) return undefined;
  const issuer = `"${formatSubject(readSubject(top.issuer))}"`;
  if (!pool.some((cert) => !includesCert(path, cert) && sameSubject(cert.subject, top.issuer)))
    return sameSubject(top.subject, top.issuer)
      ? 'It has the name of its issuer, but another key signed it.'
      : undefined;
  return `The ${issuer} that is there has another key, or another key id, than the one that signed it.`;
}

const weakHashes: Partial<Record<string, string>> = {
  '1.2.840.113549.1.1.4': 'MD5',
  '1.2.840.113549.1.1.5': 'SHA-1',
  '1.3.14.3.2.29': 'SHA-1',
  '1.2.840.10045.4.1': 'SHA-1',
  '1.2.840.10040.4.3': 'SHA-1',
};

/** What "openssl verify" passes, and a handshake does not. The signature of a root is never looked at. */
export function chainWeakness(path: Cert[]): string | undefined {
  for (const cert of path) {
    const { type } = cert.publicKey;
    if (type?.algorithm === 'RSA' && type.size < 2048)
      return `The CA ${describeCert(cert)} has a key of ${describeKey(type)}, which most TLS clients refuse. Replace it with one of 2048 bits or more.`;
    const hash = weakHashes[cert.signed.algorithm];
    if (hash && !isSelfSigned(cert))
      return `The CA ${describeCert(cert)} is signed with ${hash}, which most TLS clients refuse. Have it signed again with SHA-256; its key can stay.`;
  }
  return undefined;
}
