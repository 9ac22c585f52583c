import { once } from 'node:events';
import { createServer } from 'node:http';
import { isIP, type AddressInfo } from 'node:net';
import { networkInterfaces } from 'node:os';

export const challengePath = (token: string): string => `/.well-known/acme-challenge/${token}`;

/** Google's load balancer sends nothing to an endpoint that fails its health check, which asks for "/". */
const healthPaths = ['/', '/healthz'];

function ownAddress(): string {
  const addresses = Object.values(networkInterfaces())
    .flatMap((list) => list ?? [])
    .filter(({ internal, address }) => !internal && !/^(fe80:|169\.254\.)/.test(address));
  return (addresses.find(({ family }) => family === 'IPv4') ?? addresses[0])?.address ?? '127.0.0.1';
}

/** Answers HTTP-01 challenges for every issuer, and a load balancer's health checks. */
export class Responder {
  /** From a path to its key authorization. */
  readonly answers = new Map<string, string>();
  /** Where a cluster reaches it. */
  address = { host: '', port: 0 };

  readonly #server = createServer({ requestTimeout: 10_000 }, ({ url = '' }, response) => {
    const [path = ''] = url.split('?');
    const answer = healthPaths.includes(path) ? 'ok' : this.answers.get(path);
    response.writeHead(answer ? 200 : 404, { 'Content-Type': 'text/plain', 'Cache-Control': 'no-store' }).end(answer);
  });

  async listen({ host, port }: { host?: string; port: number }): Promise<this> {
    const listenOn = (where?: string): Promise<unknown> =>
      once(this.#server.listen({ host: where, port }), 'listening');
    await listenOn(host).catch((error: NodeJS.ErrnoException) => {
      // The name of a Service in front of the operator is no address of its own.
      if (isIP(host ?? '') || !['EADDRNOTAVAIL', 'ENOTFOUND', 'EAI_AGAIN'].includes(error.code ?? '')) throw error;
      return listenOn();
    });
    const anywhere = !host || host === '0.0.0.0' || host === '::';
    this.address = { host: anywhere ? ownAddress() : host, port: (this.#server.address() as AddressInfo).port };
    return this;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }
}
