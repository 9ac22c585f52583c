import { createPublicKey } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { caIssuer, certificate, pki, secret, tree } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { opensslCA, verify, verifyFiles } from '../support/x509.ts';

const ca = { name: 'ca', isCA: true, commonName: 'Own CA', duration: '365d' };
const mid = { name: 'mid', isCA: true, signedBy: 'ca' };
const web = { name: 'web', signedBy: 'mid', dnsNames: ['web.test'] };
const admin = { name: 'admin', signedBy: 'ca', commonName: 'admin', kubeconfig: { server: 'https://127.0.0.1:6443' } };
const spec = { defaults: { duration: '30d' }, certificates: [web, admin, mid, ca], keyPairs: [{ name: 'sa' }] };
const ready = (world) => world.condition('cp', 'Ready', 'CertificateTree');
const names = async (world, kind) => (await world.all(kind)).map(({ metadata }) => metadata.name);

describe('a CertificateTree', () => {
  it('makes and owns its Certificates and Issuers, and then writes nothing', async () => {
    const world = await simulate([tree('cp', spec)]);
    expect(ready(world).status).toBe('True');
    expect(await names(world, 'Issuer')).toEqual(['cp-ca', 'cp-mid', 'cp-self-signed']);
    expect(world.get('Certificate', 'cp-web').spec).toEqual({
      duration: '30d',
      dnsNames: ['web.test'],
      secretName: 'cp-web',
      issuerRef: { name: 'cp-mid' },
    });
    expect(verify(world.files('cp-web')['tls.crt'], world.files('cp-ca')['tls.crt'], { at: world.now })).toBe('OK');
    expect(await world.restart()).toEqual([]);
    await world.delete('CertificateTree', 'cp');
    expect([
      await names(world, 'Certificate'),
      await names(world, 'Issuer'),
      (await names(world, 'Secret')).length,
    ]).toEqual([[], [], 5]);
  });

  it('keeps its kubeconfig current through renewal and rotation, and its key pair as it is', async () => {
    const world = await simulate([tree('cp', spec)]);
    const pair = world.files('cp-sa');
    expect(createPublicKey(pair['private.pem']).export({ type: 'spki', format: 'pem' })).toBe(pair['public.pem']);
    for (const change of [
      () => world.advance('25d'),
      () => world.request('cp-ca', 'rotate'),
      () => world.advance('400d'),
    ]) {
      await change();
      const { clusters, users } = parse(world.files('cp-admin').kubeconfig);
      const { data } = world.get('Secret', 'cp-admin');
      expect(clusters[0].cluster).toEqual({
        server: admin.kubeconfig.server,
        'certificate-authority-data': data['ca.crt'],
      });
      expect(users[0].user).toEqual({ 'client-certificate-data': data['tls.crt'], 'client-key-data': data['tls.key'] });
    }
    expect(world.files('cp-sa')).toEqual(pair);
    await world.apply(tree('cp', { ...spec, certificates: [ca, { ...admin, kubeconfig: undefined }] }));
    expect(world.files('cp-admin').kubeconfig).toBeUndefined();
  });

  it('keeps what exists and is valid, and makes what is missing', async () => {
    const own = opensslCA();
    const found = [secret('cp-ca', own), secret('cp-sa', { 'private.pem': opensslCA({ key: 'RSA' })['tls.key'] })];
    const world = await simulate([...found, tree('cp', spec)], { start: Date.now() + 60_000 });
    expect(world.files('cp-ca')).toMatchObject(own);
    expect(world.files('cp-web')['ca.crt']).toBe(own['tls.crt']);
    expect(createPublicKey(world.files('cp-sa')['public.pem']).asymmetricKeyType).toBe('rsa');
  });

  it('puts back a child that is deleted or edited, and reissues nothing', async () => {
    const world = await simulate([tree('cp', spec)]);
    const before = world.files('cp-web');
    await world.delete('Certificate', 'cp-web');
    await world.delete('Issuer', 'cp-mid');
    await world.edit('cp-mid', { revisionHistoryLimit: 5 });
    expect(world.get('Certificate', 'cp-mid').spec.revisionHistoryLimit).toBeUndefined();
    expect([ready(world).status, world.files('cp-web')]).toEqual(['True', before]);
  });

  it.each([
    ['cp-ca', 'tls.key', /Certificate cp-ca.* is not Ready: tls.key .* backup/],
    ['cp-sa', 'private.pem', /private.pem in Secret cp-sa is unreadable/],
  ])('reports a damaged key in %s, and replaces it only when the Secret is deleted', async (name, file, message) => {
    const world = await simulate([tree('cp', spec)]);
    await world.overwrite(name, { [file]: 'garbage' });
    expect(ready(world)).toMatchObject({ status: 'False', message: expect.stringMatching(message) });
    expect(world.files(name)[file]).toBe('garbage');
    await world.delete('Secret', name);
    expect(ready(world).status).toBe('True');
    expect(verifyFiles(world.files('cp-web'), world.now)).toBe('OK');
  });

  it('lets a removed entry go, and its Secret follow deletionPolicy', async () => {
    const keyPairs = [{ name: 'kept' }, { name: 'sa', deletionPolicy: 'Delete' }];
    const world = await simulate([
      tree('cp', { certificates: [ca, mid, { ...web, deletionPolicy: 'Delete' }], keyPairs }),
    ]);
    await world.apply(tree('cp', { certificates: [ca] }));
    expect([await names(world, 'Certificate'), await names(world, 'Issuer')]).toEqual([
      ['cp-ca'],
      ['cp-ca', 'cp-self-signed'],
    ]);
    expect(await names(world, 'Secret')).toEqual(['cp-ca', 'cp-kept', 'cp-mid']);
  });

  it('hangs from an issuer outside it, and lets an entry override a default that it cannot be combined with', async () => {
    const defaults = { issuerRef: { name: 'ca' }, renewBefore: '1d', privateKey: { size: 384 } };
    const certificates = [
      { name: 'mid', isCA: true },
      { ...web, renewBeforePercentage: 50, privateKey: { algorithm: 'Ed25519' } },
    ];
    const world = await simulate([...pki(), tree('cp', { defaults, certificates })]);
    expect(world.files('cp-web')['ca.crt']).toBe(world.files('root')['tls.crt']);
    expect(await names(world, 'Issuer')).toEqual(['ca', 'cp-mid', 'self']);
  });

  it('takes its children back after a restore', async () => {
    const old = await simulate([tree('cp', spec)]);
    const objects = (
      await Promise.all(['Secret', 'Certificate', 'Issuer', 'CertificateTree'].map((kind) => old.all(kind)))
    ).flat();
    const world = await simulate(
      objects.map((object) => ({ ...object, metadata: { ...object.metadata, ownerReferences: undefined } })),
      { start: old.now },
    );
    expect(world.get('Certificate', 'cp-web').metadata.ownerReferences).toMatchObject([
      { uid: world.get('CertificateTree', 'cp').metadata.uid },
    ]);
    expect(world.writes.filter((write) => write.startsWith('Secret'))).toEqual([]);
  });

  const ladder = Array.from({ length: 9 }, (_, level) => ({
    name: `l${level}`,
    isCA: true,
    signedBy: level > 0 ? `l${level - 1}` : undefined,
  }));
  it.each([
    ['cycle: mid -> ca -> mid', { certificates: [mid, { ...ca, signedBy: 'mid' }] }],
    ['cycle: ca -> ca', { certificates: [{ ...ca, signedBy: 'ca' }] }],
    [
      'spec.certificates[2].signedBy "mdi" is not an entry of this tree. Did you mean "mid"?',
      { certificates: [ca, mid, { ...web, signedBy: 'mdi' }] },
    ],
    [
      'spec.certificates[2].signedBy "admin" is not a CA.',
      { certificates: [ca, admin, { ...web, signedBy: 'admin' }] },
    ],
    ['cannot be combined with issuerRef', { certificates: [ca, { ...mid, issuerRef: { name: 'x' } }] }],
    ['makes Certificate cp-ca, as another entry does', { certificates: [ca, ca] }],
    ['makes Secret cp-ca, as another entry does', { keyPairs: [{ name: 'ca' }] }],
    ['makes 9 levels, and the limit is 8', { certificates: ladder }],
    ['limit of 1000 entries', { keyPairs: Array.from({ length: 1000 }, (_, index) => ({ name: `k${index}` })) }],
    ['spec.defaults.ipAddresses[0] "x" is not an IP address', { defaults: { ipAddresses: ['x'] } }],
    ['needs the name of Certificate cp-taken', { certificates: [ca, { name: 'taken' }] }],
    ['needs the name of Issuer cp-signer', { certificates: [ca, { name: 'signer', isCA: true }] }],
    ['needs Secret root, which belongs to Certificate root', { certificates: [ca, { name: 'x', secretName: 'root' }] }],
    ['Secret root belongs to Certificate root', { keyPairs: [{ name: 'x', secretName: 'root' }] }],
  ])('changes nothing, and says: %s', async (message, change) => {
    const world = await simulate([...pki(), certificate('cp-taken'), caIssuer('cp-signer'), tree('cp', spec)]);
    const writes = await world.writesDuring(() => world.apply(tree('cp', { ...spec, ...change })));
    expect(ready(world)).toMatchObject({ status: 'False', message: expect.stringContaining(message) });
    expect(writes).toEqual(['CertificateTree default/cp status']);
  });

  it('carries on when a name that it needs is freed, and keeps its key pair from a Certificate', async () => {
    const world = await simulate([...pki(), certificate('cp-web', { secretName: 'other' }), tree('cp', spec)]);
    expect(ready(world).reason).toBe('NameTaken');
    await world.delete('Certificate', 'cp-web');
    expect(ready(world).status).toBe('True');
    await world.apply(certificate('cp-sa'));
    expect(world.condition('cp-sa').message).toContain('belongs to CertificateTree cp');
  });
});
