/** Who may use the operator's own credentials, and credentials in the forms in which people store them. */
import type * as z from 'zod';
import type { SecretRef } from '../api/server-fields.ts';
import { fromBase64 } from '../core/secret/current.ts';
import { Fault } from './fault.ts';
import type { DriverContext } from './issuer.ts';

/** Only a KeyProvider has `privileged`. With it, it counts as a ClusterIssuer. */
type Asker = DriverContext & { privileged?: boolean };

export const isTenant = ({ issuer, privileged }: Asker): boolean => Boolean(issuer.namespace) && !privileged;

export const mayUseAmbient = (context: Asker): boolean =>
  context.ambientCredentials[isTenant(context) ? 'Issuer' : 'ClusterIssuer'];

/** `lack` says what the spec does not have, as in "route53 has no access key". */
export function demandAmbient(context: Asker, lack: string): void {
  if (mayUseAmbient(context)) return;
  const [rank, flag] = isTenant(context) ? ['Issuer', 'issuer'] : ['ClusterIssuer', 'cluster-issuer'];
  const kind = context.privileged === undefined ? rank : 'KeyProvider';
  const cure = `Give it one, or set --${flag}-ambient-credentials.`;
  throw new Fault('CredentialMissing', `${lack}, and this ${kind} may not use the operator's. ${cure}`);
}

/** What a text stands for, if it is more text in base64. */
function unwrapped(text: string): string | undefined {
  const inner = /^[A-Za-z0-9+/\r\n]{8,}=*$/.test(text) ? fromBase64(text).trim() : '';
  return /^[\s!-~]+$/.test(inner) ? inner : undefined;
}

/** For a credential that a server has refused. */
export const cureFor = (field: string, credential: string): string =>
  unwrapped(credential)
    ? `What ${field} names seems to be in base64 twice. Encode it once under data, or not at all under stringData.`
    : `Check ${field}.`;

/** One that goes into a header. */
export async function tokenIn(context: DriverContext, field: string, ref: SecretRef): Promise<string> {
  const token = await context.credential(field, ref);
  if (/^[!-~]+$/.test(token)) return token;
  const spansLines = unwrapped(token) ? cureFor(field, token) : 'Store the token alone, on one line.';
  throw new Fault('CredentialMissing', `What ${field} names is not a token. ${spansLines}`);
}

/** The parser's own error would quote the credential. */
export async function jsonIn<T>(
  context: DriverContext,
  field: string,
  ref: SecretRef,
  { schema, cure }: { schema: z.ZodType<T>; cure: string },
): Promise<T> {
  const text = await context.credential(field, ref);
  let value: unknown;
  try {
    value = JSON.parse(unwrapped(text) ?? text);
  } catch {
    throw new Fault('CredentialMissing', `What ${field} names is not JSON. ${cure}`);
  }
  const { data } = schema.safeParse(value);
  if (data === undefined) throw new Fault('CredentialMissing', `What ${field} names is JSON of another kind. ${cure}`);
  return data;
}
