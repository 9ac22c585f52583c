import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { apiServerFlags, kubectlWith, startEtcd } from '../support/cluster.ts';
import { folders } from '../support/folder.ts';
import { freePort } from '../support/ports.ts';
import { start, until } from '../support/processes.ts';
import { program, repository } from '../support/programs.ts';
import { certsOf } from '../support/x509.ts';

it(
  'boots a real control plane on the example, and kubectl sees no error while its CA is rotated',
  { timeout: 300_000 },
  async () => {
    const port = await freePort();
    const folder = folders();
    const example = readFileSync(join(repository, 'examples/control-plane/pki.yaml'), 'utf8');
    folder.write(
      example.replaceAll(':6443', `:${port}`).replace('  defaults:\n', '  defaults:\n    rotation: {stageFor: 3s}\n'),
    );
    expect((await folder.once()).code).toBe(0);
    const operator = folder.start();

    const file = (name, key) => folder.path(`cp-${name}`, key);
    const pair = (name, certFlag, keyFlag, caFlag) => [
      ...[`${certFlag}=${file(name, 'tls.crt')}`, `${keyFlag}=${file(name, 'tls.key')}`],
      ...(caFlag ? [`${caFlag}=${file(name, 'ca.crt')}`] : []),
    ];
    const etcdFlags = [
      ...[...pair('etcd-server', '--cert-file', '--key-file', '--trusted-ca-file'), '--client-cert-auth'],
      ...[
        ...pair('etcd-peer', '--peer-cert-file', '--peer-key-file', '--peer-trusted-ca-file'),
        '--peer-client-cert-auth',
      ],
    ];
    const etcd = await startEtcd(folder.base, { scheme: 'https', flags: etcdFlags });
    const apiServer = start(program('kube-apiserver'), [
      ...apiServerFlags(etcd, port),
      ...pair('apiserver', '--tls-cert-file', '--tls-private-key-file', '--client-ca-file'),
      ...pair('apiserver-etcd-client', '--etcd-certfile', '--etcd-keyfile', '--etcd-cafile'),
      ...pair('apiserver-kubelet-client', '--kubelet-client-certificate', '--kubelet-client-key'),
      ...pair(
        'front-proxy-client',
        '--proxy-client-cert-file',
        '--proxy-client-key-file',
        '--requestheader-client-ca-file',
      ),
      ...['--requestheader-allowed-names=front-proxy-client', '--requestheader-username-headers=X-Remote-User'],
      ...[
        `--service-account-key-file=${file('sa', 'public.pem')}`,
        `--service-account-signing-key-file=${file('sa', 'private.pem')}`,
      ],
    ]);

    // One kubectl follows the Secret. The other has a copy that was handed out before the rotation.
    const handedOut = join(folder.base, 'handed-out');
    writeFileSync(handedOut, folder.files('cp-super-admin').kubeconfig);
    const [following, stale] = [kubectlWith(file('super-admin', 'kubeconfig')), kubectlWith(handedOut)];
    await until(async () => (await stale(['get', '--raw', '/readyz'])).stdout === 'ok', {
      timeout: 120_000,
      every: 500,
    });
    for (const [name, user] of [
      ['admin', 'kubernetes-admin'],
      ['scheduler', 'system:kube-scheduler'],
      ['kubelet', 'system:node:control-plane'],
    ]) {
      expect((await kubectlWith(file(name, 'kubeconfig'))(['auth', 'whoami'])).stdout).toContain(user);
    }
    await stale(['create', 'serviceaccount', 'probe']);
    expect((await stale(['create', 'token', 'probe'])).stdout).toMatch(/^eyJ/);

    const oldRoot = folder.files('cp-ca')['tls.crt'];
    const errors = [];
    const call = async (kubectl) => {
      const { code, stderr } = await kubectl(['get', '--raw', '/api/v1/namespaces/default']);
      if (code !== 0) errors.push(stderr);
    };
    expect((await folder.command('rotate', 'cp-ca')).code).toBe(0);
    // The API server has reloaded once a client that trusts only the new root gets in.
    const rotated = async () => {
      await Promise.all([call(following), call(stale)]);
      if (folder.files('cp-ca')['tls.crt'] === oldRoot) return false;
      return (
        (await following(['get', '--raw', '/readyz', '--certificate-authority', file('ca', 'tls.crt')])).code === 0
      );
    };
    await until(rotated, { timeout: 120_000 });
    await Promise.all([call(following), call(stale)]);
    expect(errors).toEqual([]);
    expect(certsOf(folder.files('cp-super-admin')['tls.crt'])).toHaveLength(2);
    await Promise.all([operator.stop(), apiServer.stop('SIGKILL'), etcd.stop('SIGKILL')]);
  },
);
