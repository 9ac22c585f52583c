import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { TreeController } from '../../src/features/trees/controller.ts';
import { forecast } from '../../src/reports/forecast.ts';
import { kinds, tree } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';

const ca = { name: 'ca', isCA: true, duration: '3650d' };
const mid = { name: 'mid', isCA: true, signedBy: 'ca', secretName: 'elsewhere' };
const leaf = (name, more) => ({ name, signedBy: 'ca', dnsNames: [`${name}.test`], ...more });
const whole = tree('cp', { certificates: [ca, mid, leaf('web')] });
const names = async (world) =>
  [...(await world.all('Certificate')), ...(await world.all('Issuer'))].map(
    ({ kind, metadata }) => `${kind} ${metadata.name}`,
  );
const remaining = ['Certificate cp-ca', 'Issuer cp-ca', 'Issuer cp-self-signed'];

function copy(world, kind, from, name, spec) {
  const { apiVersion, metadata, spec: original } = world.get(kind, from);
  const { namespace, annotations, ownerReferences } = metadata;
  return {
    apiVersion,
    kind,
    metadata: { namespace, name, annotations, ownerReferences },
    spec: { ...original, ...spec },
  };
}

/** Leaves the children as they were before there was a mark of their name. */
async function unmark(world) {
  await world.stop();
  for (const [kind, name] of (await names(world)).map((one) => one.split(' ')))
    await world.patch(kind, name, { metadata: { annotations: { 'perennial.dev/tree-made-as': null } } });
}

describe("a copy of a tree's child", () => {
  const copies = (world) => [
    copy(world, 'Certificate', 'cp-web', 'mine', { secretName: 'mine' }),
    copy(world, 'Certificate', 'cp-web', 'cp-web-2', { secretName: 'cp-web-2' }),
    copy(world, 'Issuer', 'cp-ca', 'cp-ca-2'),
  ];
  const withCopies = [...remaining, 'Certificate mine', 'Certificate cp-web-2', 'Issuer cp-ca-2'].sort();

  it.each([
    ['', async () => undefined],
    [' that had no mark', unmark],
  ])('%s stays, while removed entries go', async (_, prepare) => {
    const world = await simulate([whole]);
    await prepare(world);
    await world.apply(copies(world));
    await world.restart();
    await world.apply(tree('cp', { certificates: [ca] }));
    await world.restart();
    expect((await names(world)).sort()).toEqual(withCopies);
  });

  it('is not taken over by a new entry of its name', async () => {
    const world = await simulate([whole]);
    await world.apply(copies(world), tree('cp', { certificates: [ca, leaf('web-2')] }));
    expect(world.condition('cp', 'Ready', 'CertificateTree').reason).toBe('NameTaken');
  });

  it('is told from an unmarked entry that was removed while no operator ran', async () => {
    const world = await simulate([whole]);
    await unmark(world);
    await world.apply(
      copy(world, 'Certificate', 'cp-web', 'cp-web-2'),
      copy(world, 'Issuer', 'cp-mid', 'cp-mid-2'),
      tree('cp', { certificates: [ca] }),
    );
    await world.start();
    expect((await names(world)).sort()).toEqual([...remaining, 'Certificate cp-web-2', 'Issuer cp-mid-2'].sort());
  });
});

it.each(['90d', '1h'])('does not grow a tree again for each renewal of an entry that lasts %s', async (duration) => {
  const runs = vi.spyOn(TreeController.prototype, 'reconcile');
  onTestFinished(() => runs.mockRestore());
  const certificates = [ca, ...Array.from({ length: 40 }, (_, index) => leaf(`leaf-${index}`, { duration }))];
  const { events, problems } = await forecast({
    objects: [{ kind: kinds.CertificateTree, object: tree('cp', { certificates }) }],
    homes: { clusterResourceNamespace: 'perennial', certManagerResourceNamespace: 'cert-manager' },
    from: Date.UTC(2030, 0),
    until: Date.UTC(2031, 0),
  });
  expect([problems, events.length > 200]).toEqual([[], true]);
  expect(runs.mock.calls.length).toBeLessThan(10);
});
