import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { createServer, get } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { watchSecretDirectory } from '../../src/index.ts';
import { folders } from '../support/folder.ts';
import { certificate, pki } from '../support/manifests.ts';
import { scratch, until } from '../support/processes.ts';
import { certsOf, openssl, opensslCA, temporaryFile } from '../support/x509.ts';

function watching(path, options) {
  const secret = watchSecretDirectory(path, options);
  onTestFinished(() => secret.close());
  return secret;
}

it('keeps a server and a client on a Secret through a renewal and a rotation, and drops no connection', async () => {
  const folder = folders([
    ...pki({ rotation: { stageFor: '1s' } }),
    certificate('server', { ipAddresses: ['127.0.0.1'] }),
    certificate('client'),
  ]);
  const operator = folder.start();
  onTestFinished(() => operator.stop());
  await until(() => folder.files('server') && folder.files('client'));
  let held;
  const server = watching(folder.path('server')).serve(
    createServer({ requestCert: true }, ({ url, socket }, response) => {
      if (url === '/held') (held = response).write('before ');
      else
        response.end(
          [socket.getCertificate().serialNumber, socket.getPeerCertificate().serialNumber, socket.getProtocol()].join(),
        );
    }),
    { maxVersion: 'TLSv1.2' },
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const agent = watching(folder.path('client')).agent();
  const call = async (path = '') =>
    text((await once(get(`https://127.0.0.1:${server.address().port}${path}`, { agent }), 'response'))[0]);
  const long = call('/held');

  const failures = [];
  const serials = () => ['server', 'client'].map((name) => certsOf(folder.files(name)['tls.crt'])[0].serialNumber);
  for (const command of [
    ['renew', 'server'],
    ['rotate', 'root'],
    ['rotate', 'root', '--now'],
  ]) {
    const [before] = serials();
    const asked = folder.command(...command);
    await until(
      async () =>
        (await call().catch((error) => failures.push(error))) === `${serials()},TLSv1.2` && serials()[0] !== before,
      { every: 1 },
    );
    await asked;
  }
  held.end('and after');
  expect([failures, await long]).toEqual([[], 'before and after']);
});

it('keeps the last good contents while the files do not belong together', async () => {
  const [directory, errors, changes] = [scratch(), [], []];
  const [first, second] = [opensslCA(), opensslCA()];
  const write = (files) =>
    Object.entries(files).forEach(([name, content]) => writeFileSync(join(directory, name), content));
  expect(() => watchSecretDirectory(directory)).toThrow(
    `Cannot use the Secret in ${directory}: It has no tls.crt and no ca.crt.`,
  );
  write({ ...first, 'ca.crt': first['tls.crt'] });
  const secret = watching(directory, { onError: ({ message }) => errors.push(message) });
  secret.onChange(({ cert }) => changes.push(cert));

  write({ 'tls.key': second['tls.key'] });
  await until(() => errors.some((message) => message.includes('mismatch')));
  rmSync(join(directory, 'ca.crt'));
  write(second);
  await until(() => errors.some((message) => message.includes('A file has gone')));
  expect(secret.current).toEqual({ key: first['tls.key'], cert: first['tls.crt'], ca: first['tls.crt'] });
  write({ 'ca.crt': second['tls.crt'] });
  await until(() => changes.length > 0);
  expect([changes, errors.join()]).toEqual([[second['tls.crt']], expect.not.stringContaining('PRIVATE')]);
});

it('refuses roots in PKCS#7, which Node would skip', () => {
  const directory = scratch();
  const roots = openssl(['crl2pkcs7', '-nocrl', '-certfile', temporaryFile(opensslCA()['tls.crt'])]);
  writeFileSync(join(directory, 'ca.crt'), opensslCA()['tls.crt'] + roots);
  expect(() => watching(directory)).toThrow('openssl pkcs7 -print_certs');
});
