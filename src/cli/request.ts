/** What `renew`, `rotate` and `revoke` share: leaving a request on a Certificate, and saying what will come of it. */
import { annotations, requestAnnotation, type Request, type RevocationReason } from '../api/annotations.ts';
import { describeProblems } from '../api/problems.ts';
import { iso, roughly } from '../api/time.ts';
import { stagingTimes } from '../core/certificate/schedule.ts';
import { issuerRefOf, kindOf, type Certificate } from '../core/references.ts';
import { readDesired, type Desired } from '../core/request/desired.ts';
import { conditionOf } from '../core/status/conditions.ts';
import { selfSignedCannotRevoke } from '../issuers/self-signed/driver.ts';
import { isFields } from '../runtime/merge-patch.ts';
import { describeRef, refTo } from '../runtime/refs.ts';
import { findCertificate, openTarget, type Target, type TargetOptions } from './target.ts';
import { print } from './terminal.ts';

/** Absent if the issuer cannot be read, which whoever may annotate a Certificate need not be allowed to. */
async function isSelfSigned(target: Target, certificate: Certificate): Promise<boolean | undefined> {
  const ref = issuerRefOf(certificate);
  const issuer = await target.get(kindOf(ref), ref).catch(() => undefined);
  return isFields(issuer?.spec) ? 'selfSigned' in issuer.spec : undefined;
}

function stepsOf(desired: Desired, certificate: Certificate, request: Request, now: number): string[] {
  const expiry = Date.parse(certificate.status?.notAfter ?? '');
  if (request === 'rotate-compromised') {
    return [
      'Now: it gets a new key, and every older certificate leaves every ca.crt. All below it is reissued.',
      'Handshakes fail between processes that have reloaded their Secret and those that have not.',
    ];
  }
  if (!(expiry > now)) return ['Now: it is issued without waiting, because it has no valid certificate.'];
  const promote = desired.isCA
    ? 'the new root signs, and all below it is reissued with a cross certificate'
    : 'the new certificate is served';
  const retire = `Retire   by ${iso(expiry)}: the old one leaves ca.crt, once ${desired.isCA ? 'all that it signed has' : 'it has'} expired.`;
  if (request === 'rotate-now' || desired.immediate) return [`Promote  now: ${promote}.`, retire];
  const rotating = conditionOf(certificate, 'Rotating');
  if (rotating?.reason === 'Staged') return [`A rotation has already begun, and goes on. ${rotating.message}`, retire];
  const { earliest, latest } = stagingTimes(desired, now, Math.min(expiry, now + desired.duration));
  return [
    'Stage    now: the new certificate joins the old one in ca.crt.',
    `Promote  in ${roughly(earliest - now)}, at ${iso(earliest)}: ${promote}.`,
    ...(desired.isCA
      ? [`         It also waits for every Secret below to trust the new root, until ${iso(latest)} at most.`]
      : []),
    retire,
    `To skip the wait: perennial rotate ${desired.metadata.name} --now`,
  ];
}

const stillValid =
  'The old certificate stays valid until it expires. To end trust in it, revoke it, or rotate its root with --compromised.';

function consequences(
  desired: Desired,
  certificate: Certificate,
  request: Request,
  selfSigned: boolean | undefined,
): string[] {
  if (request === 'revoke') {
    const serial = certificate.status?.serialNumber;
    const { status, message = '' } = conditionOf(certificate, 'Revocable') ?? {};
    return [
      `Now: ${desired.issuer} revokes the certificate${serial ? ` with the serial number ${serial}` : ''}, and reissues it with a new key.`,
      status === 'False' ? message : 'The event Revoked confirms that. The event NotRevoked says why it could not.',
    ];
  }
  if (selfSigned) return stepsOf(desired, certificate, request, Date.now());
  if (selfSigned === undefined)
    return [`${desired.issuer} cannot be read from here. The request waits until that issuer is Ready.`];
  return [
    `Now: ${desired.issuer} reissues it${desired.isCA ? ', and then all below it is reissued' : ''}. The root stays, so nothing has to wait.`,
    ...(request === 'rotate-compromised' ? [stillValid] : []),
  ];
}

const nouns: Partial<Record<Request, string>> = { renew: 'renewal', revoke: 'revocation' };

export async function leaveRequest(
  name: string,
  request: Request,
  options: TargetOptions,
  reason?: RevocationReason,
): Promise<void> {
  const target = await openTarget(options);
  const certificate = await findCertificate(target, name);
  const ref = refTo(certificate);
  const label = describeRef(ref);
  const { value: desired, problems } = readDesired(certificate);
  if (!desired) throw new Error(`${label}: ${describeProblems(problems)}`);
  const selfSigned = await isSelfSigned(target, certificate);
  if (selfSigned && request === 'revoke')
    throw new Error(`${label}: ${selfSignedCannotRevoke.replace('NAME', ref.name)}`);
  const value = [new Date().toISOString(), reason ?? []].flat().join(' ');
  const metadata = { annotations: { [requestAnnotation(request)]: value } };
  await target.patch(kindOf(ref), { namespace: ref.namespace, name: ref.name }, { metadata });
  const keepsKey =
    desired.spec.privateKey?.rotationPolicy === 'Never' && request !== 'rotate-compromised' && request !== 'revoke';
  print([
    `${label}: ${nouns[request] ?? 'rotation'} requested.`,
    ...(desired.paused
      ? [`It is paused, so nothing happens until the annotation ${annotations.paused} is removed. Then:`]
      : []),
    ...consequences(desired, certificate, request, selfSigned),
    ...(keepsKey ? ['It keeps its key, because privateKey.rotationPolicy is Never.'] : []),
  ]);
}
