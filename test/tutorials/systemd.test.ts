/**
 * nginx, PostgreSQL and systemd-analyze are real. A temporary folder stands in for the host's root, one user for both
 * root and postgres, and test/support/systemctl.js for systemd, so Restart= and starting at boot are not exercised.
 */
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFailed, onTestFinished } from 'vitest';
import { freePort } from '../support/ports.ts';
import { run, scratch, until } from '../support/processes.ts';
import { program, repository } from '../support/programs.ts';
import { commands, tutorial } from '../support/tutorial.ts';
import { certsOf } from '../support/x509.ts';

const services = ['perennial', 'nginx', 'postgresql'];
/**
 * PostgreSQL refuses to run as root, and nginx would switch users. In a user namespace, whoever runs the tests is
 * "nobody", because initdb needs a user that has a name.
 */
const asUser = ['unshare', '--map-user=65534', '--map-group=65534'];
/** systemd-analyze leaves a file in /run if it may, so it gets a /run of its own. */
const withOwnRun = ['unshare', '-rm', 'sh', '-c', 'mount -t tmpfs none /run && exec "$0" "$@"'];

/** A folder in the place of a host's root, with nginx and PostgreSQL as their packages would leave them. */
async function prepareHost(databasePort) {
  const root = scratch();
  const path = (...parts) => join(root, ...parts);
  for (const folder of ['etc/systemd/system', 'etc/nginx/conf.d', 'usr/local/sbin', 'var/lib', 'run'])
    mkdirSync(path(folder), { recursive: true });
  const bin = commands(
    {
      curl: [program('curl')],
      openssl: [program('openssl')],
      psql: [program('psql')],
      initdb: [...asUser, program('initdb')],
      postgres: [...asUser, program('postgres')],
      nginx: [...asUser, program('nginx')],
      'systemd-analyze': [...withOwnRun, program('systemd-analyze')],
      systemctl: [process.execPath, join(repository, 'test/support/systemctl.js')],
    },
    path('usr/local/bin'),
  );

  const temporaryPaths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${path('run', kind)};`,
  );
  writeFileSync(
    path('etc/nginx/nginx.conf'),
    `daemon off; pid ${path('run/nginx.pid')}; events {}
     http { access_log off; ${temporaryPaths.join(' ')} include conf.d/*.conf; }`,
  );
  const data = path('var/lib/postgresql');
  const login = ['--username=postgres', '--auth-local=trust', '--auth-host=scram-sha-256'];
  expect(await run(join(bin, 'initdb'), [data, ...login, '--no-locale', '--no-sync'])).toMatchObject({ code: 0 });

  const nginx = `${bin}/nginx -e stderr -c ${path('etc/nginx/nginx.conf')}`;
  const postgres = `${bin}/postgres -D ${data} -h 127.0.0.1 -p ${databasePort} -k ${path('run')}`;
  const units = {
    'nginx.service': `[Service]\nExecStart=${nginx}\nExecReload=${nginx} -s reload\n`,
    'postgresql.service': `[Service]\nExecStart=${postgres}\nExecReload=/bin/sh ${path('hup')} $MAINPID\nKillSignal=SIGINT\n`,
    // Every service depends on this one, and a machine without systemd does not have it.
    'sysinit.target': '[Unit]\nDescription=System initialization\n',
  };
  writeFileSync(path('hup'), 'kill -HUP "$1"\n');
  for (const [name, unit] of Object.entries(units)) writeFileSync(path('etc/systemd/system', name), unit);
  return { root, path, bin };
}

it('keeps nginx and PostgreSQL on certificates that are renewed, without a restart', async () => {
  const [webPort, databasePort] = [await freePort(), await freePort()];
  const { root, path, bin } = await prepareHost(databasePort);
  const units = path('etc/systemd/system');
  const page = tutorial('systemd.md', {
    substitutions: {
      ...Object.fromEntries(['/etc/', '/var/lib/', '/usr/local/'].map((folder) => [folder, root + folder])),
      8443: webPort,
      5432: databasePort,
      // There is one user.
      'owner: postgres': `owner: ${userInfo().username}`,
      '600 postgres': `600 ${userInfo().username}`,
      'runuser -u postgres -- psql': `psql -h ${path('run')} -p ${databasePort} -U postgres`,
    },
    bin,
    env: { SYSTEMD_ROOT: root, SYSTEMD_UNIT_PATH: units },
  });
  // Before anything runs, so that an edit of the page cannot reach this machine's own files.
  const paths = page.script.match(/(?<=^|[\s='"(])\/[\w/.-]+/gm);
  expect(paths.filter((one) => !one.startsWith(root) && one !== '/dev/null')).toEqual([]);
  const read = (...parts) => (existsSync(path(...parts)) ? readFileSync(path(...parts), 'utf8') : '');
  onTestFailed(() => console.error(services.map((name) => read('run', `${name}.log`)).join('\n')));
  // PostgreSQL leaves shared memory behind if it is killed.
  onTestFinished(async () => {
    await run(join(bin, 'systemctl'), ['stop', 'postgresql'], { env: { SYSTEMD_ROOT: root } });
    await until(() => !read('var/lib/postgresql/postmaster.pid'));
  });

  expect(await page.shell('systemctl start nginx && systemctl start postgresql')).toEqual({ code: 0, output: '' });
  await until(() => read('run/nginx.pid') && /^ready/m.test(read('var/lib/postgresql/postmaster.pid')));
  const processes = () => [read('run/nginx.pid'), parseInt(read('var/lib/postgresql/postmaster.pid'))];
  const atFirst = processes();

  await page.through('systemd-analyze verify');
  // It exits with 0 for a setting that it ignores, so its silence is checked too.
  expect(await page.shell(`systemd-analyze verify ${units}/*.service`)).toEqual({ code: 0, output: '' });
  await page.finish();

  const secret = (name, file) => `var/lib/perennial/default/host-${name}/${file}`;
  const issued = ['web', 'db'].map((name) => `serial=${certsOf(read(secret(name, 'tls.crt')))[0].serialNumber}\n`);
  expect((await page.shell('serials')).output).toBe(issued.join(''));
  expect(processes()).toEqual(atFirst);
  const keys = [secret('root', 'tls.key'), secret('web', 'tls.key'), secret('db', 'tls.key')];
  expect(keys.map((key) => statSync(path(key)).mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
});
