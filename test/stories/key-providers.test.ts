import { describe, expect, it } from 'vitest';
import { day } from '../../src/api/time.ts';
import { forecast } from '../../src/reports/forecast.ts';
import { StoreError } from '../../src/runtime/store.ts';
import { busy, keyIn, keyProvider, KeyService } from '../support/key-service.ts';
import {
  caIssuer,
  certificate,
  decodeFiles,
  intermediate,
  issuer,
  kindOf,
  kinds,
  object,
  pki,
  root,
  secret,
  selfSigned,
  tree,
} from '../support/manifests.ts';
import { refuses } from '../support/refusals.ts';
import { importInto, safe } from '../support/safe.ts';
import { homes, simulate } from '../support/world.ts';
import { verify, verifyFiles, verifyWithCrl } from '../support/x509.ts';

const api = certificate('api', { duration: '10d' });
const published = issuer('ca', { ca: { secretName: 'root' }, trustSecretName: 'trust' });
const inA = [keyProvider('a'), ...pki(keyIn('a')), api];

async function start(manifests, { prepare, ...options } = {}) {
  const services = { a: new KeyService(), b: new KeyService() };
  prepare?.(services);
  return { ...services, world: await simulate(manifests, { settings: { customKeyProviders: services }, ...options }) };
}

const refOf = (world, name = 'root', file = 'key.ref') => JSON.parse(world.files(name)[file]);
const ofProvider = (world, type = 'Ready', name = 'a') => world.condition(name, type, 'KeyProvider');
const holdsKey = (world, name) => JSON.stringify(world.files(name)).includes('PRIVATE KEY');

function expectMutualTrust(a, b, at) {
  expect(verify(a['tls.crt'], b['ca.crt'], { at })).toBe('OK');
  expect(verify(b['tls.crt'], a['ca.crt'], { at })).toBe('OK');
}

describe('a CA whose key is in a provider', () => {
  it.each([{ algorithm: 'ECDSA', size: 384 }, { algorithm: 'RSA' }, { algorithm: 'Ed25519' }])(
    'signs leaves, intermediates and CRLs with $algorithm, and no Secret holds its key',
    async (type) => {
      const below = [
        intermediate('mid', keyIn('a', type)),
        caIssuer('mid', 'mid'),
        certificate('deep', { issuerRef: { name: 'mid' } }),
      ];
      const { world } = await start([keyProvider('a'), ...pki(keyIn('a', type)), published, api, ...below]);
      for (const name of ['root', 'mid']) {
        expect(world.files(name)['tls.key']).toBe('');
        expect(refOf(world, name)).toMatchObject({
          provider: 'a',
          name: expect.stringMatching(/^perennial\.default\.[0-9a-f]{16}$/),
        });
        expect(holdsKey(world, name)).toBe(false);
      }
      expect(verifyFiles(world.files('deep'), world.now)).toBe('OK');
      const first = world.files('api')['tls.crt'];
      await world.request('api', 'renew');
      await world.annotate('api', { 'perennial.dev/revoke': 'all keyCompromise' });
      await world.advance('2s');
      expect(verifyWithCrl(world.files('api')['tls.crt'], world.files('trust'), world.now)).toBe('OK');
      expect(verifyWithCrl(first, world.files('trust'), world.now)).toMatch(/revoked/);
      expect(await world.problems()).toEqual([]);
      expect(await world.restart()).toEqual([]);
      expect(await world.writesDuring(() => world.advance('30m'))).toEqual([]);
    },
  );

  it('takes one call for each certificate', async () => {
    const { world, a } = await start(inA);
    a.calls = [];
    await world.apply(Array.from({ length: 50 }, (_, n) => certificate(`leaf-${n}`)));
    expect(a.calls.map(([what]) => what)).toEqual(Array(50).fill('sign'));
  });

  it('is rotated with a cross certificate and a last CRL, and the old key is reported until it is gone', async () => {
    const { world, a } = await start([...inA, published]);
    const [before, old] = [world.files('api'), refOf(world).name];
    await world.request('root', 'rotate');
    expect([holdsKey(world, 'root'), ofProvider(world, 'KeysUnneeded')]).toEqual([false, undefined]);
    const next = refOf(world, 'root', 'next.ref');
    await world.advance('1h');
    expect(refOf(world)).toEqual(next);
    expectMutualTrust(before, world.files('api'), world.now);
    expect(ofProvider(world, 'KeysUnneeded').message).toContain(`can still sign: ${old}`);
    expect(await world.problems()).toEqual([]);

    a.calls = [];
    await world.downFor('8d');
    expect(verifyWithCrl(before['tls.crt'], world.files('trust'), world.now)).toBe('OK');
    expect(a.calls.filter(([what, name]) => name === old && what !== 'exists')).toEqual([]);
    a.keys.delete(old);
    await world.advance('10m');
    expect(ofProvider(world, 'KeysUnneeded')).toBeUndefined();
    expect(world.get('KeyProvider', 'a').status.keys).toMatchObject([
      { name: next.name, secretName: 'root', inUse: true },
    ]);
  });

  it('is replaced at once when it is compromised, also if its key has been destroyed', async () => {
    const { world, a } = await start([...inA, published]);
    const before = world.files('api');
    a.keys.clear();
    await world.advance('10m');
    await world.request('root', 'rotate-compromised');
    expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
    expect(verify(before['tls.crt'], world.files('trust')['ca.crt'], { at: world.now })).not.toBe('OK');
    expect(world.condition('ca', 'Ready', 'Issuer').status).toBe('True');
    await world.advance('20m');
    expect(await world.problems()).toEqual([]);
  });

  it('is not Ready while it is compromised and can get no successor', async () => {
    const { world, a } = await start(inA);
    const old = world.files('root')['tls.crt'];
    a.stop();
    await world.request('root', 'rotate-compromised');
    for (const time of [0, '1m']) {
      await world.advance(time);
      expect(world.condition('root')).toMatchObject({
        status: 'False',
        reason: 'Compromised',
        message: expect.stringMatching(/still trusted.*remove spec.privateKey.providerRef/),
      });
    }
    await world.edit('root', { privateKey: null });
    expect([world.condition('root').status, world.files('api')['ca.crt'].includes(old)]).toEqual(['True', false]);
  });

  it('is told not to take its compromised root back while it waits for a new key', async () => {
    const deep = certificate('deep', { issuerRef: { name: 'mid' } });
    const { world, a } = await start([
      keyProvider('a'),
      ...pki(),
      intermediate('mid', keyIn('a')),
      caIssuer('mid', 'mid'),
      deep,
    ]);
    a.stop();
    await world.request('root', 'rotate-compromised');
    await world.advance('1h');
    expect(world.condition('mid').status).toBe('False');
    expect(world.condition('mid', 'Anchored', 'Issuer').message).toMatch(
      /compromised, so do not put it back[^]*again\.$/,
    );
    a.start();
    await world.advance('1h');
    expect(verifyFiles(world.files('deep'), world.now)).toBe('OK');
    expect([world.files('deep')['ca.crt'], await world.problems()]).toEqual([world.files('root')['tls.crt'], []]);
  });

  it('notes what it signs again once the key for those notes can be stored, with no restart', async () => {
    let isFull = true;
    const wrap = refuses(
      'create',
      (kind, object) => isFull && object.metadata.name === 'perennial-record-key',
      'exceeded quota',
    );
    const { world } = await start([...inA, published], { wrap });
    expect(world.condition('api').status).toBe('True');
    expect(JSON.stringify(world.eventsOf('ca'))).toContain('perennial-record-key cannot be made');
    isFull = false;
    await world.advance('11m');
    await world.request('api', 'renew');
    const noted = world.files('api')['tls.crt'];
    await world.request('api', 'renew');
    await world.annotate('api', { 'perennial.dev/revoke': 'all keyCompromise' });
    await world.advance('2s');
    expect(verifyWithCrl(noted, world.files('trust'), world.now)).toMatch(/revoked/);
  });

  it('is never reported as unneeded, however slowly its provider answers', async () => {
    const { world, a } = await start(inA);
    const { promise, resolve } = deferred();
    a.before = (what) => (what === 'check' ? promise : undefined);
    await world.stop();
    await world.delete('Secret', 'root');
    const starting = world.start();
    await expect.poll(() => world.get('Secret', 'root')).toBeDefined();
    resolve();
    await starting;
    expect(JSON.stringify([world.logs, world.eventsOf('a')])).not.toContain(refOf(world).name);
  });

  it('stores nothing that it signed while it was being declared compromised', async () => {
    const { world, a } = await start(inA);
    const [old, { promise, resolve }] = [world.files('root')['tls.crt'], deferred()];
    const arrived = deferred();
    a.before = () => ((a.before = undefined), arrived.resolve(), promise);
    const applying = world.apply(certificate('slow'));
    await arrived.promise;
    const replacing = world.request('root', 'rotate-compromised');
    await expect.poll(() => world.files('root')['tls.crt']).not.toBe(old);
    resolve();
    await Promise.all([applying, replacing]);
    expect(world.writes.filter((write) => write === 'Secret default/slow')).toHaveLength(1);
    expect(world.files('slow')['ca.crt']).toBe(world.files('root')['tls.crt']);
  });

  it('is the default of the CAs of a tree, and not of its leaves', async () => {
    const certificates = [
      { name: 'root', isCA: true },
      { name: 'mid', isCA: true, signedBy: 'root' },
      { name: 'api', signedBy: 'mid', dnsNames: ['api.test'] },
    ];
    const { world } = await start([keyProvider('a'), tree('pki', { defaults: keyIn('a'), certificates })]);
    expect(['pki-root', 'pki-mid', 'pki-api'].map((name) => holdsKey(world, name))).toEqual([false, false, true]);
    expect(verifyFiles(world.files('pki-api'), world.now)).toBe('OK');
  });

  it('stands under an offline root, with a request that outlasts an outage', async () => {
    const mid = intermediate('root', { issuerRef: { name: 'safe' }, duration: '365d', ...keyIn('a') });
    const { world, a } = await start([keyProvider('a'), issuer('safe', { offline: {} }), mid, caIssuer(), api], {
      prepare: ({ a }) => a.stop(),
    });
    expect(world.status('root').offline?.request).toBeUndefined();
    a.start();
    await world.advance('2m');
    const { request } = world.status('root').offline;
    expect(holdsKey(world, 'root.perennial-offline')).toBe(false);
    a.stop();
    await world.advance('1h');
    a.start();
    await world.advance('1h');
    expect(world.status('root').offline.request).toBe(request);
    const top = safe('Root', { now: () => world.now });
    await importInto(world, 'root', [top.sign(request), top.cert]);
    expect(verify(world.files('api')['tls.crt'], top.cert, { at: world.now })).toBe('OK');
    expect([holdsKey(world, 'root'), a.keys.size, await world.problems()]).toEqual([false, 1, []]);
  });
});

function deferred() {
  let resolve;
  return { promise: new Promise((done) => (resolve = done)), resolve };
}

describe('moving a key', () => {
  it.each(['root', 'mid'])(
    'of the %s into a provider, to another and back keeps all copies trusting each other',
    async (name) => {
      const below = [intermediate('mid'), caIssuer('mid', 'mid'), certificate('deep', { issuerRef: { name: 'mid' } })];
      const { world } = await start([keyProvider('a'), keyProvider('b'), ...pki(), ...below]);
      const copies = [world.files('deep')];
      for (const to of ['a', 'b', undefined]) {
        await world.edit(name, { privateKey: { providerRef: to ? { name: to } : null } });
        expect(world.condition(name).status).toBe('True');
        copies.push(world.files('deep'));
        await world.advance('1h');
        copies.push(world.files('deep'));
        expect([JSON.parse(world.files(name)['key.ref'] ?? '{}').provider, holdsKey(world, name)]).toEqual([to, !to]);
      }
      for (const copy of copies) expectMutualTrust(copy, copies.at(-1), world.now);
      expect(await world.problems()).toEqual([]);
    },
  );

  it('is called off by taking the edit back', async () => {
    const { world } = await start([keyProvider('a'), ...pki(), api]);
    const before = world.files('root');
    await world.edit('root', keyIn('a'));
    await world.edit('root', { privateKey: null });
    await world.advance('2h');
    expect(world.files('root')).toEqual(before);
    expect(ofProvider(world, 'KeysUnneeded').status).toBe('True');
  });

  it('takes the key out of the formats that held it', async () => {
    const formats = {
      additionalOutputFormats: [{ type: 'CombinedPEM' }],
      keystores: { jks: { create: true, password: 'changeit' } },
    };
    const { world } = await start([keyProvider('a'), ...pki(formats)]);
    await world.edit('root', keyIn('a'));
    expect(world.condition('root').message).toMatch(/keystores.jks would hold the key.*additionalOutputFormats/);
    await world.edit('root', { additionalOutputFormats: null, keystores: null });
    await world.advance('1h');
    expect(Object.keys(world.files('root')).sort()).toEqual(['ca.crt', 'cross.crt', 'key.ref', 'tls.crt', 'tls.key']);
  });

  it.each([
    ['a provider that does not exist', keyIn('c'), /KeyProvider default\/c does not exist/],
    ['rotationPolicy Never', keyIn('a', { rotationPolicy: 'Never' }), /a key cannot move/],
  ])('waits, and changes nothing, with %s', async (_, spec, message) => {
    const { world, a } = await start([keyProvider('a'), ...pki(), api]);
    const before = world.files('root');
    await world.edit('root', spec);
    await world.advance('2h');
    expect([world.files('root'), a.keys.size, world.condition('root').status]).toEqual([before, 0, 'True']);
    expect(world.condition('root', 'Issuing').message).toMatch(message);
    expect(await world.problems()).not.toEqual([]);
  });

  it.each(['a', 'b'])('holds Promote back while the provider %s is down', async (name) => {
    const { world, ...services } = await start([keyProvider('b'), ...inA]);
    const before = world.files('api');
    await world.edit('root', keyIn('b'));
    await world.advance('59m');
    services[name].stop();
    await world.advance('1h');
    expect([refOf(world).provider, world.condition('root', 'Rotating').reason]).toEqual(['a', 'ProviderNotReady']);
    services[name].start();
    await world.advance('2m');
    expect(refOf(world).provider).toBe('b');
    expectMutualTrust(before, world.files('api'), world.now);
  });

  it('gives up a key that is gone for good only with its Secret, and spreads the new root first', async () => {
    const { world, a } = await start([keyProvider('b'), ...inA, published]);
    a.keys.clear();
    await world.edit('root', keyIn('b'));
    await world.advance('61m');
    expect(world.condition('root', 'Rotating').message).toContain('delete Secret root to get a new CA');
    await world.request('root', 'rotate-now');
    expect(refOf(world).provider).toBe('a');
    await world.delete('Secret', 'root');
    const before = world.files('api');
    await world.advance('2h');
    expect(world.files('api')['tls.crt']).not.toBe(before['tls.crt']);
    expectMutualTrust(before, world.files('api'), world.now);
  });

  it('stages another key in the place of one that is gone, once its reference is taken out', async () => {
    const { world, a } = await start(inA);
    await world.request('root', 'rotate');
    a.keys.delete(refOf(world, 'root', 'next.ref').name);
    await world.advance('61m');
    expect(world.condition('root', 'Rotating').message).toContain('take next.ref out of Secret root');
    await world.overwrite('root', { 'next.ref': null });
    await world.advance('61m');
    expect([world.status('root').revision, await world.problems()]).toEqual([2, []]);
  });

  it('replaces an expired root whose key is gone', async () => {
    const { world, a } = await start([keyProvider('a'), ...pki({ duration: '3h', ...keyIn('a') }), api]);
    a.keys.clear();
    await world.advance('4h');
    expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
  });

  it('never puts a key that cannot sign in the place of one that can', async () => {
    const { world, a } = await start([keyProvider('a'), ...pki(), intermediate('mid')]);
    const before = world.files('mid');
    a.before = (what) => (what === 'probe' ? Promise.reject(new Error('Permission denied.')) : undefined);
    await world.edit('mid', keyIn('a'));
    await world.advance('1d');
    expect([world.files('mid'), a.keys.size]).toEqual([before, 1]);
    expect(world.condition('mid', 'Issuing').message).toContain('Permission denied');
  });
});

describe('a provider that', () => {
  it('is down leaves all Ready, has the renewals at risk named, and is spared', async () => {
    const leaves = Array.from({ length: 40 }, (_, n) => certificate(`leaf-${n}`, { duration: '10d' }));
    const { world, a } = await start([...inA, ...leaves]);
    let calls = 0;
    a.before = () => (calls++, Promise.reject(new Error('It is down.')));
    await world.advance('10m');
    expect(world.condition('api').status).toBe('True');
    expect(world.condition('api', 'Renewable').message).toMatch(
      /ends at .*KeyProvider default\/a is not ready: a: It is down/,
    );
    expect(await world.problems()).toEqual(
      expect.arrayContaining([
        'KeyProvider a ServerUnreachable',
        'Issuer ca ProviderNotReady',
        'Certificate api IssuerNotReady',
      ]),
    );
    for (let n = 0; n < 40; n++) await world.request(`leaf-${n}`, 'renew');
    await world.advance('1h');
    expect(calls).toBeLessThan(70);
    expect((await world.restart()).filter((write) => !write.startsWith('KeyProvider'))).toEqual([]);
    a.start();
    await world.advance('2m');
    expect([world.status('leaf-7').revision, await world.problems()]).toEqual([2, []]);
  });

  it('hangs holds up nothing else', async () => {
    const { world, a } = await start([...inA, ...pki({}, 'other')]);
    const { promise, resolve } = deferred();
    a.before = () => promise;
    const applying = world.apply([
      ...Array.from({ length: 80 }, (_, n) => certificate(`leaf-${n}`)),
      certificate('other/api'),
      certificate('own', { issuerRef: { name: 'self' } }),
    ]);
    await expect
      .poll(() => ['other/api', 'own'].map((name) => world.condition(name)?.status))
      .toEqual(['True', 'True']);
    resolve();
    await applying;
  });

  it('throttles is left alone meanwhile, and fails nothing', async () => {
    const { world, a } = await start(inA);
    let [second, inIt, turnedAway] = [0, 0, 0];
    a.before = () => {
      if (Math.floor(world.now / 1000) !== second) [second, inIt] = [Math.floor(world.now / 1000), 0];
      if (++inIt > 40) throw (turnedAway++, busy(1000));
    };
    const writes = await world.writesDuring(async () => {
      await world.apply(Array.from({ length: 200 }, (_, n) => certificate(`leaf-${n}`, { duration: '10d' })));
      await world.advance('6s');
    });
    expect([writes.length, await world.problems()]).toEqual([400, []]);
    expect(turnedAway).toBeLessThanOrEqual(4 * 32);
  });

  it('throttles without end counts as down', async () => {
    const { world, a } = await start(inA);
    a.before = (what) => (what === 'check' ? undefined : Promise.reject(busy()));
    await world.request('api', 'renew');
    await world.advance('1m');
    expect(ofProvider(world)).toMatchObject({ status: 'False', reason: 'RateLimited' });
    a.start();
    await world.advance('2m');
    expect([world.status('api').revision, await world.problems()]).toEqual([2, []]);
  });

  it.each([
    ['garbage', () => Buffer.from('no signature')],
    ['a signature with a bit turned', (signature) => Buffer.from(signature).fill(signature[20] ^ 1, 20, 21)],
    ['no bytes at all', () => 7],
  ])('answers with %s has none of it used', async (_, spoil) => {
    const { world, a } = await start([...inA, published]);
    const before = [world.files('api'), world.files('trust')];
    a.after = (what, answer) => (what === 'check' ? answer : spoil(answer));
    await world.request('api', 'renew');
    await world.advance('5m');
    await world.downFor('2d');
    expect([world.files('api'), world.files('trust')]).toEqual(before);
    expect(ofProvider(world, 'KeysUsable').message).toContain('is not a signature by the key');
  });

  it('has lost a key says so within ten minutes, while its other keys sign', async () => {
    const other = [root('second', keyIn('a')), caIssuer('second', 'second')];
    const { world, a } = await start([...inA, ...other]);
    a.keys.delete(refOf(world).name);
    await world.advance('10m');
    expect(world.condition('api', 'Renewable').message).toContain('delete Secret root to get a new CA');
    await world.apply(certificate('fine', { issuerRef: { name: 'second' } }));
    expect(await world.problems()).toEqual([
      'Certificate api IssuerNotReady',
      'Certificate root ProviderNotReady',
      'Issuer ca ProviderNotReady',
      'KeyProvider a KeyUnusable',
    ]);
  });

  it('names the wrong service for a while forgets no key', async () => {
    const { world } = await start(inA);
    await world.request('root', 'rotate-now');
    const { keys } = world.get('KeyProvider', 'a').status;
    await world.apply(keyProvider('a', 'b'));
    await world.advance('20m');
    expect(await world.problems()).toContain('KeyProvider a KeyUnusable');
    await world.apply(keyProvider('a'));
    expect([world.get('KeyProvider', 'a').status.keys, await world.problems()]).toEqual([keys, []]);
  });

  it('is deleted and declared again costs no key', async () => {
    const { world, a } = await start(inA);
    await world.delete('KeyProvider', 'a');
    expect(world.condition('ca', 'Ready', 'Issuer').message).toContain('KeyProvider default/a does not exist');
    await world.apply(keyProvider('a'));
    expect([a.keys.size, await world.problems()]).toEqual([1, []]);
  });
});

describe('a crash', () => {
  it.each(
    [1, 2, 3, 4, 5, 6].flatMap((n) => [
      [n, 'before'],
      [n, 'after'],
    ]),
  )('at write %i, %s it is stored, neither loses a key nor makes a second', async (n, when) => {
    let left = n;
    const dying =
      (write) =>
      async (...request) => {
        const isOver = --left <= 0;
        if (!isOver || (left === 0 && when === 'after')) {
          const result = await write(...request);
          if (!isOver) return result;
        }
        throw new StoreError('Unavailable', 'The process is dead.');
      };
    const wrap = (store) => ({ ...store, create: dying(store.create), patch: dying(store.patch) });
    const { world, a } = await start(inA, { wrap });
    left = Infinity;
    await world.restart();
    await world.advance('1m');
    expect([[...a.keys.keys()], await world.problems()]).toEqual([[refOf(world).name], []]);
  });

  it('that swallows every answer makes one key, which is reported when it is not wanted any more', async () => {
    const prepare = ({ a }) =>
      (a.after = (what) => (what === 'create' ? Promise.reject(new Error('Timed out.')) : undefined));
    const { world, a } = await start(inA, { prepare });
    for (let n = 0; n < 5; n++) await world.downFor('10m');
    expect([a.count('create') > 5, a.keys.size]).toEqual([true, 1]);
    await world.edit('root', { privateKey: null });
    await world.advance('10m');
    expect(ofProvider(world, 'KeysUnneeded').message).toContain([...a.keys.keys()][0]);
  });

  it('that takes the list of keys with it loses none that is in use', async () => {
    const { world } = await start(inA);
    const before = world.files('a.perennial-keys');
    await world.delete('Secret', 'a.perennial-keys');
    expect(world.files('a.perennial-keys')).toEqual(before);
  });
});

describe('a reference is no right', () => {
  const thief = [keyProvider('thief/a'), caIssuer('thief/ca'), certificate('thief/api')];
  const copyOf = (world, name, change = {}) => secret(`thief/${name}`, { ...world.files(name), ...change });

  it.each([[[]], [[selfSigned('thief/self'), root('thief/root', keyIn('a'))]]])(
    'in a copy of the Secret',
    async (more) => {
      const { world, a } = await start(inA);
      a.calls = [];
      await world.apply(copyOf(world, 'root'), thief, more);
      expect(world.condition('thief/ca', 'Ready', 'Issuer').message).toContain('names a key of the namespace default');
      expect([world.get('Secret', 'thief/api'), a.calls.filter(([, name]) => name)]).toEqual([undefined, []]);
    },
  );

  it("under the name of a key of one's own", async () => {
    const { world } = await start([
      ...inA,
      keyProvider('thief/a'),
      selfSigned('thief/self'),
      root('thief/own', keyIn('a')),
    ]);
    const forged = JSON.stringify({ ...refOf(world), name: refOf(world, 'thief/own').name });
    await world.apply(copyOf(world, 'root', { 'key.ref': forged }), thief);
    await world.advance('1m');
    expect(world.get('Secret', 'thief/api')).toBeUndefined();
    expect(world.condition('thief/own', 'Renewable')).toBeUndefined();
  });

  it('in the list of keys that are yet to be handed out', async () => {
    const { world } = await start(inA);
    const keys = [{ name: refOf(world).name, secretName: 'root', type: 'ECDSA 256', state: 'made' }];
    await world.apply(
      secret('thief/a.perennial-keys', { 'keys.json': JSON.stringify({ keys }) }, { type: 'perennial.dev/keys' }),
    );
    await world.apply(keyProvider('thief/a'), pki(keyIn('a'), 'thief'));
    expect(refOf(world, 'thief/root').name).toMatch(/^perennial\.thief\./);
  });
});

describe('a Secret with a reference', () => {
  it.each([['garbage'], [null]])('gets no new CA when that is overwritten with %s', async (text) => {
    const { world, a } = await start(inA);
    const before = world.files('root');
    await world.overwrite('root', { 'key.ref': text });
    expect([world.condition('root').reason, a.keys.size]).toEqual(['CAKeyUnreadable', 1]);
    await world.overwrite('root', { 'key.ref': before['key.ref'] });
    expect([world.files('root'), await world.problems()]).toEqual([before, []]);
  });

  it('is put back as it was when its certificate is damaged, or it gets a key', async () => {
    const { world } = await start(inA);
    const before = world.files('root');
    await world.overwrite('root', { 'tls.crt': 'garbage', 'tls.key': world.files('api')['tls.key'] });
    expect(world.files('root')).toEqual(before);
  });

  it('is neither published over, nor lost to a deletion that a backup undoes', async () => {
    const { world } = await start(inA);
    const backup = world.files('root');
    await world.apply(secret('copy', backup), issuer('other', { ca: { secretName: 'root' }, trustSecretName: 'copy' }));
    expect(world.condition('other', 'Published', 'Issuer').status).toBe('False');
    await world.delete('Secret', 'root');
    await world.overwrite('root', backup);
    await world.advance('2h');
    expect([world.files('root')['key.ref'], ofProvider(world, 'KeysUnneeded').message]).toEqual([
      backup['key.ref'],
      expect.not.stringContaining(refOf(world).name),
    ]);
    expect(verify(world.files('api')['tls.crt'], backup['tls.crt'], { at: world.now })).toBe('OK');
  });

  it('is foreseen from where it stands, with no provider', async () => {
    const { world } = await start([keyProvider('a'), ...pki({ duration: '90d', ...keyIn('a') }), published, api]);
    const secrets = (await world.all('Secret')).filter((one) => 'tls.crt' in decodeFiles(one));
    const manifests = [keyProvider('a'), ...pki({ duration: '90d', ...keyIn('a') }).slice(0, 2), published, api];
    const objects = [
      ...secrets.map(({ metadata: { name, namespace, labels, annotations }, ...rest }) => ({
        kind: kinds.Secret,
        object: { ...rest, metadata: { name, namespace, labels, annotations } },
      })),
      ...manifests.map((one) => ({ kind: kindOf(one), object: one })),
    ];
    const { problems, events, complete } = await forecast({
      objects,
      homes,
      from: world.now,
      until: world.now + 200 * day,
    });
    expect([problems, complete]).toEqual([[], true]);
    const promoted = events.filter(({ type }) => type === 'promote').map(({ time }) => Date.parse(time) - world.now);
    expect(promoted).toHaveLength(3);
    expect(Math.abs(promoted[0] - 60 * day)).toBeLessThan(day);
  });
});

describe('what cannot be done is refused when it is declared', () => {
  const login = { accessKeyID: 'id', secretAccessKeySecretRef: { name: 'absent' }, endpoint: 'http://127.0.0.1:1' };
  const kms = object('KeyProvider', 'a', { spec: { awsKms: { region: 'us-east-1', ...login } } });

  it.each([
    [keyIn('a', { algorithm: 'Ed25519' }), /Ed25519, but KeyProvider a is AWS KMS.*Use ECDSA or RSA/],
    [keyIn('a', { algorithm: 'RSA', size: 8192 }), /size is 8192.*2048, 3072 and 4096/],
    [{ ...keyIn('a'), signatureAlgorithm: 'ECDSAWithSHA384' }, /signs with SHA256 alone/],
    [{ ...keyIn('a'), isCA: false }, /providerRef is only for a CA/],
  ])('%j', async (spec, message) => {
    const { world } = await start([kms, ...pki(spec)]);
    expect(world.condition('root').message).toMatch(message);
  });
});
