/** An acme-dns server. An account holds its two newest values, and nothing can be removed. */
import * as z from 'zod';
import type { Dns01 } from '../../../api/acme.ts';
import { jsonIn } from '../../credentials.ts';
import { Fault } from '../../fault.ts';
import type { DnsProvider, ProviderContext } from './provider.ts';
import { RestApi, type Service } from './rest-api.ts';

type Config = NonNullable<Dns01['acmeDNS']>;

const field = 'acmeDNS.accountSecretRef';
const word = z
  .string()
  .trim()
  .regex(/^[!-~]+$/);
const account = z.object({ username: word, password: word, subdomain: word });
const accountsFile = {
  schema: z.record(z.string(), z.looseObject({})),
  cure: 'Write it as {"example.com": {"username": ..., "password": ..., "subdomain": ...}}.',
};
const failure = z.object({ error: z.string() });
const updated = z.object({ txt: z.string() });

async function accountFor(domain: string, config: Config, context: ProviderContext): Promise<z.infer<typeof account>> {
  const accounts = await jsonIn(context, field, config.accountSecretRef, accountsFile);
  const alike = Object.keys(accounts).find((name) => name.toLowerCase().replace(/^\*\.|\.$/g, '') === domain);
  const { data } = account.safeParse(accounts[domain] ?? accounts[alike ?? '']);
  if (data) return { ...data, username: context.conceal(data.username), password: context.conceal(data.password) };
  const cure = 'Add the username, password and subdomain that /register gave, under that name.';
  throw new Fault('CredentialMissing', `What ${field} names has no account for "${domain}". ${cure}`);
}

export function open(config: Config, context: ProviderContext): DnsProvider {
  const service: Service = {
    name: 'acmedns',
    base: config.host,
    cure: () => `Check the account in ${field}, and that its allowfrom has the operator's address.`,
    problem(reply) {
      const words = reply.tryJson(failure)?.error;
      return words ? { words } : undefined;
    },
  };
  const api = new RestApi(service, context);
  return {
    async add({ value: txt }, domain) {
      const { username, password, subdomain } = await accountFor(domain, config, context);
      const headers = { 'X-Api-User': username, 'X-Api-Key': password };
      await api.call(updated, 'POST', 'update', { headers, body: { subdomain, txt } });
    },
    remove: () => Promise.resolve(),
  };
}
