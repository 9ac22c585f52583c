/** Approves and signs the CertificateRequests that other programs make. */
import { certManager, certManagerKinds } from '../../api/cert-manager.ts';
import { group } from '../../api/kinds.ts';
import { minute } from '../../api/time.ts';
import {
  answerOf,
  approval,
  certificateOf,
  denial,
  externalApproval,
  holds,
  issuerOf,
  tellRequest,
  writtenRef,
  type Said,
} from '../../cluster/cert-manager/requests.ts';
import { Standby } from '../../cluster/cert-manager/standby.ts';
import { needsReconcile } from '../../cluster/status.ts';
import { isExternal, specOf } from '../../core/references.ts';
import type { Denial } from '../../core/request/policy.ts';
import { sooner } from '../../core/status/outcome.ts';
import { orderedBy } from '../../issuance/order-book.ts';
import { readSigningRequest } from '../../issuance/read-request.ts';
import type { Lane, Next } from '../../runtime/reconcile.ts';
import { refId, refTo, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import type { Fields, Resource } from '../../runtime/store.ts';
import { watch, type Context, type Feature, type Watch } from '../feature.ts';
import { describeRefusal, keySecretOf, Signing, whyNobody, withSubject, type Remark } from './signing.ts';

const waiting: Next = { idle: 'needs-a-change' };
const keyNote = `${certManager}/private-key-secret-name`;

const isOpen = (request: Resource | undefined): request is ApiObject => !!request?.spec && !certificateOf(request);

export class RequestController implements Feature {
  readonly watches: Watch[];
  readonly #signing: Signing;

  constructor(
    private readonly context: Context,
    private readonly standby: Standby,
    private readonly approve: boolean,
  ) {
    const { cluster, issuers } = context;
    const { requests, secrets } = cluster;
    this.#signing = new Signing(context);
    const sentTo = requests.index((request) => (isOpen(request) ? [refId(issuerOf(request))] : []));
    const signedWith = requests.index((request) =>
      isOpen(request) ? keySecretOf(request, refTo(request), keyNote) : [],
    );
    const ordering = (key: string): ObjectRef[] =>
      orderedBy(secrets.cached(key)).filter(({ kind }) => kind === certManagerKinds.CertificateRequest.kind);
    this.watches = [
      watch(
        requests,
        'live',
        ({ ref, before, after, source }) => source !== 'own-write' && isOpen(before ?? after) && [ref],
      ),
      watch(cluster.issuers, 'due', (update) => needsReconcile(update) && sentTo(refId(update.ref))),
      watch(issuers.changed, 'due', (ref) => sentTo(refId(ref))),
      watch(secrets, 'live', ({ key }) => signedWith(key)),
      // An order may have outlived its request while no operator ran.
      watch(secrets, 'due', ({ key, source }) => source !== 'own-write' && ordering(key)),
      watch(standby, 'due', () => requests.values().filter(isOpen)),
    ];
  }

  lane(ref: ObjectRef): Lane | undefined {
    const request = this.context.cluster.requests.get(ref);
    return isOpen(request) ? this.context.issuance.lane(issuerOf(request)) : { name: 'cleaning up', workers: 32 };
  }

  async reconcile(ref: ObjectRef): Promise<Next> {
    const { cluster, standing } = this.context;
    const request = await cluster.requests.read(ref);
    const next = isOpen(request) && !this.standby.reason ? await this.#step(request) : undefined;
    if (next) return next;
    standing.end(ref, 'request');
    return this.standby.reason ? waiting : sooner(waiting, await this.#signing.finish(ref));
  }

  /** Nothing, once it is over. */
  async #step(request: ApiObject): Promise<Next | undefined> {
    const { issuers, issuance } = this.context;
    const [place, issuer] = [refTo(request), issuerOf(request)];
    if (isExternal(issuer)) return this.#approveExternal(request, issuer);
    if (holds(request, 'Denied')) return this.#report(request, [denial]);
    const approved = holds(request, 'Approved');
    if (!approved && !this.approve) return waiting;

    const asked = readSigningRequest(request.spec);
    const invalid = (why: string): Promise<undefined> =>
      this.#fail(request, why, ['InvalidRequest', true, 'RequestParsingError', why]);
    if (typeof asked === 'string') return invalid(asked);
    const nobody = whyNobody(asked);
    if (nobody) return invalid(nobody);
    if (writtenRef(request).kind !== issuer.kind)
      return this.#fail(
        request,
        'spec.issuerRef.kind is neither Issuer nor ClusterIssuer. Make a new CertificateRequest.',
      );
    const opened = await issuers.open(issuer);
    // Also if someone else approved it: the policy is the issuer's.
    const denied = issuance.review(withSubject(asked, request, opened), opened, place);
    if (denied && (approved || denied.by === 'policy')) return this.#deny(request, denied);
    if (!approved && specOf(opened.issuer)) {
      await this.#report(request, [approval]);
      return this.reconcile(place);
    }
    if (!approved)
      return this.#pend(request, {
        reason: 'IssuerNotReady',
        message: `Its issuer is not ready: ${opened.blocker?.message ?? ''}`,
      });

    const verdict = await this.#signing.sign({ request, place, asked, issuer, keyNote });
    if (!verdict) return waiting;
    if ('denied' in verdict) return this.#deny(request, verdict.denied);
    if ('failed' in verdict) return this.#fail(request, verdict.failed.message);
    if ('issued' in verdict) return this.#report(request, ...answerOf(verdict.issued, verdict.chain, verdict.roots));
    return sooner(await this.#pend(request, verdict.waiting, verdict.underWay), verdict.wakeAt);
  }

  /** Its own controller does all the rest. */
  async #approveExternal(request: ApiObject, issuer: ObjectRef): Promise<Next> {
    const { issuers, standing, clock } = this.context;
    if (!this.approve) return waiting;
    const right = await issuers.external.mayApprove(issuer);
    standing.set(
      request,
      'request',
      right === true ? undefined : { reason: 'ApprovalPending', message: `It waits for approval. ${right}` },
    );
    if (right !== true) return sooner(waiting, clock.now() + minute);
    await this.#report(request, [externalApproval]);
    return waiting;
  }

  #deny(request: ApiObject, denied: Denial): Promise<undefined> {
    const message = describeRefusal(denied);
    if (holds(request, 'Approved')) return this.#fail(request, message);
    return this.#report(request, [
      ['Denied', true, group, message],
      ['Ready', false, 'Denied', message],
    ]);
  }

  #fail(request: ApiObject, message: string, ...more: Said[]): Promise<undefined> {
    return this.#report(request, [...more, ['Ready', false, 'Failed', message]]);
  }

  async #pend(request: ApiObject, { message }: Remark, underWay = false): Promise<Next> {
    this.context.standing.set(request, 'request', underWay ? undefined : { reason: 'Pending', message });
    await this.#report(request, [['Ready', false, 'Pending', message]]);
    return waiting;
  }

  async #report(request: ApiObject, said: Said[], fields?: Fields): Promise<undefined> {
    for (const [type, held, reason, message] of await tellRequest(this.context, request, said, fields))
      if (type === 'Ready' && reason !== 'Pending')
        this.context.events.record(request, { reason, message, warning: !held });
  }
}
