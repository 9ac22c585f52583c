/** For the commands that read manifests and run no operator. */
import { existsSync } from 'node:fs';
import { certManagerKinds } from '../api/cert-manager.ts';
import { trustBundleKind } from '../api/trust-manager.ts';
import { validate } from '../features/validate.ts';
import type { Kind } from '../runtime/store.ts';
import { InputFolder, type Listing } from '../stores/directory/input-folder.ts';
import { standardInput, type Manifest } from '../stores/directory/manifests.ts';

export function listPaths(paths: string[]): Listing {
  const listings = paths.map((path): Listing => {
    if (path === standardInput) return { files: new Map([[path, '']]), errors: [] };
    if (!existsSync(path)) throw new Error(`${path} does not exist. Pass a manifest, a folder of them, or "-".`);
    return new InputFolder(path, '', { validate }).list();
  });
  return {
    files: new Map(listings.flatMap(({ files }) => [...files])),
    errors: listings.flatMap(({ errors }) => errors),
  };
}

export const readPaths = (paths: string[], keepLines = false, foreign?: Kind[]): Manifest =>
  new InputFolder('', '', {
    validate,
    served: [...Object.values(certManagerKinds), trustBundleKind],
    keepLines,
    foreign,
  }).read(listPaths(paths));
