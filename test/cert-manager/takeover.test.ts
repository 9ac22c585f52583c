import { describe, expect, it } from 'vitest';
import { day, hour } from '../../src/api/time.ts';
import { Migration } from '../../src/reports/migration.ts';
import { caIssuer, certificate, pki, root, secret, selfSigned, theirs } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { endOf, startOf, verify, verifyFiles } from '../support/x509.ts';
import { issued, lease, newKey, quick, serving, theirLeaf, theirPki, theirSecret, wouldReissue } from './support.ts';

const their = (world, name) => world.get('TheirCertificate', name);
const ready = (world, name, kind = 'TheirCertificate') => world.condition(name, 'Ready', kind);
const dataOf = (world, names) => names.map((name) => world.get('Secret', name).data);
const newRoot = (days = 3650) => issued({ subject: '/CN=root', isCA: true, days });

async function inherit(ca, files, spec, rootSpec) {
  const secrets = [theirSecret('root', ca, 'self'), theirSecret('api', files)];
  const world = await simulate([...secrets, ...theirPki(rootSpec), theirs(certificate('api', spec))], serving);
  expect(dataOf(world, ['root', 'api'])).toEqual(secrets.map(({ data }) => data));
  expect([ready(world, 'root'), ready(world, 'api')]).toMatchObject([{ status: 'True' }, { status: 'True' }]);
  expect(await world.restart()).toEqual([]);
  return world;
}

describe('taking over', () => {
  it.each([
    ['RSA', 'PKCS1'],
    ['RSA', 'PKCS8'],
    ['ECDSA', 'PKCS1'],
    ['ECDSA', 'PKCS8'],
  ])('keeps %s in %s byte for byte, and renews it at two thirds', async (algorithm, encoding) => {
    const ca = newRoot();
    const files = issued({ key: newKey(algorithm, encoding), names: 'DNS:api.test', by: ca });
    const world = await inherit(ca, files, { privateKey: { algorithm, ...(encoding === 'PKCS8' && { encoding }) } });
    const due = startOf(world.leaf('api')) + 60 * day;
    expect(Date.parse(their(world, 'api').status.renewalTime)).toBe(due);
    await world.advanceTo(due - 1);
    expect(world.files('api')).toEqual(files);
    await world.advanceTo(due);
    expect(their(world, 'api').status.revision).toBe(2);
    expect(world.files('api')['tls.key'].split('\n')[0]).toBe(files['tls.key'].split('\n')[0]);
    expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
  });

  it('keeps a leaf that outlives its CA, and carries it through the rotation of that CA', async () => {
    const ca = newRoot(90);
    const files = issued({ names: 'DNS:api.test', days: 365, by: ca });
    const world = await inherit(ca, files, { ...quick, duration: '8760h' }, { duration: '2160h' });
    await world.advance('62d');
    expect(their(world, 'root').status.revision).toBe(2);
    // Each of the old and the new copy trusts the other.
    expect(verify(world.files('api')['tls.crt'], files['ca.crt'], { at: world.now, flags: [] })).toBe('OK');
    expect(verify(files['tls.crt'], world.files('api')['ca.crt'], { at: world.now, flags: [] })).toBe('OK');
    await world.advance('60d');
    expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
  });

  it('keeps keystores, and a leaf from a root that cert-manager has since replaced', async () => {
    const stores = ['keystore.p12', 'truststore.p12', 'keystore.jks', 'truststore.jks'].map((file) => [
      file,
      `their ${file}`,
    ]);
    const files = { ...issued({ names: 'DNS:api.test', by: newRoot() }), ...Object.fromEntries(stores) };
    const keystores = { pkcs12: { create: true, password: 'secret' }, jks: { create: true, password: 'secret' } };
    const world = await inherit(newRoot(), files, { ...quick, keystores });
    await world.advance('61d');
    expect(world.files('api')['keystore.jks']).not.toBe(files['keystore.jks']);
    expect(world.files('api')['ca.crt']).toBe(world.files('root')['tls.crt']);
  });

  it('keeps what cert-manager compares loosely: a common name among the names, other usages, another lifetime', async () => {
    const ca = newRoot();
    const files = issued({ subject: '/CN=api.test/O=Other', names: 'DNS:api.test', days: 30, by: ca });
    await inherit(ca, files, { ...quick, usages: ['server auth'], duration: '8760h0m0s' });
  });

  it('keeps a self-signed leaf with no subject', async () => {
    const files = issued({ names: 'DNS:api.test' });
    const objects = [
      theirSecret('api', files, 'self'),
      theirs(selfSigned()),
      theirLeaf('api', { issuerRef: { name: 'self' } }),
    ];
    const world = await simulate(objects, serving);
    expect([world.files('api'), ready(world, 'api').status]).toEqual([files, 'True']);
    await world.advance('61d');
    expect(world.leaf('api').subject).toBe('OU=api');
  });

  it.each([
    ['a name', { dnsNames: ['api.test', 'more.test'] }, 'ca'],
    ['the key type', { privateKey: {} }, 'ca'],
    ['the issuer', {}, 'another'],
  ])('reissues if %s has changed, as cert-manager would', async (_, spec, issuer) => {
    const ca = newRoot();
    const files = issued({ names: 'DNS:api.test', by: ca });
    const objects = [
      theirSecret('root', ca, 'self'),
      theirSecret('api', files, issuer),
      ...theirPki(),
      theirLeaf('api', spec),
    ];
    const { findings } = new Migration({ objects, home: 'cert-manager', complete: true, now: Date.now() });
    expect(findings.flatMap(({ object, reissue }) => (reissue ? [object.metadata.name] : []))).toEqual(['api']);
    expect((await simulate(objects, serving)).files('api')['tls.crt']).not.toBe(files['tls.crt']);
  });
});

describe('going back', () => {
  it.each([
    ['the defaults', { privateKey: undefined }],
    ['names as they were written', { dnsNames: ['SERVICE_NAME.SERVICE_NAMESPACE.svc', 'API.test', '10.0.0.1'] }],
    ['a wildcard common name', { commonName: '*.api.test', ipAddresses: ['10.0.0.1'], uris: ['spiffe://Test/ns/a'] }],
    ['no subject, self-signed', { issuerRef: { name: 'self' } }],
    ['a CA with no subject', { isCA: true, issuerRef: { name: 'self', kind: 'Issuer', group: 'cert-manager.io' } }],
    ['Ed25519', { privateKey: { algorithm: 'Ed25519' }, emailAddresses: ['A@Example.test'] }],
  ])('gives cert-manager no cause to reissue: %s', async (_, spec) => {
    const world = await simulate([...theirPki(), theirLeaf('api', spec)], serving);
    const request = { revision: their(world, 'api').status.revision, key: world.files('api')['tls.key'] };
    for (const revision of [1, 2]) {
      expect(their(world, 'api').status.revision).toBe(revision);
      expect(wouldReissue(their(world, 'api'), world.get('Secret', 'api'), world.now, request)).toEqual([]);
      await world.advance('61d');
    }
  });

  it("has cert-manager's defaults and label", async () => {
    const world = await simulate([...theirPki(), theirs(certificate('api'))], serving);
    const leaf = world.leaf('api');
    expect(world.files('api')['tls.key']).toMatch(/^-----BEGIN RSA PRIVATE KEY/);
    expect([leaf.publicKey.asymmetricKeyDetails.modulusLength, leaf.keyUsage, endOf(leaf) - startOf(leaf)]).toEqual([
      2048,
      undefined,
      90 * day,
    ]);
    expect(world.get('Secret', 'api').metadata.labels).toMatchObject({ 'controller.cert-manager.io/fao': 'true' });
  });
});

describe('the two groups', () => {
  it.each([
    ['before', true],
    ['after', false],
  ])('move to perennial.dev and back with no reissue, when the old objects go %s', async (_, first) => {
    const objects = [...theirPki(), theirLeaf('api'), theirLeaf('hook', { issuerRef: { name: 'self' } })];
    const world = await simulate(objects, serving);
    const names = ['root', 'api', 'hook'];
    const before = dataOf(world, names);
    const secrets = names.map((name) => world.get('Secret', name));
    const migration = new Migration({ objects: [...objects, ...secrets], home: '', complete: true, now: world.now });
    const remove = async (prefix) => {
      for (const { kind, metadata } of objects) await world.delete(prefix + kind, metadata.name);
    };
    if (first) await remove('Their');
    await world.apply(migration.findings.map((finding) => migration.converted(finding)));
    if (!first) await remove('Their');
    expect(names.map((name) => ready(world, name, 'Certificate').status)).toEqual(['True', 'True', 'True']);
    expect(dataOf(world, names)).toEqual(before);

    await remove('');
    await world.apply(objects);
    expect(dataOf(world, names)).toEqual(before);
    await world.advance(60 * day + 2 * hour);
    expect(names.map((name) => their(world, name).status.revision)).toEqual([1, 2, 2]);
  });

  it("use each other's issuers, and keep objects of one name apart", async () => {
    const world = await simulate(
      [
        ...pki(),
        ...[selfSigned(), root('other', { ...quick, duration: '87600h' }), caIssuer('ca', 'other')].map(theirs),
        certificate('ours', { issuerRef: { name: 'ca', group: 'cert-manager.io' } }),
        theirLeaf('theirs', { issuerRef: { name: 'ca', group: 'perennial.dev' } }),
      ],
      serving,
    );
    expect([world.leaf('ours').issuer, world.leaf('theirs').issuer]).toEqual(['CN=other', 'CN=root']);
  });

  it("look for a ClusterIssuer's Secret in cert-manager's namespace", async () => {
    const issuer = { ...theirs(caIssuer()), kind: 'ClusterIssuer', metadata: { name: 'ca' } };
    const leaf = theirLeaf('api', { issuerRef: { name: 'ca', kind: 'ClusterIssuer' } });
    const world = await simulate([secret('cert-manager/root', newRoot()), issuer, leaf], serving);
    expect(ready(world, 'api').status).toBe('True');
  });
});

describe('the status', () => {
  it('renews once when someone sets Issuing, and removes that', async () => {
    const world = await simulate([...theirPki(), theirLeaf('api')], serving);
    for (const revision of [2, 3]) {
      const asked = {
        type: 'Issuing',
        status: 'True',
        reason: 'ManuallyTriggered',
        message: '',
        lastTransitionTime: '2020-01-01T00:00:00Z',
      };
      await world.patch(
        'TheirCertificate',
        'api',
        { status: { conditions: [...their(world, 'api').status.conditions, asked] } },
        'status',
      );
      expect(their(world, 'api').status.revision).toBe(revision);
      expect(world.condition('api', 'Issuing', 'TheirCertificate')).toBeUndefined();
    }
    expect(await world.restart()).toEqual([]);
  });

  it('has Issuing before Ready while it waits, as Argo CD wants', async () => {
    const world = await simulate([theirLeaf('api')], serving);
    expect(their(world, 'api').status.conditions.slice(0, 2)).toMatchObject([
      { type: 'Issuing', status: 'True' },
      { type: 'Ready', status: 'False', reason: 'IssuerNotFound' },
    ]);
    expect(await world.restart()).toEqual([]);
  });

  it('says that it waits for an external issuer', async () => {
    const issuerRef = { name: 'pca', kind: 'AWSPCAIssuer', group: 'awspca.cert-manager.io' };
    const world = await simulate([theirLeaf('api', { issuerRef })], serving);
    expect(ready(world, 'api')).toMatchObject({
      status: 'False',
      message: expect.stringContaining('waits for AWSPCAIssuer pca'),
    });
  });
});

describe("cert-manager's Lease", () => {
  it.each(['cert-manager-controller', 'cert-manager-cainjector-leader-election'])(
    '%s keeps us away while it is live, and for two minutes after',
    async (name) => {
      const start = Date.now();
      const world = await simulate(
        [lease(start, 'pod', name), ...theirPki(), selfSigned(), root('ours'), root('second', { secretName: 'root' })],
        { ...serving, start },
      );
      for (let renewals = 0; renewals < 20; renewals++) {
        await world.advance('15s');
        await world.apply(lease(world.now, 'pod', name));
      }
      await world.advance('179s');
      expect(world.writes.filter((write) => !/ours|second|Issuer default\/self/.test(write))).toEqual([]);
      expect([their(world, 'root').status, ready(world, 'ours', 'Certificate').status]).toEqual([undefined, 'True']);
      expect(world.logs.map(({ message }) => message)).toContainEqual(
        expect.stringContaining(`holds the Lease kube-system/${name}`),
      );
      await world.advance('2s');
      expect(ready(world, 'root').status).toBe('True');

      await world.apply(lease(world.now, 'pod', name));
      expect(await world.writesDuring(() => world.delete('Secret', 'root'))).toEqual([]);
    },
  );

  it('that lapsed long ago holds up nothing', async () => {
    const world = await simulate([lease(Date.now() - hour), ...theirPki()], serving);
    expect(ready(world, 'root').status).toBe('True');
  });
});
