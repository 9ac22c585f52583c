/** Has someone else's request signed, by any type of issuer. Both kinds of request go this way once they are approved. */
import { minute, second } from '../../api/time.ts';
import { specOf } from '../../core/references.ts';
import type { Denial } from '../../core/request/policy.ts';
import { shortHash } from '../../core/request/summary.ts';
import { fileText } from '../../core/secret/current.ts';
import { storedRef } from '../../core/stored-refs.ts';
import type { SigningRequest, Submitted } from '../../issuance/issuance.ts';
import { pauseIn } from '../../issuance/key-providers.ts';
import type { OpenIssuer } from '../../issuance/open-issuers.ts';
import { specHash } from '../../issuance/order-book.ts';
import { OrderKeeper } from '../../issuance/orders.ts';
import { Fault } from '../../issuers/fault.ts';
import type { Signer } from '../../issuers/issuer.ts';
import { inMemory } from '../../keys/memory.ts';
import type { Cert } from '../../pki/cert.ts';
import { readPrivateKey } from '../../pki/private-key.ts';
import type { SigningKey } from '../../pki/signature.ts';
import { attributes, encodeSubject, readSubject } from '../../pki/subject.ts';
import { doubling } from '../../runtime/clock.ts';
import { measure } from '../../runtime/measures.ts';
import { RefMap, refTo, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import { keyOf, type Resource } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';

export interface Task {
  request: ApiObject;
  /** The request, in the namespace where an order for it is kept. */
  place: ObjectRef;
  asked: SigningRequest;
  issuer: ObjectRef;
  /** For a self-signed one: the annotation that names the Secret with its key. */
  keyNote: string;
}

export interface Remark {
  reason: string;
  message: string;
}

/** `under way` is a wait that needs nobody. Nothing is known until an issuer's server has first answered. */
export type Verdict =
  | { issued: Cert; chain: Cert[]; roots?: Cert[]; caEnds?: number }
  | { denied: Denial }
  | { failed: Remark }
  | { waiting: Remark; wakeAt?: number; underWay?: boolean }
  | undefined;

export const keySecretOf = ({ metadata }: Resource, { namespace }: ObjectRef, keyNote: string): string[] => {
  const name = metadata.annotations?.[keyNote];
  return name ? [keyOf({ namespace, name })] : [];
};

export const describeRefusal = ({ by, why }: Denial): string =>
  by === 'policy' ? `The policy of its issuer ${why}` : `Its CA may not sign it: ${why}.`;

export function whyNobody({ template }: SigningRequest): string | undefined {
  const named = template.names.length + readSubject(template.subject).length > 0;
  return named ? undefined : 'spec.request has neither a subject nor names. Make a new request.';
}

/** Java refuses an empty issuer name, so what will sign gets the name of its request, as a Certificate would. */
export function withSubject(asked: SigningRequest, { metadata }: Resource, { issuer }: OpenIssuer): SigningRequest {
  const { template } = asked;
  const { selfSigned, ca } = specOf(issuer) ?? {};
  if (readSubject(template.subject).length > 0 || !(selfSigned ?? (ca && template.isCA))) return asked;
  const subject = encodeSubject([[{ oid: attributes.OU, value: metadata.name.slice(0, 64) }]]);
  return { ...asked, template: { ...template, subject } };
}

export class Signing {
  readonly #orders: OrderKeeper;
  readonly #pauses = new RefMap<{
    uid?: string;
    inputs: string;
    failures: number;
    verdict: Verdict & { wakeAt: number };
  }>();

  constructor(private readonly context: Context) {
    this.#orders = new OrderKeeper(context);
  }

  /** For a request that is over or gone. Returns when to come back. */
  finish(place: ObjectRef): Promise<number | undefined> {
    this.#pauses.delete(place);
    return this.#orders.tidy(place);
  }

  async sign(task: Task): Promise<Verdict> {
    const { issuers, clock } = this.context;
    const { request, place } = task;
    const { uid } = request.metadata;
    const opened = await issuers.open(task.issuer);
    const { signer, blocker, inputs } = opened;
    if (blocker?.reason === 'Connecting') return undefined;
    if (!signer) {
      const reason = blocker.reason === 'IssuerNotFound' ? blocker.reason : 'IssuerNotReady';
      return { waiting: { reason, message: `Its issuer is not ready: ${blocker.message}` } };
    }
    if (signer.down)
      return { waiting: { reason: 'IssuerNotReady', message: `Its issuer is not ready: ${signer.down.message}` } };
    const known = this.#pauses.get(place);
    const last = known?.uid === uid && known?.inputs === inputs ? known : undefined;
    if (last && clock.now() < last.verdict.wakeAt) return last.verdict;

    const reply = await this.#submit(task, opened, signer);
    if ('stale' in reply) return this.sign(task);
    if ('issued' in reply) {
      const { issued, chain = [] } = reply;
      const roots = specOf(opened.issuer)?.selfSigned ? [issued] : signer.authority?.roots;
      measure('issued', { reason: request.kind });
      return { issued, chain: signer.authority?.chain ?? chain, roots, caEnds: signer.authority?.notAfter };
    }
    if ('denied' in reply || 'waiting' in reply) return reply;
    const failures = (last?.failures ?? 0) + Number('failed' in reply);
    const pause = (waiting: Remark, wakeAt: number, underWay: boolean): Verdict =>
      this.#pauses.set(place, { uid, inputs, failures, verdict: { waiting, wakeAt, underWay } }).verdict;
    if ('pending' in reply)
      return pause({ reason: 'OrderPending', message: reply.pending.message }, reply.pending.wakeAt, true);
    const { reason, message, outlook } = reply.failed;
    const busy = pauseIn(reply.failed);
    if (busy) return pause({ reason: 'RateLimited', message }, busy, true);
    // Only an order outlives a refusal, as for a stale nonce.
    if (outlook.final ?? (reason === 'ServerRefused' && !specOf(opened.issuer)?.acme))
      return { failed: { reason, message } };
    return pause(
      { reason, message },
      Math.max(clock.now() + doubling(failures, second, 5 * minute), outlook.retryAt ?? 0),
      false,
    );
  }

  async #submit(task: Task, opened: OpenIssuer, signer: Signer): Promise<Submitted | { waiting: Remark }> {
    const { issuance, clock } = this.context;
    const { request, place } = task;
    const asked = withSubject(task.asked, request, opened);
    const { names, isCA, subject } = asked.template;
    const desired = {
      ...{ apiVersion: request.apiVersion, kind: request.kind, names, isCA, subject: readSubject(subject) },
      metadata: { ...request.metadata, namespace: place.namespace },
      duration: asked.duration,
    };
    const refused = signer.refuses?.(desired);
    if (refused) return { failed: new Fault('RequestRefused', refused, { final: true }) };
    if (specOf(opened.issuer)?.selfSigned) {
      const key = await this.#ownKey(task);
      return 'publicKey' in key
        ? issuance.submit({ ...asked, request: { desired, key } }, opened, refTo(request))
        : key;
    }
    if (!this.context.cluster.remoteDriverOf(task.issuer)) return issuance.submit(asked, opened, refTo(request));

    const issuerSpec = specHash(opened.issuer);
    const id = shortHash([request.metadata.uid, issuerSpec]);
    await this.#orders.tidy(place, id);
    const orders = await this.#orders.read(place);
    const state = orders.book.current?.state;
    const reply = await issuance.submit({ ...asked, request: { desired, state } }, opened, refTo(request));
    if (!('pending' in reply)) return reply;
    const current = { request: id, issuer: storedRef(opened.ref), issuerSpec, state: reply.pending.state };
    await this.#orders.save(place, orders, { ...orders.book, current }, { signer });
    return reply.pending.wakeAt > clock.now() ? reply : { stale: true };
  }

  /** The reasons are cert-manager's. */
  async #ownKey({
    request,
    place,
    asked,
    keyNote,
  }: Task): Promise<SigningKey | { failed: Fault } | { waiting: Remark }> {
    const fail = (message: string): { failed: Fault } => ({
      failed: new Fault('RequestRefused', `${message} Make a new ${request.kind}.`, { final: true }),
    });
    const [name] = keySecretOf(request, place, keyNote);
    if (!name)
      return fail(
        `A selfSigned issuer needs the annotation ${keyNote}, with the name of the Secret that holds the key.`,
      );
    // A reference will not do: it is no right to sign.
    const secret = await this.context.cluster.secrets.read(name);
    const key = readPrivateKey(fileText(secret, 'tls.key'));
    if (!secret)
      return {
        waiting: {
          reason: 'SecretNotFound',
          message: `Secret ${name} does not exist. Create it, with the key in tls.key.`,
        },
      };
    if (typeof key === 'string')
      return {
        waiting: {
          reason: 'ErrorParsingKey',
          message: `tls.key in Secret ${name} is ${key}. Store the key there as PEM.`,
        },
      };
    const fits = key.publicKey.der.equals(asked.template.publicKey.der);
    return fits ? inMemory(key) : fail(`tls.key in Secret ${name} is not the key of spec.request.`);
  }
}
