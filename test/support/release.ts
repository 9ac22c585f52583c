/** The chart on a cluster with no kubelet: what it applies is applied, and its container runs as a process on loopback. */
import { rendered } from './chart.ts';
import { namespace, toYaml } from './manifests.ts';
import { freePort } from './ports.ts';
import { startPerennial } from './processes.ts';

/** Returns a way to start a replica with the chart's arguments and account. The Service leads to `port`. */
export async function installChart(cluster, values) {
  const port = await freePort();
  const objects = await rendered(values);
  for (const object of objects) {
    if (object.kind === 'Service') object.spec = { type: 'ExternalName', externalName: 'localhost' };
    for (const { clientConfig } of object.webhooks ?? []) clientConfig.service.port = port;
  }
  const applied = objects.filter(({ kind }) => !/Deployment|Budget/.test(kind));
  const { code, stderr } = await cluster.kubectl(['apply', '-f', '-'], toYaml([namespace('perennial'), ...applied]));
  if (code !== 0) throw new Error(stderr);
  const kubeconfig = cluster.kubeconfigOf(await cluster.tokenOf('perennial', 'perennial'));
  const [, ...args] = objects.find(({ kind }) => kind === 'Deployment').spec.template.spec.containers[0].args;
  return {
    port,
    start: ({ webhookPort = port, flags = [] } = {}) =>
      startPerennial(
        ...args.map((arg) => arg.replace(':10250', `127.0.0.1:${webhookPort}`).replace(':9402', '127.0.0.1:0')),
        ...['--kubeconfig', kubeconfig, ...flags],
      ),
  };
}
