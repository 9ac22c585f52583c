/** What the status of a ClusterIssuer says of its work for Pods. */
import { signerNameOf, type PodCertificates } from '../../api/pod-certificates.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { firstFew } from '../../api/words.ts';
import type { Authority } from '../../core/ca/authority.ts';
import { podSettingsOf, withGroup } from '../../core/references.ts';
import type { ConditionState } from '../../core/status/conditions.ts';
import type { OpenIssuer } from '../../issuance/open-issuers.ts';
import { forbidden } from '../../pki/constraints.ts';
import { refTo, sameRef, type ObjectRef } from '../../runtime/refs.ts';
import type { Context, SignerConditions } from '../feature.ts';
import { bothEnds, holdOn, identityOf, lastSigning } from './plan.ts';
import type { PodRequests } from './requests.ts';
import { isRival } from './rivals.ts';
import { bundleNameOf, type TrustBundles } from './trust-bundles.ts';

export class SignerStatus {
  constructor(
    private readonly context: Context,
    private readonly requests: PodRequests,
    private readonly bundles: TrustBundles,
  ) {
    const { cluster, issuers, podSigners } = context;
    const index = cluster.issuers.index((issuer) => (podSettingsOf(issuer) ? ['signer'] : []));
    const lookAgain = (except?: ObjectRef): void => {
      for (const ref of index('signer').map(refTo)) if (!except || !sameRef(ref, except)) podSigners.emit(ref);
    };
    cluster.issuers.onUpdate(({ ref }) => lookAgain(ref));
    issuers.changed.onUpdate(lookAgain);
    for (const { served } of [requests, bundles]) served.onUpdate(() => lookAgain());
    requests.served.cache.listed.onUpdate(() => lookAgain());
  }

  async of({ ref, signer, blocker }: OpenIssuer, settings: PodCertificates): Promise<SignerConditions> {
    const authority = signer?.authority;
    if (!authority) return { SignsPods: blocker && { ...blocker, holds: false, until: undefined } };
    const Exclusive = await this.#exclusive(ref, settings, authority);
    return { SignsPods: this.#signs(ref.name, settings, authority, signer.down), Exclusive };
  }

  #signs(name: string, { trustDomain }: PodCertificates, authority: Authority, down?: Diagnostic): ConditionState {
    const { requests, bundles } = this;
    const unserved = [requests, bundles].map(({ served }) => served.fault ?? served.cache.refusal).find(Boolean);
    const sample = { ...identityOf(trustDomain, 'default', 'default'), extendedUsages: bothEnds };
    const { why } = forbidden(sample, authority.path) ?? {};
    const hold = holdOn(authority, () => bundles.publishedAt(name, authority.anchor), this.context.clock.now());
    const faults: (Diagnostic | undefined)[] = [
      unserved ? warning('PodsNotServed', unserved) : undefined,
      why
        ? warning(
            'RequestRefused',
            `Its CA may not sign for Pods: ${why}. Use another CA, or change spec.podCertificates.`,
          )
        : undefined,
      bundles.faultOf(name),
      down,
      hold,
    ];
    const fault = faults.find(Boolean);
    if (fault) return { ...fault, holds: fault.warning ? false : 'Unknown', until: hold?.until };
    const bundle = `ClusterTrustBundle ${bundleNameOf(name)}`;
    if (!bundles.served.cache.get(bundleNameOf(name)))
      return { holds: 'Unknown', reason: 'Staged', message: `${bundle} is about to be written.` };
    const message = `As ${signerNameOf(name)}, in spiffe://${trustDomain}. The roots are in ${bundle}.`;
    return { holds: true, reason: 'CanSign', message, until: lastSigning(authority) };
  }

  async #exclusive(own: ObjectRef, { trustDomain }: PodCertificates, authority: Authority): Promise<ConditionState> {
    const { cluster, issuers } = this.context;
    const pods = { trustDomain, authority, home: cluster.scope.clusterResourceNamespace };
    const rivals: string[] = [];
    for (const issuer of cluster.issuers.values()) {
      const ref = refTo(issuer);
      // One that cannot be opened signs nothing, and must not keep this status from being written.
      const opened = sameRef(ref, own) ? undefined : await issuers.open(ref).catch(() => undefined);
      const theirs = opened?.signer?.authority;
      if (theirs && isRival(pods, issuer, theirs)) rivals.push(withGroup(ref));
    }
    const domain = `spiffe://${trustDomain}`;
    if (rivals.length === 0)
      return { holds: true, reason: 'Valid', message: `No other issuer under its root signs for ${domain}.` };
    const message = `Under the same root, ${firstFew(rivals.sort())} would sign a CA or a URI in ${domain}, and so let others pass for Pods. Set a policy there that allows neither, or give Pods a root of their own.`;
    return { holds: false, ...warning('TrustDomainShared', message) };
  }
}
