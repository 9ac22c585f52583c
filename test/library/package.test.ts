/** The built library, as another program imports it. */
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { createOperator } from '../../src/index.ts';
import { folders } from '../support/folder.ts';
import { certificate, issuer, secret } from '../support/manifests.ts';
import { start, until } from '../support/processes.ts';
import { program, repository } from '../support/programs.ts';
import { startBind } from '../support/servers/bind.ts';
import { startPebble } from '../support/servers/pebble.ts';
import { opensslCA, temporaryFile, verify, verifyFiles } from '../support/x509.ts';

const example = (name) => join(repository, 'examples', 'library', name);
const quiet = { info: () => undefined, warn: () => undefined, error: () => undefined };
function running(args, options) {
  const child = start(process.execPath, args, options);
  onTestFinished(() => child.stop());
  return child;
}

it('exports three functions, and loads no command, Kubernetes client or cloud SDK', async () => {
  expect(Object.keys(await import(join(repository, 'dist', 'index.js'))).sort()).toEqual([
    'createOperator',
    'ensureCertificates',
    'watchSecretDirectory',
  ]);
  const [loaded, packages] = [new Set(['index.js']), new Set()];
  for (const file of loaded) {
    const source = readFileSync(join(repository, 'dist', file), 'utf8');
    for (const [, chunk] of source.matchAll(/(?:from|^import) "\.\/(.+\.js)";$/gm)) loaded.add(chunk);
    for (const [, name] of source.matchAll(/^\/\/ node_modules\/((?:@[^/]+\/)?[^/]+)/gm)) packages.add(name);
  }
  expect([...packages].sort()).toEqual(['@exodus/bytes', 'croner', 'fastest-levenshtein', 'ipaddr.js', 'zod']);
});

it('is built of text that Node keeps at one byte a character', () => {
  const files = readdirSync(join(repository, 'dist')).filter((file) => file.endsWith('.js'));
  expect(files).toContain('perennial.js');
  expect(files.filter((file) => /[\u0100-\uffff]/.test(readFileSync(join(repository, 'dist', file), 'utf8')))).toEqual(
    [],
  );
});

it('runs the example that embeds the operator, and the one that serves its Secret', async () => {
  const [folder, ca] = [folders(), opensslCA()];
  const env = { ...process.env, PATH: `${dirname(program('openssl'))}:${process.env.PATH}` };
  const embedded = running(
    [example('embedded.js'), temporaryFile(ca['tls.crt']), temporaryFile(ca['tls.key']), example(''), folder.out],
    { env },
  );
  const files = await until(() => folder.files('api-tls'));
  expect([
    files['ca.crt'],
    verify(files['tls.crt'], ca['tls.crt'], { flags: ['-verify_hostname', 'api.shop.svc'] }),
  ]).toEqual([ca['tls.crt'], 'OK']);
  expect(await embedded.stop()).toBe(0);

  folder.write(readFileSync(join(repository, 'examples', 'quickstart', 'pki.yaml'), 'utf8'));
  await folder.once();
  expect(verifyFiles(folder.files('web-tls'))).toBe('OK');
  const server = running([example('server.js'), folder.path('web-tls')]);
  await until(() => server.output.includes('Mutual TLS with the certificate'));
});

it('takes a DNS provider, and keeps its credential out of what it throws', async () => {
  const bind = await startBind();
  const pebble = await startPebble(bind);
  onTestFinished(() => Promise.all([pebble.stop(), bind.stop()]));
  const config = { tokenSecretRef: { name: 'token' } };
  const declared = (token) => [
    secret('token', { token }),
    pebble.issuer([{ dns01: { custom: { name: 'mine', config } } }]),
    certificate('site', { issuerRef: { name: 'acme' }, dnsNames: ['*.example.test'] }),
    issuer('typo', { custom: { name: 'absent' } }),
  ];
  const change =
    (command) =>
    async ({ name, value }, context) => {
      const token = await context.secret(context.config.tokenSecretRef);
      if (token !== 'the right one') throw new Error(`"${token}" does not work`);
      await bind.update([`${command} ${name} ${command === 'add' ? 1 : ''} TXT "${value}"`]);
    };
  const [folder, warnings] = [folders(declared('a wrong one')), []];
  const operator = createOperator({
    folder,
    log: { ...quiet, warn: (message) => warnings.push(message) },
    dnsProviders: { mine: { add: change('add'), remove: change('delete') } },
    dns01: { nameservers: [bind.address], nameserversOnly: true },
  });
  onTestFinished(() => operator.stop());
  await operator.start();
  await until(() => warnings.some((message) => message.includes('mine: "(left out)" does not work')));
  expect(warnings.join()).toContain('custom.name "absent" is not an issuer of this operator');
  folder.write(declared('the right one'));
  expect(verify((await until(() => folder.files('site')))['tls.crt'], await pebble.root(), { flags: [] })).toBe('OK');
  await until(async () => (await bind.txt('_acme-challenge.example.test')).length === 0);
});

it('says why it cannot start, and lets go of its folder when it stops', async () => {
  const folder = folders();
  const [first, second, third] = [1, 2, 3].map(() => createOperator({ folder, log: quiet }));
  await expect(createOperator({ kubeconfig: join(folder.base, 'absent'), log: quiet }).start()).rejects.toThrow(
    /absent/,
  );
  await first.start();
  await first.stop();
  await second.start();
  await Promise.all([second.stop(), third.stop()]);
  expect(await Promise.all([first.done, second.done, third.done])).toHaveLength(3);
});
