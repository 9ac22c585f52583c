/** The real command, with the very commands that its warning gives. */
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { day } from '../../src/api/time.ts';
import { startCluster } from '../support/cluster.ts';
import { folders } from '../support/folder.ts';
import { certificate, condition, decodeFiles, kinds, pki, toYaml } from '../support/manifests.ts';
import { command, run, scratch, start, until } from '../support/processes.ts';
import { program } from '../support/programs.ts';
import { handshake } from '../support/tls.ts';
import { certsOf, verify, verifyFiles } from '../support/x509.ts';

const manifests = [...pki({ rotation: { stageFor: '2s' } }), certificate('api')];
const commandsIn = (message) => /run: (.*) ; to distrust it now, run: (.*)$/.exec(message).slice(1);
const shell = (line, cwd, env) =>
  run('sh', ['-c', line.replace(/^perennial/, `"${process.execPath}" "${command}"`)], {
    cwd,
    env: { ...process.env, ...env },
  });

/** `place` has the files of a Secret, the warning of the root, and the accident. */
async function loseAndRestore(place) {
  const signedBy = (ca) =>
    until(async () => {
      const files = await place.files('api');
      return verify(files['tls.crt'], ca['tls.crt']) === 'OK' && files;
    });
  const rootCount = (count) => until(async () => certsOf((await place.files('api'))['ca.crt']).length === count);
  await rootCount(1);
  const [root, before] = [await place.files('root'), await place.files('api')];
  await place.backUpAndDelete();
  await rootCount(2);
  const [restore, distrust] = commandsIn(await until(place.warning));
  const loaded = await place.files('api');
  const moved = await signedBy(await place.files('root'));
  expect(await handshake(moved, loaded, 'api.test')).toBe('OK');
  expect(verify(before['tls.crt'], moved['ca.crt'])).toBe('OK');

  expect(await place.shell(restore)).toMatchObject({ code: 0 });
  expect(await handshake(await signedBy(root), moved, 'api.test')).toBe('OK');
  expect((await place.files('root'))['tls.key']).toBe(root['tls.key']);

  await until(async () => !(await place.warning()));
  expect(await place.shell(distrust)).toMatchObject({ code: 0 });
  await rootCount(1);
  expect(verify(moved['tls.crt'], (await place.files('api'))['ca.crt'])).not.toBe('OK');
}

const warningIn = (status) => status?.conditions.find(({ reason }) => reason === 'RootReplaced')?.message;

describe('a root that is deleted, restored and then distrusted', () => {
  it('in a folder', async () => {
    const folder = folders(manifests);
    const operator = folder.start();
    onTestFinished(() => operator.stop());
    await loseAndRestore({
      files: folder.files,
      warning: async () => warningIn(await folder.status('root')),
      shell: (line) => shell(line, folder.base),
      async backUpAndDelete() {
        // Node 24's own cp leaves the links inside a folder as links.
        await run('cp', ['-RL', folder.path('root'), join(folder.base, 'BACKUP')]);
        rmSync(folder.path('root'), { recursive: true });
      },
    });
  });

  it('on a cluster', async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const operator = cluster.startOperator();
    onTestFinished(() => operator.stop());
    await cluster.kubectl(['apply', '-f', '-'], toYaml(manifests));
    const [base, get] = [scratch(), (kind, name) => cluster.store.get(kind, { namespace: 'default', name })];
    await loseAndRestore({
      files: async (name) => decodeFiles(await get(kinds.Secret, name)),
      warning: async () => warningIn((await get(kinds.Certificate, 'root')).status),
      shell: (line) =>
        shell(line, base, {
          KUBECONFIG: cluster.kubeconfig,
          HOME: base,
          PATH: `${dirname(program('kubectl'))}:${process.env.PATH}`,
        }),
      async backUpAndDelete() {
        writeFileSync(
          join(base, 'backup.yaml'),
          (await cluster.kubectl(['get', 'secrets,perennial', '-A', '-o', 'yaml'])).stdout,
        );
        await cluster.kubectl(['delete', 'secret', 'root']);
      },
    });

    // A root that was made by a clock which ran ahead, with a restart before that was set right.
    await operator.stop();
    const clock = movableClock(70 * day);
    const namespace = await cluster.namespace();
    const ahead = clock.start('--kubeconfig', cluster.operatorKubeconfig, '--namespace', namespace);
    onTestFinished(() => ahead.stop());
    await cluster.kubectl(['apply', '-f', '-'], toYaml(pki({}, namespace)));
    await until(async () =>
      condition(await cluster.store.get(kinds.Certificate, { namespace, name: 'root' }), 'Ready'),
    );
    await ahead.stop();
    const right = cluster.startOperator();
    onTestFinished(() => right.stop());
    const files = async () => decodeFiles(await cluster.store.get(kinds.Secret, { namespace, name: 'root' }));
    await until(async () => verifyFiles(await files()) === 'OK');
  });
});

function movableClock(offset) {
  const file = join(scratch(), 'offset');
  const set = (to) => (writeFileSync(`${file}.new`, String(to)), renameSync(`${file}.new`, file));
  set(offset);
  const preload = new URL(`../support/movable-clock.js?${encodeURIComponent(file)}`, import.meta.url).href;
  return {
    set,
    start: (...flags) =>
      start(process.execPath, ['--import', preload, command, 'run', '--log-format', 'text', ...flags]),
  };
}

it('reissues what a clock spoiled that ran 70 days ahead, a root too, with no restart', async () => {
  const [folder, clock] = [folders(manifests), movableClock(0)];
  const operator = clock.start('--dir', folder.dir, '--out', folder.out);
  onTestFinished(() => operator.stop());
  const before = await until(() => folder.files('api'));
  clock.set(70 * day);
  folder.write([...manifests, ...pki({}, 'lab'), certificate('lab/young')]);
  await until(() => folder.files('api')['tls.crt'] !== before['tls.crt'] && folder.files('../lab/young'));
  expect(verifyFiles(folder.files('../lab/young'))).toContain('not yet valid');
  clock.set(0);
  await until(() => ['api', '../lab/young'].every((name) => verifyFiles(folder.files(name)) === 'OK'));
  expect(await handshake(folder.files('api'), before, 'api.test')).toBe('OK');
  expect(operator.output).toContain('The clock stepped');
});

it("keeps a root that is lost together with the folder's state", async () => {
  const folder = folders([...pki(), certificate('api')]);
  await folder.once();
  const before = folder.files('api');
  for (const path of [folder.path('root'), join(folder.out, '.perennial')]) rmSync(path, { recursive: true });
  expect((await folder.once()).stderr).toContain('RootReplaced');
  expect([folder.files('api')['tls.crt'], certsOf(folder.files('api')['ca.crt']).length]).toEqual([
    before['tls.crt'],
    2,
  ]);
});
