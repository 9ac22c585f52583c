/** Holds a cloud's login library to our limits of time and size, and puts its failures in our words. */
import * as z from 'zod';
import { minute, second } from '../../../api/time.ts';
import { Fault } from '../../fault.ts';
import { Http, type Call, type Reply } from '../../http.ts';
import type { DriverContext } from '../../issuer.ts';
import { longestTimer } from '../../settings.ts';
import { Memo } from './memo.ts';
import { bearer } from './rest-api.ts';

export type Send = (url: string, call: Call) => Promise<Reply>;

export interface Identity {
  /** The library keeps a token until shortly before its end. */
  token(): Promise<string | null | undefined>;
  /** What to do if it gets none. */
  cure: string;
}

const oauthError = z.object({ error: z.string(), error_description: z.string().optional() });

/** A library's own words may quote a file of credentials, or a reply that it could not parse. So only its code is shown. */
function codeOf(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  const { errorCode, code, status } = error as Error & Record<string, string | number | undefined>;
  return /^\w{1,40}$/.exec(String(errorCode ?? code ?? status ?? ''))?.[0] ?? codeOf(error.cause);
}

export class CloudLogin {
  readonly #http: Http;
  readonly #tokens: Memo<string>;
  #identity: Identity | undefined;
  /** The libraries wrap what their transport throws, so it is kept here. */
  #failure: Fault | undefined;

  constructor(
    private readonly cloud: 'Google' | 'Azure',
    private readonly context: DriverContext,
    private readonly identify: (send: Send) => Promise<Identity>,
  ) {
    this.#http = new Http(`${cloud.toLowerCase()}-login`, context);
    this.#tokens = new Memo(context, minute);
  }

  async headers(): Promise<Record<string, string>> {
    return bearer(this.context.conceal(await this.#tokens.get('', () => this.#logIn())));
  }

  async #logIn(): Promise<string> {
    const identity = (this.#identity ??= await this.identify((url, call) => this.#send(url, call)));
    const { timeout } = this.context;
    let timer: NodeJS.Timeout | undefined;
    // A request's own limit comes first, since that knows which hop was slow.
    const patience = Math.min(timeout + second, longestTimer);
    const late = new Promise<undefined>((resolve) => {
      timer = setTimeout(() => {
        this.#failure ??= new Fault('ServerUnreachable', `It did not answer within ${timeout / second} s.`);
        resolve(undefined);
      }, patience).unref();
    });
    this.#failure = undefined;
    let code: string | undefined;
    const token = await Promise.race([identity.token().catch((error: unknown) => void (code = codeOf(error))), late]);
    clearTimeout(timer);
    if (token && /^[!-~]+$/.test(token)) return token;
    // A library remembers that it found nothing.
    this.#identity = undefined;
    throw this.#faultFor(identity, code).amended(`Logging in to ${this.cloud} failed: `);
  }

  #faultFor({ cure }: Identity, code: string | undefined): Fault {
    const fault = this.#failure;
    if (!fault) return new Fault('CredentialMissing', `No token was given${code ? ` (${code})` : ''}. ${cure}`);
    return fault.reason === 'ServerRefused' ? new Fault('CredentialRefused', `${fault.message} ${cure}`) : fault;
  }

  async #send(url: string, call: Call): Promise<Reply> {
    for (const [name, value] of new URLSearchParams(String(call.body ?? '')))
      if (/(assertion|_token|_secret)$/.test(name)) this.context.conceal(value);
    try {
      const reply = await this.#http.send(url, call);
      if (reply.ok && call.method === 'POST' && !reply.tryJson(z.object({}))) throw reply.garbled();
      if (reply.ok) return reply;
      const { error, error_description: words = '' } = reply.tryJson(oauthError) ?? {};
      throw reply.refusal(error && `${error}: ${words.split(/[\r\n]| Trace ID/)[0] ?? ''}`);
    } catch (error) {
      if (error instanceof Fault) this.#failure = error;
      throw error;
    }
  }
}
