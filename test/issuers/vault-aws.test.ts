/** A real Vault's aws method, with a stand-in for STS that checks each signature. */
import { afterAll, beforeAll, beforeEach, expect, it, vi } from 'vitest';
import { serving } from '../cert-manager/support.ts';
import { useEnvironment } from '../support/dns-services.ts';
import { live } from '../support/live.ts';
import { certificate, clusterIssuer, issuer, kinds, theirs } from '../support/manifests.ts';
import { assumedAwsKey, awsAccount, enableAwsLogin, ownAwsKey, stsStub } from '../support/servers/cloud-apis.ts';
import { awsEnvironment } from '../support/servers/moto.ts';
import { startVault } from '../support/servers/vault.ts';
import { verify } from '../support/x509.ts';

let vault, sts;
beforeAll(async () => {
  sts = await stsStub();
  for (const [name, value] of Object.entries(awsEnvironment(sts.url))) vi.stubEnv(name, value);
  vault = await startVault();
  await enableAwsLogin(vault, sts);
  await enableAwsLogin(vault, sts, 'guarded', { iam_server_id_header_value: 'vault.test' });
});
afterAll(() => Promise.all([vault?.stop(), sts?.close()]));
beforeEach(() => {
  sts.reset();
  const own = { AWS_ACCESS_KEY_ID: ownAwsKey.id, AWS_SECRET_ACCESS_KEY: ownAwsKey.secret };
  const unset = { AWS_REGION: undefined, AWS_DEFAULT_REGION: undefined, VAULT_ADDR: undefined };
  useEnvironment({ ...awsEnvironment(sts.url), ...own, ...unset });
});

const asSigner = { role: 'signer', serviceAccountRef: { name: 'signer' }, iamRoleArn: `${awsAccount}:role/signer` };
const requestToken = async ({ name }, audiences) => `${name}-for-${audiences.join('-')}`;

async function start(aws, { make = issuer, group = (manifest) => manifest, ...options } = {}) {
  const declared = make('ca', {
    vault: { server: vault.url, caBundle: vault.caBundle, path: 'pki/sign/web', auth: { aws } },
  });
  const leaf = certificate('api', { issuerRef: { name: 'ca', kind: kinds[declared.kind].kind } });
  return live([group(declared), group(leaf)], { requestToken, ...options });
}
const signed = async (world) => verify(await world.until(() => world.files('api')['tls.crt']), await vault.root());
const identityCheck = () => sts.requests.find(({ body }) => body.includes('GetCallerIdentity'));

it.each([
  ['perennial.dev', {}],
  ['cert-manager.io', { group: theirs, ...serving }],
])('assumes a role with the token of a service account, for %s', async (_, options) => {
  const serviceAccountRef = { name: 'signer', audiences: ['more'] };
  const more = { mountPath: '/v1/auth/guarded', vaultHeaderValue: 'vault.test', region: 'eu-west-1' };
  const world = await start({ ...asSigner, serviceAccountRef, ...more }, options);
  expect(await signed(world)).toBe('OK');
  expect(sts.requests[0].body).toContain('WebIdentityToken=signer-for-sts.amazonaws.com-more');
  expect(identityCheck().headers).toMatchObject({
    host: 'sts.eu-west-1.amazonaws.com',
    authorization: expect.stringMatching(/ASIAASSUMED\/\d+\/eu-west-1\/sts\//),
  });
});

it("logs a ClusterIssuer in as the operator, in the operator's region", async () => {
  vi.stubEnv('AWS_REGION', 'eu-north-1');
  expect(await signed(await start({ role: 'operator', region: 'us-west-2' }, { make: clusterIssuer }))).toBe('OK');
  expect(identityCheck().headers.authorization).toMatch(/AKIAOPERATOR\/\d+\/eu-north-1\//);
});

it("logs an Issuer in as the operator only with the flag, and at the operator's own Vault", async () => {
  const allowed = { settings: { ambientCredentials: { Issuer: true } } };
  const refusal = async (options) =>
    (await start({ role: 'operator' }, options)).says('ca', 'Ready', 'CredentialMissing', 'Issuer');
  expect(await refusal(allowed)).toContain('VAULT_ADDR');
  vi.stubEnv('VAULT_ADDR', sts.url);
  expect(await refusal(allowed)).toContain('Set spec.vault.auth.aws.serviceAccountRef');
  vi.stubEnv('VAULT_ADDR', `${vault.url}/`);
  expect(await refusal()).toContain('set --issuer-ambient-credentials');
  expect(sts.requests).toEqual([]);
  expect(await signed(await start({ role: 'operator' }, allowed))).toBe('OK');
});

it.each([
  [{ iamRoleArn: `${awsAccount}:role/other` }, 'ServerRefused', /Assuming .*role\/other failed: .*AccessDenied/],
  [{ role: 'operator' }, 'CredentialRefused', /does not belong to the role.*spec.vault.auth.aws/],
  [{ mountPath: 'guarded' }, 'CredentialRefused', /X-Vault-AWS-IAM-Server-ID/i],
  [{ iamRoleArn: undefined }, 'InvalidSpec', /spec.vault.auth.aws needs iamRoleArn/],
])('says what is wrong with %j', async (more, reason, words) => {
  const world = await start({ ...asSigner, ...more });
  expect(await world.says('ca', 'Ready', reason, 'Issuer')).toMatch(words);
});

it('says that the operator has no credentials', async () => {
  vi.stubEnv('AWS_ACCESS_KEY_ID', undefined);
  const world = await start({ role: 'operator' }, { make: clusterIssuer });
  expect(await world.says('ca', 'Ready', 'CredentialMissing', 'ClusterIssuer')).toContain('aws.serviceAccountRef');
});

it('is refused when STS finds the signature wrong, and shows no credential', async () => {
  sts.hook = (call) => void (call.headers['x-amz-date'] &&= '20000101T000000Z');
  const world = await start(asSigner);
  expect(await world.says('ca', 'Ready', 'CredentialRefused', 'Issuer')).toContain('error making upstream request');
  await world.expectConcealed(assumedAwsKey.token, assumedAwsKey.secret);
});
