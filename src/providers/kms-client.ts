/** A client of AWS KMS: its credentials, and its errors in our words. */
import type { IncomingHttpHeaders } from 'node:http';
import { KMSClient } from '@aws-sdk/client-kms';
import type { KmsConfig } from '../api/key-provider.ts';
import { credentialsFor, isAmbient } from '../issuers/aws-credentials.ts';
import { clientOptions, faultOf } from '../issuers/aws.ts';
import { Fault } from '../issuers/fault.ts';
import { Reply } from '../issuers/http.ts';
import { keyFault, throttled, type ProviderContext } from './provider.ts';

const at = 'spec.awsKms';

const tooFast = /^(Throttling|TooManyRequests|RequestLimitExceeded)/;
const expired = /^ExpiredToken/;
const badLogin = /^(ExpiredToken|UnrecognizedClient|InvalidClientTokenId|InvalidSignature|IncompleteSignature)/;
/** With the cure, if AWS's own words lack it. STS calls a denial AccessDenied, so that is not among these. */
const keyTroubles: Partial<Record<string, string>> = {
  AccessDeniedException: `Check the IAM policy of the login in ${at}, and the key's own policy.`,
  NotFoundException: `Check ${at}.region, and the account.`,
  DisabledException: 'Enable the key.',
  KMSInvalidStateException: 'If its deletion is pending, cancel that and enable it.',
  InvalidKeyUsageException: '',
  KeyUnavailableException: '',
  LimitExceededException: 'Have that quota raised.',
};

function kmsFault(error: unknown, now: number): Fault {
  const fault = faultOf(error, `${at}.secretAccessKeySecretRef`);
  const { code = '' } = fault.outlook;
  const { statusCode: status = 0, headers = {} } =
    (error as { $response?: { statusCode?: number; headers?: IncomingHttpHeaders } }).$response ?? {};
  const reply = new Reply('AWS', status, headers, Buffer.alloc(0), now);
  const { message } = code || status < 429 ? fault : reply.refusal(undefined);
  if (status === 429 || tooFast.test(code))
    return new Fault('RateLimited', message, { code: throttled, retryAt: reply.retryAt });
  const cure = keyTroubles[code];
  if (cure !== undefined) {
    const reason = code === 'AccessDeniedException' ? 'CredentialRefused' : 'ServerRefused';
    return new Fault(reason, `${message} ${cure}`.trim(), { code: keyFault });
  }
  if (badLogin.test(code)) return new Fault('CredentialRefused', `${message} Check the login in ${at}.`);
  return status >= 500 ? new Fault('ServerUnreachable', message, { retryAt: reply.retryAt }) : fault;
}

const nameOf = (error: unknown): string => (error instanceof Error ? error.name : '');

export class Kms {
  #client: KMSClient;
  readonly region: string;

  constructor(
    private readonly config: KmsConfig,
    private readonly context: ProviderContext,
  ) {
    // Whoever receives a signed request can pass it on to AWS.
    if (config.endpoint && isAmbient(config) && !context.privileged) {
      const rule = `The operator's own credentials go to ${at}.endpoint only from --cluster-resource-namespace`;
      throw new Fault('CredentialMissing', `${rule}. Give ${at} an access key or auth, or remove endpoint.`);
    }
    this.region = clientOptions(context, config.region).region;
    this.#client = this.#open();
  }

  #open(): KMSClient {
    const { config, context } = this;
    const options = clientOptions(context, config.region);
    const credentials = credentialsFor(at, config, context, options);
    return new KMSClient({ ...options, credentials, endpoint: config.endpoint });
  }

  /** Gives nothing for an error of one of the `expected` names. */
  async attempt<T>(send: (client: KMSClient) => Promise<T>, expected: string[]): Promise<T | undefined> {
    return this.call((client) =>
      send(client).catch((error: unknown) => {
        if (!expected.includes(nameOf(error))) throw error;
        return undefined;
      }),
    );
  }

  /** A client keeps its credentials until their time is up. If they end early, a new one logs in once more. */
  async call<T>(send: (client: KMSClient) => Promise<T>): Promise<T> {
    const client = this.#client;
    try {
      return await send(client).catch((error: unknown) => {
        if (!expired.test(nameOf(error))) throw error;
        if (this.#client === client) this.#client = this.#open();
        return send(this.#client);
      });
    } catch (error) {
      throw kmsFault(error, this.context.now());
    }
  }
}
