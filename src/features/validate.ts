import { issuerSpec } from '../api/issuer.ts';
import { keyProviderSpec } from '../api/key-provider.ts';
import { kinds } from '../api/kinds.ts';
import { onlyClusterWide } from '../api/pod-certificates.ts';
import { check, type Problem } from '../api/problems.ts';
import { asOurs } from '../compat/cert-manager/translate.ts';
import { readBundle } from '../compat/trust-manager/translate.ts';
import { maySignForPods } from '../core/references.ts';
import { readDesired } from '../core/request/desired.ts';
import { typed } from '../runtime/refs.ts';
import type { Kind, Resource } from '../runtime/store.ts';
import { expandTree } from './trees/plan.ts';

/** All that can be known to be wrong with an object from the object alone. */
export function validate(kind: Kind, written: Resource): Problem[] {
  const object = asOurs(typed(kind, written));
  switch (kind.kind) {
    case kinds.Certificate.kind:
      return readDesired(object).problems ?? [];
    case kinds.CertificateTree.kind:
      return expandTree(object).problems ?? [];
    case kinds.Issuer.kind:
    case kinds.ClusterIssuer.kind: {
      const { value, problems = [] } = check(issuerSpec, object.spec, ['spec']);
      const isMisplaced = value?.podCertificates && !maySignForPods(typed(kind, written));
      return isMisplaced ? [{ path: ['spec', 'podCertificates'], message: onlyClusterWide }] : problems;
    }
    case kinds.KeyProvider.kind:
      return check(keyProviderSpec, object.spec, ['spec']).problems ?? [];
    case kinds.Bundle.kind:
      return readBundle(object).problems ?? [];
    default:
      return [];
  }
}
