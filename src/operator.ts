import { setMaxListeners } from 'node:events';
import { certManagerHome } from './api/cert-manager.ts';
import { minute, second } from './api/time.ts';
import { defaultStandby, predecessors, Standby, type StandbySettings } from './cluster/cert-manager/standby.ts';
import { Cluster, type Scope } from './cluster/cluster.ts';
import { Trust } from './cluster/trust.ts';
import type { Guard } from './core/guard/guard.ts';
import { withGroup } from './core/references.ts';
import { PodSigners, Served, type Context } from './features/feature.ts';
import { loadFeatures, startFeatures, type FeatureOptions } from './features/features.ts';
import type { RequestToken } from './issuance/driver-context.ts';
import { Issuance } from './issuance/issuance.ts';
import { KeyProviders, type ProviderAccess } from './issuance/key-providers.ts';
import { OpenIssuers } from './issuance/open-issuers.ts';
import { RemoteIssuers } from './issuance/remote-issuers.ts';
import { RevocationStore } from './issuance/revocation-store.ts';
import { builtInDrivers, type Drivers } from './issuers/drivers.ts';
import { defaultSettings, type Settings } from './issuers/settings.ts';
import { generateKey } from './pki/private-key.ts';
import type { Access } from './runtime/access.ts';
import { ClockSteps } from './runtime/clock-steps.ts';
import { RealClock, steadyClock, type Clock } from './runtime/clock.ts';
import { Events } from './runtime/events.ts';
import type { Log } from './runtime/log.ts';
import { Queue } from './runtime/queue.ts';
import { priorities } from './runtime/reconcile.ts';
import { Rewinds } from './runtime/rewinds.ts';
import { Standing } from './runtime/standing.ts';
import type { Store } from './runtime/store.ts';
import type { WatchContext } from './runtime/watcher.ts';

export interface OperatorOptions extends Partial<Scope>, FeatureOptions {
  store: Store;
  log: Log;
  /** Stands in for the wall clock, and for the steady one unless that is given. */
  clock?: Clock;
  steady?: Clock;
  /** Only a test of what the guard is worth passes another. */
  guard?: Guard;

  random?: () => number;
  drivers?: Drivers;
  providers?: ProviderAccess;
  makeKey?: Context['makeKey'];
  settings?: Partial<Settings>;
  /** Serves cert-manager's objects too. */
  certManager?: Partial<StandbySettings>;
  /** Absent without a cluster. */
  requestToken?: RequestToken;
  access?: Access;
  /** For a store that ends every watch within this time. */
  watchTimeout?: number;
}

export interface Operator {
  cluster: Cluster;
  trust: Trust;
  queue: Queue;
  time: ClockSteps;
  standing: Standing;
  served: Served;
  providers: KeyProviders;
  /** Fills the caches, and writes nothing. */
  sync(): Promise<void>;
  /** Resolves when the caches have synced and the controllers run. */
  start(): Promise<void>;
  /** Resolves when all that can be done now has been. */
  settled(): Promise<void>;
  /** Lets the runs in progress finish. */
  stop(): Promise<void>;
  /** What is stuck, so that only a restart can help. */
  faults(): string[];
}

export function createOperator(options: OperatorOptions): Operator {
  const { store, log, clock = new RealClock(), random = Math.random, drivers = builtInDrivers } = options;
  const { namespace, clusterResourceNamespace = 'perennial', certManagerResourceNamespace = certManagerHome } = options;
  const { steady = options.clock ?? steadyClock(), out } = options;
  const queue = new Queue(clock, log, () => steady.now());
  const events = new Events({ store, clock, log, queue }, 'perennial', withGroup);
  const standing = new Standing({ store, steady }, events);
  const pulses: WatchContext['pulses'] = new Set();
  const [time, rewinds] = [new ClockSteps(clock, steady, log), new Rewinds(log)];
  time.onUpdate(() => queue.wakeAll());
  rewinds.onUpdate((relisted) => queue.hold(relisted));
  const watching = { store, log, random, pulses, rewinds, clock: steady };
  const standby =
    options.certManager &&
    new Standby(watching, clock, { ...defaultStandby, ...options.certManager, namespace }, predecessors.certManager);
  const trusting = options.trustManager && { ...defaultStandby, ...options.trustManager };
  const trustStandby =
    trusting &&
    new Standby(
      watching,
      clock,
      { ...trusting, leaseNamespace: trusting.namespace, namespace },
      predecessors.trustManager,
    );
  const scope = { out, namespace, clusterResourceNamespace, certManagerResourceNamespace };
  const cluster = new Cluster(watching, { clock, events, guard: options.guard }, scope, drivers, standby, trustStandby);
  const trust = new Trust(cluster);
  const running = new AbortController();
  const { signal } = running;
  setMaxListeners(0, signal);

  const base = { signal, store, clock, time, log, queue, events, standing, cluster, trust };
  const settings = { ...defaultSettings, ...options.settings };
  const outside = { ...base, settings, requestToken: options.requestToken, access: options.access };
  const [remotes, providers] = [new RemoteIssuers(outside), new KeyProviders(outside, options.providers)];
  const issuing = { ...base, access: options.access, remotes, providers, revocations: new RevocationStore(base) };
  const issuers = new OpenIssuers(issuing);
  const inTurn: Context['makeKey'] = (type, { metadata }, priority) =>
    generateKey(type, { tenant: metadata.namespace, rank: priorities.indexOf(priority), signal });
  const { makeKey = inTurn } = options;
  const served = new Served();
  const issuance = new Issuance({ ...issuing, issuers });
  const context = { ...issuing, issuers, issuance, makeKey, served, podSigners: new PodSigners() };
  const features = startFeatures(context, options);

  let synced: Promise<void> | undefined;
  async function sync(): Promise<void> {
    // With no timer due, nothing else would look at the clock.
    const looking = options.clock ? undefined : setInterval(() => time.read(), second).unref();
    signal.addEventListener('abort', () => clearInterval(looking));
    features.push(...(await loadFeatures(context, options)));
    await cluster.start(signal);
    for (const feature of features) await feature.synced?.();
  }

  return {
    cluster,
    trust,
    queue,
    time,
    standing,
    served,
    providers,
    sync: () => (synced ??= sync()),
    async start() {
      await (synced ??= sync());
      if (signal.aborted) return;
      queue.start();
      // Those that stay are ignored once they are old.
      queue
        .idle()
        .then(() => (signal.aborted ? undefined : standing.sweep(namespace)))
        .catch(() => undefined);
    },
    faults() {
      const { watchTimeout = Infinity } = options;
      const silent = [...pulses].filter(({ at }) => steady.now() - at > 2 * watchTimeout);
      const late = clock.now() - (clock.nextDeadline ?? Infinity) > minute;
      return [
        ...(late ? ['The scheduler is over a minute late.'] : []),
        ...queue.stuck(settings.timeout),
        ...new Set(silent.map(({ kind }) => `The watch of ${kind.plural} gets no answer.`)),
      ];
    },
    async settled() {
      await queue.idle();
      await Promise.all([events.flush(), standing.flush()]);
    },
    async stop() {
      running.abort();
      await queue.stop();
      time.stop();
      await Promise.all([events.flush(), standing.stop()]);
    },
  };
}
