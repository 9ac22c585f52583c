/** Webhook solvers behind a real API server, and the built command with them and with the clouds' libraries. */
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { serving } from '../cert-manager/support.ts';
import { startCluster } from '../support/cluster.ts';
import { mirror, openProvider, services, useEnvironment } from '../support/dns-services.ts';
import { live } from '../support/live.ts';
import { certificate, clusterIssuer, condition, kinds, secret, theirs, toYaml } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { startBind } from '../support/servers/bind.ts';
import { enableAwsLogin, ownAwsKey, stsStub } from '../support/servers/cloud-apis.ts';
import { awsEnvironment } from '../support/servers/moto.ts';
import { dnsFlags, dnsSettings, startPebble } from '../support/servers/pebble.ts';
import { json, misbehaviours } from '../support/servers/stub.ts';
import { startVault } from '../support/servers/vault.ts';
import { solverGroup, startWebhookSolver } from '../support/servers/webhook-solver.ts';

let bind, pebble, cluster, solver;
beforeAll(async () => {
  [bind, cluster] = await Promise.all([startBind(), startCluster()]);
  [pebble, solver] = await Promise.all([startPebble(bind), startWebhookSolver(cluster)]);
});
afterAll(() => Promise.all([pebble?.stop(), bind?.stop(), cluster?.stop(), solver?.close()]));

let count = 0;
async function setUp(name = 'webhook') {
  const domain = `host-${++count}.example.test`;
  const record = `_acme-challenge.${domain}`;
  const service = await services[name]({ bind, cluster, solver, domain });
  mirror(service, bind, record);
  const add = async (changed) => (await openProvider(name, service, bind, changed)).add(record, 'value');
  return { ...service, domain, record, add };
}
const site = (key, dnsNames, name = 'acme') => certificate(key, { issuerRef: { name }, dnsNames });
const requests = () => solver.sent(/^POST/).map(({ body }) => JSON.parse(body).request);
const start = ({ options }, manifests) => live(manifests, { settings: dnsSettings(bind), ...options, ...serving });

it("sends cert-manager's payload", async () => {
  const { add, domain, record, config } = await setUp();
  await add();
  await add({ owner: theirs(clusterIssuer('acme', {})) });
  const [first, second] = solver.sent(/^POST/).map(({ body }) => JSON.parse(body));
  expect(first).toEqual({
    apiVersion: 'webhook.acme.cert-manager.io/v1alpha1',
    kind: 'ChallengePayload',
    request: {
      ...{ uid: expect.any(String), action: 'Present', type: 'dns-01', dnsName: domain, key: 'value' },
      ...{ resolvedFQDN: `${record}.`, resolvedZone: 'example.test.', config: config.config },
      ...{ resourceNamespace: 'default', allowAmbientCredentials: false },
    },
  });
  expect(second.request).toMatchObject({ resourceNamespace: 'cert-manager', allowAmbientCredentials: true });
});

it("hands on the config of cert-manager's issuer as it is, and the end of a CNAME", async () => {
  const service = await setUp();
  const config = { endpoint: '', size: 0, keySecretRef: {}, secretName: 'elsewhere/key', list: [1, ''] };
  await bind.update([`add _acme-challenge.alias.example.test 1 CNAME ${service.record}`]);
  const solvers = [{ dns01: { cnameStrategy: 'Follow', webhook: { ...service.config, config } } }];
  const world = await start(service, [pebble.issuer(solvers), site('site', ['*.alias.example.test'])].map(theirs));
  await world.until(() => world.files('site')['tls.crt']);
  expect(requests()[0]).toMatchObject({ dnsName: 'alias.example.test', resolvedFQDN: `${service.record}.` });
  expect(requests()[0].config).toEqual(config);
});

describe('a solver that holds one value for a name', () => {
  const whole = ({ config }) => pebble.issuer([{ dns01: { webhook: { ...config, solverName: 'whole' } } }]);
  const actions = () => requests().map(({ action }) => action);

  it('proves a wildcard and its apex one after the other, across a restart', async () => {
    const service = await setUp();
    const world = await start(service, [whole(service), site('site', [service.domain, `*.${service.domain}`])]);
    await world.until(() => actions().includes('CleanUp'));
    await world.restart();
    await world.ready('site');
    await world.until(async () => (await world.all('Secret')).length === 2);
    const steps = new Set(requests().map(({ action, key }) => `${action} ${key}`));
    expect([...steps].map((step) => step.split(' ')[0])).toEqual(['Present', 'CleanUp', 'Present', 'CleanUp']);
    expect(service.values(service.record)).toEqual([]);
  });

  it('serves two Certificates in turn', async () => {
    const service = await setUp();
    const sites = [site('apex', [service.domain]), site('wildcard', [`*.${service.domain}`])];
    const world = await start(service, [whole(service), ...sites]);
    await Promise.all([world.ready('apex'), world.ready('wildcard')]);
    await world.until(() => actions().length >= 4);
    expect(actions()).toEqual(['Present', 'CleanUp', 'Present', 'CleanUp']);
  });
});

describe('a failure', () => {
  it("is told in the solver's words, without the credentials of its config", async () => {
    const { add, credential, config } = await setUp();
    solver.refusal = `no zone for ${credential} or written-inline`;
    await expect(
      add({ config: { ...config, config: { ...config.config, apiToken: 'written-inline' } } }),
    ).rejects.toThrow('The solver exact failed: no zone for (left out) or (left out).');
  });

  it.each([{ groupName: 'other.example.test' }, { solverName: 'other' }])('names the fields for %j', async (more) => {
    const { add, config } = await setUp();
    await expect(add({ config: { ...config, ...more } })).rejects.toThrow(/has no solver .*groupName and solverName/);
  });

  it.each([
    ['hangs', misbehaviours.hangs, /no end to the reply after 1.5 s.*APIService v1alpha1.acme.example.test/],
    ['sends garbage', misbehaviours.garbage, /is not JSON/],
    ['is another API', () => json({ kind: 'Status' }), /is not a solver's/],
    ['is overloaded', () => json({ message: 'Too many requests' }, 429), /Too many requests/],
  ])('is clear when the solver %s', async (_, reply, words) => {
    const { add } = await setUp();
    solver.hook = ({ method }) => (method === 'POST' ? reply() : undefined);
    await expect(add({ settings: { timeout: 500 } })).rejects.toThrow(words);
  });

  it('says that a folder has no solvers', async () => {
    await expect((await setUp()).add({ options: {} })).rejects.toThrow('dns01.webhook needs a cluster');
  });
});

describe('the built command', () => {
  async function apply(...objects) {
    expect(await cluster.kubectl(['apply', '-f', '-'], toYaml(objects))).toMatchObject({ code: 0 });
  }
  function running() {
    const operator = cluster.startOperator(...dnsFlags(bind));
    onTestFinished(() => operator.stop());
    return operator;
  }
  const conditionOf = async (namespace, name, type) =>
    condition(await cluster.store.get(kinds.Certificate, { namespace, name }), type);
  const ready = (namespace, name) =>
    until(async () => {
      if ((await conditionOf(namespace, name, 'Ready')).status === 'True') return true;
      throw new Error((await conditionOf(namespace, name, 'Issuing')).message);
    });

  it('names the right that it lacks for a solver, and works once it has that', async () => {
    const [namespace, { config, domain }] = [await cluster.namespace(), await setUp()];
    const acme = (more) => pebble.issuer([{ dns01: { webhook: config } }], more, `${namespace}/acme`);
    running();
    await apply(acme(), site(`${namespace}/site`, [domain, `*.${domain}`]));
    await until(async () => (await conditionOf(namespace, 'site', 'Issuing')).reason === 'IssuanceFailed');
    expect((await conditionOf(namespace, 'site', 'Issuing')).message).toContain(
      `may not "create" exact in the group ${solverGroup}. Grant that: add ${solverGroup} to the chart's value dns01Webhooks.`,
    );
    const named = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'solver' } };
    await apply(
      { ...named, kind: 'ClusterRole', rules: [{ apiGroups: [solverGroup], resources: ['*'], verbs: ['create'] }] },
      {
        ...{ ...named, kind: 'ClusterRoleBinding', roleRef: { kind: 'ClusterRole', name: 'solver' } },
        subjects: [{ kind: 'ServiceAccount', namespace: 'perennial', name: 'perennial' }],
      },
    );
    await ready(namespace, 'site');
    expect(requests()[0].config).toEqual(config.config);
  });

  it("has the libraries for each cloud's login", async () => {
    const [namespace, sts] = [await cluster.namespace(), await stsStub()];
    const own = { AWS_ACCESS_KEY_ID: ownAwsKey.id, AWS_SECRET_ACCESS_KEY: ownAwsKey.secret };
    useEnvironment({ ...awsEnvironment(sts.url), ...own });
    const vault = await startVault();
    onTestFinished(() => (sts.close(), vault.stop()));
    await enableAwsLogin(vault, sts);
    const [google, azure] = [await setUp('cloudDNS'), await setUp('azureDNS')];
    useEnvironment({ METADATA_SERVER_DETECTION: 'assume-present' });
    const acme = (dns01) => pebble.issuer([{ dns01 }]).spec;
    const auth = { aws: { role: 'operator' } };
    const stories = {
      'google-key': [acme({ cloudDNS: google.config }), google.domain],
      'google-own': [acme({ cloudDNS: { project: 'shop' } }), `*.${google.domain}`],
      'azure-secret': [acme({ azureDNS: { ...azure.config, clientSecretSecretRef: { name: 'azure' } } }), azure.domain],
      'azure-own': [acme({ azureDNS: { subscriptionID: 'sub-1', resourceGroupName: 'dns' } }), `*.${azure.domain}`],
      vault: [{ vault: { server: vault.url, caBundle: vault.caBundle, path: 'pki/sign/web', auth } }, 'api.test'],
    };
    const operator = running();
    await apply(
      secret('perennial/dns', google.files),
      secret('perennial/azure', azure.files),
      ...Object.entries(stories).flatMap(([name, [spec, dnsName]]) => [
        clusterIssuer(name, spec),
        certificate(`${namespace}/${name}`, { issuerRef: { name, kind: 'ClusterIssuer' }, dnsNames: [dnsName] }),
      ]),
    );
    for (const name of Object.keys(stories)) expect(await ready(namespace, name)).toBe(true);
    for (const hidden of [azure.credential, google.credential, ...google.stub.tokens, ...azure.stub.tokens, 'Warning:'])
      expect(operator.output).not.toContain(hidden);
  });
});
