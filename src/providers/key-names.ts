/** What both drivers demand of a key's name before it goes into a request. */
import { Fault } from '../issuers/fault.ts';
import { keyFault, type ProviderContext } from './provider.ts';

/** The other keys of the provider may well work. */
export const aboutKey = (message: string): Fault => new Fault('ServerRefused', message, { code: keyFault });

const keyName = /^perennial\.([-a-z0-9]+)\.[0-9a-f]+$/;

export const isKeyName = (text: string): boolean => keyName.test(text);

export function demandOwnName(name: string, { namespace }: ProviderContext): void {
  if (keyName.exec(name)?.[1] === namespace) return;
  throw aboutKey(`${JSON.stringify(name)} is not the name of a key of the namespace ${namespace}.`);
}
