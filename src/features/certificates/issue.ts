/** Gets one certificate signed: the key, the order if it takes one, and the checks on what comes back. */
import { isDeepStrictEqual } from 'node:util';
import { isTheirs, marked } from '../../api/cert-manager.ts';
import { afterSigning, type Issue, type Write } from '../../core/certificate/decide.ts';
import type { Input } from '../../core/certificate/input.ts';
import { issuerKeyOf, type Certificate } from '../../core/references.ts';
import { templateOf } from '../../core/request/request.ts';
import type { Setback } from '../../core/status/backoff.ts';
import type { OpenIssuer } from '../../issuance/open-issuers.ts';
import { Fault } from '../../issuers/fault.ts';
import type { Signer, Signing } from '../../issuers/issuer.ts';
import type { Cert } from '../../pki/cert.ts';
import { isKeyOf, signed } from '../../pki/chain.ts';
import type { PrivateKey } from '../../pki/private-key.ts';
import type { Priority } from '../../runtime/reconcile.ts';
import { keyOf } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { ending, limitOf, requestOf } from './order-book.ts';
import { specHash, type OrderKeeper, type Orders } from './orders.ts';

/** What one run of the controller carries from one attempt to the next. */
export interface Carried {
  priority: Priority;
  /** A key that was made for a step that then had to look again. */
  spareKey?: PrivateKey;
  sawOtherSigner?: boolean;
  /** The order is over. It is ended once the failure is in the status, so that no crash gets a new one for free. */
  orderFailed?: boolean;
}

export interface Attempt {
  certificate: Certificate;
  input: Input;
  opened: OpenIssuer;
  orders: Orders;
  issue: Issue;
  run: Carried;
}

/** Nothing means that it had to wait for something, and the situation may have changed meanwhile. */
export type Result = Write | { setback: Setback } | undefined;

export class Signings {
  constructor(
    private readonly context: Context,
    private readonly orders: OrderKeeper,
  ) {}

  async attempt(attempt: Attempt): Promise<Result> {
    const { certificate, input, opened, orders, issue, run } = attempt;
    const { desired, current, issuer } = input;
    const reserving = this.context.signers.reserve(issuerKeyOf(certificate), desired.duration);
    if (reserving || !opened.signer) return reserving?.then(() => undefined);
    const order = this.#resumable(attempt);
    let key = order?.key ?? ('key' in issue.key ? issue.key.key : undefined);
    if (!key && 'type' in issue.key) {
      const made = run.spareKey && isDeepStrictEqual(run.spareKey.type, issue.key.type);
      if (!made) run.spareKey = await this.context.makeKey(issue.key.type, desired, run.priority);
      if (!made && issue.key.type.algorithm === 'RSA') return undefined;
      [key, run.spareKey] = [run.spareKey, undefined];
    }
    if (!key) return undefined;

    const ours =
      issuer.kind === 'public' && current.record && (current.record.origin ?? issuer.origin) === issuer.origin;
    const job = {
      desired,
      state: order?.state,
      replaces: ours && input.now < (current.leaf?.notAfter ?? 0) ? current.leaf : undefined,
    };
    let signing: Signing;
    try {
      signing = await opened.signer.sign(templateOf(input, key), key, job);
    } catch (error) {
      if (!(error instanceof Fault) || this.context.signal.aborted) throw error;
      return this.#failed(attempt, error);
    }
    if ('failed' in signing) return this.#failed(attempt, new Fault('IssuanceFailed', signing.failed));
    if ('issued' in signing) return this.#issued(attempt, opened.signer, key, signing.issued, signing.chain ?? []);

    const { wakeAt: until, state, message } = signing.pending;
    const issuerSpec = specHash(opened.issuer);
    const placedWith = isTheirs(issuerKeyOf(certificate)) ? marked(desired.issuer) : desired.issuer;
    const placed = { request: requestOf(input, issuerSpec), issuer: placedWith, issuerSpec, state };
    const book = order ? orders.book : ending(orders.book, input.now);
    const waiting = { reason: 'OrderPending', message, until } as const;
    await this.orders.save(
      keyOf(certificate.metadata),
      orders,
      { ...book, current: placed },
      { key, waiting, signer: opened.signer },
    );
    return undefined;
  }

  /** The stored order, if it asks for what is wanted now, with a key that may be used. */
  #resumable({ input, opened, orders, issue }: Attempt): { key: PrivateKey; state: string } | undefined {
    const { book, key } = orders;
    if (!key || book.current?.request !== requestOf(input, specHash(opened.issuer))) return undefined;
    const same = (other: PrivateKey | undefined): boolean => other?.publicKey.der.equals(key.publicKey.der) ?? false;
    const fits =
      'key' in issue.key
        ? same(issue.key.key)
        : isDeepStrictEqual(key.type, issue.key.type) && !same(input.current.key);
    return fits ? { key, state: book.current.state } : undefined;
  }

  async #failed({ certificate, input, orders, run }: Attempt, { message, outlook }: Fault): Promise<Result> {
    const { retryAt = 0, final } = outlook;
    const said = `${input.desired.issuer} could not sign: ${message}`;
    if (final || retryAt <= this.context.clock.now()) {
      run.orderFailed = final;
      return { setback: { reason: 'IssuanceFailed', message: said, costly: final, notBefore: retryAt } };
    }
    await this.orders.save(keyOf(certificate.metadata), orders, {
      ...orders.book,
      limit: limitOf(input, retryAt, said),
    });
    return undefined;
  }

  async #issued(attempt: Attempt, { authority }: Signer, key: PrivateKey, leaf: Cert, chain: Cert[]): Promise<Result> {
    const { certificate, orders, issue, run } = attempt;
    const { remotes, signers, clock } = this.context;
    const issuerKey = issuerKeyOf(certificate);
    const now = clock.now();
    const refuse = (message: string): Result => {
      run.orderFailed = orders.book.current !== undefined;
      return { setback: { reason: 'IssuanceFailed', message, costly: run.orderFailed } };
    };
    if (authority?.remote && isKeyOf(key, leaf) && !signed(authority.signer, leaf)) {
      // A new root has to spread before anything that it signed is served, so this leaf is dropped.
      if (run.sawOtherSigner)
        return refuse(`${attempt.input.desired.issuer} signs with another CA than the one that its server names.`);
      run.sawOtherSigner = true;
      await remotes.sawOtherSigner(issuerKey, leaf, chain);
      return undefined;
    }
    const write = afterSigning({ ...attempt.input, now }, issue, { leaf, key }, chain);
    if ('refused' in write) return refuse(write.refused);
    // A server may grant more than it was asked for, and its root must be trusted for as long.
    if (authority?.remote) await signers.reserveAll(issuerKey, leaf.notAfter - leaf.notBefore);
    return write;
  }
}
