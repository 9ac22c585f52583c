/** Which certificate may be revoked. */
import { revocationReasonIn, type RevocationReason } from '../../api/annotations.ts';
import { iso } from '../../api/time.ts';
import { anchorOf, isKeyOf, signed } from '../../pki/chain.ts';
import type { Authority } from '../ca/authority.ts';
import type { Input, Pair } from '../certificate/input.ts';
import type { Current, Secret } from '../secret/current.ts';
import type { SecretRecord } from '../secret/record.ts';
import { withRecord } from '../secret/render.ts';

/**
 * The pair to revoke, or why there is none. Anyone can get a copy of another's certificate, so only its key shows that
 * it is the Secret's own.
 */
export function revocable(current: Current, authority: Authority | undefined, now: number): Pair | string {
  const { secret, leaf, key, chain } = current;
  if (!secret) return 'Its Secret is gone.';
  if (!leaf) return 'tls.crt in its Secret is missing or unreadable.';
  if (now >= leaf.notAfter) return `It expired at ${iso(leaf.notAfter)}.`;
  if (!key || !isKeyOf(key, leaf)) return 'The Secret does not hold its key.';
  if (authority && !signed(authority.signer, leaf) && !anchorOf(leaf, chain, authority.roots, now))
    return 'It is from another CA than the issuer has now.';
  return { leaf, key };
}

export const requestedReason = ({ desired }: Input): RevocationReason =>
  revocationReasonIn(desired.requests.revoke ?? '') ?? 'unspecified';

/** The Secret once a request to revoke has been answered. From this, the certificate is reissued with a new key. */
export function afterRevoking(
  { desired, current, issuer }: Input,
  revoked: boolean,
  more?: Partial<SecretRecord>,
): Secret | undefined {
  const { secret, lastRecord, leaf } = current;
  if (!secret || !lastRecord || !leaf) return undefined;
  const { fingerprint } = leaf;
  const before = lastRecord.withdrawn?.fingerprint === fingerprint && lastRecord.withdrawn.revoked;
  return withRecord(secret, {
    ...lastRecord,
    revokedAll: undefined,
    ...more,
    handled: { ...lastRecord.handled, revoke: desired.requests.revoke },
    // A root that could not be revoked stays. Replacing one is for `rotate`, which says what that costs.
    withdrawn: issuer.kind === 'self-signed' ? undefined : { fingerprint, revoked: revoked || before },
  });
}
