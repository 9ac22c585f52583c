/** nginx and PostgreSQL on loopback, each with the files of a Secret's folder. They read those only when told to. */
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { freePort } from '../ports.ts';
import { run, scratch, start, until } from '../processes.ts';
import { program } from '../programs.ts';

/** PostgreSQL refuses to run as root, and nginx would switch users. */
const asUser = ['--map-user=65534', '--map-group=65534'];

async function listening(server, port) {
  await until(async () => {
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    return socket.destroy();
  }).catch(() => Promise.reject(new Error(server.output)));
  return { ...server, port, address: `127.0.0.1:${port}`, reload: () => server.signal('SIGHUP') };
}

/** Each of `sites` is the directives of one server block. */
export async function startNginx(...sites) {
  const [directory, port] = [scratch(), await freePort()];
  const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${directory}/${kind};`,
  );
  const servers = sites.map((site) => `server { listen 127.0.0.1:${port} ssl; ${site} }`);
  const file = join(directory, 'nginx.conf');
  writeFileSync(
    file,
    `daemon off; pid ${directory}/pid; events {} http { access_log off; ${paths.join(' ')} ${servers.join(' ')} }`,
  );
  return listening(start('unshare', [...asUser, program('nginx'), '-e', 'stderr', '-c', file]), port);
}

export const nginxFiles = (folder) => `ssl_certificate ${folder}/tls.crt; ssl_certificate_key ${folder}/tls.key;`;

export async function startPostgres(folder) {
  const [directory, port] = [scratch(), await freePort()];
  const data = join(directory, 'data');
  await run('unshare', [...asUser, program('initdb'), data, '--username=postgres', '--no-locale', '--no-sync']);
  const settings = `ssl = on\nssl_cert_file = '${folder}/tls.crt'\nssl_key_file = '${folder}/tls.key'\nssl_ca_file = '${folder}/ca.crt'\n`;
  writeFileSync(join(data, 'postgresql.auto.conf'), readFileSync(join(data, 'postgresql.auto.conf')) + settings);
  writeFileSync(join(data, 'pg_hba.conf'), 'hostssl all all 127.0.0.1/32 cert\n');
  const flags = ['-D', data, '-h', '127.0.0.1', '-p', String(port), '-k', directory];
  return listening(start('unshare', [...asUser, program('postgres'), ...flags]), port);
}
