/** The certificates and CRLs in a PKCS#7 bundle (RFC 5652, section 5.1), as Windows and Java hand out a chain. */
import { constructed, elements, oid, tags } from './der.ts';

interface Wrapper {
  tag: number;
  whole: Buffer;
  body: Buffer;
}

const signedData = '1.2.840.113549.1.7.2';
const deepest = 16;

/** The first element. Streaming encoders give no length for the wrappers, and end each with two zeros. */
function first(bytes: Buffer, depth: number): Wrapper {
  const [tag, length] = [bytes.readUInt8(0), bytes.readUInt8(1)];
  if (depth > deepest) throw new Error('Malformed PKCS#7.');
  if (length === 0x80) {
    let end = 2;
    while (bytes.readUInt16BE(end) !== 0) end += first(bytes.subarray(end), depth + 1).whole.length;
    return { tag, whole: bytes.subarray(0, end + 2), body: bytes.subarray(2, end) };
  }
  const digits = length < 0x80 ? 0 : length & 0x7f;
  const [element] = elements(bytes.subarray(0, 2 + digits + (digits ? bytes.readUIntBE(2, digits) : length)));
  if (!element) throw new Error('Malformed PKCS#7.');
  return element;
}

function partsOf(wrapper: Wrapper | undefined): Wrapper[] {
  const parts: Wrapper[] = [];
  for (let rest = wrapper?.body ?? Buffer.of(); rest.length > 0;) {
    const part = first(rest, 0);
    parts.push(part);
    rest = rest.subarray(part.whole.length);
  }
  return parts;
}

/** Each in DER. Throws if the bytes are not such a bundle. Its own signature, if it has one, is not looked at. */
export function readPkcs7(der: Buffer): { certs: Buffer[]; crls: Buffer[] } {
  const outer = first(der, 0);
  const [type, content] = outer.tag === tags.sequence && outer.whole.length === der.length ? partsOf(outer) : [];
  if (!type?.whole.equals(oid(signedData)) || content?.tag !== constructed(0)) throw new Error('Not PKCS#7.');
  const fields = partsOf(partsOf(content)[0]);
  const listed = (index: number): Buffer[] =>
    partsOf(fields.find(({ tag }) => tag === constructed(index))).map(({ whole }) => whole);
  return { certs: listed(0), crls: listed(1) };
}
