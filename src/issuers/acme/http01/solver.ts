import { isIPv6 } from 'node:net';
import { second } from '../../../api/time.ts';
import { StoreError } from '../../../runtime/store.ts';
import { Fault } from '../../fault.ts';
import { Http } from '../../http.ts';
import type { DriverContext } from '../../issuer.ts';
import type { ActiveChallenge, ChallengeSolver, Waiting } from '../state.ts';
import { isFollowed } from './redirects.ts';
import { challengePath } from './responder.ts';
import { Routes } from './routes.ts';

/** Without the self-check, nothing tells when an ingress controller has taken up a route. */
const routeSettles = 5 * second;
const mostRedirects = 10;
/** A proxy may keep the 404 from before the route took effect. */
const uncached = { headers: { 'Cache-Control': 'no-cache' } };

const asFault = (error: unknown): never => {
  throw error instanceof StoreError ? new Fault('WriteFailed', error.message) : error;
};

export class Http01Solver implements ChallengeSolver {
  readonly #http: Http;
  readonly #routes: Routes | undefined;

  constructor(private readonly context: DriverContext) {
    const { store, responder } = context.http01 ?? {};
    // The CA checks no certificate when it follows a redirect, since the one that it will issue may be the first.
    this.#http = new Http(
      'http01',
      { ...context, timeout: Math.min(context.timeout, 10 * second) },
      { insecure: true },
    );
    this.#routes = store && responder && new Routes(store, responder);
  }

  async put(challenge: ActiveChallenge): Promise<void> {
    const { http01 } = this.context;
    if (!http01) throw new Fault('RequestRefused', 'Nothing answers it. Start the operator with --http01-address.');
    http01.responder.answers.set(challengePath(challenge.token), challenge.keyAuthorization);
    await this.#routes?.open(challenge).catch(asFault);
  }

  async check(challenge: ActiveChallenge, since: number): Promise<Waiting | undefined> {
    const { selfCheck, port = 80 } = this.context.http01 ?? {};
    const { name, token, solver } = challenge;
    if (!selfCheck) {
      const until = since + routeSettles;
      const routed = this.#routes && (solver.http01?.ingress ?? solver.http01?.gatewayHTTPRoute);
      const message = `Waiting for the http-01 route for ${name} to take effect.`;
      return routed && this.context.now() < until ? { message, until } : undefined;
    }
    const url = `http://${isIPv6(name) ? `[${name}]` : name}${port === 80 ? '' : `:${port}`}${challengePath(token)}`;
    const fault = await this.#fetch(url, challenge.keyAuthorization);
    const cure = 'If only the outside can reach it, start the operator with --http01-self-check=false.';
    return fault
      ? { message: `Waiting for the http-01 self-check of ${name}, which tried ${url}: ${fault} ${cure}` }
      : undefined;
  }

  async remove(challenge: ActiveChallenge, shared: boolean): Promise<void> {
    if (!shared) this.context.http01?.responder.answers.delete(challengePath(challenge.token));
    await this.#routes?.close(challenge).catch(asFault);
  }

  /** What went wrong. It never quotes a reply, since whoever owns the name chooses where this looks. */
  async #fetch(start: string, expected: string): Promise<string | undefined> {
    if (!URL.canParse(start)) return 'That is not a URL.';
    try {
      for (let url = start, hops = 0; hops <= mostRedirects; hops++) {
        const { origin, status, headers, body } = await this.#http.send(url, uncached);
        if (status === 200) return body.toString().trim() === expected ? undefined : 'Something else answered.';
        const { location } = headers;
        if (status < 300 || status > 399 || !location || !URL.canParse(location, url))
          return `The reply was HTTP ${status}, from ${origin}.`;
        const next = new URL(location, url);
        if (!isFollowed(next, new URL(start))) return 'It redirects to an address or a port that a CA does not follow.';
        url = next.href;
      }
      return 'It redirects without end.';
    } catch (error) {
      if (error instanceof Fault) return error.message;
      throw error;
    }
  }
}
