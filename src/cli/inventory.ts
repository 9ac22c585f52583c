/** Reads what `migrate` judges. What cannot be read is named, and keeps nothing else from being judged. */
import { annotations } from '../api/annotations.ts';
import { certManager, certManagerKinds } from '../api/cert-manager.ts';
import type { CertificateSpec } from '../api/certificate.ts';
import type { IssuerSpec } from '../api/issuer.ts';
import { keystoreFormats } from '../api/keystores.ts';
import { group, kinds } from '../api/kinds.ts';
import { describeProblem } from '../api/problems.ts';
import { trustBundleKind, trustLabel, trustManager } from '../api/trust-manager.ts';
import { unknownKeys } from '../compat/cert-manager/differences.ts';
import { readBundle } from '../compat/trust-manager/translate.ts';
import { targetKinds, targetTypes } from '../core/secret/targets.ts';
import { matches } from '../features/bundles/plan.ts';
import { hostsOf } from '../features/ingresses/hosts.ts';
import { ingressKinds, spellingOf } from '../features/ingresses/plan.ts';
import { injectables } from '../features/injection/injectables.ts';
import { sourceOf } from '../features/injection/sources.ts';
import { trustSettingsIn } from '../reports/migration.ts';
import type { Stage } from '../reports/rehearsal.ts';
import { messageOf } from '../runtime/log.ts';
import { groupOf, type ApiObject } from '../runtime/refs.ts';
import { keyOf, refOf, unlessGone, type Kind, type Resource } from '../runtime/store.ts';
import { objectsIn } from '../stores/directory/documents.ts';
import { misspeltVersion, readLimited } from '../stores/directory/manifests.ts';
import { listPaths } from './manifests.ts';
import type { Target } from './target.ts';

export interface Found {
  objects: Resource[];
  unread: string[];
  /** Only the flags of cert-manager itself are not known. */
  noFlags?: string;
  signers?: Stage['signers'];
}

export function fromFiles(paths: string[]): Found {
  const { files, errors } = listPaths(paths);
  const unread = [...errors];
  const objects = [...files.keys()].flatMap((file) => {
    try {
      return objectsIn(file, readLimited(file), (fault) => unread.push(fault));
    } catch (error) {
      unread.push(`${file}: ${messageOf(error)}`);
      return [];
    }
  });
  for (const object of objects) {
    const [apiVersion, kind] = [String(object.apiVersion), String(object.kind)];
    const slip = misspeltVersion(apiVersion, kind, [...Object.values(certManagerKinds), trustBundleKind]);
    // Another version of their groups is refused among the findings.
    if (slip && ![certManager, trustManager].includes(groupOf({ apiVersion })))
      unread.push(`${kind} ${object.metadata.name}: ${describeProblem(slip)}`);
  }
  if (objects.length + unread.length === 0)
    unread.push(
      `There is no Kubernetes object in ${paths.join(', ')}. Check the path, or the command that renders it.`,
    );
  return { objects, unread };
}

/** The keys of the Secrets that a takeover reads or writes for an object. Credentials are not among them. */
function secretsOf(object: ApiObject, home: string): string[] {
  const { namespace = home } = object.metadata;
  const { secretName, ca, keystores } = (object.spec ?? {}) as Partial<CertificateSpec & IssuerSpec>;
  const passwords = keystoreFormats.map((format) => keystores?.[format]?.passwordSecretRef?.name);
  const asks = ingressKinds.some(({ kind }) => kind === object.kind);
  const names = [secretName, ca?.secretName, ...passwords, ...(asks ? hostsOf(object).named : [])];
  const source = sourceOf(object, true);
  return [
    ...names.flatMap((name) => (name ? [keyOf({ namespace, name })] : [])),
    ...(source?.type === 'Secret' ? [source.key] : []),
  ];
}

function signersOf({ metadata: { name }, spec }: Resource): [string, string] {
  const { group: its = '', names } = (spec ?? {}) as { group?: string; names?: { kind: string } };
  return [`${names?.kind ?? ''}.${its}`, `${name}/*`];
}

/** The namespaces, and the sources and targets of trust-manager's Bundles. */
async function aroundBundles(target: Target, bundles: ApiObject[], home: string): Promise<ApiObject[]> {
  const namespaces = await target.list(kinds.Namespace, undefined);
  const found = new Map<string, ApiObject | undefined>();
  for (const type of targetTypes) {
    const kind = targetKinds[type];
    const sources = bundles.flatMap(
      (bundle) => readBundle(bundle).value?.sources.flatMap((one) => one[type] ?? []) ?? [],
    );
    const all = sources.some(({ selector }) => selector) ? await target.list(kind, home) : [];
    const selected = all.filter(({ metadata }) =>
      sources.some(({ selector }) => selector && matches(selector, metadata.labels)),
    );
    const written = await target.list(kind, undefined, { key: trustLabel, present: true });
    const refs = [
      ...sources.flatMap(({ name }) => (name ? [{ namespace: home, name }] : [])),
      ...[...selected, ...written].map(({ metadata }) => metadata),
    ];
    for (const ref of refs) found.set(`${type} ${keyOf(ref)}`, await target.get(kind, ref));
  }
  return [...namespaces, ...[...found.values()].filter((object) => object !== undefined)];
}

/** It only reads. `whole` adds what a takeover touches besides Certificates, issuers and their Secrets. */
export async function fromCluster(
  target: Target,
  namespace: string | undefined,
  home: string,
  whole: boolean,
  trustNamespace?: string,
): Promise<Found> {
  const found: Found = { objects: [], unread: [] };
  const isAbsent = (name: string): Promise<boolean> =>
    target.get(kinds.Namespace, { name }).then(
      (one) => !one,
      () => false,
    );
  if (namespace && (await isAbsent(namespace)))
    found.unread.push(`The namespace ${namespace} does not exist. Correct -n.`);
  const list = async (kind: Kind): Promise<ApiObject[]> => (await target.list(kind, namespace).catch(unlessGone)) ?? [];
  const tryToList = (kind: Kind): Promise<ApiObject[]> =>
    list(kind).catch((error: unknown) => {
      found.unread.push(`${kind.plural}: ${messageOf(error)}`);
      return [];
    });
  const declared = ({
    ClusterIssuer,
    Issuer,
    Certificate,
  }: Record<'ClusterIssuer' | 'Issuer' | 'Certificate', Kind>): Kind[] => [ClusterIssuer, Issuer, Certificate];
  const objects = (await Promise.all(declared(certManagerKinds).map(list))).flat();
  const bundles = namespace ? [] : await tryToList(trustBundleKind);
  objects.push(...bundles);
  if (whole) {
    for (const kind of [...declared(kinds), kinds.KeyProvider, certManagerKinds.CertificateRequest])
      objects.push(...(await tryToList(kind)));
    for (const kind of ingressKinds)
      objects.push(
        ...(await tryToList(kind)).filter(
          (one) => spellingOf(one) === certManager || (kind.kind !== 'Ingress' && spellingOf(one) !== group),
        ),
      );
    for (const { kind } of injectables) {
      const matters = (one: ApiObject): boolean => {
        const source = sourceOf(one, true);
        const isInjected =
          source && source.annotation !== annotations.inject && (!namespace || source.key.startsWith(`${namespace}/`));
        return (
          isInjected ||
          one.metadata.name.endsWith(`.${certManager}`) ||
          /"(webhook|trust)\.cert-manager\.io"/.test(JSON.stringify(one.webhooks ?? '')) ||
          unknownKeys(one.metadata).length > 0
        );
      };
      const all = await tryToList(kind);
      objects.push(...all.filter(matters));
      if (kind.kind === 'CustomResourceDefinition') found.signers = new Map(all.map(signersOf));
    }
  }
  const deployments = { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments', namespaced: true };
  for (const value of [...(whole ? ['cert-manager', 'cainjector'] : []), ...(bundles[0] ? ['trust-manager'] : [])]) {
    const label = { key: 'app.kubernetes.io/name', present: true, value };
    objects.push(
      ...((await target
        .list(deployments, undefined, label)
        .catch((error: unknown) => void (found.noFlags = messageOf(error)))) ?? []),
    );
  }
  for (const key of new Set(objects.flatMap((object) => secretsOf(object, home)))) {
    const secret = await target.get(kinds.Secret, refOf(key));
    if (secret) objects.push(secret);
  }
  if (whole && bundles[0])
    await aroundBundles(target, bundles, trustSettingsIn(objects, trustNamespace).namespace).then(
      (more) =>
        objects.push(...more.filter((one) => !objects.some(({ metadata }) => metadata.uid === one.metadata.uid))),
      (error: unknown) => found.unread.push(`The sources and targets of Bundles: ${messageOf(error)}`),
    );

  return { ...found, objects };
}
