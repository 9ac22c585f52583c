/** A real Vault with TLS and file storage, so that it can be restarted. The engine "pki" has the role "web". */
import { X509Certificate } from 'node:crypto';
import { freePort } from '../ports.ts';
import { scratch, start, until } from '../processes.ts';
import { program } from '../programs.ts';
import { temporaryFile } from '../x509.ts';
import { request, serverIdentity } from './stub.ts';

export const anyName = {
  allow_any_name: true,
  key_type: 'any',
  require_cn: false,
  allowed_uri_sans: '*',
  max_ttl: '1h',
};

export async function startVault() {
  const [directory, port] = [scratch(), await freePort()];
  const { cert, key, caBundle } = serverIdentity();
  const tcp = { address: `127.0.0.1:${port}`, tls_cert_file: temporaryFile(cert), tls_key_file: temporaryFile(key) };
  const url = `https://127.0.0.1:${port}`;
  const config = {
    storage: { file: { path: directory } },
    listener: { tcp },
    api_addr: url,
    disable_mlock: true,
    disable_clustering: true,
  };
  let running, seal;
  const call = async (path, body, token = seal?.root_token, method = undefined) => {
    const reply = await request(`${url}/v1/${path}`, {
      method,
      body: body && JSON.stringify(body),
      headers: token && { 'X-Vault-Token': token },
    });
    if (reply.status >= 300) throw new Error(`Vault ${path}: ${reply.body}`);
    return JSON.parse(reply.body || '{}');
  };
  const generateRoot = async (mount = 'pki', more = {}) =>
    (
      await call(`${mount}/root/generate/internal`, {
        common_name: 'Vault root',
        key_type: 'ec',
        ttl: '8760h',
        ...more,
      })
    ).data;

  const server = {
    url,
    caBundle,
    call,
    generateRoot,
    async start({ sealed = false } = {}) {
      running = start(program('vault'), ['server', `-config=${temporaryFile(JSON.stringify(config))}`], {
        env: { ...process.env, HOME: directory },
      });
      await until(() => call('sys/seal-status'), { every: 100 });
      seal ??= await call('sys/init', { secret_shares: 1, secret_threshold: 1 });
      if (!sealed) await server.unseal();
    },
    async unseal() {
      await call('sys/unseal', { key: seal.keys[0] });
      await until(() => call('sys/mounts'));
    },
    stop: () => running.stop('SIGKILL'),
    async mount(path, role = anyName) {
      await call(`sys/mounts/${path}`, { type: 'pki', config: { max_lease_ttl: '87600h' } });
      await call(`${path}/roles/web`, role);
    },
    newRoot: async (mount = 'pki') =>
      call(`${mount}/config/issuers`, { default: (await generateRoot(mount)).issuer_id }),
    root: async (mount = 'pki') => `${(await call(`${mount}/cert/ca`)).data.certificate.trim()}\n`,
    token: async (more = {}) => (await call('auth/token/create', { policies: ['signer'], ...more })).auth.client_token,
    isRevoked: async (pem, mount = 'pki') =>
      (await call(`${mount}/cert/${new X509Certificate(pem).serialNumber.match(/../g).join(':')}`)).data
        .revocation_time > 0,
  };
  await server.start();
  await server.mount('pki');
  await generateRoot();
  const allow = (...paths) => paths.map((path) => `path "${path}" { capabilities = ["update"] }`).join('\n');
  await call('sys/policies/acl/signer', { policy: allow('+/sign/*', '+/revoke') });
  await call('sys/policies/acl/sign-only', { policy: allow('+/sign/*') });
  return server;
}
