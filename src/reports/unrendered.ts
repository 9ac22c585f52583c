/** In a GitOps repository, a file is often only what an object is made from. */
import { kinds } from '../api/kinds.ts';
import { describeProblems, type Problem } from '../api/problems.ts';
import { firstFew } from '../api/words.ts';
import { differencesOf } from '../compat/cert-manager/differences.ts';
import type { Fields, Resource } from '../runtime/store.ts';

/** As Flux, envsubst, Kustomize, Helm and Argo CD's plugins write them. */
const placeholder = /\$\{[^}]+\}|\$\(\w+\)|\{\{.+?\}\}|<[\w:/#-]+>/;

function placeholderAt(object: Resource, { path }: Problem): string | undefined {
  const value = path.reduce<unknown>((inner, step) => (inner as Fields | undefined)?.[String(step)], object);
  return typeof value === 'string' ? placeholder.exec(value)?.[0] : undefined;
}

/** Nothing, unless being a template or a patch explains some of its problems. */
export function judgeUnrendered(
  object: Resource,
  problems: Problem[],
): { support: 'served' | 'not served'; remarks: string[] } | undefined {
  const cure = 'For the whole answer, pipe what your tool renders into "perennial migrate --check -".';
  const { secretName, issuerRef } = (object.spec ?? {}) as Fields;
  if (object.kind === kinds.Certificate.kind && !secretName && !issuerRef)
    return {
      support: 'not served',
      remarks: [`It has no spec.secretName or spec.issuerRef, and may be a patch. ${cure}`],
    };
  const found = problems.flatMap((problem) => placeholderAt(object, problem) ?? []);
  const others = problems.filter((problem) => !placeholderAt(object, problem));
  if (found.length === 0) return undefined;
  if (others.length > 0) return { support: 'not served', remarks: [describeProblems(others)] };
  const remark = `It is a template, and was judged without what ${firstFew([...new Set(found)])} will be. ${cure}`;
  return { support: 'served', remarks: [remark, ...differencesOf(object, true)] };
}
