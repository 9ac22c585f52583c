import type { IssuerStatus } from '../../api/issuer.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import type { Authority } from '../../core/ca/authority.ts';
import { describeLaggards } from '../../core/ca/laggards.ts';
import { chainWarning, firstToEnd, noticeTime } from '../../core/ca/upkeep.ts';
import type { ConditionState } from '../../core/status/conditions.ts';
import { firstOf, nextWake, type Outcome } from '../../core/status/outcome.ts';
import { describeCert } from '../../pki/cert.ts';
import type { ObjectRef } from '../../runtime/refs.ts';

interface IssuerView {
  blocker?: Diagnostic;
  authority?: Authority;
  /** What its server said. */
  answer?: string;
  /** When either of those changes by itself. */
  until: number;
  /** The Certificate of its CA. */
  keeper?: string;
  laggards?: ObjectRef[];
  /** When its CRL would be too old for comfort. */
  crlBy?: number;
}

function cureFor({ authority, keeper }: IssuerView): string {
  if (keeper) return `See why Certificate ${keeper} does not.`;
  return `Replace it ${authority?.remote ? 'on its server' : 'in its Secret'} before then.`;
}

export function issuerOutcome(view: IssuerView, now: number): Outcome<IssuerStatus> {
  const { blocker, authority, answer, until, laggards = [], crlBy } = view;
  if (!authority) {
    const ready: ConditionState = blocker
      ? { ...blocker, holds: false }
      : { holds: true, reason: 'CanSign', message: answer ?? 'Each certificate signs itself.' };
    return { conditions: { Ready: ready }, fields: {}, next: nextWake([until], now) };
  }
  const { signer, path, managed } = authority;
  const first = firstToEnd(path) ?? signer;
  const warnAt = managed ? Infinity : noticeTime(first);
  const ends = `The CA ${describeCert(first)} expires at ${iso(first.notAfter)}`;
  const expiring: ConditionState =
    now >= warnAt
      ? { holds: true, ...warning('CAExpiring', `${ends}, and nothing renews it. ${cureFor(view)}`) }
      : { holds: false, reason: 'Valid', message: `${ends}.` };
  const rootless = chainWarning(authority);
  const message = `Its CA was replaced. Reissues wait for ${describeLaggards(laggards)} to hold the new root.`;
  return {
    conditions: {
      Ready: blocker
        ? { ...blocker, holds: false }
        : {
            holds: true,
            reason: 'CanSign',
            message: `Signs with ${describeCert(signer)}. ${answer ?? authority.leftOut ?? ''}`.trim(),
          },
      Expiring: expiring,
      Anchored: rootless && { ...rootless, holds: false },
      Spreading: laggards.length > 0 ? { holds: true, reason: 'Staged', message } : undefined,
    },
    fields: { notAfter: iso(first.notAfter), nextStepTime: firstOf([warnAt, crlBy], now) },
    next: nextWake([until, warnAt], now),
  };
}
