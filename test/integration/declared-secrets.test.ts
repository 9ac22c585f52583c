/** A Secret that is declared among the manifests, and that the operator has since moved on from. */
import { createPublicKey } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { createOperator } from '../../src/index.ts';
import { folders } from '../support/folder.ts';
import { annotated, certificate, condition, pki, secret, tree } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { certsOf, opensslCA, startOf, verify, verifyFiles } from '../support/x509.ts';

const rest = [...pki(), certificate('api')];
const newRoot = () => opensslCA({ subject: '/CN=root' });
const labelled = (manifest) => ({ ...manifest, metadata: { ...manifest.metadata, labels: { team: 'a' } } });
const loseState = (folder) => rmSync(join(folder.out, '.perennial'), { recursive: true });
/** Certificates tell the time to the second. */
const nextSecond = (time = Date.now()) => until(() => Date.now() >= Math.floor(time / 1000) * 1000 + 1000);

async function rotated(how = '--now') {
  const own = newRoot();
  const folder = folders([secret('root', own), ...rest]);
  await folder.once();
  await folder.command('rotate', 'root', how);
  await folder.once();
  const before = { root: folder.files('root'), api: folder.files('api') };
  expect(before.root['tls.key']).not.toBe(own['tls.key']);
  const declare = (...manifests) => (folder.write([...manifests, ...rest]), folder.once());
  function expectKept({ code, stderr }) {
    expect([code, folder.files('root'), folder.files('api')]).toEqual([0, before.root, before.api]);
    expect(stderr).not.toContain('PRIVATE KEY');
    return stderr;
  }
  /** The new root is trusted, and the leaf is as it was. */
  async function expectStaged(brought) {
    const api = folder.files('api');
    expect([folder.files('root')['tls.key'], api['tls.crt']]).toEqual([brought['tls.key'], before.api['tls.crt']]);
    expect([verifyFiles(api), verify(brought['tls.crt'], api['ca.crt'])]).toEqual(['OK', 'OK']);
    expect(condition({ status: await folder.status('api') }, 'Rotating')).toMatchObject({ reason: 'Staged' });
  }
  return { own, folder, before, declare, expectKept, expectStaged };
}

describe('a declared CA that was rotated', () => {
  it.each(['--now', '--compromised'])('with %s keeps its new key through a label and a lost state', async (how) => {
    const { own, folder, declare, expectKept } = await rotated(how);
    expect(expectKept(await declare(labelled(secret('root', own))))).toMatch(
      /Secret default\/root keeps the key that it has.*has been replaced.*Remove it from the manifest/,
    );
    loseState(folder);
    expectKept(await folder.once());
    expectKept(await declare(secret('root', own)));
    expect(verifyFiles(folder.files('api'))).toBe('OK');
  });

  it('keeps it however the manifest is spelt, damaged, removed and put back', async () => {
    const { own, declare, expectKept } = await rotated('--compromised');
    const other = newRoot();
    const respelt = Object.fromEntries(
      Object.entries(own).map(([file, pem]) => [file, `# ours\n${pem}`.replaceAll('\n', '\r\n')]),
    );
    for (const [manifest, said] of [
      [{ ...secret('root', {}), stringData: respelt }, 'has been replaced'],
      [
        secret('root', { ...own, 'tls.crt': other['tls.crt'] + own['tls.crt'], 'ca.crt': other['tls.crt'] }),
        'has been replaced',
      ],
      [secret('root', opensslCA({ subject: '/CN=root', key: own['tls.key'] })), 'has been replaced'],
      [secret('root', { 'tls.crt': own['tls.crt'] }), 'tls.key is missing. Declare a matching'],
      [secret('root', { ...own, 'tls.key': 'garbage' }), 'tls.key is unreadable'],
      [secret('root', { ...own, 'tls.key': other['tls.key'] }), 'tls.key is not the key of tls.crt'],
      [secret('root', opensslCA({ extensions: ['basicConstraints=CA:FALSE'] })), 'is not a CA'],
      [annotated(secret('root', own), { 'perennial.dev/record': '{}' }), 'has been replaced'],
      [[], ''],
    ])
      expect(expectKept(await declare(...[manifest].flat()))).toContain(said);
    await declare(secret('root', {}));
    expectKept(await declare(secret('root', own)));
  });

  it('never gets a compromised key back, from another manifest or a removed directory', async () => {
    const { own, folder, declare } = await rotated('--compromised');
    const other = newRoot();
    await declare(secret('root', other));
    expect((await declare(secret('root', own))).stderr).toContain('declared compromised');
    expect(folder.files('root')['tls.key']).toBe(other['tls.key']);
    rmSync(folder.path('root'), { recursive: true });
    await folder.once();
    expect(folder.files('root')['tls.key']).not.toBe(own['tls.key']);
    expect(folder.files('api')['ca.crt']).not.toContain(own['tls.crt']);
  });

  it('takes the other keys of the manifest as they change', async () => {
    const { own, folder, before, declare } = await rotated();
    await declare(secret('root', { ...own, note: 'one' }));
    expect(folder.files('root')).toEqual({ ...before.root, note: 'one' });
    await declare(secret('root', own));
    expect(folder.files('root')).toEqual(before.root);
  });

  it('is replaced by another CA, even an older one, and that is staged', async () => {
    const brought = newRoot();
    const { declare, expectStaged } = await rotated();
    expect((await declare(secret('root', brought))).code).toBe(0);
    await expectStaged(brought);
  });

  it('is not replaced by an older CA once the state is lost', async () => {
    const older = newRoot();
    const { folder, declare, expectKept } = await rotated();
    loseState(folder);
    expect(expectKept(await declare(secret('root', older)))).toContain('not known to be newer');
  });

  const following = async (folder, operator, brought) => {
    await until(
      async () =>
        verify(brought['tls.crt'], folder.files('api')['ca.crt']) === 'OK' &&
        condition({ status: await folder.status('api') }, 'Rotating').status === 'True',
    );
    await operator.stop();
  };
  it.each([
    ['--once', (folder) => folder.once()],
    ['a running operator', (folder, brought) => following(folder, folder.start(), brought)],
    [
      'the library',
      async (folder, brought) => {
        const operator = createOperator({ folder, log: { info() {}, warn() {}, error() {} } });
        await operator.start();
        await following(folder, operator, brought);
      },
    ],
  ])('is adopted by %s after a lost state, and then a newer CA is staged', async (_, run) => {
    const { folder, expectStaged } = await rotated();
    await nextSecond();
    const brought = newRoot();
    loseState(folder);
    folder.write([secret('root', brought), ...rest]);
    await run(folder, brought);
    await expectStaged(brought);
  });
});

it('replaces a root that Perennial made with a CA that is declared later', async () => {
  const brought = newRoot();
  const folder = folders(rest);
  await folder.once();
  const before = folder.files('api');
  folder.write([secret('root', brought), ...rest]);
  await folder.once();
  expect([folder.files('root')['tls.key'], folder.files('api')['tls.crt']]).toEqual([
    brought['tls.key'],
    before['tls.crt'],
  ]);
  expect(verifyFiles(folder.files('api'))).toBe('OK');
});

it('takes a new certificate for the key that is in use', async () => {
  const own = newRoot();
  const folder = folders([secret('root', own), ...rest]);
  await folder.once();
  await nextSecond(startOf(certsOf(own['tls.crt'])[0]));
  const longer = opensslCA({ subject: '/CN=root', key: own['tls.key'], days: 4000 });
  folder.write([secret('root', longer), ...rest]);
  await folder.once();
  expect([folder.files('root'), verifyFiles(folder.files('api'))]).toMatchObject([longer, 'OK']);
});

it('does not go back to a declared leaf that was renewed', async () => {
  const own = newRoot();
  const leaf = opensslCA({ subject: '/CN=api', parent: own, days: 90, extensions: ['basicConstraints=CA:FALSE'] });
  const folder = folders([secret('root', own), secret('api', leaf), ...rest]);
  await folder.once();
  await folder.command('renew', 'api');
  await folder.once();
  const renewed = folder.files('api');
  expect(renewed['tls.key']).not.toBe(leaf['tls.key']);
  folder.write([secret('root', own), labelled(secret('api', leaf)), ...rest]);
  await folder.once();
  loseState(folder);
  await folder.once();
  expect(folder.files('api')).toEqual(renewed);
});

it('changes a declared key pair only for another whole key, and not after a lost state', async () => {
  const [first, second] = [newRoot()['tls.key'], newRoot()['tls.key']];
  const folder = folders();
  async function declare(files) {
    folder.write([secret('cp-sa', files), tree('cp', { keyPairs: [{ name: 'sa' }] })]);
    expect((await folder.once()).code).toBe(0);
    const pair = folder.files('cp-sa');
    expect(createPublicKey(pair['private.pem']).export({ type: 'spki', format: 'pem' })).toBe(pair['public.pem']);
    return pair['private.pem'];
  }
  for (const files of [{ 'private.pem': first }, { 'private.pem': 'garbage' }, {}])
    expect(await declare(files)).toBe(first);
  expect(await declare({ 'private.pem': second })).toBe(second);
  loseState(folder);
  expect(await declare({ 'private.pem': first })).toBe(second);
});
