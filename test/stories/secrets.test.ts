import { createPrivateKey } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { StoreError } from '../../src/runtime/store.ts';
import { caIssuer, certificate, intermediate, pki, root, secret, selfSigned } from '../support/manifests.ts';
import { simulate, World } from '../support/world.ts';
import { opensslCA, pemBlocks, verifyFiles } from '../support/x509.ts';

const underIntermediate = [
  ...pki(),
  intermediate('mid'),
  caIssuer('mid', 'mid'),
  certificate('api', { issuerRef: { name: 'mid' } }),
];
const flip = (pem, at) => pem.slice(0, at) + (pem[at] === 'A' ? 'B' : 'A') + pem.slice(at + 1);

describe('repair', () => {
  it.each([
    ['garbage in tls.crt', () => ({ 'tls.crt': 'garbage' }), 'SecretUnreadable'],
    ['half of tls.crt', (files) => ({ 'tls.crt': files['tls.crt'].slice(0, 300) }), 'SecretUnreadable'],
    ['no tls.key', () => ({ 'tls.key': null }), 'SecretUnreadable'],
    [
      'one wrong letter in the secret half of tls.key',
      (files) => ({ 'tls.key': flip(files['tls.key'], 85) }),
      'SecretUnreadable',
    ],
    ["someone else's key", () => ({ 'tls.key': opensslCA()['tls.key'] }), 'KeyMismatch'],
    [
      'one wrong letter in the signature',
      (files) => ({ 'tls.crt': flip(files['tls.crt'], files['tls.crt'].indexOf('-----END') - 20) }),
      'ChainBroken',
    ],
    ['no chain', (files) => ({ 'tls.crt': pemBlocks(files['tls.crt'])[0] }), 'Repaired'],
    ['no ca.crt', () => ({ 'ca.crt': null }), 'Repaired'],
    ["a stranger's root in ca.crt", (files) => ({ 'ca.crt': files['ca.crt'] + opensslCA()['tls.crt'] }), 'Repaired'],
  ])('of a leaf with %s', async (_, damage, reason) => {
    const world = await simulate(underIntermediate);
    const before = world.files('api');
    await world.overwrite('api', damage(before));
    expect(world.reasons('api').at(-1)).toBe(reason);
    expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
    expect(world.leaf('api').checkPrivateKey(createPrivateKey(world.files('api')['tls.key']))).toBe(true);
    if (reason === 'Repaired') expect(world.files('api')).toEqual(before);
    expect(await world.restart()).toEqual([]);
  });

  it('of a deleted Secret goes on counting', async () => {
    const world = await simulate(underIntermediate);
    await world.delete('Secret', 'api');
    expect(world.status('api').revision).toBe(2);
  });

  it('of our label and annotations reissues nothing', async () => {
    const world = await simulate(underIntermediate);
    for (const name of ['root', 'mid', 'api']) {
      const before = world.files(name);
      await world.patch('Secret', name, { metadata: { labels: null, annotations: null } });
      expect(world.get('Secret', name).metadata.labels).toEqual({ 'perennial.dev/managed': 'true' });
      expect(world.files(name)).toEqual(before);
    }
    expect(world.status('api').revision).toBe(1);
  });

  it.each(['root', 'mid'])('of the CA %s keeps its key, and reissues nothing below', async (name) => {
    const world = await simulate(underIntermediate);
    const before = world.files(name);
    await world.overwrite(name, { 'tls.crt': 'garbage', 'ca.crt': null });
    expect(world.files(name)['tls.key']).toBe(before['tls.key']);
    expect(world.condition(name).status).toBe('True');
    expect(world.status('api').revision).toBe(1);
    expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
  });

  it("waits if a CA's key does not read, until it is restored or the Secret is deleted", async () => {
    const world = await simulate(underIntermediate);
    const before = world.files('root');
    await world.overwrite('root', { 'tls.key': 'garbage' });
    expect(world.condition('root')).toMatchObject({
      status: 'False',
      reason: 'CAKeyUnreadable',
      message: expect.stringContaining('backup'),
    });
    expect(world.files('root')).toEqual({ ...before, 'tls.key': 'garbage' });
    expect(world.condition('api').status).toBe('True');
    await world.overwrite('root', { 'tls.key': before['tls.key'] });
    expect(world.status('root').revision).toBe(1);
    await world.delete('Secret', 'root');
    expect(world.files('api')['ca.crt']).toBe(world.files('root')['tls.crt'] + before['tls.crt']);
    expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
  });

  it('leaves a paused Secret alone, and tells the truth about it', async () => {
    const world = await simulate(underIntermediate);
    await world.annotate('api', { 'perennial.dev/paused': 'true' });
    await world.overwrite('api', { 'tls.crt': 'garbage' });
    expect(world.files('api')['tls.crt']).toBe('garbage');
    expect([world.condition('api').reason, world.condition('api', 'Issuing').reason]).toEqual([
      'SecretUnreadable',
      'Paused',
    ]);
    await world.annotate('api', { 'perennial.dev/paused': null });
    expect(world.condition('api').status).toBe('True');
  });
});

describe('whose Secret', () => {
  it('stays with its holder, also when it is deleted, and passes on when the holder goes', async () => {
    const world = await simulate([...pki(), certificate('older', { secretName: 'elsewhere' })]);
    await world.advance('1m');
    await world.apply(certificate('api'));
    await world.edit('older', { secretName: 'api' });
    await world.delete('Secret', 'api');
    expect(world.leaf('api').subjectAltName).toBe('DNS:api.test');
    expect(world.condition('older')).toMatchObject({
      status: 'False',
      reason: 'SecretConflict',
      message: expect.stringContaining('Certificate api'),
    });
    expect(await world.restart()).toEqual([]);
    await world.delete('Certificate', 'api');
    expect(world.leaf('api').subjectAltName).toBe('DNS:older.test');
  });

  it('goes to the older of two, unless that one is invalid', async () => {
    const world = new World();
    await world.apply(
      pki(),
      certificate('z', { secretName: 'one' }),
      certificate('bad', { secretName: 'two', duration: 'long' }),
    );
    await world.advance('1m');
    await world.apply(certificate('a', { secretName: 'one' }), certificate('good', { secretName: 'two' }));
    await world.start();
    expect(['z', 'a', 'bad', 'good'].map((name) => world.condition(name).reason)).toEqual([
      'Valid',
      'SecretConflict',
      'InvalidSpec',
      'Valid',
    ]);
  });

  it.each([false, true])("refuses a Certificate that names its own issuer's Secret (isCA %s)", async (isCA) => {
    const own = opensslCA();
    const world = await simulate([
      secret('own', own),
      caIssuer('ca', 'own'),
      certificate('greedy', { secretName: 'own', isCA }),
      certificate('api'),
    ]);
    expect(world.condition('greedy')).toMatchObject({ status: 'False', reason: 'IssuerCycle' });
    expect(world.files('own')).toEqual(own);
    expect(world.condition('api').status).toBe('True');
  });

  it('refuses a root that is put under its own intermediate, and carries on when that is undone', async () => {
    const world = await simulate(underIntermediate);
    const before = world.files('root');
    await world.edit('root', { issuerRef: { name: 'mid' } });
    await world.restart();
    expect(world.condition('root').reason).toBe('IssuerCycle');
    expect(world.files('root')).toEqual(before);
    await world.edit('root', { issuerRef: { name: 'self' } });
    expect(['root', 'mid'].map((name) => world.condition(name).status)).toEqual(['True', 'True']);
  });

  it('adopts an unclaimed CA byte for byte, and never deletes it', async () => {
    const own = opensslCA({ key: 'RSA' });
    const world = await simulate([
      secret('root', own),
      ...pki({ commonName: 'Own CA', duration: '90d', deletionPolicy: 'Delete' }),
      certificate('api'),
    ]);
    expect(world.files('root')).toEqual({ ...own, 'ca.crt': own['tls.crt'] });
    expect(world.reasons('root')).toEqual(['Adopted']);
    expect(await world.restart()).toEqual([]);
    await world.delete('Certificate', 'root');
    expect(world.files('root')['tls.key']).toBe(own['tls.key']);
  });

  it('keeps the key of an adopted CA whose name differs from the spec', async () => {
    const own = opensslCA();
    const world = await simulate([secret('root', own), ...pki({ commonName: 'Renamed' }), certificate('api')]);
    await world.advance('1d');
    expect(world.leaf('root').subject).toBe('CN=Renamed');
    expect(world.files('root')['tls.key']).toBe(own['tls.key']);
  });

  it.each([
    ['a leaf', certificate('taker', { secretName: 'own' })],
    ['a CA under another issuer', intermediate('taker', { secretName: 'own' })],
    ['a CA with another kind of key', root('taker', { secretName: 'own', privateKey: { algorithm: 'Ed25519' } })],
  ])('does not let %s replace an unclaimed CA', async (_, taker) => {
    const own = opensslCA();
    const world = await simulate([...pki(), secret('own', own), taker]);
    expect(world.condition('taker')).toMatchObject({ status: 'False', reason: 'SecretHoldsCA' });
    expect(world.files('own')).toEqual(own);
  });

  it('does not turn a CA that an Issuer uses into a leaf', async () => {
    const world = await simulate(pki());
    const before = world.files('root');
    await world.edit('root', { isCA: null });
    await world.advance('1d');
    expect(world.condition('root').reason).toBe('SecretHoldsCA');
    expect(world.files('root')).toEqual(before);
  });

  it('backs off from a program that keeps rewriting it, and names that program', async () => {
    const world = await simulate([...pki(), certificate('api')]);
    const writes = await world.writesDuring(async () => {
      for (let round = 0; round < 600; round++) {
        await world.patch('Secret', 'api', {
          metadata: { managedFields: [{ manager: 'rival' }] },
          data: { 'tls.crt': 'eA==' },
        });
        await world.advance('100ms');
      }
    });
    expect(writes.filter((write) => write === 'Secret default/api').length).toBeLessThan(15);
    expect(world.eventsOf('api').at(-1)).toMatchObject({
      type: 'Warning',
      reason: 'SecretContested',
      message: expect.stringContaining('"rival"'),
    });
    await world.advance('2m');
    expect(world.condition('api').status).toBe('True');
  });

  it('fills in an Opaque Secret, and keeps what others put there', async () => {
    const found = secret('api', { password: 'theirs' });
    found.metadata.labels = { team: 'shop' };
    const template = { labels: { a: '1', b: '2' }, annotations: { note: 'x' } };
    const world = await simulate([
      ...pki(),
      found,
      certificate('api', { secretTemplate: template, deletionPolicy: 'Delete' }),
    ]);
    await world.edit('api', { secretTemplate: { labels: { a: null }, annotations: null } });
    const { type, metadata } = world.get('Secret', 'api');
    expect([type, world.files('api').password, metadata.annotations.note, metadata.ownerReferences]).toEqual([
      'Opaque',
      'theirs',
      undefined,
      undefined,
    ]);
    expect(metadata.labels).toEqual({ team: 'shop', b: '2', 'perennial.dev/managed': 'true' });
    expect(world.status('api').revision).toBe(1);
  });

  it.each([
    [{ immutable: true }, 'SecretImmutable'],
    [{ type: 'kubernetes.io/dockerconfigjson' }, 'SecretTypeWrong'],
  ])('says that it cannot fill %j, and does not loop', async (more, reason) => {
    const world = await simulate([...pki(), secret('api', { other: 'x' }, more), certificate('api')]);
    expect(world.condition('api')).toMatchObject({ status: 'False', reason });
    expect(await world.writesDuring(() => world.advance('100d'))).toEqual([]);
    await world.delete('Secret', 'api');
    expect(world.condition('api').status).toBe('True');
  });

  it('follows deletionPolicy as it stands at the time', async () => {
    const world = await simulate([...pki(), certificate('kept', { deletionPolicy: 'Delete' }), certificate('removed')]);
    await world.edit('kept', { deletionPolicy: 'Orphan' });
    await world.edit('removed', { deletionPolicy: 'Delete' });
    for (const name of ['kept', 'removed']) await world.delete('Certificate', name);
    expect([world.get('Secret', 'kept') !== undefined, world.get('Secret', 'removed')]).toEqual([true, undefined]);
  });

  it.each([
    ['all at once', [['Certificate', 'Issuer', 'Secret']]],
    ['Secrets, Certificates, Issuers', [['Secret'], ['Certificate'], ['Issuer']]],
    ['Certificates, Secrets, Issuers', [['Certificate'], ['Secret'], ['Issuer']]],
    ['Issuers, Secrets, Certificates', [['Issuer'], ['Secret'], ['Certificate']]],
  ])('reissues nothing after a restore from backup: %s', async (_, order) => {
    const old = await simulate([...underIntermediate, certificate('own', { deletionPolicy: 'Delete' })]);
    await old.request('root', 'rotate-now');
    const world = await simulate([], { start: old.now });
    for (const batch of order) {
      const objects = (await Promise.all(batch.map((kind) => old.all(kind)))).flat();
      await world.stop();
      await world.apply(
        objects.map(({ metadata: { name, namespace, labels, annotations }, ...rest }) => ({
          ...rest,
          metadata: { name, namespace, labels, annotations },
        })),
      );
      await world.start();
    }
    for (const name of ['root', 'mid', 'api', 'own']) {
      expect(world.files(name)).toEqual(old.files(name));
      expect([world.status(name).revision, world.condition(name).status]).toEqual([2, 'True']);
    }
    expect(world.get('Secret', 'own').metadata.ownerReferences).toMatchObject([
      { uid: world.get('Certificate', 'own').metadata.uid },
    ]);
  });

  it('tries once in a terminating namespace', async () => {
    let tries = 0;
    const refuse = () => (tries++, Promise.reject(new StoreError('NamespaceTerminating', 'being terminated')));
    const wrap = (store) => ({
      ...store,
      create: (kind, object) => (kind.kind === 'Secret' ? refuse() : store.create(kind, object)),
    });
    const world = await simulate([selfSigned('ca'), certificate('api')], { wrap });
    await world.advance('1d');
    expect([tries, world.condition('api').reason, world.logs]).toMatchObject([
      1,
      'NamespaceTerminating',
      [{ message: expect.stringMatching(/^Signed/) }],
    ]);
  });
});
