/** Certificates under a root whose key is in real Vault, beside the same under a local key and as many bare signing calls. */
import { randomBytes } from 'node:crypto';
import { Agent } from 'node:https';
import { keptIn, startTransit } from '../test/support/servers/key-services.ts';
import { proxy, request } from '../test/support/servers/stub.ts';
import { startBatches } from './batches.ts';
import { inParallel, inTurns, median, overFloor, processorTime, report, timed } from './measure.ts';
import { options } from './options.ts';

const count = Number(options.certificates);
const [{ cluster, prepare }, vault] = await Promise.all([startBatches(), startTransit()]);
const inVault = (server) =>
  prepare(count, undefined, undefined, async (namespace) => ({
    objects: await vault.objects(namespace, { server }),
    spec: keptIn('vault'),
  }));

// The same request as ours, under the same policy, over connections that are kept.
const name = 'perennial.bare.0';
await vault.call(`transit/keys/${name}`, { type: 'ecdsa-p256' });
const headers = { 'X-Vault-Token': await vault.token({ policies: await vault.policies(['bare']) }) };
const body = JSON.stringify({ input: randomBytes(32).toString('base64'), prehashed: true, key_version: 1 });
const bare = (agent = new Agent({ keepAlive: true })) =>
  timed(() =>
    inParallel(Array.from({ length: count }), async () => {
      const { status } = await request(`${vault.url}/v1/transit/sign/${name}`, { headers, body, agent });
      if (status !== 200) throw new Error(`Vault answered HTTP ${status}.`);
    }),
  ).finally(() => agent.destroy());

const rounds = await inTurns(async () => {
  const [local, remote] = [await prepare(count), await inVault(vault.url)];
  return { bare, local: local.issueAndStop, ours: remote.issueAndStop };
});

// Counting takes a proxy, so it has a batch of its own, which is not timed.
const front = await proxy(vault.url, { tls: true });
const batch = await inVault(front.url);
front.reset();
await batch.issueAndStop();

const medianOf = (pick) => median(rounds.map(pick));
const sums = rounds.map(({ bare, local, ours }) => ({ ours, floor: bare + local.time }));
report([
  overFloor(`Time for ${count} in Vault, over bare calls plus a local key's`, sums, 1.5),
  ['The bare signing calls alone (s)', medianOf(({ bare }) => bare)],
  [`Calls to Vault per certificate (${front.requests.length} in all)`, front.requests.length / count, 1],
  processorTime(
    'Processor time per certificate',
    rounds.map(({ ours }) => ours),
  ),
  [`Peak memory with ${count} certificates (MiB)`, medianOf(({ ours }) => ours.memory), 150],
]);
await Promise.all([vault.stop(), cluster.stop()]);
