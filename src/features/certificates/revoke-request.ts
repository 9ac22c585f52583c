import { revokesAll } from '../../api/annotations.ts';
import { causesOf } from '../../core/certificate/checks.ts';
import { afterRevoking, requestedReason } from '../../core/revocation/eligibility.ts';
import type { Context } from '../feature.ts';
import type { Result, Run } from './issue.ts';
import type { Observed } from './observe.ts';
import { revokeEarlier } from './revoke-earlier.ts';
import { notRevoked, revoke } from './revoke.ts';

/** Answers the request "revoke". */

/** How often a revocation may fail while it holds up a renewal that is due. Expiry is worse. */
const mostTries = 5;

export async function revokeOnRequest(context: Context, observed: Observed, run: Run): Promise<Result> {
  const { certificate, input, opened } = observed;
  if (!opened.signer) return undefined;
  let diagnostic = await revoke(context, input.current, opened.signer, requestedReason(input), certificate);
  if (diagnostic.reason === 'RevocationFailed') {
    const due = causesOf(input).some(({ reason }) => reason === 'RenewalDue');
    if (!due || (run.failure?.attempts ?? 0) < mostTries) return diagnostic;
    diagnostic = notRevoked(input.current.leaf?.serialNumber, 'It kept failing, and the renewal cannot wait.');
  }
  const rest = revokesAll(input.desired.requests.revoke)
    ? await revokeEarlier(context, observed, diagnostic)
    : undefined;
  const secret = afterRevoking(input, diagnostic.reason === 'Revoked', rest?.record);
  if (run.failure?.reason === 'RevocationFailed') run.failure = undefined;
  return secret && { action: 'write', secret, diagnostic: rest?.diagnostic ?? diagnostic };
}
