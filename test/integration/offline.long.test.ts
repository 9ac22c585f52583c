/** The commands, with files as CAs hand them out, on a folder and on a real API server. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { folders } from '../support/folder.ts';
import { certificate, decodeFiles, intermediate, issuer, selfSigned, toYaml } from '../support/manifests.ts';
import { command, perennial, run, scratch, until } from '../support/processes.ts';
import { safe } from '../support/safe.ts';
import { handshake } from '../support/tls.ts';
import { certsOf, openssl, opensslCA, temporaryFile, verify } from '../support/x509.ts';

const objects = [
  issuer('safe', { offline: {} }),
  intermediate('ca', { issuerRef: { name: 'safe' }, duration: '365d', rotation: { stageFor: '2s' } }),
  issuer('ca', { ca: { secretName: 'ca' }, trustSecretName: 'trust' }),
  certificate('api'),
];

function asDer(args, input) {
  const out = join(scratch(), 'der');
  openssl([...args, '-outform', 'DER', '-out', out], input);
  return readFileSync(out);
}

it('takes an answer in each form that a CA gives it, on a folder where no operator runs', async () => {
  const folder = folders([...objects, selfSigned(), certificate('own', { issuerRef: { name: 'self' } })]);
  expect((await folder.once()).code).not.toBe(0);
  const csr = (await folder.command('csr', 'ca')).stdout;
  await folder.once();
  expect((await folder.command('csr', 'ca')).stdout).toBe(csr);

  // As AD CS signs with AlternateSignatureAlgorithm.
  const pss = { key: opensslCA({ key: 'RSA' })['tls.key'], flags: ['-sigopt', 'rsa_padding_mode:pss'] };
  const root = safe('Root', pss);
  const policy = safe('Policy', { parent: root });
  const [answer, crl] = [policy.sign(csr), root.crl()];
  const all = temporaryFile(root.cert + answer + policy.cert);
  const p7 = ['crl2pkcs7', '-certfile', all, '-in', temporaryFile(crl)];
  const signer = ['-signer', temporaryFile(root.cert), '-inkey', temporaryFile(root.key)];
  const streamed = asDer(
    ['cms', '-sign', '-stream', '-nodetach', ...signer, '-certfile', temporaryFile(answer + policy.cert)],
    'x',
  );
  const windows = (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le');
  const forms = [
    [crl + root.cert + openssl(['x509', '-text'], answer) + policy.cert],
    [...[policy.cert, answer, root.cert].map((pem) => certsOf(pem)[0].raw), asDer(['crl'], crl)],
    [openssl(p7)],
    [asDer(p7)],
    [windows(openssl(p7).replaceAll('PKCS7', 'CERTIFICATE'))],
    [asDer(p7).toString('base64')],
    [streamed, crl, crl],
    [Buffer.concat([asDer(p7), Buffer.from('\r\n')])],
    [Buffer.concat([policy.cert, answer, root.cert].map((pem) => certsOf(pem)[0].raw)), crl],
  ];
  for (const files of forms) {
    const { stdout, stderr } = await folder.command('import', 'ca', '--dry-run', ...files.map(temporaryFile));
    expect(stdout + stderr).toMatch(new RegExp(`would be imported[^]*${root.fingerprint}[^]*CRL of "CN=Root" is good`));
  }

  const wrong = [
    [['ca', temporaryFile(answer + root.key)], /holds a private key/],
    [['ca', temporaryFile(csr)], /is a signing request/],
    [['ca', temporaryFile(root.cert + answer.slice(0, 200))], /Block 2 of .* is cut short/],
    [['ca', temporaryFile('')], /is empty/],
    [['ca', temporaryFile('Dear colleague')], /is not a certificate/],
    [['ca', temporaryFile(certsOf(answer)[0].raw.subarray(0, 200))], /is cut short/],
    [['ca', temporaryFile(Buffer.from(answer, 'utf16le'))], /UTF-16 without a byte-order mark/],
    [['ca', temporaryFile(btoa(answer))], /base64 once too often/],
    [['ca', temporaryFile(openssl(['x509', '-text', '-noout'], answer))], /only describes/],
    [['ca', temporaryFile(Buffer.alloc(2 ** 21))], /larger than 1 MiB/],
    [['ca', folder.dir], /Cannot read/],
    [['ca', all, '--new-root', 'ab:cd'], /64 hex digits/],
    [['own', all], /not an offline issuer/],
  ];
  for (const [args, cause] of wrong) {
    const { code, stderr } = await folder.command('import', ...args);
    expect([code === 0, stderr]).toEqual([false, expect.stringMatching(cause)]);
    expect(stderr).not.toContain(root.key.slice(40, 80));
  }

  const piped = await run(process.execPath, [command, 'import', 'ca', '-', '--out', folder.out], {
    input: openssl(p7),
  });
  expect(piped.stdout).toMatch(/Its next run imports it/);
  expect((await folder.once()).code).toBe(0);
  expect((await folder.command('import', 'ca', all)).stdout).toMatch(/has all of that already/);
  // Two imports wait side by side.
  for (const list of [root.crl(), policy.crl()]) await folder.command('import', 'ca', temporaryFile(list));
  expect((await folder.once()).code).toBe(0);
  const flags = ['-crl_check_all', '-CRLfile', temporaryFile(folder.files('trust')['ca.crl'])];
  expect(verify(folder.files('api')['tls.crt'], root.cert, { flags })).toBe('OK');
  expect((await folder.command('csr', 'ca')).stderr).toMatch(/no request waits.*perennial renew ca/);
  expect((await folder.command('revoke', 'ca')).stderr).toMatch(/Only the offline CA can revoke/);
  expect((await perennial('forecast', '--dir', folder.dir)).stdout).toMatch(/answered on time/);
}, 300_000);

it('tells the files of the last ceremony from new ones, and forecasts from what was imported', async () => {
  const folder = folders(objects);
  await folder.once();
  const root = safe('Root');
  const policy = safe('Policy', { parent: root, days: 20 });
  const answer = policy.sign((await folder.command('csr', 'ca')).stdout, { days: 60 });
  const bring = (...pems) => folder.command('import', 'ca', ...pems.map(temporaryFile));
  await bring(answer, policy.cert, root.cert);
  await folder.once();
  const forecast = async () => {
    const { stdout } = await folder.command('forecast', '--dir', folder.dir, '--for', '2y', '-o', 'json');
    const { events, assumptions } = JSON.parse(stdout);
    const own = events.filter(({ name }) => name === 'default/ca');
    return { days: own.map(({ time }) => Math.round((Date.parse(time) - Date.now()) / 86_400_000)), assumptions };
  };
  expect(await forecast()).toEqual({
    days: [13, 257, 500],
    assumptions: expect.arrayContaining([expect.stringMatching(/^"CN=Policy", above .* before it ends/)]),
  });

  const longer = safe('Policy', { parent: root, key: policy.key });
  expect((await bring(longer.cert)).stdout).toMatch(/now goes through "CN=Policy"/);
  await folder.once();
  expect(folder.files('api')['tls.crt']).toContain(longer.cert);
  expect((await forecast()).days[0]).toBe(40);

  await folder.command('renew', 'ca');
  await folder.once();
  expect(await bring(answer, root.cert)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/none of it answers/),
  });
  expect(await bring(answer, root.crl())).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/is good until[^]*does not answer the request that waits/),
  });
}, 300_000);

it('holds a ceremony and moves to a new root on a cluster, for someone who may read no Secret', async () => {
  const cluster = await startCluster();
  onTestFinished(() => cluster.stop());
  const kubectl = async (line, input) => (await cluster.kubectl(line.split(' '), input)).stdout;
  await kubectl('apply -f -', toYaml(objects));
  await kubectl('create serviceaccount officer');
  await kubectl('create role officer --verb=get,patch --resource=certificates.perennial.dev');
  await kubectl('create rolebinding officer --role=officer --serviceaccount=default:officer');
  const kubeconfig = cluster.kubeconfigOf(await cluster.tokenOf('default', 'officer'));
  const officer = (...args) => perennial(...args, '--kubeconfig', kubeconfig);
  const request = () => until(async () => (await officer('csr', 'ca')).stdout, { every: 300 });
  const files = async (name) => decodeFiles(JSON.parse(await kubectl(`get secret ${name} -o json`)));
  const operator = cluster.startOperator();
  onTestFinished(() => operator.stop());

  const [root, next] = [safe('Root'), safe('Next')];
  const first = [root.sign(await request()), root.cert, root.crl()].map(temporaryFile);
  expect((await officer('import', 'ca', ...first)).stdout).toContain(root.fingerprint);
  const before = await until(() => files('api'));
  expect(await handshake(before, before, 'api.test')).toBe('OK');

  await officer('renew', 'ca');
  const second = [next.sign(await request()), next.cert].map(temporaryFile);
  expect(await officer('import', 'ca', ...second)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/another root/),
  });
  const shown = openssl(['x509', '-noout', '-fingerprint', '-sha256'], next.cert).trim();
  expect((await officer('import', 'ca', ...second, '--new-root', shown)).stdout).toMatch(/imported[^]*new root is/);
  const staged = await until(async () => certsOf((await files('api'))['ca.crt']).length === 2 && files('api'));
  const after = await until(async () => verify((await files('api'))['tls.crt'], next.cert) === 'OK' && files('api'));
  expect([await handshake(staged, after, 'api.test'), await handshake(after, staged, 'api.test')]).toEqual([
    'OK',
    'OK',
  ]);
  expect(await kubectl('get certificates.perennial.dev ca -o jsonpath={.metadata.annotations}')).not.toContain(
    'import.',
  );
  expect(operator.output).not.toContain('PRIVATE KEY');
});
