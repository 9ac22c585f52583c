import { isDeepStrictEqual } from 'node:util';
import { kinds } from '../api/kinds.ts';
import { describeProblems } from '../api/problems.ts';
import type { Note } from '../api/reasons.ts';
import { backoff, failAgain, failureIn, inputsOf, type Failure } from '../lifecycle/backoff.ts';
import { refuseClaim } from '../lifecycle/claim.ts';
import { afterSigning, decide, type Issue, type Write } from '../lifecycle/decide.ts';
import { blocked, outcomeOf } from '../lifecycle/outcome.ts';
import { protectCA } from '../lifecycle/safeguards.ts';
import type { IssuerState, Situation } from '../lifecycle/situation.ts';
import { readStored } from '../lifecycle/stored.ts';
import { templateOf } from '../lifecycle/template.ts';
import { keyTypeOf, readWanted, type Wanted } from '../lifecycle/wanted.ts';
import { generateKey, type PrivateKey } from '../pki/private-key.ts';
import { largestQuickRsa, rsaThreads } from '../pki/rsa.ts';
import { messageOf } from '../runtime/log.ts';
import type { Controller, Lane, Next } from '../runtime/reconcile.ts';
import { failedWith, keyOf, StoreError } from '../runtime/store.ts';
import { Contention } from './contention.ts';
import type { Context } from './context.ts';
import { issuerKeyOf, secretKeyOf, type Certificate } from './objects.ts';
import { report } from './report.ts';
import type { Opened } from './signers.ts';
import { certificateName } from './trust.ts';

/** What one run carries from step to step. */
interface Run {
  failure?: Failure;
  /** A key that was made for a step that then had to look again. */
  spareKey?: PrivateKey;
}

/** A key, a reservation, a repair, a Promote and a Stage can follow each other. Far more than that is a loop. */
const mostSteps = 12;

export class CertificateController implements Controller {
  readonly name = kinds.Certificate.kind;
  readonly contention = new Contention();

  constructor(private readonly context: Context) {}

  /** An RSA key takes from a tenth of a second to a minute, by its size. */
  lane(key: string): Lane | undefined {
    const type = keyTypeOf(this.context.objects.certificates.get(key)?.spec?.privateKey ?? undefined);
    if (type.algorithm !== 'RSA') return undefined;
    return type.size > largestQuickRsa ? { name: 'large RSA', workers: 1 } : { name: 'RSA', workers: 2 * rsaThreads };
  }

  async reconcile(key: string): Promise<Next> {
    const { objects, trust } = this.context;
    const run: Run = { failure: failureIn((await objects.certificates.read(key))?.status ?? {}) };
    try {
      for (let step = 0; step < mostSteps; step++) {
        const certificate = await objects.certificates.read(key);
        if (!certificate || certificate.metadata.deletionTimestamp) return { idle: 'deleted' };
        const next = await this.#step(certificate, run);
        if (next) return next;
      }
      throw new Error(`Its Secret did not settle in ${mostSteps} steps.`);
    } finally {
      trust.changed(certificateName(key));
    }
  }

  /** Reads, decides and makes one write. Returns nothing if there may be more to do. */
  async #step(certificate: Certificate, run: Run): Promise<Next | undefined> {
    const { objects, events } = this.context;
    const block = (note: Note): Promise<Next> =>
      report(this.context, objects.certificates, certificate, blocked(note, certificate.status));
    const { value: wanted, problems } = readWanted(certificate);
    if (!wanted) return block({ reason: 'InvalidSpec', message: describeProblems(problems), warning: true });
    const { situation, opened } = await this.#observe(certificate, wanted);
    const refusal = this.#refusal(certificate, situation);
    if (refusal) return block(refusal);

    const { stored, now } = situation;
    const secretKey = secretKeyOf(certificate);
    const inputs = inputsOf(situation, opened.identity);
    const decision = decide(situation, {
      writing: this.contention.hold(secretKey, stored.secret, now),
      ...backoff(run.failure, inputs, now),
    });
    if (decision.action === 'wait')
      return report(this.context, objects.certificates, certificate, outcomeOf(situation, decision, run.failure));

    const fail = (reason: Note['reason'], message: string): void => {
      run.failure = failAgain(run.failure, { reason, message }, inputs, situation);
    };
    try {
      const write =
        decision.action === 'write' ? decision : await this.#sign(certificate, situation, opened, decision, run);
      if (write && 'refused' in write) fail('IssuanceFailed', write.refused);
      else if (write) {
        await objects.secrets.write(stored.secret, write.secret);
        this.contention.wrote(secretKey, write.note, now);
        events.record(kinds.Certificate, certificate, write.note);
      }
    } catch (error) {
      if (failedWith(error, 'Conflict', 'NotFound') || this.context.signal.aborted) throw error;
      if (failedWith(error, 'NamespaceTerminating'))
        return block({ reason: 'NamespaceTerminating', message: 'The namespace is being deleted.' });
      if (error instanceof StoreError)
        fail('WriteFailed', `Cannot write Secret ${wanted.spec.secretName}: ${error.message}`);
      else fail('IssuanceFailed', `${wanted.issuer} could not sign: ${messageOf(error)}`);
    }
    return undefined;
  }

  async #observe(certificate: Certificate, wanted: Wanted): Promise<{ situation: Situation; opened: Opened }> {
    const { objects, signers, trust, queue, clock } = this.context;
    const secretKey = secretKeyOf(certificate);
    const secret = await objects.secrets.read(secretKey);
    // The issuer is read last, so that nothing is signed with a key that a rotation has dropped meanwhile.
    const opened = await signers.open(issuerKeyOf(certificate));
    const wake = (): void => queue.add(this, keyOf(certificate.metadata), 'due');
    const dependants = trust.dependants({ secretKey, issuerKeys: objects.reading(secretKey) }, wake);
    const revision = certificate.status?.revision ?? 0;
    return {
      opened,
      situation: {
        wanted,
        stored: readStored(secret),
        issuer: issuerState(wanted, opened),
        dependants,
        revision,
        now: clock.now(),
      },
    };
  }

  #refusal(certificate: Certificate, situation: Situation): Note | undefined {
    const { objects } = this.context;
    const { wanted, stored } = situation;
    const name = wanted.spec.secretName;
    const secretKey = secretKeyOf(certificate);
    const readers = objects.reading(secretKey).map((key) => `${objects.issuerCache(key).kind.kind} ${key}`);
    if (readers.length > 0 && objects.signsItself(certificate)) {
      const message = `spec.secretName "${name}" holds the CA that ${wanted.issuer} depends on, so the certificate would overwrite its own signer. Choose another secretName, or another issuerRef.`;
      return { reason: 'IssuerCycle', message, warning: true };
    }
    const claimant = { kind: kinds.Certificate, metadata: certificate.metadata };
    const claim = {
      name,
      secret: stored.secret,
      claimant,
      rivals: objects.rivalsFor(secretKey),
      readers,
      adoptsCA: wanted.isCA,
    };
    return (
      refuseClaim({ ...claim, types: ['kubernetes.io/tls', 'Opaque'] }) ?? protectCA(situation, readers.length > 0)
    );
  }

  /** Returns nothing if it had to wait for something, since the situation may have changed meanwhile. */
  async #sign(
    certificate: Certificate,
    situation: Situation,
    { signer }: Opened,
    issue: Issue,
    run: Run,
  ): Promise<Write | { refused: string } | undefined> {
    const reserving = this.context.signers.reserve(issuerKeyOf(certificate), situation.wanted.duration);
    if (reserving || !signer) return reserving?.then(() => undefined);
    let key: PrivateKey;
    if ('key' in issue.key) key = issue.key.key;
    else if (run.spareKey && isDeepStrictEqual(run.spareKey.type, issue.key.type)) key = run.spareKey;
    else {
      key = run.spareKey = await generateKey(issue.key.type, this.context.signal);
      if (key.type.algorithm === 'RSA') return undefined;
    }
    run.spareKey = undefined;
    const signing = await signer.sign(templateOf(situation, key), key);
    if ('failed' in signing) return { refused: `${situation.wanted.issuer} could not sign: ${signing.failed}` };
    return afterSigning(situation, issue, { leaf: signing.issued, key });
  }
}

function issuerState({ issuer }: Wanted, { signer, hold }: Opened): IssuerState {
  if (signer) return signer.authority ? { kind: 'ca', authority: signer.authority } : { kind: 'self-signed' };
  if (hold.reason === 'IssuerNotFound') return { kind: 'unavailable', note: hold };
  return {
    kind: 'unavailable',
    note: { reason: 'IssuerNotReady', message: `${issuer} is not ready: ${hold.message}` },
  };
}
