import { existsSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { folders } from '../support/folder.ts';
import { annotated, certificate, condition, pki, secret, tree } from '../support/manifests.ts';
import { perennial, run } from '../support/processes.ts';

const me = userInfo();
const idOf = async (flag, name) => Number((await run('id', [flag, name])).stdout);
// Only root can give a file away. For anyone else, all three are the same user.
const [service, other] =
  me.uid === 0
    ? [
        { uid: 1234, gid: 5678 },
        { username: 'nobody', uid: await idOf('-u', 'nobody'), gid: await idOf('-g', 'nobody') },
      ]
    : [me, me];
const asService = ['--owner', `${service.uid}:${service.gid}`];
const notes = (fields) =>
  Object.fromEntries(Object.entries(fields).map(([name, value]) => [`files.perennial.dev/${name}`, value]));
const template = (fields) => ({ secretTemplate: { annotations: notes(fields) } });
const accessOf = (path) => (({ uid, gid, mode }) => `${uid}:${gid} ${(mode & 0o777).toString(8)}`)(statSync(path));
const access = ({ uid, gid }, mode) => `${uid}:${gid} ${mode}`;
const keptBack = pki(template({ owner: me.username, 'key-mode': '0400' }));

it('follows the annotations as they are added, changed and removed, and reissues nothing', async () => {
  const folder = folders([...pki(), certificate('api')]);
  await folder.once();
  const before = folder.files('api');
  for (const [fields, flags, expected] of [
    [{ owner: other.username }, [], access(other, 600)],
    [{}, [], access(me, 600)],
    [
      { owner: `${other.uid}:${service.gid}`, 'key-mode': '440' },
      [...asService, '--key-mode', '0640'],
      access({ ...other, gid: service.gid }, 440),
    ],
    [{}, [...asService, '--key-mode', '0640'], access(service, 640)],
    [{}, ['--owner', other.username], access(other, 600)],
  ]) {
    folder.write([...pki(), certificate('api', template(fields))]);
    expect((await folder.once(...flags)).code).toBe(0);
    expect([accessOf(folder.path('api', 'tls.key')), folder.files('api')]).toEqual([expected, before]);
  }
});

it("keeps a root's key and directories from --owner, also through a restart and a lost state", async () => {
  const folder = folders([...pki(), certificate('api')]);
  expect((await folder.once(...asService)).stderr).toMatch(
    /--owner hands out the key of the CA in Secret default\/root.*files.perennial.dev\/owner/,
  );
  folder.write([...keptBack, certificate('api')]);
  await folder.once(...asService);
  for (const disturb of [
    () => run('chmod', ['644', folder.path('root', 'tls.key')]),
    () => folder.command('rotate', 'root', '--now'),
    () => rmSync(join(folder.out, '.perennial'), { recursive: true }),
  ]) {
    await disturb();
    expect(await folder.once(...asService)).toMatchObject({
      code: 0,
      stderr: expect.not.stringContaining('hands out'),
    });
    expect(['root', 'api'].map((name) => accessOf(folder.path(name, 'tls.key')))).toEqual([
      access(me, 400),
      access(service, 600),
    ]);
    expect([[], ['root'], ['root', '..data']].map((parts) => statSync(folder.path(...parts)).uid)).toEqual(
      Array(3).fill(me.uid),
    );
  }
});

it("does not hand over a key that is linked into --owner's directory", async () => {
  const folder = folders([...keptBack, certificate('api')]);
  await folder.once(...asService);
  symlinkSync('../root/tls.key', folder.path('api', 'linked'));
  await folder.command('renew', 'api');
  await folder.once(...asService);
  expect('linked' in folder.files('api')).toBe(service.uid === me.uid);
  expect(statSync(folder.path('root', 'tls.key')).uid).toBe(me.uid);
});

it.each([
  [{ owner: 'no-such-user' }, /names the user "no-such-user".*Create it/],
  [{ owner: '0:no-such-group' }, /names the group "no-such-group"/],
  [{ owner: 'a b' }, /"a b" is not an owner. Write USER or USER:GROUP/],
  [{ 'key-mode': '999' }, /"999" is not a mode. Write an octal mode/],
  [{ onwer: 'root' }, /Did you mean "files.perennial.dev\/owner"/],
])('says what is wrong with %j, and writes no key', async (fields, message) => {
  const folder = folders([...pki(), certificate('api', template(fields))]);
  expect((await folder.once(...asService)).code).toBe(1);
  expect(existsSync(folder.path('api'))).toBe(false);
  expect(condition({ status: await folder.status('api') }, 'Ready').message).toMatch(message);
  const [checked, status] = [await perennial('check', folder.dir), await folder.command('status')];
  for (const said of [checked.stdout, status.stderr]) {
    expect(said).toMatch(/pki.yaml:\d+: Certificate default\/api: spec.secretTemplate.annotations\["files/);
    expect(said).toMatch(message);
  }
  expect([checked.code, status.code]).toEqual([1, 1]);
});

it('keeps the last good owner after a bad edit, and goes on renewing', async () => {
  const folder = folders(keptBack);
  await folder.once(...asService);
  const before = folder.files('root');
  folder.write(pki(template({ owner: 'no-such-user' })));
  await folder.command('rotate', 'root', '--now');
  expect((await folder.once(...asService)).code).toBe(1);
  expect(folder.files('root')['tls.key']).not.toBe(before['tls.key']);
  expect(accessOf(folder.path('root', 'tls.key'))).toBe(access(me, 400));
});

it('checks a tree, a Secret and an annotation in the wrong place, and lets a user be missing on request', async () => {
  const folder = folders([
    tree('cp', { defaults: template({ owner: 'no-such-user' }), certificates: [{ name: 'ca', isCA: true }] }),
    annotated(secret('own', {}), notes({ 'key-mode': 'rw' })),
    ...pki(),
    annotated(certificate('api'), notes({ owner: '0' })),
  ]);
  expect((await perennial('check', '--allow-missing', folder.dir)).stdout).toMatch(
    /warning: CertificateTree default\/cp: spec.defaults.*\n.*Secret default\/own: metadata.*\n.*Move it to secretTemplate.*\n.*2 errors/,
  );
  expect(await folder.once('--owner', 'no-such-user')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Create it'),
  });
});
