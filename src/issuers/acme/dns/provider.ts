import type { DriverContext } from '../../issuer.ts';
import type { Resolver, TxtValue } from './resolver.ts';

/**
 * One DNS service. `add` and `remove` may be repeated, and leave every other value of the name alone.
 * `domain` is the name that is being proved, without the "*." of a wildcard.
 */
export interface DnsProvider {
  add(txt: TxtValue, domain: string): Promise<void>;
  remove(txt: TxtValue, domain: string): Promise<void>;
  /** For a service that knows when an added value has reached all of its servers. */
  spread?(txt: TxtValue): Promise<boolean>;
}

export interface ProviderContext extends DriverContext {
  resolver: Resolver;
}
