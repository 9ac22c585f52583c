/** The issuers that are servers, on a real API server: finalizers, routes through Traefik, and service accounts. */
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { kinds } from '../../src/api/kinds.ts';
import { namespaceKind, startCluster } from '../support/cluster.ts';
import { certificate, clusterIssuer, condition, decodeFiles, issuer, toYaml } from '../support/manifests.ts';
import { freePort } from '../support/ports.ts';
import { scratch, start, startPerennial, until } from '../support/processes.ts';
import { program, repository } from '../support/programs.ts';
import { startBind } from '../support/servers/bind.ts';
import { dnsFlags, rfc2136Solver, startPebble, tsigSecret } from '../support/servers/pebble.ts';
import { request } from '../support/servers/stub.ts';
import { startVault } from '../support/servers/vault.ts';
import { temporaryFile, verify, verifyFiles } from '../support/x509.ts';
import { Routes } from '../../src/issuers/acme/http01/routes.ts';

let cluster, bind, pebble;
beforeAll(async () => {
  [cluster, bind] = await Promise.all([startCluster({ controllerManager: true }), startBind()]);
  pebble = await startPebble(bind);
});
afterAll(() => Promise.all([cluster?.stop(), pebble?.stop(), bind?.stop()]));

async function kubectl(args, objects) {
  const { code, stdout, stderr } = await cluster.kubectl(args, objects && toYaml(objects));
  expect({ code, stderr }).toMatchObject({ code: 0 });
  return stdout;
}
const apply = (...objects) => kubectl(['apply', '-f', '-'], objects);
const listed = async (namespace, what) => JSON.parse(await kubectl(['get', what, '-n', namespace, '-o', 'json'])).items;

function running(...flags) {
  const operator = cluster.startOperator(...dnsFlags(bind), ...flags);
  onTestFinished(() => operator.stop());
  return operator;
}

async function ready(namespace, name = 'site') {
  const ref = { namespace, name };
  await until(async () => {
    const found = await cluster.store.get(kinds.Certificate, ref);
    if (condition(found, 'Ready').status !== 'True') throw new Error(condition(found, 'Issuing').message);
    return true;
  });
  return decodeFiles(await cluster.store.get(kinds.Secret, ref));
}

describe('the CRDs', () => {
  it('take every example', async () => {
    const files = ['acme', 'private-cas', 'delivery'].flatMap((folder) =>
      readdirSync(join(repository, 'examples', folder)).map((file) => join(repository, 'examples', folder, file)),
    );
    expect(files.length).toBeGreaterThan(5);
    await kubectl(['apply', '--dry-run=server', ...files.flatMap((file) => ['-f', file])]);
  });

  const acme = (solver) => ({
    acme: { server: 'https://ca.test/dir', privateKeySecretRef: { name: 'key' }, solvers: [solver] },
  });
  it.each([
    [acme({}), 'exactly one of dns01, http01'],
    [acme({ dns01: {} }), 'exactly one of route53, rfc2136, cloudflare'],
    [acme({ http01: { ingress: { class: 'a', name: 'b' } } }), 'at most one of ingressClassName, class, name'],
    [
      { ...acme({ http01: { ingress: { podTemplate: { spec: { any: 1 } } } } }), trustSecretName: 'trust' },
      'trustSecretName is not for',
    ],
    [{ vault: { server: 'https://vault.test', path: 'pki/sign/web', auth: {} } }, 'exactly one of tokenSecretRef'],
    [{ cfssl: { url: 'cfssl.test:8888' } }, 'spec.cfssl.url'],
  ])('refuse %j', async (spec, words) => {
    expect((await cluster.kubectl(['apply', '-f', '-'], toYaml([issuer('bad', spec)]))).stderr).toContain(words);
  });
});

describe('deletionPolicy: Revoke', () => {
  const site = (namespace, issuerRef) =>
    certificate(`${namespace}/site`, {
      issuerRef,
      dnsNames: [`${namespace}.example.test`, `*.${namespace}.example.test`],
      deletionPolicy: 'Revoke',
    });

  it('revokes on kubectl delete, and leaves nothing', async () => {
    const namespace = await cluster.namespace();
    const operator = running();
    await apply(tsigSecret(bind, 'perennial/tsig'), clusterIssuer('public', pebble.issuer([rfc2136Solver(bind)]).spec));
    await apply(site(namespace, { name: 'public', kind: 'ClusterIssuer' }));
    const files = await ready(namespace);
    expect(verify(files['tls.crt'], await pebble.root(), { flags: [] })).toBe('OK');
    await kubectl(['delete', 'percert', 'site', '-n', namespace, '--timeout=40s']);
    expect((await pebble.statusOf(files['tls.crt'])).Status).toBe('Revoked');
    expect([await listed(namespace, 'secrets'), await bind.txt(`_acme-challenge.${namespace}.example.test`)]).toEqual([
      [],
      [],
    ]);
    expect(operator.output).not.toMatch(/ERROR|NotRevoked/i);
  });

  it('revokes when the whole namespace is deleted, Issuer and all, and removes the records of an open order', async () => {
    const namespace = await cluster.namespace();
    running();
    const slow = {
      ...rfc2136Solver(bind),
      waitInsteadOfSelfCheck: '1h',
      selector: { dnsNames: ['slow.example.test'] },
    };
    await apply(
      tsigSecret(bind, `${namespace}/tsig`),
      pebble.issuer([rfc2136Solver(bind), slow], {}, `${namespace}/acme`),
      site(namespace, { name: 'acme' }),
      certificate(`${namespace}/slow`, { issuerRef: { name: 'acme' }, dnsNames: ['slow.example.test'] }),
    );
    const files = await ready(namespace);
    await until(async () => (await bind.txt('_acme-challenge.slow.example.test')).length === 1);
    await cluster.store.delete(namespaceKind, { name: namespace });
    await until(async () => !(await cluster.store.get(namespaceKind, { name: namespace })), {
      timeout: 90_000,
      every: 200,
    });
    expect((await pebble.statusOf(files['tls.crt'])).Status).toBe('Revoked');
    expect(await bind.txt('_acme-challenge.slow.example.test')).toEqual([]);
  });
});

describe('HTTP-01', () => {
  it.each([
    ['a temporary Ingress', 'web', { ingressClassName: 'traefik' }],
    ["an Ingress of the user's", 'www', { name: 'shop' }],
  ])('passes through Traefik by %s', async (_, host, ingress) => {
    const namespace = await cluster.namespace();
    const rules = [
      {
        host: 'www.example.test',
        http: {
          paths: [{ path: '/', pathType: 'Prefix', backend: { service: { name: 'shop', port: { number: 80 } } } }],
        },
      },
    ];
    const networking = { apiVersion: 'networking.k8s.io/v1' };
    await apply(
      {
        ...networking,
        kind: 'IngressClass',
        metadata: { name: 'traefik' },
        spec: { controller: 'traefik.io/ingress-controller' },
      },
      {
        ...networking,
        kind: 'Ingress',
        metadata: { namespace, name: 'shop' },
        spec: { ingressClassName: 'traefik', rules },
      },
    );
    const provider = {
      endpoint: cluster.server,
      token: cluster.token,
      certAuthFilePath: temporaryFile(cluster.ca),
      allowExternalNameServices: true,
      namespaces: namespace,
    };
    const traefik = start(
      program('traefik'),
      [
        ...[
          '--global.checkNewVersion=false',
          '--global.sendAnonymousUsage=false',
          '--accessLog',
          '--providers.providersThrottleDuration=100ms',
        ],
        ...[`--entryPoints.web.address=127.0.0.1:${pebble.httpPort}`, '--ping.entryPoint=web'],
        ...Object.entries(provider).map(([name, value]) => `--providers.kubernetesIngress.${name}=${value}`),
      ],
      { env: { HOME: scratch() } },
    );
    onTestFinished(() => traefik.stop('SIGKILL'));
    await until(async () => (await request(`http://127.0.0.1:${pebble.httpPort}/ping`)).status === 200);

    running('--http01-address', `127.0.0.1:${await freePort()}`, '--http01-self-check=false');
    await apply(
      pebble.issuer([{ http01: { ingress } }], {}, `${namespace}/acme`),
      certificate(`${namespace}/site`, { issuerRef: { name: 'acme' }, dnsNames: [`${host}.example.test`] }),
    );
    expect(verify((await ready(namespace))['tls.crt'], await pebble.root(), { flags: [] })).toBe('OK');
    expect(traefik.output).toMatch(/GET \/.well-known\/acme-challenge\/\S+ HTTP\/1.1" 200/);
    expect((await listed(namespace, 'ingresses,services,endpointslices')).map(({ spec }) => spec.rules)).toEqual([
      rules,
    ]);
  });

  // Nothing is sent to these addresses: only the objects are made.
  it('names the leader in an EndpointSlice behind an HTTPRoute, and follows a new leader', async () => {
    const namespace = await cluster.namespace();
    await apply(certificate(`${namespace}/site`));
    const site = await cluster.store.get(kinds.Certificate, { namespace, name: 'site' });
    const solver = { http01: { gatewayHTTPRoute: { parentRefs: [{ name: 'edge' }], labels: { team: 'shop' } } } };
    const proof = { order: 'one', token: 'token', name: 'web.example.test', certificate: site, solver };
    const leader = (host) => new Routes(cluster.store, { address: { host, port: 8089 } });
    await expect(leader('192.0.2.1').open(proof)).rejects.toThrow(/does not serve HTTPRoute/);

    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    const group = 'gateway.networking.k8s.io';
    await apply({
      ...{ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' },
      metadata: {
        name: `httproutes.${group}`,
        annotations: { 'api-approved.kubernetes.io': 'unapproved, a stand-in' },
      },
      spec: {
        group,
        scope: 'Namespaced',
        names: { kind: 'HTTPRoute', plural: 'httproutes' },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    });
    await until(() =>
      leader('192.0.2.2')
        .open(proof)
        .then(() => true),
    );
    const [service, slice, route] = await listed(namespace, 'services,endpointslices,httproutes');
    const { name } = service.metadata;
    expect([service.spec.type, service.spec.selector]).toEqual(['ClusterIP', undefined]);
    expect(slice).toMatchObject({
      metadata: { labels: { 'kubernetes.io/service-name': name } },
      endpoints: [{ addresses: ['192.0.2.2'] }],
      ports: [{ port: 8089 }],
    });
    expect(route).toMatchObject({
      metadata: { labels: { team: 'shop' }, ownerReferences: [{ uid: site.metadata.uid }] },
      spec: {
        parentRefs: [{ name: 'edge' }],
        hostnames: ['web.example.test'],
        rules: [{ backendRefs: [{ name, port: 8089 }] }],
      },
    });
    await leader('solver.perennial.svc').open(proof);
    expect((await listed(namespace, 'services'))[0].spec).toMatchObject({
      type: 'ExternalName',
      externalName: 'solver.perennial.svc',
    });
    await leader('192.0.2.2').close(proof);
    expect(await listed(namespace, 'services,endpointslices,httproutes')).toEqual([]);
  });
});

it("logs in to Vault as a service account, by a stored or a requested token, but never as the operator's own", async () => {
  const [namespace, vault] = await Promise.all([cluster.namespace(), startVault()]);
  onTestFinished(vault.stop);
  await kubectl(['create', 'serviceaccount', 'signer', '-n', namespace]);
  const tokensFor = ['signer', 'perennial'].map((name) => ({ namespace, name }));
  const kubeconfig = await cluster.singleNamespace(namespace, { rbac: { tokensFor } });
  await kubectl([
    'create',
    'secret',
    'generic',
    'stored',
    `--from-literal=token=${await cluster.tokenOf(namespace, 'signer')}`,
    '-n',
    namespace,
  ]);
  await vault.call('sys/auth/kubernetes', { type: 'kubernetes' });
  await vault.call('auth/kubernetes/config', {
    kubernetes_host: cluster.server,
    kubernetes_ca_cert: cluster.ca,
    token_reviewer_jwt: cluster.token,
    disable_local_ca_jwt: true,
  });
  const audiences = {
    requested: `vault://${namespace}/requested`,
    addressed: vault.url,
    stored: 'https://kubernetes.default.svc',
    own: `vault://${namespace}/own`,
  };
  const logins = {
    requested: { serviceAccountRef: { name: 'signer' } },
    addressed: { serviceAccountRef: { name: 'signer' } },
    stored: { secretRef: { name: 'stored' } },
    own: { serviceAccountRef: { name: 'perennial' } },
  };
  for (const [role, login] of Object.entries(logins)) {
    const bound = { bound_service_account_names: '*', bound_service_account_namespaces: namespace };
    await vault.call(`auth/kubernetes/role/${role}`, { ...bound, audience: audiences[role], token_policies: 'signer' });
    const config = {
      server: vault.url,
      caBundle: vault.caBundle,
      path: 'pki/sign/web',
      auth: { kubernetes: { role, ...login } },
    };
    await apply(
      issuer(`${namespace}/${role}`, { vault: config, trustSecretName: `${role}-trust` }),
      certificate(`${namespace}/${role}-leaf`, { issuerRef: { name: role } }),
    );
  }
  const operator = startPerennial('--kubeconfig', kubeconfig, '--namespace', namespace);
  onTestFinished(() => operator.stop());

  for (const role of ['requested', 'addressed', 'stored'])
    expect(verifyFiles(await ready(namespace, `${role}-leaf`))).toBe('OK');
  await until(() => operator.output.includes("It is the operator's own"));
  expect(operator.output).not.toContain('eyJ');
  const trust = { namespace, name: 'stored-trust' };
  expect(decodeFiles(await cluster.store.get(kinds.Secret, trust))).toEqual({ 'ca.crt': await vault.root() });
  await kubectl(['delete', 'perissuer', 'stored', '-n', namespace]);
  await until(async () => !(await cluster.store.get(kinds.Secret, trust)));
});
