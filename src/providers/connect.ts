import type { KeyProviderSpec } from '../api/key-provider.ts';
import type { Connect } from './provider.ts';

/** The code of a type of provider, and any SDK, is loaded when the first one of that type is used. */
export const connectProvider: Connect<KeyProviderSpec> = async ({ vaultTransit, awsKms, custom }, context) => {
  if (vaultTransit) return (await import('./vault-transit.ts')).connect(vaultTransit, context);
  if (awsKms) return (await import('./aws-kms.ts')).connect(awsKms, context);
  return (await import('./custom.ts')).connect(custom ?? { name: '' }, context);
};
