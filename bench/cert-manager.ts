/** Side by side with cert-manager's controller, on the same objects, each time on a new API server. */
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { startCluster } from '../test/support/cluster.ts';
import { caIssuer, certificate, kindOf, kinds, secret, theirs } from '../test/support/manifests.ts';
import { perennial, start, until } from '../test/support/processes.ts';
import { installChart } from '../test/support/release.ts';
import { opensslCA } from '../test/support/x509.ts';
import {
  follow,
  inParallel,
  inTurns,
  isReady,
  median,
  peakMiB,
  processorSeconds,
  range,
  report,
  timed,
} from './measure.ts';
import { options } from './options.ts';

const controller = resolve(process.env.INIT_CWD ?? '.', options['cert-manager']);
if (!existsSync(controller)) {
  console.error(`--cert-manager: ${controller} does not exist. Name the program of cert-manager's controller.`);
  process.exit(2);
}

const sides = {
  async ours(cluster) {
    const release = await installChart(cluster, { certManager: { serve: true } });
    return () => release.start();
  },
  theirs: (cluster) => () =>
    start(controller, [
      ...[
        `--kubeconfig=${cluster.kubeconfig}`,
        '--kube-api-qps=10000',
        '--kube-api-burst=10000',
        '--concurrent-workers=32',
      ],
      ...['--metrics-listen-address=127.0.0.1:0', '--internal-healthz-listen-address=127.0.0.1:0', '--v=0'],
      '--controllers=*,-orders,-challenges,-certificaterequests-issuer-acme,-certificaterequests-issuer-venafi',
    ]),
};

/** With `backlog`, the Certificates wait for the process to start. Otherwise they are applied while it runs. */
async function measure(side, count, algorithm, backlog) {
  const cluster = await startCluster({ install: false });
  await cluster.kubectl(['apply', '-f', '-'], (await perennial('crds', '--cert-manager')).stdout);
  await cluster.installCrds();
  const begin = await sides[side](cluster);
  const create = (objects) => inParallel(objects, (object) => cluster.store.create(kindOf(object), object));
  const leaves = (names) => names.map((name) => theirs(certificate(name, { privateKey: { algorithm } })));
  const names = Array.from({ length: count }, (_, index) => `leaf-${index}`);
  await until(() => cluster.store.list(kinds.TheirCertificateRequest, {}));
  const certificates = await follow(cluster.store, kinds.TheirCertificate, 'default');
  await create([secret('root', opensslCA({ days: 3650 })), theirs(caIssuer())]);

  let running, idle;
  if (backlog) await create(leaves(names));
  else {
    running = begin();
    await create(leaves(['sample']));
    await certificates.all(['sample'], isReady);
    idle = peakMiB(running);
  }
  const before = { writes: await cluster.requests(), processor: running ? processorSeconds(running) : 0 };
  const time = await timed(async () => {
    if (backlog) running = begin();
    else await create(leaves(names));
    await certificates.all(names, isReady);
  });
  const [processor, memory] = [processorSeconds(running) - before.processor, peakMiB(running)];
  const writes = ((await cluster.requests()) - before.writes) / count - (backlog ? 0 : 1);

  certificates.stop();
  await running.stop('SIGKILL');
  await cluster.stop();
  return { time, processor, memory, writes, idle };
}

for (const [label, count, algorithm, least] of [
  ['P-256', 1000, 'ECDSA', 5],
  ['RSA-2048', Number(options['rsa-certificates']), 'RSA', process.versions.node.startsWith('20.') ? 1 : 2],
])
  for (const backlog of [true, false]) {
    const rounds = await inTurns(() =>
      Object.fromEntries(Object.keys(sides).map((side) => [side, () => measure(side, count, algorithm, backlog)])),
    );
    const ratios = rounds.map(({ ours, theirs: other }) => other.time / ours.time);
    const row = (what, field, limit) =>
      Object.keys(sides).map((side) => [
        `  ${what}, ${side}`,
        median(rounds.map((round) => round[side][field])),
        side === 'ours' ? limit : undefined,
      ]);
    report([
      [
        `${count} ${label}, ${backlog ? 'waiting at the start' : 'applied while it runs'}: their time over ours (${range(ratios)})`,
        median(ratios),
        backlog ? { over: least } : undefined,
      ],
      ...row('Time (s)', 'time'),
      ...row('Processor time (s)', 'processor'),
      ...row('Writes per certificate', 'writes'),
      ...row('Peak memory (MiB)', 'memory'),
      ...(backlog ? [] : row('Memory with one certificate (MiB)', 'idle', 100)),
    ]);
  }
