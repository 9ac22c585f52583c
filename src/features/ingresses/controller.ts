/** Keeps the Certificates that the Ingresses or the Gateways ask for. */
import { certManager, isTheirs, marked, realReference } from '../../api/cert-manager.ts';
import { group, kinds } from '../../api/kinds.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { declarationChanged, type Cache } from '../../runtime/cache.ts';
import { diff } from '../../runtime/merge-patch.ts';
import type { Controller, Next } from '../../runtime/reconcile.ts';
import { failedWith, keyOf, refOf } from '../../runtime/store.ts';
import type { Fields, Kind, OwnerReference, Resource } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { planIngress, spellingOf, type DefaultIssuer, type IngressPlan } from './plan.ts';

/** On our own Certificates that were made here. Others may have an Ingress as their owner for reasons of their own. */
const madeLabel = `${group}/made-for`;

export class IngressController implements Controller {
  readonly name: string;
  readonly #cache: Cache<Resource>;
  /** The keys of the Certificates that each one owns. */
  readonly #owned: (key: string) => ReadonlySet<string>;
  readonly #warned = new Map<string, string>();

  constructor(
    private readonly context: Context,
    private readonly kind: Kind,
    private readonly fallback: DefaultIssuer,
  ) {
    const { objects, queue } = context;
    this.name = kind.kind;
    const asks = (ingress: Resource): boolean =>
      spellingOf(ingress) === certManager ? objects.standby !== undefined : spellingOf(ingress) !== undefined;
    this.#cache = objects.optedIn(kind, [], asks);
    this.#owned = objects.certificates.index((certificate) => this.#ownerOf(certificate));
    this.#cache.onUpdate(({ key }) => queue.add(this, key, 'due'));
    objects.certificates.onUpdate((update) => {
      if (!declarationChanged(update)) return;
      for (const key of [update.before, update.after].flatMap((certificate) => this.#ownerOf(certificate)))
        queue.add(this, key, 'bulk');
      // A name that was taken may be free.
      const { namespace } = refOf(update.key);
      for (const key of update.after ? [] : this.#warned.keys())
        if (refOf(key).namespace === namespace) queue.add(this, key, 'bulk');
    });
    objects.standby?.onChange(() => {
      for (const { metadata } of this.#cache.values()) queue.add(this, keyOf(metadata), 'due');
    });
  }

  async reconcile(key: string): Promise<Next> {
    const { objects, store, events } = this.context;
    const ingress = this.#cache.refusal ? undefined : await store.get(this.kind, refOf(key));
    const spelling = ingress && spellingOf(ingress);
    const served = spelling !== certManager || (objects.standby && !objects.standby.reason);
    // What it owns goes with it by garbage collection.
    if (!ingress || ingress.metadata.deletionTimestamp || !served)
      return (this.#warned.delete(key), { idle: 'deleted' });

    const plan: IngressPlan = spelling
      ? planIngress(ingress, spelling, this.fallback)
      : { specs: new Map(), annotations: {}, faults: [] };
    const inside = (name: string): string => (spelling === certManager ? marked(name) : name);
    try {
      for (const [name, spec] of plan.specs ?? [])
        plan.faults.push(...(await this.#keep(ingress, inside(name), spec, plan)));
    } catch (error) {
      if (failedWith(error, 'NamespaceTerminating')) return { idle: 'deleted' };
      throw error;
    }
    const desired = [...(plan.specs?.keys() ?? [])].map(inside);
    for (const owned of plan.specs ? [...this.#owned(key)] : []) {
      const certificate = objects.certificates.get(owned);
      if (!certificate || certificate.metadata.deletionTimestamp || desired.includes(certificate.metadata.name))
        continue;
      const { name, ...kind } = realReference(kinds.Certificate, certificate.metadata.name);
      await store.delete(kind, { ...certificate.metadata, name });
      this.#tell(ingress, 'Deleted', name);
    }
    const message = plan.faults.join(' ');
    if (message && this.#warned.get(key) !== message)
      events.record(this.kind, ingress, { reason: 'InvalidSpec', warning: true, message });
    if (message) this.#warned.set(key, message);
    else this.#warned.delete(key);
    return { idle: 'needs-a-change' };
  }

  /** By name and not by uid, which a restore changes. */
  #ownerOf(certificate: Resource | undefined): string[] {
    const { namespace, name: own = '', ownerReferences = [] } = certificate?.metadata ?? {};
    const made = isTheirs(own) || certificate?.metadata.labels?.[madeLabel] !== undefined;
    const isOwner = ({ kind, controller }: OwnerReference): boolean =>
      made && controller === true && kind === this.kind.kind;
    return ownerReferences.filter(isOwner).map(({ name }) => keyOf({ namespace, name }));
  }

  /** Returns what stands in the way. */
  async #keep(ingress: Resource, inside: string, spec: Fields, { annotations }: IngressPlan): Promise<string[]> {
    const { store } = this.context;
    const { name, ...kind } = realReference(kinds.Certificate, inside);
    const { namespace, labels, uid = '' } = ingress.metadata;
    const found = await store.get(kind, { namespace, name });
    if (found && !this.#ownerOf({ metadata: { ...found.metadata, name: inside } }).includes(keyOf(ingress.metadata)))
      return [
        `Certificate ${name} exists and is not this ${this.name}'s, so it is left alone. Delete it, or choose another Secret.`,
      ];
    if (found?.metadata.deletionTimestamp) return [];
    const owner = {
      apiVersion: this.kind.apiVersion,
      kind: this.name,
      name: ingress.metadata.name,
      uid,
      controller: true,
    };
    const owners = found?.metadata.ownerReferences?.map((other) =>
      other.controller ? { ...other, ...owner } : other,
    ) ?? [owner];
    const notes = Object.entries({ ...found?.metadata.annotations, ...annotations }).filter(
      ([, value]) => value !== undefined,
    );
    // Solvers select by these.
    const allLabels = { ...labels, ...(!isTheirs(inside) && { [madeLabel]: this.name }) };
    const metadata = {
      ...found?.metadata,
      ...{ namespace, name, ownerReferences: owners },
      labels: Object.keys(allLabels).length > 0 ? allLabels : undefined,
      annotations: notes.length > 0 ? (Object.fromEntries(notes) as Record<string, string>) : undefined,
    };
    const change = diff({ metadata: found?.metadata, spec: found?.spec }, { metadata, spec });
    if (!change) return [];
    const { resourceVersion } = found?.metadata ?? {};
    if (found)
      await store.patch(kind, metadata, { ...change, metadata: { ...(change.metadata as Fields), resourceVersion } });
    else await store.create(kind, { metadata, spec });
    this.#tell(ingress, found ? 'Updated' : 'Created', name);
    return [];
  }

  #tell(ingress: Resource, reason: Diagnostic['reason'], name: string): void {
    this.context.events.record(this.kind, ingress, { reason, message: `${reason} Certificate ${name}.` });
  }
}
