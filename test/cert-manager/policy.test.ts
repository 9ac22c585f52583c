import { createPrivateKey } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { annotated, caIssuer, certificate, clusterIssuer, issuer, pki, theirs, tree } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { certsOf, verify } from '../support/x509.ts';
import { csrOf, newKey, serving, signingRequest, theirLeaf } from './support.ts';

const policy = { dnsNames: ['*.$(namespace).svc', 'api.test'], maxDuration: '90d' };
const guarded = (rules = policy) => [...pki().slice(0, 2), issuer('ca', { ca: { secretName: 'root' }, policy: rules })];
const fine = { dnsNames: ['web.default.svc'] };

describe('a policy', () => {
  it.each([
    [{ dnsNames: ['web.other.svc'] }, 'dnsNames'],
    [{ dnsNames: ['a.web.default.svc'] }, 'dnsNames'],
    [{ dnsNames: ['default.svc'] }, 'dnsNames'],
    [{ dnsNames: ['web.default.svc.evil.test'] }, 'dnsNames'],
    [{ dnsNames: ['evil。x.default.svc'] }, 'dnsNames'],
    [{ dnsNames: ['*.test'] }, 'dnsNames'],
    [{ dnsNames: ['a*.default.svc'] }, 'dnsNames'],
    [{ dnsNames: ['10.0.0.1'] }, 'dnsNames'],
    [{ commonName: 'bank.test' }, 'commonNames'],
    [{ commonName: 'system:node:a.default.svc' }, 'commonNames'],
    [{ commonName: 'evil.test\0.default.svc' }, 'commonNames'],
    [{ literalSubject: 'CN=bank.test,CN=api.test' }, 'commonNames'],
    [{ literalSubject: 'CN=api.test+CN=bank.test' }, 'commonNames'],
    [{ literalSubject: '2.5.4.3=bank.test' }, 'commonNames'],
    [{ literalSubject: 'CN=\\62ank.test' }, 'commonNames'],
    [{ literalSubject: 'CN=api.test,2.5.4.10=system:masters' }, 'organizations'],
    [{ literalSubject: 'CN=api.test,1.2.840.113549.1.9.1=a@bank.test' }, 'subjectAttributes'],
    [{ subject: { organizations: ['system:masters'] } }, 'organizations'],
    [{ subject: { organizationalUnits: ['admins'] } }, 'subjectAttributes'],
    [{ ipAddresses: ['10.0.0.1'] }, 'ipRanges'],
    [{ uris: ['spiffe://cluster.local/ns/other'] }, 'uris'],
    [{ emailAddresses: ['a@api.test'] }, 'emailAddresses'],
    [{ otherNames: [{ oid: '1.3.6.1.4.1.311.20.2.3', utf8Value: 'admin@test' }] }, 'otherNames'],
    [{ isCA: true, commonName: 'api.test' }, 'allowCA'],
    [{ duration: '2161h' }, 'maxDuration'],
  ])('denies %j, and names policy.%s', async (spec, field) => {
    const world = await simulate([...guarded(), certificate('api', { ...fine, ...spec })]);
    expect(world.condition('api')).toMatchObject({
      reason: 'PolicyDenied',
      message: expect.stringContaining(`policy.${field}`),
    });
    expect(world.get('Secret', 'api')).toBeUndefined();
  });

  it.each([
    [{}, { dnsNames: ['WEB.Default.svc.', '*.default.svc'], commonName: 'API.test' }],
    [
      { commonNames: ['system:node:*'], organizations: ['system:nodes'] },
      { literalSubject: 'CN=system:node:a,O=system:nodes' },
    ],
    [
      { ipRanges: ['10.0.0.0/8'], emailAddresses: ['*@api.test'] },
      { ipAddresses: ['10.1.1.1'], emailAddresses: ['a@api.test'] },
    ],
    [{ uris: ['spiffe://td/ns/$(namespace)/sa/*'] }, { uris: ['spiffe://td/ns/default/sa/web'] }],
    [
      { allowCA: true, subjectAttributes: ['OU=*'] },
      { isCA: true, subject: { organizationalUnits: ['web'] } },
    ],
  ])('with %j allows %j', async (more, spec) => {
    const world = await simulate([...guarded({ ...policy, ...more }), certificate('api', { ...fine, ...spec })]);
    expect(world.condition('api').status).toBe('True');
  });

  it.each([
    'spiffe://td/ns/default/sa/../../other/sa/x',
    'spiffe://td/ns/default/sa/..',
    'spiffe://td/ns/default/sa/a%2Fb',
    'spiffe://td/ns/default/sa/a#b',
  ])('keeps "*" within one part of %s', async (uri) => {
    const rules = { ...policy, uris: ['spiffe://td/ns/$(namespace)/sa/*'] };
    const world = await simulate([...guarded(rules), certificate('api', { ...fine, uris: [uri] })]);
    expect(world.condition('api').reason).toBe('PolicyDenied');
  });

  it('is held against the name that an empty subject gets, against namespaces, and against the entries of a tree', async () => {
    const issuerRef = { name: 'self', kind: 'ClusterIssuer' };
    const world = await simulate([
      clusterIssuer('self', { selfSigned: {}, policy: { ...policy, namespaces: ['default'] } }),
      certificate('bank.test', { ...fine, issuerRef }),
      certificate('other/api', { dnsNames: ['web.other.svc'], issuerRef }),
      tree('cp', { certificates: [{ name: 'web', commonName: 'bank.test', issuerRef }] }),
    ]);
    expect(['bank.test', 'other/api', 'cp-web'].map((key) => world.condition(key).reason)).toEqual(
      Array(3).fill('PolicyDenied'),
    );
    expect(await world.all('Secret')).toEqual([]);
  });

  it('that is tightened stops the next renewal and leaves the Secret, and one that is loosened takes effect at once', async () => {
    const world = await simulate([...guarded(), certificate('api', fine)]);
    await world.apply(guarded({ dnsNames: ['other.test'] }));
    await world.advance('61d');
    expect([
      world.status('api').revision,
      world.condition('api').status,
      world.condition('api', 'Issuing').reason,
    ]).toEqual([1, 'True', 'PolicyDenied']);
    await world.apply(guarded());
    expect(world.status('api').revision).toBe(2);
  });

  it("is an annotation on cert-manager's issuers, and one that does not read lets nothing through", async () => {
    const withPolicy = (text) => annotated(theirs(caIssuer()), { 'perennial.dev/policy': text });
    const world = await simulate(
      [...pki(), withPolicy(JSON.stringify(policy)), theirLeaf('api'), theirLeaf('bank')],
      serving,
    );
    const reason = (name) => world.condition(name, 'Ready', 'TheirCertificate').reason;
    expect([reason('api'), reason('bank')]).toEqual(['Valid', 'PolicyDenied']);
    for (const text of ['{"dnsNames": ', '', 'null', '[]', '{"dnsName": ["bank.test"]}']) {
      await world.apply(withPolicy(text));
      expect([text, reason('bank')]).toEqual([text, 'IssuerNotReady']);
    }
    await world.apply(withPolicy('{"dnsNames": ["bank.test"]}'));
    expect(reason('bank')).toBe('Valid');
  });
});

describe('a CertificateRequest', () => {
  const key = newKey();
  const ours = { issuerRef: { name: 'ca', group: 'perennial.dev' } };
  const good = csrOf(key, '/CN=api.test', ['subjectAltName=DNS:web.default.svc']);
  const verdicts = (world) =>
    (world.get('TheirCertificateRequest', 'r').status?.conditions ?? []).map(
      ({ type, status, reason }) => `${type} ${status} ${reason}`,
    );
  const decide = (world, type) =>
    world.patch(
      'TheirCertificateRequest',
      'r',
      { status: { conditions: [{ type, status: 'True', reason: 'approver', message: '' }] } },
      'status',
    );
  const fileOf = (world, field) =>
    Buffer.from(world.get('TheirCertificateRequest', 'r').status?.[field] ?? '', 'base64').toString();

  it('is approved and signed once, for its own key', async () => {
    const world = await simulate(
      [...guarded(), signingRequest('r', good, { ...ours, duration: '1h', usages: ['client auth'] })],
      serving,
    );
    expect(verdicts(world)).toEqual(['Approved True perennial.dev', 'Ready True Issued']);
    expect(verify(fileOf(world, 'certificate'), fileOf(world, 'ca'), { flags: ['-purpose', 'sslclient'] })).toBe('OK');
    expect(certsOf(fileOf(world, 'certificate'))[0].checkPrivateKey(createPrivateKey(key))).toBe(true);
    expect(await world.restart()).toEqual([]);
  });

  it.each([
    ['Approved', good, 'Ready True Issued'],
    ['Denied', good, 'Ready False Denied'],
    ['Approved', csrOf(key, '/CN=bank.test'), 'Ready False Failed'],
  ])('waits for another approver, who says %s (%#)', async (type, csr, outcome) => {
    const world = await simulate([...guarded(), signingRequest('r', csr, ours)], {
      ...serving,
      approveRequests: false,
    });
    expect(verdicts(world)).toEqual([]);
    await decide(world, type);
    expect([verdicts(world).at(-1), fileOf(world, 'certificate') !== '']).toEqual([outcome, outcome.includes('True')]);
  });

  it.each([
    ['another name', csrOf(key, '/CN=api.test', ['subjectAltName=DNS:bank.test']), {}],
    ['two common names', csrOf(key, '/CN=bank.test/CN=api.test'), {}],
    ['one multi-valued name', csrOf(key, '/CN=api.test+O=system:masters', [], ['-multivalue-rdn']), {}],
    ['an address in its subject', csrOf(key, '/CN=api.test/emailAddress=a@bank.test'), {}],
    ['a registered id', csrOf(key, '/CN=api.test', ['subjectAltName=RID:1.2.3']), {}],
    [
      'a NUL in a name',
      csrOf(key, '/CN=api.test', [`2.5.29.17=DER:3011820f${Buffer.from('a\0b.default.svc').toString('hex')}`]),
      {},
    ],
    ['CA in the request alone', csrOf(key, '/CN=api.test', ['basicConstraints=CA:TRUE']), {}],
    ['the usage cert sign', good, { usages: ['cert sign'] }],
    ['isCA', good, { isCA: true }],
    ['too long a life', good, { duration: '2400h' }],
    ["another key's signature", good.replace(/.{8}(?=.{8}\n?.{0,8}\n-----END)/s, 'AAAAAAAA'), {}],
    ['no request', 'nothing', {}],
  ])('is not signed with %s', async (_, csr, spec) => {
    const world = await simulate([...guarded(), signingRequest('r', csr, { ...ours, ...spec })], serving);
    expect(verdicts(world).at(-1)).toMatch(/^Ready False (Denied|Failed)$/);
    expect([verdicts(world).join(), fileOf(world, 'certificate')]).toEqual([
      expect.not.stringContaining('Approved'),
      '',
    ]);
  });

  it('waits for its issuer', async () => {
    const world = await simulate([signingRequest('r', good, ours)], serving);
    expect(verdicts(world)).toEqual(['Ready False Pending']);
    await world.apply(guarded());
    expect(verdicts(world).at(-1)).toBe('Ready True Issued');
  });

  it("for another group's issuer is never signed", async () => {
    const world = await simulate(
      [...pki(), signingRequest('r', good, { issuerRef: { name: 'ca', group: 'example.test' } })],
      serving,
    );
    expect(world.get('TheirCertificateRequest', 'r').status).toEqual({
      conditions: [expect.objectContaining({ type: 'Approved' })],
    });
  });
});
