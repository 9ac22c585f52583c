import { annotations } from '../../api/annotations.ts';
import { group, kinds } from '../../api/kinds.ts';
import { describeProblems, type Problem } from '../../api/problems.ts';
import { terminating, warning, type Reason } from '../../api/reasons.ts';
import { report } from '../../cluster/status.ts';
import { withGroup } from '../../core/references.ts';
import { holderOf, ownedBy } from '../../core/secret/claim.ts';
import { conditionOf, isReady, type ConditionState } from '../../core/status/conditions.ts';
import { declarationChanged, versionsIn } from '../../runtime/cache.ts';
import type { Collection, ObjectUpdate } from '../../runtime/collection.ts';
import { defined, diff } from '../../runtime/merge-patch.ts';
import type { Next } from '../../runtime/reconcile.ts';
import { groupOf, objectRef, refId, refTo } from '../../runtime/refs.ts';
import type { ApiObject, Identified, ObjectRef } from '../../runtime/refs.ts';
import { failedWith, keyOf, type Resource } from '../../runtime/store.ts';
import { primary, watch, type Context, type Feature, type Watch } from '../feature.ts';
import { KeyPairs } from './key-pairs.ts';
import { expandTree, keyPairSecretKeys, type Child, type Expansion } from './plan.ts';

/** The tree that made an object. */
function treeOf(object: Identified): ObjectRef[] {
  const { namespace, annotations: notes, ownerReferences } = object.metadata;
  const name =
    ownerReferences?.find(({ kind }) => kind === kinds.CertificateTree.kind)?.name ?? notes?.[annotations.tree];
  return name && namespace && groupOf(object) === group ? [objectRef(kinds.CertificateTree, { namespace, name })] : [];
}

const childRef = ({ metadata: { namespace } }: Resource, { kind, name }: Child): ObjectRef =>
  objectRef(kind, { namespace, name });

export class TreeController implements Feature {
  readonly watches: Watch[];
  readonly #trees: Collection;
  readonly #keyPairs: KeyPairs;
  readonly #madeBy: ((treeId: string) => ApiObject[])[];

  constructor(private readonly context: Context) {
    const { cluster } = context;
    const trees = (this.#trees = cluster.declare([kinds.CertificateTree]));
    const made: Collection[] = [cluster.certificates, cluster.issuers];
    this.#keyPairs = new KeyPairs(context);
    this.#madeBy = made.map((objects) => objects.index((object) => treeOf(object).map(refId)));
    const pairing = cluster.claims.index(trees, keyPairSecretKeys);
    cluster.claims.add((key) =>
      pairing(key).map((tree) => ({
        claimant: tree,
        able: () => !expandTree(tree).problems,
        incumbent: isReady(tree),
      })),
    );
    const stuckIn = trees.index((tree) =>
      conditionOf(tree, 'Ready')?.reason === 'NameTaken' ? [tree.metadata.namespace ?? ''] : [],
    );
    const owners = (update: ObjectUpdate): ObjectRef[] => versionsIn(update).flatMap(treeOf);
    this.watches = [
      primary(trees),
      watch(cluster.secrets, 'live', ({ key, source }) => source === 'change' && pairing(key)),
      ...made.map((objects) =>
        watch(objects, 'live', (update) => update.source === 'change' && declarationChanged(update) && owners(update)),
      ),
      // The states of a thousand entries are summed once when they have settled, and not after each.
      ...made.map((objects) => watch(objects, 'bulk', owners)),
      // A name that was taken may be free.
      ...[trees, ...made].map((objects) =>
        watch(
          objects,
          'bulk',
          (update) => !!update.before && declarationChanged(update) && stuckIn(update.ref.namespace ?? ''),
        ),
      ),
    ];
  }

  async reconcile(ref: ObjectRef): Promise<Next> {
    const tree = await this.#trees.read(ref);
    if (!tree || tree.metadata.deletionTimestamp) return { idle: 'deleted' };
    const answer = (ready: ConditionState): Promise<Next> =>
      report(this.context, this.#trees, tree, {
        conditions: { Ready: ready },
        fields: {},
        next: { idle: 'needs-a-change' },
      });
    try {
      return await answer(await this.#grow(tree));
    } catch (error) {
      if (failedWith(error, 'NamespaceTerminating')) return answer({ holds: false, ...terminating });
      if (failedWith(error, 'Refused')) await answer({ holds: false, ...warning('WriteFailed', error.message) });
      throw error;
    }
  }

  async #grow(tree: ApiObject): Promise<ConditionState> {
    const { value: expansion, problems } = expandTree(tree);
    if (!expansion) return { holds: false, ...warning('InvalidSpec', describeProblems(problems)) };
    const taken = await this.#taken(tree, expansion);
    if (taken.length > 0) return { holds: false, ...warning('NameTaken', describeProblems(taken)) };
    const { children, keyPairs } = expansion;
    for (const child of children) await this.#keep(tree, child);
    await this.#prune(tree, children);
    const [fault] = await this.#keyPairs.keep(tree, keyPairs);
    if (fault) return { ...fault, holds: false };

    const unready = children.flatMap((child) => {
      const object = this.#objectsOf(child.kind).get(childRef(tree, child));
      return object && isReady(object) ? [] : [{ child, why: object && conditionOf(object, 'Ready') }];
    });
    const [first] = unready;
    if (!first) return { holds: true, reason: 'Valid', message: 'Every entry is Ready.' };
    // Signers come first, so the first one that is not Ready is most likely the cause.
    const cause = first.why?.status === 'False' ? first.why.message : 'It has not been handled yet.';
    return {
      holds: false,
      reason: 'EntriesNotReady',
      message: `${first.child.kind.kind} ${first.child.name}${unready.length > 1 ? ', among others,' : ''} is not Ready: ${cause}`,
    };
  }

  /** The names that the tree needs and something else holds. */
  async #taken(tree: ApiObject, { children, keyPairs }: Expansion): Promise<Problem[]> {
    const { cluster } = this.context;
    const { namespace, uid } = tree.metadata;
    const isOurs = (object: Identified): boolean => treeOf(object)[0]?.name === tree.metadata.name;
    const cure = 'Choose another secretName';
    const problems: Problem[] = [];
    for (const child of children) {
      const { kind, name, secretName, path } = child;
      const needs = (what: string): unknown => problems.push({ path, message: `needs ${what}.` });
      const found = await this.#objectsOf(kind).read(childRef(tree, child));
      if (found && !isOurs(found))
        needs(`the name of ${kind.kind} ${name}, which is not part of this tree. Rename one of them`);
      const secretKey = secretName && keyOf({ namespace, name: secretName });
      const holder = secretKey && holderOf(cluster.secrets.cached(secretKey), cluster.claims.rivalsFor(secretKey));
      if (holder && !isOurs(holder) && holder.metadata.uid !== uid)
        needs(
          `Secret ${secretName}, which belongs to ${withGroup({ ...refTo(holder), namespace: undefined })}. ${cure}`,
        );
    }
    for (const { secretName: name, path } of keyPairs) {
      const key = keyOf({ namespace, name });
      const refusal = cluster.refusal(key, { name, secret: await cluster.secrets.read(key), claimant: tree, cure });
      if (refusal) problems.push({ path, message: `cannot be written: ${refusal.message}` });
    }
    return problems;
  }

  async #keep(tree: ApiObject, child: Child): Promise<void> {
    const { kind, name, spec } = child;
    const objects = this.#objectsOf(kind);
    const found = await objects.read(childRef(tree, child));
    if (found?.metadata.deletionTimestamp) return;
    const metadata = {
      ...found?.metadata,
      name,
      namespace: tree.metadata.namespace,
      annotations: defined({ ...found?.metadata.annotations, ...child.annotations }),
      ownerReferences: ownedBy(found?.metadata, tree),
    };
    const change = found && diff({ metadata: found.metadata, spec: found.spec }, { metadata, spec });
    if (found && !change) return;
    const cache = objects.for({ ...kind, metadata });
    await (found && change ? cache.patch(found, change) : cache.create({ metadata, spec }));
    this.#tell(tree, found ? 'Updated' : 'Created', kind.kind, name);
  }

  async #prune(tree: ApiObject, children: Child[]): Promise<void> {
    const desired = new Set(children.map((child) => refId(childRef(tree, child))));
    for (const made of this.#madeBy.flatMap((madeBy) => madeBy(refId(refTo(tree))))) {
      const objects = this.#objectsOf(made);
      const found = desired.has(refId(refTo(made))) ? undefined : await objects.read(refTo(made));
      if (!found || found.metadata.deletionTimestamp) continue;
      await objects.for(found).delete(found);
      this.#tell(tree, 'Deleted', found.kind, found.metadata.name);
    }
  }

  #tell(tree: ApiObject, reason: Reason, kind: string, name: string): void {
    this.context.events.record(tree, { reason, message: `${reason} ${kind} ${name}.` });
  }

  #objectsOf({ kind }: { kind: string }): Collection {
    return this.context.cluster[kind === kinds.Certificate.kind ? 'certificates' : 'issuers'];
  }
}
