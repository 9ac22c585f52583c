/** Answers the PodCertificateRequests that name a signer of ours, with one write each. */
import { group, kinds } from '../../api/kinds.ts';
import { signerNameOf } from '../../api/pod-certificates.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { minute } from '../../api/time.ts';
import { needsReconcile } from '../../cluster/status.ts';
import { podSettingsOf, specOf } from '../../core/references.ts';
import { conditionsIn } from '../../core/status/conditions.ts';
import { pauseIn } from '../../issuance/key-providers.ts';
import { measure } from '../../runtime/measures.ts';
import type { Lane, Next } from '../../runtime/reconcile.ts';
import { objectRef, RefMap, typed, type ObjectRef } from '../../runtime/refs.ts';
import { keyOf, refOf, type Fields, type Resource } from '../../runtime/store.ts';
import { watch, type Context, type Feature, type Watch } from '../feature.ts';
import { answer, holdOn, issuedStatus, readPodRequest, type PodRequest, type Remark } from './plan.ts';
import { ServedKind } from './served-kind.ts';
import type { TrustBundles } from './trust-bundles.ts';

const requestKind = { kind: 'PodCertificateRequest', plural: 'podcertificaterequests', namespaced: true };
const prefix = signerNameOf('');

/** A Pod cannot start without its certificate, so these wait for no other work. */
const lane: Lane = { name: 'pods', workers: 32, together: 16, spare: 4, computes: true };

/** When a whole cluster waits, a few warnings say as much as all. */
const mostWarned = 20;

/** Only one that has no answer takes memory. */
function keep(request: Resource): PodRequest | undefined {
  const { metadata, spec } = request as PodRequest;
  if (!spec.signerName.startsWith(prefix) || conditionsIn(request).length > 0) return undefined;
  const { name, namespace, uid, resourceVersion } = metadata;
  return { metadata: { name, namespace, uid, resourceVersion }, spec };
}

const issuerOf = ({ spec }: PodRequest): ObjectRef =>
  objectRef(kinds.ClusterIssuer, { name: spec.signerName.slice(prefix.length) });

export class PodRequests implements Feature {
  readonly watches: Watch[];
  readonly served: ServedKind<PodRequest>;
  readonly #warned = new RefMap<true>();

  constructor(
    private readonly context: Context,
    private readonly bundles: TrustBundles,
  ) {
    const { cluster, issuers, podSigners, access } = context;
    this.served = new ServedKind(cluster.watching, access, requestKind, keep);
    const { cache } = this.served;
    const refTo = (key: string): ObjectRef => objectRef(cache.kind, refOf(key));
    const byIssuer = cache.index((request) => [issuerOf(request).name]);
    const sentTo = (issuer: ObjectRef): ObjectRef[] =>
      issuer.group === group && !issuer.namespace ? [...byIssuer(issuer.name)].map(refTo) : [];
    this.watches = [
      watch(cache, 'live', ({ key, source }) => source === 'change' && [refTo(key)]),
      // A backlog moves in groups, and within this lane.
      watch(cache, 'bulk', ({ key, source }) => source === 'first-list' && [refTo(key)]),
      watch(cluster.issuers, 'bulk', (update) => needsReconcile(update) && sentTo(update.ref)),
      ...[issuers.changed, podSigners].map((signal) => watch(signal, 'bulk', sentTo)),
    ];
  }

  synced(): Promise<void> {
    return this.served.cache.start(this.context.signal, { optional: true });
  }

  lane(ref: ObjectRef): Lane {
    const request = this.served.cache.get(keyOf(ref));
    const remote = request && this.context.issuance.lane(issuerOf(request));
    // A key provider that hangs holds up no other signer's Pods.
    return remote ? { ...lane, name: `pods, ${remote.name}`, computes: false } : lane;
  }

  async reconcile(ref: ObjectRef): Promise<Next> {
    const { standing, clock } = this.context;
    const request = await this.served.cache.read(keyOf(ref));
    const hold = request && (await this.#answer(await this.#withKey(request), ref));
    const isWarned = hold?.warning && (this.#warned.get(ref) ?? this.#warned.size < mostWarned);
    if (isWarned && request) {
      this.#warned.set(ref, true);
      standing.raise(typed(this.served.kind, request), 'request', hold);
      return { idle: 'needs-a-change' };
    }
    if (this.#warned.delete(ref)) standing.end(ref, 'request');
    // One that found no room for its warning may have to take the place of another.
    return hold ? { wakeAt: hold.until ?? clock.now() + minute } : { idle: 'deleted' };
  }

  /** A kubelet may be three releases behind its API server. That of 1.35 puts the key in a field that v1 does not show. */
  async #withKey(request: PodRequest): Promise<PodRequest> {
    if (request.spec.stubPKCS10Request || request.spec.pkixPublicKey) return request;
    const asSent = (await this.served.fetchIn('v1beta1', request.metadata)) as PodRequest | undefined;
    return asSent && asSent.metadata.uid === request.metadata.uid ? { ...request, spec: asSent.spec } : request;
  }

  /** Returns what it waits for. */
  async #answer(request: PodRequest, ref: ObjectRef): Promise<Diagnostic | undefined> {
    const { issuers, issuance, clock } = this.context;
    const opened = await issuers.open(issuerOf(request));
    const { issuer, blocker, signer } = opened;
    const { name } = opened.ref;
    if (!issuer)
      return warning(
        'IssuerNotFound',
        `ClusterIssuer ${name} does not exist. Create it, or correct the Pod's signerName.`,
      );
    const notReady = warning(
      'IssuerNotReady',
      `ClusterIssuer ${name} is not ready: ${(blocker ?? signer?.down)?.message ?? ''}`,
    );
    if (!specOf(issuer)) return notReady;
    const asked = readPodRequest(request, name, podSettingsOf(issuer));
    if ('message' in asked) return this.#deny(request, asked);
    const authority = signer?.authority;
    if (!authority || signer.down) return notReady;
    const hold = holdOn(authority, () => this.bundles.publishedAt(name, authority.anchor), clock.now());
    if (hold) return hold;

    const reply = await issuance.submit(asked, opened, ref);
    if ('stale' in reply) return this.#answer(request, ref);
    if ('denied' in reply)
      return this.#deny(request, {
        reason: 'RequestRefused',
        message: `The CA of ClusterIssuer ${name} may not sign it: ${reply.denied.why}.`,
      });
    const until = 'failed' in reply ? pauseIn(reply.failed) : undefined;
    if (until) return { reason: 'RateLimited', message: 'Its key provider is busy.', until };
    // The queue tries again, and warns if that does not help.
    if (!('issued' in reply)) throw 'failed' in reply ? reply.failed : new Error(reply.pending.message);
    await this.#write(request, issuedStatus(reply.issued, authority.chain, clock.now()));
    measure('issued', { reason: requestKind.kind });
    return undefined;
  }

  async #deny(request: PodRequest, why: Remark): Promise<undefined> {
    const { clock, events } = this.context;
    await this.#write(request, answer('Denied', why, clock.now()));
    events.record(typed(this.served.kind, request), { ...why, warning: true });
  }

  async #write(request: PodRequest, status: Fields): Promise<void> {
    await this.served.cache.patch(request, { status }, 'status');
  }
}
