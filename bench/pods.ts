/** PodCertificateRequests: a backlog beside a bare client, and single ones while a root rotates. */
import { Credentials } from '../src/stores/kubernetes/credentials.ts';
import { KubernetesStore } from '../src/stores/kubernetes/kubernetes-store.ts';
import { startCluster } from '../test/support/cluster.ts';
import { certificate, condition, kindOf, kinds } from '../test/support/manifests.ts';
import { podApis, podFlags, podPki, podRequest } from '../test/support/pods.ts';
import { until } from '../test/support/processes.ts';
import { follow, inParallel, inTurns, isReady, median, overFloor, patient, peakMiB, report, timed } from './measure.ts';
import { options } from './options.ts';

const count = Number(options.certificates);
const [{ kind: requestKind, stub }] = podApis().kubelets;
const cluster = await startCluster({ flags: podFlags });
const { store } = cluster;
await cluster.grant({ podCertificates: true });
const createAll = (objects) => inParallel(objects, (object) => store.create(kindOf(object), object));
const isIssued = (request) => condition(request, 'Issued')?.status === 'True';

async function startOperator() {
  const off = ['--injection=false', '--restarts=false', '--ingress-annotations=false'];
  const operator = cluster.startOperator('--pod-certificates', ...off);
  await until(() => operator.output.includes('Watching'), patient);
  return operator;
}

/** The server's own count of the writes to a request's status. */
async function statusWrites() {
  const { stdout } = await cluster.kubectl(['get', '--raw', '/metrics']);
  const counter = /^apiserver_request_total\{.*resource="podcertificaterequests".*subresource="status".*\} (\S+)$/gm;
  return [...stdout.matchAll(counter)].reduce((sum, [, writes]) => sum + Number(writes), 0);
}

/** Requests in a namespace of their own. They are all for one key, so that one ready-made answer fits each. */
const { spec } = podRequest({ stub }).request;
async function prepare(size) {
  const namespace = await cluster.namespace();
  const watched = await follow(store, requestKind, namespace);
  const add = (name) => store.create(requestKind, { metadata: { namespace, name }, spec });
  const names = Array.from({ length: size }, (_, index) => `pod-${index}`);
  await inParallel(names, add);
  const all = (some = names) => watched.all(some, isIssued);
  async function remove() {
    watched.stop();
    const path = `/apis/${requestKind.apiVersion}/namespaces/${namespace}/${requestKind.plural}`;
    await cluster.kubectl(['delete', '--raw', path]);
  }
  return { namespace, names, all, remove, one: (name) => add(name).then(() => all([name])) };
}

/** The API server takes only a certificate that is under five minutes old. */
async function freshAnswer() {
  const [sample, operator] = [await prepare(1), await startOperator()];
  await sample.all();
  const { status } = await store.get(requestKind, { namespace: sample.namespace, name: sample.names[0] });
  await Promise.all([operator.stop(), sample.remove()]);
  return status;
}

const client = new KubernetesStore(new Credentials({ kubeconfig: cluster.operatorKubeconfig }));
async function floor() {
  const status = await freshAnswer();
  const { namespace, names, all, remove } = await prepare(count);
  return timed(async () => {
    await inParallel(names, (name) => client.patch(requestKind, { namespace, name }, { status }, 'status'));
    await all();
  }).finally(remove);
}

/** The time includes the start of the process and its first lists. */
async function ours() {
  const { all, remove } = await prepare(count);
  const before = await statusWrites();
  let operator;
  const time = await timed(async () => {
    operator = await startOperator();
    await all();
  });
  const memory = peakMiB(operator);
  await operator.stop();
  const writes = (await statusWrites()) - before;
  await remove();
  return { time, memory, writes };
}

await createAll(podPki({ rotation: { stageFor: '0' } }));
const rounds = await inTurns(() => ({ floor, ours }));

// A rotation through Stage and Promote, with as many Certificates under the same issuer, and a new Pod every half second.
const names = Array.from({ length: count }, (_, index) => `leaf-${index}`);
const certificates = await follow(store, kinds.Certificate, 'default');
await createAll(names.map((name) => certificate(name, { issuerRef: { kind: 'ClusterIssuer', name: 'pods' } })));
const [pods, operator, waits] = [await prepare(0), await startOperator(), []];
await certificates.all(names, isReady);
await store.patch(kinds.Certificate, { namespace: 'perennial', name: 'root' }, { spec: { duration: '3000d' } });
let isOver = false;
const rotated = certificates.all(names, ({ status }) => status.revision === 2).then(() => (isOver = true));
while (!isOver) {
  waits.push(await timed(() => pods.one(`new-${waits.length}`)));
  await Promise.race([rotated, new Promise((resolve) => setTimeout(resolve, 500))]);
}
await operator.stop();

report([
  overFloor(`Time for ${count} Pod certificates, over a bare client's`, rounds, 1.8),
  ['Writes per request', Math.max(...rounds.map((round) => round.ours.writes)) / count, 1],
  [`Peak memory with ${count} requests (MiB)`, median(rounds.map((round) => round.ours.memory)), 150],
  [`Slowest of ${waits.length} requests while a root with ${count} Certificates rotates (s)`, Math.max(...waits), 1],
]);
certificates.stop();
await pods.remove();
await cluster.stop();
