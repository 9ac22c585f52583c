import type { KeyProviderStatus } from '../../api/key-provider.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { counted, firstFew } from '../../api/words.ts';
import type { LedgerEntry, Use } from '../../core/secret/key-ledger.ts';
import type { ConditionState } from '../../core/status/conditions.ts';
import type { Outcome } from '../../core/status/outcome.ts';
import { keyIdIn } from '../../issuance/provider-link.ts';

/** What the status of a KeyProvider says. */

export interface ProviderView {
  ready: ConditionState;
  entries: LedgerEntry[];
  uses: (Use & { fault?: string })[];
  /** Why its keys are not noted. */
  unrecorded?: Diagnostic;
}

const mostOthers = 100;

/** Those that no Secret refers to, and that none is going to. */
export const unneededIn = (entries: LedgerEntry[], uses: Use[]): LedgerEntry[] =>
  entries.filter(({ name, state }) => state === 'spent' && !uses.some(({ key }) => key.name === name));

function unneeded({ entries, uses }: ProviderView): ConditionState | undefined {
  const names = unneededIn(entries, uses).map(({ name, id }) => (id && id.length > 8 ? `${name} (${id})` : name));
  if (names.length === 0) return undefined;
  const fact = `No Secret refers to ${counted(names.length, 'key')} that can still sign: ${firstFew(names.toReversed())}.`;
  const cure =
    'Perennial destroys no key. Delete or disable each in the provider, once no backup that you might restore refers to it.';
  return { holds: true, ...warning('KeysUnneeded', `${fact} ${cure}`) };
}

function unusable({ uses }: ProviderView): ConditionState | undefined {
  const [first, ...more] = uses.filter(({ fault }) => fault);
  if (!first) return undefined;
  const others = more.length > 0 ? ` Nor can ${counted(more.length, 'other')}.` : '';
  const message = `The key ${first.key.name} of Secret ${first.secretName} cannot sign: ${first.fault ?? ''}${others}`;
  return { holds: false, ...warning('KeyUnusable', message) };
}

export function providerOutcome(view: ProviderView): Omit<Outcome<KeyProviderStatus>, 'next'> {
  const { ready, entries, uses, unrecorded } = view;
  const inUse = uses.map(({ key, secretName, fault }) => ({
    name: key.name,
    id: key.id,
    keyId: keyIdIn(key),
    secretName,
    inUse: true,
    fault,
  }));
  const others = entries
    .filter(({ name }) => !inUse.some((one) => one.name === name))
    .map(({ name, id, secretName }) => ({ name, id, secretName, inUse: false }));
  // An API server stores no field that is undefined, and a list is compared whole.
  const keys = [...inUse, ...others.slice(-mostOthers)].map((key) => JSON.parse(JSON.stringify(key)) as typeof key);
  return {
    conditions: {
      Ready: ready,
      KeysUsable: unusable(view),
      KeysUnneeded: unneeded(view),
      Recorded: unrecorded && { ...unrecorded, holds: false },
    },
    fields: { keys: keys.length > 0 ? keys : undefined },
  };
}
