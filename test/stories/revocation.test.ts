/** When the finalizer holds a Certificate back, and when it lets go. */
import { expect, it } from 'vitest';
import { kinds } from '../../src/api/kinds.ts';
import { builtInDrivers } from '../../src/issuers/drivers.ts';
import { Fault } from '../../src/issuers/fault.ts';
import { namespaceKind } from '../support/cluster.ts';
import { certificate, pki, secret, tree } from '../support/manifests.ts';
import { refuses } from '../support/refusals.ts';
import { simulate } from '../support/world.ts';

/** A world whose `ca` issuer revokes through a server that `server.down` turns off. */
async function start(objects = [], spec = {}, options = {}) {
  const server = { down: false, tries: 0, revoked: [] };
  const revoke = async ({ leaf }) => {
    server.tries++;
    if (server.down) throw new Fault('ServerUnreachable', 'The server is down.');
    server.revoked.push(leaf.serialNumber);
  };
  const open = (...request) => {
    const opening = builtInDrivers.ca.open(...request);
    return opening.signer ? { signer: { ...opening.signer, revoke } } : opening;
  };
  const drivers = { ...builtInDrivers, ca: { ...builtInDrivers.ca, open } };
  const world = await simulate([...pki(), certificate('api', { deletionPolicy: 'Revoke', ...spec }), ...objects], {
    drivers,
    ...options,
  });
  return { world, server, serial: world.status('api').serialNumber };
}

async function terminateNamespace({ store }) {
  await store.create(namespaceKind, { metadata: { name: 'default', finalizers: ['kubernetes'] } });
  await store.delete(namespaceKind, { name: 'default' });
}

const warning = (world) => world.eventsOf('api').find(({ reason }) => reason === 'NotRevoked')?.message;

it("comes and goes with the policy, and leaves others' finalizers alone", async () => {
  const { world, server } = await start();
  const finalizers = () => world.get('Certificate', 'api').metadata.finalizers;
  await world.patch('Certificate', 'api', { metadata: { finalizers: ['theirs'] } });
  expect(finalizers()).toEqual(['theirs', 'perennial.dev/revoke']);
  await world.edit('api', { deletionPolicy: 'Orphan' });
  expect([finalizers(), world.condition('api', 'Revocable')]).toEqual([['theirs'], undefined]);
  await world.edit('api', { deletionPolicy: 'Revoke' });
  await world.delete('Certificate', 'api');
  await world.restart();
  expect([finalizers(), server.revoked.length, world.get('Secret', 'api')]).toEqual([['theirs'], 1, undefined]);
});

it('retries a passing failure with a backoff that survives a restart, for as long as it takes', async () => {
  const { world, server, serial } = await start();
  server.down = true;
  await world.delete('Certificate', 'api');
  await world.advance('3h');
  expect(world.condition('api', 'Issuing').message).toMatch(
    new RegExp(`${serial}.*The server is down.*change spec.deletionPolicy`),
  );
  const { tries } = server;
  expect(await world.restart()).toEqual([]);
  expect([server.tries, tries < 20, world.get('Secret', 'api') !== undefined]).toEqual([tries, true, true]);
  server.down = false;
  await world.advance('1h');
  expect([server.revoked, world.get('Certificate', 'api'), world.get('Secret', 'api')]).toEqual([
    [serial],
    undefined,
    undefined,
  ]);
});

it.each([
  ['it has expired', (world) => world.advance('91d'), 'It expired'],
  ['its Secret is gone', (world) => world.delete('Secret', 'api'), 'Its Secret is gone'],
  ['its Issuer is gone', (world) => world.delete('Issuer', 'ca'), 'Its issuer is gone'],
  ['its key is gone', (world) => world.overwrite('api', { 'tls.key': null }), 'does not hold its key'],
])('warns with the serial number and lets go when %s', async (_, change, words) => {
  const { world, server, serial } = await start();
  await world.stop();
  await change(world);
  await world.delete('Certificate', 'api');
  await world.start();
  expect([world.get('Certificate', 'api'), world.get('Secret', 'api'), server.tries]).toEqual([
    undefined,
    undefined,
    0,
  ]);
  expect(warning(world)).toMatch(new RegExp(`${serial}.*${words}`));
});

it.each([
  ['the certificate expires', (world) => world.advance('91d')],
  ['the Issuer is deleted', (world) => world.delete('Issuer', 'ca')],
  ['the policy is changed', (world) => world.edit('api', { deletionPolicy: 'Orphan' })],
])('stops retrying when %s', async (_, change) => {
  const { world, server } = await start();
  server.down = true;
  await world.delete('Certificate', 'api');
  await change(world);
  expect(world.get('Certificate', 'api')).toBeUndefined();
});

it('holds a terminating namespace up for ten minutes and no longer', async () => {
  const { world, server, serial } = await start();
  server.down = true;
  await terminateNamespace(world);
  await world.delete('Certificate', 'api');
  await world.advance('9m58s');
  expect(world.get('Certificate', 'api')).toBeDefined();
  await world.advance('3s');
  expect(world.get('Certificate', 'api')).toBeUndefined();
  expect(warning(world)).toContain(serial);
});

it('revokes although the terminating namespace took the Secret first', async () => {
  const { world, server, serial } = await start();
  await terminateNamespace(world);
  await Promise.all([
    world.store.delete(kinds.Secret, { namespace: 'default', name: 'api' }),
    world.delete('Certificate', 'api'),
  ]);
  expect(server.revoked).toEqual([serial]);
});

it("touches nothing in a Secret that is another Certificate's", async () => {
  const { world, server } = await start();
  await world.apply(certificate('rival', { secretName: 'api', deletionPolicy: 'Revoke' }));
  await world.delete('Certificate', 'rival');
  expect([world.get('Certificate', 'rival'), server.tries, world.condition('api').status]).toEqual([
    undefined,
    0,
    'True',
  ]);
});

it('keeps a Secret that was there before, unless what it holds was revoked', async () => {
  const { world } = await start([secret('api', { note: 'theirs' })]);
  await world.delete('Issuer', 'ca');
  await world.delete('Certificate', 'api');
  expect(world.files('api').note).toBe('theirs');
});

it('revokes the entries of a deleted tree', async () => {
  const entry = { name: 'web', issuerRef: { name: 'ca' }, dnsNames: ['web.test'] };
  const { world, server } = await start([
    tree('shop', { defaults: { deletionPolicy: 'Revoke' }, certificates: [entry], keyPairs: [{ name: 'sa' }] }),
  ]);
  const { serialNumber } = world.status('shop-web');
  await world.delete('CertificateTree', 'shop');
  expect([server.revoked, world.get('Secret', 'shop-web'), world.get('Secret', 'shop-sa')]).toEqual([
    [serialNumber],
    undefined,
    undefined,
  ]);
});

it('still issues, and says what is missing, when the finalizer is refused', async () => {
  const wrap = refuses('patch', (kind, ref, patch) => patch.metadata?.finalizers, 'forbidden');
  const { world } = await start([], {}, { wrap });
  expect([world.condition('api').status, world.condition('api', 'Revocable').reason]).toEqual(['True', 'CannotRevoke']);
});

it('keeps the key until a requested revocation has gone through, but not at the cost of expiry', async () => {
  const { world, server, serial } = await start();
  server.down = true;
  await world.request('api', 'revoke');
  await world.advance('50d');
  expect([
    world.status('api').revision,
    world.condition('api', 'Issuing').reason,
    world.condition('api').status,
  ]).toEqual([1, 'RevocationFailed', 'True']);
  await world.advance('11d');
  expect(world.status('api').revision).toBe(2);
  expect(warning(world)).toContain(serial);
});

it('is not Ready between a revocation and its reissue', async () => {
  const { world } = await start();
  await world.patch('Secret', 'api', { immutable: true });
  await world.request('api', 'revoke');
  expect(world.condition('api')).toMatchObject({ status: 'False', message: expect.stringContaining('is revoked') });
});

it('does not replace a root that someone asks to revoke', async () => {
  const { world } = await start();
  await world.request('root', 'revoke');
  expect([world.status('root').revision, world.get('Secret', 'root').data['next.crt']]).toEqual([1, undefined]);
  expect(world.eventsOf('root').at(-1).message).toContain('--compromised');
});
