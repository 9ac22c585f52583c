/** The live state that a command reads or changes: a cluster, or the output folder of `run --dir`. */
import { InvalidArgumentError, Option, type Command } from 'commander';
import { certManagerHome, certManagerKinds } from '../api/cert-manager.ts';
import { namespaceName, objectName } from '../api/fields.ts';
import { kinds } from '../api/kinds.ts';
import { didYouMean, suggest } from '../api/problems.ts';
import { asOurs } from '../compat/cert-manager/translate.ts';
import type { Certificate, Homes } from '../core/references.ts';
import type { Reader } from '../reports/reader.ts';
import { Cache } from '../runtime/cache.ts';
import { steadyClock } from '../runtime/clock.ts';
import { typed, type ApiObject } from '../runtime/refs.ts';
import {
  keyOf,
  listAll,
  refOf,
  selects,
  type Fields,
  type Kind,
  type Ref,
  type Resource,
  type Selection,
} from '../runtime/store.ts';
import { Lock } from '../stores/directory/lock.ts';
import { SecretFiles } from '../stores/directory/secret-files.ts';
import { StateFiles } from '../stores/directory/state-files.ts';
import type { ClusterChoice } from '../stores/kubernetes/credentials.ts';
import { tell } from './terminal.ts';

export interface TargetOptions extends ClusterChoice {
  namespace?: string;
  out?: string;
}

export interface Target extends Reader {
  /** The one that was asked for, or else the default. */
  namespace: string;
  patch(kind: Kind, ref: Ref, patch: Fields): Promise<unknown>;
  /** Of a cluster's API server, as PEM. */
  ca?: string;
}

export function parseNamespace(text: string): string {
  if (!namespaceName.safeParse(text).success) throw new InvalidArgumentError('Use lower-case letters, digits and "-".');
  return text;
}

const clusterFlags = {
  '--kubeconfig <file>': "the cluster (default: $KUBECONFIG, ~/.kube/config, or the Pod's service account)",
  '--context <name>': 'a context of the kubeconfig',
  '--cluster <name>': "a cluster of the kubeconfig, in the place of the context's",
  '--user <name>': "a user of the kubeconfig, in the place of the context's",
  '--as <user>': 'act as this user',
};

export const withCluster = (command: Command): Command =>
  Object.entries(clusterFlags).reduce(
    (known, [flag, text]) => known.addOption(new Option(flag, text).conflicts('out')),
    command,
  );

export const withTarget = (command: Command): Command =>
  withCluster(command)
    .option('-n, --namespace <name>', 'default: the context\'s, or "default"', parseNamespace)
    .option('--out <folder>', 'the output folder of "run --dir", in the place of a cluster');

export const withHome = (
  command: Command,
  description = 'where the Secrets of ClusterIssuers are',
  home = 'perennial',
): Command => command.option('--cluster-resource-namespace <name>', description, parseNamespace, home);

/** cert-manager's ClusterIssuers keep to their own namespace, unless one is given. */
export function homesOf(command: Command): Homes {
  const { clusterResourceNamespace } = command.opts<Homes>();
  const given = command.getOptionValueSource('clusterResourceNamespace') !== 'default';
  return { clusterResourceNamespace, certManagerResourceNamespace: given ? clusterResourceNamespace : certManagerHome };
}

/** The operator may be running, and it alone writes the state, so a change is left for it to make. */
function folderTarget(out: string, namespace = 'default'): Target {
  const state = new StateFiles(out);
  if (!state.exists)
    throw new Error(`${out} is not an output folder of Perennial. Pass the --out that "perennial run" was given.`);
  return {
    namespace,
    errors: () => state.readList('errors'),
    folder: {
      isLocked: () => Lock.isHeld(state.root),
      isSilent: () => Lock.isSilent(state.root),
      isResident: () => state.readList('resident').length > 0,
      onChangeFault: () => state.readList('on-change')[0],
      hasRequests: () => state.hasRequests,
    },
    list: async (kind, only) =>
      state
        .all(kind)
        .map(({ object }) => typed(kind, object))
        .filter((object) => selects({ namespace: only }, object)),
    async get(kind, ref) {
      const saved = state.read(kind, ref);
      if (saved?.version === undefined) return saved && typed(kind, saved.object);
      const files = new SecretFiles(out).read(ref);
      return files && typed(kind, { ...saved.object, data: files.data });
    },
    patch: async (kind, ref, patch) => state.leaveRequest({ kind, ref, patch }),
  };
}

/** With `following`, each kind is listed once, and a watch keeps that list current. */
export async function openTarget(options: TargetOptions, following = false): Promise<Target> {
  if (options.out !== undefined) return folderTarget(options.out, options.namespace);
  const [{ Credentials }, { KubernetesStore }] = await Promise.all([
    import('../stores/kubernetes/credentials.ts'),
    import('../stores/kubernetes/kubernetes-store.ts'),
  ]);
  const credentials = new Credentials(options);
  const store = new KubernetesStore(credentials);
  const slim = (kind: Kind, object: Resource): ApiObject => ({
    ...{ apiVersion: kind.apiVersion, kind: kind.kind, ...object },
    metadata: { ...object.metadata, managedFields: undefined },
  });
  const list: Reader['list'] = async (kind, namespace, label) => {
    const objects: ApiObject[] = [];
    await listAll(store, kind, { namespace, label }, (object) => objects.push(slim(kind, object)));
    return objects;
  };
  const caches = new Map<string, Promise<Cache<ApiObject>>>();
  const follow = async (kind: Kind, selection: Selection): Promise<Cache<ApiObject>> => {
    // A cache would try for ever, where a command has to say what is wrong.
    await store.list(kind, selection, { limit: 1 });
    const context = { store, clock: steadyClock(), random: Math.random, log: { info: tell, warn: tell, error: tell } };
    const cache = new Cache(context, kind, selection, (object) => slim(kind, object));
    await cache.start(new AbortController().signal);
    return cache;
  };
  const followed: Reader['list'] = async (kind, namespace, label) => {
    const id = [kind.apiVersion, kind.kind, namespace].join();
    const cache = caches.get(id) ?? follow(kind, { namespace, label });
    caches.set(id, cache);
    return [...(await cache).values()];
  };
  return {
    namespace: options.namespace ?? credentials.namespace,
    ca: credentials.ca,
    errors: () => [],
    list: following ? followed : list,
    get: (kind, ref) => store.get(kind, ref).then((object) => object && typed(kind, object)),
    patch: store.patch.bind(store),
  };
}

/** NAME or NAMESPACE/NAME. Nothing, if no object can have that name. */
export function refIn({ namespace: usual }: Target, written: string): Ref | undefined {
  const { name, namespace = usual } = refOf(written);
  return [name, namespace].every((part) => objectName.safeParse(part).success) ? { name, namespace } : undefined;
}

/** Of either group, as the controllers see it. */
export async function findCertificate(target: Target, written: string): Promise<Certificate> {
  const ref = refIn(target, written);
  const certificate = ref && (await target.get(kinds.Certificate, ref));
  if (certificate) return certificate;
  const theirs = ref && (await target.get(certManagerKinds.Certificate, ref).catch(() => undefined));
  if (theirs) return asOurs(theirs);
  const others = ref ? await target.list(kinds.Certificate, ref.namespace).catch(() => []) : [];
  const [name, names] = [ref?.name ?? '', others.map(({ metadata }) => metadata.name)];
  const near = suggest(name, names) ?? names.find((other) => other.endsWith(`-${name}`));
  const cure = target.errors()[0] ?? didYouMean(near) ?? 'See "perennial status -A".';
  throw new Error(`Certificate ${ref ? keyOf(ref) : written} does not exist. ${cure}`);
}
