/** The real operator on the memory store and a virtual clock. Every method returns once the operator has settled. */

import { parseDuration } from '../../src/api/time.ts';
import { isProblem } from '../../src/core/status/health.ts';
import { createOperator } from '../../src/operator.ts';
import { allDiagnoses, survey } from '../../src/reports/survey.ts';
import { eventKind } from '../../src/runtime/events.ts';
import { diff } from '../../src/runtime/merge-patch.ts';
import { typed } from '../../src/runtime/refs.ts';
import { keyOf, refOf, StoreError } from '../../src/runtime/store.ts';
import { VirtualClock } from '../../src/runtime/virtual-clock.ts';
import { MemoryStore } from '../../src/stores/memory/memory-store.ts';
import { condition, decodeFiles, encodeFiles, kindOf, kinds } from './manifests.ts';
import { certsOf } from './x509.ts';

export const homes = { clusterResourceNamespace: 'perennial', certManagerResourceNamespace: 'cert-manager' };
const lengthOf = (time) => (typeof time === 'string' ? parseDuration(time) : time);
const refIn = (kind, key) => (kinds[kind].namespaced ? { namespace: 'default', ...refOf(key) } : { name: key });

/** Lets a test see the objects without waiting, and go back to an earlier moment. */
class OpenStore extends MemoryStore {
  history = [];
  peek = (kind, ref) => this.find(kind, ref);

  announce(commit) {
    this.history.push(commit);
    super.announce(commit);
  }

  /** As it was after so many changes, versions and all. */
  asOf(length) {
    const earlier = new OpenStore(this.clock);
    for (const commit of this.history.slice(0, length)) earlier.announce(commit);
    return earlier;
  }
}

/** A wall clock that someone can set, while the steady one goes on. */
class WallClock {
  #offset = 0;
  #timers = new Set();

  constructor(steady) {
    this.steady = steady;
  }

  now = () => this.steady.now() + this.#offset;

  at(time, run) {
    const timer = { time, run };
    this.#timers.add(this.#arm(timer));
    return () => (timer.cancel(), this.#timers.delete(timer));
  }

  step(by) {
    this.#offset += by;
    for (const timer of this.#timers) {
      timer.cancel();
      this.#arm(timer);
    }
  }

  #arm(timer) {
    timer.cancel = this.steady.at(timer.time - this.#offset, () => (this.#timers.delete(timer), timer.run()));
    return timer;
  }
}

export class World {
  /** The operator's writes, as "Secret default/api" or "Certificate default/api status". */
  writes = [];
  events = [];
  logs = [];
  #requests = 0;
  #connections = new Set();

  /** `wrap` may put faults between the operator and the store. The other options are the operator's. */
  constructor({
    start = Date.now(),
    clock = new VirtualClock(start),
    wrap = (store) => store,
    settable,
    ...options
  } = {}) {
    this.clock = clock;
    this.wall = settable ? new WallClock(clock) : clock;
    this.store = new OpenStore(this.clock);
    this.wrap = wrap;
    this.options = options;
  }

  get now() {
    return this.clock.now();
  }

  async start() {
    const wrote = (kind, ref, part) => (result) => {
      this.writes.push([kind.kind, keyOf(ref), part].filter(Boolean).join(' '));
      return result;
    };
    const observed = {
      list: (...request) => this.store.list(...request),
      watch: (...request) =>
        new Promise((end, fail) => {
          this.#connections.add(fail);
          this.store
            .watch(...request)
            .then(end, fail)
            .finally(() => this.#connections.delete(fail));
        }),
      get: (...request) => this.store.get(...request),
      create: async (kind, object) => {
        if (kind !== eventKind) return this.store.create(kind, object).then(wrote(kind, object.metadata));
        this.events.push(object);
        return object.metadata.labels ? this.store.create(kind, object) : object;
      },
      patch: (kind, ref, patch, part) =>
        this.store.patch(kind, ref, patch, part).then(kind === eventKind ? undefined : wrote(kind, ref, part)),
      delete: (kind, ref) => this.store.delete(kind, ref).then(wrote(kind, ref, 'deleted')),
    };
    const at = (level) => (message) => this.logs.push({ level, message, time: this.now });
    const log = { info: at('info'), warn: at('warn'), error: at('error') };
    this.operator = createOperator({
      store: this.wrap(observed),
      clock: this.wall,
      steady: this.clock,
      log,
      ...this.options,
    });
    this.onStart?.();
    await this.operator.start();
    await this.settle();
  }

  async stop() {
    await this.operator?.stop();
    this.operator = undefined;
  }

  /** Returns what the new operator wrote. */
  async restart() {
    await this.stop();
    return this.writesDuring(() => this.start());
  }

  async writesDuring(action) {
    const before = this.writes.length;
    await action();
    return this.writes.slice(before);
  }

  async settle() {
    await new Promise(setImmediate);
    await this.operator?.settled();
  }

  advance = (by) => this.clock.advance(lengthOf(by), () => this.settle());
  advanceTo = (time) => this.advance(new Date(time) - this.now);

  async downFor(time) {
    await this.stop();
    await this.advance(time);
    await this.start();
  }

  /** For a world that is `settable`. `now` stays the true time. */
  async stepClock(by) {
    this.wall.step(lengthOf(by));
    this.operator?.time.read();
    await this.advance(0);
  }

  /** Gives a function that restores the whole store, under the operator if one runs. */
  backUp() {
    const [{ store }, { length }] = [this, this.store.history];
    return () => {
      this.store = store.asOf(length);
      for (const fail of this.#connections) fail(new StoreError('Unavailable', 'The API server has stopped.'));
      this.#connections.clear();
    };
  }

  /** Puts an object in the place of the one that is there, as "kubectl replace" does. */
  async replace({ metadata: { name, namespace, labels, annotations }, ...body }) {
    const [kind, metadata] = [kindOf(body), { name, namespace, labels, annotations }];
    const found = this.store.peek(kind, metadata);
    const parts = ({ metadata: { labels, annotations }, spec, data }) => ({
      metadata: { labels, annotations },
      spec,
      data,
    });
    if (found) await this.store.patch(kind, metadata, diff(parts(found), parts({ metadata, ...body })) ?? {});
    else await this.store.create(kind, { metadata, ...body });
    await this.settle();
  }

  /** Creates the objects, or replaces their spec or data. */
  async apply(...manifests) {
    for (const { metadata, ...body } of JSON.parse(JSON.stringify(manifests.flat()))) {
      const kind = kindOf(body);
      const found = this.store.peek(kind, metadata);
      if (!found) await this.store.create(kind, { metadata, ...body });
      else
        await this.store.patch(kind, metadata, {
          metadata,
          ...diff({ spec: found.spec, data: found.data }, { spec: body.spec, data: body.data }),
        });
    }
    await this.settle();
  }

  async patch(kind, key, patch, part) {
    await this.store.patch(kinds[kind], refIn(kind, key), patch, part);
    await this.settle();
  }

  async delete(kind, key) {
    await this.store.delete(kinds[kind], refIn(kind, key));
    await this.settle();
  }

  /** Ours, unless only cert-manager's has that name. */
  certificateKind = (key) =>
    !this.get('Certificate', key) && this.get('TheirCertificate', key) ? 'TheirCertificate' : 'Certificate';
  edit = (key, spec) => this.patch(this.certificateKind(key), key, { spec });
  annotate = (key, annotations) => this.patch(this.certificateKind(key), key, { metadata: { annotations } });
  request = (key, request) => this.annotate(key, { [`perennial.dev/${request}`]: `request ${++this.#requests}` });
  /** Writes to a Secret as someone else would. `null` removes a key. */
  overwrite = (key, files) => this.patch('Secret', key, { data: encodeFiles(files) });

  get = (kind, key) => this.store.peek(kinds[kind], refIn(kind, key));
  status = (key) => this.get('Certificate', key).status;
  condition = (key, type = 'Ready', kind = 'Certificate') => condition(this.get(kind, key), type);
  files = (key) => decodeFiles(this.get('Secret', key));
  certs = (key, file = 'tls.crt') => certsOf(this.files(key)[file]);
  leaf = (key) => this.certs(key)[0];
  eventsOf = (name) => this.events.filter(({ involvedObject }) => involvedObject.name === name);
  reasons = (name) => this.eventsOf(name).map(({ reason }) => reason);

  /** The store as `status` and `explain` read it. */
  get reader() {
    const list = async (kind, namespace, label) =>
      (await this.store.list(kind, { namespace, label })).items.map((object) => typed(kind, object));
    return { list, get: (kind, ref) => this.store.get(kind, ref), errors: () => [] };
  }

  /** All that "status -A" says. */
  async concerns(namespace) {
    return allDiagnoses(await survey(this.reader, { namespace, homes, now: this.wall.now() }));
  }

  /** What "status --strict" fails for, as "KIND NAME REASON". */
  async problems(namespace) {
    const found = (await this.concerns(namespace)).filter(isProblem);
    return found.map(({ kind, name, reason }) => [kind, name, reason].filter(Boolean).join(' ')).sort();
  }

  async all(kind) {
    return (await this.store.list(kinds[kind], {})).items;
  }
}

export async function simulate(manifests, options) {
  const world = new World(options);
  await world.apply(manifests);
  await world.start();
  return world;
}
