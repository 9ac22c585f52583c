import { isDeepStrictEqual } from 'node:util';
import { annotations } from '../../api/annotations.ts';
import { group, kinds } from '../../api/kinds.ts';
import { describeProblems, type Problem } from '../../api/problems.ts';
import { terminating, warning, type Reason } from '../../api/reasons.ts';
import { report } from '../../cluster/status.ts';
import { secretKeyOf, withGroup, type Certificate } from '../../core/references.ts';
import { holderOf, isHeldBy, ownedBy } from '../../core/secret/claim.ts';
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
import { expandTree, keyPairSecretKeys, madeAs, selfSignedName, type Child, type Expansion } from './plan.ts';

const markOf = ({ metadata }: Identified): string | undefined => metadata.annotations?.[madeAs];

/** The tree that made an object. */
function treeOf(object: Identified): ObjectRef[] {
  const { namespace, name: own, annotations: notes, ownerReferences } = object.metadata;
  const name =
    ownerReferences?.find(({ kind }) => kind === kinds.CertificateTree.kind)?.name ?? notes?.[annotations.tree];
  const isCopy = (markOf(object) ?? own) !== own || !own.startsWith(`${name ?? ''}-`);
  return name && namespace && !isCopy && groupOf(object) === group
    ? [objectRef(kinds.CertificateTree, { namespace, name })]
    : [];
}

/** What a tree sets on a child. */
function keptOf(child: ApiObject): unknown {
  const { uid, generation, ownerReferences, deletionTimestamp, annotations: notes } = child.metadata;
  const ours = [annotations.tree, annotations.kubeconfig, madeAs].map((name) => notes?.[name]);
  return [uid, generation, ownerReferences, deletionTimestamp, ours];
}

/** What a tree's status can say of a child. A renewal changes none of it. */
const stateOf = (child: ApiObject): unknown => isReady(child) || [conditionOf(child, 'Ready')?.message];

const changes = ({ before, after }: ObjectUpdate, part: (child: ApiObject) => unknown): boolean =>
  !before || !after || !isDeepStrictEqual(part(before), part(after));

const amongOthers = ', among others,';

/** Another leaf has expired in a tree that already says that several entries are not Ready. */
function isOneMore({ after }: ObjectUpdate<Certificate>, tree: ApiObject | undefined): boolean {
  const expired = after && !after.spec?.isCA && conditionOf(after, 'Ready')?.reason === 'Expired';
  return (expired && tree && conditionOf(tree, 'Ready')?.message.includes(amongOthers)) === true;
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
        watch(objects, 'live', (update) => update.source === 'change' && changes(update, keptOf) && owners(update)),
      ),
      // The states of a thousand entries are summed once when they have settled, and not after each.
      ...made.map((objects) =>
        watch(
          objects,
          'bulk',
          (update) => changes(update, stateOf) && owners(update).filter((tree) => !isOneMore(update, trees.get(tree))),
        ),
      ),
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
    const { marked, unmarked } = this.#leftOver(tree, children);
    // Once the others are marked, these could no longer be told from copies.
    await this.#prune(tree, unmarked);
    for (const child of children) await this.#keep(tree, child);
    await this.#prune(tree, marked);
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
      message: `${first.child.kind.kind} ${first.child.name}${unready.length > 1 ? amongOthers : ''} is not Ready: ${cause}`,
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

  /** What the tree made for entries that it no longer has. Children from before there was a mark have none. */
  #leftOver(tree: ApiObject, children: Child[]): Record<'marked' | 'unmarked', ApiObject[]> {
    const desired = new Set(children.map((child) => refId(childRef(tree, child))));
    const made = this.#madeBy.flatMap((madeBy) => madeBy(refId(refTo(tree))));
    const extra = made.filter((object) => !desired.has(refId(refTo(object))));
    // An entry can only have been removed if the spec has changed since the tree was last grown.
    const ready = conditionOf(tree, 'Ready');
    const grown =
      ready?.observedGeneration === tree.metadata.generation &&
      ['Valid', 'EntriesNotReady'].includes(ready?.reason ?? '');
    const doubtful = grown || made.some(markOf) ? [] : extra;
    return { marked: extra.filter(markOf), unmarked: doubtful.filter((object) => this.#looksMade(tree, object)) };
  }

  /** A Certificate that the tree made holds its Secret. A copy names the Secret of the original. */
  #looksMade(tree: ApiObject, object: ApiObject): boolean {
    const { certificates, secrets } = this.context.cluster;
    const { name, namespace } = object.metadata;
    // A CA's Issuer has the name of its Certificate.
    const certificate = certificates.get(objectRef(kinds.Certificate, { namespace, name }));
    if (!certificate) return name === `${tree.metadata.name}-${selfSignedName}`;
    const key = secretKeyOf(certificate);
    return secrets.cached(key) ? isHeldBy(secrets.cached(key), certificate) : certificate.spec?.secretName === name;
  }

  async #prune(tree: ApiObject, leftOver: ApiObject[]): Promise<void> {
    for (const made of leftOver) {
      const objects = this.#objectsOf(made);
      const found = await objects.read(refTo(made));
      if (!found || found.metadata.uid !== made.metadata.uid || found.metadata.deletionTimestamp) continue;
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
