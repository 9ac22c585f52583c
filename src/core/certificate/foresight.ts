import { warning, type Diagnostic } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import { longestNotice } from '../ca/upkeep.ts';
import { obstacleAt, type Blockers } from './decide.ts';
import type { Input } from './input.ts';
import { renewalTime } from './schedule.ts';

/** Whether the next renewal will fail. The answer is that of the decision itself, asked about the time of the renewal. */

export interface Foresight {
  failure?: Diagnostic;
  /** When the answer changes by itself. */
  changesAt?: number;
}

export interface Prospects {
  /** Why the issuer's driver would not even ask. */
  refused?: Diagnostic;
  /** The issuer cannot sign, and its CA's Certificate is about to see to that. */
  mending?: boolean;
}

/** Promote needs no issuer. The next signing is the one that replaces the staged certificate. */
function obstacleAfterPromote(input: Input, blockers: Blockers): Diagnostic | undefined {
  const { leaf } = input.current.next;
  const obstacle = leaf && obstacleAt(Math.max(leaf.notAfter, input.now), input, blockers);
  // That is about the key which Promote gives up.
  return obstacle?.reason === 'KeyPolicyConflict' ? undefined : obstacle;
}

export function foresee(input: Input, { refused, mending }: Prospects): Foresight {
  const { desired, current, now } = input;
  const { leaf } = current;
  const due = leaf && now < leaf.notAfter ? renewalTime(desired, leaf, current.record) : undefined;
  if (!leaf || due === undefined) return {};
  // A root vouches for its successor.
  const mute = input.issuer.kind === 'self-signed' ? input.providers?.current : undefined;
  const first = obstacleAt(Math.max(due, now), input, { issuing: refused }) ?? mute;
  const obstacle = first ?? obstacleAfterPromote(input, { issuing: refused });

  if (!obstacle || obstacle.until !== undefined || (mending && obstacle.reason === 'IssuerNotReady')) return {};
  if (obstacle.reason === 'IssuerExpiring') {
    if (!obstacle.warning) return {};
    const warnAt = Math.min(due, leaf.notAfter - longestNotice);
    if (now < warnAt) return { changesAt: warnAt };
  }
  const { notAfter } = first ? leaf : (current.next.leaf ?? leaf);
  const message = `The next renewal will fail, and the certificate ends at ${iso(notAfter)}. ${obstacle.message}`;
  return { failure: warning(obstacle.reason, message) };
}
