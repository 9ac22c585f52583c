import { InvalidArgumentError, Option, type Command } from 'commander';
import { setFlagsFromString } from 'node:v8';
import { second } from '../api/time.ts';
import { trustManagerHome } from '../api/trust-manager.ts';
import { readDesired } from '../core/request/desired.ts';
import type { Hosting } from '../hosting/hosting.ts';
import type { Log } from '../runtime/log.ts';
import { modeCure, parseMode } from '../stores/directory/access.ts';
import { findOwner, ownerCure, ownerPattern } from '../stores/directory/accounts.ts';
import type { Owner } from '../stores/directory/files.ts';
import { parseAddress, type Address } from './address.ts';
import { parseTimeLimit, parseWait } from './durations.ts';
import { serveMetrics } from './endpoints.ts';
import { withExamples } from './examples.ts';
import { settingsFrom, switched, withIssuerFlags, type IssuerFlags } from './issuer-flags.ts';
import { createLog, type LogFormat } from './logger.ts';
import { homesOf, parseNamespace, withCluster, type TargetOptions } from './target.ts';

export interface RunOptions extends TargetOptions, IssuerFlags {
  clusterResourceNamespace: string;
  leaderElect?: boolean;
  metricsAddress?: Address;
  logFormat?: LogFormat;
  serveCertManager?: boolean;
  serveTrustManager?: boolean;
  trustNamespace: string;
  filterExpiredCertificates: boolean;
  filterNonCaCerts: boolean;
  targetNamespaces?: string[];
  certManagerGrace?: number;
  certManagerLeaseNamespace?: string;
  certManagerResourceNamespace?: string;
  approveRequests: boolean;
  certManagerLeasesAnywhere: boolean;
  requestApproval?: boolean;
  webhookAddress?: Address;
  defaultIssuerName?: string;
  defaultIssuerKind?: string;
  defaultIssuerGroup?: string;
  bundles: boolean;
  podCertificates?: boolean;
  probeAddresses: boolean;
  injection: boolean;
  ingressAnnotations: boolean;
  watchTimeout?: number;
  restarts: boolean;
  restartConcurrency?: number;
  restartDelay?: number;
  restartTimeout?: number;
  dir?: string;
  once?: boolean;
  onChange?: string;
  onChangeTimeout?: number;
  owner?: Owner;
  keyMode?: number;
}

function matching(pattern: RegExp, text: string, cure: string): string[] {
  const match = pattern.exec(text);
  if (!match) throw new InvalidArgumentError(cure);
  return match.slice(1);
}

function parseOwner(text: string): Owner {
  matching(ownerPattern, text, ownerCure);
  const owner = findOwner(text);
  if (typeof owner === 'string') throw new InvalidArgumentError(`It ${owner}`);
  return owner;
}

function parseKeyMode(text: string): number {
  const mode = parseMode(text);
  if (!mode) throw new InvalidArgumentError(modeCure);
  return mode;
}

const parseCount = (text: string): number =>
  Number(matching(/^([1-9]\d{0,5})$/, text, 'Write a number, 1 or more.').join());

const shutdownGrace = 8_000;

/** Aborts on SIGTERM or SIGINT. Every write is safe against a crash, so one that hangs is not waited for long. */
function stopSignal(log: Log): AbortSignal {
  const stopping = new AbortController();
  const stop = (name: string): void => {
    log.info(`Stopping on ${name}.`);
    stopping.abort();
    setTimeout(() => process.exit(), shutdownGrace).unref();
  };
  for (const name of ['SIGTERM', 'SIGINT']) process.on(name, () => stopping.signal.aborted || stop(name));
  return stopping.signal;
}

async function run(options: RunOptions, command: Command): Promise<void> {
  const { dir, out } = options;
  if ((dir === undefined) !== (out === undefined)) command.error('error: --dir and --out go together.');
  for (const flag of ['once', 'onChange', 'onChangeTimeout', 'owner', 'keyMode'] as const) {
    const name = command.options.find((option) => option.attributeName() === flag)?.long ?? flag;
    if (dir === undefined && options[flag] !== undefined)
      command.error(`error: ${name} is for a folder. Add --dir and --out.`);
  }
  if ((options.requestApproval ?? options.webhookAddress) && !options.serveCertManager)
    command.error('error: --request-approval and --webhook-address need --serve-cert-manager.');
  const { defaultIssuerName = 'name', defaultIssuerKind: kind, defaultIssuerGroup: group } = options;
  const issuerRef = { name: defaultIssuerName, kind, group };
  const [slip] = readDesired({ metadata: { name: '' }, spec: { secretName: 'name', issuerRef } }).problems ?? [];
  if (slip) command.error(`error: --default-issuer-${String(slip.path.at(-1))} ${slip.message}`);
  // Left to itself, V8 lets garbage grow to several times the live heap, and a container's memory limit counts it all.
  // Collecting less often is faster, and Node 20 is small enough to afford that.
  setFlagsFromString(`--heap-growing-percent=${process.versions.node.startsWith('20.') ? 100 : 30}`);
  setFlagsFromString('--semi-space-growth-factor=1');
  // The work is spread thinly over much code, where helper threads for these cost more time than they save.
  setFlagsFromString('--no-parallel-scavenge --no-turbo-inlining');
  // In a burst of work, what this compiler has finished with would wait to be freed, and add 20 MiB to the peak.
  if (process.versions.node.startsWith('24.')) setFlagsFromString('--no-maglev-destroy-on-background');
  const log = createLog(options.logFormat);
  // Node would print its own warnings as plain text, between the lines of JSON.
  process.removeAllListeners('warning').on('warning', ({ name, message }) => log.warn(`${name}: ${message}`));
  const signal = stopSignal(log);
  if (options.requestApproval && options.approveRequests)
    log.warn(
      'Perennial approves its own CertificateRequests. To leave that to an approver, add --approve-requests=false.',
    );
  const { restartConcurrency: concurrency, restartDelay: delay, restartTimeout: timeout } = options;
  const restarts = { ...(concurrency && { concurrency }), ...(delay && { delay }), ...(timeout && { timeout }) };
  const { certManagerGrace: grace, certManagerLeaseNamespace: leaseNamespace } = options;
  const hosting: Hosting = {
    log,
    signal,
    configure: async (cluster) => ({
      settings: await settingsFrom(options, log, cluster),
      restarts: options.restarts && restarts,
      bundles: options.bundles,
      probes: { addresses: options.probeAddresses || !cluster },
      podCertificates: options.podCertificates,
      injection: options.injection,
      ingresses: options.ingressAnnotations,
      certManager: options.serveCertManager
        ? {
            ...(grace !== undefined && { grace }),
            ...(leaseNamespace && { leaseNamespace }),
            anywhere: options.certManagerLeasesAnywhere,
          }
        : undefined,
      trustManager: options.serveTrustManager
        ? {
            ...(grace !== undefined && { grace }),
            anywhere: options.certManagerLeasesAnywhere,
            namespace: options.trustNamespace,
            dropExpired: options.filterExpiredCertificates,
            onlyCAs: options.filterNonCaCerts,
            targetNamespaces: options.targetNamespaces,
          }
        : undefined,
      certManagerResourceNamespace:
        options.certManagerResourceNamespace ?? homesOf(command).certManagerResourceNamespace,
      approveRequests: options.approveRequests,
      requestApproval: options.requestApproval,
      defaultIssuer: {
        name: options.defaultIssuerName,
        kind: options.defaultIssuerKind,
        group: options.defaultIssuerGroup,
      },
    }),
    created: (operator, ready, onChangeFault) =>
      serveMetrics(options.metricsAddress, { ...operator, onChangeFault }, ready, log),
  };
  try {
    if (dir === undefined || out === undefined)
      await (await import('../hosting/cluster.ts')).runOnCluster(options, hosting);
    else if (!(await (await import('../hosting/folder.ts')).runOnFolder({ ...options, dir, out }, hosting)))
      process.exitCode = 1;
  } finally {
    log.flush();
  }
}

export function addRun(program: Command): void {
  const command = withCluster(
    program.command('run').description('run the operator, on a cluster or on a folder of manifests'),
  )
    .addOption(
      new Option('-n, --namespace <name>', 'serve only this namespace, and no ClusterIssuers')
        .argParser(parseNamespace)
        .conflicts('dir'),
    )
    .option(
      '--cluster-resource-namespace <name>',
      'where the Secrets of ClusterIssuers are, and the Lease',
      parseNamespace,
      'perennial',
    )
    .addOption(
      new Option('--leader-elect', 'write only while holding a Lease, so that replicas can stand by').conflicts('dir'),
    )
    .addOption(
      new Option(
        '--watch-timeout <duration>',
        'renew each watch after this long, and so notice a silent one (default: 290s)',
      )
        .argParser((text) => Math.max(parseTimeLimit(text), second))
        .conflicts('dir'),
    )
    .addOption(switched('--bundles', 'serve Bundles', true))
    .addOption(switched('--injection', 'keep caBundle current where an annotation asks for it', true))
    .addOption(switched('--ingress-annotations', 'make Certificates for annotated Ingresses and Gateways', true))
    .addOption(
      switched('--probe-addresses', 'on a cluster, let probes reach more than the Pods of their namespace', false),
    )
    .addOption(
      new Option('--pod-certificates', 'sign PodCertificateRequests, and keep ClusterTrustBundles').conflicts([
        'dir',
        'namespace',
      ]),
    )
    .option('--metrics-address <host:port>', 'serve /metrics, /healthz and /readyz', parseAddress)
    .addOption(
      new Option('--log-format <format>', 'default: text on a terminal, otherwise json').choices(['text', 'json']),
    );
  withIssuerFlags(command)
    .optionsGroup('In the place of cert-manager:')
    .option('--serve-cert-manager', 'serve cert-manager.io/v1 objects and annotations too')
    .option('--cert-manager-grace <duration>', 'how long its Leases must have had no holder (default: 2m)', parseWait)
    .option('--cert-manager-lease-namespace <name>', 'where those are (default: kube-system)', parseNamespace)
    .addOption(switched('--cert-manager-leases-anywhere', 'stand by for its Leases in every other namespace too', true))
    .option(
      '--cert-manager-resource-namespace <name>',
      'where the Secrets of its ClusterIssuers are (default: --cluster-resource-namespace if given, or cert-manager)',
      parseNamespace,
    )
    .addOption(switched('--approve-requests', "approve the CertificateRequests that an issuer's policy allows", true))
    .addOption(
      new Option(
        '--request-approval',
        'sign for its Certificates and issuers only once a CertificateRequest is approved',
      ).conflicts('dir'),
    )
    .addOption(
      new Option('--webhook-address <host:port>', 'answer admission for its kinds')
        .argParser(parseAddress)
        .conflicts(['dir', 'namespace']),
    )
    .option('--default-issuer-name <name>', 'the issuer for kubernetes.io/tls-acme')
    .option(
      '--default-issuer-kind <kind>',
      'choices: "Issuer", "ClusterIssuer", or that of an external issuer; default: Issuer',
    )
    .option(
      '--default-issuer-group <group>',
      'choices: "cert-manager.io", "perennial.dev", or that of an external issuer; default: cert-manager.io',
    )
    .optionsGroup('In the place of trust-manager, with the same grace and search for its Lease:')
    .addOption(
      new Option('--serve-trust-manager', 'serve trust.cert-manager.io/v1alpha1 Bundles too').conflicts('namespace'),
    )
    .option('--trust-namespace <name>', 'where their sources are, and its Lease', parseNamespace, trustManagerHome)
    .addOption(switched('--filter-expired-certificates', 'leave those out of them', false))
    .addOption(switched('--filter-non-ca-certs', 'leave those out of them', false))
    .option('--target-namespaces <names>', 'write their targets only in these, separated by commas', (text) =>
      text.split(',').map((name) => parseNamespace(name.trim())),
    )
    .optionsGroup('For workloads that opt in to restarts:')
    .addOption(switched('--restarts', 'roll them for a new certificate or root', true))
    .option('--restart-concurrency <count>', 'how many may be rolling at once (default: 3)', parseCount)
    .option('--restart-delay <duration>', 'how long their Secrets must have been still (default: 5s)', parseTimeLimit)
    .option('--restart-timeout <duration>', 'how long one may hold up the others (default: 5m)', parseTimeLimit)
    .optionsGroup('For a folder:')
    .option('--dir <folder>', 'the manifests')
    .option('--out <folder>', 'where each Secret appears, as NAMESPACE/NAME/KEY')
    .option('--once', 'do what can be done now, then exit; with 1 if something is not Ready')
    .option('--on-change <command>', 'run this after Secrets change; PERENNIAL_CHANGED lists them, one a line')
    .option('--on-change-timeout <duration>', 'end that command after this long (default: 1m)', parseTimeLimit)
    .option('--owner <uid:gid>', 'the owner of the files, as USER or USER:GROUP, in names or numbers', parseOwner)
    .option('--key-mode <mode>', 'the mode of files that hold a key (default: 0600)', parseKeyMode)
    .action(run);
  withExamples(
    command,
    'perennial run --kubeconfig ~/.kube/config',
    'perennial run --dir manifests --out certs --on-change "nginx -s reload"',
  );
}
