/** The ACME client against Pebble, which validates against BIND. */
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { kinds } from '../../src/api/kinds.ts';
import { day, hour, iso, minute } from '../../src/api/time.ts';
import { csrOf, newKey, signingRequest } from '../cert-manager/support.ts';
import { live } from '../support/live.ts';
import { certificate, object, pki, secret, theirs } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { startBind } from '../support/servers/bind.ts';
import {
  dnsSettings,
  extendingDirectory,
  payloadOf,
  problem,
  rfc2136Solver,
  startPebble,
  tsigSecret,
} from '../support/servers/pebble.ts';
import { json, misbehaviours } from '../support/servers/stub.ts';
import { certsOf, endOf, openssl, opensslCA, pemBlocks, startOf, verify } from '../support/x509.ts';

let bind, pebble, front;
beforeAll(async () => {
  bind = await startBind();
  pebble = await startPebble(bind, { domainBlocklist: ['blocked.example.test'], env: { PEBBLE_ALTERNATE_ROOTS: '1' } });
  ({ front } = pebble);
});
afterAll(() => Promise.all([pebble?.stop(), bind?.stop()]));
// An operator is stopped only after the afterEach hooks of its test.
beforeEach(() => front.reset());

let count = 0;
const newName = () => `host-${++count}.example.test`;
const site = (name = newName(), spec = {}) =>
  certificate('site', { issuerRef: { name: 'acme' }, dnsNames: [name], ...spec });
const start = (objects, { issuer, settings, ca = pebble, ...options } = {}) =>
  live([tsigSecret(bind), ca.issuer([rfc2136Solver(bind)], issuer), ...objects], {
    settings: { ...dnsSettings(bind), ...settings },
    ...options,
  });
const orders = () => front.sent(/POST \/order-plz/);
/** Those that Pebble did not turn away for their nonce. */
const countPlaced = () => {
  const placed = [];
  front.hook = async (call, forward) => {
    const reply = await forward();
    if (call.path === '/order-plz' && reply.status === 201) placed.push(payloadOf(call));
    return reply;
  };
  return placed;
};

describe('an account', () => {
  it('is made once, and found again after a restart and by a recreated Issuer', async () => {
    const world = await start([], { issuer: { email: 'ops@example.test' } });
    const { uri } = world.get('Issuer', 'acme').status.acme;
    expect(uri).toContain(front.url);
    expect(openssl(['pkey', '-noout', '-text'], world.files('account')['tls.key'])).toContain('2048 bit');
    expect(await world.restart()).toEqual([]);
    await world.delete('Issuer', 'acme');
    await world.apply(pebble.issuer([], { email: 'new@example.test' }));
    expect(world.get('Issuer', 'acme').status.acme.uri).toBe(uri);
    expect(payloadOf(front.sent(/POST \/my-account/).at(-1))).toEqual({ contact: ['mailto:new@example.test'] });
  });

  it.each(['P-256', 'P-384'])(
    'can have a %s key that the user brings, under any key of the Secret',
    async (namedCurve) => {
      const key = generateKeyPairSync('ec', { namedCurve }).privateKey.export({ type: 'sec1', format: 'pem' });
      const issuer = { privateKeySecretRef: { name: 'mine', key: 'account.pem' }, disableAccountKeyGeneration: true };
      const world = await start([site()], { issuer });
      expect(await world.says('acme', 'Ready', 'CredentialMissing', 'Issuer')).toContain(
        'Secret default/mine does not exist',
      );
      await world.apply(secret('mine', { 'account.pem': key }));
      await world.ready('site');
      expect(world.files('mine')).toEqual({ 'account.pem': key });
    },
  );

  it('is bound to an external one, and a missing or wrong binding says so', async () => {
    const mac = randomBytes(32).toString('base64url');
    const strict = await startPebble(bind, {
      externalAccountBindingRequired: true,
      externalAccountMACKeys: { 'kid-1': mac },
    });
    onTestFinished(strict.stop);
    const wrong = randomBytes(32).toString('base64url');
    const world = await start([site(), secret('eab', { key: wrong })], { ca: strict });
    expect(await world.says('acme', 'Ready', 'CredentialMissing', 'Issuer')).toContain(
      'spec.acme.externalAccountBinding',
    );
    const externalAccountBinding = { keyID: 'kid-1', keySecretRef: { name: 'eab', key: 'key' } };
    await world.patch('Issuer', 'acme', { spec: { acme: { externalAccountBinding } } });
    expect(await world.says('acme', 'Ready', 'CredentialRefused', 'Issuer')).toContain(
      'Registering the account failed',
    );
    await world.overwrite('eab', { key: `${mac}\n` });
    await world.ready('site');
    await world.expectConcealed(mac, wrong, bind.secret);
  });

  it('is made again when the CA has forgotten it', async () => {
    const forgetful = await startPebble(bind);
    onTestFinished(forgetful.stop);
    const world = await start([site()], { ca: forgetful });
    await world.ready('site');
    await forgetful.restart();
    await world.request('site', 'renew');
    await world.says('site', 'Issuing', 'IssuanceFailed');
    await world.skip('11s');
    expect(
      verify((await world.ready('site', 2))['tls.crt'], await forgetful.root(), { at: world.now, flags: [] }),
    ).toBe('OK');
  });

  it('is not sought from a server that is not trusted', async () => {
    const world = await start([], { issuer: { caBundle: Buffer.from(opensslCA()['tls.crt']).toString('base64') } });
    expect(await world.says('acme', 'Ready', 'ServerUntrusted', 'Issuer')).toContain('spec.acme.caBundle');
    expect(front.requests).toEqual([]);
  });
});

describe('an order', () => {
  it('proves a wildcard and its apex on one TXT name, and keeps the values of others', async () => {
    const name = newName();
    const record = `_acme-challenge.${name}`;
    await bind.update([`add ${record} 1 TXT theirs`]);
    const seen = [];
    front.hook = async ({ path }) => void (path.startsWith('/chalZ') && seen.push(await bind.txt(record)));
    const world = await start([site(name, { dnsNames: [name, `*.${name}`] })]);
    const files = await world.ready('site');
    expect(seen[0]).toHaveLength(3);
    expect(await bind.txt(record)).toEqual(['theirs']);
    expect(world.leaf('site').subjectAltName.split(', ').sort()).toEqual([`DNS:*.${name}`, `DNS:${name}`]);
    expect(verify(files['tls.crt'], await pebble.root(), { flags: [] })).toBe('OK');
    expect(Object.keys(files).sort()).toEqual(['tls.crt', 'tls.key']);
    expect((await world.all('Secret')).map(({ metadata }) => metadata.name)).toEqual(['account', 'site', 'tsig']);
    expect(await world.restart()).toEqual([]);
  });

  it('follows a CNAME when told to, and says so when it is not', async () => {
    const name = newName();
    await bind.update([`add _acme-challenge.${name} 1 CNAME delegated.example.test`]);
    const world = await start([site(name)]);
    expect(await world.says('site', 'Issuing', 'OrderPending')).toContain('cnameStrategy: Follow');
    await world.apply(pebble.issuer([rfc2136Solver(bind, { cnameStrategy: 'Follow' })]));
    await world.ready('site');
    expect(await bind.txt('delegated.example.test')).toEqual([]);
  });

  it('makes the common name one of the names, and takes RSA keys', async () => {
    const [name, other] = [newName(), newName()];
    const world = await start([site(name, { commonName: other, privateKey: { algorithm: 'RSA' } })]);
    await world.ready('site');
    expect(world.leaf('site').subjectAltName).toContain(other);
    expect(world.leaf('site').publicKey.asymmetricKeyType).toBe('rsa');
    expect(await world.restart()).toEqual([]);
  });

  it('takes the preferred chain, or the default one if the CA has no such', async () => {
    const other = await pebble.root(1);
    const preferredChain = certsOf(other)[0].subject.replace('CN=', '');
    const world = await start([site()], { issuer: { preferredChain } });
    expect(verify((await world.ready('site'))['tls.crt'], other, { flags: [] })).toBe('OK');
    await world.patch('Issuer', 'acme', { spec: { acme: { preferredChain: 'No such root' } } });
    await world.request('site', 'renew');
    expect(verify((await world.ready('site', 2))['tls.crt'], await pebble.root(), { flags: [] })).toBe('OK');
  });

  it('asks for a profile and a duration, and refuses a profile that the CA lacks', async () => {
    front.hook = extendingDirectory({ meta: { profiles: { classic: '', shortlived: '' } } });
    const world = await start([site(undefined, { duration: '2h' })], {
      issuer: { profile: 'short', enableDurationFeature: true },
    });
    expect(await world.says('acme', 'Ready', 'InvalidSpec', 'Issuer')).toContain('Use one of: classic, shortlived');
    await world.patch('Issuer', 'acme', { spec: { acme: { profile: 'shortlived' } } });
    await world.ready('site');
    expect(payloadOf(orders()[0]).profile).toBe('shortlived');
    expect(Math.abs(endOf(world.leaf('site')) - world.now - 2 * hour)).toBeLessThan(minute);
  });

  it.each([
    [{ isCA: true }, 'spec.isCA'],
    [{ uris: ['spiffe://shop/api'] }, 'spec.uris'],
    [{ commonName: 'Our shop' }, 'spec.commonName'],
    [{ ipAddresses: ['192.0.2.1'] }, 'Add an http01 solver'],
  ])('is not placed for %j', async (spec, words) => {
    const world = await start([site(undefined, spec)]);
    expect(await world.says('site', 'Issuing', 'RequestRefused')).toContain(words);
    expect(orders()).toEqual([]);
  });

  it("shows the CA's words for a name that it refuses", async () => {
    const world = await start([site('blocked.example.test')]);
    expect(await world.says('site', 'Issuing', 'IssuanceFailed')).toMatch(
      /Ordering blocked.example.test failed: .*rejectedIdentifier: .*policy/,
    );
  });

  it('shows why a validation failed, cleans up, keeps the good certificate, and backs off ever longer', async () => {
    const [good, name] = [newName(), newName()];
    const world = await start([site(good, { duration: '90d' })]);
    const files = await world.ready('site');
    front.hook = async ({ path }) =>
      void (path.startsWith('/chalZ') && (await bind.update([`delete _acme-challenge.${name} TXT`])));
    await world.edit('site', { dnsNames: [name, newName()] });
    expect(await world.says('site', 'Issuing', 'IssuanceFailed')).toMatch(
      new RegExp(`The dns-01 validation of ${name} failed: unauthorized: .*TXT`),
    );
    await world.gone('Secret', 'site.perennial-order');
    expect(await bind.txt(`_acme-challenge.host-${count}.example.test`)).toEqual([]);
    expect(world.files('site')).toEqual(files);
    const pause = () =>
      Date.parse(world.status('site').nextAttemptTime) - Date.parse(world.status('site').lastFailureTime);
    expect(pause()).toBeGreaterThanOrEqual(10_000);
    await world.skip('12s');
    await world.until(() => world.status('site').failedIssuanceAttempts === 2 && pause() >= 40_000);
    await world.gone('Secret', 'site.perennial-order');
    const placed = orders().length;
    for (let crash = 0; crash < 3; crash++) expect(await world.restart()).toEqual([]);
    expect(orders()).toHaveLength(placed);
  });

  it('honours Retry-After across restarts, a lost status and a request to renew, and shows it', async () => {
    front.hook = ({ path }) =>
      path === '/order-plz'
        ? problem('rateLimited', 'too many certificates for this set', 429, { 'retry-after': '7200' })
        : undefined;
    const world = await start([site()]);
    expect(await world.says('site', 'Issuing', 'RateLimited')).toContain('too many certificates for this set');
    const { nextAttemptTime } = world.status('site');
    expect(Math.abs(Date.parse(nextAttemptTime) - world.now - 2 * hour)).toBeLessThan(minute);
    front.hook = undefined;
    expect(await world.restart()).toEqual([]);
    await world.patch('Certificate', 'site', { status: null }, 'status');
    await world.request('site', 'renew');
    await world.skip('118m');
    expect(world.status('site').nextAttemptTime).toBe(nextAttemptTime);
    expect(orders()).toHaveLength(1);
    // BIND would refuse a signature from two hours ahead, so this goes only as far as the order.
    await world.skip('3m');
    await world.until(() => orders().length > 1);
  });

  it('honours a limit on new accounts across restarts', async () => {
    const until = new Date(Date.now() + hour).toUTCString();
    front.hook = ({ path }) =>
      path === '/sign-me-up' ? problem('rateLimited', 'too many accounts', 429, { 'retry-after': until }) : undefined;
    const world = await start([]);
    expect(await world.says('acme', 'Ready', 'RateLimited', 'Issuer')).toContain('too many accounts');
    expect(world.get('Issuer', 'acme').status.nextAttemptTime).toBe(iso(Date.parse(until)));
    front.requests = [];
    expect(await world.restart()).toEqual([]);
    expect(front.requests).toEqual([]);
  });

  it.each(['/order-plz', '/authZ', '/chalZ', '/my-order', '/finalize-order', '/certZ'])(
    'is carried on when the operator stops before it hears the reply to %s',
    async (step) => {
      const name = newName();
      const world = await start([]);
      let [placed, cut] = [0, false];
      front.hook = async ({ path }, forward) => {
        const reply = await forward();
        if (reply.status === 201 && path === '/order-plz') placed++;
        if (cut || !path.startsWith(step) || reply.status >= 300) return reply;
        cut = true;
        return misbehaviours.hangs();
      };
      await world.store.create(kinds.Certificate, site(name));
      await world.until(() => cut);
      await world.restart();
      await world.ready('site');
      expect(placed).toBe(step === '/order-plz' ? 2 : 1);
      expect(await bind.txt(`_acme-challenge.${name}`)).toEqual([]);
    },
  );

  it.each([
    ['the Certificate is deleted', (world) => world.delete('Certificate', 'site')],
    ['the Certificate is paused', (world) => world.annotate('site', { 'perennial.dev/paused': 'true' })],
    ['the names change', (world) => world.edit('site', { dnsNames: [newName()] })],
    ['the Issuer is deleted', (world) => world.delete('Issuer', 'acme')],
    [
      'its Secret and then the Certificate are deleted',
      async (world) => {
        await Promise.all([world.delete('Secret', 'site.perennial-order'), world.delete('Certificate', 'site')]);
      },
    ],
    [
      'the Certificate is deleted while no operator runs',
      async (world) => {
        await world.stop();
        await world.delete('Certificate', 'site');
        await world.start();
      },
    ],
  ])('leaves no record when %s in the middle', async (_, interrupt) => {
    const name = newName();
    const world = await start([pebble.issuer([{ ...rfc2136Solver(bind), waitInsteadOfSelfCheck: '1h' }]), site(name)]);
    await world.says('site', 'Issuing', 'OrderPending');
    expect(await bind.txt(`_acme-challenge.${name}`)).toHaveLength(1);
    await interrupt(world);
    await world.until(async () => (await bind.txt(`_acme-challenge.${name}`)).length === 0);
    if (!world.get('Certificate', 'site')) await world.gone('Secret', 'site.perennial-order');
  });

  it('keeps trying to clean up, across a restart, without holding back the certificate', async () => {
    const name = newName();
    const world = await start([]);
    const wrong = { data: { secret: Buffer.from(randomBytes(32).toString('base64')).toString('base64') } };
    front.hook = async ({ path }) =>
      void (
        path.startsWith('/certZ') &&
        (await world.store.patch(kinds.Secret, { namespace: 'default', name: 'tsig' }, wrong))
      );
    await world.apply(site(name));
    await world.ready('site');
    await world.until(() =>
      world
        .eventsOf('site')
        .some(({ reason, message }) => reason === 'CleanUpFailed' && message.includes(`_acme-challenge.${name}`)),
    );
    expect(Object.keys(world.files('site.perennial-order'))).toEqual(['order.json']);
    await world.stop();
    await world.overwrite('tsig', { secret: bind.secret });
    await world.start();
    await world.gone('Secret', 'site.perennial-order');
    expect(await bind.txt(`_acme-challenge.${name}`)).toEqual([]);
  });

  it('is kept apart from that of a Certificate with a like name, in either group', async () => {
    // TSIG allows clocks to be five minutes apart.
    const acme = pebble.issuer([{ ...rfc2136Solver(bind), waitInsteadOfSelfCheck: '4m' }]);
    const issuerRef = { name: 'acme', group: 'perennial.dev' };
    const leaf = (name, secretName) =>
      certificate(name, { issuerRef, secretName, dnsNames: [newName()], privateKey: { algorithm: 'ECDSA' } });
    const leaves = [leaf('site', 'a'), theirs(leaf('site', 'b')), leaf('site.cert-manager.io', 'c')];
    const placed = countPlaced();
    const world = await start([acme, ...leaves], { certManager: {} });
    const books = async () => (await world.all('Secret')).filter(({ metadata }) => metadata.name.endsWith('-order'));
    const waits = ({ status }) => status?.conditions.some(({ message }) => message.includes('to spread'));
    const all = async () => [...(await world.all('Certificate')), ...(await world.all('TheirCertificate'))];
    await world.until(async () => (await all()).every(waits));
    expect(await books()).toHaveLength(3);

    await world.restart();
    await world.skip('4m');
    await world.until(() => leaves.every(({ spec }) => world.get('Secret', spec.secretName)));
    for (const { spec } of leaves) expect(world.leaf(spec.secretName).subjectAltName).toBe(`DNS:${spec.dnsNames[0]}`);
    expect(placed).toHaveLength(3);
    await world.until(async () => (await books()).length === 0);
  });

  it('is not believed once someone has changed it', async () => {
    const name = newName();
    const world = await start([pebble.issuer([{ ...rfc2136Solver(bind), waitInsteadOfSelfCheck: '1h' }]), site(name)]);
    await world.says('site', 'Issuing', 'OrderPending');
    await world.stop();
    const stored = world.files('site.perennial-order')['order.json'];
    await world.overwrite('site.perennial-order', {
      'order.json': stored.replace(`_acme-challenge.${name}`, 'victim.example.test'),
    });
    await world.start();
    expect(await world.says('site', 'Issuing', 'IssuanceFailed')).toContain('damaged');
    expect(await bind.txt('victim.example.test')).toEqual([]);
  });

  it('is shared by two Certificates for one name', async () => {
    const eager = await startPebble(bind, { env: { PEBBLE_AUTHZREUSE: '100' } });
    onTestFinished(eager.stop);
    const name = newName();
    const twins = ['one', 'two'].map((key) => certificate(key, { issuerRef: { name: 'acme' }, dnsNames: [name] }));
    const world = await start(twins, { ca: eager });
    await Promise.all([world.ready('one'), world.ready('two')]);
    await world.request('one', 'renew');
    await world.ready('one', 2);
    expect(await bind.txt(`_acme-challenge.${name}`)).toEqual([]);
  });
});

describe('the Secret', () => {
  it('is adopted from another client, keeps a ca.crt of its own, and gets a lost chain back', async () => {
    const name = newName();
    const files = { ...(await (await start([site(name)])).ready('site')), 'ca.crt': opensslCA()['tls.crt'] };
    const placed = countPlaced();
    const world = await start([secret('site', files), site(name)]);
    expect(await world.ready('site')).toEqual(files);
    expect(placed).toEqual([]);
    await world.overwrite('site', { 'tls.crt': pemBlocks(files['tls.crt'])[0] });
    expect((await world.ready('site', 2))['ca.crt']).toBe(files['ca.crt']);
    expect(world.certs('site')).toHaveLength(2);
  });

  it('is reissued for another issuer or another server, and loses the roots of the old', async () => {
    const world = await start([...pki(), site(undefined, { issuerRef: { name: 'ca' } })]);
    await world.edit('site', { issuerRef: { name: 'acme' } });
    expect(Object.keys(await world.ready('site', 2)).sort()).toEqual(['tls.crt', 'tls.key']);
    const production = await startPebble(bind);
    onTestFinished(production.stop);
    await world.apply(production.issuer([rfc2136Solver(bind)]));
    expect(verify((await world.ready('site', 3))['tls.crt'], await production.root(), { flags: [] })).toBe('OK');
  });
});

describe('renewal information', () => {
  const advising = (reply, other) =>
    extendingDirectory({ renewalInfo: `${front.url}/ari` }, (call, forward) =>
      call.path.startsWith('/ari/') ? reply(call) : other?.(call, forward),
    );
  const window = (from, to, headers = { 'retry-after': '120' }) =>
    json({ suggestedWindow: { start: iso(from), end: iso(to) }, explanationURL: 'https://ca.test/why' }, 200, headers);
  const idOf = (pem) => {
    const keyId = /[0-9A-F:]{59}/
      .exec(openssl(['x509', '-noout', '-ext', 'authorityKeyIdentifier'], pem))[0]
      .replaceAll(':', '');
    const serial = certsOf(pem)[0].serialNumber.replace(/^(?=[89A-F])/, '00');
    return [keyId, serial].map((hex) => Buffer.from(hex, 'hex').toString('base64url')).join('.');
  };
  const renewalTime = (world) => Date.parse(world.status('site').renewalTime);

  it('brings a renewal forward, survives a restart, and names the certificate that is replaced', async () => {
    const now = Date.now();
    let advice = window(now + 10 * day, now + 11 * day);
    front.hook = advising(() => advice);
    const world = await start([site()]);
    const first = (await world.ready('site'))['tls.crt'];
    await world.until(() => renewalTime(world) <= now + 11 * day);
    expect(renewalTime(world)).toBeGreaterThanOrEqual(now + 10 * day - 1000);
    expect(front.sent(/GET \/ari/).map(({ path }) => path)).toEqual([`/ari/${idOf(first)}`]);
    expect(await world.restart()).toEqual([]);

    // It now wants every certificate replaced at once, which must not become a loop.
    advice = window(now - day, now - hour);
    await world.skip('121s');
    await world.ready('site', 2);
    expect(payloadOf(orders().at(-1)).replaces).toBe(idOf(first));
    expect(world.eventsOf('site').at(-1).message + world.eventsOf('site').at(-2).message).toContain(
      'https://ca.test/why',
    );
    await world.until(() => renewalTime(world) < now + 10 * day);
    expect(renewalTime(world)).toBeGreaterThan(startOf(world.leaf('site')) + 8 * day);
    expect(world.status('site').revision).toBe(2);
  });

  it.each([
    ['a window past expiry', () => window(Date.now() + 200 * day, Date.now() + 201 * day)],
    ['a window that ends before it starts', () => window(Date.now() - hour, Date.now() - day)],
    ['garbage', misbehaviours.garbage],
    ['an error', () => ({ status: 503 })],
  ])('changes nothing with %s', async (_, reply) => {
    front.hook = advising(reply);
    const world = await start([site()]);
    await world.ready('site');
    await world.until(() => front.sent(/GET \/ari/).length > 0);
    await world.settle();
    expect(Math.abs(renewalTime(world) - world.now - 60 * day)).toBeLessThan(2 * hour);
    expect(world.condition('acme', 'Ready', 'Issuer').status).toBe('True');
  });

  it('orders again without `replaces` when that is refused', async () => {
    const refusing = (call) =>
      call.path === '/order-plz' && payloadOf(call).replaces
        ? problem('alreadyReplaced', 'it has been', 409)
        : undefined;
    front.hook = advising(() => ({ status: 404 }), refusing);
    const world = await start([site()]);
    await world.ready('site');
    front.requests = [];
    await world.request('site', 'renew');
    await world.ready('site', 2);
    expect([payloadOf(orders()[0]).replaces, payloadOf(orders().at(-1)).replaces]).toEqual([
      expect.any(String),
      undefined,
    ]);
    expect(world.reasons('site')).not.toContain('IssuanceFailed');
  });

  it('is not sought with renewalInformationSource None', async () => {
    front.hook = advising(() => window(0, day));
    const world = await start([site()], { issuer: { renewalInformationSource: 'None' } });
    await world.ready('site');
    await world.settle();
    expect(front.sent(/\/ari/)).toEqual([]);
  });
});

describe('a server that is of no use', () => {
  const words = {
    hangs: /did not answer within/,
    garbage: /is not what that kind of server sends/,
    flood: /limit of 4 MiB/,
  };

  it.each(Object.keys(words).flatMap((way) => ['/dir', '/order-plz', '/certZ'].map((step) => [way, step])))(
    'gives a clear status and loses nothing when it %s at %s',
    async (way, step) => {
      const world = await start([site()], { settings: { timeout: 3000 } });
      const files = await world.ready('site');
      front.hook = ({ path }) => (path.startsWith(step) ? misbehaviours[way]() : undefined);
      if (step === '/dir') await world.restart();
      await world.request('site', 'renew');
      expect(await world.says('site', 'Issuing', step === '/dir' ? 'IssuerNotReady' : 'IssuanceFailed')).toMatch(
        words[way],
      );
      expect(world.condition('site').status).toBe('True');
      expect(world.files('site')).toEqual(files);
      front.hook = undefined;
      await world.ready('site', 2);
      await world.expectConcealed('UNPARSED-REPLY');
    },
  );

  it("is refused when it returns another key's certificate", async () => {
    front.hook = ({ path }) => (path.startsWith('/certZ') ? { body: opensslCA()['tls.crt'] } : undefined);
    const world = await start([site()]);
    expect(await world.says('site', 'Issuing', 'IssuanceFailed')).toContain("another key's certificate");
    expect(world.get('Secret', 'site')).toBeUndefined();
  });

  it('holds up no other issuer, however many of its orders hang', async () => {
    const world = await start(pki(), { settings: { timeout: 100_000 } });
    front.hook = ({ path }) => (path === '/order-plz' ? misbehaviours.hangs() : undefined);
    for (let index = 0; index < 60; index++)
      await world.store.create(
        kinds.Certificate,
        certificate(`stuck-${index}`, { issuerRef: { name: 'acme' }, dnsNames: [newName()] }),
      );
    await world.until(() => orders().length >= 32);
    await world.store.create(kinds.Certificate, certificate('local'));
    await world.ready('local');
    expect(orders()).toHaveLength(32);
  });
});

describe("cert-manager's requests", () => {
  const theirIssuer = () => theirs(pebble.issuer([rfc2136Solver(bind)]));
  const serve = (objects, options) =>
    live([tsigSecret(bind), theirIssuer(), ...objects], {
      settings: dnsSettings(bind),
      certManager: {},
      access: { allows: async () => true, self: async () => ({}) },
      ...options,
    });
  const isTidy = async (world) => !(await world.all('Secret')).some(({ metadata }) => metadata.name.endsWith('-order'));
  const requestFor = (name) => csrOf(newKey(), '/', [`subjectAltName=DNS:${name}`]);

  it('are ordered for, with one order across a restart, and leave nothing behind', async () => {
    const [placed, names] = [countPlaced(), [newName(), newName()]];
    const spec = { signerName: 'issuers.cert-manager.io/default.acme', request: btoa(requestFor(names[1])) };
    const world = await serve([
      signingRequest('asks', requestFor(names[0]), { issuerRef: { name: 'acme' } }),
      object('CertificateSigningRequest', 'csr', { spec }),
    ]);
    await world.patch(
      'CertificateSigningRequest',
      'csr',
      { status: { conditions: [{ type: 'Approved', status: 'True' }] } },
      'status',
    );
    await until(() => placed.length === 2 && front.sent(/POST \/chalZ/).length >= 2);
    await world.restart();
    const answers = () =>
      [world.get('TheirCertificateRequest', 'asks'), world.get('CertificateSigningRequest', 'csr')].map(
        ({ status }) => status.certificate,
      );
    await until(async () => answers().every(Boolean) && isTidy(world));
    expect(answers().map((text) => certsOf(atob(text))[0].subjectAltName)).toEqual(names.map((name) => `DNS:${name}`));
    expect(placed).toHaveLength(2);
  });

  it('fail for good when the CA refuses a name', async () => {
    const world = await serve([
      signingRequest('asks', requestFor('blocked.example.test'), { issuerRef: { name: 'acme' } }),
    ]);
    expect(await world.says('asks', 'Ready', 'Failed', 'TheirCertificateRequest')).toContain('blocked.example.test');
    await until(() => isTidy(world));
  });

  it('keep a Certificate from ordering until it is approved', async () => {
    const world = await serve([theirs(site(newName(), { privateKey: { algorithm: 'ECDSA' } }))], {
      requestApproval: true,
      approveRequests: false,
    });
    await world.says('site', 'Issuing', 'ApprovalPending', 'TheirCertificate');
    expect(orders()).toEqual([]);
    await world.patch(
      'TheirCertificateRequest',
      'site-1',
      { status: { conditions: [{ type: 'Approved', status: 'True' }] } },
      'status',
    );
    await world.says('site-1', 'Ready', 'Issued', 'TheirCertificateRequest');
    expect(world.condition('site', 'Ready', 'TheirCertificate').status).toBe('True');
  });
});
