import { createPrivateKey } from 'node:crypto';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { hour } from '../../src/api/time.ts';
import { rendered } from '../support/chart.ts';
import { startCluster } from '../support/cluster.ts';
import { certificate, condition, issuer, kinds, toYaml } from '../support/manifests.ts';
import { keyTypes, podApis, podFlags, podHandshake, podIssuer, podPki, podRequest } from '../support/pods.ts';
import { perennial, until } from '../support/processes.ts';
import { repository } from '../support/programs.ts';
import { certsOf, endOf, startOf, verify } from '../support/x509.ts';

const { kubelets, bundleKind, flagsWithout: flags } = podApis();
let cluster, operator;

const apply = (...objects) => cluster.kubectl(['apply', '-f', '-'], toYaml(objects.flat()));
const signs = async () => condition(await cluster.store.get(kinds.ClusterIssuer, { name: 'pods' }), 'SignsPods');
const bundle = async () => (await cluster.store.get(bundleKind, { name: 'perennial.dev:pods:roots' }))?.spec;
const status = (...more) => perennial('status', '-A', '--kubeconfig', cluster.kubeconfig, ...more);

async function ask(options = {}, { kind: requestKind, stub } = kubelets[0]) {
  const { key, request } = podRequest({ stub, ...options });
  await cluster.store.create(requestKind, request);
  const answered = async () => {
    const { status } = await cluster.store.get(requestKind, request.metadata);
    return status.conditions && status;
  };
  const answer = await until(answered).catch((error) => {
    throw new Error(operator.output, { cause: error });
  });
  return { answer, files: { key, cert: answer.certificateChain, ca: (await bundle()).trustBundle } };
}

beforeAll(async () => {
  cluster = await startCluster({ flags });
  await cluster.grant({ podCertificates: true });
  await apply(podPki({ rotation: { stageFor: '3s' } }, { namespaces: ['default'] }));
  const off = ['--injection=false', '--restarts=false', '--ingress-annotations=false'];
  operator = cluster.startOperator('--pod-certificates', ...off);
}, 180_000);
afterAll(() => Promise.all([operator?.stop(), cluster?.stop()]));

it('has its flag and its rights only with the value of the chart', async () => {
  const [on, off] = await Promise.all(
    [{ podCertificates: true }, {}].map(async (values) => JSON.stringify(await rendered(values))),
  );
  for (const word of ['--pod-certificates', 'podcertificaterequests', 'clustertrustbundles'])
    expect([word, on.includes(word), off.includes(word)]).toEqual([word, true, false]);
  await expect(rendered({ podCertificates: true, singleNamespace: true })).rejects.toThrow('cluster-wide');
});

it('tells a cluster that lacks the APIs, and does all else', async () => {
  await apply(certificate('api', { issuerRef: { kind: 'ClusterIssuer', name: 'pods' } }));
  await until(async () => (await signs()).reason === 'PodsNotServed');
  await until(async () => (await status()).code === 0);
  expect(operator.output).toContain('The API server serves no PodCertificateRequests');
  expect(await status('--strict')).toMatchObject({ code: 1, stdout: expect.stringContaining('PodsNotServed') });
});

it('takes them up when they are switched on', { timeout: 180_000 }, async () => {
  await cluster.restartApiServer(() => flags.splice(0, Infinity, ...podFlags));
  await until(async () => (await signs()).status === 'True', { timeout: 90_000 });
  expect(await bundle()).toMatchObject({ signerName: 'perennial.dev/pods' });
  expect((await status('--strict')).code).toBe(0);
  for (const more of [[], ['-o', 'html']])
    expect((await status(...more)).stdout).toContain(
      'Signer perennial.dev/pods signs for Pods in spiffe://example.org.',
    );
  const { stdout } = await perennial('status', '-n', 'default', '-o', 'json', '--kubeconfig', cluster.kubeconfig);
  expect(JSON.parse(stdout).podSigners).toEqual([
    { signerName: 'perennial.dev/pods', trustDomain: 'example.org', namespaces: ['default'], ready: true },
  ]);
});

const asked = kubelets.flatMap((kubelet) => Object.keys(keyTypes).map((type) => [type, kubelet.release, kubelet]));
it.each(asked)('signs for a key of the type %s, as a kubelet of 1.%i asks', async (keyType, _, kubelet) => {
  const { answer, files } = await ask({ keyType }, kubelet);
  expect(answer.conditions).toMatchObject([{ type: 'Issued', status: 'True' }]);
  const [leaf] = certsOf(files.cert);
  expect(leaf.subjectAltName).toBe('URI:spiffe://example.org/ns/default/sa/api');
  expect(leaf.checkPrivateKey(createPrivateKey(files.key))).toBe(true);
  expect(verify(files.cert, files.ca)).toBe('OK');
  expect(await podHandshake(files, files)).toBe('OK');
});

it.each([
  [3600, 1],
  [7_862_400, 24],
])('keeps to a maxExpirationSeconds of %i', async (maxExpirationSeconds, hours) => {
  const [leaf] = certsOf((await ask({ maxExpirationSeconds })).files.cert);
  expect(endOf(leaf) - startOf(leaf)).toBe(hours * hour);
});

it('denies a namespace that it does not serve', async () => {
  const { answer } = await ask({ namespace: await cluster.namespace() });
  expect(answer).toMatchObject({ conditions: [{ type: 'Denied', status: 'True', reason: 'NamespaceNotServed' }] });
});

it('has the API server refuse settings that cannot work', async () => {
  const { spec } = podIssuer();
  const refusals = [
    [issuer('local', spec), 'is only for a ClusterIssuer'],
    [podIssuer({}, { ca: undefined, selfSigned: {} }, 'other'), 'is only for a ca issuer'],
    [podIssuer({ duration: '30m' }, {}, 'other'), 'is too short'],
    [podIssuer({ trustDomain: 'spiffe://example.org' }, {}, 'other'), 'trustDomain'],
  ];
  for (const [object, why] of refusals) expect((await apply(object)).stderr).toContain(why);
});

it('rotates the root with no failed handshake', async () => {
  const pods = [(await ask()).files];
  await perennial('rotate', 'root', '-n', 'perennial', '--kubeconfig', cluster.kubeconfig);
  await until(async () => certsOf((await bundle()).trustBundle).length === 2);
  pods.push((await ask()).files);
  const underNewRoot = async () => {
    const { files } = await ask();
    return certsOf(files.cert).length === 2 && files;
  };
  pods.push(await until(underNewRoot, { every: 500 }));
  for (const server of pods) for (const client of pods) expect(await podHandshake(server, client)).toBe('OK');
});

it('takes the example', async () => {
  const example = join(repository, 'examples', 'pods', 'pki.yaml');
  const { code, stdout } = await cluster.kubectl(['apply', '--dry-run=server', '-o', 'yaml', '-f', example]);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^ +signerName: perennial.dev\/pods$/m)]);
});

it('puts back a bundle that was deleted', async () => {
  const before = await bundle();
  await cluster.store.delete(bundleKind, { name: 'perennial.dev:pods:roots' });
  expect(await until(bundle)).toEqual(before);
});
