/** A real Pebble that validates for real, behind a proxy that counts and can meddle. */
import { X509Certificate } from 'node:crypto';
import { issuer, secret } from '../manifests.ts';
import { freePort } from '../ports.ts';
import { start, until } from '../processes.ts';
import { program } from '../programs.ts';
import { temporaryFile } from '../x509.ts';
import { json, proxy, request, serverIdentity } from './stub.ts';

export async function startPebble(bind, { env, ...settings } = {}) {
  const [port, managementPort, httpPort] = [
    await freePort(),
    await freePort(),
    settings.httpPort ?? (await freePort()),
  ];
  const { cert, key, caBundle } = serverIdentity();
  const config = {
    listenAddress: `127.0.0.1:${port}`,
    managementListenAddress: `127.0.0.1:${managementPort}`,
    certificate: temporaryFile(cert),
    privateKey: temporaryFile(key),
    certificateValidityPeriod: 90 * 86_400,
    httpPort,
    ...settings,
  };
  const flags = ['-config', temporaryFile(JSON.stringify({ pebble: config })), '-strict', '-dnsserver', bind.address];
  const manage = (path) => request(`https://127.0.0.1:${managementPort}${path}`);
  let running;
  const launch = async () => {
    // Every order validates anew, so that no test passes on the proof of another.
    running = start(program('pebble'), flags, {
      env: { ...process.env, PEBBLE_VA_NOSLEEP: '1', PEBBLE_AUTHZREUSE: '0', ...env },
    });
    await until(async () => (await request(`https://127.0.0.1:${port}/dir`)).status === 200 && manage('/roots/0'), {
      every: 100,
    });
  };
  await launch();
  const front = await proxy(`https://127.0.0.1:${port}`, { tls: true });

  return {
    front,
    httpPort,
    root: async (index = 0) => (await manage(`/roots/${index}`)).body,
    /** "Valid" or "Revoked", and the reason. */
    statusOf: async (pem) =>
      JSON.parse((await manage(`/cert-status-by-serial/${new X509Certificate(pem).serialNumber}`)).body),
    /** The Issuer "acme". */
    issuer: (solvers, more, key = 'acme') =>
      issuer(key, {
        acme: { server: `${front.url}/dir`, caBundle, privateKeySecretRef: { name: 'account' }, solvers, ...more },
      }),
    /** It forgets every account and order. */
    restart: () => running.stop('SIGKILL').then(launch),
    stop: () => (front.close(), running.stop('SIGKILL')),
  };
}

export const tsigSecret = (bind, key = 'tsig') => secret(key, { secret: bind.secret });

export const rfc2136Solver = (bind, more = {}, provider = {}) => ({
  dns01: {
    rfc2136: {
      nameserver: bind.address,
      tsigKeyName: 'key-sha256',
      tsigAlgorithm: 'HMACSHA256',
      tsigSecretSecretRef: { name: 'tsig', key: 'secret' },
      ...provider,
    },
    ...more,
  },
});

/** Only BIND is ever asked: as the flags of the command, and as the settings of an operator in this process. */
export const dnsFlags = (bind) => ['--dns01-recursive-nameservers', bind.address, '--dns01-recursive-nameservers-only'];
export const dnsSettings = (bind) => ({ dns01: { nameservers: [bind.address], port: bind.port } });

export const payloadOf = ({ body }) =>
  JSON.parse(Buffer.from(JSON.parse(body).payload, 'base64url').toString() || 'null');

export const problem = (code, detail, status = 400, headers = {}) =>
  json({ type: `urn:ietf:params:acme:error:${code}`, detail }, status, {
    'content-type': 'application/problem+json',
    ...headers,
  });

/** A hook that changes the directory and leaves the rest to `other`. */
export const extendingDirectory = (fields, other) => async (call, forward) => {
  if (call.path !== '/dir') return other?.(call, forward);
  return json({ ...JSON.parse((await forward()).body), ...fields });
};
