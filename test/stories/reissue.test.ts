import { createPrivateKey } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { day, hour } from '../../src/api/time.ts';
import { parseCert } from '../../src/pki/cert.ts';
import { generateKey } from '../../src/pki/private-key.ts';
import { signingThrough } from '../support/issuers.ts';
import { caIssuer, certificate, pki, root } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { endOf, verifyFiles } from '../support/x509.ts';

const secretWrites = (writes) => writes.filter((write) => write.startsWith('Secret'));

describe('an edit that means the same writes no Secret', () => {
  it.each([
    [{ dnsNames: ['API.Test', 'api.test', 'b.test'] }, { dnsNames: ['b.test.', 'api.test'] }],
    [{ dnsNames: ['*.Bücher.test'] }, { dnsNames: ['*.xn--bcher-kva.test'] }],
    [{ ipAddresses: ['2001:DB8:0:0::0001', '::ffff:10.0.0.1'] }, { ipAddresses: ['10.0.0.1', '2001:db8::1'] }],
    [{ emailAddresses: ['Ops@Example.TEST'] }, { emailAddresses: ['Ops@example.test'] }],
    [{ uris: ['HTTPS://a.test/é'] }, { uris: ['https://a.test/%C3%A9'] }],
    [{ subject: { organizations: ['b', 'a', 'b'] } }, { subject: { organizations: ['a', 'b'] } }],
    [{ literalSubject: 'cn = a\\,b , O=x+OU=y' }, { literalSubject: 'CN=a\\2Cb,OU=y+2.5.4.10=x' }],
    [{ usages: ['signing', 's/mime'] }, { usages: ['email protection', 'digital signature'] }],
    [{ duration: '1d' }, { duration: '24h0m0s' }],
    [
      {},
      {
        duration: '2160h',
        privateKey: { algorithm: 'ECDSA', size: 256 },
        isCA: false,
        uris: [],
        revisionHistoryLimit: 3,
      },
    ],
    [
      { duration: '1h', privateKey: { algorithm: 'Ed25519' }, usages: ['client auth'] },
      { duration: null, privateKey: null, usages: null },
    ],
  ])('%j, then %j', async (first, second) => {
    const world = await simulate([...pki(), certificate('api', first)]);
    expect(await world.restart()).toEqual([]);
    expect(secretWrites(await world.writesDuring(() => world.edit('api', second)))).toEqual([]);
    expect(world.condition('api')).toMatchObject({ status: 'True', observedGeneration: 2 });
  });

  it('puts a name that is written twice in once', async () => {
    const world = await simulate([...pki(), certificate('api', { dnsNames: ['API.Test', 'api.test'] })]);
    expect(world.leaf('api').subjectAltName).toBe('DNS:api.test');
  });
});

describe('an edit that means something else reissues once', () => {
  it.each([
    [{}, { dnsNames: ['other.test'] }, 'spec.dnsNames'],
    [{ ipAddresses: ['10.0.0.1'] }, { ipAddresses: null }, 'spec.ipAddresses'],
    [{ subject: { organizations: ['system:masters'] } }, { subject: null }, 'spec.subject'],
    [{}, { commonName: 'api' }, 'spec.commonName'],
    [{ literalSubject: 'CN=a,O=b' }, { literalSubject: 'O=b,CN=a' }, 'spec.literalSubject'],
    [{}, { duration: '30d' }, 'spec.duration'],
    [{}, { privateKey: { size: 384 } }, 'spec.privateKey.size'],
    [{}, { privateKey: { size: 2048 } }, 'spec.privateKey.algorithm'],
    [{}, { usages: ['client auth'] }, 'spec.usages'],
    [{}, { isCA: true }, 'spec.isCA'],
    [{}, { signatureAlgorithm: 'ECDSAWithSHA512' }, 'spec.signatureAlgorithm'],
  ])('%j, then %j', async (first, second, field) => {
    const world = await simulate([...pki(), certificate('api', first)]);
    await world.edit('api', second);
    expect(world.status('api').revision).toBe(2);
    expect(world.eventsOf('api').at(-1)).toMatchObject({
      reason: 'SpecChanged',
      message: expect.stringContaining(field),
    });
    expect(await world.restart()).toEqual([]);
  });

  it('moves to another issuer, and stays as it is until that one can sign', async () => {
    const world = await simulate([...pki(), root('second'), certificate('api')]);
    const before = world.files('api');
    await world.edit('api', { issuerRef: { name: 'other' } });
    expect(world.condition('api')).toMatchObject({ status: 'False', reason: 'IssuerNotFound' });
    expect(world.files('api')).toEqual(before);
    await world.apply(caIssuer('other', 'second'));
    expect(world.files('api')['ca.crt']).toBe(world.files('second')['tls.crt']);
    expect(world.reasons('api').at(-1)).toBe('IssuerChanged');
  });
});

describe('keys', () => {
  it('keeps the key under rotationPolicy Never, and says so when the spec wants another', async () => {
    const world = await simulate([...pki(), certificate('api', { privateKey: { rotationPolicy: 'Never' } })]);
    const key = world.files('api')['tls.key'];
    await world.advance('61d');
    await world.edit('api', { privateKey: { algorithm: 'Ed25519' } });
    expect(world.status('api').revision).toBe(2);
    expect(world.files('api')['tls.key']).toBe(key);
    expect(world.condition('api')).toMatchObject({ status: 'False', reason: 'KeyPolicyConflict' });
  });

  it('changes the encoding and the extra formats without a reissue', async () => {
    const world = await simulate([...pki(), certificate('api')]);
    const before = world.files('api');
    await world.edit('api', {
      privateKey: { encoding: 'PKCS1' },
      additionalOutputFormats: [{ type: 'DER' }, { type: 'CombinedPEM' }],
    });
    const after = world.files('api');
    expect(after['tls.key']).toMatch(/^-----BEGIN EC PRIVATE KEY/);
    expect(after['tls-combined.pem']).toBe(`${after['tls.key']}\n${before['tls.crt']}`);
    const der = Buffer.from(world.get('Secret', 'api').data['key.der'], 'base64');
    expect(
      createPrivateKey({ key: der, format: 'der', type: 'sec1' }).equals(createPrivateKey(before['tls.key'])),
    ).toBe(true);
    await world.edit('api', { privateKey: { encoding: 'PKCS8' }, additionalOutputFormats: null });
    expect(world.files('api')).toEqual(before);
  });
});

describe('lifetimes', () => {
  it.each([{ renewBefore: '2h' }, { renewBefore: '1h' }, { renewBefore: '59m30s' }, { renewBeforePercentage: 99 }])(
    'falls back to the default for %j of one hour',
    async (spec) => {
      const world = await simulate([...pki(), certificate('api', { duration: '1h', ...spec })]);
      expect(await world.writesDuring(() => world.advance('38m'))).toEqual([]);
      await world.advance('2m');
      expect(world.status('api').revision).toBe(2);
    },
  );

  it.each(['Always', 'Never'])(
    'caps a leaf at its CA, waits, and reissues when the CA renews (key rotation %s)',
    async (rotationPolicy) => {
      const world = await simulate([
        ...pki({ duration: '30d', renewBefore: '1d', privateKey: { rotationPolicy } }),
        certificate('api'),
      ]);
      expect(endOf(world.leaf('api'))).toBe(endOf(world.leaf('root')));
      await world.advance('28d');
      expect(world.status('api').revision).toBe(1);
      expect(world.condition('api').status).toBe('True');
      expect(world.condition('api', 'Issuing').reason).toBe('IssuerExpiring');
      expect(await world.restart()).toEqual([]);
      await world.advance('1d2h');
      expect(world.status('api').revision).toBe(2);
      expect(endOf(world.leaf('api'))).toBe(endOf(world.leaf('root')));
    },
  );
});

describe('an issuer that does not do as it is asked', () => {
  it('is accepted once if it changes names or shortens the life, and a dropped name shows', async () => {
    const names = [
      { type: 'dns', value: 'a.test' },
      { type: 'dns', value: 'added.test' },
    ];
    const drivers = signingThrough((sign, template) =>
      sign({ ...template, names, notAfter: template.notBefore + 3 * hour }),
    );
    const world = await simulate(
      [...pki(), certificate('api', { dnsNames: ['a.test', 'b.test'], duration: '90d', renewBefore: '30d' })],
      { drivers },
    );
    expect(world.condition('api')).toMatchObject({
      status: 'True',
      message: expect.stringContaining('left out b.test'),
    });
    expect(await world.restart()).toEqual([]);
    await world.advance('2h');
    expect(world.status('api').revision).toBe(2);
  });

  const flipLastByte = ({ issued: { der } }) => ({
    issued: parseCert(Buffer.concat([der.subarray(0, -1), Buffer.of(der.at(-1) ^ 1)])),
  });
  it.each([
    [
      "another key's certificate",
      async (sign, template) =>
        sign({ ...template, publicKey: (await generateKey({ algorithm: 'ECDSA', size: 256 })).publicKey }),
    ],
    [
      'an expired one',
      (sign, template) =>
        sign({ ...template, notBefore: template.notBefore - 2 * day, notAfter: template.notBefore - day }),
    ],
    [
      'one for next year',
      (sign, template) =>
        sign({ ...template, notBefore: template.notBefore + 365 * day, notAfter: template.notAfter + 365 * day }),
    ],
    ['one with a bad signature', async (sign, template) => flipLastByte(await sign(template))],
    ['garbage', () => ({ issued: parseCert(Buffer.from('<html>')) })],
  ])('is refused if it returns %s', async (_, misbehave) => {
    let bad = false;
    const drivers = signingThrough((sign, template) => (bad ? misbehave(sign, template) : sign(template)));
    const world = await simulate([...pki(), certificate('api')], { drivers });
    bad = true;
    const writes = await world.writesDuring(async () => (await world.request('api', 'renew'), world.advance('1m')));
    expect(secretWrites(writes)).toEqual([]);
    expect(world.condition('api', 'Issuing').reason).toBe('IssuanceFailed');
    expect(world.status('api').failedIssuanceAttempts).toBe(6);
    expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
  });
});
