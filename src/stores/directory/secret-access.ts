/** Settles the owner and the mode of each Secret's files. When in doubt, a key goes to nobody who does not have it. */
import { isDeepStrictEqual } from 'node:util';
import { managedLabel } from '../../api/annotations.ts';
import { describeProblems } from '../../api/problems.ts';
import { keyOf, StoreError, type Resource } from '../../runtime/store.ts';
import { accessNotesOf, ownerAnnotation, readAccess, type FileAccess } from './access.ts';
import { thisProcess } from './accounts.ts';
import type { Permissions, SecretFiles } from './secret-files.ts';
import type { SecretRules } from './secret-rules.ts';

export class SecretAccess {
  readonly #warned = new Set<string>();

  constructor(
    private readonly files: SecretFiles,
    private readonly options: FileAccess & { rules: SecretRules },
    private readonly warn: (message: string) => void,
  ) {}

  /** `published` is the Secret as its files have it now, if it has any. */
  of(secret: Resource, published: Resource | undefined): Permissions {
    const { metadata } = secret;
    const notes = accessNotesOf(secret);
    const { access, problems } = readAccess(notes, ['metadata', 'annotations']);
    // An owner who can no longer be looked up must not stop the renewals.
    if (problems.length > 0 && published && isDeepStrictEqual(notes, accessNotesOf(published)))
      return this.files.permissionsOf(metadata);
    if (problems.length > 0)
      throw new StoreError('Refused', `Secret ${keyOf(metadata)}: ${describeProblems(problems)}`);
    const { keyMode = this.options.keyMode, owner } = access;
    if (owner) return { keyMode, owner, directoryOwner: thisProcess() };
    // Its annotations were lost with the state, and come back when it is adopted.
    if (published && !metadata.labels?.[managedLabel]) return this.files.permissionsOf(metadata);
    if (this.options.owner) this.#warnOfCA(secret);
    const usual = this.options.owner ?? (ownerAnnotation in accessNotesOf(published) ? thisProcess() : undefined);
    return { keyMode, owner: usual, directoryOwner: usual };
  }

  #warnOfCA(secret: Resource): void {
    const key = keyOf(secret.metadata);
    if (this.#warned.has(key) || !this.options.rules.holdsCA(secret)) return;
    this.#warned.add(key);
    this.warn(
      `--owner hands out the key of the CA in Secret ${key}. To keep it back, set ${ownerAnnotation}: "${thisProcess().uid}" in its Certificate's secretTemplate.annotations.`,
    );
  }
}
