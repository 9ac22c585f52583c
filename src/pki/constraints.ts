/** What the CAs above a certificate allow it to say (RFC 5280, 4.2.1.9 and 4.2.1.10). */
import ipaddr from 'ipaddr.js';
import { describeCert, type Cert } from './cert.ts';
import { inside, only, readOid, tags } from './der.ts';
import { extendedUsages, type NameConstraints } from './extensions.ts';
import { normalise, type Name } from './names.ts';
import { recent } from './recent.ts';
import type { Template } from './sign.ts';
import { attributes, formatSubject, readSubject, sameSubject, valuesOf } from './subject.ts';

type Request = Pick<Template, 'subject' | 'names' | 'isCA'> & Partial<Pick<Template, 'extendedUsages'>>;

/** A base with a leading dot means only the hosts below it; one without means that host alone. */
const hostWithin = (host: string, base: string): boolean =>
  base.startsWith('.') ? host.endsWith(base) : host === base;

// Each name is held against every base, and neither is parsed again for that.
const hostOf = recent(4, (uri: string) => (URL.canParse(uri) ? new URL(uri).hostname.toLowerCase() : undefined));
const addressOf = recent(4, (text: string) => ipaddr.parse(text));
const rangeOf = recent(8192, (text: string) => ipaddr.parseCIDR(text));

/** For a mask with holes, which is written out. */
function underMask(value: string, base: string): boolean {
  const [address, network, mask] = [value, ...base.split('/')].map((text) => ipaddr.parse(text).toByteArray());
  return (
    address?.length === mask?.length &&
    !mask?.some((byte, index) => byte & ((address?.[index] ?? 0) ^ (network?.[index] ?? 0)))
  );
}

/** A distinguished name as verifiers compare it, with a line for each relative name. */
const comparable = (text: string): string =>
  `,${text}`
    .replace(/\s+/g, ' ')
    .replace(/(\\.)| ?(,)| ?(\+)|(=) | $/g, (_, escaped?: string, comma?: string, plus?: string, is?: string) =>
      comma ? '\n' : (escaped ?? plus ?? is ?? ''),
    )
    .toLowerCase();

export function within({ type, value }: Name, base: string): boolean {
  switch (type) {
    case 'dns':
      return base === '' || hostWithin(value, base) || value.endsWith(`.${base}`);
    case 'email':
      if (base.startsWith('@')) return value.endsWith(base);
      return base.includes('@') ? value === base : hostWithin(value.slice(value.lastIndexOf('@') + 1), base);
    case 'uri': {
      const host = hostOf(value);
      return host !== undefined && hostWithin(host, base);
    }
    case 'ip': {
      if (!/\/\d+$/.test(base)) return underMask(value, base);
      const [address, range] = [addressOf(value), rangeOf(base)];
      return address.kind() === range[0].kind() && address.match(range);
    }
    case 'directory':
      return base === '' || comparable(value).endsWith(comparable(base));
    default:
      return false;
  }
}

/** A wildcard also reaches an excluded host that it stands for. */
const reaches = (name: Name, base: string): boolean =>
  within(name, base) || (name.type === 'dns' && name.value === base.replace(/^[^.]+/, '*'));

const emailAddress = '1.2.840.113549.1.9.1';

function constrainedNames({ subject: der, names, isCA }: Request): Name[] {
  const subject = readSubject(der);
  // OpenSSL holds a leaf's common name to the DNS constraints if it looks like a host and there is no DNS name.
  const hosts = isCA || names.some(({ type }) => type === 'dns') ? [] : valuesOf(subject, attributes.CN);
  return [
    ...names,
    ...hosts
      .filter((host) => /^[\w-]+(\.[\w-]+)+$/.test(host))
      .map((host): Name => ({ type: 'dns', value: host.toLowerCase() })),
    ...valuesOf(subject, emailAddress).map((value): Name => ({
      type: 'email',
      value: normalise.email(value) ?? value,
    })),
    ...(subject.length > 0 ? [{ type: 'directory', value: formatSubject(subject) } as const] : []),
  ];
}

/** Under any name constraints, OpenSSL takes an address in a subject only as an IA5String. */
const hasLooseEmail = (subject: Buffer): boolean =>
  inside(only(subject))
    .flatMap((relative) => inside(relative, tags.set).map((pair) => inside(pair)))
    .some(([type, value]) => readOid(type) === emailAddress && value?.tag !== tags.ia5String);

/** The rest of a sentence that starts with "The name constraints". */
function nameDenial(name: Name, { permitted, excluded }: NameConstraints): string | undefined {
  const kindOf = ({ type, value }: Name): string => (type === 'other' ? value.slice(0, value.indexOf('=')) : type);
  const [allowed, barred] = [permitted, excluded].map((list) => list.filter((base) => kindOf(base) === kindOf(name)));
  const bases = [...(allowed ?? []), ...(barred ?? [])];
  if (bases.length === 0) return undefined;
  if (name.type === 'other' || bases.some(({ opaque }) => opaque))
    return 'limit this type of name in a form that OpenSSL cannot check, so it refuses them all';
  if (name.type === 'uri' && !hostOf(name.value)) return 'limit URIs, so OpenSSL refuses one that has no host';
  const hit = barred?.find(({ value }) => reaches(name, value));
  if (hit) return `exclude "${hit.value}"`;
  if (!allowed?.length || allowed.some(({ value }) => within(name, value))) return undefined;
  const shown = allowed.slice(0, 5).map(({ value }) => value || 'an empty name, which OpenSSL matches with nothing');
  return `permit only ${shown.join(', ')}`;
}

export const usageName = (id: string): string =>
  Object.entries(extendedUsages).find(([, known]) => known === id)?.[0] ?? id;

/** For these, OpenSSL does not take "any" in a CA as leave. */
const mustBeListed: string[] = [
  extendedUsages['server auth'],
  extendedUsages['client auth'],
  extendedUsages['email protection'],
];

/** Whether verifiers accept this extended usage in what the CA signs. */
export function allowsUsage({ extendedUsages: limits }: Cert, id: string): boolean {
  if (limits.length === 0 || limits.includes(id)) return true;
  if (id === extendedUsages.any || id === extendedUsages['ocsp signing']) return true;
  const gated = limits.includes(extendedUsages['microsoft sgc']) || limits.includes(extendedUsages['netscape sgc']);
  if (id === extendedUsages['server auth'] && gated) return true;
  return limits.includes(extendedUsages.any) && !mustBeListed.includes(id);
}

export const describeLimit = (ca: Cert): string =>
  `the CA ${describeCert(ca)} is limited to the usages ${ca.extendedUsages.map((id) => `"${usageName(id)}"`).join(', ')}`;

/** Why a verifier would refuse the request under `path`, which runs from its signer to the root. */
export function forbidden(
  request: Request,
  path: Cert[],
): { by: 'pathLength' | 'names' | 'usages'; name?: Name; why: string } | undefined {
  let below = Number(request.isCA);
  for (const ca of path) {
    if (ca.pathLength !== undefined && below > ca.pathLength) {
      return { by: 'pathLength', why: `the path length of ${describeCert(ca)} allows ${ca.pathLength} CAs below it` };
    }
    // A CA that has only changed its key does not count.
    below += Number(!sameSubject(ca.subject, ca.issuer));
    const usage = request.isCA ? undefined : request.extendedUsages?.find((id) => !allowsUsage(ca, id));
    if (usage) return { by: 'usages', why: `${describeLimit(ca)}, so clients refuse "${usageName(usage)}" under it` };
    if (!ca.nameConstraints) continue;
    const constraints = `the name constraints of ${describeCert(ca)}`;
    for (const name of constrainedNames(request)) {
      const why = nameDenial(name, ca.nameConstraints);
      if (why) return { by: 'names', name, why: `${constraints} ${why}` };
    }
    if (hasLooseEmail(request.subject)) {
      const name = { type: 'directory', value: formatSubject(readSubject(request.subject)) } as const;
      return {
        by: 'names',
        name,
        why: `under ${constraints}, OpenSSL refuses an address in a subject that is no IA5String`,
      };
    }
  }
  return undefined;
}
