/** What step-ca and Let's Encrypt do and Pebble does not. A proxy in front of Pebble plays their part. */
import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { iso, minute } from '../../src/api/time.ts';
import { live } from '../support/live.ts';
import { certificate, secret } from '../support/manifests.ts';
import { startBind } from '../support/servers/bind.ts';
import { dnsSettings, payloadOf, problem, rfc2136Solver, startPebble, tsigSecret } from '../support/servers/pebble.ts';
import { json } from '../support/servers/stub.ts';
import { openssl, verify } from '../support/x509.ts';

let bind, pebble, front;
beforeAll(async () => {
  bind = await startBind();
  // No refused nonces, so that requests can be counted.
  pebble = await startPebble(bind, { env: { PEBBLE_WFE_NONCEREJECT: '0' } });
  ({ front } = pebble);
});
afterAll(() => Promise.all([pebble?.stop(), bind?.stop()]));
beforeEach(() => front.reset());

const newName = () => `host-${randomBytes(4).toString('hex')}.example.test`;
const site = (name, key = 'site', issuer = 'acme') =>
  certificate(key, { issuerRef: { name: issuer }, dnsNames: [name] });
const start = (objects, dns01 = {}) =>
  live([tsigSecret(bind), pebble.issuer([rfc2136Solver(bind)]), ...objects], {
    settings: { dns01: { ...dnsSettings(bind).dns01, ...dns01 } },
  });
const asked = () => front.sent(/POST \/chalZ/).length;
const shows = (world, words, key = 'site') =>
  world.until(() => world.condition(key, 'Issuing').message?.includes(words) && world.condition(key, 'Issuing'));
const failures = (world) => world.logs.filter(({ level }) => level !== 'info').map(({ message }) => message);

describe('a challenge that has an error and is still open', () => {
  /** Until `ca.blind` is cleared, a validation leaves the challenge with that error and status. */
  function failing(status, { inReply = true } = {}) {
    const ca = { blind: true };
    const error = { type: 'urn:ietf:params:acme:error:dns', detail: `no such record for ${bind.secret}` };
    let failed = false;
    front.hook = async ({ path }, forward) => {
      if (path.startsWith('/chalZ')) {
        failed = ca.blind;
        return failed ? json({ status, error: inReply ? error : undefined }) : undefined;
      }
      if (!failed || !path.startsWith('/authZ')) return undefined;
      const reply = await forward();
      const found = JSON.parse(reply.body);
      const challenges = found.challenges.map((one) => (one.type === 'dns-01' ? { ...one, status, error } : one));
      return json({ ...found, challenges }, 200, reply.headers);
    };
    return ca;
  }

  it('is shown, and asked for again ever more slowly, also across a restart', async () => {
    const [ca, name] = [failing('pending'), newName()];
    const world = await start([site(name)]);
    expect(await shows(world, 'no such record')).toMatchObject({
      reason: 'OrderPending',
      message: expect.stringContaining(`The dns-01 validation of ${name} failed: dns: no such record`),
    });
    const times = [];
    const inner = front.hook;
    front.hook = (call, forward) => (call.path.startsWith('/chalZ') && times.push(world.now), inner(call, forward));
    while (times.length < 2) await world.skip('1s');
    await world.restart();
    await shows(world, 'no such record');
    while (times.length < 4) await world.skip('1s');
    const pauses = times.slice(1).map((time, at) => time - times[at]);
    expect(pauses.map((pause) => Math.floor(pause / 10_000))).toEqual([1, 2, 4]);

    ca.blind = false;
    await world.skip('1m');
    await world.ready('site');
    expect([front.sent(/order-plz/).length, failures(world)]).toEqual([1, []]);
    await world.expectConcealed(bind.secret);
  });

  it('is found when the reply to the request did not tell of it, and its record is put back', async () => {
    const [ca, name] = [failing('pending', { inReply: false }), newName()];
    const world = await start([site(name)]);
    await shows(world, 'to validate');
    await world.skip('15s');
    await shows(world, 'no such record');
    await bind.update([`delete _acme-challenge.${name} TXT`]);
    ca.blind = false;
    await world.skip('1m');
    await world.ready('site');
  });

  it('counts as a failure after five minutes, and still recovers with the same order', async () => {
    const ca = failing('pending');
    const world = await start([site(newName())]);
    await shows(world, 'no such record');
    // From here on BIND refuses our signatures, as a provider that is down would.
    await world.skip('6m');
    expect(await world.says('site', 'Issuing', 'IssuanceFailed')).toContain('no such record');
    ca.blind = false;
    await world.skip('1m');
    await world.ready('site');
    expect(front.sent(/order-plz/)).toHaveLength(1);
  });

  it('is left to a CA that retries by itself', async () => {
    failing('processing');
    const world = await start([site(newName())]);
    await shows(world, 'no such record');
    await world.skip('2m');
    expect([asked(), world.condition('site', 'Issuing').reason]).toEqual([1, 'OrderPending']);
  });

  it('ends the order if it is invalid, though the CA leaves that pending', async () => {
    const [ca, name] = [failing('invalid'), newName()];
    const world = await start([site(name)]);
    expect(await world.says('site', 'Issuing', 'IssuanceFailed')).toContain('no such record');
    await world.gone('Secret', 'site.perennial-order');
    front.hook = undefined;
    ca.blind = false;
    await world.skip('12s');
    await world.ready('site');
  });
});

describe('an order that the CA gives to several', () => {
  /** As Boulder: the same order until it is finalized, and a second finalization at the same time is refused. */
  function reusing() {
    const ca = { finalizations: 0, refused: 0, gate: undefined };
    let open;
    const finalized = new Set();
    front.hook = async (call, forward) => {
      if (call.path === '/order-plz') {
        const first = !open;
        const reply = await (open ??= forward());
        return first ? reply : { ...reply, headers: { location: reply.headers.location } };
      }
      if (call.path.startsWith('/chalZ')) await ca.gate;
      if (!call.path.startsWith('/finalize-order')) return undefined;
      await ca.beforeFinalizing?.();
      if (finalized.has(call.path)) return (ca.refused++, problem('orderNotReady', 'it is being processed', 403));
      finalized.add(call.path);
      ca.finalizations++;
      open = undefined;
      return undefined;
    };
    return ca;
  }

  async function expectIssued(world, keys) {
    for (const key of keys) {
      const files = await world.ready(key);
      expect(verify(files['tls.crt'], await pebble.root(), { flags: [] })).toBe('OK');
      expect(openssl(['x509', '-noout', '-pubkey'], files['tls.crt'])).toBe(
        openssl(['pkey', '-pubout'], files['tls.key']),
      );
    }
    expect(failures(world)).toEqual([]);
  }

  it('is worked on in turns, also through two issuers with one account', async () => {
    const [ca, name] = [reusing(), newName()];
    const world = await start([pebble.issuer([rfc2136Solver(bind)], {}, 'other')]);
    for (const key of ['acme', 'other'])
      await world.until(() => world.condition(key, 'Ready', 'Issuer').status === 'True');
    const keys = ['a', 'b', 'c', 'd', 'e'];
    await world.apply(keys.map((key, at) => site(name, key, at % 2 ? 'acme' : 'other')));
    await expectIssued(world, keys);
    expect([ca.finalizations, ca.refused]).toEqual([5, 0]);
    expect(front.sent(/order-plz/).length).toBeLessThan(2 * keys.length);
    await world.until(async () => (await bind.txt(`_acme-challenge.${name}`)).length === 0);
  });

  it.each([
    ['a restart', (world) => world.restart(), ['a', 'b', 'c']],
    ['the deletion of the first', (world) => world.delete('Certificate', 'a'), ['b', 'c']],
  ])('is worked on after %s', async (_, interrupt, left) => {
    const name = newName();
    reusing();
    const world = await start([site(name, 'a')], { settle: minute });
    await shows(world, 'to settle', 'a');
    await world.apply(site(name, 'b'), site(name, 'c'));
    for (const key of ['b', 'c']) await shows(world, 'Waiting for its turn', key);
    await interrupt(world);
    world.options.settings.dns01.settle = 0;
    await world.restart();
    await expectIssued(world, left);
  });

  it('is replaced without a failure when another cluster finalizes it at the same moment', async () => {
    const [ca, name] = [reusing(), newName()];
    const account = secret('account', { 'tls.key': openssl(['genpkey', '-algorithm', 'RSA']) });
    const here = await start([account]);
    const there = await start([account]);
    let [arrived, release] = [0, undefined];
    const both = new Promise((resolve) => (release = resolve));
    ca.beforeFinalizing = () => (++arrived === 2 && release(), both);
    await Promise.all([here, there].map((world) => world.apply(site(name))));
    for (const world of [here, there]) await expectIssued(world, ['site']);
    expect([ca.finalizations, ca.refused]).toEqual([2, 1]);
  });

  it('holds up nobody at a CA that gives each its own', async () => {
    const name = newName();
    const world = await start([site(name, 'a'), site(name, 'b')], { settle: minute });
    for (const key of ['a', 'b']) await shows(world, 'to settle', key);
    expect(front.sent(/order-plz/)).toHaveLength(2);
  });
});

describe('--dns01-settle', () => {
  it('counts from the check that passed, and a restart neither ends nor prolongs it', async () => {
    const world = await start([site(newName())], { settle: 3 * minute });
    const { message } = await shows(world, 'to settle');
    const until = Date.parse(/until (\S+)/.exec(message)[1]);
    expect(Math.abs(until - world.now - 3 * minute)).toBeLessThan(10_000);
    await world.skip('2m');
    await world.restart();
    await world.skip(until - world.now - 10_000);
    expect([asked(), world.condition('site', 'Issuing').message]).toEqual([0, expect.stringContaining(iso(until))]);
    await world.skip('11s');
    await world.ready('site');
    expect(failures(world)).toEqual([]);
  });

  it('is no failure when it is longer than an order may be stuck', async () => {
    const world = await start([site(newName())], { settle: 20 * minute });
    await shows(world, 'to settle');
    await world.skip('19m');
    expect([asked(), failures(world)]).toEqual([0, []]);
    await world.skip('1m');
    await world.ready('site');
    expect(world.reasons('site')).not.toContain('IssuanceFailed');
  });

  it('is not added to waitInsteadOfSelfCheck', async () => {
    const acme = pebble.issuer([{ ...rfc2136Solver(bind), waitInsteadOfSelfCheck: '1s' }]);
    const world = await start([acme, site(newName())], { settle: 20 * minute });
    await world.ready('site');
    expect(payloadOf(front.sent(/chalZ/)[0])).toEqual({});
  });
});
