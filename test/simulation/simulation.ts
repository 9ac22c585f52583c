/** One seed: a random PKI, a run of events, accidents and faults, and the real controllers. */
import { day, hour, iso, minute, second } from '../../src/api/time.ts';
import { isReady } from '../../src/core/status/conditions.ts';
import { keyOf } from '../../src/runtime/store.ts';
import { condition } from '../support/manifests.ts';
import { World } from '../support/world.ts';
import { Accidents } from './accidents.ts';
import { Faults } from './faults.ts';
import { Judge, recoveryTime } from './judge.ts';
import { randomFrom } from './random.ts';
import { Scenario } from './scenario.ts';
import { Truth } from './truth.ts';
import { Providers } from './providers.ts';

const start = Date.UTC(2030, 0, 1);
const mostRuns = 6000;

/**
 * Returns the violations, the story that led to them, and how much was checked. With `years`, a seed runs that long, and
 * nothing happens to it from outside but damage. Otherwise it has so many `events`, of which half are accidents.
 * With `providers`, what befalls key providers takes the place of the accidents.
 */
export async function simulateSeed(seed, { years, events = 8, guarded = true, providers = false } = {}) {
  const [keys, plain] = [providers ? new Providers() : undefined, years || providers];
  const random = randomFrom(seed);
  const world = new World({
    ...{ start, random: randomFrom(`${seed} pauses`).next, wrap: (store) => faults.wrap(store), settable: true },
    ...{ injection: false, ingresses: false, restarts: false, certManager: plain ? undefined : {}, ...keys?.options },
    guard: guarded ? undefined : () => undefined,
  });
  const scenario = new Scenario(world, random, plain ? undefined : randomFrom(`${seed} groups`));
  const judge = new Judge(scenario.members, world, randomFrom(`${seed} judge`));
  const peek = (kind, ref) => world.store.peek(kind, ref);
  const faults = new Faults(randomFrom(`${seed} faults`), world.clock, peek, (...write) => judge.written(...write));
  /** A loop would otherwise never give the seed back. */
  const limitRuns = () =>
    world.operator.queue.ran.onUpdate(({ kind, name }) => {
      if (++runs < mostRuns * (years || 1)) return;
      fail(`the work on ${kind} ${name} does not end`);
      void world.stop();
    });
  let runs = 0;
  world.onStart = limitRuns;
  const story = [];
  const tell = (message) => story.push({ time: world.now, message });
  const fail = (message) => judge.violations.push(`${iso(world.now)} ${message}`);

  const truth = new Truth(world, scenario.members, fail);

  /** A supervisor restarts a process that has died. */
  const supervise = async () => {
    await world.settle();
    await accidents?.sync();
    while (world.operator && faults.dead) {
      tell('the operator crashed');
      await world.restart();
      await accidents?.sync();
    }
  };
  const pass = async (time) => {
    await world.clock.advance(time, supervise);
    for (const key of scenario.members.keys()) judge.checkAlive(key);
  };
  const checkSettled = async () => {
    faults.calm();
    keys?.calm();
    await pass(recoveryTime);
    scenario.caughtUp();
    judge.checkSettled();
    accidents?.checkSettled();
    await keys?.checkSettled();
    await truth.checkSettled();
    for (const object of [...(await world.all('Certificate')), ...(await world.all('TheirCertificate'))]) {
      const key = keyOf(object.metadata);
      const mayNotBe = scenario.members.get(key).leftAlone || condition(object, 'Rotating')?.reason === 'ChainFull';
      if (!isReady(object) && !mayNotBe) fail(`${key} is not Ready: ${condition(object, 'Ready')?.message}`);
    }
    // Until a new process has looked at a Bundle, that is among what Promote waits for.
    const waits =
      world.condition('perennial/root', 'Rotating', world.certificateKind('perennial/root'))?.reason === 'Staged';
    const spreading = world.operator.cluster.issuers.values().filter((issuer) => condition(issuer, 'Spreading'));
    const excused = [
      waits && 'Certificate perennial/root status',
      ...spreading.map(({ kind, metadata }) => `${kind} ${keyOf(metadata)} status`),
    ];
    const writes = (await world.restart()).filter((write) => !excused.includes(write));
    if (writes.length > 0) fail(`a restart wrote ${writes.join(', ')}`);
  };
  const act = async () => {
    const told = { time: world.now, message: 'something begins' };
    story.push(told);
    accidents?.backUp();
    told.message = await (accidents && random.chance(0.5) ? accidents.happen() : (keys ?? scenario).act());
  };

  await scenario.plant();
  const accidents = plain ? undefined : new Accidents({ world, scenario, judge, faults, random, pass });
  await accidents?.plant();
  await keys?.plant({ world, scenario, judge, faults, random: randomFrom(`${seed} providers`), pass });
  await world.start();
  const goesOn = (count) => (years ? world.now < start + years * 365 * day : count < events);
  for (let count = 0; goesOn(count) && judge.violations.length === 0; count++) {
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
      await truth.checkUnattended(world.now + downtime);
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
  judge.crossExamine(years ? 3 : 1);
  for (const { level, message } of world.logs) {
    if (
      (level === 'error' || /IssuanceFailed/.test(message)) &&
      !/Injected|reply was lost|process is dead|has changed|already exists/.test(message)
    )
      fail(`logged: ${message}`);
  }
  const lines = [
    ...story,
    ...world.logs
      .filter(({ message }) => !/^(Signed|Revoked) serial/.test(message))
      .map((log) => ({ ...log, message: `    ${log.message}` })),
  ].sort((a, b) => a.time - b.time);
  return {
    violations: judge.violations,
    counts: judge.counts,
    writes: world.writes,
    story: lines.map(({ time, message }) => `${iso(time)} ${message}`),
  };
}

export const describeFailure = (seed, { violations }, flags = []) =>
  `Seed ${seed} failed. See its story with "npm run simulate -- ${['--seed', seed, ...flags].join(' ')}".\n  ${violations.slice(0, 3).join('\n  ')}`;
