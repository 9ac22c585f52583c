import { describe, expect, it } from 'vitest';
import { annotated, certificate, decodeFiles, issuer, pki, secret } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { certsOf, openssl, opensslCA, verifyWithCrl } from '../support/x509.ts';

const recordNote = 'perennial.dev/record';
const serialOf = (pem) => certsOf(pem)[0].serialNumber.toLowerCase();

async function start(...more) {
  const publishing = issuer('ca', { ca: { secretName: 'root' }, trustSecretName: 'trust' });
  const world = await simulate([...pki(), publishing, certificate('api'), certificate('other'), ...more]);
  const recordOf = (name) => JSON.parse(world.get('Secret', name).metadata.annotations[recordNote]);
  return Object.assign(world, {
    recordOf,
    forge: (name, fields) =>
      world.patch('Secret', name, {
        metadata: { annotations: { [recordNote]: JSON.stringify({ ...recordOf(name), ...fields }) } },
      }),
    pem: (name = 'api') => world.files(name)['tls.crt'],
    /** Gives the one that it replaced. */
    renew: async (name = 'api') => [world.pem(name), await world.request(name, 'renew')][0],
    revoked: (pem, trust = 'trust') => /revoked/.test(verifyWithCrl(pem, world.files(trust), world.now)),
    async revokeAll() {
      await world.annotate('api', { 'perennial.dev/revoke': `${world.writes.length} all keyCompromise` });
      return world.condition('api', 'RevokedAll');
    },
    async revokeSerial(serial) {
      await world.patch('Issuer', 'ca', {
        metadata: { annotations: { [`perennial.dev/revoke-serial.${serial}`]: 'now superseded' } },
      });
      return world.get('Issuer', 'ca').metadata.annotations[`perennial.dev/revoke-serial.${serial}`];
    },
  });
}

describe('revoke --all', () => {
  it('revokes what leaked last month, for no further write at each issue', async () => {
    const world = await start();
    const leaked = world.pem();
    expect(await world.writesDuring(() => world.renew())).toEqual([
      'Secret default/api',
      'Certificate default/api status',
    ]);
    await world.advance('31d');
    await world.restart();
    const all = [leaked, await world.renew(), world.pem()];
    expect(await world.revokeAll()).toMatchObject({ status: 'True' });
    expect([...all, world.pem(), world.pem('other')].map((pem) => world.revoked(pem))).toEqual([
      true,
      true,
      true,
      false,
      false,
    ]);
    expect([world.recordOf('api').earlier, await world.restart()]).toEqual([undefined, []]);
    for (const pem of all)
      expect(world.logs.filter(({ message }) => message.startsWith(`Revoked serial=${serialOf(pem)}`))).toHaveLength(1);
  });

  it('reaches one that was overwritten, one of the issuer before, and one from before there were notes', async () => {
    const world = await start(
      secret('own', opensslCA()),
      issuer('own', { ca: { secretName: 'own' }, trustSecretName: 'own-trust' }),
    );
    await world.advance('5s');
    await world.forge('api', { signed: undefined });
    const [unnoted, overwritten] = [await world.renew(), world.pem()];
    await world.overwrite('api', { 'tls.crt': 'garbage' });
    const before = world.pem();
    await world.edit('api', { issuerRef: { name: 'own' } });
    const last = world.pem();
    expect((await world.revokeAll()).status).toBe('True');
    expect([
      ...[unnoted, overwritten, before].map((pem) => world.revoked(pem)),
      world.revoked(last, 'own-trust'),
    ]).toEqual([true, true, true, true]);
  });

  it('is not lost when the certificate is damaged at the same time', async () => {
    const world = await start();
    const leaked = world.pem();
    await world.stop();
    await world.overwrite('api', { 'tls.crt': null });
    await world.revokeAll();
    await world.start();
    expect(world.revoked(leaked)).toBe(true);
  });

  it("does not act on a note that a tenant has written, or copied from another's Secret", async () => {
    const world = await start();
    const [victim, { signed }] = [world.pem('other'), world.recordOf('other')];
    for (const note of [
      signed,
      { ...signed, mac: undefined },
      { ...world.recordOf('api').signed, serial: signed.serial },
    ]) {
      await world.forge('api', { earlier: [note] });
      expect(await world.revokeAll()).toMatchObject({
        status: 'False',
        message: expect.stringMatching(`${signed.serial} was not revoked.*MAC`),
      });
    }
    expect(world.revoked(victim)).toBe(false);
  });

  it('names one whose CA has dropped its key, and revokes the rest', async () => {
    const world = await start();
    const old = world.pem();
    await world.request('root', 'rotate-now');
    const newer = await world.renew();
    expect(await world.revokeAll()).toMatchObject({
      status: 'False',
      message: expect.stringMatching(`${serialOf(old)} was not revoked.*key is gone`),
    });
    expect([world.revoked(old), world.revoked(newer)]).toEqual([false, true]);
  });

  it.each([
    [
      'more than 16',
      async (world) => {
        for (let count = 0; count < 17; count++) await world.renew();
      },
    ],
    ['a deleted Secret', (world) => world.delete('Secret', 'api')],
  ])('admits what it does not know of after %s, until that has expired', async (_, lose) => {
    const world = await start();
    await lose(world);
    expect(world.recordOf('api').earlier?.length ?? 0).toBeLessThanOrEqual(16);
    expect(await world.revokeAll()).toMatchObject({ status: 'False', message: expect.stringContaining('not noted') });
    await world.advance('91d');
    expect((await world.revokeAll()).status).toBe('True');
  });
});

describe('revoke --serial', () => {
  it('revokes one whose Certificate is gone, once, and keeps it on the CRL', async () => {
    const world = await start();
    const pem = world.pem();
    await world.delete('Certificate', 'api');
    expect(await world.revokeSerial(serialOf(pem))).toContain(' => Revoked: ');
    expect([world.revoked(pem), await world.restart()]).toEqual([true, []]);
    await world.advance('100d');
    expect(openssl(['crl', '-noout', '-text'], world.files('trust')['ca.crl']).toLowerCase()).toContain(serialOf(pem));
  });

  it('has one that is still in use replaced', async () => {
    const world = await start();
    const pem = world.pem();
    expect(await world.revokeSerial(serialOf(pem))).toContain('is reissued');
    expect([world.revoked(pem), world.revoked(world.pem())]).toEqual([true, false]);
  });

  it('says so if a key signed it that is gone, or the issuer cannot', async () => {
    const world = await start();
    const pem = world.pem();
    await world.request('root', 'rotate-now');
    expect(await world.revokeSerial(serialOf(pem))).toMatch(/NotRevoked: .*key is gone/);
    expect(await world.revokeSerial('xyz')).toMatch(/NotRevoked: .*hex/);
    await world.apply(annotated(issuer('self', { selfSigned: {} }), { 'perennial.dev/revoke-serial.01': 'now' }));
    expect(world.eventsOf('self').at(-1).reason).toBe('NotRevoked');
  });
});

it('logs every certificate that it has signed, also when events are dropped', async () => {
  const world = await simulate([...pki(), ...Array.from({ length: 230 }, (_, index) => certificate(`leaf-${index}`))]);
  await world.request('root', 'rotate-now');
  const logged = new Set(world.logs.flatMap(({ message }) => /^Signed serial=(\w+)/.exec(message)?.[1] ?? []));
  const stored = world.store.history.flatMap(({ kind, after }) =>
    kind.kind === 'Secret' ? certsOf(decodeFiles(after)['tls.crt']) : [],
  );
  const serials = new Set(stored.map(({ serialNumber }) => serialNumber.toLowerCase()));
  expect([serials.size, [...serials].filter((serial) => !logged.has(serial))]).toEqual([463, []]);
});
