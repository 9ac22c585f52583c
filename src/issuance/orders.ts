/** Stores what each Certificate or request has under way with a server, and sees that an order leaves nothing behind. */
import { orderSecretType } from '../api/annotations.ts';
import { warning, type Diagnostic } from '../api/reasons.ts';
import { day, minute, second } from '../api/time.ts';
import { kindOf } from '../core/references.ts';
import { readCurrent } from '../core/secret/current.ts';
import { readStoredRef } from '../core/stored-refs.ts';
import { Fault } from '../issuers/fault.ts';
import type { Signer } from '../issuers/issuer.ts';
import { doubling } from '../runtime/clock.ts';
import { diff } from '../runtime/merge-patch.ts';
import { refId, RefMap, typed, type ObjectRef } from '../runtime/refs.ts';
import { keyOf, unlessGone } from '../runtime/store.ts';

import type { HeldKey } from '../core/secret/key-ref.ts';
import { OpenIssuers, type IssuingContext } from './open-issuers.ts';
import type { Ended, OrderBook, OrderPlace } from './order-book.ts';
import { ending, findOrder, orderedBy, readOrderBook, renderOrderBook, specHash } from './order-book.ts';

export interface Orders extends OrderPlace {
  book: OrderBook;
  /** The key of the current order. */
  key?: HeldKey;
  /** What the current order last said that it waits for. */
  waiting?: Diagnostic;
}

interface Known {
  /** A namespace that is deleted takes the Secret with it, and the challenge records must still go. */
  book: OrderBook;
  waiting?: Diagnostic;
  /** The signer that last worked on an order, with the credentials that it had then. */
  signer?: Signer;
  failures: number;
  tidyAt: number;
}

const isEmpty = ({ current, ended = [], limit }: OrderBook): boolean => !current && ended.length === 0 && !limit;

export class OrderKeeper {
  readonly #known = new RefMap<Known>();
  readonly #secretsOf: (certificateId: string) => ReadonlySet<string>;

  constructor(private readonly context: IssuingContext & { issuers: OpenIssuers }) {
    this.#secretsOf = context.cluster.secrets.index((secret) => orderedBy(secret).map(refId));
  }

  /** Cheap enough to ask of every Certificate. */
  has(ref: ObjectRef): boolean {
    return this.#known.get(ref) !== undefined || this.#secretsOf(refId(ref)).size > 0;
  }

  async read(ref: ObjectRef): Promise<Orders> {
    const { name, secret } = await findOrder(ref, (place) => this.context.cluster.secrets.read(keyOf(place)));
    const known = this.#known.get(ref);
    if (secret?.type !== orderSecretType)
      return { name, secret, book: ending(known?.book ?? {}, this.context.clock.now()) };
    const book = readOrderBook(secret);
    this.#remember(ref, book);
    return { name, secret, book, key: readCurrent(secret).key, waiting: book.current && known?.waiting };
  }

  /** Writes only what has changed. */
  async save(
    ref: ObjectRef,
    { name, secret }: Orders,
    book: OrderBook,
    more: Pick<Orders, 'key' | 'waiting'> & Pick<Known, 'signer'> = {},
  ): Promise<void> {
    if (secret && secret.type !== orderSecretType) {
      const message = `Secret ${name} is in the place where its order is kept. Rename that Secret, or the Certificate.`;
      throw new Fault('IssuanceFailed', message);
    }
    const desired = renderOrderBook(ref, { name, secret }, book, more.key);
    if (diff(secret ?? {}, desired)) await this.context.cluster.writer.write(secret, desired);
    const known = this.#remember(ref, book);
    Object.assign(known, { waiting: more.waiting, signer: more.signer ?? known.signer });
  }

  /** Ends the current order unless it is for the request to `keep`, and cleans up after those that are over. Returns when to come back. */
  async tidy(ref: ObjectRef, keep?: string): Promise<number | undefined> {
    if (!this.has(ref)) return undefined;
    const { cluster, clock } = this.context;
    const orders = await this.read(ref);
    const { current, limit } = orders.book;
    const kept = current && current.request === keep;
    const { ended = [] } = kept ? orders.book : ending(orders.book, clock.now());
    const known = this.#remember(ref, orders.book);
    // An order that has just ended does not wait for the backoff of an older one.
    const due = clock.now() >= known.tidyAt || (current && !kept);
    const left = due ? await this.#cleanUp(ref, ended, known) : ended;
    const stillLimited = limit && clock.now() < limit.until && cluster.certificates.get(ref);
    const book = { current: kept ? current : undefined, ended: left, limit: stillLimited ? limit : undefined };

    known.book = book;
    const secret = orders.secret?.type === orderSecretType ? orders.secret : undefined;
    if (isEmpty(book)) {
      if (secret) await cluster.writer.delete('secret', secret);
      this.#known.delete(ref);
      return undefined;
    }
    if (secret) await this.save(ref, orders, book, { waiting: kept ? orders.waiting : undefined }).catch(unlessGone);
    return left.length > 0 ? known.tidyAt : book.limit?.until;
  }

  /** Returns the orders to try again. */
  async #cleanUp(ref: ObjectRef, ended: Ended[], known: Known): Promise<Ended[]> {
    const { cluster, clock, events, signal } = this.context;
    const left: Ended[] = [];
    let retryAt = 0;
    for (const order of ended) {
      const issuerRef = readStoredRef(order.issuer, ref.namespace);
      const fault = await this.#undo(ref, issuerRef, order, known.signer);
      if (!fault) continue;
      if (signal.aborted) throw fault;
      // If the issuer has been edited since, it is likely that the settings of this order never worked.
      const patience = specHash(cluster.issuers.get(issuerRef)) === order.issuerSpec ? day : 10 * minute;
      const giveUp = fault.outlook.final === true || clock.now() >= order.at + patience;
      if (!giveUp) left.push(order);
      retryAt = Math.max(retryAt, fault.outlook.retryAt ?? 0);
      if (giveUp || (known.failures === 0 && fault.reason !== 'OrderPending')) {
        const message = `${fault.message} ${giveUp ? 'Remove what is left by hand.' : 'It is tried again.'}`;
        events.record(
          cluster.certificates.get(ref) ?? typed(kindOf(ref), { metadata: ref }),
          warning('CleanUpFailed', message),
        );
      }
    }
    known.failures = left.length > 0 ? known.failures + 1 : 0;
    known.tidyAt = left.length > 0 ? Math.max(clock.now() + doubling(known.failures, second, 5 * minute), retryAt) : 0;
    return left;
  }

  /** By the issuer as it is now, or else as it was. Returns what went wrong. */
  async #undo(ref: ObjectRef, issuerRef: ObjectRef, { state }: Ended, earlier?: Signer): Promise<Fault | undefined> {
    const { remotes, issuers } = this.context;
    const { blocker } = await issuers.open(issuerRef);
    const faults: Fault[] = [];
    for (const signer of [await remotes.connection(issuerRef), earlier]) {
      try {
        if (signer) return void (await signer.cleanUp?.(ref, state));
      } catch (error) {
        faults.push(error as Fault);
        if (!['CredentialMissing', 'CleanUpFailed'].includes((error as Fault).reason)) break;
      }
    }
    const stranded = `An order with ${issuerRef.kind}/${issuerRef.name} may have left _acme-challenge records. ${blocker?.message ?? ''}`;
    return faults.find(({ outlook }) => !outlook.final) ?? faults[0] ?? new Fault('CleanUpFailed', stranded.trim());
  }

  #remember(ref: ObjectRef, book: OrderBook): Known {
    const known = this.#known.get(ref) ?? { book, failures: 0, tidyAt: 0 };
    this.#known.set(ref, Object.assign(known, { book }));
    return known;
  }
}
