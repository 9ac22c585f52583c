import { dnsProviderNames, type Dns01 } from '../../../api/acme.ts';
import { Fault } from '../../fault.ts';
import type { Host } from '../../issuer.ts';
import type { Proof, Prover, Waiting } from '../challenges.ts';
import { providers, type DnsProvider, type TxtValue } from './provider.ts';
import { Resolver } from './resolver.ts';

const txtOf = ({ record = '', digest }: Proof): TxtValue => ({ name: record, value: digest });

export class DnsProver implements Prover {
  /** One for all orders with the same settings, so that it can gather their changes. */
  readonly #providers = new Map<string, Promise<DnsProvider>>();

  constructor(private readonly host: Host) {}

  async recordFor(name: string, config: Dns01): Promise<string> {
    const record = `_acme-challenge.${name.replace(/^\*\./, '')}`;
    return config.cnameStrategy === 'Follow' ? this.#resolver(config).follow(record) : record;
  }

  async put(proof: Proof): Promise<void> {
    await (await this.#provider(proof)).add(txtOf(proof));
  }

  async check(proof: Proof): Promise<Waiting | undefined> {
    const txt = txtOf(proof);
    const waiting = (why: string): Waiting => ({
      message: `Waiting for the dns-01 record for ${proof.name} to be visible at ${txt.name}: ${why}`,
    });
    if ((await (await this.#provider(proof)).spread?.(txt)) === false) return waiting('the change is still pending.');
    try {
      const lack = await this.#resolver(proof.solver.dns01).lacks(txt);
      return lack === undefined ? undefined : waiting(lack);
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      const cure = 'To ask other servers, see --dns01-recursive-nameservers and --dns01-recursive-nameservers-only.';
      return waiting(`${error.message} ${cure}`);
    }
  }

  async remove(proof: Proof, shared: boolean): Promise<void> {
    if (!shared) await (await this.#provider(proof)).remove(txtOf(proof));
  }

  #resolver({ nameservers }: Dns01 = {}): Resolver {
    const { host } = this;
    return new Resolver(host, nameservers?.length ? { nameservers, nameserversOnly: true } : host.dns01);
  }

  #provider({ solver: { dns01 = {} } }: Proof): Promise<DnsProvider> {
    const name = dnsProviderNames.find((known) => dns01[known]) ?? 'rfc2136';
    const id = JSON.stringify([name, dns01[name], dns01.nameservers]);
    const host = { ...this.host, resolver: this.#resolver(dns01) };
    const provider =
      this.#providers.get(id) ?? providers[name]().then((found) => found.open(dns01[name] as never, host));
    this.#providers.set(id, provider);
    return provider;
  }
}
