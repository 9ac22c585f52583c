/**
 * Stand-ins for Cloud DNS, Azure DNS, DigitalOcean, acme-dns and the logins of the clouds, written from their API
 * references. They page, conflict and refuse as those do, and quote the credential that they refuse.
 */
import { jwtVerify } from 'jose';
import { createHash, createHmac, generateKeyPairSync, randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { scratch } from '../processes.ts';
import { awsError } from './dns-apis.ts';
import { json, serve } from './stub.ts';

const urlOf = ({ path }) => new URL(path, 'http://127.0.0.1');
const formOf = ({ body }) => Object.fromEntries(new URLSearchParams(body));
const oauthError = (error, words, status = 400) => json({ error, error_description: words }, status);

/** Hands out tokens, and knows them again. */
function tokens() {
  const given = [];
  return {
    given,
    grant: (more) => {
      given.push(`token-${randomUUID()}`);
      return { access_token: given.at(-1), token_type: 'Bearer', expires_in: 3599, ...more };
    },
    shown: ({ headers }) => given.some((token) => headers.authorization === `Bearer ${token}`),
  };
}

let googlePair;
const googleKeys = () => (googlePair ??= generateKeyPairSync('rsa', { modulusLength: 2048 }));

export const googleKeyFile = (more) => ({
  type: 'service_account',
  client_email: 'dns@shop.iam.gserviceaccount.com',
  private_key: googleKeys().privateKey.export({ type: 'pkcs8', format: 'pem' }),
  ...more,
});

export const googleError = (code, reason, message) => json({ error: { code, message, errors: [{ reason }] } }, code);

/** The project is "shop". A zone is `{ name, dnsName, visibility, sets }`. It is the metadata server too. */
export async function cloudDnsStub(zones) {
  const { grant, shown, given } = tokens();
  const logIn = async (form) => {
    if (form.subject_token === 'federated-token') return json(grant());
    const expected = { audience: 'https://oauth2.googleapis.com/token', issuer: googleKeyFile().client_email };
    const { payload } = await jwtVerify(form.assertion, googleKeys().publicKey, expected).catch(() => ({}));
    const allowed = payload?.scope === 'https://www.googleapis.com/auth/ndev.clouddns.readwrite';
    return allowed ? json(grant()) : oauthError('invalid_grant', `Invalid JWT Signature: ${form.assertion}`);
  };
  const change = (zone, { deletions = [], additions = [] }) => {
    let { sets } = zone;
    for (const set of deletions) {
      const found = sets.find(({ name }) => name === set.name);
      if (!found) return googleError(404, 'notFound', "The 'entity.change.deletions[0]' resource does not exist.");
      if (!isDeepStrictEqual(found, set)) return googleError(412, 'conditionNotMet', 'Precondition not met.');
      sets = sets.filter((other) => other !== found);
    }
    for (const set of additions) {
      if (!set.name.endsWith(`.${zone.dnsName}`) || !set.rrdatas.length) return googleError(400, 'invalid', 'Invalid.');
      if (sets.some(({ name }) => name === set.name)) return googleError(409, 'alreadyExists', 'It already exists.');
      sets = [...sets, { ...set, kind: 'dns#resourceRecordSet' }];
    }
    zone.sets = sets;
    return json({ id: '7', status: 'pending' });
  };
  const stub = await serve((call) => {
    const { pathname, searchParams: query } = urlOf(call);
    if (pathname === '/token') return logIn(formOf(call));
    if (pathname === '/computeMetadata/v1/instance/service-accounts/default/token')
      return json(grant(), 200, { 'metadata-flavor': 'Google', 'content-type': 'application/json' });
    if (!shown(call)) return googleError(401, 'authError', `Invalid Credentials ${call.headers.authorization}`);
    const [, project, name, part] = /^\/dns\/v1\/projects\/([^/]+)\/managedZones(?:\/([^/]+)\/(.+))?$/.exec(pathname);
    if (project !== 'shop') return googleError(403, 'forbidden', 'Forbidden');
    if (!name) {
      const found = zones.filter(({ dnsName }) => dnsName === query.get('dnsName'));
      const from = Number(query.get('pageToken')?.replace('page+', '') ?? 0);
      const managedZones = found.slice(from, from + 50).map((zone) => ({ ...zone, sets: undefined }));
      return json({ managedZones, nextPageToken: found[from + 50] && `page+${from + 50}` });
    }
    const zone = zones.find((one) => one.name === name);
    if (!zone) return googleError(404, 'notFound', `The managedZone named '${name}' does not exist.`);
    if (part === 'rrsets') return json({ rrsets: zone.sets.filter((set) => set.name === query.get('name')) });
    if (part === 'changes/7') return json({ id: '7', status: stub.pending ? 'pending' : 'done' });
    return change(zone, JSON.parse(call.body));
  });
  const environment = {
    CLOUDSDK_API_ENDPOINT_OVERRIDES_DNS: `${stub.url}/dns/v1/`,
    CLOUDSDK_AUTH_TOKEN_HOST: `${stub.url}/token`,
    CLOUDSDK_CONFIG: scratch(),
    GCE_METADATA_HOST: new URL(stub.url).host,
    GCE_METADATA_IP: undefined,
    METADATA_SERVER_DETECTION: 'none',
    GOOGLE_APPLICATION_CREDENTIALS: undefined,
    google_application_credentials: undefined,
  };
  return Object.assign(stub, { environment, tokens: given });
}

export const azurePrincipal = { tenantID: 'tenant-1', clientID: 'client-1', secret: 'Abc8Q~the.client-secret_1' };

/** The resource group is "dns" in "sub-1". A zone is `{ name, private, sets }`, with the sets by relative name. */
export async function azureStub(zones) {
  const { grant, shown, given } = tokens();
  const logIn = ({ client_secret: secret, client_assertion: assertion, scope }) => {
    const known = secret === azurePrincipal.secret || assertion === 'federated-token';
    if (known && scope.includes('https://management.azure.com/.default')) return json(grant());
    return oauthError('invalid_client', `AADSTS7000215: Invalid: ${secret ?? assertion}.\r\nTrace ID: 1`, 401);
  };
  const managerError = (status, code, message) => json({ error: { code, message } }, status);
  const route =
    /^\/subscriptions\/sub-1\/resourceGroups\/dns\/providers\/Microsoft.Network\/(dnsZones|privateDnsZones)\/([^/]+)\/TXT\/([^/]+)$/;
  const stub = await serve((call) => {
    const { method, headers } = call;
    const { pathname, searchParams: query } = urlOf(call);
    if (pathname.endsWith('/oauth2/v2.0/token')) return logIn(formOf(call));
    if (pathname.startsWith('/metadata/identity/oauth2/token') && headers.metadata === 'true')
      return json(grant({ expires_on: String(Math.floor(Date.now() / 1000) + 3599), resource: query.get('resource') }));
    if (!shown(call)) return managerError(401, 'InvalidAuthenticationToken', `Invalid: ${headers.authorization}`);
    const [, type, domain, label] = route.exec(decodeURIComponent(pathname)) ?? [];
    const zone = zones.find((one) => one.name === domain && Boolean(one.private) === (type === 'privateDnsZones'));
    if (!zone) return managerError(404, 'ParentResourceNotFound', `Parent resource '${domain}' not found.`);
    const [version, ttl, records] = zone.private
      ? ['2024-06-01', 'ttl', 'txtRecords']
      : ['2018-05-01', 'TTL', 'TXTRecords'];
    if (query.get('api-version') !== version) return managerError(400, 'InvalidApiVersionParameter', 'Invalid.');
    const set = zone.sets[label];
    if (method === 'GET') return set ? json(set) : json({ code: 'NotFound', message: 'It does not exist.' }, 404);
    if ((headers['if-none-match'] && set) || (headers['if-match'] && headers['if-match'] !== set?.etag))
      return json({ code: 'PreconditionFailed', message: 'The record set has been modified.' }, 412);
    if (method === 'DELETE') return (delete zone.sets[label], { status: set ? 200 : 204 });
    const { properties } = JSON.parse(call.body);
    if (!properties[ttl] || !properties[records]) return json({ code: 'BadRequest', message: 'Invalid.' }, 400);
    return json((zone.sets[label] = { etag: randomUUID(), properties }), set ? 200 : 201);
  });
  const environment = {
    AZURE_AUTHORITY_HOST: `${stub.url}/`,
    AZURE_RESOURCE_MANAGER_URL: stub.url,
    AZURE_POD_IDENTITY_AUTHORITY_HOST: stub.url,
    ...Object.fromEntries(
      ['FEDERATED_TOKEN_FILE', 'CLIENT_ID', 'TENANT_ID', 'REGIONAL_AUTHORITY_NAME'].map((name) => [
        `AZURE_${name}`,
        undefined,
      ]),
    ),
    IDENTITY_ENDPOINT: undefined,
    MSI_ENDPOINT: undefined,
  };
  return Object.assign(stub, { environment, tokens: given });
}

/** A domain is `{ name, records }`, and a record `{ id, name, data }` with a relative name. */
export async function digitalOceanStub(domains, token) {
  let lastId = 0;
  const failure = (status, id, message) => json({ id, message }, status);
  const stub = await serve((call) => {
    const { method, headers } = call;
    if (headers.authorization !== `Bearer ${token}`)
      return failure(401, 'Unauthorized', `Unable to authenticate ${headers.authorization}`);
    const { pathname, searchParams: query } = urlOf(call);
    const [, domain, id] = /^\/v2\/domains\/([^/]+)\/records(?:\/(\d+))?$/.exec(pathname);
    const { records } = domains.find(({ name }) => name === domain) ?? {};
    const index = records?.findIndex((record) => record.id === Number(id));
    if (!records || (id && index < 0)) return failure(404, 'not_found', 'The resource could not be found.');
    if (method === 'DELETE') return (records.splice(index, 1), { status: 204 });
    if (method === 'POST') {
      records.push({ ...JSON.parse(call.body), id: ++lastId });
      return json({ domain_record: records.at(-1) }, 201);
    }
    const found = records.filter(({ name }) => `${name}.${domain}` === query.get('name'));
    const [size, page] = [Math.min(query.get('per_page') ?? 20, 200), Number(query.get('page') ?? 1)];
    const pages = found.length > page * size ? { next: `${stub.url}${pathname}?page=${page + 1}` } : undefined;
    return json({ domain_records: found.slice((page - 1) * size, page * size), links: { pages } });
  });
  return Object.assign(stub, { environment: { DIGITALOCEAN_API_URL: stub.url } });
}

/** An account is `{ username, password, subdomain, values }`, and keeps its two newest values. */
export const acmeDnsStub = (accounts) =>
  serve(({ method, path, headers, body }) => {
    if (`${method} ${path}` !== 'POST /update') return { status: 404, body: '404 page not found' };
    const { subdomain, txt } = JSON.parse(body);
    const account = accounts.find(({ username }) => username === headers['x-api-user']);
    if (account?.password !== headers['x-api-key'] || account.subdomain !== subdomain)
      return json({ error: 'forbidden' }, 401);
    if (!/^[-\w]{43}$/.test(txt)) return json({ error: 'bad_txt' }, 400);
    account.values = [...account.values, txt].slice(-2);
    return json({ txt });
  });

/** Works a signature of version 4 out again, for a request to "/". */
function awsSignature({ method, headers, body }, secret, scope, signed) {
  const sha = (text) => createHash('sha256').update(text).digest('hex');
  const lines = signed.split(';').map((name) => `${name}:${headers[name]}\n`);
  const request = [method, '/', '', lines.join(''), signed, sha(body)].join('\n');
  const parts = [...scope.split('/'), ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, sha(request)].join('\n')];
  return parts.reduce((key, part) => createHmac('sha256', key).update(part).digest(), `AWS4${secret}`).toString('hex');
}

export const awsAccount = 'arn:aws:iam::123456789012';
export const ownAwsKey = { id: 'AKIAOPERATOR', secret: 'the-secret-of-the-operator' };
export const assumedAwsKey = { id: 'ASIAASSUMED', secret: 'the-assumed-secret', token: 'the-session-token' };

/** STS, for which the operator is the role "operator", and any web token may assume the role "signer". */
export const stsStub = () =>
  serve((call) => {
    const { Action, RoleArn } = formOf(call);
    const result = (inner) => ({
      headers: { 'content-type': 'text/xml' },
      body: `<${Action}Response xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><${Action}Result>${inner}</${Action}Result></${Action}Response>`,
    });
    if (Action === 'AssumeRoleWithWebIdentity') {
      if (RoleArn !== `${awsAccount}:role/signer`) return awsError('AccessDenied', 'Not authorized', 403);
      const { id, secret, token } = assumedAwsKey;
      return result(
        `<Credentials><AccessKeyId>${id}</AccessKeyId><SecretAccessKey>${secret}</SecretAccessKey><SessionToken>${token}</SessionToken></Credentials>`,
      );
    }
    const [, id, scope, signed, signature] =
      /Credential=(\w+)\/(\S+), SignedHeaders=(\S+), Signature=(\w+)/.exec(call.headers.authorization) ?? [];
    const [role, key] = id === ownAwsKey.id ? ['operator', ownAwsKey] : ['signer', assumedAwsKey];
    const token = call.headers['x-amz-security-token'];
    if (token !== key.token || signature !== awsSignature(call, key.secret, scope, signed))
      return awsError('SignatureDoesNotMatch', `x-amz-security-token:${token}`, 403);
    return result(
      `<Arn>arn:aws:sts::123456789012:assumed-role/${role}/perennial</Arn><UserId>AROA${role}:perennial</UserId><Account>123456789012</Account>`,
    );
  });

/** Turns on the aws method of a real Vault, which then asks only `sts`. Each IAM role gets a role of its name. */
export async function enableAwsLogin(vault, sts, mount = 'aws', more = {}) {
  await vault.call(`sys/auth/${mount}`, { type: 'aws' });
  const endpoints = { endpoint: sts.url, iam_endpoint: sts.url, sts_endpoint: sts.url, sts_region: 'us-east-1' };
  await vault.call(`auth/${mount}/config/client`, {
    access_key: 'unused',
    secret_key: 'unused',
    ...endpoints,
    ...more,
  });
  for (const role of ['operator', 'signer'])
    await vault.call(`auth/${mount}/role/${role}`, {
      auth_type: 'iam',
      bound_iam_principal_arn: `${awsAccount}:role/${role}`,
      resolve_aws_unique_ids: false,
      token_policies: 'signer',
    });
}
