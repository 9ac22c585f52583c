import { existsSync, readdirSync, readFileSync, readlinkSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { folders } from '../support/folder.ts';
import { caIssuer, certificate, pki, secret, toYaml } from '../support/manifests.ts';
import { freePort } from '../support/ports.ts';
import { perennial, until } from '../support/processes.ts';
import { certsOf, opensslCA, verifyFiles } from '../support/x509.ts';

const api = certificate('api');
const modeOf = (path) => (statSync(path).mode & 0o777).toString(8);
const snapshot = (out) =>
  readdirSync(out, { recursive: true })
    .filter((path) => path !== '.perennial')
    .map((path) => `${path} ${statSync(join(out, path)).mtimeMs}`);

describe('--once', () => {
  it("writes the kubelet's layout, and a second run touches nothing", async () => {
    const folder = folders([
      ...pki(),
      certificate('api', { additionalOutputFormats: [{ type: 'DER' }, { type: 'CombinedPEM' }] }),
    ]);
    expect(await folder.once()).toMatchObject({ code: 0, stdout: '' });
    expect(verifyFiles(folder.files('api'))).toBe('OK');
    expect(readlinkSync(folder.path('api', 'tls.crt'))).toBe('..data/tls.crt');
    const modes = ['tls.crt', 'ca.crt', 'tls.key', 'key.der', 'tls-combined.pem'].map((file) =>
      modeOf(folder.path('api', file)),
    );
    expect(modes).toEqual(['644', '644', '600', '600', '600']);
    const before = snapshot(folder.out);
    expect(await folder.once()).toEqual({ code: 0, stdout: '', stderr: '' });
    expect(snapshot(folder.out)).toEqual(before);
  });

  it('applies --key-mode and --owner, also to files that exist', async () => {
    const folder = folders([...pki(), api]);
    const [uid, gid] = process.getuid() === 0 ? [1234, 5678] : [process.getuid(), process.getgid()];
    await folder.once();
    folder.write([certificate('new')], 'more.yaml');
    await folder.once('--key-mode', '0640', '--owner', `${uid}:${gid}`);
    for (const name of ['api', 'new']) {
      expect(modeOf(folder.path(name, 'tls.key'))).toBe('640');
      expect(statSync(folder.path(name, 'tls.key'))).toMatchObject({ uid, gid });
    }
  });

  it('signs with a CA from the manifests, and does not publish its key', async () => {
    const own = opensslCA();
    const folder = folders([{ ...secret('root', {}), stringData: own }, caIssuer(), api]);
    expect((await folder.once()).code).toBe(0);
    expect([folder.files('api')['ca.crt'], readdirSync(folder.path())]).toEqual([own['tls.crt'], ['api']]);
  });

  it('does not go back to a declared CA that it has adopted and rotated', async () => {
    const own = opensslCA({ subject: '/CN=root' });
    const folder = folders([secret('root', own), ...pki(), api]);
    await folder.once();
    await folder.command('rotate', 'root', '--now');
    await folder.once();
    const rotated = folder.files('root');
    await folder.once();
    expect([folder.files('root'), rotated['tls.key'] === own['tls.key']]).toEqual([rotated, false]);
  });

  it('keeps the last good objects of a broken manifest, and deletes only when the folder reads cleanly', async () => {
    const [kept, removed] = ['kept', 'removed'].map((name) => certificate(name, { deletionPolicy: 'Delete' }));
    const folder = folders([...pki(), kept, removed]);
    await folder.once();
    for (const broken of ['{', toYaml([...pki(), { ...kept, spec: { ...kept.spec, duration: 'long' } }])]) {
      folder.write(broken);
      const { revision } = await folder.status('kept');
      await folder.command('renew', 'kept');
      expect(await folder.once()).toMatchObject({ code: 1, stderr: expect.stringMatching(/pki\.yaml:\d+: /) });
      expect((await folder.status('kept')).revision).toBe(revision + 1);
      expect(await folder.command('status')).toMatchObject({ code: 1, stderr: expect.stringContaining('pki.yaml') });
      expect(existsSync(folder.path('removed', 'tls.key'))).toBe(true);
    }
    folder.write([...pki(), kept]);
    expect((await folder.once()).code).toBe(0);
    expect(readdirSync(folder.path())).toEqual(['kept', 'root']);
  });

  it('reissues nothing when its own state is lost', async () => {
    const folder = folders([...pki(), api]);
    await folder.once();
    await folder.command('rotate', 'root', '--now');
    await folder.once();
    const before = [folder.files('root'), folder.files('api')];
    rmSync(join(folder.out, '.perennial'), { recursive: true });
    expect((await folder.once()).code).toBe(0);
    expect([folder.files('root'), folder.files('api')]).toEqual(before);
  });

  it('says which Secret it cannot write, and writes the others', async () => {
    const folder = folders(pki());
    await folder.once();
    writeFileSync(folder.path('blocked'), '');
    folder.write([api, certificate('blocked')], 'more.yaml');
    expect(await folder.once()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Cannot write Secret blocked'),
    });
    expect(verifyFiles(folder.files('api'))).toBe('OK');
  });
});

describe('--on-change', () => {
  const recording = (folder) => ['--on-change', `printf '%s;' "$PERENNIAL_CHANGED" >> ${folder.base}/calls`];
  const calls = (folder) => readFileSync(join(folder.base, 'calls'), 'utf8');

  it('runs once for a batch, and not when nothing changed', async () => {
    const folder = folders([...pki(), api]);
    for (let round = 0; round < 2; round++) await folder.once(...recording(folder));
    expect(calls(folder)).toBe('default/api\ndefault/root;');
  });

  it.each([
    ['fails', ['exit 3'], 'exit code 3'],
    ['hangs', ['sleep 100', '--on-change-timeout', '200ms'], 'did not end within 0.2 s'],
    ['is cut off by a crash', ['kill -9 $PPID'], ''],
  ])('is run again if it %s', async (_, flags, message) => {
    const folder = folders(pki());
    const { code, stderr } = await folder.once('--on-change', ...flags);
    expect([code === 0, stderr]).toEqual([false, expect.stringContaining(message)]);
    await folder.once(...recording(folder));
    expect(calls(folder)).toBe('default/root;');
  });

  it('is retried by a running operator', async () => {
    const folder = folders(pki());
    const operator = folder.start(
      '--on-change',
      `cd ${folder.base}; if [ -e tried ]; then echo "$PERENNIAL_CHANGED" > calls; else touch tried; false; fi`,
    );
    expect(await until(() => calls(folder))).toBe('default/root\n');
    await operator.stop();
  });
});

describe('a running folder', () => {
  it('follows edits, repairs files, takes requests, renews by the clock, and stops cleanly', async () => {
    const folder = folders([...pki(), api]);
    const port = await freePort();
    const operator = folder.start('--metrics-address', `127.0.0.1:${port}`);
    const leaf = () => certsOf(folder.files('api')['tls.crt'])[0];
    const replaces = async (action) => {
      const { serialNumber } = await until(leaf);
      await action();
      await until(() => leaf().serialNumber !== serialNumber);
      expect(verifyFiles(folder.files('api'))).toBe('OK');
    };
    await replaces(() => rmSync(folder.path('api'), { recursive: true }));
    await replaces(() => writeFileSync(folder.path('api', 'tls.key'), 'garbage'));
    await replaces(() => rmSync(folder.path('api', 'tls.crt')));
    await replaces(() => folder.command('renew', 'api'));
    await replaces(() =>
      folder.write([...pki(), certificate('api', { dnsNames: ['new.test'], duration: '10s', renewBefore: '7s' })]),
    );
    await replaces(() => undefined);
    expect(leaf().subjectAltName).toBe('DNS:new.test');
    expect(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).toContain(
      'perennial_certificate_ready{namespace="default",name="api"} 1',
    );
    expect(await operator.stop()).toBe(0);
    expect(readdirSync(folder.path('api')).filter((name) => name.startsWith('..'))).toHaveLength(2);
    expect(operator.output).not.toMatch(/error|PRIVATE/);
  });

  it('is held by one process, and not by one that was killed', async () => {
    const folder = folders(pki());
    const operator = folder.start();
    await until(() => operator.output.includes('Following'));
    expect(await folder.once()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`in use by another Perennial (process ${operator.pid})`),
    });
    await operator.stop('SIGKILL');
    expect((await folder.once()).code).toBe(0);
  });
});

describe('the commands', () => {
  it('print what a rotation will do, and status shows the step', async () => {
    const folder = folders([...pki(), api]);
    await folder.once();
    expect((await folder.command('rotate', 'root')).stdout).toMatch(
      /Stage +now[^]*Promote +in 60m, at 2\S+Z[^]*Retire +by 2/,
    );
    await folder.once();
    const { code, stdout } = await folder.command('status');
    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(/^root .* Staged\n[^]*^root: Staged\n.*Promote waits for stageFor/m),
    ]);
    expect((await folder.command('rotate', 'root', '--compromised')).stdout).toContain('Handshakes fail');
    expect(await folder.command('renew', 'apo')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Did you mean "api"?'),
    });
  });

  it.each([
    [[]],
    [['stauts']],
    [['run', '--dir', 'x']],
    [['run', '--once']],
    [['run', '--dir', 'x', '--out', 'y', '--key-mode', '999']],
    [['run', '--dir', 'x', '--out', 'y', '--kubeconfig', 'z']],
    [['status', '-o', 'xml']],
    [['renew']],
    [['rotate', 'a', '--now', '--compromised']],
  ])('exit with 2 on %j', async (args) => expect(await perennial(...args)).toMatchObject({ code: 2, stdout: '' }));
});
