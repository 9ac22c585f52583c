/** A Route 53 client: its credentials, its pace, and its errors in our words. */
import { setTimeout as delay } from 'node:timers/promises';
import { Route53Client } from '@aws-sdk/client-route-53';
import type { Dns01 } from '../../../api/acme.ts';
import { minute, second } from '../../../api/time.ts';
import { doubling } from '../../../runtime/clock.ts';
import { assumed, clientOptions, faultOf, type Keys } from '../../aws.ts';
import { demandAmbient } from '../../credentials.ts';
import { Fault } from '../../fault.ts';
import type { DriverContext } from '../../issuer.ts';

export type Route53Config = NonNullable<Dns01['route53']>;

const keyField = 'route53.secretAccessKeySecretRef';
/** Route 53 allows an account five requests a second. */
const pace = 220;
/** Throttling that comes this long after a pause starts the backoff anew. */
const calmAfter = 20 * second;
const throttled = ['Throttling', 'ThrottlingException', 'PriorRequestNotComplete'];

/** Nothing stands for the SDK's own search: the environment, the Pod's identity, the node's role. */
function ownKeys(config: Route53Config, context: DriverContext): (() => Promise<Keys>) | undefined {
  const { accessKeyID: id, accessKeyIDSecretRef: idRef, secretAccessKeySecretRef: secretRef } = config;
  const missing = (message: string): Fault => new Fault('CredentialMissing', message);
  if (!id && !idRef && !secretRef) {
    demandAmbient(context, 'route53 has no access key');
    return undefined;
  }
  if (!secretRef || !(id ?? idRef))
    throw missing('route53 needs both secretAccessKeySecretRef and the id of that key. Add the other.');
  return async () => ({
    accessKeyId: idRef ? await context.credential('route53.accessKeyIDSecretRef', idRef) : (id ?? ''),
    secretAccessKey: await context.credential(keyField, secretRef),
  });
}

function clientOf(config: Route53Config, context: DriverContext): Route53Client {
  const { role: arn, auth } = config;
  const options = clientOptions(context, config.region);
  if (auth && !arn) throw new Fault('CredentialMissing', 'route53.auth needs route53.role. Add it.');
  const credentials = auth ? undefined : ownKeys(config, context);
  if (!arn) return new Route53Client({ ...options, credentials });
  const { name, audiences = ['sts.amazonaws.com'] } = auth?.kubernetes.serviceAccountRef ?? {};
  const account = name ? { name, audiences } : undefined;
  return new Route53Client({
    ...options,
    credentials: assumed(context, options, { arn, account, credentials, keyField }),
  });
}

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
      const fault = faultOf(error, keyField);
      if (!throttled.includes(fault.outlook.code ?? '')) throw fault;
      if (context.now() > (this.#limited?.outlook.retryAt ?? 0) + calmAfter) this.#throttles = 0;
      const retryAt = context.now() + doubling(++this.#throttles, second, minute);
      throw (this.#limited = new Fault('OrderPending', fault.message, { retryAt }));
    }
  }
}
