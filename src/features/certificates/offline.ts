/** A Certificate under an offline issuer: keeps its request, takes its imports, and hands the answer to the decision. */
import { annotations, orderSecretType } from '../../api/annotations.ts';
import type { CertificateStatus } from '../../api/certificate.ts';
import { mostImportCerts } from '../../api/offline.ts';
import { terminating, warning, type Diagnostic } from '../../api/reasons.ts';
import { minute } from '../../api/time.ts';
import { afterSigning, type Issue } from '../../core/certificate/decide.ts';
import type { Input } from '../../core/certificate/input.ts';
import { judgeImport, type Accepted } from '../../core/offline/answer.ts';
import { offlinePlace } from '../../core/offline/place.ts';
import { importPending, isDone, keyOfRequest, marksOf, needOf, nextRequest } from '../../core/offline/request.ts';
import { readOfflineState, renderOfflineState, type OfflineState } from '../../core/offline/state.ts';
import { importsOn, knownFrom, withOffline } from '../../core/offline/status.ts';
import {
  afterImport,
  answerIn,
  offlineIssuer,
  withAdopted,
  withImported,
  withoutRetired,
} from '../../core/offline/trust.ts';
import { templateOf } from '../../core/request/request.ts';
import type { Secret } from '../../core/secret/current.ts';
import type { Outcome } from '../../core/status/outcome.ts';
import { logIssuance } from '../../issuance/issuance-log.ts';
import { pauseIn } from '../../issuance/key-providers.ts';
import { Fault } from '../../issuers/fault.ts';
import { certFromBase64 } from '../../pki/cert.ts';
import { crlFromBase64 } from '../../pki/crl.ts';
import { signRequest } from '../../pki/csr.ts';
import { diff } from '../../runtime/merge-patch.ts';
import type { Priority } from '../../runtime/reconcile.ts';
import { failedWith, keyOf } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import type { Result } from './issue.ts';
import { newKey } from './keys.ts';
import type { Observed } from './observe.ts';

type Import = ReturnType<typeof importsOn>[number];

/** It lasts for one step of the controller. */
export class Offline {
  readonly input: Input;
  readonly #state: OfflineState;
  /** Why no request could be made or stored. */
  #fault: Diagnostic | undefined;

  private constructor(
    private readonly context: Context,
    private readonly observed: Observed,
    private readonly secret: Secret | undefined,
  ) {
    const { input, opened } = observed;
    this.#state = withAdopted(readOfflineState(secret?.type === orderSecretType ? secret : undefined), input);
    const facts = { ...input, current: withImported(input.current, this.#state) };
    const immediate = opened.issuer?.metadata.annotations?.[annotations.rotation] === 'immediate';
    this.input = { ...facts, issuer: offlineIssuer(this.#state, facts, immediate) };
  }

  static async read(context: Context, observed: Observed): Promise<Offline> {
    return new Offline(context, observed, await context.cluster.secrets.read(keyOf(offlinePlace(observed.ref))));
  }

  /** Why the decision cannot issue now. */
  get blocker(): Diagnostic | undefined {
    const [state, { input }] = [this.#state, this];
    if (answerIn(state, input.now) && keyOfRequest(state, input)) return undefined;
    return this.#fault ?? importPending(input, needOf(input, state));
  }

  /** Returns whether it wrote, so that everything has to be read again. A failure holds up nothing else. */
  async keep(priority: Priority): Promise<boolean> {
    const { name } = offlinePlace(this.observed.ref);
    if (this.secret && this.secret.type !== orderSecretType) {
      const message = `Secret ${name} is in the place where its request is kept. Rename that Secret, or the Certificate.`;
      this.#fault = warning('SecretConflict', message);
      return false;
    }
    try {
      return (await this.#tidy()) || (await this.#request(priority)) || (await this.#import());
    } catch (error) {
      if (error instanceof Fault && !pauseIn(error)) {
        this.#fault = warning(error.reason, error.message, this.input.now + minute);
        return false;
      }
      if (!failedWith(error, 'Refused', 'Unavailable', 'NamespaceTerminating')) throw error;
      const failed = warning(
        'WriteFailed',
        `Cannot store its request or an import: ${error.message}`,
        this.input.now + minute,
      );
      this.#fault = failedWith(error, 'NamespaceTerminating') ? terminating : failed;
      return false;
    }
  }

  /** The write that puts the answer into the Secret. */
  issue(step: Issue): Result {
    const [state, { input }] = [this.#state, this];
    const [leaf, key] = [answerIn(state, input.now), keyOfRequest(state, input)];
    const result = leaf && key && afterSigning(input, step, { leaf, key });
    return result && 'purpose' in result ? undefined : result;
  }

  status(outcome: Outcome<CertificateStatus>): Outcome<CertificateStatus> {
    return withOffline(outcome, this.input, this.#state, this.#fault);
  }

  async #save(state: OfflineState): Promise<boolean> {
    const rendered = renderOfflineState(this.input.desired, this.secret, state);
    const isEmpty = !this.secret && !state.request && state.path.length === 0;
    if (isEmpty || !diff(this.secret ?? {}, rendered)) return false;

    await this.context.cluster.writer.write(this.secret, rendered);
    return true;
  }

  #tidy(): Promise<boolean> {
    const done = isDone(this.#state, this.input) && { request: undefined, key: undefined };
    return this.#save({ ...withoutRetired(this.#state, this.input), ...done });
  }

  async #request(priority: Priority): Promise<boolean> {
    const { providers } = this.context;
    const [state, { input }] = [this.#state, this];
    const next = nextRequest(input, state);
    if (!next) return false;
    if ('blocker' in next) {
      this.#fault = next.blocker;
      return false;
    }
    const key = 'key' in next ? next.key : await newKey(this.context, input, next, priority);
    const csr = (await signRequest(templateOf(input, key), providers.signingKey(key))).toString('base64');
    const request = { csr, since: input.now, ...marksOf(input) };
    return this.#save({ ...state, request, key: key === input.current.key ? undefined : key });
  }

  #judge({ certs = [], crls = [], newRoot }: Import): Accepted | string {
    const { desired, now } = this.input;
    const read = {
      certs: certs.flatMap((text) => certFromBase64(text) ?? []),
      crls: crls.flatMap((text) => crlFromBase64(text) ?? []),
    };
    const count = certs.length + crls.length;
    if (count === 0 || count > mostImportCerts || read.certs.length + read.crls.length < count)
      return 'Its annotation does not read. Use "perennial import" to write it.';
    const known = { ...knownFrom(this.#state), inUse: this.input.current.leaf?.fingerprint };
    return judgeImport({ ...read, newRoot }, known, desired, now);
  }

  /** The annotation goes only after what it brought is stored, and taking it twice changes nothing. */
  async #import(): Promise<boolean> {
    const { cluster, events, log } = this.context;
    const { certificate, ref, opened } = this.observed;
    const imports = importsOn(certificate);
    const next = imports.find(({ refused }) => !refused);
    if (!next) return false;
    const verdict = this.#judge(next);
    if (typeof verdict !== 'string' && (await this.#save(afterImport(this.#state, verdict, this.input)))) {
      const [leaf] = verdict.path;
      if (verdict.answers && leaf)
        logIssuance(log, 'signed', leaf, { issuer: opened.ref, requester: ref, reason: 'Imported' });
      events.record(certificate, { reason: 'Imported', message: verdict.report.join(' ') });
    }
    const outdated = imports.filter(({ refused }) => refused).map(({ annotation }) => [annotation, null] as const);
    const answer = typeof verdict === 'string' ? JSON.stringify({ refused: verdict.slice(0, 2000) }) : null;
    const metadata = { annotations: { ...Object.fromEntries(outdated), [next.annotation]: answer } };
    await cluster.certificates.for(certificate).patch(certificate, { metadata });
    return true;
  }
}
