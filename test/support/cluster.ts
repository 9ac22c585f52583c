/** A real etcd, kube-apiserver and, if asked for, kube-controller-manager, on loopback. */
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { kinds } from '../../src/api/kinds.ts';
import { Credentials } from '../../src/stores/kubernetes/credentials.ts';
import { KubernetesStore } from '../../src/stores/kubernetes/kubernetes-store.ts';
import { everyFeature, rendered } from './chart.ts';
import { namespace, toYaml } from './manifests.ts';
import { freePort } from './ports.ts';
import { perennial, run, scratch, start, startPerennial, until } from './processes.ts';
import { program } from './programs.ts';

export const namespaceKind = kinds.Namespace;

export function writeKubeconfig(file, cluster, user = {}) {
  const named = (part, value) => [{ name: 'test', [part]: value }];
  const contexts = named('context', { cluster: 'test', user: 'test' });
  const config = { apiVersion: 'v1', kind: 'Config', 'current-context': 'test', contexts };
  writeFileSync(file, JSON.stringify({ ...config, clusters: named('cluster', cluster), users: named('user', user) }));
  return file;
}

export async function startEtcd(directory, { scheme = 'http', flags = [], url, peer } = {}) {
  url ??= `${scheme}://127.0.0.1:${await freePort()}`;
  peer ??= `${scheme}://127.0.0.1:${await freePort()}`;
  const etcd = start(program('etcd'), [
    ...['--data-dir', join(directory, 'etcd'), '--listen-client-urls', url, '--advertise-client-urls', url],
    ...['--listen-peer-urls', peer, '--initial-advertise-peer-urls', peer, '--initial-cluster', `default=${peer}`],
    ...flags,
  ]);
  return { ...etcd, url, peer };
}

export const apiServerFlags = (etcd, port) => [
  ...[
    `--etcd-servers=${etcd.url}`,
    `--secure-port=${port}`,
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
  ],
  ...['--endpoint-reconciler-type=none', '--authorization-mode=RBAC', '--service-cluster-ip-range=10.96.0.0/16'],
  '--service-account-issuer=https://kubernetes.default.svc',
];

export const kubectlWith =
  (kubeconfig, cache = scratch()) =>
  (args, input) =>
    run(program('kubectl'), ['--kubeconfig', kubeconfig, '--cache-dir', cache, ...args], { input });

export async function startCluster({ controllerManager = false, flags = [], install = true } = {}) {
  const directory = scratch();
  const file = (name) => join(directory, name);
  const [token, port] = [randomUUID(), await freePort()];
  const { privateKey } = generateKeyPairSync('ec', {
    namedCurve: 'P-256',
    privateKeyEncoding: { type: 'sec1', format: 'pem' },
  });
  writeFileSync(file('sa.key'), privateKey);
  writeFileSync(file('tokens.csv'), `${token},admin,admin,system:masters\n`);
  const server = `https://127.0.0.1:${port}`;
  const kubeconfig = writeKubeconfig(
    file('kubeconfig'),
    { server, 'certificate-authority': file('apiserver.crt') },
    { token },
  );

  const fetchText = (path) =>
    new Promise((resolve, reject) => {
      const options = {
        ca: readFileSync(file('apiserver.crt')),
        headers: { Authorization: `Bearer ${token}` },
        agent: false,
      };
      get(server + path, options, (reply) => resolve(text(reply))).on('error', reject);
    });
  const etcd = await startEtcd(directory);
  let apiServer;
  const startApiServer = async () => {
    apiServer = start(program('kube-apiserver'), [
      ...apiServerFlags(etcd, port),
      ...flags,
      ...[`--cert-dir=${directory}`, `--token-auth-file=${file('tokens.csv')}`],
      ...[`--service-account-key-file=${file('sa.key')}`, `--service-account-signing-key-file=${file('sa.key')}`],
    ]);
    await until(async () => (await fetchText('/readyz')) === 'ok', { timeout: 120_000, every: 200 }).catch((error) => {
      throw new Error(`The API server did not start:\n${apiServer.output.slice(-2000)}`, { cause: error });
    });
  };
  await startApiServer();

  const kubectl = kubectlWith(kubeconfig);
  const store = new KubernetesStore(new Credentials({ kubeconfig }));
  const installCrds = async () => {
    const { code, stderr } = await kubectl(['apply', '-f', '-'], (await perennial('crds')).stdout);
    if (code !== 0) throw new Error(stderr);
    for (const kind of Object.values(kinds)) await until(() => store.list(kind, {}));
  };
  // Before the controller manager, or its garbage collector takes half a minute to learn of them.
  if (install) await installCrds();
  const tokenOf = async (namespace, name, ...more) =>
    (await kubectl(['create', 'token', name, '-n', namespace, '--duration=4h', ...more])).stdout.trim();
  const kubeconfigOf = (token) =>
    writeKubeconfig(
      join(scratch(), 'kubeconfig'),
      { server, 'certificate-authority': file('apiserver.crt') },
      { token },
    );
  /** Every operator in these tests logs in as the chart's service account, so a permission that the chart lacks fails one. */
  const grant = async (values = everyFeature) => {
    const objects = (await rendered(values)).filter(({ kind }) => /Role|ServiceAccount/.test(kind));
    const { code, stderr } = await kubectl(['apply', '-f', '-'], toYaml([namespace('perennial'), ...objects]));
    if (code !== 0) throw new Error(stderr);
  };
  if (install) await grant();
  const operatorKubeconfig = install && kubeconfigOf(await tokenOf('perennial', 'perennial'));
  const controllers = '--controllers=garbage-collector-controller,namespace-controller,deployment-controller';
  const manager =
    controllerManager &&
    start(program('kube-controller-manager'), [
      `--kubeconfig=${kubeconfig}`,
      '--secure-port=0',
      '--leader-elect=false',
      controllers,
    ]);

  return {
    server,
    token,
    ca: readFileSync(file('apiserver.crt'), 'utf8'),
    kubeconfig,
    kubectl,
    store,
    installCrds,
    etcd,
    tokenOf,
    kubeconfigOf,
    grant,
    operatorKubeconfig,
    startOperator: (...more) => startPerennial('--kubeconfig', operatorKubeconfig, ...more),
    /** A new namespace, so that tests do not meet. */
    async namespace(name = `test-${randomUUID().slice(0, 8)}`) {
      await store.create(namespaceKind, { metadata: { name } });
      return name;
    },
    /** As the chart does for an operator that serves one namespace. Gives its kubeconfig. */
    async singleNamespace(name, values) {
      const objects = (await rendered({ singleNamespace: true, ...values }, name)).filter(({ kind }) =>
        /Role|ServiceAccount/.test(kind),
      );
      await kubectl(['apply', '-f', '-'], toYaml(objects));
      return kubeconfigOf(await tokenOf(name, 'perennial'));
    },
    /** The server's own count of the writes so far, events aside. */
    async requests() {
      const verbs = 'POST|PUT|PATCH|APPLY|DELETE';
      const resources =
        'secrets|certificates|certificaterequests|issuers|clusterissuers|certificatetrees|keyproviders|bundles|configmaps';
      const counter = new RegExp(
        `^apiserver_request_total\\{.*,resource="(?:${resources})".*verb="(?:${verbs})".*\\} (\\S+)$`,
        'gm',
      );
      return [...(await fetchText('/metrics')).matchAll(counter)].reduce((sum, [, count]) => sum + Number(count), 0);
    },
    async restartApiServer(meanwhile) {
      await apiServer.stop('SIGKILL');
      await meanwhile?.();
      await startApiServer();
    },
    /** Gives a function that puts etcd back as it is now. Its argument runs before the API server is up again. */
    async backUp() {
      const backup = join(scratch(), 'etcd');
      // It is stopped, and not paused, so that no write is half on the disk.
      const restartEtcd = async (meanwhile) => {
        await etcd.stop('SIGKILL');
        meanwhile();
        Object.assign(etcd, await startEtcd(directory, etcd));
        await until(async () => (await fetch(`${etcd.url}/health`)).ok);
      };
      await restartEtcd(() => cpSync(file('etcd'), backup, { recursive: true }));
      return async (meanwhile) => {
        await apiServer.stop('SIGKILL');
        await restartEtcd(() => {
          rmSync(file('etcd'), { recursive: true });
          cpSync(backup, file('etcd'), { recursive: true });
        });
        await meanwhile?.();
        await startApiServer();
      };
    },
    stop: () => Promise.all([manager, apiServer, etcd].map((process) => process && process.stop('SIGKILL'))),
  };
}
