import { isDeepStrictEqual } from 'node:util';
import { orderSecretType } from '../../api/annotations.ts';
import { certManagerKinds } from '../../api/cert-manager.ts';
import { kinds } from '../../api/kinds.ts';
import type { Clock } from '../../runtime/clock.ts';
import { eventKind } from '../../runtime/events.ts';
import { messageOf } from '../../runtime/log.ts';
import { applyPatch, diff } from '../../runtime/merge-patch.ts';
import { keyOf, refOf, StoreError, type Kind, type Ref, type Resource } from '../../runtime/store.ts';
import { idOf, MemoryStore, type Commit } from '../memory/memory-store.ts';
import { ConfigMapFiles } from './config-map-files.ts';
import { newVersion, SecretFiles, type Data, type FileAccess } from './secret-files.ts';
import { StateFiles, type Request, type Saved } from './state-files.ts';

export interface DirectoryOptions extends FileAccess {
  out: string;
  clock: Clock;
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
  readonly #configMaps: ConfigMapFiles;
  /** The objects that came from a manifest, by id. */
  readonly #applied = new Map<string, { kind: Kind; manifest: Resource }>();
  /** The Secrets that are files, by key, as we last saw them. */
  readonly #published = new Map<string, { version?: string; signature: string }>();
  readonly #unswept = new Map<string, number>();

  constructor(private readonly options: DirectoryOptions) {
    super(options.clock);
    this.state = new StateFiles(options.out);
    this.#files = new SecretFiles(options.out, options);
    this.#configMaps = new ConfigMapFiles(options.out, options);
  }

  /** Reads what an earlier run left. */
  load(): void {
    for (const kind of [...Object.values(kinds), ...Object.values(certManagerKinds)]) {
      for (const saved of this.state.all(kind)) {
        if (saved.version !== undefined) this.#loadPublished(saved);
        else this.#restore(kind, saved);
        if (kind === kinds.ConfigMap) this.#configMaps.mirror(saved.object.metadata, saved.object);
      }
    }
    for (const ref of this.#files.list()) if (!this.#published.has(keyOf(ref))) this.reread(keyOf(ref));
  }

  /** Events are already in the log, and a folder has no one else to read them. */
  override async create(kind: Kind, object: Resource): Promise<Resource> {
    return kind === eventKind ? object : super.create(kind, object);
  }

  /** The manifest that an object was last made from. */
  manifestOf(kind: Kind, ref: Ref): Resource | undefined {
    return this.#applied.get(idOf(kind, ref))?.manifest;
  }

  /** Like `kubectl apply`: only what changed in the manifest changes in the object. */
  apply(kind: Kind, manifest: Resource): void {
    const last = this.manifestOf(kind, manifest.metadata);
    if (isDeepStrictEqual(last, manifest)) return;
    const before = this.find(kind, manifest.metadata);
    // A manifest that loses its last annotation takes only its own away, and not the operator's.
    const trimmed = applyPatch(
      before,
      diff(last ?? {}, { ...manifest, metadata: { labels: {}, annotations: {}, ...manifest.metadata } }) ?? {},
    );
    const merged = applyPatch(trimmed, manifest) as Resource;
    const after = this.stamp(kind, before, isSecret(kind) ? merged : { ...merged, spec: manifest.spec });
    this.#persist({ kind, before, after }, manifest, this.#isPublished(kind, manifest.metadata));
    this.#applied.set(idOf(kind, manifest.metadata), { kind, manifest });
    this.announce({ kind, before, after });
  }

  /** Deletes what came from a manifest and is no longer declared. A Secret that the operator keeps is not the manifest's. */
  prune(declared: Set<string>): void {
    for (const [id, { kind, manifest }] of this.#applied) {
      const before = this.find(kind, manifest.metadata);
      if (declared.has(id)) continue;
      this.#applied.delete(id);
      try {
        if (before?.metadata.deletionTimestamp) this.#persist({ kind, before, after: before }, undefined, false);
        else if (before && !this.#isPublished(kind, before.metadata)) this.remove(kind, before);
      } catch (error) {
        this.#applied.set(id, { kind, manifest });
        throw error;
      }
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
      const manifest = this.manifestOf(kinds.Secret, ref);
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
    if (commit.after) this.#put(commit, commit.after);
    else if (commit.before) this.#erase(commit, commit.before);
  }

  #put(commit: Commit, { metadata: ref, type }: Resource): void {
    const { kind, before } = commit;
    const key = keyOf(ref);
    const publish = isSecret(kind) && type !== orderSecretType;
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

  #persist({ kind, before, after }: Commit, applied: Resource | undefined, publish: boolean): void {
    try {
      this.options.beforeWrite?.();
      const ref = (after ?? before)?.metadata;
      if (ref && kind === kinds.ConfigMap) this.#configMaps.mirror(ref, after);
      if (after && isSecret(kind) && publish) this.#publish(before, after, applied);
      else if (after) this.state.save(kind, { object: after, applied });
      else if (before) {
        const key = keyOf(before.metadata);
        if (this.#isPublished(kind, before.metadata)) {
          this.options.beforeChange?.(key);
          this.#files.remove(before.metadata);
          this.#published.delete(key);
        }
        this.state.remove(kind, before.metadata);
      }
    } catch (error) {
      throw error instanceof StoreError ? error : new StoreError('Unavailable', messageOf(error));
    }
  }

  #publish(before: Resource | undefined, after: Resource, applied: Resource | undefined): void {
    const key = keyOf(after.metadata);
    const last = this.#published.get(key);
    const saved = (object: Resource, version: string | undefined, manifest: Resource | undefined): Saved =>
      version === undefined
        ? { object, applied: manifest }
        : { object: { ...object, data: undefined }, version, applied: manifest };
    if (last && isDeepStrictEqual(dataOf(before), dataOf(after)))
      return this.state.save(kinds.Secret, saved(after, last.version ?? '', applied));
    const version = newVersion();
    const previous =
      before && saved(before, last && (last.version ?? ''), this.manifestOf(kinds.Secret, before.metadata));
    this.options.beforeChange?.(key);
    this.state.save(kinds.Secret, { ...saved(after, version, applied), previous });
    this.#files.write(after.metadata, version, dataOf(after), dataOf(before));
    this.#published.set(key, { version, signature: this.#signature(key) });
    this.#unswept.set(key, performance.now());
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
    this.#files.enforceAccess(ref, found.data);
    this.#published.set(key, { version: found.version, signature: this.#signature(key) });
    this.#restore(kinds.Secret, { ...saved, object: { ...saved.object, data: found.data } });
  }

  #restore(kind: Kind, { object, applied }: Saved): void {
    if (applied) this.#applied.set(idOf(kind, object.metadata), { kind, manifest: applied });
    this.announce({ kind, after: object });
  }
}
