/** Each DNS provider on its own: RFC 2136 against BIND, and the two APIs against stand-ins. */
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import packet from 'dns-packet';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { Resolver } from '../../src/issuers/acme/dns/resolver.ts';
import { Dns01Solver, providers } from '../../src/issuers/acme/dns/solver.ts';
import { exchange } from '../../src/issuers/acme/dns/transport.ts';
import { defaultSettings } from '../../src/issuers/settings.ts';
import { startBind, tsigAlgorithms } from '../support/servers/bind.ts';
import { awsError, cloudflareStub, route53Stub } from '../support/servers/dns-apis.ts';
import { awsEnvironment } from '../support/servers/moto.ts';
import { json, misbehaviours } from '../support/servers/stub.ts';

let bind;
beforeAll(async () => (bind = await startBind()));
afterAll(() => bind?.stop());
afterEach(() => vi.unstubAllEnvs());

/** A reference to a Secret stands for its own name as the credential. */
function hostWith(more) {
  const host = {
    ...defaultSettings,
    issuer: { namespace: 'default', name: 'acme' },
    skipped: 0,
    signal: new AbortController().signal,
    credential: async (_, { name }) => name,
    conceal: (text) => text,
    ...more,
  };
  host.now = () => Date.now() + host.skipped;
  host.resolver = new Resolver(host, { nameservers: [bind.address], port: bind.port });
  return host;
}
const open = async (name, config, host = hostWith()) => (await providers[name]()).open(config, host);
const txt = (label, value = 'ours', zone = 'example.test') => ({ name: `_acme-challenge.${label}.${zone}`, value });

describe('rfc2136', () => {
  const config = (more) => ({
    nameserver: bind.address,
    tsigKeyName: 'key-sha256',
    tsigAlgorithm: 'HMACSHA256',
    tsigSecretSecretRef: { name: bind.secret },
    ...more,
  });

  it.each(tsigAlgorithms.flatMap((hash) => ['UDP', 'TCP'].map((protocol) => [hash, protocol])))(
    'adds and removes one value with HMAC-%s over %s, twice if asked',
    async (hash, protocol) => {
      const tsigAlgorithm = hash === 'md5' ? undefined : `hmac${hash}`;
      const provider = await open('rfc2136', config({ tsigKeyName: `Key-${hash}.`, tsigAlgorithm, protocol }));
      const value = txt(`${hash}.${protocol.toLowerCase()}`, 'ours', 'other.test');
      await bind.update([`add ${value.name} 1 TXT theirs`], 'other.test');
      for (const step of ['add', 'add']) await provider[step](value);
      expect(await bind.txt(value.name)).toEqual(['ours', 'theirs']);
      for (const step of ['remove', 'remove']) await provider[step](value);
      expect(await bind.txt(value.name)).toEqual(['theirs']);
    },
  );

  it.each([
    [{ tsigSecretSecretRef: { name: 'd3Jvbmc=' } }, /BADSIG: the TSIG secret is wrong/],
    [{ tsigKeyName: 'nobody' }, /BADKEY/],
    [{ tsigKeyName: undefined, tsigSecretSecretRef: undefined }, /REFUSED .*an unsigned update/],
    [{ tsigSecretSecretRef: { name: 'not base64!' } }, /is not base64/],
  ])('says what is wrong with %j', async (more, words) => {
    await expect((await open('rfc2136', config(more))).add(txt('refused'))).rejects.toThrow(words);
  });

  it('says when the clocks disagree, and when the zone is not there', async () => {
    await expect((await open('rfc2136', config(), hostWith({ skipped: 3_600_000 }))).add(txt('late'))).rejects.toThrow(
      /BADTIME/,
    );
    await expect((await open('rfc2136', config())).add(txt('a', 'b', 'elsewhere.test'))).rejects.toThrow(
      /REFUSED for _acme-challenge.a.elsewhere.test/,
    );
  });
});

describe('the check of propagation', () => {
  it('reads an answer that is too long for UDP', async () => {
    const { name } = txt('long');
    await bind.update(Array.from({ length: 30 }, (_, index) => `add ${name} 1 TXT ${String(index).padStart(43, 'v')}`));
    expect(await hostWith().resolver.lacks({ name, value: '29'.padStart(43, 'v') })).toBeUndefined();
  });

  it('asks the authoritative servers, or with -only every one that was named', async () => {
    const lagging = await startBind();
    const value = txt('spread');
    await bind.update([`add ${value.name} 1 TXT ours`]);
    const lacks = (settings) => new Resolver(hostWith(), settings).lacks(value);
    expect(await lacks({ nameservers: [bind.address], port: lagging.port })).toBe(
      `${lagging.address} does not have it yet.`,
    );
    expect(await lacks({ nameservers: [lagging.address], port: bind.port })).toBeUndefined();
    expect(await lacks({ nameservers: [bind.address], nameserversOnly: true, port: lagging.port })).toBeUndefined();
    expect(await lacks({ nameservers: [bind.address, lagging.address], nameserversOnly: true })).toContain(
      lagging.address,
    );
    await lagging.stop();
  });

  it('follows CNAMEs across zones, and notices a loop', async () => {
    await bind.update([
      'add one.example.test 1 CNAME two.other.test',
      'add loop.example.test 1 CNAME loop.example.test',
    ]);
    await bind.update(['add two.other.test 1 CNAME Three.example.test'], 'other.test');
    expect(await hostWith().resolver.follow('one.example.test')).toBe('three.example.test');
    await expect(hostWith().resolver.follow('loop.example.test')).rejects.toThrow(/loop/);
  });

  it("sees the value at a solver's own name server, which knows only TXT and one SOA", async () => {
    const socket = createSocket('udp4');
    await once(socket.bind(0, '127.0.0.1'), 'listening');
    onTestFinished(() => socket.close());
    socket.on('message', (message, { port }) => {
      const { id, questions } = packet.decode(message);
      const [{ name, type }] = questions;
      const soa = { name: 'ns.invalid', type, data: { mname: 'ns.invalid', rname: 'ns.invalid' } };
      const answer = { SOA: soa, TXT: { name, type, data: 'proof' } }[type];
      const serverFailure = 2;
      const reply = answer ? { answers: [answer] } : { flags: serverFailure };
      socket.send(packet.encode({ type: 'response', id, questions, ...reply }), port, '127.0.0.1');
    });
    const dns01 = { nameservers: [`127.0.0.1:${socket.address().port}`], nameserversOnly: true };
    const host = { ...hostWith(), dns01, api: {} };
    expect(await new Resolver(host, dns01).zoneOf('_acme-challenge.shop.test')).toBe('ns.invalid');
    const solver = { dns01: { webhook: { groupName: 'acme.test', solverName: 'own' } } };
    const challenge = { name: 'shop.test', record: '_acme-challenge.shop.test', digest: 'proof', solver };
    expect(await new Dns01Solver(host).check(challenge)).toBeUndefined();
  });

  it('gives up on a server that is silent or sends garbage', async () => {
    const socket = createSocket('udp4');
    await once(socket.bind(0, '127.0.0.1'), 'listening');
    const ask = () => exchange(hostWith({ timeout: 300 }), `127.0.0.1:${socket.address().port}`, Buffer.from('query'));
    await expect(ask()).rejects.toThrow(/does not answer/);
    socket.on('message', (message, { port }) => socket.send(message.subarray(0, 2), port, '127.0.0.1'));
    await expect(ask()).rejects.toThrow(/is not DNS/);
    socket.close();
  });
});

describe('route53', () => {
  const keys = { accessKeyID: 'AKIAGIVEN', secretAccessKeySecretRef: { name: 'secret' } };
  async function setUp({
    zones = [{ id: 'Z1', name: 'example.test', sets: [] }],
    config = keys,
    host = hostWith(),
  } = {}) {
    const stub = await route53Stub(zones);
    for (const [name, value] of Object.entries(awsEnvironment(stub.url))) vi.stubEnv(name, value);
    const valuesAt = ({ name }, zone = zones[0]) =>
      zone.sets.filter((set) => set.name === name).flatMap(({ values }) => values);
    return {
      stub,
      host,
      zone: zones[0],
      valuesAt,
      provider: await open('route53', config, host),
      changes: () => stub.sent(/^POST/),
    };
  }

  it('takes the public zone with the longest match, from zones that come in pages', async () => {
    const zone = (id, name, more) => ({ id, name, sets: [], ...more });
    const zones = [
      zone('ZPRIVATE', 'shop.example.test', { private: true }),
      zone('ZDEEP', 'api.shop.example.test', { private: true }),
      zone('ZPUBLIC', 'shop.example.test'),
      zone('ZPARENT', 'example.test'),
      zone('ZSUFFIX', 'i.shop.example.test'),
      ...Array.from({ length: 230 }, (_, index) => zone(`Z${index}`, `a${index}.example.test`)),
    ];
    const { provider, stub } = await setUp({ zones });
    await provider.add(txt('api.shop'));
    expect(zones.filter(({ sets }) => sets.length > 0).map(({ id }) => id)).toEqual(['ZPUBLIC']);
    expect(stub.sent(/hostedzonesbyname/)).toHaveLength(3);
    await expect(provider.add(txt('a', 'b', 'other.test'))).rejects.toThrow(
      /no public zone for _acme-challenge.a.other.test/,
    );
  });

  it('lists no zones when it is given one, and signs for any region', async () => {
    const { provider, stub } = await setUp({
      config: { ...keys, hostedZoneID: '/hostedzone/Z1', region: 'ap-southeast-9' },
    });
    await provider.add(txt('a'));
    expect(stub.sent(/hostedzonesbyname/)).toEqual([]);
    expect(stub.requests[0].headers.authorization).toMatch(/Credential=AKIAGIVEN\/\d+\/ap-southeast-9\/route53\//);
  });

  it('puts the changes of a hundred orders in one call, in a zone of many pages', async () => {
    const { provider, stub, zone, changes, valuesAt } = await setUp();
    zone.sets = Array.from({ length: 700 }, (_, index) => ({ ...txt(`n${index}`), values: ['"theirs"'] }));
    const values = Array.from({ length: 50 }, (_, index) => [
      txt(`n${index * 14}`, 'wildcard'),
      txt(`n${index * 14}`, 'apex'),
    ]).flat();
    await Promise.all(values.map((value) => provider.add(value)));
    expect(values.map((value) => valuesAt(value).join())).toEqual(Array(100).fill('"theirs","wildcard","apex"'));
    expect([changes().length, stub.sent(/GET .*rrset/).length]).toEqual([1, 3]);
    await Promise.all(values.map((value) => provider.remove(value)));
    expect(new Set(zone.sets.map((set) => `${set.values} ${set.ttl ?? 300}`))).toEqual(new Set(['"theirs" 300']));
    await provider.remove(values[0]);
    expect(changes()).toHaveLength(2);
  });

  it('loses nothing that someone else writes between its read and its change', async () => {
    const { provider, stub, zone, valuesAt } = await setUp();
    stub.hook = ({ method }) => {
      if (method === 'POST' && zone.sets.length === 0) zone.sets = [{ ...txt('a'), values: ['"theirs"'] }];
    };
    await provider.add(txt('a'));
    expect(valuesAt(txt('a'))).toEqual(['"theirs"', '"ours"']);
  });

  it('says why when a batch is refused again', async () => {
    const { provider, stub, changes } = await setUp();
    stub.hook = ({ method }) =>
      method === 'POST' ? awsError('InvalidChangeBatch', 'a CNAME has that name') : undefined;
    await expect(provider.add(txt('a'))).rejects.toThrow('AWS answered InvalidChangeBatch: a CNAME has that name');
    expect(changes().map(({ body }) => /<Action>(\w+)/.exec(body)[1])).toEqual(['CREATE', 'UPSERT']);
  });

  it("stands beside cert-manager's sets, which have one value each", async () => {
    const { provider, zone, valuesAt } = await setUp();
    zone.sets = [{ ...txt('a'), values: ['"theirs"'], identifier: '"theirs"' }];
    await provider.add(txt('a'));
    expect(valuesAt(txt('a'))).toEqual(['"theirs"', '"ours"']);
    await provider.remove(txt('a'));
    expect(valuesAt(txt('a'))).toEqual(['"theirs"']);
  });

  it('does not let one name that is denied fail its batch', async () => {
    const { provider, stub } = await setUp();
    stub.hook = ({ body }) => (body.includes('.denied.') ? awsError('AccessDenied', 'not authorized', 403) : undefined);
    const results = await Promise.allSettled(['a', 'denied', 'b'].map((label) => provider.add(txt(label))));
    expect(results.map(({ reason }) => reason?.message)).toEqual([
      undefined,
      'AWS answered AccessDenied: not authorized.',
      undefined,
    ]);
  });

  it('waits for a pending change', async () => {
    const { provider, stub, host } = await setUp();
    await Promise.all([provider.add(txt('a', 'one')), provider.add(txt('b', 'two'))]);
    expect(await Promise.all([provider.spread(txt('a', 'one')), provider.spread(txt('b', 'two'))])).toEqual([
      false,
      false,
    ]);
    expect(stub.sent(/\/change\//)).toHaveLength(1);
    stub.inSync = true;
    host.skipped = 3000;
    expect(await provider.spread(txt('a', 'one'))).toBe(true);
  });

  it.each(['Throttling', 'PriorRequestNotComplete'])(
    'backs off ever longer on %s, for every order at once',
    async (code) => {
      const { provider, stub, host, changes } = await setUp();
      stub.hook = ({ method }) => (method === 'POST' ? awsError(code, 'Rate exceeded') : undefined);
      const pause = () => provider.add(txt('a')).catch(({ outlook }) => outlook.retryAt - host.now());
      const pauses = [];
      for (let round = 0; round < 3; round++) {
        pauses.push(await pause());
        host.skipped += round < 2 ? pauses.at(-1) : 0;
      }
      expect(pauses[2]).toBeGreaterThan(2 * pauses[0]);
      const sent = stub.requests.length;
      await expect(provider.add(txt('b'))).rejects.toMatchObject({ reason: 'OrderPending' });
      expect([stub.requests.length, changes().length]).toEqual([sent, 3]);
    },
  );

  it("uses the operator's own credentials for a ClusterIssuer, and for an Issuer only if allowed", async () => {
    const attempt = async (host) => {
      const { provider, stub } = await setUp({ config: {}, host: hostWith(host) });
      vi.stubEnv('AWS_ACCESS_KEY_ID', 'AKIAAMBIENT');
      vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'ambient');
      return provider.add(txt('a')).then(
        () => stub.requests[0].headers.authorization,
        ({ message }) => `${stub.requests.length} ${message}`,
      );
    };
    expect(await attempt({})).toMatch(/^0 .*--issuer-ambient-credentials/);
    expect(await attempt({ ambientCredentials: { Issuer: true } })).toContain('AKIAAMBIENT');
    expect(await attempt({ issuer: { name: 'acme' } })).toContain('AKIAAMBIENT');
    expect(await attempt({ issuer: { name: 'acme' }, ambientCredentials: {} })).toMatch(
      /^0 .*--cluster-issuer-ambient-credentials/,
    );
  });

  it('assumes a role with the token of a service account, and no key', async () => {
    const host = hostWith({ serviceAccountToken: async (name, audiences) => `${name}-for-${audiences}` });
    const config = {
      role: 'arn:aws:iam::123456789012:role/dns',
      auth: { kubernetes: { serviceAccountRef: { name: 'dns' } } },
    };
    const { provider, stub } = await setUp({ config, host });
    const keys = '<AccessKeyId>ASIAWEB</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>';
    const action = 'AssumeRoleWithWebIdentity';
    const body = `<${action}Response><${action}Result><Credentials>${keys}</Credentials></${action}Result></${action}Response>`;
    stub.hook = ({ path }) => (path === '/' ? { body } : undefined);
    await provider.add(txt('a'));
    expect(stub.requests[0].body).toContain('WebIdentityToken=dns-for-sts.amazonaws.com');
    expect(stub.requests.map(({ headers }) => headers.authorization?.includes('ASIAWEB'))).toEqual([
      undefined,
      true,
      true,
      true,
    ]);
  });

  it("does not assume a role with the operator's credentials for an Issuer", async () => {
    const { provider, stub } = await setUp({ config: { role: 'arn:aws:iam::123456789012:role/dns' } });
    await expect(provider.add(txt('a'))).rejects.toThrow(/--issuer-ambient-credentials/);
    expect(stub.requests).toEqual([]);
  });

  it.each(Object.keys(misbehaviours))('fails clearly when the server %s', async (way) => {
    const { provider, stub } = await setUp({ host: hostWith({ timeout: 1500 }) });
    stub.hook = misbehaviours[way];
    const { message } = await provider.add(txt('a')).catch((error) => error);
    expect(message).toMatch(/did not answer|cannot be read|lists no zones|limit of 4 MiB/);
    expect(message).not.toContain('UNPARSED');
  });
});

describe('cloudflare', () => {
  async function setUp(config = { apiTokenSecretRef: { name: 'token' } }) {
    const zones = [
      { id: 'moved', name: 'shop.example.test', status: 'pending', records: [] },
      { id: 'shop', name: 'shop.example.test', status: 'active', records: [] },
      { id: 'parent', name: 'example.test', status: 'active', records: [] },
    ];
    const stub = await cloudflareStub(zones, { token: 'token', key: 'key', email: 'ops@example.test' });
    vi.stubEnv('CLOUDFLARE_BASE_URL', `${stub.url}/client/v4`);
    const host = hostWith();
    return { stub, host, records: zones[1].records, provider: await open('cloudflare', config, host) };
  }

  it.each([
    [{ apiTokenSecretRef: { name: 'token' } }],
    [{ apiKeySecretRef: { name: 'key' }, email: 'ops@example.test' }],
  ])('adds and removes one value among pages of others, with %j', async (config) => {
    const { provider, records } = await setUp(config);
    const value = txt('api.shop');
    records.push(
      ...Array.from({ length: 120 }, (_, index) => ({ id: `t${index}`, name: value.name, content: `theirs ${index}` })),
    );
    for (const step of ['add', 'add']) await provider[step](value);
    expect(records.slice(120)).toMatchObject([{ name: value.name, content: '"ours"' }]);
    for (const step of ['remove', 'remove']) await provider[step](value);
    expect(records).toHaveLength(120);
  });

  const [ascii, unicode] = ['xn--bcher-kva.test', 'bücher.test'];
  it.each([
    [ascii, ascii],
    [ascii, unicode],
    [unicode, ascii],
    [unicode, unicode],
  ])('finds an international zone that is looked up as %s, and answered as %s', async (asked, answered) => {
    const records = [];
    const stub = await cloudflareStub([{ id: 'idn', name: asked, status: 'active', records }], { token: 'token' });
    stub.hook = async (call, forward) => {
      call.body = call.body.replace(ascii, asked);
      const reply = await forward();
      return { ...reply, body: reply.body.replaceAll(asked, answered) };
    };
    vi.stubEnv('CLOUDFLARE_BASE_URL', `${stub.url}/client/v4`);
    const provider = await open('cloudflare', { apiTokenSecretRef: { name: 'token' } });
    await provider.add(txt('shop', 'ours', ascii));
    expect(records).toHaveLength(1);
    await provider.remove(txt('shop', 'ours', ascii));
    expect(records).toEqual([]);
  });

  it('gives its words for a wrong token, and says when it has no zone', async () => {
    await expect((await setUp({ apiTokenSecretRef: { name: 'wrong' } })).provider.add(txt('a'))).rejects.toThrow(
      /HTTP 403: Invalid access token/,
    );
    await expect((await setUp()).provider.add(txt('a', 'b', 'other.test'))).rejects.toThrow(
      /no zone for _acme-challenge.a.other.test/,
    );
  });

  it('sends nothing more while it is locked out', async () => {
    const { provider, stub, host } = await setUp();
    stub.hook = () => json({ success: false, errors: [{ code: 971, message: 'Please wait' }] }, 429);
    const { outlook } = await provider.add(txt('a')).catch((error) => error);
    expect(outlook.retryAt - host.now()).toBeGreaterThan(290_000);
    stub.hook = undefined;
    await expect(provider.add(txt('b'))).rejects.toMatchObject({ reason: 'RateLimited' });
    expect(stub.requests).toHaveLength(1);
    host.skipped = 301_000;
    await expect(provider.add(txt('b'))).resolves.toBeUndefined();
  });
});
