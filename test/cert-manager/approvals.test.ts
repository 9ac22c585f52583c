/** --request-approval, and the requests that are left for a move back. */
import { describe, expect, it } from 'vitest';
import { annotated, certificate, condition, secret, selfSigned, theirs } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { certsOf, openssl, verify, verifyFiles } from '../support/x509.ts';
import { csrOf, newKey, serving, signingRequest, theirLeaf, theirPki } from './support.ts';

const kind = 'TheirCertificateRequest';
const decoded = (text) => Buffer.from(text, 'base64').toString();
const names = async (world) => (await world.all(kind)).map(({ metadata }) => metadata.name);
const answer = (world, name, type) =>
  world.patch(kind, name, { status: { conditions: [{ type, status: 'True', message: 'By policy.' }] } }, 'status');
const issuing = (world, name) => world.condition(name, 'Issuing', world.certificateKind(name));

describe('with an approver', () => {
  async function start(...objects) {
    const world = await simulate([...theirPki(), ...objects], {
      ...serving,
      requestApproval: true,
      approveRequests: false,
    });
    await answer(world, 'root-1', 'Approved');
    return world;
  }

  it('signs nothing before it says yes, across a restart, and shows it what is signed', async () => {
    const world = await start(theirLeaf('api', { dnsNames: ['API.test'], usages: ['server auth'], duration: '24h' }));
    const { spec, metadata } = world.get(kind, 'api-1');
    expect([world.get('Secret', 'api'), issuing(world, 'api').reason, await world.restart()]).toEqual([
      undefined,
      'ApprovalPending',
      [],
    ]);
    expect(spec).toMatchObject({
      usages: ['server auth'],
      duration: '24h0m0s',
      issuerRef: { name: 'ca', kind: 'Issuer', group: 'cert-manager.io' },
    });
    expect(metadata.annotations).toMatchObject({
      'cert-manager.io/certificate-name': 'api',
      'cert-manager.io/certificate-revision': '1',
    });
    expect(openssl(['req', '-noout', '-text', '-verify'], decoded(spec.request))).toContain('DNS:API.test');
    expect(Object.keys(world.get(kind, 'root-1').spec)).not.toContain('usages');

    await answer(world, 'api-1', 'Approved');
    const files = world.files('api');
    expect(verifyFiles(files)).toBe('OK');
    expect(openssl(['req', '-noout', '-pubkey'], decoded(spec.request))).toBe(
      openssl(['pkey', '-pubout'], files['tls.key']),
    );
    expect(decoded(world.get(kind, 'api-1').status.certificate)).toBe(files['tls.crt']);
    expect(
      (await world.all('Secret')).map((one) => one.metadata.name).filter((name) => name.includes('order')),
    ).toEqual([]);
  });

  it.each(['Always', 'Never'])(
    'asks again for each renewal and after a denial, with rotationPolicy %s',
    async (rotationPolicy) => {
      const world = await start(
        theirLeaf('api', { duration: '24h', privateKey: { algorithm: 'ECDSA', rotationPolicy } }),
      );
      await answer(world, 'api-1', 'Approved');
      const first = world.files('api');
      await world.advance('16h');
      expect(await world.problems()).toEqual([]);
      await world.advance('6m');
      expect(await world.problems()).toEqual(['Certificate api ApprovalPending']);
      await answer(world, 'api-2', 'Denied');
      expect([world.files('api'), issuing(world, 'api').message]).toEqual([
        first,
        expect.stringContaining('By policy.'),
      ]);
      expect(condition(world.get(kind, 'api-2'), 'Ready').reason).toBe('Denied');
      await world.advance('1m');
      expect([world.get(kind, 'api-2').status, world.files('api')]).toEqual([undefined, first]);
      await answer(world, 'api-2', 'Approved');
      expect([world.files('api')['tls.crt'] === first['tls.crt'], await names(world), await world.problems()]).toEqual([
        false,
        ['api-2', 'root-1'],
        [],
      ]);
    },
  );

  it('does not let one approval cover another spec', async () => {
    const world = await start(theirLeaf('api'));
    await world.stop();
    await answer(world, 'api-1', 'Approved');
    await world.edit('api', { dnsNames: ['bank.test'] });
    await world.start();
    expect([world.get('Secret', 'api'), world.get(kind, 'api-1').status]).toEqual([undefined, undefined]);
  });

  it('does not take a request that someone put in the place of its own', async () => {
    const world = await start(theirLeaf('api', { dnsNames: ['bank.test'] }));
    const { metadata } = world.get(kind, 'api-1');
    const order = (await world.all('Secret')).find((one) => one.metadata.name.endsWith('order'));
    await world.stop();
    await world.delete(kind, 'api-1');
    await world.apply({
      ...signingRequest('api-1', csrOf(decoded(order.data['tls.key']), '/', ['subjectAltName=DNS:mine.test'])),
      metadata,
    });
    await answer(world, 'api-1', 'Approved');
    await world.start();
    expect([world.get('Secret', 'api'), issuing(world, 'api').reason]).toEqual([undefined, 'RequestDenied']);
  });

  it('is not passed by through a Certificate of perennial.dev, or by a rotation', async () => {
    const world = await start(
      certificate('side', { issuerRef: { name: 'ca', group: 'cert-manager.io' } }),
      selfSigned('own'),
      certificate('free', { issuerRef: { name: 'own' } }),
    );
    expect([world.get('Secret', 'side'), world.condition('free').status]).toEqual([undefined, 'True']);
    await answer(
      world,
      (await names(world)).find((name) => name.startsWith('side-1')),
      'Approved',
    );
    expect(verifyFiles(world.files('side'))).toBe('OK');
    await world.request('root', 'rotate');
    expect(world.certs('root', 'ca.crt')).toHaveLength(1);
    await answer(world, 'root-2', 'Approved');
    expect(decoded(world.get(kind, 'root-2').status.certificate)).toBe(world.files('root')['next.crt']);
  });
});

describe('for a move back', () => {
  it('leaves a request only where cert-manager would reissue without one, and only for the present revision', async () => {
    const literal = (name, more) => theirLeaf(name, { literalSubject: 'CN=Some One,O=Shop', ...more });
    const world = await simulate(
      [
        ...theirPki(),
        theirLeaf('plain'),
        literal('named', { dnsNames: ['Some.One'], literalSubject: 'CN=Some.One' }),
        literal('person'),
        signingRequest('person-2', csrOf(newKey(), '/CN=a')),
      ],
      serving,
    );
    expect([await names(world), await world.restart()]).toEqual([['person-1', 'person-2'], []]);
    await world.request('person', 'renew');
    const [theirsToo, receipt] = await world.all(kind);
    expect([theirsToo.metadata.name, receipt.metadata.annotations['cert-manager.io/certificate-revision']]).toEqual([
      'person-2',
      '2',
    ]);
    expect(
      openssl(['req', '-noout', '-subject', '-nameopt', 'RFC2253', '-pubkey'], decoded(receipt.spec.request)),
    ).toBe(`${openssl(['pkey', '-pubout'], world.files('person')['tls.key'])}subject=CN=Some One,O=Shop\n`);
    expect(receipt.status.conditions.map(({ type }) => type)).toEqual(['Ready']);
  });
});

it('has a request sign itself once the Secret with its key is there, and not with another key', async () => {
  const key = newKey();
  const asking = (name, secretName) =>
    annotated(signingRequest(name, csrOf(key, '/CN=self'), { issuerRef: { name: 'self' } }), {
      'cert-manager.io/private-key-secret-name': secretName,
    });
  const world = await simulate(
    [theirs(selfSigned()), asking('good', 'key'), asking('wrong', 'other'), secret('other', { 'tls.key': newKey() })],
    serving,
  );
  const reasons = () => ['good', 'wrong'].map((name) => world.condition(name, 'Ready', kind).reason);
  expect([reasons(), await world.problems()]).toEqual([['Pending', 'Failed'], ['CertificateRequest good Pending']]);
  await world.apply(secret('key', { 'tls.key': key }));
  const { certificate: issued, ca } = world.get(kind, 'good').status;
  expect([
    verify(decoded(issued), decoded(ca), { flags: [] }),
    certsOf(decoded(issued))[0].subject,
    await world.problems(),
  ]).toEqual(['OK', 'CN=self', []]);
});
