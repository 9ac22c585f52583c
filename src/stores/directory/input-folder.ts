/** The manifests in a folder, read as `kubectl apply -R` would. Only a file that has changed is read again. */
import { readdirSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../runtime/log.ts';
import { keyOf } from '../../runtime/store.ts';
import { idOf } from '../memory/memory-store.ts';
import { ifPresent, signatureOf } from './files.ts';
import { borrowedKinds, readManifest, type Declared, type Manifest, type Reading } from './manifests.ts';

export interface Listing {
  /** From each file to its signature. */
  files: Map<string, string>;
  errors: string[];
}

export class InputFolder {
  readonly #read = new Map<string, { signature: string; manifest: Manifest }>();

  constructor(
    private readonly path: string,
    /** The output folder, which may lie inside. */
    private readonly except: string,
    private readonly reading: Reading,
  ) {}

  list(): Listing {
    const listing: Listing = { files: new Map(), errors: [] };
    const seen = new Set<string | undefined>();
    const except = ifPresent(() => realpathSync.native(this.except));
    const visit = (path: string, named: boolean): void => {
      try {
        const desired = named || /\.(ya?ml|json)$/i.test(path);
        const stats = statSync(path, { throwIfNoEntry: desired });
        if (!stats?.isDirectory() && !(desired && stats?.isFile())) return;
        const real = realpathSync.native(path);
        if (seen.has(real) || (real === except && !named)) return;
        seen.add(real);
        if (stats.isFile()) listing.files.set(path, signatureOf(path));
        // Hidden names are editors' files, .git, and the "..data" that a ConfigMap's links lead through.
        else for (const name of readdirSync(path).sort()) if (!name.startsWith('.')) visit(join(path, name), false);
      } catch (error) {
        listing.errors.push(`${path}: Cannot be read: ${messageOf(error)}.`);
      }
    };
    visit(this.path, true);
    return listing;
  }

  /** Reads the files that have changed, one at each step, for a caller that has other work to do in between. */
  *readAhead({ files }: Listing): Generator<void> {
    for (const file of this.#read.keys()) if (!files.has(file)) this.#read.delete(file);
    for (const [file, signature] of files) {
      if (this.#read.get(file)?.signature === signature) continue;
      this.#read.set(file, { signature, manifest: readManifest(file, this.reading) });
      yield;
    }
  }

  read(listing: Listing): Manifest {
    Array.from(this.readAhead(listing));
    const manifests = [...listing.files.keys()].flatMap((file) => this.#read.get(file)?.manifest ?? []);
    const errors = [...listing.errors, ...manifests.flatMap((manifest) => manifest.errors)];
    const declared = new Map<string, Declared>();
    for (const entry of manifests.flatMap((manifest) => manifest.declared)) {
      const id = idOf(entry.kind, entry.object.metadata);
      const first = declared.get(id);
      if (!first) declared.set(id, entry);
      else if (!isDeepStrictEqual(first.object, entry.object) && !borrowedKinds.includes(entry.kind)) {
        errors.push(
          `${entry.place}: ${entry.kind.kind} ${keyOf(entry.object.metadata)}: metadata.name is already declared at ${first.place}. Remove one, or rename it.`,
        );
        // Neither is sure to be the one that is meant, so what is running stays.
        declared.set(id, { ...first, valid: false });
      }
    }
    const [notices, skipped] = [manifests.flatMap((one) => one.notices), manifests.flatMap((one) => one.skipped)];
    return { declared: [...declared.values()], errors, notices, skipped };
  }
}
