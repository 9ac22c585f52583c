/** What happens to a PKI from outside: backups, mirrors, tenants, quotas, webhooks and clocks. */
import { day, hour, minute, second } from '../../src/api/time.ts';
import { isReady } from '../../src/core/status/conditions.ts';
import { StoreError, keyOf, refOf } from '../../src/runtime/store.ts';
import { bundle, caIssuer, decodeFiles, encodeFiles, kinds, namespace, secret } from '../support/manifests.ts';
import { recoveryTime } from './judge.ts';

const [rootKey, trustKey, mirrorKey] = ['perennial/root', 'perennial/trust', 'lab/root'];
const record = 'perennial.dev/record';
/** The longest backoff, and time to catch up after it. */
const backedOff = hour + recoveryTime;

export class Accidents {
  #backups = [];
  #mirrored = false;
  /** The keys of the roots that some version of the mirror was without. */
  #lacked = [];

  /** The certificates under the root's own issuer that it was asked to revoke. */
  #asked = [];

  constructor({ world, scenario, judge, faults, random, pass }) {
    Object.assign(this, { world, scenario, judge, faults, random, pass });
    scenario.onDeleting = (key) => this.#replace(key, scenario.members.get(key), undefined);
    this.family = scenario.members.get(rootKey).family;
  }

  /** Adds what the accidents need, beside the PKI. */
  async plant() {
    const { world, scenario, random, family } = this;
    await world.apply(['perennial', 'shop'].map((name) => namespace(name)));
    if (random.chance(0.5)) {
      await world.apply(bundle('roots', [{ issuerRef: { name: 'shared' } }], { configMap: { key: 'ca.crt' } }));
      scenario.members.set('shop/roots', { role: 'trust', kind: 'ConfigMap', family });
    }
    if (random.chance(0.25)) await this.#publish();
  }

  /** Keeps a mirror current, as a tool does that watches its source. */
  async sync() {
    const [source, copy] = [rootKey, mirrorKey].map((key) => this.world.get('Secret', key));
    if (!this.#mirrored || !source) return;
    const parts = (object) => JSON.stringify([object?.data, object?.metadata.annotations]);
    if (parts(source) === parts(copy)) return;
    await this.world.replace({ ...source, metadata: { ...source.metadata, ...refOf(mirrorKey) } });
    const files = decodeFiles(source);
    const held = ['tls.crt', 'ca.crt'].flatMap((file) => this.judge.verifier.read(files[file])).map(({ key }) => key);
    for (const { key } of this.family.trusted ?? []) if (!held.includes(key)) this.#lacked.push(key);
  }

  backUp() {
    const { world, scenario, judge } = this;
    const restores = [world.backUp(), scenario.backUp(), judge.backUp()];
    const [mirrored, asked] = [this.#mirrored, [...this.#asked]];
    this.#backups.push(() => {
      for (const restore of restores) restore();
      [this.#mirrored, this.#asked] = [mirrored, [...asked]];
    });
  }

  checkSettled() {
    const said = ({ serial }) => this.world.logs.some(({ message }) => message.includes(`${serial} was revoked`));
    if (this.family.publishes && !this.scenario.members.get(trustKey).leftAlone)
      this.judge.rules.checkRevoked(this.world.get('Secret', trustKey), this.#asked.filter(said));
  }

  /** Does one thing, and says what. */
  async happen() {
    const { world, random, scenario } = this;
    const present = [...scenario.members].filter(
      ([key, { gone, role }]) => !gone && role !== 'trust' && world.get('Secret', key),
    );
    if (present.length === 0) return 'nothing';
    const [key, member] = (random.chance(0.5) && present.find(([name]) => name === rootKey)) || random.pick(present);
    const leaves = present.filter(([, { role, paused }]) => role === 'leaf' && !paused);
    const direct = leaves.filter(([, { issuerRef }]) => issuerRef.name === 'shared');
    const accidents = {
      'restore it': () => this.#replace(key, member, this.#earlier('Secret', key)),
      'delete it': () => this.#replace(key, member, undefined),
      'keep only a part of it': () => this.#strip(key, member),
      'apply an earlier pair over it': () => this.#applyPair(key, member),
      'restore or replace an issuer': () => this.#restoreIssuer(),
      'restore everything': () => this.#restoreAll(),
      ...(!this.#mirrored && world.get('Secret', rootKey) && { 'mirror the root': () => this.#mirror() }),
      ...(!this.family.publishes && { 'publish the roots': () => this.#publish() }),
      ...(leaves.length > 0 && { 'a tenant edits': () => this.#forge(...random.pick(leaves)) }),
      ...(direct.length > 0 && { revoke: () => this.#revoke(...random.pick(direct)) }),
      ...(this.family.publishes && { 'lose the revocations': () => this.#loseRevocations() }),
      ...(world.operator && {
        'refuse writes': () => this.#refuse(),
        'change writes': () => this.#mutate(key, member),
        'step the clock': () => this.#stepClock(),
        ...(member.role !== 'leaf' &&
          member.role !== 'self-signed' && { 'lose its key for a while': () => this.#loseKey(key) }),
      }),
    };
    const name = random.pick(Object.keys(accidents));
    return `${key}: ${name} ${(await accidents[name]()) ?? ''}`;
  }

  #earlier(kind, key) {
    const versions = this.world.store.history.filter(
      (one) => one.kind === kinds[kind] && one.after && keyOf(one.after.metadata) === key,
    );
    // Nobody keeps a backup of a Secret without its key.
    const whole = versions
      .map(({ after }) => after)
      .filter((object) => kind !== 'Secret' || !this.scenario.members.has(key) || this.#isWhole(object));
    return whole.length > 0 ? this.random.pick(whole) : undefined;
  }

  #isWhole(object) {
    const files = decodeFiles(object);
    const [leaf] = this.judge.verifier.read(files['tls.crt']);
    return (
      leaf &&
      files['tls.key']?.includes('PRIVATE KEY') &&
      leaf.start <= this.world.now &&
      !this.judge.rules.planted.has(this.judge.verifier.read(files['ca.crt']).at(-1)?.key)
    );
  }

  /** What it held was never staged, and no record has its past. */
  async #replace(key, member, object) {
    const { world, judge } = this;
    Object.assign(member, { hurried: true, forgotAt: world.now, tendedSince: world.now });
    judge.touched(key);
    if (member.role === 'root') {
      const [before, after] = [world.files(key), decodeFiles(object)];
      const stays = before['tls.key'] === after['tls.key'] && world.now > (this.family.promotedAt ?? 0) + recoveryTime;
      if (before['tls.key'] !== after['tls.key']) {
        member.lostKey = true;
        // Nobody can sign a list for a key that is gone.
        this.#asked = [];
      }

      if (!stays) for (const files of [before, after]) judge.rootReplaced(files);
    }
    await (object ? world.replace(object) : world.delete('Secret', key));
  }

  async #strip(key, member) {
    const found = this.world.get('Secret', key);
    // An intermediate that loses its record while its spec asks for another key waits for a person.
    const isBehind = member.role === 'intermediate' && !isReady(this.world.get(this.world.certificateKind(key), key));
    if (!this.#isWhole(found) || isBehind) return 'skipped';
    const kept = ['tls.key', ...this.random.pick([['tls.crt'], ['tls.crt'], ['tls.crt', 'ca.crt'], []])];
    const data = Object.fromEntries(kept.map((file) => [file, found.data[file]]));
    await this.#replace(key, member, { ...found, data, metadata: refOf(key) });
    return kept.join();
  }

  async #applyPair(key, member) {
    const [found, earlier] = [this.world.get('Secret', key), this.#earlier('Secret', key)];
    const { 'tls.crt': crt, 'tls.key': privateKey } = (earlier ?? found).data;
    await this.#replace(key, member, { ...found, data: { ...found.data, 'tls.crt': crt, 'tls.key': privateKey } });
  }

  /** It and the Secret are each other's witness, so neither is lost before the other has been repaired. */
  async #restoreIssuer() {
    if (!this.world.operator) return 'skipped';
    await this.#calmDown(recoveryTime);
    const earlier = this.#earlier('ClusterIssuer', 'shared');
    const { spec } = this.world.get('ClusterIssuer', 'shared');
    await this.world.replace({ ...earlier, spec, ...(this.random.chance(0.3) && { metadata: { name: 'shared' } }) });
    await this.#calmDown(recoveryTime);
  }

  async #restoreAll() {
    this.faults.calm();
    await this.pass(minute);
    this.random.pick(this.#backups)();
    await this.pass(minute);
  }

  async #mirror() {
    [this.#mirrored, this.#lacked] = [true, []];

    await this.sync();
    await this.world.apply(caIssuer('lab/mirror', 'root'));
    const issuer = { family: this.family, issuerRef: { name: 'mirror' }, belowCopy: { lacked: this.#lacked } };
    await this.scenario.addLeaf('lab', issuer, '700d');
  }

  /** Sometimes to a Secret that already holds a key. */
  async #publish() {
    const { world, random, family } = this;
    const taken = random.chance(0.3);
    const key = Buffer.from((await this.scenario.strangerCA())['tls.key'], random.pick(['utf8', 'utf16le']));
    if (taken) await world.apply(secret(trustKey, { 'key.pem': key }));
    this.scenario.members.set(trustKey, { role: 'trust', family, leftAlone: taken });
    await world.patch('ClusterIssuer', 'shared', { spec: { trustSecretName: 'trust' } });
    if (world.operator) await this.#calmDown(minute);
    family.publishes = true;
  }

  async #forge(key, member) {
    const { world, random, judge } = this;
    const { 'tls.crt': root } = await this.scenario.strangerCA();
    const [planted] = judge.verifier.read(root);
    judge.rules.planted.add(planted.key);
    const found = world.get('Secret', key);
    const fingerprint = planted.x509.fingerprint256.replaceAll(':', '').toLowerCase();
    const lies = { former: [{ fingerprint, until: planted.end }], edition: 99, purge: 'x', longest: 1 };
    const forged = JSON.stringify({ ...JSON.parse(found.metadata.annotations?.[record] ?? '{}'), ...lies });
    const annotations = { ...found.metadata.annotations, ...(random.chance(0.5) && { [record]: forged }) };
    const data = { ...found.data, ...encodeFiles({ 'ca.crt': (decodeFiles(found)['ca.crt'] ?? '') + root }) };
    const lagging = world.operator && random.chance(0.5);
    // The Secret stays as the tenant made it while the root loses its own.
    if (lagging) await world.annotate(key, { 'perennial.dev/paused': 'true' });
    await this.#replace(key, member, { ...found, data, metadata: { ...found.metadata, annotations } });
    if (!lagging) return key;
    const wasLeftAlone = member.leftAlone;
    member.leftAlone = true;
    if (world.get('Secret', rootKey)) await this.#strip(rootKey, this.scenario.members.get(rootKey));
    await this.#calmDown(minute);
    member.leftAlone = wasLeftAlone;
    await world.annotate(key, { 'perennial.dev/paused': null });
    return `${key}, and the root is stripped`;
  }

  async #revoke(key, member) {
    const [leaf] = this.judge.verifier.read(this.world.files(key)['tls.crt']);
    if (leaf) this.#asked.push({ serial: leaf.x509.serialNumber.toLowerCase(), end: leaf.end });
    member.hurried = true;
    await this.world.request(key, 'revoke');
    return key;
  }

  async #loseRevocations() {
    if (!this.world.operator || this.scenario.members.get(trustKey).leftAlone) return 'skipped';
    await this.#calmDown(recoveryTime);
    const earlier = this.random.chance(0.5) && this.#earlier('Secret', `${rootKey}-revocations`);
    await (earlier ? this.world.replace(earlier) : this.world.delete('Secret', `${rootKey}-revocations`));
    await this.#calmDown(minute);
  }

  /** While `admit` stands between the operator and the store, someone asks for a rotation. No write may loop. */
  async #hinder(admit) {
    const { world, judge, faults, random, scenario } = this;
    [faults.admit, judge.hindered] = [admit, true];
    const { length } = world.writes;
    const request = random.pick(['rotate', 'rotate-now']);
    await scenario.ask(rootKey, request);
    await this.pass(random.pick([10 * minute, 3 * hour]));
    if (world.writes.length - length > 600) judge.fail(`${world.writes.length - length} writes were made in a loop`);
    faults.admit = undefined;
    await this.#calmDown(backedOff);
    Object.assign(judge, { hindered: false, upSince: world.now });
    return request;
  }

  async #refuse() {
    const cause = this.random.pick(['quota', 'size']);
    const isRefused = (sent, before) => (cause === 'quota' ? !before : JSON.stringify(sent.data ?? {}).length > 2500);
    const request = await this.#hinder((sent, before) => {
      if (isRefused(sent, before)) throw new StoreError('Refused', `Injected ${cause}.`);
    });
    return `${cause}, ${request}`;
  }

  async #mutate(key, member) {
    const { 'tls.crt': company } = await this.scenario.strangerCA();
    const dropping = (part, name) => (sent) => ({
      metadata: { ...sent.metadata, [part]: { ...sent.metadata[part], [name]: undefined } },
    });
    const changes = {
      label: dropping('labels', 'perennial.dev/managed'),
      record: dropping('annotations', record),
      'ca.crt': (sent) => ({
        data: {
          ...sent.data,
          ...encodeFiles({ 'ca.crt': decodeFiles(sent)['ca.crt'].replace(company, '') + company }),
        },
      }),
    };
    const field = this.random.pick(Object.keys(changes));
    Object.assign(member, { hurried: true, forgotAt: Infinity });
    const request = await this.#hinder(
      (sent) => keyOf(sent.metadata) === key && JSON.parse(JSON.stringify({ ...sent, ...changes[field](sent) })),
    );
    member.forgotAt = this.world.now;
    return `${field}, ${request}`;
  }

  async #loseKey(key) {
    const { world, judge } = this;
    const { 'tls.key': privateKey } = world.files(key);
    judge.hindered = true;
    await world.overwrite(key, { 'tls.key': this.random.pick(['garbage', null]) });
    await this.pass(this.random.pick([minute, 3 * hour]));
    if (!world.files(key)['tls.key']?.includes('PRIVATE KEY'))
      await world.overwrite(key, { 'tls.key': privateKey ?? null });
    await this.#calmDown(recoveryTime);
    Object.assign(judge, { hindered: false, upSince: world.now });
  }

  /** Off for a few seconds or minutes, and then right again. What that spoiled has 20 s. */
  async #stepClock() {
    const { world, judge, random, scenario } = this;
    await this.#calmDown(recoveryTime);
    if (random.chance(0.5)) await scenario.ask(rootKey, 'rotate');
    const by = random.pick([-1, 1]) * random.pick([2 * minute, 3 * hour, 70 * day, 1000 * day]);
    Object.assign(judge, { clockIsWrong: true, hindered: true });
    for (const [step, wait] of [
      [by, random.pick([5 * second, 5 * minute])],
      [-by, 20 * second],
    ]) {
      judge.rules.steppedAt = world.now;
      await world.stepClock(step);
      await this.sync();
      await this.pass(wait);
    }
    for (const member of scenario.members.values()) Object.assign(member, { hurried: true, forgotAt: world.now });
    judge.clockIsWrong = false;
    judge.checkSettled();
    await this.pass(recoveryTime);
    Object.assign(judge, { hindered: false, upSince: world.now });
    return `by ${by / hour} hours`;
  }

  async #calmDown(time) {
    this.faults.calm();
    await this.pass(time);
  }
}
