import type { Dns01, DnsProviderName } from '../../../api/acme.ts';
import type { DriverContext } from '../../issuer.ts';
import type { Resolver } from './resolver.ts';

export interface TxtValue {
  /** In lower case, without the last dot. */
  name: string;
  value: string;
}

/** One DNS service. `add` and `remove` may be repeated, and leave every other value of the name alone. */
export interface DnsProvider {
  add(txt: TxtValue): Promise<void>;
  remove(txt: TxtValue): Promise<void>;
  /** For a service that knows when an added value has reached all of its servers. */
  spread?(txt: TxtValue): Promise<boolean>;
}

export interface ProviderContext extends DriverContext {
  resolver: Resolver;
}

type Load<Config> = () => Promise<{ open(config: Config, context: ProviderContext): DnsProvider }>;

/** Each is loaded when it is first used. */
export const providers: { [Name in DnsProviderName]: Load<NonNullable<Dns01[Name]>> } = {
  route53: () => import('./route53.ts'),
  rfc2136: () => import('./rfc2136.ts'),
  cloudflare: () => import('./cloudflare.ts'),
  custom: () => import('../../custom.ts'),
};

/** The name and each domain above it, longest first. */
export const domainsOf = (name: string): string[] =>
  name.split('.').map((_, index, labels) => labels.slice(index).join('.'));
