/** The responder and the self-check. The name is an address on loopback, so nothing has to resolve it. */
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { Responder } from '../../src/issuers/acme/http01/responder.ts';
import { live } from '../support/live.ts';
import { certificate } from '../support/manifests.ts';
import { freePort } from '../support/ports.ts';
import { startBind } from '../support/servers/bind.ts';
import { startPebble } from '../support/servers/pebble.ts';
import { misbehaviours, proxy, request } from '../support/servers/stub.ts';

let bind, pebble;
beforeAll(async () => (pebble = await startPebble((bind = await startBind()))));
afterAll(() => Promise.all([pebble?.stop(), bind?.stop()]));

async function start(http01, ca = pebble) {
  const responder = await new Responder().listen({ host: '127.0.0.1', port: pebble.httpPort });
  onTestFinished(() => responder.close());
  const site = certificate('site', { issuerRef: { name: 'acme' }, dnsNames: undefined, ipAddresses: ['127.0.0.1'] });
  const settings = { http01: { responder, selfCheck: true, ...http01 } };
  return { responder, world: await live([ca.issuer([{ http01: {} }]), site], { settings }) };
}

it('says what the self-check tried and how to switch it off, and counts a long wait as a failure', async () => {
  const port = await freePort();
  const { world } = await start({ port });
  const tried = new RegExp(
    `tried http://127.0.0.1:${port}/.well-known/acme-challenge/.*ECONNREFUSED.*--http01-self-check=false`,
  );
  expect(await world.says('site', 'Issuing', 'OrderPending')).toMatch(tried);
  await world.skip('6m');
  expect(await world.says('site', 'Issuing', 'IssuanceFailed')).toMatch(tried);
  expect(pebble.front.sent(/chalZ/)).toEqual([]);

  world.options.settings.http01.selfCheck = false;
  await world.restart();
  await world.ready('site');
});

it('asks the CA once the self-check sees the answer, quotes nothing else, and then forgets the token', async () => {
  const edge = await proxy(`http://127.0.0.1:${pebble.httpPort}`);
  edge.hook = misbehaviours.garbage;
  const { world } = await start({ port: Number(new URL(edge.url).port) });
  expect(await world.says('site', 'Issuing', 'OrderPending')).toContain('Something else answered');
  edge.hook = () => ({ status: 302, headers: { location: `${edge.url}/elsewhere` } });
  await world.until(() => world.condition('site', 'Issuing').message.includes('that a CA does not follow'));
  edge.hook = undefined;
  await world.ready('site');
  expect((await request(edge.url + edge.requests[0].path)).status).toBe(404);
  await world.expectConcealed('UNPARSED-REPLY');
});

it('answers again after a restart while the CA is validating', async () => {
  const ca = await startPebble(bind, { env: { PEBBLE_WFE_NONCEREJECT: '0' }, httpPort: pebble.httpPort });
  onTestFinished(ca.stop);
  let release;
  ca.front.hook = ({ path }, forward) =>
    path.startsWith('/chalZ') ? ((release = forward), { body: '{}' }) : undefined;
  const { world, responder } = await start({ port: pebble.httpPort }, ca);
  await world.until(() => release && world.condition('site', 'Issuing').message.includes('to validate'));
  await world.stop();
  responder.answers.clear();
  await world.start();
  await release();
  await world.ready('site');
});

it("passes a load balancer's health check", async () => {
  const responder = await new Responder().listen({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => responder.close());
  const statusOf = async (path) => (await request(`http://127.0.0.1:${responder.address.port}${path}`)).status;
  expect(await Promise.all(['/', '/healthz', '/other'].map(statusOf))).toEqual([200, 200, 404]);
});
