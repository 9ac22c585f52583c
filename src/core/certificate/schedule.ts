/** When a certificate starts, ends and is renewed. */
import { hash } from 'node:crypto';
import { floorToSecond, hour, minute, parseDuration, second } from '../../api/time.ts';
import type { Cert } from '../../pki/cert.ts';
import type { Desired } from '../request/desired.ts';
import { fitWindows } from '../request/windows.ts';
import type { SecretRecord } from '../secret/record.ts';

type Validity = Pick<Cert, 'notBefore' | 'notAfter'>;

/** A peer whose clock is a little behind must accept a new certificate. */
const backdating = (lifetime: number): number => Math.min(lifetime / 20, minute);

export function validityOf(duration: number, now: number, limit = Infinity): Validity {
  const notBefore = floorToSecond(now - backdating(Math.min(duration, limit - now)));
  return { notBefore, notAfter: Math.min(notBefore + duration, limit) };
}

export const renewalDisabled = ({ spec }: Desired): boolean => spec.renewal?.policy === 'Disabled';

/** Absent if renewal is disabled. It follows from the certificate that was issued, whatever was asked for. */
export function renewalTime(
  desired: Desired,
  { notBefore, notAfter: ownEnd }: Validity,
  { received, advice, ends = Infinity }: Pick<SecretRecord, 'received' | 'advice' | 'ends'> = {},
): number | undefined {
  if (renewalDisabled(desired)) return undefined;
  const { spec, metadata, dialect } = desired;
  const notAfter = Math.min(ownEnd, ends);
  const lifetime = notAfter - notBefore;
  // Any sooner, and a certificate would be due as it is issued.
  const earliest =
    Math.max(notBefore + backdating(lifetime), received ? received + backdating(notAfter - received) : 0) +
    1.5 * second;
  const asked = spec.renewBeforePercentage
    ? (lifetime * spec.renewBeforePercentage) / 100
    : parseDuration(spec.renewBefore);
  let due = floorToSecond(notAfter - (asked ?? lifetime));
  if (due < earliest) {
    // Spread by name, so that a batch that was issued together does not renew in one second.
    const share = hash('sha256', `${metadata.namespace ?? ''}/${metadata.name}`, 'buffer').readUInt32BE() / 2 ** 32;
    const spread = dialect.spreadsRenewals ? share * Math.min(lifetime / 100, hour) : 0;
    due = floorToSecond(notAfter - lifetime / 3 - spread);
  }
  // A server may backdate a short certificate by most of its life.
  if (received && due < earliest) due = floorToSecond(notAfter - (notAfter - received) / 3);
  return Math.min(fitWindows(spec.renewal?.windows ?? [], due, { earliest, notAfter }), advice?.at ?? Infinity);
}

/** When a root that was staged at `since` may start to sign, and when it must, given the expiry that it races. */
export function stagingTimes(
  { spec }: Desired,
  since: number,
  expiry: number,
  usual?: number,
): { earliest: number; latest: number } {
  const left = expiry - since;
  const stageFor = parseDuration(spec.rotation?.stageFor) ?? usual ?? Math.min(left / 4, hour);
  return { earliest: Math.ceil(since + Math.min(stageFor, left / 2)), latest: Math.ceil(since + left / 2) };
}
