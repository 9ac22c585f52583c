/** The command in a company: every server lies behind tinyproxy, which wants a password, and all TLS is inspected. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { exchange } from '../../src/issuers/acme/dns/transport.ts';
import { mirror, services } from '../support/dns-services.ts';
import { folders } from '../support/folder.ts';
import { certificate, issuer, secret } from '../support/manifests.ts';
import { command, run } from '../support/processes.ts';
import { startBind } from '../support/servers/bind.ts';
import { startCfssl } from '../support/servers/cfssl.ts';
import { startPebble } from '../support/servers/pebble.ts';
import { proxyEnvironment, startOutside, startTinyproxy } from '../support/servers/proxies.ts';
import { serve, serverIdentity } from '../support/servers/stub.ts';
import { startVault } from '../support/servers/vault.ts';
import { temporaryFile, verify, verifyFiles } from '../support/x509.ts';

let bind, pebble, vault, cfssl, resolver, outside, tinyproxy;
beforeAll(async () => {
  [bind, vault, cfssl, outside] = await Promise.all([startBind(), startVault(), startCfssl(), startOutside()]);
  [pebble, tinyproxy] = await Promise.all([startPebble(bind), startTinyproxy(outside)]);
  const limits = { timeout: 5000, signal: new AbortController().signal, now: Date.now };
  resolver = await serve(async ({ bytes }) => ({ body: (await exchange(limits, bind.address, bytes)).bytes }));
});
afterAll(() => Promise.all([bind, pebble, vault, cfssl, outside, tinyproxy].map((server) => server?.stop())));

const afar = (name, url) => outside.expose(`https://${name.toLowerCase()}.outside.test`, url);
const reached = () => new Set(outside.seen.map((line) => /([\w-]+)\.(outside|example)\.test/.exec(line)?.[1]));
const acme = (solver) =>
  pebble.issuer([solver], { server: `${afar('acme', pebble.front.url)}/dir`, caBundle: undefined });

/** `shown` is the log, the statuses and every file that it wrote. */
async function once(objects, { flags = [], env } = {}) {
  outside.seen.length = 0;
  const folder = folders(objects);
  const environment = proxyEnvironment({
    HTTPS_PROXY: tinyproxy.url(),
    http_proxy: tinyproxy.url(),
    NODE_EXTRA_CA_CERTS: temporaryFile(outside.root),
    // Some libraries log the URL of a proxy under this.
    DEBUG: '*',
    ...env,
  });
  const args = [command, 'run', '--once', '--dir', folder.dir, '--out', folder.out, '--log-format', 'text', ...flags];
  const { code, stdout, stderr } = await run(process.execPath, args, { env: { ...process.env, ...environment } });
  const files = readdirSync(folder.out, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const log = stdout + stderr;
  const shown = log + files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8')).join();
  for (const hidden of [tinyproxy.password, btoa(`operator:${tinyproxy.password}`)])
    expect(shown).not.toContain(hidden);
  return { folder, code, log, shown };
}

async function privateCas(more = {}) {
  const auth = { tokenSecretRef: { name: 'login', key: 'token' } };
  return [
    secret('login', { token: await vault.token() }),
    issuer('vault', { vault: { server: afar('vault', vault.url), path: 'pki/sign/web', auth, ...more } }),
    issuer('cfssl', { cfssl: { url: afar('cfssl', cfssl.url), ...more } }),
    ...['vault', 'cfssl'].map((name) => certificate(`by-${name}`, { issuerRef: { name } })),
  ];
}

it('signs with Vault and CFSSL, and names the proxy at the start', async () => {
  const { folder, code, log } = await once(await privateCas());
  expect(code, log).toBe(0);
  for (const name of ['by-vault', 'by-cfssl']) expect(verifyFiles(folder.files(name))).toBe('OK');
  expect(log).toContain(`Outside calls by HTTPS go through the proxy ${tinyproxy.address} (HTTPS_PROXY).`);
  expect(reached()).toEqual(new Set(['vault', 'cfssl']));
});

it('trusts the extra roots for a proxy that speaks TLS itself', async () => {
  const { cert, key, ca } = serverIdentity();
  const proxy = await startOutside({ tls: { cert, key } });
  onTestFinished(proxy.stop);
  const url = proxy.expose('https://cfssl.outside.test', cfssl.url);
  const { code, log } = await once(
    [issuer('it', { cfssl: { url } }), certificate('api', { issuerRef: { name: 'it' } })],
    {
      env: { HTTPS_PROXY: `https://localhost:${proxy.port}`, NODE_EXTRA_CA_CERTS: temporaryFile(ca + proxy.root) },
    },
  );
  expect(code, log).toBe(0);
});

it('adds no extra root to a caBundle, and says so', async () => {
  const { code, log } = await once(await privateCas({ caBundle: vault.caBundle }));
  expect(code).toBe(1);
  for (const type of ['vault', 'cfssl']) expect(log).toContain(`put the proxy's root in spec.${type}.caBundle too`);
  expect(outside.seen.filter((line) => !line.startsWith('CONNECT'))).toEqual([]);
});

it('says that the password is wrong, and shows it in no form', async () => {
  const [password, escaped] = ['wr@ng/s3cret#', 'wr%40ng%2Fs3cret%23'];
  const { code, log, shown } = await once(await privateCas(), { env: { HTTPS_PROXY: tinyproxy.url(escaped) } });
  expect([code, log]).toEqual([1, expect.stringContaining(`The proxy ${tinyproxy.address} refused the login`)]);
  for (const hidden of ['s3cret', btoa(`operator:${password}`)]) expect(shown).not.toContain(hidden);
});

it.each(['route53', 'cloudflare', 'cloudDNS', 'azureDNS', 'digitalocean', 'acmeDNS'])(
  'orders by ACME with %s, and checks by DNS over HTTPS',
  async (provider) => {
    const domain = `${provider.toLowerCase()}.example.test`;
    const service = await services[provider]({ bind, domain });
    mirror(service, bind, `_acme-challenge.${domain}`);
    const moved = (text) => text.replaceAll(service.stub.url, afar(provider, service.stub.url));
    const env = Object.fromEntries(Object.entries(process.env).map(([name, value]) => [name, moved(value)]));
    const objects = [
      secret('dns', service.files),
      acme({ dns01: { [provider]: JSON.parse(moved(JSON.stringify(service.config))) } }),
      certificate('site', { issuerRef: { name: 'acme' }, dnsNames: [domain] }),
    ];
    const { folder, code, log } = await once(objects, {
      env: Object.fromEntries(Object.entries(env).filter(([name, value]) => value !== process.env[name])),
      flags: [
        '--dns01-recursive-nameservers',
        `${afar('dns', resolver.url)}/dns-query`,
        '--dns01-recursive-nameservers-only',
      ],
    });
    expect(code, log).toBe(0);
    expect(verify(folder.files('site')['tls.crt'], await pebble.root(), { flags: [] })).toBe('OK');
    expect(reached()).toEqual(new Set(['acme', 'dns', provider.toLowerCase()]));
    expect(new Set(service.stub.requests.map(({ headers }) => headers.host))).toEqual(
      new Set([`${provider.toLowerCase()}.outside.test`]),
    );
  },
);

it('makes the HTTP-01 self-check through it, and follows a redirect to HTTPS', async () => {
  const responder = `127.0.0.1:${pebble.httpPort}`;
  const edge = await serve(({ path }) => ({
    status: 308,
    headers: { location: afar('edge', `http://${responder}`) + path },
  }));
  onTestFinished(edge.close);
  outside.expose('http://shop.example.test', edge.url);
  await bind.update(['add shop.example.test 1 A 127.0.0.1']);
  const site = certificate('site', { issuerRef: { name: 'acme' }, dnsNames: ['shop.example.test'] });
  const { code, log } = await once([acme({ http01: {} }), site], { flags: ['--http01-address', responder] });
  expect(code, log).toBe(0);
  expect(reached()).toEqual(new Set(['acme', 'shop', 'edge']));
});

it('waits for an ACME server that takes 25 s, unless --issuer-timeout says otherwise', async () => {
  onTestFinished(() => (pebble.front.hook = undefined));
  pebble.front.hook = ({ path }, forward) =>
    path === '/dir' ? new Promise((resolve) => setTimeout(resolve, 25_000)).then(forward) : undefined;
  const objects = [acme({ http01: {} })];
  const flags = ['--http01-address', `127.0.0.1:${pebble.httpPort}`];
  const hasty = await once(objects, { flags: [...flags, '--issuer-timeout', '2s'] });
  expect([hasty.code, hasty.log]).toEqual([1, expect.stringContaining('did not answer within 2 s')]);
  const patient = await once(objects, { flags });
  expect(patient.code, patient.log).toBe(0);
});
