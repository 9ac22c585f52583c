/** Signing requests as other tools make them. */
import { createPrivateKey } from 'node:crypto';
import { expect, it } from 'vitest';
import { bits, encode, integer, oid, sequence } from '../../src/pki/der.ts';
import { toPem } from '../../src/pki/pem.ts';
import { ascii, attribute, extension, forgeRequest, hex, named, rsaKey, strings } from '../support/forge.ts';
import { simulate } from '../support/world.ts';
import { certsOf, openssl, verify } from '../support/x509.ts';
import { csrOf, newKey, serving, signingRequest, theirPki } from './support.ts';

const key = rsaKey('requester');
const pem = key.export({ type: 'pkcs8', format: 'pem' });
const namesOf = (name) => sequence(extension('2.5.29.17', sequence(ascii(0x82, name))));
const names = namesOf('api.test');
const [standard, microsoft] = ['1.2.840.113549.1.9.14', '1.3.6.1.4.1.311.2.1.14'];
const byOpenssl = (signer, ...flags) => csrOf(signer, '/CN=api.test', ['subjectAltName=DNS:api.test'], flags);
const byWindows = (algorithm, ...lists) =>
  forgeRequest({
    ...{ key, algorithm, subject: named('api.test', 'bmp'), label: 'NEW CERTIFICATE REQUEST' },
    attributes: [
      attribute('1.3.6.1.4.1.311.13.2.3', strings.ia5('10.0.17763.2')),
      attribute('1.3.6.1.4.1.311.21.20', sequence(integer(5n), ...['web', 'CORP\\a', 'InetMgr.exe'].map(strings.utf8))),
      attribute('1.3.6.1.4.1.311.13.2.2', sequence(integer(1n), strings.bmp('Provider'), bits(hex('')))),
      ...lists,
    ],
  }).replaceAll('\n', '\r\n');
const pss = ['-sigopt', 'rsa_padding_mode:pss'];

async function outcome(request) {
  const world = await simulate([...theirPki(), signingRequest('r', request)], serving);
  const { certificate = '', ca = '', conditions } = world.get('TheirCertificateRequest', 'r').status;
  return {
    chain: atob(certificate),
    ca: atob(ca),
    said: conditions.map(({ message }) => message).join(),
    at: world.now,
  };
}

it.each([
  ['PSS, with the longest salt', () => byOpenssl(pem, ...pss)],
  ['PSS and SHA-512', () => byOpenssl(pem, ...pss, '-sha512', '-sigopt', 'rsa_pss_saltlen:digest')],
  ['PSS with its defaults', () => byWindows('pss with its defaults', attribute(standard, names))],
  ['SHA-224', () => byOpenssl(pem, '-sha224')],
  ['SHA3-256', () => byOpenssl(pem, '-sha3-256')],
  ['ECDSA and SHA-1', () => byOpenssl(newKey(), '-sha1')],
  ['the attributes and the SHA-1 of IIS', () => byWindows('sha1', attribute(standard, names))],
  ["older Windows's list of extensions", () => byWindows('sha1 of Windows', attribute(microsoft, names))],
  ['both lists', () => byWindows('pss', attribute(microsoft, names), attribute(standard, names))],
])('signs a request with %s', async (_, make) => {
  const request = make();
  const { chain, ca, at } = await outcome(request);
  expect(verify(chain, ca, { at })).toBe('OK');
  expect(certsOf(chain)[0].subjectAltName).toBe('DNS:api.test');
  // Newer releases of OpenSSL print their verdict before the key.
  const key = openssl(['req', '-verify', '-noout', '-pubkey'], request).replace(/^.* verify OK\n/, '');
  expect(certsOf(chain)[0].publicKey.export({ type: 'spki', format: 'pem' })).toBe(key);
});

const explicit = openssl(['ec', '-param_enc', 'explicit'], newKey());
const forged = () => {
  const der = Buffer.from(byOpenssl(pem, ...pss).replace(/-----.*|\n/g, ''), 'base64');
  der[der.indexOf('api.test')] ^= 2;
  return toPem('CERTIFICATE REQUEST', der);
};

it.each([
  [/is signed with MD5/, () => byOpenssl(pem, '-md5')],
  [/is not signed by its own key/, forged],
  [/explicit curve parameters/, () => byOpenssl(explicit)],
  [/but Ed448/, () => byOpenssl(openssl(['genpkey', '-algorithm', 'ED448']))],
  [
    /unknown attribute 1.3.6.1.4.1.311.13.2.1/,
    () => byWindows('sha256', attribute('1.3.6.1.4.1.311.13.2.1', sequence())),
  ],
  [/two lists/, () => byWindows('sha256', attribute(microsoft, namesOf('bank.test')), attribute(standard, names))],
  [/RequestType = PKCS10/, () => toPem('NEW CERTIFICATE REQUEST', sequence(oid('1.2.840.113549.1.7.2'), encode(0xa0)))],
  [/more than one/, () => byOpenssl(pem).repeat(2)],
])('refuses one by its cause: %s', async (cause, make) => {
  expect(await outcome(make())).toMatchObject({ chain: '', said: expect.stringMatching(cause) });
});

it('signs for a key with explicit parameters once the cure has named its curve', async () => {
  const [, cure] = /"openssl (.*?)"/.exec((await outcome(byOpenssl(explicit))).said);
  const { chain } = await outcome(byOpenssl(openssl(cure.split(' '), explicit)));
  expect(certsOf(chain)[0].checkPrivateKey(createPrivateKey(explicit))).toBe(true);
});
