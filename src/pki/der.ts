/** The little DER (X.690) that certificates need. It only lays out bytes: all cryptography is `node:crypto`'s. */

import { recent } from './recent.ts';

export const tags = {
  boolean: 0x01,
  integer: 0x02,
  bitString: 0x03,
  octetString: 0x04,
  null: 0x05,
  oid: 0x06,
  enumerated: 0x0a,
  utf8String: 0x0c,
  printableString: 0x13,
  utcTime: 0x17,
  generalizedTime: 0x18,
  ia5String: 0x16,
  universalString: 0x1c,
  bmpString: 0x1e,
  sequence: 0x30,
  set: 0x31,
} as const;

/** The tag `[n]`, around a plain value and around other elements. */
export const primitive = (n: number): number => 0x80 | n;
export const constructed = (n: number): number => 0xa0 | n;

const digitsOf = (length: number): number => (length < 0x80 ? 0 : 4 - (Math.clz32(length) >> 3));

export function encode(tag: number, ...parts: Uint8Array[]): Buffer {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const digits = digitsOf(length);
  const bytes = Buffer.allocUnsafe(2 + digits + length);
  bytes[0] = tag;
  bytes[1] = digits > 0 ? 0x80 | digits : length;
  let at = digits > 0 ? bytes.writeUIntBE(length, 2, digits) : 2;
  for (const part of parts) {
    bytes.set(part, at);
    at += part.length;
  }
  return bytes;
}

export const sequence = (...parts: Uint8Array[]): Buffer => encode(tags.sequence, ...parts);
export const setOf = (parts: Buffer[]): Buffer => encode(tags.set, ...parts.toSorted((a, b) => a.compare(b)));
export const smallInteger = (value: number): Buffer => Buffer.of(tags.integer, 1, value);
/** One that is not negative. */
export function integer(value: bigint): Buffer {
  const hex = value.toString(16);
  const digits = /^[89a-f]/.test(hex) ? `0${hex}` : hex;
  return encode(tags.integer, Buffer.from(digits.length % 2 ? `0${digits}` : digits, 'hex'));
}
export const octets = (bytes: Uint8Array): Buffer => encode(tags.octetString, bytes);
export const bits = (bytes: Uint8Array, unused = 0): Buffer => encode(tags.bitString, Buffer.of(unused), bytes);
export const derTrue: Buffer = Buffer.of(tags.boolean, 1, 0xff);

export const isOid = (text: string): boolean => /^([01]\.[1-3]?\d|2\.(0|[1-9]\d*))(\.(0|[1-9]\d*))*$/.test(text);

export const oid: (dotted: string) => Buffer = recent(64, (dotted) => {
  const [first = 0n, second = 0n, ...rest] = dotted.split('.').map(BigInt);
  const bytes = [first * 40n + second, ...rest].flatMap((arc) => {
    const groups = [Number(arc & 0x7fn)];
    for (let high = arc >> 7n; high > 0n; high >>= 7n) groups.unshift(Number(high & 0x7fn) | 0x80);
    return groups;
  });
  return encode(tags.oid, Buffer.from(bytes));
});

/** RFC 5280 wants two digits for the years up to 2049, and four from then on. */
export function time(at: number): Buffer {
  const text = new Date(at).toISOString().replace(/[-:T]|\.\d+/g, '');
  return text < '2050'
    ? encode(tags.utcTime, Buffer.from(text.slice(2)))
    : encode(tags.generalizedTime, Buffer.from(text));
}

/** Most are skipped, or read in one way only, so their bytes are cut out when they are asked for. */
export class Element {
  constructor(
    readonly tag: number,
    private readonly bytes: Buffer,
    private readonly start: number,
    private readonly from: number,
    readonly end: number,
    private readonly to = end,
  ) {}

  /** With its tag and length. */
  get whole(): Buffer {
    return this.bytes.subarray(this.start, this.end);
  }

  get body(): Buffer {
    return this.bytes.subarray(this.from, this.to);
  }
}

function malformed(): never {
  throw new Error('Malformed DER.');
}

/** In place of a length, BER may close an element with two zeros. Streaming encoders do, and OpenSSL reads it. */
const indefinite = 0x80;

/** The element that begins at `start`, whatever follows it. */
export function elementAt(bytes: Buffer, start = 0, depth = 0): Element {
  const first = bytes[start + 1] ?? malformed();
  const tag = bytes.readUInt8(start);
  const digits = first < 0x80 ? 0 : first & 0x7f;
  const from = start + 2 + digits;
  if (first === indefinite) {
    if (!(tag & 0x20) || depth > 32) malformed();
    let to = from;
    while (bytes[to] !== 0 || bytes[to + 1] !== 0) to = elementAt(bytes, to, depth + 1).end;
    return new Element(tag, bytes, start, from, to + 2, to);
  }
  if (digits > 4 || from > bytes.length) malformed();
  const end = from + (digits > 0 ? bytes.readUIntBE(start + 2, digits) : first);
  return end > bytes.length ? malformed() : new Element(tag, bytes, start, from, end);
}

/** The elements that fill `bytes`. */
export function elements(bytes: Buffer): Element[] {
  const found: Element[] = [];
  for (let start = 0; start < bytes.length;) {
    const element = elementAt(bytes, start);
    found.push(element);
    start = element.end;
  }
  return found;
}

/** Whether every length, at any depth, is in its shortest form. Old CAs have signed certificates where it is not. */
export const isMinimal = (bytes: Buffer): boolean =>
  elements(bytes).every(
    ({ tag, whole, body }) =>
      whole[1] !== indefinite &&
      whole.length === 2 + digitsOf(body.length) + body.length &&
      (!(tag & 0x20) || isMinimal(body)),
  );

/** The one element that fills `bytes`. */
export function only(bytes: Buffer): Element {
  const [element, extra] = elements(bytes);
  return element && !extra ? element : malformed();
}

export const expect = (element: Element | undefined, tag?: number): Element =>
  element && (tag === undefined || element.tag === tag) ? element : malformed();

export const inside = (element: Element | undefined, tag: number = tags.sequence): Element[] =>
  elements(expect(element, tag).body);

export const readOid = (element: Element | undefined): string =>
  dottedOf(expect(element, tags.oid).body.toString('latin1'));

const dottedOf = recent(64, (bytes: string): string => {
  const arcs: bigint[] = [];
  let arc = 0n;
  const body = Buffer.from(bytes, 'latin1');
  if (body.length > 256) malformed();
  for (const byte of body) {
    arc = (arc << 7n) | BigInt(byte & 0x7f);
    if (byte >= 0x80) continue;
    arcs.push(arc);
    arc = 0n;
  }
  const [head = malformed(), ...rest] = arcs;
  const first = head < 80n ? head / 40n : 2n;
  return [first, head - first * 40n, ...rest].join('.');
});

/** In lower-case hex, without the zero that keeps it positive. */
export const readInteger = (element: Element | undefined): string =>
  expect(element, tags.integer)
    .body.toString('hex')
    .replace(/^00(?=..)/, '');

/** Whether it has seconds, no fraction and no offset, as RFC 5280 asks. `readTime` also takes the older forms. */
export function isPlainTime(element: Element | undefined): boolean {
  const { tag, body } = expect(element);
  return body.length === (tag === tags.utcTime ? 13 : 15) && body.at(-1) === 0x5a && !body.includes('.');
}

export function readTime(element: Element | undefined): number {
  const { tag, body } = expect(element);
  const text = body.toString('latin1');
  const full = tag === tags.utcTime ? (text < '50' ? '20' : '19') + text : text;
  const [, year, month, day, hour, minute, second = '00', zone = 'Z'] =
    /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)?(?:\.\d+)?(Z|[+-]\d{4})?$/.exec(full) ?? malformed();
  const at = Date.parse(`${year}-${month}-${day}T${hour}:${minute}:${second}${zone.replace(/\d\d/, '$&:')}`);
  return Number.isNaN(at) ? malformed() : at;
}

export function readString(element: Element | undefined): string {
  const { tag, body } = expect(element);
  if (tag === tags.bmpString) return Buffer.from(body).swap16().toString('utf16le');
  if (tag === tags.universalString)
    return Array.from({ length: body.length / 4 }, (_, at) => String.fromCodePoint(body.readUInt32BE(at * 4))).join('');
  return body.toString(tag === tags.utf8String ? 'utf8' : 'latin1');
}
