import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Ajv from 'ajv';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { theirLeaf, theirPki } from '../cert-manager/support.ts';
import { folders } from '../support/folder.ts';
import { bundle, caIssuer, certificate, intermediate, issuer, pki, secret, tree } from '../support/manifests.ts';
import { command, perennial, run, scratch } from '../support/processes.ts';
import { repository } from '../support/programs.ts';
import { caExtensions, opensslCA } from '../support/x509.ts';
import { keyIn, keyProvider } from '../support/key-service.ts';

const yaml = (objects) => objects.map((object) => stringify(object)).join('---\n');
const api = (spec) => [...pki(), certificate('api', spec)];
const kms = { ...keyProvider('kms'), spec: { awsKms: { region: 'us-east-1' } } };
const constrained = opensslCA({ extensions: [...caExtensions, 'nameConstraints=permitted;DNS:inside.test'] });

it.each([
  [1, 'is not a duration', 'duration: 90 days', api({ duration: '90 days' })],
  [1, 'Did you mean "ca"', 'name: ac', api({ issuerRef: { name: 'ac' } })],
  [1, 'group: cert-manager.io', 'name: ca', [...theirPki(), certificate('api')]],
  [1, 'Did you mean "root"', 'secretName: rot', [...pki().slice(0, 2), caIssuer('ca', 'rot')]],
  [1, 'which is not a CA', 'secretName: api', [...api(), caIssuer('leafy', 'api')]],
  [
    1,
    'is not the key of',
    'secretName: root',
    [secret('root', { ...constrained, 'tls.key': opensslCA()['tls.key'] }), caIssuer()],
  ],
  [1, 'leads back to this Certificate', 'issuerRef:', [caIssuer('ca', 'mid'), intermediate('mid')]],
  [
    1,
    'is also written by Certificate default/api',
    'secretName: api',
    [...api(), certificate('web', { secretName: 'api' })],
  ],
  [
    1,
    'is also written by',
    'secretName: api',
    [...api(), tree('t', { keyPairs: [{ name: 'sa', secretName: 'api' }] })],
  ],
  [
    1,
    'add it to policy.dnsNames',
    'dnsNames:',
    [...api().toSpliced(2, 1), issuer('ca', { ca: { secretName: 'root' }, policy: { dnsNames: ['other.test'] } })],
  ],
  [1, 'permit only inside.test', 'dnsNames:', [secret('root', constrained), caIssuer(), certificate('api')]],
  [
    1,
    'Add a dns01 solver',
    'dnsNames:',
    [
      issuer('ca', {
        acme: { server: 'https://ca.test', privateKeySecretRef: { name: 'a' }, solvers: [{ http01: {} }] },
      }),
      certificate('api', { dnsNames: ['*.a.test'] }),
    ],
  ],
  [1, 'Did you mean "vault"', 'providerRef:', [keyProvider('vault'), ...pki(keyIn('valut'))]],
  [1, 'Use ECDSA or RSA', 'privateKey:', [kms, ...pki(keyIn('kms', { algorithm: 'Ed25519' }))]],
  [
    1,
    'the key of its CA is in AWS KMS',
    'signatureAlgorithm: ECDSAWithSHA384',
    [kms, ...pki(keyIn('kms')), certificate('api', { signatureAlgorithm: 'ECDSAWithSHA384' })],
  ],
  [
    0,
    'Remove that manifest once the key has moved',
    'providerRef:',
    [kms, secret('root', opensslCA()), ...pki(keyIn('kms'))],
  ],
  [1, 'names the issuer absent', '- issuerRef:', [bundle('b', [{ issuerRef: { name: 'absent' } }])]],
  [
    0,
    'is always cut short',
    'duration: 400d',
    [
      tree('t', {
        certificates: [
          { name: 'ca', isCA: true },
          { name: 'a', signedBy: 'ca', commonName: 'a', duration: '400d' },
        ],
      }),
    ],
  ],
  [0, 'so the default is used', 'renewBefore: 100d', api({ renewBefore: '100d' })],
  [0, 'to get through an outage', 'renewBefore: 5m', api({ renewBefore: '5m' })],
  [0, 'over 825d', 'duration: 900d', api({ duration: '900d' })],
  [0, 'so it will expire', 'renewal:', api({ renewal: { policy: 'Disabled' } })],
])('exits with %i and says "%s" at the line "%s"', async (code, message, line, objects) => {
  const { dir, write } = folders();
  write(yaml(objects));
  const result = await perennial('check', dir);
  const [, number, warning] =
    /pki\.yaml:(\d+): (warning)?/.exec(
      result.stdout.split('\n').find((said) => said.includes(message)) ?? result.stdout,
    ) ?? [];
  expect([result.code, result.stdout, yaml(objects).split('\n')[number - 1]?.trim(), !warning]).toEqual([
    code,
    expect.stringContaining(message),
    line,
    code === 1,
  ]);
});

it('takes several paths and a pipe, and is as strict as it is asked to be', async () => {
  const [ca, leaf] = [
    folders([...pki(), ...theirPki({}, 'other')]),
    folders([certificate('api'), theirLeaf('other/api')]),
  ];
  expect(await perennial('check', ca.dir, join(leaf.dir, 'pki.yaml'), '--strict')).toMatchObject({
    code: 0,
    stdout: '8 objects, 0 errors, 0 warnings.\n',
  });
  const piped = async (...flags) =>
    (await run(process.execPath, [command, 'check', '-', ...flags], { input: yaml([certificate('api')]) })).code;
  expect([await piped(), await piped('--allow-missing'), await piped('--allow-missing', '--strict')]).toEqual([
    1, 0, 1,
  ]);
});

it('has a JSON Schema that holds our kinds to their fields, and lets others through', () => {
  const valid = new Ajv({ strict: true, strictRequired: false }).compile(
    JSON.parse(readFileSync(join(repository, 'schemas', 'perennial.json'), 'utf8')),
  );
  expect(
    [...api(), secret('a', {}), theirLeaf('a', { unknown: 1 })].map((object) =>
      valid(JSON.parse(JSON.stringify(object))),
    ),
  ).not.toContain(false);
  const wrong = [{ dnsName: [] }, { duration: '90 days' }, { isCA: 'yes' }, { secretName: undefined }];
  expect(wrong.map((spec) => valid(certificate('a', spec)))).not.toContain(true);
});

it.each([['check'], ['migrate --check']])("%s reports a chart's template once, and judges the rest", async (line) => {
  const directory = scratch();
  const template = '{{- if .Values.tls }}\nkind: Certificate\nmetadata:\n  name: {{ include "name" . }}\n{{- end }}\n';
  writeFileSync(join(directory, 'a-template.yaml'), template);
  // YAML can read this one.
  writeFileSync(join(directory, 'c.yaml'), yaml([theirLeaf('web')]).replace('name: web', 'name: {{ .Release.Name }}'));
  writeFileSync(join(directory, 'b.yaml'), yaml([...theirPki(), theirLeaf('api', { duration: '90 days' })]));
  const { code, stdout } = await perennial(...line.split(' '), directory);
  expect(stdout.match(/c\.yaml.*/g)).toEqual([expect.stringContaining('helm template')]);
  expect(stdout.match(/a-template.yaml.*/g)).toEqual([expect.stringContaining('helm template')]);
  expect([code, stdout]).toEqual([1, expect.stringContaining('"90 days" is not a duration')]);
});
