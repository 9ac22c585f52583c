/**
 * What a Certificate has under way with a server. It lives in a Secret of its own, with the key that it is for, so the
 * good certificate is untouched until the new one is whole. This is a stored format: a field may be added, but none may
 * change its meaning.
 */
import * as z from 'zod';
import { annotations, managedLabel, orderSecretType } from '../../api/annotations.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { hour, iso } from '../../api/time.ts';
import type { Input } from '../../core/certificate/input.ts';
import { shortHash, summariseDesired } from '../../core/request/summary.ts';
import { fileText, type Secret } from '../../core/secret/current.ts';
import { readJson, stableJson } from '../../core/secret/record.ts';
import { base64 } from '../../core/secret/render.ts';
import type { PrivateKey } from '../../pki/private-key.ts';
import type { Ref } from '../../runtime/store.ts';

const placed = {
  /** `Issuer/NAME` or `ClusterIssuer/NAME`, and a hash of its spec. */
  issuer: z.string(),
  issuerSpec: z.string(),
  /** The driver's own. */
  state: z.string(),
};

const book = z.object({
  current: z.object({ ...placed, request: z.string() }).optional(),
  /** Orders that are over, until what they left outside has been taken away. */
  ended: z.array(z.object({ ...placed, at: z.number() })).optional(),
  /** The server asked not to be sent this request before `until`. */
  limit: z.object({ request: z.string(), until: z.number(), message: z.string() }).optional(),
});
export type OrderBook = z.infer<typeof book>;
export type Ended = NonNullable<OrderBook['ended']>[number];

const orderFile = 'order.json';

export const orderSecretOf = ({ namespace, name }: Ref): Ref => ({
  namespace,
  name: `${name.length > 200 ? shortHash(name).toLowerCase().replace(/[-_]/g, 'x') : name.replace('@', '.')}.perennial-order`,
});

export const readOrderBook = (secret: Secret): OrderBook => readJson(book, fileText(secret, orderFile)) ?? {};

export function renderOrderBook(
  certificate: Ref,
  secret: Secret | undefined,
  orders: OrderBook,
  key?: PrivateKey,
): Secret {
  return {
    ...secret,
    type: orderSecretType,
    // Nothing owns it, since it has to outlive a deleted Certificate until the challenge records are gone.
    metadata: {
      ...secret?.metadata,
      ...orderSecretOf(certificate),
      labels: { ...secret?.metadata.labels, [managedLabel]: 'true' },
      annotations: { ...secret?.metadata.annotations, [annotations.order]: certificate.name },
    },
    data: {
      [orderFile]: base64(stableJson(orders)),
      'tls.key': orders.current && (key ? base64(key.pem) : secret?.data?.['tls.key']),
    },
  };
}

/** An order is of use for as long as this stays the same. */
export const requestOf = ({ desired, current }: Input, issuerSpec: string): string =>
  shortHash([
    summariseDesired(desired),
    desired.issuer,
    issuerSpec,
    current.leaf?.fingerprint,
    desired.metadata.labels,
  ]);

export const ending = ({ current, ...orders }: OrderBook, at: number): OrderBook =>
  current
    ? {
        ...orders,
        ended: [
          ...(orders.ended ?? []),
          { issuer: current.issuer, issuerSpec: current.issuerSpec, state: current.state, at },
        ],
      }
    : orders;

/** A CA counts by names, so neither a request to renew nor another edit gets around its limit. */
const limitedRequest = ({ desired, issuer }: Input): string =>
  shortHash([
    desired.names.map(({ value }) => value).sort(),
    desired.issuer,
    issuer.kind === 'public' && issuer.origin,
  ]);

export function limitOf(input: Input, retryAt: number, message: string): OrderBook['limit'] {
  const { current, now } = input;
  // A server's word never outranks expiry: a wait that would pass it is broken by a try, though none within the hour.
  const left = (current.leaf?.notAfter ?? now) - now;
  const until = left > 0 && retryAt >= now + left ? Math.min(retryAt, now + Math.max(left / 2, hour)) : retryAt;
  return { request: limitedRequest(input), until: Math.ceil(until / 1000) * 1000, message };
}

export function limitHold(input: Input, { limit }: OrderBook): Diagnostic | undefined {
  if (!limit || input.now >= limit.until || limit.request !== limitedRequest(input)) return undefined;
  const message = `${limit.message} It asked for a pause, so the next try is at ${iso(limit.until)}.`;
  return { reason: 'RateLimited', warning: true, until: limit.until, message };
}
