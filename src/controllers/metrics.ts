import { Gauge, Registry } from 'prom-client';
import { isReady } from '../lifecycle/conditions.ts';
import type { Cache } from '../runtime/cache.ts';
import type { Resource } from '../runtime/store.ts';
import type { Objects } from './objects.ts';

type Reading = (object: Resource) => number;

const timeIn =
  (field: 'notAfter' | 'renewalTime'): Reading =>
  ({ status }) =>
    Date.parse((status as Partial<Record<string, string>> | undefined)?.[field] ?? '') / 1000;

const ready: Reading = (object) => Number(isReady(object));

/** Every series is read from the caches at each scrape, so it goes when its object does. */
export function metricsOf({ certificates, issuers, clusterIssuers }: Objects): Registry {
  const registry = new Registry();
  const gauge = (name: string, help: string, caches: Cache<Resource>[], read: Reading): Gauge =>
    new Gauge({
      name: `perennial_${name}`,
      help,
      labelNames: ['namespace', 'name'],
      registers: [registry],
      collect() {
        this.reset();
        for (const object of caches.flatMap((cache) => [...cache.values()])) {
          const value = read(object);
          if (!Number.isNaN(value))
            this.set({ namespace: object.metadata.namespace ?? '', name: object.metadata.name }, value);
        }
      },
    });
  gauge('certificate_ready', '1 if the Certificate is Ready.', [certificates], ready);
  gauge(
    'certificate_expiration_timestamp_seconds',
    'When the certificate expires.',
    [certificates],
    timeIn('notAfter'),
  );
  gauge(
    'certificate_renewal_timestamp_seconds',
    'When the certificate is renewed.',
    [certificates],
    timeIn('renewalTime'),
  );
  gauge(
    'issuer_ready',
    '1 if the issuer can sign. A ClusterIssuer has no namespace.',
    [issuers, clusterIssuers],
    ready,
  );
  gauge(
    'issuer_expiration_timestamp_seconds',
    "When the issuer's CA, or one above it, expires.",
    [issuers, clusterIssuers],
    timeIn('notAfter'),
  );
  return registry;
}
