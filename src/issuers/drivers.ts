import { objectName } from '../api/fields.ts';
import { issuerTypeNames, type IssuerSpec, type IssuerType } from '../api/issuer.ts';
import { isFields } from '../runtime/merge-patch.ts';
import { ca } from './ca/driver.ts';
import type { Driver, RemoteDriver } from './issuer.ts';
import { offline } from './offline/driver.ts';
import { selfSigned } from './self-signed/driver.ts';

export type Drivers = { [Type in IssuerType]: Driver<NonNullable<IssuerSpec[Type]>> };

/** The Secrets that a part of a spec names, at any depth. */
export function secretsIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(secretsIn);
  return Object.entries(isFields(value) ? value : {}).flatMap(([field, inner]) => {
    const name = field === 'secretName' ? inner : /secretRef$/i.test(field) && isFields(inner) && inner.name;
    // A solver's config is not checked, and may name a Secret elsewhere as NAMESPACE/NAME.
    return typeof name === 'string' && objectName.safeParse(name).success ? [name] : secretsIn(inner);
  });
}

/** Its code is loaded when the first issuer of its type appears. */
const server = <Config>(
  workers: number,
  load: () => Promise<Pick<RemoteDriver<Config>, 'connect'>>,
): RemoteDriver<Config> => ({
  workers,
  secrets: (config) => [...new Set(secretsIn(config))],
  connect: async (config, host) => (await load()).connect(config, host),
});

export const builtInDrivers: Drivers = {
  selfSigned,
  ca,
  offline,
  // The more orders are at one step together, the fewer calls their DNS changes take.
  acme: server(32, () => import('./acme/driver.ts')),
  vault: server(8, () => import('./vault/driver.ts')),
  cfssl: server(8, () => import('./cfssl/driver.ts')),
  custom: server(8, () => import('./custom.ts')),
};

export interface Configured {
  driver: Driver<unknown>;
  config: unknown;
}

/** The driver that a valid spec chooses, with its part of the spec. */
export function configure(drivers: Drivers, spec: IssuerSpec): Configured {
  const type = issuerTypeNames.find((name) => spec[name]) ?? 'selfSigned';
  return { driver: drivers[type], config: spec[type] };
}
