/**
 * Each DNS provider with a service behind it that has the zone example.test. An entry gives:
 *
 * - `config`, `files` (of the Secret "dns") and `credential`, the text in those that must never be shown
 * - `values(name)`, and `put(name, value)` for what someone else writes
 * - where the service has such a thing: `stub`, `hidden()` for what is in the private zone of the same name,
 *   `crowd(name)` to fill several pages, `throttled` for its reply to too many requests, and `wrong` files
 */
import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { onTestFinished, vi } from 'vitest';
import { guardFor } from '../../src/issuance/driver-context.ts';
import { Resolver } from '../../src/issuers/acme/dns/resolver.ts';
import { providers } from '../../src/issuers/acme/dns/solver.ts';
import { defaultSettings } from '../../src/issuers/settings.ts';
import { accessThrough } from '../../src/stores/kubernetes/access.ts';
import { issuer, secret } from './manifests.ts';
import * as clouds from './servers/cloud-apis.ts';
import { awsError, cloudflareStub, route53Stub } from './servers/dns-apis.ts';
import { awsEnvironment } from './servers/moto.ts';
import { dnsSettings, rfc2136Solver } from './servers/pebble.ts';
import { json } from './servers/stub.ts';
import { solverGroup } from './servers/webhook-solver.ts';
import { homes } from './world.ts';

const ref = { name: 'dns', key: 'key' };
const zone = 'example.test';
const bare = (text) => text.replace(/^"|"$/g, '');
const labelOf = (name) => name.slice(0, -zone.length - 1);
const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const keyed = (credential, wrong) => ({ credential, files: { key: credential }, wrong: wrong && { key: wrong } });

export function useEnvironment(environment) {
  for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

function using(stub, environment = stub.environment) {
  useEnvironment(environment ?? {});
  onTestFinished(stub.close);
  return stub;
}

export const services = {
  rfc2136: async ({ bind }) => ({
    config: rfc2136Solver(bind, {}, { tsigSecretSecretRef: ref }).dns01.rfc2136,
    ...keyed(bind.secret, 'd3Jvbmctc2VjcmV0/w=='),
    values: bind.txt,
    put: (name, value) => bind.update([`add ${name} 1 TXT ${value}`]),
  }),

  async route53() {
    const zones = [true, false].map((hidden) => ({ id: `Z${hidden}`, name: zone, private: hidden, sets: [] }));
    const [hidden, own] = zones;
    const stub = Object.assign(await route53Stub(zones), { inSync: true });
    const at = (name) => own.sets.filter((set) => set.name === name).flatMap(({ values }) => values);
    return {
      stub: using(stub, awsEnvironment(stub.url)),
      config: { accessKeyID: 'AKIAGIVEN', secretAccessKeySecretRef: ref },
      ...keyed('the-secret-half-of-a-key'),
      values: (name) => at(name).map(bare),
      put(name, value) {
        own.sets = [...own.sets.filter((set) => set.name !== name), { name, values: [...at(name), `"${value}"`] }];
      },
      hidden: () => hidden.sets,
      crowd: () => zones.push(...many(150, (index) => ({ id: `Z${index}`, name: `z${index}.a.test`, sets: [] }))),
      throttled: awsError('Throttling', 'Rate exceeded'),
    };
  },

  async cloudflare() {
    const [records, token] = [[], 'the-cloudflare-token'];
    const stub = await cloudflareStub([{ id: 'zone', name: zone, status: 'active', records }], { token });
    const put = (name, content) => records.push({ id: `theirs${records.length}`, name, content });
    return {
      stub: using(stub, { CLOUDFLARE_BASE_URL: `${stub.url}/client/v4` }),
      config: { apiTokenSecretRef: ref },
      ...keyed(token, 'a-wrong-token'),
      values: (name) => records.filter((record) => record.name === name).map(({ content }) => bare(content)),
      put,
      crowd: (name) => many(120, (index) => put(name, `theirs-${index}`)),
      throttled: json({ success: false, errors: [{ code: 971, message: 'Please wait' }] }, 429),
    };
  },

  async cloudDNS() {
    const managed = (name, visibility) => ({ name, visibility, dnsName: `${zone}.`, sets: [] });
    const zones = [managed('inside', 'private'), managed('outside', 'public')];
    const [hidden, own] = zones;
    const at = (name) => own.sets.find((set) => set.name === `${name}.`)?.rrdatas ?? [];
    const keyFile = (more) => JSON.stringify(clouds.googleKeyFile(more), undefined, 2);
    return {
      stub: using(await clouds.cloudDnsStub(zones)),
      zones,
      config: { project: 'shop', serviceAccountSecretRef: ref },
      ...keyed(keyFile(), keyFile({ client_email: 'gone@shop.iam.gserviceaccount.com' })),
      credential: clouds.googleKeyFile().private_key.split('\n')[2],
      values: (name) => at(name).map(bare),
      put(name, value) {
        const set = { name: `${name}.`, type: 'TXT', ttl: 300, rrdatas: [...at(name), `"${value}"`] };
        own.sets = [...own.sets.filter((other) => other.name !== set.name), set];
      },
      hidden: () => hidden.sets,
      crowd: () => zones.unshift(...many(120, (index) => managed(`vpc-${index}`, 'private'))),
      throttled: clouds.googleError(403, 'rateLimitExceeded', 'Rate Limit Exceeded'),
    };
  },

  async azureDNS() {
    const zones = [true, false].map((hidden) => ({ name: zone, private: hidden, sets: {} }));
    const [hidden, own] = zones;
    const { secret: clientSecret, ...principal } = clouds.azurePrincipal;
    const at = (name) => own.sets[labelOf(name)]?.properties.TXTRecords ?? [];
    return {
      stub: using(await clouds.azureStub(zones)),
      zones,
      config: { subscriptionID: 'sub-1', resourceGroupName: 'dns', ...principal, clientSecretSecretRef: ref },
      ...keyed(clientSecret, 'a~wrong-secret'),
      values: (name) => at(name).map(({ value }) => value.join('')),
      put(name, value) {
        const properties = { TTL: 300, metadata: { owner: 'them' }, TXTRecords: [...at(name), { value: [value] }] };
        own.sets[labelOf(name)] = { etag: randomUUID(), properties };
      },
      hidden: () => Object.values(hidden.sets),
      throttled: json({ error: { code: 'TooManyRequests', message: 'Too many.' } }, 429, { 'retry-after': '17' }),
    };
  },

  async digitalocean() {
    const [records, token] = [[], `dop_v1_${'0f'.repeat(32)}`];
    const put = (name, data) => records.push({ id: 1e6 + records.length, name: labelOf(name), data });
    const reset = { 'ratelimit-reset': String(Math.floor(Date.now() / 1000) + 600) };
    return {
      stub: using(await clouds.digitalOceanStub([{ name: zone, records }], token)),
      config: { tokenSecretRef: ref },
      ...keyed(token, 'dop_v1_wrong'),
      values: (name) => records.filter((record) => record.name === labelOf(name)).map(({ data }) => data),
      put,
      crowd: (name) => many(450, (index) => put(name, `theirs-${index}`)),
      throttled: json({ id: 'too_many_requests', message: 'API Rate limit exceeded.' }, 429, reset),
    };
  },

  async acmeDNS({ domain }) {
    const account = { username: randomUUID(), password: 'the-password-of-the-account', subdomain: randomUUID() };
    const accounts = [{ ...account, values: [] }];
    const stub = using(await clouds.acmeDnsStub(accounts));
    const file = (more) => JSON.stringify({ [domain]: { ...account, allowfrom: [], ...more } }, undefined, 2);
    return {
      stub,
      account,
      config: { host: stub.url, accountSecretRef: ref },
      ...keyed(file(), file({ password: 'a-wrong-password' })),
      credential: account.password,
      values: () => accounts[0].values,
      // It has none of its own, but a proxy in front of it may.
      throttled: { status: 429, body: 'Too Many Requests' },
    };
  },

  async webhook({ cluster, solver }) {
    onTestFinished(() => void Object.assign(solver, { hook: undefined, refusal: undefined, requests: [] }));
    const values = (name) => solver.records.get(name) ?? [];
    return {
      solver,
      options: { access: accessThrough(cluster.store) },
      config: { groupName: solverGroup, solverName: 'exact', config: { apiKeySecretRef: ref } },
      ...keyed('the-key-of-the-solver'),
      values,
      put: (name, value) => solver.records.set(name, [...values(name), value]),
    };
  },

  async custom({ bind }) {
    const change = (command) => (txt) => bind.update([command(txt)]);
    const own = {
      add: change(({ name, value }) => `add ${name} 1 TXT "${value}"`),
      remove: change(({ name, value }) => `delete ${name} TXT "${value}"`),
    };
    return {
      settings: { customDnsProviders: { own } },
      config: { name: 'own' },
      ...keyed('an-unused-key'),
      values: bind.txt,
      put: (name, value) => own.add({ name, value }),
    };
  },
};

/** Keeps the values of `name` in BIND the same as the service's, so that the CA's validation is real. */
export function mirror(service, bind, name) {
  const server = service.stub ?? service.solver;
  if (!server) return;
  let copied = Promise.resolve();
  const copy = () =>
    bind.update([`delete ${name} TXT`, ...service.values(name).map((value) => `add ${name} 1 TXT "${value}"`)]);
  server.hook = async ({ method }, forward) => {
    const reply = await forward();
    if (method !== 'GET') await (copied = copied.then(copy));
    return reply;
  };
}

/** The provider as the operator opens it, behind the real filter for its errors. `skip` moves its clock. */
export async function openProvider(name, service, bind, { owner = issuer('acme', {}), ...changed } = {}) {
  const { config, files, options, settings: own } = { ...service, ...changed };
  let skipped = 0;
  const clock = { now: () => Date.now() + skipped };
  const settings = { ...defaultSettings, ...dnsSettings(bind), ...own };
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  const operator = { cluster: { scope: homes }, clock, signal, settings, ...options };
  const { context, faultOf } = guardFor(operator, owner, [secret('dns', files)]);
  const load = async () =>
    (await providers[name]()).open(config, { ...context, resolver: new Resolver(context, settings.dns01) });
  let opened;
  const guarded = (method) => (record, value) =>
    (opened ??= load())
      .then((provider) => provider[method]({ name: record, value }, record.replace('_acme-challenge.', '')))
      .catch((error) => Promise.reject(faultOf(error)));
  return {
    add: guarded('add'),
    remove: guarded('remove'),
    spread: guarded('spread'),
    now: clock.now,
    skip: (by) => (skipped += by),
  };
}
