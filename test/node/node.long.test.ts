/** The image and the chart on a real kubelet. The tests after the install run on the release that it leaves. */
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { chart } from '../support/chart.ts';
import { firstRelease } from '../support/first-release.ts';
import {
  certificate,
  clusterIssuer,
  condition,
  decodeFiles,
  namespace,
  pki,
  root,
  selfSigned,
  theirs,
  toYaml,
} from '../support/manifests.ts';
import { program } from '../support/programs.ts';
import { imageOf, operatorImage, peerImage } from './images.ts';
import { eventually, startNode, type Node } from './node.ts';
import { copy, expectCalls, fromKubelet, fromSecret, peer } from './peers.ts';
import { installNodePrograms } from './programs.ts';

const timeout = 15 * 60_000;
let node: Node;
let first: string;

beforeAll(async () => {
  installNodePrograms();
  first = firstRelease();
  node = await startNode([peerImage(), operatorImage(), imageOf(first, 'first')]);
}, timeout);
afterAll(() => node?.stop());
beforeEach(({ onTestFailed }) =>
  onTestFailed(async () => {
    console.error(await node.kubectl(['get', 'pods,perennial,events', '-A']).catch(String));
    console.error(await node.guest('tail -n 40 /var/log/pods/*/*/*.log'));
  }, 60_000),
);

/** The chart's own request is for a real processor, which does some 25 times as much. */
const resources = { requests: { cpu: '500m' } };
const release = (verb: string, from: string, values: object, ...flags: string[]) =>
  node.helm([verb, 'perennial', from, '-n', 'perennial', '--create-namespace', ...flags], { resources, ...values });
const operators = async () => (await node.get('pods', '-n', 'perennial')).items;
const restarts = async () => (await operators()).map(({ status }) => status.containerStatuses[0].restartCount);
/** The Lease has its holder's host name, which under hostNetwork is that of the node. */
async function leader(): Promise<string> {
  const [host] = (await node.get('lease', 'perennial', '-n', 'perennial')).spec.holderIdentity.split('_');
  return (await operators()).find(({ metadata, spec }) => host === (spec.hostNetwork ? spec.nodeName : metadata.name))
    .metadata.name;
}

/** The old Pods have gone, the new ones are ready, and one of them does the work. */
const rolledOut = () =>
  eventually(async () => {
    const { metadata, spec, status } = await node.get('deployment', 'perennial', '-n', 'perennial');
    const counts = [status.updatedReplicas, status.readyReplicas, (await operators()).length];
    if (status.observedGeneration !== metadata.generation || counts.some((count) => count !== spec.replicas))
      return false;
    return (await node.kubectl(['logs', '-n', 'perennial', await leader()])).includes('Watching');
  });

const filesOf = async (space: string, name: string) => decodeFiles(await node.get('secret', name, '-n', space));
const issued = (space: string, name: string) => eventually(() => filesOf(space, name));
const reaches = (space: string, step: string) =>
  eventually(async () => condition(await node.get('percert', 'root', '-n', space), 'Rotating')?.reason === step);
const endStage = (space: string) =>
  node.kubectl([
    'patch',
    'percert',
    'root',
    '-n',
    space,
    '--type=merge',
    '-p',
    '{"spec":{"rotation":{"stageFor":"1s"}}}',
  ]);
const openssl = (input: string, ...args: string[]) =>
  execFileSync(program('openssl'), args, { input, encoding: 'utf8', stdio: 'pipe' });
const keyId = (pem: string, which = 'subject') =>
  openssl(pem, 'x509', '-noout', '-ext', `${which}KeyIdentifier`).split('\n')[1].replace(/[ :]/g, '');
const leaf = (key: string, spec = {}) =>
  certificate(key, { usages: ['digital signature', 'server auth', 'client auth'], ...spec });

/** Stages a new root, and gives the key ids of the old and the new one. */
async function stage(space: string, rotate = node.perennial): Promise<[string, string]> {
  await rotate('rotate', 'root', '-n', space);
  await reaches(space, 'Staged');
  const files = await filesOf(space, 'root');
  return [keyId(files['tls.crt']), keyId(files['next.crt'])];
}

/** The API server calls the Pod: who asks is filled in, and a Certificate with no name in it is refused. */
async function expectAdmission(): Promise<void> {
  const dryRun = (object: object) =>
    node.kubectl(['create', '--dry-run=server', '-o', 'json', '-f', '-'], toYaml([object]));
  const csr = openssl('', ...'req -new -newkey ed25519 -nodes -keyout /dev/null -subj /CN=asked'.split(' '));
  const spec = { request: btoa(csr), issuerRef: { name: 'any' } };
  const request = theirs({ kind: 'CertificateRequest', metadata: { name: 'asked' }, spec });
  expect(JSON.parse(await eventually(() => dryRun(request))).spec.username).toBe('admin');
  // This check fails open after three seconds, which the guest may take.
  const refusal = () => dryRun(theirs(certificate('nameless', { dnsNames: undefined }))).then(() => '', String);
  expect(await eventually(refusal)).toContain('admission webhook "webhook.cert-manager.io" denied');
}

describe('on a real node', { timeout }, () => {
  it('upgrades from the first release in mid-rotation, and changes no certificate', async () => {
    await release('install', join(first, 'charts', 'perennial'), { replicas: 1, image: { tag: 'first' } });
    await node.apply([namespace('old'), ...pki({ rotation: { stageFor: '1h' } }, 'old'), leaf('old/web')]);
    await issued('old', 'web');
    const [, next] = await stage('old', (...args) =>
      node.run([process.execPath, join(first, 'dist', 'perennial.js'), ...args]),
    );
    await eventually(async () => (await filesOf('old', 'web'))['ca.crt'].match(/BEGIN/g).length === 2);
    const all = () => Promise.all(['root', 'web'].map((name) => filesOf('old', name)));
    const before = await all();

    await release('upgrade', chart, { image: { tag: '' } }, '--reuse-values');
    await rolledOut();
    expect((await operators())[0].spec.containers[0].image).toMatch(/^perennial:\d/);
    // What was there at the start has had its turn once the queue is empty again.
    await node.apply([leaf('old/later')]);
    await issued('old', 'later');
    const metrics = `/api/v1/namespaces/perennial/pods/${await leader()}:9402/proxy/metrics`;
    await eventually(
      async () => !/^perennial_queue_depth\S+ [1-9]/m.test(await node.kubectl(['get', '--raw', metrics])),
    );
    expect(await all()).toEqual(before);

    await endStage('old');
    await eventually(async () => keyId((await filesOf('old', 'web'))['tls.crt'], 'authority') === next);
    expect(await restarts()).toEqual([0]);
  });

  it('installs under the restricted profile, after the CRDs were applied by hand', async () => {
    await node.run([program('helm'), 'uninstall', 'perennial', '-n', 'perennial', '--ignore-not-found']);
    await node.kubectl(['delete', 'crd', '--all']);
    await node.kubectl(['apply', '-f', '-'], await node.perennial('crds'));
    await node.apply([namespace('perennial')]);
    await node.kubectl(['label', 'namespace', 'perennial', 'pod-security.kubernetes.io/enforce=restricted']);
    await release('install', chart, { restarts: true, podCertificates: true, certManager: { serve: true } });
    await rolledOut();
    // An RSA key may be made by a second process.
    await node.apply([...pki(), leaf('rsa', { privateKey: { algorithm: 'RSA' } })]);
    expect(openssl((await issued('default', 'rsa'))['tls.crt'], 'x509', '-noout', '-text')).toContain('rsaEncryption');
    expect(await restarts()).toEqual([0, 0]);
  });

  it('runs as a user who is not root, and can write no file', async () => {
    const script = `fs.writeFile('/file', '', ({ code }) => console.log(process.getuid(), process.getgid(), code))`;
    expect(await node.kubectl(['exec', '-n', 'perennial', await leader(), '--', 'node', '-e', script])).toBe(
      '65532 65532 EROFS\n',
    );
  });

  it('answers admission', expectAdmission);

  it("goes on when the leader's Pod is killed", async () => {
    const killed = await leader();
    const { containerID } = (await node.get('pod', killed, '-n', 'perennial')).status.containerStatuses[0];
    // Deleting the Pod alone would let it give up the Lease.
    expect(await node.guest(`ctr -n k8s.io task kill -s KILL ${containerID.split('//')[1]}`)).toBe('');
    await node.kubectl(['delete', 'pod', killed, '-n', 'perennial', '--force']);
    await node.apply([leaf('after')]);
    await issued('default', 'after');
    await expectAdmission();
    await rolledOut();
    expect(await leader()).not.toBe(killed);
    expect(await restarts()).toEqual([0, 0]);
  });

  it('rotates a root under Pods that are rolled, and one that is not, and fails no call', async () => {
    await node.apply([namespace('rolled'), ...pki({ rotation: { stageFor: '1h' } }, 'rolled'), leaf('rolled/web')]);
    await issued('rolled', 'web');
    await node.apply([
      peer('rolled', 'rolled', fromSecret('web'), { 'perennial.dev/restart-on-renewal': 'true' }),
      peer('rolled', 'frozen', fromSecret('web')),
    ]);
    const before = copy(keyId((await filesOf('rolled', 'root'))['tls.crt']), 1);
    await expectCalls(node, 'rolled', [before, before]);

    const [old, next] = await stage('rolled');
    await expectCalls(node, 'rolled', [before, copy(old, 2)]);
    await endStage('rolled');
    await reaches('rolled', 'Promoted');
    await expectCalls(node, 'rolled', [before, copy(next, 2)]);
    const { items } = await node.get('deployments', '-n', 'rolled');
    expect(
      items.map(({ metadata }) => [metadata.name, metadata.annotations['deployment.kubernetes.io/revision']]),
    ).toEqual([
      ['frozen', '1'],
      ['rolled', '3'],
    ]);
    await node.kubectl(['delete', 'deployments', '--all', '-n', 'rolled']);
  });

  it('rotates a root under Pods with Pod certificates, and fails no call', async () => {
    await node.apply([
      namespace('mesh'),
      selfSigned('perennial/self'),
      root('perennial/root', { rotation: { stageFor: '1h' } }),
      clusterIssuer('pods', { ca: { secretName: 'root' }, podCertificates: { trustDomain: 'example.test' } }),
    ]);
    const start = (name: string, keyType: string) =>
      node.apply([peer('mesh', name, fromKubelet('perennial.dev/pods', keyType))]);
    const published = (roots: number) =>
      eventually(
        async () => (await node.get('clustertrustbundles')).items[0].spec.trustBundle.match(/BEGIN/g).length === roots,
      );
    await published(1);
    await start('first', 'ECDSAP256');
    await start('second', 'ED25519');
    const before = copy(keyId((await filesOf('perennial', 'root'))['tls.crt']), 1);
    await expectCalls(node, 'mesh', [before, before]);

    const [old, next] = await stage('perennial');
    await published(2);
    await start('staged', 'ECDSAP384');
    await expectCalls(node, 'mesh', [before, copy(old, 2)]);
    await endStage('perennial');
    await reaches('perennial', 'Promoted');
    await start('promoted', 'ECDSAP256');
    await expectCalls(node, 'mesh', [before, copy(next, 2)], [copy(old, 2), copy(next, 2)]);

    const chain = await node.kubectl(['exec', '-n', 'mesh', 'deployment/promoted', '--', 'cat', '/tls/chain.pem']);
    expect(openssl(chain, 'x509', '-noout', '-ext', 'subjectAltName')).toContain(
      'URI:spiffe://example.test/ns/mesh/sa/default',
    );
    expect((await node.get('secrets', '-n', 'mesh')).items).toEqual([]);
    await node.kubectl(['delete', 'deployments', '--all', '-n', 'mesh']);
    expect(await restarts()).toEqual([0, 0]);
  });

  it("answers admission on the node's network, also after a rollout with no node to spare", async () => {
    await node.kubectl(['label', 'namespace', 'perennial', 'pod-security.kubernetes.io/enforce-']);
    await release('upgrade', chart, { hostNetwork: true, replicas: 1 }, '--reuse-values');
    await rolledOut();
    const pem = (await filesOf('default', 'root'))['tls.crt'];
    await release('upgrade', chart, { extraRoots: { pem } }, '--reuse-values');
    await rolledOut();
    expect((await operators())[0].status.podIP).toBe('10.0.0.2');
    await expectAdmission();
    const script = `fs.readFileSync(process.env.NODE_EXTRA_CA_CERTS, 'utf8')`;
    expect(await node.kubectl(['exec', '-n', 'perennial', await leader(), '--', 'node', '-p', script])).toContain(pem);
  });
});
