/**
 * The built library on a virtual clock, on a cluster's objects or on a folder. Each world can be saved as JSON and loaded
 * again. Every method returns once the operator has settled.
 */
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { parseAllDocuments } from 'yaml';
import { command, run, scratch } from '../support/processes.ts';
import { certsOf } from '../support/x509.ts';
import { ApiServer } from './api-server.ts';
import { decodeFiles, idOf, kindName, kinds, merged, object, theirs } from './manifests.ts';
import { clockFlags, Host } from './operator.ts';
import { pack, unpack } from './pack.ts';
import { firstDay, lengthOf } from './time.ts';

/** The operator looks at the clock every few seconds, so months cannot pass timer by timer. */
const stepsInAdvance = 20;

class World {
  now = firstDay;
  base = scratch();
  logs = [];
  running = false;
  #host;

  constructor(group) {
    this.group = group;
  }

  /** The options are the library's. */
  async start(options) {
    this.#host ??= await Host.take();
    await this.tell('setTime', this.now);
    await this.tell('start', { ...(await this.place()), serveCertManager: this.group === theirs, ...options });
    this.running = true;
  }

  async stop() {
    if (this.running) await this.tell('stop');
    this.running = false;
  }

  async close() {
    if (!this.#host?.busy) await this.stop();
    this.#host?.release();
    this.#host = undefined;
  }

  async advance(by) {
    const [from, length] = [this.now, lengthOf(by)];
    for (let step = 1; step <= stepsInAdvance; step++) {
      this.now = from + Math.round((length * step) / stepsInAdvance);
      if (!this.running) continue;
      await this.tell('setTime', this.now);
      await this.tell('runTimers');
    }
  }

  advanceTo = (time) => this.advance(new Date(time) - this.now);

  async tell(...message) {
    const reply = await this.#host.tell(...message);
    this.logs.push(...reply.logs);
    return reply;
  }

  files = (key) => decodeFiles(this.get('Secret', key));
  certs = (key, file = 'tls.crt') => certsOf(this.files(key)[file]);
  leaf = (key) => this.certs(key)[0];
  condition = (kind, key, type) => this.get(kind, key).status.conditions.find((one) => one.type === type);
}

class ClusterWorld extends World {
  api = new ApiServer(() => this.now);
  writes = this.api.writes;

  async place() {
    const kubeconfig = join(this.base, 'kubeconfig');
    const clusters = [{ name: 'test', cluster: { server: await this.api.listen() } }];
    const [users, contexts] = [
      [{ name: 'test', user: {} }],
      [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    ];
    writeFileSync(kubeconfig, JSON.stringify({ clusters, users, contexts, 'current-context': 'test' }));
    return { kubeconfig };
  }

  /** The operator has settled when it is idle, and has read all that its watches were sent. */
  async tell(...message) {
    if (message[0] === 'runTimers') {
      this.api.endOldWatches();
      await this.tell('settle');
    }
    let { received } = await super.tell(...message);
    while (!isDeepStrictEqual(received.sort(), this.api.sent.sort())) ({ received } = await super.tell('settle'));
  }

  close = () => super.close().finally(() => this.api.close());
  get = (kind, key) => this.api.objects.get(idOf(object(kind, key)));
  delete = (kind, key) => this.withdraw(object(kind, key));
  withdraw = (manifest) => this.#change(() => this.api.delete(this.api.objects.get(idOf(manifest))));
  patch = (kind, key, patch) =>
    this.#change(() => this.api.update(this.get(kind, key), merged(this.get(kind, key), patch)));

  /** Creates the objects, or replaces their spec or data. */
  declare = (...manifests) =>
    this.#change(() => {
      for (const manifest of manifests.flat()) {
        const found = this.api.objects.get(idOf(manifest));
        if (found) this.api.update(found, { ...found, spec: manifest.spec, data: manifest.data });
        else this.api.create(manifest);
      }
    });

  ask(name, request, reason) {
    const annotations = { [`perennial.dev/${request}`]: [this.now, reason].join(' ').trim() };
    return this.patch(kindName(this.group, 'Certificate'), name, { metadata: { annotations } });
  }

  /** Every object, by group, kind and name. Versions are left out, as they mean nothing to another server. */
  save() {
    const entries = [...this.api.objects].map(([id, one]) => [
      id,
      merged(one, { metadata: { resourceVersion: null } }),
    ]);
    return JSON.parse(JSON.stringify(Object.fromEntries(entries)));
  }

  load = (state) => Object.values(state).forEach((one) => this.api.put(one));

  async #change(change) {
    change();
    if (this.running) await this.tell('settle');
  }
}

/** It sees and edits only files. */
class FolderWorld extends World {
  dir = join(this.base, 'in');
  out = join(this.base, 'out');

  place = () => ({ folder: { dir: this.dir, out: this.out } });
  declare = (...manifests) => this.#rewrite(manifests.flat(), manifests.flat());
  withdraw = (manifest) => this.#rewrite([manifest], []);
  save = () => pack(this.base);
  load = (entries) => unpack(this.base, entries);

  get(kind, key) {
    const { apiVersion, plural } = kinds[kind];
    const { namespace = '_', name } = object(kind, key).metadata;
    const resource = [plural, ...apiVersion.split('/').slice(0, -1)].join('.');
    const file = join(this.out, '.perennial', 'objects', resource, namespace, name);
    if (!existsSync(file)) return undefined;
    const saved = JSON.parse(readFileSync(file, 'utf8'));
    if (!saved.version) return saved.object;
    const files = join(this.out, namespace, name, '..data');
    const data = readdirSync(files).map((key) => [key, readFileSync(join(files, key), 'base64')]);
    return { ...saved.object, data: Object.fromEntries(data) };
  }

  patch(kind, key, patch) {
    const manifest = this.#declared().find((one) => idOf(one) === idOf(object(kind, key)));
    return this.declare(merged(manifest, patch));
  }

  delete(kind, key) {
    const { namespace, name } = object(kind, key).metadata;
    return this.#whileStopped(() => rmSync(join(this.out, namespace, name), { recursive: true }));
  }

  ask(name, request, reason) {
    return this.#whileStopped(async () => {
      const { code, stderr } = await this.command(request, name, ...(reason ? ['--reason', reason] : []));
      if (code !== 0) throw new Error(stderr);
    });
  }

  /** The built command on this folder, with its clock set to this world's. */
  command = (...args) => run(process.execPath, [...clockFlags(this.now), command, ...args, '--out', this.out]);
  once = (...flags) => this.command('run', '--once', ...this.runFlags(), ...flags);
  runFlags = () => ['--dir', this.dir, ...(this.group === theirs ? ['--serve-cert-manager'] : [])];

  #declared() {
    const file = join(this.dir, 'pki.yaml');
    return existsSync(file) ? parseAllDocuments(readFileSync(file, 'utf8')).map((one) => one.toJS()) : [];
  }

  #rewrite(removed, added) {
    const kept = this.#declared().filter((manifest) => !removed.map(idOf).includes(idOf(manifest)));
    const yaml = [...kept, ...added].map((manifest) => `---\n${JSON.stringify(manifest)}\n`).join('');
    mkdirSync(this.dir, { recursive: true });
    return this.#whileStopped(() => writeFileSync(join(this.dir, 'pki.yaml'), yaml));
  }

  /** A start takes up every change at once, where a running operator would need time to pass. */
  async #whileStopped(change) {
    const wasRunning = this.running;
    await this.stop();
    await change();
    if (wasRunning) await this.start();
  }
}

export const createWorld = ({ place, group }) => new { cluster: ClusterWorld, folder: FolderWorld }[place](group);
