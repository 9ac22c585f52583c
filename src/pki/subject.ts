/** Distinguished names. Order and string types are those of Go, and so of cert-manager: Kafka ACLs depend on them. */
import { encode, inside, isOid, oid, only, readOid, readString, sequence, setOf, tags } from './der.ts';

export interface Attribute {
  oid: string;
  value: string;
}

/** Relative names, in the order of the encoding. Each is a set of attributes. */
export type Subject = Attribute[][];

export const attributes = {
  C: '2.5.4.6',
  ST: '2.5.4.8',
  L: '2.5.4.7',
  STREET: '2.5.4.9',
  POSTALCODE: '2.5.4.17',
  O: '2.5.4.10',
  OU: '2.5.4.11',
  CN: '2.5.4.3',
  SERIALNUMBER: '2.5.4.5',
  DC: '0.9.2342.19200300.100.1.25',
  UID: '0.9.2342.19200300.100.1.1',
} as const;

const keywords = new Map<string, string>(Object.entries(attributes));
const keywordOf = new Map([...keywords].map(([keyword, id]) => [id, keyword]));

export function encodeSubject(subject: Subject): Buffer {
  const attribute = ({ oid: id, value }: Attribute): Buffer => {
    const tag = /^[A-Za-z0-9 '()+,\-./:=?]*$/.test(value) ? tags.printableString : tags.utf8String;
    return sequence(oid(id), encode(tag, Buffer.from(value)));
  };
  return sequence(...subject.map((relative) => setOf(relative.map(attribute))));
}

export const readSubject = (der: Buffer): Subject =>
  inside(only(der)).map((relative) =>
    inside(relative, tags.set).map((pair) => {
      const [type, value] = inside(pair);
      return { oid: readOid(type), value: readString(value) };
    }),
  );

export const valuesOf = (subject: Subject, id: string): string[] =>
  subject.flat().flatMap((attribute) => (attribute.oid === id ? [attribute.value] : []));

/** RFC 4514, which writes the last relative name first. */
export function formatSubject(subject: Subject): string {
  const format = ({ oid: id, value }: Attribute): string =>
    `${keywordOf.get(id) ?? id}=${value.replace(/[\\,+]/g, '\\$&')}`;
  return subject
    .map((relative) => relative.map(format).sort().join('+'))
    .reverse()
    .join(',');
}

/** As verifiers compare names: whatever the string type, the spacing and the case of ASCII letters. */
export function canonicalSubject(subject: Subject): string {
  const fold = (value: string): string =>
    value
      .replace(/[ \t-\r]+/g, ' ')
      .replace(/^ | $/g, '')
      .replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  return formatSubject(subject.map((relative) => relative.map((one) => ({ ...one, value: fold(one.value) }))));
}

export const sameSubject = (a: Buffer, b: Buffer): boolean =>
  a.equals(b) || canonicalSubject(readSubject(a)) === canonicalSubject(readSubject(b));

/** Reads RFC 4514. Returns what is wrong with the text if it cannot. */
export function parseSubject(text: string): Subject | string {
  const subject: Subject = [[]];
  const pair = /([^=,+;]*)=((?:\\.|[^\\,+;])*)([,+;]|$)/suy;
  for (let separator = ','; separator !== '';) {
    const match = pair.exec(text);
    if (!match) return 'is not a list of TYPE=value';
    const [, written = '', raw = ''] = match;
    const type = written.trim();
    const id = isOid(type) ? type : keywords.get(type.toUpperCase());
    if (!id)
      return `has the unknown attribute "${type.slice(0, 30)}" (use its OID, or one of ${[...keywords.keys()].join(', ')})`;
    const value = unescape(raw);
    if (!value) return `has an empty or badly escaped value for ${type}`;
    subject[0]?.push({ oid: id, value });
    separator = match[3] ?? '';
    if (separator === ',' || separator === ';') subject.unshift([]);
  }
  return subject;
}

function unescape(raw: string): string | undefined {
  const tokens: string[] = raw.match(/\\[0-9a-fA-F]{2}|\\.|./gsu) ?? [];
  const kept = tokens.slice(
    tokens.findIndex((token) => token !== ' '),
    tokens.findLastIndex((token) => token !== ' ') + 1,
  );
  try {
    if (kept[0] === '#') {
      const hex = kept.slice(1).join('');
      return /^([0-9a-f]{2})+$/i.test(hex) ? readString(only(Buffer.from(hex, 'hex'))) : undefined;
    }
    const bytes = kept.map((token) =>
      /^\\[0-9a-f]{2}$/i.test(token) ? Buffer.from(token.slice(1), 'hex') : Buffer.from(token.replace(/^\\/, '')),
    );
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(bytes));
  } catch {
    return undefined;
  }
}
