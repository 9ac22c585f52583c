/** What every type of issuer must do, each against the real thing. A new type is one more entry in `types`. */
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { issuerTypeNames } from '../../src/api/issuer.ts';
import { live } from '../support/live.ts';
import { certificate, issuer, secret } from '../support/manifests.ts';
import { refuses } from '../support/refusals.ts';
import { startBind } from '../support/servers/bind.ts';
import { startCfssl } from '../support/servers/cfssl.ts';
import { dnsSettings, rfc2136Solver, startPebble, tsigSecret } from '../support/servers/pebble.ts';
import { startVault } from '../support/servers/vault.ts';
import {
  certsOf,
  endOf,
  openssl,
  opensslCA,
  pemBlocks,
  temporaryFile,
  verify,
  verifyWithCrl,
} from '../support/x509.ts';

const trustSecretName = 'trust';

/** Each gives the objects of the Issuer "it", the roots to judge by, and a way to ask whether a leaf is revoked. */
const types = {
  selfSigned: async () => ({ objects: [issuer('it', { selfSigned: {} })], roots: (files) => files['ca.crt'] }),
  async ca() {
    const ca = opensslCA();
    return {
      objects: [secret('own', ca), issuer('it', { ca: { secretName: 'own' }, trustSecretName })],
      roots: () => ca['tls.crt'],
      isRevoked: (pem, world) => /revoked/.test(verifyWithCrl(pem, world.files('trust'), world.now)),
    };
  },
  async acme() {
    const bind = await startBind();
    const pebble = await startPebble(bind);
    return {
      objects: [tsigSecret(bind), pebble.issuer([rfc2136Solver(bind)], { enableDurationFeature: true }, 'it')],
      settings: dnsSettings(bind),
      roots: () => pebble.root(),
      isRevoked: async (pem) => (await pebble.statusOf(pem)).Status === 'Revoked',
      stop: () => Promise.all([pebble.stop(), bind.stop()]),
    };
  },
  async cfssl() {
    const { url, caBundle, root, isRevoked, stop } = await startCfssl();
    return {
      objects: [issuer('it', { cfssl: { url, caBundle }, trustSecretName })],
      roots: root,
      isRevoked,
      stop,
    };
  },
  async vault() {
    const { url: server, caBundle, root, isRevoked, token, stop } = await startVault();
    const vault = { server, caBundle, path: 'pki/sign/web', auth: { tokenSecretRef: { name: 'token' } } };
    const objects = [secret('token', { token: await token() }), issuer('it', { vault, trustSecretName })];
    return { objects, roots: () => root(), isRevoked: (pem) => isRevoked(pem), stop };
  },
};

/** What a program that embeds the operator might bring: here, a way to have OpenSSL sign. */
types.custom = async () => {
  const [ca, revoked] = [opensslCA(), []];
  const signer = ['-CA', temporaryFile(ca['tls.crt']), '-CAkey', temporaryFile(ca['tls.key'])];
  const sign = async ({ csr }) => openssl(['x509', '-req', ...signer, '-days', '1', '-copy_extensions', 'copy'], csr);
  const revoke = async ({ certificate }) => void revoked.push(certificate);
  return {
    objects: [issuer('it', { custom: { name: 'openssl' }, trustSecretName })],
    settings: { customIssuers: { openssl: { sign, revoke, ca: async () => ca['tls.crt'] } } },
    roots: () => ca['tls.crt'],
    isRevoked: (pem) => revoked.includes(pem),
  };
};

// An offline issuer signs nothing by itself, and has its own stories.
it('covers every type', () => expect([...Object.keys(types), 'offline'].sort()).toEqual(issuerTypeNames.toSorted()));

describe.each(Object.keys(types))('%s', (type) => {
  let subject;
  beforeAll(async () => (subject = await types[type]()));
  afterAll(() => subject?.stop?.());

  const leaf = (name, spec) =>
    certificate(name, { issuerRef: { name: 'it' }, dnsNames: [`${name}.example.test`], ...spec });
  const start = (...objects) => live([...subject.objects, ...objects], { settings: subject.settings });
  const judge = async (files) => verify(files['tls.crt'], await subject.roots(files), { flags: [] });
  const keyOf = (files) => certsOf(files['tls.crt'])[0].publicKey.export({ type: 'spki', format: 'pem' });

  it.each(['ECDSA', 'RSA'])('issues an %s certificate that OpenSSL accepts, and then rests', async (algorithm) => {
    const world = await start(leaf('api', { privateKey: { algorithm } }));
    const files = await world.ready('api');
    expect(await judge(files)).toBe('OK');
    expect(world.leaf('api').checkHost('api.example.test')).toBe('api.example.test');
    expect(await world.restart()).toEqual([]);
    await world.patch('Certificate', 'api', { status: null }, 'status');
    expect(await world.ready('api')).toEqual(files);
    if (files['ca.crt']) expect(files['ca.crt']).toBe(await subject.roots(files));
    await world.expectConcealed();
  });

  it('renews by the clock, before the certificate expires', async () => {
    const world = await start(leaf('api', { duration: '30s', renewBefore: '26s' }));
    const first = await world.ready('api');
    // Not every server takes a lifetime from a request.
    await world.skip(Math.max(Date.parse(world.status('api').renewalTime) - world.now - 5000, 0));
    const second = await world.ready('api', 2);
    expect(world.now).toBeLessThan(endOf(certsOf(first['tls.crt'])[0]));
    await world.settle();
    expect(world.reasons('api')).toContain('RenewalDue');
    expect(keyOf(second)).not.toBe(keyOf(first));
  });

  it('reissues for a new name, and for a Secret that is deleted or damaged', async () => {
    const world = await start(leaf('api', { privateKey: { rotationPolicy: 'Never' } }));
    const first = await world.ready('api');
    await world.edit('api', { dnsNames: ['api.example.test', 'more.example.test'] });
    expect(keyOf(await world.ready('api', 2))).toBe(keyOf(first));
    expect(world.leaf('api').checkHost('more.example.test')).toBeDefined();
    await world.delete('Secret', 'api');
    await world.ready('api', 3);
    await world.overwrite('api', { 'tls.key': opensslCA()['tls.key'] });
    expect(await judge(await world.ready('api', 4))).toBe('OK');
  });

  if (type !== 'selfSigned')
    it('revokes earlier certificates, after a restart, and by serial number if its type can', async () => {
      const world = await start(leaf('api'), leaf('sibling'));
      const [first, sibling] = [await world.ready('api'), await world.ready('sibling')];
      await world.request('api', 'renew');
      const second = await world.ready('api', 2);
      await world.restart();
      await world.annotate('api', { 'perennial.dev/revoke': 'now all keyCompromise' });
      const third = await world.ready('api', 3);
      await world.settle();
      expect(world.condition('api', 'RevokedAll')).toMatchObject({ status: 'True' });
      const revoked = (...all) =>
        Promise.all(
          all.map((files) => subject.isRevoked(files['tls.crt'].match(/[^]*?END CERTIFICATE-----\n/)[0], world)),
        );
      expect(await revoked(first, second, third, sibling)).toEqual([true, true, false, false]);

      const { serialNumber } = world.status('sibling');
      await world.delete('Certificate', 'sibling');
      await world.patch('Issuer', 'it', {
        metadata: { annotations: { [`perennial.dev/revoke-serial.${serialNumber}`]: 'now' } },
      });
      const can = ['ca', 'vault', 'cfssl'].includes(type);
      await world.until(() => world.reasons('it').includes(can ? 'Revoked' : 'NotRevoked'));
      await world.settle();
      expect(await revoked(sibling)).toEqual([can]);
      await world.expectConcealed();
    });

  it('says at once whether it can revoke, and on deletion does or warns', async () => {
    const world = await start(leaf('api', { deletionPolicy: 'Revoke' }), leaf('sibling'));
    const [files, sibling] = [await world.ready('api'), await world.ready('sibling')];
    const { serialNumber } = world.status('api');
    expect(world.condition('api', 'Revocable').reason).toBe(subject.isRevoked ? 'CanRevoke' : 'CannotRevoke');
    expect(
      [world.get('Certificate', 'api'), world.get('Certificate', 'sibling')].map(({ metadata }) => metadata.finalizers),
    ).toEqual([['perennial.dev/revoke'], undefined]);
    await world.delete('Certificate', 'api');
    await world.gone('Certificate', 'api');
    await world.settle();
    expect(world.get('Secret', 'api')).toBeUndefined();
    expect(world.eventsOf('api').at(-1)).toMatchObject({
      reason: subject.isRevoked ? 'Revoked' : 'NotRevoked',
      message: expect.stringContaining(serialNumber),
    });
    if (subject.isRevoked)
      expect([
        await subject.isRevoked(files['tls.crt'], world),
        await subject.isRevoked(sibling['tls.crt'], world),
      ]).toEqual([true, false]);
  });

  if (type === 'selfSigned') return;

  it('revokes on request, once, and reissues with a new key', async () => {
    const world = await start(leaf('api', { privateKey: { rotationPolicy: 'Never' } }));
    const first = await world.ready('api');
    await world.annotate('api', { 'perennial.dev/revoke': 'now keyCompromise' });
    const second = await world.ready('api', 2);
    await world.settle();
    expect(keyOf(second)).not.toBe(keyOf(first));
    expect(await world.restart()).toEqual([]);
    expect([
      await subject.isRevoked(first['tls.crt'], world),
      await subject.isRevoked(second['tls.crt'], world),
    ]).toEqual([true, false]);
  });

  it('lets go of a certificate that is already revoked', async () => {
    const world = await start(leaf('api', { deletionPolicy: 'Revoke' }));
    await world.ready('api');
    const backup = [world.get('Secret', 'api'), leaf('api', { deletionPolicy: 'Revoke' })];
    for (const round of [1, 2]) {
      await world.delete('Certificate', 'api');
      await world.gone('Certificate', 'api');
      await world.settle();
      expect(world.reasons('api').filter((reason) => reason === 'Revoked')).toHaveLength(round);
      await world.apply(backup);
      await world.ready('api');
    }
  });

  it.each([
    ["a sibling's certificate, without its key", (sibling) => ({ 'tls.crt': sibling['tls.crt'] })],
    ["another CA's certificate, with its key", () => opensslCA({ parent: opensslCA(), extensions: [] })],
    [
      "a certificate with a sibling's serial number",
      (sibling) =>
        opensslCA({
          parent: opensslCA(),
          extensions: [],
          flags: ['-set_serial', `0x${certsOf(sibling['tls.crt'])[0].serialNumber}`],
        }),
    ],
  ])('revokes nothing when the Secret holds %s', async (_, plant) => {
    const world = await start(leaf('api', { deletionPolicy: 'Revoke' }), leaf('sibling'));
    await world.ready('api');
    const sibling = await world.ready('sibling');
    await world.stop();
    await world.overwrite('api', plant(sibling));
    await world.delete('Certificate', 'api');
    await world.start();
    await world.gone('Certificate', 'api');
    await world.settle();
    expect(world.eventsOf('api').at(-1)).toMatchObject({ reason: 'NotRevoked', type: 'Warning' });
    expect(await subject.isRevoked(sibling['tls.crt'], world)).toBe(false);
  });

  if (type === 'acme') return;

  it('keeps its roots in a Secret that it owns and repairs', async () => {
    const world = await start();
    await world.until(() => world.get('Secret', 'trust'));
    const expected = {
      'ca.crt': await subject.roots(),
      ...(type === 'ca' && { 'ca.crl': expect.stringContaining('X509 CRL') }),
    };
    expect(world.files('trust')).toEqual(expected);
    for (const damage of [
      () => world.delete('Secret', 'trust'),
      () => world.overwrite('trust', { 'ca.crt': 'garbage' }),
      () =>
        world.overwrite('trust', { 'ca.crt': world.files('trust')['ca.crt'] + pemBlocks(opensslCA()['tls.crt'])[0] }),
      () => world.overwrite('trust', { extra: opensslCA()['tls.key'] }),
    ]) {
      await damage();
      expect(world.files('trust')).toEqual(expected);
    }
    await world.delete('Issuer', 'it');
    expect(world.get('Secret', 'trust')).toBeUndefined();
  });
});

it('notes what a server signs again once the key for those notes can be stored, with no restart', async () => {
  const { objects, settings, isRevoked } = await types.custom();
  let isFull = true;
  const wrap = refuses(
    'create',
    (kind, object) => isFull && object.metadata.name === 'perennial-record-key',
    'exceeded quota',
  );
  const world = await live([...objects, certificate('api', { issuerRef: { name: 'it' } })], { settings, wrap });
  await world.ready('api');
  isFull = false;
  await world.skip(11 * 60_000);
  await world.settle();
  await world.request('api', 'renew');
  const noted = await world.ready('api', 2);
  await world.request('api', 'renew');
  await world.ready('api', 3);
  await world.annotate('api', { 'perennial.dev/revoke': 'now all keyCompromise' });
  await world.ready('api', 4);
  await expect.poll(() => isRevoked(pemBlocks(noted['tls.crt'])[0])).toBe(true);
});
