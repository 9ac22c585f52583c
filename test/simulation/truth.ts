/** Holds "status --strict" to its promise: it fails before an expiry and at once after a cause, and never for nothing. */
import { day, hour, iso, minute, second } from '../../src/api/time.ts';
import { isProblem } from '../../src/core/status/health.ts';
import { allDiagnoses, survey } from '../../src/reports/survey.ts';
import { keyOf } from '../../src/runtime/store.ts';
import { bundle, kindOf, namespace, secret } from '../support/manifests.ts';
import { homes, World } from '../support/world.ts';
import { randomFrom } from './random.ts';
import { Scenario } from './scenario.ts';

const described = (problems) => problems.map((one) => `${one.kind} ${keyOf(one)} ${one.reason}`).join(', ');

export class Truth {
  constructor(world, members, fail) {
    Object.assign(this, { world, members, fail });
  }

  async problems(now = this.world.now) {
    return allDiagnoses(await survey(this.world.reader, { homes, now })).filter(isProblem);
  }

  #ends() {
    const endOf = (key) => Date.parse(this.world.get(this.world.certificateKind(key), key)?.status?.notAfter);
    return [...this.members].flatMap(([key, { role }]) => (role === 'trust' ? [] : [[key, endOf(key)]]));
  }

  /** With no operator from now on, each certificate is named before it ends. */
  async checkUnattended(until) {
    for (const [key, end] of this.#ends().filter(([, time]) => this.world.now + 2 * minute < time && time < until)) {
      const problems = await this.problems(end - second);
      const waitsForItsCA =
        this.world.condition(key, 'Issuing', this.world.certificateKind(key))?.reason === 'IssuerExpiring';
      if (!problems.some((one) => keyOf(one) === key || (waitsForItsCA && one.reason === 'Overdue')))
        this.fail(`nothing warns that ${key} ends at ${iso(end)} with no operator`);
    }
  }

  /** After accidents, whatever is still said must be of something that an accident has left behind. */
  async checkSettled() {
    const isTrue = ({ kind, namespace, name, reason, level }) => {
      // A root that was renamed, and has to wait before it can be as its spec says.
      if (reason === 'ChainFull' && level === 'fault') return true;
      const member = kind === 'Certificate' && this.members.get(`${namespace}/${name}`);
      if (member?.leftAlone) return true;
      // A crash can come between the write and the log line.
      if (reason === 'RootReplaced')
        return member?.lostKey || this.world.logs.some(({ message }) => /RootReplaced|CAReplaced/.test(message));
      if (reason === 'SecretHoldsKey') return this.members.get('perennial/trust')?.leftAlone;
      // Nothing says that a tool keeps the mirror current.
      return namespace === 'lab' && ['CAExpiring', 'IssuerExpiring'].includes(reason);
    };
    const wolves = (await this.problems()).filter((one) => !isTrue(one));
    if (wolves.length > 0) this.fail(`status cries wolf: ${described(wolves)}`);
  }

  async checkHealthy() {
    const problems = await this.problems();
    if (problems.length > 0) this.fail(`status fails in a healthy world: ${described(problems)}`);
  }

  /** Lets time pass, and wants each certificate that expires to have been named for some time before. */
  async watchExpiries(time) {
    const { world } = this;
    const warned = new Map();
    const look = async () => {
      await world.settle();
      const named = new Set((await this.problems()).map(keyOf));
      for (const [key, end] of this.#ends()) {
        const since = warned.get(key) ?? Infinity;
        if (world.now >= end && since > end - hour) this.fail(`${key} ended at ${iso(end)} with no warning`);
        if (named.has(key)) warned.set(key, Math.min(since, world.now));
        else warned.delete(key);
      }
    };
    await look();
    // What needs no operator is found by the clock alone, so it is also asked between the wakes.
    for (let left = time; left > 0; left -= 2 * day) {
      await world.clock.advance(2 * day, look);
      await look();
    }
  }
}

/** Each does something to a Certificate, and gives the reason that has to name it at once, and the cure. */
function causesFor({ world, scenario }, key, member) {
  const kind = world.certificateKind(key);
  const { issuerRef } = world.get(kind, key).spec;
  const issuerKind = `${issuerRef.group === 'cert-manager.io' ? 'Their' : ''}${issuerRef.kind ?? 'Issuer'}`;
  const issuerKey = issuerRef.kind ? issuerRef.name : `${key.split('/')[0]}/${issuerRef.name}`;
  const issuer = world.get(issuerKind, issuerKey);
  const caKey = issuer.spec.ca && `${issuer.metadata.namespace ?? 'perennial'}/${issuer.spec.ca.secretName}`;
  const undoable = (change) => async (reason, set, unset) => (await change(set), [reason, () => change(unset)]);
  const [edit, annotate] = [world.edit, world.annotate].map((change) => undoable((patch) => change(key, patch)));
  const patchIssuer = undoable((patch) => world.store.patch(kindOf(issuer), issuer.metadata, patch));
  const policy = (value) =>
    issuerKind.startsWith('Their')
      ? { metadata: { annotations: { 'perennial.dev/policy': value && JSON.stringify(value) } } }
      : { spec: { policy: value } };
  return {
    'its issuer is deleted': async () => {
      await world.delete(issuerKind, issuerKey);
      return ['IssuerNotFound', () => world.replace(issuer)];
    },
    'it is paused': () => annotate('Paused', { 'perennial.dev/paused': 'true' }, { 'perennial.dev/paused': null }),
    'its renewal is disabled': () => edit(undefined, { renewal: { policy: 'Disabled' } }, { renewal: null }),
    'its spec is spoiled': () => edit('InvalidSpec', { ipAddresses: ['x'] }, { ipAddresses: null }),
    'the policy is tightened': () => patchIssuer('PolicyDenied', policy({ maxDuration: '1h' }), policy(null)),
    'its issuer is spoiled': () => patchIssuer('IssuerNotReady', { spec: { vault: {} } }, { spec: { vault: null } }),
    ...(member.role === 'leaf' && {
      'its Secret is made immutable': async () => {
        await world.patch('Secret', key, { immutable: true });
        return ['SecretImmutable', () => world.delete('Secret', key)];
      },
    }),
    ...(caKey && {
      'its CA loses its key': async () => {
        const { 'tls.key': privateKey } = world.files(caKey);
        await world.overwrite(caKey, { 'tls.key': 'garbage' });
        return ['IssuerNotReady', () => world.overwrite(caKey, { 'tls.key': privateKey })];
      },
    }),
    ...(caKey === 'shop/own' && {
      'its CA is replaced by one that ends': async () => {
        await world.apply(secret(caKey, await scenario.strangerCA(200 * day)));
        return [undefined, async () => world.apply(secret(caKey, await scenario.strangerCA()))];
      },
    }),
  };
}

const harmless = [
  'add a leaf',
  'change the lifetime',
  'rename',
  'renew',
  'rotate',
  'rotate now',
  'lose the status',
  'swap the CA',
];

/** A world with no accidents: ordinary changes, then one cause that is left alone for a long time, then its cure. */
export async function simulateTruth(seed) {
  const random = randomFrom(`${seed} truth`);
  const world = new World({ start: Date.UTC(2030, 0, 1), certManager: {}, injection: false, ingresses: false });
  const scenario = new Scenario(world, random, randomFrom(`${seed} groups`));
  const [violations, story] = [[], []];
  const tell = (message) => story.push(`${iso(world.now)} ${message}`);
  const truth = new Truth(world, scenario.members, (message) => violations.push(`${iso(world.now)} ${message}`));
  const healthy = async () => (await world.settle(), truth.checkHealthy());
  await scenario.plant();
  await world.apply(
    namespace('shop'),
    bundle('roots', [{ issuerRef: { name: 'shared' } }], { configMap: { key: 'ca.crt' } }),
  );
  await world.start();
  for (let count = 0; count < 4 && violations.length === 0; count++) {
    tell(await scenario.act(harmless));
    await healthy();
    await world.clock.advance(random.pick([second, 2 * hour, random.between(1, 200) * day]), healthy);
    await healthy();
    await truth.checkUnattended(Infinity);
  }

  await world.advance(day);
  const [key, member] = random.pick([...scenario.members]);
  const causes = causesFor({ world, scenario }, key, member);
  const name = random.pick(Object.keys(causes));
  tell(`${key}: ${name}`);
  const [reason, cure] = await causes[name]();
  await world.advance(0);
  const said = await truth.problems();
  if (reason && !said.some((one) => one.kind === 'Certificate' && keyOf(one) === key && one.reason === reason))
    truth.fail(`after "${name}", status does not say ${reason} of ${key}, but: ${described(said)}`);
  await truth.watchExpiries(random.between(10, 500) * day);
  tell('it is cured');
  await cure();
  await world.advance(day);
  await truth.checkHealthy();
  await world.stop();
  const logs = world.logs.map(({ time, message }) => `${iso(time)}     ${message}`);
  return {
    violations,
    counts: {},
    story: [...story, ...logs].sort((a, b) => a.slice(0, 20).localeCompare(b.slice(0, 20))),
  };
}
