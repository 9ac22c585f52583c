import { domainToASCII, domainToUnicode } from 'node:url';
import * as z from 'zod';
import type { Dns01 } from '../../../api/acme.ts';
import { minute } from '../../../api/time.ts';
import { cureFor, tokenIn } from '../../credentials.ts';
import { Fault } from '../../fault.ts';
import { Memo } from './memo.ts';
import type { DnsProvider, ProviderContext } from './provider.ts';
import { domainsOf, type TxtValue } from './resolver.ts';
import { bearer, RestApi, unless, type Service } from './rest-api.ts';

type Config = NonNullable<Dns01['cloudflare']>;

const id = z.string().regex(/^\w{1,64}$/);
const failure = z.object({ errors: z.array(z.object({ code: z.number(), message: z.string() })).min(1) });
const done = z.object({ success: z.literal(true).optional(), result: z.object({ id }) });
const page = z.object({
  result: z.array(z.object({ id, name: z.string(), content: z.string().optional(), status: z.string().optional() })),
  result_info: z.object({ total_pages: z.number().optional() }).nullish(),
});
type Item = z.infer<typeof page>['result'][number];

const alreadyThere = ['81057', '81058'];
const alreadyGone = '81044';
/** Past its limit, Cloudflare refuses every call for this long. */
const lockout = 5 * minute;
const mostPages = 20;

/** Cloudflare may answer with an international name in either form. */
const isNamed = (item: Item, name: string): boolean =>
  item.name.toLowerCase() === name || domainToASCII(item.name) === name;

function serviceOf(config: Config, context: ProviderContext): Service {
  const { apiTokenSecretRef: token, apiKeySecretRef: key, email = '' } = config;
  const field = token ? 'cloudflare.apiTokenSecretRef' : 'cloudflare.apiKeySecretRef';
  const secret = (): Promise<string> => tokenIn(context, field, token ?? key ?? { name: '' });
  return {
    name: 'cloudflare',
    base: process.env.CLOUDFLARE_BASE_URL ?? 'https://api.cloudflare.com/client/v4',
    login: async (): Promise<Record<string, string>> =>
      token ? bearer(await secret()) : { 'X-Auth-Email': email, 'X-Auth-Key': await secret() },
    cure: async () => cureFor(field, await secret()),
    problem(reply) {
      const [error] = reply.tryJson(failure)?.errors ?? [];
      return error && { words: `${error.message} (${error.code})`, code: String(error.code) };
    },
    lockout,
  };
}

class Cloudflare implements DnsProvider {
  readonly #api: RestApi;
  readonly #zones: Memo<string | undefined>;

  constructor(config: Config, context: ProviderContext) {
    this.#api = new RestApi(serviceOf(config, context), context);
    this.#zones = new Memo(context, 10 * minute);
  }

  async add(txt: TxtValue): Promise<void> {
    const body = { type: 'TXT', name: txt.name, content: `"${txt.value}"`, ttl: 120 };
    await this.#api.call(done, 'POST', await this.#records(txt.name), { body }).catch(unless(...alreadyThere));
  }

  async remove({ name, value }: TxtValue): Promise<void> {
    const records = await this.#records(name);
    for (const record of await this.#named(name, records, (form) => ({ type: 'TXT', 'name.exact': form }))) {
      if (record.content?.replace(/^"|"$/g, '') !== value) continue;
      await this.#api.call(done, 'DELETE', `${records}/${record.id}`).catch(unless(alreadyGone));
    }
  }

  /** The path of the records of the zone with the longest matching name. */
  async #records(name: string): Promise<string> {
    const domains = domainsOf(name).slice(0, -1);
    for (const domain of domains) {
      const zone = await this.#zones.get(domain, async () => {
        const zones = await this.#named(domain, 'zones', (form) => ({ name: form }));
        // One that was added to a second account stays pending there.
        return (zones.find(({ status }) => status === 'active') ?? zones[0])?.id;
      });
      if (zone) return `zones/${zone}/dns_records`;
    }
    this.#zones.forget(...domains);
    throw new Fault('ServerRefused', `Cloudflare shows no zone for ${name}. Check that the token may read that zone.`);
  }

  /** It has not always found an international name by both of its forms. */
  async #named(name: string, path: string, filter: (form: string) => Record<string, string>): Promise<Item[]> {
    for (const form of new Set([name, domainToUnicode(name) || name])) {
      const items = (await this.#list(path, filter(form))).filter((item) => isNamed(item, name));
      if (items.length > 0) return items;
    }
    return [];
  }

  async #list(path: string, filter: Record<string, string>): Promise<Item[]> {
    const items: Item[] = [];
    for (let number = 1, last = 1; number <= Math.min(last, mostPages); number++) {
      const query = new URLSearchParams({ ...filter, per_page: '50', page: String(number) });
      const { result, result_info: paging } = await this.#api.call(page, 'GET', `${path}?${query.toString()}`);
      items.push(...result);
      last = paging?.total_pages ?? 1;
    }
    return items;
  }
}

export const open = (config: Config, context: ProviderContext): DnsProvider => new Cloudflare(config, context);
