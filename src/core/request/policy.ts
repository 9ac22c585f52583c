/** Holds a request against an issuer's policy. It sees what would be encoded, so it does not matter how that was spelt. */
import type { Policy } from '../../api/policy.ts';
import { parseDuration, roughly } from '../../api/time.ts';
import { forbidden } from '../../pki/constraints.ts';
import { extendedUsages } from '../../pki/extensions.ts';
import { normalise, type Name } from '../../pki/names.ts';
import { describeKey, type KeyType } from '../../pki/public-key.ts';
import { attributes, formatSubject, readSubject, type Attribute } from '../../pki/subject.ts';
import type { Authority } from '../ca/authority.ts';
import { usagesOf, type Usages } from './desired.ts';
import { hosts, ranges, texts, type Budget, type Syntax } from './patterns.ts';

export interface Asked extends Partial<Usages> {
  namespace: string;
  subject: Buffer;
  names: Name[];
  isCA: boolean;
  duration: number;
  key: KeyType | undefined;
  /** The usages inside someone's signing request, which a server may copy. */
  carried?: Usages;
}

/** About a second of matching at most. A thousand names against a thousand ordinary patterns take a fraction of it. */
export const mostSteps = 60_000_000;

const quoted = (text: string): string => JSON.stringify(text.slice(0, 100));

const usageNames = new Map<string, string>(Object.entries(extendedUsages).map(([name, id]) => [id, name]));
const namesOf = ({ keyUsages = [], extendedUsages: ids = [] }: Partial<Usages> = {}): string[] => [
  ...keyUsages,
  ...ids.map((id) => usageNames.get(id) ?? id),
];

function usageDenial({ usages, allowCA }: Policy, asked: Asked): string | undefined {
  const listed = usages && usagesOf(usages, asked.isCA);
  const allowed = namesOf(listed);
  // With these, a tenant could speak for the CA.
  const reserved = ['ocsp signing', 'any', ...(allowCA ? [] : ['cert sign', 'crl sign'])];
  const refused = [...namesOf(asked), ...namesOf(asked.carried)].find((usage) =>
    listed ? !allowed.includes(usage) : reserved.includes(usage),
  );
  if (refused)
    return `does not allow the usage ${quoted(refused)}. Ask for usages without it, or list it in policy.usages.`;
  const [purpose] = namesOf({ extendedUsages: listed?.extendedUsages });
  if (!purpose || asked.isCA || asked.extendedUsages?.length || allowed.includes('any')) return undefined;
  return `does not allow a certificate with no extended usage, which clients accept for every purpose. Add "${purpose}" to its usages, or "any" to policy.usages.`;
}

function keyDenial({ keys }: Policy, { key }: Asked): string | undefined {
  const least = ({ algorithm, minSize = 0 }: NonNullable<Policy['keys']>[number]): number =>
    algorithm === 'Ed25519' ? 0 : minSize;
  if (!keys || keys.some((rule) => rule.algorithm === key?.algorithm && key.size >= least(rule))) return undefined;
  const choices = keys.map((rule) => rule.algorithm + (least(rule) ? ` of ${least(rule)} bits or more` : ''));
  return `does not allow the key ${describeKey(key)}. Use a privateKey that is ${choices.join(', or ')}, or add it to policy.keys.`;
}

/** Why the policy denies it, as the rest of a sentence that starts with "The policy of the issuer". */
export function denial(policy: Policy, asked: Asked, budget: Budget = { left: mostSteps }): string | undefined {
  const { namespace, isCA, duration } = asked;
  if (policy.namespaces && !namespace)
    return 'serves only the service accounts of its namespaces. Ask as one of those, or use another issuer.';
  if (policy.namespaces && !policy.namespaces.includes(namespace))
    return `does not serve the namespace ${namespace}. Use another issuer, or add it to policy.namespaces.`;
  if (isCA && !policy.allowCA) return 'does not allow a CA. Remove isCA, or set policy.allowCA.';
  const longest = parseDuration(policy.maxDuration) ?? Infinity;
  if (duration > longest)
    return `does not allow a duration of ${roughly(duration)}. Ask for ${policy.maxDuration ?? ''} or less, or raise policy.maxDuration.`;
  return nameDenial(policy, asked, budget) ?? usageDenial(policy, asked) ?? keyDenial(policy, asked);
}

function nameDenial(policy: Policy, { namespace, subject, names }: Asked, budget: Budget): string | undefined {
  const allows = (list: string[] | undefined, syntax: Syntax, text: string): boolean =>
    text.length <= 2048 && syntax(list, namespace)(text, budget);
  const deny = (what: string, field: keyof Policy): string =>
    budget.left < 0
      ? `has too many patterns to hold against so many names. Ask for fewer names, or shorten policy.${field}.`
      : `does not allow ${what}. Remove that, or add it to policy.${field}.`;

  const rules = {
    dns: ['dnsNames', hosts],
    ip: ['ipRanges', ranges],
    uri: ['uris', texts],
    email: ['emailAddresses', texts],
    other: ['otherNames', texts],
  } as const;
  for (const { type, value } of names) {
    if (type === 'directory' || type === 'unknown') return `does not allow a name of that type (${type}). Remove it.`;
    const [field, syntax] = rules[type];
    if (!allows(policy[field], syntax, value)) return deny(`the name ${quoted(value)}`, field);
  }

  const refuses = ({ oid, value }: Attribute): string | undefined => {
    if (oid === attributes.CN) {
      // Only ASCII, since some letters outside it turn into ASCII in lower case.
      const asHost = /^[!-~]+$/.test(value) && allows(policy.dnsNames, hosts, normalise.dns(value) ?? ' ');
      return asHost || allows(policy.commonNames, texts, value)
        ? undefined
        : deny(`the common name ${quoted(value)}`, 'commonNames');
    }
    if (oid === attributes.O)
      return allows(policy.organizations, texts, value)
        ? undefined
        : deny(`the organization ${quoted(value)}`, 'organizations');
    const pair = formatSubject([[{ oid, value: '' }]]) + value;
    return allows(policy.subjectAttributes, texts, pair)
      ? undefined
      : deny(`${quoted(pair)} in a subject`, 'subjectAttributes');
  };
  return readSubject(subject).flat().map(refuses).find(Boolean);
}

export interface Denial {
  by: 'policy' | 'pathLength' | 'names' | 'usages';
  name?: Name;
  why: string;
}

/** The trust domain that a lenient reader would find in a URI. */
export function spiffeHost(uri: string): string | undefined {
  const [, authority] = /^spiffe:[/\\]*([^/?#]*)/i.exec(uri) ?? [];
  const host = authority?.slice(authority.lastIndexOf('@') + 1).split(':')[0];
  const decoded = host?.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  return decoded?.toLowerCase().replace(/\.$/, '');
}

/** With either of these, whoever asks could pass for any Pod. */
function podDenial(trustDomain: string, { isCA, names }: Asked): string | undefined {
  const why = `since spec.podCertificates keeps spiffe://${trustDomain} for Pods`;
  if (isCA) return `does not allow a CA, ${why}. Remove isCA, or use an issuer under another root.`;
  const name = names.find(({ type, value }) => type === 'uri' && spiffeHost(value) === trustDomain);
  return (
    name && `does not allow the name ${quoted(name.value)}, ${why}. Remove that, or mount a podCertificate volume.`
  );
}

/** What an issuer limits. */
export interface Rules {
  policy?: Policy;
  trustDomain?: string;
}

/** Why an issuer may not sign it, whoever asks: its rules, or the constraints of its CA. */
export function denialOf(
  asked: Asked,
  { policy, trustDomain }: Rules,
  authority: Authority | undefined,
): Denial | undefined {
  const why = (trustDomain && podDenial(trustDomain, asked)) ?? (policy && denial(policy, asked));
  return why ? { by: 'policy', why } : authority && forbidden(asked, authority.path);
}
