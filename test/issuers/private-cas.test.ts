/** CFSSL and Vault when things go wrong or change, against the real programs. */
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { live } from '../support/live.ts';
import { certificate, issuer, secret } from '../support/manifests.ts';
import { authKey, startCfssl } from '../support/servers/cfssl.ts';
import { json, misbehaviours, proxy, serve, serverIdentity } from '../support/servers/stub.ts';
import { anyName, startVault } from '../support/servers/vault.ts';
import { certsOf, opensslCA, prints, verify, verifyFiles } from '../support/x509.ts';

let cfssl, vault, token;
beforeAll(async () => {
  [cfssl, vault] = await Promise.all([startCfssl(), startVault()]);
  token = await vault.token();
});
afterAll(() => Promise.all([cfssl?.stop(), vault?.stop()]));

const leaf = (name = 'api', spec = {}) => certificate(name, { issuerRef: { name: 'it' }, ...spec });
const cfsslIssuer = (more) =>
  issuer('it', { trustSecretName: 'trust', cfssl: { url: cfssl.url, caBundle: cfssl.caBundle, ...more } });
const vaultIssuer = (more) =>
  issuer('it', {
    trustSecretName: 'trust',
    vault: {
      server: vault.url,
      caBundle: vault.caBundle,
      path: 'pki/sign/web',
      auth: { tokenSecretRef: { name: 'login', key: 'token' } },
      ...more,
    },
  });
const issuerSays = (world, reason) => world.says('it', 'Ready', reason, 'Issuer');

describe.each(['cfssl', 'vault'])('%s', (type) => {
  const server = () => ({ cfssl, vault })[type];
  const credential = () => ({ cfssl: authKey, vault: token })[type];
  const objects = ({ url = server().url, login = credential(), ...more } = {}) => [
    secret('login', { token: login }),
    type === 'cfssl'
      ? cfsslIssuer({ url, profile: 'guarded', authKeySecretRef: { name: 'login', key: 'token' }, ...more })
      : vaultIssuer({ server: url, ...more }),
  ];

  it('waits for a server that is down at the start, and says why', async () => {
    await server().stop();
    const world = await live([...objects(), leaf()]);
    try {
      expect(await issuerSays(world, 'ServerUnreachable')).toContain(`Cannot reach ${server().url} (ECONNREFUSED)`);
      expect(await world.says('api', 'Ready', 'IssuerNotReady')).toContain('ECONNREFUSED');
      await world.until(() => world.get('Issuer', 'it').status.failedAttempts >= 2);
      expect(world.get('Secret', 'trust')).toBeUndefined();
    } finally {
      await server().start();
    }
    await world.skip('20s');
    expect(verifyFiles(await world.ready('api'))).toBe('OK');
    expect(world.files('trust')['ca.crt']).toBe(await server().root());
  });

  it('keeps certificates Ready and the trust Secret whole while the server is restarted', async () => {
    const world = await live([...objects(), leaf(), leaf('doomed', { deletionPolicy: 'Revoke' })]);
    const [files, doomed, trust] = [await world.ready('api'), await world.ready('doomed'), world.files('trust')];
    await server().stop();
    try {
      await world.request('api', 'renew');
      await issuerSays(world, 'ServerUnreachable');
      await world.delete('Certificate', 'doomed');
      expect(await world.says('doomed', 'Issuing', 'RevocationFailed')).toContain(
        certsOf(doomed['tls.crt'])[0].serialNumber.toLowerCase(),
      );
      await world.restart();
      await world.delete('Secret', 'trust');
      expect([world.files('trust'), world.files('api'), world.condition('api').status]).toEqual([trust, files, 'True']);
    } finally {
      await server().start();
    }
    await world.skip('20s');
    await world.ready('api', 2);
    await world.gone('Certificate', 'doomed');
    expect(await server().isRevoked(doomed['tls.crt'])).toBe(true);
  });

  it.each([
    ['by asking', (world) => world.skip('10m')],
    ['on a signing', (world) => world.apply(leaf('newcomer'))],
  ])('notices a new root %s, spreads it, reissues, and retires the old', async (_, notice) => {
    const spec = { duration: '1h', rotation: { stageFor: '2m' } };
    const world = await live([...objects(), leaf('api', spec)]);
    const before = await world.ready('api');
    await server().newRoot();
    await notice(world);
    const both = (await server().root()) + before['ca.crt'];
    await world.until(() => world.files('api')['ca.crt'] === both && world.files('trust')['ca.crt'] === both);
    const staged = world.files('api');
    expect([staged['tls.crt'], world.condition('api', 'Rotating').reason]).toEqual([before['tls.crt'], 'Staged']);
    if (world.get('Certificate', 'newcomer')) expect((await world.ready('newcomer'))['ca.crt']).toBe(both);

    await world.restart();
    await world.skip('2m');
    const after = await world.ready('api', 2);
    expect([verify(after['tls.crt'], staged['ca.crt']), verify(staged['tls.crt'], after['ca.crt'])]).toEqual([
      'OK',
      'OK',
    ]);
    expect(verify(after['tls.crt'], await server().root())).toBe('OK');
    await world.skip('91d');
    expect(world.files('trust')['ca.crt']).toBe(await server().root());
  });

  it('shows a lifetime that the server chose, and asks only once', async () => {
    const world = await live([...objects(), leaf('api', { duration: '30d', renewBefore: '10d' })]);
    await world.ready('api');
    expect(world.condition('api').message).toMatch(/The issuer gave it (2h|6[01]m), not 30d\./);
    expect(await world.restart()).toEqual([]);
  });

  it('refuses to keep a leaf where a CA was asked for', async () => {
    const world = await live([...objects(), leaf('api', { isCA: true })]);
    expect(await world.says('api', 'Issuing', 'IssuanceFailed')).toMatch(/not a CA|not allowed|Policy/i);
    expect(world.get('Secret', 'api')).toBeUndefined();
  });

  it('names a credential that is missing or wrong, and takes a new one at once', async () => {
    const wrong = 'abad1dea'.repeat(4);
    const world = await live([objects()[1], leaf()]);
    expect(await issuerSays(world, 'CredentialMissing')).toMatch(
      /Secret default\/login does not exist.*spec\.(cfssl|vault)\./,
    );
    await world.apply(secret('login', { token: wrong }));
    expect(await issuerSays(world, 'CredentialRefused')).toMatch(/invalid token.*SecretRef/);
    await world.overwrite('login', { token: `${credential()}\n` });
    await world.ready('api');
    await world.expectConcealed(wrong, credential());
  });

  it.each([
    ['another root', Buffer.from(opensslCA()['tls.crt']).toString('base64'), 'ServerUntrusted'],
    ['no root', undefined, 'ServerUntrusted'],
    ['a caBundle that does not read', 'bm90IFBFTQ==', 'InvalidSpec'],
  ])('does not trust the server under %s', async (_, caBundle, reason) => {
    expect(await issuerSays(await live(objects({ caBundle })), reason)).toContain(`spec.${type}.caBundle`);
  });

  it.each([
    ['hangs', misbehaviours.hangs, /did not answer within/],
    ['sends garbage', misbehaviours.garbage, /is not what that kind of server sends/],
    ['sends too much', misbehaviours.flood, /limit of 4 MiB/],
    ['sends JSON of another shape', () => json({ 'UNPARSED-REPLY': 1 }), /is not what that kind of server sends/],
    ['fails in plain text', () => ({ status: 400, body: 'UNPARSED-REPLY' }), /answered HTTP 400\./],
    [
      'echoes the credential',
      () => json({ errors: [type === 'vault' ? `no ${token}` : { code: 1, message: `no ${authKey}` }] }, 400),
      /no \(left out\)/,
    ],
  ])('says so when the server %s, and loses nothing', async (_, misbehave, words) => {
    const front = await proxy(server().url, { tls: true });
    onTestFinished(front.close);
    const world = await live([...objects({ url: front.url }), leaf()], { settings: { timeout: 2000 } });
    const files = await world.ready('api');
    front.hook = misbehave;
    await world.request('api', 'renew');
    await world.until(() => words.test(world.condition('api', 'Issuing').message));
    await world.skip('10m');
    await world.until(() => words.test(world.condition('it', 'Ready', 'Issuer').message));
    expect([world.files('api'), world.condition('api').status]).toEqual([files, 'True']);
    await world.expectConcealed('UNPARSED-REPLY', credential());
  });
});

describe('cfssl alone', () => {
  it('shows the names and usages that it dropped, and sends the label', async () => {
    const front = await proxy(cfssl.url, { tls: true });
    const spec = { uris: ['spiffe://shop/api'], usages: ['code signing'], ipAddresses: ['192.0.2.1'] };
    const world = await live([cfsslIssuer({ url: `${front.url}/`, label: 'primary' }), leaf('api', spec)]);
    await world.ready('api');
    expect(world.condition('api').message).toMatch(/left out spiffe:\/\/shop\/api.*changed spec.usages/);
    expect(world.leaf('api').checkIP('192.0.2.1')).toBe('192.0.2.1');
    expect(await world.restart()).toEqual([]);
    expect(front.sent(/\/sign$/).map(({ body }) => JSON.parse(body).label)).toEqual(['primary']);
  });

  it('says that a profile needs a key', async () => {
    const world = await live([cfsslIssuer({ profile: 'guarded' }), leaf()]);
    expect(await world.says('api', 'Issuing', 'IssuanceFailed')).toMatch(
      /authentication required.*spec.cfssl.authKeySecretRef/,
    );
  });

  it('passes the reason for a revocation on', async () => {
    const world = await live([cfsslIssuer(), leaf()]);
    const files = await world.ready('api');
    await world.annotate('api', { 'perennial.dev/revoke': 'now superseded' });
    await world.ready('api', 2);
    expect(cfssl.recordOf(files['tls.crt'])).toBe('revoked|4');
  });

  it('trusts an old root for as long as the server granted, not as long as was asked', async () => {
    const world = await live([cfsslIssuer({ profile: 'year' }), leaf('api', { duration: '1h' })]);
    await world.ready('api');
    await cfssl.newRoot();
    await world.skip('10m');
    await world.skip('300d');
    expect(world.certs('trust', 'ca.crt')).toHaveLength(2);
  });

  it('says up front that it cannot revoke without a database, and lets go', async () => {
    const plain = await startCfssl({ database: false });
    onTestFinished(plain.stop);
    const world = await live([cfsslIssuer({ url: plain.url }), leaf('api', { deletionPolicy: 'Revoke' })]);
    expect(await world.says('api', 'Revocable', 'CannotRevoke')).toContain('-db-config');
    await world.ready('api');
    await world.delete('Certificate', 'api');
    await world.gone('Certificate', 'api');
    expect(world.reasons('api')).toContain('NotRevoked');
  });
});

describe('vault alone', () => {
  const login = (value = token) => secret('login', { token: value });
  const enable = (method) => vault.call(`sys/auth/${method}`, { type: method });

  it('logs in with an AppRole, and again when its token has run out or been revoked', async () => {
    await enable('approle');
    await vault.call('auth/approle/role/operator', { token_policies: 'signer', token_ttl: '90s' });
    const roleId = (await vault.call('auth/approle/role/operator/role-id')).data.role_id;
    const secretId = (await vault.call('auth/approle/role/operator/secret-id', {})).data.secret_id;
    const front = await proxy(vault.url, { tls: true });
    const auth = { appRole: { path: 'approle', roleId, secretRef: { name: 'login', key: 'token' } } };
    const world = await live([login('not-the-secret-id'), vaultIssuer({ server: front.url, auth }), leaf()]);
    expect(await issuerSays(world, 'CredentialRefused')).toContain('spec.vault.auth.appRole');
    front.requests = [];
    await world.overwrite('login', { token: secretId });
    await world.ready('api');
    const counts = () => [front.sent(/login$/).length, front.sent(/\/sign\//).length];
    expect(counts()).toEqual([1, 1]);

    await world.skip('70s');
    await world.request('api', 'renew');
    await world.ready('api', 2);
    expect(counts()).toEqual([2, 2]);
    const used = front.requests.at(-1).headers['x-vault-token'];
    await vault.call('auth/token/revoke', { token: used });
    await world.request('api', 'renew');
    await world.ready('api', 3);
    expect(counts()).toEqual([3, 4]);
    expect(world.reasons('api')).not.toContain('IssuanceFailed');
    await world.expectConcealed(secretId, used, 'not-the-secret-id');
  });

  /** It answers as a standby does that forwards nothing. */
  async function standby(active) {
    const node = await serve(({ path }) => ({ status: 307, headers: { location: active + path } }), { tls: true });
    onTestFinished(node.close);
    return node;
  }

  it('follows a standby to the active node', async () => {
    const world = await live([login(), vaultIssuer({ server: (await standby(vault.url)).url }), leaf()]);
    expect(verifyFiles(await world.ready('api'))).toBe('OK');
  });

  it('follows no second redirect, and none that leaves TLS', async () => {
    const [plain, last] = [await proxy(vault.url), await proxy(vault.url, { tls: true })];
    onTestFinished(() => [plain, last].forEach((node) => node.close()));
    const says = async ({ url }, reason) => issuerSays(await live([login(), vaultIssuer({ server: url })]), reason);
    expect(await says(await standby(plain.url), 'ServerRefused')).toContain(`${plain.url}, which has no TLS`);
    expect(await says(await standby((await standby(last.url)).url), 'ServerUnreachable')).toContain('redirects again');
    expect([plain.requests, last.requests]).toEqual([[], []]);
  });

  it('logs in with a client certificate', async () => {
    const { root, ca } = serverIdentity();
    const client = opensslCA({ subject: '/CN=operator', parent: root, extensions: ['extendedKeyUsage=clientAuth'] });
    await enable('cert');
    await vault.call('auth/cert/certs/operator', { certificate: ca, token_policies: 'signer' });
    const config = {
      auth: { clientCertificate: { name: 'operator', secretName: 'client', mountPath: '/v1/auth/cert' } },
      ...{ caBundle: undefined, caBundleSecretRef: { name: 'roots' }, serverName: 'localhost' },
    };
    const world = await live([
      secret('client', client),
      secret('roots', { 'ca.crt': ca }),
      vaultIssuer(config),
      leaf(),
    ]);
    expect(verifyFiles(await world.ready('api'))).toBe('OK');
  });

  it('keeps a renewable token alive, and says when one that is not has expired', async () => {
    const periodic = await vault.token({ period: '4s' });
    const kept = await live([login(periodic), vaultIssuer()]);
    const world = await live([login(await vault.token({ ttl: '6s', renewable: false })), vaultIssuer()]);
    expect(await issuerSays(world, 'CanSign')).toContain('Its token expires at');
    expect(await issuerSays(world, 'CredentialRefused')).toContain('has expired');
    await kept.apply(leaf());
    await kept.ready('api');
  });

  it('sends the namespace with every request', async () => {
    const front = await proxy(vault.url, { tls: true });
    await (await live([login(), vaultIssuer({ server: front.url, namespace: 'team/shop' }), leaf()])).ready('api');
    expect(new Set(front.requests.map(({ headers }) => headers['x-vault-namespace']))).toEqual(new Set(['team/shop']));
  });

  it('says that Vault is sealed', async () => {
    await vault.call('sys/seal', {});
    const world = await live([login(), vaultIssuer()]).finally(vault.unseal);
    expect(world.eventsOf('it')[0].message).toContain('Vault is sealed');
  });

  it('says up front that its policy does not allow revoking', async () => {
    const world = await live([
      login(await vault.token({ policies: ['sign-only'] })),
      vaultIssuer(),
      leaf('api', { deletionPolicy: 'Revoke' }),
    ]);
    expect(await world.says('api', 'Revocable', 'CannotRevoke')).toContain('pki/revoke');
  });

  it("gives Vault's words for a request that the role refuses, and for a wrong path", async () => {
    await vault.call('pki/roles/strict', { allowed_domains: 'shop.test', key_type: 'any', require_cn: false });
    const world = await live([login(), vaultIssuer({ path: 'pki/sign/strict' }), leaf()]);
    expect(await world.says('api', 'Issuing', 'IssuanceFailed')).toContain('api.test not allowed by this role');
    await world.apply(vaultIssuer({ path: 'pki/issue/web' }));
    expect(await issuerSays(world, 'InvalidSpec')).toContain('pki/sign/ROLE');
  });

  it('puts an intermediate in the chain and its root in ca.crt, and stays within its end', async () => {
    await vault.mount('mid', { ...anyName, max_ttl: '8760h' });
    const { csr } = (await vault.call('mid/intermediate/generate/internal', { common_name: 'Mid', key_type: 'ec' }))
      .data;
    const { certificate: pem } = (
      await vault.call('pki/root/sign-intermediate', { csr, ttl: '48h', format: 'pem_bundle' })
    ).data;
    await vault.call('mid/intermediate/set-signed', { certificate: `${pem}\n${await vault.root()}` });
    const world = await live([login(), vaultIssuer({ path: 'mid/sign/web' }), leaf()]);
    const files = await world.ready('api');
    expect([world.certs('api').length, files['ca.crt'], verifyFiles(files)]).toEqual([2, await vault.root(), 'OK']);
    await world.skip('40h');
    await world.says('api', 'Issuing', 'IssuerExpiring');
    expect(world.status('api').revision).toBe(1);
  });

  it.each([
    ['may read the role', { policies: ['root'] }],
    ['may not', {}],
  ])('follows a role that signs with another issuer than the default, when it %s', async (name, policies) => {
    const mount = name.replaceAll(' ', '-');
    await vault.mount(mount);
    await vault.generateRoot(mount);
    const other = await vault.generateRoot(mount, { common_name: 'Other root' });
    await vault.call(`${mount}/roles/web`, { ...anyName, issuer_ref: other.issuer_id });
    const world = await live([login(await vault.token(policies)), vaultIssuer({ path: `${mount}/sign/web` }), leaf()]);
    await world.ready('api');
    expect(prints(world.certs('api', 'ca.crt'))[0]).toBe(prints(certsOf(other.certificate))[0]);
    expect(await world.restart()).toEqual([]);
    expect(await world.writesDuring(() => world.skip('11m'))).toEqual([]);
  });
});
