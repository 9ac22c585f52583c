/** Azure DNS, public and private. A record set is replaced whole, under the condition of its etag. */
import * as z from 'zod';
import { Fault } from '../../fault.ts';
import { cloudOf, identify, type AzureConfig } from './azure-identity.ts';
import { CloudLogin } from './cloud-login.ts';
import type { DnsProvider, ProviderContext } from './provider.ts';
import { editing, relativeName } from './record-sets.ts';
import { domainsOf, type TxtValue } from './resolver.ts';
import { ifNotFound, path, RestApi, unless, type Service } from './rest-api.ts';

const spellings = {
  AzurePublicZone: { zones: 'dnsZones', version: '2018-05-01', ttl: 'TTL', records: 'TXTRecords' },
  AzurePrivateZone: { zones: 'privateDnsZones', version: '2024-06-01', ttl: 'ttl', records: 'txtRecords' },
} as const;

const detail = z.object({ code: z.string(), message: z.string() });
/** The resource manager wraps its errors, and the DNS service behind it does not. */
const failure = z.union([detail, z.object({ error: detail }).transform(({ error }) => error)]);
const records = z.array(z.object({ value: z.array(z.string()) })).nullish();
const recordSet = z.object({
  etag: z.string().regex(/^[!-~]+$/),
  properties: z.looseObject({ TXTRecords: records, txtRecords: records }),
});

/** Another operation on the set is under way, or its etag has changed. */
const conflicts = ['409', '412'];

function serviceOf(config: AzureConfig, context: ProviderContext): Service {
  const login = new CloudLogin('Azure', context, (send) => identify(config, context, send));
  const group = path`/subscriptions/${config.subscriptionID}/resourceGroups/${config.resourceGroupName}`;
  const role = `${config.zoneType === 'AzurePrivateZone' ? 'Private ' : ''}DNS Zone Contributor`;
  const { api } = cloudOf(config);
  return {
    name: 'azuredns',
    base: `${(process.env.AZURE_RESOURCE_MANAGER_URL ?? api).replace(/\/$/, '')}${group}/providers/Microsoft.Network`,
    login: () => login.headers(),
    cure: () => `Check that the identity has the role ${role} on the zone.`,
    problem(reply) {
      const error = reply.tryJson(failure);
      return error && { words: `${error.code}: ${error.message}` };
    },
  };
}

export function open(config: AzureConfig, context: ProviderContext): DnsProvider {
  const api = new RestApi(serviceOf(config, context), context);
  const spelling = spellings[config.zoneType ?? 'AzurePublicZone'];
  const notFound = ifNotFound('Check azureDNS.subscriptionID, resourceGroupName, hostedZoneName and zoneType.');

  async function edit({ name, value }: TxtValue, adding: boolean): Promise<void> {
    const zone = config.hostedZoneName?.toLowerCase().replace(/\.$/, '') ?? (await context.resolver.zoneOf(name));
    if (!domainsOf(name).includes(zone)) {
      if (!adding) return;
      const cure = 'Correct it, or set cnameStrategy: Follow if a CNAME leads there.';
      throw new Fault('InvalidSpec', `azureDNS.hostedZoneName "${zone}" does not hold ${name}. ${cure}`);
    }
    const at = path`${spelling.zones}/${zone}/TXT/${relativeName(name, zone)}?api-version=${spelling.version}`;
    const { etag, properties } = (await api.call(recordSet, 'GET', at).catch(unless('404'))) ?? {};
    const held = properties?.[spelling.records] ?? [];
    const others = held.filter((record) => record.value.join('') !== value);
    const there = others.length < held.length;
    if (there === adding) return;
    const headers: Record<string, string> = etag ? { 'If-Match': etag } : { 'If-None-Match': '*' };
    if (!adding && others.length === 0) return void (await api.send('DELETE', at, { headers }));
    const changed = {
      metadata: properties?.metadata,
      [spelling.ttl]: properties?.[spelling.ttl] ?? 60,
      [spelling.records]: adding ? [...held, { value: [value] }] : others,
    };
    await api.call(recordSet, 'PUT', at, { headers, body: { properties: changed } }).catch(notFound);
  }

  return editing(edit, conflicts);
}
