/** A Route 53 client: its credentials, its pace, and its errors in our words. */
import { setTimeout as delay } from 'node:timers/promises';
import { Route53Client } from '@aws-sdk/client-route-53';
import type { Dns01 } from '../../../api/acme.ts';
import { minute, second } from '../../../api/time.ts';
import { doubling } from '../../../runtime/clock.ts';
import { credentialsFor } from '../../aws-credentials.ts';
import { clientOptions, faultOf } from '../../aws.ts';
import { Fault } from '../../fault.ts';
import type { DriverContext } from '../../issuer.ts';

export type Route53Config = NonNullable<Dns01['route53']>;

const keyField = 'route53.secretAccessKeySecretRef';
/** Route 53 allows an account five requests a second. */
const pace = 220;
/** Throttling that comes this long after a pause starts the backoff anew. */
const calmAfter = 20 * second;
const throttled = ['Throttling', 'ThrottlingException', 'PriorRequestNotComplete'];

function clientOf(config: Route53Config, context: DriverContext): Route53Client {
  const options = clientOptions(context, config.region);
  return new Route53Client({ ...options, credentials: credentialsFor('route53', config, context, options) });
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
