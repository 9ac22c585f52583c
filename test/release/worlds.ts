/** The operator on a virtual clock, on a cluster's objects or on a folder. Each can be saved as JSON and loaded again. */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { theirKinds } from '../../src/api/cert-manager.ts';
import { keyOf } from '../../src/runtime/store.ts';
import { Folder } from '../../src/stores/directory/folder.ts';
import { MemoryStore } from '../../src/stores/memory/memory-store.ts';
import { kindOf, kinds, toYaml } from '../support/manifests.ts';
import { command, run, scratch } from '../support/processes.ts';
import { World } from '../support/world.ts';
import { pack, unpack } from './pack.ts';

export const deployments = { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments', namespaced: true };
const kindIn = (object) => (object.kind === deployments.kind ? deployments : kindOf(object));
const idOf = ({ apiVersion, kind, metadata }) => `${apiVersion} ${kind} ${keyOf(metadata)}`;

/** As an API server returns a custom object. Hashes that are stored depend on the order of fields. */
const sorted = (value) =>
  JSON.parse(JSON.stringify(value), (_, field) =>
    field?.constructor === Object
      ? Object.fromEntries(Object.entries(field).sort(([a], [b]) => (a < b ? -1 : 1)))
      : field,
  );

class Saveable extends World {
  /** Every object, by group, kind and name. */
  async objects() {
    const pages = await Promise.all([...Object.values(kinds), deployments].map((kind) => this.store.list(kind, {})));
    return Object.fromEntries(pages.flatMap(({ items }) => items).map((object) => [idOf(object), object]));
  }
}

class LoadableStore extends MemoryStore {
  peek = (kind, ref) => this.find(kind, ref);
  /** With its uid, generation and status. */
  load = (object) => this.announce({ kind: kindIn(object), after: object });
}

class ClusterWorld extends Saveable {
  store = new LoadableStore(this.clock);

  declare = (...manifests) => this.apply(sorted(manifests.flat()));

  async withdraw(manifest) {
    await this.store.delete(kindIn(manifest), manifest.metadata);
    await this.settle();
  }

  /** Without versions, which mean nothing to another store. */
  async save() {
    const objects = sorted(await this.objects());
    for (const { metadata } of Object.values(objects)) delete metadata.resourceVersion;
    return objects;
  }

  load(objects) {
    for (const object of Object.values(objects)) this.store.load(object);
  }
}

class FolderWorld extends Saveable {
  base = scratch();
  dir = join(this.base, 'in');
  out = join(this.base, 'out');
  #folder;

  async start() {
    const { dir, out, clock } = this;
    const at = (level) => (message) => this.logs.push({ level, message, time: this.now });
    const log = { info: at('info'), warn: at('warn'), error: at('error') };
    const served = this.options.certManager ? Object.values(theirKinds) : [];
    // The controllers check each spec again, and the built command is tested on these folders too.
    this.#folder = await Folder.open({ dir, out, clock, log, served, validate: () => [] });
    const { store } = this.#folder;
    this.store = Object.assign(store, { peek: (kind, ref) => store.find(kind, ref) });
    await super.start();
  }

  async stop() {
    await super.stop();
    this.#folder?.close();
    this.#folder = undefined;
  }

  declare = (...manifests) => this.#rewrite(manifests.flat(), manifests.flat());
  withdraw = (manifest) => this.#rewrite([manifest], []);
  save = async () => pack(this.base);
  load = (entries) => unpack(this.base, entries);

  /** The built command on this folder, with its clock set to this world's. */
  command = (...args) => run(process.execPath, [...this.nodeFlags(), command, ...args, '--out', this.out]);
  once = (...flags) => this.command('run', '--once', ...this.runFlags(), ...flags);

  nodeFlags = () => ['--import', `${new URL('set-clock.js', import.meta.url)}?${this.now}`];
  runFlags = () => [
    ...['--dir', this.dir, '--cluster-resource-namespace', 'default'],
    ...(this.options.certManager ? ['--serve-cert-manager'] : []),
  ];

  async #rewrite(removed, added) {
    const file = join(this.dir, 'pki.yaml');
    const declared = existsSync(file) ? parseAllDocuments(readFileSync(file, 'utf8')).map((one) => one.toJS()) : [];
    const kept = declared.filter((manifest) => !removed.map(idOf).includes(idOf(manifest)));
    mkdirSync(this.dir, { recursive: true });
    writeFileSync(file, toYaml([...kept, ...added]));
    if (this.operator) await this.restart();
  }
}

export function createWorld({ place, group }, clock, acme) {
  return new { cluster: ClusterWorld, folder: FolderWorld }[place]({
    clock,
    settings: acme && { customDnsProviders: { recorded: acme.dns } },
    clusterResourceNamespace: 'default',
    theirResourceNamespace: 'default',
    certManager: group === 'cert-manager.io' ? {} : undefined,
  });
}
