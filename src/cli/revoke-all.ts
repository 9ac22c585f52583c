import { kinds } from '../api/kinds.ts';
import { readAuthority } from '../core/ca/authority.ts';
import { caSecretKeyOf, kindOf, secretKeyOf, type Homes } from '../core/references.ts';
import { answerTo, gapIn, sealOf, whyNotRevocable } from '../core/revocation/earlier.ts';
import { readCurrent } from '../core/secret/current.ts';
import { isRemote } from '../core/secret/key-ref.ts';
import type { Note } from '../core/secret/record.ts';
import { conditionOf } from '../core/status/conditions.ts';
import { listed } from '../reports/reader.ts';
import { describeRef, refTo } from '../runtime/refs.ts';
import { refOf } from '../runtime/store.ts';
import { answerFrom, isIdle } from './answer.ts';
import type { Left } from './request.ts';
import { print } from './terminal.ts';

/** What `revoke --all` says once the request has been left. */

/** With no operator to ask, the folder itself tells of a CA that is in it. */
async function predicted({ target, certificate, desired }: Left, homes: Homes): Promise<string[]> {
  const now = Date.now();
  const current = readCurrent(await target.get(kinds.Secret, refOf(secretKeyOf(certificate))));
  const issuers = await listed(target, certificate.metadata.namespace, 'Issuer', 'ClusterIssuer');
  const whyNot = async (note: Note): Promise<string | undefined> => {
    const issuer = issuers.find(({ kind, metadata }) => `${kind}/${metadata.name}` === note.issuer);
    if (!issuer) return `${note.issuer} does not exist.`;
    const key = caSecretKeyOf(issuer, homes);
    if (!key) return note.mac ? undefined : whyNotRevocable(certificate.metadata, { ...note, signer: undefined }, {});
    const read = readAuthority(readCurrent(await target.get(kinds.Secret, refOf(key))), key, { now });
    if ('blocker' in read) return read.blocker.message;
    // For a key in a provider, only the operator can check a MAC.
    const seal = isRemote(read.key) ? (): string => note.mac ?? '' : sealOf(read.key);
    return whyNotRevocable(certificate.metadata, note, { ...read, seal });
  };
  const { signed, earlier = [] } = current.lastRecord ?? {};
  const notes = [signed ?? [], earlier].flat().filter(({ until }) => now < until);
  const whys = await Promise.all(notes.map(whyNot));
  return [
    ...notes.flatMap(({ serial }, index) =>
      whys[index] ? `The certificate with the serial number ${serial} will not be revoked. ${whys[index]}` : [],
    ),
    ...[gapIn(desired, current, now) ?? []].flat(),
  ];
}

export async function reportAll(left: Left, homes: Homes): Promise<void> {
  const { target, certificate, desired, value } = left;
  const ref = refTo(certificate);
  if (desired.paused) throw new Error(`${describeRef(ref)}: nothing is revoked while it is paused.`);
  if (await isIdle(target)) {
    const faults = await predicted(left, homes);
    print(['No operator is running on this folder. Its next run revokes them.', ...faults]);
    if (faults.length > 0) process.exitCode = 1;
    return;
  }
  const { status, message } = await answerFrom(async () => {
    const found = await target.get(kindOf(ref), ref);
    const answer = found && conditionOf(found, 'RevokedAll');
    return answer?.message.startsWith(answerTo(value)) ? answer : undefined;
  }, describeRef(ref));
  print(message.slice(answerTo(value).length).split(/ (?=The certificate with|There may be|Revoked \d)/));
  if (status !== 'True') process.exitCode = 1;
}
