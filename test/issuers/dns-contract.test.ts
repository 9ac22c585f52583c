/** What every DNS provider has to do. A new one needs an entry in dns-services.ts, and a row here. */
import { hash } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { dnsProviderNames } from '../../src/api/acme.ts';
import { serving } from '../cert-manager/support.ts';
import { startCluster } from '../support/cluster.ts';
import { mirror, openProvider, services } from '../support/dns-services.ts';
import { live } from '../support/live.ts';
import { certificate, kinds, secret, theirs } from '../support/manifests.ts';
import { startBind } from '../support/servers/bind.ts';
import { dnsSettings, startPebble } from '../support/servers/pebble.ts';
import { misbehaviours } from '../support/servers/stub.ts';
import { startWebhookSolver } from '../support/servers/webhook-solver.ts';
import { verify } from '../support/x509.ts';

/** What each service has. acme-dns holds only an account's own two values, and cannot remove one. */
const traits = {
  rfc2136: 'removal credential',
  route53: 'removal api private pages',
  cloudflare: 'removal api pages credential',
  cloudDNS: 'removal api private pages credential',
  azureDNS: 'removal api private credential',
  digitalocean: 'removal api pages credential',
  acmeDNS: 'api credential',
  webhook: 'removal',
  custom: 'removal',
};
const having = (...wanted) => Object.keys(traits).filter((name) => wanted.every((one) => traits[name].includes(one)));

let bind, pebble, cluster, solver;
beforeAll(async () => {
  [bind, cluster] = await Promise.all([startBind(), startCluster({ install: false })]);
  [pebble, solver] = await Promise.all([startPebble(bind), startWebhookSolver(cluster)]);
});
afterAll(() => Promise.all([pebble?.stop(), bind?.stop(), cluster?.stop(), solver?.close()]));

const [one, two] = ['one', 'two'].map((text) => hash('sha256', text, 'base64url'));
const isLogin = ({ path }) => path.includes('/token');
const faultOf = (work) => work.then(() => expect.unreachable('It did not fail.')).catch((error) => error);

let count = 0;
async function setUp(name) {
  const domain = `host-${++count}.example.test`;
  const record = `_acme-challenge.${domain}`;
  const service = await services[name]({ bind, cluster, solver, domain });
  const open = (changed) => openProvider(name, service, bind, changed);
  const values = async () => (await service.values(record)).toSorted();
  return { domain, record, service, open, values, provider: await open() };
}

it('has every provider', () => {
  for (const table of [traits, services]) expect(Object.keys(table).sort()).toEqual(dnsProviderNames.toSorted());
});

it.each(having())('%s holds two values on one name, added at the same time', async (name) => {
  const { provider, record, values } = await setUp(name);
  await Promise.all([provider.add(record, one), provider.add(record, two)]);
  expect(await values()).toEqual([one, two].sort());
});

describe.each(having('removal'))('%s', (name) => {
  it("keeps others' values, and may be asked twice", async () => {
    const { provider, record, service, values } = await setUp(name);
    await service.put(record, 'theirs');
    for (const value of [one, one, two]) await provider.add(record, value);
    expect(await values()).toEqual([one, two, 'theirs'].sort());
    for (const value of [one, one]) await provider.remove(record, value);
    expect(await values()).toEqual([two, 'theirs'].sort());
  });

  it('leaves nothing behind, also where it has added nothing', async () => {
    const { provider, record, values } = await setUp(name);
    await provider.remove(record, one);
    await Promise.all([provider.add(record, one), provider.add(record, two)]);
    await Promise.all([provider.remove(record, one), provider.remove(record, two)]);
    expect(await values()).toEqual([]);
  });
});

it.each(having('private'))('%s writes to the public zone, and not the private one of the same name', async (name) => {
  const { provider, record, service, values } = await setUp(name);
  await provider.add(record, one);
  expect([await values(), service.hidden()]).toEqual([[one], []]);
});

it.each(having('pages'))('%s finds what is on a later page', async (name) => {
  const { provider, record, service, values } = await setUp(name);
  service.crowd(record);
  const before = await values();
  for (const value of [one, one]) await provider.add(record, value);
  expect(await values()).toEqual([...before, one].sort());
  await provider.remove(record, one);
  expect(await values()).toEqual(before);
  expect(service.stub.sent(/page=2|pageToken|hostedzoneid/).length).toBeGreaterThan(0);
});

it.each(having('api', 'removal'))(
  '%s loses nothing that someone writes between its read and its write',
  async (name) => {
    const { provider, record, service, values } = await setUp(name);
    const interrupt = (value) => {
      service.stub.hook = (call) => {
        if (call.method === 'GET' || isLogin(call)) return;
        service.stub.hook = undefined;
        service.put(record, value);
      };
    };
    interrupt('first');
    await provider.add(record, one);
    interrupt('second');
    await provider.add(record, two);
    interrupt('third');
    await provider.remove(record, one);
    expect(await values()).toEqual([two, 'first', 'second', 'third'].sort());
  },
);

describe.each(having('api'))('%s', (name) => {
  it('sends nothing while it is throttled, and then goes on', async () => {
    const { provider, record, service, values } = await setUp(name);
    service.stub.hook = (call) => (isLogin(call) ? undefined : service.throttled);
    const { reason, outlook } = await faultOf(provider.add(record, one));
    expect(reason).toMatch(/^(OrderPending|RateLimited)$/);
    service.stub.reset();
    await expect(provider.add(record, two)).rejects.toMatchObject({ reason });
    expect(service.stub.requests).toEqual([]);
    provider.skip(outlook.retryAt - provider.now() + 1);
    await provider.add(record, one);
    expect(await values()).toEqual([one]);
  });

  it.each(Object.keys(misbehaviours))('fails clearly when the server %s', async (way) => {
    const { open, record, service } = await setUp(name);
    service.stub.hook = (call) => (isLogin(call) ? undefined : misbehaviours[way]());
    const { message } = await faultOf((await open({ settings: { timeout: 1500 } })).add(record, one));
    expect(message).toMatch(/did not answer|is not what|cannot be read|lists no zones|limit of 4 MiB/);
    expect(message).not.toContain('UNPARSED');
  });
});

describe.each(having('credential'))('the credential of %s', (name) => {
  it.each([
    ['a line end', (text) => `${text}\n`],
    ['a BOM and CRLF', (text) => `\uFEFF${text}\n`.replaceAll('\n', '\r\n')],
    ['UTF-16', (text) => Buffer.from(`\uFEFF${text}\r\n`, 'utf16le')],
  ])('works with %s', async (_, saved) => {
    const { open, record, service, values } = await setUp(name);
    await (await open({ files: { key: saved(service.files.key) } })).add(record, one);
    expect(await values()).toEqual([one]);
  });

  it('works in base64 twice, or that is named as the cause', async () => {
    const { open, record, service, values } = await setUp(name);
    const key = Buffer.from(`${service.files.key}\n`).toString('base64');
    const outcome = await (await open({ files: { key } })).add(record, one).then(values, ({ message }) => [message]);
    expect(outcome).toEqual([service.files.key.startsWith('{') ? one : expect.stringContaining('in base64 twice')]);
  });

  it('is named, and not shown, when it is wrong', async () => {
    const { open, record, service } = await setUp(name);
    const { message } = await faultOf((await open({ files: service.wrong })).add(record, one));
    expect(message).toMatch(new RegExp(`${name}\\.\\w+SecretRef`));
    for (const hidden of [service.wrong.key, 'a-wrong-password', 'eyJ']) expect(message).not.toContain(hidden);
  });
});

describe('the operator', () => {
  const start = ({ service, domain }, name, { group = (manifest) => manifest, more, ...options } = {}) => {
    const issuer = pebble.issuer([{ dns01: { [name]: service.config }, ...more }]);
    const site = certificate('site', { issuerRef: { name: 'acme' }, dnsNames: [domain, `*.${domain}`] });
    return live([secret('dns', service.files), group(issuer), group(site)], {
      settings: { ...dnsSettings(bind), ...service.settings },
      ...service.options,
      ...options,
    });
  };

  it.each([
    ...having().map((name) => [name, 'perennial.dev', {}]),
    ...having().flatMap((name) =>
      name === 'custom' ? [] : [[name, 'cert-manager.io', { group: theirs, ...serving }]],
    ),
  ])('proves a wildcard and its apex through %s, for %s', async (name, _, options) => {
    const setting = await setUp(name);
    const { service, record, values } = setting;
    mirror(service, bind, record);
    const world = await start(setting, name, options);
    const chain = await world.until(() => world.files('site')['tls.crt']);
    expect(verify(chain, await pebble.root(), { flags: [] })).toBe('OK');
    await world.until(async () => (await world.all('Secret')).length === 3);
    expect(await values()).toHaveLength(having('removal').includes(name) ? 0 : 2);
    await world.expectConcealed(service.credential, ...(service.stub?.tokens ?? []));
  });

  it.each(having('removal'))('cleans up through %s after a crash, though the Certificate is gone', async (name) => {
    const setting = await setUp(name);
    await setting.service.put(setting.record, 'theirs');
    const world = await start(setting, name, { more: { waitInsteadOfSelfCheck: '1h' } });
    await world.until(() => world.condition('site', 'Issuing').message.includes('to spread'));
    await world.stop();
    expect((await setting.values()).length).toBeGreaterThan(1);
    await world.store.delete(kinds.Certificate, { namespace: 'default', name: 'site' });
    await world.start();
    await world.until(async () => (await world.all('Secret')).length === 2);
    expect(await setting.values()).toEqual(['theirs']);
  });
});
