/** moto as Route 53 and STS. The TXT records of its zone example.test are copied into BIND, so that validation stays real. */
import {
  ChangeResourceRecordSetsCommand,
  CreateHostedZoneCommand,
  ListResourceRecordSetsCommand,
  Route53Client,
} from '@aws-sdk/client-route-53';
import { secret } from '../manifests.ts';
import { freePort } from '../ports.ts';
import { start, until } from '../processes.ts';
import { program } from '../programs.ts';
import { request, serve } from './stub.ts';

/** The SDK goes to `endpoint` alone, and looks for credentials nowhere but in the environment. */
export const awsEnvironment = (endpoint) => ({
  AWS_ENDPOINT_URL: endpoint,
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_CONFIG_FILE: '/dev/null',
  AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  ...Object.fromEntries(
    [
      'PROFILE',
      'ACCESS_KEY_ID',
      'SECRET_ACCESS_KEY',
      'SESSION_TOKEN',
      'WEB_IDENTITY_TOKEN_FILE',
      'ENDPOINT_URL_KMS',
      'ENDPOINT_URL_ROUTE_53',
      'ENDPOINT_URL_STS',
      'CONTAINER_CREDENTIALS_FULL_URI',
      'CONTAINER_CREDENTIALS_RELATIVE_URI',
    ].map((name) => [`AWS_${name}`, undefined]),
  ),
});

export const awsSecretKey = 'the-secret-half-of-an-access-key';
export const awsSecret = (key = 'aws') => secret(key, { id: 'AKIAFROMASECRET', secret: awsSecretKey });
export const route53Solver = (more = {}) => ({
  dns01: {
    route53: {
      accessKeyIDSecretRef: { name: 'aws', key: 'id' },
      secretAccessKeySecretRef: { name: 'aws', key: 'secret' },
      ...more,
    },
  },
});

export async function startPlainMoto() {
  const port = await freePort();
  const endpoint = `http://127.0.0.1:${port}`;
  const moto = start(program('moto_server'), ['-H', '127.0.0.1', '-p', String(port)], {
    env: { ...process.env, AWS_EC2_METADATA_DISABLED: 'true' },
  });
  await until(() => request(`${endpoint}/moto-api/`), { timeout: 120_000, every: 200 });
  return { endpoint, stop: () => moto.stop('SIGKILL') };
}

export async function startMoto(bind) {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const moto = await startPlainMoto();
  const { endpoint } = moto;
  const client = new Route53Client({
    endpoint,
    region: 'us-east-1',
    credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
  });
  const createZone = async (Name, more) =>
    (await client.send(new CreateHostedZoneCommand({ Name, CallerReference: String(Math.random()), ...more })))
      .HostedZone.Id;
  const inVpc = {
    HostedZoneConfig: { PrivateZone: true, Comment: 'private' },
    VPC: { VPCId: 'vpc-1', VPCRegion: 'us-east-1' },
  };
  const privateZone = await createZone('example.test', inVpc);
  const zone = await createZone('example.test');

  /** Each TXT value, as "NAME VALUE". */
  const records = async (HostedZoneId = zone) => {
    const { ResourceRecordSets } = await client.send(
      new ListResourceRecordSetsCommand({ HostedZoneId, MaxItems: 300 }),
    );
    return ResourceRecordSets.filter(({ Type }) => Type === 'TXT').flatMap(({ Name, ResourceRecords }) =>
      ResourceRecords.map(({ Value }) => `${Name} ${Value}`),
    );
  };
  let [copied, copying] = [[], Promise.resolve()];
  const copy = () =>
    (copying = copying.then(async () => {
      const now = await records();
      const lacking = (these, those, command) =>
        these.filter((line) => !those.includes(line)).map((line) => command(...line.split(' ')));
      await bind.update([
        ...lacking(copied, now, (name, value) => `delete ${name} TXT ${value}`),
        ...lacking(now, copied, (name, value) => `add ${name} 1 TXT ${value}`),
      ]);
      copied = now;
    }));
  const front = await serve(async ({ method, path, headers, bytes }) => {
    const reply = await request(endpoint + path, { method, headers, body: bytes });
    if (method === 'POST' && path.includes('/rrset')) await copy();
    return reply;
  });

  return {
    front,
    privateZone,
    records,
    environment: awsEnvironment(front.url),
    changeCalls: () => front.sent(/^POST .*\/rrset/).length,
    async create(Name, Value) {
      const ResourceRecordSet = { Name, Type: 'TXT', TTL: 300, ResourceRecords: [{ Value }] };
      await client.send(
        new ChangeResourceRecordSetsCommand({
          HostedZoneId: zone,
          ChangeBatch: { Changes: [{ Action: 'CREATE', ResourceRecordSet }] },
        }),
      );
      await copy();
    },
    stop: () => (front.close(), moto.stop()),
  };
}
