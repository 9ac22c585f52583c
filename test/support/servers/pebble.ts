/** A real Pebble that validates for real, behind a proxy that counts and can meddle. */
import { X509Certificate } from 'node:crypto';
import { goProgram } from '../go.ts';
import { issuer, secret } from '../manifests.ts';
import { freePort } from '../ports.ts';
import { start, until } from '../processes.ts';
import { program } from '../programs.ts';
import { temporaryFile } from '../x509.ts';
import { json, proxy, request, serverIdentity } from './stub.ts';

/** Debian's is 2.4, which has no profiles and no renewal information. */
export const currentPebble = () => goProgram('github.com/letsencrypt/pebble/v2/cmd/pebble', 'v2.10.3');

/** It listens on loopback only, and looks every name up in `bind`. */
export async function startPebble(bind, { env, file = program('pebble'), ...settings } = {}) {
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
  // The current one refuses a client that does not name itself.
  const headers = { 'User-Agent': 'tests' };
  const manage = (path, body) => request(`https://127.0.0.1:${managementPort}${path}`, { headers, body });
  let running;
  const launch = async () => {
    // Every order validates anew, so that no test passes on the proof of another.
    running = start(file, flags, {
      env: { ...process.env, PEBBLE_VA_NOSLEEP: '1', PEBBLE_AUTHZREUSE: '0', ...env },
    });
    await until(
      async () => (await request(`https://127.0.0.1:${port}/dir`, { headers })).status === 200 && manage('/roots/0'),
      {
        every: 100,
      },
    ).catch((error) => {
      throw new Error(`Pebble did not start:\n${running.output.slice(-2000)}`, { cause: error });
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
    /** What the current Pebble is to say when it is asked when to renew this certificate. */
    async advise(pem, advice) {
      const body = JSON.stringify({ Certificate: pem, ARIResponse: JSON.stringify(advice) });
      const reply = await manage('/set-renewal-info/', body);
      if (reply.status !== 200) throw new Error(reply.body);
    },
    log: () => running.output,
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
