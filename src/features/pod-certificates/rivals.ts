/** Whether another issuer could make a certificate that Pods would take for one of their own. */
import type { Policy } from '../../api/policy.ts';
import type { Authority } from '../../core/ca/authority.ts';
import { podSettingsOf, specOf } from '../../core/references.ts';
import { texts } from '../../core/request/patterns.ts';
import { mostSteps, spiffeHost } from '../../core/request/policy.ts';
import { sameSigner, signed } from '../../pki/chain.ts';
import { forbidden } from '../../pki/constraints.ts';
import type { ApiObject } from '../../runtime/refs.ts';
import { identityOf } from './plan.ts';

export interface PodSigner {
  trustDomain: string;
  authority: Authority;
  /** The namespace of its CA's Secret. */
  home: string;
}

function allowsUriIn(trustDomain: string, { uris = [] }: Policy, namespace: string | undefined): boolean {
  const filled = uris.map((pattern) => pattern.replaceAll('$(namespace)', namespace ?? '*'));
  const budget = { left: mostSteps };
  const fits = (pattern: string, text: string): boolean => texts([pattern], '')(text, budget) || budget.left < 0;
  return filled.some((pattern) => {
    const [scheme = '', ...rest] = pattern.toLowerCase().split(':');
    return fits(scheme, 'spiffe') && fits(spiffeHost(`spiffe:${rest.join(':')}`) ?? '', trustDomain);
  });
}

/** An intermediate for Pods has to come from somewhere, and whoever writes in its namespace can have its key anyway. */
function onlyFeeds({ authority, home }: PodSigner, issuer: ApiObject, { signer }: Authority): boolean {
  const served = issuer.metadata.namespace ? [issuer.metadata.namespace] : specOf(issuer)?.policy?.namespaces;
  const isAbove = authority.path.slice(1).some((ca) => sameSigner(ca, signer));
  return isAbove && served?.every((namespace) => namespace === home) === true;
}

export function isRival(pods: PodSigner, issuer: ApiObject, theirs: Authority): boolean {
  const { trustDomain, authority } = pods;
  const sent = [...theirs.path, ...theirs.chain];
  if (!authority.roots.some((root) => sent.some((ca) => sameSigner(root, ca) || signed(root, ca)))) return false;
  const [policy, own] = [specOf(issuer)?.policy, podSettingsOf(issuer)];
  if (own?.trustDomain === trustDomain) return false;
  const identity = identityOf(trustDomain, 'default', 'default');
  // Name constraints bind every CA below them too.
  if (forbidden(identity, theirs.path)) return false;
  if (!policy || allowsUriIn(trustDomain, policy, issuer.metadata.namespace)) return true;
  const signsCAs = policy.allowCA === true && !own && !forbidden({ ...identity, isCA: true }, theirs.path);
  return signsCAs && !onlyFeeds(pods, issuer, theirs);
}
