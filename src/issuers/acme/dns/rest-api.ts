/** A DNS service's JSON API: its errors in our words, and one pause for all orders when it throttles. */
import type * as z from 'zod';
import { day, minute, second } from '../../../api/time.ts';
import { Fault } from '../../fault.ts';
import { Http, type Reply } from '../../http.ts';
import type { DriverContext } from '../../issuer.ts';

export interface Problem {
  words: string;
  /** Default: the HTTP status. */
  code?: string;
  /** For a service that says so otherwise than by HTTP 429. */
  throttled?: boolean;
  retryAt?: number;
}

export interface Service {
  /** Names it in the metrics. */
  name: string;
  base: string;
  /** The headers that say who asks. */
  login?(): Promise<Record<string, string>>;
  /** What to do about HTTP 401 and 403. */
  cure(): Promise<string> | string;
  problem(reply: Reply): Problem | undefined;
  /** How long to pause when it throttles and does not say. */
  lockout?: number;
}

interface Request {
  body?: object;
  headers?: Record<string, string>;
}

export const bearer = (token: string): Record<string, string> => ({ Authorization: `Bearer ${token}` });

/** A template for a path, whose parts come from a spec or a reply. */
export const path = (texts: TemplateStringsArray, ...parts: (string | number)[]): string =>
  String.raw(texts, ...parts.map(encodeURIComponent));

export const hasCode = (error: unknown, ...codes: string[]): error is Fault =>
  error instanceof Fault && codes.includes(error.outlook.code ?? '');

/** For a `catch`, where these codes are no failure. */
export const unless =
  (...codes: string[]) =>
  (error: unknown): undefined => {
    if (!hasCode(error, ...codes)) throw error;
  };

/** For a `catch`, where HTTP 404 means that the spec names something that is not there. */
export const ifNotFound =
  (cure: string) =>
  (error: unknown): never => {
    throw hasCode(error, '404') ? new Fault(error.reason, `${error.message} ${cure}`) : error;
  };

export class RestApi {
  readonly #http: Http;
  #limited: Fault | undefined;

  constructor(
    private readonly service: Service,
    private readonly context: DriverContext,
  ) {
    this.#http = new Http(service.name, context);
  }

  async call<T>(schema: z.ZodType<T>, method: string, at: string, request?: Request): Promise<T> {
    return (await this.send(method, at, request)).json(schema);
  }

  async send(method: string, at: string, { body, headers }: Request = {}): Promise<Reply> {
    const { service, context } = this;
    if (this.#limited && context.now() < (this.#limited.outlook.retryAt ?? 0)) throw this.#limited;
    const reply = await this.#http.send(`${service.base.replace(/\/$/, '')}/${at}`, {
      method,
      headers: { ...(await service.login?.()), ...headers, 'Content-Type': 'application/json' },
      body: body && JSON.stringify(body),
    });
    const problem = service.problem(reply);
    if (reply.ok && !problem) return reply;
    const fault = reply.refusal(problem?.words, problem?.code ?? String(reply.status));
    if (reply.status === 429 || problem?.throttled) throw (this.#limited = this.#pause(fault, problem));
    if (reply.status !== 401 && reply.status !== 403) throw fault;
    throw new Fault(fault.reason, `${fault.message} ${await service.cure()}`, fault.outlook);
  }

  /** A short pause is something to wait for, and no failure. */
  #pause({ message, outlook }: Fault, problem: Problem | undefined): Fault {
    const now = this.context.now();
    const asked = outlook.retryAt ?? problem?.retryAt ?? now + (this.service.lockout ?? 30 * second);
    const retryAt = Math.min(Math.max(asked, now + second), now + day);
    return new Fault(retryAt > now + minute ? 'RateLimited' : 'OrderPending', message, { retryAt });
  }
}
