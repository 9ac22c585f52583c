/** A pair of folders in the place of a cluster: keeps the store in step with the manifests and the files. */
import { mkdirSync } from 'node:fs';
import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { kinds } from '../../api/kinds.ts';
import { iso } from '../../api/time.ts';
import { trustBundleKind } from '../../api/trust-manager.ts';
import { sleep, steadyClock, type Clock } from '../../runtime/clock.ts';
import { messageOf, type Log } from '../../runtime/log.ts';
import { failedWith, StoreError } from '../../runtime/store.ts';
import { idOf } from '../memory/memory-store.ts';
import { accessProblems, type FileAccess } from './access.ts';
import { DirectoryStore } from './directory-store.ts';
import { InputFolder, type Listing } from './input-folder.ts';
import { Lock } from './lock.ts';
import type { Declared, Reading, Validate } from './manifests.ts';
import { OnChange, type Hook } from './on-change.ts';
import type { SecretRules } from './secret-rules.ts';
import { StateFiles } from './state-files.ts';

export interface FolderOptions extends FileAccess, Reading {
  dir: string;
  out: string;
  onChange?: Hook;
  once?: boolean;
  rules: SecretRules;
  clock: Clock;
  log: Log;
}

// Polling works on every file system and through every kind of link, which notifications do not. A look costs one stat
// for each file; in a large folder the looks move apart, so that they stay a small part of one core.
const shortestPause = 200;
const pausePerCost = 10;
/** A change is taken up when a second look finds it the same, so that a file is not read while it is being written. */
const secondLook = 100;
const longestBatch = 10_000;
const oldVersionsStay = 2_000;
/** Every write waits for the disk, so a large change is made in slices of this length, with renewals in between. */
const slice = 200;
const longestBreak = 2_000;

/** A folder has the namespace "default", those that it declares, and those that its objects are in. */
function withNamespaces(declared: Declared[]): Declared[] {
  const namespaces = new Map<string, Record<string, string> | undefined>([['default', undefined]]);
  for (const { kind, object } of declared) {
    const { name, namespace, labels } = object.metadata;
    if (kind === kinds.Namespace) namespaces.set(name, labels);
    else if (namespace && !namespaces.has(namespace)) namespaces.set(namespace, undefined);
  }
  return [
    ...[...namespaces].map(([name, labels]) => {
      const metadata = { name, labels: { ...labels, 'kubernetes.io/metadata.name': name } };
      return { kind: kinds.Namespace, object: { metadata }, valid: true, place: '' };
    }),
    ...declared.filter(({ kind }) => kind !== kinds.Namespace),
  ];
}

/** The operator takes changes before timers, so it gets through each slice before the next comes. */
async function inSlices(steps: Iterator<void>, settled: () => Promise<void>, signal: AbortSignal): Promise<void> {
  for (let began = performance.now(); !signal.aborted && !steps.next().done;) {
    if (performance.now() - began < slice) continue;
    await nextTurn();
    await Promise.race([settled(), delay(longestBreak, undefined, { ref: false })]);
    began = performance.now();
  }
}

export class Folder {
  readonly store: DirectoryStore;
  /** What is wrong in the manifests. */
  errors: string[] = [];
  readonly #input: InputFolder;
  readonly #validate: Validate;
  readonly #hook: OnChange | undefined;
  #listing: Listing | undefined;
  #told = new Set<string>();

  private constructor(
    private readonly options: FolderOptions,
    private readonly lock: Lock,
  ) {
    const { dir, out, onChange, log } = options;
    const beforeWrite = (): void => {
      if (!lock.held) throw new StoreError('Refused', `This process no longer holds ${out}.`);
      lock.beat();
    };
    this.store = new DirectoryStore({
      ...options,
      warn: (message) => log.warn(message),
      beforeWrite,
      beforeChange: (key) => this.#hook?.owe(key),
    });
    this.#validate = (kind, object) => [...options.validate(kind, object), ...accessProblems(kind, object)];
    this.#input = new InputFolder(dir, out, { ...options, validate: this.#validate });
    this.#hook = onChange && new OnChange(onChange, this.store.state, log);
  }

  static async open(options: FolderOptions): Promise<Folder> {
    mkdirSync(options.out, { recursive: true });
    const folder = new Folder(options, await Lock.take(new StateFiles(options.out).root, options.out));
    try {
      folder.store.load();
      folder.store.state.saveList('resident', options.once ? [] : [iso(options.clock.now())]);
      if (!folder.#hook?.due) folder.store.state.saveList('on-change', []);
      folder.errors = folder.store.state.readList('errors');
      Array.from(folder.#applyManifests(folder.#input.list()));
      folder.store.state.takeRequests((request) => folder.store.grant(request));
    } catch (error) {
      folder.lock.release();
      throw error;
    }
    return folder;
  }

  get onChangeFault(): string | undefined {
    return this.#hook?.fault;
  }

  /** Follows both folders until `signal` aborts. `settled` resolves when a batch of changes is complete. */
  async follow(settled: () => Promise<void>, signal: AbortSignal): Promise<void> {
    const clock = steadyClock();
    const hooks = this.#runHooks(settled, clock, signal);
    let lastFault = '';
    const start = { settled: false };
    void settled().then(() => (start.settled = true));
    for (let cost = 0; !signal.aborted;) {
      await sleep(clock, Math.max(shortestPause, cost * pausePerCost), signal);
      if (!this.lock.held)
        throw new Error(`The lock on ${this.options.out} was removed or taken over, so this process stops.`);
      try {
        cost = await this.#look(settled, clock, signal);
        if (start.settled) this.store.applyDeferred();
        lastFault = '';
      } catch (error) {
        if (messageOf(error) !== lastFault)
          this.options.log.error(`Cannot follow the folders, and will try again: ${messageOf(error)}`);
        lastFault = messageOf(error);
      }
    }
    await hooks;
  }

  /** Runs --on-change for all that is owed. Returns whether it succeeded. */
  async announce(signal: AbortSignal): Promise<boolean> {
    while (this.#hook?.due && !signal.aborted) if (!(await this.#hook.run(signal))) return false;
    return true;
  }

  close(): void {
    this.#hook?.kill();
    if (this.lock.held) this.store.sweep(0);
    this.lock.release();
  }

  async #runHooks(settled: () => Promise<void>, clock: Clock, signal: AbortSignal): Promise<void> {
    while (this.#hook && !signal.aborted) {
      if (this.#hook.due) {
        // A batch ends when the operator has settled, or after a while if it never does.
        await Promise.race([settled(), delay(longestBatch, undefined, { ref: false })]);
        await this.#hook.run(signal).catch((error: unknown) => this.options.log.error(messageOf(error)));
      }
      await sleep(clock, shortestPause, signal);
    }
  }

  /** Returns how long the first look took. */
  async #look(settled: () => Promise<void>, clock: Clock, signal: AbortSignal): Promise<number> {
    const { store } = this;
    const began = clock.now();
    const [listing, touched] = [this.#input.list(), store.touched()];
    const cost = clock.now() - began;
    const edited = !isDeepStrictEqual(listing, this.#listing);
    if (edited || touched.size > 0) {
      await sleep(clock, secondLook, signal);
      const faults: unknown[] = [];
      for (const [key, signature] of store.touched()) {
        try {
          if (touched.get(key) === signature) store.reread(key);
        } catch (error) {
          faults.push(error);
        }
      }
      if (edited && isDeepStrictEqual(listing, this.#input.list()))
        await inSlices(this.#applyManifests(listing), settled, signal);
      if (faults.length > 0) this.#tell(faults.map(messageOf), 'error');
    }
    store.state.takeRequests((request) => store.grant(request));
    store.sweep(oldVersionsStay);
    return cost;
  }

  /** Each step reads one file, or changes one object. */
  *#applyManifests(listing: Listing): Generator<void> {
    const { store } = this;
    yield* this.#input.readAhead(listing);
    const { declared: written, errors, notices, skipped } = this.#input.read(listing);
    const declared = withNamespaces(written);
    for (const { name, place } of skipped) {
      const hasHeir = declared.some(({ kind, object }) => kind === kinds.Bundle && object.metadata.name === name);
      if (store.manifestOf(trustBundleKind, { name }) && !hasHeir)
        errors.push(
          `${place}: Bundle ${name} has targets here, which nothing keeps up to date. Pass --serve-trust-manager, or remove it.`,
        );
    }
    this.#told = new Set([...errors, ...notices].filter((message) => this.#told.has(message)));
    this.#tell(errors, 'error');
    this.#tell(notices, 'warn');
    for (const { kind, object, valid } of declared) {
      // An invalid edit leaves the last good object running. A new invalid one is stored, so that its status shows it.
      const last = store.manifestOf(kind, object.metadata);
      try {
        if (valid || !last || this.#validate(kind, last).length > 0) store.apply(kind, object);
      } catch (error) {
        // The errors already say why, and the other objects must not wait for it.
        if (valid || !failedWith(error, 'Refused')) throw error;
      }
      yield;
    }
    // An object may be hidden in what does not read, so only a folder that reads cleanly can show that it is gone.
    const present = new Set(declared.map(({ kind, object }) => idOf(kind, object.metadata)));
    for (const id of errors.length === 0 ? store.declared : []) {
      if (!present.has(id)) store.prune(id);
      yield;
    }
    if (!isDeepStrictEqual(errors, this.errors)) store.state.saveList('errors', errors);
    this.errors = errors;
    this.#listing = listing;
  }

  #tell(messages: string[], level: 'error' | 'warn'): void {
    for (const message of messages) if (!this.#told.has(message)) this.options.log[level](message);
    for (const message of messages) this.#told.add(message);
  }
}
