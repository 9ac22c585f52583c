/** What goes wrong in the cluster around an operator, on a real etcd and API server. */
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { startProxy } from '../support/api-proxy.ts';
import { startCluster } from '../support/cluster.ts';
import {
  annotated,
  bundle,
  certificate,
  condition,
  decodeFiles,
  issuer,
  kindOf,
  kinds,
  object,
  pki,
  theirs,
  toYaml,
} from '../support/manifests.ts';
import { perennial, startPerennial, until } from '../support/processes.ts';
import { json, request, serve, serverIdentity } from '../support/servers/stub.ts';
import { certsOf, opensslCA, verify, verifyWithCrl } from '../support/x509.ts';

let cluster;
const apply = async (objects) => {
  const { code, stderr } = await cluster.kubectl(
    ['apply', '-f', '-'],
    Array.isArray(objects) ? toYaml(objects) : objects,
  );
  if (code !== 0) throw new Error(stderr);
};
beforeAll(async () => {
  cluster = await startCluster();
  await apply((await perennial('crds', '--cert-manager')).stdout);
});
afterAll(() => cluster?.stop());

const create = (...objects) => Promise.all(objects.flat().map((one) => cluster.store.create(kindOf(one), one)));
const webhookAt = ({ url }) => ({ url, caBundle: serverIdentity().caBundle });

async function running(operator) {
  onTestFinished(() => operator.stop('SIGKILL'));
  await until(() => operator.output.includes('Watching'));
  const port = /metrics on port (\d+)/.exec(operator.output)?.[1];
  return Object.assign(operator, { health: async () => (await request(`http://127.0.0.1:${port}/healthz`)).status });
}

/** A namespace with a root, and an Issuer that publishes to the Secret "trust". */
async function team() {
  const namespace = await cluster.namespace();
  const get = (kind, name) => cluster.store.get(kinds[kind], { namespace, name });
  const files = async (name) => decodeFiles(await get('Secret', name));
  const ready = (name, kind = 'Certificate') =>
    until(async () => condition(await get(kind, name), 'Ready').status === 'True');
  const [self, root] = pki({}, namespace);
  await create(self, root, issuer(`${namespace}/ca`, { ca: { secretName: 'root' }, trustSecretName: 'trust' }));
  return {
    namespace,
    get,
    files,
    ready,
    async issue(name, spec) {
      await create(certificate(`${namespace}/${name}`, spec));
      await ready(name);
      return files(name);
    },
    ask: (name, what) =>
      cluster.store.patch(
        kinds.Certificate,
        { namespace, name },
        { metadata: { annotations: { [`perennial.dev/${what}`]: 'now' } } },
      ),
  };
}

describe('etcd is restored to before a rotation, under a running operator', () => {
  /** Gives the revision that this write got. */
  async function count() {
    const body = JSON.stringify({ key: btoa('/unrelated'), value: btoa('x') });
    return Number(JSON.parse((await request(`${cluster.etcd.url}/v3/kv/put`, { body })).body).header.revision);
  }
  async function countTo(revision) {
    while (Math.max(...(await Promise.all(Array.from({ length: 20 }, count)))) < revision);
  }

  it.each([
    ['its versions are behind', () => undefined],
    ['it has counted past the old versions', (reached) => countTo(reached + 200)],
  ])('and it signs with the key in the Secret when %s', async (_, meanwhile) => {
    const operator = await running(cluster.startOperator('--serve-cert-manager'));
    const { namespace, get, files, ready, issue, ask } = await team();
    await issue('api');
    const [self] = pki({}, namespace);
    const selfSigned = (dnsNames) =>
      theirs(
        certificate(`${namespace}/theirs`, {
          issuerRef: { name: 'self' },
          privateKey: { algorithm: 'ECDSA' },
          dnsNames,
        }),
      );
    const edit = async (name) => {
      await apply([theirs(self), selfSigned([name])]);
      await until(async () => {
        const found = await get('TheirCertificate', 'theirs');
        const { status, observedGeneration } = condition(found, 'Ready');
        return status === 'True' && observedGeneration === found.metadata.generation;
      });
    };
    await edit('first.test');
    const root = await files('root');
    const restore = await cluster.backUp();

    await countTo((await count()) + 500);
    await until(() => ask('root', 'rotate-now'));
    await until(async () => (await get('Certificate', 'api')).status.revision === 2);
    await issue('after-the-backup');
    await edit('second.test');
    expect((await files('root'))['tls.key']).not.toBe(root['tls.key']);
    const reached = await count();
    await restore(() => meanwhile(reached));

    const fresh = await issue('fresh');
    expect((await get('Certificate', 'fresh')).status.revision).toBe(1);
    expect((await files('root'))['tls.key']).toBe(root['tls.key']);
    expect(certsOf(fresh['tls.crt'])[0].verify(certsOf(root['tls.crt'])[0].publicKey)).toBe(true);
    expect(verify(fresh['tls.crt'], root['tls.crt'])).toBe('OK');
    expect(verifyWithCrl(fresh['tls.crt'], await files('trust'))).toBe('OK');
    await ready('api');
    await edit('third.test');
    expect(operator.output).toMatch(/went back from \d+ to \d+, as after a restore of etcd. Listing everything again/);
  });
});

it('takes a compromised root out of the trust Secret at a quota of Secrets, and its last CRL follows', async () => {
  await running(cluster.startOperator());
  const { namespace, get, files, issue, ask } = await team();
  const old = await issue('api');
  await until(async () => (await files('trust'))['ca.crl']);
  const quotas = { apiVersion: 'v1', kind: 'ResourceQuota', plural: 'resourcequotas', namespaced: true };
  const [metadata, full] = [{ namespace, name: 'secrets' }, { secrets: '3' }];
  await cluster.store.create(quotas, { metadata, spec: { hard: full } });
  // Admission goes by the status, which a controller manager would fill in.
  await cluster.store.patch(quotas, metadata, { status: { hard: full, used: full } }, 'status');
  const tryOne = () => cluster.kubectl(['create', 'secret', 'generic', 'more', '-n', namespace, '--dry-run=server']);
  await until(async () => (await tryOne()).stderr.includes('exceeded quota'));

  await ask('root', 'rotate-compromised');
  const published = async () => condition(await get('Issuer', 'ca'), 'Published');
  await until(async () => /last CRL.*exceeded quota/.test((await published()).message));
  await until(async () => (await get('Certificate', 'api')).status.revision === 2);
  const trust = await files('trust');
  expect(trust['ca.crt']).toBe((await files('root'))['tls.crt']);
  expect(verify(old['tls.crt'], trust['ca.crt'])).not.toBe('OK');
  expect(verifyWithCrl((await files('api'))['tls.crt'], trust)).toBe('OK');

  await cluster.store.delete(quotas, metadata);
  await until(
    async () => (await published()).status === 'True' && (await files('trust'))['ca.crl'] !== trust['ca.crl'],
  );
  const inAMonth = Date.now() + 30 * 86_400_000;
  expect(verifyWithCrl(old['tls.crt'], { ...(await files('trust')), 'ca.crt': old['ca.crt'] }, inAMonth)).toBe('OK');
});

it('backs off from a webhook that changes what it writes, and names the field', async () => {
  const other = opensslCA()['tls.crt'];
  const changes = {
    'metadata.labels["perennial.dev/managed"]': () => ({
      op: 'remove',
      path: '/metadata/labels/perennial.dev~1managed',
    }),
    'metadata.annotations["perennial.dev/holder"]': () => ({
      op: 'add',
      path: '/metadata/annotations/perennial.dev~1holder',
      value: 'changed',
    }),
    'data["ca.crt"]': ({ kind }) => ({
      op: 'add',
      path: '/data/ca.crt',
      value: kind === 'Secret' ? btoa(other) : other,
    }),
  };
  const cases = [];
  for (const [field, change] of Object.entries(changes)) cases.push({ field, change, writes: {}, ...(await team()) });
  const webhook = await serve(
    ({ body }) => {
      const { apiVersion, kind, request: asked } = JSON.parse(body);
      const { change, writes } = cases.find(({ namespace }) => namespace === asked.namespace) ?? {};
      const changed = change && asked.name !== 'root';
      const what = `${asked.object.kind} ${asked.name}`;
      if (changed) writes[what] = (writes[what] ?? 0) + 1;
      const patch = changed && { patchType: 'JSONPatch', patch: btoa(JSON.stringify([change(asked.object)])) };
      return json({ apiVersion, kind, response: { uid: asked.uid, allowed: true, ...patch } });
    },
    { tls: true },
  );
  const rules = [
    { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: ['secrets', 'configmaps'] },
  ];
  const objectSelector = { matchLabels: { 'perennial.dev/managed': 'true' } };
  const hook = { name: 'changes.example.test', clientConfig: webhookAt(webhook), rules, objectSelector };
  await create(
    object('MutatingWebhookConfiguration', 'changes', {
      webhooks: [{ ...hook, sideEffects: 'None', admissionReviewVersions: ['v1'] }],
    }),
  );
  const remove = () => cluster.store.delete(kinds.MutatingWebhookConfiguration, { name: 'changes' });
  onTestFinished(() => remove().finally(webhook.close));
  const sample = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'sample', labels: objectSelector.matchLabels },
  };
  await until(
    async () =>
      (await cluster.kubectl(['create', '--dry-run=server', '-f', '-'], toYaml([sample]))) &&
      webhook.requests.length > 0,
  );

  for (const { namespace } of cases) {
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
    const sources = [{ issuerRef: { name: 'ca', namespace } }];
    await create(
      certificate(`${namespace}/api`),
      ['secret', 'configMap'].map((type) =>
        bundle(`${namespace}-${type.toLowerCase()}`, sources, { [type]: { key: 'ca.crt' }, namespaceSelector }),
      ),
    );
  }
  await running(cluster.startOperator());
  const told = async ({ namespace, get }) => {
    const bundles = ['secret', 'configmap'].map((type) =>
      cluster.store.get(kinds.Bundle, { name: `${namespace}-${type}` }),
    );
    const objects = await Promise.all([get('Certificate', 'api'), get('Issuer', 'ca'), ...bundles]);
    return objects.map(({ status }) => status?.conditions?.map(({ message }) => message).join(' '));
  };
  for (const one of cases)
    await expect.poll(() => told(one), { timeout: 45_000 }).toEqual(Array(4).fill(expect.stringContaining(one.field)));
  // The slowest writer is the measure of time: in a loop, the others would be in the hundreds by its third try.
  await until(() => cases.every(({ writes }) => writes['Secret trust'] >= 3));
  expect(
    cases.flatMap(({ field, writes }) =>
      Object.entries(writes)
        .filter(([, count]) => count > 12)
        .map((many) => [field, ...many]),
    ),
  ).toEqual([]);

  await remove();
  for (const { namespace, get, files } of cases) {
    await until(async () => condition(await get('Issuer', 'ca'), 'Published').status === 'True');
    for (const type of ['secret', 'configmap']) {
      const name = `${namespace}-${type}`;
      await until(async () => condition(await cluster.store.get(kinds.Bundle, { name }), 'Ready').status === 'True');
    }
    expect((await files('trust'))['ca.crt']).toBe((await files('root'))['tls.crt']);
  }
});

describe('a kind that it can do without', () => {
  const flags = ['--metrics-address', '127.0.0.1:0', '--watch-timeout', '2s'];

  it.each([
    ['fails', 500],
    ['hangs', 'silent'],
  ])('is reported and retried when its list %s, and the rest is served', async (_, fault) => {
    const optional = [
      ...['bundles', 'ingresses', 'gateways', 'deployments', 'statefulsets', 'daemonsets', 'apiservices'],
      ...['customresourcedefinitions', 'validatingwebhookconfigurations', 'mutatingwebhookconfigurations'],
      ...['certificates', 'issuers', 'clusterissuers', 'certificaterequests'],
    ];
    const proxy = await startProxy(cluster, await cluster.tokenOf('perennial', 'perennial'));
    onTestFinished(proxy.close);
    const asked = {};
    proxy.fault = ({ path }) => {
      const [, group, plural] = /^\/apis\/([^/]+)\/[^/]+\/(\w+)\?/.exec(path) ?? [];
      if (!optional.includes(plural) || (group === 'perennial.dev' && plural !== 'bundles')) return undefined;
      asked[plural] = (asked[plural] ?? 0) + 1;
      return fault;
    };
    const operator = await running(startPerennial('--kubeconfig', proxy.kubeconfig, '--serve-cert-manager', ...flags));
    const { namespace, issue, ready } = await team();
    const api = await issue('api');
    expect(verify(api['tls.crt'], api['ca.crt'])).toBe('OK');
    expect(optional.filter((plural) => !operator.output.includes(`Cannot follow ${plural},`))).toEqual([]);
    await until(() => optional.every((plural) => asked[plural] >= 3));
    expect(await operator.health()).toBe(200);

    proxy.fault = undefined;
    const issuerRef = { name: 'ca', group: 'perennial.dev' };
    await create(theirs(certificate(`${namespace}/theirs`, { issuerRef, privateKey: { algorithm: 'ECDSA' } })));
    await ready('theirs', 'TheirCertificate');
  });

  it('such as Gateways whose conversion webhook is down, is taken up when that is back', async () => {
    const { namespace, issue, ready } = await team();
    const webhook = await serve(
      ({ body }) => {
        const { apiVersion, kind, request: asked } = JSON.parse(body);
        const convertedObjects = asked.objects.map((one) => ({ ...one, apiVersion: asked.desiredAPIVersion }));
        return json({
          apiVersion,
          kind,
          response: { uid: asked.uid, result: { status: 'Success' }, convertedObjects },
        });
      },
      { tls: true },
    );
    onTestFinished(webhook.close);
    const { kind, plural } = kinds.Gateway;
    const schema = {
      openAPIV3Schema: {
        type: 'object',
        properties: { spec: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    };
    const versions = ['v1', 'v1beta1'].map((name) => ({ name, served: true, storage: name !== 'v1', schema }));
    const conversion = {
      strategy: 'Webhook',
      webhook: { clientConfig: webhookAt(webhook), conversionReviewVersions: ['v1'] },
    };
    const spec = {
      group: 'gateway.networking.k8s.io',
      scope: 'Namespaced',
      names: { kind, plural },
      versions,
      conversion,
    };
    webhook.hook = () => ({ status: 503, body: 'down' });
    await create(
      annotated(object('CustomResourceDefinition', `${plural}.${spec.group}`, { spec }), {
        'api-approved.kubernetes.io': 'unapproved',
      }),
    );
    const listeners = [{ hostname: 'a.test', tls: { certificateRefs: [{ name: 'web' }] } }];
    const gateway = annotated(object('Gateway', `${namespace}/site`, { spec: { listeners } }), {
      'perennial.dev/issuer': 'ca',
    });
    await until(() => cluster.store.create({ ...kinds.Gateway, apiVersion: `${spec.group}/v1beta1` }, gateway));

    const operator = await running(cluster.startOperator(...flags));
    await issue('api');
    expect(operator.output).toMatch(/Cannot follow gateways, so what depends on them is off/);
    expect(await operator.health()).toBe(200);
    webhook.hook = undefined;
    await ready('web');
    expect(operator.output).toContain('Following gateways now.');
  });
});
