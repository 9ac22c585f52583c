/** Perennial's own state, under `OUT/.perennial/`. This is a stored format: add to it, and change no meaning. */
import { randomUUID } from 'node:crypto';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { isFields } from '../../runtime/merge-patch.ts';
import type { Fields, Kind, Ref, Resource } from '../../runtime/store.ts';
import { namesIn, readJsonFile, replaceJson } from './files.ts';

export interface Saved {
  /** A published Secret is saved without its data, which is in its files. */
  object: Resource;
  /** The manifest as it was last applied, if the object came from one. */
  applied?: Resource;
  /** For a Secret: a hash of the last usable key that a manifest brought, or empty. It outlasts that manifest. */
  declaredKey?: string;
  /** The version of the Secret's files that `object` describes. */
  version?: string;
  /** This is saved before the files are switched. If they never were, this is the one that is true. */
  previous?: Saved;
}

/** A patch that a command left for the operator, which alone writes the state. */
export interface Request {
  kind: Kind;
  ref: Ref;
  patch: Fields;
}

/**
 * Lists of text: the errors in the manifests, the Secrets that --on-change has yet to hear of, how that last failed, and
 * since when an operator has been meant to stay, as one without --once is.
 */
type List = 'errors' | 'changed' | 'on-change' | 'resident';

const visible = (directory: string): string[] => namesIn(directory).filter((name) => !name.startsWith('.'));

export class StateFiles {
  readonly root: string;

  constructor(out: string) {
    this.root = join(out, '.perennial');
  }

  get exists(): boolean {
    return existsSync(this.root);
  }

  /** A file that does not read is skipped: the manifests and the certificates are enough to make it again. */
  all(kind: Kind): Saved[] {
    const directory = this.#kindDirectory(kind);
    return visible(directory).flatMap((namespace) =>
      visible(join(directory, namespace)).flatMap((name) => this.read(kind, { name, namespace }) ?? []),
    );
  }

  read(kind: Kind, ref: Ref): Saved | undefined {
    const saved = readJsonFile(this.#file(kind, ref));
    return isFields(saved) && isFields(saved.object) && isFields(saved.object.metadata)
      ? (saved as unknown as Saved)
      : undefined;
  }

  save(kind: Kind, saved: Saved): void {
    replaceJson(this.#file(kind, saved.object.metadata), saved);
  }

  remove(kind: Kind, ref: Ref): void {
    rmSync(this.#file(kind, ref), { force: true });
  }

  readList(name: List): string[] {
    const list = readJsonFile(join(this.root, name));
    return Array.isArray(list) ? list.map(String) : [];
  }

  saveList(name: List, list: string[]): void {
    if (list.length > 0) replaceJson(join(this.root, name), list);
    else rmSync(join(this.root, name), { force: true });
  }

  get hasRequests(): boolean {
    return visible(join(this.root, 'requests')).length > 0;
  }

  leaveRequest(request: Request): void {
    replaceJson(join(this.root, 'requests', `${Date.now()}-${randomUUID()}`), request);
  }

  /** A request is removed only once `handle` has returned, and applying one twice changes nothing. */
  takeRequests(handle: (request: Request) => void): void {
    const directory = join(this.root, 'requests');
    for (const name of visible(directory)) {
      const request = readJsonFile(join(directory, name));
      if (isFields(request)) handle(request as unknown as Request);
      rmSync(join(directory, name), { force: true });
    }
  }

  #kindDirectory({ apiVersion, plural }: Kind): string {
    return join(
      this.root,
      'objects',
      apiVersion.includes('/') ? `${plural}.${apiVersion.replace(/\/.*/, '')}` : plural,
    );
  }

  /** There is no extension, because a name may take 253 of the 255 bytes that a file name has. */
  #file(kind: Kind, { namespace = '_', name }: Ref): string {
    return join(this.#kindDirectory(kind), namespace, name);
  }
}
