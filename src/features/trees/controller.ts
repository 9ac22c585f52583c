import { annotations } from '../../api/annotations.ts';
import { kinds } from '../../api/kinds.ts';
import { describeProblems, type Problem } from '../../api/problems.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { needsReconcile, report } from '../../cluster/status.ts';
import { holderOf, ownedBy, refuseClaim } from '../../core/secret/claim.ts';
import { conditionOf, isReady, type ConditionState } from '../../core/status/conditions.ts';
import { declarationChanged, type Cache } from '../../runtime/cache.ts';
import { diff } from '../../runtime/merge-patch.ts';
import type { Controller, Next } from '../../runtime/reconcile.ts';
import { failedWith, keyOf, type Kind, type Metadata, type Resource } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { KeyPairs } from './key-pairs.ts';
import { expandTree, type Child, type Expansion } from './plan.ts';

/** The key of the tree that made an object. */
function treeOf({ namespace, annotations: notes, ownerReferences }: Metadata): string[] {
  const name =
    ownerReferences?.find(({ kind }) => kind === kinds.CertificateTree.kind)?.name ?? notes?.[annotations.tree];
  return name ? [keyOf({ namespace, name })] : [];
}

export class TreeController implements Controller {
  readonly name = kinds.CertificateTree.kind;
  readonly #keyPairs: KeyPairs;
  readonly #made: { cache: Cache<Resource>; by: (treeKey: string) => ReadonlySet<string> }[];

  constructor(private readonly context: Context) {
    const { certificates, issuers } = context.objects;
    this.#keyPairs = new KeyPairs(context);
    this.#made = [certificates, issuers].map((cache) => ({
      cache,
      by: cache.index(({ metadata }) => treeOf(metadata)),
    }));
  }

  watch(): void {
    const { objects, queue } = this.context;
    const stuck = objects.trees.index((tree) =>
      conditionOf(tree, 'Ready')?.reason === 'NameTaken' ? [tree.metadata.namespace ?? ''] : [],
    );
    const nameMayBeFree = (object: Resource | undefined): void => {
      for (const key of object ? stuck(object.metadata.namespace ?? '') : []) queue.add(this, key, 'bulk');
    };
    objects.trees.onUpdate((update) => {
      if (needsReconcile(update)) queue.add(this, update.key, update.source === 'first-list' ? 'due' : 'live');
      if (declarationChanged(update)) nameMayBeFree(update.before);
    });
    for (const { cache } of this.#made) {
      cache.onUpdate((update) => {
        const edited = declarationChanged(update);
        // The states of a thousand entries are summed once when they have settled, and not after each.
        const priority = edited && update.source === 'change' ? 'live' : 'bulk';
        for (const object of [update.before, update.after])
          for (const key of object ? treeOf(object.metadata) : []) queue.add(this, key, priority);
        if (edited) nameMayBeFree(update.before);
      });
    }
    objects.secrets.onUpdate(({ key, source }) => {
      if (source === 'change') for (const treeKey of objects.pairing(key)) queue.add(this, treeKey, 'live');
    });
  }

  async reconcile(key: string): Promise<Next> {
    const { trees } = this.context.objects;
    const tree = await trees.read(key);
    if (!tree || tree.metadata.deletionTimestamp) return { idle: 'deleted' };
    const answer = (ready: ConditionState): Promise<Next> =>
      report(this.context, trees, tree, { conditions: { Ready: ready }, fields: {}, next: { idle: 'needs-a-change' } });
    try {
      return await answer(await this.#grow(tree));
    } catch (error) {
      if (failedWith(error, 'NamespaceTerminating'))
        return answer({ holds: false, reason: 'NamespaceTerminating', message: 'The namespace is being deleted.' });
      if (failedWith(error, 'Refused'))
        await answer({ holds: false, reason: 'WriteFailed', warning: true, message: error.message });
      throw error;
    }
  }

  async #grow(tree: Resource): Promise<ConditionState> {
    const { value: expansion, problems } = expandTree(tree);
    if (!expansion) return { holds: false, reason: 'InvalidSpec', warning: true, message: describeProblems(problems) };
    const taken = await this.#taken(tree, expansion);
    if (taken.length > 0) return { holds: false, reason: 'NameTaken', warning: true, message: describeProblems(taken) };
    const { children, keyPairs } = expansion;
    for (const child of children) await this.#keep(tree, child);
    await this.#prune(tree, children);
    const [fault] = await this.#keyPairs.keep(tree, keyPairs);
    if (fault) return { ...fault, holds: false };

    const unready = children.flatMap((child) => {
      const object = this.#cacheOf(child.kind).get(childKey(tree, child));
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
  async #taken(tree: Resource, { children, keyPairs }: Expansion): Promise<Problem[]> {
    const { objects } = this.context;
    const { namespace } = tree.metadata;
    const isOurs = (metadata: Metadata): boolean => treeOf(metadata).includes(keyOf(tree.metadata));
    const problems: Problem[] = [];
    for (const child of children) {
      const { kind, name, secretName, path } = child;
      const found = await this.#cacheOf(kind).read(childKey(tree, child));
      if (found && !isOurs(found.metadata))
        problems.push({
          path,
          message: `needs the name of ${kind.kind} ${name}, which is not part of this tree. Rename one of them.`,
        });
      if (!secretName) continue;
      const secretKey = keyOf({ namespace, name: secretName });
      const holder = holderOf(objects.secrets.cached(secretKey), objects.rivalsFor(secretKey));
      if (!holder || isOurs(holder.metadata) || holder.metadata.uid === tree.metadata.uid) continue;
      problems.push({
        path,
        message: `needs Secret ${secretName}, which belongs to ${holder.kind.kind} ${holder.metadata.name}. Choose another secretName.`,
      });
    }
    for (const { secretName: name, path } of keyPairs) {
      const secretKey = keyOf({ namespace, name });
      const claim = {
        name,
        claimant: { kind: kinds.CertificateTree, metadata: tree.metadata },
        types: ['Opaque'],
        adoptsCA: false,
      };
      const refusal = refuseClaim({
        ...claim,
        secret: await objects.secrets.read(secretKey),
        rivals: objects.rivalsFor(secretKey),
        readers: objects.reading(secretKey),
      });
      if (refusal) problems.push({ path, message: `cannot be written: ${refusal.message}` });
    }
    return problems;
  }

  async #keep(tree: Resource, child: Child): Promise<void> {
    const { kind, name, spec } = child;
    const cache = this.#cacheOf(kind);
    const found = await cache.read(childKey(tree, child));
    if (found?.metadata.deletionTimestamp) return;
    const metadata = {
      ...found?.metadata,
      name,
      namespace: tree.metadata.namespace,
      annotations: { ...found?.metadata.annotations, ...child.annotations } as Record<string, string>,
      ownerReferences: ownedBy(found?.metadata, { kind: kinds.CertificateTree, metadata: tree.metadata }),
    };
    const change = found && diff({ metadata: found.metadata, spec: found.spec }, { metadata, spec });
    if (found && !change) return;
    await (found && change ? cache.patch(found, change) : cache.create({ metadata, spec }));
    this.#tell(tree, found ? 'Updated' : 'Created', kind, name);
  }

  async #prune(tree: Resource, children: Child[]): Promise<void> {
    for (const { cache, by } of this.#made) {
      const desired = new Set(children.filter(({ kind }) => kind === cache.kind).map((child) => childKey(tree, child)));
      for (const key of [...by(keyOf(tree.metadata))].filter((made) => !desired.has(made))) {
        const found = await cache.read(key);
        if (!found || found.metadata.deletionTimestamp) continue;
        await cache.delete(found);
        this.#tell(tree, 'Deleted', cache.kind, found.metadata.name);
      }
    }
  }

  #tell(tree: Resource, reason: Diagnostic['reason'], { kind }: Kind, name: string): void {
    this.context.events.record(kinds.CertificateTree, tree, { reason, message: `${reason} ${kind} ${name}.` });
  }

  #cacheOf(kind: Kind): Cache<Resource> {
    const { certificates, issuers } = this.context.objects;
    return kind === certificates.kind ? certificates : issuers;
  }
}

const childKey = ({ metadata: { namespace } }: Resource, { name }: Child): string => keyOf({ namespace, name });
