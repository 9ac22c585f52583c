/** CAs as old and foreign tools make them. OpenSSL says, of a leaf that it signs itself, what each case must come to. */
import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { day, minute } from '../../src/api/time.ts';
import { bits, encode, inside, octets, oid, only, sequence, time } from '../../src/pki/der.ts';
import { csrOf, issued, newKey, serving, theirLeaf, theirSecret } from '../cert-manager/support.ts';
import {
  ascii,
  constraints,
  critical,
  ecKey,
  extension,
  forge,
  hex,
  isCA,
  named,
  relative,
  rsaKey,
  signsCerts,
  spkiOf,
  strings,
} from '../support/forge.ts';
import { caIssuer, certificate, root, secret, selfSigned, theirs } from '../support/manifests.ts';
import { handshake } from '../support/tls.ts';
import { simulate } from '../support/world.ts';
import { caExtensions, openssl, opensslCA, temporaryFile, verify } from '../support/x509.ts';

const start = (files, more = [certificate('api')]) =>
  simulate([secret('root', files), caIssuer(), ...more], { start: Date.now() + minute });
const ready = (world) => world.condition('ca', 'Ready', 'Issuer');
const judge = (chain, roots, ...flags) => verify(chain, roots, { at: Date.now() + minute, flags });

/** The files of an intermediate, with its root in ca.crt. */
function under(top, options) {
  const ca = forge({ subject: named('Issuing'), by: top, ...options });
  return { ...ca.files, 'ca.crt': top.pem };
}
const alone = (options) => forge(options).files;
const rootsOf = (files) => files['ca.crt'] ?? files['tls.crt'];
const leafKey = newKey();
function opensslSays(files, { subject = '/', names } = { names: 'DNS:api.test' }) {
  const extensions = temporaryFile(`authorityKeyIdentifier=none\n${names ? `subjectAltName=${names}` : ''}`);
  const signer = ['-CA', temporaryFile(files['tls.crt']), '-CAkey', temporaryFile(files['tls.key'])];
  const leaf = openssl(['x509', '-req', ...signer, '-extfile', extensions], csrOf(leafKey, subject));
  return judge(leaf + files['tls.crt'], rootsOf(files));
}

const rsa = () => rsaKey('root');
const generalized = (text) => ascii(0x18, text);
const otherName = (id, value) => encode(0xa0, oid(id), encode(0xa0, value));
const upn = '1.3.6.1.4.1.311.20.2.3';
const [dns, email, uri] = [0x82, 0x81, 0x86].map((tag) => (text) => ascii(tag, text));
const ip = (bytes) => encode(0x87, hex(bytes));
const organization = (text, type = 'utf8') => relative('2.5.4.10', strings[type](text));
const pathLength = (n) => extension('2.5.29.19', sequence(critical, hex(`02 01 ${n}`)), critical);
const microsoft = [
  extension('1.3.6.1.4.1.311.20.2', strings.bmp('SubCA')),
  extension('1.3.6.1.4.1.311.21.1', hex('02 03 01 00 01')),
  extension('1.3.6.1.4.1.311.21.2', octets(Buffer.alloc(20))),
  extension('2.5.29.31', sequence(sequence(encode(0xa0, encode(0xa0, uri('ldap:///CN=Corp CA,CN=CDP?cRL?base')))))),
];

/** What differs in a CA. Each is tried as the signer, as the root above it, and as an intermediate. */
const oddities = {
  'a name in BMPString': { subject: named('Société Générale 根', 'bmp') },
  'a name in T61String': { subject: named('Müller & Söhne', 't61') },
  'a name in UniversalString': { subject: named('Wurzel', 'universal') },
  "Microsoft's extensions": { more: microsoft },
  'no key ids': { ids: false },
  'no keyUsage': { extensions: [isCA] },
  'a serial number of zero': { serial: hex('00') },
  'a negative serial number': { serial: hex('ee 2b 3d eb') },
  'a serial number of 40 bytes': { serial: Buffer.alloc(40, 0x7f) },
  'TRUE written as 1': { extensions: [extension('2.5.29.19', hex('30 03 01 01 01'), hex('01 01 01'))] },
  'FALSE written out': { more: [extension('1.2.3.4', hex('05 00'), hex('01 01 00'))] },
  'a length that is not minimal': { extensions: [extension('2.5.29.19', hex('30 81 03 01 01 ff'))] },
  'an indefinite length': { extensions: [extension('2.5.29.19', hex('30 80 01 01 ff 00 00'))] },
  'bytes after a value': { extensions: [extension('2.5.29.19', hex('30 03 01 01 ff 00'))] },
  'a keyUsage with a spare byte': { extensions: [isCA, extension('2.5.29.15', hex('03 03 07 06 00'))] },
  'an unknown extension that is not DER, twice': { more: Array(2).fill(extension('1.2.3.4', Buffer.from('text'))) },
  'an empty list of names': { more: [extension('2.5.29.17', sequence())] },
  'names of every type': {
    more: [
      extension(
        '2.5.29.17',
        sequence(
          ...[otherName('1.3.6.1.4.1.311.25.1', octets(Buffer.alloc(16))), otherName('1.3.6.1.5.2.2', sequence())],
          ...[encode(0xa4, named('Other')), hex('88 02 2a 03'), ip('0a 00 01'), ip(''), dns(''), email('no address')],
        ),
      ),
    ],
  },
  'critical policies': { more: [extension('2.5.29.32', sequence(sequence(oid('2.5.29.32.0'))), critical)] },
  'four digits for this year, and no end': {
    from: generalized('20010101000000Z'),
    until: generalized('99991231235959Z'),
  },
  'a start in 1950': { from: ascii(0x17, '500101000000Z') },
  'a signature with PSS': () => ({ key: rsa(), algorithm: 'pss' }),
  'an RSA key without its NULL': () => ({
    key: rsa(),
    spki: sequence(sequence(oid('1.2.840.113549.1.1.1')), inside(only(spkiOf(rsa())))[1].whole),
  }),
  'a compressed point': () => {
    const key = ecKey();
    const [algorithm, { body }] = inside(only(spkiOf(key)));
    return { key, spki: sequence(algorithm.whole, bits(Buffer.of(2 + (body.at(-1) & 1), ...body.subarray(2, 34)))) };
  },
};
const optionsOf = (oddity) => (typeof oddity === 'function' ? oddity() : oddity);

const oldRoots = {
  'version 1': { version: 1 },
  'version 1, signed with MD5': () => ({ version: 1, key: rsa(), algorithm: 'md5' }),
  'version 1, signed with MD2': () => ({ version: 1, key: rsa(), algorithm: 'md2' }),
  'a signature with SHA-1': () => ({ key: rsa(), algorithm: 'sha1' }),
  'keyUsage and no basicConstraints': { extensions: [signsCerts] },
  "only Netscape's type": { extensions: [extension('2.16.840.1.113730.1.1', hex('03 02 00 07'))] },
};

const foreignKey = (type, options) => () => {
  const key = generateKeyPairSync(type, options).privateKey.export({ type: 'pkcs8', format: 'pem' });
  const top = opensslCA({ subject: '/CN=Top', key });
  return { ...opensslCA({ parent: top }), 'ca.crt': top['tls.crt'] };
};
const respelt = (issuer) => () => under(forge({ subject: named('Corp Root', 'printable') }), { issuer });

describe('what OpenSSL verifies', () => {
  it.each([
    ...Object.entries({ ...oddities, ...oldRoots }).flatMap(([name, oddity]) => [
      [`a root with ${name}`, () => alone(optionsOf(oddity))],
      [`an intermediate under a root with ${name}`, () => under(forge(optionsOf(oddity)))],
    ]),
    ...Object.entries(oddities).map(([name, oddity]) => [
      `an intermediate with ${name}`,
      () => under(forge({ key: rsaKey('above') }), optionsOf(oddity)),
    ]),
    ['an issuer in another case, spacing and type', respelt(named(' corp   ROOT ', 'bmp'))],
    ['an issuer in UniversalString', respelt(named('Corp Root', 'universal'))],
    ['a root with an RSA-PSS key', foreignKey('rsa-pss', { modulusLength: 2048 })],
    ['a root with a DSA key', foreignKey('dsa', { modulusLength: 2048, divisorLength: 256 })],
    ['a root with an Ed448 key', foreignKey('ed448')],
    ['a root on a Brainpool curve', foreignKey('ec', { namedCurve: 'brainpoolP256r1' })],
  ])('is taken whole: %s', async (_, make) => {
    const files = make();
    expect(opensslSays(files)).toBe('OK');
    const world = await start(files);
    const found = world.files('api');
    expect(await world.problems()).toEqual([]);
    expect(found['ca.crt']).toBe(rootsOf(files));
    expect(world.certs('api')).toHaveLength(files['ca.crt'] ? 2 : 1);
    expect(judge(found['tls.crt'], rootsOf(files), '-purpose', 'sslserver')).toBe('OK');
    expect(await world.restart()).toEqual([]);
  });

  it.each([
    ['PKCS#8 under the label of PKCS#1', (pem) => pem.replaceAll('PRIVATE', 'RSA PRIVATE'), rsa],
    ['explicit curve parameters', (pem) => openssl(['ec', '-param_enc', 'explicit'], pem), ecKey],
    ['a compressed point', (pem) => openssl(['ec', '-conv_form', 'compressed'], pem), ecKey],
    ['no public half', (pem) => openssl(['ec', '-no_public'], pem), ecKey],
  ])('is taken whole: a key with %s', async (_, change, make) => {
    const files = alone({ key: make() });
    files['tls.key'] = change(files['tls.key']);
    expect(opensslSays(files)).toBe('OK');
    expect(judge((await start(files)).files('api')['tls.crt'], files['tls.crt'])).toBe('OK');
  });
});

describe('a version 1 root', () => {
  const top = forge({ version: 1 });
  const files = under(top);

  it("stays in ca.crt when cert-manager's Secret is taken over, and after the renewal", async () => {
    const leaf = issued({ names: 'DNS:api.test', by: files });
    const before = { ...leaf, 'tls.crt': leaf['tls.crt'] + files['tls.crt'], 'ca.crt': top.pem };
    const objects = [secret('root', files), theirs(caIssuer()), theirSecret('api', before), theirLeaf('api')];
    const world = await simulate(objects, { ...serving, start: Date.now() + minute });
    expect(world.files('api')).toEqual(before);
    await world.advance('70d');
    expect(world.files('api')['tls.crt']).not.toBe(before['tls.crt']);
    expect(world.files('api')['ca.crt']).toBe(top.pem);
  });

  it('is adopted and rotated, and old and new copies trust each other', async () => {
    const world = await start(top.files, [selfSigned(), root('root', { commonName: 'Forged' }), certificate('api')]);
    const old = world.files('api');
    expect(old['ca.crt']).toBe(top.pem);
    await world.request('root', 'rotate');
    await world.advance('2d');
    const now = world.files('api');
    expect(now['tls.crt']).not.toBe(old['tls.crt']);
    const at = { at: world.now, flags: [] };
    expect([verify(now['tls.crt'], old['ca.crt'], at), verify(old['tls.crt'], now['ca.crt'], at)]).toEqual([
      'OK',
      'OK',
    ]);
    expect(world.leaf('root').subject).toMatch(/^CN=Forged\nserialNumber=/);
    expect(await world.problems()).toEqual([]);
    expect(await world.restart()).toEqual([]);
  });
});

describe('what OpenSSL refuses', () => {
  const applicationPolicies = (flag) => extension('1.3.6.1.4.1.311.21.10', sequence(), flag);
  const middle = (options, top = forge()) => {
    const upper = forge({ subject: named('Upper'), by: top, ...options });
    const files = under(upper);
    return { ...files, 'tls.crt': files['tls.crt'] + upper.pem, 'ca.crt': top.pem };
  };
  const bySerial = (serial) => ({ ids: false, more: [extension('2.5.29.35', sequence(encode(0x82, hex(serial))))] });

  it.each([
    [
      /"CN=Forged" marks the extension 1.3.6.1.4.1.311.21.10 as critical/,
      (bad) => under(forge({ more: [applicationPolicies(bad && critical)] })),
    ],
    [/has the extension 2.5.29.19 twice/, (bad) => alone({ more: bad ? [isCA] : [] })],
    [
      /has an empty keyUsage/,
      (bad) => alone({ extensions: [isCA, bad ? extension('2.5.29.15', hex('03 01 00')) : signsCerts] }),
    ],
    [/negative path length/, (bad) => alone({ extensions: [pathLength(bad ? 'ff' : '00')] })],
    [/a date without seconds/, (bad) => alone({ from: ascii(0x17, bad ? '0101010000Z' : '010101000000Z') })],
    [/or a time zone/, (bad) => alone({ from: ascii(0x17, `010101000000${bad ? '+0100' : 'Z'}`) })],
    [/with a fraction/, (bad) => alone({ from: generalized(`20010101000000${bad ? '.5' : ''}Z`) })],
    [/"CN=Upper" signed "CN=Issuing", but is not a CA/, (bad) => middle({ version: bad ? 1 : 3 })],
    [/"CN=Upper" signed "CN=Issuing", but is not a CA/, (bad) => middle(bad && { extensions: [signsCerts] })],
    [
      /"CN=Upper" lacks the key usage keyCertSign/,
      (bad) => middle(bad && { extensions: [isCA, extension('2.5.29.15', hex('03 02 07 80'))] }),
    ],
    [/path length of "CN=Forged" allows 0/, (bad) => under(forge({ extensions: [pathLength(bad ? '00' : '01')] }))],
    [
      /by the serial number 05, and "CN=Forged" has 06/,
      (bad) => under(forge({ serial: hex(bad ? '06' : '05') }), bySerial('05')),
    ],
    [
      /"CN=Issuing" is not allowed: the name constraints of "CN=Forged" exclude/,
      (bad) => under(forge({ more: [constraints([], [encode(0xa4, named(bad ? 'Issuing' : 'Else'))])] })),
    ],
  ])('is refused by its cause, and signs once that is put right: %s', async (cause, make) => {
    const files = make(true);
    // Newer versions do not even load some of these.
    const said = await Promise.resolve(files).then(opensslSays).catch(String);
    expect(said).toMatch(/verification failed|Could not (find|read) CA certificate/);
    const world = await start(files);
    expect(ready(world)).toMatchObject({ status: 'False', reason: 'CACannotSign' });
    expect(ready(world).message).toMatch(cause);
    expect(world.get('Secret', 'api')).toBeUndefined();
    const cured = make(undefined);
    await world.overwrite('root', cured);
    expect(judge(world.files('api')['tls.crt'], rootsOf(cured))).toBe('OK');
  });

  it('is refused for explicit curve parameters, as macOS writes them, and the cure keeps the key', async () => {
    const key = openssl(['ecparam', '-genkey', '-name', 'prime256v1', '-param_enc', 'explicit']);
    const files = opensslCA({ key });
    expect(opensslSays(files)).toMatch(/explicit ECC parameters/);
    const world = await start(files);
    const [, cure] = /explicit curve parameters.*"openssl (.*?)"/.exec(ready(world).message);
    const cured = opensslCA({ key: openssl(cure.split(' '), key) });
    await world.overwrite('root', cured);
    expect(judge(world.files('api')['tls.crt'], cured['tls.crt'])).toBe('OK');
  });

  it('says why a root of the right name is not the root', async () => {
    const world = await start({ ...under(forge()), 'ca.crt': forge().pem });
    expect(world.condition('ca', 'Anchored', 'Issuer').message).toMatch(/"CN=Forged" that is there has another key/);
  });

  it.each([
    [/"CN=Issuing" is signed with SHA-1/, () => under(forge({ key: rsa() }), { algorithm: 'sha1' })],
    [/"CN=Issuing" is signed with MD5/, () => under(forge({ key: rsa() }), { algorithm: 'md5' })],
    [/has a key of RSA 512/, () => under(forge({ key: rsaKey('small', 512) }))],
  ])('only in a handshake is warned of: %s', async (cause, make) => {
    const world = await start(make());
    const files = world.files('api');
    expect(judge(files['tls.crt'], files['ca.crt'])).toBe('OK');
    expect(judge(files['tls.crt'], files['ca.crt'], '-auth_level', '1')).toMatch(/too weak/);
    expect(world.condition('ca', 'Anchored', 'Issuer')).toMatchObject({
      status: 'False',
      reason: 'CAWeak',
      message: expect.stringMatching(cause),
    });
  });
});

describe('a key that cannot sign here', () => {
  it.each([
    ['RSA-PSS', ['-algorithm', 'RSA-PSS']],
    ['Ed448', ['-algorithm', 'ED448']],
    ['ECDSA on secp256k1', ['-algorithm', 'EC', '-pkeyopt', 'ec_paramgen_curve:secp256k1']],
  ])('is named, and an intermediate under it signs: %s', async (kind, flags) => {
    const top = opensslCA({ subject: '/CN=Top', key: openssl(['genpkey', ...flags]) });
    const world = await start(top);
    expect(ready(world).message).toContain(`"CN=Top" has ${kind}.`);
    await world.overwrite('root', { ...opensslCA({ parent: top }), 'ca.crt': top['tls.crt'] });
    expect(judge(world.files('api')['tls.crt'], top['tls.crt'])).toBe('OK');
  });

  it('is decrypted by the cure, whatever the cipher', async () => {
    const files = opensslCA();
    const legacy = ['-provider', 'legacy', '-provider', 'default'];
    const key = openssl(['pkcs8', '-topk8', '-v1', 'PBE-MD5-DES', '-passout', 'pass:x', ...legacy], files['tls.key']);
    const world = await start({ ...files, 'tls.key': key });
    const [, command, more] = /"openssl (\w+) -in .*add "(.*)"/.exec(ready(world).message);
    await world.overwrite('root', { 'tls.key': openssl([command, '-passin', 'pass:x', ...more.split(' ')], key) });
    expect(judge(world.files('api')['tls.crt'], files['tls.crt'])).toBe('OK');
  });
});

describe('cross-signed chains', () => {
  const orders = (list) =>
    list.length < 2 ? [list] : list.flatMap((one, at) => orders(list.toSpliced(at, 1)).map((rest) => [one, ...rest]));
  const past = { from: time(Date.now() - 9 * day), until: time(Date.now() - day) };
  const [top, expired, absent] = [{}, past, {}].map((dates, n) => forge({ subject: named(`Root ${n}`), ...dates }));
  const same = { subject: named('Policy'), key: ecKey() };
  const [good, ...deadEnds] = [top, expired, absent].map((by) => forge({ ...same, by }));
  const issuing = forge({ subject: named('Issuing'), by: good });

  it('lead to the root that is valid, in any order', async () => {
    for (const order of orders([good, ...deadEnds, expired])) {
      const chain = [issuing, ...order].map(({ pem }) => pem).join('');
      const world = await start({ ...issuing.files, 'tls.crt': chain, 'ca.crt': top.pem });
      expect(world.files('api')['tls.crt'].endsWith(issuing.pem + good.pem)).toBe(true);
      expect(world.files('api')['ca.crt']).toBe(top.pem);
      expect(ready(world).message).toMatch(/Left out.*"CN=Root 1"/);
      await world.stop();
    }
  });

  it('signs with the renewed certificate that follows the expired one', async () => {
    const old = forge({ ...same, by: top, ...past });
    const world = await start({ ...good.files, 'tls.crt': old.pem + good.pem, 'ca.crt': top.pem });
    expect(judge(world.files('api')['tls.crt'], top.pem)).toBe('OK');
  });

  it('does not count a change of key against a path length, as at a renewal of AD CS', async () => {
    const old = forge({ extensions: [pathLength('00'), signsCerts] });
    const files = { ...forge({ by: old }).files, 'ca.crt': old.pem };
    expect(judge(issued({ names: 'DNS:api.test', by: files })['tls.crt'] + files['tls.crt'], old.pem)).toBe('OK');
    expect(judge((await start(files)).files('api')['tls.crt'], old.pem)).toBe('OK');
  });
});

describe('name constraints', () => {
  const limits = {
    // AD CS lists each type of name that its policy file leaves out, empty.
    'the empty ones of Windows': [
      [dns('.corp.test'), email(''), uri(''), ip(''), encode(0xa4, sequence()), otherName(upn, strings.utf8(''))],
    ],
    'every DNS name and address excluded': [[], [dns(''), ip('00'.repeat(8)), ip('00'.repeat(32))]],
    'a mask with holes': [[ip('0a 00 00 01 ff 00 00 ff')]],
    'an excluded mask with holes': [[], [ip('0a 00 00 01 ff 00 00 ff')]],
    'an address with no mask': [[ip('0a 01 02 01')]],
    'a domain after an at sign': [[email('@corp.test')]],
    'capital letters': [[dns('CORP.test'), email('CORP.test'), uri('.CORP.test')]],
    'an excluded host of URIs': [[], [uri('bank.test')]],
    'a maximum': [[[dns('corp.test'), hex('81 01 02')]]],
    'a minimum of zero, written out': [[[dns('corp.test'), hex('80 01 00')]]],
    'a directory in another spelling': [[encode(0xa4, sequence(organization(' CORP  inc ', 'bmp')))]],
    'an excluded directory': [[], [encode(0xa4, sequence(organization('corp inc', 'printable')))]],
    'an excluded principal name': [[], [otherName(upn, strings.utf8('@bank.test'))]],
    'types that are never asked for': [[hex('88 02 2a 03')], [hex('88 02 2a 04')]],
  };
  const leaves = [
    [{ dnsNames: ['a.corp.test'] }, { names: 'DNS:a.corp.test' }],
    [{ dnsNames: ['bank.test'] }, { names: 'DNS:bank.test' }],
    [{ ipAddresses: ['10.1.2.1'] }, { names: 'IP:10.1.2.1' }],
    [{ ipAddresses: ['10.1.2.2'] }, { names: 'IP:10.1.2.2' }],
    [{ emailAddresses: ['a@corp.test'] }, { names: 'email:a@corp.test' }],
    [{ uris: ['spiffe://a.corp.test/x'] }, { names: 'URI:spiffe://a.corp.test/x' }],
    [{ uris: ['urn:corp:x'] }, { names: 'URI:urn:corp:x' }],
    [{ otherNames: [{ oid: upn, utf8Value: 'a@corp.test' }] }, { names: `otherName:${upn};UTF8:a@corp.test` }],
    [{ literalSubject: 'CN=a,O=Corp Inc' }, { subject: '/O=Corp Inc/CN=a' }],
    [{ literalSubject: 'CN=a\\,O=Corp Inc' }, { subject: '/CN=a,O=Corp Inc' }],
  ];

  it.each(Object.entries(limits))('with %s allow just what OpenSSL does', async (_, sides) => {
    const files = alone({ more: [constraints(...sides)] });
    const world = await start(
      files,
      leaves.map(([spec], n) => certificate(`leaf-${n}`, { dnsNames: [], ...spec })),
    );
    const ours = leaves.map(([spec], n) => {
      const pem = world.files(`leaf-${n}`)['tls.crt'];
      return [spec, pem ? judge(pem, files['tls.crt']) : world.condition(`leaf-${n}`).reason];
    });
    expect(ours).toEqual(
      leaves.map(([spec, leaf]) => [spec, opensslSays(files, leaf) === 'OK' ? 'OK' : 'RequestRefused']),
    );
  });
});

describe('a CA that is limited to some usages', () => {
  const limited = (usages) => {
    const top = opensslCA({ subject: '/CN=Top', extensions: [...caExtensions, `extendedKeyUsage=${usages}`] });
    return { ...opensslCA({ parent: top }), 'ca.crt': top['tls.crt'] };
  };

  it('refuses what lies outside, and names the limit', async () => {
    const world = await start(limited('serverAuth'), [certificate('api', { usages: ['server auth', 'client auth'] })]);
    expect(world.condition('api')).toMatchObject({ status: 'False', reason: 'RequestRefused' });
    expect(world.condition('api').message).toMatch(
      /spec.usages .*"CN=Top" is limited to .*"server auth".*"client auth"/,
    );
    await world.edit('api', { usages: ['server auth'] });
    const files = world.files('api');
    expect(judge(files['tls.crt'], files['ca.crt'], '-purpose', 'sslserver')).toBe('OK');
    expect(await handshake(files, files, 'api.test')).toBe('the server refused: INVALID_PURPOSE');
  });

  it('gives a Certificate that names no usages those that work, and says so', async () => {
    const world = await start(limited('serverAuth'));
    expect(world.leaf('api').keyUsage).toEqual(['1.3.6.1.5.5.7.3.1']);
    expect(world.condition('api').message).toMatch(/no "client auth".*"CN=Top" is limited to/);
    expect(await world.restart()).toEqual([]);
  });

  it.each(['codeSigning', 'anyExtendedKeyUsage'])('refuses that Certificate if none would work: %s', async (usage) => {
    const files = limited(usage);
    const leaf = issued({ names: 'DNS:api.test', by: files })['tls.crt'];
    expect(judge(leaf + files['tls.crt'], files['ca.crt'], '-purpose', 'sslserver')).toMatch(/purpose/);
    expect((await start(files)).condition('api').message).toMatch(/"CN=Top" is limited to/);
  });
});
