/** The driver against real Vault, with the policy from the manual. */
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished } from 'vitest';
import { readPublicKey } from '../../src/pki/public-key.ts';
import { schemes } from '../../src/pki/signature.ts';
import { connect } from '../../src/providers/vault-transit.ts';
import { useEnvironment } from '../support/dns-services.ts';
import { enableAwsLogin, ownAwsKey, stsStub } from '../support/servers/cloud-apis.ts';
import { startTransit } from '../support/servers/key-services.ts';
import { awsEnvironment } from '../support/servers/moto.ts';
import { json, misbehaviours, proxy } from '../support/servers/stub.ts';
import { contextFor, faultIn, made, newKey, p256, signs, types } from './support.ts';

let vault, front, login;
beforeAll(async () => {
  vault = await startTransit();
  front = await proxy(vault.url, { tls: true });
  login = await vault.appRole('pki');
});
afterAll(() => Promise.all([front?.close(), vault?.stop()]));
beforeEach(() => front.reset());

const open = (more, context) =>
  connect(
    vault.config(login, { server: front.url, ...more }),
    contextFor('pki', { 'secret-id': login.secretId }, context),
  );
const withToken = (token) => [{ auth: { tokenSecretRef: { name: 'it' } } }, { credential: async () => token }];
const saying = (text) => expect.stringContaining(text);

it.each([...types, { algorithm: 'Ed25519', size: 256 }])('makes and uses a key of $algorithm $size', async (type) => {
  const transit = await open();
  const key = await made(transit, newKey(type));
  expect(readPublicKey(key.publicKey).type).toEqual(type);
  expect((await vault.call(`transit/keys/${key.name}`)).data).toMatchObject({ exportable: false });
  for (const scheme of Object.values(schemes).filter((one) => one.key === type.algorithm))
    expect(await signs(transit, key, { scheme })).toBe(true);
  expect(await signs(transit, key, { size: 768 * 1024 })).toBe(true);
});

it('signs a CRL of any length, but with Ed25519 only what Vault takes', async () => {
  const [transit, long] = [await open(), { size: 2 ** 20 }];
  expect(await signs(transit, await made(transit), long)).toBe(true);
  const edwards = await made(transit, newKey({ algorithm: 'Ed25519', size: 256 }));
  expect(await faultIn(signs(transit, edwards, long))).toMatchObject({
    code: 'key',
    message: saying('max_json_string'),
  });
});

it('logs in once for calls that come together, once more when the token has ended, and signs in one call', async () => {
  const key = await made(await open());
  front.reset();
  const transit = await open();
  const signTen = () => Promise.all(Array.from({ length: 10 }, () => signs(transit, key)));
  expect(await signTen()).not.toContain(false);
  expect([front.sent(/login/).length, front.requests.length]).toEqual([1, 11]);
  await vault.call('auth/token/revoke', { token: front.requests.at(-1).headers['x-vault-token'] });
  expect(await signTen()).not.toContain(false);
  expect(front.sent(/login/)).toHaveLength(2);
});

it('finds the same key again, and goes on with its version after a rotation in Vault', async () => {
  const transit = await open();
  const key = await made(transit);
  await vault.call(`transit/keys/${key.name}/rotate`, {});
  expect(await made(await open(), key, true)).toEqual(key);
  expect(await signs(transit, key)).toBe(true);
  await vault.call(`transit/keys/${key.name}/config`, { min_encryption_version: 2 });
  expect(await faultIn(signs(transit, key))).toMatchObject({ code: 'key', message: saying('version') });
});

it.each([
  [{ type: 'ecdsa-p384' }, 'ecdsa-p384, not ecdsa-p256'],
  [{ type: 'aes256-gcm96' }, 'aes256-gcm96, not ecdsa-p256'],
  [{ type: 'ecdsa-p256', exportable: true }, 'can be exported'],
  [{ type: 'ecdsa-p256', allow_plaintext_backup: true }, 'can be exported'],
])('refuses a key that was there as %j', async (settings, why) => {
  const key = newKey();
  await vault.call(`transit/keys/${key.name}`, settings);
  expect(await faultIn(made(await open(), key, true))).toMatchObject({ code: 'key', message: saying(why) });
});

it('says that a key is gone only if Vault does', async () => {
  const transit = await open();
  const key = await made(transit);
  expect([await transit.exists(key), await transit.exists(newKey())]).toEqual([true, false]);
  front.hook = () => ({ status: 404, body: 'Not Found' });
  await expect(transit.exists(key)).rejects.toThrow('HTTP 404');
});

it('has a policy that lets no key be exported or deleted', async () => {
  const { name } = await made(await open());
  const token = await vault.token({ policies: await vault.policies(['pki']) });
  for (const body of [{ exportable: true }, { allow_plaintext_backup: true }, { deletion_allowed: true }])
    await expect(vault.call(`transit/keys/${name}/config`, body, token)).rejects.toThrow('permission denied');
  for (const path of [`export/signing-key/${name}`, `backup/${name}`])
    await expect(vault.call(`transit/${path}`, undefined, token)).rejects.toThrow('permission denied');
});

it('tells the fault of one key from that of the provider', async () => {
  const transit = await open();
  const key = await made(transit);
  for (const wrong of [newKey(), { id: '2' }, { id: '0' }, { id: undefined }, { id: '1e0' }])
    expect([wrong, await faultIn(signs(transit, { ...key, ...wrong }))]).toMatchObject([wrong, { code: 'key' }]);
  const stranger = await open(...withToken(await vault.token({ policies: ['default'] })));
  expect(await faultIn(signs(stranger, key))).toMatchObject({
    code: 'key',
    message: saying(`allows "update" on transit/sign/perennial.pki.*`),
  });
  expect(await faultIn(signs(await open(...withToken('hvs.wrong')), key))).toMatchObject({
    reason: 'CredentialRefused',
    code: undefined,
  });

  await vault.call('sys/seal', {});
  onTestFinished(vault.unseal);
  for (const work of [() => signs(transit, key), () => transit.ask()])
    expect(await faultIn(work())).toMatchObject({
      reason: 'ServerUnreachable',
      code: undefined,
      message: saying('sealed'),
    });
});

it('asks with no key, and names a wrong login, policy or mount', async () => {
  expect(await (await open()).ask()).toBe(`Vault at ${front.url} answers.`);
  const bare = await vault.token({ policies: await vault.policies(['pki']), no_default_policy: true });
  expect(await (await open(...withToken(bare))).ask()).toContain('answers');
  const root = await vault.token({ policies: ['root'] });
  const [auth, context] = withToken(root);
  for (const [args, why] of [
    [[{}, { credential: async () => 'wrong' }], 'Check spec.vaultTransit.auth.appRole'],
    [[{ path: 'other' }], 'allows "read" on other/keys/perennial.pki.'],
    [[{ ...auth, path: 'other' }, context], 'where a Transit engine is mounted'],
    [[{ ...auth, path: 'pki' }, context], 'where a Transit engine is mounted'],
  ])
    expect(await faultIn((await open(...args)).ask())).toMatchObject({ code: undefined, message: saying(why) });
});

it('asks for a pause when a quota in Vault is used up', async () => {
  const transit = await open();
  const key = await made(transit);
  await vault.call('sys/quotas/rate-limit/slow', { path: 'transit/', rate: 1, interval: '1h' });
  onTestFinished(() => vault.call('sys/quotas/rate-limit/slow', { path: 'transit/', rate: 1e6, interval: '1s' }));
  await signs(transit, key);
  for (const work of [() => signs(transit, key), () => transit.ask()])
    expect(await faultIn(work())).toMatchObject({ reason: 'RateLimited', code: 'throttled' });

  front.hook = () => json({ errors: [] }, 429, { 'retry-after': '7' });
  expect(await faultIn(signs(await open({}, { now: () => 0 }), key))).toMatchObject({
    code: 'throttled',
    retryAt: 7000,
  });
});

it.each(Object.keys(misbehaviours))('quotes nothing of a server that answers with %s', async (name) => {
  const key = await made(await open());
  const transit = await open({}, { timeout: 2000 });
  await transit.ask();
  front.hook = misbehaviours[name];
  for (const fault of await Promise.all([transit.ask(), made(transit), signs(transit, key)].map(faultIn)))
    expect(fault).toMatchObject({ code: undefined, message: expect.not.stringContaining('UNPARSED') });
});

it("sends no request that could reach another namespace's key", async () => {
  const theirs = newKey(p256, 'other');
  const bent = [
    ...['?x=', '#', ''].map((end) => ({ path: `transit/sign/${theirs.name}${end}` })),
    ...['transit/..', 'transit%2fsign', 'transit\\sign'].map((path) => ({ path })),
    ...['?x=', '#', ''].map((end) => ({ server: `${front.url}/v1/transit/sign/${theirs.name}${end}` })),
    { namespace: `transit/sign/${theirs.name}` },
  ];
  for (const more of bent)
    expect(await faultIn(open(more))).toMatchObject({ reason: 'InvalidSpec', message: saying(Object.keys(more)[0]) });
  const transit = await open();
  for (const name of [theirs.name, `perennial.pki.0/../${theirs.name}`, 'perennial.pki.0?'])
    for (const work of [
      made(transit, { ...theirs, name }),
      transit.sign({ name, id: '1' }, Buffer.of(1), schemes.PureEd25519),
    ].map(faultIn))
      expect(await work).toMatchObject({ code: 'key', message: saying('of the namespace pki') });
  expect(front.requests).toEqual([]);
});

it('logs in as the operator only from its own namespace', async () => {
  const sts = await stsStub();
  onTestFinished(sts.close);
  const own = { AWS_ACCESS_KEY_ID: ownAwsKey.id, AWS_SECRET_ACCESS_KEY: ownAwsKey.secret, VAULT_ADDR: undefined };
  useEnvironment({ ...awsEnvironment(sts.url), ...own });
  await enableAwsLogin(vault, sts);
  await vault.call('auth/aws/role/operator', { token_policies: await vault.policies(['pki']) });
  const ask = async (context) => (await open({ auth: { aws: { role: 'operator' } } }, context)).ask();
  for (const context of [{}, { ambientCredentials: { Issuer: true } }])
    expect(await faultIn(ask(context))).toMatchObject({
      message: saying('Set spec.vaultTransit.auth.aws.serviceAccountRef'),
    });
  expect(front.requests).toEqual([]);
  expect(await ask({ privileged: true })).toContain('answers');
});
