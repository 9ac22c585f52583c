/** Every parser of ours, on damaged copies of good input. None may throw what it does not declare, or hang. */
import { createSocket } from 'node:dgram';
import { truncateSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import packet from 'dns-packet';
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { parseDuration } from '../../src/api/time.ts';
import { denial } from '../../src/core/request/policy.ts';
import { readCurrent } from '../../src/core/secret/current.ts';
import { Resolver } from '../../src/issuers/acme/dns/resolver.ts';
import { Fault } from '../../src/issuers/fault.ts';
import { inMemory } from '../../src/keys/memory.ts';
import { certFromBase64, readCerts } from '../../src/pki/cert.ts';
import { readCrls, signCrl } from '../../src/pki/crl.ts';
import { readRequest } from '../../src/pki/csr.ts';
import { encodeName, normalise } from '../../src/pki/names.ts';
import { readPem, toPem } from '../../src/pki/pem.ts';
import { readPrivateKey } from '../../src/pki/private-key.ts';
import { encodeSubject, parseSubject, readSubject } from '../../src/pki/subject.ts';
import { StoreError } from '../../src/runtime/store.ts';
import { Credentials } from '../../src/stores/kubernetes/credentials.ts';
import { KubernetesStore } from '../../src/stores/kubernetes/kubernetes-store.ts';
import { csrOf } from '../cert-manager/support.ts';
import { writeKubeconfig } from '../support/cluster.ts';
import { folders } from '../support/folder.ts';
import { certificate, kinds, secret, toYaml, tree } from '../support/manifests.ts';
import { freePort } from '../support/ports.ts';
import { command, run } from '../support/processes.ts';
import { serve } from '../support/servers/stub.ts';
import { caExtensions, opensslCA, temporaryFile } from '../support/x509.ts';

const seeded = (numRuns) => ({ seed: 20261225, numRuns });
/** With a few bytes changed, put in, taken out or repeated. */
const damaged = (...good) =>
  fc
    .tuple(
      fc.constantFrom(...good),
      fc.array(fc.tuple(fc.noBias(fc.nat()), fc.nat(2), fc.uint8Array({ maxLength: 2 }), fc.nat(12)), {
        minLength: 1,
        maxLength: 4,
      }),
    )
    .map(([input, edits]) =>
      edits.reduce((bytes, [place, cut, added, again]) => {
        const at = place % (bytes.length + 1);
        const fresh = again > 4 ? Buffer.alloc(cut, added[0] ?? 0) : added;
        const put = again > 10 ? bytes.subarray(at, at + again) : fresh;
        return Buffer.concat([bytes.subarray(0, at), put, bytes.subarray(at + cut)]);
      }, Buffer.from(input)),
    );
const texts = (...good) => fc.oneof(damaged(...good).map(String), fc.string({ unit: 'binary' }));
const holds = (inputs, check, runs = 3000) =>
  fc.assert(
    fc.property(inputs, (input) => void check(input)),
    seeded(runs),
  );

const names = 'subjectAltName=DNS:a.test,IP:10.0.0.1,URI:spiffe://a/b,email:a@b.test,otherName:1.2.3;UTF8:x';
const files = opensslCA({ extensions: [...caExtensions, names, 'nameConstraints=permitted;IP:10.0.0.0/255.0.0.0'] });
const derOf = (pem) => readPem(pem)[0].der;

it('durations', () =>
  holds(texts('90d', '1h30m', '8760h0m0.5s', '1'.repeat(60)), (text) =>
    expect(parseDuration(text) ?? 0).toBeGreaterThanOrEqual(0),
  ));

it.each([
  ['dns', 'Wörter.example.test.'],
  ['email', 'Name@Example.test'],
  ['uri', 'spiffe://td/ns/ä?b#c'],
  ['ip', '::ffff:10.0.0.1'],
  ['ipRange', 'fd00::/64'],
])('names of the type %s', (type, good) =>
  holds(texts(good), (text) => {
    const value = normalise[type](text);
    if (value !== undefined) expect(encodeName({ type: type.replace('Range', ''), value }).length).toBeGreaterThan(2);
  }),
);

it('subjects, and the policy on them', () =>
  holds(texts('CN=api\\, Inc+UID=7,O=\\53hop;2.5.4.6=#13024e4f'), (text) => {
    const parsed = parseSubject(text);
    if (typeof parsed === 'string') return;
    const subject = encodeSubject(parsed);
    expect(readSubject(subject).flat()).toHaveLength(parsed.flat().length);
    expect(
      denial({ commonNames: ['*a*a*b'] }, { subject, names: [], namespace: 'a', isCA: false, duration: 1 }),
    ).toBeDefined();
  }));

it('PEM, keys and records', () =>
  holds(
    texts(files['tls.crt'], files['tls.key'], '{"fingerprint":"a","revision":1,"issuer":"a","request":{}}'),
    (text) => {
      const found = annotatedSecret(text);
      expect(readCurrent(found).secret).toBe(found);
    },
  ));
const annotatedSecret = (text) => ({
  ...secret('a', { 'tls.crt': text, 'tls.key': text }),
  metadata: { name: 'a', annotations: { 'perennial.dev/record': text } },
});

it('the DER of certificates, keys, requests and CRLs', async () => {
  const key = readPrivateKey(files['tls.key']);
  const signer = { cert: readCerts(files['tls.crt'])[0], key: inMemory(key) };
  const entries = [{ serialNumber: '01', at: 0, reason: 1 }];
  const { der: crl } = await signCrl({ thisUpdate: 0, nextUpdate: 1e9, number: 1n, entries }, signer);
  const request = derOf(csrOf(files['tls.key'], '/CN=a', [names]));
  holds(damaged(signer.cert.der), (der) => expect(certFromBase64(der.toString('base64'))?.notAfter ?? 0).not.toBeNaN());
  holds(damaged(key.der), (der) => expect(readPrivateKey(toPem('PRIVATE KEY', der))).toBeTruthy(), 500);
  holds(damaged(crl), (der) => expect(readCrls(toPem('X509 CRL', der)).length).toBeLessThan(2));
  holds(damaged(request), (der) => expect(readRequest(der).names?.length ?? 5).toBe(5), 1000);
});

it('DNS replies', async () => {
  const name = '_acme-challenge.a.test';
  const answers = [
    { name, type: 'TXT', data: 'value' },
    { name, type: 'CNAME', data: 'b.test' },
    { name, type: 'SOA', data: { mname: 'ns.test', rname: 'a.test' } },
  ];
  const good = packet.encode({ type: 'response', questions: [{ name, type: 'TXT' }], answers });
  // A name that points at itself.
  const loop = Buffer.concat([good.subarray(0, 12), Buffer.of(0xc0, 12, 0, 16, 0, 1)]);

  const socket = createSocket('udp4');
  let reply;
  socket.on('message', (query, { port }) => socket.send([query.subarray(0, 2), reply.subarray(2)], port, '127.0.0.1'));
  const port = await freePort();
  await new Promise((resolve) => socket.bind(port, '127.0.0.1', resolve));
  const overTcp = createServer((connection) =>
    connection
      .on('error', () => undefined)
      .resume()
      .end(reply),
  ).listen(port, '127.0.0.1');
  onTestFinished(() => void [socket.close(), overTcp.close()]);
  const resolver = new Resolver(
    { timeout: 5000, signal: new AbortController().signal, now: Date.now },
    { nameservers: [`127.0.0.1:${port}`], nameserversOnly: true },
  );
  const property = fc.asyncProperty(damaged(good, good, loop), async (bytes) => {
    reply = bytes;
    for (const ask of [
      () => resolver.lacks({ name, value: 'value' }),
      () => resolver.follow(name),
      () => resolver.zoneOf(name),
    ])
      await ask().catch((error) => expect(error).toBeInstanceOf(Fault));
  });
  await fc.assert(property, seeded(600));
});

it('watch streams', async () => {
  const object = { metadata: { name: 'å', resourceVersion: '7' } };
  const lines = ['ADDED', 'BOOKMARK', 'DELETED', 'ERROR']
    .map((type) => `${JSON.stringify({ type, object })}\n`)
    .join('');
  const shapes = fc
    .record({ type: fc.constantFrom('ADDED', 'BOOKMARK', 'ERROR', 7), object: fc.jsonValue({ maxDepth: 1 }) })
    .map((event) => `${JSON.stringify(event)}\n`);
  let body;
  const server = await serve(() => ({ status: 200, body }));
  onTestFinished(server.close);
  const store = new KubernetesStore(
    new Credentials({ kubeconfig: writeKubeconfig(temporaryFile(), { server: server.url }) }),
  );
  const property = fc.asyncProperty(fc.oneof(damaged(lines), shapes), async (bytes) => {
    body = bytes;
    const changes = [];
    await store
      .watch(kinds.Secret, {}, '1', (change) => changes.push(change), new AbortController().signal)
      .catch((error) => expect(error).toBeInstanceOf(StoreError));
    for (const change of changes) expect(change.version ?? change.object.metadata.name).toEqual(expect.any(String));
  });
  await fc.assert(property, seeded(600));
});

const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const chain = many(9, (level) => ({ name: `l${level}`, isCA: true, signedBy: level ? `l${level - 1}` : undefined }));
const bomb = many(30, (level) => `a${level}: &a${level} [${many(9, () => (level ? `*a${level - 1}` : 'x'))}]`).join(
  '\n',
);

it.each([
  ['16 MiB', (file) => truncateSync(file, 2 ** 31)],
  ['100 times', bomb],
  ['limit of 1000 entries', toYaml([certificate('a', { dnsNames: many(1001, (index) => `n${index}.test`) })])],
  ['limit of 1000 entries', toYaml([certificate('a', { dnsNames: many(100_000, (index) => `n${index}.test`) })])],
  ['limit of 1000 entries', toYaml([tree('t', { certificates: many(20_000, (index) => ({ name: `n${index}` })) })])],
  ['the limit is 8', toYaml([tree('t', { certificates: chain })])],
  ['2048 to 8192', toYaml([certificate('a', { privateKey: { size: 2 ** 20 } })])],
  ['is not valid YAML', '['.repeat(100_000)],
  ['limit of 100 entries', toYaml([certificate('a', { usages: many(130_000, () => 'a') })])],
  ['too many values', toYaml([certificate('a', { dnsNames: many(3_000_000, () => 'a') })])],
])('refuses what is past "%s" within a heap of 256 MiB (%#)', async (limit, input) => {
  const { dir, out } = folders();
  writeFileSync(join(dir, 'pki.yaml'), typeof input === 'string' ? input : '');
  if (typeof input !== 'string') input(join(dir, 'pki.yaml'));
  const { code, stderr } = await run(process.execPath, [
    '--max-old-space-size=256',
    command,
    'run',
    '--dir',
    dir,
    '--out',
    out,
    '--once',
  ]);
  expect([code, stderr.slice(0, 1000)]).toEqual([1, expect.stringContaining(limit)]);
});
