/** One seed: a random PKI, three years of events and faults, and the real controllers. */
import { day, hour, iso, minute, second } from '../../src/api/time.ts';
import { isReady } from '../../src/core/status/conditions.ts';
import { keyOf } from '../../src/runtime/store.ts';
import { condition } from '../support/manifests.ts';
import { World } from '../support/world.ts';
import { Faults } from './faults.ts';
import { Judge, recoveryTime } from './judge.ts';
import { randomFrom } from './random.ts';
import { Scenario } from './scenario.ts';

const start = Date.UTC(2030, 0, 1);
const end = start + 3 * 365 * day;

/** Returns the violations, the story that led to them, and how much was checked. */
export async function simulateSeed(seed) {
  const random = randomFrom(seed);
  const world = new World({ start, random: random.next, wrap: (store) => faults.wrap(store) });
  const scenario = new Scenario(world, random);
  const judge = new Judge(scenario.members, world.clock, randomFrom(`${seed} judge`));
  const faults = new Faults(randomFrom(`${seed} faults`), world.clock, (secret, verb) => judge.written(secret, verb));
  const story = [];
  const tell = (message) => story.push({ time: world.now, message });
  const fail = (message) => judge.violations.push(`${iso(world.now)} ${message}`);

  /** A supervisor restarts a process that has died. */
  const supervise = async () => {
    await world.settle();
    while (world.operator && faults.dead) {
      tell('the operator crashed');
      await world.restart();
    }
  };
  const pass = async (time) => {
    await world.clock.advance(time, supervise);
    for (const key of scenario.members.keys()) judge.checkAlive(key);
  };
  const checkSettled = async () => {
    faults.calm();
    await pass(recoveryTime);
    scenario.caughtUp();
    judge.checkLines();
    for (const object of await world.all('Certificate')) {
      const key = keyOf(object.metadata);
      const excused = scenario.members.get(key).leftAlone || condition(object, 'Rotating')?.reason === 'ChainFull';
      if (!isReady(object) && !excused) fail(`${key} is not Ready: ${condition(object, 'Ready')?.message}`);
    }
    const writes = await world.restart();
    if (writes.length > 0) fail(`a restart wrote ${writes.join(', ')}`);
  };
  const act = async () => tell(await scenario.act());

  await scenario.plant();
  await world.start();
  while (world.now < end && judge.violations.length === 0) {
    if (random.chance(0.5)) {
      Object.assign(faults, {
        errorRate: random.pick([0, 0.2]),
        lag: random.pick([0, 30 * second]),
        writesToLive: random.pick([Infinity, random.between(1, 12)]),
      });
    }
    if (random.chance(0.15)) {
      const downtime = random.pick([minute, 3 * hour, 20 * day, 150 * day]);
      tell(`the operator is down for ${downtime / hour} hours`);
      await world.stop();
      if (random.chance(0.5)) await act();
      await world.advance(downtime);
      judge.upSince = world.now;
      await world.start();
    } else await act();
    // Events come in bursts, so that they meet rotations in progress.
    await pass(
      random.pick([0, second, 10 * minute, 2 * hour, random.between(1, 40) * day, random.between(40, 150) * day]),
    );
    if (random.chance(0.25)) await checkSettled();
  }
  if (judge.violations.length === 0) await checkSettled();
  await world.stop();
  judge.crossExamine();
  for (const { level, message } of world.logs) {
    if (
      (level === 'error' || /IssuanceFailed/.test(message)) &&
      !/Injected|reply was lost|process is dead|has changed|already exists/.test(message)
    )
      fail(`logged: ${message}`);
  }
  const lines = [...story, ...world.logs.map((log) => ({ ...log, message: `    ${log.message}` }))].sort(
    (a, b) => a.time - b.time,
  );
  return {
    violations: judge.violations,
    counts: judge.counts,
    writes: world.writes,
    story: lines.map(({ time, message }) => `${iso(time)} ${message}`),
  };
}

export const describeFailure = (seed, { violations }) =>
  `Seed ${seed} failed. See its story with "npm run simulate -- --seed ${seed}".\n  ${violations.slice(0, 3).join('\n  ')}`;
