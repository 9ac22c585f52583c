import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { hostname } from 'node:os';
import type { WebhookOptions } from '../features/admission/server.ts';
import { validate } from '../features/validate.ts';
import { createOperator, type OperatorOptions } from '../operator.ts';
import { steadyClock } from '../runtime/clock.ts';
import { Election, type Candidate } from '../runtime/leader.ts';
import { logProxies } from '../runtime/net/proxy.ts';
import { accessThrough } from '../stores/kubernetes/access.ts';
import { Credentials, type ClusterChoice } from '../stores/kubernetes/credentials.ts';
import { KubernetesStore, timeoutsFor } from '../stores/kubernetes/kubernetes-store.ts';
import type { Hosting } from './hosting.ts';

export interface ClusterOptions extends ClusterChoice {
  namespace?: string;
  clusterResourceNamespace: string;
  leaderElect?: boolean;
  watchTimeout?: number;
  webhookAddress?: WebhookOptions['address'];
}

export async function runOnCluster(options: ClusterOptions, hosting: Hosting): Promise<void> {
  const { log, signal } = hosting;
  const stopped = once(signal, 'abort');
  const { namespace, clusterResourceNamespace, leaderElect } = options;
  logProxies(log);
  const credentials = new Credentials(options);
  const { proxy } = credentials;
  if (proxy) log.info(`Calls to the API server go through the proxy ${proxy.address} (${proxy.source}).`);
  const timeouts = timeoutsFor(options.watchTimeout);
  const store = new KubernetesStore(credentials, timeouts);
  const lease = { name: 'perennial', namespace: namespace ?? clusterResourceNamespace };
  const identity = `${hostname()}_${randomBytes(4).toString('hex')}`;
  // With a connection of its own, a renewal never waits behind the handshakes of a burst of other calls.
  const leaseStore = (): KubernetesStore => new KubernetesStore(new Credentials(options), timeouts);
  const election = leaderElect
    ? new Election({ store: leaseStore(), clock: steadyClock(), wallTime: Date.now, log, lease, identity })
    : undefined;
  const fenced = election?.fenced(store) ?? store;
  const access = accessThrough(store);
  const settings: OperatorOptions = {
    ...(await hosting.configure(fenced)),
    ...{ store: fenced, log, namespace, clusterResourceNamespace },
    apiServerCa: credentials.ca,
    access,
    watchTimeout: timeouts.watch,
    requestToken: (account, audiences) => store.requestToken(account, audiences),
  };
  let operator = createOperator(settings);
  const { webhookAddress: address } = options;
  const watching = { store, log, clock: steadyClock(), random: Math.random };
  const admits =
    address &&
    (await (
      await import('../features/admission/server.ts')
    ).serveAdmission(watching, { address, home: lease.namespace, access, validate, signal }));
  let running = false;
  // A standby is ready too, or a rolling update would wait for it for ever.
  let standingBy = election !== undefined;
  const replace = await hosting.created?.(operator, () => (running || standingBy) && (admits?.() ?? true));
  const candidate: Candidate = {
    async prepare() {
      standingBy = false;
      await Promise.race([operator.sync(), stopped]);
    },
    // What it has queued would be long out of date by the time that it leads.
    async standDown() {
      await operator.stop();
      operator = createOperator(settings);
      replace?.(operator);
      standingBy = true;
    },
  };

  if (election) hosting.ready?.();
  await election?.acquire(signal, candidate);
  if (signal.aborted) await operator.stop();
  else {
    void operator.start().then(() => {
      running = !signal.aborted;
      const where = namespace ? `the namespace ${namespace}` : 'every namespace';
      if (running) log.info(`Watching ${where} at ${credentials.server.origin}.`);
      hosting.ready?.();
    });
    // The Lease is renewed until the last write has ended.
    const finished = new AbortController();
    const lost =
      election?.hold(finished.signal).then(() => !finished.signal.aborted) ?? new Promise<never>(() => undefined);
    if (await Promise.race([lost, stopped.then(() => operator.stop())])) {
      void operator.stop();
      throw new Error('Lost the Lease, so this operator stops.');
    }
    finished.abort();
  }
  await election?.release();
}
