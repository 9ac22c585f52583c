import { once } from 'node:events';
import { mkdirSync, mkdtempSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer, get } from 'node:https';
import { basename, dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { watchSecretDirectory } from '../../src/index.ts';
import { scratch, until } from '../support/processes.ts';
import { certsOf, opensslCA } from '../support/x509.ts';

const id = 'URI:spiffe://example.org/ns/default/sa/api';

/** A Pod's files under a root of their own, with an intermediate in the chain. */
function identity() {
  const root = opensslCA();
  const parent = opensslCA({ subject: '/CN=mid', parent: root });
  const leaf = opensslCA({ subject: '/O=pod', parent, extensions: [`subjectAltName=${id}`] });
  return { key: leaf['tls.key'], cert: leaf['tls.crt'] + parent['tls.crt'], ca: root['tls.crt'] };
}

/** As the kubelet writes: a new folder, and then one link that leads to it. */
function project(volume, files) {
  const version = mkdtempSync(join(volume, '..version'));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(version, path)), { recursive: true });
    writeFileSync(join(version, path), content);
  }
  symlinkSync(basename(version), join(volume, '..data_tmp'));
  renameSync(join(volume, '..data_tmp'), join(volume, '..data'));
  return volume;
}

function watching(path, options) {
  const secret = watchSecretDirectory(path, options);
  onTestFinished(() => secret.close());
  return secret;
}

const [first, second] = [identity(), identity()];

it.each([
  ['a credential bundle', ({ key, cert, ca }) => ({ 'credentials.pem': key + cert, 'ca.crt': ca })],
  ['a bundle named tls.crt', ({ key, cert, ca }) => ({ 'tls.crt': key + cert, 'roots.pem': ca })],
  ['a key and a chain', ({ key, cert, ca }) => ({ a: key, b: cert, c: ca, token: 'text', 'more/file': '' })],
  ["a Secret's names beside other roots", ({ key, cert, ca }) => ({ 'tls.key': key, 'tls.crt': cert, trust: ca })],
])('serves a volume with %s, and follows it', async (_, layout) => {
  const volume = project(scratch(), layout(first));
  const secret = watching(volume);
  expect(secret.current).toEqual(first);
  const server = secret.serve(
    createServer({ requestCert: true }, ({ socket }, response) =>
      response.end(socket.getPeerCertificate().serialNumber),
    ),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const agent = secret.agent({
    checkServerIdentity: (_, { subjectaltname }) => (subjectaltname === id ? undefined : new Error('Someone else')),
  });
  const call = async () =>
    text((await once(get(`https://127.0.0.1:${server.address().port}`, { agent }), 'response'))[0]);
  expect(await call()).toBe(certsOf(first.cert)[0].serialNumber);
  project(volume, layout(second));
  await until(() => secret.current.cert === second.cert);
  expect(await call()).toBe(certsOf(second.cert)[0].serialNumber);
});

it('asks which is meant where two files would do, and takes the answer', () => {
  const { key, cert, ca } = first;
  const volume = project(scratch(), {
    'a/both.pem': key + cert,
    'both.pem': second.key + second.cert,
    one: ca,
    two: second.ca,
  });
  expect(() => watchSecretDirectory(volume)).toThrow('Both one and two hold roots. Name one in the option files.ca.');
  expect(watching(volume, { files: { ca: 'two' } }).current).toEqual(second);
  expect(watching(volume, { files: { key: 'a/both.pem', cert: 'a/both.pem', ca: 'one' } }).current).toEqual(first);
  expect(() => watchSecretDirectory(volume, { files: { ca: 'three' } })).toThrow(/no such file.*three/);
});

it('takes no other file for the roots of an ordinary Secret', () => {
  const files = opensslCA();
  const secret = watching(project(scratch(), { ...files, 'cross.crt': first.ca }));
  expect(secret.current).toEqual({ key: files['tls.key'], cert: files['tls.crt'] });
});
