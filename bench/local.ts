/** Certificates under a CA of our own. Times are compared only within one run, on one API server. */
import { listAll } from '../src/runtime/store.ts';
import { Credentials } from '../src/stores/kubernetes/credentials.ts';
import { KubernetesStore } from '../src/stores/kubernetes/kubernetes-store.ts';
import { certificate, decodeFiles, kinds, secret } from '../test/support/manifests.ts';
import { simulate } from '../test/support/world.ts';
import { certsOf } from '../test/support/x509.ts';
import { startBatches } from './batches.ts';
import {
  follow,
  inParallel,
  inTurns,
  isReady,
  median,
  overFloor,
  peakMiB,
  processorTime,
  report,
  timed,
} from './measure.ts';
import { options } from './options.ts';

const count = Number(options.certificates);
const { cluster, prepare, counted } = await startBatches();
const { store } = cluster;
const ours = await prepare(count);
const { namespace, names, certificates } = ours;

// The floor: the same two writes and the same login, with bytes that are ready-made, and the same watcher to see them arrive.
const [sample, { status }] = await Promise.all(
  [kinds.Secret, kinds.Certificate].map((kind) => store.get(kind, { namespace, name: 'sample' })),
);
const client = new KubernetesStore(new Credentials({ kubeconfig: cluster.operatorKubeconfig }));
const floor = (bare) =>
  timed(async () => {
    const { labels, annotations } = sample.metadata;
    await inParallel(names, async (name) => {
      const ref = { namespace: bare.namespace, name };
      await client.create(kinds.Secret, {
        ...secret(name, {}),
        type: sample.type,
        data: sample.data,
        metadata: { ...ref, labels, annotations },
      });
      await client.patch(kinds.Certificate, ref, { status }, 'status');
    });
    await bare.certificates.all(names, isReady);
  });

const rounds = await inTurns(async () => {
  const [bare, batch] = [await prepare(count), await prepare(count)];
  return { floor: () => floor(bare).finally(bare.certificates.stop), ours: () => counted(batch.issueAndStop) };
});
const issued = rounds.map((round) => round.ours);

// One new Certificate arrives as soon as the first list is being worked through.
let newcomer;
const backlog = await ours.issue(async () => (newcomer = await timed(() => ours.add('new'))));

// The first list is worked through in the order of names, so a Certificate that is listed last marks its end.
await store.create(kinds.Certificate, certificate(`${namespace}/zz-marker`));
const markerWrites = 2;
const restart = await counted(async () => {
  const operator = await ours.start();
  await certificates.all(['zz-marker'], isReady);
  await new Promise((resolve) => setTimeout(resolve, Number(options.idle) * 1000));
  const memory = peakMiB(operator);
  await operator.stop();
  return { memory };
});

// A rotation through Stage and Promote, with a new Certificate every half second.
const operator = await ours.start();
const waits = [];
let rotationTime;
let leafWrites = -count;
const secrets = await follow(
  store,
  kinds.Secret,
  namespace,
  ({ metadata }) => (leafWrites += metadata.name.startsWith('leaf-')),
);
await store.patch(kinds.Certificate, { namespace, name: 'root' }, { spec: { duration: '3650d' } });
const rotated = timed(() => certificates.all(names, ({ status }) => status.revision === 2)).then(
  (time) => (rotationTime = time),
);
while (rotationTime === undefined) {
  waits.push(await timed(() => ours.add(`new-${waits.length}`)));
  await Promise.race([rotated, new Promise((resolve) => setTimeout(resolve, 500))]);
}
await secrets.all(names, (object) => certsOf(decodeFiles(object)['tls.crt']).length === 2);
await operator.stop();

// Retire is 30 days away, so the server's objects are carried on to it on a virtual clock.
const objects = [];
for (const kind of [kinds.Secret, kinds.Issuer, kinds.Certificate])
  await listAll(store, kind, { namespace }, (object) => objects.push({ ...object, kind: kind.kind }));
const world = await simulate(objects);
const idleWrites = await world.writesDuring(() => world.advance('10m'));
await world.advance('31d');
if (world.certs(`${namespace}/${names[0]}`, 'ca.crt').length !== 1) throw new Error('The old root did not retire.');
const retireWrites = world.writes.filter((write) => write.startsWith(`Secret ${namespace}/leaf-`)).length;

report([
  overFloor(`Time for ${count} certificates, over a bare client's`, rounds, 1.8),
  processorTime('Processor time per certificate', issued),
  ['Writes per certificate, events aside', Math.max(...issued.map(({ writes }) => writes)) / count, 2],
  [`Writes on restart, and in ${options.idle} idle seconds after it`, restart.writes - markerWrites, 0],
  ['Writes in ten idle minutes on a virtual clock', idleWrites.length, 0],
  ['Peak memory with no certificates (MiB)', ours.emptyMemory, 100],
  [
    `Peak memory with ${count} certificates (MiB)`,
    Math.max(median(issued.map(({ memory }) => memory)), restart.memory),
    150,
  ],
  [
    `One new Certificate while ${count} wait, over those (${newcomer.toFixed(2)} s, ${backlog.time.toFixed(1)} s)`,
    newcomer / backlog.time,
    0.1,
  ],
  [
    `Secret writes per leaf in a rotation (${rotationTime.toFixed(1)} s to Promote them all)`,
    (leafWrites + retireWrites) / count,
    3,
  ],
  [`Slowest of ${waits.length} new Certificates to be Ready during it (s)`, Math.max(...waits), 1],
]);
for (const follower of [certificates, secrets]) follower.stop();
await cluster.stop();
