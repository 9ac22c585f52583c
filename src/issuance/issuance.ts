/** The one way from a request to a chain. Policy, lanes and the record of durations are here, whoever asks. */
import type { CrossSign, Input } from '../core/certificate/input.ts';
import { validityOf } from '../core/certificate/schedule.ts';
import { issuerRefOf, podSettingsOf, specOf } from '../core/references.ts';
import type { Usages } from '../core/request/desired.ts';
import { denialOf, type Denial } from '../core/request/policy.ts';
import type { Undated } from '../core/request/request.ts';
import { Fault } from '../issuers/fault.ts';
import type { Issued, Job, Pending, Signer } from '../issuers/issuer.ts';
import { isKeyOf, signed } from '../pki/chain.ts';
import { signRequest } from '../pki/csr.ts';
import { signCert, type Template } from '../pki/sign.ts';
import type { Lane } from '../runtime/reconcile.ts';
import { refId, refTo, type ObjectRef } from '../runtime/refs.ts';
import { logIssuance } from './issuance-log.ts';
import type { IssuingContext, OpenIssuer, OpenIssuers } from './open-issuers.ts';

export interface SigningRequest {
  template: Undated;
  duration: number;
  /** A Certificate's key is ours. Anyone else sends a signing request, in DER, that says what `template` does. */
  from: NonNullable<Job['certificate']> | Buffer;
  /** The usages inside that signing request. */
  carried?: Usages;
  request?: Job['request'];
  /** For the policy, if it is not the requester's own. Empty for none. */
  namespace?: string;
  /** It gets its whole duration even if a CA that nothing here renews ends sooner. */
  mayOutlive?: boolean;
  /** The API server vouches for its name, so the issuer's rules for everyone else do not apply. */
  forPod?: boolean;
  /** For the issuance log. Default: Requested. */
  reason?: string;
}

/** `stale` says that the issuer had to be written to first, or has changed: open it again, and ask again. */
export type Submitted = Issued | Pending | { denied: Denial } | { failed: Fault } | { stale: true };

/** The codes of replies that are of no use. After the second, the issuer may know of a new CA, and is worth another try. */
export const [otherKey, otherSigner] = ['otherKey', 'otherSigner'];

function csrOf(
  { template, from }: SigningRequest,
  names = template.names,
  subject = template.subject,
): Promise<Buffer> {
  if (Buffer.isBuffer(from)) return Promise.resolve(from);
  // A server chooses the usages unless the spec names some.
  const usages = from.desired.spec.encodeUsagesInRequest === false ? undefined : from.desired.usages;
  return signRequest({ ...template, names, subject, keyUsages: [], extendedUsages: [], ...usages }, from.key);
}

export class Issuance {
  constructor(private readonly context: IssuingContext & { issuers: OpenIssuers }) {}

  /** A server or a key provider may hang, so all the work for one has workers of its own. */
  lane(issuer: ObjectRef): Lane | undefined {
    const { cluster, providers, issuers } = this.context;
    const [provider] = providers.any ? issuers.providersOf(issuer) : [];
    if (provider) return providers.lane(provider);
    const driver = cluster.remoteDriverOf(issuer);
    return driver && { name: `signing ${refId(issuer)}`, workers: driver.workers, spare: 1 };
  }

  /** What `submit` would deny it for. */
  review(request: SigningRequest, opened: OpenIssuer, requester: ObjectRef): Denial | undefined {
    const { template, duration, carried, namespace = requester.namespace ?? '' } = request;
    const asked = { ...template, key: template.publicKey.type, carried, duration, namespace };
    const rules = { policy: specOf(opened.issuer)?.policy, trustDomain: podSettingsOf(opened.issuer)?.trustDomain };
    return denialOf(asked, request.forPod ? {} : rules, opened.signer?.authority);
  }

  /** It takes the issuer as it was opened, so that the CA which signs is the one that the caller decided by. */
  async submit(request: SigningRequest, opened: OpenIssuer, requester: ObjectRef): Promise<Submitted> {
    const { issuers, clock, log, signal } = this.context;
    const { ref, signer, blocker } = opened;
    const { duration, from, reason = 'Requested' } = request;
    const denied = this.review(request, opened, requester);
    if (denied) return { denied };
    if (!signer) return { failed: new Fault(blocker.reason, blocker.message) };
    const reserving = issuers.reserve(ref, duration);
    if (reserving) return reserving.then(() => ({ stale: true }));

    const limit = request.mayOutlive && !signer.authority?.managed ? undefined : signer.authority?.notAfter;
    const template = { ...request.template, ...validityOf(duration, clock.now(), limit) };
    const certificate = Buffer.isBuffer(from) ? undefined : from;
    try {
      const reply = await signer.sign({
        template,
        duration,
        requester,
        certificate,
        request: request.request,
        csr: (names, subject) => csrOf(request, names, subject),
      });
      if (!('issued' in reply)) return reply;
      logIssuance(log, 'signed', reply.issued, { issuer: ref, requester, reason });
      await this.#accept(reply, template, ref, signer);
      // That took a while, in which its CA may have been declared compromised.
      const latest = signer.provider && (await issuers.open(ref)).signer?.authority;
      return signer.provider && latest?.signer.fingerprint !== signer.authority?.signer.fingerprint
        ? { stale: true }
        : reply;
    } catch (error) {
      if (!(error instanceof Fault) || signal.aborted) throw error;
      return { failed: error };
    }
  }

  /** Takes a step of the core as far as it goes, and signs the certificates that a root's own rotation asks for on the way. */
  async crossSigning<Result extends object>(input: Input, step: (input: Input) => Result | CrossSign): Promise<Result> {
    const result = step(input);
    if (!('purpose' in result)) return result;
    const { purpose, template, signer } = result;
    const cert = await signCert(template, { ...signer, key: this.context.providers.signingKey(signer.key) });
    const { desired } = input;
    const deed = {
      issuer: issuerRefOf(desired),
      requester: refTo(desired),
      reason: purpose === 'twin' ? 'RootExtended' : 'CrossSigned',
    };
    logIssuance(this.context.log, 'signed', cert, deed);
    return this.crossSigning({ ...input, crossSigned: { ...input.crossSigned, [purpose]: cert } }, step);
  }

  async #accept(
    { issued, chain = [] }: Issued,
    template: Template,
    ref: ObjectRef,
    { authority }: Signer,
  ): Promise<void> {
    const { issuers, remotes } = this.context;
    if (!isKeyOf(template, issued))
      throw new Fault('BadReply', "It returned another key's certificate.", { code: otherKey });
    if (!authority?.remote) return;
    if (!signed(authority.signer, issued)) {
      // A new root has to spread before anything that it signed is served, so this certificate is dropped.
      await remotes.sawOtherSigner(ref, issued, chain);
      throw new Fault('BadReply', 'It signs with another CA than the one that its server names.', {
        code: otherSigner,
      });
    }
    // A server may grant more than it was asked for, and its root must be trusted for as long.
    const lifetime = issued.notAfter - issued.notBefore;
    for (let raising; (raising = issuers.reserve(ref, lifetime)); await issuers.open(ref)) await raising;
  }
}
