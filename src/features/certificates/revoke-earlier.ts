import type { RevocationReason } from '../../api/annotations.ts';
import { certManager } from '../../api/cert-manager.ts';
import { group } from '../../api/kinds.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { counted } from '../../api/words.ts';
import { issuerRefOf, type Certificate } from '../../core/references.ts';
import { answerTo, certOf, gapIn, mostEarlier, whyNotRevocable } from '../../core/revocation/earlier.ts';
import { requestedReason } from '../../core/revocation/eligibility.ts';
import type { Note, SecretRecord } from '../../core/secret/record.ts';
import { logIssuance } from '../../issuance/issuance-log.ts';
import { messageOf } from '../../runtime/log.ts';
import { refTo, type ObjectRef } from '../../runtime/refs.ts';
import { failedWith } from '../../runtime/store.ts';
import { surelyPast } from '../../runtime/time.ts';
import type { Context } from '../feature.ts';
import type { Observed } from './observe.ts';
import { notRevoked } from './revoke.ts';

/** The rest of `revoke --all`: the certificates that have left the Secret. What fails stays noted, for another request. */

/** A note does not say which group its issuer is in, so that it outlasts a move. */
function issuerOf({ cluster }: Context, certificate: Certificate, { issuer }: Note): ObjectRef {
  const [kind, name] = issuer.split('/');
  const inGroup = (one: string): ObjectRef =>
    issuerRefOf({ ...certificate, spec: { issuerRef: { kind, name, group: one } } });
  const present = inGroup(issuerRefOf(certificate).group);
  return [present, inGroup(group), inGroup(certManager)].find((ref) => cluster.issuers.get(ref)) ?? present;
}

/** Returns why not. */
async function revokeNoted(
  context: Context,
  certificate: Certificate,
  note: Note,
  reason: RevocationReason,
): Promise<string | undefined> {
  const issuer = issuerOf(context, certificate, note);
  const { signer, blocker } = await context.issuers.open(issuer);
  if (!signer) return blocker.message;
  const why = whyNotRevocable(certificate.metadata, note, signer);
  if (why) return why;
  const [{ authority }, whole] = [signer, certOf(note)];
  const leaf = { serialNumber: note.serial, notAfter: note.until };
  try {
    if (whole && signer.revoke) await signer.revoke({ leaf: whole, reason, authority, recorded: true });
    else if (signer.revokeSerial) await signer.revokeSerial({ leaf, reason, authority });
    else return 'Its issuer needs the certificate itself, and the record does not have that.';
  } catch (error) {
    if (context.signal.aborted || failedWith(error, 'Conflict')) throw error;
    return messageOf(error);
  }
  logIssuance(context.log, 'revoked', whole ?? leaf, { issuer, requester: refTo(certificate), reason });
  return undefined;
}

/** `first` is what came of the current certificate. */
export async function revokeEarlier(
  context: Context,
  { certificate, input, opened }: Observed,
  first: Diagnostic,
): Promise<{ record: Partial<SecretRecord>; diagnostic: Diagnostic }> {
  const { desired, current } = input;
  const past = surelyPast(input);
  const { earlier = [] } = current.lastRecord ?? {};
  const live = earlier.filter(({ until }) => past < until).slice(0, mostEarlier);
  const revoking = Promise.all(live.map((note) => revokeNoted(context, certificate, note, requestedReason(input))));
  const whys = await (opened.signer?.crlSigners ? context.queue.aside(refTo(certificate), revoking) : revoking);
  const [done, left] = [live.filter((_, index) => !whys[index]), live.filter((_, index) => whys[index])];
  const faults = [
    ...live.flatMap(({ serial }, index) => (whys[index] ? notRevoked(serial, whys[index]).message : [])),
    ...[gapIn(desired, current, past) ?? []].flat(),
  ];
  const isOver = first.reason === 'Revoked' || past >= (current.leaf?.notAfter ?? 0);
  const all = isOver && faults.length === 0;
  const list = done.length > 0 ? `: ${done.map(({ serial }) => serial).join(', ')}` : '';
  const message = [first.message, `Revoked ${counted(done.length, 'earlier certificate')}${list}.`, ...faults].join(
    ' ',
  );
  return {
    record: { earlier: left, revokedAll: { all, message: `${answerTo(desired.requests.revoke)}${message}` } },
    diagnostic: all ? { reason: 'Revoked', message } : warning('NotRevoked', message),
  };
}
