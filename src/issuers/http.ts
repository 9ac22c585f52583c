/** HTTP to servers that may hang, lie or flood. */
import type { IncomingHttpHeaders } from 'node:http';
import type { AgentOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import type * as z from 'zod';
import { day, second } from '../api/time.ts';
import { fromBase64 } from '../core/secret/current.ts';
import { withoutCure } from '../pki/cert-blocks.ts';
import { certsToPem, readCertFile, type Cert } from '../pki/cert.ts';
import { measured } from '../runtime/measures.ts';
import { describeFailure, describeTimeout, isUntrusted, serverOf, type Failure } from '../runtime/net/failures.ts';
import { BadProxy, proxyFor } from '../runtime/net/proxy.ts';
import { routeFor } from '../runtime/net/route-for.ts';
import type { Attempt, Route } from '../runtime/net/route.ts';
import { Fault } from './fault.ts';
import type { DriverContext } from './issuer.ts';

export interface Tls {
  /** PEM, or PEM in base64, and the field that it came from. */
  caBundle?: { field: string; text?: string };
  insecure?: boolean;
  serverName?: string;
  identity?: { cert: string; key: string };
}

export interface Call {
  method?: string;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  /** It must not arrive twice, so it is not sent again when a connection breaks. */
  once?: boolean;
}

export const largestReply = 4 * 2 ** 20;
const longestRetryAfter = 8 * day;

export class Reply {
  constructor(
    /** The server, and the proxy if that may have answered in its place. */
    readonly origin: string,
    readonly status: number,
    readonly headers: IncomingHttpHeaders,
    readonly body: Buffer,
    private readonly at: number,
  ) {}

  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  get retryAt(): number | undefined {
    const text = this.headers['retry-after'] ?? '';
    const date = text.endsWith('GMT') ? Date.parse(text) : NaN;
    const time = /^\d+$/.test(text) ? this.at + Number(text) * second : date;
    return Number.isNaN(time) ? undefined : Math.min(time, this.at + longestRetryAfter);
  }

  tryJson<T>(schema: z.ZodType<T>): T | undefined {
    try {
      return schema.parse(JSON.parse(this.body.toString()));
    } catch {
      return undefined;
    }
  }

  json<T>(schema: z.ZodType<T>): T {
    const value = this.tryJson(schema);
    if (value === undefined) throw this.garbled();
    return value;
  }

  /** Every certificate in a PEM text from this reply. */
  certs(pem: string): [Cert, ...Cert[]] {
    const { certs: found, fault } = readCertFile(pem);
    if (fault) throw new Fault('BadReply', `The reply from ${this.origin} ${withoutCure(fault)}`);
    const [first, ...rest] = found.filter((cert) => cert !== undefined);
    // Building a path is cubic in the length of a chain.
    if (!first || found.length > 32) throw this.garbled();
    return [first, ...rest];
  }

  garbled(): Fault {
    const what = `The reply from ${this.origin} (HTTP ${this.status}) is not what that kind of server sends`;
    return new Fault('BadReply', `${what}. Check the URL, and what stands in front of it.`);
  }

  /** For a reply that is not `ok`. `words` are the server's own, if they could be parsed. */
  refusal(words: string | undefined, code?: string): Fault {
    const refused = this.status >= 500 ? 'ServerUnreachable' : 'ServerRefused';
    const reason = this.status === 429 ? 'RateLimited' : refused;
    const message = `${this.origin} answered HTTP ${this.status}${words ? `: ${words}` : ''}`;
    return new Fault(reason, message, { code, retryAt: this.retryAt });
  }
}

function trustedRoots({ field, text }: NonNullable<Tls['caBundle']>): string | undefined {
  if (!text) return undefined;
  const { certs: roots, fault } = readCertFile(text.includes('-----') ? text : fromBase64(text));
  if (fault) throw new Fault('InvalidSpec', `${field} ${fault}`);
  const readable = roots.filter((root) => root !== undefined);
  if (readable.length > 0) return certsToPem(readable);
  throw new Fault('InvalidSpec', `${field} holds no certificate. Give it the server's root, as PEM in base64.`);
}

export class Http {
  readonly #options: AgentOptions;
  readonly #routes = new Map<string, Promise<Route>>();

  constructor(
    /** Names it in the metrics. */
    private readonly service: string,
    private readonly context: Pick<DriverContext, 'timeout' | 'signal' | 'now'>,
    private readonly tls: Tls = {},
  ) {
    const { caBundle, insecure, serverName: servername, identity } = tls;
    this.#options = {
      keepAlive: true,
      timeout: 30 * second,
      // A caBundle stands alone. Without one, Node's roots count, and those in NODE_EXTRA_CA_CERTS.
      secureContext: createSecureContext({ ca: caBundle && trustedRoots(caBundle), ...identity }),
      rejectUnauthorized: !insecure,
      ...(servername && { servername }),
    };
  }

  /** Gives the reply whatever its status. Redirects are not followed, since a credential would go with them. */
  async send(address: string, call: Call = {}): Promise<Reply> {
    const url = new URL(address);
    return measured(this.service, this.#send(await this.#routeTo(url), url, call));
  }

  #routeTo(url: URL): Promise<Route> {
    try {
      const proxy = proxyFor(url);
      const key = `${url.protocol} ${proxy?.address ?? ''}`;
      const route = this.#routes.get(key) ?? routeFor(url.protocol, this.#options, proxy);
      this.#routes.set(key, route);
      return route;
    } catch (error) {
      if (!(error instanceof BadProxy)) throw error;
      throw new Fault('ServerUnreachable', `Cannot reach ${url.origin}: ${error.message}`);
    }
  }

  #send(route: Route, url: URL, call: Call, again = false): Promise<Reply> {
    const { method = call.body === undefined ? 'GET' : 'POST', headers, body } = call;
    const { timeout, signal } = this.context;
    let timer: NodeJS.Timeout | undefined;
    return new Promise<Reply>((resolve, reject) => {
      const length = body === undefined ? {} : { 'Content-Length': Buffer.byteLength(body) };
      const attempt = route(url, { method, signal, headers: { 'User-Agent': 'perennial', ...headers, ...length } });
      const { request } = attempt;
      const origin = serverOf(attempt);
      let answered = false;
      const fail = (error: Failure): void => {
        // The server closed an idle connection just as we used it.
        const stale = error.code === 'ECONNRESET' && request.reusedSocket && !answered && !again && !call.once;
        answered = true;
        if (stale) resolve(this.#send(route, url, call, true));
        else reject(error instanceof Fault ? error : this.#faultOf(attempt, error));
        request.destroy();
      };
      timer = setTimeout(() => fail(new Fault('ServerUnreachable', describeTimeout(attempt, timeout))), timeout);
      request.on('error', fail).on('response', (response) => {
        answered = true;
        const chunks: Buffer[] = [];
        let size = 0;
        response.on('error', fail).on('data', (chunk: Buffer) => {
          if ((size += chunk.length) <= largestReply) chunks.push(chunk);
          else fail(new Fault('BadReply', `The reply from ${origin} is larger than the limit of 4 MiB.`));
        });
        response.on('end', () =>
          resolve(
            new Reply(origin, response.statusCode ?? 0, response.headers, Buffer.concat(chunks), this.context.now()),
          ),
        );
      });
      request.end(body);
    }).finally(() => clearTimeout(timer));
  }

  #faultOf(attempt: Attempt, failure: Failure): Fault {
    const message = describeFailure(attempt, failure, this.#trustCure(attempt));
    if (isUntrusted(failure)) return new Fault('ServerUntrusted', message);
    const garbled = attempt.hop === 'server' && failure.code?.startsWith('HPE_');
    return new Fault(garbled ? 'BadReply' : 'ServerUnreachable', message);
  }

  #trustCure({ proxy }: Attempt): string {
    const { field, text } = this.tls.caBundle ?? {};
    const extra = 'the file that NODE_EXTRA_CA_CERTS names';
    const cure = `Check the host name, and that its root is in ${field ?? extra}.`;
    if (!proxy) return cure;
    const place = text ? `${field ?? ''} too, since no other root counts beside that` : extra;
    return `${cure} If the proxy inspects TLS, put the proxy's root in ${place}.`;
  }
}
