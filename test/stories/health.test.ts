import { describe, expect, it } from 'vitest';
import {
  annotated,
  bundle,
  caIssuer,
  certificate,
  clusterIssuer,
  intermediate,
  namespace,
  object,
  pki,
  secret,
  tree,
} from '../support/manifests.ts';
import { refuses } from '../support/refusals.ts';
import { simulate } from '../support/world.ts';
import { opensslCA, verifyFiles } from '../support/x509.ts';

describe('a renewal that will fail', () => {
  it.each([
    ['IssuerNotFound', (world) => world.delete('Issuer', 'ca')],
    ['IssuerNotReady', (world) => world.overwrite('root', { 'tls.key': 'garbage' })],
    ['PolicyDenied', (world) => world.patch('Issuer', 'ca', { spec: { policy: { dnsNames: ['other.test'] } } })],
    ['SecretImmutable', (world) => world.patch('Secret', 'api', { immutable: true })],
    ['Paused', (world) => world.annotate('api', { 'perennial.dev/paused': 'true' })],
  ])('is warned of at once for %s, and then does fail for that', async (reason, cause) => {
    const world = await simulate([...pki(), certificate('api')]);
    expect(await world.problems()).toEqual([]);
    await cause(world);
    expect([world.condition('api').status, world.condition('api', 'Renewable')]).toMatchObject([
      'True',
      { status: 'False', reason, message: expect.stringContaining(`ends at ${world.status('api').notAfter}`) },
    ]);
    expect(await world.problems()).toContain(`Certificate api ${reason}`);
    expect(world.eventsOf('api').at(-1)).toMatchObject({ type: 'Warning', reason });
    expect(await world.restart()).toEqual([]);
    await world.advance('61d');
    expect([world.status('api').revision, world.condition('api', 'Issuing').reason]).toEqual([1, reason]);
  });

  it.each([
    ['IssuerNotFound', (world) => world.delete('Issuer', 'self')],
    ['IssuerNotReady', (world) => world.patch('Issuer', 'self', { spec: { vault: {} } })],
    ['PolicyDenied', (world) => world.patch('Issuer', 'self', { spec: { policy: { maxDuration: '1h' } } })],
  ])('is warned of for %s while a root is staged, with the end that it has after Promote', async (reason, cause) => {
    const world = await simulate([...pki(), certificate('api')]);
    await world.advance('1d');
    await world.request('root', 'rotate');
    expect([world.condition('root', 'Rotating').reason, await world.problems()]).toEqual(['Staged', []]);
    await cause(world);
    expect(await world.problems()).toContain(`Certificate root ${reason}`);
    const { message } = world.condition('root', 'Renewable');
    await world.advance('2h');
    expect(world.condition('root', 'Rotating').reason).toBe('Promoted');
    expect(world.condition('root', 'Renewable').message).toBe(message);
  });

  it('is not said of the key that a staged root leaves behind', async () => {
    const world = await simulate([...pki(), certificate('api')]);
    await world.edit('root', { privateKey: { algorithm: 'Ed25519' } });
    await world.edit('root', { privateKey: { rotationPolicy: 'Never' } });
    expect([world.condition('root', 'Rotating').reason, await world.problems()]).toEqual(['Staged', []]);
  });

  it('is not said while the Certificate of its CA repairs or renews that', async () => {
    const below = certificate('api', { issuerRef: { name: 'mid' }, duration: '400d' });
    const world = await simulate([
      ...pki(),
      intermediate('mid', { renewBeforePercentage: 10 }),
      caIssuer('mid', 'mid'),
      below,
    ]);
    await world.delete('Secret', 'mid');
    await world.clock.advance(
      200 * 86_400_000,
      async () => (await world.settle(), expect(await world.problems()).toEqual([])),
    );
    expect(world.eventsOf('api').filter(({ type }) => type === 'Warning')).toEqual([]);
  });

  it("reaches a tenant who cannot see that the CA's own renewal will", async () => {
    const issuerRef = { name: 'shared', kind: 'ClusterIssuer' };
    const world = await simulate([
      ...pki({ duration: '300d' }, 'perennial'),
      ...[clusterIssuer('shared', { ca: { secretName: 'root' } }), certificate('shop/api', { issuerRef })],
    ]);
    await world.delete('Issuer', 'perennial/self');
    expect(await world.problems('shop')).toEqual([]);
    await world.advance('250d');
    expect(await world.problems('shop')).toEqual(['Certificate api IssuerExpiring', 'ClusterIssuer shared CAExpiring']);
  });
});

it('says that the work is overdue when no operator does it', async () => {
  const world = await simulate([...pki(), certificate('api')]);
  await world.request('root', 'rotate');
  await world.stop();
  await world.advance('59m');
  expect(await world.problems()).toEqual([]);
  await world.advance('3m');
  expect(await world.problems()).toEqual(['Certificate root Overdue', 'Operator Overdue']);
  await world.start();
  expect(await world.problems()).toEqual([]);
});

it('warns of an intermediate without its root, for as long as OpenSSL refuses it', async () => {
  const top = opensslCA();
  const world = await simulate([
    secret('own', opensslCA({ subject: '/CN=Mid', parent: top })),
    caIssuer('ca', 'own'),
    certificate('api'),
  ]);
  expect([verifyFiles(world.files('api'), Date.now()), await world.problems()]).toEqual([
    expect.stringContaining('unable to get'),
    ['Issuer ca RootMissing'],
  ]);
  await world.overwrite('own', { 'ca.crt': top['tls.crt'] });
  expect([verifyFiles(world.files('api'), Date.now()), await world.problems()]).toEqual(['OK', []]);
});

it("warns of a Bundle's root that nears its end, until it has a successor, and not of those that are renewed", async () => {
  const [old, later] = [opensslCA({ days: 300 }), opensslCA()].map((files) => ({ inLine: files['tls.crt'] }));
  const rest = [{ useDefaultCAs: true }, { issuerRef: { name: 'ca' } }];
  const world = await simulate([
    namespace('shop'),
    ...pki({ duration: '40d' }, 'perennial'),
    bundle('roots', [old, ...rest]),
  ]);
  await world.advance('209d');
  expect(await world.problems()).toEqual([]);
  await world.advance('2d');
  expect([await world.problems(), world.reasons('roots')]).toEqual([
    ['Bundle roots CAExpiring'],
    expect.arrayContaining(['CAExpiring']),
  ]);
  await world.apply(bundle('roots', [old, later, ...rest]));
  expect(await world.problems()).toEqual([]);
});

it('shows a Bundle and a tree that fail', async () => {
  const world = await simulate([
    bundle('roots', [{ secret: { name: 'gone', key: 'ca.crt' } }]),
    tree('pki', { certificates: [{ name: 'a', signedBy: 'b' }] }),
  ]);
  expect(await world.problems()).toEqual(['Bundle roots SourceBroken', 'CertificateTree pki InvalidSpec']);
});

describe('a standing warning', () => {
  const hook = annotated(
    object('ValidatingWebhookConfiguration', 'hook', { webhooks: [{ name: 'a', clientConfig: {} }] }),
    {
      'perennial.dev/inject-ca-from': 'default/api',
    },
  );
  const problem = ['ValidatingWebhookConfiguration hook NotInjected'];

  it('lasts through hours and restarts, and ends with its cause', async () => {
    const world = await simulate([...pki(), hook]);
    await world.advance('3h');
    expect([await world.problems('shop'), world.reasons('hook')]).toEqual([problem, ['NotInjected']]);
    await world.restart();
    await world.advance('20m');
    expect(await world.problems()).toEqual(problem);
    await world.apply(certificate('api'));
    expect(await world.problems()).toEqual([]);
  });

  it('ends if its object went while no operator ran', async () => {
    const world = await simulate([...pki(), hook]);
    await world.stop();
    await world.delete('ValidatingWebhookConfiguration', 'hook');
    await world.start();
    await world.advance(0);
    expect(await world.problems()).toEqual([]);
  });

  it('tells of a status that cannot be written', async () => {
    let refusing = false;
    const wrap = refuses('patch', (kind) => refusing && kind.kind === 'Certificate', 'No.');
    const world = await simulate([...pki(), certificate('api')], { wrap });
    refusing = true;
    await world.delete('Issuer', 'ca');
    await world.advance('2s');
    expect(await world.problems()).toEqual(['Certificate api WorkFailing']);
    refusing = false;
    await world.advance('1m');
    expect(await world.problems()).toEqual(['Certificate api IssuerNotFound']);
  });
});
