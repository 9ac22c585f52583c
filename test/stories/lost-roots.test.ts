import { rootCertificates } from 'node:tls';
import { describe, expect, it } from 'vitest';
import {
  annotated,
  bundle,
  caIssuer,
  certificate,
  clusterIssuer,
  intermediate,
  namespace,
  pki,
  root,
  secret,
  selfSigned,
  theirs,
} from '../support/manifests.ts';
import { refuses } from '../support/refusals.ts';
import { simulate } from '../support/world.ts';
import { opensslCA, pemBlocks, prints, verify } from '../support/x509.ts';

const api = certificate('api', { duration: '10d' });
const deep = [
  intermediate('mid', { duration: '20d' }),
  caIssuer('mid', 'mid'),
  certificate('deep', { issuerRef: { name: 'mid' }, duration: '5d' }),
];
const trusts = (world, receiver, sender) => verify(sender['tls.crt'], receiver['ca.crt'], { at: world.now }) === 'OK';
const rootsOf = (world, key) => prints(world.certs(key, 'ca.crt')).sort();
const pairOf = ({ 'tls.crt': crt, 'tls.key': key }) => ({ 'tls.crt': crt, 'tls.key': key });
const signerIs = (world, key, ca) => verify(world.files(key)['tls.crt'], ca['tls.crt'], { at: world.now }) === 'OK';

/** With the operator running, and while it is down. */
const either = [
  ['up', (_, accident) => accident()],
  ['down', async (world, accident) => (await world.stop(), await accident(), await world.start())],
];

describe.each(either)("a root's Secret, while the operator is %s", (_, during) => {
  it.each([
    ['ours', (manifest) => manifest],
    [
      "cert-manager's",
      (manifest) =>
        manifest.metadata.name === 'root'
          ? theirs({
              ...manifest,
              spec: {
                ...manifest.spec,
                privateKey: { algorithm: 'ECDSA' },
                issuerRef: { name: 'self', group: 'perennial.dev' },
              },
            })
          : manifest,
    ],
  ])('is deleted (%s): the new root spreads first, and the old one stays for what it signed', async (_, group) => {
    const world = await simulate([...pki().map(group), api, ...deep], { certManager: {} });
    const old = { root: world.files('root'), api: world.files('api'), deep: world.files('deep') };
    await during(world, () => world.delete('Secret', 'root'));
    for (const key of ['root', 'api', 'mid', 'deep']) expect(world.certs(key, 'ca.crt')).toHaveLength(2);
    for (const key of ['api', 'deep']) expect(world.files(key)['tls.crt']).toBe(old[key]['tls.crt']);
    const { message } = world.condition('root', 'Rotating', world.certificateKind('root'));
    expect(message).toMatch(
      /still trusted, until \S+\. .*kubectl patch secret root .*perennial rotate root -n default --compromised/,
    );
    expect(world.eventsOf('root').at(-1)).toMatchObject({ type: 'Warning', reason: 'RootReplaced', message });
    const loaded = world.files('api');

    await world.advance('1h');
    for (const key of ['api', 'deep']) {
      expect(signerIs(world, key, world.files('root'))).toBe(true);
      expect([trusts(world, world.files(key), old.api), trusts(world, loaded, world.files(key))]).toEqual([true, true]);
    }
    await world.advance('19d');
    expect(world.certs('api', 'ca.crt')).toHaveLength(2);
    await world.advance('1d');
    for (const key of ['root', 'api', 'deep']) expect(world.certs(key, 'ca.crt')).toHaveLength(1);
    expect(world.condition('root', 'Rotating', world.certificateKind('root')).reason).toBe('Idle');
  });

  it.each([
    ['whole', '1m'],
    ['whole', '2h'],
    ['whole', '30d'],
    ['as a pair', '2h'],
  ])('is deleted, and restored %s after %s: the restored root signs again', async (how, later) => {
    const world = await simulate([...pki(), api, ...deep]);
    const [backup, files] = [world.get('Secret', 'root'), world.files('root')];
    await world.delete('Secret', 'root');
    await world.advance(later);
    const [between, revision] = [world.files('api'), world.status('api').revision];
    await during(world, () => (how === 'whole' ? world.replace(backup) : world.overwrite('root', pairOf(files))));
    expect(world.status('api').revision).toBe(revision);
    await world.advance('1h');
    expect(world.files('root')['tls.key']).toBe(files['tls.key']);
    for (const key of ['api', 'deep'])
      expect([signerIs(world, key, files), trusts(world, world.files(key), between)]).toEqual([true, true]);
    expect(await world.restart()).toEqual([]);
    if (later === '30d') return;
    expect(world.condition('root', 'Rotating').reason).toBe('RootRestored');
    await world.advance('21d');
    expect(world.files('api')['ca.crt']).toBe(files['tls.crt']);
  });

  it('is restored to before a rotation: the newer root stays trusted, and the old request is not repeated', async () => {
    const world = await simulate([...pki(), api]);
    const backup = world.get('Secret', 'root');
    await world.request('root', 'rotate-now');
    await world.advance('11d');
    const copy = world.files('api');
    await during(world, () => world.replace(backup));
    await world.advance('3h');
    expect(world.get('Secret', 'root').data['tls.key']).toBe(backup.data['tls.key']);
    expect(trusts(world, world.files('api'), copy)).toBe(true);
  });

  it.each([
    ['its pair', ['tls.crt', 'tls.key']],
    ['its key', ['tls.key']],
  ])('is replaced by %s after Promote: the old root and the cross certificate come back', async (_, kept) => {
    const world = await simulate([...pki(), api, ...deep]);
    const old = world.files('api');
    await world.request('root', 'rotate-now');
    const before = ['root', 'api', 'deep'].map(world.files);
    const part = Object.fromEntries(kept.map((file) => [file, before[0][file]]));
    const writes = await world.writesDuring(() => during(world, () => world.replace(secret('root', part))));
    expect(['root', 'api', 'deep'].map(world.files)).toEqual(before);
    expect(writes.filter((write) => /^Secret .*(api|deep|mid)/.test(write))).toEqual([]);
    expect([trusts(world, old, world.files('api')), trusts(world, world.files('api'), old)]).toEqual([true, true]);
  });

  it.each(['the backup', 'its pair'])(
    'gets a compromised key back from %s: that signs nothing, and the good root stays',
    async (how) => {
      const world = await simulate([...pki(), api, ...deep]);
      const [backup, bad] = [world.get('Secret', 'root'), world.files('root')];
      await world.request('root', 'rotate-compromised');
      const good = world.files('api');
      await during(world, () =>
        how === 'its pair' ? world.replace(secret('root', pairOf(bad))) : world.replace(backup),
      );
      await world.advance('2h');
      expect(world.files('root')['tls.key']).not.toBe(bad['tls.key']);
      expect(world.reasons('root')).toContain('KeyCompromised');
      for (const key of ['root', 'api', 'deep']) {
        expect(world.files(key)['ca.crt']).not.toContain(bad['tls.crt']);
        expect(trusts(world, world.files(key), good)).toBe(true);
      }
    },
  );
});

describe('a root that is gone', () => {
  it('is named by a Secret beside it, if its issuer has lost its annotations too', async () => {
    const world = await simulate([...pki(), api]);
    await world.request('root', 'rotate-now');
    const before = ['root', 'api'].map(world.files);
    await world.stop();
    await world.replace(caIssuer());
    await world.replace(secret('root', pairOf(before[0])));
    await world.start();
    expect(['root', 'api'].map(world.files)).toEqual(before);
  });

  it('is distrusted at once by --compromised, even if that is asked before the operator has seen the deletion', async () => {
    for (const [, during] of either) {
      const world = await simulate([...pki(), api, ...deep]);
      await during(
        world,
        async () => (await world.delete('Secret', 'root'), await world.request('root', 'rotate-compromised')),
      );
      for (const key of ['root', 'api', 'deep'])
        expect(world.files(key)['ca.crt']).toBe(world.files('root')['tls.crt']);
    }
  });

  it('is distrusted also where a policy denies the reissue', async () => {
    const world = await simulate([...pki(), api, ...deep]);
    const bad = world.files('root')['tls.crt'];
    await world.patch('Issuer', 'ca', { spec: { policy: { dnsNames: ['other.test'] } } });
    await world.request('root', 'rotate-compromised');
    for (const key of ['api', 'mid', 'deep']) expect(world.files(key)['ca.crt']).not.toContain(bad);
    for (const key of ['api', 'mid'])
      expect(world.condition(key)).toMatchObject({ status: 'False', reason: 'PolicyDenied' });
  });

  it('with every witness is warned of in each Certificate that it cuts off', async () => {
    const world = await simulate([...pki(), api]);
    for (const [kind, name] of [
      ['Certificate', 'api'],
      ['Issuer', 'ca'],
      ['Secret', 'root'],
    ])
      await world.delete(kind, name);
    await world.apply(caIssuer());
    await world.apply(api);
    expect(world.eventsOf('api').at(-1)).toMatchObject({
      type: 'Warning',
      message: expect.stringContaining('no longer trusted'),
    });
  });

  it("with its key, under someone else's, is replaced in stages", async () => {
    const world = await simulate([...pki(), api]);
    const before = world.files('api');
    await world.overwrite('root', { 'tls.key': opensslCA()['tls.key'] });
    expect([world.files('api')['tls.crt'], world.certs('api', 'ca.crt').length]).toEqual([before['tls.crt'], 2]);
    expect(world.condition('root', 'Rotating').reason).toBe('RootReplaced');
  });

  it('is not distrusted by a --compromised of long ago', async () => {
    const world = await simulate([...pki(), api]);
    await world.request('root', 'rotate-compromised');
    await world.delete('Secret', 'root');
    expect(world.certs('api', 'ca.crt')).toHaveLength(2);
  });

  it("is never taken from a tenant's word", async () => {
    const tenant = certificate('shop/api', { issuerRef: { kind: 'ClusterIssuer', name: 'shared' } });
    const shared = clusterIssuer('shared', { ca: { secretName: 'root' } });
    const world = await simulate([selfSigned('perennial/self'), root('perennial/root'), shared, tenant]);
    await world.request('perennial/root', 'rotate-now');
    const before = world.files('perennial/root');
    await world.stop();
    await world.overwrite('shop/api', { 'ca.crt': opensslCA()['tls.crt'] + world.files('shop/api')['ca.crt'] });
    await world.replace(secret('perennial/root', pairOf(before)));
    await world.start();
    expect(world.files('perennial/root')).toEqual(before);
    expect(rootsOf(world, 'shop/api')).toEqual(rootsOf(world, 'perennial/root'));
  });

  it('stays in the Secrets below while its Certificate is paused', async () => {
    const world = await simulate([...pki(), api]);
    await world.request('root', 'rotate-now');
    await world.annotate('root', { 'perennial.dev/paused': 'true' });
    const old = world.files('api');
    await world.replace(secret('root', pairOf(world.files('root'))));
    await world.request('api', 'renew');
    expect([world.status('api').revision, world.certs('api').length]).toEqual([3, 2]);
    expect(world.files('api')['ca.crt']).toBe(old['ca.crt']);
  });
});

describe("an intermediate's Secret", () => {
  it.each(['restored', 'stripped'])(
    'that is %s costs its leaves no root, and makes no other their root',
    async (how) => {
      const world = await simulate([...pki(), ...deep]);
      const backup = world.get('Secret', 'mid');
      await world.request('root', 'rotate-now');
      const roots = world.files('deep')['ca.crt'];
      await world.replace(how === 'restored' ? backup : secret('mid', pairOf(world.files('mid'))));
      const versions = world.store.history.filter(({ after }) => after?.data && after.metadata.name === 'deep');
      expect(Buffer.from(versions.at(-1).after.data['ca.crt'], 'base64').toString()).toBe(roots);
      expect([world.condition('mid').status, signerIs(world, 'deep', world.files('root'))]).toEqual(['True', true]);
    },
  );
});

describe.each(['api', 'mid'])('a revoked certificate (%s)', (name) => {
  it.each(['over the new one', 'with no annotations'])('that is put back %s gets a new key', async (how) => {
    const world = await simulate([...pki(), api, ...deep]);
    await world.edit(name, { privateKey: { rotationPolicy: 'Never' } });
    const revoked = pairOf(world.files(name));
    await world.request(name, 'revoke');
    await (how === 'over the new one' ? world.overwrite(name, revoked) : world.replace(secret(name, revoked)));
    expect(world.files(name)['tls.key']).not.toBe(revoked['tls.key']);
    expect(world.reasons(name)).toContain('KeyCompromised');
    expect(world.files('deep')['tls.crt']).not.toContain(revoked['tls.crt']);
  });
});

describe('a copy', () => {
  it.each(['with', 'without'])(
    "of a root's Secret, %s its metadata, keeps the old root for the leaves that it signed",
    async (metadata) => {
      const world = await simulate([...pki(), api]);
      const mirror = () => {
        const found = world.get('Secret', 'root');
        return world.replace({
          ...found,
          metadata: { ...(metadata === 'with' && found.metadata), name: 'root', namespace: 'lab' },
        });
      };
      await mirror();
      await world.apply(caIssuer('lab/ca'), certificate('lab/long', { duration: '300d' }));
      await mirror();
      const copy = world.files('lab/long');
      await world.request('root', 'rotate-now');
      await mirror();
      await world.advance('299d');
      await mirror();
      for (const key of ['api', 'lab/long']) expect(trusts(world, world.files(key), copy)).toBe(true);
      await world.advance('2d');
      await mirror();
      for (const key of ['api', 'lab/long']) expect(world.certs(key, 'ca.crt')).toHaveLength(1);
    },
  );

  it('that is never updated keeps the old root until that expires', async () => {
    const world = await simulate([...pki(), api]);
    await world.replace({ ...world.get('Secret', 'root'), metadata: { name: 'root', namespace: 'lab' } });
    await world.apply(caIssuer('lab/ca'), certificate('lab/stale', { duration: '10d' }));
    await world.request('root', 'rotate-now');
    await world.advance('40d');
    expect(trusts(world, world.files('api'), world.files('lab/stale'))).toBe(true);
  });

  it("of an Issuer does not trust the original's roots under another CA", async () => {
    const world = await simulate([...pki(), api, selfSigned('lab/self'), root('lab/root')]);
    await world.apply(
      annotated(caIssuer('lab/ca'), world.get('Issuer', 'ca').metadata.annotations),
      certificate('lab/api'),
    );
    expect(world.files('lab/api')['ca.crt']).toBe(world.files('lab/root')['tls.crt']);
  });
});

describe('what users bring', () => {
  const publicRoots = rootCertificates.join('\n') + '\n';
  const withPublic = (ca) => ({ ...ca, 'ca.crt': ca['tls.crt'] + publicRoots });
  const largestNote = (world) =>
    Math.max(
      ...world.store.history.flatMap(({ after }) =>
        Object.values(after?.metadata.annotations ?? {}).map(({ length }) => length),
      ),
    );

  it('grows no record: a CA beside the public roots is replaced, and its leaves renew', async () => {
    const [first, second] = [opensslCA(), opensslCA()];
    const world = await simulate([secret('root', withPublic(first)), caIssuer(), api], { start: Date.now() + 1000 });
    const old = world.files('api');
    await world.overwrite('root', withPublic(second));
    await world.advance('8d');
    expect([signerIs(world, 'api', second), trusts(world, world.files('api'), old)]).toEqual([true, true]);
    expect(world.certs('api', 'ca.crt').length).toBeGreaterThan(100);
    expect(largestNote(world)).toBeLessThan(4000);
  });

  it('nor when that CA is adopted and rotated, and its ca.crt is then lost', async () => {
    const world = await simulate([secret('root', withPublic(opensslCA({ subject: '/CN=root' }))), ...pki(), api], {
      start: Date.now() + 1000,
    });
    await world.request('root', 'rotate-now');
    const before = rootsOf(world, 'root');
    await world.overwrite('root', { 'ca.crt': 'garbage' });
    expect([rootsOf(world, 'root'), rootsOf(world, 'api')]).toEqual([before, before]);
    expect([before.length > 100, largestNote(world) < 4000]).toEqual([true, true]);
    await world.overwrite('root', { 'ca.crt': pemBlocks(world.files('root')['ca.crt']).slice(0, 2).join('') });
    expect(world.certs('api', 'ca.crt')).toHaveLength(2);
  });

  it('nor when a CA is replaced a hundred times', async () => {
    const world = await simulate([...pki(), api]);
    const first = world.files('api');
    for (let count = 0; count < 100; count++) {
      await world.apply(root(`root-${count}`));
      await world.patch('Issuer', 'ca', { spec: { ca: { secretName: `root-${count}` } } });
    }
    await world.restart();
    await world.advance('2h');
    expect([world.certs('api', 'ca.crt').length, trusts(world, world.files('api'), first)]).toEqual([101, true]);
    expect(largestNote(world)).toBeLessThan(48 * 1024);
  });

  it("stays in a Bundle while the CA's Secret is missing", async () => {
    const trust = bundle('trust', [{ issuerRef: { name: 'ca' } }]);
    const brought = secret('perennial/root', withPublic(opensslCA()));
    const world = await simulate([namespace('shop'), brought, caIssuer('perennial/ca'), trust], {
      start: Date.now() + 1000,
    });
    const before = world.get('ConfigMap', 'shop/trust');
    await world.delete('Secret', 'perennial/root');
    await world.restart();
    expect(world.get('ConfigMap', 'shop/trust')).toBe(before);
  });
});

it('renews while an issuer may not be annotated, and says so', async () => {
  let refused = false;
  const wrap = refuses('patch', (kind, ref, patch, part) => refused && kind.kind === 'Issuer' && !part, 'denied');
  const world = await simulate([...pki(), api], { wrap });
  refused = true;
  await world.request('root', 'rotate-now');
  await world.advance('8d');
  expect(world.status('api').revision).toBe(3);
  expect(world.condition('ca', 'Recorded', 'Issuer')).toMatchObject({
    status: 'False',
    message: expect.stringContaining('perennial.dev/roots'),
  });
  refused = false;
  await world.advance('1h');
  expect(world.condition('ca', 'Recorded', 'Issuer')).toBeUndefined();
});
