import { setMaxListeners } from 'node:events';
import { certManagerHome, realReference } from './api/cert-manager.ts';
import { minute } from './api/time.ts';
import { defaultStandby, Standby, type StandbySettings } from './cluster/cert-manager/standby.ts';
import { Objects, type Scope } from './cluster/cluster.ts';
import { Trust } from './cluster/trust.ts';
import type { Context } from './features/feature.ts';
import { startControllers, type Features } from './features/features.ts';
import { defaultRestarts, type RestartSettings } from './features/restarts/controller.ts';
import type { RequestToken } from './issuance/driver-context.ts';
import { OpenIssuers } from './issuance/open-issuers.ts';
import { RemoteIssuers } from './issuance/remote-issuers.ts';
import { RevocationLists } from './issuance/revocation-store.ts';
import { builtInDrivers, type Drivers } from './issuers/drivers.ts';
import { defaultSettings, type Settings } from './issuers/settings.ts';
import { generateKey } from './pki/private-key.ts';
import { RealClock, steadyClock, type Clock } from './runtime/clock.ts';
import { Events } from './runtime/events.ts';
import type { Log } from './runtime/log.ts';
import { Queue } from './runtime/queue.ts';
import { priorities } from './runtime/reconcile.ts';
import type { Store } from './runtime/store.ts';
import type { WatchContext } from './runtime/watcher.ts';

export interface OperatorOptions extends Partial<Scope>, Partial<Omit<Features, 'restarts'>> {
  store: Store;
  log: Log;
  /** Stands in for both the wall clock and the steady one. */
  clock?: Clock;
  random?: () => number;
  drivers?: Drivers;
  makeKey?: Context['makeKey'];
  settings?: Partial<Settings>;
  /** Serves cert-manager's objects too. */
  certManager?: Partial<StandbySettings>;
  restarts?: Partial<RestartSettings> | false;
  bundles?: boolean;
  /** Absent without a cluster. */
  requestToken?: RequestToken;
  /** For a store that ends every watch within this time. */
  watchTimeout?: number;
}

export interface Operator {
  objects: Objects;
  trust: Trust;
  queue: Queue;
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
  const steady = options.clock ?? steadyClock();
  const queue = new Queue(clock, log, () => steady.now());
  const events = new Events({ store, clock, log, queue }, 'perennial', realReference);
  const pulses: WatchContext['pulses'] = new Set();
  const watching = { store, log, random, pulses, clock: steady };
  const standby = options.certManager && new Standby(watching, clock, { ...defaultStandby, ...options.certManager });
  const objects = new Objects(
    watching,
    { namespace, clusterResourceNamespace, certManagerResourceNamespace },
    drivers,
    standby,
  );
  const trust = new Trust(objects, clock);
  const running = new AbortController();
  setMaxListeners(0, running.signal);
  const base = { signal: running.signal, store, clock, queue, events, objects, trust };
  const settings = { ...defaultSettings, ...options.settings };
  const remotes = new RemoteIssuers({ ...base, settings, requestToken: options.requestToken });
  const issuing = { ...base, remotes, revocationLists: new RevocationLists(base) };
  startControllers(
    {
      ...issuing,
      signers: new OpenIssuers(issuing),
      makeKey:
        options.makeKey ??
        ((type, _, priority) => generateKey(type, { rank: priorities.indexOf(priority), signal: running.signal })),
    },
    {
      restarts: options.restarts !== false && { ...defaultRestarts, ...options.restarts },
      approveRequests: options.approveRequests ?? true,
      injection: options.injection ?? true,
      ingresses: options.ingresses ?? true,
      defaultIssuer: options.defaultIssuer ?? {},
      apiServerCa: options.apiServerCa,
    },
  );

  return {
    objects,
    trust,
    queue,
    async start() {
      await objects.start(running.signal, options.bundles);
      if (!running.signal.aborted) queue.start();
    },
    faults() {
      const { watchTimeout = Infinity } = options;
      const silent = [...pulses].filter(({ at }) => steady.now() - at > 2 * watchTimeout);
      const late = clock.now() - (clock.nextDeadline ?? Infinity) > minute;
      return [
        ...(late ? ['The scheduler is over a minute late.'] : []),
        ...queue.stuck,
        ...new Set(silent.map(({ kind }) => `The watch of ${kind.plural} gets no answer.`)),
      ];
    },
    async settled() {
      await queue.idle();
      await events.flush();
    },
    async stop() {
      running.abort();
      await queue.stop();
      await events.flush();
    },
  };
}
