import { describe, expect, it } from 'vitest';
import { workloadKinds } from '../../src/features/restarts/workload.ts';
import { bundle, caIssuer, certificate, intermediate, namespace, pki } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { certsOf, endOf, opensslCA } from '../support/x509.ts';

const kindOf = (name) => workloadKinds.find(({ kind }) => kind === name);
const mounting = { volumes: [{ name: 'tls', secret: { secretName: 'api' } }] };
const optIn = { 'perennial.dev/restart-on-renewal': 'true' };

async function start(objects = [certificate('api')], options = {}) {
  const world = await simulate([...pki(), ...objects], options);
  const ref = (name) => ({ namespace: 'default', name });
  return Object.assign(world, {
    async deploy(name, pod = mounting, { kind = 'Deployment', annotations = optIn, spec } = {}) {
      await world.store.create(kindOf(kind), {
        metadata: { ...ref(name), annotations },
        spec: { replicas: 1, template: { spec: pod }, ...spec },
      });
      await world.settle();
    },
    rolls: (name, kind = 'Deployment') => world.store.peek(kindOf(kind), ref(name)).metadata.generation - 1,
    async finish(name, kind = 'Deployment') {
      const status = {
        observedGeneration: world.rolls(name, kind) + 1,
        replicas: 1,
        updatedReplicas: 1,
        availableReplicas: 1,
      };
      await world.store.patch(kindOf(kind), ref(name), { status }, 'status');
      await world.settle();
    },
  });
}

it.each([
  ['Deployment', mounting],
  ['StatefulSet', { volumes: [{ projected: { sources: [{ secret: { name: 'api' } }] } }] }],
  ['DaemonSet', { initContainers: [{ envFrom: [{ secretRef: { name: 'api' } }] }] }],
  ['Deployment', { containers: [{ env: [{ valueFrom: { secretKeyRef: { name: 'api', key: 'tls.crt' } } }] }] }],
])('rolls a %s with %j once for each renewal, and not for opting in', async (kind, pod) => {
  const world = await start();
  await world.deploy('web', pod, { kind });
  await world.deploy('silent', pod, { kind, annotations: {} });
  await world.deploy('unrelated', { imagePullSecrets: [{ name: 'api' }] }, { kind });
  await world.advance('59d');
  expect(world.rolls('web', kind)).toBe(0);
  await world.advance('62d');
  expect(['web', 'silent', 'unrelated'].map((name) => world.rolls(name, kind))).toEqual([2, 0, 0]);
  expect(
    world.store.peek(kindOf(kind), { namespace: 'default', name: 'web' }).spec.template.metadata.annotations,
  ).toEqual({ 'perennial.dev/certificates-hash': expect.any(String) });
});

it('rolls for Stage and for Promote, and never for Retire, metadata, a repair or a restart', async () => {
  const world = await start([
    certificate('api', { renewal: { policy: 'RenewBefore' }, duration: '30d', renewBefore: '1h' }),
  ]);
  await world.deploy('web');
  await world.edit('api', {
    secretTemplate: { labels: { team: 'shop' } },
    keystores: { jks: { create: true, password: 'x' } },
  });
  await world.overwrite('api', { 'ca.crt': opensslCA()['tls.crt'] });
  await world.advance('1m');
  expect([await world.restart(), world.rolls('web')]).toEqual([[], 0]);
  await world.request('root', 'rotate');
  await world.advance('1m');
  expect(world.rolls('web')).toBe(1);
  await world.finish('web');
  await world.advance('29d');
  await world.advance('1d30m');
  const before = [world.rolls('web'), world.certs('api', 'ca.crt').length];
  await world.advance('1h');
  expect([before, world.rolls('web'), world.certs('api', 'ca.crt').length]).toEqual([[3, 2], 3, 1]);
  expect(await world.restart()).toEqual([]);
});

it('rolls once for a chain of changes, and for one that came while no operator ran', async () => {
  const world = await start([
    intermediate('mid'),
    caIssuer('mid', 'mid'),
    certificate('api', { issuerRef: { name: 'mid' } }),
  ]);
  await world.deploy('web');
  for (const [name, request] of [
    ['root', 'rotate'],
    ['root', 'rotate-now'],
    ['api', 'renew'],
  ]) {
    await world.request(name, request);
    await world.advance('3s');
  }
  await world.advance('1m');
  expect(world.rolls('web')).toBe(1);
  await world.request('api', 'renew');
  await world.downFor('1h');
  await world.advance('1m');
  expect(world.rolls('web')).toBe(2);
});

it('does not roll for a Secret that appears after it, but does for one that is deleted and reissued', async () => {
  const world = await start([]);
  await world.deploy('web');
  await world.apply(certificate('api'));
  await world.advance('1m');
  expect(world.rolls('web')).toBe(0);
  await world.delete('Secret', 'api');
  await world.advance('1m');
  expect(world.rolls('web')).toBe(1);
});

it('rolls a few at a time, across a restart, and does not wait for ever for one that is stuck', async () => {
  const world = await start(undefined, { restarts: { concurrency: 2 } });
  const names = ['a', 'b', 'c', 'd', 'e', 'f'];
  for (const name of names) await world.deploy(name);
  const rolled = () => names.filter((name) => world.rolls(name) > 0);
  await world.request('api', 'renew');
  await world.advance('1m');
  await world.restart();
  await world.advance('1m');
  expect(rolled()).toHaveLength(2);
  await world.finish(rolled()[0]);
  expect(rolled()).toHaveLength(3);
  await world.advance('3m10s');
  expect(rolled()).toHaveLength(4);
  await world.advance('10m');
  expect(names.map((name) => world.rolls(name))).toEqual([1, 1, 1, 1, 1, 1]);
});

it('does not let a certificate expire in the queue', async () => {
  const world = await start([certificate('api', { duration: '3m' })], { restarts: { concurrency: 1 } });
  for (const name of ['a', 'b']) await world.deploy(name);
  await world.advanceTo(world.status('api').notAfter);
  expect([world.rolls('a'), world.rolls('b')]).toEqual([1, 1]);
});

it("rolls for a new root in a Bundle's ConfigMap, and not for one that goes", async () => {
  const sources = [opensslCA(), opensslCA()].map((ca) => ({ inLine: ca['tls.crt'] }));
  const world = await start([namespace('default'), bundle('trust', sources.slice(0, 1))]);
  await world.deploy('web', { volumes: [{ configMap: { name: 'trust' } }] });
  for (const next of [sources, sources.slice(1)]) {
    await world.apply(bundle('trust', next));
    await world.advance('1m');
    expect(world.rolls('web')).toBe(1);
  }
});

it('keeps nothing of a workload that has not opted in, and forgets one that opts out', async () => {
  const world = await start();
  await world.deploy('silent', mounting, { annotations: { other: 'note' } });
  await world.deploy('web');
  const asked = [];
  const get = world.store.get.bind(world.store);
  world.store.get = (kind, ref) => (asked.push(ref.name), get(kind, ref));
  await world.store.patch(
    kindOf('Deployment'),
    { namespace: 'default', name: 'web' },
    { metadata: { annotations: null } },
  );
  await world.advance('100d');
  await world.restart();
  expect([asked, world.rolls('web')]).toEqual([[], 0]);
});

it('does nothing when it is switched off', async () => {
  const world = await start(undefined, { restarts: false });
  await world.deploy('web');
  await world.advance('100d');
  expect(world.writes.filter((write) => write.startsWith('Deployment'))).toEqual([]);
});

describe('what is noted on a workload that uses very much', () => {
  const names = Array.from({ length: 60 }, (_, index) => `a-secret-with-a-long-name-${index}`);
  const pod = {
    volumes: [{ configMap: { name: 'trust' } }, ...names.map((secretName) => ({ secret: { secretName } }))],
  };
  const note = 'perennial.dev/certificates-seen';
  const ref = { namespace: 'default', name: 'web' };
  const noted = (world) => world.store.peek(kindOf('Deployment'), ref).metadata.annotations[note];
  const roots = (...more) =>
    bundle('trust', [{ useDefaultCAs: true }, ...more.map((ca) => ({ inLine: ca['tls.crt'] }))]);
  async function large(...more) {
    const world = await start([namespace('default'), roots(...more), ...names.map((name) => certificate(name))]);
    await world.deploy('web', pod);
    return world;
  }

  it('stays short, and still rolls it for what is new and for nothing else', async () => {
    const [a, b] = [opensslCA(), opensslCA()];
    const world = await large(a);
    const rollsAfter = async (change) => (await change(), await world.advance('1m'), world.rolls('web'));
    expect(await world.restart()).toEqual([]);
    expect(await rollsAfter(() => world.apply(roots()))).toBe(0);
    expect(await world.restart()).toEqual([]);
    expect(await rollsAfter(() => world.apply(roots(b)))).toBe(1);
    expect(await rollsAfter(() => world.request(names[59], 'renew'))).toBe(2);
    expect(await rollsAfter(() => world.request(names[0], 'renew').then(() => world.restart()))).toBe(3);
    expect([await rollsAfter(() => world.restart()), noted(world).length < 150]).toEqual([3, true]);
  });

  it('is read in its long form too, and that rolls nothing', async () => {
    const world = await large();
    const short = ({ fingerprint256 }) => fingerprint256.replaceAll(':', '').slice(0, 8).toLowerCase();
    const uses = {
      'ConfigMap/trust': { roots: certsOf(world.get('ConfigMap', 'trust').data['ca.pem']).map(short) },
    };
    for (const name of names)
      uses[`Secret/${name}`] = {
        leaf: short(world.leaf(name)),
        until: endOf(world.leaf(name)),
        roots: world.certs(name, 'ca.crt').map(short),
      };
    await world.stop();
    await world.store.patch(kindOf('Deployment'), ref, {
      metadata: { annotations: { [note]: JSON.stringify({ uses }) } },
    });
    expect(await world.restart()).toEqual([]);
    await world.request(names[0], 'renew');
    await world.advance('1m');
    expect([world.rolls('web'), noted(world).length < 150]).toEqual([1, true]);
  });
});

describe('Promote', () => {
  const step = (world) => world.condition('root', 'Rotating');

  it.each([
    ['a Secret', [certificate('api')], mounting],
    [
      'a Bundle',
      [namespace('default'), bundle('roots', [{ issuerRef: { name: 'ca', namespace: 'default' } }])],
      { volumes: [{ configMap: { name: 'roots' } }] },
    ],
  ])(
    'waits, also through a restart, until a workload has rolled out with the new root in %s',
    async (_, objects, pod) => {
      const world = await start(objects);
      await world.deploy('web', pod);
      await world.deploy('unrelated', {});
      await world.deploy('silent', pod, { annotations: {} });
      await world.request('root', 'rotate');
      await world.advance('1m');
      expect([step(world).message, await world.problems()]).toEqual([
        expect.stringContaining('and for Deployment default/web to'),
        [],
      ]);
      await world.advance('2h');
      await world.restart();
      await world.advance('6m');
      expect(step(world)).toMatchObject({
        reason: 'Staged',
        message: expect.stringContaining('waits for Deployment default/web to'),
      });
      expect(await world.problems()).toEqual(['Deployment web RolloutStuck']);
      await world.finish('web');
      expect([step(world).reason, await world.problems()]).toEqual(['Promoted', []]);
    },
  );

  it.each([
    ['StatefulSet', { updateStrategy: { type: 'OnDelete' } }, 'Pods must be deleted'],
    ['StatefulSet', { updateStrategy: { rollingUpdate: { partition: 1 } } }, 'partition'],
    ['Deployment', { paused: true }, 'Resume it'],
  ])('waits for a %s with %j until its deadline, and says what a person has to do', async (kind, spec, cure) => {
    const world = await start([certificate('api')]);
    await world.edit('root', { duration: '100d', renewBefore: '1d' });
    await world.advance('2h');
    await world.deploy('db', mounting, { kind, spec });
    await world.request('root', 'rotate');
    await world.advance('49d');
    expect([step(world).reason, world.reasons('db')]).toEqual(['Staged', ['RestartNeeded']]);
    expect(await world.concerns()).toContainEqual(
      expect.objectContaining({ name: 'db', message: expect.stringContaining(cure) }),
    );
    await world.advance('2d');
    expect(world.eventsOf('root').findLast(({ reason }) => reason === 'Promoted').message).toContain(
      `has not reached ${kind} default/db`,
    );
    await world.finish('db', kind);
    expect(await world.problems()).toEqual([]);
  });
});
