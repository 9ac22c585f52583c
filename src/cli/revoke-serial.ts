import { revokeSerialPrefix, type RevocationReason } from '../api/annotations.ts';
import { certManagerKinds } from '../api/cert-manager.ts';
import { kinds } from '../api/kinds.ts';
import { didYouMean, suggest } from '../api/problems.ts';
import { asOurs } from '../compat/cert-manager/translate.ts';
import { kindOf, specOf, withGroup } from '../core/references.ts';
import { noSerials, serialRequests } from '../core/revocation/by-serial.ts';
import { listed } from '../reports/reader.ts';
import { refTo, type ApiObject } from '../runtime/refs.ts';
import type { Kind } from '../runtime/store.ts';
import { answerFrom, isIdle } from './answer.ts';
import type { RequestOptions } from './request.ts';
import { openTarget, refIn, type Target } from './target.ts';
import { confirm, isInteractive, print } from './terminal.ts';

/** `revoke --serial`. */

export interface SerialOptions extends RequestOptions {
  serial: string;
  issuer: string;
  reason: RevocationReason;
}

/** NAME, or KIND/NAME where an Issuer and a ClusterIssuer share one. */
async function findIssuer(target: Target, written: string): Promise<ApiObject> {
  const [, kind, rest = written] = /^((?:cluster)?issuer)s?\/(.*)$/i.exec(written) ?? [];
  const ref = refIn(target, rest);
  const wanted = [kinds, certManagerKinds]
    .flatMap(({ Issuer, ClusterIssuer }) => [Issuer, ClusterIssuer])
    .filter((one) => one.kind.toLowerCase() === (kind?.toLowerCase() ?? one.kind.toLowerCase()));
  const get = async (one: Kind): Promise<ApiObject | undefined> =>
    ref && target.get(one, one.namespaced ? ref : { name: ref.name }).catch(() => undefined);
  const [first, ...more] = (await Promise.all(wanted.map(get))).filter((issuer) => issuer !== undefined);
  if (first && more.every((other) => other.kind === first.kind)) return asOurs(first);
  if (first)
    throw new Error(
      `There is an Issuer and a ClusterIssuer ${rest}. Write --issuer Issuer/${rest} or ClusterIssuer/${rest}.`,
    );
  const names = (await listed(target, ref?.namespace ?? target.namespace, 'Issuer', 'ClusterIssuer')).map(
    ({ metadata }) => metadata.name,
  );
  const cure = didYouMean(suggest(rest, names)) ?? 'Check -n.';
  throw new Error(
    `No issuer ${rest} can be read in the namespace ${ref?.namespace ?? target.namespace}, and no ClusterIssuer. ${cure}`,
  );
}

export async function revokeBySerial(options: SerialOptions): Promise<void> {
  const { serial, reason } = options;
  const target = await openTarget(options);
  const issuer = await findIssuer(target, options.issuer);
  const ref = refTo(issuer);
  const [label, spec] = [withGroup(ref), specOf(issuer)];
  if (spec && !(spec.ca ?? spec.vault ?? spec.cfssl)) throw new Error(`${label}: ${noSerials}`);
  if (options.dryRun)
    return print([`${label} would revoke the serial number ${serial}.`, 'Nothing was changed, because of --dry-run.']);
  if (!options.yes && isInteractive() && !(await confirm(`Have ${label} revoke ${serial}? This cannot be undone.`)))
    throw new Error(`${label}: nothing was changed. Answer "yes", or pass --yes.`);

  const value = `${new Date().toISOString()} ${reason}`;
  const metadata = { annotations: { [revokeSerialPrefix + serial]: value } };
  await target.patch(kindOf(ref), { namespace: ref.namespace, name: ref.name }, { metadata });
  print([`${label}: revocation of ${serial} requested.`]);
  if (await isIdle(target)) return print(['No operator is running on this folder. Its next run revokes it.']);
  const answer = await answerFrom(async () => {
    const found = await target.get(kindOf(ref), ref);
    return found && serialRequests(found).find((one) => one.asked === value && one.serial === serial)?.answer;
  }, label);
  print([answer.replace(/^\w+: /, '')]);
  if (!answer.startsWith('Revoked')) process.exitCode = 1;
}
