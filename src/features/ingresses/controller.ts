/** Keeps the Certificates that Ingresses and Gateways ask for. */
import { certManager } from '../../api/cert-manager.ts';
import { group, kinds } from '../../api/kinds.ts';
import { describeProblem } from '../../api/problems.ts';
import { warning } from '../../api/reasons.ts';
import { kindOf, type Certificate } from '../../core/references.ts';
import { holderIn, ownerReference } from '../../core/secret/claim.ts';
import { without } from '../../core/secret/render.ts';
import { declarationChanged, versionsIn } from '../../runtime/cache.ts';
import { Collection } from '../../runtime/collection.ts';
import { defined, diff } from '../../runtime/merge-patch.ts';
import type { Next } from '../../runtime/reconcile.ts';
import type { ApiObject, Identified, ObjectRef } from '../../runtime/refs.ts';
import { groupOf, refId, RefMap, refTo, sameRef, typed } from '../../runtime/refs.ts';
import {
  failedWith,
  keyOf,
  refOf,
  unlessChanged,
  type Fields,
  type Metadata,
  type Resource,
} from '../../runtime/store.ts';
import { watch, type Context, type Feature, type Watch } from '../feature.ts';
import {
  ingressKinds,
  listenerSetKind,
  madeLabel,
  ownersOf,
  parentOf,
  planIngress,
  sameSpec,
  spellingOf,
  withIssuerOf,
  type DefaultIssuer,
  type IngressPlan,
} from './plan.ts';
import { misspeltIssuer } from './spelling.ts';

function metadataFor(ingress: Identified, ref: ObjectRef, found: Metadata | undefined, plan: IngressPlan): Metadata {
  const owner = { ...ownerReference(ingress), controller: true };
  const notes = defined({ ...found?.annotations, ...plan.annotations });
  // Solvers select by these. With the label of its set, kubectl would prune it.
  const labels = {
    ...without(ingress.metadata.labels, ['applyset.kubernetes.io/part-of']),
    ...(ref.group === group && { [madeLabel]: ingress.kind }),
  };
  return {
    ...found,
    namespace: ref.namespace,
    name: ref.name,
    ownerReferences: found?.ownerReferences?.map((other) => (other.controller ? { ...other, ...owner } : other)) ?? [
      owner,
    ],
    labels: Object.keys(labels).length > 0 ? labels : undefined,
    annotations: Object.keys(notes).length > 0 ? notes : undefined,
  };
}

export class IngressController implements Feature {
  readonly watches: Watch[];
  readonly #ingresses: Collection;
  readonly #ownedBy: (ingressId: string) => Certificate[];
  /** The Gateway of each ListenerSet. */
  readonly #parents = new RefMap<ObjectRef>();
  readonly #warned = new RefMap<true>();

  constructor(
    private readonly context: Context,
    private readonly fallback: DefaultIssuer,
  ) {
    const { cluster } = context;
    const { certificates, standby } = cluster;
    const prefixes = standby ? [group, certManager] : [group];
    const asks = (ingress: Resource): boolean =>
      prefixes.includes(spellingOf(ingress) ?? '') || misspeltIssuer(ingress, prefixes).length > 0;
    const warnedIn = (namespace?: string): ObjectRef[] =>
      [...this.#warned].flatMap(([ref]) => (ref.namespace === namespace ? [ref] : []));
    const asking = cluster.optedIn(
      ingressKinds.filter((kind) => kind !== listenerSetKind),
      [],
      asks,
    );
    this.#ingresses = new Collection([...asking.caches, ...cluster.optedIn([listenerSetKind], [], () => true).caches]);
    this.#ownedBy = certificates.index((certificate) => ownersOf(certificate).map(refId));
    this.watches = [
      watch(this.#ingresses, 'due', ({ ref }) => [ref]),
      watch(asking, 'due', ({ ref }) =>
        [...this.#parents].flatMap(([child, parent]) => (sameRef(parent, ref) ? [child] : [])),
      ),
      watch(certificates, 'bulk', (update) => declarationChanged(update) && versionsIn(update).flatMap(ownersOf)),
      // A name that was taken may be free.
      watch(certificates, 'bulk', ({ ref, after }) => !after && warnedIn(ref.namespace)),
      watch(
        cluster.secrets,
        'bulk',
        ({ key, source }) =>
          source === 'change' &&
          this.#warned.size > 0 &&
          !cluster.secrets.cached(key) &&
          warnedIn(refOf(key).namespace),
      ),
      ...(standby ? [watch(standby, 'due', () => this.#ingresses.values())] : []),
    ];
  }

  async reconcile(ref: ObjectRef): Promise<Next> {
    const { cluster, store, events, standing } = this.context;
    const ingress = await this.#read(ref);
    const spelling = ingress && spellingOf(ingress);
    const served = spelling !== certManager || (cluster.standby && !cluster.standby.reason);
    // What it owns goes with it by garbage collection.
    if (!ingress || ingress.metadata.deletionTimestamp || !served) {
      standing.end(ref, 'ingress');
      this.#warned.delete(ref);
      return { idle: 'deleted' };
    }

    // A typo is no request to delete its Certificates.
    const typos = misspeltIssuer(
      ingress,
      cluster.standby && !cluster.standby.reason ? [group, certManager] : [group],
    ).map(describeProblem);
    const plan: IngressPlan = spelling
      ? planIngress(ingress, spelling, this.fallback)
      : { specs: typos.length > 0 ? undefined : new Map(), annotations: {}, faults: typos };
    try {
      for (const [name, spec] of plan.specs ?? [])
        await this.#keep(ingress, { ...ref, group: spelling ?? group, kind: kinds.Certificate.kind, name }, spec, plan);
    } catch (error) {
      if (failedWith(error, 'NamespaceTerminating')) return { idle: 'deleted' };
      throw error;
    }
    for (const owned of plan.specs ? this.#ownedBy(refId(ref)) : []) {
      const { name, deletionTimestamp } = owned.metadata;
      // cert-manager goes on renewing for an Ingress that has lost its annotation.
      const stays = spelling ? groupOf(owned) === spelling && plan.named?.has(name) : groupOf(owned) === certManager;
      if (deletionTimestamp || stays || plan.frozen) continue;
      await store.delete(kindOf(refTo(owned)), owned.metadata);
      events.record(ingress, { reason: 'Deleted', message: `Deleted Certificate ${name}.` });
    }
    const message = plan.faults.join(' ');
    standing.set(ingress, 'ingress', message ? warning('InvalidSpec', message) : undefined);
    if (message) this.#warned.set(ref, true);
    else this.#warned.delete(ref);
    return { idle: 'needs-a-change' };
  }

  async #read(ref: ObjectRef): Promise<ApiObject | undefined> {
    const found = await this.#ingresses.fetch(ref);
    const parent = found && parentOf(found);
    if (!parent) this.#parents.delete(ref);
    return parent ? withIssuerOf(await this.#ingresses.fetch(this.#parents.set(ref, parent)), found) : found;
  }

  /** Adds what stands in the way to the faults of the plan. */
  async #keep(ingress: ApiObject, ref: ObjectRef, spec: Fields, plan: IngressPlan): Promise<void> {
    const { cluster, store, events } = this.context;
    const kind = kindOf(ref);
    const found = await store.get(kind, ref);
    if (found && !ownersOf(typed(kind, found)).some((owner) => sameRef(owner, refTo(ingress)))) {
      const fault = `exists and is not this ${ingress.kind}'s, so it is left alone. Delete it, or choose another Secret.`;
      return void plan.faults.push(`Certificate ${ref.name} ${fault}`);
    }
    if (found && plan.frozen) return;
    const secret = !found && plan.doubtful?.has(ref.name) ? await cluster.secrets.read(keyOf(ref)) : undefined;
    const madeFor = holderIn(secret)?.name ?? secret?.metadata.annotations?.[`${certManager}/certificate-name`];
    if ((secret?.data?.['tls.key'] || secret?.data?.['key.ref']) && madeFor !== ref.name) {
      const fault =
        "holds someone else's key, which cert-manager would leave alone too. To get a certificate there, delete it.";
      return void plan.faults.push(`Secret ${ref.name} ${fault}`);
    }
    const metadata = metadataFor(ingress, ref, found?.metadata, plan);
    const isSame = found && ref.group === certManager && sameSpec(found.spec, spec);
    const change = diff(
      { metadata: found?.metadata, spec: found?.spec },
      { metadata, spec: isSame ? found.spec : spec },
    );
    if (!change || found?.metadata.deletionTimestamp) return;
    if (found) await store.patch(kind, metadata, unlessChanged(found, change));
    else await store.create(kind, { metadata, spec });
    const reason = found ? 'Updated' : 'Created';
    events.record(ingress, { reason, message: `${reason} Certificate ${ref.name}.` });
  }
}
