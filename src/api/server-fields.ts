/** Building blocks for the issuers that are a server elsewhere. */
import * as z from 'zod';
import { cel, objectName } from './fields.ts';

export interface SecretRef {
  name: string;
  key?: string;
}

/** Without `defaultKey`, the key may be left out only if the Secret has just one. */
export const secretRef = (description: string, defaultKey?: string): z.ZodType<SecretRef> =>
  z
    .strictObject({
      name: objectName.describe(
        "The Secret, in the Issuer's namespace. For a ClusterIssuer, in the operator's --cluster-resource-namespace.",
      ),
      key: z
        .string()
        .max(253)
        .describe(`Its key. Default: ${defaultKey ?? 'the only one'}.`)
        .optional(),
    })
    .describe(description);

export const text = (description: string): z.ZodString => z.string().min(1).max(2048).describe(description);

export const serverUrl = (description: string): z.ZodString =>
  z
    .string()
    .max(2048)
    .regex(/^https?:\/\/[^\s/@?#]+(\/[!-~]*)?$/, {
      error: 'is not the URL of a server. Write it as in "https://ca.example:8443", with no user or password.',
      abort: true,
    })
    .refine((url) => URL.canParse(url), { error: 'is not a URL. Check its host and port.' })
    .describe(description);

export const awsRegion = (description: string): z.ZodString =>
  z
    .string()
    .max(64)
    .regex(/^[-a-z0-9]*$/, { error: 'is not an AWS region. Write it as in "eu-west-1".' })
    .describe(description);

export const caBundle = z
  .string()
  .max(2 ** 20)
  .describe("The roots that the server's own certificate must lead to, as PEM in base64. Default: the public roots.")
  .optional();

export const serviceAccountRef = (audiences: string): z.ZodType<{ name: string; audiences?: string[] }> =>
  z
    .strictObject({
      name: objectName.describe("A service account beside the issuer's Secrets. It cannot be the operator's own."),
      audiences: z.array(text('An audience.')).max(20).describe(audiences).optional(),
    })
    .describe('A short-lived token is requested for this account. The operator needs "create" on its "token".');

/** Says in both the schema and CEL how many of `fields` may be set. */
export function choice<Schema extends z.ZodObject>(
  schema: Schema,
  count: 'exactly one' | 'at most one',
  fields: (keyof z.infer<Schema> & string)[],
  description: string,
): Schema {
  const message = `must have ${count} of ${fields.join(', ')}.`;
  const least = count === 'exactly one' ? 1 : 0;
  const sum = fields.map((field) => `(has(self.${field}) ? 1 : 0)`).join(' + ');
  return schema
    .refine((value) => [least, 1].includes(fields.filter((field) => value[field] !== undefined).length), {
      error: message,
      when: ({ issues }) => issues.length === 0,
    })
    .meta({ description, ...cel([`${sum} ${least ? '==' : '<='} 1`, message]) });
}

export const custom = (what: string): z.ZodType<{ name: string; config?: Record<string, unknown> }> =>
  z
    .strictObject({
      name: text('The name that the program gave it.'),
      config: z
        .record(z.string(), z.unknown())
        .meta({ description: 'Handed to it as it is.', 'x-kubernetes-preserve-unknown-fields': true })
        .optional(),
    })
    .describe(`${what} that a program brings when it embeds the operator.`);

/** At most one of accessKeyID, accessKeyIDSecretRef and auth may be set. */
export const awsLogin = {
  accessKeyID: text('The id of an access key.').optional(),
  accessKeyIDSecretRef: secretRef('The id of an access key, from a Secret.').optional(),
  secretAccessKeySecretRef: secretRef(
    "The secret of that key. With no key and no auth, the operator's own credentials are used, if its flags allow.",
  ).optional(),
  role: text('The ARN of a role to assume with those credentials.').optional(),
  auth: z
    .strictObject({
      kubernetes: z
        .strictObject({ serviceAccountRef: serviceAccountRef('Default: sts.amazonaws.com.') })
        .describe('Assumes the role with a token of a service account.'),
    })
    .describe('Credentials without a key.')
    .optional(),
};
