/** A root, an intermediate and a request from each tool, as its own manual makes them. */
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { serving, signingRequest } from '../cert-manager/support.ts';
import { keytoolEntries, mounted } from '../support/keystores.ts';
import { caIssuer, certificate, secret, theirs } from '../support/manifests.ts';
import { scratch } from '../support/processes.ts';
import { program } from '../support/programs.ts';
import { handshake } from '../support/tls.ts';
import { simulate } from '../support/world.ts';
import { certsOf, prints, verify } from '../support/x509.ts';

function workshop() {
  const cwd = scratch();
  const env = { ...process.env, PATH: `${dirname(program('openssl'))}:${process.env.PATH}`, EASYRSA_BATCH: '1' };
  return {
    run(line) {
      const [name, ...args] = line.split(' ');
      return execFileSync(program(name), args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
    },
    read: (file) => readFileSync(join(cwd, file), 'utf8'),
    write: (file, text) => writeFileSync(join(cwd, file), text),
  };
}

function keytool({ run, write }) {
  const tool = (line) => run(`keytool ${line} -keystore store.p12 -storepass secret`);
  const pss = '-sigalg RSASSA-PSS';
  tool(`-genkeypair -alias root -keyalg RSA -dname CN=Root,DC=corp -ext bc:c -validity 3650 ${pss}`);
  tool('-genkeypair -alias ca -keyalg RSA -dname CN=Issuing,EMAILADDRESS=pki@corp.test');
  tool('-certreq -alias ca -file ca.csr');
  write('ca.pem', tool(`-gencert -alias root -infile ca.csr -rfc -ext bc:c=0 -validity 1000 ${pss}`));
  tool('-importcert -alias ca -file ca.pem -noprompt');
  tool('-genkeypair -alias web -keyalg RSA -dname CN=web.test');
  const request = tool(`-certreq -alias web -ext san=dns:web.test ${pss}`);
  const top = tool('-exportcert -alias root -rfc');
  for (const alias of ['root', 'web']) tool(`-delete -alias ${alias}`);
  // The key and the whole chain, with their Bag Attributes, go into both files.
  const all = run('openssl pkcs12 -in store.p12 -passin pass:secret -nodes');
  return { files: { 'tls.crt': all, 'tls.key': all }, top, request };
}

function easyRsa({ run, read }) {
  for (const pki of ['top', 'sub']) run(`easyrsa --pki-dir=${pki} init-pki`);
  run('easyrsa --pki-dir=top --req-cn=Root build-ca nopass');
  run('easyrsa --pki-dir=sub --use-algo=ec --req-cn=Issuing build-ca nopass subca');
  run('easyrsa --pki-dir=top import-req sub/reqs/ca.req sub');
  run('easyrsa --pki-dir=top sign-req ca sub');
  run('easyrsa --pki-dir=top --req-cn=web.test gen-req web nopass');
  const top = read('top/ca.crt');
  const files = { 'tls.crt': read('top/issued/sub.crt'), 'tls.key': read('sub/private/ca.key'), 'ca.crt': top };
  return { files, top, request: read('top/reqs/web.req') };
}

function cfssl({ run, write }) {
  const made = (line, CN) => {
    write('csr.json', JSON.stringify({ CN, hosts: [], key: { algo: 'ecdsa', size: 256 } }));
    return JSON.parse(run(`cfssl ${line} csr.json`));
  };
  const root = made('gencert -initca', 'Root');
  const profile = { expiry: '20000h', usages: ['cert sign', 'crl sign'], is_ca: true, ca_constraint: { is_ca: true } };
  write('config.json', JSON.stringify({ signing: { default: profile } }));
  write('root.pem', root.cert);
  write('root.key', root.key);
  const { cert, key } = made('gencert -ca root.pem -ca-key root.key -config config.json', 'Issuing');
  const files = { 'tls.crt': root.cert + cert, 'tls.key': key };
  return { files, top: root.cert, request: made('genkey', 'web.test').csr };
}

it.each([keytool, easyRsa, cfssl].map((tool) => [tool.name, tool]))('signs under the CA of %s', async (_, tool) => {
  const { files, top, request } = tool(workshop());
  const keystores = { jks: { create: true, password: 'secret' } };
  const world = await simulate(
    [
      secret('root', files),
      caIssuer(),
      theirs(caIssuer()),
      certificate('api', { keystores }),
      signingRequest('r', request),
    ],
    { ...serving, start: Date.now() },
  );
  expect(await world.problems()).toEqual([]);
  const found = world.files('api');
  expect(prints(certsOf(found['ca.crt']))).toEqual(prints(certsOf(top)));
  const signed = atob(world.get('TheirCertificateRequest', 'r').status.certificate);
  for (const chain of [found['tls.crt'], signed]) expect(verify(chain, top, { at: world.now, flags: [] })).toBe('OK');
  expect(await handshake(found, found, 'api.test')).toBe('OK');
  const [entry] = await keytoolEntries(join(mounted(world.get('Secret', 'api')), 'truststore.jks'), 'secret');
  expect(entry.certs).toEqual(prints(certsOf(top)));
});
