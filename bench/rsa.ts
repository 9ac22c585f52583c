/** RSA certificates, against making their keys and nothing else. */
import { generateKeyPair } from 'node:crypto';
import { promisify } from 'node:util';
import { startBatches } from './batches.ts';
import { inParallel, report, timed } from './measure.ts';

const count = 200;
const { cluster, prepare } = await startBatches();
const spec = { privateKey: { algorithm: 'RSA' } };
const [first, second] = [await prepare(count, spec), await prepare(count, spec)];
const floor = () =>
  timed(() => inParallel(first.names, () => promisify(generateKeyPair)('rsa', { modulusLength: 2048 })));

// Finding a prime takes luck, and the machine drifts. So each side runs twice: floor, ours, ours, floor.
const before = await floor();
const time = ((await first.issue()).time + (await second.issue()).time) / 2;
const bareTime = (before + (await floor())) / 2;
report([
  [
    `Time for ${count} RSA-2048 certificates, over their keys alone (${time.toFixed(1)} s, ${bareTime.toFixed(1)} s)`,
    time / bareTime,
    1.3,
  ],
]);
for (const { certificates } of [first, second]) certificates.stop();
await cluster.stop();
