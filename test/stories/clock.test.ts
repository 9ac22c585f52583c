import { describe, expect, it } from 'vitest';
import { day, hour, minute, second } from '../../src/api/time.ts';
import { Fault } from '../../src/issuers/fault.ts';
import { signingThrough } from '../support/issuers.ts';
import { annotated, caIssuer, certificate, intermediate, pki } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { endOf, startOf, verifyFiles } from '../support/x509.ts';

describe('the clock', () => {
  it('renews while nobody touches anything', async () => {
    const world = await simulate([...pki(), certificate('api')]);
    const first = world.files('api');
    await world.advanceTo(Date.parse(world.status('api').renewalTime) - 1);
    expect(world.status('api').revision).toBe(1);
    await world.advance(1);
    expect(world.status('api').revision).toBe(2);
    expect(world.files('api')['tls.key']).not.toBe(first['tls.key']);
    expect(world.reasons('api')).toEqual(['SecretMissing', 'RenewalDue']);
  });

  it('renews a CA, and that reaches everything below it', async () => {
    const below = [
      intermediate('mid', { duration: '3000d' }),
      caIssuer('mid', 'mid'),
      certificate('api', { issuerRef: { name: 'mid' } }),
    ];
    const world = await simulate([...pki({ duration: '100d' }), ...below]);
    for (let days = 0; days < 400; days += 10) {
      await world.advance('10d');
      expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
      expect(world.files('api')['ca.crt']).toContain(world.files('root')['tls.crt']);
    }
    expect(world.status('root').revision).toBe(7);
  });

  it('writes nothing in the 266 days before a 400-day certificate is due', async () => {
    const world = await simulate([...pki(), certificate('api', { duration: '400d' })]);
    expect(await world.writesDuring(() => world.advance('266d'))).toEqual([]);
    expect(await world.writesDuring(() => world.advance('1d'))).toEqual([
      'Secret default/api',
      'Certificate default/api status',
    ]);
  });

  it('renews when the clock has jumped past the renewal time', async () => {
    const world = await simulate([...pki(), certificate('api')]);
    world.clock.jump(80 * day);
    await world.advance(0);
    expect(world.status('api').revision).toBe(2);
  });

  it('does not replace a root because the clock was set back', async () => {
    const world = await simulate(pki());
    const before = world.files('root');
    world.clock.jump(-day);
    await world.restart();
    expect(world.condition('root').reason).toBe('NotYetValid');
    await world.advance('1d');
    expect(world.condition('root').status).toBe('True');
    expect(world.files('root')).toEqual(before);
  });

  it('brings back a root, an intermediate and a leaf that have all expired, each with one write, top down', async () => {
    const below = [intermediate('mid'), caIssuer('mid', 'mid'), certificate('api', { issuerRef: { name: 'mid' } })];
    const world = await simulate([...pki({ duration: '100d' }), ...below]);
    const writes = await world.writesDuring(() => world.downFor('200d'));
    expect(writes.filter((write) => write.startsWith('Secret'))).toEqual([
      'Secret default/root',
      'Secret default/mid',
      'Secret default/api',
    ]);
    for (const name of ['root', 'mid', 'api']) expect(world.condition(name).status).toBe('True');
    expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
  });

  it.each([
    ['90d', 90 * day, minute],
    ['100s', 100 * second, 5 * second],
    ['1h30m', 90 * minute, minute],
  ])('makes %s exactly that long, and valid for a peer that is behind', async (duration, length, backdated) => {
    const world = await simulate([...pki(), certificate('api', { duration })], { start: Date.UTC(2031, 0, 1) });
    expect(endOf(world.leaf('api')) - startOf(world.leaf('api'))).toBe(length);
    expect(world.now - startOf(world.leaf('api'))).toBe(backdated);
  });

  it('spreads the renewals of a batch, and takes renewBefore to the second', async () => {
    const batch = Array.from({ length: 20 }, (_, index) => certificate(`leaf-${index}`));
    const world = await simulate([
      ...pki(),
      ...batch,
      certificate('a', { renewBefore: '10d' }),
      certificate('b', { renewBeforePercentage: 50 }),
    ]);
    const before = (name) => Date.parse(world.status(name).notAfter) - Date.parse(world.status(name).renewalTime);
    const spread = batch.map(({ metadata }) => before(metadata.name));
    expect(new Set(spread).size).toBe(20);
    expect(Math.min(...spread)).toBeGreaterThanOrEqual(30 * day);
    expect(Math.max(...spread)).toBeLessThanOrEqual(30 * day + hour + second);
    expect([before('a'), before('b')]).toEqual([10 * day, 45 * day]);
  });

  it('lets a certificate expire if renewal is disabled, says so at that moment, and still renews it on request', async () => {
    const world = await simulate([
      ...pki({ duration: '120d' }),
      certificate('api', { renewal: { policy: 'Disabled' } }),
    ]);
    expect(world.status('api').renewalTime).toBeUndefined();
    await world.advanceTo(endOf(world.leaf('api')) - 1);
    expect(world.status('root').revision).toBe(2);
    expect(world.condition('api').status).toBe('True');
    await world.advance(1);
    expect(world.condition('api')).toMatchObject({ status: 'False', reason: 'Expired' });
    await world.advance('1000d');
    expect(world.status('api').revision).toBe(1);
    await world.request('api', 'renew');
    expect(world.condition('api').status).toBe('True');
  });

  it("lets an expired certificate's owner be deleted", async () => {
    const world = await simulate([
      ...pki(),
      certificate('api', { renewal: { policy: 'Disabled' }, deletionPolicy: 'Delete' }),
    ]);
    await world.advance('100d');
    expect(world.get('Certificate', 'api').metadata.finalizers).toBeUndefined();
    await world.delete('Certificate', 'api');
    expect(world.get('Secret', 'api')).toBeUndefined();
  });

  it('acts on a request exactly once, also across a restart and a lost status', async () => {
    const world = await simulate([
      ...pki(),
      annotated(certificate('api'), { 'perennial.dev/renew': 'before the first issue' }),
    ]);
    await world.request('api', 'renew');
    await world.patch('Certificate', 'api', { status: null }, 'status');
    await world.restart();
    expect(world.status('api').revision).toBe(2);
    expect(world.reasons('api')).toEqual(['SecretMissing', 'RenewalRequested']);
  });
});

describe('renewal windows', () => {
  // Issued on Wednesday 1 January. With these, renewal is due on Tuesday 21 January and expiry on the 31st, at 11:59.
  const start = Date.UTC(2031, 0, 1, 12);
  it.each([
    ['waits for the next one', { cron: '0 2 * * 6', windowDuration: '2h' }, '2031-01-25T02:00:00Z'],
    ['stays if it is in one', { cron: '0 11 * * *', windowDuration: '2h' }, '2031-01-21T11:59:00Z'],
    [
      'knows time zones',
      { cron: '0 2 * * 6', windowDuration: '2h', timezone: 'America/Denver' },
      '2031-01-25T09:00:00Z',
    ],
    [
      'takes the last one if the next is after expiry',
      { cron: '0 0 10,15 * *', windowDuration: '1h' },
      '2031-01-15T00:00:00Z',
    ],
    ['ignores one that never comes in time', { cron: '0 0 1 7 *', windowDuration: '1h' }, '2031-01-21T11:59:00Z'],
  ])('%s', async (_, window, expected) => {
    const spec = { duration: '30d', renewBefore: '10d', renewal: { windows: [window] } };
    const world = await simulate([...pki(), certificate('api', spec)], { start });
    expect(world.status('api').renewalTime).toBe(expected);
    await world.advanceTo(expected);
    expect(world.status('api').revision).toBe(2);
  });
});

describe('a renewal that fails', () => {
  async function failing() {
    const issuer = { down: false, tries: [] };
    const drivers = signingThrough((sign, template) =>
      issuer.down
        ? (issuer.tries.push(world.now), Promise.reject(new Fault('ServerUnreachable', 'it is down')))
        : sign(template),
    );
    const world = await simulate([...pki(), certificate('api', { duration: '1d' })], { drivers });
    issuer.down = true;
    await world.advance('17h');
    return { world, issuer };
  }

  it('shows in Issuing while the old certificate is Ready', async () => {
    const { world, issuer } = await failing();
    expect(world.condition('api').status).toBe('True');
    expect(world.condition('api', 'Issuing')).toMatchObject({
      reason: 'IssuanceFailed',
      message: expect.stringContaining('it is down'),
    });
    expect(world.status('api').failedIssuanceAttempts).toBe(issuer.tries.length);
    issuer.down = false;
    await world.advanceTo(world.status('api').nextAttemptTime);
    expect(world.status('api').revision).toBe(2);
    expect(world.status('api').failedIssuanceAttempts).toBeUndefined();
  });

  it('backs off, then tries ever sooner as expiry nears', async () => {
    const { world, issuer } = await failing();
    await world.advanceTo(endOf(world.leaf('api')) - second);
    const gaps = issuer.tries.slice(1).map((time, index) => time - issuer.tries[index]);
    expect(gaps.slice(0, 4)).toEqual([1000, 2000, 4000, 8000]);
    const falling = gaps.slice(gaps.indexOf(hour));
    expect(falling).toEqual(falling.toSorted((a, b) => b - a));
    expect(falling.at(-1)).toBe(second);
  });

  it('keeps its backoff across a restart', async () => {
    const { world, issuer } = await failing();
    const tries = issuer.tries.length;
    expect(await world.restart()).toEqual([]);
    expect(issuer.tries).toHaveLength(tries);
  });

  it.each([
    ['the spec changes', (world) => world.edit('api', { dnsNames: ['new.test'] })],
    [
      'the issuer changes',
      (world) => world.patch('Issuer', 'ca', { spec: { ca: { ocspServers: ['http://ocsp.test'] } } }),
    ],
    ['a renewal is requested', (world) => world.request('api', 'renew')],
  ])('tries again at once when %s', async (_, change) => {
    const { world, issuer } = await failing();
    issuer.down = false;
    await change(world);
    expect(world.status('api').revision).toBe(2);
  });
});
