/** Nothing here opens a socket: the servers are a table. test/integration/probes.test.ts has real ones. */
import { expect, it } from 'vitest';
import { guardedLookup, isLinkLocal } from '../../src/features/probes/handshake.ts';
import { annotated, certificate, pki, theirs } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { World } from '../support/world.ts';

const kind = (apiVersion, name) => ({ apiVersion, kind: name, plural: `${name.toLowerCase()}s`, namespaced: true });

async function start(objects, addresses = true) {
  const [sends, calls] = [new Map(), []];
  const handshake = async ({ host, port }) => {
    calls.push(`${host}:${port}`);
    return sends.has(host) ? sends.get(host) : { fault: 'refuses connections.' };
  };
  const world = new World({ certManager: {}, probes: { addresses, handshake } });
  await world.apply(pki(), objects);
  await world.start();
  return Object.assign(world, {
    ...{ sends, calls },
    load: (host, name = 'api') => sends.set(host, { chain: [world.leaf(name).raw] }),
    served: (name = 'api') => world.condition(name, 'Served', world.certificateKind(name)),
  });
}

const probes = [{ address: 'a.test:443' }, { address: 'b.test:443' }];

it.each([
  ['ours', certificate('api', { probes })],
  [
    "cert-manager's",
    annotated(
      theirs(
        certificate('api', { issuerRef: { name: 'ca', group: 'perennial.dev' }, privateKey: { algorithm: 'ECDSA' } }),
      ),
      { 'perennial.dev/probes': JSON.stringify(probes) },
    ),
  ],
])('waits out the grace, across restarts, and writes only what changes: %s', async (_, object) => {
  const world = await start(object);
  for (const host of ['a.test', 'b.test']) world.load(host);
  await world.advance('2s');
  expect(world.served().status).toBe('True');
  expect([await world.restart(), await world.writesDuring(() => world.advance('2h'))]).toEqual([[], []]);

  await world.request('api', 'renew');
  world.load('a.test');
  await world.advance('6m');
  expect([world.served().status, await world.problems()]).toEqual(['Unknown', []]);
  await world.restart();
  await world.advance('3m50s');
  expect(world.served().status).toBe('Unknown');
  await world.advance('15s');
  expect(world.served()).toMatchObject({
    status: 'False',
    message: expect.stringMatching(/^b.test:443 sends the serial number/),
  });
  expect(await world.problems()).toEqual(['Certificate api NotServed']);
  expect([await world.restart(), await world.writesDuring(() => world.advance('2h'))]).toEqual([[], []]);
  expect(world.reasons('api').filter((reason) => reason === 'NotServed')).toHaveLength(1);
  world.load('b.test');
  await world.advance('1m');
  expect(await world.problems()).toEqual([]);

  await world.delete(world.certificateKind('api'), 'api');
  const { length } = world.calls;
  await world.advance('1h');
  expect(world.calls).toHaveLength(length);
});

it('renews a Certificate whose annotation does not read, and says why it is not probed', async () => {
  const world = await start(annotated(certificate('api'), { 'perennial.dev/probes': '[{"adress": "a.test:443"}]' }));
  await world.advance('61d');
  expect([world.status('api').revision, world.served().message]).toEqual([
    2,
    expect.stringContaining('Did you mean "address"?'),
  ]);
});

it('is held up by no server that hangs', async () => {
  const hanging = Array.from({ length: 100 }, (_, index) =>
    certificate(`dead-${index}`, { probes: [{ address: 'dead.test:443' }] }),
  );
  const world = await start([certificate('api')]);
  world.sends.set('dead.test', new Promise(() => undefined));
  world.load('a.test');
  await world.apply(hanging, certificate('api', { probes: [probes[0]] }));
  await until(() => world.served().status === 'True');
  await world.request('dead-0', 'renew');
  expect(world.status('dead-0').revision).toBe(2);
});

it.each([
  [false, ['10.0.0.1:8443']],
  [true, ['10.0.0.1:8443', '10.0.0.3:8443', '10.0.0.4:8443', '10.0.0.5:8443', '10.0.0.6:8443']],
])('with --probe-addresses=%s, reaches these endpoints of a Service: %j', async (addresses, reached) => {
  const world = await start(certificate('api'), addresses);
  const add = async (type, metadata, { status, ...body }) => {
    const ref = { namespace: 'default', ...metadata };
    await world.store.create(type, { metadata: ref, ...body });
    if (status) await world.store.patch(type, ref, { status }, 'status');
  };
  const pod = (name, last, more, namespace = 'default') =>
    add(kind('v1', 'Pod'), { name, namespace }, { status: { podIP: `10.0.0.${last}`, ...more } });
  await Promise.all([
    pod('good', 1),
    pod('unready', 2),
    pod('foreign', 4, {}, 'bank'),
    pod('ended', 6, { phase: 'Failed' }),
  ]);
  await add(
    kind('v1', 'Service'),
    { name: 'web' },
    {
      spec: {
        ports: [
          { name: 'http', port: 80 },
          { name: 'https', port: 443 },
        ],
      },
    },
  );
  const to = (last, name, more) => ({
    addresses: [`10.0.0.${last}`],
    targetRef: name && { kind: 'Pod', name, ...more },
  });
  await add(
    kind('discovery.k8s.io/v1', 'EndpointSlice'),
    { name: 'web-1', labels: { 'kubernetes.io/service-name': 'web' } },
    {
      ports: [
        { name: 'http', port: 8080 },
        { name: 'https', port: 8443 },
      ],
      endpoints: [
        to(1, 'good'),
        { ...to(2, 'unready'), conditions: { ready: false } },
        to(3, 'good'),
        to(4, 'foreign', { namespace: 'bank' }),
        to(5),
        to(6, 'ended'),
      ],
    },
  );
  await world.edit('api', { probes: [{ service: { name: 'web', port: 443 }, grace: '0s' }] });
  await world.advance('1s');
  expect([...new Set(world.calls)].sort()).toEqual(reached);
  expect(world.served().message).toContain('Pod good (10.0.0.1:8443) refuses');
});

it('knows a link-local address in each spelling, and behind a name', async () => {
  const refused = [
    '169.254.1.1',
    '::ffff:169.254.1.1',
    '::ffff:a9fe:101',
    'fe80::1',
    'FEBF::1%eth0',
    '64:ff9b::169.254.1.1',
  ];
  expect([...refused, '169.255.0.1', '127.0.0.1', '::1', 'a.test'].filter(isLinkLocal)).toEqual(refused);
  const lookup = guardedLookup(async () => ['127.0.0.1', '169.254.1.1'].map((address) => ({ address, family: 4 })));
  expect(await new Promise((answer) => lookup('a.test', {}, answer))).toMatchObject({ code: 'LINK_LOCAL' });
});
