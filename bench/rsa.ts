/** RSA certificates, against making their keys and nothing else. */
import { generateKeyPair } from 'node:crypto';
import { promisify } from 'node:util';
import { startBatches } from './batches.ts';
import { inParallel, inTurns, overFloor, processorTime, report, timed } from './measure.ts';
import { options } from './options.ts';

const count = Number(options['rsa-certificates']);
const { cluster, prepare } = await startBatches();
const makeKey = () => promisify(generateKeyPair)('rsa', { modulusLength: 2048 });

const rounds = await inTurns(async () => {
  const batch = await prepare(count, { privateKey: { algorithm: 'RSA' } });
  return { floor: () => timed(() => inParallel(batch.names, makeKey)), ours: batch.issueAndStop };
});
const issued = rounds.map(({ ours }) => ours);
report([
  overFloor(`Time for ${count} RSA-2048 certificates, over their keys alone`, rounds, 1.6),
  processorTime('Processor time per RSA-2048 certificate', issued),
]);
await cluster.stop();
