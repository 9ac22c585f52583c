import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Replace } from '../hosting/hosting.ts';
import type { Operator } from '../operator.ts';
import type { Measured } from '../reports/metrics.ts';
import { messageOf, type Log } from '../runtime/log.ts';
import type { Address } from './address.ts';

/** Serves /metrics, /healthz and /readyz. Without an address, nothing listens and nothing is loaded. */
export async function serveMetrics(
  address: Address | undefined,
  operator: Operator & Measured,
  ready: () => boolean,
  log: Log,
): Promise<Replace | undefined> {
  if (!address) return;
  const registry = (await import('../reports/metrics.ts')).metricsOf(operator);
  const answer = async (path: string | undefined): Promise<[number, string]> => {
    if (path === '/metrics') return [200, await registry.metrics()];
    if (path === '/readyz' && !ready()) return [503, 'The caches have not synced.\n'];
    const faults = path === '/healthz' ? operator.faults() : [];
    if (faults.length > 0) {
      log.error(`Not healthy: ${faults.slice(0, 5).join(' ')}`);
      return [503, `${faults.join('\n')}\n`];
    }
    return path === '/healthz' || path === '/readyz' ? [200, 'ok\n'] : [404, 'Try /metrics, /healthz or /readyz.\n'];
  };
  const server = createServer((request, response) => {
    answer(request.url?.split('?')[0]).then(
      ([status, body]) => response.writeHead(status, { 'Content-Type': registry.contentType }).end(body),
      () => response.writeHead(500).end(),
    );
  });
  await once(server.listen(address), 'listening').catch((error: unknown) => {
    throw new Error(`Cannot listen on --metrics-address: ${messageOf(error)}. Choose another.`);
  });
  log.info(`Serving metrics on port ${(server.address() as AddressInfo).port}.`);
  return (next) => void Object.assign(operator, next);
}
