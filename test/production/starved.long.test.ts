/** An operator that gets next to no processor time, as under a low CPU limit or on a node that has just booted. */
import { setTimeout as delay } from 'node:timers/promises';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { certificate, condition, kinds, pki, toYaml } from '../support/manifests.ts';
import { until } from '../support/processes.ts';

let cluster: Awaited<ReturnType<typeof startCluster>>;
beforeAll(async () => (cluster = await startCluster()));
afterAll(() => cluster?.stop());

const patiently = { timeout: 400_000, every: 200 };
const lease = async () => (await cluster.store.get(kinds.Lease, { namespace: 'perennial', name: 'perennial' }))?.spec;

/** It runs for 15 ms of each second from the moment that it has loaded, which is how a CPU limit works too. */
async function replica({ starved = false } = {}) {
  const operator = cluster.startOperator('--leader-elect', '--metrics-address=127.0.0.1:0');
  const said = (text: string) => until(() => operator.output.includes(text), { ...patiently, every: 5 });
  const feed = () => ((starved = false), starving);
  onTestFinished(() => feed().then(() => operator.stop()));
  const starving = said('Waiting for the Lease').then(async () => {
    while (starved) {
      operator.signal('SIGSTOP');
      await delay(985);
      operator.signal('SIGCONT');
      await delay(15);
    }
  });
  await said('Waiting for the Lease');
  const get = (path: string) => fetch(`http://127.0.0.1:${/metrics on port (\d+)/.exec(operator.output)[1]}${path}`);
  return { operator, said, feed, get, metrics: async () => (await get('/metrics')).text() };
}

async function issue(name: string): Promise<void> {
  await cluster.kubectl(['apply', '-f', '-'], toYaml([...pki(), certificate(name)]));
  const ready = async () =>
    condition(await cluster.store.get(kinds.Certificate, { namespace: 'default', name }), 'Ready');
  await until(async () => (await ready()).status === 'True', patiently);
}

it('takes the Lease once it has read the cluster, and keeps it', { timeout: 420_000 }, async () => {
  const { operator } = await replica({ starved: true });
  const ended = operator.exited.then((code) => `${operator.output}It ended with ${code}.`);
  expect(await Promise.race([issue('slowly'), ended])).toBeUndefined();
  expect(await lease()).toMatchObject({ leaseTransitions: 0, holderIdentity: expect.any(String) });
  expect(operator.output).toMatch(/Reading the cluster[^]*Leading/);
});

it(
  'leaves the Lease to a replica that is quicker, stands by without caches, and takes over later',
  { timeout: 420_000 },
  async () => {
    const slow = await replica({ starved: true });
    await slow.said('Reading the cluster');
    await slow.feed();
    slow.operator.signal('SIGSTOP');
    const quick = await replica();
    await issue('quickly');
    slow.operator.signal('SIGCONT');
    await slow.said('stands by');
    await until(async () => (await slow.get('/readyz')).ok);
    expect(await slow.metrics()).not.toContain('name="quickly"');

    expect(await quick.operator.stop()).toBe(0);
    await issue('later');
    expect(await slow.metrics()).toMatch(/name="quickly"[^]*^perennial_active 1/m);
    expect((await slow.get('/healthz')).status).toBe(200);
  },
);
