/** Google Cloud DNS, which replaces a record set only if the request names all of the old one. */
import * as z from 'zod';
import { minute } from '../../../api/time.ts';
import { Fault } from '../../fault.ts';
import { CloudLogin } from './cloud-login.ts';
import { identify, type CloudDnsConfig } from './google-identity.ts';
import { Memo } from './memo.ts';
import type { DnsProvider, ProviderContext } from './provider.ts';
import { editing, unquoted } from './record-sets.ts';
import type { TxtValue } from './resolver.ts';
import { ifNotFound, path, RestApi, type Service } from './rest-api.ts';

const failure = z.object({
  error: z.object({ message: z.string(), errors: z.array(z.object({ reason: z.string() })).optional() }),
});
const zonePage = z.object({
  managedZones: z.array(z.object({ name: z.string(), visibility: z.string().optional() })).default([]),
  nextPageToken: z.string().optional(),
});
const setPage = z.object({ rrsets: z.array(z.looseObject({ rrdatas: z.array(z.string()).default([]) })).default([]) });
const change = z.object({ id: z.string(), status: z.string() });

/** The set has been deleted, created or changed since it was read. */
const conflicts = ['404', '409', '412'];
const mostPages = 20;

function serviceOf(config: CloudDnsConfig, context: ProviderContext): Service {
  const login = new CloudLogin('Google', context, (send) => identify(config, context, send));
  const base = process.env.CLOUDSDK_API_ENDPOINT_OVERRIDES_DNS ?? 'https://dns.googleapis.com/dns/v1/';
  return {
    name: 'clouddns',
    base: base.replace(/\/$/, '') + path`/projects/${config.project}`,
    login: () => login.headers(),
    cure: () => 'Check cloudDNS.project, and that the account has roles/dns.admin there.',
    problem(reply) {
      const { message, errors = [] } = reply.tryJson(failure)?.error ?? {};
      const throttled = errors.some(({ reason }) => /rateLimitExceeded/i.test(reason));
      return message === undefined ? undefined : { words: message, throttled };
    },
  };
}

export function open(config: CloudDnsConfig, context: ProviderContext): DnsProvider {
  const api = new RestApi(serviceOf(config, context), context);
  const zones = new Memo<string>(context, minute);
  /** The path of the change that added each value, while that is pending. */
  const pending = new Map<string, string>();
  const notFound = ifNotFound("Check cloudDNS.project, and that hostedZoneName is a zone's name and not its domain.");

  async function zoneFor(domain: string): Promise<string> {
    let hidden: string | undefined;
    for (let pages = 0, from = ''; pages < mostPages; pages++) {
      const page = await api.call(zonePage, 'GET', path`managedZones?dnsName=${domain}.` + from).catch(notFound);
      const visible = page.managedZones.find(({ visibility }) => visibility !== 'private');
      if (visible) return visible.name;
      hidden ??= page.managedZones[0]?.name;
      if (!page.nextPageToken) break;
      from = path`&pageToken=${page.nextPageToken}`;
    }
    if (hidden) return hidden;
    const cure = 'Correct cloudDNS.project, or set cloudDNS.hostedZoneName.';
    throw new Fault('ServerRefused', `The project ${config.project} has no zone for ${domain}. ${cure}`);
  }

  async function zoneOf(name: string): Promise<string> {
    if (config.hostedZoneName) return config.hostedZoneName;
    const domain = await context.resolver.zoneOf(name);
    return zones.get(domain, () => zoneFor(domain));
  }

  async function edit({ name, value }: TxtValue, adding: boolean): Promise<void> {
    if (!adding) pending.delete(value);
    const zone = path`managedZones/${await zoneOf(name)}`;
    const { rrsets } = await api.call(setPage, 'GET', zone + path`/rrsets?name=${name}.&type=TXT`).catch(notFound);
    const held = rrsets[0]?.rrdatas ?? [];
    if (held.map(unquoted).includes(value) === adding) return;
    const rrdatas = adding ? [...held, `"${value}"`] : held.filter((other) => unquoted(other) !== value);
    const set = { name: `${name}.`, type: 'TXT', ttl: rrsets[0]?.ttl ?? 60, rrdatas };
    const body = { deletions: rrsets, additions: rrdatas.length > 0 ? [set] : [] };
    const { id, status } = await api.call(change, 'POST', `${zone}/changes`, { body });
    if (adding && status === 'pending') pending.set(value, zone + path`/changes/${id}`);
  }

  return {
    ...editing(edit, conflicts),
    async spread({ value }) {
      const at = pending.get(value);
      if (at && (await api.call(change, 'GET', at)).status === 'pending') return false;
      pending.delete(value);
      return true;
    },
  };
}
