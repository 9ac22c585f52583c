/** Has an issuer revoke what a Secret holds. */
import { revokeFinalizer, type RevocationReason } from '../../api/annotations.ts';
import { warning, type Diagnostic, type Reason } from '../../api/reasons.ts';
import { issuerRefOf, specOf, type Certificate } from '../../core/references.ts';
import { revocable } from '../../core/revocation/eligibility.ts';
import type { Current } from '../../core/secret/current.ts';
import { ifLocal } from '../../core/secret/key-ref.ts';
import { conditionOf, type ConditionState } from '../../core/status/conditions.ts';
import { logIssuance } from '../../issuance/issuance-log.ts';
import type { OpenIssuer } from '../../issuance/open-issuers.ts';
import { Fault } from '../../issuers/fault.ts';
import type { Signer } from '../../issuers/issuer.ts';
import { messageOf } from '../../runtime/log.ts';
import { refTo } from '../../runtime/refs.ts';
import { failedWith } from '../../runtime/store.ts';
import { surelyPast } from '../../runtime/time.ts';
import type { Context } from '../feature.ts';

const subject = (serialNumber: string | undefined): string =>
  `The certificate with the serial number ${serialNumber ?? '(unknown)'}`;

export const notRevoked = (serialNumber: string | undefined, why: string): Diagnostic =>
  warning('NotRevoked', `${subject(serialNumber)} was not revoked. ${why}`);

export const revocationFailed = (serialNumber: string | undefined, why: string, until?: number): Diagnostic =>
  warning('RevocationFailed', `${subject(serialNumber)} is not revoked yet: ${why}`, until);

/** `RevocationFailed` is worth another try. Any other reason ends the matter, whether or not it was revoked. */
export async function revoke(
  { queue, time, log, signal }: Context,
  current: Current,
  signer: Signer,
  reason: RevocationReason,
  certificate: Certificate,
): Promise<Diagnostic> {
  const { authority, origin, cannotRevoke = 'Its issuer cannot revoke.' } = signer;
  const serialNumber = current.leaf?.serialNumber;
  const pair = revocable(current, authority, surelyPast(time.read()));
  if (typeof pair === 'string') return notRevoked(serialNumber, pair);
  if (!signer.revoke) return notRevoked(serialNumber, cannotRevoke);
  try {
    const recorded = origin !== undefined && current.record?.origin === origin;
    const revoked = signer.revoke({ leaf: pair.leaf, key: ifLocal(pair.key), reason, authority, recorded });
    // A CA of ours stores many at once. The workers of a server's lane are what limits the calls to it.
    await (signer.crlSigners ? queue.aside(refTo(certificate), revoked) : revoked);
  } catch (error) {
    if (signal.aborted || failedWith(error, 'Conflict')) throw error;
    const outlook = error instanceof Fault ? error.outlook : undefined;
    if (outlook?.final) return notRevoked(serialNumber, messageOf(error));
    return revocationFailed(serialNumber, messageOf(error), outlook?.retryAt);
  }
  logIssuance(log, 'revoked', pair.leaf, { issuer: issuerRefOf(certificate), requester: refTo(certificate), reason });
  return { reason: 'Revoked', message: `${subject(serialNumber)} was revoked (${reason}).` };
}

/** Says while the Certificate lives whether `deletionPolicy: Revoke` will work. */
export function revocability(
  certificate: Certificate,
  { signer, issuer }: OpenIssuer,
  name: string,
): ConditionState | undefined {
  if (certificate.spec?.deletionPolicy !== 'Revoke') return undefined;
  if (!certificate.metadata.finalizers?.includes(revokeFinalizer)) {
    const message = `The finalizer ${revokeFinalizer} was refused. Let the operator patch Certificates.`;
    return { ...warning('CannotRevoke', message), holds: false };
  }
  if (!signer) {
    const last = conditionOf(certificate, 'Revocable');
    return last && { holds: last.status === 'True', reason: last.reason as Reason, message: last.message };
  }
  if (signer.cannotRevoke ?? !signer.revoke) {
    const message = `spec.deletionPolicy is Revoke, but ${name} cannot revoke. ${signer.cannotRevoke ?? ''}`.trim();
    return { ...warning('CannotRevoke', message), holds: false };
  }
  const unheard = signer.crlSigners && !specOf(issuer)?.trustSecretName;
  const caveat = unheard ? ' It publishes a CRL only once it has a trustSecretName.' : '';
  return { holds: true, reason: 'CanRevoke', message: `${name} revokes it when this Certificate is deleted.${caveat}` };
}
