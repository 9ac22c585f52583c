/** What every client of AWS shares: its transport, its errors in our words, and assuming a role. */
import { Readable } from 'node:stream';
import { AssumeRoleCommand, AssumeRoleWithWebIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import type { STSClientConfig } from '@aws-sdk/client-sts';
import { Fault } from './fault.ts';
import { Http } from './http.ts';
import type { DriverContext } from './issuer.ts';

export interface Keys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  expiration?: Date;
}

interface SdkRequest {
  protocol: string;
  hostname: string;
  port?: number;
  path: string;
  method: string;
  query?: Record<string, string>;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

// The SDK is pinned to a version that runs on Node 20, and its notice about later ones would break a log of JSON lines.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

/** In the place of the SDK's own, which knows no proxy, and limits neither the time nor the size of a reply. */
const handlerFor = (context: DriverContext, http = new Http('aws', context)): STSClientConfig['requestHandler'] => ({
  async handle({ protocol, hostname, port, path, query, method, headers, body }: SdkRequest) {
    const token = headers['x-amz-security-token'];
    if (token) context.conceal(token);
    const search = new URLSearchParams(query).toString().replaceAll('+', '%20');
    const url = `${protocol}//${hostname}${port ? `:${port}` : ''}${path}${search && '?'}${search}`;
    const once = headers['x-amz-target'] === 'TrentService.CreateKey';
    const reply = await http.send(url, { method, headers, body, once });
    // Route 53 has a form of its own for this error, which the SDK does not read.
    const [, refusal] =
      /^(?:<\?xml[^>]*>)?\s*<InvalidChangeBatch\b[^]{0,200}?<Message>([^<]*)</.exec(reply.body.toString()) ?? [];
    if (refusal)
      throw new Fault('ServerRefused', `AWS answered InvalidChangeBatch: ${refusal}`, { code: 'InvalidChangeBatch' });
    return { response: { statusCode: reply.status, headers: reply.headers, body: Readable.from([reply.body]) } };
  },
});

/** `keyField` is where the spec could name credentials. */
export function faultOf(error: unknown, keyField: string): Fault {
  if (error instanceof Fault) return error;
  const { name, message, $fault, $metadata } = error as Error & {
    $fault?: string;
    $metadata?: { httpStatusCode?: number };
  };
  if (name === 'CredentialsProviderError') {
    const cure = `Give it some, or set ${keyField}.`;
    return new Fault('CredentialMissing', `The operator has no AWS credentials of its own. ${cure}`);
  }
  // The SDK's words for a reply that it cannot parse quote that reply.
  if (!$fault || name === 'Unknown')
    return new Fault('BadReply', `The reply from AWS (HTTP ${$metadata?.httpStatusCode ?? 'unknown'}) cannot be read.`);
  const [firstLine] = message.split('\n');
  return new Fault('ServerRefused', `AWS answered ${name}: ${firstLine ?? ''}`, { code: name });
}

export const ownRegion = (): string | undefined => process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION;

type Transport = Pick<STSClientConfig, 'maxAttempts' | 'requestHandler'>;

/** The SDK's search for credentials gives `clientConfig` to the clients that it makes, such as the one for SSO. */
export type ClientOptions = Transport & { region: string; clientConfig: Transport };

export function clientOptions(context: DriverContext, region: string | undefined): ClientOptions {
  // The SDK would sleep between tries, and hold a worker meanwhile.
  const transport = { maxAttempts: 1, requestHandler: handlerFor(context) };
  return { region: region || ownRegion() || 'us-east-1', ...transport, clientConfig: transport };
}

interface Role {
  arn: string;
  /** Whose token is shown for it. Without one, it takes `credentials`, or else the operator's own. */
  account?: { name: string; audiences: string[] };
  credentials?: () => Promise<Keys>;
  keyField: string;
}

export function assumed(context: DriverContext, options: ClientOptions, role: Role): () => Promise<Keys> {
  const { arn: RoleArn, account, credentials, keyField } = role;
  // With a token, no key is needed, and the SDK must not go looking for ours.
  const sts = new STSClient({
    ...options,
    credentials: account ? { accessKeyId: '', secretAccessKey: '' } : credentials,
  });
  const assume = async (): Promise<Keys> => {
    const request = { RoleArn, RoleSessionName: 'perennial' };
    const WebIdentityToken = account && (await context.serviceAccountToken(account.name, account.audiences));
    const { Credentials: got } = await (WebIdentityToken
      ? sts.send(new AssumeRoleWithWebIdentityCommand({ ...request, WebIdentityToken }))
      : sts.send(new AssumeRoleCommand(request)));
    if (!got?.AccessKeyId || !got.SecretAccessKey)
      throw new Fault('BadReply', 'The reply from AWS has no credentials.');
    const { AccessKeyId: accessKeyId, SessionToken: sessionToken, Expiration: expiration } = got;
    return { accessKeyId, secretAccessKey: context.conceal(got.SecretAccessKey), sessionToken, expiration };
  };
  return () =>
    assume().catch((error: unknown) =>
      Promise.reject(faultOf(error, keyField).amended(`Assuming ${RoleArn} failed: `)),
    );
}
