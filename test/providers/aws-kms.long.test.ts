/** The driver against moto. What moto does not do, a hook in front of it does as the API reference of KMS says. */
import { generateKeyPairSync } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { readPublicKey } from '../../src/pki/public-key.ts';
import { schemes } from '../../src/pki/signature.ts';
import { connect } from '../../src/providers/aws-kms.ts';
import { useEnvironment } from '../support/dns-services.ts';
import { assumedAwsKey, awsAccount, ownAwsKey, stsStub } from '../support/servers/cloud-apis.ts';
import { iamActions, kmsAction, kmsError, startKms } from '../support/servers/key-services.ts';
import { awsEnvironment, awsSecretKey } from '../support/servers/moto.ts';
import { json, misbehaviours, proxy } from '../support/servers/stub.ts';
import { openssl, temporaryFile } from '../support/x509.ts';
import { contextFor, faultIn, made, newKey, p256, signs, types } from './support.ts';

let moto, front, sts;
beforeAll(async () => {
  [moto, sts] = await Promise.all([startKms(), stsStub()]);
  front = await proxy(moto.url);
});
afterAll(() => Promise.all([front?.close(), sts?.close(), moto?.stop()]));
beforeEach(() => {
  for (const server of [front, sts]) server.reset();
  useEnvironment({ ...awsEnvironment(sts.url), AWS_ENDPOINT_URL_KMS: front.url });
});

const open = (more, context, namespace = 'pki') =>
  connect(
    moto.config({ endpoint: front.url, ...more }),
    contextFor(namespace, { id: 'AKIA', secret: awsSecretKey }, context),
  );
const noKey = { accessKeyIDSecretRef: undefined, secretAccessKeySecretRef: undefined };
const actions = () => front.requests.map(kmsAction);
const on = (action, reply) =>
  (front.hook = (call, usual) => (kmsAction(call) === action ? reply(call, usual) : undefined));
const copiesOf = async ({ name }) => (await moto.keys('pki')).filter((other) => other === name).length;
const saying = (text) => expect.stringContaining(text);

it.each(types)('makes and uses a key of $algorithm $size', async (type) => {
  const kms = await open({ endpoint: moto.url });
  const key = await made(kms, newKey(type));
  expect(readPublicKey(key.publicKey).type).toEqual(type);
  expect(await signs(kms, key, { size: 4096 })).toBe(true);
  if (type.algorithm === 'RSA')
    for (const scheme of [schemes.SHA384WithRSA, schemes.SHA512WithRSA])
      expect(await signs(kms, key, { scheme })).toBe(true);
});

it.each([
  [p256, 'ec', { namedCurve: 'P-256' }],
  [{ algorithm: 'ECDSA', size: 521 }, 'ec', { namedCurve: 'P-521' }],
  [{ algorithm: 'RSA', size: 2048 }, 'rsa', { modulusLength: 2048 }],
])('sends the digest of what is over 4096 bytes, for %j', async (type, ...kind) => {
  const kms = await open();
  const { privateKey, publicKey } = generateKeyPairSync(...kind);
  const key = { ...(await made(kms, newKey(type))), publicKey: publicKey.export({ type: 'spki', format: 'der' }) };
  on('Sign', ({ body }) => {
    const { Message, MessageType, SigningAlgorithm } = JSON.parse(body);
    if (MessageType !== 'DIGEST') return kmsError('ValidationException');
    const [inkey, digest, out] = [
      privateKey.export({ type: 'pkcs8', format: 'pem' }),
      Buffer.from(Message, 'base64'),
      '',
    ].map(temporaryFile);
    openssl([
      'pkeyutl',
      '-sign',
      '-inkey',
      inkey,
      '-in',
      digest,
      '-out',
      out,
      '-pkeyopt',
      `digest:sha${SigningAlgorithm.slice(-3)}`,
    ]);
    return json({ Signature: readFileSync(out, 'base64') });
  });
  expect(await signs(kms, key, { size: 4097 })).toBe(true);
});

it("checks a key's tags once, and then signs in one call", async () => {
  const key = await made(await open());
  front.reset();
  const kms = await open();
  expect(await Promise.all(Array.from({ length: 10 }, () => signs(kms, key)))).not.toContain(false);
  expect(actions()).toEqual(['ListResourceTags', ...Array(10).fill('Sign')]);
});

it('uses the actions that the policy in the manual allows, and all of them', async () => {
  const kms = await open();
  expect(await kms.ask()).toBe('AWS KMS in us-east-1 answers.');
  await signs(kms, await made(kms, newKey(), true));
  // CreateKey needs the last for its tags.
  expect([...new Set(actions()), 'TagResource'].map((action) => `kms:${action}`).sort()).toEqual(iamActions().sort());
});

it('says that a key is gone if it is unknown, disabled or about to be deleted', async () => {
  const kms = await open();
  const keys = [await made(kms), await made(kms), await made(kms), newKey()];
  await moto.call('DisableKey', { KeyId: keys[1].id });
  await moto.call('ScheduleKeyDeletion', { KeyId: keys[2].id, PendingWindowInDays: 7 });
  expect(await Promise.all(keys.map((key) => kms.exists(key)))).toEqual([true, false, false, false]);
  front.hook = () => kmsError('AccessDeniedException');
  await expect(kms.exists(keys[0])).rejects.toThrow('AccessDenied');
});

const steps = ['CreateKey', 'CreateAlias', 'ListResourceTags', 'GetPublicKey'];
it.each(steps.flatMap((step) => ['request', 'reply'].map((lost) => [lost, step])))(
  'makes one key when the %s of %s is lost',
  async (lost, step) => {
    const key = newKey();
    on(step, async (_, usual) => Promise.reject(new Error(lost === 'reply' && (await usual()))));
    expect(await faultIn(made(await open(), key))).toMatchObject({ reason: 'ServerUnreachable', code: undefined });
    front.reset();
    const kms = await open();
    expect(await signs(kms, await made(kms, key, true))).toBe(true);
    expect(await copiesOf(key)).toBe(1);
  },
);

it('finds its key on a later page, past keys that it may not read', async () => {
  const key = newKey();
  on('CreateAlias', () => kmsError('AccessDeniedException'));
  await faultIn(made(await open(), key));
  front.hook = (call) => {
    const { Marker, KeyId } = JSON.parse(call.body);
    if (KeyId === 'foreign') return kmsError('AccessDeniedException');
    if (kmsAction(call) !== 'ListKeys' || Marker) return undefined;
    return json({ Keys: [{ KeyId: 'foreign' }], Truncated: true, NextMarker: 'more' });
  };
  await made(await open(), key, true);
  expect(await copiesOf(key)).toBe(1);
});

it('makes no second key while KMS does not list the first yet', async () => {
  const [kms, key] = [await open(), newKey()];
  on('CreateAlias', () => kmsError('NotFoundException'));
  expect(await faultIn(made(kms, key))).toMatchObject({ code: 'key' });
  on('ListKeys', () => json({ Keys: [] }));
  expect(await made(kms, key, true)).toEqual(await made(await open(), key));
  expect(await copiesOf(key)).toBe(1);
});

it('signs with no key but the one of that name, whatever a Secret says', async () => {
  const kms = await open();
  const [ours, sibling] = [await made(kms), await made(kms)];
  const theirs = await made(await open({}, {}, 'other'), newKey(p256, 'other'));
  const { KeyMetadata: plain } = await moto.call('CreateKey', { KeySpec: 'ECC_NIST_P256', KeyUsage: 'SIGN_VERIFY' });
  const ids = [theirs.id, sibling.id, plain.KeyId, plain.Arn, `alias/${ours.name.replaceAll('.', '/')}`, undefined];
  for (const key of [theirs, ...ids.map((id) => ({ ...ours, id }))])
    expect([key.id, await faultIn(signs(kms, key))]).toMatchObject([key.id, { code: 'key' }]);
  expect(actions()).not.toContain('Sign');

  const planted = newKey();
  await moto.call('CreateAlias', { AliasName: `alias/${planted.name.replaceAll('.', '/')}`, TargetKeyId: plain.KeyId });
  expect(await faultIn(made(kms, planted))).toMatchObject({ code: 'key', message: saying('lacks the tag') });
  expect(await faultIn(made(kms, { ...ours, type: types[1] }, true))).toMatchObject({
    code: 'key',
    message: saying('ECC_NIST_P384'),
  });
});

it.each([
  ...['NotFound', 'Disabled', 'KMSInvalidState', 'InvalidKeyUsage'].map((name) => [name, 400, 'ServerRefused', 'key']),
  ['AccessDenied', 400, 'CredentialRefused', 'key'],
  ['KeyUnavailable', 500, 'ServerRefused', 'key'],
  ['Throttling', 400, 'RateLimited', 'throttled'],
  ['UnrecognizedClient', 400, 'CredentialRefused', undefined],
  ['KMSInternal', 500, 'ServerUnreachable', undefined],
])('takes %sException after one try', async (name, status, reason, code) => {
  const kms = await open();
  const key = await made(kms);
  front.reset();
  front.hook = () => kmsError(`${name}Exception`, status);
  expect(await faultIn(signs(kms, key))).toMatchObject({ reason, code, message: saying(name) });
  expect(actions()).toEqual(['Sign']);
  expect((await faultIn(kms.ask())).code).toBe(code === 'key' ? undefined : code);
});

it.each([
  [429, { reason: 'RateLimited', code: 'throttled' }],
  [503, { reason: 'ServerUnreachable', code: undefined }],
])('takes HTTP %i from what stands in front of KMS', async (status, fault) => {
  front.hook = () => ({ status, headers: { 'retry-after': '7' }, body: '<html>UNPARSED</html>' });
  const message = `AWS answered HTTP ${status}.`;
  expect(await faultIn((await open({}, { now: () => 0 })).ask())).toEqual({ ...fault, message, retryAt: 7000 });
});

it.each([...Object.entries(misbehaviours), ['nothing', () => json({})]])(
  'quotes nothing of a server that answers with %s',
  async (_, misbehaviour) => {
    const kms = await open({}, { timeout: 2000 });
    const key = await made(kms);
    front.hook = misbehaviour;
    for (const fault of await Promise.all([kms.ask(), made(kms), signs(kms, key)].map(faultIn)))
      expect(fault).toMatchObject({ code: undefined, message: expect.not.stringContaining('UNPARSED') });
  },
);

it('assumes a role once, and once more when its credentials have ended early', async () => {
  const key = await made(await open());
  const auth = { kubernetes: { serviceAccountRef: { name: 'signer' } } };
  const kms = await open({ ...noKey, auth, role: `${awsAccount}:role/signer` });
  const signTen = () => Promise.all(Array.from({ length: 10 }, () => signs(kms, key)));
  expect(await signTen()).not.toContain(false);
  expect(sts.requests).toHaveLength(1);
  expect(front.requests.at(-1).headers['x-amz-security-token']).toBe(assumedAwsKey.token);
  front.hook = () => (sts.requests.length === 1 ? kmsError('ExpiredTokenException') : undefined);
  expect(await signTen()).not.toContain(false);
  expect(sts.requests).toHaveLength(2);

  const denied = await faultIn(signs(await open({ ...noKey, auth, role: `${awsAccount}:role/other` }), key));
  expect(denied).toMatchObject({ code: 'AccessDenied', message: saying('Assuming') });
});

it("uses the operator's credentials as the flags allow, and sends them to no tenant's endpoint", async () => {
  vi.stubEnv('AWS_ACCESS_KEY_ID', ownAwsKey.id);
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', ownAwsKey.secret);
  onTestFinished(() => vi.unstubAllEnvs());
  const ask = async (more, context) => (await open({ ...noKey, ...more }, context)).ask();
  const [regional, forIssuers] = [
    { endpoint: undefined },
    { ambientCredentials: { Issuer: true, ClusterIssuer: false } },
  ];
  for (const [more, context, why] of [
    [regional, {}, "this KeyProvider may not use the operator's. Give it one, or set --issuer-ambient-credentials"],
    [regional, { ...forIssuers, privileged: true }, '--cluster-issuer-ambient-credentials'],
    [{}, forIssuers, 'remove endpoint'],
    [{ role: `${awsAccount}:role/signer` }, forIssuers, 'remove endpoint'],
  ])
    expect(await faultIn(ask(more, context))).toMatchObject({ reason: 'CredentialMissing', message: saying(why) });
  expect([front.requests, sts.requests]).toEqual([[], []]);
  await ask(regional, forIssuers);
  await ask({}, { privileged: true });
  expect(front.requests.map(({ headers }) => headers.authorization)).toEqual(Array(2).fill(saying(ownAwsKey.id)));
});
