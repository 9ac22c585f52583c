/** The largest Bundle that people make, and the memory that it takes to find it in place. */
import { kinds } from '../src/api/kinds.ts';
import { startCluster } from '../test/support/cluster.ts';
import { bundle } from '../test/support/manifests.ts';
import { until } from '../test/support/processes.ts';
import { inParallel, isReady, patient, peakMiB, report } from './measure.ts';

const cluster = await startCluster();
const { store } = cluster;
const labels = { team: 'yes' };
let selected = 0;
const addNamespace = () => store.create(kinds.Namespace, { metadata: { name: `team-${selected++}`, labels } });

/** Runs the operator until it has been through every namespace, of which one is new. */
async function peak() {
  await addNamespace();
  const operator = cluster.startOperator();
  const current = (object) => isReady(object) && object.status.namespaces === selected;
  await until(async () => current(await store.get(kinds.Bundle, { name: 'public' })), { ...patient, every: 200 });
  const memory = peakMiB(operator);
  await operator.stop();
  return memory;
}

await inParallel(Array.from({ length: 299 }), addNamespace);
const target = {
  configMap: { key: 'ca.crt' },
  additionalFormats: { jks: { key: 'ca.jks' }, pkcs12: { key: 'ca.p12' } },
  namespaceSelector: { matchLabels: labels },
};
await store.create(kinds.Bundle, bundle('public', [{ useDefaultCAs: true }], target));
report([
  ['Peak memory for the public roots with JKS and PKCS#12 in 300 namespaces (MiB)', await peak(), 200],
  ['The same after a restart (MiB)', await peak(), 200],
]);
await cluster.stop();
