/** What the contract leaves out: each cloud's logins and fields, against stand-ins. */
import { hash } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { acme } from '../../src/api/acme.ts';
import { check, describeProblems } from '../../src/api/problems.ts';
import { cloudOf } from '../../src/issuers/acme/dns/azure-identity.ts';
import { mirror, openProvider, services } from '../support/dns-services.ts';
import { live } from '../support/live.ts';
import { certificate, clusterIssuer, secret } from '../support/manifests.ts';
import { startBind } from '../support/servers/bind.ts';
import { googleKeyFile } from '../support/servers/cloud-apis.ts';
import { dnsSettings, startPebble } from '../support/servers/pebble.ts';
import { json, misbehaviours } from '../support/servers/stub.ts';
import { temporaryFile } from '../support/x509.ts';

let bind, pebble;
beforeAll(async () => (pebble = await startPebble((bind = await startBind()))));
afterAll(() => Promise.all([pebble?.stop(), bind?.stop()]));

const domain = 'shop.example.test';
const record = `_acme-challenge.${domain}`;
const value = hash('sha256', 'ours', 'base64url');
const owner = clusterIssuer('acme', {});
const places = { cloudDNS: { project: 'shop' }, azureDNS: { subscriptionID: 'sub-1', resourceGroupName: 'dns' } };

async function setUp(name) {
  const service = await services[name]({ bind, domain });
  const open = (changed) => openProvider(name, service, bind, changed);
  /** Gives the values at the record, or else the message. */
  const add = async (changed, at = record) =>
    (await open(changed)).add(at, value).then(
      () => service.values(at),
      ({ message }) => message,
    );
  return { ...service, open, add, logins: () => service.stub.sent(/\/token/) };
}

describe.each(Object.keys(places))('the login of %s', (name) => {
  it("is not the operator's own for an Issuer, nor where that is forbidden", async () => {
    const { add, stub } = await setUp(name);
    const config = places[name];
    expect(await add({ config })).toContain('--issuer-ambient-credentials');
    expect(await add({ config, owner, settings: { ambientCredentials: {} } })).toContain(
      '--cluster-issuer-ambient-credentials',
    );
    expect(stub.requests).toEqual([]);
  });

  it('is one for many orders', async () => {
    const { open, logins } = await setUp(name);
    const provider = await open();
    await Promise.all(Array.from({ length: 20 }, (_, index) => provider.add(`n${index}.${domain}`, value)));
    provider.skip(120_000);
    await provider.add(record, value);
    expect(logins()).toHaveLength(1);
  });

  it.each(Object.keys(misbehaviours))('fails clearly when its server %s, and works afterwards', async (way) => {
    const { open, stub, values } = await setUp(name);
    const provider = await open({ settings: { timeout: 1500 } });
    stub.hook = misbehaviours[way];
    const { message } = await provider.add(record, value).catch((error) => error);
    expect(message).toMatch(/^Logging in to \w+ failed: .*(did not answer|is not what|limit of 4 MiB)/);
    expect(message).not.toContain('UNPARSED');
    stub.reset();
    await provider.add(record, value);
    expect(values(record)).toEqual([value]);
  });
});

describe('cloudDNS', () => {
  const ambient = { config: places.cloudDNS, owner };

  it("takes the token of GKE's metadata server", async () => {
    const { add, logins } = await setUp('cloudDNS');
    vi.stubEnv('METADATA_SERVER_DETECTION', 'assume-present');
    expect(await add(ambient)).toEqual([value]);
    expect(logins().map(({ path }) => path)).toEqual([expect.stringMatching(/^\/computeMetadata.*ndev.clouddns/)]);
  });

  it("takes the operator's federated identity, but never one from a Secret", async () => {
    const { add, stub } = await setUp('cloudDNS');
    const key = JSON.stringify({
      type: 'external_account',
      audience: '//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/pool/providers/cluster',
      subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
      token_url: `${stub.url}/token`,
      credential_source: { file: temporaryFile('federated-token') },
    });
    expect(await add({ files: { key } })).toMatch(/serviceAccountSecretRef .*"type": "service_account"/);
    expect(stub.requests).toEqual([]);
    vi.stubEnv('GOOGLE_APPLICATION_CREDENTIALS', temporaryFile(key));
    expect(await add({ config: places.cloudDNS, settings: { ambientCredentials: { Issuer: true } } })).toEqual([value]);
  });

  it('goes to no URL that a key file names', async () => {
    const { add, stub } = await setUp('cloudDNS');
    const key = JSON.stringify(googleKeyFile({ token_uri: `${stub.url}/elsewhere` }));
    expect(await add({ files: { key } })).toEqual([value]);
    expect(stub.sent(/elsewhere/)).toEqual([]);
  });

  it('says what is wrong with a key file, or that the operator has no identity, and quotes neither', async () => {
    const { add, files, credential } = await setUp('cloudDNS');
    const messages = [
      await add({ files: { key: files.key.slice(0, -9) } }),
      await add({ files: { key: JSON.stringify(googleKeyFile({ private_key: credential })) } }),
      await add(ambient),
    ];
    expect(messages).toEqual(
      [/is not JSON/, /The private_key in/, /workload identity/].map((words) => expect.stringMatching(words)),
    );
    expect(messages.join()).not.toContain(credential);
  });

  it('writes to a private zone that is named, or the only one', async () => {
    const { add, config, zones, hidden } = await setUp('cloudDNS');
    expect(await add({ config: { ...config, hostedZoneName: 'inside' } })).toEqual([]);
    zones.pop();
    await add({}, `other.${domain}`);
    expect(hidden().map(({ name }) => name)).toEqual([`${record}.`, `other.${domain}.`]);
  });

  it('names the field for a wrong project or zone', async () => {
    const { add, config } = await setUp('cloudDNS');
    expect(await add({ config: { ...config, project: 'other' } })).toMatch(/HTTP 403.*cloudDNS.project/);
    expect(await add({ config: { ...config, hostedZoneName: 'example.test' } })).toContain('and not its domain');
    expect(await add({}, 'a.other.test')).toContain('The project shop has no zone for other.test');
  });

  it('waits for a pending change', async () => {
    const { open, stub } = await setUp('cloudDNS');
    const provider = await open();
    stub.pending = true;
    await provider.add(record, value);
    expect(await provider.spread(record, value)).toBe(false);
    stub.pending = false;
    expect(await provider.spread(record, value)).toBe(true);
  });
});

describe('azureDNS', () => {
  const as = (managedIdentity) => ({ config: { ...places.azureDNS, managedIdentity }, owner });

  it("takes the Pod's workload identity, as its own client or as one that is named", async () => {
    const { add, logins } = await setUp('azureDNS');
    vi.stubEnv('AZURE_FEDERATED_TOKEN_FILE', temporaryFile('federated-token\n'));
    expect(await add(as())).toContain('the client "" in the tenant ""');
    vi.stubEnv('AZURE_CLIENT_ID', 'pod-client');
    vi.stubEnv('AZURE_TENANT_ID', 'pod-tenant');
    for (const identity of [undefined, { clientID: 'named-client', tenantID: 'named-tenant' }])
      expect(await add(as(identity))).toEqual([value]);
    expect(logins().map(({ path, body }) => [path.split('/')[1], new URLSearchParams(body).get('client_id')])).toEqual([
      ['pod-tenant', 'pod-client'],
      ['named-tenant', 'named-client'],
    ]);
    vi.stubEnv('AZURE_FEDERATED_TOKEN_FILE', temporaryFile('an-untrusted-token'));
    expect(await add(as())).toMatch(/AADSTS7000215: Invalid: \(left out\).*"pod-client"/);
  });

  // One test, since the library keeps the address of the metadata server for the whole process.
  it("takes one of the node's identities", async () => {
    const { add, logins, stub } = await setUp('azureDNS');
    for (const identity of [undefined, { clientID: 'node-client' }, { resourceID: '/subscriptions/sub-1/id' }])
      expect(await add(as(identity))).toEqual([value]);
    const asked = logins().map(({ path }) => new URL(path, stub.url).searchParams);
    expect(asked.map((query) => query.get('client_id') ?? query.get('msi_res_id'))).toEqual([
      null,
      'node-client',
      '/subscriptions/sub-1/id',
    ]);
    stub.hook = () => json({ error: 'invalid_request', error_description: 'Identity not found' }, 400);
    expect(await add(as({ clientID: 'unknown' }))).toMatch(/\(invalid_request\).*correct azureDNS.managedIdentity/);
  });

  it('writes to a private zone with zoneType', async () => {
    const { open, config, hidden, values } = await setUp('azureDNS');
    const provider = await open({ config: { ...config, zoneType: 'AzurePrivateZone' } });
    for (const text of ['one', 'two']) await provider.add(record, text);
    expect([hidden()[0].properties.txtRecords, values(record)]).toEqual([[{ value: ['one'] }, { value: ['two'] }], []]);
    for (const text of ['one', 'two']) await provider.remove(record, text);
    expect(hidden()).toEqual([]);
  });

  it("keeps the TTL and metadata of someone's set, and writes at the top of a zone", async () => {
    const { add, put, zones, config } = await setUp('azureDNS');
    put(record, 'theirs');
    await add();
    await add({ config: { ...config, hostedZoneName: 'Example.test.' } }, 'example.test');
    expect(zones[1].sets).toMatchObject({
      '_acme-challenge.shop': { properties: { TTL: 300, metadata: { owner: 'them' } } },
      '@': { properties: { TXTRecords: [{ value: [value] }] } },
    });
  });

  it('waits when a conflict does not end', async () => {
    const { open, stub } = await setUp('azureDNS');
    const conflict = json({ code: 'Conflict', message: 'Another operation is pending.' }, 409);
    stub.hook = ({ method }) => (method === 'PUT' ? conflict : undefined);
    await expect((await open()).add(record, value)).rejects.toMatchObject({ reason: 'OrderPending' });
    expect(stub.sent(/^PUT/)).toHaveLength(4);
  });

  it('names the field for a wrong zone, group or cloud', async () => {
    const { add, config } = await setUp('azureDNS');
    const changed = (more) => add({ config: { ...config, ...more } });
    expect(await changed({ hostedZoneName: 'other.test' })).toContain('hostedZoneName "other.test" does not hold');
    expect(await changed({ resourceGroupName: 'other' })).toMatch(/ParentResourceNotFound.*resourceGroupName/);
    expect(await changed({ environment: 'AzureGermanCloud' })).toContain('has closed');
    expect(cloudOf({ environment: 'AzureChinaCloud' }).api).toBe('https://management.chinacloudapi.cn');
  });

  it.each([
    [{ clientID: 'a' }, 'needs all of clientID, clientSecretSecretRef and tenantID'],
    [{ managedIdentity: { clientID: 'a', resourceID: 'b' } }, 'at most one of clientID, resourceID'],
    [{ managedIdentity: { tenantID: 'a' } }, 'needs clientID beside tenantID'],
    [{ subscriptionId: 'a' }, 'Did you mean "subscriptionID"?'],
  ])('refuses %j', (more, words) => {
    const { spec } = pebble.issuer([{ dns01: { azureDNS: { ...places.azureDNS, ...more } } }]);
    expect(describeProblems(check(acme, spec.acme).problems)).toContain(words);
  });
});

it('digitalocean pauses until its limit is reset, and names a domain that it lacks', async () => {
  const { open, add, stub, throttled } = await setUp('digitalocean');
  expect(await add({}, 'a.other.test')).toContain('has the domain other.test');
  stub.hook = () => throttled;
  await expect((await open()).add(record, value)).rejects.toMatchObject({
    reason: 'RateLimited',
    outlook: { retryAt: throttled.headers['ratelimit-reset'] * 1000 },
  });
});

describe('acmeDNS', () => {
  it('finds an account however its domain is spelt, and says when there is none', async () => {
    const { add, account } = await setUp('acmeDNS');
    const stored = (accounts) => add({ files: { key: JSON.stringify(accounts) } });
    expect(await stored({ '*.Shop.example.test.': account })).toEqual([value]);
    expect(await stored({ 'example.test': account })).toContain(`has no account for "${domain}"`);
    expect(await stored(account)).toContain('Write it as {"example.com": {');
  });

  it('proves five names of two Certificates, whose CNAMEs lead to one account', async () => {
    const service = await setUp('acmeDNS');
    const target = `${service.account.subdomain}.example.test`;
    const names = ['a', 'b', 'c', 'd', 'e'].map((label) => `${label}.${domain}`);
    await bind.update(names.map((name) => `add _acme-challenge.${name} 1 CNAME ${target}`));
    mirror(service, bind, target);
    const site = (key, dnsNames) => certificate(key, { issuerRef: { name: 'acme' }, dnsNames });
    const world = await live(
      [
        secret('dns', { key: JSON.stringify(Object.fromEntries(names.map((name) => [name, service.account]))) }),
        pebble.issuer([{ dns01: { acmeDNS: service.config } }]),
        site('three', names.slice(0, 3)),
        site('two', names.slice(3)),
      ],
      { settings: dnsSettings(bind) },
    );
    await Promise.all([world.ready('three'), world.ready('two')]);
    expect(service.stub.requests).toHaveLength(5);
  });
});
