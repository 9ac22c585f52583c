/** A real `cfssl serve`, with a database so that it can revoke. */
import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { freePort } from '../ports.ts';
import { scratch, start, until } from '../processes.ts';
import { program } from '../programs.ts';
import { opensslCA, temporaryFile } from '../x509.ts';
import { request, serverIdentity } from './stub.ts';

export const authKey = '5ec2e75ec2e75ec2e75ec2e75ec2e700';

const usages = ['signing', 'server auth', 'client auth'];
const config = {
  signing: {
    default: { expiry: '1h', backdate: '1m', usages },
    profiles: {
      year: { expiry: '8760h', usages },
      guarded: { expiry: '2h', usages, auth_key: 'main' },
    },
  },
  auth_keys: { main: { type: 'standard', key: authKey } },
};

const columns =
  'serial_number blob, authority_key_identifier blob, ca_label blob, status blob, reason int, expiry timestamp, revoked_at timestamp, pem blob';

export async function startCfssl({ database = true } = {}) {
  const port = await freePort();
  const { cert, key, caBundle } = serverIdentity();
  const file = join(scratch(), 'certs.db');
  const sql = (statement) =>
    execFileSync(program('sqlite3'), ['-cmd', '.timeout 5000', file, statement], { encoding: 'utf8' }).trim();
  sql(`CREATE TABLE certificates (${columns})`);
  let running;
  const server = {
    url: `https://127.0.0.1:${port}`,
    caBundle,
    ca: opensslCA({ subject: '/CN=CFSSL root' }),
    async start() {
      running = start(program('cfssl'), [
        ...['serve', '-address', '127.0.0.1', '-port', String(port), '-config', temporaryFile(JSON.stringify(config))],
        ...['-ca', temporaryFile(server.ca['tls.crt']), '-ca-key', temporaryFile(server.ca['tls.key'])],
        ...['-tls-cert', temporaryFile(cert), '-tls-key', temporaryFile(key)],
        ...(database ? ['-db-config', temporaryFile(JSON.stringify({ driver: 'sqlite3', data_source: file }))] : []),
      ]);
      await until(() => request(`${server.url}/api/v1/cfssl/info`, { body: '{}' }));
    },
    stop: () => running.stop('SIGKILL'),
    async newRoot() {
      await server.stop();
      server.ca = opensslCA({ subject: '/CN=CFSSL root' });
      await server.start();
    },
    root: async () => server.ca['tls.crt'],
    /** The status and the reason in its database, as "revoked|1". */
    recordOf: (pem) =>
      sql(
        `SELECT status, reason FROM certificates WHERE serial_number = '${BigInt(`0x${new X509Certificate(pem).serialNumber}`)}'`,
      ),
    isRevoked: async (pem) => server.recordOf(pem).startsWith('revoked'),
  };
  await server.start();
  return server;
}
