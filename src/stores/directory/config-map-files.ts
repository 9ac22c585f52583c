/** The ConfigMaps that the operator writes, as `OUT/_configmaps/NAMESPACE/NAME/KEY`. The state is their truth. */
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { managedLabel } from '../../api/annotations.ts';
import { keyOf, type Ref, type Resource } from '../../runtime/store.ts';
import type { FileAccess } from './access.ts';
import { newVersion, SecretFiles, type Data } from './secret-files.ts';

/** No namespace can have this name, and a Bundle may write a ConfigMap and a Secret of one name. */
const folder = '_configmaps';

export class ConfigMapFiles {
  readonly #files: SecretFiles;

  constructor(
    out: string,
    private readonly options: FileAccess & { beforeChange?: (key: string) => void },
  ) {
    this.#files = new SecretFiles(join(out, folder), options.owner);
  }

  /** Makes the files say what the object does. Without one of ours, there are none. */
  mirror(ref: Ref, object: Resource | undefined): void {
    const found = this.#files.read(ref)?.data;
    const texts = Object.entries(object?.data ?? {}).map(
      ([key, text = '']) => [key, Buffer.from(text).toString('base64')] as const,
    );
    const data = object?.metadata.labels?.[managedLabel]
      ? { ...Object.fromEntries(texts), ...(object.binaryData as Data) }
      : undefined;
    if (isDeepStrictEqual(found, data)) return;
    this.options.beforeChange?.(`${folder}/${keyOf(ref)}`);
    // The version before this one stays until the next, for a reader that is just following the link.
    this.#files.sweep(ref);
    const { owner } = this.options;
    if (data) this.#files.write(ref, newVersion(), data, found ?? {}, { owner, directoryOwner: owner, keyMode: 0o644 });
    else this.#files.remove(ref);
  }
}
