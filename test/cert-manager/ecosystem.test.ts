/** External issuers and trust-manager's Bundles on a real API server, with only the rights that the chart gives. */
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { certificate, condition, decodeFiles, kinds, object, secret, theirs, toYaml } from '../support/manifests.ts';
import { perennial, until } from '../support/processes.ts';
import { installChart } from '../support/release.ts';
import { opensslCA, verifyFiles } from '../support/x509.ts';
import { isOpen, outside, signedBy } from './external-issuer.ts';

let cluster, operator;
const ca = opensslCA();
const get = (kind, name, namespace = 'shop') => cluster.store.get(kinds[kind], { namespace, name });
const apply = async (...objects) =>
  expect(await cluster.kubectl(['apply', '-f', '-'], toYaml(objects))).toMatchObject({ code: 0 });

function crdOf(kind, scope) {
  const plural = `${kind.toLowerCase()}s`;
  const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }];
  return {
    ...{ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' },
    metadata: { name: `${plural}.${outside.group}` },
    spec: { group: outside.group, names: { kind, plural }, scope, versions },
  };
}

beforeAll(async () => {
  cluster = await startCluster({ install: false });
  for (const flag of ['--cert-manager', '--trust-manager'])
    await cluster.kubectl(['apply', '-f', '-'], (await perennial('crds', flag)).stdout);
  await apply(crdOf('ShopIssuer', 'Namespaced'), crdOf('WideIssuer', 'Cluster'));
  await cluster.installCrds();
  for (const name of ['cert-manager', 'shop']) await cluster.namespace(name);
  const approveSignerNames = [`wideissuers.${outside.group}/*`];
  const values = { certManager: { serve: true, approveSignerNames }, trustManager: { serve: true }, injection: false };
  operator = (await installChart(cluster, values)).start();
});
afterAll(async () => {
  await operator?.stop();
  await cluster?.stop();
});

const approved = (name) =>
  until(async () => {
    const { items } = await cluster.store.list(kinds.TheirCertificateRequest, {});
    return items.find((request) => request.metadata.name.startsWith(name) && isOpen(request));
  });
const answer = async (request, ...flags) => {
  const patch = JSON.stringify({ status: await signedBy(ca, request, Date.now()) });
  const target = ['patch', 'certificaterequest', request.metadata.name, '-n', 'shop', '--subresource=status'];
  return cluster.kubectl([...target, '--type=merge', '-p', patch, ...flags]);
};
const issuerRef = { ...outside, kind: 'WideIssuer' };

it.each([
  ['Certificate', certificate('shop/ours', { issuerRef })],
  ['TheirCertificate', theirs(certificate('shop/theirs', { issuerRef }))],
])('approves the request of a %s, and stores the answer', async (kind, manifest) => {
  const { name } = manifest.metadata;
  await apply(manifest);
  const request = await approved(name);
  await until(async () => (await answer(request)).code === 0, { every: 200 });
  await until(async () => condition(await get(kind, name), 'Ready')?.status === 'True');
  const files = decodeFiles(await get('Secret', manifest.spec.secretName));
  expect([verifyFiles(files), files['ca.crt']]).toEqual(['OK', ca['tls.crt']]);
});

it('names the right for a signer that the chart was not given', async () => {
  await apply(certificate('shop/waits', { issuerRef: outside }));
  const issuing = async () => condition(await get('Certificate', 'waits'), 'Issuing');
  await until(async () => (await issuing())?.reason === 'ApprovalPending');
  expect((await issuing()).message).toContain(`"shopissuers.${outside.group}/*"`);
});

it('foresees no write for a request that waits, and names a kind or a namespace that is not there', async () => {
  await apply(theirs(certificate('shop/slip', { issuerRef: { ...outside, kind: 'ShopIsuer' } })));
  const check = (...flags) => perennial('migrate', '--check', '--kubeconfig', cluster.kubeconfig, ...flags);
  const { code, stdout } = await check();
  expect([code, stdout]).toEqual([1, expect.stringContaining('The cluster has no kind ShopIsuer')]);
  expect(stdout).not.toMatch(/is deleted|is created|shopisuers/);
  expect(await check('-n', 'shpo')).toMatchObject({ code: 1, stdout: expect.stringContaining('shpo does not exist') });
});

it('takes no root of a cluster-wide issuer from one who may answer in a single namespace', async () => {
  const metadata = { name: 'answers', namespace: 'shop' };
  const apiVersion = 'rbac.authorization.k8s.io/v1';
  const resources = ['certificaterequests', 'certificaterequests/status'];
  await apply(
    { apiVersion, kind: 'Role', metadata, rules: [{ apiGroups: ['cert-manager.io'], resources, verbs: ['*'] }] },
    {
      ...{ apiVersion, kind: 'RoleBinding', metadata, roleRef: { kind: 'Role', name: 'answers' } },
      subjects: [{ kind: 'User', name: 'tenant' }],
    },
    certificate('shop/forged', { issuerRef }),
  );
  const { code, stderr } = await answer(await approved('forged'), '--as=tenant');
  expect([code, stderr]).toEqual([1, expect.stringContaining('WideIssuer is cluster-wide')]);
});

it("writes the targets of trust-manager's Bundle, also in a new namespace", async () => {
  const target = { configMap: { key: 'ca.pem' }, secret: { key: 'ca.pem' } };
  const spec = { sources: [{ secret: { name: 'root', key: 'tls.crt' } }], target };
  await apply(secret('cert-manager/root', ca), object('TheirBundle', 'roots', { spec }));
  await until(async () => condition(await get('TheirBundle', 'roots', ''), 'Synced')?.status === 'True');
  const late = await cluster.namespace();
  for (const namespace of ['shop', late]) {
    expect((await until(() => get('ConfigMap', 'roots', namespace))).data['ca.pem']).toBe(ca['tls.crt'].trim());
    expect(decodeFiles(await until(() => get('Secret', 'roots', namespace)))['ca.pem']).toBe(ca['tls.crt'].trim());
  }
  expect(operator.output).not.toMatch(/forbidden/i);
});
