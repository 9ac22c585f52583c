/** Which roots would come and go in the targets of trust-manager's Bundles. */
import type { BundleSpec } from '../api/bundle.ts';
import { iso } from '../api/time.ts';
import { counted, firstFew } from '../api/words.ts';
import { holderIn } from '../core/secret/claim.ts';
import { placedOn, valueIn } from '../core/secret/targets.ts';
import { describeCert, includesCert, readCerts, type Cert } from '../pki/cert.ts';
import type { Resource } from '../runtime/store.ts';
import type { Commit } from '../stores/memory/memory-store.ts';

export interface RootChanges {
  lines: string[];
  /** The lists of public roots do not account for it. */
  unexplained: boolean;
}

export function rootChanges(commits: Commit[], bundles: Resource[]): RootChanges[] {
  const alike = new Map<string, { bundle: string; roots: string[]; places: Set<string> }>();
  for (const { kind, before, after } of commits) {
    const { pem } = placedOn(after);
    if (!before || !after || !pem) continue;
    const [was = [], is = []] = [before, after].map((one): Cert[] =>
      readCerts(valueIn(kind.kind === 'Secret' ? 'secret' : 'configMap', one, pem)?.toString() ?? '').flatMap(
        (cert) => cert ?? [],
      ),
    );
    const only = (verb: string, some: Cert[], others: Cert[]): string[] =>
      some
        .filter((cert) => !includesCert(others, cert))
        .map(
          (cert) =>
            `  ${verb} ${describeCert(cert)}, until ${iso(cert.notAfter)} (SHA-256 ${cert.fingerprint.slice(0, 16)})`,
        );
    const [bundle, roots] = [holderIn(after)?.name ?? '', [...only('goes: ', was, is), ...only('comes:', is, was)]];
    const id = [bundle, ...roots].join();
    const entry = alike.get(id) ?? { bundle, roots, places: new Set() };
    if (roots.length > 0)
      alike
        .set(id, entry)
        .get(id)
        ?.places.add(after.metadata.namespace ?? '');
  }
  return [...alike.values()].map(({ bundle, roots, places }) => {
    const { sources } = bundles.find(({ metadata }) => metadata.name === bundle)?.spec as BundleSpec;
    const isPublic = sources.some(({ useDefaultCAs }) => useDefaultCAs);
    const why = isPublic
      ? "Its useDefaultCAs would be Node's list, as this command has it. To keep a root, add it as a source."
      : 'Its targets differ from its sources. Let trust-manager bring them up to date first.';
    const where = `${counted(places.size, 'namespace')} (${firstFew([...places].sort())})`;
    return { lines: [`Bundle ${bundle}, in ${where}: ${why}`, ...roots], unexplained: !isPublic };
  });
}
