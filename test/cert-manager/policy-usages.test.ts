import { describe, expect, it } from 'vitest';
import { folders } from '../support/folder.ts';
import { annotated, caIssuer, certificate, issuer, pki, theirs } from '../support/manifests.ts';
import { perennial } from '../support/processes.ts';
import { simulate } from '../support/world.ts';
import { openssl } from '../support/x509.ts';
import { csrOf, newKey, serving, signingRequest } from './support.ts';

const names = { dnsNames: ['*.test'] };
const guarded = (rules) => [
  ...pki().slice(0, 2),
  issuer('ca', { ca: { secretName: 'root' }, policy: { ...names, ...rules } }),
];
const servers = { usages: ['signing', 'server auth'] };
const strong = {
  keys: [
    { algorithm: 'ECDSA', minSize: 384 },
    { algorithm: 'Ed25519', minSize: 4096 },
  ],
};
const asCA = { isCA: true, commonName: 'api.test' };

describe('the usages and keys of a policy', () => {
  it.each([
    [{}, { usages: ['ocsp signing'] }, /usage "ocsp signing".*policy.usages/],
    [{}, { usages: ['server auth', 'any'] }, /usage "any"/],
    [{}, { usages: ['crl sign'] }, /usage "crl sign"/],
    [{ allowCA: true }, { ...asCA, usages: ['ocsp signing'] }, /usage "ocsp signing"/],
    [servers, {}, /usage "client auth"/],
    [{ usages: ['signing', 'server auth', 'client auth'] }, { privateKey: { algorithm: 'RSA' } }, /"key encipherment"/],
    [servers, { usages: ['digital signature'] }, /no extended usage.*Add "server auth"/],
    [{ ...servers, allowCA: true }, asCA, /usage "crl sign"/],
    [strong, {}, /key ECDSA 256.*ECDSA of 384 bits or more, or Ed25519.*policy.keys/],
    [strong, { privateKey: { algorithm: 'RSA', size: 4096 } }, /key RSA 4096/],
  ])('%j deny %j', async (rules, spec, message) => {
    const world = await simulate([...guarded(rules), certificate('api', spec)]);
    expect(world.condition('api')).toMatchObject({ reason: 'PolicyDenied', message: expect.stringMatching(message) });
    expect(world.get('Secret', 'api')).toBeUndefined();
  });

  it.each([
    [{}, { usages: ['code signing'] }, 'Code Signing'],
    [{ allowCA: true }, asCA, 'CRL Sign'],
    [{ usages: ['ocsp signing'] }, { usages: ['ocsp signing'] }, 'OCSP Signing'],
    [servers, { usages: ['digital signature', 'server auth'] }, 'TLS Web Server Authentication\n'],
    [{ ...servers, allowCA: true }, { ...asCA, usages: ['signing'] }, 'Certificate Sign'],
    [strong, { privateKey: { size: 521 } }, 'P-521'],
    [strong, { privateKey: { algorithm: 'Ed25519' } }, 'ED25519'],
  ])('%j allow %j', async (rules, spec, text) => {
    const world = await simulate([...guarded(rules), certificate('api', spec)]);
    expect(openssl(['x509', '-noout', '-text'], world.files('api')['tls.crt'])).toContain(text);
    expect(world.condition('api', 'Issuing').reason).toBe('UpToDate');
  });

  it("hold for cert-manager's Certificates, with its defaults, from the annotation", async () => {
    const withPolicy = (rules) =>
      annotated(theirs(caIssuer()), { 'perennial.dev/policy': JSON.stringify({ ...names, ...rules }) });
    const world = await simulate(
      [
        ...pki(),
        withPolicy({ keys: [{ algorithm: 'ECDSA' }] }),
        theirs(certificate('api', { issuerRef: { name: 'ca' } })),
      ],
      serving,
    );
    const said = (type) => world.condition('api', type, 'TheirCertificate');
    expect(said('Ready').message).toContain('key RSA 2048');
    await world.apply(withPolicy({}));
    expect(said('Ready').status).toBe('True');
    await world.apply(withPolicy(servers));
    expect([said('Ready').status, said('Renewable')]).toMatchObject([
      'True',
      { status: 'False', reason: 'PolicyDenied', message: expect.stringContaining('"key encipherment"') },
    ]);
  });

  const key = newKey();
  it.each([
    [{}, [], { usages: ['ocsp signing'] }, 'usage "ocsp signing"'],
    [{}, ['extendedKeyUsage=OCSPSigning'], {}, 'usage "ocsp signing"'],
    [{}, ['keyUsage=cRLSign'], {}, 'usage "crl sign"'],
    [servers, ['extendedKeyUsage=1.2.3.4'], servers, 'usage "1.2.3.4"'],
    [servers, ['extendedKeyUsage=serverAuth'], { usages: ['signing'] }, 'no extended usage'],
    [strong, [], {}, 'policy.keys'],
    [servers, ['extendedKeyUsage=serverAuth'], servers, 'It is valid until'],
  ])('%j judge a CertificateRequest with %j and %j', async (rules, extensions, spec, message) => {
    const request = signingRequest('r', csrOf(key, '/CN=api.test', extensions), {
      issuerRef: { name: 'ca', group: 'perennial.dev' },
      ...spec,
    });
    const world = await simulate([...guarded(rules), request], serving);
    expect(world.condition('r', 'Ready', 'TheirCertificateRequest').message).toContain(message);
  });

  it('are checked offline', async () => {
    const folder = folders([...guarded(strong), certificate('api'), certificate('ocsp', { usages: ['ocsp signing'] })]);
    expect(await perennial('check', folder.dir)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/default\/api: .*policy.keys[^]*default\/ocsp: .*policy.usages/),
    });
  });
});

describe('a renewal that the policy will deny', () => {
  it('is warned of at once, and once, while the Certificate stays Ready', async () => {
    const world = await simulate([
      ...guarded({}),
      certificate('api'),
      certificate('left', { renewal: { policy: 'Disabled' } }),
    ]);
    const before = world.files('api');
    await world.apply(guarded(servers));
    expect([world.condition('api').status, world.files('api')]).toEqual(['True', before]);
    expect(world.condition('api', 'Renewable')).toMatchObject({
      status: 'False',
      reason: 'PolicyDenied',
      message: expect.stringMatching(`renewal will fail.* ends at ${world.status('api').notAfter}.*"client auth"`),
    });
    expect(world.condition('left', 'Issuing').reason).toBe('RenewalDisabled');
    expect(await world.restart()).toEqual([]);
    expect(world.eventsOf('api').filter(({ reason }) => reason === 'PolicyDenied')).toMatchObject([
      { type: 'Warning' },
    ]);
    await world.apply(guarded({}));
    expect([world.condition('api', 'Renewable'), world.files('api')]).toEqual([undefined, before]);
  });

  it('shows in status, which still exits with 0', async () => {
    const folder = folders([...guarded({}), certificate('api')]);
    await folder.once();
    folder.write([...guarded(strong), certificate('api')]);
    await folder.once();
    expect(await folder.command('status')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^api: PolicyDenied\n +The next renewal will fail.*policy.keys/),
    });
  });
});
