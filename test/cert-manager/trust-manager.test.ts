/** trust-manager's Bundles, served as they are. */
import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { rehearse } from '../../src/reports/rehearsal.ts';
import { folders } from '../support/folder.ts';
import { keytoolEntries, mounted } from '../support/keystores.ts';
import { bundle, configMap, kinds, namespace, object, secret } from '../support/manifests.ts';
import { perennial } from '../support/processes.ts';
import { refuses } from '../support/refusals.ts';
import { simulate, World } from '../support/world.ts';
import { certsOf, opensslCA, prints } from '../support/x509.ts';
import { issued, theirPki } from './support.ts';

const kind = 'TheirBundle';
const [one, two] = ['One', 'Two'].map((name) => opensslCA({ subject: `/O=Shop/CN=${name}` })['tls.crt']);
const fingerprint = (pem) => hash('sha256', certsOf(pem)[0].raw);
/** As trust-manager joins them. */
const joined = (...pems) =>
  pems
    .sort((a, b) => (fingerprint(a) < fingerprint(b) ? -1 : 1))
    .join('')
    .trim();

const source = { configMap: { name: 'roots', key: 'ca.pem' } };
const plain = { configMap: { key: 'ca.pem' } };
const theirBundle = (sources = [source], target = plain) => object(kind, 'trust', { spec: { sources, target } });
const around = [
  namespace('cert-manager'),
  namespace('shop', { trust: 'yes' }),
  configMap('cert-manager/roots', { 'ca.pem': one + two }),
];
const trusting = (more) => ({ trustManager: { namespace: 'cert-manager', ...more } });
const start = (objects, more) => simulate([...around, ...objects], { ...trusting(), ...more });
const pemIn = (world, where = 'shop') => world.get('ConfigMap', `${where}/trust`)?.data?.['ca.pem'];
const lease = (at, where = 'cert-manager') =>
  object('Lease', `${where}/trust-manager-leader-election`, {
    spec: { holderIdentity: 'trust-manager-0', leaseDurationSeconds: 15, renewTime: new Date(at).toISOString() },
  });

/** A target as trust-manager leaves it. */
const theirTarget = (where, uid, pem, { password = '', ...body } = {}) => ({
  ...configMap(`${where}/trust`, { 'ca.pem': pem }),
  ...body,
  metadata: {
    ...{ namespace: where, name: 'trust', labels: { 'trust.cert-manager.io/bundle': 'trust' } },
    annotations: { 'trust.cert-manager.io/hash': hash('sha256', pem + password) },
    ownerReferences: [{ apiVersion: kinds[kind].apiVersion, kind: 'Bundle', name: 'trust', uid, controller: true }],
  },
});

async function takeOver(declared, targetsOf) {
  const world = new World(trusting());
  await world.apply(around, declared);
  await world.apply(targetsOf(world.get(kind, 'trust').metadata.uid));
  await world.start();
  return world;
}

it("writes its targets in trust-manager's form, and is Synced", async () => {
  const metadata = { labels: { b: '2', a: '1' }, annotations: { note: 'x' } };
  const formats = { jks: { key: 'ca.jks' }, pkcs12: { key: 'ca.p12', password: 'secret', profile: 'Modern2023' } };
  const target = { configMap: { key: 'ca.pem', metadata }, secret: { key: 'ca.pem' }, additionalFormats: formats };
  const world = await start([theirBundle([source, { useDefaultCAs: false }], target)]);
  const pem = joined(one, two);
  expect(world.get('ConfigMap', 'shop/trust')).toMatchObject({
    data: { 'ca.pem': pem },
    metadata: {
      labels: { 'trust.cert-manager.io/bundle': 'trust', a: '1' },
      annotations: { 'trust.cert-manager.io/hash': hash('sha256', `${pem}changeitsecretnotexa1b2`) },
      ownerReferences: [{ apiVersion: 'trust.cert-manager.io/v1alpha1', kind: 'Bundle', controller: true }],
    },
  });
  const folder = mounted(world.get('Secret', 'shop/trust'));
  for (const [file, password] of [
    ['ca.jks', 'changeit'],
    ['ca.p12', 'secret'],
  ])
    expect((await keytoolEntries(join(folder, file), password)).map(({ alias }) => alias).sort()).toEqual(
      [`${fingerprint(one).slice(0, 8)}|cn=one,o=shop`, `${fingerprint(two).slice(0, 8)}|cn=two,o=shop`].sort(),
    );
  expect(world.condition('trust', 'Synced', kind)).toMatchObject({ status: 'True', reason: 'Synced' });
  expect([Object.keys(world.get(kind, 'trust').status), await world.restart(), await world.problems()]).toEqual([
    ['conditions'],
    [],
    [],
  ]);
});

it('keeps the last good roots while a source is missing, also for a new namespace after a restart', async () => {
  const world = await start([theirBundle()]);
  await world.delete('ConfigMap', 'cert-manager/roots');
  await world.restart();
  await world.apply(namespace('bank'));
  expect([pemIn(world, 'bank'), world.condition('trust', 'Synced', kind).status, await world.problems()]).toEqual([
    joined(one, two),
    'False',
    ['Bundle trust SourceBroken'],
  ]);
});

it('serves one with no target, and one with an empty source', async () => {
  const world = await start([theirBundle([source, { inLine: '# none yet' }], {})]);
  expect([world.condition('trust', 'Synced', kind).status, pemIn(world)]).toEqual(['True', undefined]);
});

it("follows trust-manager's filters, by the clock too", async () => {
  const [brief, leaf] = [opensslCA({ days: 2 })['tls.crt'], issued({ subject: '/CN=leaf' })['tls.crt']];
  const world = await start(
    [theirBundle([{ inLine: one + brief + leaf }])],
    trusting({ dropExpired: true, onlyCAs: true, targetNamespaces: ['shop'] }),
  );
  expect([pemIn(world), pemIn(world, 'cert-manager')]).toEqual([joined(one, brief), undefined]);
  await world.advance('3d');
  expect(pemIn(world)).toBe(joined(one));
});

it.each(['cert-manager', 'elsewhere'])(
  'stands by while trust-manager holds its Lease in %s, and again when it is back',
  async (where) => {
    const world = await start([theirBundle(), lease(Date.now(), where)]);
    await world.advance('2m');
    expect(world.writes).toEqual([]);
    await world.advance('1m');
    expect(pemIn(world)).toBe(joined(one, two));
    await world.apply(lease(world.now, where));
    expect(await world.writesDuring(() => world.apply(configMap('cert-manager/roots', { 'ca.pem': one })))).toEqual([]);
  },
);

describe('a takeover', () => {
  const target = { ...plain, additionalFormats: { pkcs12: { key: 'ca.p12', password: 'secret' } } };
  const binaryData = { 'ca.p12': btoa('as trust-manager encoded it') };

  it('changes no byte, until a root does', async () => {
    const world = await takeOver(theirBundle([source], target), (uid) => [
      theirTarget('shop', uid, joined(one, two), { password: 'secret', binaryData }),
    ]);
    await world.restart();
    expect(world.get('ConfigMap', 'shop/trust')).toMatchObject({ data: { 'ca.pem': joined(one, two) }, binaryData });
    expect([await world.restart(), world.condition('trust', 'Differs', kind).message]).toEqual([
      [],
      expect.stringContaining('LegacyDES'),
    ]);
    await world.apply(configMap('cert-manager/roots', { 'ca.pem': one }));
    expect((await keytoolEntries(join(mounted(world.get('ConfigMap', 'shop/trust')), 'ca.p12'), 'secret')).length).toBe(
      1,
    );
  });

  it('takes away the targets that are no longer selected, and leaves the keys of others', async () => {
    const selecting = theirBundle([source], { ...plain, namespaceSelector: { matchLabels: { trust: 'yes' } } });
    const world = await takeOver(selecting, (uid) => [
      ...['shop', 'cert-manager'].map((where) => theirTarget(where, uid, joined(one, two))),
      theirTarget('bank', uid, one, { data: { 'ca.pem': one, mine: 'stays' } }),
    ]);
    expect([pemIn(world, 'cert-manager'), world.get('ConfigMap', 'bank/trust').data]).toEqual([
      undefined,
      { mine: 'stays' },
    ]);
    await world.patch('Namespace', 'shop', { metadata: { labels: null } });
    expect(world.get('ConfigMap', 'shop/trust')).toBeUndefined();
    await world.delete(kind, 'trust');
    expect(world.get('ConfigMap', 'bank/trust').data).toEqual({ mine: 'stays' });
  });

  it.each([
    [true, false],
    [false, true],
  ])('is rehearsed root by root, with useDefaultCAs: %s', async (useDefaultCAs, unexplained) => {
    const declared = theirBundle([{ inLine: one }, { useDefaultCAs }]);
    declared.metadata.uid = 'its';
    const theirList = useDefaultCAs ? rootCertificates.slice(1).join('\n') : '';
    const objects = [
      ...around,
      declared,
      ...['shop', 'cert-manager'].map((where) => theirTarget(where, 'its', one + two + theirList)),
    ];
    const { roots } = await rehearse({ objects, complete: true, home: 'cert-manager', now: Date.now(), ...trusting() });
    const comes = useDefaultCAs
      ? [expect.stringMatching(`comes: .*${fingerprint(rootCertificates[0]).slice(0, 16)}`)]
      : [];
    expect(roots).toEqual([
      {
        unexplained,
        lines: [
          expect.stringContaining('in 2 namespaces'),
          expect.stringContaining('goes:  "CN=Two,O=Shop"'),
          ...comes,
        ],
      },
    ]);
  });
});

it.each(['ca.crt', 'tls.crt'])('holds Promote back until every target has the next root, from %s', async (key) => {
  let refusing = false;
  const wrap = refuses('patch', (of, ref) => refusing && ref.namespace === 'shop', 'No.');
  const world = await start([...theirPki({}, 'cert-manager'), theirBundle([{ secret: { name: 'root', key } }])], {
    certManager: {},
    wrap,
  });
  const before = world.files('cert-manager/root')['tls.crt'];
  refusing = true;
  await world.request('cert-manager/root', 'rotate');
  await world.advance('3h');
  expect([
    world.files('cert-manager/root')['tls.crt'],
    world.condition('cert-manager/root', 'Rotating', 'TheirCertificate').message,
  ]).toEqual([before, expect.stringContaining('Bundle trust')]);
  refusing = false;
  await world.advance('2m');
  expect(world.files('cert-manager/root')['tls.crt']).not.toBe(before);
  expect(prints(certsOf(pemIn(world)))).toContain(world.leaf('cert-manager/root').fingerprint256);
});

it('is converted by "migrate", and the new Bundle keeps the targets when the old one is deleted', async () => {
  const declared = theirBundle([source], { ...plain, secret: { key: 'ca.pem' } });
  const { dir } = folders([declared]);
  expect(await perennial('migrate', '--check', dir)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Bundle trust: served'),
  });
  const { stdout, stderr } = await perennial('migrate', dir);
  expect([parse(stdout), stderr]).toEqual([
    bundle('trust', [source], declared.spec.target),
    expect.stringContaining('--cluster-resource-namespace cert-manager'),
  ]);

  const world = await start([declared], { clusterResourceNamespace: 'cert-manager' });
  const uids = () => ['ConfigMap', 'Secret'].map((type) => world.get(type, 'shop/trust').metadata.uid);
  const before = uids();
  await world.apply(parse(stdout));
  expect(world.condition('trust', 'Synced', kind).message).toContain('Delete this one once that is Ready');
  await world.delete(kind, 'trust');
  expect([uids(), certsOf(pemIn(world)).length, await world.problems()]).toEqual([before, 2, []]);
});

it.each([
  ['cannot read its sources', {}],
  ['is invalid', { sources: [] }],
])('keeps the targets when the old Bundle is deleted while the new one %s', async (_, change) => {
  const target = { ...plain, secret: { key: 'ca.pem' } };
  const world = await start([namespace('bank'), theirBundle([source], target)]);
  const files = (where) => [pemIn(world, where), world.files(`${where}/trust`)['ca.pem']];
  const ours = bundle('trust', [source], { ...target, namespaceSelector: { matchLabels: { trust: 'yes' } } });
  await world.apply({ ...ours, spec: { ...ours.spec, ...change } });
  await world.delete(kind, 'trust');
  expect([...files('shop'), ...files('bank')]).toEqual(Array(4).fill(joined(one, two)));

  await world.apply(configMap('perennial/roots', { 'ca.pem': one }), ours);
  expect([files('shop'), files('bank'), await world.problems()]).toEqual([[one, one], [undefined, undefined], []]);
});

it('keeps a Bundle of ours from fighting a running trust-manager', async () => {
  const world = await start([theirBundle(), bundle('trust', [{ inLine: one }]), lease(Date.now())]);
  expect([pemIn(world), await world.problems()]).toEqual([undefined, ['Bundle trust SecretConflict']]);
  await world.advance('3m');
  expect(pemIn(world)).toBe(one);
});

describe('on a folder', () => {
  const declared = theirBundle([{ secret: { name: 'root', key: 'ca.crt' } }], { secret: { key: 'ca.pem' } });
  const others = [namespace('shop'), secret('cert-manager/root', { 'ca.crt': one })];
  const flag = '--serve-trust-manager';

  it.each([
    ['nothing changes', declared, [flag], 0, ''],
    ['the flag is forgotten', declared, [], 1, `Pass ${flag}`],
    ['its kind is misspelt', { ...declared, kind: 'Bundel' }, [flag], 1, 'Did you mean "Bundle"'],
    ...['trust.cert-manager.io/v1', 'trust.certmanager.io/v1alpha1'].map((apiVersion) => [
      `it says ${apiVersion}`,
      { ...declared, apiVersion },
      [flag],
      1,
      `Did you mean "${declared.apiVersion}"`,
    ]),
    [
      'ours replaces it, and lacks its source',
      { ...declared, apiVersion: 'perennial.dev/v1' },
      [],
      1,
      'stay as they were',
    ],
  ])('keeps its targets when %s', async (_, next, flags, code, said) => {
    const folder = folders([...others, declared]);
    expect(await folder.once(flag)).toMatchObject({ code: 0 });
    folder.write([...others, next]);
    expect(await folder.once(...flags)).toMatchObject({ code, stderr: expect.stringContaining(said) });
    expect(readFileSync(join(folder.out, 'shop/trust/ca.pem'), 'utf8')).toBe(joined(one));
  });
});

it('fails the check if a Bundle that is Synced would lose its sources', async () => {
  const world = await start([theirBundle()]);
  const objects = (await Promise.all([kind, 'Namespace', 'ConfigMap'].map((one) => world.all(one)))).flat();
  const breaks = async (namespace) =>
    (await rehearse({ objects, complete: true, home: '', now: world.now, trustManager: { namespace } })).breaks;
  expect([await breaks('cert-manager'), await breaks('elsewhere')]).toEqual([false, true]);
});
