/** A control plane and one emulated node, in network and process namespaces of their own, with no way out. */
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { writeKubeconfig } from '../support/cluster.ts';
import { toYaml } from '../support/manifests.ts';
import { command, run, scratch, start, until } from '../support/processes.ts';
import { program } from '../support/programs.ts';
import { gates, podRange, qemuCommand } from './guest.ts';
import { env, unpacked } from './programs.ts';

/** Each look starts a program, and takes processor time from the guest. */
export const eventually = <T>(probe: () => Promise<T>): Promise<T> => until(probe, { timeout: 400_000, every: 2_000 });

/** Everything in it ends with its first process, and that with the pipe from this one. */
async function isolate() {
  const flags = ['--map-root-user', '--net', '--pid', '--kill-child'];
  const first = start('unshare', [...flags, 'sh', '-c', 'echo ready; exec cat'], { stdio: 'pipe' });
  await until(() => first.output);
  if (first.output !== 'ready\n') throw new Error(`The node needs user namespaces: ${first.output}`);
  const of = (name: string) => `/proc/${first.pid}/ns/${name}`;
  const enter = [
    `--user=${of('user')}`,
    `--net=${of('net')}`,
    `--pid=${of('pid_for_children')}`,
    '--preserve-credentials',
  ];
  return {
    stop: () => first.stop('SIGKILL'),
    start: (args: string[], options = {}) => start('nsenter', [...enter, ...args], options),
    /** Gives its output, and throws if it fails. */
    async run(args: string[], options = {}): Promise<string> {
      const { code, stdout, stderr } = await run('nsenter', [...enter, ...args], options);
      if (code !== 0) throw new Error(`${args.join(' ')}: ${stderr}${stdout}`);
      return stdout;
    },
  };
}

/** The API server has the first Service address itself, so that Pods reach it without kube-proxy. */
const network = `link set lo up
address add 10.96.0.1/32 dev lo
tuntap add tap0 mode tap
address add 10.0.0.1/24 dev tap0
link set tap0 up
route add ${podRange} via 10.0.0.2
`;

export async function startNode(images: string[]) {
  const inside = await isolate();
  await inside.run([unpacked('bin/ip'), '-batch', '-'], { input: network, env });

  const directory = scratch();
  const file = (name: string) => join(directory, name);
  const [admin, node] = [randomUUID(), randomUUID()];
  writeFileSync(file('tokens'), `${admin},admin,admin,system:masters\n${node},system:node:guest,guest,system:nodes\n`);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFileSync(file('sa.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
  const server = 'https://10.96.0.1';
  const kubeconfig = writeKubeconfig(
    file('admin'),
    { server, 'certificate-authority': file('apiserver.crt') },
    { token: admin },
  );
  const asAdmin = {
    env: { ...process.env, KUBECONFIG: kubeconfig, KUBECACHEDIR: scratch(), HELM_CACHE_HOME: scratch() },
  };
  const kubectl = (args: string[], input?: string) => inside.run([program('kubectl'), ...args], { ...asAdmin, input });

  inside.start([program('etcd'), '--data-dir', file('etcd')]);
  const apiServer = inside.start([
    program('kube-apiserver'),
    ...[
      '--etcd-servers=http://127.0.0.1:2379',
      '--bind-address=10.96.0.1',
      '--secure-port=443',
      '--advertise-address=10.0.0.1',
    ],
    ...['--service-cluster-ip-range=10.96.0.0/16', '--endpoint-reconciler-type=none', '--enable-aggregator-routing'],
    ...[
      '--authorization-mode=Node,RBAC',
      '--enable-admission-plugins=NodeRestriction',
      `--token-auth-file=${file('tokens')}`,
    ],
    ...[`--cert-dir=${directory}`, '--kubelet-preferred-address-types=InternalIP'],
    ...[`--service-account-key-file=${file('sa.key')}`, `--service-account-signing-key-file=${file('sa.key')}`],
    '--service-account-issuer=https://kubernetes.default.svc',
    `--feature-gates=${Object.keys(gates).map((gate) => `${gate}=true`)}`,
    '--runtime-config=certificates.k8s.io/v1alpha1=true,certificates.k8s.io/v1beta1=true',
  ]);
  await until(() => kubectl(['get', '--raw', '/readyz']), { timeout: 120_000, every: 500 }).catch((cause) => {
    throw new Error(`The API server did not start:\n${apiServer.output.slice(-2000)}`, { cause });
  });
  const client = [`--kubeconfig=${kubeconfig}`, '--secure-port=0', '--leader-elect=false'];
  inside.start([join(dirname(program('kube-apiserver')), 'kube-scheduler'), ...client]);
  // A slow node is not a dead one.
  inside.start([
    program('kube-controller-manager'),
    ...client,
    `--root-ca-file=${file('apiserver.crt')}`,
    '--node-monitor-grace-period=10m',
  ]);

  const ca = readFileSync(file('apiserver.crt'), 'base64');
  const login = writeKubeconfig(file('kubelet'), { server, 'certificate-authority-data': ca }, { token: node });
  const qemu = inside.start(qemuCommand(login, images), {
    env: { ...env, QEMU_MODULE_DIR: unpacked('lib/x86_64-linux-gnu/qemu') },
  });
  const get = async (...args: string[]) => JSON.parse(await kubectl(['get', ...args, '-o', 'json']));
  /** Runs a line of shell in the guest, as its root. */
  const guest = (line: string) =>
    inside.run([unpacked('bin/busybox'), 'nc', '10.0.0.2', '2323'], { input: `exec 2>&1; ${line}\nexit\n` });

  let ended = false;
  void qemu.exited.then(() => (ended = true));
  await eventually(async () => ended || (await kubectl(['get', 'node', 'guest'])).includes(' Ready')).catch(
    () => (ended = true),
  );
  if (ended)
    throw new Error(`The node did not start:\n${qemu.output}${await guest('tail -20 /var/log/*').catch(String)}`);

  return {
    kubectl,
    get,
    guest,
    apply: (objects: object[]) => kubectl(['apply', '-f', '-'], toYaml(objects)),
    helm: (args: string[], values = {}) =>
      inside.run([program('helm'), ...args, '--values', '-'], { ...asAdmin, input: JSON.stringify(values) }),
    /** Any other program that reads KUBECONFIG. */
    run: (args: string[]) => inside.run(args, asAdmin),
    perennial: (...args: string[]) => inside.run([process.execPath, command, ...args], asAdmin),
    stop: inside.stop,
  };
}

export type Node = Awaited<ReturnType<typeof startNode>>;
