import { dnsProviderNames, type Dns01, type DnsProviderName } from '../../../api/acme.ts';
import { Fault } from '../../fault.ts';
import type { DriverContext } from '../../issuer.ts';
import type { ActiveChallenge, ChallengeSolver, Waiting } from '../state.ts';
import type { DnsProvider, ProviderContext } from './provider.ts';
import { Resolver, type TxtValue } from './resolver.ts';

const txtOf = ({ record = '', digest }: ActiveChallenge): TxtValue => ({ name: record, value: digest });
const domainOf = (name: string): string => name.replace(/^\*\./, '');

type Load<Config> = () => Promise<{ open(config: Config, context: ProviderContext): DnsProvider }>;

/** Each is loaded when it is first used. */
export const providers: { [Name in DnsProviderName]: Load<NonNullable<Dns01[Name]>> } = {
  route53: () => import('./route53.ts'),
  rfc2136: () => import('./rfc2136.ts'),
  cloudflare: () => import('./cloudflare.ts'),
  cloudDNS: () => import('./cloud-dns.ts'),
  azureDNS: () => import('./azure-dns.ts'),
  digitalocean: () => import('./digitalocean.ts'),
  acmeDNS: () => import('./acme-dns.ts'),
  webhook: () => import('./webhook.ts'),
  custom: () => import('../../custom.ts'),
};

export class Dns01Solver implements ChallengeSolver {
  /** One for all orders with the same settings, so that it can gather their changes. */
  readonly #providers = new Map<string, Promise<DnsProvider>>();

  constructor(private readonly context: DriverContext) {}

  async recordFor(name: string, config: Dns01): Promise<string> {
    const record = `_acme-challenge.${domainOf(name)}`;
    return config.cnameStrategy === 'Follow' || config.acmeDNS ? this.#resolver(config).follow(record) : record;
  }

  async put(challenge: ActiveChallenge): Promise<void> {
    await (await this.#provider(challenge)).add(txtOf(challenge), domainOf(challenge.name));
  }

  async check(challenge: ActiveChallenge): Promise<Waiting | undefined> {
    const txt = txtOf(challenge);
    const waiting = (why: string): Waiting => ({
      message: `Waiting for the dns-01 record for ${challenge.name} to be visible at ${txt.name}: ${why}`,
    });
    if ((await (await this.#provider(challenge)).spread?.(txt)) === false)
      return waiting('the change is still pending.');
    try {
      const { dns01 } = challenge.solver;
      const resolver = this.#resolver(dns01);
      // These choose by themselves where the value goes. A solver's own name server may fail a question for a CNAME.
      if (dns01?.acmeDNS ?? dns01?.webhook) txt.name = await resolver.follow(txt.name).catch(() => txt.name);
      const lack = await resolver.lacks(txt);
      return lack === undefined ? undefined : waiting(lack);
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      const cure = 'To ask other servers, see --dns01-recursive-nameservers and --dns01-recursive-nameservers-only.';
      return waiting(`${error.message} ${cure}`);
    }
  }

  async remove(challenge: ActiveChallenge, shared: boolean): Promise<void> {
    if (!shared) await (await this.#provider(challenge)).remove(txtOf(challenge), domainOf(challenge.name));
  }

  #resolver({ nameservers }: Dns01 = {}): Resolver {
    const { context } = this;
    return new Resolver(context, nameservers?.length ? { nameservers, nameserversOnly: true } : context.dns01);
  }

  #provider({ solver: { dns01 = {} } }: ActiveChallenge): Promise<DnsProvider> {
    const name = dnsProviderNames.find((known) => dns01[known]) ?? 'rfc2136';
    const id = JSON.stringify([name, dns01[name], dns01.nameservers]);
    const context = { ...this.context, resolver: this.#resolver(dns01) };
    const provider =
      this.#providers.get(id) ?? providers[name]().then((found) => found.open(dns01[name] as never, context));
    this.#providers.set(id, provider);
    return provider;
  }
}
