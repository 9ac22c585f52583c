import type { CertificateStatus } from '../../api/certificate.ts';
import { describeProblems } from '../../api/problems.ts';
import { terminating, warning, type Diagnostic, type Reason } from '../../api/reasons.ts';
import { report } from '../../cluster/status.ts';
import type { RotationGate } from '../../cluster/trust.ts';
import { Refusal } from '../../cluster/writer.ts';
import type { Blockers, Issue, Revoke, Step, Wait, Write } from '../../core/certificate/decide.ts';
import { decide } from '../../core/certificate/decide.ts';
import { foresee } from '../../core/certificate/foresight.ts';
import type { CrossSign, Input } from '../../core/certificate/input.ts';
import { isExternal, issuerRefOf, secretKeyOf, type Certificate } from '../../core/references.ts';
import { keyTypeOf, readDesired, type Desired } from '../../core/request/desired.ts';
import { backoff, backoffIn, failAgain, inputsOf } from '../../core/status/backoff.ts';
import { blocked, outcomeOf, sooner, withServed, type Outcome } from '../../core/status/outcome.ts';
import { pauseIn } from '../../issuance/key-providers.ts';
import { rateLimit } from '../../issuance/order-book.ts';
import { OrderKeeper } from '../../issuance/orders.ts';
import { Fault } from '../../issuers/fault.ts';
import { groupSize } from '../../pki/key-line.ts';
import { largestQuickRsa, rsaThreads } from '../../pki/rsa.ts';
import { Altered } from '../../runtime/altered.ts';
import { messageOf } from '../../runtime/log.ts';
import { measure } from '../../runtime/measures.ts';
import type { Lane, Next, Priority } from '../../runtime/reconcile.ts';
import { refTo, type ObjectRef } from '../../runtime/refs.ts';
import { failedWith, StoreError } from '../../runtime/store.ts';
import type { Context, Feature, Watch } from '../feature.ts';
import { certificatesNaming, refuseSecret } from './claims.ts';
import { Deletion } from './deletion.ts';
import { issue, type Result, type Run } from './issue.ts';
import { providerOf } from './keys.ts';
import { currentRequest, observe, type Observed } from './observe.ts';
import type { Offline } from './offline.ts';
import { RenewalInfo } from './renewal-info.ts';
import { RequestKeeper, type Approvals } from './requests.ts';
import { revokeOnRequest } from './revoke-request.ts';
import { revocability } from './revoke.ts';
import { temporaryFor, wantsTemporary } from './temporary.ts';
import { certificateWatches, secretsBelow } from './watches.ts';
import { write } from './write.ts';

/** A key, a reservation, a repair, a revocation and the steps of an order can follow each other. Far more is a loop. */
const mostSteps = 20;

/** The blockers through which an order is kept. */
const ordering: Reason[] = [
  'OrderPending',
  'ApprovalPending',
  'RateLimited',
  'IssuanceFailed',
  'WriteFailed',
  'IssuerNotReady',
  'ProviderNotReady',
  'ProviderFailed',
  'LastCrlMissing',
  'ClockStepped',
  'Staged',
];

function refusalBy({ opened, input }: Observed): Diagnostic | undefined {
  const refused = opened.signer?.refuses?.(input.desired);
  return refused ? warning('RequestRefused', refused) : undefined;
}

/** The issuer has its CA, but the key of that is out of reach. */
function outageOf({ opened, input }: Observed): Diagnostic | undefined {
  const { down } = opened.signer ?? {};
  return down && { reason: 'IssuerNotReady', message: `${input.desired.issuer} is not ready: ${down.message}` };
}

export class CertificateController implements Feature {
  readonly watches: Watch[];
  readonly laggards: RotationGate;
  readonly #renewalInfo = new RenewalInfo();
  readonly #orders: OrderKeeper;
  readonly #deletion: Deletion;
  readonly #requests: RequestKeeper;

  constructor(
    private readonly context: Context,
    approvals: Approvals,
  ) {
    this.#requests = new RequestKeeper(context, approvals);
    this.watches = [...certificateWatches(context), this.#requests.watch];
    this.laggards = secretsBelow(context.clock);
    this.#orders = new OrderKeeper(context);
    this.#deletion = new Deletion(context);
    context.cluster.claims.add((secretKey) => certificatesNaming(context.cluster, secretKey));
  }

  /** An RSA key takes from a tenth of a second to a minute, by its size. */
  lane(ref: ObjectRef): Lane | undefined {
    const certificate = this.context.cluster.certificates.get(ref);
    const remote = certificate && this.context.issuance.lane(issuerRefOf(certificate));
    if (remote) return remote;
    const provider = certificate && providerOf(this.context, certificate);
    if (provider) return this.context.providers.lane(provider);
    if (this.#orders.has(ref) && !isExternal(certificate?.spec?.issuerRef ?? undefined))
      return { name: 'cleaning up', workers: 32 };
    const type = keyTypeOf(certificate?.spec?.privateKey ?? undefined);
    if (type.algorithm !== 'RSA') return undefined;
    // One group of keys is being written while the next is made.
    return type.size > largestQuickRsa
      ? { name: 'large RSA', workers: 1, spare: 1 }
      : { name: 'RSA', workers: 2 * groupSize + rsaThreads, spare: 4, computes: true };
  }

  /** A provider that is busy has failed at nothing, so nothing is written or counted. */
  reconcile(ref: ObjectRef, priority: Priority): Promise<Next> {
    return this.#reconcile(ref, priority).catch((error: unknown) => {
      const wakeAt = pauseIn(error);
      if (wakeAt === undefined) throw error;
      return { wakeAt };
    });
  }

  async #reconcile(ref: ObjectRef, priority: Priority): Promise<Next> {
    const { certificates } = this.context.cluster;
    const run: Run = { priority, failure: backoffIn((await certificates.read(ref))?.status) };
    for (let step = 0; step < mostSteps; step++) {
      const certificate = await certificates.read(ref);
      if (!certificate || certificate.metadata.deletionTimestamp) return this.#deleted(ref);
      const next = (await this.#deletion.keepFinalizer(certificate)) ? undefined : await this.#step(certificate, run);
      if (next) return next;
    }
    throw new Error(`Its Secret did not settle in ${mostSteps} steps.`);
  }

  async #deleted(ref: ObjectRef): Promise<Next> {
    this.#renewalInfo.forget(ref);
    this.#requests.forget(ref);
    const tidyAt = await this.#orders.tidy(ref);
    const certificate = await this.context.cluster.certificates.read(ref);
    if (certificate?.metadata.deletionTimestamp) return sooner(await this.#deletion.finish(certificate), tidyAt);
    this.#deletion.forget(ref);
    return sooner({ idle: 'deleted' }, tidyAt);
  }

  /** Reads, decides and makes one write. Returns nothing if there may be more to do. */
  async #step(certificate: Certificate, run: Run): Promise<Next | undefined> {
    const { cluster, providers, clock } = this.context;
    const { value: desired, problems } = readDesired(certificate);
    if (!desired) return this.#block(certificate, warning('InvalidSpec', describeProblems(problems)));
    const found = await observe(
      this.context,
      this.#orders,
      certificate,
      desired,
      this.#requests.needsApproval(certificate),
    );
    const isOffline = found.opened.signer?.offline === true && !refusalBy(found);
    const offline = isOffline ? await (await import('./offline.ts')).Offline.read(this.context, found) : undefined;
    const observed = offline ? { ...found, input: offline.input } : found;
    const { input, opened } = observed;
    // The first answer queues it again. Until then, the status that it has is better than any that it could get.
    if (opened.blocker?.reason === 'Connecting') return { idle: 'needs-a-change' };
    const refusal = refuseSecret(cluster, certificate, input);
    if (refusal) return this.#block(certificate, refusal);

    if (await offline?.keep(run.priority)) return undefined;

    const blockers = this.#blockers(observed, run, offline);
    const decided = decide(input, blockers);
    const standsIn = decided.action === 'wait' && wantsTemporary(input, decided.blocker);
    const step = standsIn ? await temporaryFor(this.context, input, run.priority) : decided;
    if (step.action === 'wait') return this.#wait(observed, step, run, offline);
    // Before a key is made for nothing.
    const wakeAt = step.action === 'issue' ? providers.pauseOf(opened.signer?.provider) : undefined;
    if (wakeAt) return { wakeAt };

    const due = step.action === 'cross-sign' ? await this.#crossSigned(input, blockers) : step;
    if ('action' in due && due.action === 'wait') return this.#wait(observed, due, run, offline);
    const failure = !('action' in due)
      ? due
      : await this.#take(observed, due, run, offline).catch((error: unknown) => this.#diagnose(desired, error));
    if (failure?.reason === 'NamespaceTerminating') return this.#block(certificate, failure);
    if (!failure) return undefined;
    const attempt = { current: input.current, now: clock.now(), inputs: inputsOf(input, opened.inputs) };
    run.failure = failAgain(run.failure, failure, { ...attempt, costly: run.orderFailed && step.action === 'issue' });
    return undefined;
  }

  /** The step that follows once a root has vouched for its successor, or why it could not. */
  #crossSigned(input: Input, blockers: Blockers): Promise<Exclude<Step, CrossSign> | Diagnostic> {
    return this.context.issuance
      .crossSigning(input, (more) => decide(more, blockers))
      .catch((error: unknown) => this.#diagnose(input.desired, error));
  }

  #blockers(observed: Observed, { failure }: Run, offline?: Offline): Blockers {
    const { certificate, input, opened, orders } = observed;
    const { current, now } = input;
    const failed = failure ? backoff(failure, inputsOf(input, opened.inputs), now) : {};

    const pending =
      now < (orders.waiting?.until ?? 0) &&
      orders.book.current?.request === currentRequest(observed) &&
      !this.#requests.hasNews(observed);
    const waiting = (): Diagnostic | undefined => {
      if (offline) return offline.blocker;
      return pending ? orders.waiting : this.#requests.blocker(observed);
    };
    const issuing = rateLimit(input, orders.book) ?? failed.issuing ?? waiting();
    return {
      revoking: failed.revoking,
      dropping: failed.dropping,
      writing:
        failed.writing ?? this.context.cluster.writer.contention.blocker(secretKeyOf(certificate), current.secret, now),
      issuing: refusalBy(observed) ?? outageOf(observed) ?? issuing,
    };
  }

  /** Returns why it failed, if it did. */
  async #take(
    observed: Observed,
    step: Issue | Revoke | Write,
    run: Run,
    offline?: Offline,
  ): Promise<Diagnostic | undefined> {
    let result: Result;
    if (step.action === 'issue' && offline) result = offline.issue(step);
    else if (step.action === 'issue')
      result = await issue(this.context, this.#orders, this.#requests, { ...observed, step, run });
    else result = step.action === 'revoke' ? await revokeOnRequest(this.context, observed, run) : step;
    if (!result || !('action' in result)) return result;
    await write(this.context, observed, result);
    if (step.action === 'issue') measure('issued', { reason: step.cause.reason });
    return undefined;
  }

  #diagnose({ spec, issuer }: Desired, error: unknown): Diagnostic {
    if (failedWith(error, 'Conflict', 'NotFound') || pauseIn(error) || this.context.signal.aborted) throw error;
    if (error instanceof Fault && error.reason === 'ProviderFailed')
      return warning(error.reason, error.message, error.outlook.retryAt);
    if (failedWith(error, 'NamespaceTerminating')) return terminating;
    if (error instanceof Refusal) return error.diagnostic;
    if (error instanceof Altered) return warning('WriteAltered', `Secret ${spec.secretName}: ${error.message}`);
    if (error instanceof StoreError)
      return warning('WriteFailed', `Cannot write Secret ${spec.secretName}: ${error.message}`);
    return warning('IssuanceFailed', `${issuer} could not sign: ${messageOf(error)}`);
  }

  async #report(certificate: Certificate, outcome: Outcome<CertificateStatus>): Promise<Next> {
    const { cluster, served, clock } = this.context;
    const state = served.of(certificate);
    return report(
      this.context,
      cluster.certificates,
      certificate,
      state ? withServed(outcome, state, clock.now()) : outcome,
    );
  }

  async #block(certificate: Certificate, why: Diagnostic): Promise<Next> {
    const next = await this.#report(certificate, blocked(why, certificate.status));
    return sooner(next, await this.#orders.tidy(refTo(certificate)));
  }

  async #wait(observed: Observed, wait: Wait, run: Run, offline?: Offline): Promise<Next | undefined> {
    const { trust, queue } = this.context;
    const { ref, certificate, input, opened } = observed;
    trust.waitFor(wait.laggards, ref, () => queue.add(this, ref, 'due'));
    const underWay = wait.blocker && ordering.includes(wait.blocker.reason) && !run.orderFailed;
    // Whoever sees a new certificate Ready finds its challenge records gone.
    if (!wait.blocker) await this.#orders.tidy(ref);
    const ahead = foresee(input, { refused: refusalBy(observed) ?? outageOf(observed), mending: opened.mending });
    const usual = outcomeOf(input, wait, run.failure, ahead);
    const outcome = offline?.status(usual) ?? usual;
    const conditions = { ...outcome.conditions, Revocable: revocability(certificate, opened, input.desired.issuer) };
    const reported = await this.#report(certificate, { ...outcome, conditions });
    const next = sooner(reported, await this.#orders.tidy(ref, underWay ? currentRequest(observed) : undefined));
    if (!underWay) await this.#requests.settle(observed, wait.blocker);
    if (wait.causes.length > 0 || wait.blocker) return next;

    const { write: advice, againAt } = await this.#renewalInfo.seek(ref, input, opened.signer);
    if (!advice) return sooner(next, againAt);
    await write(this.context, observed, advice).catch((error: unknown) => {
      this.#renewalInfo.forget(ref);
      throw error;
    });
    return undefined;
  }
}
