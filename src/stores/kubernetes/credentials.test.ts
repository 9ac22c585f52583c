/** The ways to an API server that a kubeconfig can describe: plugins, proxies and addresses. */
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import tls from 'node:tls';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { writeKubeconfig } from '../../../test/support/cluster.ts';
import { scratch } from '../../../test/support/processes.ts';
import { proxyEnvironment, startOutside, startSocks, startTinyproxy } from '../../../test/support/servers/proxies.ts';
import { opensslCA } from '../../../test/support/x509.ts';
import { kinds } from '../../api/kinds.ts';
import { Credentials } from './credentials.ts';
import { ExecPlugin } from './exec-plugin.ts';
import { KubernetesStore } from './kubernetes-store.ts';

const root = opensslCA();
const identity = (names) => opensslCA({ subject: '/CN=it', parent: root, extensions: [`subjectAltName=${names}`] });
const usual = identity('IP:127.0.0.1,IP:::1,IP:fd00::1,DNS:api.outside.test');
const trust = { 'certificate-authority-data': btoa(root['tls.crt']) };

/** It tells who asked, and refuses the token "ended". */
async function apiServer(host = '127.0.0.1', { 'tls.crt': cert, 'tls.key': key } = usual) {
  const options = { cert, key, ca: root['tls.crt'], requestCert: true, rejectUnauthorized: false };
  const server = createServer(options, ({ headers: { authorization }, socket }, response) =>
    response
      .writeHead(authorization === 'Bearer ended' ? 401 : 200)
      .end(JSON.stringify({ authorization, certified: socket.authorized })),
  );
  await once(server.listen(0, host), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `https://${host.includes(':') ? `[${host}]` : host}:${server.address().port}`;
}

function open(cluster, user, folder = scratch()) {
  const kubeconfig = writeKubeconfig(join(folder, 'config'), { ...trust, ...cluster }, user);
  const store = new KubernetesStore(new Credentials({ kubeconfig }));
  return () => store.get(kinds.Secret, { namespace: 'a', name: 'b' });
}

describe('a credential plugin', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const printing = (status) => ({ command: 'echo', args: [JSON.stringify({ status })] });

  it("starts from the kubeconfig's folder, is told of the cluster, and runs again after a 401", async () => {
    const [folder, server] = [scratch(), await apiServer()];
    mkdirSync(join(folder, 'bin'));
    const script = `#!/bin/sh
[ -e "$RUNS" ] && token=fresh || token=ended
printf '%s\\n' "$KUBERNETES_EXEC_INFO" >> "$RUNS"
echo '{"status": {"token": "'$token'", "expirationTimestamp": "2999-01-01T00:00:00Z"}}'`;
    writeFileSync(join(folder, 'bin', 'login'), script, { mode: 0o755 });
    const env = [{ name: 'RUNS', value: join(folder, 'runs') }];
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'shop' } }];
    const exec = { apiVersion, command: './bin/login', env, provideClusterInfo: true };
    const ask = open({ server, extensions }, { exec }, folder);
    expect(await ask()).toMatchObject({ authorization: 'Bearer fresh' });
    await ask();
    const spec = { interactive: false, cluster: { server, ...trust, config: { audience: 'shop' } } };
    const runs = readFileSync(join(folder, 'runs'), 'utf8').trim().split('\n');
    expect(runs.map((line) => JSON.parse(line))).toEqual(Array(2).fill({ kind: 'ExecCredential', apiVersion, spec }));
  });

  it('gives a client certificate, and yields to a token that is written down', async () => {
    const server = await apiServer();
    const exec = printing({ clientCertificateData: usual['tls.crt'], clientKeyData: usual['tls.key'] });
    expect(await open({ server }, { exec })()).toEqual({ certified: true });
    expect(await open({ server }, { exec, token: 'own' })()).toEqual({ authorization: 'Bearer own', certified: false });
  });

  it.each([
    [undefined, true],
    ['2001-01-01T00:00:00Z', false],
  ])('with the end %s is kept: %s', async (expirationTimestamp, kept) => {
    const plugin = new ExecPlugin(printing({ token: 't', expirationTimestamp }), {});
    expect((await plugin.credential()) === (await plugin.credential())).toBe(kept);
  });

  it.each([
    [{ command: 'sleep', args: ['60'] }, 'sleep did not end within 1 s'],
    [{ command: 'yes' }, 'limit of 4 MiB'],
    [{ command: 'sh', args: ['-c', 'echo t0ken >&2; exit 3'] }, 'sh ended with 3'],
    [{ command: '/absent/login', installHint: 'Get it\nfrom IT.' }, '/absent/login was not found (Get it from IT.)'],
    [printing({ clientKeyData: 't0ken' }), 'printed no token'],
  ])('%j fails by its cause', async (exec, words) => {
    const plugin = new ExecPlugin(exec, {}, exec.command === 'sleep' ? 1000 : undefined);
    const { message } = await plugin.credential().catch((error) => error);
    expect(message).toContain(words);
    expect(message).not.toContain('t0ken');
  });
});

describe('a proxy', () => {
  const user = { 'client-certificate-data': btoa(usual['tls.crt']), 'client-key-data': btoa(usual['tls.key']) };

  it('is taken from proxy-url, or else from HTTPS_PROXY', async () => {
    const outside = await startOutside();
    const tinyproxy = await startTinyproxy(outside);
    onTestFinished(() => (vi.unstubAllEnvs(), outside.stop(), tinyproxy.stop()));
    const server = outside.expose('https://api.outside.test', await apiServer(), { inspect: false });
    const environment = proxyEnvironment({ HTTPS_PROXY: tinyproxy.url('wr%40ng') });
    for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);

    const ask = open({ server, 'proxy-url': tinyproxy.url() }, user);
    expect([await ask(), await ask()]).toEqual([{ certified: true }, { certified: true }]);
    expect(outside.seen).toEqual(['CONNECT api.outside.test:443']);
    await expect(open({ server })()).rejects.toThrow(
      `The proxy ${tinyproxy.address} refused the login (HTTP 401), on the way to ${server}. Check the user and password in HTTPS_PROXY.`,
    );
    vi.stubEnv('HTTPS_PROXY', tinyproxy.url());
    expect(await open({ server }, user)()).toEqual({ certified: true });
  });

  it('is asked for an IPv6 address in brackets, which is then checked against the certificate', async () => {
    const outside = await startOutside();
    onTestFinished(outside.stop);
    const ask = async (own) => {
      const server = outside.expose('https://[::1]:6443', await apiServer('127.0.0.1', own), { inspect: false });
      return open({ server, 'proxy-url': `http://127.0.0.1:${outside.port}` })();
    };
    expect(await ask(usual)).toEqual({ certified: false });
    await expect(ask(identity('IP:127.0.0.1,DNS:localhost'))).rejects.toThrow('is not trusted');
  });

  it('may speak SOCKS', async () => {
    const [server, socks] = [await apiServer(), await startSocks('p@ss:w/rd#')];
    onTestFinished(() => socks.stop());
    const by = (password) =>
      open({ server, 'proxy-url': `socks5://operator:${password}@127.0.0.1:${socks.port}` }, user);
    expect(await by(encodeURIComponent('p@ss:w/rd#'))()).toEqual({ certified: true });
    await expect(by('s3cret')()).rejects.toSatisfy(
      ({ message }) => /refused the login.*proxy-url/.test(message) && !message.includes('s3cret'),
    );
  });

  it('that is no URL is refused, and not quoted', () => {
    expect(() => open({ server: 'https://127.0.0.1', 'proxy-url': 'http://me:s3cret@' })).toThrow(
      /^(?!.*s3cret).*proxy-url is not the URL of a proxy/,
    );
  });
});

it('matches an IPv6 address against the IP SANs, also on a Node that fails to', async () => {
  const broken = vi.spyOn(tls, 'checkServerIdentity').mockReturnValue(new Error('Cert does not contain a DNS name'));
  onTestFinished(() => broken.mockRestore());
  expect(await open({ server: await apiServer('::1') })()).toEqual({ certified: false });
  await expect(open({ server: await apiServer('::1', identity('IP:::2')) })()).rejects.toThrow();
  expect(broken).toHaveBeenCalledOnce();
});
