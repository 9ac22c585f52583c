/** A Route 53 client: its credentials, its pace, and its errors in our words. */
import { Readable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { Route53Client, type Route53ClientConfig } from '@aws-sdk/client-route-53';
import { AssumeRoleCommand, AssumeRoleWithWebIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import type { Dns01 } from '../../../api/acme.ts';
import { minute, second } from '../../../api/time.ts';
import { doubling } from '../../../runtime/clock.ts';
import { Fault } from '../../fault.ts';
import { Http } from '../../http.ts';
import type { DriverContext } from '../../issuer.ts';

export type Route53Config = NonNullable<Dns01['route53']>;

interface Keys {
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

/** Route 53 allows an account five requests a second. */
const pace = 220;
/** Throttling that comes this long after a pause starts the backoff anew. */
const calmAfter = 20 * second;
const throttled = ['Throttling', 'ThrottlingException', 'PriorRequestNotComplete'];

/** In the place of the SDK's own, which limits neither the time nor the size of a reply. */
const handlerFor = (
  context: DriverContext,
  http = new Http('aws', context),
): Route53ClientConfig['requestHandler'] => ({
  async handle({ protocol, hostname, port, path, query, method, headers, body }: SdkRequest) {
    const token = headers['x-amz-security-token'];
    if (token) context.conceal(token);
    const search = new URLSearchParams(query).toString().replaceAll('+', '%20');
    const url = `${protocol}//${hostname}${port ? `:${port}` : ''}${path}${search && '?'}${search}`;
    const reply = await http.send(url, { method, headers, body });
    // Route 53 has a form of its own for this error, which the SDK does not read.
    const [, refusal] =
      /^(?:<\?xml[^>]*>)?\s*<InvalidChangeBatch\b[^]{0,200}?<Message>([^<]*)</.exec(reply.body.toString()) ?? [];
    if (refusal)
      throw new Fault('ServerRefused', `AWS answered InvalidChangeBatch: ${refusal}`, { code: 'InvalidChangeBatch' });
    return { response: { statusCode: reply.status, headers: reply.headers, body: Readable.from([reply.body]) } };
  },
});

function faultOf(error: unknown): Fault {
  if (error instanceof Fault) return error;
  const { name, message, $fault, $metadata } = error as Error & {
    $fault?: string;
    $metadata?: { httpStatusCode?: number };
  };
  if (name === 'CredentialsProviderError') {
    const cure = 'Give it some, or set route53.secretAccessKeySecretRef.';
    return new Fault('CredentialMissing', `The operator has no AWS credentials of its own. ${cure}`);
  }
  // The SDK's words for a reply that it cannot parse quote that reply.
  if (!$fault || name === 'Unknown')
    return new Fault('BadReply', `The reply from AWS (HTTP ${$metadata?.httpStatusCode ?? 'unknown'}) cannot be read.`);
  const [firstLine] = message.split('\n');
  return new Fault('ServerRefused', `AWS answered ${name}: ${firstLine ?? ''}`, { code: name });
}

/** Nothing stands for the SDK's own search: the environment, the Pod's identity, the node's role. */
function ownKeys(config: Route53Config, context: DriverContext): (() => Promise<Keys>) | undefined {
  const { accessKeyID: id, accessKeyIDSecretRef: idRef, secretAccessKeySecretRef: secretRef } = config;
  const missing = (message: string): Fault => new Fault('CredentialMissing', message);
  if (!id && !idRef && !secretRef) {
    const kind = context.issuer.namespace ? 'Issuer' : 'ClusterIssuer';
    if (context.ambientCredentials[kind]) return undefined;
    const flag = kind === 'Issuer' ? '--issuer-ambient-credentials' : '--cluster-issuer-ambient-credentials';
    throw missing(
      `route53 has no access key, and this ${kind} may not use the operator's. Give it one, or set ${flag}.`,
    );
  }
  if (!secretRef || !(id ?? idRef))
    throw missing('route53 needs both secretAccessKeySecretRef and the id of that key. Add the other.');
  return async () => ({
    accessKeyId: idRef ? await context.credential('route53.accessKeyIDSecretRef', idRef) : (id ?? ''),
    secretAccessKey: await context.credential('route53.secretAccessKeySecretRef', secretRef),
  });
}

function clientOf(config: Route53Config, context: DriverContext): Route53Client {
  const { role: RoleArn, auth } = config;
  const region = config.region || process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || 'us-east-1';
  // The SDK would sleep between tries, and hold a worker meanwhile.
  const common = { region, maxAttempts: 1, requestHandler: handlerFor(context) };
  if (auth && !RoleArn) throw new Fault('CredentialMissing', 'route53.auth needs route53.role. Add it.');
  const credentials = auth ? undefined : ownKeys(config, context);
  if (!RoleArn) return new Route53Client({ ...common, credentials });

  // With a token, no key is needed, and the SDK must not go looking for ours.
  const sts = new STSClient({ ...common, credentials: auth ? { accessKeyId: '', secretAccessKey: '' } : credentials });
  const assume = async (): Promise<Keys> => {
    const request = { RoleArn, RoleSessionName: 'perennial' };
    const { name, audiences = ['sts.amazonaws.com'] } = auth?.kubernetes.serviceAccountRef ?? {};
    const WebIdentityToken = name && (await context.serviceAccountToken(name, audiences));
    const { Credentials: got } = await (WebIdentityToken
      ? sts.send(new AssumeRoleWithWebIdentityCommand({ ...request, WebIdentityToken }))
      : sts.send(new AssumeRoleCommand(request)));
    if (!got?.AccessKeyId || !got.SecretAccessKey)
      throw new Fault('BadReply', 'The reply from AWS has no credentials.');
    const { AccessKeyId: accessKeyId, SessionToken: sessionToken, Expiration: expiration } = got;
    return { accessKeyId, secretAccessKey: context.conceal(got.SecretAccessKey), sessionToken, expiration };
  };
  const assumed = (): Promise<Keys> =>
    assume().catch((error: unknown) => Promise.reject(faultOf(error).amended(`Assuming ${RoleArn} failed: `)));
  return new Route53Client({ ...common, credentials: assumed });
}

// The SDK is pinned to a version that runs on Node 20, and its notice about later ones would break a log of JSON lines.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

export class Aws {
  #client: Route53Client | undefined;
  #nextStart = 0;
  #throttles = 0;
  #limited: Fault | undefined;

  constructor(
    private readonly config: Route53Config,
    private readonly context: DriverContext,
  ) {}

  /** Once Route 53 has throttled one call, every call fails at once until the backoff has passed. */
  async call<T>(send: (client: Route53Client) => Promise<T>): Promise<T> {
    const { context } = this;
    const client = (this.#client ??= clientOf(this.config, context));
    const now = performance.now();
    const start = Math.max(this.#nextStart, now);
    this.#nextStart = start + pace;
    await delay(start - now, undefined, { signal: context.signal });
    if (this.#limited && context.now() < (this.#limited.outlook.retryAt ?? 0)) throw this.#limited;
    try {
      return await send(client);
    } catch (error) {
      const fault = faultOf(error);
      if (!throttled.includes(fault.outlook.code ?? '')) throw fault;
      if (context.now() > (this.#limited?.outlook.retryAt ?? 0) + calmAfter) this.#throttles = 0;
      const retryAt = context.now() + doubling(++this.#throttles, second, minute);
      throw (this.#limited = new Fault('OrderPending', fault.message, { retryAt }));
    }
  }
}
