import { sleep, type Clock } from './clock.ts';
import { messageOf, type Log } from './log.ts';
import { failedWith, keyOf, StoreError, type Fields, type Kind, type Ref, type Resource, type Store } from './store.ts';

export const leaseKind: Kind = {
  apiVersion: 'coordination.k8s.io/v1',
  kind: 'Lease',
  plural: 'leases',
  namespaced: true,
};

const leaseSeconds = 15;
const renewWithin = 10_000;
const renewEvery = 2_000;
/** A standby notices late by up to this twice: the last renewal, and then the lapse. */
const tryEvery = 1_000;
/** Three calls lie between the start of one renewal and the end of the next, so slower ones than this cannot keep the Lease. */
const slowestCall = 3_000;
const cure = 'Give the operator more processor time, or see why the API server is slow.';

interface LeaseSpec {
  holderIdentity?: string;
  leaseDurationSeconds?: number;
  leaseTransitions?: number;
}

interface Look {
  current: Resource | undefined;
  free: boolean;
  /** How long the answer took. */
  took: number;
}

export interface ElectionOptions {
  store: Store;
  /** A steady clock. */
  clock: Clock;
  /** Only for the times that people read in the Lease. */
  wallTime: () => number;
  log: Log;
  lease: Ref;
  identity: string;
}

/** What has to be done before leading, and could keep a process with little processor time from renewing. */
export interface Candidate {
  /** The Lease is free. */
  prepare(): Promise<void>;
  /** Another process took it meanwhile. */
  standDown(): Promise<void>;
}

/** Leader election by Lease. Machines' clocks are never compared: a lease lapses when it has been seen to stand still. */
export class Election {
  #leadsUntil = -Infinity;
  #seen = { version: '', at: 0 };

  constructor(private readonly options: ElectionOptions) {}

  get leading(): boolean {
    return this.options.clock.now() < this.#leadsUntil;
  }

  /** The store, refusing every write unless this process leads at that moment: it may have been frozen. */
  fenced(store = this.options.store): Store {
    const guard = <T>(write: () => Promise<T>): Promise<T> =>
      this.leading ? write() : Promise.reject(new StoreError('Unavailable', 'This process does not hold the Lease.'));
    return {
      list: store.list.bind(store),
      watch: store.watch.bind(store),
      get: store.get.bind(store),
      create: (...request) => guard(() => store.create(...request)),
      patch: (...request) => guard(() => store.patch(...request)),
      delete: (...request) => guard(() => store.delete(...request)),
    };
  }

  /** Resolves when this process leads, or `signal` aborts. */
  async acquire(signal: AbortSignal, candidate?: Candidate): Promise<void> {
    const { clock, log, lease, identity } = this.options;
    log.info(`Waiting for the Lease ${keyOf(lease)}.`);
    let prepared = false;
    while (!signal.aborted) {
      const look = await this.#look().catch((error: unknown) => this.#failed(error));
      if (signal.aborted) return;
      if (look?.free && candidate && !prepared) {
        log.info('The Lease is free. Reading the cluster before taking it.');
        await candidate.prepare();
        prepared = true;
        continue;
      }
      if (look?.free && (await this.#take(look))) return log.info(`Leading, as ${identity}.`);
      if (look?.free === false && prepared) {
        log.info('Another replica took the Lease, so this one stands by.');
        await candidate?.standDown();
        prepared = false;
      }
      await sleep(clock, tryEvery, signal);
    }
  }

  /**
   * Renews until the Lease is lost, or `signal` aborts. It gives up by the turns that it has had, and not by the clock: a
   * process that was kept from running goes on if nobody has taken its place. It writes nothing until it knows.
   */
  async hold(signal: AbortSignal): Promise<void> {
    const taken = new AbortController();
    signal.addEventListener('abort', () => taken.abort(), { once: true });
    let waited = 0;
    let renewing = false;
    while (!signal.aborted) {
      await sleep(this.options.clock, tryEvery, taken.signal);
      waited += tryEvery;
      if (taken.signal.aborted || waited >= renewWithin) return;
      if (renewing || waited < renewEvery) continue;
      renewing = true;
      void this.#renew()
        .then((ours) => (ours ? (waited = 0) : taken.abort()))
        .catch((error: unknown) => this.#failed(error))
        .finally(() => (renewing = false));
    }
  }

  /** Lets a standby take over at its next try. */
  async release(): Promise<void> {
    const { store, lease, identity, log } = this.options;
    if (!this.leading) return;
    this.#leadsUntil = -Infinity;
    try {
      const current = await store.get(leaseKind, lease);
      if (current && specOf(current).holderIdentity === identity) await this.#write(current, { holderIdentity: null });
    } catch (error) {
      log.warn(`Could not release the Lease ${keyOf(lease)}; it lapses by itself: ${messageOf(error)}`);
    }
  }

  async #look(): Promise<Look> {
    const { store, clock, lease, identity } = this.options;
    const began = clock.now();
    const current = await store.get(leaseKind, lease);
    const { holderIdentity, leaseDurationSeconds = leaseSeconds } = specOf(current);
    const version = current?.metadata.resourceVersion ?? '';
    if (version !== this.#seen.version) this.#seen = { version, at: clock.now() };
    const lapsed = clock.now() >= this.#seen.at + leaseDurationSeconds * 1000;
    return { current, free: !holderIdentity || holderIdentity === identity || lapsed, took: clock.now() - began };
  }

  async #take({ current, took }: Look): Promise<boolean> {
    const { log, lease } = this.options;
    if (took > slowestCall) {
      log.warn(
        `Not taking the Lease ${keyOf(lease)} yet: reading it took ${Math.round(took / 1000)} s, which is too slow to keep it. ${cure}`,
      );
      return false;
    }
    await this.#claim(current).catch((error: unknown) => this.#failed(error));
    return this.leading;
  }

  /** Whether it is still ours. */
  async #renew(): Promise<boolean> {
    const { store, lease, identity, log } = this.options;
    const current = await store.get(leaseKind, lease);
    // One that was deleted is made again, but only while nobody else can have led.
    if (current ? specOf(current).holderIdentity !== identity : !this.leading) {
      this.#leadsUntil = -Infinity;
      return false;
    }
    const late = !this.leading;
    await this.#claim(current);
    if (late) log.warn(`Renewed the Lease ${keyOf(lease)} late, and wrote nothing meanwhile. ${cure}`);
    return true;
  }

  async #claim(current: Resource | undefined): Promise<void> {
    const { clock, wallTime, identity } = this.options;
    const { holderIdentity, leaseTransitions = 0 } = specOf(current);
    // The API server takes these times with microseconds only.
    const now = new Date(wallTime()).toISOString().replace('Z', '000Z');
    const takeover = { acquireTime: now, leaseTransitions: current ? leaseTransitions + 1 : 0 };
    const sent = clock.now();
    await this.#write(current, {
      holderIdentity: identity,
      leaseDurationSeconds: leaseSeconds,
      renewTime: now,
      ...(holderIdentity !== identity && takeover),
    });
    this.#leadsUntil = sent + renewWithin;
  }

  #failed(error: unknown): undefined {
    const { log, lease } = this.options;
    if (!failedWith(error, 'Conflict')) log.warn(`Cannot write the Lease ${keyOf(lease)}: ${messageOf(error)}`);
  }

  #write(current: Resource | undefined, spec: Fields): Promise<Resource> {
    const { store, lease } = this.options;
    if (!current) return store.create(leaseKind, { metadata: lease, spec });
    return store.patch(leaseKind, lease, { metadata: { resourceVersion: current.metadata.resourceVersion }, spec });
  }
}

const specOf = (lease: Resource | undefined): LeaseSpec => lease?.spec ?? {};
