import { keystoreFormats } from '../../api/keystores.ts';
import { kinds } from '../../api/kinds.ts';
import { describeProblems } from '../../api/problems.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { Contention } from '../../cluster/contention.ts';
import { report } from '../../cluster/status.ts';
import { certificateName } from '../../cluster/trust.ts';
import { causesOf } from '../../core/certificate/checks.ts';
import { decide, type Blockers, type Wait, type Write } from '../../core/certificate/decide.ts';
import type { Input, IssuerState } from '../../core/certificate/input.ts';
import { issuerKeyOf, secretKeyOf, specOf, type Certificate } from '../../core/references.ts';
import { keyTypeOf, readDesired, type Desired } from '../../core/request/desired.ts';
import { afterRevoking, requestedReason } from '../../core/revocation/eligibility.ts';
import { refuseClaim } from '../../core/secret/claim.ts';
import { readCurrent } from '../../core/secret/current.ts';
import { passwordOf, type Passwords } from '../../core/secret/keystores.ts';
import { protectCA } from '../../core/secret/safeguards.ts';
import { backoff, backoffIn, failAgain, inputsOf, type Backoff } from '../../core/status/backoff.ts';
import { blocked, outcomeOf } from '../../core/status/outcome.ts';
import type { OpenIssuer } from '../../issuance/open-issuers.ts';
import { Fault } from '../../issuers/fault.ts';
import { isKeyOf, sameSigner } from '../../pki/chain.ts';
import { groupSize } from '../../pki/key-line.ts';
import { largestQuickRsa, rsaThreads } from '../../pki/rsa.ts';
import { messageOf } from '../../runtime/log.ts';
import { measure } from '../../runtime/measures.ts';
import type { Controller, Lane, Next, Priority } from '../../runtime/reconcile.ts';
import { failedWith, keyOf, StoreError } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { Deletion } from './deletion.ts';
import { Signings, type Carried, type Result } from './issue.ts';
import { limitHold, requestOf } from './order-book.ts';
import { OrderKeeper, specHash, type Orders } from './orders.ts';
import { RenewalInfo, type Sought } from './renewal-info.ts';
import { notRevoked, revocability, revoke } from './revoke.ts';

/** What one run carries from step to step. */
interface Run extends Carried {
  failure?: Backoff;
}

interface Observed {
  certificate: Certificate;
  input: Input;
  opened: OpenIssuer;
  orders: Orders;
}

/** A key, a reservation, a repair, a revocation and the steps of an order can follow each other. Far more is a loop. */
const mostSteps = 20;

/** The holds through which an order is kept. */
const ordering: Diagnostic['reason'][] = [
  'OrderPending',
  'RateLimited',
  'IssuanceFailed',
  'WriteFailed',
  'IssuerNotReady',
];

/** How often a revocation may fail while it holds up a renewal that is due. Expiry is worse. */
const revocationTries = 5;

const sooner = (next: Next, time: number | undefined): Next =>
  time === undefined ? next : { wakeAt: Math.min(time, 'wakeAt' in next ? next.wakeAt : Infinity) };

export class CertificateController implements Controller {
  readonly name = kinds.Certificate.kind;
  readonly contention = new Contention();
  readonly #renewalInfo = new RenewalInfo();
  readonly #orders: OrderKeeper;
  readonly #signings: Signings;
  readonly #deletion: Deletion;

  constructor(private readonly context: Context) {
    this.#orders = new OrderKeeper(context);
    this.#signings = new Signings(context, this.#orders);
    this.#deletion = new Deletion(context);
  }

  /** A server may hang, and an RSA key takes from a tenth of a second to a minute, by its size. */
  lane(key: string): Lane | undefined {
    const { objects } = this.context;
    const certificate = objects.certificates.get(key);
    const issuerKey = certificate && issuerKeyOf(certificate);
    const server = issuerKey && objects.remoteDriverOf(objects.issuer(issuerKey));
    if (server) return { name: `issuer ${issuerKey}`, workers: server.workers };
    if (this.#orders.has(key)) return { name: 'cleaning up', workers: 32 };
    const type = keyTypeOf(certificate?.spec?.privateKey ?? undefined);
    if (type.algorithm !== 'RSA') return undefined;
    // One group of keys is being written while the next is made.
    return type.size > largestQuickRsa
      ? { name: 'large RSA', workers: 1 }
      : { name: 'RSA', workers: 2 * groupSize + rsaThreads, computes: true };
  }

  async reconcile(key: string, priority: Priority): Promise<Next> {
    const { objects, trust } = this.context;
    const run: Run = { priority, failure: backoffIn((await objects.certificates.read(key))?.status ?? {}) };
    try {
      for (let step = 0; step < mostSteps; step++) {
        const certificate = await objects.certificates.read(key);
        if (!certificate || certificate.metadata.deletionTimestamp) return await this.#deleted(key);
        const next = (await this.#deletion.keepFinalizer(certificate)) ? undefined : await this.#step(certificate, run);
        if (next) return next;
      }
      throw new Error(`Its Secret did not settle in ${mostSteps} steps.`);
    } finally {
      trust.changed(certificateName(key));
    }
  }

  async #deleted(key: string): Promise<Next> {
    this.#renewalInfo.forget(key);
    const tidyAt = await this.#orders.tidy(key);
    const certificate = await this.context.objects.certificates.read(key);
    if (certificate?.metadata.deletionTimestamp) return sooner(await this.#deletion.finish(certificate), tidyAt);
    this.#deletion.forget(key);
    return sooner({ idle: 'deleted' }, tidyAt);
  }

  /** Reads, decides and makes one write. Returns nothing if there may be more to do. */
  async #step(certificate: Certificate, run: Run): Promise<Next | undefined> {
    const { value: desired, problems } = readDesired(certificate);
    if (!desired)
      return this.#block(certificate, { reason: 'InvalidSpec', message: describeProblems(problems), warning: true });
    const observed = await this.#observe(certificate, desired);
    const { input, opened } = observed;
    // The first answer queues it again. Until then, the status that it has is better than any that it could get.
    if (opened.blocker?.reason === 'Connecting') return { idle: 'needs-a-change' };
    const refusal = this.#refusal(certificate, input);
    if (refusal) return this.#block(certificate, refusal);

    const inputs = (): string => inputsOf(input, opened.inputs);
    const failed = run.failure ? backoff(run.failure, inputs(), input.now) : {};
    const decision = decide(input, this.#holds(observed, failed));
    if (decision.action === 'wait') return this.#wait(observed, decision, run);

    let result: Result;
    try {
      if (decision.action === 'issue') result = await this.#signings.attempt({ ...observed, issue: decision, run });
      else result = decision.action === 'revoke' ? await this.#revoke(observed, run) : decision;
      if (result && 'action' in result) {
        await this.#write(observed, result);
        if (decision.action === 'issue') measure('issued', { reason: decision.cause.reason });
      }
    } catch (error) {
      if (failedWith(error, 'Conflict', 'NotFound') || this.context.signal.aborted) throw error;
      if (failedWith(error, 'NamespaceTerminating'))
        return this.#block(certificate, { reason: 'NamespaceTerminating', message: 'The namespace is being deleted.' });
      const setback: Diagnostic =
        error instanceof StoreError
          ? { reason: 'WriteFailed', message: `Cannot write Secret ${desired.spec.secretName}: ${error.message}` }
          : { reason: 'IssuanceFailed', message: `${desired.issuer} could not sign: ${messageOf(error)}` };
      result = { setback };
    }
    if (result && 'setback' in result)
      run.failure = failAgain(run.failure, result.setback, inputs(), { ...input, now: this.context.clock.now() });
    return undefined;
  }

  async #observe(certificate: Certificate, desired: Desired): Promise<Observed> {
    const { objects, signers, trust, queue, clock } = this.context;
    const [key, secretKey, issuerKey] = [
      keyOf(certificate.metadata),
      secretKeyOf(certificate),
      issuerKeyOf(certificate),
    ];
    const passwords = desired.spec.keystores && (await this.#passwords(desired));
    const secret = await objects.secrets.read(secretKey);
    const orders = objects.remoteDriverOf(objects.issuer(issuerKey)) ? await this.#orders.read(key) : { book: {} };
    // The issuer is read last, so that nothing is signed with a key that a rotation has dropped meanwhile.
    const opened = await signers.open(issuerKey);
    const wake = (): void => queue.add(this, key, 'due');
    const dependants = trust.dependants({ secretKey, issuerKeys: objects.signingWith(secretKey) }, wake);
    const revision = certificate.status?.revision ?? 0;
    const issuer = issuerState(desired, opened);
    return {
      certificate,
      opened,
      orders,
      input: {
        desired,
        current: readCurrent(secret),
        issuer,
        dependants,
        passwords,
        policy: specOf(opened.issuer)?.policy,
        revision,
        now: clock.now(),
      },
    };
  }

  async #passwords(desired: Desired): Promise<Passwords> {
    const passwords: Passwords = {};
    for (const format of keystoreFormats) {
      const { create, passwordSecretRef: ref } = desired.spec.keystores?.[format] ?? {};
      if (!create) continue;
      const key = ref && keyOf({ namespace: desired.metadata.namespace, name: ref.name });
      passwords[format] = passwordOf(
        desired,
        format,
        key ? await this.context.objects.secrets.readWhole(key) : undefined,
      );
    }
    return passwords;
  }

  #refusal(certificate: Certificate, input: Input): Diagnostic | undefined {
    const { objects } = this.context;
    const { desired, current } = input;
    const name = desired.spec.secretName;
    const secretKey = secretKeyOf(certificate);
    const readers = objects.reading(secretKey).map((key) => `${objects.issuerCache(key).kind.kind} ${key}`);
    const signs = objects.signingWith(secretKey).length > 0;
    if (signs && objects.signsItself(certificate)) {
      const message = `spec.secretName "${name}" holds the CA that ${desired.issuer} depends on, so the certificate would overwrite its own signer. Choose another secretName, or another issuerRef.`;
      return { reason: 'IssuerCycle', message, warning: true };
    }
    const claimant = { kind: kinds.Certificate, metadata: certificate.metadata };
    const claim = { name, secret: current.secret, claimant, rivals: objects.rivalsFor(secretKey), readers };
    return (
      refuseClaim({ ...claim, adoptsCA: desired.isCA && signs, types: ['kubernetes.io/tls', 'Opaque'] }) ??
      protectCA(input, signs)
    );
  }

  #holds({ certificate, input, opened, orders }: Observed, failed: Blockers): Blockers {
    const { desired, current, now } = input;
    const message = opened.signer?.refuses?.(desired);
    const same = orders.book.current?.request === (orders.book.current && requestOf(input, specHash(opened.issuer)));
    const waiting = same && now < (orders.waiting?.until ?? 0) ? orders.waiting : undefined;
    const refused = message ? ({ reason: 'RequestRefused', warning: true, message } as const) : undefined;
    return {
      revoking: failed.revoking,
      writing: failed.writing ?? this.contention.blocker(secretKeyOf(certificate), current.secret, now),
      issuing: refused ?? limitHold(input, orders.book) ?? failed.issuing ?? waiting,
    };
  }

  async #revoke({ input, opened }: Observed, run: Run): Promise<Result> {
    if (!opened.signer) return undefined;
    const result = await revoke(this.context, input.current, opened.signer, requestedReason(input));
    const overdue =
      (run.failure?.attempts ?? 0) >= revocationTries && causesOf(input).some(({ reason }) => reason === 'RenewalDue');
    if ('setback' in result && !overdue) return result;
    const why = 'It kept failing, and the renewal cannot wait.';
    const note = 'note' in result ? result.note : notRevoked(input.current.leaf?.serialNumber, why);
    const secret = afterRevoking(input, note.reason === 'Revoked');
    run.failure = undefined;
    return secret && { action: 'write', secret, note };
  }

  async #write({ certificate, input }: Observed, { secret, note }: Write): Promise<void> {
    const { objects, events, revocationLists } = this.context;
    const secretKey = secretKeyOf(certificate);
    const { leaf: cert, key, secret: before } = input.current;
    const successor = cert?.isCA ? readCurrent(secret).leaf : undefined;
    if (cert && key && successor && isKeyOf(key, cert) && !sameSigner(cert, successor)) {
      await revocationLists.signLast(secretKey, { cert, key }).catch((error: unknown) => {
        // A CA that could never be replaced would be worse than a missing CRL.
        if (!(error instanceof Fault) && !failedWith(error, 'Refused')) throw error;
        const message = `The old key signed no last CRL: ${messageOf(error)}`;
        events.record(kinds.Certificate, certificate, { reason: 'WriteFailed', warning: true, message });
      });
    }
    await objects.secrets.write(before, secret);
    this.contention.wrote(secretKey, note, input.now);
    events.record(kinds.Certificate, certificate, note);
  }

  async #block(certificate: Certificate, note: Diagnostic): Promise<Next> {
    const next = await report(
      this.context,
      this.context.objects.certificates,
      certificate,
      blocked(note, certificate.status),
    );
    return sooner(next, await this.#orders.tidy(keyOf(certificate.metadata)));
  }

  async #wait(observed: Observed, wait: Wait, run: Run): Promise<Next | undefined> {
    const { certificate, input, opened } = observed;
    const key = keyOf(certificate.metadata);
    const underWay = wait.blocker && ordering.includes(wait.blocker.reason) && !run.orderFailed;
    const tidy = (): Promise<number | undefined> =>
      this.#orders.tidy(
        key,
        ({ request }) => underWay === true && request === requestOf(input, specHash(opened.issuer)),
      );
    // Whoever sees a new certificate Ready finds its challenge records gone.
    if (!wait.blocker) await tidy();
    const outcome = outcomeOf(input, wait, run.failure);
    const conditions = { ...outcome.conditions, Revocable: revocability(certificate, opened, input.desired.issuer) };
    const next = await report(this.context, this.context.objects.certificates, certificate, { ...outcome, conditions });
    const tidyAt = await tidy();
    const { write, againAt } =
      wait.causes.length > 0 || wait.blocker ? ({} as Sought) : await this.#renewalInfo.seek(key, input, opened.signer);
    if (!write) return sooner(sooner(next, tidyAt), againAt);
    await this.#write(observed, write).catch((error: unknown) => {
      this.#renewalInfo.forget(key);
      throw error;
    });
    return undefined;
  }
}

function issuerState({ issuer }: Desired, { signer, blocker }: OpenIssuer): IssuerState {
  if (signer?.authority) return { kind: 'ca', authority: signer.authority };
  if (signer) return signer.origin ? { kind: 'public', origin: signer.origin } : { kind: 'self-signed' };
  if (blocker.reason === 'IssuerNotFound') return { kind: 'unavailable', note: blocker };
  return {
    kind: 'unavailable',
    note: { reason: 'IssuerNotReady', message: `${issuer} is not ready: ${blocker.message}` },
  };
}
