/** Reads what `migrate` judges. What cannot be read is named, and keeps nothing else from being judged. */
import { annotations } from '../api/annotations.ts';
import { certManager, certManagerKinds } from '../api/cert-manager.ts';
import type { CertificateSpec } from '../api/certificate.ts';
import type { IssuerSpec } from '../api/issuer.ts';
import { keystoreFormats } from '../api/keystores.ts';
import { group, kinds } from '../api/kinds.ts';
import { unknownKeys } from '../compat/cert-manager/differences.ts';
import { hostsOf } from '../features/ingresses/hosts.ts';
import { ingressKinds, spellingOf } from '../features/ingresses/plan.ts';
import { injectables } from '../features/injection/injectables.ts';
import { sourceOf } from '../features/injection/sources.ts';
import { messageOf } from '../runtime/log.ts';
import type { ApiObject } from '../runtime/refs.ts';
import { keyOf, refOf, unlessGone, type Kind, type Resource } from '../runtime/store.ts';
import { objectsIn } from '../stores/directory/documents.ts';
import { readLimited } from '../stores/directory/manifests.ts';
import { listPaths } from './manifests.ts';
import type { Target } from './target.ts';

export interface Found {
  objects: Resource[];
  unread: string[];
  /** Only the flags of cert-manager itself are not known. */
  noFlags?: string;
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

/** It only reads. `whole` adds what a takeover touches besides Certificates, issuers and their Secrets. */
export async function fromCluster(
  target: Target,
  namespace: string | undefined,
  home: string,
  whole: boolean,
): Promise<Found> {
  const found: Found = { objects: [], unread: [] };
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
  if (whole) {
    for (const kind of [...declared(kinds), certManagerKinds.CertificateRequest])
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
          JSON.stringify(one.webhooks ?? '').includes(`"webhook.${certManager}"`) ||
          unknownKeys(one.metadata).length > 0
        );
      };
      objects.push(...(await tryToList(kind)).filter(matters));
    }
    const deployments = { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments', namespaced: true };
    for (const value of ['cert-manager', 'cainjector']) {
      const label = { key: 'app.kubernetes.io/name', present: true, value };
      objects.push(
        ...((await target
          .list(deployments, undefined, label)
          .catch((error: unknown) => void (found.noFlags = messageOf(error)))) ?? []),
      );
    }
  }
  for (const key of new Set(objects.flatMap((object) => secretsOf(object, home)))) {
    const secret = await target.get(kinds.Secret, refOf(key));
    if (secret) objects.push(secret);
  }
  return { ...found, objects };
}
