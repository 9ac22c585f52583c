/** When a request to an offline CA is needed, and whether the one that waits is still the right one. */
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { day, floorToSecond, iso } from '../../api/time.ts';
import { shellWord } from '../../api/words.ts';
import { isKeyOf } from '../../pki/chain.ts';
import { readRequest, type ParsedRequest } from '../../pki/csr.ts';
import { recent } from '../../pki/recent.ts';
import { causesOf } from '../certificate/checks.ts';
import type { Input } from '../certificate/input.ts';
import { fitsSpec, isCondemned, keyFor } from '../certificate/key-choice.ts';
import { issueObstacle } from '../certificate/remote-keys.ts';
import { renewalTime } from '../certificate/schedule.ts';
import { refusalOf } from '../request/request.ts';
import { shortHash, summariseDesired } from '../request/summary.ts';
import { livesIn, type HeldKey, type KeyWish } from '../secret/key-ref.ts';
import type { OfflineState } from './state.ts';
import { answerIn } from './trust.ts';

export const requestIn = recent(16, (csr: string | undefined): ParsedRequest | undefined => {
  const read = csr === undefined ? undefined : readRequest(Buffer.from(csr, 'base64'));
  return typeof read === 'string' ? undefined : read;
});

/** A visit to the safe takes weeks to arrange, so the request comes ahead of the renewal. */
export function requestTime({ desired, current: { leaf, record } }: Input): number | undefined {
  const due = leaf && renewalTime(desired, leaf, record);
  if (!leaf || due === undefined) return undefined;
  const sinceImport = due - (record?.received ?? leaf.notBefore);
  return floorToSecond(due - Math.min((leaf.notAfter - leaf.notBefore) / 6, sinceImport / 2, 90 * day));
}

export interface Need {
  cause: Diagnostic;
  /** Absent if it is needed at once. */
  by?: number;
}

export function needOf(input: Input, state: OfflineState): Need | undefined {
  const { desired, current, now } = input;
  const { leaf, record } = current;
  if (answerIn(state, now)) return undefined;
  const causes = causesOf(input);
  const urgent = causes.find(({ breaks, reason }) => breaks === true || reason === 'Compromised');
  if (urgent ?? !leaf) return urgent && { cause: urgent };
  const by = leaf && (renewalTime(desired, leaf, record) ?? leaf.notAfter);
  const ahead: Diagnostic = {
    reason: 'RenewalDue',
    message: `The certificate expires at ${iso(leaf?.notAfter ?? 0)}.`,
  };
  const cause = causes[0] ?? (now >= (requestTime(input) ?? Infinity) ? ahead : undefined);
  return cause && { cause, by };
}

/** Someone may be on their way with the request, so nothing else than these costs it its key, or changes what it says. */
export function marksOf({ desired }: Input): { keyFor: string; asks: string } {
  return {
    keyFor: shortHash([
      desired.key,
      desired.spec.privateKey?.rotationPolicy === 'Never',
      desired.requests['rotate-compromised'],
      ...(desired.provider ? [desired.provider] : []),
    ]),
    asks: shortHash({ ...summariseDesired(desired), duration: undefined }),
  };
}

/** The key that the request is for, wherever that is. */
export function keyOfRequest({ request, key }: OfflineState, { current }: Input): HeldKey | undefined {
  const asked = requestIn(request?.csr)?.publicKey.der;
  return [key, current.key].find((one) => asked && one?.publicKey.der.equals(asked));
}

/** Its key has reached the Secret in use, with its certificate. */
export function isDone({ request, key, path: [imported] }: OfflineState, { current }: Input): boolean {
  const { leaf } = current;
  if (!leaf || !current.key || !isKeyOf(current.key, leaf)) return false;
  if (key && isKeyOf(key, leaf)) return true;
  return request?.answered === true && leaf.fingerprint === imported?.fingerprint;
}

export type NextRequest = { key: HeldKey } | KeyWish | { blocker: Diagnostic };

/** The key for which a request has to be made, or why none may be. Nothing, if what there is will do. */
export function nextRequest(input: Input, state: OfflineState): NextRequest | undefined {
  const { request } = state;
  const [marks, key] = [marksOf(input), keyOfRequest(state, input)];
  const keeps = key && request?.keyFor === marks.keyFor && (key === state.key || !isCondemned(input));
  if (keeps && request.asks === marks.asks) return undefined;
  if (input.issuer.kind === 'unavailable') return { blocker: input.issuer.blocker };
  const need = needOf(input, { ...state, request: undefined });
  if (!need && !request) return undefined;

  const fits = (one: HeldKey): boolean => fitsSpec(input, one.type) && livesIn(one, input.desired.provider);
  const orphan = !request && state.key && fits(state.key) ? state.key : undefined;
  const kept = keeps ? key : orphan;
  const chosen = kept ? { key: kept } : keyFor(input, need?.cause ?? { reason: 'RenewalDue', message: '' });
  if ('blocker' in chosen) return chosen;
  const blocker =
    refusalOf(input, 'key' in chosen ? chosen.key.type : chosen.type) ??
    (kept ? undefined : issueObstacle(input, chosen, false));
  return blocker ? { blocker } : chosen;
}

/** As someone would type it. */
export function commandFor(verb: 'csr' | 'import', { desired: { metadata }, out }: Input): string {
  const where = `-n ${metadata.namespace ?? ''}${out ? ` --out ${shellWord(out)}` : ''}`;
  return `perennial ${verb} ${metadata.name} ${where}${verb === 'import' ? ' FILE' : ''}`;
}

export function importPending(input: Input, need: Need | undefined): Diagnostic {
  const when = need?.by === undefined ? 'now' : `by ${iso(need.by)}`;
  const steps = `Give the CA what "${commandFor('csr', input)}" prints, and its answer to "${commandFor('import', input)}".`;
  return warning('ImportPending', `A request waits for the offline CA, and its answer is needed ${when}. ${steps}`);
}
