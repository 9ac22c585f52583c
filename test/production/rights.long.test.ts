/** The chart's rights have to last beyond the first minutes, in which the other tests end. */
import { expect, it, onTestFinished } from 'vitest';
import { everyFeature } from '../support/chart.ts';
import { startCluster } from '../support/cluster.ts';
import { podFlags } from '../support/pods.ts';
import { until } from '../support/processes.ts';

it('is refused nothing when its watches are renewed', { timeout: 300_000 }, async () => {
  const cluster = await startCluster({ flags: podFlags });
  onTestFinished(() => void cluster.stop());
  await cluster.grant({ ...everyFeature, trustManager: { serve: true }, podCertificates: true });
  const features = ['--serve-cert-manager', '--serve-trust-manager', '--pod-certificates'];
  const operator = cluster.startOperator('--watch-timeout=3s', ...features);
  onTestFinished(() => void operator.stop());
  // Nobody else watches these, and the server counts a watch when it has ended.
  const ended = /^apiserver_request_total\{.*resource="clusterissuers".*verb="WATCH".*\} (\d+)$/m;
  const renewals = async () => Number(ended.exec((await cluster.kubectl(['get', '--raw', '/metrics'])).stdout)[1]);
  await until(async () => (await renewals()) >= 3, { every: 1000 });
  expect(operator.output).toContain("Serving trust-manager's objects");
  expect(operator.output).not.toMatch(/forbidden|Standing by/);
});
