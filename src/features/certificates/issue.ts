/** Gets one certificate signed: the key, the order if it takes one, and the checks on what comes back. */
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { authorityBehind, externalState } from '../../core/ca/external.ts';
import { afterSigning, type Issue, type Write } from '../../core/certificate/decide.ts';
import type { CrossSign, Input, IssuerState } from '../../core/certificate/input.ts';
import { describeDenial, templateOf } from '../../core/request/request.ts';
import { lateNote, noteOf } from '../../core/revocation/earlier.ts';
import { meets, type HeldKey } from '../../core/secret/key-ref.ts';
import type { Backoff } from '../../core/status/backoff.ts';
import { storedRef } from '../../core/stored-refs.ts';
import { otherKey, otherSigner } from '../../issuance/issuance.ts';
import { ending, limitOf, specHash } from '../../issuance/order-book.ts';
import type { OrderKeeper } from '../../issuance/orders.ts';
import type { Fault } from '../../issuers/fault.ts';
import type { Issued } from '../../issuers/issuer.ts';
import { distinctCerts, type Cert } from '../../pki/cert.ts';
import type { Priority } from '../../runtime/reconcile.ts';
import type { Context } from '../feature.ts';
import { newKey } from './keys.ts';
import { currentRequest, type Observed } from './observe.ts';
import { RequestKeeper } from './requests.ts';
import { keyMustStay } from './write.ts';

/** What one run of the controller carries from step to step. */
export interface Run {
  priority: Priority;
  failure?: Backoff;
  /** A key that was made for a step that then had to look again. */
  spareKey?: HeldKey;
  sawOtherSigner?: boolean;
  /** The order is over. It is ended once the failure is in the status, so that no crash gets a new one for free. */
  orderFailed?: boolean;
}

interface Attempt extends Observed {
  step: Issue;
  run: Run;
}

/** A write, a failure, or nothing if it had to wait for something, and the input may have changed meanwhile. */
export type Result = Write | Diagnostic | undefined;

/** The stored order, if it asks for what is desired now, with a key that may be used. */
function resumable(attempt: Attempt): { key: HeldKey; state: string } | undefined {
  const { input, orders, step } = attempt;
  const { book, key } = orders;
  if (!key || book.current?.request !== currentRequest(attempt)) return undefined;
  const same = (other: HeldKey | undefined): boolean => other?.publicKey.der.equals(key.publicKey.der) ?? false;
  const fits = 'key' in step.key ? same(step.key.key) : meets(key, step.key) && !same(input.current.key);
  return fits ? { key, state: book.current.state } : undefined;
}

/** Nothing, if making it took so long that everything has to be read again. */
async function keyToUse(context: Context, { input, step, run }: Attempt): Promise<HeldKey | undefined> {
  if ('key' in step.key) return step.key.key;
  const wish = step.key;
  if (run.spareKey && meets(run.spareKey, wish)) return run.spareKey;
  run.spareKey = await newKey(context, input, wish, run.priority);
  return (wish.provider ?? wish.type.algorithm === 'RSA') ? undefined : run.spareKey;
}

/** The certificate that this public CA made for it last time. */
function predecessor({ issuer, current: { record, leaf }, now }: Input): Cert | undefined {
  const same = issuer.kind === 'public' && record && (record.origin ?? issuer.origin) === issuer.origin;
  return same && leaf && now < leaf.notAfter ? leaf : undefined;
}

/** An external issuer, as its reply shows it. No root leaves in the same write. */
async function issuerBehind(
  { issuers, time }: Context,
  { opened, input }: Attempt,
  reply: Issued,
): Promise<IssuerState> {
  const { shared, signer } = await issuers.open(opened.ref);
  const before = input.issuer.kind === 'ca' ? input.issuer.authority.roots : [];
  const held = {
    leaf: reply.issued,
    chain: reply.chain ?? [],
    roots: distinctCerts([...(reply.roots ?? []), ...before]),
  };
  const rootless = !authorityBehind(held, time.read());
  const state = externalState({ ...held, rootless, received: Infinity }, shared, signer?.origin ?? '', time.read());
  if (state.kind !== 'ca') return state;
  return { ...state, authority: { ...state.authority, roots: distinctCerts([...state.authority.roots, ...before]) } };
}

export async function issue(
  context: Context,
  keeper: OrderKeeper,
  requests: RequestKeeper,
  attempt: Attempt,
): Promise<Result> {
  const { issuance, providers, clock, time } = context;
  const { ref, input, opened, orders, step, run } = attempt;
  const { desired } = input;
  const order = resumable(attempt);
  const kept = 'type' in step.key && !step.stage ? await keyMustStay(context, input) : undefined;
  if (kept) return kept;
  const key = order?.key ?? (await keyToUse(context, attempt));
  if (!key) return undefined;

  const save = (state: string, waiting?: Diagnostic): Promise<void> => {
    const current = {
      request: currentRequest(attempt),
      issuer: storedRef(opened.ref),
      issuerSpec: specHash(opened.issuer),
      state,
    };
    const book = { ...(order ? orders.book : ending(orders.book, input.now)), current };
    run.spareKey = undefined;
    return keeper.save(ref, orders, book, { key, waiting, signer: opened.signer });
  };
  const needsApproval = requests.needsApproval(attempt.certificate);
  // The key is stored first, so that a request outlasts a restart.
  if (!order && (needsApproval || desired.external)) {
    await requests.clear(attempt);
    return void (await save(''));
  }
  if (needsApproval) {
    const answer = await requests.approved(attempt, key);
    if (answer !== true) {
      run.orderFailed = answer !== undefined;
      return answer;
    }
  }

  const from = {
    ...{ desired, key: providers.signingKey(key), state: order?.state || undefined, replaces: predecessor(input) },
    anchor: input.issuer.kind === 'ca' ? input.issuer.authority.anchor : undefined,
    relay: (csr: Buffer) => requests.relay(attempt, key, csr),
  };
  const reply = await issuance.submit(
    { template: templateOf(input, key), duration: desired.duration, from, reason: step.cause.reason },
    opened,
    ref,
  );
  if ('stale' in reply) return undefined;
  run.spareKey = undefined;
  if ('denied' in reply) return describeDenial(desired, reply.denied);
  if ('failed' in reply) return failed(keeper, attempt, reply.failed, clock.now());
  if ('issued' in reply) {
    const signed = (latest: Input): CrossSign | Write | Diagnostic =>
      afterSigning(latest, step, { leaf: reply.issued, key }, reply.chain);
    const { signer = {} } = opened;
    const notes =
      input.issuer.kind === 'self-signed' ? [] : [noteOf(desired, reply.issued, signer), ...lateNote(input, signer)];
    const issuer = desired.external ? await issuerBehind(context, attempt, reply) : input.issuer;
    const result = await issuance.crossSigning({ ...input, ...time.read(), issuer, notes }, signed);
    if (!('action' in result)) run.orderFailed = orders.book.current !== undefined;
    return result;
  }

  const { wakeAt: until, state, message, reason = 'OrderPending' } = reply.pending;
  await save(state, { reason, message, until });
  return undefined;
}

async function failed(
  keeper: OrderKeeper,
  { ref, input, orders, run }: Attempt,
  fault: Fault,
  now: number,
): Promise<Result> {
  // It is not the issuer's, and may as well come from making a key, so the controller deals with it.
  if (fault.reason === 'ProviderFailed') throw fault;
  const { retryAt = 0, final, code } = fault.outlook;
  const message = `${input.desired.issuer} could not sign: ${fault.message}`;
  const isDenied = input.desired.external && fault.reason === 'RequestDenied';
  if (code === otherSigner && !run.sawOtherSigner) run.sawOtherSigner = true;
  else if (!final && retryAt > now)
    await keeper.save(ref, orders, { ...orders.book, limit: limitOf(input, retryAt, message) });
  else {
    run.orderFailed = code === otherKey || code === otherSigner ? orders.book.current !== undefined : final;
    return isDenied ? warning('RequestDenied', fault.message) : warning('IssuanceFailed', message, retryAt);
  }
  return undefined;
}
