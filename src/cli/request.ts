/** What `renew`, `rotate` and `revoke` share: leaving a request on a Certificate, and saying what will come of it. */
import { Option, type Command } from 'commander';
import { annotations, requestAnnotation, type Request, type RevocationReason } from '../api/annotations.ts';
import { cannotRevokeOffline } from '../api/offline.ts';
import { describeProblems } from '../api/problems.ts';
import { iso, roughly } from '../api/time.ts';
import { stagingTimes } from '../core/certificate/schedule.ts';
import { isExternal, issuerRefOf, kindOf, type Certificate } from '../core/references.ts';
import { readDesired, type Desired } from '../core/request/desired.ts';
import { conditionOf } from '../core/status/conditions.ts';
import { selfSignedCannotRevoke } from '../issuers/self-signed/driver.ts';
import { affectedBy, workloadsBelow, type Affected } from '../reports/affected.ts';
import { isFields } from '../runtime/merge-patch.ts';
import { describeRef, refTo } from '../runtime/refs.ts';
import {
  findCertificate,
  homesOf,
  openTarget,
  withHome,
  withTarget,
  type Target,
  type TargetOptions,
} from './target.ts';
import { confirm, isInteractive, print } from './terminal.ts';

export interface RequestOptions extends TargetOptions {
  dryRun?: boolean;
  yes?: boolean;
  /** For a revocation. */
  all?: boolean;
}

export const withRequestFlags = (command: Command): Command =>
  withHome(withTarget(command)).option('--dry-run', 'print what would change and who is affected, and change nothing');

export const yesFlag = (): Option => new Option('-y, --yes', 'on a terminal, do not ask before what cannot be undone');

/** Absent if the issuer cannot be read, which whoever may annotate a Certificate need not be allowed to. */
async function isSelfSigned(target: Target, certificate: Certificate): Promise<boolean | undefined> {
  const ref = issuerRefOf(certificate);
  if (isExternal(ref)) return false;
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

/** What the status already knows to stand in the way. */
function obstacleTo(certificate: Certificate): string[] {
  const [renewable, issuing] = ['Renewable', 'Issuing'].map((type) => conditionOf(certificate, type));
  const known = renewable ?? (issuing?.reason.startsWith('Provider') ? issuing : undefined);
  if (!known || known.reason === 'Paused') return [];
  return [`This may have to wait, so follow it with "perennial status". ${known.message}`];
}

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
  if (certificate.status?.offline)
    return [
      `Now: a request waits for the offline CA. Get it with "perennial csr ${desired.metadata.name}". The present key signs until its answer is imported.`,
      ...(request === 'rotate-compromised'
        ? ['Have the CA revoke the present certificate, and import that CRL too.']
        : []),
    ];
  if (selfSigned) return stepsOf(desired, certificate, request, Date.now());
  if (selfSigned === undefined)
    return [`${desired.issuer} cannot be read from here. The request waits until that issuer is Ready.`];
  const staged = certificate.status?.conditions?.find(({ reason }) => reason === 'Staged');
  if (staged && request === 'renew')
    return [`Its issuer has a new root, and the renewal waits for that. ${staged.message}`];
  if (desired.external)
    return [`Now: a CertificateRequest asks ${desired.issuer} to reissue it. A new root in the reply is staged first.`];
  return [
    `Now: ${desired.issuer} reissues it${desired.isCA ? ', and then all below it is reissued' : ''}. The root stays, so nothing has to wait.`,
    ...(request === 'rotate-compromised' ? [stillValid] : []),
  ];
}

const nouns: Partial<Record<Request, string>> = { renew: 'renewal', revoke: 'revocation' };

/** What cannot be undone, and the question that comes before it. */
const questions: Partial<Record<Request, string>> = {
  revoke: 'Revoke it',
  'rotate-compromised': 'Declare its key compromised',
};

function describeWorkloads({ objects, unread }: Affected): string[] {
  return [
    ...(objects.length > 0 ? ['Promote also waits for these workloads to roll out with the new root:'] : []),
    ...objects.slice(0, 20).map((object) => `  ${object}`),
    ...(objects.length > 20 ? [`  and ${objects.length - 20} more`] : []),
    ...(unread.length > 0
      ? [`Promote may also wait for workloads that cannot be listed from here: ${unread.join(', ')}.`]
      : []),
  ];
}

function describeAffected({ objects, unread }: Affected, most: number): string[] {
  return [
    'Affected:',
    ...objects.slice(0, most).map((object) => `  ${object}`),
    ...(objects.length > most ? [`  and ${objects.length - most} more, which --dry-run lists`] : []),
    ...(unread.length > 0 ? [`There may be more among what cannot be listed from here: ${unread.join(', ')}.`] : []),
  ];
}

export interface Left {
  target: Target;
  certificate: Certificate;
  desired: Desired;
  /** Of the annotation. */
  value: string;
}

export async function leaveRequest(
  name: string,
  request: Request,
  options: RequestOptions,
  command: Command,
  reason?: RevocationReason,
): Promise<Left | undefined> {
  const target = await openTarget(options);
  const certificate = await findCertificate(target, name);
  const ref = refTo(certificate);
  const label = describeRef(ref);
  const { value: desired, problems } = readDesired(certificate);
  if (!desired) throw new Error(`${label}: ${describeProblems(problems)}`);
  const selfSigned = await isSelfSigned(target, certificate);
  if (selfSigned && request === 'revoke')
    throw new Error(`${label}: ${selfSignedCannotRevoke.replace('NAME', ref.name)}`);
  if (certificate.status?.offline && request === 'revoke') throw new Error(`${label}: ${cannotRevokeOffline}`);
  const keepsKey =
    desired.spec.privateKey?.rotationPolicy === 'Never' && request !== 'rotate-compromised' && request !== 'revoke';
  const noun = nouns[request] ?? 'rotation';
  const waits = selfSigned && !desired.immediate && (request === 'rotate' || request === 'renew');
  const outlook = [
    ...(desired.paused
      ? [`It is paused, so nothing happens until the annotation ${annotations.paused} is removed. Then:`]
      : []),
    ...consequences(desired, certificate, request, selfSigned),
    ...(options.all ? ['So are its earlier certificates that have not expired.'] : []),
    ...(waits ? describeWorkloads(await workloadsBelow(target, certificate, homesOf(command))) : []),
    ...(keepsKey ? ['It keeps its key, because privateKey.rotationPolicy is Never.'] : []),
    ...(request === 'revoke' ? [] : obstacleTo(certificate)),
  ];
  const question = !options.yes && isInteractive() && questions[request];
  if (options.dryRun || question) {
    const reach = { homes: homesOf(command), changesRoots: selfSigned !== false, revokes: request === 'revoke' };
    const affected = describeAffected(await affectedBy(target, certificate, reach), options.dryRun ? Infinity : 15);
    print([`${label}: this is what a ${noun} would do.`, ...outlook, ...affected]);
  }
  if (options.dryRun) return void print(['Nothing was changed, because of --dry-run.']);
  if (question && !(await confirm(`${question}? This cannot be undone.`)))
    throw new Error(`${label}: nothing was changed. Answer "yes", or pass --yes.`);

  const value = [new Date().toISOString(), options.all ? 'all' : [], reason ?? []].flat().join(' ');
  const metadata = { annotations: { [requestAnnotation(request)]: value } };
  await target.patch(kindOf(ref), { namespace: ref.namespace, name: ref.name }, { metadata });
  print([`${label}: ${noun} requested.`, ...(question ? [] : outlook)]);
  return { target, certificate, desired, value };
}
