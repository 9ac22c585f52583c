/** Admission for cert-manager's kinds. Every replica serves it, whether or not it leads. */
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { second } from '../../api/time.ts';
import { messageOf } from '../../runtime/log.ts';
import { StoreError } from '../../runtime/store.ts';
import type { WatchContext } from '../../runtime/watcher.ts';
import { check, mutate, type Asking, type Judges } from './review.ts';
import { Serving } from './serving.ts';

export interface WebhookOptions extends Judges {
  address: { host?: string; port: number };
  /** Where its Secret is. */
  home: string;

  signal: AbortSignal;
}

/** An object is at most 3 MiB, and comes with the one that it replaces. */
const mostBytes = 8 * 2 ** 20;

/** Resolves once it listens, with a way to ask whether it has a certificate. */
export async function serveAdmission(
  context: WatchContext,
  { address, home, signal, ...judges }: WebhookOptions,
): Promise<() => boolean> {
  const answer = async (request: IncomingMessage): Promise<[number, unknown]> => {
    const path = request.url?.split('?')[0];
    if (path !== '/mutate' && path !== '/validate') return [404, 'Try /mutate or /validate.'];
    if (!(Number(request.headers['content-length']) <= mostBytes))
      return [413, 'Send a Content-Length of up to 8 MiB.'];
    const {
      apiVersion,
      kind,
      request: asking,
    } = (await json(request)) as { apiVersion: string; kind: string; request: Asking };
    const response = path === '/mutate' ? mutate(asking) : await check(asking, judges);
    return [200, { apiVersion, kind, response: { uid: asking.uid, ...response } }];
  };
  const server = createServer({ requestTimeout: 30 * second }, (request, response) => {
    void answer(request)
      .catch((error: unknown): [number, unknown] =>
        error instanceof StoreError ? [503, error.message] : [400, 'That is no AdmissionReview.'],
      )
      .then(([status, body]) =>
        response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(body)),
      );
  });
  // The API server keeps its connections, and a request on one that is just being closed would fail.
  server.keepAliveTimeout = 0;
  await once(server.listen(address), 'listening').catch((error: unknown) => {
    throw new Error(`Cannot listen on --webhook-address: ${messageOf(error)}. Choose another.`);
  });
  server.unref();
  const serving = new Serving(context, home, (files) => server.setSecureContext(files));
  void serving.keep(signal);
  context.log.info(`Serving admission on port ${address.port}.`);
  return () => serving.isReady;
}
