/** Approves and signs the CertificateRequests that other programs make. */
import { certManager, certManagerKinds } from '../../api/cert-manager.ts';
import { group, kinds } from '../../api/kinds.ts';
import { iso, minute, second } from '../../api/time.ts';
import type { Standby } from '../../cluster/cert-manager/standby.ts';
import { slimMetadata } from '../../cluster/secrets.ts';
import { needsReconcile } from '../../cluster/status.ts';
import { issuerRefOf, specOf } from '../../core/references.ts';
import type { Denial } from '../../core/request/policy.ts';
import { base64 } from '../../core/secret/render.ts';
import { conditionOf, conditionsIn } from '../../core/status/conditions.ts';
import type { SigningRequest } from '../../issuance/issuance.ts';
import type { OpenIssuer } from '../../issuance/open-issuers.ts';
import { onlyCertificates } from '../../issuers/fault.ts';
import { certsToPem } from '../../pki/cert.ts';
import { doubling } from '../../runtime/clock.ts';
import type { Collection } from '../../runtime/collection.ts';
import { measure } from '../../runtime/measures.ts';
import type { Lane, Next } from '../../runtime/reconcile.ts';
import { refId, RefMap, refTo, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import type { Fields, Resource } from '../../runtime/store.ts';
import { watch, type Context, type Feature, type Watch } from '../feature.ts';
import { readSigningRequest } from './request.ts';

const kind = certManagerKinds.CertificateRequest;
const waiting: Next = { idle: 'needs-a-change' };

/** The reasons are cert-manager's, since the programs that make requests read them. */
type Said = [type: string, holds: boolean, reason: string, message: string];

function writtenRef({ spec }: Resource): { group: string; kind: string; name?: string } {
  const { issuerRef } = (spec ?? {}) as { issuerRef?: Partial<ObjectRef> };
  return { name: issuerRef?.name, group: issuerRef?.group || certManager, kind: issuerRef?.kind || kinds.Issuer.kind };
}
const issuerOf = (request: Resource): ObjectRef =>
  issuerRefOf({ ...request, spec: { issuerRef: writtenRef(request) } });
const holds = (request: Resource, type: string): boolean => conditionOf(request, type)?.status === 'True';

/** One that is finished, for another's issuer, or part of cert-manager's own work on a Certificate, takes no memory. */
function keep(request: Resource): Resource | undefined {
  const finished =
    holds(request, 'Ready') || ['Failed', 'Denied'].includes(conditionOf(request, 'Ready')?.reason ?? '');
  const ours = [certManager, group].includes(writtenRef(request).group);
  const internal = request.metadata.ownerReferences?.some(
    (owner) => owner.kind === 'Certificate' && owner.apiVersion === kind.apiVersion,
  );
  return finished || !ours || internal
    ? undefined
    : { metadata: slimMetadata(request.metadata), spec: request.spec, status: request.status };
}

export class RequestController implements Feature {
  readonly watches: Watch[];
  readonly #requests: Collection;
  readonly #failures = new RefMap<{ count: number; retryAt: number }>();

  constructor(
    private readonly context: Context,
    private readonly standby: Standby,
    private readonly approve: boolean,
  ) {
    const { cluster, issuers } = context;
    this.#requests = cluster.follow([kind], {}, keep);
    const sentTo = this.#requests.index((request) => [refId(issuerOf(request))]);
    this.watches = [
      watch(this.#requests, 'live', ({ ref, source }) => source !== 'own-write' && [ref]),
      watch(cluster.issuers, 'due', (update) => needsReconcile(update) && sentTo(refId(update.ref))),
      watch(issuers.changed, 'due', (ref) => sentTo(refId(ref))),
      watch(standby, 'due', () => this.#requests.values()),
    ];
  }

  lane(ref: ObjectRef): Lane | undefined {
    const request = this.#requests.get(ref);
    return request && this.context.issuance.lane(issuerOf(request));
  }

  async reconcile(ref: ObjectRef): Promise<Next> {
    const { issuers, issuance } = this.context;
    const request = await this.#requests.read(ref);
    if (!request) this.#failures.delete(ref);
    if (!request || this.standby.reason) this.context.standing.end(ref, 'request');
    if (!request || this.standby.reason) return waiting;
    if (holds(request, 'Denied')) return this.#end(request, 'Denied', 'An approver denied it.');
    const approved = holds(request, 'Approved');
    if (!approved && !this.approve) return waiting;

    const asked = readSigningRequest(request.spec);
    if (typeof asked === 'string')
      return this.#end(request, 'Failed', asked, ['InvalidRequest', true, 'RequestParsingError', asked]);
    if (writtenRef(request).kind !== issuerOf(request).kind)
      return this.#end(
        request,
        'Failed',
        'spec.issuerRef.kind is neither Issuer nor ClusterIssuer. Make a new CertificateRequest.',
      );
    const opened = await issuers.open(issuerOf(request));
    const spec = specOf(opened.issuer);
    const notReady = `Its issuer is not ready: ${opened.blocker?.message ?? ''}`;
    if (!spec) return this.#pend(request, notReady);

    // Also if someone else approved it: the policy is the issuer's.
    const denied = issuance.review(asked, opened, ref);
    if (denied && (approved || denied.by === 'policy')) return this.#deny(request, denied);
    if (!approved) {
      await this.#report(request, [['Approved', true, group, "It is within its issuer's policy, or that has none."]]);
      return this.reconcile(ref);
    }
    if (spec.selfSigned ?? spec.acme) return this.#end(request, 'Failed', onlyCertificates().message);
    if (opened.blocker?.reason === 'Connecting') return waiting;
    return opened.blocker ? this.#pend(request, notReady) : this.#sign(request, asked, opened);
  }

  async #sign(request: ApiObject, asked: SigningRequest, opened: OpenIssuer): Promise<Next> {
    const { issuance, clock } = this.context;
    const ref = refTo(request);
    const { count = 0, retryAt = 0 } = this.#failures.get(ref) ?? {};
    if (clock.now() < retryAt) return { wakeAt: retryAt };
    const reply = await issuance.submit(asked, opened, ref);
    if ('stale' in reply) return this.reconcile(ref);
    if ('denied' in reply) return this.#deny(request, reply.denied);
    if ('issued' in reply) {
      const { issued, chain = [] } = reply;
      const { authority } = opened.signer ?? {};
      const fields = {
        certificate: base64(certsToPem([issued, ...(authority?.chain ?? chain)])),
        ca: authority && base64(certsToPem(authority.roots)),
      };
      measure('issued', { reason: kind.kind });
      return this.#report(request, [['Ready', true, 'Issued', `It is valid until ${iso(issued.notAfter)}.`]], fields);
    }
    const { reason, message, outlook } = 'failed' in reply ? reply.failed : onlyCertificates();
    if (reason === 'ServerRefused') return this.#end(request, 'Failed', message);
    const wakeAt = Math.max(clock.now() + doubling(count + 1, second, 5 * minute), outlook.retryAt ?? 0);
    this.#failures.set(ref, { count: count + 1, retryAt: wakeAt });
    await this.#pend(request, message);
    return { wakeAt };
  }

  #deny(request: ApiObject, { by, why }: Denial): Promise<Next> {
    const message = by === 'policy' ? `The policy of its issuer ${why}` : `Its CA may not sign it: ${why}.`;
    if (holds(request, 'Approved')) return this.#end(request, 'Failed', message);
    return this.#end(request, 'Denied', message, ['Denied', true, group, message]);
  }

  #pend(request: ApiObject, message: string): Promise<Next> {
    return this.#report(request, [['Ready', false, 'Pending', message]]);
  }

  #end(request: ApiObject, reason: string, message: string, ...more: Said[]): Promise<Next> {
    return this.#report(request, [...more, ['Ready', false, reason, message]], {
      failureTime: iso(this.context.clock.now()),
    });
  }

  async #report(request: ApiObject, said: Said[], fields: Fields = {}): Promise<Next> {
    const { events, standing, clock } = this.context;
    const [, , state, why = ''] = said.find(([type]) => type === 'Ready') ?? [];
    standing.set(request, 'request', state === 'Pending' ? { reason: state, message: why } : undefined);
    const fresh = said.filter(([type, , , message]) => conditionOf(request, type)?.message !== message);
    if (fresh.length === 0 || this.standby.reason) return waiting;
    const conditions = conditionsIn(request).filter((found) => !fresh.some(([type]) => type === found.type));
    for (const [type, held, reason, message] of fresh)
      conditions.push({ type, status: held ? 'True' : 'False', reason, message, lastTransitionTime: iso(clock.now()) });
    await this.#requests.for(request).patch(request, { status: { ...fields, conditions } }, 'status');
    for (const [type, held, reason, message] of fresh)
      if (type === 'Ready' && reason !== 'Pending') events.record(request, { reason, message, warning: !held });
    return waiting;
  }
}
