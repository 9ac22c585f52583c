/** Each way in which the namespace "tenant" might reach for what is the victim's, or the operator's. */
import { describe, expect, it } from 'vitest';
import { refOf } from '../../src/runtime/store.ts';
import { csrOf, newKey, serving, signingRequest, theirLeaf, theirPki } from '../cert-manager/support.ts';
import {
  annotated,
  caIssuer,
  certificate,
  clusterIssuer,
  issuer,
  object,
  pki,
  secret,
  theirs,
  tree,
} from '../support/manifests.ts';
import { World } from '../support/world.ts';

const server = 'https://127.0.0.1:1';
const vault = (auth, more) => ({ vault: { server, path: 'pki/sign/a', auth, ...more } });
const acme = (more) => ({
  acme: { server, privateKeySecretRef: { name: 'account' }, disableAccountKeyGeneration: true, ...more },
});
const dns01 = (provider) => acme({ solvers: [{ dns01: provider }] });

/** Applies the objects, and checks that nothing of the victim's was read for them, written, or used to sign. */
async function attempt(objects) {
  const [reads, tokens] = [[], []];
  const wrap = (store) => ({ ...store, get: (kind, ref) => (reads.push(ref.namespace), store.get(kind, ref)) });
  const world = new World({
    ...serving,
    wrap,
    requestToken: async (account) => (tokens.push(account.namespace), 'token'),
  });
  const victim = [
    ...pki({}, 'victim'),
    ...theirPki({ secretName: 'their-root' }, 'victim').with(2, theirs(caIssuer('victim/ca', 'their-root'))),
  ];
  await world.apply(
    victim,
    secret('victim/token', { token: 'the-token' }),
    secret('perennial/token', { token: 'the-token' }),
  );
  await world.start();
  reads.length = 0;
  const writes = await world.writesDuring(() => world.apply(objects));
  const { cluster } = world.operator;
  await world.stop();
  // Counting as something below a CA would let it put off a rotation.
  for (const group of ['perennial.dev', 'cert-manager.io'])
    expect(cluster.signedBy({ group, kind: 'Issuer', namespace: 'victim', name: 'ca' })).toEqual([]);
  expect(writes.filter((write) => !/ tenant\//.test(write))).toEqual([]);
  expect([...reads, ...tokens].filter((namespace) => namespace !== 'tenant')).toEqual([]);
  expect(
    (await world.all('Secret')).filter(({ metadata, data }) => metadata.namespace === 'tenant' && data['tls.crt']),
  ).toEqual([]);
  return world;
}

describe.each(['root', 'token', 'victim/root', '../victim/token'])('a Secret named "%s"', (name) => {
  const ref = { name };
  it.each([
    ['ca', { ca: { secretName: name } }],
    ['cfssl', { cfssl: { url: server, authKeySecretRef: ref } }],
    ['a token for Vault', vault({ tokenSecretRef: ref })],
    ['an AppRole', vault({ appRole: { roleId: 'a', secretRef: ref } })],
    ['a stored service-account token', vault({ kubernetes: { role: 'a', secretRef: ref } })],
    ['a client certificate', vault({ clientCertificate: { secretName: name } })],
    ['a CA bundle', vault({ tokenSecretRef: ref }, { caBundleSecretRef: ref })],
    ['an ACME account', acme({ privateKeySecretRef: ref })],
    ['an account binding', acme({ externalAccountBinding: { keyID: 'a', keySecretRef: ref } })],
    ['Cloudflare', dns01({ cloudflare: { apiTokenSecretRef: ref } })],
    ['Route 53', dns01({ route53: { accessKeyIDSecretRef: ref, secretAccessKeySecretRef: ref } })],
    ['TSIG', dns01({ rfc2136: { nameserver: '127.0.0.1:1', tsigKeyName: 'a', tsigSecretSecretRef: ref } })],
    ['a trust Secret', { ca: { secretName: 'none' }, trustSecretName: name }],
  ])("is the tenant's own for %s", async (_, spec) => {
    const world = await attempt([issuer('tenant/ca', spec), certificate('tenant/api')]);
    expect(world.condition('tenant/ca', 'Ready', 'Issuer').reason).toMatch(
      /InvalidSpec|CASecretMissing|CredentialMissing/,
    );
  });

  it("is the tenant's own for a Certificate, a keystore's password, a tree and an Ingress", async () => {
    const keystores = { jks: { create: true, passwordSecretRef: ref } };
    const ingress = object('Ingress', 'tenant/web', { spec: { tls: [{ hosts: ['a.test'], secretName: name }] } });
    await attempt([
      certificate('tenant/api', { secretName: name, keystores }),
      tree('tenant/t', { certificates: [{ name: 'a', secretName: name, issuerRef: { name: 'ca' } }] }),
      annotated(ingress, { 'perennial.dev/issuer': 'victim/ca' }),
    ]);
  });
});

it.each([
  { name: 'ca' },
  { name: 'ca', namespace: 'victim' },
  { name: 'victim/ca' },
  { name: 'victim/ca', kind: 'ClusterIssuer' },
  { name: 'victim/ca', kind: 'ClusterIssuer', group: 'perennial.dev' },
  { name: 'victim/ca@cert-manager.io', kind: 'ClusterIssuer', group: 'perennial.dev' },
])("does not reach another namespace's Issuer by %j", async (issuerRef) => {
  const world = await attempt([
    certificate('tenant/api', { issuerRef }),
    theirLeaf('tenant/web', { issuerRef }),
    signingRequest('tenant/r', csrOf(newKey(), '/CN=a'), { issuerRef }),
  ]);
  expect(world.get('TheirCertificateRequest', 'tenant/r').status.certificate).toBeUndefined();
});

it.each(['perennial', 'perennial/perennial', '../perennial/perennial'])(
  'gets no token outside its namespace for the account %s',
  async (name) => {
    await attempt([issuer('tenant/ca', vault({ kubernetes: { role: 'a', serviceAccountRef: { name } } }))]);
  },
);

it("does not reach another namespace through a Gateway's reference, or through annotations that only Perennial should write", async () => {
  const listeners = [{ hostname: 'a.test', tls: { certificateRefs: [{ name: 'root', namespace: 'victim' }] } }];
  const forged = annotated(secret('tenant/forged', {}), {
    'perennial.dev/holder': 'Certificate/victim/root',
    'perennial.dev/order': '../victim/root',
  });
  await attempt([
    annotated(object('Gateway', 'tenant/g', { spec: { listeners } }), { 'perennial.dev/issuer': 'ca' }),
    { ...forged, metadata: { ...forged.metadata, labels: { 'perennial.dev/managed': 'true' } } },
    annotated(certificate('tenant/api'), { 'perennial.dev/tree': 'victim/t' }),
  ]);
});

it("gets from a ClusterIssuer its roots and a leaf, and never its key, whatever the tenant's Secrets are named", async () => {
  const world = new World();
  const issuerRef = { name: 'shared', kind: 'ClusterIssuer' };
  await world.apply(
    pki({}, 'perennial'),
    clusterIssuer('shared', { ca: { secretName: 'root' }, trustSecretName: 'trust' }),
    certificate('tenant/root', { issuerRef }),
  );
  await world.start();
  expect(world.files('tenant/root')['ca.crt']).toBe(world.files('perennial/root')['ca.crt']);
  expect(Object.values(world.files('tenant/root'))).not.toContain(world.files('perennial/root')['tls.key']);
  expect(
    world.writes
      .map((write) => refOf(write.split(' ')[1]))
      .filter(({ namespace, name }) => namespace === 'tenant' && name !== 'root'),
  ).toEqual([]);
});
