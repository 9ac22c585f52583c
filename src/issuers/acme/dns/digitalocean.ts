/** DigitalOcean, where each value is a record of its own. */
import * as z from 'zod';
import type { Dns01 } from '../../../api/acme.ts';
import { second } from '../../../api/time.ts';
import { cureFor, tokenIn } from '../../credentials.ts';
import { Fault } from '../../fault.ts';
import type { DnsProvider, ProviderContext } from './provider.ts';
import { editing, relativeName, unquoted } from './record-sets.ts';
import type { TxtValue } from './resolver.ts';
import { bearer, ifNotFound, path, RestApi, unless, type Service } from './rest-api.ts';

type Config = NonNullable<Dns01['digitalocean']>;

const field = 'digitalocean.tokenSecretRef';
const failure = z.object({ id: z.string(), message: z.string() });
const record = z.object({ id: z.number(), name: z.string(), data: z.string() });
const created = z.object({ domain_record: record });
const page = z.object({
  domain_records: z.array(record),
  links: z.object({ pages: z.object({ next: z.string().optional() }).optional() }).optional(),
});
const mostPages = 20;

function serviceOf({ tokenSecretRef }: Config, context: ProviderContext): Service {
  const token = (): Promise<string> => tokenIn(context, field, tokenSecretRef);
  return {
    name: 'digitalocean',
    base: process.env.DIGITALOCEAN_API_URL ?? 'https://api.digitalocean.com',
    login: async () => bearer(await token()),
    cure: async () => cureFor(field, await token()),
    problem(reply) {
      const error = reply.tryJson(failure);
      return error && { words: error.message, retryAt: Number(reply.headers['ratelimit-reset']) * second || undefined };
    },
  };
}

export function open(config: Config, context: ProviderContext): DnsProvider {
  const api = new RestApi(serviceOf(config, context), context);

  async function idsOf({ name, value }: TxtValue, zone: string): Promise<number[]> {
    const ids: number[] = [];
    // The link to the next page is not followed, since the token would go wherever it leads.
    for (let number = 1; number <= mostPages; number++) {
      const { domain_records: found, links } = await api
        .call(page, 'GET', path`v2/domains/${zone}/records?type=TXT&name=${name}&per_page=200&page=${number}`)
        .catch(ifNotFound(`Check that the team of ${field} has the domain ${zone}.`));
      for (const one of found)
        if (one.name.toLowerCase() === relativeName(name, zone) && unquoted(one.data) === value) ids.push(one.id);
      if (!links?.pages?.next) return ids;
    }
    throw new Fault('BadReply', `The TXT records of ${name} fill over ${mostPages} pages. Delete the old ones.`);
  }

  return editing(async (txt, adding) => {
    const zone = await context.resolver.zoneOf(txt.name);
    const [ids, records] = [await idsOf(txt, zone), path`v2/domains/${zone}/records`];
    const body = { type: 'TXT', name: relativeName(txt.name, zone), data: txt.value, ttl: 60 };
    if (!adding) for (const id of ids) await api.send('DELETE', `${records}/${id}`).catch(unless('404'));
    else if (ids.length === 0) await api.call(created, 'POST', records, { body });
  });
}
