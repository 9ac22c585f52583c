import { z } from 'zod';
import { duration, objectName } from './fields.ts';
import { choice } from './server-fields.ts';

/** HOST:PORT, with brackets around an IPv6 address. */
export const addressPattern = /^(?:\[([0-9A-Fa-f:.]+)\]|([-\w.]+)):([1-9][0-9]{0,4})$/;
export const addressCure =
  'is not an address. Write it as "HOST:PORT", as in "db.example:5432" or "[::1]:443", with no scheme.';

export function hostAndPort(address: string): { host: string; port: number } | undefined {
  const [, bracketed, host = bracketed, port] = addressPattern.exec(address) ?? [];
  return host && Number(port) <= 65535 ? { host, port: Number(port) } : undefined;
}

const probe = choice(
  z.strictObject({
    address: z
      .string()
      .max(260)
      .regex(addressPattern, { error: addressCure, abort: true })
      .refine(hostAndPort, { error: 'has a port over 65535. Correct it.' })
      .describe('HOST:PORT. On a cluster, it needs "run --probe-addresses".')
      .optional(),
    service: z
      .strictObject({
        name: objectName.describe('A Service in this namespace.'),
        port: z.int().min(1).max(65535).describe('Its port, as a number.'),
      })
      .describe('Each ready Pod behind this Service.')
      .optional(),
    serverName: z
      .string()
      .max(253)
      .regex(/^[-A-Za-z0-9_.]+$/, { error: 'is not a host name. Write one name, with no port or wildcard.' })
      .describe('The name to ask for (SNI). Default: the first DNS name.')
      .optional(),
    starttls: z.enum(['postgres']).describe('The protocol to speak before TLS.').optional(),
    interval: duration('How often to connect. Default: 1m.', 1).optional(),
    grace: duration(
      'How long a server may lack the current certificate. Default: 10m, or half of the time from renewal to expiry if that is less.',
    ).optional(),
  }),
  'exactly one',
  ['address', 'service'],
  'A server that should send this certificate.',
);
export type Probe = z.infer<typeof probe>;

export const probeList = z
  .array(probe)
  .max(10)
  .describe('Perennial connects to these by TLS, and the condition Served says whether they send the certificate.');
