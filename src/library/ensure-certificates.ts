import { kinds } from '../api/kinds.ts';
import { check, describeProblems, type Problem } from '../api/problems.ts';
import { day } from '../api/time.ts';
import { treeSpec, type TreeSpec } from '../api/tree.ts';
import { conditionOf, isReady } from '../core/status/conditions.ts';
import { expandTree } from '../features/trees/plan.ts';
import { createOperator } from '../operator.ts';
import { defined, isFields } from '../runtime/merge-patch.ts';
import { listAll, type Resource } from '../runtime/store.ts';
import { VirtualClock } from '../runtime/virtual-clock.ts';
import { MemoryStore } from '../stores/memory/memory-store.ts';

export type { TreeSpec };

/** A Secret as the Kubernetes API has it, with `data` in base64. Any other field is passed through. */
export interface Secret {
  apiVersion?: string;
  kind?: string;
  metadata?: {
    name?: string;
    namespace?: string;
    resourceVersion?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  type?: string;
  immutable?: boolean;
  data?: Record<string, string>;
}

export interface EnsureOptions {
  /**
   * The spec of a CertificateTree, whose Secrets are then named as its entries are. Or the whole object, and they are
   * named TREE-ENTRY. Either way, an entry's `secretName` overrides that.
   */
  tree: TreeSpec | { metadata: { name: string; namespace?: string }; spec: TreeSpec };
  /** The Secrets that exist, from one namespace, with their annotations. Those that the tree does not name are skipped. */
  secrets?: readonly Secret[];
  /** Default: the present time. */
  now?: Date | number;
}

export interface Ensured {
  /** To write whole, in this order. One that has a `resourceVersion` replaces what was passed in. */
  secrets: (Secret & { metadata: { name: string }; data: Record<string, string> })[];
  /** When to call again. Call sooner if the tree or one of its Secrets changes. */
  wakeAt: Date;
  /** Only if something needs a person, such as a CA whose key does not read. */
  problems?: string[];
}

/** The operator works in a namespace. Which one it is must not matter, or moving the Secrets would start a new line of roots. */
const namespace = 'default';

function treeOf({ tree }: EnsureOptions): Resource {
  const refuse = (problems: Problem[]): Error => new Error(`The tree is not valid: ${describeProblems(problems)}`);
  const whole = isFields(tree) && 'spec' in tree ? tree : undefined;
  const { value: spec, problems } = check(treeSpec, whole?.spec ?? tree, ['spec']);
  if (!spec) throw refuse(problems);
  const outside = [spec.defaults, ...(spec.certificates ?? [])].findIndex((entry) => entry?.issuerRef);
  if (outside >= 0) {
    const path = outside === 0 ? ['spec', 'defaults'] : ['spec', 'certificates', outside - 1];
    throw refuse([
      { path: [...path, 'issuerRef'], message: 'needs a running operator. Use signedBy, or createOperator.' },
    ]);
  }
  // There is no object to own the Secrets, so their deletion is the caller's.
  const own = <Entry extends { name: string }>(entry: Entry): Entry => ({
    ...(!whole && { secretName: entry.name }),
    ...entry,
    deletionPolicy: 'Orphan',
  });
  const object = {
    metadata: { namespace, name: whole?.metadata.name ?? 'pki' },
    spec: { ...spec, certificates: spec.certificates?.map(own), keyPairs: spec.keyPairs?.map(own) },
  };
  const { problems: faults } = expandTree(object);
  if (faults) throw refuse(faults);
  return object;
}

/**
 * One pass of the operator's own controllers over a tree, in memory: what to write so that every certificate is valid
 * and every rotation takes its next step, and when that next changes. It keeps nothing between calls.
 */
export async function ensureCertificates(options: EnsureOptions): Promise<Ensured> {
  const tree = treeOf(options);
  const now = new Date(options.now ?? Date.now()).getTime();
  if (Number.isNaN(now)) throw new Error('now is not a time. Pass a Date, or milliseconds.');
  const home = 'metadata' in options.tree ? options.tree.metadata.namespace : undefined;
  const existing = (options.secrets ?? []).filter(
    ({ metadata }) => metadata?.name && (!home || (metadata.namespace ?? home) === home),
  );
  const given = new Map(existing.map((secret) => [secret.metadata?.name, secret]));
  if (given.size < existing.length) throw new Error('secrets has two of one name. Pass those of one namespace.');

  const clock = new VirtualClock(now);
  const store = new MemoryStore(clock);
  for (const { metadata: { name = '', labels, annotations } = {}, type = 'Opaque', immutable, data } of existing)
    await store.create(kinds.Secret, { metadata: { namespace, name, labels, annotations }, type, immutable, data });
  // All of them are there from the start, so that a root never takes a step without seeing what is below it.
  for (const { kind, name, spec, annotations } of expandTree(tree).value?.children ?? [])
    await store.create(kind, { metadata: { namespace, name, annotations: defined(annotations) }, spec });
  await store.create(kinds.CertificateTree, tree);

  const problems: string[] = [];
  const log = { info: () => undefined, warn: () => undefined, error: (message: string) => problems.push(message) };
  const operator = createOperator({ store, clock, log, namespace, restarts: false, probes: false });
  // In the order of their first writes, which puts a CA before what it signs.
  const written = new Set<string>();
  operator.cluster.secrets.onUpdate(({ key, source }) => source === 'own-write' && written.add(key));
  await operator.start();
  await clock.advance(0, () => operator.settled());
  const wakeAt = new Date(clock.nextDeadline ?? now + day);
  await operator.stop();

  for (const object of operator.cluster.declared(kinds.Certificate, kinds.CertificateTree)) {
    const [ready, issuing] = [conditionOf(object, 'Ready'), conditionOf(object, 'Issuing')];
    const stuck =
      issuing?.status === 'False' && !['UpToDate', 'RenewalDisabled'].includes(issuing.reason) ? issuing : undefined;
    const fault = isReady(object) ? stuck : ready;
    if (fault && fault.reason !== 'EntriesNotReady') problems.push(`${object.metadata.name}: ${fault.message}`);
  }
  const results = new Map<string, Resource & Secret>();
  await listAll(store, kinds.Secret, {}, (secret) => results.set(`${namespace}/${secret.metadata.name}`, secret));
  const secrets = [...written]
    .flatMap((key) => results.get(key) ?? [])
    .map(({ metadata: { name, labels, annotations }, type, data = {} }) => {
      const before = given.get(name);
      const metadata = { ...(home && { namespace: home }), ...before?.metadata, name, labels, annotations };
      return { ...before, apiVersion: 'v1', kind: 'Secret', metadata, type, data };
    });
  return { secrets, wakeAt, ...(problems.length > 0 && { problems }) };
}
