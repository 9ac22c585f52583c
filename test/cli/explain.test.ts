import { rmSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { folders } from '../support/folder.ts';
import {
  caIssuer,
  certificate,
  clusterIssuer,
  condition,
  intermediate,
  issuer,
  kinds,
  pki,
  root,
  secret,
  toYaml,
} from '../support/manifests.ts';
import { freePort } from '../support/ports.ts';
import { command, perennial, run, scratch, start, until } from '../support/processes.ts';
import { program } from '../support/programs.ts';
import { startBind } from '../support/servers/bind.ts';
import { dnsFlags, rfc2136Solver, startPebble, tsigSecret } from '../support/servers/pebble.ts';
import { opensslCA } from '../support/x509.ts';

const api = certificate('api');
const down = `http://127.0.0.1:${await freePort()}`;

it.each([
  [
    'a slip in the name of the issuer',
    [...pki(), certificate('api', { issuerRef: { name: 'ac' } })],
    /Cause: +Issuer default\/ac does not exist\.\nCure: +Did you mean "ca"/,
  ],
  [
    'a ClusterIssuer that is named as an Issuer',
    [clusterIssuer('ca', { selfSigned: {} }), api],
    /Cure: .*kind: ClusterIssuer/,
  ],
  [
    'a fault three CAs up',
    [
      ...pki({ ipAddresses: ['x'] }),
      intermediate('mid'),
      caIssuer('below', 'mid'),
      certificate('api', { issuerRef: { name: 'below' } }),
    ],
    /default\/below[^]*Secret default\/mid[^]*default\/ca [^]*Certificate default\/root is not Ready[^]*Cause: +spec.ipAddresses\[0\] "x" is not an IP address\.\nCure: +Write it as/,
  ],
  [
    "another CA's key",
    [secret('root', { ...opensslCA(), 'tls.key': opensslCA()['tls.key'] }), caIssuer(), api],
    /Secret default\/root holds its CA[^]*Cause: .*is not the key of .*\nCure: +Store the matching pair/,
  ],
  [
    'a server that is down',
    [issuer('ca', { cfssl: { url: down } }), api],
    /Cause: .*Cannot reach .*\nCure: +Start the server.*\nNext: +It is tried again at 2/,
  ],
  [
    'a Secret of another type',
    [...pki(), secret('api', {}, { type: 'example.test/other' }), api],
    /Secret default\/api cannot be written[^]*Cause: .*has the type example/,
  ],
  [
    'a policy',
    [issuer('ca', { selfSigned: {}, policy: { commonNames: ['*'] } }), api],
    /Cause: .*does not allow the name "api.test"\.\nCure: +Remove that/,
  ],
  [
    'a cycle',
    [caIssuer(), root('root', { issuerRef: { name: 'ca' } }), api],
    /IssuerCycle[^]*Cause: .*would overwrite its own signer/,
  ],
])('names %s', async (_, objects, expected) => {
  const folder = folders(objects);
  await folder.once();
  expect(await folder.command('explain', 'api')).toMatchObject({ code: 1, stdout: expect.stringMatching(expected) });
});

it('follows an order to the DNS record that cannot be seen', async () => {
  const bind = await startBind();
  const pebble = await startPebble(bind);
  await bind.update(['add _acme-challenge.api.example.test 1 CNAME elsewhere.example.test']);
  const folder = folders([
    tsigSecret(bind),
    pebble.issuer([rfc2136Solver(bind)]),
    certificate('api', { issuerRef: { name: 'acme' }, dnsNames: ['api.example.test'] }),
  ]);
  const operator = folder.start(...dnsFlags(bind));
  onTestFinished(() => Promise.all([operator, pebble, bind].map((child) => child.stop())));
  const { stdout } = await until(async () =>
    [await folder.command('explain', 'api')].find((said) => said.stdout.includes('CNAME')),
  );
  expect(stdout).toMatch(
    /Its order, placed at[^]*The DNS record _acme-challenge.api.example.test has to prove[^]*Cause: .*it is a CNAME of elsewhere.*\nCure: .*cnameStrategy: Follow/,
  );
  expect(stdout).not.toContain('Operator:');
});

it('says when all is well, and notices that no operator runs on a folder', async () => {
  const folder = folders([...pki(), api]);
  await folder.once();
  expect(await folder.command('explain', 'api')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/is Ready[^]*It is renewed at .*in 60d[^]*None is running/),
  });
  rmSync(folder.path('api'), { recursive: true });
  expect(await folder.command('explain', 'api')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('No operator seems to be serving it: its Secret is gone'),
  });
});

describe('on a cluster', () => {
  let cluster;
  beforeAll(async () => (cluster = await startCluster()));
  afterAll(() => cluster?.stop());

  it("notices that no operator runs, crosses namespaces, and takes kubectl's flags as its plugin", async () => {
    const leaf = certificate('shop/api', { issuerRef: { name: 'shared', kind: 'ClusterIssuer' } });
    await cluster.namespace('shop');
    await cluster.kubectl(
      ['apply', '-f', '-'],
      toYaml([clusterIssuer('shared', { ca: { secretName: 'root' } }), root('perennial/root'), leaf]),
    );
    const bin = scratch();
    await run('ln', ['-s', command, `${bin}/kubectl-perennial`]);
    const env = { ...process.env, KUBECONFIG: cluster.kubeconfig, PATH: `${bin}:${process.env.PATH}` };
    const plugin = (...args) => run(program('kubectl'), ['perennial', ...args], { env });
    expect((await plugin('-n', 'shop', 'explain', 'api')).stdout).toContain('No operator seems to be serving it');

    const watcher = start(process.execPath, [command, 'status', '-A', '--watch'], { env });
    const operator = cluster.startOperator('--leader-elect');
    onTestFinished(() => Promise.all([operator.stop(), watcher.stop()]));
    await until(async () =>
      /Certificate perennial\/root[^]*Cause: +Issuer perennial\/self does not exist/.test(
        (await plugin('explain', 'api', '-n=shop')).stdout,
      ),
    );
    await cluster.kubectl(['apply', '-f', '-'], toYaml(pki({}, 'perennial')));
    await until(() => /^perennial\/root .* Ready\n└─ shop\/api .* Ready$/m.test(watcher.output));
    expect(condition(await cluster.store.get(kinds.Certificate, leaf.metadata), 'Ready').status).toBe('True');
    await operator.stop();
    expect((await plugin('explain', 'shop/api')).stdout).toContain('Nobody holds the Lease');
    expect((await plugin('inspect', 'api', '-n', 'shop', '--user', 'test')).stdout).toContain('The chain verifies');
    expect((await plugin('status', '--as', 'nobody')).stderr).toContain('User "nobody" cannot list');
    expect((await perennial('status', '--kubeconfig', cluster.kubeconfig, '--cluster', 'other')).stderr).toContain(
      'has no cluster "other"',
    );
  });
});
