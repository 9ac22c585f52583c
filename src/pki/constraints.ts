/** What the CAs above a certificate allow it to say (RFC 5280, 4.2.1.9 and 4.2.1.10). */
import ipaddr from 'ipaddr.js';
import { describeCert, type Cert } from './cert.ts';
import type { Name } from './names.ts';
import { recent } from './recent.ts';
import type { Template } from './sign.ts';
import { attributes, formatSubject, readSubject, valuesOf } from './subject.ts';

type Request = Pick<Template, 'subject' | 'names' | 'isCA'>;

/** A base with a leading dot means only the hosts below it; one without means that host alone. */
const hostWithin = (host: string, base: string): boolean =>
  base.startsWith('.') ? host.endsWith(base) : host === base;

// Each name is held against every base, and neither is parsed again for that.
const hostOf = recent(4, (uri: string) => (URL.canParse(uri) ? new URL(uri).hostname.toLowerCase() : undefined));
const addressOf = recent(4, (text: string) => ipaddr.parse(text));
const rangeOf = recent(8192, (text: string) => ipaddr.parseCIDR(text));

export function within({ type, value }: Name, base: string): boolean {
  switch (type) {
    case 'dns':
      return base === '' || hostWithin(value, base) || value.endsWith(`.${base}`);
    case 'email':
      return base.includes('@') ? value === base : hostWithin(value.slice(value.lastIndexOf('@') + 1), base);
    case 'uri': {
      const host = hostOf(value);
      return host !== undefined && hostWithin(host, base);
    }
    case 'ip': {
      const [address, range] = [addressOf(value), rangeOf(base)];
      return address.kind() === range[0].kind() && address.match(range);
    }
    case 'directory':
      return base === '' || `,${value}`.toLowerCase().endsWith(`,${base}`.toLowerCase());
    default:
      return false;
  }
}

/** A wildcard also reaches an excluded host that it stands for. */
const reaches = (name: Name, base: string): boolean =>
  within(name, base) || (name.type === 'dns' && name.value === base.replace(/^[^.]+/, '*'));

function constrainedNames({ subject: der, names, isCA }: Request): Name[] {
  const subject = readSubject(der);
  // OpenSSL holds a leaf's common name to the DNS constraints if it looks like a host and there is no DNS name.
  const hosts = isCA || names.some(({ type }) => type === 'dns') ? [] : valuesOf(subject, attributes.CN);
  return [
    ...names,
    ...hosts
      .filter((host) => /^[\w-]+(\.[\w-]+)+$/.test(host))
      .map((host): Name => ({ type: 'dns', value: host.toLowerCase() })),
    ...(subject.length > 0 ? [{ type: 'directory', value: formatSubject(subject) } as const] : []),
  ];
}

/** Why a verifier would refuse the request under `path`, which runs from its signer to the root. */
export function forbidden(
  request: Request,
  path: Cert[],
): { by: 'pathLength' | 'names'; name?: Name; why: string } | undefined {
  for (const [depth, ca] of path.entries()) {
    if (ca.pathLength !== undefined && depth + Number(request.isCA) > ca.pathLength) {
      return { by: 'pathLength', why: `the path length of ${describeCert(ca)} allows ${ca.pathLength} CAs below it` };
    }
    if (!ca.nameConstraints) continue;
    for (const name of constrainedNames(request)) {
      const bases = (list: Name[]): string[] => list.filter(({ type }) => type === name.type).map(({ value }) => value);
      const permitted = bases(ca.nameConstraints.permitted);
      const excluded = bases(ca.nameConstraints.excluded).find((base) => reaches(name, base));
      const constraints = `the name constraints of ${describeCert(ca)}`;
      if (excluded !== undefined) return { by: 'names', name, why: `${constraints} exclude "${excluded}"` };
      if (permitted.length > 0 && !permitted.some((base) => within(name, base))) {
        return { by: 'names', name, why: `${constraints} permit only ${permitted.slice(0, 5).join(', ')}` };
      }
    }
  }
  return undefined;
}
