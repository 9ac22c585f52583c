import { iso } from '../api/time.ts';
import { withGroup } from '../core/references.ts';
import type { Cert } from '../pki/cert.ts';
import { formatSubject, readSubject } from '../pki/subject.ts';
import type { Log } from '../runtime/log.ts';
import type { ObjectRef } from '../runtime/refs.ts';

/** One line for each signing and each revocation. It is written before the certificate is stored. */

export interface Deed {
  issuer: ObjectRef;
  requester: ObjectRef;
  reason: string;
}

/** Of a revocation by serial number, little else may be known. */
type Known = Cert | { serialNumber: string; notAfter?: number };

export function logIssuance(
  log: Log,
  event: 'signed' | 'revoked',
  cert: Known,
  { issuer, requester, reason }: Deed,
): void {
  const whole = 'subject' in cert ? cert : undefined;
  const fields = {
    event,
    serial: cert.serialNumber,
    subject: whole && formatSubject(readSubject(whole.subject)),
    names: whole?.names.map(({ value }) => value),
    notBefore: whole && iso(whole.notBefore),
    notAfter: cert.notAfter === undefined ? undefined : iso(cert.notAfter),
    issuer: withGroup(issuer),
    requester: withGroup(requester),
    reason,
  };
  const said = Object.entries(fields).flatMap(([field, value]) =>
    value === undefined || field === 'event'
      ? []
      : `${field}=${typeof value === 'string' && /^[-\w:]+$/.test(value) ? value : JSON.stringify(value)}`,
  );
  const message = `${event === 'signed' ? 'Signed' : 'Revoked'} ${said.join(' ')}`;
  if (log.audit) log.audit(message, fields);
  else log.info(message);
}
