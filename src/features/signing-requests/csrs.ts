/** Signs the CertificateSigningRequests that name an issuer of cert-manager's. Approving them is for someone else. */
import { certManager, csrKind } from '../../api/cert-manager.ts';
import { kinds } from '../../api/kinds.ts';
import { warning } from '../../api/reasons.ts';
import { iso, minute, parseDuration } from '../../api/time.ts';
import { holds } from '../../cluster/cert-manager/requests.ts';
import { Standby } from '../../cluster/cert-manager/standby.ts';
import { slimMetadata } from '../../cluster/secrets.ts';
import { needsReconcile } from '../../cluster/status.ts';
import { base64 } from '../../core/secret/render.ts';
import { conditionsIn } from '../../core/status/conditions.ts';
import { sooner } from '../../core/status/outcome.ts';
import type { SigningRequest } from '../../issuance/issuance.ts';
import { orderedBy } from '../../issuance/order-book.ts';
import { readSigningRequest } from '../../issuance/read-request.ts';
import { certsToPem } from '../../pki/cert.ts';
import type { Access } from '../../runtime/access.ts';
import { allowsAny, userIn, type User } from '../../runtime/access.ts';
import { Collection } from '../../runtime/collection.ts';
import type { Lane, Next } from '../../runtime/reconcile.ts';
import { describeRef, refId, refTo, sameRef, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import type { Fields, Resource } from '../../runtime/store.ts';
import { watch, type Context, type Feature, type Watch } from '../feature.ts';
import { describeRefusal, keySecretOf, Signing, whyNobody, type Remark } from './signing.ts';

interface Spec extends User {
  signerName?: string;
  request?: string;
  usages?: string[];
  expirationSeconds?: number;
}

const waiting: Next = { idle: 'needs-a-change' };
const note = (name: string): string => `experimental.${certManager}/${name}`;
const keyNote = note('private-key-secret-name');
const shortest = 10 * minute;

const specIn = ({ spec }: Resource): Spec => spec ?? {};

function signerOf(csr: Resource): ObjectRef | undefined {
  const [, namespace, name] = /^issuers\.cert-manager\.io\/([^./]+)\.([^/]+)$/.exec(specIn(csr).signerName ?? '') ?? [];
  if (name) return { group: certManager, kind: kinds.Issuer.kind, namespace, name };
  const [, wide] = /^clusterissuers\.cert-manager\.io\/([^/]+)$/.exec(specIn(csr).signerName ?? '') ?? [];
  return wide ? { group: certManager, kind: kinds.ClusterIssuer.kind, name: wide } : undefined;
}

/** Only one that is approved and has no answer takes memory. */
function keep(csr: Resource): Resource | undefined {
  const answered = holds(csr, 'Denied') || holds(csr, 'Failed') || (csr.status as Fields | undefined)?.certificate;
  const isOurs = /^(cluster)?issuers\.cert-manager\.io\//.test(specIn(csr).signerName ?? '');
  return isOurs && holds(csr, 'Approved') && !answered
    ? { metadata: slimMetadata(csr.metadata), spec: csr.spec, status: csr.status }
    : undefined;
}

/** Or why it fails. The reasons are cert-manager's. */
function read(csr: Resource, issuer: ObjectRef): SigningRequest | Remark {
  const { request, usages, expirationSeconds, username = '' } = specIn(csr);
  const notes = csr.metadata.annotations ?? {};
  const cure = 'Make a new CertificateSigningRequest.';
  const duration = notes[note('request-duration')] ?? (expirationSeconds ? `${expirationSeconds}s` : undefined);
  const length = duration === undefined ? Infinity : parseDuration(duration);
  if (length === undefined)
    return {
      reason: 'ErrorParseDuration',
      message: `The annotation ${note('request-duration')} is not a duration such as "24h". ${cure}`,
    };
  if (length < shortest) return { reason: 'InvalidDuration', message: `It asks for less than ten minutes. ${cure}` };
  const isCA = notes[note('request-is-ca')] === 'true';
  const spec = { request, usages, duration, isCA, issuerRef: { name: issuer.name } };
  const asked = readSigningRequest(spec, cure, `the annotation ${note('request-is-ca')}`);
  if (typeof asked === 'string') return { reason: 'SigningError', message: asked };
  const nobody = whyNobody(asked);
  if (nobody) return { reason: 'SigningError', message: nobody };
  const [, account = ''] = /^system:serviceaccount:([^:]+):[^:]+$/.exec(username) ?? [];
  return { ...asked, mayOutlive: true, namespace: issuer.namespace ?? account };
}

/** It is queued under the namespace of its issuer's Secrets, where an order for it is kept. */
export class CsrController implements Feature {
  readonly watches: Watch[];
  readonly #csrs: Collection;
  readonly #signing: Signing;

  constructor(
    private readonly context: Context,
    private readonly standby: Standby,
    private readonly access: Access,
  ) {
    const { cluster, issuers } = context;
    const { secrets } = cluster;
    const csrs = (this.#csrs = cluster.follow([csrKind], {}, keep));
    this.#signing = new Signing(context);
    const places = (found: (ApiObject | undefined)[]): ObjectRef[] =>
      found.flatMap((csr) => (csr ? [this.#placeOf(csr)] : []));
    const sentTo = csrs.index((csr) => [signerOf(csr) ?? []].flat().map(refId));
    const signedWith = csrs.index((csr) => keySecretOf(csr, this.#placeOf(csr), keyNote));
    this.watches = [
      watch(csrs, 'live', ({ before, after, source }) => source !== 'own-write' && places([before, after])),
      watch(cluster.issuers, 'due', (update) => needsReconcile(update) && places(sentTo(refId(update.ref)))),
      watch(issuers.changed, 'due', (ref) => places(sentTo(refId(ref)))),
      watch(secrets, 'live', ({ key }) => places(signedWith(key))),
      watch(
        secrets,
        'due',
        ({ key, source }) =>
          source !== 'own-write' && orderedBy(secrets.cached(key)).filter(({ kind }) => kind === csrKind.kind),
      ),
      watch(standby, 'due', () => places(csrs.values())),
    ];
  }

  lane(place: ObjectRef): Lane | undefined {
    const csr = this.#csrs.get({ ...place, namespace: undefined });
    const issuer = csr && signerOf(csr);
    return issuer ? this.context.issuance.lane(issuer) : { name: 'cleaning up', workers: 32 };
  }

  async reconcile(place: ObjectRef): Promise<Next> {
    const ref = { ...place, namespace: undefined };
    const csr = this.standby.reason ? undefined : await this.#csrs.read(ref);
    const isElsewhere = csr && !sameRef(this.#placeOf(csr), place);
    const next = csr && !isElsewhere ? await this.#step(csr, place) : undefined;
    if (next) return next;
    if (!isElsewhere) this.context.standing.end(ref, 'request');
    return this.standby.reason ? waiting : sooner(waiting, await this.#signing.finish(place));
  }

  #placeOf(csr: ApiObject): ObjectRef {
    return {
      ...refTo(csr),
      namespace: signerOf(csr)?.namespace ?? this.context.cluster.scope.certManagerResourceNamespace,
    };
  }

  /** Nothing, once it is over. */
  async #step(csr: ApiObject, place: ObjectRef): Promise<Next | undefined> {
    const { standing, events } = this.context;
    const issuer = signerOf(csr);
    if (!issuer) {
      const message = `spec.signerName names no issuer. Write issuers.${certManager}/NAMESPACE.NAME or clusterissuers.${certManager}/NAME.`;
      return this.#fail(csr, { reason: 'IssuerNotFound', message });
    }
    const { namespace, name } = issuer;
    const deed = { verb: 'reference', group: certManager, resource: 'signers', namespace };
    if (namespace && !(await allowsAny(this.access, userIn(specIn(csr)), deed, [name, '*']))) {
      const message = `The requester may not use ${describeRef(issuer)}. Grant it "reference" on signers.${certManager} there, and make a new request.`;
      return this.#fail(csr, { reason: 'DeniedReference', message });
    }
    const asked = read(csr, issuer);
    if ('message' in asked) return this.#fail(csr, asked);

    const verdict = await this.#signing.sign({ request: csr, place, asked, issuer, keyNote });
    if (!verdict || this.standby.reason) return waiting;
    if ('denied' in verdict)
      return this.#fail(csr, { reason: 'PolicyDenied', message: describeRefusal(verdict.denied) });
    if ('failed' in verdict) return this.#fail(csr, verdict.failed);
    if ('waiting' in verdict) {
      standing.set(csr, 'request', verdict.underWay ? undefined : verdict.waiting);
      return sooner(waiting, verdict.wakeAt);
    }
    const certificate = base64(certsToPem([verdict.issued, ...verdict.chain]));
    await this.#csrs.for(csr).patch(csr, { status: { certificate } }, 'status');
    events.record(csr, { reason: 'CertificateIssued', message: `It is valid until ${iso(verdict.issued.notAfter)}.` });
    const { caEnds = Infinity } = verdict;
    if (caEnds < verdict.issued.notAfter)
      events.record(
        csr,
        warning(
          'CAExpiring',
          `Its CA ends before it does, at ${iso(caEnds)}, and clients refuse it from then on. Replace the CA, and ask again.`,
        ),
      );
    return undefined;
  }

  async #fail(csr: ApiObject, { reason, message }: Remark): Promise<undefined> {
    const now = iso(this.context.clock.now());
    const failed = { type: 'Failed', status: 'True', reason, message, lastUpdateTime: now, lastTransitionTime: now };
    await this.#csrs.for(csr).patch(csr, { status: { conditions: [...conditionsIn(csr), failed] } }, 'status');
    this.context.events.record(csr, { reason, message, warning: true });
  }
}
