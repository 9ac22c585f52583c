/** The files of the emulated machine. kubelet, containerd and runc are copied here, and run only in there. */
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { copy, copyLibraries, write } from '../../scripts/oci.js';
import { scratch } from '../support/processes.ts';
import { program } from '../support/programs.ts';
import { env, unpacked } from './programs.ts';

export const gates = { PodCertificateRequest: true, ClusterTrustBundle: true, ClusterTrustBundleProjection: true };
export const podRange = '10.244.0.0/24';

const kubelet = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  featureGates: gates,
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
  cgroupDriver: 'cgroupfs',
  makeIPTablesUtilChains: false,
  // Nothing answers there. Without one, each Pod gets a warning.
  clusterDNS: ['10.96.0.10'],
  resolvConf: '',
  // An image that is collected cannot be pulled again.
  imageGCHighThresholdPercent: 100,
  localStorageCapacityIsolation: false,
};
const containerd = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/peer:test"
cni = { bin_dir = "/usr/lib/cni", conf_dir = "/etc/cni" }
`;
const ipam = { type: 'host-local', subnet: podRange, routes: [{ dst: '0.0.0.0/0' }] };
const network = { cniVersion: '1.0.0', name: 'pods', plugins: [{ type: 'bridge', isGateway: true, ipam }] };

function rootWith(init: string, folders: string[]): string {
  const root = scratch();
  chmodSync(root, 0o755);
  for (const folder of folders) mkdirSync(join(root, folder), { recursive: true });
  copy(unpacked('bin/busybox'), join(root, 'bin/busybox'));
  copy(join(import.meta.dirname, init), join(root, 'init'));
  chmodSync(join(root, 'init'), 0o755);
  return root;
}

function initramfs(version: string): string {
  const root = rootWith('initramfs.sh', ['proc', 'dev', 'disk']);
  const modules = unpacked(`lib/modules/${version}`);
  const needed = /\/(virtio(_ring|_pci\w*|_blk|_net)?|(net_)?failover|overlay|bridge|stp|llc|veth)\.ko/;
  for (const path of readdirSync(modules, { recursive: true, encoding: 'utf8' }).filter((path) => needed.test(path)))
    copy(join(modules, path), join(root, 'lib/modules', version, basename(path)));
  const input = readdirSync(root, { recursive: true }).sort().join('\n');
  const file = join(scratch(), 'initramfs');
  write(
    file,
    execFileSync(unpacked('bin/busybox'), ['cpio', '-o', '-H', 'newc'], {
      cwd: root,
      input,
      maxBuffer: 2 ** 28,
      stdio: 'pipe',
    }),
  );
  return file;
}

function disk(kubeconfig: string, images: string[]): string {
  const root = rootWith('init.sh', ['proc', 'sys', 'dev', 'run', 'tmp', 'shared', 'var/log']);
  symlinkSync('/run', join(root, 'var/run'));
  const programs = {
    bin: [
      // The package of the API server brings it along.
      join(dirname(program('kube-apiserver')), 'kubelet'),
      ...['bin/containerd', 'bin/containerd-shim-runc-v2', 'bin/ctr', 'sbin/runc'].map(unpacked),
    ],
    'usr/lib/cni': ['bridge', 'host-local', 'loopback'].map((name) => unpacked(`lib/cni/${name}`)),
  };
  for (const [folder, files] of Object.entries(programs))
    for (const file of files) {
      copy(file, join(root, folder, basename(file)));
      copyLibraries(file, root, env);
    }
  for (const image of images) copy(image, join(root, 'images', basename(image)));
  copy(kubeconfig, join(root, 'etc/kubeconfig'));
  write(join(root, 'etc/kubelet.json'), JSON.stringify(kubelet));
  write(join(root, 'etc/containerd/config.toml'), containerd);
  write(join(root, 'etc/cni/pods.conflist'), JSON.stringify(network));
  write(join(root, 'etc/hosts'), '127.0.0.1 localhost\n');
  write(join(root, 'etc/resolv.conf'), '');
  write(join(root, 'etc/passwd'), 'root:x:0:0::/:/bin/sh\n');
  write(join(root, 'etc/machine-id'), `${'1'.repeat(32)}\n`);
  const file = join(scratch(), 'disk');
  execFileSync(unpacked('sbin/mke2fs'), ['-q', '-t', 'ext4', '-O', '^has_journal', '-d', root, file, '4G'], { env });
  return file;
}

/** The command that boots it, under software emulation, joined to the tap device `tap0`. */
export function qemuCommand(kubeconfig: string, images: string[]): string[] {
  const version = readdirSync(unpacked('lib/modules')).sort().at(-1);
  return [
    unpacked('bin/qemu-system-x86_64'),
    ...['-L', unpacked('share/qemu'), '-L', unpacked('share/seabios')],
    ...'-accel tcg -cpu Nehalem -smp 2 -m 2G -nodefaults -display none -no-reboot -serial stdio'.split(' '),
    ...['-kernel', unpacked(`boot/vmlinuz-${version}`), '-initrd', initramfs(version)],
    // With norandmaps, a program has the same addresses each time, and QEMU need not translate it again.
    ...['-append', 'console=ttyS0 quiet panic=-1 mitigations=off norandmaps no_timer_check perennial-test-guest'],
    ...['-drive', `file=${disk(kubeconfig, images)},format=raw,if=virtio,cache=unsafe`],
    ...['-netdev', 'tap,id=net,ifname=tap0,script=no,downscript=no', '-device', 'virtio-net-pci,netdev=net,romfile='],
  ];
}
