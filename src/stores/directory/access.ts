/** Who may read a Secret's files: what its annotations say, or else the flags. */
import { kinds } from '../../api/kinds.ts';
import { didYouMean, suggest, type Path, type Problem } from '../../api/problems.ts';
import { isFields } from '../../runtime/merge-patch.ts';
import type { Kind, Resource } from '../../runtime/store.ts';
import { findOwner, ownerCure, ownerPattern } from './accounts.ts';
import type { Owner } from './files.ts';

export interface FileAccess {
  keyMode?: number;
  owner?: Owner;
}

export interface AccessProblem extends Problem {
  /** It is well written, and may be right on another machine. */
  unknown?: boolean;
}

const prefix = 'files.perennial.dev/';
export const [ownerAnnotation, keyModeAnnotation] = [`${prefix}owner`, `${prefix}key-mode`] as const;

export const modeCure = 'Write an octal mode that its owner can read, as in "0640".';
export const parseMode = (text: string): number | undefined =>
  /^0?[4-7][0-7]{2}$/.test(text) ? parseInt(text, 8) : undefined;

const accessNotes = (notes: object = {}): [string, unknown][] =>
  Object.entries(notes).filter(([name]) => name.startsWith(prefix));

export const accessNotesOf = (secret: Resource | undefined): Record<string, unknown> =>
  Object.fromEntries(accessNotes(secret?.metadata.annotations));

/** A typo is a problem too, or the key would go to --owner. */
export function readAccess(notes: object | undefined, at: Path): { access: FileAccess; problems: AccessProblem[] } {
  const access: FileAccess = {};
  const problems: AccessProblem[] = [];
  for (const [name, value] of accessNotes(notes)) {
    const text = String(value);
    const complain = (message: string, unknown?: boolean): unknown =>
      problems.push({ path: [...at, name], value, message, unknown });
    if (name === keyModeAnnotation) {
      access.keyMode = parseMode(text);
      if (!access.keyMode) complain(`is not a mode. ${modeCure}`);
    } else if (name !== ownerAnnotation) {
      const near = suggest(name, [ownerAnnotation, keyModeAnnotation]);
      complain(`is not a known annotation. ${didYouMean(near) ?? `Use ${ownerAnnotation} or ${keyModeAnnotation}.`}`);
    } else if (ownerPattern.test(text)) {
      const owner = findOwner(text);
      if (typeof owner === 'string') complain(owner, true);
      else access.owner = owner;
    } else complain(`is not an owner. ${ownerCure}`);
  }
  return { access, problems };
}

/** In every template of a spec, however deep: a Certificate's, a tree's or a Bundle's. */
function inTemplates(value: unknown, at: Path): AccessProblem[] {
  if (at.length > 5) return [];
  if (Array.isArray(value)) return value.flatMap((item, index) => inTemplates(item, [...at, index]));
  return Object.entries(isFields(value) ? value : {}).flatMap(([field, inner]) =>
    field === 'annotations' && isFields(inner)
      ? readAccess(inner, [...at, field]).problems
      : inTemplates(inner, [...at, field]),
  );
}

export function accessProblems({ kind }: Kind, { metadata, spec }: Resource): AccessProblem[] {
  const at = ['metadata', 'annotations'];
  if (kind === kinds.Secret.kind) return readAccess(metadata.annotations, at).problems;
  const makesSecrets = kind === kinds.Certificate.kind || kind === kinds.CertificateTree.kind;
  const misplaced = accessNotes(makesSecrets ? metadata.annotations : {}).map(([name]) => ({
    path: [...at, name],
    message: 'is for a Secret. Move it to secretTemplate.annotations.',
  }));
  return [...misplaced, ...inTemplates(spec, ['spec'])];
}
