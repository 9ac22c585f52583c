/** CAs whose keys move into, between and out of two key providers, which throttle, lie, lose answers and go away. */
import { day, hour, minute } from '../../src/api/time.ts';
import { connectProvider } from '../../src/providers/connect.ts';
import { busy, keyProvider, KeyService } from '../support/key-service.ts';
import { condition, decodeFiles } from '../support/manifests.ts';

const namespaces = ['perennial', 'shop'];
const refsIn = (files) => ['key.ref', 'next.ref'].flatMap((file) => (files[file] ? [JSON.parse(files[file])] : []));

/** With rotationPolicy Never, a move that has to wait would rightly stop all renewals. */
const ordinary = [
  ...['add a leaf', 'change the lifetime', 'change the key', 'rename', 'renew', 'rotate', 'rotate now'],
  ...['lose the status', 'compromise', 'damage', 'delete the Secret', 'swap the CA'],
];

export class Providers {
  services = { a: new KeyService(), b: new KeyService() };
  /** The share of calls that go wrong. */
  #errorRate = 0;
  #down = new Set();
  #events = 0;

  /** The operator's. Asking every ten minutes for years would be all of the work. */
  options = {
    settings: { customKeyProviders: this.services },
    providers: { connect: connectProvider, askEvery: 10 * day },
  };

  async plant(parts) {
    Object.assign(this, parts);
    const { world, random, faults } = parts;
    for (const [name, service] of Object.entries(this.services)) {
      await world.apply(namespaces.map((namespace) => keyProvider(`${namespace}/${name}`)));
      service.before = () => {
        if (faults.dead || this.#down.has(name)) throw new Error('Injected.');
        if (random.chance(this.#errorRate)) throw random.pick([new Error('Injected.'), busy(), busy(5000)]);
      };
      service.after = (what, answer) => {
        if (!random.chance(this.#errorRate)) return answer;
        if (what === 'create' && random.chance(0.5)) faults.kill();
        if (what !== 'sign') throw new Error('The reply was lost.');
        return Buffer.from(answer).fill(answer[20] ^ 1, 20, 21);
      };
    }
    for (const key of this.#cas()) if (random.chance(0.6)) await this.#move(key, random.pick(['a', 'b']));
  }

  calm() {
    this.#errorRate = 0;
  }

  #cas() {
    return [...this.scenario.members].flatMap(([key, { role }]) =>
      ['root', 'intermediate'].includes(role) ? [key] : [],
    );
  }

  async #move(key, name) {
    const member = this.scenario.members.get(key);
    if (member.role !== 'root') member.hurried = true;
    await this.world.edit(key, { privateKey: { providerRef: name ? { name } : null } });
    return `${key}: move the key to ${name ?? 'its Secret'}`;
  }

  #change() {
    const { random } = this;
    this.#events++;
    return random.chance(0.4)
      ? this.#move(random.pick(this.#cas()), random.pick(['a', 'b', undefined]))
      : this.scenario.act(ordinary);
  }

  async act() {
    const { world, random, judge } = this;
    this.#errorRate = random.pick([0, 0.05, 0.2]);
    if (random.chance(0.7)) return this.#change();
    const [name, time] = [random.pick(['a', 'b']), random.pick([minute, 2 * hour, 8 * hour])];
    const first = random.chance(0.5) ? await this.#change() : 'nothing';
    this.#down.add(name);
    judge.hindered = true;
    const then = random.chance(0.5) ? await this.#change() : 'nothing';
    await this.pass(time);
    this.#checkOutage();
    this.#down.clear();
    Object.assign(judge, { hindered: false, upSince: world.now });
    return `${first}, then provider ${name} is down for ${time / minute} minutes, with ${then}`;
  }

  /** An outage is never the reason for which a valid certificate is not Ready. */
  #checkOutage() {
    for (const [key, { role, hurried }] of this.scenario.members) {
      const ready = condition(this.world.get('Certificate', key), 'Ready');
      const isSound = role === 'leaf' && !hurried && this.world.now < Date.parse(this.world.status(key)?.notAfter);
      if (isSound && ready.status !== 'True' && !/no longer trusted|compromised/.test(ready.message))
        this.judge.fail(`${key} is not Ready in an outage: ${ready.message}`);
    }
  }

  async checkSettled() {
    const { world, judge } = this;
    const stored = new Set();
    for (const { kind, after } of world.store.history) {
      const files = kind.kind === 'Secret' ? decodeFiles(after) : {};
      for (const { name, provider } of refsIn(files)) {
        if (!this.services[provider].keys.has(name))
          judge.fail(`${after.metadata.name} refers to a key that was never made`);
        stored.add(name);
      }
      if (files['key.ref'] && files['tls.key'] !== '')
        judge.fail(`${after.metadata.name} has a key beside a reference`);
    }
    for (const key of this.#cas()) {
      const [wanted, files] = [world.get('Certificate', key).spec.privateKey?.providerRef?.name, world.files(key)];
      const isMoving = ['Staged', 'ChainFull'].includes(world.condition(key, 'Rotating').reason);
      if (!isMoving && JSON.parse(files['key.ref'] ?? '{}').provider !== wanted)
        judge.fail(`the key of ${key} is not in ${wanted}`);
      if (!isMoving && wanted && JSON.stringify(files).includes('PRIVATE KEY')) judge.fail(`${key} still holds a key`);
    }
    let wasted = 0;
    for (const [provider, { keys }] of Object.entries(this.services))
      for (const name of keys.keys()) {
        const listed = world.get('KeyProvider', `${name.split('.')[1]}/${provider}`).status.keys ?? [];
        if (!listed.some((one) => one.name === name)) judge.fail(`the key ${name} is in no status`);
        wasted += Number(!stored.has(name));
      }
    // Only a change of mind leaves a key that no Secret has held.
    if (wasted > this.#events) judge.fail(`${wasted} keys were made for nothing`);
  }
}
