/** Profiles, renewal information and IP identifiers, as a real server has them. HTTP-01 lets the clock skip days. */
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { day, hour, iso, minute } from '../../src/api/time.ts';
import { Responder } from '../../src/issuers/acme/http01/responder.ts';
import { live } from '../support/live.ts';
import { certificate } from '../support/manifests.ts';
import { startBind } from '../support/servers/bind.ts';
import { currentPebble, dnsSettings, payloadOf, problem } from '../support/servers/pebble.ts';
import { rfc2136Solver, startPebble, tsigSecret } from '../support/servers/pebble.ts';
import { certsOf, endOf, openssl, startOf, verify } from '../support/x509.ts';

const profiles = {
  classic: { validityPeriod: 90 * 86_400, promoteCommonName: true },
  shortlived: { validityPeriod: 6 * 86_400 },
};

let bind, pebble, front, placed;
beforeAll(async () => {
  bind = await startBind();
  pebble = await startPebble(bind, { file: await currentPebble(), profiles });
  ({ front } = pebble);
}, 900_000);
afterAll(() => Promise.all([pebble?.stop(), bind?.stop()]));

/** The orders that the server has taken, as it echoes them. */
const noteOrders = async (call, forward) => {
  const reply = await forward();
  if (call.path === '/order-plz' && reply.status === 201) placed.push(JSON.parse(reply.body));
  return reply;
};
beforeEach(() => {
  front.reset();
  [placed, front.hook] = [[], noteOrders];
});

async function start(spec, profile = 'shortlived') {
  const responder = await new Responder().listen({ host: '127.0.0.1', port: pebble.httpPort });
  const onIpv6 = Object.assign(new Responder(), { answers: responder.answers });
  await onIpv6.listen({ host: '::1', port: pebble.httpPort });
  onTestFinished(() => [responder, onIpv6].forEach((one) => one.close()));
  const site = certificate('site', { issuerRef: { name: 'acme' }, dnsNames: ['web.example.test'], ...spec });
  // The self-check would ask the machine's resolver for a name.
  const selfCheck = site.spec.dnsNames === undefined;
  const settings = { ...dnsSettings(bind), http01: { responder, selfCheck, port: pebble.httpPort } };
  return live([pebble.issuer([{ http01: {} }], { profile }), site], { settings });
}

const renewalTime = (world) => Date.parse(world.status('site').renewalTime);
const asked = (world, times = 1) =>
  world.until(() => front.sent(/GET .*renewalInfo/).length >= times).then(() => world.settle());
const judged = async (files, ...flags) => verify(files['tls.crt'], await pebble.root(), { flags });

function idOf(pem) {
  const keyId = /[0-9A-F:]{59}/.exec(openssl(['x509', '-noout', '-ext', 'authorityKeyIdentifier'], pem))[0];
  const serial = certsOf(pem)[0].serialNumber.replace(/^(?=[89A-F])/, '00');
  return [keyId.replaceAll(':', ''), serial].map((hex) => Buffer.from(hex, 'hex').toString('base64url')).join('.');
}

describe('a profile', () => {
  it('must be one that the CA has', async () => {
    const world = await start({}, 'short');
    expect(await world.says('acme', 'Ready', 'InvalidSpec', 'Issuer')).toContain('Use one of: classic, shortlived');
    expect(placed).toEqual([]);
  });

  it.each([
    {},
    { duration: '90d', renewBefore: '30d' },
    { commonName: 'web.example.test', usages: ['digital signature', 'key encipherment', 'server auth', 'client auth'] },
  ])('of six days is renewed after four, and not before, with %j', async (spec) => {
    const world = await start(spec);
    const first = await world.ready('site');
    expect(await judged(first, '-verify_hostname', 'web.example.test')).toBe('OK');
    const began = startOf(world.leaf('site'));
    expect(endOf(world.leaf('site')) - began).toBe(6 * day - 1000);
    await asked(world);
    const due = renewalTime(world);
    expect(due - began).toBeGreaterThan(4 * day - hour - minute);
    expect(due - began).toBeLessThanOrEqual(4 * day);
    expect(await world.restart()).toEqual([]);

    await world.skip(due - world.now - minute);
    expect([world.files('site'), await world.problems(), placed.length]).toEqual([first, [], 1]);
    await world.skip('1m');
    expect(await judged(await world.ready('site', 2))).toBe('OK');
    expect(placed.map(({ profile, replaces }) => [profile, replaces])).toEqual([
      ['shortlived', undefined],
      ['shortlived', idOf(first['tls.crt'])],
    ]);
  });

  it('may add a common name, and a wildcard is proved over DNS', async () => {
    const acme = pebble.issuer([rfc2136Solver(bind)], { profile: 'classic' });
    const site = certificate('site', { issuerRef: { name: 'acme' }, dnsNames: ['example.test', '*.example.test'] });
    const world = await live([tsigSecret(bind), acme, site], { settings: dnsSettings(bind) });
    expect(await judged(await world.ready('site'), '-verify_hostname', 'any.example.test')).toBe('OK');
    expect(world.leaf('site').subject).toMatch(/^CN=.*example.test$/);
    expect(await world.restart()).toEqual([]);
  });
});

describe('renewal information', () => {
  const window = (from, to) => ({
    suggestedWindow: { start: iso(from), end: iso(to) },
    explanationURL: 'https://ca.test/incident',
  });

  it("moves a six-day certificate's renewal to half its life, as Let's Encrypt asks", async () => {
    const world = await start({});
    const { 'tls.crt': first } = await world.ready('site');
    await asked(world);
    const half = startOf(world.leaf('site')) + 3 * day;
    await pebble.advise(first, window(half - hour, half + hour));
    await world.skip('361m');
    await world.until(() => Math.abs(renewalTime(world) - half) <= hour);
    await world.skip(renewalTime(world) - world.now - minute);
    expect(placed).toHaveLength(1);
    await world.skip('1m');
    await world.ready('site', 2);
    expect(placed[1].replaces).toBe(idOf(first));
  });

  it('renews at once when the CA asks, which it learns no sooner than Retry-After allows', async () => {
    const world = await start({}, 'classic');
    const { 'tls.crt': first } = await world.ready('site');
    await asked(world);
    await pebble.advise(first, window(world.now - 2 * hour, world.now - hour));
    await world.skip('358m');
    expect(front.sent(/GET .*renewalInfo/)).toHaveLength(1);
    await world.skip('3m');
    expect(await judged(await world.ready('site', 2))).toBe('OK');
    expect(placed[1].replaces).toBe(idOf(first));
    await world.until(() => pebble.log().includes('has been marked as replaced'));
    await world.until(() => world.eventsOf('site').some(({ message }) => message.includes('https://ca.test/incident')));
    await asked(world, 3);
    expect(renewalTime(world)).toBeGreaterThan(world.now + 58 * day);
    expect([placed.length, world.reasons('site').includes('IssuanceFailed')]).toEqual([2, false]);
  });

  it('does not stand in the way when every name changes', async () => {
    const world = await start({});
    await world.ready('site');
    await world.edit('site', { dnsNames: ['www.example.test'] });
    expect(await judged(await world.ready('site', 2), '-verify_hostname', 'www.example.test')).toBe('OK');
    expect(front.sent(/order-plz/).filter((call) => payloadOf(call).replaces)).toEqual([]);
  });

  it('does not stand in the way of a restored certificate that has been replaced before', async () => {
    const world = await start({});
    await world.ready('site');
    await world.gone('Secret', 'site.perennial-order');
    const restore = world.backUp();
    await world.request('site', 'renew');
    await world.ready('site', 2);
    await world.stop();
    restore();
    await world.start();
    await world.request('site', 'renew');
    await world.ready('site', 2);
    expect(placed.map(({ replaces }) => replaces)).toEqual([undefined, expect.any(String), undefined]);
    expect(world.reasons('site')).not.toContain('IssuanceFailed');
  });

  it('does not stand in the way when the CA calls an unknown certificate an error of its own', async () => {
    const world = await start({});
    await world.ready('site');
    // Pebble's own reply to a serial number that it has no order for.
    front.hook = (call, forward) =>
      call.path === '/order-plz' && payloadOf(call).replaces
        ? problem('serverInternal', 'no order for that certificate', 500)
        : forward();
    await world.request('site', 'renew');
    await world.ready('site', 2);
    expect(world.reasons('site')).not.toContain('IssuanceFailed');
  });
});

describe('an IP address', () => {
  const only = (ipAddresses, more) => ({ dnsNames: undefined, ipAddresses, ...more });

  it.each([
    [only(['127.0.0.1']), ['127.0.0.1']],
    [only(['0:0:0:0:0:0:0:1']), ['::1']],
    [only(['127.0.0.1', '::1'], { commonName: '127.0.0.1' }), ['127.0.0.1', '::1']],
    [only(undefined, { commonName: '::1' }), ['::1']],
    [{ ipAddresses: ['127.0.0.1', '::1'], commonName: 'www.example.test' }, ['127.0.0.1', '::1']],
  ])('is proved, issued and renewed for %j', async (spec, addresses) => {
    const world = await start(spec);
    const first = await world.ready('site');
    for (const address of addresses) expect(await judged(first, '-verify_ip', address)).toBe('OK');
    const ordered = payloadOf(front.sent(/order-plz/)[0]).identifiers.filter(({ type }) => type === 'ip');
    expect(ordered.map(({ value }) => value)).toEqual(addresses);
    expect(await world.restart()).toEqual([]);
    await world.request('site', 'renew');
    await world.ready('site', 2);
    expect(placed[1].replaces).toBe(idOf(first['tls.crt']));
  });

  it("leaves the common name of the request if the CA refuses it there, as Let's Encrypt does", async () => {
    const subjects = [];
    front.hook = (call) => {
      if (!call.path.startsWith('/finalize-order')) return undefined;
      const der = Buffer.from(payloadOf(call).csr, 'base64url');
      subjects.push(openssl(['req', '-inform', 'DER', '-noout', '-subject', '-nameopt', 'RFC2253'], der).trim());
      return subjects.at(-1).includes('CN=') ? problem('badCSR', 'an address cannot be the common name') : undefined;
    };
    const world = await start(only(['127.0.0.1'], { commonName: '127.0.0.1', subject: { organizations: ['Shop'] } }));
    expect(await judged(await world.ready('site'), '-verify_ip', '127.0.0.1')).toBe('OK');
    expect([...new Set(subjects)]).toEqual(['subject=CN=127.0.0.1,O=Shop', 'subject=O=Shop']);
    expect(world.reasons('site')).not.toContain('IssuanceFailed');
    expect(await world.restart()).toEqual([]);
  });
});
