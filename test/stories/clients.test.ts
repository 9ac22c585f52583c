import { createPrivateKey } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { caIssuer, certificate, intermediate, pki, root, selfSigned } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { endOf, openssl, startOf, verify, verifyFiles } from '../support/x509.ts';

const show = (world, name, ...flags) => openssl(['x509', '-noout', ...flags], world.files(name)['tls.crt']).trim();
const extension = (world, name, which) => show(world, name, '-ext', which).replace(/\s+/g, ' ');

describe('what clients refuse', () => {
  it('marks the names critical when there is no subject, and never leaves an issuer name empty', async () => {
    const long = `${'a'.repeat(70)}.b`;
    const own = certificate(long, { issuerRef: { name: 'self' }, dnsNames: ['a.test'] });
    const world = await simulate([...pki({ commonName: undefined }), certificate('api'), own]);
    expect(extension(world, 'api', 'subjectAltName')).toBe('X509v3 Subject Alternative Name: critical DNS:api.test');
    expect([world.leaf('api').issuer, world.leaf(long).issuer]).toEqual(['CN=root', `CN=${'a'.repeat(64)}`]);
    expect(extension(world, long, 'subjectAltName')).not.toContain('critical');
  });

  it('has the default usages, both key ids, and no path length', async () => {
    const world = await simulate([
      ...pki(),
      certificate('api'),
      certificate('rsa', { privateKey: { algorithm: 'RSA' } }),
    ]);
    expect(extension(world, 'root', 'keyUsage,basicConstraints')).toMatch(
      /critical Digital Signature, Certificate Sign, CRL Sign .* critical CA:TRUE$/,
    );
    expect(extension(world, 'api', 'keyUsage,extendedKeyUsage')).toMatch(
      /critical Digital Signature X.* TLS Web Server Authentication, TLS Web Client Authentication$/,
    );
    expect(extension(world, 'rsa', 'keyUsage')).toMatch(/Digital Signature, Key Encipherment$/);
    const keyId = (name, which) => extension(world, name, which).split(': ')[1];
    for (const name of ['root', 'api'])
      expect(keyId(name, 'authorityKeyIdentifier')).toBe(keyId('root', 'subjectKeyIdentifier'));
  });

  it('has serials that are positive, short enough and random', async () => {
    const names = Array.from({ length: 100 }, (_, index) => `leaf-${index}`);
    const world = await simulate([...pki(), ...names.map((name) => certificate(name))]);
    const serials = names.map((name) => world.leaf(name).serialNumber);
    for (const serial of serials) expect(serial).toMatch(/^[0-7][0-9A-F]{31}$/);
    const varying = serials
      .map((serial) => BigInt(`0x${serial}`) ^ BigInt(`0x${serials[0]}`))
      .reduce((all, bits) => all | bits);
    expect(varying).toBe(2n ** 126n - 1n);
    expect(world.status('leaf-0')).toMatchObject({
      serialNumber: serials[0].toLowerCase(),
      fingerprint: world.leaf('leaf-0').fingerprint256.replaceAll(':', '').toLowerCase(),
    });
  });

  it('orders and types the subject as Go does, and reverses a literal one', async () => {
    const subject = {
      serialNumber: '7',
      organizationalUnits: ['bb', 'a'],
      organizations: ['R&D'],
      postalCodes: ['1'],
      streetAddresses: ['s'],
      localities: ['Tromsø'],
      provinces: ['p'],
      countries: ['NO'],
    };
    const world = await simulate([
      ...pki(),
      certificate('api', { subject, commonName: '*.test' }),
      certificate('ldap', { literalSubject: 'CN=a\\, b,DC=corp,UID=#0c0141' }),
    ]);
    const typed = (name) =>
      show(world, name, '-subject', '-nameopt', 'sep_comma_plus,show_type,utf8').replaceAll('STRING', '');
    expect(typed('api')).toBe(
      'subject=C=PRINTABLE:NO,ST=PRINTABLE:p,L=UTF8:Tromsø,street=PRINTABLE:s,postalCode=PRINTABLE:1,O=UTF8:R&D,OU=PRINTABLE:a+OU=PRINTABLE:bb,CN=UTF8:*.test,serialNumber=PRINTABLE:7',
    );
    expect(typed('ldap')).toBe('subject=UID=PRINTABLE:A,DC=PRINTABLE:corp,CN=PRINTABLE:a, b');
  });

  it('reads back at the edges: the years around 2050 and 8000, huge OIDs, the ninth usage bit, 1,000 long names', async () => {
    const dnsNames = Array.from({ length: 999 }, (_, index) => `${index}.${`${'a'.repeat(60)}.`.repeat(4)}test`);
    const otherNames = [{ oid: '2.999.329800735698586629295641978511506172918', utf8Value: 'a=b' }];
    const usages = ['key agreement', 'decipher only', 'timestamping'];
    const objects = [
      ...pki({ duration: '2500000d' }),
      certificate('api', { dnsNames, otherNames, usages, duration: '2m' }),
    ];
    const world = await simulate(objects, { start: Date.UTC(2049, 11, 31, 23, 59, 30) });
    expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
    expect(show(world, 'api', '-dates')).toBe('notBefore=Dec 31 23:59:24 2049 GMT\nnotAfter=Jan  1 00:01:24 2050 GMT');
    expect(show(world, 'root', '-enddate')).toMatch(/ 8894 GMT$/);
    expect(extension(world, 'api', 'subjectAltName')).toMatch(
      /DNS:998\.a.*, othername: 2\.999\.329800735698586629295641978511506172918::?a=b$/,
    );
    expect(extension(world, 'api', 'keyUsage,extendedKeyUsage')).toMatch(
      /Key Agreement, Decipher Only .* critical Time Stamping$/,
    );
    expect(await world.restart()).toEqual([]);
  });

  it('writes name constraints that OpenSSL reads, and holds what is below to them', async () => {
    const permitted = {
      dnsDomains: ['.Shop.test'],
      ipRanges: ['10.1.2.3/9', 'fd00::/8'],
      emailAddresses: ['shop.test'],
      uriDomains: ['shop.test'],
    };
    const world = await simulate([
      ...pki({ nameConstraints: { critical: true, permitted, excluded: { dnsDomains: ['x.shop.test'] } } }),
      certificate('api'),
    ]);
    expect(extension(world, 'root', 'nameConstraints')).toBe(
      'X509v3 Name Constraints: critical Permitted: DNS:.shop.test IP:10.0.0.0/255.128.0.0 IP:FD00:0:0:0:0:0:0:0/FF00:0:0:0:0:0:0:0 email:shop.test URI:shop.test Excluded: DNS:x.shop.test',
    );
    expect(world.condition('api').reason).toBe('RequestRefused');
  });

  it('chains through any depth of intermediates', async () => {
    const levels = Array.from({ length: 10 }, (_, level) => [
      intermediate(`mid-${level}`, { issuerRef: { name: level === 0 ? 'ca' : `mid-${level - 1}` } }),
      caIssuer(`mid-${level}`, `mid-${level}`),
    ]);
    const world = await simulate([certificate('api', { issuerRef: { name: 'mid-9' } }), ...levels.flat(), ...pki()]);
    expect(world.certs('api')).toHaveLength(11);
    expect(verify(world.files('api')['tls.crt'], world.files('root')['tls.crt'], { at: world.now })).toBe('OK');
  });

  it('takes random valid specs through issue, a strict check, and a second pass that writes nothing', async () => {
    const some = (arbitrary) => fc.uniqueArray(arbitrary, { maxLength: 3 });
    const text = fc.oneof(
      fc.string({ minLength: 1, maxLength: 16 }),
      fc.string({ unit: 'grapheme', minLength: 1, maxLength: 4 }),
    );
    const host = fc.oneof(
      fc.domain().filter((name) => name.length < 200),
      fc.constantFrom('*.Wild.test', 'SERVICE_NAME.svc', '10.0.0.1'),
    );
    const usage = fc.constantFrom(
      'signing',
      'content commitment',
      'key encipherment',
      'key agreement',
      'crl sign',
      'any',
      'server auth',
      'client auth',
      's/mime',
      'ocsp signing',
      'ipsec user',
      'netscape sgc',
    );
    const key = fc.constantFrom(
      {},
      {},
      { size: 384 },
      { algorithm: 'ECDSA', size: 521, encoding: 'PKCS1' },
      { algorithm: 'Ed25519', encoding: 'PKCS1' },
      { size: 2048, encoding: 'PKCS1' },
    );
    const fields = {
      dnsNames: fc.uniqueArray(host, { minLength: 1, maxLength: 4 }),
      commonName: text,
      subject: fc.record(
        { organizations: some(text), localities: some(text), countries: some(fc.constantFrom('NO', 'US')) },
        { requiredKeys: [] },
      ),
      ipAddresses: some(fc.oneof(fc.ipV4(), fc.ipV6())),
      uris: some(fc.webUrl()),
      emailAddresses: some(fc.emailAddress()),
      otherNames: some(fc.record({ oid: fc.constantFrom('1.3.6.1.4.1.311.20.2.3', '1.2.3'), utf8Value: text })),
      isCA: fc.boolean(),
      usages: some(usage),
      duration: fc.integer({ min: 10, max: 3e8 }).map((seconds) => `${seconds}s`),
      renewBeforePercentage: fc.integer({ min: 1, max: 99 }),
      privateKey: key,
      issuerRef: fc.constantFrom({ name: 'self' }, { name: 'ca' }),
    };
    const property = fc.asyncProperty(
      fc.record(fields, { requiredKeys: ['dnsNames'] }),
      key,
      async (spec, privateKey) => {
        const world = await simulate([
          selfSigned(),
          root('root', { privateKey, duration: '9000d' }),
          caIssuer(),
          certificate('api', spec),
        ]);
        expect(world.condition('api').message).toMatch(/^The certificate is valid until \S+$/);
        expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
        const leaf = world.leaf('api');
        expect(leaf.checkPrivateKey(createPrivateKey(world.files('api')['tls.key']))).toBe(true);
        expect(endOf(leaf) - startOf(leaf)).toBe(parseInt(spec.duration ?? '7776000') * 1000);
        expect(leaf.ca).toBe(spec.isCA ?? false);
        for (const name of spec.dnsNames) expect(leaf.subjectAltName).toContain(`DNS:${name.toLowerCase()}`);
        for (const address of (spec.ipAddresses ?? []).filter((ip) => !/ffff/.test(ip)))
          expect(leaf.checkIP(address)).toBe(address);
        if (spec.commonName) expect(leaf.toLegacyObject().subject.CN).toBe(spec.commonName);
        expect([leaf.toLegacyObject().subject?.O ?? []].flat().sort()).toEqual(
          [...(spec.subject?.organizations ?? [])].sort(),
        );
        expect(await world.restart()).toEqual([]);
      },
    );
    await fc.assert(property, { seed: 20261225, numRuns: 120 });
  });
});
