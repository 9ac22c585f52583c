/** The clouds' libraries have ideas of their own about proxies. Their logins follow ours. */
import { hash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { openProvider, services, useEnvironment } from '../support/dns-services.ts';
import { clusterIssuer } from '../support/manifests.ts';
import { scratch } from '../support/processes.ts';
import { startBind } from '../support/servers/bind.ts';
import { awsAccount, stsStub } from '../support/servers/cloud-apis.ts';
import { proxyEnvironment, startOutside } from '../support/servers/proxies.ts';
import { json, serve } from '../support/servers/stub.ts';
import { temporaryFile } from '../support/x509.ts';

let bind, outside;
beforeAll(async () => ([bind, outside] = await Promise.all([startBind(), startOutside()])));
afterAll(() => Promise.all([bind?.stop(), outside?.stop()]));

const record = '_acme-challenge.shop.example.test';
const places = {
  route53: {},
  cloudDNS: { project: 'shop' },
  azureDNS: { subscriptionID: 'sub-1', resourceGroupName: 'dns' },
};

/** Adds a record as the operator itself, and gives what the proxy saw. */
async function add(name, environment) {
  const service = await services[name]({ bind });
  // Without a scheme, which the libraries cannot read.
  const proxy = `me:s3cret@127.0.0.1:${outside.port}`;
  useEnvironment(proxyEnvironment({ HTTP_PROXY: proxy, HTTPS_PROXY: proxy, ...environment }));
  outside.seen.length = 0;
  const provider = await openProvider(name, service, bind, { config: places[name], owner: clusterIssuer('acme', {}) });
  await provider.add(record, 'ours');
  expect(service.values(record)).toEqual(['ours']);
  return outside.seen;
}

it.each([
  ['cloudDNS', { METADATA_SERVER_DETECTION: 'assume-present' }],
  ['azureDNS', {}],
])("%s asks its node's metadata server straight", async (name, environment) => {
  expect(await add(name, environment)).toEqual([]);
});

it("AWS shows the Pod's web identity to STS through the proxy", async () => {
  const sts = await stsStub();
  onTestFinished(sts.close);
  const seen = await add('route53', {
    AWS_ENDPOINT_URL_STS: outside.expose('http://sts.outside.test', sts.url),
    AWS_WEB_IDENTITY_TOKEN_FILE: temporaryFile('a-web-token'),
    AWS_ROLE_ARN: `${awsAccount}:role/signer`,
  });
  expect(seen).toEqual(['POST http://sts.outside.test/']);
});

it("AWS gets a profile's keys from SSO through the proxy", async () => {
  const keys = { accessKeyId: 'ASIASSO', secretAccessKey: 'a-secret', sessionToken: 'a-token', expiration: 4e12 };
  const sso = await serve(() => json({ roleCredentials: keys }));
  onTestFinished(sso.close);
  const [home, startUrl] = [scratch(), 'https://start.outside.test'];
  const cache = join(home, '.aws', 'sso', 'cache');
  mkdirSync(cache, { recursive: true });
  const token = { accessToken: 'an-access-token', expiresAt: '2999-01-01T00:00:00Z' };
  writeFileSync(join(cache, `${hash('sha1', startUrl)}.json`), JSON.stringify(token));
  const profile = `[default]\nsso_start_url = ${startUrl}\nsso_region = us-east-1\nsso_account_id = 1\nsso_role_name = dns\n`;
  const seen = await add('route53', {
    HOME: home,
    AWS_CONFIG_FILE: temporaryFile(profile),
    AWS_ENDPOINT_URL_SSO: outside.expose('http://sso.outside.test', sso.url),
  });
  expect(seen).toEqual([expect.stringContaining('GET http://sso.outside.test/federation/credentials')]);
});
