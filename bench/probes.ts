/** 1,000 probes of one TLS server in this process, against the same operator with no probes. */
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { createSecureContext, createServer } from 'node:tls';
import { startCluster } from '../test/support/cluster.ts';
import { certificate, condition, decodeFiles, kindOf, kinds, pki } from '../test/support/manifests.ts';

import { follow, inParallel, isReady, peakMiB, processorSeconds, report } from './measure.ts';

const [count, interval, seconds] = [1000, 10, 40];
const cluster = await startCluster();
const { store } = cluster;
const contexts = new Map();
let handshakes = 0;
const server = createServer(
  { SNICallback: (name, answer) => (handshakes++, answer(null, contexts.get(name))) },
  (socket) => socket.on('error', () => undefined).resume(),
);
await once(server.listen(0, '127.0.0.1'), 'listening');

const names = Array.from({ length: count }, (_, index) => `leaf-${index}`);
const certificates = await follow(store, kinds.Certificate, 'default');
await inParallel([...pki(), ...names.map((name) => certificate(name))], (object) =>
  store.create(kindOf(object), object),
);

/** Runs an operator until every Certificate `holds`, and then a new one, whose steady state is measured. */
async function steady(holds) {
  const first = cluster.startOperator('--probe-addresses');
  await certificates.all(names, holds);
  await first.stop();
  const writes = await cluster.requests();
  const operator = cluster.startOperator('--probe-addresses');
  await delay(interval * 1000);
  const before = { time: processorSeconds(operator), handshakes };
  await delay(seconds * 1000);
  const result = {
    time: processorSeconds(operator) - before.time,
    handshakes: handshakes - before.handshakes,
    memory: peakMiB(operator),
  };
  await operator.stop();
  return { ...result, writes: (await cluster.requests()) - writes };
}

const without = await steady(isReady);
await inParallel(names, async (name) => {
  const files = decodeFiles(await store.get(kinds.Secret, { namespace: 'default', name }));
  contexts.set(`${name}.test`, createSecureContext({ cert: files['tls.crt'], key: files['tls.key'] }));
  const probes = [{ address: `127.0.0.1:${server.address().port}`, interval: `${interval}s` }];
  await store.patch(kinds.Certificate, { namespace: 'default', name }, { spec: { probes } });
});
const probing = await steady((object) => condition(object, 'Served')?.status === 'True');
const each = (1000 * (probing.time - without.time)) / probing.handshakes;
report([
  [`Writes with ${count} probes, in a restart and ${probing.handshakes} handshakes`, probing.writes, 0],
  ['Processor time per handshake (ms)', each],
  ['So, the share of one core that they take at the default interval (%)', (each * count) / 600],
  [`Peak memory (${probing.memory.toFixed(0)} MiB), over that without probes`, probing.memory / without.memory, 1.6],
]);
certificates.stop();
await cluster.stop();
