/** What changes when a Certificate is reissued, as far as it can be read. */
import { type BundleSource } from '../api/bundle.ts';
import { certManagerKinds } from '../api/cert-manager.ts';
import { kinds } from '../api/kinds.ts';
import { trustBundleKind, trustManagerHome } from '../api/trust-manager.ts';
import { asOurs } from '../compat/cert-manager/translate.ts';
import { isTrustBundle, readBundle } from '../compat/trust-manager/translate.ts';
import {
  caSecretKeyOf,
  homeOf,
  issuerRefOf,
  issuerRefsOf,
  secretKeyOf,
  specOf,
  withGroup,
  type Certificate,
  type Homes,
} from '../core/references.ts';
import { matches } from '../features/bundles/plan.ts';
import { optsIn, usedBy, workloadKinds } from '../features/restarts/workload.ts';
import { describeRef, refId, refTo, type ApiObject } from '../runtime/refs.ts';
import { failedWith, keyOf, refOf, type Kind } from '../runtime/store.ts';
import type { Reader } from './reader.ts';

export interface Affected {
  /** From the Certificate downward. */
  objects: string[];
  /** The kinds that could not be listed in every namespace. */
  unread: string[];
}

export interface Reach {
  homes: Homes;
  /** Under an issuer, a new CA leaves the roots as they are. */
  changesRoots: boolean;
  /** Its own issuer's CRL changes too. */
  revokes: boolean;
}

function grouped<T>(objects: T[], keyOfOne: (object: T) => string | undefined): (key: string) => T[] {
  const groups = new Map<string | undefined, T[]>();
  for (const object of objects) if (!groups.get(keyOfOne(object))?.push(object)) groups.set(keyOfOne(object), [object]);
  return (key) => groups.get(key) ?? [];
}

interface Reached extends Affected {
  /** The keys of the Secrets that change, and the names of the Bundles. */
  secrets: Set<string>;
  bundles: string[];
}

/** In every namespace, or failing that in one. */
const lister =
  (reader: Reader, namespace: string | undefined, unread: Set<string>) =>
  (kind: Kind): Promise<ApiObject[]> =>
    reader.list(kind, undefined).catch((error: unknown) => {
      if (failedWith(error, 'NotFound')) return [];
      unread.add(`${kind.kind}s`);
      return kind.namespaced ? reader.list(kind, namespace).catch(() => []) : [];
    });

/** Those that opted in to restarts, and use a file that gets the next root. */
export async function workloadsBelow(reader: Reader, root: Certificate, homes: Homes): Promise<Affected> {
  const unread = new Set<string>();
  const workloads = (await Promise.all(workloadKinds.map(lister(reader, root.metadata.namespace, unread))))
    .flat()
    .filter(optsIn);
  const reached =
    workloads.length > 0 && (await affectedBy(reader, root, { homes, changesRoots: true, revokes: false }));
  const isBelow = (workload: ApiObject): boolean =>
    usedBy(workload).some((use) => {
      const [kind, name = ''] = use.split('/');
      const key = keyOf({ namespace: workload.metadata.namespace, name });
      return reached && (reached.bundles.includes(name) || (kind === 'Secret' && reached.secrets.has(key)));
    });
  return {
    objects: workloads.filter(isBelow).map((workload) => describeRef(refTo(workload))),
    unread: [...unread].sort(),
  };
}

export async function affectedBy(reader: Reader, top: Certificate, reach: Reach): Promise<Reached> {
  const { homes, changesRoots, revokes } = reach;
  const unread = new Set<string>();
  const listOne = lister(reader, top.metadata.namespace, unread);
  const list = async (...all: Kind[]): Promise<ApiObject[]> => (await Promise.all(all.map(listOne))).flat().map(asOurs);
  const [certificates, issuers, bundles] = await Promise.all([
    top.spec?.isCA ? list(kinds.Certificate, certManagerKinds.Certificate) : [],
    list(kinds.Issuer, kinds.ClusterIssuer, certManagerKinds.Issuer, certManagerKinds.ClusterIssuer),
    list(kinds.Bundle, trustBundleKind),
  ]);
  const signingWith = grouped(issuers, (issuer) => caSecretKeyOf(issuer, homes));
  const signedBy = grouped<Certificate>(certificates, (one: Certificate) => refId(issuerRefOf(one)));

  const objects: string[] = [];
  const [secrets, signers] = [new Set<string>(), new Set<string>()];
  const noteIssuer = (issuer: ApiObject): void => {
    const name = specOf(issuer)?.trustSecretName;
    const trust = name && keyOf({ namespace: homeOf(issuer, homes), name });
    objects.push(withGroup(refTo(issuer)) + (trust ? `, with the trust Secret ${trust}` : ''));
    if (trust && changesRoots) secrets.add(trust);
  };
  if (revokes) issuers.filter((issuer) => refId(refTo(issuer)) === refId(issuerRefOf(top))).forEach(noteIssuer);
  // A map visits the entries that are added while it is walked, and each key once.
  const below = new Map([[refId(refTo(top)), top]]);
  for (const certificate of below.values()) {
    objects.push(`${withGroup(refTo(certificate))}, with Secret ${secretKeyOf(certificate)}`);
    secrets.add(secretKeyOf(certificate));
    for (const issuer of signingWith(secretKeyOf(certificate))) {
      if (signers.has(refId(refTo(issuer)))) continue;
      signers.add(refId(refTo(issuer)));
      noteIssuer(issuer);
      for (const signed of signedBy(refId(refTo(issuer)))) below.set(refId(refTo(signed)), signed);
    }
  }

  const sources = (bundle: ApiObject): BundleSource[] => readBundle(bundle).value?.sources ?? [];
  const sourcesIn = (bundle: ApiObject): string =>
    isTrustBundle(bundle) ? trustManagerHome : homes.clusterResourceNamespace;
  const atHome = [...secrets]
    .map(refOf)
    .filter(({ namespace }) => bundles.some((bundle) => sourcesIn(bundle) === namespace));
  const selects = bundles.flatMap(sources).some(({ secret }) => secret?.selector);
  const labels = await Promise.all(
    (selects ? atHome : []).map((ref) => reader.get(kinds.Secret, ref).catch(() => void unread.add('Secrets'))),
  );
  const reads = ({ issuerRef, secret }: BundleSource, home: string): boolean => {
    if (secret?.selector)
      return labels.some(
        (found) => found?.metadata.namespace === home && matches(secret.selector, found.metadata.labels),
      );
    if (secret) return atHome.some(({ name, namespace }) => name === secret.name && namespace === home);
    const ref =
      issuerRef &&
      issuerRefsOf(issuerRef, homes).find((one) => issuers.some((issuer) => refId(refTo(issuer)) === refId(one)));
    return changesRoots && ref !== undefined && signers.has(refId(ref));
  };
  const bundled = bundles
    .filter((bundle) => sources(bundle).some((source) => reads(source, sourcesIn(bundle))))
    .map(refTo);
  return {
    objects: [...objects, ...bundled.map(withGroup)],
    unread: [...unread].sort(),
    secrets,
    bundles: bundled.map(({ name }) => name),
  };
}
