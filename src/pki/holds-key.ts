import { inside, only, oid, tags } from './der.ts';

const words = 'PRIVATE KEY-----';
/** As base64 spells them, wherever in a group of three bytes they start. A kubeconfig holds its key so. */
const encoded = ['', ' ', '  '].map((lead) =>
  Buffer.from(lead + words)
    .toString('base64')
    .slice(4, -4),
);
/** The key bags of PKCS#12, and the key protectors of JKS and JCEKS. */
const markers = [
  '1.2.840.113549.1.12.10.1.1',
  '1.2.840.113549.1.12.10.1.2',
  '1.3.6.1.4.1.42.2.17.1.1',
  '1.3.6.1.4.1.42.2.19.1',
].map((id) => oid(id));

/** PKCS#8, PKCS#1 and SEC 1 start with a small version. An encrypted PKCS#8 is an algorithm and its bytes. */
function isDerKey(bytes: Buffer): boolean {
  try {
    const [first, second, third] = inside(only(bytes));
    if (first?.tag === tags.integer) return first.body.length === 1 && (first.body[0] ?? 0) <= 1;
    return first?.tag === tags.sequence && second?.tag === tags.octetString && !third;
  } catch {
    return false;
  }
}

/** Whether a file holds a private key, in any form that people keep one in. It need not read, and may be encrypted. */
export function holdsKey(bytes: Buffer): boolean {
  // Without its zeros, UTF-16 or UTF-32 of either byte order reads as ASCII.
  const text = bytes.toString('latin1').replaceAll('\0', '');
  if (['PRIVATE KEY', 'PuTTY-User-Key-File', ...encoded].some((mark) => text.includes(mark))) return true;
  if (/"kty"\s*:/.test(text) && /"[dk]"\s*:/.test(text)) return true;
  return markers.some((marker) => bytes.includes(marker)) || isDerKey(bytes);
}
