/** This build's processor time per P-256 certificate, against that of another checkout, on one API server. */
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { startBatches } from './batches.ts';
import { inTurns, median, processorTime, range, report } from './measure.ts';
import { options } from './options.ts';

// npm runs a script in the package's folder, and says in INIT_CWD where it was called.
const otherBuild = resolve(process.env.INIT_CWD ?? '.', options.against, 'dist', 'perennial.js');
if (!existsSync(otherBuild)) {
  console.error(`--against: ${otherBuild} does not exist. Name a checkout, and run "npm run build" in it first.`);
  process.exit(2);
}

const count = Number(options.certificates);
const { cluster, prepare } = await startBatches();
const rounds = await inTurns(async () => ({
  other: (await prepare(count, {}, otherBuild)).issueAndStop,
  ours: (await prepare(count)).issueAndStop,
}));
const rowOf = (side, name) =>
  processorTime(
    `Processor time per certificate, ${name}`,
    rounds.map((round) => round[side]),
  );
// Within a round, because the machine's speed drifts by more than the limit from one round to the next.
const ratios = rounds.map(({ ours, other }) => ours.processorMs / other.processorMs);
report([
  rowOf('other', options.against),
  rowOf('ours', 'this build'),
  [`This build over the other, median of ${rounds.length} rounds (${range(ratios)})`, median(ratios), 1.05],
]);
await cluster.stop();
