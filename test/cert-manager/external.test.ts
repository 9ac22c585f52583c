/** External issuers, through a CertificateRequest. */
import { describe, expect, it } from 'vitest';
import { readDesired } from '../../src/core/request/desired.ts';
import { generateKey } from '../../src/pki/private-key.ts';
import { folders } from '../support/folder.ts';
import { bundle, caIssuer, certificate, condition, decodeFiles, namespace, theirs } from '../support/manifests.ts';
import { perennial } from '../support/processes.ts';
import { refuses } from '../support/refusals.ts';
import { simulate } from '../support/world.ts';
import { openssl, opensslCA, verify, verifyFiles } from '../support/x509.ts';
import { answerAll, outside, said } from './external-issuer.ts';
import { csrOf, issued, newKey, quick, serving, signingRequest, theirSecret } from './support.ts';

const requests = 'TheirCertificateRequest';
const [first, second] = [opensslCA({ subject: '/CN=First' }), opensslCA({ subject: '/CN=Second' })];
const leaf = (key, spec) => certificate(key, { ...quick, issuerRef: outside, ...spec });
const names = async (world) => (await world.all(requests)).map(({ metadata }) => metadata.name);
const cluster = ({ namespaced = true, may = true, exists = true } = {}) => ({
  access: {
    self: async () => ({ username: 'perennial' }),
    may: async ({ name }) => may === true || may === name,
    resourceOf: async () => (exists ? { plural: 'shopissuers', namespaced } : undefined),
  },
});
async function tell(world, ...conditions) {
  const { metadata, status } = (await world.all(requests)).at(-1);
  const kept = (status?.conditions ?? []).filter(({ type }) => !conditions.some((one) => one.type === type));
  const key = `${metadata.namespace}/${metadata.name}`;
  await world.patch(requests, key, { status: { conditions: [...kept, ...conditions] } }, 'status');
}

/** Whether any two copies that the Secrets have held, and that follow `from`, trust each other now. */
function verdicts(world, from) {
  const copies = world.store.history
    .slice(from)
    .flatMap(({ after }) => (after?.data?.['ca.crt'] ? decodeFiles(after) : []));
  return [
    ...new Set(
      copies.flatMap((one) => copies.map((other) => verify(one['tls.crt'], other['ca.crt'], { at: world.now }))),
    ),
  ];
}

describe.each([
  ['perennial.dev', (one) => one, 'Certificate', {}],
  ['cert-manager.io', theirs, 'TheirCertificate', serving],
])('a Certificate of %s', (_, inGroup, kind, options) => {
  const start = (objects, more) =>
    simulate(
      objects.map((one) => (one.kind === 'Certificate' ? inGroup(one) : one)),
      { ...options, ...cluster(), ...more },
    );
  const issuing = (world, name = 'api') =>
    world.condition(name, 'Backoff', kind) ?? world.condition(name, 'Issuing', kind);

  it('asks, resumes the same request after a restart, renews by the clock and keeps one request', async () => {
    const api = leaf('api', { duration: '720h', usages: ['digital signature', 'server auth'] });
    const world = await start([{ ...api, metadata: { ...api.metadata, labels: { team: 'shop' } } }]);
    const [request] = await world.all(requests);
    expect(request).toMatchObject({
      metadata: {
        labels: { team: 'shop' },
        annotations: { 'cert-manager.io/certificate-name': 'api', 'cert-manager.io/certificate-revision': '1' },
        ownerReferences: [{ name: 'api', controller: true }],
      },
      spec: { issuerRef: outside, duration: '720h0m0s', usages: ['digital signature', 'server auth'] },
    });
    const key = world.files(request.metadata.annotations['cert-manager.io/private-key-secret-name'])['tls.key'];
    expect(openssl(['req', '-noout', '-verify', '-pubkey'], atob(request.spec.request))).toContain(
      openssl(['pkey', '-pubout'], key),
    );

    await tell(world, said('Ready', 'False', 'Pending', 'Waiting for the security officer'));
    expect(issuing(world)).toMatchObject({
      reason: 'OrderPending',
      message: expect.stringContaining('security officer'),
    });
    expect(await world.writesDuring(() => world.downFor('1h'))).toEqual([]);
    expect(await answerAll(world, first)).toBe(1);
    expect([verifyFiles(world.files('api'), world.now), world.files('api')['ca.crt']]).toEqual([
      'OK',
      first['tls.crt'],
    ]);
    expect(world.leaf('api').publicKey.export({ type: 'spki', format: 'pem' })).toBe(openssl(['pkey', '-pubout'], key));
    expect([await world.problems(), await world.restart()]).toEqual([[], []]);

    await world.advance('21d');
    expect(await answerAll(world, first)).toBe(1);
    expect([world.get(kind, 'api').status.revision, await names(world)]).toEqual([
      2,
      [expect.stringMatching(/^api-2/)],
    ]);
    expect((await world.all('Secret')).filter(({ data }) => data?.['tls.key']).length).toBe(1);
  });

  it.each([
    ['RequestDenied', said('Denied', 'True', 'policy', 'Not that name')],
    ['IssuanceFailed', said('Ready', 'False', 'Failed', 'Not that name')],
    ['IssuanceFailed', said('InvalidRequest', 'True', 'Invalid', 'Not that name')],
  ])('shows %s in its own words, backs off and makes a new request', async (reason, answer) => {
    const world = await start([leaf('api')]);
    const [{ metadata }] = await world.all(requests);
    await tell(world, answer);
    expect([issuing(world).reason, world.condition('api', 'Ready', kind).message]).toEqual([
      reason,
      expect.stringContaining('Not that name'),
    ]);
    await world.restart();
    expect((await world.all(requests)).map((one) => one.metadata.uid)).toEqual([metadata.uid]);
    await world.advance('2h');
    expect(await answerAll(world, first)).toBe(1);
    expect([await world.problems(), (await names(world)).length]).toEqual([[], 1]);
  });

  it('waits for an approver where it lacks the right, and names that', async () => {
    const world = await start([leaf('api')], cluster({ may: false }));
    expect(issuing(world)).toMatchObject({
      reason: 'ApprovalPending',
      message: expect.stringContaining('"shopissuers.ca.example.com/*"'),
    });
    expect(await answerAll(world, first)).toBe(0);
    await tell(world, said('Approved', 'True', 'person'));
    await answerAll(world, first);
    expect(await world.problems()).toEqual([]);
  });

  it.each([
    ['one namespace', 'default/b', true],
    ['a cluster-wide issuer', 'shop/b', false],
  ])('stages a changed root under %s, and drops no certificate', async (_, other, namespaced) => {
    const world = await start([leaf('a'), leaf(other)], cluster({ namespaced }));
    await answerAll(world, first);
    const before = [world.files('a')['tls.crt'], world.files(other)['tls.crt']];
    await world.request('a', 'renew');
    await answerAll(world, second);
    for (const name of ['a', other]) expect(world.files(name)['ca.crt']).toBe(second['tls.crt'] + first['tls.crt']);
    expect([world.files('a')['tls.crt'], world.files(other)['tls.crt']]).toEqual(before);
    expect([world.condition('a', 'Rotating', kind).reason, await world.restart()]).toEqual(['Staged', []]);

    const from = world.store.history.length;
    await world.advance('61m');
    expect(await answerAll(world, second)).toBe(1);
    await world.apply(inGroup(leaf('late')));
    await answerAll(world, second);
    expect([world.leaf('a').issuer, world.leaf(other).issuer, verdicts(world, from)]).toEqual([
      'CN=Second',
      'CN=Second',
      ['OK'],
    ]);
    expect(verify(before[0], world.files('late')['ca.crt'], { at: world.now })).toBe('OK');

    await world.advance('61d');
    await answerAll(world, second);
    await world.advance('30d');
    expect([world.files('a')['ca.crt'], await world.problems()]).toEqual([second['tls.crt'], []]);
  });
});

const start = (objects, more) => simulate(objects, { ...serving, ...cluster(), ...more });

it.each([
  [
    "another key's",
    async () => ({ publicKey: (await generateKey({ algorithm: 'ECDSA', size: 256 })).publicKey }),
    /another key/,
  ],
  ['with other names', () => ({ names: [{ type: 'dns', value: 'other.test' }] }), /left out "api.test"/],
  ['expired', () => ({ notBefore: 1e12, notAfter: 1e12 + 1e6 }), /expired/],
  ['under another CA than it names', () => ({ root: opensslCA()['tls.crt'] }), /does not lead/],
])('keeps the good certificate when the reply is %s', async (_, change, message) => {
  const world = await start([leaf('api')]);
  await answerAll(world, first);
  const before = world.files('api');
  await world.request('api', 'renew');
  await answerAll(world, first, await change());
  expect([world.files('api'), world.condition('api', 'Issuing').message]).toEqual([
    before,
    expect.stringMatching(message),
  ]);
  expect(await world.problems()).toEqual(['Certificate api IssuanceFailed']);
});

it('follows no root from a reply that is of no use', async () => {
  const world = await start([leaf('api'), leaf('other')]);
  await answerAll(world, first);
  await world.request('api', 'renew');
  await answerAll(world, second, { publicKey: (await generateKey({ algorithm: 'ECDSA', size: 256 })).publicKey });
  expect(world.files('other')['ca.crt']).toBe(first['tls.crt']);
});

it('takes no answer to a request that was swapped for one to another issuer', async () => {
  const world = await start([leaf('api')]);
  const [{ metadata }] = await world.all(requests);
  await world.stop();
  await world.patch(requests, metadata.name, { spec: { issuerRef: { name: 'mine' } } });
  await answerAll(world, second);
  await world.start();
  expect([world.get('Secret', 'api'), world.condition('api', 'Issuing').message]).toEqual([
    undefined,
    expect.stringContaining('not as it was made'),
  ]);
});

it('serves an issuer that tells no root', async () => {
  const world = await start([leaf('api')]);
  await answerAll(world, first, { root: '' });
  expect([Object.keys(world.files('api')).sort(), await world.problems(), await world.restart()]).toEqual([
    ['tls.crt', 'tls.key'],
    [],
    [],
  ]);
});

it.each([
  ['the same CA', first],
  ['another', second],
])('goes on renewing when it stops telling its root, and signs with %s', async (_, files) => {
  const world = await start([leaf('api')]);
  await answerAll(world, first);
  await world.request('api', 'renew');
  await answerAll(world, files, { root: '' });
  expect([world.status('api').revision, await world.problems(), await world.restart()]).toEqual([2, [], []]);
});

it('reissues nothing for an issuer that signs with several intermediates, or under two roots by turns', async () => {
  const [left, right] = ['Left', 'Right'].map((name) =>
    opensslCA({ subject: `/CN=${name}`, parent: first, days: 900 }),
  );
  const world = await start([leaf('a')]);
  await answerAll(world, left, { root: first['tls.crt'] });
  await world.apply(leaf('b'));
  await answerAll(world, right, { root: first['tls.crt'] });
  await world.advance('2h');
  expect([
    await answerAll(world, left),
    verifyFiles(world.files('a'), world.now),
    verifyFiles(world.files('b'), world.now),
  ]).toEqual([0, 'OK', 'OK']);

  await world.apply(leaf('c'));
  await answerAll(world, second);
  await world.advance('2h');
  expect(await answerAll(world, first)).toBe(2);
  await world.advance('2h');
  expect([await answerAll(world, second), await world.problems()]).toEqual([0, []]);
  expect(verify(world.files('a')['tls.crt'], world.files('c')['ca.crt'], { at: world.now })).toBe('OK');
});

it('holds a new root back until a Bundle has it, and the leaves of an intermediate until they have it', async () => {
  let refusing = false;
  const wrap = refuses('patch', (kind) => refusing && kind.kind === 'ConfigMap', 'No.');
  const world = await start(
    [
      ...[namespace('perennial'), leaf('perennial/root', { isCA: true, commonName: 'team', duration: '8760h' })],
      ...[
        caIssuer('perennial/ca'),
        certificate('perennial/api'),
        bundle('trust', [{ secret: { name: 'root', key: 'ca.crt' } }]),
      ],
    ],
    { wrap },
  );
  await answerAll(world, first);
  refusing = true;
  await world.request('perennial/root', 'renew');
  await answerAll(world, second);
  await world.advance('3h');
  expect([world.leaf('perennial/root').issuer, world.certs('perennial/api', 'ca.crt').length]).toEqual(['CN=First', 2]);
  refusing = false;
  await world.advance('3h');
  expect([
    world.leaf('perennial/root').issuer,
    verifyFiles(world.files('perennial/api'), world.now),
    await world.problems(),
  ]).toEqual(['CN=Second', 'OK', []]);
});

it('repairs ca.crt from what it has noted, and gives no other namespace a root that a tenant put there', async () => {
  const world = await start([leaf('a'), leaf('shop/b')], cluster({ namespaced: false }));
  await answerAll(world, first);
  const before = world.files('a');
  await world.overwrite('a', { 'ca.crt': second['tls.crt'] });
  expect([world.files('a'), world.files('shop/b')['ca.crt'], await answerAll(world, first)]).toEqual([
    before,
    first['tls.crt'],
    0,
  ]);
});

describe('a takeover', () => {
  const theirOwn = (name, files) => {
    const made = theirSecret(name, files, outside.name);
    Object.assign(made.metadata.annotations, {
      'cert-manager.io/issuer-kind': outside.kind,
      'cert-manager.io/issuer-group': outside.group,
    });
    return [made, theirs(leaf(name))];
  };
  const signed = (name) => issued({ by: first, names: `DNS:${name}.test` });

  it('changes no byte, with a root or without, and keeps the annotations that cert-manager goes by', async () => {
    const files = { a: signed('a'), b: { ...signed('b'), 'ca.crt': '' } };
    const world = await start(Object.entries(files).flatMap(([name, one]) => theirOwn(name, one)));
    expect([{ a: world.files('a'), b: world.files('b') }, await names(world), await world.problems()]).toEqual([
      files,
      [],
      [],
    ]);
    await world.request('a', 'renew');
    await answerAll(world, first);
    expect(world.get('Secret', 'a').metadata.annotations).toMatchObject({
      'cert-manager.io/issuer-kind': outside.kind,
      'cert-manager.io/issuer-group': outside.group,
      'cert-manager.io/issuer-name': outside.name,
    });
  });

  it('stages a root that has changed by the first reply', async () => {
    const world = await start(['a', 'b'].flatMap((name) => theirOwn(name, signed(name))));
    await world.request('a', 'renew');
    await answerAll(world, second);
    expect(['a', 'b'].map((name) => [world.leaf(name).issuer, world.certs(name, 'ca.crt').length])).toEqual([
      ['CN=First', 2],
      ['CN=First', 2],
    ]);
    const from = world.store.history.length;
    await world.advance('61m');
    await answerAll(world, second);
    expect([world.leaf('a').issuer, world.leaf('b').issuer, verdicts(world, from)]).toEqual([
      'CN=Second',
      'CN=Second',
      ['OK'],
    ]);
    expect(world.certs('a', 'ca.crt').length).toBe(2);
  });
});

it("approves other programs' requests for the signers that it may, and writes no more to them", async () => {
  const asking = (name, issuer) =>
    signingRequest(name, csrOf(newKey(), '/CN=a'), { issuerRef: { ...outside, name: issuer } });
  const world = await start(
    [asking('yes', 'shop'), asking('no', 'bank')],
    cluster({ may: 'shopissuers.ca.example.com/default.shop' }),
  );
  expect(world.get(requests, 'yes').status.conditions.map(({ type }) => type)).toEqual(['Approved']);
  expect([condition(world.get(requests, 'no'), 'Approved'), await world.problems()]).toEqual([
    undefined,
    ['CertificateRequest no ApprovalPending'],
  ]);
});

it('takes back a request that is no longer needed, and asks anew after an edit', async () => {
  const world = await start([leaf('api')]);
  await answerAll(world, first);
  await world.edit('api', { dnsNames: ['b.test'] });
  await world.edit('api', { dnsNames: ['c.test'] });
  expect(await answerAll(world, first)).toBe(1);
  await world.edit('api', { dnsNames: ['d.test'] });
  await world.edit('api', { dnsNames: ['c.test'] });
  expect([world.leaf('api').subjectAltName, await names(world)]).toEqual([
    'DNS:c.test',
    [expect.stringMatching(/^api-2/)],
  ]);
});

it('says so if the cluster has no such kind, or there is no cluster', async () => {
  const world = await start([leaf('api')], cluster({ exists: false }));
  expect(world.condition('api').message).toContain('no kind ShopIssuer in ca.example.com');
  const folder = folders([leaf('api')]);
  const { code, stdout, stderr } = await perennial('run', '--dir', folder.dir, '--out', folder.out, '--once');
  expect([code, stdout + stderr]).toEqual([1, expect.stringContaining('which only a cluster can have')]);
});

it.each([
  [{ group: 'certmanager.io' }, 'Did you mean "cert-manager.io"?'],
  [{ group: 'cert-manager.io/v1', kind: 'ClusterIssuer' }, 'Did you mean "cert-manager.io"?'],
  [{ group: 'certmanager.k8s.io' }, 'Did you mean "cert-manager.io"?'],
  [{ group: 'perenial.dev' }, 'Did you mean "perennial.dev"?'],
  [{ group: 'certmanager.step.sm/v1beta1', kind: 'StepIssuer' }, 'with no version'],
  [{ kind: 'Clusterissuer' }, 'Did you mean "ClusterIssuer"?'],
  [{ kind: 'StepIssuer' }, 'set spec.issuerRef.group'],
])('does not take %j for an external issuer', (ref, cure) => {
  expect(readDesired(certificate('api', { issuerRef: { name: 'a', ...ref } })).problems[0].message).toContain(cure);
});

it('is served by "migrate --check", which names the right, and by "forecast"', async () => {
  const { dir } = folders([theirs(leaf('api'))]);
  const { code, stdout } = await perennial('migrate', '--check', dir);
  expect([code, stdout]).toEqual([
    0,
    expect.stringContaining('"approve" on signers.cert-manager.io for shopissuers.ca.example.com/*'),
  ]);
  expect((await perennial('migrate', dir)).stdout).toMatch(/kind: ShopIssuer\n.*\n\s+group: ca.example.com/);
  expect(await perennial('forecast', '--dir', dir, '--for', '1y')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('external issuer'),
  });
});
