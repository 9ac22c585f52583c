import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { describe, expect, it } from 'vitest';
import { StoreError } from '../../src/runtime/store.ts';
import { keytoolEntries, mounted, opensslContents } from '../support/keystores.ts';
import {
  annotated,
  bundle,
  certificate,
  clusterIssuer,
  configMap,
  namespace,
  pki,
  secret,
} from '../support/manifests.ts';
import { refuses } from '../support/refusals.ts';
import { simulate } from '../support/world.ts';
import { certsOf, opensslCA, prints } from '../support/x509.ts';

const [one, two, three] = ['One', 'Two', 'Three'].map((name) => opensslCA({ subject: `/CN=${name}` }));
const inLine = { inLine: one['tls.crt'] };
const start = (objects, options) =>
  simulate(
    [
      namespace('perennial'),
      namespace('shop', { team: 'shop' }),
      namespace('lab'),
      ...pki({}, 'perennial'),
      ...objects,
    ],
    options,
  );
const pemIn = (world, where = 'shop') => world.get('ConfigMap', `${where}/trust`)?.data['ca.pem'];
const names = (pem) =>
  certsOf(pem)
    .map(({ subject }) => subject.replace('CN=', ''))
    .sort();
const ready = (world) => world.condition('trust', 'Ready', 'Bundle');
const labelled = (manifest, labels) => ({ ...manifest, metadata: { ...manifest.metadata, labels } });
const holders = async (world, kind = 'ConfigMap') =>
  (await world.all(kind)).flatMap(({ metadata }) => (metadata.name === 'trust' ? [metadata.namespace] : []));

describe('the sources', () => {
  const sources = [
    { issuerRef: { name: 'ca', kind: 'Issuer' } },
    { secret: { name: 'pair', includeAllKeys: true } },
    { configMap: { selector: { matchLabels: { trust: 'yes' } }, key: 'root.pem' } },
    { inLine: `A comment\n${one['tls.key']}${one['tls.crt']}${two['tls.crt']}` },
  ];
  const objects = [
    secret('perennial/pair', two),
    labelled(configMap('perennial/partner', { 'root.pem': three['tls.crt'] }), { trust: 'yes' }),
  ];

  it('are joined without repeats or keys, in an order that is not theirs', async () => {
    const world = await start([...objects, bundle('trust', sources)]);
    const pem = pemIn(world);
    expect(names(pem)).toEqual(['One', 'Three', 'Two', 'root']);
    expect(pem).toMatch(/^(-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\n)+$/);
    expect(await world.writesDuring(() => world.apply(bundle('trust', sources.toReversed())))).toEqual([
      'Bundle trust status',
    ]);
    expect([await world.restart(), await world.writesDuring(() => world.advance('1h'))]).toEqual([[], []]);
  });

  it('are followed as they change', async () => {
    const world = await start([...objects, bundle('trust', sources.slice(1, 3))]);
    await world.overwrite('perennial/pair', { 'tls.crt': one['tls.crt'] });
    expect(names(pemIn(world))).toEqual(['One', 'Three']);
    await world.apply(labelled(configMap('perennial/another', { 'root.pem': two['tls.crt'] }), { trust: 'yes' }));
    await world.delete('ConfigMap', 'perennial/partner');
    expect(names(pemIn(world))).toEqual(['One', 'Two']);
  });

  it('can be the public roots, of which the cache keeps no copy', async () => {
    const world = await start([
      bundle('trust', [{ useDefaultCAs: true }], { configMap: { key: 'ca.pem' }, secret: { key: 'ca.crt' } }),
    ]);
    expect(prints(certsOf(pemIn(world))).sort()).toEqual(
      [...new Set(prints(certsOf(rootCertificates.join('\n'))))].sort(),
    );
    const { configMaps, secrets } = world.operator.cluster;
    expect(JSON.stringify([configMaps.get('shop/trust'), secrets.cached('shop/trust')]).length).toBeLessThan(
      pemIn(world).length / 5,
    );
  });

  it.each([
    [
      'is deleted',
      (world) => world.delete('ConfigMap', 'perennial/partner'),
      'ConfigMap perennial/partner does not exist',
    ],
    ['loses its key', (world) => world.apply(configMap('perennial/partner', { other: 'x' })), 'has no key "root.pem"'],
    [
      'holds a key alone',
      (world) => world.apply(configMap('perennial/partner', { 'root.pem': one['tls.key'] })),
      'holds no certificate',
    ],
    [
      'is cut short',
      (world) =>
        world.apply(configMap('perennial/partner', { 'root.pem': two['tls.crt'] + one['tls.crt'].slice(0, 200) })),
      'does not read',
    ],
  ])('keep the last good target when one %s, also for new namespaces after a restart', async (_, damage, words) => {
    const world = await start([
      ...objects,
      bundle('trust', [inLine, { configMap: { name: 'partner', key: 'root.pem' } }]),
    ]);
    const pem = pemIn(world);
    await damage(world);
    expect(ready(world)).toMatchObject({
      status: 'False',
      reason: 'SourceBroken',
      message: expect.stringMatching(`spec.sources\\[1\\].configMap: .*${words}`),
    });
    await world.stop();
    await world.patch('ConfigMap', 'lab/trust', { data: { 'ca.pem': two['tls.crt'] } });
    await world.start();
    await world.apply(namespace('new'));
    expect(['shop', 'lab', 'new'].map((where) => pemIn(world, where))).toEqual([pem, pem, pem]);
    await world.apply(configMap('perennial/partner', { 'root.pem': two['tls.crt'] }));
    expect([ready(world).status, names(pemIn(world))]).toEqual(['True', ['One', 'Two']]);
  });

  it.each([
    [{ issuerRef: { name: 'absent' } }, 'ClusterIssuer absent does not exist'],
    [{ issuerRef: { name: 'self' } }, 'Issuer perennial/self has no roots to tell'],
    [{ useDefaultCAs: false }, 'hold no certificate'],
    [{ secret: { name: 'pair' } }, 'spec.sources[0].secret needs either key'],
    [{ ...inLine, useDefaultCAs: true }, 'must have exactly one of'],
  ])('write nothing for %j', async (source, words) => {
    const world = await start([bundle('trust', [source])]);
    expect([ready(world).message, await holders(world)]).toEqual([expect.stringContaining(words), []]);
  });
});

describe('the targets', () => {
  it('follow the selector, new namespaces and damage, and go with the Bundle', async () => {
    const namespaceSelector = { matchExpressions: [{ key: 'team', operator: 'In', values: ['shop', 'web'] }] };
    const world = await start([
      bundle('trust', [inLine], { configMap: { key: 'ca.pem' }, secret: { key: 'ca.crt' }, namespaceSelector }),
    ]);
    await world.apply(namespace('web', { team: 'web' }));
    expect(await holders(world)).toEqual(['shop', 'web']);
    await world.patch('Namespace', 'shop', { metadata: { labels: null } });
    expect([await holders(world), await holders(world, 'Secret')]).toEqual([['web'], ['web']]);
    await world.patch('ConfigMap', 'web/trust', {
      data: { 'ca.pem': 'damaged', theirs: 'kept' },
      metadata: { labels: null },
    });
    await world.delete('Secret', 'web/trust');
    expect([world.get('ConfigMap', 'web/trust').data, world.files('web/trust')]).toEqual([
      { 'ca.pem': one['tls.crt'], theirs: 'kept' },
      { 'ca.crt': one['tls.crt'] },
    ]);
    await world.delete('Bundle', 'trust');
    expect([await holders(world), await holders(world, 'Secret')]).toEqual([[], []]);
  });

  it('lose only what was ours, when the spec changes or one was there before', async () => {
    const metadata = { labels: { mine: 'yes' } };
    const world = await start([
      configMap('shop/trust', { theirs: 'kept' }),
      bundle('trust', [inLine], {
        configMap: { key: 'old.pem', metadata },
        additionalFormats: { jks: { key: 'old.jks' } },
      }),
    ]);
    await world.apply(bundle('trust', [inLine]));
    expect(world.get('ConfigMap', 'shop/trust')).toMatchObject({ data: { theirs: 'kept', 'ca.pem': one['tls.crt'] } });
    expect(JSON.stringify(world.get('ConfigMap', 'shop/trust'))).not.toMatch(/old\.|mine/);
    await world.apply(bundle('trust', [inLine], { secret: { key: 'ca.crt' } }));
    expect([await holders(world), world.get('ConfigMap', 'shop/trust').data]).toEqual([['shop'], { theirs: 'kept' }]);
  });

  it.each([
    ["a Certificate's Secret", [...pki({}, 'shop'), certificate('shop/trust')], 'SecretConflict'],
    ['a Secret with a key', [secret('shop/trust', one)], 'SecretHoldsKey'],
    ['an immutable Secret', [secret('shop/trust', { 'ca.crt': 'x' }, { immutable: true })], 'SecretImmutable'],
  ])('are not written over %s, and the other namespaces go on', async (_, objects, reason) => {
    const world = await start(objects);
    const before = world.get('Secret', 'shop/trust');
    await world.apply(bundle('trust', [inLine], { secret: { key: 'ca.crt' } }));
    expect([ready(world).reason, world.get('Secret', 'shop/trust'), world.files('lab/trust')['ca.crt']]).toEqual([
      reason,
      before,
      one['tls.crt'],
    ]);
  });

  it('cannot be taken by a Certificate', async () => {
    const world = await start([bundle('trust', [inLine], { secret: { key: 'ca.crt' } })]);
    await world.apply(pki({}, 'shop'), certificate('shop/trust'));
    expect(world.condition('shop/trust').message).toContain('belongs to Bundle trust');
  });

  it.each([
    [{ pkcs12: { key: 'store' } }, ''],
    [{ pkcs12: { key: 'store', password: 'secret', profile: 'Modern2023' } }, 'secret'],
    [{ jks: { key: 'store' } }, 'changeit'],
  ])('have a truststore for %j, with the same bytes after a restart', async (additionalFormats, password) => {
    const world = await start([
      bundle('trust', [inLine, { inLine: two['tls.crt'] }], {
        configMap: { key: 'ca.pem' },
        secret: { key: 'ca.pem' },
        additionalFormats,
      }),
    ]);
    const file = join(mounted(world.get('ConfigMap', 'shop/trust')), 'store');
    const entries = await keytoolEntries(file, password);
    expect(entries.map(({ type, certs }) => `${type} ${certs}`).sort()).toEqual(
      prints(certsOf(pemIn(world)))
        .map((print) => `trustedCertEntry ${print}`)
        .sort(),
    );
    if (additionalFormats.pkcs12) expect(names((await opensslContents(file, password)).pem)).toEqual(['One', 'Two']);
    expect(world.get('Secret', 'lab/trust').data.store).toBe(world.get('ConfigMap', 'shop/trust').binaryData.store);
    expect(await world.restart()).toEqual([]);
  });
});

describe('a rotation', () => {
  const refusing = (denied) => refuses('patch', (kind, ref) => denied(kind, ref), 'denied');

  it.each([
    [{ issuerRef: { name: 'shared' } }],
    [{ secret: { name: 'root', key: 'tls.crt' } }],
    [{ secret: { name: 'api', key: 'ca.crt' } }],
  ])('waits for every target of %j, across a restart, and then retires from them', async (source) => {
    let stuck = true;
    const wrap = refusing((kind, ref) => stuck && kind.kind === 'ConfigMap' && ref.namespace === 'lab');
    const world = await start(
      [
        clusterIssuer('shared', { ca: { secretName: 'root' } }),
        certificate('perennial/api'),
        bundle('trust', [source]),
      ],
      { wrap },
    );
    await world.request('perennial/root', 'rotate');
    expect([names(pemIn(world)), ready(world).message]).toEqual([
      ['root', 'root'],
      'Cannot write ConfigMap lab/trust: denied',
    ]);
    await world.downFor('2h');
    expect(world.condition('perennial/root', 'Rotating').message).toContain('for Bundle trust to hold it');
    stuck = false;
    await world.advance('1m');
    expect(world.status('perennial/root').revision).toBe(2);
    await world.advance('91d');
    expect(pemIn(world, 'lab')).toBe(world.files('perennial/root')['tls.crt']);
  });

  it('does not wait for a copy of the root that someone pasted in', async () => {
    const world = await start([]);
    await world.apply(bundle('trust', [{ inLine: world.files('perennial/root')['tls.crt'] }]));
    await world.apply(annotated(pki({}, 'perennial')[1], { 'perennial.dev/rotate': 'now' }));
    await world.advance('61m');
    expect(world.status('perennial/root').revision).toBe(2);
  });
});

it('says so, and stops nothing else, when the operator may not list what Bundles, injection and restarts need', async () => {
  const own = ['secrets', 'certificates', 'issuers', 'clusterissuers', 'certificatetrees', 'bundles'];
  const wrap = (store) => ({
    ...store,
    list: (kind, ...rest) =>
      own.includes(kind.plural) ? store.list(kind, ...rest) : Promise.reject(new StoreError('Refused', 'forbidden')),
  });
  const world = await start([bundle('trust', [inLine])], { wrap });
  await world.advance('10m');
  expect([world.condition('perennial/root').status, ready(world).message]).toEqual([
    'True',
    expect.stringContaining('Cannot follow namespaces'),
  ]);
  expect(world.logs.filter(({ message }) => message.startsWith('Cannot follow deployments'))).toHaveLength(1);
});
