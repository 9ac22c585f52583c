import { describe, expect, it } from 'vitest';
import { certificate, intermediate, issuer, object, secret, theirs, tree } from '../support/manifests.ts';
import { importInto, safe } from '../support/safe.ts';
import { simulate } from '../support/world.ts';
import { caExtensions, certsOf, endOf, openssl, opensslCA, prints, temporaryFile, verify } from '../support/x509.ts';

const day = 86_400_000;
const offline = issuer('safe', { offline: {} });
const ca = (spec) => intermediate('ca', { issuerRef: { name: 'safe' }, duration: '365d', ...spec });
const below = [
  issuer('ca', { ca: { secretName: 'ca' }, trustSecretName: 'trust' }),
  certificate('api'),
  certificate('web'),
];
const keyIn = (csr) => openssl(['req', '-noout', '-pubkey'], csr);
const lastReport = (world) => world.eventsOf('ca').findLast(({ reason }) => reason === 'Imported').message;

async function waiting(spec, objects = [offline, ca(spec), ...below], options) {
  const world = await simulate(objects, options);
  const now = () => world.now;
  return {
    ...{ world, now, root: safe('Root', { now }) },
    csr: (name = 'ca') => world.status(name).offline.request,
    take: (pems, newRoot, name = 'ca') => importInto(world, name, pems, newRoot),
  };
}

async function settled(spec) {
  const it = await waiting(spec);
  expect(await it.take([it.root.sign(it.csr()), it.root.cert, it.root.crl()])).toBeUndefined();
  return it;
}

const withCrls = (world, name, at = world.now) => {
  const trust = world.files('trust');
  const flags = ['-crl_check_all', '-CRLfile', temporaryFile(trust['ca.crl'])];
  return verify(world.files(name)['tls.crt'], trust['ca.crt'], { at, flags });
};

/** Every version of the leaves' Secrets from now on, as a Pod could have loaded it. */
function copies(world) {
  const from = world.store.history.length;
  const first = ['api', 'web'].map((name) => world.files(name));
  return () => {
    const later = world.store.history
      .slice(from)
      .filter(({ kind, after }) => kind.kind === 'Secret' && after?.data?.['tls.crt']);
    const decode = ({ data }) => Object.fromEntries(Object.entries(data).map(([file, text]) => [file, atob(text)]));
    return {
      first,
      later: later.filter(({ after }) => after.metadata.name !== 'ca').map(({ after }) => decode(after)),
    };
  };
}
const failures = (all, at) =>
  [...new Set(all.map((one) => one['tls.crt']))]
    .flatMap((chain) => [...new Set(all.map((one) => one['ca.crt']))].map((roots) => verify(chain, roots, { at })))
    .filter((result) => result !== 'OK');

describe('the first ceremony', () => {
  it('waits with a request that OpenSSL accepts, and signs below once it is answered', async () => {
    const { world, root, csr, take } = await waiting();
    expect(openssl(['req', '-noout', '-verify', '-text'], csr())).toMatch(/CN ?= ?ca[^]*CA:TRUE/);
    expect(world.condition('ca')).toMatchObject({ status: 'False', reason: 'ImportPending' });
    expect(world.condition('ca').message).toContain(
      'needed now. Give the CA what "perennial csr ca -n default" prints',
    );
    expect(world.get('Secret', 'ca')).toBeUndefined();
    expect(world.condition('ca', 'Ready', 'Issuer').message).toMatch(
      /waits for Certificate default\/ca to be issued.$/,
    );
    expect(await take([root.crl()])).toMatch(/A CRL needs its CA/);

    expect(await take([root.crl(), root.cert, root.sign(csr())])).toBeUndefined();
    expect(await world.problems()).toEqual([]);
    expect(world.status('ca').offline).toMatchObject({ root: root.fingerprint });
    expect(csr()).toBeUndefined();
    expect(world.files('api')['ca.crt']).toBe(root.cert);
    expect(withCrls(world, 'api')).toBe('OK');
    expect(Object.keys(world.files('ca.perennial-offline'))).toEqual(['order.json']);
    expect(await world.restart()).toEqual([]);
    expect(JSON.stringify([await world.all('Certificate'), world.events, world.logs])).not.toContain('PRIVATE KEY');
  });

  it('keeps the request through all that can happen while someone is on their way', async () => {
    const { world, root, csr, take } = await waiting();
    const carried = csr();
    await world.restart();
    await world.patch('Certificate', 'ca', { metadata: { labels: { team: 'pki' } }, spec: { duration: '730d' } });
    await world.patch('Certificate', 'ca', { status: null }, 'status');
    await world.annotate('ca', { 'perennial.dev/paused': 'true' });
    await world.annotate('ca', { 'perennial.dev/paused': null });
    await world.request('ca', 'renew');
    await world.edit('ca', { renewBefore: 'soon' });
    await world.delete('Issuer', 'safe');
    await world.delete('Certificate', 'ca');
    await world.advance('40d');
    await world.apply(offline, ca());
    expect(csr()).toBe(carried);

    await world.edit('ca', { commonName: 'Issuing CA' });
    expect([csr() === carried, keyIn(csr())]).toEqual([false, keyIn(carried)]);
    expect(await take([root.sign(carried), root.cert])).toBeUndefined();
    expect(world.condition('ca')).toMatchObject({
      status: 'True',
      message: expect.stringContaining('spec.commonName'),
    });
  });

  it('accepts and reports another subject and lifetime, and asks for nothing again', async () => {
    const { world, root, csr, take } = await waiting();
    await take([root.sign(csr(), { days: 1000, more: ['-subj', '/O=Shop/CN=Issuing CA 1'] }), root.cert]);
    const { message } = world.eventsOf('ca').find(({ reason }) => reason === 'Imported');
    expect(message).toMatch(/has the subject "CN=ca". The CA changed that.*gave it 1000d, not 365d.*root is now fixed/);
    await world.advance('1d');
    expect([csr(), await world.problems()]).toEqual([undefined, []]);
  });

  it('reports the limits that a template has added, and a CRL that is missing', async () => {
    const { world, now, root, csr, take } = await waiting();
    const limited = (...more) => ({ extensions: [...caExtensions, ...more] });
    const policy = safe('Policy', {
      ...{ now, parent: root },
      extensions: ['basicConstraints=critical,CA:TRUE,pathlen:1', 'nameConstraints=excluded;DNS:bad.test'],
    });
    const answer = policy.sign(csr(), limited('nameConstraints=permitted;DNS:test', 'extendedKeyUsage=serverAuth'));
    await take([answer, policy.cert, root.cert, root.crl()]);
    for (const remark of [
      'constraints of "CN=ca" permit only "test"',
      '"CN=ca" is limited to the usages "server auth"',
      'allows no CA below it',
      'constraints of "CN=Policy" exclude "bad.test"',
      'no CRL of "CN=Policy"',
    ])
      expect(lastReport(world)).toContain(remark);
    expect(lastReport(world)).not.toContain('no CRL of "CN=Root"');
  });

  it('says nothing of limits that were asked for', async () => {
    const { world, root, csr, take } = await waiting({ nameConstraints: { permitted: { dnsDomains: ['test'] } } });
    const extensions = [...caExtensions, 'nameConstraints=permitted;DNS:test'];
    await take([root.sign(csr(), { extensions }), root.cert, root.crl()]);
    expect(lastReport(world)).not.toMatch(/constraints|limited|path length|no CRL/);
  });

  it('serves a leaf, and an entry of a tree', async () => {
    const entries = [
      { name: 'ca', isCA: true, commonName: 'ca', duration: '365d', issuerRef: { name: 'safe' } },
      { name: 'api', signedBy: 'ca', dnsNames: ['api.test'] },
    ];
    const leaf = certificate('door', { issuerRef: { name: 'safe' } });
    const { world, root, csr, take } = await waiting({}, [offline, tree('shop', { certificates: entries }), leaf]);
    const sign = (...extensions) => root.sign(csr('door'), { days: 90, extensions });
    expect(await take([sign('basicConstraints=CA:FALSE'), root.cert], undefined, 'door')).toMatch(
      /lacks the name "door.test"/,
    );
    expect(await take([sign(...caExtensions), root.cert], undefined, 'door')).toMatch(/is a CA, and spec.isCA/);
    await take([sign('subjectAltName=DNS:door.test'), root.cert], undefined, 'door');
    await take([root.sign(csr('shop-ca')), root.cert], undefined, 'shop-ca');
    expect(await world.problems()).toEqual([]);
    for (const name of ['door', 'shop-api'])
      expect(verify(world.files(name)['tls.crt'], root.cert, { at: world.now, flags: [] })).toBe('OK');
  });

  it("tells cert-manager's Certificate why it is not served", async () => {
    const other = theirs(ca({ issuerRef: { name: 'safe', group: 'perennial.dev' } }));
    const { world } = await waiting({}, [offline, other], { certManager: {} });
    expect(world.condition('ca', 'Ready', 'TheirCertificate').message).toMatch(
      /serves only Certificates of perennial.dev/,
    );
    expect(await world.all('Secret')).toEqual([]);
  });

  it('makes no request that the policy denies', async () => {
    const { world, csr } = await waiting({}, [
      object('Issuer', 'safe', { spec: { offline: {}, policy: { commonNames: ['ca'] } } }),
      ca(),
    ]);
    expect([world.condition('ca').reason, csr()]).toEqual(['PolicyDenied', undefined]);
  });
});

it('refuses each wrong answer by its cause, and changes nothing', async () => {
  const { world, now, root, csr, take } = await settled();
  const spent = openssl(['req', '-new', '-key', temporaryFile(world.files('ca')['tls.key']), '-subj', '/CN=ca']);
  expect(await take([root.sign(spent)])).toMatch(/earlier request, and no request waits/);
  await world.request('ca', 'renew');
  const other = openssl(['req', '-new', '-key', temporaryFile(opensslCA()['tls.key']), '-subj', '/CN=ca']);
  const [twin, stranger, policy] = [
    safe('Root', { now }),
    safe('Other', { now }),
    safe('Policy', { now, parent: root }),
  ];
  const last = safe('Last', { now, parent: root, extensions: ['basicConstraints=critical,CA:TRUE,pathlen:0'] });
  const lapsed = safe('Lapsed', { now, parent: root, days: -1 });
  const [good, revoked] = [root.sign(csr()), root.sign(csr())];
  const stale = root.crl({ from: now() - 9 * day });
  root.revoke(revoked);
  const delta = [
    '-config',
    temporaryFile(`${root.settings}\n[delta]\n2.5.29.27=critical,ASN1:INTEGER:1`),
    '-crlexts',
    'delta',
  ];
  const wrong = [
    [[root.sign(other)], /for another key, and not for that of the request/],
    [[root.sign(spent)], /key of an earlier request/],
    [[root.sign(csr(), { extensions: [] })], /not a CA: it lacks basicConstraints CA:TRUE/],
    [[root.sign(csr(), { extensions: [caExtensions[0], 'keyUsage=digitalSignature'] })], /keyCertSign/],
    [[root.sign(csr(), { from: now() - 9 * day, days: 1 })], /"CN=ca" expired at/],
    [[root.sign(csr(), { from: now() + day })], /not valid until/],
    [[policy.sign(csr()), root.cert], /chain is broken: "CN=ca" was signed by "CN=Policy", which is not among/],
    [[twin.sign(csr()), root.cert], /chain is broken.*has another key/],
    [[last.sign(csr()), last.cert], /path length of "CN=Last"/],
    [[lapsed.sign(csr()), lapsed.cert], /"CN=Lapsed" expired at/],
    [[twin.sign(csr()), twin.cert], new RegExp(`another root.*${twin.fingerprint}.*--new-root`)],
    [[stranger.sign(csr()), stranger.cert], /--new-root names/, twin.fingerprint],
    [[stranger.cert], /has not signed the certificate in use/],
    [[good, root.sign(csr())], /Two of the certificates/],
    [[revoked, root.crl()], /is on the CRL/],
    [[good, twin.crl()], /signed by no CA of this chain/],
    [[good, root.crl({ from: now() - 9 * day, days: 1 })], /CRL of "CN=Root" expired/],
    [[root.crl({ more: delta })], /delta CRL/],
    [[twin.sign(csr()), twin.cert, twin.crl({ more: [] })], /Two CAs are called "CN=Root"/, twin.fingerprint],
    [[], /annotation does not read/],
  ];
  const secrets = await world.all('Secret');
  for (const [pems, cause, newRoot] of wrong) expect(await take(pems, newRoot)).toMatch(cause);
  expect(await world.all('Secret')).toEqual(secrets);
  expect(await world.problems()).toEqual(['Certificate ca ImportPending', 'Certificate ca ImportRefused']);

  expect(await take([good, root.crl(), stranger.cert])).toBeUndefined();
  expect(await world.problems()).toEqual([]);
  expect(await take([stale])).toMatch(/older than the one of/);
});

describe('a renewal', () => {
  it('is asked for well ahead, and fails no handshake between any two copies', async () => {
    const { world, root, csr, take } = await settled();
    const due = world.status('ca').renewalTime;
    await world.advanceTo(Date.parse(due) - 62 * day);
    await take([root.crl()]);
    expect([csr(), await world.problems()]).toEqual([undefined, []]);
    await world.advance('2d');
    expect(await world.problems()).toEqual(['Certificate ca ImportPending']);
    expect(world.status('ca').offline.neededBy).toBe(due);
    const carried = csr();
    await world.advance('70d');
    expect([csr(), world.condition('ca').status]).toEqual([carried, 'True']);

    const [since, old] = [copies(world), world.leaf('ca')];
    await take([root.sign(carried)]);
    expect(await world.problems()).toEqual([]);
    expect(world.leaf('api').verify(world.leaf('ca').publicKey)).toBe(true);
    expect(world.leaf('api').verify(old.publicKey)).toBe(false);
    const { first, later } = since();
    expect(failures([...first, ...later], world.now)).toEqual([]);
    expect(
      verify(first[0]['tls.crt'], root.cert, {
        at: world.now,
        flags: ['-crl_check_all', '-CRLfile', temporaryFile(world.files('trust')['ca.crl'])],
      }),
    ).toBe('OK');
  });

  it.each([
    ['a new key', {}],
    ['the same key', { privateKey: { rotationPolicy: 'Never' } }],
  ])('under a new root, with %s, has the root everywhere before it signs', async (_, spec) => {
    const { world, now, root, csr, take } = await settled(spec);
    const [next, oldEnd] = [safe('Root', { now }), endOf(world.leaf('ca'))];
    await world.request('ca', 'renew');
    await world.annotate('web', { 'perennial.dev/paused': 'true' });
    expect(
      await take([next.sign(csr(), { days: 900 }), next.cert, next.crl({ days: 900 })], next.fingerprint),
    ).toBeUndefined();
    await world.advance('2h');
    await world.apply(certificate('late'));
    for (const name of ['api', 'late'])
      expect(verify(world.files(name)['tls.crt'], root.cert, { at: now() })).toBe('OK');
    expect(world.condition('ca', 'Rotating')).toMatchObject({ status: 'True', reason: 'Staged' });
    await world.restart();

    const since = copies(world);
    await world.annotate('web', { 'perennial.dev/paused': null });
    await world.advance('1m');
    const { first, later } = since();
    expect(failures([first[0], ...later], now())).toEqual([]);
    expect(verify(world.files('web')['tls.crt'], next.cert, { at: now() })).toBe('OK');
    expect([withCrls(world, 'web'), await world.problems()]).toEqual(['OK', []]);

    await world.advanceTo(oldEnd - 1000);
    expect(world.certs('api', 'ca.crt')).toHaveLength(2);
    await world.advance('2s');
    expect(world.files('trust')['ca.crt']).toBe(next.cert);
  });

  it('stages a new root above a policy CA that keeps its key', async () => {
    const { world, now, root, csr, take } = await waiting();
    const policy = safe('Policy', { now, parent: root });
    await take([policy.sign(csr()), policy.cert, root.cert]);
    const next = safe('Next', { now });
    const moved = safe('Policy', { now, parent: next, key: policy.key });
    expect(await take([moved.cert, next.cert])).toMatch(/has not signed|another root/);
    expect(await take([moved.cert, next.cert], next.fingerprint)).toBeUndefined();
    expect(verify(world.files('api')['tls.crt'], root.cert, { at: now() })).toBe('OK');
    expect(world.certs('api', 'ca.crt')).toHaveLength(2);
    await world.advance('61m');
    expect(verify(world.files('api')['tls.crt'], next.cert, { at: now() })).toBe('OK');
  });

  it('takes a new certificate for a policy CA by itself, unless that is revoked', async () => {
    const { world, now, root, csr, take } = await waiting();
    const policy = safe('Policy', { now, parent: root, days: 90 });
    await take([policy.sign(csr()), policy.cert, root.cert]);
    const [revoked, longer] = [1, 2].map(() => safe('Policy', { now, parent: root, key: policy.key }));
    root.revoke(revoked.cert);
    expect(await take([revoked.cert, root.crl()])).toMatch(/"CN=Policy", serial number \w+, is on the CRL/);
    expect(await take([longer.cert])).toBeUndefined();
    expect(lastReport(world)).toContain('now goes through "CN=Policy"');
    await world.advance('100d');
    expect(verify(world.files('api')['tls.crt'], root.cert, { at: now() })).toBe('OK');
  });

  it('with the same key does not take the certificate in use for an answer', async () => {
    const { world, root, csr, take } = await settled({ privateKey: { rotationPolicy: 'Never' } });
    await world.request('ca', 'renew');
    const [carried, before] = [csr(), world.eventsOf('ca').length];
    await take([world.files('ca')['tls.crt']]);
    expect([csr(), world.eventsOf('ca').slice(before)]).toEqual([carried, []]);
    await take([root.sign(carried)]);
    expect([csr(), await world.problems()]).toEqual([undefined, []]);
  });

  it('goes by a root that ends first, and takes that root again with a later end', async () => {
    const { world, now, csr, take } = await waiting();
    const root = safe('Root', { now, days: 90 });
    await take([root.sign(csr()), root.cert]);
    expect(Date.parse(world.status('ca').renewalTime)).toBeLessThan(now() + 61 * day);
    await world.advance('91d');
    expect(world.condition('ca')).toMatchObject({ status: 'False', message: expect.stringMatching(/expired/) });
    const longer = safe('Root', { now, key: root.key });
    expect(await take([longer.cert])).toBeUndefined();
    await world.advance('1m');
    expect(await world.problems()).toEqual([]);
    expect(verify(world.files('api')['tls.crt'], longer.cert, { at: now() })).toBe('OK');
  });

  it('after a compromise has a key that never waited beside the old one, and drops the old root', async () => {
    const { world, now, csr, take } = await settled();
    await world.request('ca', 'renew');
    const exposed = keyIn(csr());
    await world.request('ca', 'rotate-compromised');
    expect(keyIn(csr())).not.toBe(exposed);
    const next = safe('Next', { now });
    await take([next.sign(csr()), next.cert], next.fingerprint);
    for (const name of ['ca', 'api', 'trust']) expect(world.files(name)['ca.crt']).toBe(next.cert);
    expect(await world.problems()).toEqual([]);
  });
});

describe("the root's CRL", () => {
  it('is watched, and replaced by an import of its own', async () => {
    const { world, root, take } = await settled({ duration: '365d' });
    await world.advance('119d');
    expect(await world.problems()).toEqual([]);
    await world.advance('2d');
    expect(await world.problems()).toEqual(['Certificate ca CrlExpiring']);
    await world.advance('60d');
    expect(await world.problems()).toEqual(['Certificate ca CrlExpired']);
    expect(withCrls(world, 'api')).toMatch(/CRL has expired/);
    const before = world.files('api');
    await take([root.crl()]);
    expect([await world.problems(), withCrls(world, 'api'), world.files('api')]).toEqual([[], 'OK', before]);
    expect(world.files('trust')['ca.crl'].match(/BEGIN/g)).toHaveLength(2);
  });

  it('turns a revoked intermediate red, and asks for the next', async () => {
    const { world, root, csr, take } = await settled();
    root.revoke(world.files('ca')['tls.crt']);
    await take([root.crl()]);
    expect(withCrls(world, 'api')).toMatch(/revoked/);
    expect(world.condition('ca')).toMatchObject({ status: 'False', message: expect.stringMatching(/revoked/) });
    expect(lastReport(world)).toContain('revokes the certificate in use');
    await take([root.sign(csr())]);
    expect(lastReport(world)).not.toContain('revokes');
    expect([withCrls(world, 'api'), await world.problems()]).toEqual(['OK', []]);
  });

  it('turns all below a revoked intermediate red, at any depth, and keeps it from expiring', async () => {
    const deeper = [intermediate('mid', { issuerRef: { name: 'ca' } }), issuer('mid', { ca: { secretName: 'mid' } })];
    const deep = certificate('deep', { issuerRef: { name: 'mid' }, duration: '3d' });
    const { world, root, csr, take } = await waiting({}, [offline, ca(), ...below, ...deeper, deep]);
    await take([root.sign(csr()), root.cert, root.crl()]);
    const names = ['api', 'mid', 'deep'];
    const before = names.map((name) => world.files(name)['tls.crt']);
    const states = () => names.map((name) => `${world.condition(name).status} ${world.condition(name).reason}`);

    root.revoke(world.files('ca')['tls.crt']);
    await take([root.crl()]);
    expect(states()).toEqual(names.map(() => 'False Revoked'));
    expect(names.map((name) => world.files(name)['tls.crt'])).toEqual(before);
    await world.advance('4d');
    expect(states()).toEqual(names.map(() => 'False Revoked'));
    expect(verify(world.files('deep')['tls.crt'], root.cert, { at: world.now })).toBe('OK');

    await take([root.sign(csr())]);
    expect([withCrls(world, 'api'), await world.problems()]).toEqual(['OK', []]);
  });
});

describe('accidents', () => {
  it.each([
    ['tls.crt is overwritten', (world) => world.overwrite('ca', { 'tls.crt': opensslCA()['tls.crt'] })],
    ['tls.crt is emptied', (world) => world.overwrite('ca', { 'tls.crt': '' })],
    ['ca.crt is overwritten', (world) => world.overwrite('ca', { 'ca.crt': opensslCA()['tls.crt'], 'ca.crl': null })],
    ['the annotations are stripped', (world) => world.patch('Secret', 'ca', { metadata: { annotations: null } })],
    ['the notes are deleted', (world) => world.delete('Secret', 'ca.perennial-offline')],
  ])('takes no ceremony when %s', async (_, accident) => {
    const { world, root, csr } = await settled();
    const before = ['ca', 'api', 'trust'].map(world.files);
    await accident(world);
    await world.advance('1m');
    expect(['ca', 'api', 'trust'].map(world.files)).toEqual(before);
    expect([csr(), await world.problems(), world.status('ca').offline.root]).toEqual([undefined, [], root.fingerprint]);
  });

  it('announces no new root when the notes are deleted long after one came', async () => {
    const { world, now, csr, take } = await settled();
    const next = safe('Next', { now });
    await world.request('ca', 'renew');
    await take([next.sign(csr()), next.cert], next.fingerprint);
    await world.advance('1d');
    const seen = () => [world.get('Issuer', 'ca').metadata.annotations, world.files('api')];
    const before = seen();
    await world.delete('Secret', 'ca.perennial-offline');
    expect(seen()).toEqual(before);
  });

  it('keeps the root fixed when the Secret is deleted', async () => {
    const { world, now, root, csr, take } = await settled();
    await world.delete('Secret', 'ca');
    const other = safe('Other', { now });
    expect(await take([other.sign(csr()), other.cert])).toMatch(/another root/);
    await take([root.sign(csr())]);
    expect(await world.problems()).toEqual([]);
  });

  it('adopts an intermediate that a script made, and asks for its root if that is missing', async () => {
    const [root, { 'tls.key': key }] = [safe('Root'), opensslCA()];
    const crt = root.sign(openssl(['req', '-new', '-key', temporaryFile(key), '-subj', '/CN=ca']));
    const own = secret('ca', { 'tls.crt': crt, 'tls.key': key }, { type: 'kubernetes.io/tls' });
    const { world, csr } = await waiting({}, [offline, own, ca(), ...below]);
    expect(JSON.stringify(await world.concerns())).toMatch(/without its root. Add the root/);
    await world.overwrite('ca', { 'ca.crt': root.cert });
    expect(world.status('ca').offline.root).toBe(root.fingerprint);
    expect([csr(), await world.problems()]).toEqual([undefined, []]);
    expect(prints(world.certs('ca'))).toEqual(prints(certsOf(crt)));
    expect(world.files('api')['ca.crt']).toContain(root.cert);
  });

  it('loses no key if the operator stops after any write of an import', async () => {
    const { world, root, csr, take } = await settled();
    await world.request('ca', 'renew');
    const answer = root.sign(csr());
    const from = world.store.history.length + 1;
    await take([answer]);
    const { store } = world;
    for (let length = from; length < Math.min(store.history.length, from + 8); length++) {
      await world.stop();
      world.store = store.asOf(length);
      await world.start();
      expect(prints(world.certs('ca'))).toEqual(prints(certsOf(answer)));
      expect(await world.problems()).toEqual([]);
    }
  });
});
