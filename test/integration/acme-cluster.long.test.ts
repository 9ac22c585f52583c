/** What only a real API server and the built command show of ACME: long links, and the endpoint of a challenge. */
import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest';
import { kinds } from '../../src/api/kinds.ts';
import { Routes } from '../../src/issuers/acme/http01/routes.ts';
import { rendered } from '../support/chart.ts';
import { startCluster } from '../support/cluster.ts';
import { certificate, condition, toYaml } from '../support/manifests.ts';
import { onTerminal, perennial, until } from '../support/processes.ts';
import { startBind } from '../support/servers/bind.ts';
import { dnsFlags, problem, rfc2136Solver, startPebble, tsigSecret } from '../support/servers/pebble.ts';

let cluster, bind, pebble;
beforeAll(async () => {
  [cluster, bind] = await Promise.all([startCluster(), startBind()]);
  pebble = await startPebble(bind);
});
afterAll(() => Promise.all([cluster?.stop(), pebble?.stop(), bind?.stop()]));

const apply = async (...objects) =>
  expect(await cluster.kubectl(['apply', '-f', '-'], toYaml(objects))).toMatchObject({ code: 0 });
const listed = async (namespace, what) =>
  JSON.parse((await cluster.kubectl(['get', what, '-n', namespace, '-o', 'json'])).stdout).items;

it.each([
  ['one name', 1, {}],
  ['the 15 longest names', 15, {}],
  ['a pause that has an end', 15, { 'retry-after': '3600' }],
])("shows Let's Encrypt's link for %s whole, with nothing stuck to it", async (_, count, headers) => {
  const names = Array.from({ length: count }, () => [1, 2, 3, 4].map(() => randomBytes(30).toString('hex')).join('.'));
  const token = [{ alg: 'HS256' }, { identifiers: names.join() }].map((part) => Buffer.from(JSON.stringify(part)));
  const jwt = [...token, randomBytes(32)].map((part) => part.toString('base64url')).join('.');
  const link = `https://portal.ca.test/sfe/v1/unpause?jwt=${jwt}`;
  pebble.front.hook = ({ path }) =>
    path === '/order-plz'
      ? problem('rateLimited', `Orders are paused for ${names.join(', ')}. Go to: ${link}`, 429, headers)
      : undefined;
  const namespace = await cluster.namespace();
  const operator = cluster.startOperator(...dnsFlags(bind), '--namespace', namespace);
  onTestFinished(() => operator.stop());
  await apply(
    tsigSecret(bind, `${namespace}/tsig`),
    pebble.issuer([rfc2136Solver(bind)], {}, `${namespace}/acme`),
    certificate(`${namespace}/site`, { issuerRef: { name: 'acme' }, dnsNames: ['web.example.test'] }),
  );
  const paused = ({ message }) => message?.includes('Orders are paused');
  const { message: status } = await until(async () =>
    [condition(await cluster.store.get(kinds.Certificate, { namespace, name: 'site' }), 'Issuing')].find(paused),
  );
  const { message: event } = await until(async () => (await listed(namespace, 'events')).find(paused));
  const where = ['--kubeconfig', cluster.kubeconfig, '-n', namespace];
  const shown = { status, event, log: operator.output };
  for (const args of [['status'], ['explain', 'site']]) {
    shown[args[0] + ', piped'] = (await perennial(...args, ...where)).stdout;
    const terminal = onTerminal([...args, ...where], { NO_COLOR: '1' });
    await terminal.exited;
    shown[args[0] + ', on a terminal'] = terminal.output;
  }
  expect(Object.keys(shown).filter((place) => !shown[place].split(/\s+/).includes(link))).toEqual([]);
});

// Nothing is sent to these addresses: only the objects are made.
it("names the leader's Pod and node in the endpoint, from what the chart tells the Pod", async () => {
  const deployment = (await rendered({ http01: true })).find(({ kind }) => kind === 'Deployment');
  onTestFinished(() => vi.unstubAllEnvs());
  const runAs = (name, ip) => {
    const pod = {
      'metadata.name': name,
      'metadata.namespace': 'perennial',
      'spec.nodeName': 'node-7',
      'status.podIP': ip,
    };
    for (const { name: variable, valueFrom } of deployment.spec.template.spec.containers[0].env)
      vi.stubEnv(variable, pod[valueFrom?.fieldRef?.fieldPath]);
  };
  const namespace = await cluster.namespace();
  await apply(certificate(`${namespace}/site`));
  const site = await cluster.store.get(kinds.Certificate, { namespace, name: 'site' });
  const solver = { http01: { ingress: { ingressClassName: 'alb' } } };
  const endpointFor = async (host) => {
    const routes = new Routes(cluster.store, { address: { host, port: 8089 } });
    await routes.open({ order: 'one', token: 'token', name: 'web.example.test', certificate: site, solver });
    return (await listed(namespace, 'endpointslices')).flatMap(({ endpoints }) => endpoints);
  };
  const plain = (host) => ({ addresses: [host], conditions: { ready: true } });

  // The second Pod has the address of the first.
  for (const name of ['perennial-a', 'perennial-b']) {
    runAs(name, '192.0.2.1');
    expect(await endpointFor('192.0.2.1')).toEqual([
      { ...plain('192.0.2.1'), nodeName: 'node-7', targetRef: { kind: 'Pod', namespace: 'perennial', name } },
    ]);
  }
  expect(await endpointFor('192.0.2.9')).toEqual([plain('192.0.2.9')]);
});
