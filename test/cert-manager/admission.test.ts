/** The chart with only certManager.serve set, on a real API server: admission, roles, and requests of both kinds. */
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import {
  annotated,
  caIssuer,
  condition,
  decodeFiles,
  issuer,
  kindOf,
  kinds,
  object,
  secret,
  selfSigned,
  theirs,
  toYaml,
} from '../support/manifests.ts';
import { freePort } from '../support/ports.ts';
import { perennial, run, until } from '../support/processes.ts';
import { program } from '../support/programs.ts';
import { installChart } from '../support/release.ts';
import { certsOf, endOf, opensslCA, temporaryFile, verify } from '../support/x509.ts';
import { csrOf, lease, newKey, signingRequest, theirLeaf } from './support.ts';

let cluster, release, operator;
const ca = opensslCA();
const key = newKey();
const pem = csrOf(key, '/CN=asks', ['subjectAltName=DNS:Mixed.Test']);
const get = (kind, name, namespace = 'default') => cluster.store.get(kinds[kind], { namespace, name });
const create = (one) => cluster.store.create(kindOf(one), one);
const as = (user, args, input) => cluster.kubectl([`--as=${user}`, ...args], input);
const dryRun = (one) => cluster.kubectl(['create', '--dry-run=server', '-o', 'json', '-f', '-'], toYaml([one]));
const admits = () => until(async () => (await dryRun(signingRequest('probe', pem))).code === 0, { every: 200 });
const decoded = (text) => Buffer.from(text, 'base64').toString();

let roles = 0;
async function allow(user, ...rules) {
  const [apiVersion, name] = ['rbac.authorization.k8s.io/v1', `role-${++roles}`];
  const subjects = [{ kind: 'User', name: user }];
  const objects = [
    { apiVersion, kind: 'ClusterRole', metadata: { name }, rules },
    { apiVersion, kind: 'ClusterRoleBinding', metadata: { name }, subjects, roleRef: { kind: 'ClusterRole', name } },
  ];
  await cluster.kubectl(['apply', '-f', '-'], toYaml(objects));
}
const rule = (verb, resource, resourceNames, group = 'cert-manager.io') => ({
  apiGroups: [group],
  verbs: verb.split(' '),
  resources: resource.split(' '),
  resourceNames,
});

beforeAll(async () => {
  cluster = await startCluster({ install: false });
  await cluster.kubectl(['apply', '-f', '-'], (await perennial('crds', '--cert-manager')).stdout);
  await cluster.installCrds();
  await cluster.namespace('cert-manager');
  release = await installChart(cluster, { certManager: { serve: true }, injection: false });
  operator = release.start();
  await admits();
  const policy = JSON.stringify({ dnsNames: ['$(namespace).test', '$(namespace)open.test'] });
  const wide = annotated(theirs(object('ClusterIssuer', 'wide', { spec: { ca: { secretName: 'root' } } })), {
    'perennial.dev/policy': policy,
  });
  for (const one of [
    secret('root', ca),
    secret('cert-manager/root', ca),
    theirs(caIssuer()),
    theirs(selfSigned()),
    wide,
  ])
    await create(one);
});
afterAll(async () => {
  await operator?.stop();
  await cluster?.stop();
});

describe('a CertificateRequest', () => {
  const external = { issuerRef: { name: 'one', kind: 'Deployment', group: 'apps' } };
  const patch = (user, name, body, ...more) =>
    as(user, ['patch', 'certificaterequest', name, '--type=merge', '-p', JSON.stringify(body), ...more]);
  const verdict = (user, name, ...said) =>
    patch(
      user,
      name,
      { status: { conditions: said.map(([type, status = 'True']) => ({ type, status })) } },
      '--subresource=status',
    );

  it('says who made it, whatever it claims, and keeps that', async () => {
    await allow('tenant', rule('create get patch', 'certificaterequests'));
    const forged = signingRequest('mine', pem, {
      username: 'admin',
      uid: '1',
      groups: ['system:masters'],
      extra: { a: ['b'] },
    });
    await until(async () => (await as('tenant', ['create', '-f', '-'], toYaml([forged]))).code === 0);
    const { spec, status } = await until(async () => {
      const found = await get('TheirCertificateRequest', 'mine');
      return found.status?.certificate && found;
    });
    expect([spec.username, spec.groups, spec.uid, spec.extra]).toEqual([
      'tenant',
      ['system:authenticated'],
      undefined,
      undefined,
    ]);
    expect(verify(decoded(status.certificate), decoded(status.ca))).toBe('OK');
    expect(certsOf(decoded(status.certificate))[0].subjectAltName).toBe('DNS:Mixed.Test');
    for (const change of [
      { spec: { username: 'admin' } },
      { spec: { isCA: true } },
      { metadata: { annotations: { 'cert-manager.io/private-key-secret-name': 'root' } } },
    ])
      expect((await patch('tenant', 'mine', change)).stderr).toContain('cannot change');
    expect((await patch('tenant', 'mine', { metadata: { labels: { team: 'shop' } } })).code).toBe(0);
  });

  it.each([
    [{ request: btoa('invalid-csr') }, 'spec.request is not a signing request'],
    [{ request: btoa(csrOf(key, '/CN=ca', ['basicConstraints=CA:TRUE'])) }, 'spec.request is for a CA'],
    [{ request: btoa(csrOf(key, '/CN=a', ['extendedKeyUsage=codeSigning'])) }, 'spec.request has other usages'],
    [{ issuerRef: { name: 'ca', kind: 'Other' } }, 'spec.issuerRef.kind'],
  ])('is refused as "cmctl check api" expects: %#', async (spec, why) => {
    expect((await dryRun(signingRequest('bad', pem, spec))).stderr).toContain(
      `admission webhook "webhook.cert-manager.io" denied the request: ${why}`,
    );
  });

  it('is approved only by who may, once and for good', async () => {
    await create(signingRequest('outside', pem, external));
    await create(signingRequest('nowhere', pem, { issuerRef: { name: 'one', kind: 'Gone', group: 'gone.test' } }));
    const writing = rule('get patch', 'certificaterequests certificaterequests/status');
    await allow('writer', writing, rule('approve', 'signers', ['deployments.apps/one', 'deployments.apps/other.one']));
    await allow('approver', writing, rule('approve', 'signers', ['deployments.apps/default.one']));
    await until(async () => (await verdict('approver', 'outside', ['Ready', 'False'])).code === 0);
    for (const type of ['Approved', 'Denied'])
      expect((await verdict('writer', 'outside', [type])).stderr).toContain('deployments.apps/default.one');
    expect((await verdict('approver', 'nowhere', ['Approved'])).stderr).toContain('does not exist');
    for (const said of [[['Approved', 'False']], [['Approved'], ['Denied']]])
      expect((await verdict('approver', 'outside', ...said)).stderr).toContain('only as True');
    expect((await verdict('approver', 'outside', ['Denied'])).code).toBe(0);
    for (const said of [[['Approved']], []])
      expect((await verdict('approver', 'outside', ...said)).stderr).toContain('cannot change');
  });
});

it('lets a Certificate of an external issuer pass without a word', async () => {
  const issuerRef = { name: 'a', kind: 'Own', group: 'other.test' };
  expect(await dryRun(theirLeaf('a', { issuerRef }))).toMatchObject({ code: 0, stderr: '' });
});

it.each([
  [theirLeaf('a', { ipAddresses: ['host'] }), 1, 'spec.ipAddresses[0] "host" is not an IP address'],
  [theirLeaf('a', { dnsNames: [] }), 1, 'spec names nobody'],
  [theirLeaf('a', { otherNames: [{ oid: '1.2.3', utf8Value: '' }] }), 1, 'utf8Value: Required value'],
  [theirLeaf('a', { literalSubject: 'CN=a,TOWN=b' }), 1, 'unrecognized key with value [b]'],
  [theirLeaf('a', { duration: '2h', renewBefore: '3h' }), 1, 'spec.renewBefore'],
  [theirs(issuer('a', {})), 1, 'exactly one'],
  [theirLeaf('a', { duration: '20s' }), 0, 'Warning: A duration in days or under an hour'],

  [theirs(issuer('a', { venafi: { zone: 'a' } })), 0, 'Warning: Perennial does not serve it'],
])('refuses what cert-manager would, and warns of the rest: %#', async (one, code, said) => {
  expect(await dryRun(one)).toMatchObject({ code, stderr: expect.stringContaining(said) });
});

describe('a CertificateSigningRequest', () => {
  let count = 0;
  async function ask(user, signerName, { request = pem, notes, ...spec } = {}) {
    const name = `csr-${++count}`;
    await allow(user, rule('create', 'certificatesigningrequests', undefined, 'certificates.k8s.io'));
    const csr = object('CertificateSigningRequest', name, {
      spec: { signerName, request: btoa(request), usages: ['digital signature', 'client auth'], ...spec },
    });
    await until(async () => (await as(user, ['create', '-f', '-'], toYaml([annotated(csr, notes)]))).code === 0);
    expect((await get('CertificateSigningRequest', name)).status).toEqual({});
    await cluster.kubectl(['certificate', 'approve', name]);
    return until(async () => {
      const found = await get('CertificateSigningRequest', name);
      return found.status.certificate ? decoded(found.status.certificate) : condition(found, 'Failed')?.reason;
    });
  }

  it('is signed by an Issuer only for who may refer to it', async () => {
    const signer = 'issuers.cert-manager.io/default.ca';
    expect(await ask('stranger', signer)).toBe('DeniedReference');
    await allow('member', rule('reference', 'signers', ['ca']));
    const issued = await ask('member', signer, { expirationSeconds: 3600 });
    expect(verify(issued, ca['tls.crt'], { flags: ['-purpose', 'sslclient'] })).toBe('OK');
    expect(endOf(certsOf(issued)[0]) - Date.now()).toBeLessThan(3600_000);
    expect(await ask('member', signer, { notes: { 'experimental.cert-manager.io/request-duration': '1m' } })).toBe(
      'InvalidDuration',
    );
    expect(await ask('member', 'issuers.cert-manager.io/default.self')).toBe('DeniedReference');
  });

  it("meets a ClusterIssuer's policy in the namespace of its service account, or in none", async () => {
    const asking = (user, name) =>
      ask(user, 'clusterissuers.cert-manager.io/wide', { request: csrOf(key, '/', [`subjectAltName=DNS:${name}`]) });
    expect(verify(await asking('system:serviceaccount:shop:web', 'shop.test'), ca['tls.crt'])).toBe('OK');
    expect(await asking('system:serviceaccount:shop:web', 'cert-manager.test')).toBe('PolicyDenied');
    for (const name of ['cert-manager.test', 'open.test']) expect(await asking('person', name)).toBe('PolicyDenied');
  });

  it('signs itself, as a CA, with the key that it names', async () => {
    await create(secret('own-key', { 'tls.key': key }));
    await allow('owner', rule('reference', 'signers', ['*']));
    const notes = {
      'experimental.cert-manager.io/private-key-secret-name': 'own-key',
      'experimental.cert-manager.io/request-is-ca': 'true',
    };
    const issued = await ask('owner', 'issuers.cert-manager.io/default.self', {
      notes,
      request: csrOf(key, '/', ['subjectAltName=DNS:a.test']),
    });
    expect([verify(issued, issued), certsOf(issued)[0].ca]).toEqual(['OK', true]);
  });
});

describe('the webhook', () => {
  const configuration = () => get('ValidatingWebhookConfiguration', 'perennial-requests');
  const bundle = async () => (await configuration()).webhooks[0].clientConfig.caBundle;

  it('is answered by a replica that stands by, and gets back its caBundle and its Secret', async () => {
    const port = await freePort();
    const second = release.start({ webhookPort: port });
    onTestFinished(() => second.stop());
    const [files, { webhooks }] = [
      decodeFiles(await get('Secret', 'perennial-webhook', 'perennial')),
      await configuration(),
    ];
    const trust = [
      '--cacert',
      temporaryFile(decoded(await bundle())),
      '--noproxy',
      '*',
      '--connect-to',
      `::127.0.0.1:${port}`,
    ];
    await until(async () =>
      (await run(program('curl'), ['-s', ...trust, 'https://perennial-webhook.perennial.svc/'])).stdout.includes(
        '/mutate',
      ),
    );
    await until(() => second.output.includes('Waiting for the Lease'));

    await cluster.store.delete(kinds.Secret, { namespace: 'perennial', name: 'perennial-webhook' });
    delete webhooks[0].clientConfig.caBundle;
    await cluster.store.patch(kinds.ValidatingWebhookConfiguration, { name: 'perennial-requests' }, { webhooks });
    const again = decodeFiles(await until(() => get('Secret', 'perennial-webhook', 'perennial')));
    expect(again['tls.key']).toBe(files['tls.key']);
    await until(async () => decoded((await bundle()) ?? '') === again['tls.crt']);
    await admits();
  });

  it('stops no renewal while it is down, even through requests, and lets nobody else make one', async () => {
    await operator.stop();
    operator = release.start({ webhookPort: await freePort(), flags: ['--request-approval'] });
    await create(theirLeaf('short', { duration: '10s' }));
    await until(async () => (await get('TheirCertificate', 'short')).status?.revision >= 2);
    const { items } = await cluster.store.list(kinds.TheirCertificateRequest, { namespace: 'default' });
    expect(items.findLast(({ metadata }) => metadata.name.startsWith('short-')).spec.username).toBe(
      'system:serviceaccount:perennial:perennial',
    );
    expect((await dryRun(signingRequest('late', pem))).stderr).toContain('failed calling webhook');
  });
});

it('stands by for a Lease in any namespace', async () => {
  const held = lease(Date.now());
  await create({ ...held, metadata: { ...held.metadata, namespace: await cluster.namespace('certs') } });
  await until(() => operator.output.includes('holds the Lease certs/cert-manager-controller'));
  expect(operator.output).toContain('--cert-manager-leases-anywhere=false');
});
