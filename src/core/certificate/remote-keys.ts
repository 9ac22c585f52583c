import type { Diagnostic } from '../../api/reasons.ts';
import { isKeyOf } from '../../pki/chain.ts';
import { requested } from '../ca/witnesses.ts';
import type { HeldKey, KeyWish } from '../secret/key-ref.ts';
import type { Input } from './input.ts';

/** What waits while a key in a provider cannot be made, or cannot sign. */

/** The key in use cannot sign, and has expired. Sooner than that, nothing tells an outage from a loss, so only a person gives one up. */
export const givesUpKey = ({ providers, current, now }: Input): boolean =>
  providers?.current !== undefined && now >= (current.leaf?.notAfter ?? 0);

/** Only a CA of ours signs with no request, which a key has to sign for itself. */
export const signsOwnRequest = ({ desired, issuer }: Pick<Input, 'desired' | 'issuer'>): boolean =>
  desired.external ||
  issuer.kind !== 'ca' ||
  issuer.authority.remote === true ||
  issuer.authority.offline !== undefined;

const crossObstacle = (input: Input): Diagnostic | undefined =>
  givesUpKey(input) || requested(input, 'rotate-compromised') ? undefined : input.providers?.current;

export function issueObstacle(input: Input, key: { key: HeldKey } | KeyWish, stage: boolean): Diagnostic | undefined {
  const { providers, issuer } = input;
  if (!providers) return undefined;
  if ('key' in key) return signsOwnRequest(input) ? providers.current : undefined;
  return providers.wanted ?? (issuer.kind === 'self-signed' && !stage ? crossObstacle(input) : undefined);
}

/** A key that signs is not given up for one that does not, and no root is promoted without the old one vouching for it. */
export function promoteObstacle(input: Input): Diagnostic | undefined {
  const { providers, current, now } = input;
  const { leaf, next } = current;
  if (!providers || !leaf || now >= leaf.notAfter || (next.key && isKeyOf(next.key, leaf))) return undefined;
  return providers.next ?? crossObstacle(input);
}
