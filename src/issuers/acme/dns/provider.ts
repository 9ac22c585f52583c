import type { DriverContext } from '../../issuer.ts';
import type { Resolver, TxtValue } from './resolver.ts';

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
