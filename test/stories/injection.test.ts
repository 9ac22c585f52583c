import { expect, it } from 'vitest';
import { injectables } from '../../src/features/injection/injectables.ts';
import { certificate, pki } from '../support/manifests.ts';
import { refuses } from '../support/refusals.ts';
import { simulate } from '../support/world.ts';
import { opensslCA } from '../support/x509.ts';

const [{ kind }] = injectables;
const ref = { name: 'hook' };

async function start(from = 'default/api', { spec, ...options } = {}) {
  const world = await simulate([...pki(), certificate('api', spec)], options);
  const metadata = { ...ref, annotations: { 'perennial.dev/inject-ca-from': from } };
  await world.store.create(kind, { metadata, webhooks: [{ name: 'one', clientConfig: { caBundle: 'dGhlaXJz' } }] });
  await world.settle();
  return Object.assign(world, {
    injected: () =>
      Buffer.from(world.store.peek(kind, ref).webhooks[0].clientConfig.caBundle ?? '', 'base64').toString(),
    async reapply(pem) {
      await world.store.patch(kind, ref, {
        webhooks: [{ name: 'one', clientConfig: pem ? { caBundle: Buffer.from(pem).toString('base64') } : {} }],
      });
      await world.settle();
    },
  });
}

it.each([
  ['a leaf under a CA', 'root', {}],
  ['a self-signed leaf', 'api', { issuerRef: { name: 'self' } }],
])('holds up Promote for the caBundle of %s, across a restart', async (_, root, spec) => {
  let stuck = false;
  const wrap = refuses('patch', (to) => stuck && to === kind, 'denied');
  const world = await start(undefined, { spec, wrap });
  stuck = true;
  await world.request(root, 'rotate');
  await world.downFor('2h');
  expect(world.condition(root, 'Rotating').message).toContain('for ValidatingWebhookConfiguration hook to hold it');
  stuck = false;
  await world.advance('11s');
  expect([world.injected(), world.status(root).revision]).toEqual([world.files('api')['ca.crt'], 1]);
  await world.advance('2s');
  expect(world.status(root).revision).toBe(2);
  expect(await world.restart()).toEqual([]);
});

it('fills an emptied caBundle at once every time, but backs off from another injector', async () => {
  const world = await start();
  for (let round = 0; round < 20; round++) {
    await world.reapply();
    expect(world.injected()).toBe(world.files('api')['ca.crt']);
  }
  const theirs = opensslCA()['tls.crt'];
  for (let round = 0; round < 7; round++) await world.reapply(theirs);
  expect([world.injected(), world.eventsOf('hook').at(-1).message]).toEqual([
    theirs,
    expect.stringContaining('Something else keeps writing'),
  ]);
  await world.advance('1s');
  expect(world.injected()).toBe(world.files('api')['ca.crt']);
});

it('never passes on a damaged ca.crt', async () => {
  const world = await start();
  const good = world.injected();
  await world.annotate('api', { 'perennial.dev/paused': 'true' });
  await world.overwrite('api', { 'ca.crt': opensslCA()['tls.crt'] });
  await world.delete('Certificate', 'api');
  expect(world.injected()).toBe(good);
});

it.each([
  ['api', 'Write it as "NAMESPACE/NAME"'],
  ['default/late', 'Certificate default/late does not exist'],
])('leaves the caBundle alone for the source %s, and says why once', async (from, words) => {
  const world = await start(from);
  await world.reapply('theirs');
  expect([world.injected(), world.eventsOf('hook').map(({ message }) => message)]).toEqual([
    'theirs',
    [expect.stringContaining(words)],
  ]);
  await world.apply(certificate('late'));
  expect(world.injected()).toBe(from === 'api' ? 'theirs' : world.files('late')['ca.crt']);
});
