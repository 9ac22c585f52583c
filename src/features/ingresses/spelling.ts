/** Annotations that look like ours, and that nothing reads. */
import { distance } from 'fastest-levenshtein';
import { annotations } from '../../api/annotations.ts';
import { certManager } from '../../api/cert-manager.ts';
import { group } from '../../api/kinds.ts';
import { didYouMean, suggest, type Problem } from '../../api/problems.ts';
import { table } from '../../compat/cert-manager/table.ts';
import type { Resource } from '../../runtime/store.ts';

const names = table
  .flatMap((row) => (row.on === 'Ingress' ? row.names : []))
  .flatMap((key) => (key.startsWith(`${certManager}/`) ? [key.slice(certManager.length + 1)] : []));
const prefixes = [group, certManager];
const mistakes: Partial<Record<string, string>> = {
  'certmanager.k8s.io': certManager,
  'perennial.io': group,
  'cert-manager.dev': certManager,
};

const meantBy = (prefix: string): string | undefined =>
  Object.hasOwn(mistakes, prefix) ? mistakes[prefix] : prefixes.find((one) => distance(prefix.toLowerCase(), one) <= 2);

export function misspeltOn({ metadata }: Resource): Problem[] {
  return Object.keys(metadata.annotations ?? {}).flatMap((annotation) => {
    const [, written = '', name = ''] = /^([^/]*)\/(.*)$/.exec(annotation) ?? [];
    const prefix = meantBy(written);
    if (!prefix || (prefix === written && names.includes(name)) || annotation === annotations.probes) return [];
    const near = names.includes(name) ? name : suggest(name, names);
    if (!near && prefix !== written) return [];
    const cure = didYouMean(near && `${prefix}/${near}`) ?? 'Remove it.';
    return {
      path: ['metadata', 'annotations', annotation],
      message: `is not an annotation that Perennial reads. ${cure}`,
    };
  });
}

/** Of one that names no issuer: the annotations under these prefixes that were surely meant to. */
export const misspeltIssuer = (ingress: Resource, served: string[]): Problem[] =>
  misspeltOn(ingress).filter(
    ({ path, message }) =>
      served.includes(String(path[2]).split('/')[0] ?? '') && /\/(cluster-)?issuer"\?$/.test(message),
  );
