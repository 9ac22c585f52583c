/** Real Helm on a real API server, from where a cluster may stand before it. */
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { chart, everyFeature, helm } from '../support/chart.ts';
import { startCluster } from '../support/cluster.ts';
import { firstRelease } from '../support/first-release.ts';
import { perennial } from '../support/processes.ts';

let cluster: Awaited<ReturnType<typeof startCluster>>;
let oldChart: string;
beforeAll(async () => {
  cluster = await startCluster({ install: false });
  oldChart = join(firstRelease('charts'), 'charts', 'perennial');
});
afterAll(() => cluster?.stop());

const release = (args: string[], values?: object) =>
  helm([...args, '-n', 'pki', '--kubeconfig', cluster.kubeconfig], values);
const install = (from: string, values?: object) => release(['install', 'certs', from, '--create-namespace'], values);
const upgrade = (values?: object) => release(['upgrade', 'certs', chart, '--reuse-values'], values);
const succeeds = async (call: Promise<object>) =>
  expect(await call).toMatchObject({ code: 0, stderr: expect.not.stringContaining('Error') });
const get = async (...args: string[]) =>
  JSON.parse((await cluster.kubectl(['get', ...args, '-n', 'pki', '-o', 'json'])).stdout);
const applyCrds = async () => succeeds(cluster.kubectl(['apply', '-f', '-'], (await perennial('crds')).stdout));
afterEach(async () => {
  await release(['uninstall', 'certs']);
  await cluster.kubectl(['delete', 'crd', '--all']);
});

it('installs after the CRDs were applied by hand, and never touches them', async () => {
  await applyCrds();
  const before = await get('crd');
  await succeeds(install(chart));
  await succeeds(upgrade({ replicas: 1 }));
  await succeeds(release(['uninstall', 'certs']));
  expect((await get('crd')).items.map(({ metadata }) => metadata.uid + metadata.generation)).toEqual(
    before.items.map(({ metadata }) => metadata.uid + metadata.generation),
  );
});

it('adds a CRD that is missing among them', async () => {
  await applyCrds();
  await cluster.kubectl(['delete', 'crd', 'bundles.perennial.dev']);
  await succeeds(install(chart));
  await succeeds(cluster.kubectl(['get', 'crd', 'bundles.perennial.dev']));
});

it('names a field that they lack, with a cure that works', async () => {
  await succeeds(cluster.kubectl(['apply', '-f', join(oldChart, 'files', 'crds.yaml')]));
  expect((await install(chart)).stderr).toMatch(/certificates\.perennial\.dev .* it lacks spec\.\S+\. Apply/);
  await applyCrds();
  await succeeds(install(chart));
});

it('upgrades from the first release with --reuse-values, and then takes each new value by itself', async () => {
  await succeeds(install(oldChart, { ...everyFeature, replicas: 3 }));
  await succeeds(upgrade());
  const { spec } = await get('deployment', 'certs');
  expect(spec.replicas).toBe(3);
  expect(spec.template.spec.containers[0].args.filter((arg) => /=$|no value|nil|:0$/.test(arg))).toEqual([]);
  expect(JSON.stringify(await get('crd', 'certificates.perennial.dev'))).toContain('"probes"');
  await succeeds(
    upgrade({
      image: { digest: `sha256:${'ab'.repeat(32)}` },
      trustManager: { serve: true },
      networkPolicy: { enabled: true },
      proxy: { secretName: 'proxy' },
      extraRoots: { pem: rootCertificates[0] },
    }),
  );
  expect((await get('networkpolicy', 'certs')).spec.ingress).toHaveLength(3);
  for (const hostNetwork of [true, false]) {
    await succeeds(upgrade({ hostNetwork, networkPolicy: { enabled: false } }));
    const { strategy, template } = (await get('deployment', 'certs')).spec;
    expect(strategy.rollingUpdate.maxSurge).toBe(hostNetwork ? 0 : '25%');
    expect(template.spec.dnsPolicy).toBe(hostNetwork ? 'ClusterFirstWithHostNet' : 'ClusterFirst');
  }
});
