/** A Bundle in 500 namespaces, and what other people's objects add to the operator's memory. */
import { kinds } from '../src/api/kinds.ts';
import { injectables } from '../src/features/injection/injectables.ts';
import { workloadKinds } from '../src/features/restarts/workload.ts';
import { startCluster } from '../test/support/cluster.ts';
import { bundle, pki } from '../test/support/manifests.ts';
import { until } from '../test/support/processes.ts';
import { inParallel, isReady, patient, peakMiB, report, timed } from './measure.ts';

const cluster = await startCluster();
const { store } = cluster;
const numbers = (count) => Array.from({ length: count }, (_, index) => index);
const create = (object) => store.create(kinds[object.kind], object);

let selected = 0;
const addNamespace = () =>
  store.create(kinds.Namespace, { metadata: { name: `team-${selected++}`, labels: { team: 'yes' } } });

/** Runs the operator until it has been through every namespace, of which one is new. */
async function measure() {
  await addNamespace();
  const before = await cluster.requests();
  const operator = cluster.startOperator();
  const current = (object) => isReady(object) && object.status.namespaces === selected;
  const time = await timed(() =>
    until(async () => current(await store.get(kinds.Bundle, { name: 'roots' })), { ...patient, every: 100 }),
  );
  const memory = peakMiB(operator);
  await operator.stop();
  return { time, memory, writes: (await cluster.requests()) - before };
}

await inParallel(numbers(499), addNamespace);
const target = { configMap: { key: 'ca.crt' }, namespaceSelector: { matchLabels: { team: 'yes' } } };
await inParallel([...pki({}, 'perennial'), bundle('roots', [{ issuerRef: { name: 'ca' } }], target)], create);
const first = await measure();
const alone = await measure();

// As kubectl leaves them, each with a copy of itself in an annotation, which a watch of metadata also carries.
const filler = 'x'.repeat(4000);
const metadataOf = (name, namespace) => ({
  name,
  namespace,
  annotations: { 'kubectl.kubernetes.io/last-applied-configuration': filler },
});
const template = { metadata: { labels: { app: 'a' } }, spec: { containers: [{ name: 'a', image: 'example.test/a' }] } };
const crd = injectables.find(({ kind }) => kind.kind === 'CustomResourceDefinition').kind;
const versions = [
  { name: 'v1', served: false, storage: true, schema: { openAPIV3Schema: { type: 'object', description: filler } } },
];
const addOthers = (from, to) =>
  inParallel(numbers(to).slice(from), async (index) => {
    const [name, namespace] = [`other${index}`, index % 2 ? 'perennial' : `team-${index % 500}`];
    await store.create(kinds.ConfigMap, { metadata: metadataOf(name, namespace), data: { filler } });
    await store.create(workloadKinds[0], {
      metadata: metadataOf(name, namespace),
      spec: { selector: { matchLabels: { app: 'a' } }, template },
    });
    const spec = { group: 'example.test', scope: 'Cluster', names: { kind: `Other${index}`, plural: name }, versions };
    if (index % 25 === 0) await store.create(crd, { metadata: metadataOf(`${name}.example.test`), spec });
  });
await addOthers(0, 2500);
const some = await measure();
await addOthers(2500, 10_000);
const many = await measure();

const mebibytes = [alone, some, many].map(({ memory }) => memory.toFixed(0));
report([
  [`Writes per namespace for a Bundle in 500 (${first.time.toFixed(1)} s with the start)`, first.writes / 500, 1.05],
  ['Writes on restart, beside those for one new namespace', alone.writes - 2, 0],
  [
    `Peak memory among 2,500 ConfigMaps, 2,500 Deployments and 100 CRDs, over none (${mebibytes[1]}, ${mebibytes[0]} MiB)`,
    some.memory / alone.memory,
  ],
  [`Peak memory among four times as many, over that (${mebibytes[2]} MiB)`, many.memory / some.memory, 1.1],
]);
await cluster.stop();
