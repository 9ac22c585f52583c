import * as z from 'zod';
import { conditions, timestamp } from './fields.ts';
import { vaultEngine } from './private-cas.ts';
import { awsLogin, awsRegion, choice, custom, serverUrl } from './server-fields.ts';

const awsKms = choice(
  z.strictObject({
    region: awsRegion('Where the keys are. Default: AWS_REGION, or us-east-1.').optional(),
    endpoint: serverUrl("In the place of that region's, such as a VPC endpoint.").optional(),
    ...awsLogin,
  }),
  'at most one',
  ['accessKeyID', 'accessKeyIDSecretRef', 'auth'],
  'AWS KMS.',
);
export type KmsConfig = z.infer<typeof awsKms>;

export const providerTypes = ['vaultTransit', 'awsKms', 'custom'] as const;
export type ProviderType = (typeof providerTypes)[number];

export const keyProviderSpec = choice(
  z.strictObject({
    vaultTransit: vaultEngine(
      'Where the engine is mounted, such as transit.',
      'A Transit engine in HashiCorp Vault.',
    ).optional(),
    awsKms: awsKms.optional(),
    custom: custom('A key provider').optional(),
  }),
  'exactly one',
  [...providerTypes],
  'Where the keys are made and sign.',
);
export type KeyProviderSpec = z.infer<typeof keyProviderSpec>;

const key = z.object({
  name: z.string().describe('Its name at the provider.'),
  id: z.string().describe('The id that the provider gave it, if it has ids.').optional(),
  keyId: z
    .string()
    .describe('For one in use: the SHA-1 of its public key in hex, as its certificates have it.')
    .optional(),
  secretName: z.string().describe('The Secret that it was made for.'),
  inUse: z.boolean().describe('Whether a Secret refers to it. One that is not in use can still sign.'),
  fault: z.string().describe('Why one that is in use cannot sign.').optional(),
});

export const keyProviderStatus = z
  .object({
    conditions: conditions('Ready. KeysUsable and KeysUnneeded only when there is something to say.'),
    keys: z
      .array(key)
      .describe('Those in use, and the last 100 others that Perennial made there and that are not known to be gone.')
      .optional(),

    failedAttempts: z.int().describe('Failed attempts to use the provider since the last success.').optional(),
    nextAttemptTime: timestamp('When the next attempt is made.'),
    failedInputs: z
      .string()
      .describe('A hash of what the last attempt had to work with. If that changes, it is retried at once.')
      .optional(),
  })
  .describe('Whether the provider can be used, and which keys it has.');
export type KeyProviderStatus = z.infer<typeof keyProviderStatus>;
