/** Turns what a schema refuses into sentences that name the field and the cure. */
import { closest, distance } from 'fastest-levenshtein';
import type * as z from 'zod';

export type Path = readonly PropertyKey[];

export interface Problem {
  path: Path;
  /** The value at fault, if it helps to show it. */
  value?: unknown;
  /** Continues a sentence that starts with the field and the value. */
  message: string;
}

export type Checked<T> = { value: T; problems?: undefined } | { value?: undefined; problems: Problem[] };

/** The one of `known` that `written` is probably a typo for. */
export function suggest(written: string, known: string[]): string | undefined {
  if (known.length === 0 || written.length > 64) return undefined;
  const word = written.toLowerCase();
  const words = known.map((name) => name.toLowerCase());
  const letters = (text: string): string => text.split('').sort().join();
  const swapped = words.findIndex((other) => letters(other) === letters(word));
  if (swapped >= 0) return known[swapped];
  const near = closest(word, words);
  const overlaps = (other: string): boolean => word.length >= 3 && (other.startsWith(word) || word.startsWith(other));
  return known[
    distance(word, near) <= Math.max(1, Math.min(3, word.length / 3)) ? words.indexOf(near) : words.findIndex(overlaps)
  ];
}

export const didYouMean = (near: string | undefined): string | undefined => near && `Did you mean "${near}"?`;

function choose(written: unknown, known: string[]): string {
  const suggestion = typeof written === 'string' ? suggest(written, known) : undefined;
  return (
    didYouMean(suggestion) ??
    (known.length > 12 ? 'Remove it, or see "kubectl explain".' : `Use one of: ${known.join(', ')}.`)
  );
}

const typeCures: Record<string, string> = {
  string: 'must be text. Put it in quotes.',
  array: 'must be a list. Write it as [first, second].',
  object: 'must be a mapping. Write it as {field: value}.',
  record: 'must be a mapping. Write it as {key: value}.',
  boolean: 'must be true or false, without quotes.',
  number: 'must be a whole number, without quotes.',
  int: 'must be a whole number.',
};

const wording: z.core.$ZodErrorMap = (issue) => {
  switch (issue.code) {
    case 'invalid_type':
      if (issue.input === undefined) return 'is missing. Add it.';
      return issue.expected === 'string' && typeof issue.input === 'object'
        ? 'must be a single text value.'
        : typeCures[issue.expected];
    case 'invalid_value':
      return `is not allowed. ${choose(issue.input, issue.values.map(String))}`;
    case 'too_small':
      return issue.origin === 'number'
        ? `is too small. Use ${issue.minimum} or more.`
        : 'is empty. Fill it in, or remove it.';
    case 'too_big':
      if (issue.origin === 'array') return `has more than the limit of ${issue.maximum} entries. Split it up.`;
      return issue.origin === 'string'
        ? `is longer than the limit of ${issue.maximum} characters. Shorten it.`
        : `is too large. Use ${issue.maximum} or less.`;
    case 'unrecognized_keys':
      // Only here is the schema at hand, so the message carries its fields to `problemsOf`.
      return Object.keys((issue.inst as z.ZodObject).shape).join();
    default:
      return undefined;
  }
};

function problemsOf(issue: z.core.$ZodIssue, at: Path): Problem[] {
  const path = [...at, ...issue.path];
  if (issue.code === 'invalid_key') return [{ path, message: issue.issues[0]?.message ?? issue.message }];
  // People write a credential in the place of the reference to it, and a password is one.
  const value = path.some((part) => /(secretRef|password)$/i.test(String(part))) ? undefined : issue.input;
  if (issue.code !== 'unrecognized_keys') return [{ path, value, message: issue.message }];
  const known = issue.message.split(',');
  return issue.keys.map((key) => ({ path: [...path, key], message: `is not a known field. ${choose(key, known)}` }));
}

export function check<T>(schema: z.ZodType<T>, input: unknown, at: Path = []): Checked<T> {
  const { data, error } = schema.safeParse(input, { error: wording, reportInput: true });
  if (!error) return { value: data };
  // A misspelt field is also a missing one, and the suggestion is the better thing to read first.
  const issues = error.issues.toSorted(
    (a, b) => Number(b.code === 'unrecognized_keys') - Number(a.code === 'unrecognized_keys'),
  );
  return { problems: issues.flatMap((issue) => problemsOf(issue, at)) };
}

/** Something pasted into the wrong place may be a key. */
const looksSecret = (text: string): boolean => /PRIVATE KEY|[A-Za-z0-9+/]{40}|:\/\/[^/]*@/.test(text);

function show(value: unknown): string {
  if (typeof value === 'number' || typeof value === 'boolean') return ` ${value}`;
  if (typeof value !== 'string' || looksSecret(value)) return '';
  return ` ${JSON.stringify(value.length > 80 ? `${value.slice(0, 77)}...` : value)}`;
}

function step(part: PropertyKey): string {
  if (typeof part !== 'string') return `[${String(part)}]`;
  return /^\w+$/.test(part) && !looksSecret(part) ? `.${part}` : `[${show(part).trim() || '...'}]`;
}

export const describeProblem = ({ path, value, message }: Problem): string =>
  `${path.map(step).join('').replace(/^\./, '')}${show(value)} ${message}`.trimStart();

export const describeProblems = (problems: Problem[]): string =>
  problems.slice(0, 5).map(describeProblem).join(' ') +
  (problems.length > 5 ? ` And ${problems.length - 5} more.` : '');
