/**
 * The CertificateRequests that are made for a Certificate. One is put to an approver before a signing. Another is only a
 * receipt, without which cert-manager would reissue after a move back. Only one for an external issuer is what gets signed.
 */
import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { certManager, certManagerKinds } from '../../api/cert-manager.ts';
import type { CertificateSpec } from '../../api/certificate.ts';
import { group } from '../../api/kinds.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { goDuration } from '../../api/time.ts';
import {
  answerOf,
  approval,
  certificateOf,
  denial,
  holds,
  issuerOf,
  revisionNote,
  tellRequest,
} from '../../cluster/cert-manager/requests.ts';
import { needsRequest } from '../../compat/cert-manager/way-back.ts';
import type { Input } from '../../core/certificate/input.ts';
import { isExternal, issuerRefOf, kindOf, type Certificate } from '../../core/references.ts';
import { templateOf, type Undated } from '../../core/request/request.ts';
import { ownerReference } from '../../core/secret/claim.ts';
import type { HeldKey } from '../../core/secret/key-ref.ts';
import { base64 } from '../../core/secret/render.ts';
import { conditionOf } from '../../core/status/conditions.ts';
import { readSigningRequest } from '../../issuance/read-request.ts';
import { Fault } from '../../issuers/fault.ts';
import type { Issued, Pending } from '../../issuers/issuer.ts';
import { isKeyOf } from '../../pki/chain.ts';
import { signRequest } from '../../pki/csr.ts';
import { extendedUsages } from '../../pki/extensions.ts';
import { toPem } from '../../pki/pem.ts';
import { encodeSubject } from '../../pki/subject.ts';
import { Altered } from '../../runtime/altered.ts';
import { shortened } from '../../runtime/messages.ts';
import {
  RefMap,
  groupOf,
  objectRef,
  refTo,
  sameRef,
  typed,
  type ApiObject,
  type ObjectRef,
} from '../../runtime/refs.ts';
import { StoreError, failedWith, type Resource } from '../../runtime/store.ts';
import { watch, type Context, type Watch } from '../feature.ts';
import { currentRequest, type Observed } from './observe.ts';
import { answerTo } from './relay.ts';

export interface Approvals {
  /** Nothing is signed until its request is approved. */
  ask: boolean;
  /** We are the approver. */
  approve: boolean;
}

const kind = certManagerKinds.CertificateRequest;
const purposeNote = `${group}/purpose`;
const notCopied = /^(kubectl\.kubernetes\.io|fluxcd\.io|argocd\.argoproj\.io|perennial\.dev)\//;

const revisionOf = ({ metadata }: Resource): number => Number(metadata.annotations?.[revisionNote]);
const revisionIn = ({ current, revision }: Input): number => Math.max(current.lastRecord?.revision ?? 0, revision);

/** Whether it shows an approver all that will be signed. Whoever may write requests may have made it. */
function shows(request: Resource, { certificate, input }: Observed, key: HeldKey): boolean {
  const asked = readSigningRequest(request.spec);
  if (typeof asked === 'string' || !sameRef(issuerOf(request), issuerRefOf(certificate))) return false;
  const facts = (
    { publicKey, names, isCA, keyUsages, extendedUsages: purposes }: Undated,
    subject: Buffer,
    duration: number,
  ): unknown => [
    publicKey.der,
    subject,
    names.map(({ type, value }) => [type, value]),
    isCA,
    keyUsages,
    purposes,
    duration,
  ];
  const { subject, duration } = input.desired;
  return isDeepStrictEqual(
    facts(asked.template, asked.template.subject, asked.duration),
    facts(templateOf(input, key), encodeSubject(subject), duration),
  );
}

export class RequestKeeper {
  readonly watch: Watch;
  readonly #ownedBy: (certificateUid: string) => ApiObject[];
  /** The certificate whose receipt was refused. */
  readonly #refused = new RefMap<string>();
  /** The version of the request that an external issuer had yet to answer. */
  readonly #relayed = new RefMap<string | undefined>();

  constructor(
    private readonly context: Context,
    private readonly approvals: Approvals,
  ) {
    const { requests } = context.cluster;
    this.#ownedBy = requests.index((request) => [certificateOf(request)?.uid ?? []].flat());
    this.watch = watch(requests, 'live', ({ ref: { namespace }, before, after, source }) => {
      const owner = source === 'change' && [before, after].map((one) => one && certificateOf(one)).find(Boolean);
      return owner ? [objectRef(owner, { namespace, name: owner.name })] : [];
    });
  }

  /** A Certificate of our own group must not be a way around the approver of an issuer either. */
  needsApproval(certificate: Certificate): boolean {
    const issuer = issuerRefOf(certificate);
    return this.approvals.ask && !isExternal(issuer) && [groupOf(certificate), issuer.group].includes(certManager);
  }

  forget(ref: ObjectRef): void {
    this.#refused.delete(ref);
    this.#relayed.delete(ref);
  }

  /** Before a new attempt, which an earlier answer does not cover. */
  async clear(observed: Observed): Promise<void> {
    for (const request of this.#forNext(observed)) await this.context.cluster.requests.for(request).delete(request);
  }

  blocker(observed: Observed): Diagnostic | undefined {
    const [request] =
      this.needsApproval(observed.certificate) &&
      !this.approvals.approve &&
      observed.orders.book.current?.request === currentRequest(observed)
        ? this.#forNext(observed)
        : [];
    if (!request?.spec || holds(request, 'Approved') || holds(request, 'Denied')) return undefined;
    const { namespace = '', name } = request.metadata;
    const message = `CertificateRequest ${name} waits for an approver. Look at the approver, or run "cmctl approve -n ${namespace} ${name}".`;
    return { reason: 'ApprovalPending', message };
  }

  /** Takes one step. Gives `true` once the key may be signed for, and a failure if it never may. */
  async approved(observed: Observed, key: HeldKey): Promise<true | Diagnostic | undefined> {
    const [request] = this.#forNext(observed);
    try {
      if (!request)
        return void (await this.#create(observed, key, revisionIn(observed.input) + 1, { purpose: 'approval' }));
      const name = `CertificateRequest ${request.metadata.name}`;
      if (holds(request, 'Denied'))
        return warning(
          'RequestDenied',
          `An approver denied ${name}: ${shortened(conditionOf(request, 'Denied')?.message ?? '', 1000)}`,
        );
      if (!shows(request, observed, key))
        return warning('RequestDenied', `${name} is over, or is not for what would be signed. A new one will be made.`);
      if (holds(request, 'Approved')) return true;
      if (this.approvals.approve) await tellRequest(this.context, request, [approval]);
      return undefined;
    } catch (error) {
      if (!failedWith(error, 'Refused', 'NotFound')) throw error;
      return warning('IssuanceFailed', `Cannot write its CertificateRequest: ${error.message}`);
    }
  }

  /** Whether an external issuer or an approver has written since `relay` last looked. */
  hasNews(observed: Observed): boolean {
    return (
      observed.input.desired.external &&
      this.#forNext(observed)[0]?.metadata.resourceVersion !== this.#relayed.get(observed.ref)
    );
  }

  async relay(observed: Observed, key: HeldKey, csr: Buffer): Promise<Issued | Pending> {
    const { ref, input, opened } = observed;
    try {
      if (this.#forNext(observed).length === 0) await this.#create(observed, key, revisionIn(input) + 1, { csr });
    } catch (error) {
      if (!failedWith(error, 'Refused', 'NotFound')) throw error;
      throw new Fault('IssuanceFailed', `Cannot write its CertificateRequest: ${error.message}`);
    }
    const [cached] = this.#forNext(observed);
    const request = cached && (await this.context.cluster.requests.fetch(refTo(cached)));
    if (!request) throw new StoreError('Conflict', 'Its CertificateRequest has been deleted.');
    this.#relayed.set(ref, this.#forNext(observed)[0]?.metadata.resourceVersion);
    return answerTo(this.context, request, opened.ref, this.approvals.approve);
  }

  /** When no signing is under way. `why` is what kept one from being made. */
  async settle(observed: Observed, why: Diagnostic | undefined): Promise<void> {
    const { cluster, events } = this.context;
    const { ref, certificate, input } = observed;
    const { leaf, key, record } = input.current;
    const oldest = revisionIn(input) - (input.desired.spec.revisionHistoryLimit ?? 1);
    if (input.desired.external) {
      // One that failed stays to be read, for as long as a certificate is wanted.
      const isOver = (request: Resource): boolean =>
        revisionOf(request) <= oldest || (!why && revisionOf(request) > revisionIn(input));
      for (const request of this.#of(certificate).filter(isOver)) await cluster.requests.for(request).delete(request);
      return;
    }
    const lacksReceipt =
      input.desired.dialect.shared &&
      cluster.scope.out === undefined &&
      !why &&
      record &&
      leaf &&
      key &&
      this.#refused.get(ref) !== leaf.fingerprint &&
      needsRequest(input.desired, leaf) &&
      !this.#of(certificate).some((request) => revisionOf(request) === record.revision);
    if (lacksReceipt)
      await this.#create(observed, key, record.revision, { purpose: 'receipt' }).catch((error: unknown) => {
        if (!failedWith(error, 'Refused', 'NotFound', 'NamespaceTerminating')) throw error;
        this.#refused.set(ref, leaf.fingerprint);
        events.record(
          certificate,
          warning(
            'WriteFailed',
            `cert-manager would reissue it after a move back, for want of a CertificateRequest: ${error.message}`,
          ),
        );
      });

    const open = this.#of(certificate).filter(({ metadata }) => metadata.annotations?.[purposeNote]);
    for (const request of open) await this.#answer(request, input, why);
    for (const request of open.length > 0 ? this.#of(certificate) : [])
      if (revisionOf(request) <= oldest) await cluster.requests.for(request).delete(request);
  }

  async #answer(request: ApiObject, input: Input, why: Diagnostic | undefined): Promise<void> {
    if (holds(request, 'Denied')) return void (await tellRequest(this.context, request, [denial]));
    const { leaf, chain, roots, next } = input.current;
    const [asked, isStaged] = [readSigningRequest(request.spec), revisionOf(request) > revisionIn(input)];
    const issued = isStaged ? next.leaf : leaf;
    const isDue = holds(request, 'Approved') || request.metadata.annotations?.[purposeNote] === 'receipt';
    if (issued && isDue && typeof asked !== 'string' && isKeyOf(asked.template, issued))
      await tellRequest(this.context, request, ...answerOf(issued, isStaged ? [] : chain, roots));
    else
      await tellRequest(this.context, request, [
        ['Ready', false, 'Failed', why?.message ?? 'Its Certificate no longer needs it.'],
      ]);
  }

  #of({ metadata }: Certificate): ApiObject[] {
    return this.#ownedBy(metadata.uid ?? '').filter((request) => request.metadata.namespace === metadata.namespace);
  }

  #forNext({ certificate, input }: Observed): ApiObject[] {
    return this.#of(certificate).filter((request) => revisionOf(request) === revisionIn(input) + 1);
  }

  async #create(
    { ref, certificate, input, orders }: Observed,
    key: HeldKey,
    revision: number,
    { purpose, csr }: { purpose?: string; csr?: Buffer },
  ): Promise<void> {
    const { cluster, store, access } = this.context;
    const { desired } = input;
    const { namespace, uid, labels, annotations: notes = {} } = certificate.metadata;
    const template = templateOf(input, key);
    const shown = {
      ...template,
      scheme: undefined,
      subjectKeyId: undefined,
      subject: encodeSubject(desired.subject),
      keyUsages: [],
      extendedUsages: [],
    };
    const purposes = Object.entries(extendedUsages).flatMap(([name, id]) =>
      template.extendedUsages.includes(id) ? [name] : [],
    );
    // Approvers and cert-manager both go by whether these two are set.
    const written =
      desired.dialect.shared && ((await store.get(kindOf(ref), ref))?.spec as Partial<CertificateSpec> | undefined);
    const { usages, duration } = written || { usages: [...template.keyUsages, ...purposes], duration: true };
    const { group: issuerGroup, kind: issuerKind, name: issuerName } = issuerRefOf(certificate);
    const spec = {
      ...(await access?.self()),
      request: base64(
        toPem('CERTIFICATE REQUEST', csr ?? (await signRequest(shown, this.context.providers.signingKey(key)))),
      ),
      issuerRef: { group: issuerGroup, kind: issuerKind, name: issuerName },
      duration: duration ? goDuration(desired.duration) : undefined,
      usages: usages?.length ? usages : undefined,
      isCA: desired.isCA || undefined,
    };
    const plain = `${ref.name.slice(0, 220).replace(/[.-]+$/, '')}-${revision}`;
    const isFree = desired.dialect.shared && !(await store.get(kind, { namespace, name: plain }));
    const name = isFree ? plain : `${plain}-${hash('sha256', uid ?? '').slice(0, 8)}`;
    const annotations = {
      ...Object.fromEntries(Object.entries(notes).filter(([one]) => !notCopied.test(one))),
      ...{
        [`${certManager}/certificate-name`]: ref.name,
        [revisionNote]: String(revision),
        ...(purpose && { [purposeNote]: purpose }),
      },
      ...(csr && { [`${certManager}/private-key-secret-name`]: orders.name }),
    };
    const ownerReferences = [{ ...ownerReference(certificate), controller: true }];
    const request = typed(kind, { metadata: { namespace, name, labels, annotations, ownerReferences }, spec });
    await cluster.requests
      .for(request)
      .create(request)
      .catch((error: unknown) => {
        // A webhook may spell who asks in its own way.
        if (!(error instanceof Altered)) throw error;
      });
  }
}
