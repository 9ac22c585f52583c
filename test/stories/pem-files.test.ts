/** Wherever PEM is read, each part of it is taken, named as left out, or refused with a cure. */
import { execSync } from 'node:child_process';
import { dirname } from 'node:path';
import { describe, expect, it } from 'vitest';
import { minute } from '../../src/api/time.ts';
import { readCertFile } from '../../src/pki/cert.ts';
import { toPem } from '../../src/pki/pem.ts';
import { inspect, itemsIn } from '../../src/reports/contents.ts';
import { issued, serving, theirLeaf, theirPki, theirSecret } from '../cert-manager/support.ts';
import { forge, named } from '../support/forge.ts';
import {
  annotated,
  bundle,
  caIssuer,
  certificate,
  issuer,
  namespace,
  object,
  root,
  secret,
  selfSigned,
  theirs,
} from '../support/manifests.ts';
import { program } from '../support/programs.ts';
import { simulate } from '../support/world.ts';
import { openssl, temporaryFile, verify } from '../support/x509.ts';

const [top, other] = ['Top', 'Other'].map((name) => forge({ subject: named(name) }));
const issuing = forge({ subject: named('Issuing'), by: top });
const trusted = (...flags) => openssl(['x509', '-trustout', ...flags], other.pem);
const pkcs7 = (...cas) =>
  openssl(['crl2pkcs7', '-nocrl', '-certfile', temporaryFile(cas.map(({ pem }) => pem).join(''))]);
const start = (objects, options) => simulate(objects, { start: Date.now() + minute, ...options });

const taken = {
  'TRUSTED CERTIFICATE': trusted(),
  'TRUSTED CERTIFICATE for servers, with an alias': trusted('-addtrust', 'serverAuth', '-setalias', 'x'),
  'X509 CERTIFICATE': toPem('X509 CERTIFICATE', other.der),
  PKCS7: pkcs7(other),
  'PKCS#7 as AD CS labels it': pkcs7(other).replaceAll('PKCS7', 'CERTIFICATE'),
  'PKCS#7 as Java labels it': pkcs7(other).replaceAll('PKCS7', 'PKCS #7 SIGNED DATA'),
};
const refused = {
  'a root that is distrusted': [
    trusted('-addreject', 'serverAuth'),
    /TRUSTED CERTIFICATE \(block 2\) that is rejected/,
  ],
  'a root for mail only': [trusted('-addtrust', 'emailProtection'), /not trusted for servers/],
  'a lost first line': [other.pem.replace(/.*\n/, ''), /does not read \(block 2\)/],
  'a lost last line': [other.pem.replace(/-----END.*\n/, ''), /does not read \(block 2\)/],
  'a lost line inside': [other.pem.replace(/\n.{64}\n/, '\n'), /does not read \(block 2\)/],
  'dashes from a word processor': [other.pem.replaceAll('-----', '\u2014\u2013'), /does not read \(block 2\)/],
  'a misspelt label': [toPem('CERTIFCATE', other.der), /unknown type "CERTIFCATE"/],
  'two in one block': [toPem('CERTIFICATE', Buffer.concat([other.der, issuing.der])), /more bytes after/],
  'DER after PEM': [other.der, /binary data.*-inform DER/],
};
const after = (pem, part) => Buffer.concat([Buffer.from(pem), Buffer.from(part)]);

const webhook = annotated(
  object('ValidatingWebhookConfiguration', 'hook', { webhooks: [{ name: 'a.test', clientConfig: {} }] }),
  { 'cert-manager.io/inject-ca-from-secret': 'default/root' },
);

/** One ca.crt as that of a CA, as the source of a Bundle, and as what is injected. */
function readers(roots) {
  const files = { ...issuing.files, 'ca.crt': roots };
  const objects = [
    ...[namespace('default'), namespace('perennial'), caIssuer(), certificate('api'), webhook],
    annotated(secret('root', files), { 'cert-manager.io/allow-direct-injection': 'true' }),
    secret('perennial/roots', { 'ca.crt': roots }),
    bundle('trust', [{ secret: { name: 'roots', key: 'ca.crt' } }]),
  ];
  return start(objects, serving);
}
const injected = (world) => world.get('ValidatingWebhookConfiguration', 'hook').webhooks[0].clientConfig.caBundle;
const inspected = (bytes) => inspect([{ name: 'file', role: 'ca.crt', items: itemsIn(bytes) }], Date.now());

describe('a second root', () => {
  it.each(Object.entries(taken))('as %s is passed on as a plain certificate', async (_, part) => {
    const world = await readers(top.pem + part);
    expect(world.files('api')['ca.crt']).toBe(top.pem + other.pem);
    expect(world.get('ConfigMap', 'trust').data['ca.pem']).toContain(other.pem);
    expect(atob(injected(world))).toBe(top.pem + other.pem);
    expect(inspected(after(top.pem, part)).parts.map(({ fields }) => fields.Subject)).toEqual(['CN=Top', 'CN=Other']);
  });

  it.each(Object.entries(refused))('is not dropped in silence: %s', async (_, [part, cause]) => {
    const world = await readers(after(top.pem, part));
    for (const condition of [world.condition('ca', 'Ready', 'Issuer'), world.condition('trust', 'Ready', 'Bundle')])
      expect(condition).toMatchObject({ status: 'False', message: expect.stringMatching(cause) });
    expect(injected(world)).toBeUndefined();
    expect(world.eventsOf('hook').at(-1).message).toMatch(cause);
    expect(inspected(after(top.pem, part)).checks).toEqual([{ holds: false, text: 'A part does not read.' }]);
  });

  it('that is damaged stops an issuer whose caBundle has it', async () => {
    const caBundle = btoa(top.pem + other.pem.slice(0, 200));
    const world = await start([issuer('far', { cfssl: { url: 'https://127.0.0.1:1', caBundle } })]);
    await expect
      .poll(() => world.settle().then(() => world.condition('far', 'Ready', 'Issuer').message))
      .toMatch(/caBundle has a certificate that does not read \(block 2\)/);
  });
});

it.each([
  ['DER', other.der],
  ['base64 twice', btoa(other.pem)],
  ['bare base64', other.pem.replace(/-----.*\n/g, '').replaceAll('\n', '\r\n')],
  ['a restricted root', trusted('-addreject', 'emailProtection')],
])('gives a cure that works for %s', (_, bytes) => {
  const [, cure] = /"((?:openssl|base64) .*?)"/.exec(readCertFile(bytes.toString()).fault);
  const env = { PATH: `${dirname(program('openssl'))}:${process.env.PATH}` };
  expect(String(execSync(cure.replace('FILE', '/dev/stdin').replace(/^/, 'cat | '), { input: bytes, env }))).toBe(
    other.pem,
  );
});

it('names what is no certificate, or no part of the chain', async () => {
  const stranger = forge({ subject: named('Stranger'), by: other });
  const world = await readers(top.pem + stranger.pem + other.files['tls.key']);
  expect(world.condition('ca', 'Ready', 'Issuer').message).toMatch(/Left out.*"CN=Stranger", a key in ca.crt/);
  expect(world.condition('trust', 'Ready', 'Bundle').message).toMatch(/Left out: a key in "ca.crt"/);
});

it('puts the certificates of PKCS#7 in the order of a chain', () => {
  const { certs } = readCertFile(pkcs7(top, forge({ subject: named('Leaf'), by: issuing }), issuing));
  expect(certs.slice(1).map(({ der }) => der)).toEqual([issuing.der, top.der]);
});

describe('a Secret that is adopted', () => {
  const adopting = (files) => start([secret('root', files), selfSigned(), root('root', { commonName: 'Other' })]);

  it.each(Object.entries({ ...taken, 'indented PEM': other.pem.replace(/^/gm, '  ') }))(
    'is rewritten so that any TLS library reads it: %s',
    async (_, text) => {
      expect((await adopting({ ...other.files, 'tls.crt': text })).files('root')['tls.crt']).toBe(other.pem);
    },
  );

  it('is left alone if it holds a CA and a root that does not read', async () => {
    const files = { ...other.files, 'ca.crt': other.pem + top.pem.slice(0, 200) };
    const world = await adopting(files);
    expect(world.files('root')).toEqual(files);
    expect(world.condition('root').message).toMatch(/ca.crt in Secret default\/root has a certificate that does not/);
  });

  it('names a root and a key that its files lose', async () => {
    const leaf = issued({ names: 'DNS:api.test', by: top.files });
    const found = secret('api', { ...leaf, 'ca.crt': top.pem + other.pem + other.files['tls.key'] });
    const world = await start([secret('root', top.files), caIssuer(), found, certificate('api')]);
    expect(world.files('api')).toEqual(leaf);
    expect(world.eventsOf('api')[0].message).toMatch(/left out "CN=Other", a key in ca.crt/);
  });

  it('says what it left out of a leaf', async () => {
    const leaf = issued({ names: 'DNS:api.test', by: top.files });
    const found = theirSecret('api', { ...leaf, 'ca.crt': top.pem + other.pem.slice(0, 200) });
    const world = await start([secret('root', top.files), theirs(caIssuer()), found, theirLeaf('api')], serving);
    expect(world.files('api')).toEqual(leaf);
    expect(world.eventsOf('api')).toMatchObject([
      { type: 'Warning', message: expect.stringMatching(/left a part out: ca.crt .*\(block 2\)\.$/) },
    ]);
  });
});

it("issues cert-manager's Certificate without the empty entries that a chart leaves", async () => {
  const world = await start([...theirPki(), theirLeaf('api', { dnsNames: ['', 'api.test'], uris: [''] })], serving);
  expect(world.leaf('api').subjectAltName).toBe('DNS:api.test');
  expect(verify(world.files('api')['tls.crt'], world.files('api')['ca.crt'], { at: world.now })).toBe('OK');
  expect(await world.restart()).toEqual([]);
});
