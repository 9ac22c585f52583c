/** Another tool copies what Perennial wrote, with all its metadata. */
import { describe, expect, it } from 'vitest';
import { bundle, issuer, kinds, namespace, pki } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';

const place = 'perennial.dev/place';
const publishing = (trustSecretName = 'trust') => issuer('ca', { ca: { secretName: 'root' }, trustSecretName });

async function copy(world, kind, from, to, more) {
  const { metadata, ...rest } = world.get(kind, from);
  const [namespace, name] = to.split('/');
  await world.store.create(kinds[kind], { ...rest, metadata: { ...metadata, namespace, name, ...more } });
  await world.settle();
  return world.get(kind, to);
}

/** As an earlier release left it. */
async function unstamp(world, kind, key) {
  await world.stop();
  await world.patch(kind, key, { metadata: { annotations: { [place]: null } } });
  expect(await world.restart()).toEqual([]);
}

describe.each([true, false])('with a stamp (%s)', (stamped) => {
  it('a copy of a trust Secret is left alone, and the original still moves', async () => {
    const world = await simulate([...pki(), publishing()]);
    expect(world.get('Secret', 'trust').metadata.annotations[place]).toBe('default/trust');
    if (!stamped) await unstamp(world, 'Secret', 'trust');
    const keys = ['default/backup', 'other/trust'];
    const copies = [await copy(world, 'Secret', 'trust', keys[0]), await copy(world, 'Secret', 'trust', keys[1])];
    await world.restart();
    await world.apply(publishing('moved'));
    await world.request('root', 'rotate');
    await world.advance('2h');
    expect([world.status('root').revision, world.get('Secret', 'trust')]).toEqual([2, undefined]);
    expect(keys.map((key) => world.get('Secret', key))).toEqual(copies);
  });

  it.each([
    ['Secret', 'secret'],
    ['ConfigMap', 'configMap'],
  ])("a copy of a Bundle's %s is left alone, and Promote does not wait for it", async (kind, type) => {
    const target = { [type]: { key: 'ca.pem' }, namespaceSelector: { matchLabels: { team: 'yes' } } };
    const roots = bundle('roots', [{ issuerRef: { name: 'ca', namespace: 'default' } }], target);
    const world = await simulate([...pki(), namespace('team', { team: 'yes' }), namespace('other'), roots]);
    if (!stamped) await unstamp(world, kind, 'team/roots');
    const keys = ['team/backup', 'other/roots'];
    const by = stamped ? {} : { managedFields: [{ manager: 'mirror' }] };
    const copies = [
      await copy(world, kind, 'team/roots', keys[0], by),
      await copy(world, kind, 'team/roots', keys[1], by),
    ];
    await world.request('root', 'rotate');
    await world.advance('61m');
    expect([world.status('root').revision, world.get(kind, 'team/roots').metadata.annotations[place]]).toEqual([
      2,
      'team/roots',
    ]);
    await world.patch('Namespace', 'team', { metadata: { labels: null } });
    expect([world.get(kind, 'team/roots'), ...keys.map((key) => world.get(kind, key))]).toEqual([undefined, ...copies]);
  });
});

it('a copy that an issuer is then told to write to is kept current, and is not deleted with it', async () => {
  const world = await simulate([...pki(), publishing()]);
  await copy(world, 'Secret', 'trust', 'default/theirs');
  await world.apply(publishing('theirs'));
  await world.request('root', 'rotate');
  await world.delete('Issuer', 'ca');
  expect(world.certs('theirs', 'ca.crt')).toHaveLength(2);
});
