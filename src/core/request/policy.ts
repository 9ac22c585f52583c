/** Holds a request against an issuer's policy. It sees what would be encoded, so it does not matter how that was spelt. */
import type { Policy } from '../../api/policy.ts';
import { parseDuration, roughly } from '../../api/time.ts';
import { forbidden, within } from '../../pki/constraints.ts';
import { normalise, type Name } from '../../pki/names.ts';
import { attributes, formatSubject, readSubject, type Attribute } from '../../pki/subject.ts';
import type { Authority } from '../ca/authority.ts';

export interface Asked {
  namespace: string;
  subject: Buffer;
  names: Name[];
  isCA: boolean;
  duration: number;
}

/** A wildcard certificate fits "*" in the first place, since it stands for just the names that the pattern does. */
function fitsHost(pattern: string, host: string): boolean {
  const [expected, labels] = [(normalise.dns(pattern) ?? '').split('.'), host.split('.')];
  const fits = (label: string, at: number): boolean =>
    label === expected[at] ? at === 0 || label !== '*' : expected[at] === '*' && /^[-a-z0-9_]+$/.test(label);
  return expected.length === labels.length && labels.every(fits);
}

/** "*" takes in no separator, so it cannot reach into another part of a URI or an address. */
function fitsText(pattern: string, text: string): boolean {
  let reached = [0];
  for (const [index, literal] of pattern.split('*').entries()) {
    const next = new Set<number>();
    for (const from of reached) {
      const run = index === 0 ? '' : (/^[-\w.~]*/.exec(text.slice(from))?.[0] ?? '');
      for (let length = Number(index > 0); length <= run.length; length++)
        if (text.startsWith(literal, from + length) && !/^\.+$/.test(run.slice(0, length)))
          next.add(from + length + literal.length);
    }
    reached = [...next];
  }
  return reached.includes(text.length);
}

const quoted = (text: string): string => JSON.stringify(text.slice(0, 100));

/** Why the policy denies it, as the rest of a sentence that starts with "The policy of the issuer". */
export function denial(policy: Policy, { namespace, subject, names, isCA, duration }: Asked): string | undefined {
  const allows = (
    list: string[] | undefined,
    fits: (pattern: string, text: string) => boolean,
    text: string,
  ): boolean =>
    text.length <= 2048 && (list ?? []).some((pattern) => fits(pattern.replaceAll('$(namespace)', namespace), text));
  const deny = (what: string, field: keyof Policy): string =>
    `does not allow ${what}. Remove that, or add it to policy.${field}.`;

  if (policy.namespaces && !policy.namespaces.includes(namespace))
    return `does not serve the namespace ${namespace}. Use another issuer, or add it to policy.namespaces.`;
  if (isCA && !policy.allowCA) return 'does not allow a CA. Remove isCA, or set policy.allowCA.';
  const longest = parseDuration(policy.maxDuration) ?? Infinity;
  if (duration > longest)
    return `does not allow a duration of ${roughly(duration)}. Ask for ${policy.maxDuration ?? ''} or less, or raise policy.maxDuration.`;

  const inRange = (pattern: string, value: string): boolean => {
    const range = normalise.ipRange(pattern);
    return range !== undefined && normalise.ip(value) !== undefined && within({ type: 'ip', value }, range);
  };
  const rules = {
    dns: ['dnsNames', fitsHost],
    ip: ['ipRanges', inRange],
    uri: ['uris', fitsText],
    email: ['emailAddresses', fitsText],
    other: ['otherNames', fitsText],
  } as const;
  for (const { type, value } of names) {
    if (type === 'directory' || type === 'unknown') return `does not allow a name of that type (${type}). Remove it.`;
    const [field, fits] = rules[type];
    if (!allows(policy[field], fits, value)) return deny(`the name ${quoted(value)}`, field);
  }

  const refuses = ({ oid, value }: Attribute): string | undefined => {
    if (oid === attributes.CN) {
      // Only ASCII, since some letters outside it turn into ASCII in lower case.
      const asHost = /^[!-~]+$/.test(value) && allows(policy.dnsNames, fitsHost, normalise.dns(value) ?? ' ');
      return asHost || allows(policy.commonNames, fitsText, value)
        ? undefined
        : deny(`the common name ${quoted(value)}`, 'commonNames');
    }
    if (oid === attributes.O)
      return allows(policy.organizations, fitsText, value)
        ? undefined
        : deny(`the organization ${quoted(value)}`, 'organizations');
    const pair = formatSubject([[{ oid, value: '' }]]) + value;
    return allows(policy.subjectAttributes, fitsText, pair)
      ? undefined
      : deny(`${quoted(pair)} in a subject`, 'subjectAttributes');
  };
  return readSubject(subject).flat().map(refuses).find(Boolean);
}

export interface Denial {
  by: 'policy' | 'pathLength' | 'names';
  name?: Name;
  why: string;
}

/** Why an issuer may not sign it, whoever asks: its policy, or the constraints of its CA. */
export function denialOf(
  asked: Asked,
  policy: Policy | undefined,
  authority: Authority | undefined,
): Denial | undefined {
  const why = policy && denial(policy, asked);
  return why ? { by: 'policy', why } : authority && forbidden(asked, authority.path);
}
