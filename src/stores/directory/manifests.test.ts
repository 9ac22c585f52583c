import { mkdirSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { scratch } from '../../../test/support/processes.ts';
import { validate } from '../../features/validate.ts';
import { InputFolder } from './input-folder.ts';

const issuer = 'apiVersion: perennial.dev/v1\nkind: Issuer\nmetadata: {name: self}\nspec: {selfSigned: {}}\n';
const certificate = `apiVersion: perennial.dev/v1
kind: Certificate
metadata:
  name: api
spec:
  commonName: blåbær
  isCA: true
  secretName: api
  issuerRef:
    name: self
`;
const both = `${issuer}---\n${certificate}`;
const objects = [parse(issuer), parse(certificate)];

function read(files, prepare) {
  const directory = scratch();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content);
  }
  prepare?.(directory);
  const input = new InputFolder(directory, join(directory, 'out'), { validate });
  const { declared, errors } = input.read(input.list());
  return {
    objects: declared.map(({ object }) => object),
    errors: errors.map((error) => error.replaceAll(`${directory}/`, '')),
  };
}

describe('manifests read the same', () => {
  const expected = {
    errors: [],
    objects: objects.map(({ metadata, spec }) => ({ metadata: { ...metadata, namespace: 'default' }, spec })),
  };
  it.each([
    ['as they are', both],
    ['with a byte-order mark', `\uFEFF${both}`],
    ['joined from files with marks', `\uFEFF${issuer}---\n\uFEFF${certificate}`],
    ['with CRLF', both.replaceAll('\n', '\r\n')],
    ['in UTF-16', Buffer.from(`\uFEFF${both}`, 'utf16le')],
    ['in big-endian UTF-16', Buffer.from(`\uFEFF${both}`, 'utf16le').swap16()],
    ['with a replacement character in a comment', `# caf\uFFFD\n${both}`],
    ['with empty documents', `---\n# nothing\n---\n${issuer}---\n---\n${certificate}...\n`],
    [
      'as a List in JSON, indented with tabs',
      JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }, null, '\t'),
    ],
    ['as a JSON array', JSON.stringify(objects)],
    ['as a stream of JSON', objects.map((object) => JSON.stringify(object, null, 2)).join('\n')],
    [
      'with nulls, a status and what a server adds',
      both.replace('  name: api\n', '  name: api\n  creationTimestamp: null\n  uid: x\n') + '  uris:\nstatus: {}\n',
    ],
    ["with YAML 1.1's booleans and merges", both.replace('isCA: true', '<<: {isCA: yes}')],
    ['among other kinds', `${both}---\napiVersion: apps/v1\nkind: Deployment\nspec: 1\n`],
  ])('%s', (_, content) => expect(read({ 'a.yaml': content })).toEqual(expected));

  it("through a ConfigMap's links, past loops, hidden files and the output folder", () => {
    const files = { '..2026/a.yaml': both, '.#a.yaml': '{', 'README.md': '{', 'out/x.json': '{' };
    const links = { '..data': '..2026', 'a.yaml': '..data/a.yaml', loop: '.', 'again.yml': 'a.yaml' };
    expect(
      read(files, (directory) =>
        Object.entries(links).forEach(([name, target]) => symlinkSync(target, join(directory, name))),
      ),
    ).toEqual(expected);
  });
});

describe('an error has its file and line, and the rest is still read', () => {
  const laughs = Array.from(
    { length: 12 },
    (_, level) => `a${level + 1}: &a${level + 1} [${Array(9).fill(`*a${level}`)}]`,
  ).join('\n');
  it.each(
    [
      [
        `${certificate}  duration: 90 days\n`,
        'b.yaml:11: Certificate default/api: spec.duration "90 days" is not a duration. Write "90d" or "2160h".',
      ],
      [
        `${certificate}  dnsname: [a]\n`,
        'b.yaml:11: Certificate default/api: spec.dnsname is not a known field. Did you mean "dnsNames"?',
      ],
      [
        `${certificate}  ipAddresses:\n  - ::1\n  - x\n`,
        'b.yaml:13: Certificate default/api: spec.ipAddresses[1] "x" is not an IP address.',
      ],
      [
        `${certificate}  subject: {countries: [NO]}\n`,
        'b.yaml:11: Certificate default/api: spec.subject.countries[0] false must be text. Put it in quotes.',
      ],
      [
        certificate.replace('  name: api', '  name: api\n  namesapce: x'),
        'b.yaml:5: Certificate default/api: metadata.namesapce is not a known field. Did you mean "namespace"?',
      ],
      [
        certificate.replace('name: api', 'name: ../x'),
        'b.yaml:4: Certificate default/../x: metadata.name "../x" is not a Kubernetes name.',
      ],
      [
        certificate.replace('kind: Certificate', 'kind: Certifcate'),
        'b.yaml:2: kind "Certifcate" is not a known kind. Did you mean "Certificate"?',
      ],
      [
        certificate.replace('perennial', 'perenial'),
        'b.yaml:1: apiVersion "perenial.dev/v1" is not served. Did you mean "perennial.dev/v1"?',
      ],
      [
        certificate.replace('apiVersion', 'apiversion'),
        'b.yaml:1: apiversion is not a known field. Did you mean "apiVersion"?',
      ],
      [`${certificate}  dnsNames:\n  - *.test\n`, 'b.yaml:12: A value that starts with "*" is an alias'],
      [`${certificate}  isCA: false\n`, 'b.yaml:11: This is not valid YAML or JSON. A field appears twice.'],
      [`${certificate}\turis: []\n`, 'b.yaml:11: This is not valid YAML or JSON.'],
      [Buffer.from(certificate, 'latin1'), 'b.yaml:6: The file is not UTF-8 or UTF-16 text.'],
      [
        Buffer.from(issuer, 'utf16le'),
        'b.yaml:1: The file is not UTF-8 or UTF-16 text. Save it as UTF-8. UTF-16 needs a byte-order mark.',
      ],
      [Buffer.from(issuer, 'utf16le').swap16(), 'b.yaml:1: The file is not UTF-8 or UTF-16 text.'],
      [Buffer.concat([Buffer.from('# one\n'), Buffer.from(issuer, 'utf16le')]), 'b.yaml:2: The file is not UTF-8'],
      [Buffer.from(`\uFEFF${issuer}`, 'utf16le').subarray(0, -1), 'The file is not UTF-8 or UTF-16 text.'],
      [
        issuer.replace('selfSigned: {}', 'ca: {secretName: x}'),
        'b.yaml:1: Issuer default/self: metadata.name is already declared at a.yaml:1.',
      ],
      [`a0: &a0 x\n${laughs}`, 'b.yaml:1: Its aliases expand more than 100 times, which is the limit.'],
      ['a: &a [*a]', 'b.yaml:1: A value that starts with "*"'],
      ['['.repeat(100_000), 'This is not valid YAML or JSON.'],
      ['just words', 'b.yaml:1: This is not a Kubernetes object.'],
    ].map(([content, error]) => [error, content]),
  )('%s', (error, content) => {
    const { objects: found, errors } = read({ 'a.yaml': issuer, 'b.yaml': content });
    expect(errors).toEqual([expect.stringContaining(error)]);
    expect(found[0].spec).toEqual({ selfSigned: {} });
  });

  it('past 16 MiB', () => {
    const { errors } = read({ 'a.yaml': '' }, (directory) => truncateSync(join(directory, 'a.yaml'), 16 * 2 ** 20 + 1));
    expect(errors).toEqual(['a.yaml: The file is larger than the limit of 16 MiB. Split it up.']);
  });

  it.each([
    'data: {k: "s3cret!"}',
    'stringData: {k: "s3cret\n',
    'stringData:\n  k: s3cret: x',
    'stringData: s3cret',
    'stringData: {k: *s3cret}',
  ])('without the value, in a Secret with %j', (body) => {
    const { errors } = read({ 'a.yaml': `apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n${body}` });
    expect(errors).toEqual([expect.not.stringContaining('s3cret')]);
  });
});

it('allows one anchor to be used many times, which is no hundredfold expansion', () => {
  const items = Array.from(
    { length: 300 },
    (_, index) =>
      `- {apiVersion: perennial.dev/v1, kind: Issuer, metadata: {name: i${index}}, spec: ${index ? '*spec' : '&spec {selfSigned: {}}'}}`,
  );
  expect(read({ 'a.yaml': `apiVersion: v1\nkind: List\nitems:\n${items.join('\n')}` }).objects).toHaveLength(300);
});
