/** Issuers that are other programs' objects, which are asked by a CertificateRequest. Their roots are noted in a Secret. */
import { annotations, managedLabel } from '../api/annotations.ts';
import { certManager } from '../api/cert-manager.ts';
import { warning, type Diagnostic } from '../api/reasons.ts';
import { minute } from '../api/time.ts';
import { signerNames } from '../cluster/cert-manager/requests.ts';
import type { ClusterContext } from '../cluster/cluster.ts';
import type { Trust } from '../cluster/trust.ts';
import type { Authority } from '../core/ca/authority.ts';
import { authorityBehind, learn, readReplies, sharedRoots, type SharedRoots } from '../core/ca/external.ts';
import { certsOf } from '../core/ca/memory.ts';
import { isExternal, issuerRefOf } from '../core/references.ts';
import { shortHash } from '../core/request/summary.ts';
import { stableJson } from '../core/secret/record.ts';
import { Fault } from '../issuers/fault.ts';
import type { Issued, Job, Opening, Pending } from '../issuers/issuer.ts';
import type { Cert } from '../pki/cert.ts';
import { chainFault } from '../pki/chain-faults.ts';
import { isKeyOf, pathFrom, sameSigner } from '../pki/chain.ts';
import type { Access } from '../runtime/access.ts';
import type { Cancel } from '../runtime/clock.ts';
import { describeRef, refId, RefMap, type ObjectRef } from '../runtime/refs.ts';
import { Signal } from '../runtime/signal.ts';
import { failedWith, keyOf, type Ref } from '../runtime/store.ts';
import { KeyProviders } from './key-providers.ts';

export type Discovered = Awaited<ReturnType<Access['resourceOf']>>;

export interface ExternalContext extends ClusterContext {
  providers: KeyProviders;
  trust: Trust;
  /** Absent without a cluster. */
  access?: Access;
}

interface Entry {
  text?: string;
  shared?: SharedRoots;
  until: number;
  cancel?: Cancel;
}

const cannotRevoke = 'A CertificateRequest has no way to ask for that. Revoke it at the CA itself.';

export class ExternalIssuers {
  /** Tells of an issuer at which its Certificates should look again. */
  readonly changed = new Signal<ObjectRef>();
  readonly #kinds = new Map<string, { found: Promise<Discovered>; until: number }>();
  /** These two are by the issuer in its true scope. The second has the notes that could not be stored. */
  readonly #entries = new RefMap<Entry>();
  readonly #unsaved = new RefMap<string>();
  /** One reply at a time, so that they do not race each other for the same write. */
  #learning: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: ExternalContext) {
    for (const cache of context.cluster.requests.caches)
      cache.listed.onUpdate(() => this.#inUse().forEach((ref) => this.changed.emit(ref)));
  }

  /** Nothing, if the cluster has no such kind. */
  kindOf({ group, kind }: ObjectRef): Promise<Discovered> {
    const { access, clock } = this.context;
    const known = this.#kinds.get(`${kind}.${group}`);
    if (known && clock.now() < known.until) return known.found;
    const found = access ? access.resourceOf(group, kind) : Promise.resolve({ plural: '', namespaced: true });
    const entry = { found, until: clock.now() + minute };
    this.#kinds.set(`${kind}.${group}`, entry);
    // Its CRD may be on its way.
    found.then((resource) => resource ?? Promise.reject(new Error())).catch(() => (entry.until = 0));
    return found;
  }

  /** Whether our account holds the right to, or else the sentence that names that right. */
  async mayApprove(ref: ObjectRef): Promise<true | string> {
    const { access } = this.context;
    const names = signerNames(ref, await this.kindOf(ref));
    const deed = { verb: 'approve', group: certManager, resource: 'signers', namespace: ref.namespace };
    for (const name of names) if (!access || (await access.may({ ...deed, name }))) return true;
    return `To have Perennial approve it, add "${names[0]}" to the chart's certManager.approveSignerNames.`;
  }

  async open(ref: ObjectRef): Promise<Opening & { shared?: SharedRoots }> {
    const { cluster, signal, time } = this.context;
    const { custom } = cluster.drivers;
    // In a forecast, a stand-in takes the place of all that is outside.
    if ('open' in custom)
      return custom.open(
        { name: ref.name },
        {
          ...time.read(),
          namespace: '',
          secrets: [],
          keys: this.context.providers,
          listRevoked: () => Promise.resolve(),
        },
      );
    const refuse = (fault: string): { blocker: Diagnostic } => ({
      blocker: warning('IssuerNotFound', `${describeRef(ref)} of ${ref.group} is an external issuer, ${fault}`),
    });
    if (cluster.scope.out !== undefined) return refuse('which only a cluster can have. Correct spec.issuerRef.');
    const refusal = await cluster.followRequests(signal);
    if (refusal)
      return refuse(
        `and CertificateRequests cannot be listed. Install their CRD ("perennial crds --cert-manager"), and set the chart's certManager.serve or certManager.approveSignerNames. ${refusal}`,
      );
    const home = await this.#scoped(ref);
    const signer = { origin: shortHash([ref.group, ref.kind, ref.name]), cannotRevoke };
    return { signer: { ...signer, sign: (job) => this.#sign(home, job) }, shared: await this.#shared(home) };
  }

  async #scoped(ref: ObjectRef): Promise<ObjectRef> {
    return (await this.kindOf(ref))?.namespaced === false ? { ...ref, namespace: undefined } : ref;
  }

  #placeOf(issuer: ObjectRef): Ref {
    const { scope } = this.context.cluster;
    const hash = shortHash(refId(issuer)).toLowerCase().replace(/[-_]/g, 'x');
    const namespace = issuer.namespace ?? scope.namespace ?? scope.clusterResourceNamespace;
    return { namespace, name: `${issuer.name.slice(0, 200).replace(/[.-]+$/, '')}.${hash}.perennial-roots` };
  }

  #inUse(): ObjectRef[] {
    const refs = this.context.cluster.certificates.values().map(issuerRefOf).filter(isExternal);
    return [...new Map(refs.map((ref) => [refId(ref), ref])).values()];
  }

  /** A reference does not tell that its issuer is cluster-wide, so there is one for each namespace. */
  #refsTo(issuer: ObjectRef): ObjectRef[] {
    if (issuer.namespace) return [issuer];
    return this.#inUse().filter((ref) => refId({ ...ref, namespace: undefined }) === refId(issuer));
  }

  async #noted(issuer: ObjectRef): Promise<string | undefined> {
    const secret = await this.context.cluster.secrets.read(keyOf(this.#placeOf(issuer)));
    return this.#unsaved.get(issuer) ?? secret?.metadata.annotations?.[annotations.roots];
  }

  async #shared(issuer: ObjectRef): Promise<SharedRoots | undefined> {
    const { trust, clock, time, signal } = this.context;
    const [text, now, last] = [await this.#noted(issuer), time.read(), this.#entries.get(issuer)];
    if (last && last.text === text && now.now < last.until) return last.shared;
    last?.cancel?.();
    const known = readReplies(text);
    const found = sharedRoots(known, now);
    if (!found) return void this.#entries.delete(issuer);

    const { ca, former, settlesAt } = found;
    const isSpread = former.length === 0 || (last?.shared?.spread && sameSigner(last.shared.ca.anchor, ca.anchor));
    const laggards = isSpread ? [] : trust.dependants({ issuers: this.#refsTo(issuer) }).laggards(ca.anchor, former);
    const ends = [
      settlesAt,
      ...ca.roots.map(({ notAfter }) => notAfter),
      ...(known?.former ?? []).map(({ until }) => until),
    ];
    const until = Math.min(...ends.filter((end) => end > now.now));
    const entry: Entry = { text, until, shared: { ...found, spread: laggards.length === 0 } };
    const expire = (): void => {
      entry.until = 0;
      if (!signal.aborted) void this.#lookAgain(issuer, entry);
    };
    trust.waitFor(laggards, issuer, expire);
    entry.cancel = clock.at(until, expire);
    if (!last) signal.addEventListener('abort', () => this.#entries.get(issuer)?.cancel?.());
    return this.#entries.set(issuer, entry).shared;
  }

  /** A laggard that has merely run is no reason to queue all the others. */
  async #lookAgain(issuer: ObjectRef, { shared: before }: Entry): Promise<void> {
    const after = before?.spread === false ? await this.#shared(issuer).catch(() => undefined) : undefined;
    if (after?.spread !== false || after.former.length !== before?.former.length) this.#tell(issuer);
  }

  #tell(issuer: ObjectRef): void {
    for (const ref of this.#refsTo(issuer)) this.changed.emit(ref);
  }

  async #sign(issuer: ObjectRef, { certificate, csr, requester, template }: Job): Promise<Issued | Pending> {
    const { time, events, cluster } = this.context;
    if (!certificate?.relay) throw new Fault('RequestRefused', 'It answers its CertificateRequests itself.');
    const reply = await certificate.relay(await csr());
    // One for another key is refused like any such reply, and teaches nothing.
    if ('pending' in reply || !isKeyOf(template, reply.issued)) return reply;
    const { issued: leaf, chain = [], roots = [] } = reply;
    const lacking = template.names.find(
      ({ type, value }) => !leaf.names.some((name) => name.type === type && name.value === value),
    );
    if (lacking) {
      const fault = `It left out "${lacking.value}". Let the CA sign that, or take it out of the spec.`;
      throw new Fault('BadReply', fault, { final: true });
    }
    if (roots.length === 0) return reply;
    const ca = authorityBehind({ leaf, chain, roots }, time.read());
    if (!ca) {
      const fault = 'In its CertificateRequest, status.certificate does not lead to a valid CA in status.ca.';
      const pool = [...roots, ...chain];
      const cause = chainFault(pathFrom(leaf, pool, time.read().now), pool);
      throw new Fault('BadReply', cause ? `${fault} ${cause}` : fault, { final: true });
    }
    const holder = cluster.certificates.get(requester);
    const learning = this.#learning.then(() => this.#learn(issuer, ca, leaf));
    this.#learning = learning.catch(() => undefined);
    const { last = certificate.anchor, present, fault } = await learning;
    if (fault && holder) events.record(holder, fault);
    if (!last || !present || sameSigner(last, present)) return reply;
    const message = 'The CA has a new root. Every Secret below gets it first, and a new certificate after that.';
    if (holder) events.record(holder, { reason: 'CAReplaced', message });
    // The reply stays in its request until the decision asks for it again.
    return { pending: { wakeAt: time.read().now, state: '', message } };
  }

  /** Gives the root that signs, as it was known before and as it is now. */
  async #learn(
    issuer: ObjectRef,
    ca: Authority,
    leaf: Cert,
  ): Promise<{ last?: Cert; present?: Cert; fault?: Diagnostic }> {
    const { trust, time } = this.context;
    const text = await this.#noted(issuer);
    const known = readReplies(text);
    const [last] = certsOf(known?.roots ?? []);
    const asked =
      last && sameSigner(last, ca.anchor) ? 0 : trust.dependants({ issuers: this.#refsTo(issuer) }).longest();
    const next = learn(known, ca, leaf, asked, time.read());
    const isNews = stableJson(next) !== text || this.#unsaved.get(issuer) !== undefined;
    return {
      last,
      present: certsOf(next.roots)[0],
      fault: isNews ? await this.#note(issuer, stableJson(next)) : undefined,
    };
  }

  /** Returns why it is only kept here, since renewals must not wait for it. */
  async #note(issuer: ObjectRef, text: string): Promise<Diagnostic | undefined> {
    const { secrets, writer } = this.context.cluster;
    const place = this.#placeOf(issuer);
    const found = await secrets.read(keyOf(place));
    const metadata = {
      ...{ ...found?.metadata, ...place },
      labels: { ...found?.metadata.labels, [managedLabel]: 'true' },
      annotations: { ...found?.metadata.annotations, [annotations.roots]: text },
    };
    try {
      await writer.write(found, { type: 'Opaque', ...found, metadata });
      return void this.#unsaved.delete(issuer);
    } catch (error) {
      if (!failedWith(error, 'Refused', 'NotFound')) throw error;
      this.#unsaved.set(issuer, text);
      const message = `Cannot write Secret ${keyOf(place)}, so a restart would forget its issuer's roots: ${error.message}`;
      return warning('WriteFailed', message);
    } finally {
      this.#tell(issuer);
    }
  }
}
