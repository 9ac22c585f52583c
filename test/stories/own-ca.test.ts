import { describe, expect, it } from 'vitest';
import { day, minute } from '../../src/api/time.ts';
import { metricsOf } from '../../src/reports/metrics.ts';
import {
  caIssuer,
  certificate,
  clusterIssuer,
  intermediate,
  pki,
  root,
  secret,
  selfSigned,
} from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { caExtensions, certsOf, endOf, openssl, opensslCA, prints, verify, verifyFiles } from '../support/x509.ts';

const withCA = (files, more = [certificate('api')], start = Date.now() + minute) =>
  simulate([secret('root', files), caIssuer(), ...more], { start });
const mapFiles = (files, change) => Object.fromEntries(Object.entries(files).map(([key, text]) => [key, change(text)]));
const traditional = (files) => ({ ...files, 'tls.key': openssl(['pkey', '-traditional'], files['tls.key']) });

describe('a CA that the user brings', () => {
  it.each([
    ['RSA in PKCS#8', () => opensslCA({ key: 'RSA' })],
    ['RSA in PKCS#1', () => traditional(opensslCA({ key: 'RSA' }))],
    ['RSA that signed itself with PSS', () => opensslCA({ key: 'RSA', flags: ['-sigopt', 'rsa_padding_mode:pss'] })],
    ['P-384 in SEC 1', () => traditional(opensslCA({ key: 'P384' }))],
    ['SEC 1 after its parameters', () => opensslCA({ key: openssl(['ecparam', '-genkey', '-name', 'prime256v1']) })],
    ['Ed25519', () => opensslCA({ key: 'Ed25519' })],
    ['a name in UTF8String', () => opensslCA({ subject: '/C=NO/O=Blåbær/CN=Own CA', flags: ['-utf8'] })],
    [
      'a byte-order mark, CRLF and no last newline',
      () => mapFiles(opensslCA(), (text) => `\uFEFF${text.trim().replaceAll('\n', '\r\n')}`),
    ],
    [
      'comments and indentation',
      () => mapFiles(opensslCA(), (text) => `Bag Attributes\n  localKeyID: 01\n${text.replace(/^/gm, '  ')}`),
    ],
    ['UTF-16', () => mapFiles(opensslCA(), (text) => Buffer.from(`\uFEFF${text}`, 'utf16le'))],
  ])('signs with %s', async (_, make) => {
    const world = await withCA(make());
    expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
    expect(world.writes).not.toContain('Secret default/root');
    expect(await world.restart()).toEqual([]);
  });

  const encrypted = (...flags) => {
    const files = opensslCA({ key: 'RSA' });
    return { ...files, 'tls.key': openssl(['pkey', ...flags, '-aes256', '-passout', 'pass:secret'], files['tls.key']) };
  };
  it.each([
    ['CAKeyEncrypted', /openssl pkey/, () => encrypted()],
    ['CAKeyEncrypted', /openssl pkey/, () => encrypted('-traditional')],
    ['CAUnreadable', /as PEM in UTF-8/, () => mapFiles(opensslCA(), (text) => Buffer.from(text, 'utf16le'))],
    ['CAExpired', /expired at/, () => opensslCA({ days: 1 }), 2 * day],
    ['CANotYetValid', /not yet valid/, () => opensslCA(), -day],
    ['NotACA', /not a CA/, () => opensslCA({ extensions: ['basicConstraints=CA:FALSE'] })],
    ['CACannotSign', /keyCertSign/, () => opensslCA({ extensions: [caExtensions[0], 'keyUsage=digitalSignature'] })],
    ['CAKeyMismatch', /not the key of/, () => ({ ...opensslCA(), 'tls.key': opensslCA()['tls.key'] })],
    ['CAUnreadable', /tls.key .* is missing/, () => ({ 'tls.crt': opensslCA()['tls.crt'] })],
    ['CAUnreadable', /tls.crt .* unreadable/, () => ({ ...opensslCA(), 'tls.crt': 'x' })],
  ])('is not Ready with %s, and recovers when that is put right', async (reason, message, make, ahead = minute) => {
    const files = make();
    const world = await withCA(files, undefined, Date.now() + ahead);
    expect(world.condition('ca', 'Ready', 'Issuer')).toMatchObject({
      status: 'False',
      reason,
      message: expect.stringMatching(message),
    });
    expect(world.condition('api')).toMatchObject({
      status: 'False',
      reason: 'IssuerNotReady',
      message: expect.stringMatching(message),
    });
    expect(JSON.stringify([world.logs, world.events, await world.all('Issuer')])).not.toMatch(
      /[A-Za-z0-9+/]{60}|PRIVATE KEY/,
    );
    await (ahead < 0 ? world.advance('25h') : world.overwrite('root', opensslCA()));
    await world.advance('2m');
    expect(world.condition('api').status).toBe('True');
  });

  describe('as an intermediate', () => {
    const top = opensslCA({ subject: '/CN=Top' });
    const upper = opensslCA({ subject: '/CN=Upper', parent: top });
    const lower = opensslCA({ subject: '/CN=Lower', parent: upper });
    const pem = (...cas) => cas.map((ca) => ca['tls.crt']).join('');
    it.each([
      ['with its root in ca.crt', { 'tls.crt': pem(lower, upper), 'ca.crt': pem(top) }, [lower, upper], top],
      ['with its root in tls.crt', { 'tls.crt': pem(lower, upper, top) }, [lower, upper], top],
      ['written from the root down', { 'tls.crt': pem(top, upper, lower) }, [lower, upper], top],
      ['with its chain in ca.crt', { 'tls.crt': pem(lower), 'ca.crt': pem(top, upper) }, [lower, upper], top],
      ['without its root', { 'tls.crt': pem(lower, upper) }, [lower, upper], upper],
      ['alone', { 'tls.crt': pem(lower) }, [lower], lower],
    ])('%s', async (_, files, chain, topmost) => {
      const world = await withCA({ ...lower, ...files });
      expect(prints(world.certs('api').slice(1))).toEqual(prints(certsOf(pem(...chain))));
      expect(world.files('api')['ca.crt']).toBe(pem(topmost));
      expect(verify(world.files('api')['tls.crt'] + pem(upper), pem(top), { at: world.now })).toBe('OK');
      expect(await world.restart()).toEqual([]);
    });
  });

  describe('with constraints', () => {
    const limits =
      'permitted;DNS:shop.test,excluded;DNS:vault.shop.test,permitted;IP:10.0.0.0/255.0.0.0,permitted;email:shop.test,permitted;URI:.shop.test';
    const top = opensslCA({
      subject: '/CN=Top',
      extensions: [
        'basicConstraints=critical,CA:TRUE,pathlen:1',
        caExtensions[1],
        `nameConstraints=critical,${limits}`,
      ],
    });
    const files = { ...opensslCA({ parent: top }), 'ca.crt': top['tls.crt'] };

    it.each([
      [{ dnsNames: ['evilshop.test'] }, 'spec.dnsNames "evilshop.test"'],
      [{ dnsNames: ['a.vault.shop.test'] }, 'exclude "vault.shop.test"'],
      [{ dnsNames: ['*.shop.test'] }, 'exclude "vault.shop.test"'],
      [{ commonName: 'bank.test' }, 'spec.commonName "bank.test"'],
      [{ ipAddresses: ['11.0.0.1'] }, 'spec.ipAddresses'],
      [{ ipAddresses: ['::1'] }, 'spec.ipAddresses'],
      [{ emailAddresses: ['a@sub.shop.test'] }, 'spec.emailAddresses'],
      [{ uris: ['spiffe://shop.test/a'] }, 'spec.uris'],
      [{ isCA: true }, 'path length'],
    ])('refuses %j before signing, and does not try again', async (spec, message) => {
      const world = await withCA(files, [certificate('api', { dnsNames: [], ...spec })]);
      expect(world.condition('api')).toMatchObject({
        status: 'False',
        reason: 'RequestRefused',
        message: expect.stringContaining(message),
      });
      expect(await world.writesDuring(() => world.advance('30d'))).toEqual([]);
      expect(world.get('Secret', 'api')).toBeUndefined();
    });

    it('signs what they allow', async () => {
      const names = {
        dnsNames: ['shop.test', '*.a.shop.test'],
        ipAddresses: ['10.1.2.3'],
        emailAddresses: ['a@shop.test'],
        uris: ['spiffe://a.shop.test/x'],
      };
      const world = await withCA(files, [certificate('api', { ...names, commonName: 'bank.test' })]);
      expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
    });
  });

  it('warns well ahead of its expiry, in a condition, an event and a metric', async () => {
    const files = opensslCA({ days: 365 });
    const world = await withCA(files);
    await world.advance('274d');
    expect(world.condition('ca', 'Expiring', 'Issuer').status).toBe('False');
    await world.advance('2d');
    expect(world.condition('ca', 'Expiring', 'Issuer').status).toBe('True');
    expect(world.eventsOf('ca')).toMatchObject([{ type: 'Warning', reason: 'CAExpiring' }]);
    const series = `perennial_issuer_expiration_timestamp_seconds{namespace="default",name="ca"} ${endOf(certsOf(files['tls.crt'])[0]) / 1000}`;
    expect(await metricsOf(world.operator).metrics()).toContain(series);
    await world.advance('90d');
    expect([world.condition('ca', 'Ready', 'Issuer').reason, world.condition('api').reason]).toEqual([
      'CAExpired',
      'Expired',
    ]);
  });

  it("puts the Issuer's URLs into what it signs", async () => {
    const urls = {
      crlDistributionPoints: ['http://a.test/crl'],
      ocspServers: ['http://a.test/ocsp'],
      issuingCertificateURLs: ['http://a.test/ca'],
    };
    const issuerRef = { name: 'shared', kind: 'ClusterIssuer' };
    const objects = [
      secret('perennial/own', opensslCA()),
      clusterIssuer('shared', { ca: { secretName: 'own', ...urls } }),
      certificate('api', { issuerRef }),
    ];
    const world = await simulate(objects, { start: Date.now() + minute });
    const text = openssl(['x509', '-noout', '-text'], world.files('api')['tls.crt']);
    expect(text).toMatch(
      /Full Name:\s+URI:http:\/\/a.test\/crl[^]*OCSP - URI:http:\/\/a.test\/ocsp\s+CA Issuers - URI:http:\/\/a.test\/ca/,
    );
  });
});

describe('a CA that its owner replaces', () => {
  const below = [
    certificate('api', { duration: '10d' }),
    intermediate('mid', { duration: '20d' }),
    caIssuer('mid', 'mid'),
    certificate('deep', { issuerRef: { name: 'mid' } }),
  ];

  it('spreads the new root first, reissues after stageFor, and retires the old root last', async () => {
    const [old, replacement] = [opensslCA(), opensslCA()];
    const world = await withCA(old, below);
    const before = { api: world.files('api'), deep: world.files('deep') };
    await world.overwrite('root', replacement);
    await world.downFor('59m');
    for (const name of ['api', 'deep']) {
      expect(world.files(name)).toEqual({ ...before[name], 'ca.crt': replacement['tls.crt'] + old['tls.crt'] });
      expect(world.condition(name).status).toBe('True');
    }
    expect(world.condition('api', 'Rotating')).toMatchObject({ status: 'True', reason: 'Staged' });
    await world.advance('1m');
    for (const name of ['api', 'deep'])
      expect(verify(world.files(name)['tls.crt'], replacement['tls.crt'], { at: world.now })).toBe('OK');
    await world.advance('19d');
    expect(world.files('deep')['ca.crt']).toContain(old['tls.crt']);
    await world.advance('1d');
    expect(world.files('deep')['ca.crt']).toBe(replacement['tls.crt']);
  });

  it('waits for a Secret that lacks the new root, for half of the time left', async () => {
    const world = await withCA(opensslCA(), below);
    await world.annotate('deep', { 'perennial.dev/paused': 'true' });
    await world.overwrite('root', opensslCA());
    await world.advance('4d');
    expect(world.status('api').revision).toBe(1);
    await world.advance('1d');
    expect(world.status('api').revision).toBe(2);
  });

  it('does not wait for a new intermediate under the same root, or if the old CA has expired', async () => {
    const top = opensslCA({ subject: '/CN=Top', days: 5 });
    const under = () => ({ ...opensslCA({ parent: top }), 'ca.crt': top['tls.crt'] });
    const world = await withCA(under());
    await world.overwrite('root', under());
    expect(world.status('api').revision).toBe(2);
    await world.advance('6d');
    const replacement = opensslCA();
    await world.overwrite('root', { ...replacement, 'ca.crt': null });
    expect([world.status('api').revision, world.files('api')['ca.crt']]).toEqual([3, replacement['tls.crt']]);
  });

  it("treats a pair that is put into one of Perennial's own roots the same way", async () => {
    const replacement = opensslCA({ subject: '/CN=root' });
    const world = await simulate([...pki(), certificate('api')], { start: Date.now() + minute });
    const old = world.files('root')['tls.crt'];
    await world.overwrite('root', replacement);
    expect([world.status('api').revision, world.files('api')['ca.crt']]).toEqual([1, replacement['tls.crt'] + old]);
    await world.advance('1h');
    expect(verify(world.files('api')['tls.crt'], replacement['tls.crt'], { at: world.now })).toBe('OK');
  });
});

describe('a Secret in UTF-16', () => {
  const [one, two] = [opensslCA(), opensslCA({ subject: '/CN=Two' })];
  const wide = (text) => Buffer.from(text, 'utf16le');
  const both = one['tls.crt'] + two['tls.crt'];
  const misencoded = [
    ['ca.crt', 'with no mark', wide(both)],
    ['ca.crt', 'big-endian', wide(both).swap16()],
    ['ca.crt', 'after UTF-8', Buffer.concat([Buffer.from(one['tls.crt']), wide(`\uFEFF${two['tls.crt']}`)])],
    ['ca.crt', 'before UTF-8', Buffer.concat([wide(`\uFEFF${one['tls.crt']}`), Buffer.from(two['tls.crt'])])],
    ['tls.crt', 'after UTF-8', Buffer.concat([Buffer.from(one['tls.crt']), wide(two['tls.crt'])])],
    ['tls.key', 'with no mark', wide(one['tls.key'])],
  ];
  const says = (file) => ({
    status: 'False',
    message: expect.stringMatching(`${file} in Secret default/root .* as PEM in UTF-8`),
  });

  it.each(misencoded)('stops the issuer and costs no leaf a root: %s, %s', async (file, _, bytes) => {
    const world = await withCA({ ...one, 'ca.crt': both });
    const before = world.files('api');
    await world.overwrite('root', { [file]: bytes });
    await world.restart();
    expect(world.condition('ca', 'Ready', 'Issuer')).toMatchObject(says(file));
    expect([world.files('api'), world.certs('api', 'ca.crt').length]).toEqual([before, 2]);
  });

  it.each(misencoded)('is not written by a Certificate that would adopt it: %s, %s', async (file, _, bytes) => {
    for (const claimant of [root(), certificate('root', { issuerRef: { name: 'self' } })]) {
      const world = await simulate([secret('root', { ...one, [file]: bytes }), selfSigned(), claimant]);
      expect(world.condition('root')).toMatchObject(says(file));
      expect(world.writes).not.toContain('Secret default/root');
    }
  });

  it('is adopted if it has a mark, in a form that OpenSSL reads', async () => {
    const marked = secret(
      'root',
      mapFiles(one, (text) => wide(`\uFEFF${text}`)),
    );
    const world = await simulate([marked, selfSigned(), root('root', { commonName: 'Own CA', duration: undefined })]);
    expect(prints(world.certs('root'))).toEqual(prints(certsOf(one['tls.crt'])));
    expect(openssl(['pkey'], world.files('root')['tls.key'])).toBe(one['tls.key']);
    expect(await world.restart()).toEqual([]);
  });

  it('is repaired if it was written over the roots of a CA that Perennial keeps', async () => {
    const world = await simulate([...pki(), certificate('api')]);
    const before = world.files('root');
    await world.overwrite('root', { 'ca.crt': wide(both) });
    expect([world.files('root'), world.condition('ca', 'Ready', 'Issuer').status]).toEqual([before, 'True']);
  });
});
