import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { folders } from '../support/folder.ts';
import { certificate, condition, decodeFiles, kinds, pki, toYaml } from '../support/manifests.ts';
import { freePort } from '../support/ports.ts';
import { perennial, run, scratch, start, until } from '../support/processes.ts';
import { program } from '../support/programs.ts';
import { nginxFiles, startNginx, startPostgres } from '../support/servers/tls-servers.ts';

const quick = { interval: '1s', grace: '3s' };
const stopped = async (starting) => {
  const server = await starting;
  onTestFinished(() => server.stop());
  return server;
};
const served = async (folder, name) => (await folder.status(name))?.conditions.find(({ type }) => type === 'Served');
const becomes = (folder, name, status) =>
  until(async () => [await served(folder, name)].find((found) => found?.status === status), { every: 200 });

describe('on a folder', () => {
  it.each([
    ['nginx', {}, (path) => startNginx(nginxFiles(path))],
    ['PostgreSQL', { starttls: 'postgres' }, startPostgres],
  ])('notices that %s was not reloaded, and that it then was', async (_, more, startServer) => {
    const folder = folders([...pki(), certificate('api')]);
    await folder.once();
    const server = await stopped(startServer(folder.path('api')));
    folder.write([...pki(), certificate('api', { probes: [{ address: server.address, ...quick, ...more }] })]);
    const port = await freePort();
    await stopped(folder.start('--metrics-address', `127.0.0.1:${port}`));
    await becomes(folder, 'api', 'True');
    const { serialNumber } = await folder.status('api');
    const inspect = () =>
      folder.command('inspect', server.address, ...(more.starttls ? ['--starttls', 'postgres'] : []));
    expect(await inspect()).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/The chain verifies[^]*default\/api, revision 1, which is the current/),
    });
    expect((await folder.command('status', '--strict')).code).toBe(0);

    await folder.command('renew', 'api');
    expect((await becomes(folder, 'api', 'False')).message).toContain(
      `${server.address} sends the serial number ${serialNumber}`,
    );
    const [strict, lenient, explained] = await Promise.all(
      [['status', '--strict'], ['status'], ['explain', 'api']].map((words) => folder.command(...words)),
    );
    expect([strict.code, lenient.code, explained.code]).toEqual([1, 0, 1]);
    expect(lenient.stdout).toMatch(/^api: NotServed\n[^]*2 Certificates, 1 at risk/);
    expect(await inspect()).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('revision 1. The current one is revision 2'),
    });
    const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    expect(metrics).toContain('perennial_certificate_served{namespace="default",name="api"} 0');
    expect(metrics).toContain('perennial_certificate_ready{namespace="default",name="api"} 1');

    server.reload();
    await becomes(folder, 'api', 'True');
    await server.stop();
    expect((await becomes(folder, 'api', 'False')).message).toContain('refuses connections');
  });

  it('copes with client certificates, virtual hosts, two types of key, and servers that hang', async () => {
    const specs = {
      first: {},
      wild: { dnsNames: ['*.wild.test'] },
      rsa: { privateKey: { algorithm: 'RSA' } },
      twelve: {},
      thirteen: {},
    };
    const write = (probes) =>
      folder.write([
        ...pki(),
        ...Object.entries(specs).map(([name, spec]) => certificate(name, { ...spec, probes: probes[name] })),
      ]);
    const folder = folders();
    write({});
    await folder.once();
    const files = (name) => nginxFiles(folder.path(name));
    const nginx = await stopped(
      startNginx(
        files('first'),
        `server_name *.wild.test; ${files('wild')}`,
        `server_name rsa.test; ${files('first')} ${files('rsa')}`,
      ),
    );
    const demanding = async (name, version) => {
      const address = `127.0.0.1:${await freePort()}`;
      const identity = ['-cert', folder.path(name, 'tls.crt'), '-key', folder.path(name, 'tls.key')];
      const server = await stopped(
        start(program('openssl'), ['s_server', '-www', '-accept', address, ...identity, '-Verify', '1', version]),
      );
      await until(() => server.output.includes('ACCEPT'));
      return [{ address }];
    };
    const silent = createServer((socket) => socket.on('error', () => undefined).resume());
    await once(silent.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => silent.close());
    const probes = { wild: [{ address: `localhost:${nginx.port}` }], rsa: [{ address: nginx.address }] };
    Object.assign(probes, {
      twelve: await demanding('twelve', '-tls1_2'),
      thirteen: await demanding('thirteen', '-tls1_3'),
    });
    const wrong = [{ address: `127.0.0.1:${silent.address().port}` }, { address: nginx.address, starttls: 'postgres' }];
    write({ ...probes, first: wrong.map((probe) => ({ ...probe, grace: '0s' })) });

    expect((await folder.once()).code).toBe(0);
    for (const name of Object.keys(probes)) expect([name, (await served(folder, name)).status]).toEqual([name, 'True']);
    expect((await served(folder, 'first')).message).toMatch(
      /does not answer in time.*does not offer TLS as PostgreSQL/,
    );
    expect(
      (await perennial('inspect', probes.twelve[0].address, '--ca', folder.path('root', 'ca.crt'))).stdout,
    ).toContain('The chain verifies');
    expect(await folder.command('inspect', nginx.address, '--server-name', 'other.test')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('not for the name other.test'),
    });
    expect((await run(program('curl'), ['-k', `https://${probes.twelve[0].address}`])).code).not.toBe(0);
  });

  it('probes after --on-change with --once, and carries the grace over from run to run', async () => {
    const folder = folders([...pki(), certificate('api')]);
    await folder.once();
    const nginx = await stopped(startNginx(nginxFiles(folder.path('api'))));
    folder.write([...pki(), certificate('api', { probes: [{ address: nginx.address, grace: '6s' }] })]);
    await folder.command('renew', 'api');
    await folder.once('--on-change', `kill -HUP ${nginx.pid}`);
    expect((await served(folder, 'api')).status).toBe('True');
    await folder.command('renew', 'api');
    await folder.once();
    await until(async () => (await folder.once(), (await served(folder, 'api')).status === 'False'));
  });
});

describe('on a cluster', () => {
  let cluster;
  beforeAll(async () => (cluster = await startCluster()));
  afterAll(() => cluster?.stop());
  const apply = async (...objects) =>
    expect(await cluster.kubectl(['apply', '-f', '-'], toYaml(objects))).toMatchObject({ code: 0 });
  const state = async (name) =>
    condition(await cluster.store.get(kinds.Certificate, { namespace: 'default', name }), 'Served');

  it("looks Services up with the chart's rights, reaches addresses only with the flag, and then rests", async () => {
    let operator = await stopped(cluster.startOperator());
    await apply(...pki(), certificate('api'));
    const files = decodeFiles(
      await until(() => cluster.store.get(kinds.Secret, { namespace: 'default', name: 'api' })),
    );
    const path = scratch();
    for (const [name, text] of Object.entries(files)) writeFileSync(`${path}/${name}`, text);
    const nginx = await stopped(startNginx(nginxFiles(path)));
    await apply(
      { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' }, spec: { ports: [{ port: 443 }] } },
      certificate('api', { probes: [{ address: nginx.address, interval: '1s' }] }),
      certificate('web', { probes: [{ service: { name: 'web', port: 443 }, grace: '0s' }] }),
    );
    await until(async () => (await state('api'))?.message.includes('--probe-addresses'));
    await until(async () => (await state('web'))?.message.includes('Service web has no ready endpoint'));
    const both = certificate('both', { probes: [{ address: nginx.address, service: { name: 'web', port: 443 } }] });
    expect((await cluster.kubectl(['apply', '-f', '-'], toYaml([both]))).stderr).toContain(
      'exactly one of address, service',
    );

    await operator.stop();
    operator = await stopped(cluster.startOperator('--probe-addresses'));
    await until(async () => (await state('api'))?.status === 'True');
    expect((await perennial('inspect', nginx.address, '--kubeconfig', cluster.kubeconfig)).stdout).toContain(
      'default/api, revision 1',
    );
    await operator.stop();
  });

  it('says first that the operator is dead, and shows the warnings of objects that have no status of ours', async () => {
    const namespace = await cluster.namespace();
    const status = (...flags) => perennial('status', '--kubeconfig', cluster.kubeconfig, '-n', namespace, ...flags);
    const explain = (name) => perennial('explain', name, '--kubeconfig', cluster.kubeconfig, '-n', namespace);
    const operator = await stopped(cluster.startOperator('--leader-elect'));
    const ingress = (annotations) => ({
      ...{ apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', metadata: { name: 'site', namespace, annotations } },
      spec: { rules: [{ host: 'site.test' }], tls: [{ hosts: ['site.test'], secretName: 'site-tls' }] },
    });
    const labels = { app: 'db' };
    const pod = {
      containers: [{ name: 'db', image: 'none' }],
      volumes: [{ name: 'tls', secret: { secretName: 'site-tls' } }],
    };
    const metadata = { name: 'db', namespace, annotations: { 'perennial.dev/restart-on-renewal': 'true' } };
    const spec = {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: pod },
      updateStrategy: { type: 'OnDelete' },
    };
    await apply(...pki({}, namespace), ingress({ 'perennial.dev/issuer': 'ca', 'perennial.dev/duration': 'long' }));
    await until(async () => /Ingress site: InvalidSpec/.test((await status()).stdout));
    expect([(await status('--strict')).code, (await explain('ingress/site')).stdout]).toEqual([
      1,
      expect.stringContaining('is not a duration'),
    ]);
    await apply(ingress({ 'perennial.dev/issuer': 'ca' }), {
      apiVersion: 'apps/v1',
      kind: 'StatefulSet',
      metadata,
      spec,
    });
    await until(async () => (await status('--strict')).code === 0);
    expect((await explain('ingress/site')).stdout).toMatch(
      /^Ingress .*\n└ Certificate .*site-tls is Ready.\n +└ Issuer .*\n +└ Secret /,
    );

    const rotation = await perennial('rotate', 'root', '--kubeconfig', cluster.kubeconfig, '-n', namespace);
    expect(rotation.stdout).toContain(
      `waits for these workloads to roll out with the new root:\n  StatefulSet ${namespace}/db`,
    );
    await until(async () =>
      /StatefulSet db: RestartNeeded\n.*Pods must be deleted[^]*root: Staged\n.*StatefulSet/.test(
        (await status()).stdout,
      ),
    );
    expect((await explain('statefulset/db')).code).toBe(1);
    await operator.stop();
    expect(await status()).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Operator: NoOperator\n.*may be old/),
    });
  });
});
