import { describe, expect, it } from 'vitest';
import { hour } from '../../src/api/time.ts';
import {
  annotated,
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
import { caExtensions, endOf, opensslCA, prints, verify } from '../support/x509.ts';

const deep = [
  intermediate('mid', { duration: '20d' }),
  caIssuer('mid', 'mid'),
  certificate('deep', { issuerRef: { name: 'mid' } }),
];
const api = certificate('api', { duration: '10d' });
const own = (spec) => certificate('own', { issuerRef: { name: 'self' }, ...spec });
const step = (world, name = 'root') => world.condition(name, 'Rotating');

function expectMutualTrust(a, b, at) {
  expect(verify(a['tls.crt'], b['ca.crt'], { at })).toBe('OK');
  expect(verify(b['tls.crt'], a['ca.crt'], { at })).toBe('OK');
}

describe('a root', () => {
  it('is staged, promoted and retired, each in one write', async () => {
    const world = await simulate([...pki(), api, ...deep]);
    const first = { root: world.files('root'), api: world.files('api'), deep: world.files('deep') };
    const oldRoot = first.root['tls.crt'];
    const rootWrites = async (action) =>
      (await world.writesDuring(action)).filter((write) => write === 'Secret default/root');

    expect(await rootWrites(() => world.request('root', 'rotate'))).toHaveLength(1);
    const { 'next.crt': newRoot, 'next.key': newKey } = world.files('root');
    expect(world.files('root')).toEqual({
      ...first.root,
      'ca.crt': oldRoot + newRoot,
      'next.crt': newRoot,
      'next.key': newKey,
    });
    expect(world.files('mid')['ca.crt']).toBe(oldRoot + newRoot);
    for (const name of ['api', 'deep'])
      expect(world.files(name)).toEqual({ ...first[name], 'ca.crt': newRoot + oldRoot });
    expect(step(world)).toMatchObject({
      status: 'True',
      reason: 'Staged',
      message: expect.stringContaining('stageFor'),
    });

    expect(await rootWrites(() => world.advance(hour - 1))).toHaveLength(0);
    expect(await rootWrites(() => world.advance(1))).toHaveLength(1);
    const { 'cross.crt': cross, ...promoted } = world.files('root');
    expect(promoted).toEqual({ 'tls.crt': newRoot, 'tls.key': newKey, 'ca.crt': newRoot + oldRoot });
    expect(world.certs('root', 'cross.crt')[0].validTo).toBe(world.certs('root', 'ca.crt')[1].validTo);
    for (const name of ['api', 'deep']) {
      expect(world.files(name)['tls.crt'].endsWith(cross)).toBe(true);
      expectMutualTrust(first.api, world.files(name), world.now);
    }

    expect(await rootWrites(() => world.advance('19d23h'))).toHaveLength(0);
    expect(await rootWrites(() => world.advance('1h'))).toHaveLength(1);
    expect(world.files('deep')['ca.crt']).toBe(newRoot);
    expect(verify(world.files('deep')['tls.crt'], oldRoot, { at: world.now })).toBe('OK');
    expect(step(world).status).toBe('False');
    expect(world.reasons('root')).toEqual(['SecretMissing', 'RotationRequested', 'Promoted', 'Retired']);
    expect(world.condition('root').lastTransitionTime).toBe(
      world.get('Certificate', 'root').metadata.creationTimestamp,
    );
  });

  it('reaches other namespaces through a ClusterIssuer', async () => {
    const issuerRef = { kind: 'ClusterIssuer', name: 'shared' };
    const leaves = ['a/api', 'b/api'].map((key) => certificate(key, { issuerRef }));
    const world = await simulate([
      selfSigned('perennial/self'),
      root('perennial/root'),
      clusterIssuer('shared', { ca: { secretName: 'root' } }),
      ...leaves,
    ]);
    const before = world.files('a/api');
    await world.request('perennial/root', 'rotate');
    await world.advance('1h');
    expect(world.status('b/api').revision).toBe(2);
    expectMutualTrust(before, world.files('b/api'), world.now);
  });

  it('stays Ready while a change of its spec is staged, and drops the staged one if the change is undone', async () => {
    const world = await simulate([...pki({ rotation: { stageFor: '2d' } }), api]);
    const before = world.files('root');
    await world.edit('root', { privateKey: { size: 384 } });
    await world.advance('1d');
    expect([world.condition('root').status, step(world).reason]).toEqual(['True', 'Staged']);
    await world.edit('root', { privateKey: { size: 256 } });
    expect(world.files('root')).toEqual(before);
  });

  it('waits for a laggard, promotes when it catches up, and names it if it never does', async () => {
    const world = await simulate([...pki({ duration: '100d' }), certificate('api', { duration: '100d' })]);
    await world.annotate('api', { 'perennial.dev/paused': 'true' });
    await world.request('root', 'rotate');
    await world.advance('1d');
    expect(step(world).message).toContain('waits for Certificate default/api');
    await world.annotate('api', { 'perennial.dev/paused': null });
    expect(world.status('root').revision).toBe(2);

    await world.annotate('api', { 'perennial.dev/paused': 'true' });
    await world.request('root', 'rotate');
    await world.advance('49d');
    expect(world.status('root').revision).toBe(2);
    await world.advance('1d');
    expect(world.eventsOf('root').at(-1)).toMatchObject({
      type: 'Warning',
      reason: 'Promoted',
      message: expect.stringContaining('default/api'),
    });
  });

  it('waits for any other holder of trust too', async () => {
    const world = await simulate([...pki(), api]);
    const bundle = { group: 'perennial.dev', kind: 'Bundle', name: 'all' };
    let behind = true;
    world.operator.trust.addGate((next, current, { secretKey }) =>
      behind && secretKey === 'default/root' ? [bundle] : [],
    );
    await world.request('root', 'rotate');
    await world.advance('1d');
    expect(step(world).message).toContain('waits for Bundle all');
    behind = false;
    world.operator.trust.changed(bundle);
    await world.settle();
    expect(world.status('root').revision).toBe(2);
  });

  it('stays trusted for a leaf whose Certificate and Secret are gone', async () => {
    const world = await simulate([...pki(), api]);
    await world.apply(certificate('gone', { duration: '300d', deletionPolicy: 'Delete' }));
    const copy = world.files('gone');
    await world.delete('Certificate', 'gone');
    await world.restart();
    await world.request('root', 'rotate-now');
    await world.advance('299d');
    expectMutualTrust(copy, world.files('api'), world.now);
    await world.advance('1d');
    expect(world.certs('api', 'ca.crt')).toHaveLength(1);
  });

  it('with nothing below it stays until it expires', async () => {
    const world = await simulate(pki({ duration: '100d', renewBefore: '1h' }));
    const end = endOf(world.leaf('root'));
    await world.advance('1d');
    await world.request('root', 'rotate-now');
    await world.advanceTo(end - 1);
    expect(world.certs('root', 'ca.crt')).toHaveLength(2);
    await world.advance(1);
    expect([world.certs('root', 'ca.crt').length, world.files('root')['cross.crt']]).toEqual([1, undefined]);
  });

  it('that keeps its key needs no cross certificate and no new leaves', async () => {
    const world = await simulate([...pki({ privateKey: { rotationPolicy: 'Never' } }), api]);
    const before = world.files('api');
    await world.request('root', 'rotate');
    await world.advance('1h');
    expect([world.status('root').revision, world.files('root')['cross.crt'], world.status('api').revision]).toEqual([
      2,
      undefined,
      1,
    ]);
    expect(verify(before['tls.crt'], world.files('root')['tls.crt'], { at: world.now })).toBe('OK');
  });

  it('with a path length gets no cross certificate', async () => {
    const limited = opensslCA({
      subject: '/CN=root',
      extensions: ['basicConstraints=critical,CA:TRUE,pathlen:0', caExtensions[1]],
    });
    const world = await simulate([secret('root', limited), ...pki(), api], { start: Date.now() + hour });
    await world.request('root', 'rotate');
    const staged = world.files('api');
    await world.advance('1h');
    expect([world.status('api').revision, world.files('root')['cross.crt']]).toEqual([2, undefined]);
    expectMutualTrust(staged, world.files('api'), world.now);
  });

  it('that is renamed drops its cross certificate at Retire', async () => {
    const world = await simulate([...pki(), api]);
    const before = world.files('api');
    await world.edit('root', { commonName: 'Renamed' });
    await world.advance('1h');
    expectMutualTrust(before, world.files('api'), world.now);
    await world.advance('10d');
    expect(world.certs('api').map(({ issuer }) => issuer)).toEqual(['CN=Renamed']);
  });

  it('that is made shorter than its leaves does not cut off their copies when it expires', async () => {
    const world = await simulate([...pki(), certificate('api', { duration: '300d' })]);
    const first = world.files('api');
    await world.edit('root', { duration: '60d' });
    const staged = world.files('api');
    await world.advance('150d');
    for (const copy of [first, staged]) expectMutualTrust(copy, world.files('api'), world.now);
  });

  it("overlaps as Linkerd's does: seven at once, in chains of eight", async () => {
    const below = [intermediate('mid', { duration: '8760h' }), caIssuer('mid', 'mid'), deep[2]];
    const world = await simulate([...pki({ duration: '8760h', renewBefore: '7320h' }), ...below]);
    await world.advance('780d12h');
    expect([world.certs('deep', 'ca.crt').length, world.certs('deep').length]).toEqual([7, 8]);
    expect(
      verify(world.files('deep')['tls.crt'], world.certs('deep', 'ca.crt').at(-1).toString(), { at: world.now }),
    ).toBe('OK');
  });

  it('waits when chains are full, until the oldest cross certificate can give way', async () => {
    const world = await simulate([...pki(), api]);
    for (let round = 0; round < 8; round++) await world.request('root', 'rotate-now');
    expect([world.status('root').revision, world.certs('api').length, step(world).reason]).toEqual([8, 8, 'ChainFull']);
    await world.advance('10d');
    expect([world.status('root').revision, world.certs('api').length]).toEqual([9, 8]);
  });

  it('does not wait under perennial.dev/rotation: immediate', async () => {
    const world = await simulate([
      selfSigned(),
      annotated(root(), { 'perennial.dev/rotation': 'immediate' }),
      caIssuer(),
      api,
    ]);
    const before = world.files('api');
    await world.request('root', 'renew');
    expect(world.status('api').revision).toBe(2);
    expectMutualTrust(before, world.files('api'), world.now);
  });

  it('that is compromised leaves every ca.crt at once, with its key, its past and what was staged', async () => {
    const world = await simulate([
      ...pki({ privateKey: { rotationPolicy: 'Never' } }),
      certificate('api', { renewal: { policy: 'Disabled' } }),
      ...deep,
    ]);
    await world.request('root', 'rotate-now');
    await world.request('root', 'rotate');
    const before = world.files('root');
    await world.request('root', 'rotate-compromised');
    const after = world.files('root');
    expect(Object.keys(after).sort()).toEqual(['ca.crt', 'tls.crt', 'tls.key']);
    expect(after['tls.key']).not.toBe(before['tls.key']);
    for (const name of ['root', 'mid', 'api', 'deep']) {
      expect(world.files(name)['ca.crt']).toBe(after['tls.crt']);
      expect(verify(world.files(name)['tls.crt'], before['ca.crt'], { at: world.now })).not.toBe('OK');
    }
    expect(await world.restart()).toEqual([]);
  });

  it('gets its old roots and cross certificates back from the Secrets below', async () => {
    const world = await simulate([...pki(), api]);
    await world.request('root', 'rotate-now');
    const before = world.files('root');
    const writes = await world.writesDuring(() =>
      world.overwrite('root', { 'ca.crt': 'garbage', 'cross.crt': null, 'tls.crt': '' }),
    );
    expect(world.files('root')).toEqual(before);
    expect(writes).not.toContain('Secret default/api');
  });
});

describe('an intermediate', () => {
  it('is replaced at once, and its leaves follow', async () => {
    const world = await simulate([...pki(), ...deep]);
    const before = world.files('deep');
    await world.request('mid', 'rotate');
    expect([world.status('mid').revision, world.status('deep').revision]).toEqual([2, 2]);
    expect(world.files('deep')['ca.crt']).toBe(before['ca.crt']);
  });

  it('that keeps its key and is made shorter does not shorten the chain of a leaf that stays', async () => {
    const world = await simulate([...pki(), ...deep]);
    await world.edit('deep', { renewal: { policy: 'Disabled' } });
    const before = world.files('deep');
    await world.edit('mid', { duration: '1d', privateKey: { rotationPolicy: 'Never' } });
    expect(world.files('deep')).toEqual(before);
  });
});

describe('a self-signed leaf', () => {
  it.each(['Always', 'Never'])(
    'is trusted before it is served, and until it expires (key rotation %s)',
    async (rotationPolicy) => {
      const world = await simulate([selfSigned(), own({ privateKey: { rotationPolicy } })]);
      const first = world.leaf('own');
      await world.advanceTo(world.status('own').renewalTime);
      const staged = world.files('own');
      expect(staged['ca.crt']).toBe(staged['next.crt'] + staged['tls.crt']);
      await world.advance('1h');
      expect(world.files('own')).toEqual({
        'tls.crt': staged['next.crt'],
        'tls.key': staged['next.key'],
        'ca.crt': staged['ca.crt'],
      });
      expectMutualTrust(staged, world.files('own'), world.now);
      await world.advanceTo(endOf(first));
      expect(prints(world.certs('own', 'ca.crt'))).toEqual(prints([world.leaf('own')]));
    },
  );

  it.each([false, true])('gets a new name at once, and keeps the old certificate in ca.crt (isCA %s)', async (isCA) => {
    const world = await simulate([selfSigned(), own({ isCA })]);
    const before = world.files('own');
    await world.edit('own', { dnsNames: ['new.test'] });
    expect(world.leaf('own').subjectAltName).toBe('DNS:new.test');
    expect(world.files('own')['ca.crt']).toBe(world.files('own')['tls.crt'] + before['tls.crt']);
  });
});
