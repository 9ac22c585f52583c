import type { IssuerStatus } from '../../api/issuer.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { day, iso } from '../../api/time.ts';
import type { Authority } from '../../core/ca/authority.ts';
import type { ConditionState } from '../../core/status/conditions.ts';
import { nextWake, type Outcome } from '../../core/status/outcome.ts';
import { describeCert } from '../../pki/cert.ts';

interface IssuerView {
  blocker?: Diagnostic;
  authority?: Authority;
  /** What its server said. */
  answer?: string;
  /** When either of those changes by itself. */
  until: number;
}

export function issuerOutcome({ blocker, authority, answer, until }: IssuerView, now: number): Outcome<IssuerStatus> {
  if (!authority) {
    const ready: ConditionState = blocker
      ? { ...blocker, holds: false }
      : { holds: true, reason: 'CanSign', message: answer ?? 'Each certificate signs itself.' };
    return { conditions: { Ready: ready }, fields: {}, next: nextWake([until], now) };
  }
  const { signer, path, managed, remote } = authority;
  const first = path.reduce((sooner, cert) => (cert.notAfter < sooner.notAfter ? cert : sooner));
  const { notBefore, notAfter } = first;
  // A person has to replace this one, and people need weeks.
  const warnAt = managed ? Infinity : notAfter - Math.min(Math.max((notAfter - notBefore) / 3, 30 * day), 90 * day);
  const ends = `The CA ${describeCert(first)} expires at ${iso(notAfter)}`;
  const cure = `Replace it ${remote ? 'on its server' : 'in its Secret'} before then.`;
  const expiring: ConditionState =
    now >= warnAt
      ? { holds: true, ...warning('CAExpiring', `${ends}, and nothing renews it. ${cure}`) }
      : { holds: false, reason: 'Valid', message: `${ends}.` };
  return {
    conditions: {
      Ready: { holds: true, reason: 'CanSign', message: `Signs with ${describeCert(signer)}. ${answer ?? ''}`.trim() },
      Expiring: expiring,
    },
    fields: { notAfter: iso(notAfter) },
    next: nextWake([until, Math.ceil(warnAt)], now),
  };
}
