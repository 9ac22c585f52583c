import { trustManagerHome } from '../api/trust-manager.ts';
import type { Hosting } from '../hosting/hosting.ts';
import type { CustomDnsProvider, CustomIssuer, CustomKeyProvider } from '../issuers/custom-types.ts';
import { timeLimits } from '../issuers/settings.ts';

export interface OperatorOptions {
  /** Default: $KUBECONFIG, ~/.kube/config, or the Pod's service account. */
  kubeconfig?: string;
  context?: string;
  /** Serve only this namespace, and no cluster-wide kind. */
  namespace?: string;
  /** Where the Secrets of ClusterIssuers are. Default: perennial. */
  clusterResourceNamespace?: string;
  /** Write only while holding the Lease `perennial`. */
  leaderElect?: boolean;
  /** A folder of manifests and an output folder, in the place of a cluster. */
  folder?: { dir: string; out: string };
  /** By the name that `spec.custom.name` gives. */
  issuers?: Record<string, CustomIssuer>;
  /** By the name that `dns01.custom.name` gives. */
  dnsProviders?: Record<string, CustomDnsProvider>;
  /** By the name that `spec.custom.name` of a KeyProvider gives. */
  keyProviders?: Record<string, CustomKeyProvider>;
  /** As the flag --issuer-timeout, in milliseconds. Default: 90 s, and 20 s for your own code. */
  issuerTimeout?: number;
  /** As the flags --dns01-recursive-nameservers, --dns01-recursive-nameservers-only and --dns01-settle (milliseconds). */
  dns01?: { nameservers?: string[]; nameserversOnly?: boolean; settle?: number };
  /** Where to answer HTTP-01 challenges, and whether to fetch each answer first. */
  http01?: { host?: string; port: number; selfCheck?: boolean };
  /** Whether each kind of issuer may use this process's AWS credentials. Default: only a ClusterIssuer. */
  ambientCredentials?: { Issuer: boolean; ClusterIssuer: boolean };
  /** Whether to roll the workloads that opt in. Default: true. */
  restarts?: boolean;
  /** As the flag --probe-addresses. */
  probeAddresses?: boolean;
  /** As the flag --serve-cert-manager. */
  serveCertManager?: boolean;
  /** As the flag --serve-trust-manager, with --trust-namespace. */
  serveTrustManager?: boolean | { namespace: string };
  /** Default: the console. */
  log?: { info(message: string): void; warn(message: string): void; error(message: string): void };
}

export interface Operator {
  /** Resolves once it runs, or stands by for the Lease. */
  start(): Promise<void>;
  /** Lets the work in progress finish, and gives up the Lease. */
  stop(): Promise<void>;
  /** Resolves when it has stopped. Rejects if it stopped by itself, as when it lost the Lease; it cannot start again. */
  readonly done: Promise<void>;
}

/** A timer that is given anything else fires at once. */
function checkMilliseconds(option: string, value: number | undefined, least: number): void {
  if (value === undefined || (Number.isFinite(value) && value >= least && value < 2 ** 31)) return;
  throw new Error(`The option ${option} is ${String(value)}. Give it milliseconds, from ${least} up to 24 days.`);
}

async function run(options: OperatorOptions, signal: AbortSignal, ready: () => void): Promise<void> {
  const { folder, http01, ambientCredentials, log = console, clusterResourceNamespace = 'perennial' } = options;
  const { serveTrustManager: trusting } = options;
  checkMilliseconds('issuerTimeout', options.issuerTimeout, 1);
  checkMilliseconds('dns01.settle', options.dns01?.settle, 0);
  const responder =
    http01 && (await new (await import('../issuers/acme/http01/responder.ts')).Responder().listen(http01));
  const configure: Hosting['configure'] = async (store) => ({
    restarts: options.restarts === false ? false : undefined,
    probes: { addresses: options.probeAddresses ?? !store },
    certManager: options.serveCertManager ? {} : undefined,
    trustManager: trusting === true ? { namespace: trustManagerHome } : trusting || undefined,
    certManagerResourceNamespace: options.clusterResourceNamespace,
    settings: {
      ...timeLimits(options.issuerTimeout),
      ...(ambientCredentials && { ambientCredentials }),
      customIssuers: options.issuers ?? {},
      customDnsProviders: options.dnsProviders ?? {},
      customKeyProviders: options.keyProviders ?? {},
      dns01: options.dns01 ?? {},
      http01: responder && { responder, store, selfCheck: http01.selfCheck ?? true },
    },
  });
  const hosting = { log, signal, configure, ready };
  try {
    if (folder)
      await (
        await import('../hosting/folder.ts')
      ).runOnFolder({ dir: folder.dir, out: folder.out, clusterResourceNamespace }, hosting);
    else await (await import('../hosting/cluster.ts')).runOnCluster({ ...options, clusterResourceNamespace }, hosting);
  } finally {
    responder?.close();
  }
}

/** The whole operator, inside your process. */
export function createOperator(options: OperatorOptions = {}): Operator {
  const stopping = new AbortController();
  let started: Promise<void> | undefined;
  let follow: (running: Promise<void> | undefined) => void = () => undefined;
  const done = new Promise<void>((resolve) => (follow = resolve));
  return {
    done,
    start: () =>
      (started ??= new Promise<void>((ready, reject) => {
        let running = false;
        const ended = run(options, stopping.signal, () => ((running = true), ready()));
        // A failure to start is told once, by `start`.
        follow(ended.then(ready, (error: Error) => (running ? Promise.reject(error) : reject(error))));
      })),
    async stop() {
      stopping.abort();
      if (!started) follow(undefined);
      await done.catch(() => undefined);
    },
  };
}
