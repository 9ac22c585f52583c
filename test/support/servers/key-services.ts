/** Real Vault with a Transit engine, and moto as KMS. Their logins have the policies that the manual gives, and no more. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { object, secret } from '../manifests.ts';
import { repository } from '../programs.ts';
import { awsSecret, startPlainMoto } from './moto.ts';
import { json, request } from './stub.ts';
import { startVault } from './vault.ts';

const inManual = (language) =>
  new RegExp(`\`\`\`${language}\\n([^]*?)\`\`\``).exec(
    readFileSync(join(repository, 'docs/key-providers.md'), 'utf8'),
  )[1];

export const iamActions = () => [...new Set(JSON.parse(inManual('json')).Statement.flatMap(({ Action }) => Action))];

/** For the spec of a CA. */
export const keptIn = (name, privateKey) => ({ privateKey: { providerRef: { name }, ...privateKey } });

export async function startTransit() {
  const vault = await startVault();
  await vault.call('sys/mounts/transit', { type: 'transit' });
  await vault.call('sys/auth/approle', { type: 'approle' });

  async function policies(namespaces) {
    for (const name of namespaces)
      await vault.call(`sys/policies/acl/keys-${name}`, { policy: inManual('hcl').replaceAll('.pki.', `.${name}.`) });
    return namespaces.map((name) => `keys-${name}`);
  }
  /** One login for all of `namespaces`. */
  async function appRole(...namespaces) {
    const path = `auth/approle/role/${namespaces.join('-')}`;
    await vault.call(path, {
      token_policies: await policies(namespaces),
      token_no_default_policy: true,
      token_ttl: '1h',
    });
    const [role, made] = [await vault.call(`${path}/role-id`), await vault.call(`${path}/secret-id`, {})];
    return { roleId: role.data.role_id, secretId: made.data.secret_id };
  }
  const config = ({ roleId }, more) => ({
    server: vault.url,
    caBundle: vault.caBundle,
    path: 'transit',
    auth: { appRole: { roleId, secretRef: { name: 'vault', key: 'secret-id' } } },
    ...more,
  });
  return Object.assign(vault, {
    policies,
    appRole,
    config,
    /** The KeyProvider "vault" and its Secret. */
    async objects(namespace = 'default', { login, ...more } = {}) {
      login ??= await appRole(namespace);
      return [
        secret(`${namespace}/vault`, { 'secret-id': login.secretId }),
        object('KeyProvider', `${namespace}/vault`, { spec: { vaultTransit: config(login, more) } }),
      ];
    },
    async keys(namespace) {
      const { data } = await vault.call('transit/keys?list=true').catch(() => ({ data: { keys: [] } }));
      return data.keys.filter((name) => name.startsWith(`perennial.${namespace}.`));
    },
  });
}

export const kmsAction = ({ headers }) => headers['x-amz-target']?.replace('TrentService.', '');
export const kmsError = (type, status = 400, headers = {}) =>
  json({ __type: type, message: 'So it is.' }, status, headers);

export async function startKms() {
  const moto = await startPlainMoto();
  // moto reads the service and the region from this header, and checks nothing.
  const authorization =
    'AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/kms/aws4_request, SignedHeaders=host, Signature=0';
  async function call(action, input = {}) {
    const headers = {
      authorization,
      'x-amz-target': `TrentService.${action}`,
      'content-type': 'application/x-amz-json-1.1',
    };
    const { status, body } = await request(moto.endpoint, { headers, body: JSON.stringify(input) });
    if (status !== 200) throw new Error(`KMS ${action}: ${body}`);
    return JSON.parse(body || '{}');
  }
  const config = (more) => ({
    region: 'us-east-1',
    endpoint: moto.endpoint,
    accessKeyIDSecretRef: { name: 'aws', key: 'id' },
    secretAccessKeySecretRef: { name: 'aws', key: 'secret' },
    ...more,
  });
  return {
    url: moto.endpoint,
    stop: moto.stop,
    call,
    config,
    /** The KeyProvider "kms" and its Secret. */
    objects: (namespace = 'default', more = {}) => [
      awsSecret(`${namespace}/aws`),
      object('KeyProvider', `${namespace}/kms`, { spec: { awsKms: config(more) } }),
    ],
    /** The name of each key, once for each key that has it. */
    async keys(namespace) {
      const names = [];
      for (const { KeyId } of (await call('ListKeys')).Keys)
        names.push((await call('DescribeKey', { KeyId })).KeyMetadata.Description);
      return names.filter((name) => name?.startsWith(`perennial.${namespace}.`));
    },
  };
}
