/** npm run simulate -- [--seeds 2000] [--from 1] | --seed N, and [--events 8 | --years 3 | --truth] [--providers] [--no-guard] */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { describeFailure, simulateSeed } from './simulation.ts';
import { simulateTruth } from './truth.ts';

const option = (fallback) => ({ type: 'string', ...(fallback && { default: fallback }) });
const { values } = parseArgs({
  options: {
    ...{ seed: option(), seeds: option('2000'), from: option('1'), events: option(), years: option() },
    'no-guard': { type: 'boolean' },
    truth: { type: 'boolean' },
    providers: { type: 'boolean' },
  },
});
const settings = {
  events: Number(values.events) || undefined,
  years: Number(values.years),
  guarded: !values['no-guard'],
  providers: values.providers,
};

const simulate = values.truth ? simulateTruth : simulateSeed;
const flags = ['events', 'years', 'no-guard', 'truth', 'providers'].flatMap((name) =>
  values[name] ? `--${name}${values[name] === true ? '' : ` ${values[name]}`}` : [],
);

if (process.send) {
  process.on('message', async (seed) => {
    const { violations, counts } = await simulate(seed, settings).catch((error) => ({
      violations: [error.stack],
      counts: {},
    }));
    process.send({ violations, counts });
  });
} else if (values.seed) {
  const { story, violations } = await simulate(Number(values.seed), settings);
  console.log([...story, ...violations.slice(0, 5).map((violation) => `VIOLATION ${violation}`)].join('\n'));
  process.exitCode = violations.length > 0 ? 1 : 0;
} else {
  const seeds = Array.from({ length: Number(values.seeds) }, (_, index) => Number(values.from) + index);
  const totals = { passed: 0, failed: 0, copies: 0, pairs: 0, rotations: 0 };
  const work = async () => {
    const worker = fork(fileURLToPath(import.meta.url), process.argv.slice(2));
    for (let seed = seeds.shift(); seed !== undefined; seed = seeds.shift()) {
      worker.send(seed);
      const [result] = await once(worker, 'message');
      if (result.violations.length > 0) console.log(describeFailure(seed, result, flags));
      totals[result.violations.length > 0 ? 'failed' : 'passed']++;
      for (const [name, count] of Object.entries(result.counts)) totals[name] += count;
      if ((totals.passed + totals.failed) % 100 === 0)
        console.error(`${totals.passed + totals.failed} of ${values.seeds}`);
    }
    worker.disconnect();
  };
  await Promise.all(Array.from({ length: availableParallelism() }, work));
  console.log(`${totals.rotations} root rotations, ${totals.copies} copies of Secrets, ${totals.pairs} verifications`);
  console.log(`${totals.passed} passed, ${totals.failed} failed`);
  process.exitCode = totals.failed > 0 ? 1 : 0;
}
