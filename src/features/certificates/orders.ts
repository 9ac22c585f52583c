/** Stores what each Certificate has under way with a server, and sees that an order leaves nothing behind. */
import { annotations, orderSecretType } from '../../api/annotations.ts';
import { kinds } from '../../api/kinds.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { day, minute, second } from '../../api/time.ts';
import { shortHash } from '../../core/request/summary.ts';
import { readCurrent, type Secret } from '../../core/secret/current.ts';
import { Fault } from '../../issuers/fault.ts';
import type { Signer } from '../../issuers/issuer.ts';
import type { PrivateKey } from '../../pki/private-key.ts';
import { doubling } from '../../runtime/clock.ts';
import { diff } from '../../runtime/merge-patch.ts';
import { failedWith, keyOf, refOf, type Resource } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { ending, orderSecretOf, readOrderBook, renderOrderBook, type Ended, type OrderBook } from './order-book.ts';

export interface Orders {
  secret?: Secret;
  book: OrderBook;
  /** The key of the current order. */
  key?: PrivateKey;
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

export const specHash = (issuer: Resource | undefined): string => shortHash(issuer?.spec ?? null);

const isEmpty = ({ current, ended = [], limit }: OrderBook): boolean => !current && ended.length === 0 && !limit;

export class OrderKeeper {
  readonly #known = new Map<string, Known>();
  readonly #secretsOf: (certificateKey: string) => ReadonlySet<string>;

  constructor(private readonly context: Context) {
    this.#secretsOf = context.objects.secrets.index(({ metadata: { namespace, annotations: notes } }) => {
      const name = notes?.[annotations.order];
      return name ? [keyOf({ namespace, name })] : [];
    });
  }

  /** Cheap enough to ask of every Certificate. */
  has(key: string): boolean {
    return this.#known.has(key) || this.#secretsOf(key).size > 0;
  }

  async read(key: string): Promise<Orders> {
    const secret = await this.context.objects.secrets.read(keyOf(orderSecretOf(refOf(key))));
    const known = this.#known.get(key);
    if (secret?.type !== orderSecretType) return { secret, book: ending(known?.book ?? {}, this.context.clock.now()) };
    const book = readOrderBook(secret);
    this.#remember(key, book);
    return { secret, book, key: readCurrent(secret).key, waiting: book.current && known?.waiting };
  }

  /** Writes only what has changed. */
  async save(
    key: string,
    { secret }: Orders,
    book: OrderBook,
    more: Pick<Orders, 'key' | 'waiting'> & Pick<Known, 'signer'> = {},
  ): Promise<void> {
    const { secrets } = this.context.objects;
    if (secret && secret.type !== orderSecretType) {
      const message = `Secret ${secret.metadata.name} is in the place where its order is kept. Rename that Secret, or the Certificate.`;
      throw new Fault('IssuanceFailed', message);
    }
    const desired = renderOrderBook(refOf(key), secret, book, more.key);
    if (diff(secret ?? {}, desired)) await secrets.write(secret, desired);
    const known = this.#remember(key, book);
    Object.assign(known, { waiting: more.waiting, signer: more.signer ?? known.signer });
  }

  /** Ends the current order unless it is to be kept, and cleans up after those that are over. Returns when to come back. */
  async tidy(
    key: string,
    keep: (current: NonNullable<OrderBook['current']>) => boolean = () => false,
  ): Promise<number | undefined> {
    if (!this.has(key)) return undefined;
    const { objects, clock } = this.context;
    const orders = await this.read(key);
    const { current, limit } = orders.book;
    const kept = current && keep(current);
    const { ended = [] } = kept ? orders.book : ending(orders.book, clock.now());
    const known = this.#remember(key, orders.book);
    // An order that has just ended does not wait for the backoff of an older one.
    const due = clock.now() >= known.tidyAt || (current && !kept);
    const left = due ? await this.#cleanUp(key, ended, known) : ended;
    const stillLimited = limit && clock.now() < limit.until && objects.certificates.get(key);
    const book = { current: kept ? current : undefined, ended: left, limit: stillLimited ? limit : undefined };

    known.book = book;
    const secret = orders.secret?.type === orderSecretType ? orders.secret : undefined;
    if (isEmpty(book)) {
      if (secret) await objects.secrets.delete(secret);
      this.#known.delete(key);
      return undefined;
    }
    if (secret) {
      await this.save(key, orders, book, { waiting: kept ? orders.waiting : undefined }).catch((error: unknown) => {
        if (!failedWith(error, 'NotFound')) throw error;
      });
    }
    return left.length > 0 ? known.tidyAt : book.limit?.until;
  }

  /** Returns the orders to try again. */
  async #cleanUp(key: string, ended: Ended[], known: Known): Promise<Ended[]> {
    const { objects, clock, events, signal } = this.context;
    const left: Ended[] = [];
    let retryAt = 0;
    for (const order of ended) {
      const [kind, name = ''] = order.issuer.split('/');
      const issuerKey = keyOf({
        namespace: kind === kinds.ClusterIssuer.kind ? undefined : refOf(key).namespace,
        name,
      });
      const fault = await this.#undo(key, issuerKey, order, known.signer);
      if (!fault) continue;
      if (signal.aborted) throw fault;
      // If the issuer has been edited since, it is likely that the settings of this order never worked.
      const patience = specHash(objects.issuer(issuerKey)) === order.issuerSpec ? day : 10 * minute;
      const giveUp = fault.outlook.final === true || clock.now() >= order.at + patience;
      if (!giveUp) left.push(order);
      retryAt = Math.max(retryAt, fault.outlook.retryAt ?? 0);
      if (giveUp || (known.failures === 0 && fault.reason !== 'OrderPending')) {
        const message = `${fault.message} ${giveUp ? 'Remove what is left by hand.' : 'It is tried again.'}`;
        const certificate = objects.certificates.get(key) ?? { metadata: refOf(key) };
        events.record(kinds.Certificate, certificate, { reason: 'CleanUpFailed', warning: true, message });
      }
    }
    known.failures = left.length > 0 ? known.failures + 1 : 0;
    known.tidyAt = left.length > 0 ? Math.max(clock.now() + doubling(known.failures, second, 5 * minute), retryAt) : 0;
    return left;
  }

  /** By the issuer as it is now, or else as it was. Returns what went wrong. */
  async #undo(key: string, issuerKey: string, { issuer, state }: Ended, earlier?: Signer): Promise<Fault | undefined> {
    const { remotes, signers } = this.context;
    const { blocker } = await signers.open(issuerKey);
    const faults: Fault[] = [];
    for (const signer of [await remotes.connection(issuerKey), earlier]) {
      try {
        if (signer) return void (await signer.cleanUp?.(refOf(key), state));
      } catch (error) {
        faults.push(error as Fault);
        if (!['CredentialMissing', 'CleanUpFailed'].includes((error as Fault).reason)) break;
      }
    }
    const stranded = `An order with ${issuer} may have left _acme-challenge records. ${blocker?.message ?? ''}`;
    return faults.find(({ outlook }) => !outlook.final) ?? faults[0] ?? new Fault('CleanUpFailed', stranded.trim());
  }

  #remember(key: string, book: OrderBook): Known {
    const known = this.#known.get(key) ?? { book, failures: 0, tidyAt: 0 };
    this.#known.set(key, Object.assign(known, { book }));
    return known;
  }
}
