/**
 * What a Certificate or a request has under way with a server. It lives in a Secret of its own, with the key that it is for, so the
 * good certificate is untouched until the new one is whole. This is a stored format: a field may be added, but none may
 * change its meaning.
 */
import * as z from 'zod';
import { annotations, managedLabel, orderSecretType } from '../api/annotations.ts';
import { group, kinds } from '../api/kinds.ts';
import { warning, type Diagnostic } from '../api/reasons.ts';
import { hour, iso } from '../api/time.ts';
import type { Input } from '../core/certificate/input.ts';
import { requestKinds } from '../core/references.ts';
import { shortHash, summariseDesired } from '../core/request/summary.ts';
import { fileText, readCurrent, type Secret } from '../core/secret/current.ts';
import type { HeldKey } from '../core/secret/key-ref.ts';
import { readJson, stableJson } from '../core/secret/record.ts';
import { base64, keyData } from '../core/secret/render.ts';
import { dottedName, readStoredRef, storedName } from '../core/stored-refs.ts';
import { objectRef, type ObjectRef } from '../runtime/refs.ts';
import type { Ref, Resource } from '../runtime/store.ts';

const placed = {
  /** A stored reference, and a hash of its spec. */
  issuer: z.string(),
  issuerSpec: z.string(),
  /** The driver's own. Empty while the order waits for an approver. */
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

export interface OrderPlace {
  name: string;
  secret?: Secret;
}

const orderFile = 'order.json';

export const specHash = (issuer: Resource | undefined): string => shortHash(issuer?.spec ?? null);

const isRequest = (ref: ObjectRef): boolean => ref.kind !== kinds.Certificate.kind;
const holderName = (ref: ObjectRef): string => (isRequest(ref) ? `${ref.kind}/${ref.name}` : storedName(ref));

/** Whose order a Secret holds, if it holds one. A request that is in no namespace has that of the Secret here. */
export function orderedBy(secret: Secret | undefined): ObjectRef[] {
  const holder = secret?.metadata.annotations?.[annotations.order];
  if (!holder) return [];
  const { namespace } = secret.metadata;
  const kind = requestKinds.find((one) => holder.startsWith(`${one.kind}/`));
  const request = kind && objectRef(kind, { namespace, name: holder.slice(kind.kind.length + 1) });
  return [request ?? readStoredRef(`${kinds.Certificate.kind}/${holder}`, namespace)];
}

/**
 * Where a Certificate's order is, or would go. The plain name of cert-manager's `web` is also that of our
 * `web.cert-manager.io`, so each Certificate has a second place that is its alone, and no order is taken for another's.
 */
export async function findOrder(
  certificate: ObjectRef,
  read: (ref: Ref) => Promise<Secret | undefined>,
): Promise<OrderPlace> {
  const stored = holderName(certificate);
  const hash = shortHash(stored).toLowerCase().replace(/[-_]/g, 'x');
  const long = stored.length > 200 || isRequest(certificate);
  const [plain, own] = [long ? hash : dottedName(certificate), `${long ? hash : certificate.name}.${hash}`];
  const free = [];
  for (const stem of certificate.group === group ? [plain, own] : [own, plain]) {
    const name = `${stem}.perennial-order`;
    const secret = await read({ namespace: certificate.namespace, name });
    const holder = secret?.metadata.annotations?.[annotations.order] ?? stored;
    if (holder === stored && secret?.type === orderSecretType) return { name, secret };
    if (holder === stored) free.push({ name, secret });
  }
  return free[0] ?? { name: `${own}.perennial-order` };
}

export const readOrderBook = (secret: Secret): OrderBook => readJson(book, fileText(secret, orderFile)) ?? {};

export function renderOrderBook(
  certificate: ObjectRef,
  { name, secret }: OrderPlace,
  orders: OrderBook,
  key?: HeldKey,
): Secret {
  return {
    ...secret,
    type: orderSecretType,
    // Nothing owns it, since it has to outlive a deleted Certificate until the challenge records are gone.
    metadata: {
      ...secret?.metadata,
      namespace: certificate.namespace,
      name,
      labels: { ...secret?.metadata.labels, [managedLabel]: 'true' },
      annotations: { ...secret?.metadata.annotations, [annotations.order]: holderName(certificate) },
    },
    data: {
      [orderFile]: base64(stableJson(orders)),
      ...keyData(orders.current && (key ?? readCurrent(secret).key)),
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

export function ending({ current, ...orders }: OrderBook, at: number): OrderBook {
  if (!current?.state) return orders;
  const { issuer, issuerSpec, state } = current;
  return { ...orders, ended: [...(orders.ended ?? []), { issuer, issuerSpec, state, at }] };
}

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

export function rateLimit(input: Input, { limit }: OrderBook): Diagnostic | undefined {
  if (!limit || input.now >= limit.until || limit.request !== limitedRequest(input)) return undefined;
  const message = `${limit.message} It asked for a pause, so the next try is at ${iso(limit.until)}.`;
  return warning('RateLimited', message, limit.until);
}
