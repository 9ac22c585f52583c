/** Approves and signs the CertificateRequests that other programs make. */
import { certManager, certManagerKinds } from '../../api/cert-manager.ts';
import type { Condition } from '../../api/fields.ts';
import { group } from '../../api/kinds.ts';
import { iso, minute, second } from '../../api/time.ts';
import type { Standby } from '../../cluster/cert-manager/standby.ts';
import { slimMetadata } from '../../cluster/secrets.ts';
import { validityOf } from '../../core/certificate/schedule.ts';
import { issuerKeyOf, specOf, type Certificate } from '../../core/references.ts';
import { denial } from '../../core/request/policy.ts';
import { base64 } from '../../core/secret/render.ts';
import { conditionOf } from '../../core/status/conditions.ts';
import { Fault } from '../../issuers/fault.ts';
import type { Signer } from '../../issuers/issuer.ts';
import { certsToPem } from '../../pki/cert.ts';
import { signed } from '../../pki/chain.ts';
import { forbidden } from '../../pki/constraints.ts';
import type { Cache } from '../../runtime/cache.ts';
import { doubling } from '../../runtime/clock.ts';
import { measure } from '../../runtime/measures.ts';
import type { Controller, Lane, Next } from '../../runtime/reconcile.ts';
import { keyOf, type Fields, type Resource } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { readSigningRequest, type SigningRequest } from './request.ts';

const kind = certManagerKinds.CertificateRequest;
const waiting: Next = { idle: 'needs-a-change' };

/** The reasons are cert-manager's, since the programs that make requests read them. */
type ConditionState = [type: string, holds: boolean, reason: string, message: string];

const refOf = ({ spec }: Resource): { group?: string; kind?: string } =>
  (spec as { issuerRef?: object } | undefined)?.issuerRef ?? {};
const issuerOf = (request: Resource): string =>
  issuerKeyOf({
    ...request,
    spec: { issuerRef: { ...refOf(request), group: refOf(request).group || certManager } },
  } as Certificate);
const holds = (request: Resource, type: string): boolean => conditionOf(request, type)?.status === 'True';

/** One that is finished, for another's issuer, or part of cert-manager's own work on a Certificate, takes no memory. */
function keep(request: Resource): Resource | undefined {
  const finished =
    holds(request, 'Ready') || ['Failed', 'Denied'].includes(conditionOf(request, 'Ready')?.reason ?? '');
  const ours = [certManager, group].includes(refOf(request).group || certManager);
  const internal = request.metadata.ownerReferences?.some(
    (owner) => owner.kind === 'Certificate' && owner.apiVersion === kind.apiVersion,
  );
  return finished || !ours || internal
    ? undefined
    : { metadata: slimMetadata(request.metadata), spec: request.spec, status: request.status };
}

export class RequestController implements Controller {
  readonly name = kind.kind;
  readonly #cache: Cache<Resource>;
  readonly #to: (issuerKey: string) => ReadonlySet<string>;
  readonly #failures = new Map<string, { count: number; retryAt: number }>();

  constructor(
    private readonly context: Context,
    private readonly standby: Standby,
    private readonly approve: boolean,
  ) {
    this.#cache = context.objects.optional(kind, {}, keep);
    this.#to = this.#cache.index((request) => [issuerOf(request)]);
    this.#cache.onUpdate(({ key, source }) => source !== 'own-write' && context.queue.add(this, key, 'live'));
    standby.onChange(() => {
      for (const request of this.#cache.values()) this.issuerChanged(issuerOf(request));
    });
  }

  issuerChanged(issuerKey: string): void {
    for (const key of this.#to(issuerKey)) this.context.queue.add(this, key, 'due');
  }

  lane(key: string): Lane | undefined {
    const request = this.#cache.get(key);
    const issuerKey = request && issuerOf(request);
    const server = issuerKey && this.context.objects.remoteDriverOf(this.context.objects.issuer(issuerKey));
    return server ? { name: `issuer ${issuerKey}`, workers: server.workers } : undefined;
  }

  async reconcile(key: string): Promise<Next> {
    const { signers, clock } = this.context;
    const request = await this.#cache.read(key);
    if (!request) this.#failures.delete(key);
    if (!request || this.standby.reason) return waiting;
    const end = (reason: string, message: string, ...more: ConditionState[]): Promise<Next> =>
      this.#report(request, [...more, ['Ready', false, reason, message]], { failureTime: iso(clock.now()) });
    const pend = (message: string): Promise<Next> => this.#report(request, [['Ready', false, 'Pending', message]]);
    if (holds(request, 'Denied')) return end('Denied', 'An approver denied it.');
    const approved = holds(request, 'Approved');
    if (!approved && !this.approve) return waiting;

    const asked = readSigningRequest(request.spec);
    if (typeof asked === 'string') return end('Failed', asked, ['InvalidRequest', true, 'RequestParsingError', asked]);
    if (!['Issuer', 'ClusterIssuer'].includes(refOf(request).kind || 'Issuer'))
      return end('Failed', 'spec.issuerRef.kind is neither Issuer nor ClusterIssuer. Make a new CertificateRequest.');
    const issuerKey = issuerOf(request);
    const { issuer, signer, blocker } = await signers.open(issuerKey);
    const spec = specOf(issuer);
    if (!spec) return pend(`Its issuer is not ready: ${blocker?.message ?? ''}`);

    // Also if someone else approved it: the policy is the issuer's.
    const denied =
      spec.policy &&
      denial(spec.policy, { ...asked.template, duration: asked.duration, namespace: request.metadata.namespace ?? '' });
    const why = `The policy of its issuer ${denied ?? ''}`;
    if (denied) return approved ? end('Failed', why) : end('Denied', why, ['Denied', true, group, why]);
    if (!approved) {
      await this.#report(request, [['Approved', true, group, "It is within its issuer's policy, or that has none."]]);
      return this.#again(request);
    }
    if (spec.selfSigned ?? spec.acme)
      return end('Failed', 'A selfSigned or acme issuer signs only Certificates. Use one of those, or another issuer.');
    if (!signer) return blocker.reason === 'Connecting' ? waiting : pend(`Its issuer is not ready: ${blocker.message}`);
    const constraint = signer.authority && forbidden(asked.template, signer.authority.path);
    if (constraint) return end('Failed', `Its CA may not sign it: ${constraint.why}.`);

    const failed = this.#failures.get(key);
    if (failed && clock.now() < failed.retryAt) return { wakeAt: failed.retryAt };
    try {
      return await this.#sign(request, issuerKey, signer, asked);
    } catch (error) {
      if (!(error instanceof Fault) || this.context.signal.aborted) throw error;
      if (error.reason === 'ServerRefused') return end('Failed', error.message);
      const count = (failed?.count ?? 0) + 1;
      const retryAt = Math.max(clock.now() + doubling(count, second, 5 * minute), error.outlook.retryAt ?? 0);
      this.#failures.set(key, { count, retryAt });
      await pend(error.message);
      return { wakeAt: retryAt };
    }
  }

  #again({ metadata }: Resource): Next {
    this.context.queue.add(this, keyOf(metadata), 'live');
    return waiting;
  }

  async #sign(
    request: Resource,
    issuerKey: string,
    signer: Signer,
    { csr, template, duration }: SigningRequest,
  ): Promise<Next> {
    const { signers, remotes, clock } = this.context;
    const reserving = signers.reserve(issuerKey, duration);
    if (reserving) return reserving.then(() => this.#again(request));
    const { authority } = signer;
    const validity = validityOf(duration, clock.now(), authority?.notAfter);
    const signing = await signer.signRequest?.({ ...template, ...validity }, csr.der, {
      duration,
      metadata: request.metadata,
    });
    if (!signing?.issued.publicKey.der.equals(csr.publicKey.der))
      throw new Fault('BadReply', "Its issuer returned another key's certificate.");
    const { issued, chain = [] } = signing;
    if (authority && !signed(authority.signer, issued)) {
      await remotes.sawOtherSigner(issuerKey, issued, chain);
      throw new Fault('BadReply', 'Its issuer signs with a new CA.');
    }
    if (authority?.remote) await signers.reserveAll(issuerKey, issued.notAfter - issued.notBefore);
    const fields = {
      certificate: base64(certsToPem([issued, ...(authority?.chain ?? chain)])),
      ca: authority && base64(certsToPem(authority.roots)),
    };
    measure('issued', { reason: kind.kind });
    return this.#report(request, [['Ready', true, 'Issued', `It is valid until ${iso(issued.notAfter)}.`]], fields);
  }

  async #report(request: Resource, conditions: ConditionState[], fields: Fields = {}): Promise<Next> {
    const { events, clock } = this.context;
    const fresh = conditions.filter(([type, , , message]) => conditionOf(request, type)?.message !== message);
    if (fresh.length === 0 || this.standby.reason) return waiting;
    const others = ((request.status as { conditions?: Condition[] } | undefined)?.conditions ?? []).filter(
      (found) => !fresh.some(([type]) => type === found.type),
    );
    const lastTransitionTime = iso(clock.now());
    const added = fresh.map(([type, held, reason, message]) => ({
      type,
      status: held ? 'True' : 'False',
      reason,
      message,
      lastTransitionTime,
    }));
    await this.#cache.patch(request, { status: { ...fields, conditions: [...others, ...added] } }, 'status');
    for (const [type, held, reason, message] of fresh)
      if (type === 'Ready') events.record(kind, request, { reason, message, warning: !held });
    return waiting;
  }
}
