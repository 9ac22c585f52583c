import { isDeepStrictEqual } from 'node:util';
import { keyLedgerType, managedLabel, orderSecretType, recordKeyType } from '../../api/annotations.ts';
import { certManagerKinds } from '../../api/cert-manager.ts';
import { kinds } from '../../api/kinds.ts';
import { trustBundleKind } from '../../api/trust-manager.ts';
import type { Clock } from '../../runtime/clock.ts';
import { eventKind } from '../../runtime/events.ts';
import { messageOf } from '../../runtime/log.ts';
import { applyPatch, diff } from '../../runtime/merge-patch.ts';
import { standingLabel } from '../../runtime/standing.ts';
import { keyOf, refOf, StoreError, type Kind, type Ref, type Resource } from '../../runtime/store.ts';
import { idOf, MemoryStore, type Commit } from '../memory/memory-store.ts';
import { accessNotesOf, type FileAccess } from './access.ts';
import { ConfigMapFiles } from './config-map-files.ts';
import { SecretAccess } from './secret-access.ts';
import { newVersion, SecretFiles, type Data } from './secret-files.ts';
import type { SecretRules } from './secret-rules.ts';
import { StateFiles, type Request, type Saved } from './state-files.ts';

export interface DirectoryOptions extends FileAccess {
  out: string;
  clock: Clock;
  rules: SecretRules;
  warn?: (message: string) => void;
  /** Called before anything is written, and may throw to prevent it. */
  beforeWrite?: () => void;
  /** Called before the files of a Secret change. */
  beforeChange?: (key: string) => void;
}

const dataOf = (secret: Resource | undefined): Data => secret?.data ?? {};
const isSecret = ({ apiVersion, kind }: Kind): boolean =>
  apiVersion === kinds.Secret.apiVersion && kind === kinds.Secret.kind;

/**
 * The memory store, with every write put on disk first. A Secret that the operator has written is published as files.
 * One that is only declared, such as a CA or a credential, stays in the private state, and so does an order.
 */
export class DirectoryStore extends MemoryStore {
  readonly state: StateFiles;
  readonly #files: SecretFiles;
  readonly #access: SecretAccess;
  readonly #configMaps: ConfigMapFiles;
  /** The objects that came from a manifest, by id. */
  readonly #applied = new Map<string, { kind: Kind; manifest: Resource }>();
  /** The Secrets that are files, by key, as we last saw them. */
  readonly #published = new Map<string, { version?: string; signature: string }>();
  readonly #unswept = new Map<string, number>();
  /** By the key of the Secret: see `Saved`. */
  readonly #declaredKeys = new Map<string, string | undefined>();
  /** The manifests that wait to replace a key, each with the time at which that key's certificate was made. */
  readonly #deferred = new Map<string, { manifest: Resource; made: number }>();
  #adopting = true;

  constructor(private readonly options: DirectoryOptions) {
    super(options.clock);
    this.state = new StateFiles(options.out);
    this.#files = new SecretFiles(options.out, options.owner);
    this.#access = new SecretAccess(this.#files, options, (message) => options.warn?.(message));
    this.#configMaps = new ConfigMapFiles(options.out, options);
  }

  /** Reads what an earlier run left. */
  load(): void {
    for (const kind of [...Object.values(kinds), ...Object.values(certManagerKinds), trustBundleKind, eventKind]) {
      for (const saved of this.state.all(kind)) {
        if (saved.version !== undefined) this.#loadPublished(saved);
        else this.#restore(kind, saved);
        if (kind === kinds.ConfigMap) this.#configMaps.mirror(saved.object.metadata, saved.object);
      }
    }
    for (const ref of this.#files.list()) if (!this.#published.has(keyOf(ref))) this.reread(keyOf(ref));
  }

  /** Events are already in the log. Only a standing warning is kept, for `status`, and only while it stands. */
  override async create(kind: Kind, object: Resource): Promise<Resource> {
    return kind === eventKind && !object.metadata.labels?.[standingLabel] ? object : super.create(kind, object);
  }

  /** The manifest that an object was last made from. */
  manifestOf(kind: Kind, ref: Ref): Resource | undefined {
    return this.#applied.get(idOf(kind, ref))?.manifest;
  }

  /** Like `kubectl apply`: only what changed in the manifest changes in the object. */
  apply(kind: Kind, manifest: Resource): void {
    const last = this.manifestOf(kind, manifest.metadata);
    if (isDeepStrictEqual(last, manifest)) return;
    if (this.#isPublished(kind, manifest.metadata) && this.#applyPublished(manifest)) return;
    const before = this.find(kind, manifest.metadata);
    // A manifest that loses its last annotation takes only its own away, and not the operator's.
    const trimmed = applyPatch(
      before,
      diff(last ?? {}, { ...manifest, metadata: { labels: {}, annotations: {}, ...manifest.metadata } }) ?? {},
    );
    const merged = applyPatch(trimmed, manifest) as Resource;
    const after = this.stamp(kind, before, isSecret(kind) ? merged : { ...merged, spec: manifest.spec });
    this.#persist({ kind, before, after }, manifest, false);
    this.#applied.set(idOf(kind, manifest.metadata), { kind, manifest });
    this.announce({ kind, before, after });
  }

  /**
   * With the state lost, no issuer remembers the CA that is in use. So a manifest replaces that only after the operator
   * has adopted it, which is when this is called. Returns whether any was waiting.
   */
  applyDeferred(): boolean {
    this.#adopting = false;
    const waiting = [...this.#deferred.values()];
    for (const { manifest } of waiting) this.apply(kinds.Secret, manifest);
    return waiting.length > 0;
  }

  /** The ids of the objects that came from a manifest. */
  get declared(): string[] {
    return [...this.#applied.keys()];
  }

  /** Deletes an object whose manifest is gone. A Secret that the operator keeps is not the manifest's. */
  prune(id: string): void {
    const applied = this.#applied.get(id);
    if (!applied) return;
    const { kind, manifest } = applied;
    const before = this.find(kind, manifest.metadata);
    this.#applied.delete(id);
    if (isSecret(kind)) this.#deferred.delete(keyOf(manifest.metadata));
    try {
      // One edit can replace trust-manager's Bundle with ours, before any controller has handed the targets over.
      const { name, uid } = (kind === trustBundleKind && this.find(kinds.Bundle, manifest.metadata)?.metadata) || {};
      if (before && name && uid)
        this.bequeath(before, { apiVersion: kinds.Bundle.apiVersion, kind: kind.kind, name, uid });
      if (before?.metadata.deletionTimestamp) this.#persist({ kind, before, after: before }, undefined, false);
      else if (before && !this.#isPublished(kind, before.metadata)) this.remove(kind, before);
    } catch (error) {
      this.#applied.set(id, applied);
      throw error;
    }
  }

  grant({ kind, ref, patch }: Request): void {
    const before = this.find(kind, ref);
    if (before) this.commit({ kind, before, after: applyPatch(before, patch) as Resource });
  }

  /** The published Secrets whose files are not as we left them, each with a signature of how they are now. */
  touched(): Map<string, string> {
    const found = new Map<string, string>();
    for (const [key, { signature }] of this.#published) {
      const now = this.#signature(key);
      if (now !== signature) found.set(key, now);
    }
    return found;
  }

  /** Takes a Secret's files for what it holds. */
  reread(key: string): void {
    const ref = refOf(key);
    const before = this.find(kinds.Secret, ref);
    const signature = this.#signature(key);
    const found = this.#files.read(ref);
    if (found) {
      this.#published.set(key, { version: found.version, signature });
      const after = this.stamp(kinds.Secret, before, { metadata: ref, type: 'Opaque', ...before, data: found.data });
      if (!before || !isDeepStrictEqual(dataOf(before), found.data))
        this.announce({ kind: kinds.Secret, before, after });
    } else if (before && this.#published.delete(key)) {
      const manifest = this.#deferred.get(key)?.manifest ?? this.manifestOf(kinds.Secret, ref);
      this.#forgetDeclared(key);
      this.#applied.delete(idOf(kinds.Secret, ref));
      this.state.remove(kinds.Secret, ref);
      this.announce({ kind: kinds.Secret, before });
      if (manifest) this.apply(kinds.Secret, manifest);
    }
  }

  /** Removes the versions that were switched away from at least `age` ago. */
  sweep(age: number): void {
    for (const [key, since] of this.#unswept) {
      if (performance.now() - since < age) continue;
      this.#unswept.delete(key);
      this.#files.sweep(refOf(key));
    }
  }

  protected override commit(commit: Commit): void {
    const isOver = commit.kind === eventKind && !commit.after?.metadata.labels?.[standingLabel];
    if (commit.after && !isOver) this.#put(commit, commit.after);
    else if (commit.before) this.#erase({ ...commit, after: undefined }, commit.before);
  }

  /** Returns false if the Secret turns out to be gone. */
  #applyPublished(manifest: Resource): boolean {
    const [kind, ref, key] = [kinds.Secret, manifest.metadata, keyOf(manifest.metadata)];
    if (this.#changedOnDisk(key)) this.reread(key);
    const before = this.find(kind, ref);
    if (!before || !this.#published.has(key)) return false;
    const { rules } = this.options;
    const made = this.#deferred.get(key)?.made ?? rules.madeAt(before, this.#files.writtenAt(ref, 'tls.crt'));
    const [last, lastKey] = [this.manifestOf(kind, ref), this.#declaredKeys.get(key)];
    const known = { current: before, last, lastKey, made, now: this.clock.now() };
    const whole = rules.applyDeclared({ ...known, manifest });
    const waits = whole.replaces && this.#adopting && !before.metadata.labels?.[managedLabel];
    const applied = waits ? { ...manifest, data: {} } : manifest;
    const outcome = waits ? rules.applyDeclared({ ...known, manifest: applied }) : whole;
    const commit = { kind, before, after: this.stamp(kind, before, outcome.secret) };
    this.#persist(commit, applied, true, outcome.lastKey);
    this.#applied.set(idOf(kind, ref), { kind, manifest: applied });
    if (waits) this.#deferred.set(key, { manifest, made });
    else this.#deferred.delete(key);
    if (whole.ignored)
      this.options.warn?.(`Secret ${key} keeps the key that it has, and not that of its manifest: ${whole.ignored}`);
    this.announce(commit);
    return true;
  }

  #forgetDeclared(key: string): void {
    this.#declaredKeys.delete(key);
    this.#deferred.delete(key);
  }

  #put(commit: Commit, { metadata: ref, type }: Resource): void {
    const { kind, before } = commit;
    const key = keyOf(ref);
    const publish = isSecret(kind) && ![orderSecretType, recordKeyType, keyLedgerType].includes(String(type));
    if (publish && this.#changedOnDisk(key)) {
      this.reread(key);
      if (this.find(kind, ref) !== before) throw new StoreError('Conflict', `The files of Secret ${key} have changed.`);
    }
    this.#persist(commit, this.manifestOf(kind, ref), publish);
    super.commit(commit);
  }

  #erase(commit: Commit, { metadata }: Resource): void {
    const { kind } = commit;
    const manifest = this.manifestOf(kind, metadata);
    // What an object owns leaves the disk before it does, so that a crash in between leaves no orphan.
    if (!isSecret(kind)) super.commit(commit);
    this.#persist(commit, undefined, false);
    this.#applied.delete(idOf(kind, metadata));
    if (isSecret(kind)) super.commit(commit);
    // Its manifest came back while it waited for a finalizer.
    if (manifest && metadata.deletionTimestamp) this.apply(kind, manifest);
  }

  #isPublished(kind: Kind, ref: Ref): boolean {
    return isSecret(kind) && this.#published.has(keyOf(ref));
  }

  #signature(key: string): string {
    try {
      return this.#files.signature(refOf(key));
    } catch (error) {
      return messageOf(error);
    }
  }

  #changedOnDisk(key: string): boolean {
    return this.#published.get(key)?.signature !== this.#signature(key);
  }

  #persist({ kind, before, after }: Commit, applied: Resource | undefined, publish: boolean, newKey?: string): void {
    try {
      this.options.beforeWrite?.();
      const ref = (after ?? before)?.metadata;
      if (ref && kind === kinds.ConfigMap) this.#configMaps.mirror(ref, after);
      if (after && isSecret(kind) && publish) this.#publish(before, after, applied, newKey);
      else if (after) this.state.save(kind, { object: after, applied });
      else if (before) {
        const key = keyOf(before.metadata);
        if (this.#isPublished(kind, before.metadata)) {
          this.options.beforeChange?.(key);
          this.#files.remove(before.metadata);
          this.#published.delete(key);
          this.#forgetDeclared(key);
        }
        this.state.remove(kind, before.metadata);
      }
    } catch (error) {
      throw error instanceof StoreError ? error : new StoreError('Unavailable', messageOf(error));
    }
  }

  #publish(before: Resource | undefined, after: Resource, applied: Resource | undefined, newKey?: string): void {
    const key = keyOf(after.metadata);
    const last = this.#published.get(key);
    const permissions = this.#access.of(after, last && before);
    const lastKey = this.#declaredKeys.get(key);
    const nextKey = applied && !last ? this.options.rules.declaredKey(applied) : (newKey ?? lastKey ?? (applied && ''));
    const saved = (object: Resource, version: string | undefined, more: Partial<Saved>): Saved =>
      version === undefined ? { object, ...more } : { object: { ...object, data: undefined }, version, ...more };
    if (last && isDeepStrictEqual(dataOf(before), dataOf(after))) {
      const moves = !isDeepStrictEqual(accessNotesOf(before), accessNotesOf(after));
      if (moves && before?.metadata.labels?.[managedLabel]) this.options.beforeChange?.(key);
      this.#files.enforce(after.metadata, dataOf(after), permissions);
      this.state.save(kinds.Secret, saved(after, last.version ?? '', { applied, declaredKey: nextKey }));
      this.#published.set(key, { ...last, signature: this.#signature(key) });
    } else {
      const version = newVersion();
      const was = { applied: this.manifestOf(kinds.Secret, after.metadata), declaredKey: lastKey };
      const previous = before && saved(before, last && (last.version ?? ''), was);
      this.options.beforeChange?.(key);
      this.state.save(kinds.Secret, saved(after, version, { applied, declaredKey: nextKey, previous }));
      this.#files.write(after.metadata, version, dataOf(after), dataOf(before), permissions);
      this.#published.set(key, { version, signature: this.#signature(key) });
      this.#unswept.set(key, performance.now());
    }
    if (nextKey) this.#declaredKeys.set(key, nextKey);
  }

  #loadPublished(latest: Saved): void {
    const ref = latest.object.metadata;
    const key = keyOf(ref);
    const found = this.#files.read(ref);
    const { previous } = latest;
    // A copy that followed the links has no version at all, and holds what was written last.
    const neverSwitched = previous && (found?.version ?? '') === (previous.version ?? '');
    const saved = neverSwitched ? previous : latest;
    if (!found)
      return saved.version === undefined ? this.#restore(kinds.Secret, saved) : this.state.remove(kinds.Secret, ref);
    this.#files.sweep(ref);
    const object = { ...saved.object, data: found.data };
    this.#files.enforce(ref, found.data, this.#access.of(object, object));
    this.#declaredKeys.set(key, saved.declaredKey ?? (saved.applied && this.options.rules.declaredKey(saved.applied)));
    this.#published.set(key, { version: found.version, signature: this.#signature(key) });
    this.#restore(kinds.Secret, { ...saved, object });
  }

  #restore(kind: Kind, { object, applied }: Saved): void {
    if (applied) this.#applied.set(idOf(kind, object.metadata), { kind, manifest: applied });
    this.announce({ kind, after: object });
  }
}
