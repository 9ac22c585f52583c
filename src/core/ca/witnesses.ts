/** What the issuers of a CA can tell its Certificate, when the Secret cannot be believed by itself. */
import type { Request } from '../../api/annotations.ts';
import { surelyPast } from '../../runtime/time.ts';
import type { Input } from '../certificate/input.ts';
import { shortHash } from '../request/summary.ts';
import { mergeCompromised, type Compromised } from './compromise.ts';
import { editionIn, isBehind, type RootMemory } from './memory.ts';

/** Those that saw more in the Secret than it has now, the best informed first. */
export const betterInformed = ({ current, dependants, now }: Input): RootMemory[] =>
  dependants
    .witnesses()
    .filter((seen) => !current.record || isBehind(current, seen, now))
    .sort((a, b) => (editionIn(b) ?? -1) - (editionIn(a) ?? -1));

export const knownCompromised = (input: Input): Compromised =>
  mergeCompromised(
    [input.current.lastRecord?.compromised, ...input.dependants.witnesses().map(({ compromised }) => compromised)],
    surelyPast(input),
  );

/** Counts up with each change of a CA's certificates, past whatever an issuer has seen. */
export function nextEdition(input: Input, changed: boolean): number | undefined {
  const { current, dependants, now } = input;
  const own = current.lastRecord?.edition;
  const witnesses = dependants.witnesses();
  if (!changed && !witnesses.some((seen) => isBehind(current, seen, now))) return own;
  return Math.max(own ?? 0, ...witnesses.map(({ edition = 0 }) => edition)) + 1;
}

/**
 * Whether a request has yet to be acted on. A Secret with no record cannot tell which are old, and one from a backup takes
 * old ones for new. Repeating one could do harm, so none is open then, unless the issuers know that a compromise is news.
 */
export function requested(input: Input, request: Request): boolean {
  const { desired, current, dependants, issuer } = input;
  const { lastRecord } = current;
  const value = desired.requests[request];
  if (value === undefined || value === lastRecord?.handled?.[request]) return false;
  if (request !== 'rotate-compromised')
    return (
      lastRecord !== undefined && !(issuer.kind === 'self-signed' && current.record && betterInformed(input).length > 0)
    );
  const witnesses = dependants.witnesses();
  if (witnesses.some(({ answered }) => answered === shortHash(value))) return false;
  return lastRecord !== undefined || witnesses.some(({ secret, edition }) => secret && edition !== undefined);
}
