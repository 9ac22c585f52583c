/**
 * The keys that were made in a provider. Each is noted before it is made, so that a crash can neither hide a key nor cause
 * another. This is a stored format: a field may be added, but none may change its meaning.
 */
import * as z from 'zod';
import { keyLedgerType, managedLabel } from '../../api/annotations.ts';
import { objectName } from '../../api/fields.ts';
import { describeKey } from '../../pki/public-key.ts';
import { type Ref } from '../../runtime/store.ts';
import { shortHash } from '../request/summary.ts';
import type { Secret } from './current.ts';
import { fileText } from './current.ts';
import { belongsTo, type RemoteKey } from './key-ref.ts';
import { readJson, stableJson } from './record.ts';
import { base64 } from './render.ts';

const entry = z.object({
  name: z.string().max(200),
  id: z.string().max(2048).optional(),
  /** What it is for. `type` is as `describeKey` has it. */
  secretName: objectName,
  type: z.string(),
  /** `noted` may not exist yet. That and `made` are still to be handed out, and `spent` never is again. */
  state: z.enum(['noted', 'made', 'spent']),
});
export type LedgerEntry = z.infer<typeof entry>;

const stored = z.object({ keys: z.array(entry).default([]) });
const file = 'keys.json';
/** Twice as many as the largest tree has CAs, and well within a Secret. */
const mostEntries = 2000;

export function ledgerPlace({ namespace, name }: Ref): Ref {
  const stem = name.length > 200 ? shortHash(name).toLowerCase().replace(/[-_]/g, 'x') : name;
  return { namespace, name: `${stem}.perennial-keys` };
}

/** Oldest first. Whoever can write the Secret can add an entry, so one for another namespace's key does not count. */
export const readLedger = (secret: Secret | undefined): LedgerEntry[] =>
  (readJson(stored, fileText(secret, file))?.keys ?? []).filter(({ name }) =>
    belongsTo(name, secret?.metadata.namespace),
  );

/** Nothing owns it, since the keys outlive their KeyProvider. */
export const renderLedger = (provider: Ref, secret: Secret | undefined, keys: LedgerEntry[]): Secret => ({
  ...secret,
  type: keyLedgerType,
  metadata: {
    ...secret?.metadata,
    ...ledgerPlace(provider),
    labels: { ...secret?.metadata.labels, [managedLabel]: 'true' },
  },
  data: { [file]: base64(stableJson({ keys: keys.slice(-mostEntries) })) },
});

/** A key that a Secret refers to. */
export interface Use {
  key: RemoteKey;
  secretName: string;
}

/** A key that is in use is spent, and one that the ledger has lost is noted again. */
export function withUses(entries: LedgerEntry[], uses: Use[]): LedgerEntry[] {
  const byName = new Map(entries.map((one) => [one.name, one]));
  for (const { key, secretName } of uses) {
    const { name, id, type } = key;
    byName.set(name, { name, id, secretName, type: describeKey(type), ...byName.get(name), state: 'spent' });
  }
  return [...byName.values()];
}
