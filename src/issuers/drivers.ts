import { issuerTypeNames, type IssuerSpec, type IssuerType } from '../api/issuer.ts';
import { ca } from './ca/driver.ts';
import type { Driver, DriverContext, Opening } from './issuer.ts';
import { selfSigned } from './self-signed/driver.ts';

export type Drivers = { [Type in IssuerType]: Driver<NonNullable<IssuerSpec[Type]>> };

export const builtInDrivers: Drivers = { selfSigned, ca };

export interface Configured {
  secrets: string[];
  open(context: DriverContext): Opening;
}

/** The driver that a valid spec chooses, with its part of the spec. */
export function configure(drivers: Drivers, spec: IssuerSpec): Configured {
  const type = issuerTypeNames.find((name) => spec[name]) ?? 'selfSigned';
  const driver: Driver<unknown> = drivers[type];
  return { secrets: driver.secrets(spec[type]), open: (context) => driver.open(spec[type], context) };
}
