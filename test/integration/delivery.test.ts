/** Injection, restarts, Bundles and the library, on a real API server and controller manager. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { kinds } from '../../src/api/kinds.ts';
import { createOperator } from '../../src/index.ts';
import { injectables } from '../../src/features/injection/injectables.ts';
import { workloadKinds } from '../../src/features/restarts/workload.ts';
import { listAll } from '../../src/runtime/store.ts';
import { startCluster } from '../support/cluster.ts';
import { bundle, certificate, condition, configMap, decodeFiles, pki, toYaml } from '../support/manifests.ts';
import { perennial, start, until } from '../support/processes.ts';
import { repository } from '../support/programs.ts';
import { handshake } from '../support/tls.ts';
import { certsOf, endOf } from '../support/x509.ts';

let cluster, store;
beforeAll(async () => ({ store } = cluster = await startCluster({ controllerManager: true })));
afterAll(() => cluster?.stop());

const [validating, mutating, crd, apiService] = injectables.map(({ kind }) => kind);
const [deployment] = workloadKinds;
const replicaSet = { ...deployment, kind: 'ReplicaSet', plural: 'replicasets' };

async function apply(objects, ...flags) {
  expect(await cluster.kubectl(['apply', ...flags, '-f', '-'], toYaml(objects))).toMatchObject({ code: 0 });
}
async function running(...flags) {
  const operator = cluster.startOperator(...flags);
  onTestFinished(() => operator.stop());
  await until(() => operator.output.includes('Watching'));
  return operator;
}
const filesOf = async (namespace, name) => decodeFiles(await store.get(kinds.Secret, { namespace, name }));
const command = (namespace, ...args) => perennial(...args, '--kubeconfig', cluster.kubeconfig, '-n', namespace);
const revision = (namespace, name, number) =>
  until(async () => (await store.get(kinds.Certificate, { namespace, name })).status.revision >= number);
const manifest = ({ apiVersion, kind }, name, from, body) => ({
  apiVersion,
  kind,
  metadata: { name, annotations: { 'perennial.dev/inject-ca-from': from } },
  ...body,
});
const webhookFor = (namespace, url, name = 'one') => ({
  name: `${name}.example.test`,
  ...{ admissionReviewVersions: ['v1'], sideEffects: 'None', failurePolicy: 'Fail', clientConfig: { url } },
  namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
  rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['configmaps'] }],
});

describe('injection', () => {
  it.each([
    [
      'a self-signed leaf',
      'self',
      [
        ['renew', 'hook'],
        ['rotate', 'hook'],
      ],
    ],
    [
      'a leaf under a CA',
      'ca',
      [
        ['renew', 'hook'],
        ['rotate', 'root'],
      ],
    ],
  ])('fails no request to a webhook while %s and then its CA are replaced', async (_, issuer, commands) => {
    const namespace = await cluster.namespace();
    const rotation = { stageFor: '0' };
    await running();
    await apply([
      ...pki({ rotation }, namespace),
      certificate(`${namespace}/hook`, { issuerRef: { name: issuer }, ipAddresses: ['127.0.0.1'], rotation }),
      configMap(`${namespace}/probe`, {}),
    ]);
    await revision(namespace, 'hook', 1);

    // It takes up each new certificate at once, and makes every request shake hands anew.
    const served = new Set();
    const server = createServer(async (request, response) => {
      served.add(request.socket.getCertificate().serialNumber);
      const review = await json(request);
      response.writeHead(200, { 'Content-Type': 'application/json', Connection: 'close' });
      response.end(
        JSON.stringify({ ...review, request: undefined, response: { uid: review.request.uid, allowed: true } }),
      );
    });
    const load = (object) =>
      object?.metadata.name === 'hook' &&
      server.setSecureContext({ key: decodeFiles(object)['tls.key'], cert: decodeFiles(object)['tls.crt'] });
    const watching = new AbortController();
    const version = await listAll(store, kinds.Secret, { namespace }, load);
    void store.watch(kinds.Secret, { namespace }, version, ({ object }) => load(object), watching.signal);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => (watching.abort(), server.close().closeAllConnections()));

    const url = `https://127.0.0.1:${server.address().port}/`;
    await apply([manifest(validating, namespace, `${namespace}/hook`, { webhooks: [webhookFor(namespace, url)] })]);
    let requests = 0;
    const probe = () =>
      store.patch(kinds.ConfigMap, { namespace, name: 'probe' }, { data: { count: String(++requests) } });
    await until(async () => (await probe()) && served.size === 1);

    const failures = [];
    const loop = (async () => {
      while (!watching.signal.aborted) await probe().catch(({ message }) => failures.push(message));
    })();
    for (const [index, args] of commands.entries()) {
      await command(namespace, ...args);
      await until(() => served.size === index + 2 || failures.length > 0);
    }
    const atLastChange = requests;
    await until(() => requests > atLastChange + 20);
    watching.abort();
    await loop;
    expect(failures).toEqual([]);
    expect(certsOf((await filesOf(namespace, 'hook'))['ca.crt']).length).toBeGreaterThan(1);
    await store.delete(validating, { name: namespace });
  });

  it('touches only caBundle, in all four kinds, and fills it again when it is reapplied', async () => {
    const namespace = await cluster.namespace();
    const [from, url] = [`${namespace}/api`, 'https://127.0.0.1:1/'];
    const schema = { openAPIV3Schema: { type: 'object' } };
    const webhooks = ['one', 'two'].map((name) => webhookFor(namespace, url, name));
    const objects = [
      [validating, manifest(validating, 'all', from, { webhooks })],
      [mutating, manifest(mutating, 'all', from, { webhooks })],
      [
        crd,
        manifest(crd, 'widgets.example.test', from, {
          spec: {
            ...{ group: 'example.test', scope: 'Cluster', names: { kind: 'Widget', plural: 'widgets' } },
            versions: [{ name: 'v1', served: true, storage: true, schema }],
            conversion: { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig: { url } } },
          },
        }),
      ],
      // Its Service does not exist, so the API server has nowhere to call.
      [
        apiService,
        manifest(apiService, 'v1.gadgets.example.test', from, {
          spec: {
            group: 'gadgets.example.test',
            version: 'v1',
            groupPriorityMinimum: 1,
            versionPriority: 1,
            service: { namespace, name: 'absent' },
          },
        }),
      ],
    ];
    const read = () => Promise.all(objects.map(([kind, { metadata }]) => store.get(kind, metadata)));
    const bare = (found) =>
      found.map(({ spec, webhooks, metadata }) =>
        JSON.stringify([spec, webhooks, metadata.annotations], (key, value) =>
          key === 'caBundle' ? undefined : value,
        ),
      );
    await apply([...pki({}, namespace), certificate(from)]);
    for (const [kind, object] of objects) await store.create(kind, object);
    onTestFinished(() => Promise.all(objects.map(([kind, { metadata }]) => store.delete(kind, metadata))));
    const before = bare(await read());
    await running();
    await revision(namespace, 'api', 1);
    const expected = (await store.get(kinds.Secret, { namespace, name: 'api' })).data['ca.crt'];
    const filled = () => until(async () => JSON.stringify(await read()).split(`"caBundle":"${expected}"`).length === 7);
    await filled();
    expect(bare(await read())).toEqual(before);
    const fields = (await read())[0].metadata.managedFields.find(({ manager }) => manager === 'perennial');
    expect(JSON.stringify(fields)).toContain('f:caBundle');
    await store.patch(validating, { name: 'all' }, { webhooks });
    await filled();
  });
});

it('gives a Deployment exactly one new ReplicaSet for each renewal', async () => {
  const namespace = await cluster.namespace();
  const flags = ['--restart-delay', '300ms'];
  const operator = await running(...flags);
  const labels = { app: 'web' };
  const pod = {
    containers: [{ name: 'web', image: 'example.test/web' }],
    volumes: [{ name: 'tls', secret: { secretName: 'api' } }],
  };
  const web = {
    ...{ apiVersion: 'apps/v1', kind: 'Deployment' },
    metadata: { namespace, name: 'web', annotations: { 'perennial.dev/restart-on-renewal': 'true' } },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
  };
  await apply([web, ...pki({}, namespace), certificate(`${namespace}/api`)]);
  const sets = async () => (await store.list(replicaSet, { namespace })).items.length;
  const annotations = async () => (await store.get(deployment, web.metadata)).metadata.annotations;
  const renew = async (number) => {
    await command(namespace, 'renew', 'api');
    await revision(namespace, 'api', number);
    const { fingerprint } = (await store.get(kinds.Certificate, { namespace, name: 'api' })).status;
    await until(
      async () =>
        (await annotations())['perennial.dev/certificates-seen'].includes(fingerprint.slice(0, 8)) &&
        (await sets()) >= number,
    );
    expect(await sets()).toBe(number);
  };
  await until(async () => (await annotations())['perennial.dev/certificates-seen']);
  await renew(2);
  await apply([web, certificate(`${namespace}/api`, { secretTemplate: { labels: { team: 'shop' } } })]);
  await operator.stop();
  await running(...flags);
  await renew(3);
  await renew(4);
});

it('brings a Bundle to 500 namespaces, and a restart then writes nothing', async () => {
  const home = await cluster.namespace();
  const pending = Array.from({ length: 500 }, (_, index) => `many-${index}`).values();
  const create = (name) => store.create(kinds.Namespace, { metadata: { name, labels: { many: 'yes' } } });
  await Promise.all(
    Array.from({ length: 8 }, async () => {
      for (const name of pending) await create(name);
    }),
  );
  const target = {
    configMap: { key: 'ca.crt' },
    additionalFormats: { pkcs12: { key: 'ca.p12', password: 'changeit' } },
    namespaceSelector: { matchLabels: { many: 'yes' } },
  };
  await apply([...pki({}, home), bundle('roots', [{ issuerRef: { name: 'ca', namespace: home } }], target)]);
  const operator = await running();
  const status = () => store.get(kinds.Bundle, { name: 'roots' });
  await until(async () => condition(await status(), 'Ready').status === 'True', { timeout: 100_000 });
  const copies = [];
  await listAll(
    store,
    kinds.ConfigMap,
    {},
    ({ metadata, data }) => metadata.name === 'roots' && copies.push(data['ca.crt']),
  );
  expect(copies).toEqual(Array(500).fill((await filesOf(home, 'root'))['tls.crt']));
  await operator.stop();

  // The one namespace that is new shows that the restarted operator has been through them all.
  await create('many-more');
  const before = await cluster.requests();
  await running();
  await until(async () => (await status()).status.namespaces === 501);
  expect((await cluster.requests()) - before).toBe(2);
  await store.patch(
    kinds.Bundle,
    { name: 'roots' },
    { spec: { target: { namespaceSelector: { matchLabels: { many: 'no' } } } } },
  );
  await until(async () => (await status()).status.namespaces === 0, { timeout: 100_000 });
}, 240_000);

describe('the library', () => {
  it('lets an operator of under 60 lines keep its own PKI across a rotation', async () => {
    const [namespace, file] = [await cluster.namespace(), join(repository, 'examples', 'library', 'operator.js')];
    expect(readFileSync(file, 'utf8').split('\n').length).toBeLessThan(60);
    const env = { ...process.env, KUBECONFIG: cluster.kubeconfig, CA_DURATION: '36s', LEAF_DURATION: '30s' };
    const example = start(process.execPath, [file, namespace], { env });
    onTestFinished(() => example.stop());
    const client = await until(async () => [await filesOf(namespace, 'db-client')].find((files) => files['tls.crt']));
    const server = await until(async () =>
      [await filesOf(namespace, 'db-server')].find((files) => certsOf(files['tls.crt']).length === 2),
    );
    const latest = await until(async () =>
      [await filesOf(namespace, 'db-client')].find((files) => certsOf(files['tls.crt']).length === 2),
    );
    expect(await handshake(server, latest, `db.${namespace}.svc`)).toBe('OK');
    expect(endOf(certsOf(server['tls.crt'])[0])).toBeGreaterThan(endOf(certsOf(client['ca.crt'])[0]));
    expect(server['ca.crt']).toContain(client['ca.crt']);
  });

  it('embeds the operator on a cluster, under the Lease', async () => {
    const namespace = await cluster.namespace();
    const log = { info: () => undefined, warn: () => undefined, error: () => undefined };
    const operator = createOperator({
      kubeconfig: await cluster.singleNamespace(namespace),
      namespace,
      leaderElect: true,
      log,
    });
    await operator.start();
    await apply([...pki({}, namespace), certificate(`${namespace}/api`)]);
    await revision(namespace, 'api', 1);
    await expect(operator.stop()).resolves.toBeUndefined();
  });
});
