/** General names: the alternative names of a certificate, and the bases of name constraints. */
import ipaddr from 'ipaddr.js';
import { isIP } from 'node:net';
import { domainToASCII } from 'node:url';
import type { Element } from './der.ts';
import {
  constructed,
  elements,
  encode,
  expect,
  inside,
  oid,
  only,
  primitive,
  readOid,
  readString,
  tags,
} from './der.ts';
import { formatSubject, readSubject } from './subject.ts';

export type NameType = 'dns' | 'email' | 'uri' | 'ip' | 'other' | 'directory' | 'unknown';

export interface Name {
  type: NameType;
  /** In the one spelling that `normalise` gives. An `other` name is `OID=text`, and an IP range has `/bits`. */
  value: string;
  /** Is encoded in its place. It differs at most in case and a last dot. */
  written?: string;
  /** A base that OpenSSL cannot hold a name against, so that it refuses every name of this type. */
  opaque?: boolean;
}

const textTags = { email: primitive(1), dns: primitive(2), uri: primitive(6) } as const;
const ipTag = primitive(7);
const visibleAscii = /^[!-~]+$/;

/** Not checked as a host name: charts put IP addresses and unreplaced placeholders here. */
function dns(text: string): string | undefined {
  const labels = text.normalize('NFC').toLowerCase().replace(/\.$/, '').split('.');
  const name = labels.map((label) => (/^[ -~]*$/.test(label) ? label : domainToASCII(label) || ' ')).join('.');
  return visibleAscii.test(name) && name.length <= 253 && !/\.\.|\.$|,/.test(name) ? name : undefined;
}

function email(text: string): string | undefined {
  const at = text.lastIndexOf('@');
  const domain = dns(text.slice(at + 1));
  return at > 0 && domain && visibleAscii.test(text.slice(0, at)) ? `${text.slice(0, at)}@${domain}` : undefined;
}

function uri(text: string): string | undefined {
  if (!/^[a-z][a-z0-9+.-]*:\S/i.test(text) || !URL.canParse(text)) return undefined;
  const spelt = visibleAscii.test(text) ? text : new URL(text).href.replaceAll(' ', '%20');
  return spelt.replace(/^[^:]+/, (scheme) => scheme.toLowerCase());
}

const formatIp = (bytes: Uint8Array): string => ipaddr.fromByteArray([...bytes]).toString();

/** Like Go, this writes an IPv4-mapped address as IPv4. */
function ip(text: string): string | undefined {
  if (!isIP(text) || text.includes('%')) return undefined;
  // The library would read the dotted end of "::1.2.3.4" as a mapped address, which it is not.
  return ipaddr.process(isIP(text) === 6 ? new URL(`http://[${text}]`).hostname.slice(1, -1) : text).toString();
}

function ipRange(text: string): string | undefined {
  if (!isIP(text.split('/')[0] ?? '') || text.includes('%') || !ipaddr.isValidCIDR(text)) return undefined;
  const [address, length] = ipaddr.parseCIDR(text);
  const mask = maskOf(address.toByteArray().length, length);
  return `${formatIp(Buffer.from(address.toByteArray().map((byte, index) => byte & (mask[index] ?? 0))))}/${length}`;
}

const maskOf = (bytes: number, length: number): number[] =>
  Array.from({ length: bytes }, (_, index) => (0xff00 >> Math.min(Math.max(length - index * 8, 0), 8)) & 0xff);

/** Each gives the spelling that is encoded and compared, or nothing if the text is no such name. */
export const normalise = {
  dns,
  email,
  uri,
  ip,
  ipRange,
  mailboxOrDomain: (text: string): string | undefined => (text.includes('@') ? email(text) : dns(text)),
};

export function encodeName({ type, value, written }: Name): Buffer {
  if (type === 'ip') {
    const [address = '', length] = value.split('/');
    const bytes = ipaddr.parse(address).toByteArray();
    return encode(ipTag, Buffer.from(length ? [...bytes, ...maskOf(bytes.length, Number(length))] : bytes));
  }
  if (type === 'other') {
    const split = value.indexOf('=');
    const text = encode(tags.utf8String, Buffer.from(value.slice(split + 1)));
    return encode(constructed(0), oid(value.slice(0, split)), encode(constructed(0), text));
  }
  if (type === 'directory' || type === 'unknown') throw new Error(`Cannot encode a ${type} name.`);
  return encode(textTags[type], Buffer.from(written ?? value, 'latin1'));
}

export function readName(element: Element | undefined): Name {
  const { tag, body } = expect(element);
  for (const type of ['dns', 'email', 'uri'] as const) {
    if (tag !== textTags[type]) continue;
    const text = body.toString('latin1');
    const value = normalise[type](text) ?? text.toLowerCase();
    return value === text || !visibleAscii.test(text) ? { type, value } : { type, value, written: text };
  }
  if (tag === ipTag && (body.length === 4 || body.length === 16))
    return { type: 'ip', value: ip(formatIp(body)) ?? '' };
  if (tag === constructed(0)) {
    const [id, value] = elements(body);
    return { type: 'other', value: `${readOid(id)}=${readString(only(expect(value).body))}` };
  }
  if (tag === constructed(4)) return { type: 'directory', value: formatSubject(readSubject(body)) };
  return { type: 'unknown', value: body.toString('hex') };
}

/** A subtree of a name constraint. Windows writes an empty one for each type of name that it leaves free. */
export function readBase(subtree: Element): Name {
  const [base, ...bounds] = inside(subtree);
  const { tag, body } = expect(base);
  const name = tag === ipTag ? readRange(body) : readName(base);
  const isBounded = bounds.some((bound) => bound.tag !== primitive(0) || bound.body.some(Boolean));
  return isBounded ? { ...name, opaque: true } : name;
}

/** A mask with holes has no length, and is written out. */
function readRange(bytes: Buffer): Name {
  if (bytes.length !== 8 && bytes.length !== 32) return { type: 'ip', value: bytes.toString('hex'), opaque: true };
  const [address, mask] = [bytes.subarray(0, bytes.length / 2), bytes.subarray(bytes.length / 2)];
  const length = ipaddr.fromByteArray([...mask]).prefixLengthFromSubnetMask();
  return { type: 'ip', value: `${formatIp(address)}/${length ?? formatIp(mask)}` };
}
