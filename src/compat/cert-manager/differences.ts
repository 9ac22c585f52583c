/** What the table has to say of one object, or of the flags of cert-manager's own programs. */
import { kinds } from '../../api/kinds.ts';
import { firstFew } from '../../api/words.ts';
import { isFields } from '../../runtime/merge-patch.ts';
import type { Metadata, Resource } from '../../runtime/store.ts';
import { table, type Place, type Row } from './table.ts';

const known = new Set(table.flatMap(({ names }) => names));

/** Its annotations and labels under cert-manager's two prefixes that the table lacks. */
export const unknownKeys = ({ annotations, labels }: Metadata): string[] =>
  Object.keys({ ...labels, ...annotations }).filter(
    (key) => /^(acme\.)?cert-manager\.io\//.test(key) && !known.has(key),
  );

export const describeUnknown = (keys: string[]): string =>
  `${firstFew(keys)} ${keys.length > 1 ? 'are' : 'is'} not known to Perennial, nor to cert-manager 1.21. Correct or remove that.`;

/** For a Certificate, an issuer or a Bundle, as it was written. What it only `needs` is of interest before a takeover alone. */
export function differencesOf({ kind, metadata, spec }: Resource, needs = false): string[] {
  const on = kind === kinds.ClusterIssuer.kind ? kinds.Issuer.kind : kind;
  const notes = table.flatMap((row) =>
    row.on === on && (needs || row.support !== 'needs') && row.when?.(isFields(spec) ? spec : {})
      ? (row.note ?? [])
      : [],
  );
  const unknown = unknownKeys(metadata);
  return unknown.length > 0 ? [describeUnknown(unknown), ...notes] : notes;
}

/** From the arguments of a container, by name. A flag with no value is "true". */
export function readFlags(args: string[]): Map<string, string> {
  const found = args.flatMap((arg, index): [string, string][] => {
    const [, name, value] = /^--?([a-z][^=]*)(?:=(.*))?$/s.exec(arg) ?? [];
    const next = args[index + 1];
    return name ? [[`--${name}`, value ?? (next === undefined || next.startsWith('-') ? 'true' : next)]] : [];
  });
  return new Map(found);
}

const rowOf = (flag: string, place: Place): Row | undefined =>
  table.find(
    ({ on, names }) =>
      on === place && names.some((name) => (name.endsWith('*') ? flag.startsWith(name.slice(0, -1)) : name === flag)),
  );

export const flagDifferences = (flags: Map<string, string>, place: Place = 'Flag'): string[] =>
  [...flags].flatMap(([flag, value]) => {
    const row = rowOf(flag, place);
    if (!row) return [`${flag} is not known to Perennial.`];
    return row.support === 'same' || value === row.unless ? [] : [`${flag}=${value}: ${row.note ?? ''}`];
  });
