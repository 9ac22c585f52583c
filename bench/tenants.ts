/** A certificate of 20 s in one namespace, while another does the worst that it may. */
import { setTimeout as delay } from 'node:timers/promises';
import { startCluster } from '../test/support/cluster.ts';
import { certificate, decodeFiles, issuer, kindOf, kinds, pki } from '../test/support/manifests.ts';
import { until } from '../test/support/processes.ts';
import { certsOf, endOf, openssl } from '../test/support/x509.ts';
import { follow, inParallel, isReady, patient, report, timed } from './measure.ts';
import { options } from './options.ts';

const count = Number(options.certificates);
const cluster = await startCluster();
const { store } = cluster;
const createAll = (objects) => inParallel(objects, (object) => store.create(kindOf(object), object));
const leaves = (length) => Array.from({ length }, (_, index) => `leaf-${index}`);
const slowly = { ...patient, every: 250 };
const operator = cluster.startOperator();

// One for each lane that a neighbour can fill.
const quiet = await cluster.namespace();
const brief = { ecdsa: {}, rsa: { privateKey: { algorithm: 'RSA', rotationPolicy: 'Always' } } };
const ends = new Map();
let least;
const secrets = await follow(store, kinds.Secret, quiet, (secret) => {
  const { name } = secret.metadata;
  if (!(name in brief)) return;
  least = Math.min(least, (ends.get(name) ?? Infinity) - Date.now());
  ends.set(name, endOf(certsOf(decodeFiles(secret)['tls.crt'])[0]));
});
await createAll(pki({}, quiet));
await createAll(
  Object.entries(brief).map(([name, spec]) => certificate(`${quiet}/${name}`, { duration: '20s', ...spec })),
);
await secrets.all(Object.keys(brief), Boolean);

/** The row for the least time that one of them had left, up to its first renewal after the job. */
async function timeLeft(during, job) {
  least = Infinity;
  await job();
  const before = new Map(ends);
  await until(() => [...ends].every(([name, end]) => end > before.get(name)), slowly);
  return [`Least time left of a 20 s certificate, beside ${during} (s)`, least / 1000, { over: 0 }];
}

/** Every byte that etcd was asked to store, which is what it grows by until it is compacted. */
async function etcdBytes() {
  const metrics = await (await fetch(`${cluster.etcd.url}/metrics`)).text();
  return Number(/^etcd_(?:debugging_)?mvcc_total_put_size_in_bytes (\S+)$/m.exec(metrics)[1]);
}

async function revoking(length) {
  const namespace = await cluster.namespace();
  const names = leaves(length);
  const certificates = await follow(store, kinds.Certificate, namespace);
  const [self, root] = pki({}, namespace);
  await createAll([self, root, issuer(`${namespace}/ca`, { ca: { secretName: 'root' }, trustSecretName: 'trust' })]);
  await createAll(names.map((name) => certificate(`${namespace}/${name}`, { deletionPolicy: 'Revoke' })));
  await certificates.all(names, isReady);
  certificates.stop();

  const before = await etcdBytes();
  let time, bytes;
  const row = await timeLeft(`${length} revocations`, async () => {
    time = await timed(async () => {
      await inParallel(names, (name) => store.delete(kinds.Certificate, { namespace, name }));
      await until(
        async () => (await store.list(kinds.Certificate, { namespace }, { limit: 2 })).items.length === 1,
        slowly,
      );
    });
    bytes = (await etcdBytes()) - before;
  });
  const crl = decodeFiles(await store.get(kinds.Secret, { namespace, name: 'trust' }))['ca.crl'];
  const listed = openssl(['crl', '-noout', '-text'], crl).split('Serial Number').length - 1;
  return { row, time, mebibytes: bytes / 2 ** 20, missing: length - listed };
}

/** The backlog is given up after `seconds`, since all of it would take many minutes and show no more. */
async function askingForKeys(size, length, seconds) {
  const namespace = await cluster.namespace();
  const names = leaves(length);
  await createAll(pki({}, namespace));
  const row = await timeLeft(`${length} RSA-${size} requests`, async () => {
    await createAll(
      names.map((name) => certificate(`${namespace}/${name}`, { privateKey: { algorithm: 'RSA', size } })),
    );
    await delay(seconds * 1000);
  });
  await inParallel(names, (name) => store.delete(kinds.Certificate, { namespace, name }));
  return row;
}

const [half, whole] = [await revoking(Math.ceil(count / 2)), await revoking(count)];
const pair = (field, unit) => `(${whole[field].toFixed(1)}, ${half[field].toFixed(1)} ${unit})`;
report([
  half.row,
  whole.row,
  ['Revocations that the CRL lacks', half.missing + whole.missing, 0],
  [`Time for ${count} revocations, over that for half as many ${pair('time', 's')}`, whole.time / half.time, 3],
  [`Bytes stored in etcd for them, over the same ${pair('mebibytes', 'MiB')}`, whole.mebibytes / half.mebibytes, 2.6],
]);
report([await askingForKeys(2048, count, 60)]);
report([await askingForKeys(4096, Math.ceil(count / 10), 30)]);
secrets.stop();
await operator.stop();
await cluster.stop();
