import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { day, minute } from '../../src/api/time.ts';
import { guard } from '../../src/core/guard/guard.ts';
import { StoreError } from '../../src/runtime/store.ts';
import {
  bundle,
  caIssuer,
  certificate,
  encodeFiles,
  intermediate,
  issuer,
  namespace,
  pki,
  root,
  secret,
  selfSigned,
} from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { openssl, opensslCA, temporaryFile, verify, verifyFiles, verifyWithCrl } from '../support/x509.ts';

const api = certificate('api', { duration: '10d' });
const deep = [
  intermediate('mid', { duration: '20d' }),
  caIssuer('mid', 'mid'),
  certificate('deep', { issuerRef: { name: 'mid' } }),
];
const publishing = issuer('ca', { ca: { secretName: 'root' }, trustSecretName: 'trust' });
const keysOf = (world, ...names) => names.map((name) => world.files(name)['tls.key']);

describe('a clock that steps', () => {
  const start = (manifests) => simulate(manifests, { settable: true });

  it.each([70 * day, 4000 * day, 2 * minute, -70 * day])(
    'by %i ms and back spoils nothing for long, and costs no key',
    async (by) => {
      const world = await start([...pki({ duration: '60d' }), api, ...deep]);
      const [keys, old] = [keysOf(world, 'root', 'mid'), world.files('api')];
      await world.stepClock(by);
      await world.apply(certificate('new'), root('young'));
      expect(verifyFiles(world.files('api'), world.now + by)).toBe('OK');
      await world.advance('5s');
      await world.stepClock(-by);
      for (const name of ['root', 'young', 'mid', 'api', 'deep', 'new']) {
        expect([name, verifyFiles(world.files(name), world.now), world.condition(name).status]).toEqual([
          name,
          'OK',
          'True',
        ]);
      }
      expect(keysOf(world, 'root', 'mid')).toEqual(keys);
      expect(verify(world.files('api')['tls.crt'], old['ca.crt'], { at: world.now })).toBe('OK');
      expect(world.logs.filter(({ message }) => message.includes('The clock stepped'))).toHaveLength(2);
    },
  );

  it('retires no root for ten minutes', async () => {
    const world = await start([...pki(), api]);
    await world.request('root', 'rotate-now');
    await world.stepClock('70d');
    await world.advance('599s');
    expect(['root', 'api'].map((name) => world.certs(name, 'ca.crt').length)).toEqual([2, 2]);
    await world.advance('1s');
    expect(['root', 'api'].map((name) => world.certs(name, 'ca.crt').length)).toEqual([1, 1]);
  });

  it('holds back Promote and a new intermediate for ten minutes, and says so', async () => {
    const world = await start([...pki(), ...deep]);
    await world.request('root', 'rotate');
    const keys = keysOf(world, 'root', 'mid');
    await world.stepClock('15d');
    await world.advance('599s');
    expect(keysOf(world, 'root', 'mid')).toEqual(keys);
    expect([world.condition('root', 'Rotating').reason, world.condition('mid', 'Issuing').reason]).toEqual([
      'ClockStepped',
      'ClockStepped',
    ]);
    await world.advance('2s');
    for (const key of keysOf(world, 'root', 'mid')) expect(keys).not.toContain(key);
  });

  it('does not hold back --compromised', async () => {
    const world = await start([...pki(), ...deep]);
    await world.stepClock('1h');
    await world.request('root', 'rotate-compromised');
    expect([world.status('root').revision, world.files('deep')['ca.crt']]).toEqual([2, world.files('root')['tls.crt']]);
  });
});

describe('a last CRL that cannot be stored', () => {
  async function atQuota(rootSpec) {
    const quota = { full: false };
    const refuse = () => Promise.reject(new StoreError('Refused', 'exceeded quota: secrets'));
    const wrap = (store) => ({
      ...store,
      create: (kind, object) => (quota.full && kind.kind === 'Secret' ? refuse() : store.create(kind, object)),
    });
    const world = await simulate([selfSigned(), root('root', rootSpec), publishing, api], { wrap });
    quota.full = true;
    return Object.assign(world, { quota });
  }

  it.each(['rotate', 'rotate-now'])('keeps the key through %s, until it can', async (request) => {
    const world = await atQuota();
    const [keys, old] = [keysOf(world, 'root'), world.files('api')];
    await world.request('root', request);
    await world.advance('2h');
    expect(keysOf(world, 'root')).toEqual(keys);
    expect(world.condition('root', 'Issuing')).toMatchObject({
      reason: 'LastCrlMissing',
      message: expect.stringContaining('quota'),
    });
    world.quota.full = false;
    await world.advance('1h');
    expect(keysOf(world, 'root')).not.toEqual(keys);
    await world.advance('8d');
    expect(verifyWithCrl(old['tls.crt'], world.files('trust'), world.now)).toBe('OK');
  });

  it("is waited for only until Promote's deadline", async () => {
    const world = await atQuota({ duration: '30d', renewBefore: '2d' });
    await world.advance('690h');
    expect(world.status('root').revision).toBe(1);
    await world.advance('8h');
    expect([world.status('root').revision, world.condition('api').status]).toEqual([2, 'True']);
  });
});

describe("a root's key", () => {
  const other = [root('other'), caIssuer('other', 'other')];

  it('stays when it comes under another CA', async () => {
    const world = await simulate([...pki(), api, ...other]);
    const [keys, old] = [keysOf(world, 'root'), world.files('api')];
    await world.edit('root', { issuerRef: { name: 'other' }, duration: '100d' });
    expect([keysOf(world, 'root'), verifyFiles(world.files('api'), world.now)]).toEqual([keys, 'OK']);
    expect(verify(world.files('api')['tls.crt'], old['ca.crt'], { at: world.now })).toBe('OK');
  });

  it("is not overwritten when a leaf's manifest is applied under its name", async () => {
    const world = await simulate([selfSigned(), root(), ...other]);
    const before = world.files('root');
    await world.apply(certificate('root', { issuerRef: { name: 'other' } }));
    expect(world.files('root')).toEqual(before);
    expect(world.condition('root')).toMatchObject({
      status: 'False',
      message: expect.stringContaining('spec.secretName'),
    });
  });
});

describe('what is published as trust', () => {
  const ca = opensslCA();
  const pem = ca['tls.key'];
  const binary = (args) => {
    const out = temporaryFile();
    openssl([...args, '-out', out]);
    return readFileSync(out);
  };
  const forms = {
    'UTF-16 with a mark': Buffer.from(`\ufeff${pem}`, 'utf16le'),
    'UTF-16 with none': Buffer.from(pem, 'utf16le'),
    'big-endian UTF-16': Buffer.from(pem, 'utf16le').swap16(),
    DER: binary(['pkey', '-in', temporaryFile(pem), '-outform', 'DER']),
    'encrypted DER': binary(['pkcs8', '-topk8', '-in', temporaryFile(pem), '-passout', 'pass:x', '-outform', 'DER']),
    'PKCS#12': binary(['pkcs12', '-export', '-in', temporaryFile(ca['tls.crt'] + pem), '-passout', 'pass:x']),
    'a kubeconfig': `client-key-data: ${Buffer.from(pem).toString('base64')}`,
    JWK: '{"kty": "EC", "crv": "P-256", "d": "AA"}',
  };

  it.each(Object.entries(forms))('is not written beside a key in %s', async (_, bytes) => {
    const trust = bundle('roots', [{ inLine: ca['tls.crt'] }], { secret: { key: 'ca.crt' } });
    const holders = ['trust', 'roots'].map((name) => secret(name, { old: bytes }));
    const world = await simulate([namespace('default'), selfSigned(), root(), publishing, trust, ...holders]);
    expect([
      world.condition('ca', 'Published', 'Issuer').reason,
      world.condition('roots', 'Ready', 'Bundle').reason,
    ]).toEqual(['SecretHoldsKey', 'SecretHoldsKey']);
    for (const name of ['trust', 'roots']) expect(world.get('Secret', name).data).toEqual(holders[0].data);
  });

  it('is written beside certificates in other forms', async () => {
    const der = binary(['x509', '-in', temporaryFile(ca['tls.crt']), '-outform', 'DER']);
    const p12 = binary(['pkcs12', '-export', '-nokeys', '-in', temporaryFile(ca['tls.crt']), '-passout', 'pass:x']);
    const world = await simulate([selfSigned(), root(), publishing, secret('trust', { der, p12 })]);
    expect(world.condition('ca', 'Published', 'Issuer').status).toBe('True');
  });
});

describe('the form of a write', () => {
  it('is refused past the limit of an API server, and the last good Secret stays', async () => {
    const world = await simulate([...pki(), api]);
    const before = world.get('Secret', 'api');
    await world.edit('api', { secretTemplate: { annotations: { note: 'x'.repeat(262_000) } } });
    expect(world.get('Secret', 'api')).toBe(before);
    expect(world.condition('api', 'Issuing')).toMatchObject({
      reason: 'TooLarge',
      message: expect.stringContaining('"note"'),
    });
  });

  const company = opensslCA()['tls.crt'];
  const webhooks = {
    'metadata.labels["perennial.dev/managed"]': () => ({ metadata: { labels: { 'perennial.dev/managed': null } } }),
    'metadata.annotations["perennial.dev/record"]': () => ({
      metadata: { annotations: { 'perennial.dev/record': null } },
    }),
    'data["ca.crt"]': ({ data }) => ({
      data: encodeFiles({
        'ca.crt':
          Buffer.from(data['ca.crt'], 'base64').toString().replace(company, '').replaceAll('# seen\n', '') +
          company +
          '# seen\n',
      }),
    }),
  };

  it.each(Object.keys(webhooks))(
    'that a webhook changes in %s backs off, names the field, and still renews',
    async (field) => {
      const mutate = (store, kind) => (stored) =>
        kind.kind === 'Secret' ? store.patch(kind, stored.metadata, webhooks[field](stored)) : stored;
      const wrap = (store) => ({
        ...store,
        create: (kind, object) => store.create(kind, object).then(mutate(store, kind)),
        patch: (kind, ...rest) => store.patch(kind, ...rest).then(mutate(store, kind)),
      });
      const world = await simulate([...pki(), certificate('api', { duration: '3h' })], { wrap });
      await world.advance('10m');
      for (const name of ['root', 'api'])
        expect(world.condition(name, 'Issuing')).toMatchObject({
          reason: 'WriteAltered',
          message: expect.stringContaining(field),
        });
      expect((await world.writesDuring(() => world.advance('1h'))).length).toBeLessThan(40);
      await world.advance('4h');
      expect(verifyFiles(world.files('api'), world.now)).toBe('OK');
    },
  );
});

describe('a write that no plan would make', () => {
  /** The guard's verdicts on the next write to a Secret, once `spoil` has changed it. */
  async function verdict(name, act, spoil) {
    const verdicts = [];
    const spy = (write) => {
      if (write.after && write.before && write.name === `Secret ${name}`)
        verdicts.push(
          guard({ ...write, after: { ...write.after, data: { ...write.after.data, ...spoil(write, world) } } }),
        );
      return guard(write);
    };
    const world = await simulate([selfSigned(), root(), publishing, api, ...deep], {
      guard: (write) => (act.begun ? spy(write) : guard(write)),
    });
    act.begun = true;
    await act(world);
    return verdicts[0]?.message;
  }
  const rotating = () => (world) => world.request('root', 'rotate-now');
  const onlyNewest = (_, world) => ({ 'ca.crt': world.get('Secret', 'root').data['tls.crt'] });

  it.each([
    [
      'drops a root that has signed',
      'root',
      ({ after }) => ({ 'ca.crt': after.data['tls.crt'] }),
      'would lose the root',
    ],
    ['drops from a copy what its source has', 'api', onlyNewest, 'would lose the root'],
    ['publishes less than the source has', 'trust', onlyNewest, 'would not hold the roots'],
    [
      'publishes a key',
      'trust',
      (_, world) => ({ extra: world.get('Secret', 'root').data['tls.key'] }),
      'holds a private key',
    ],
    [
      "stores a CA's new key without its certificate",
      'mid',
      ({ before }) => ({ 'tls.crt': before.data['tls.crt'] }),
      'would lose the key',
    ],
  ])('is refused if it %s', async (_, name, spoil, message) => {
    expect(await verdict(name, rotating(), spoil)).toContain(message);
  });

  it("is refused if it takes a CA's key for any other purpose", () => {
    const before = secret('ca', opensslCA());
    const ask = (after, purpose) =>
      guard({ name: 'Secret ca', type: 'secret', before, after, intent: { for: purpose } })?.reason;
    expect([ask(null, 'state'), ask(secret('ca', {}), 'manifest'), ask(undefined, 'key-pair')]).toEqual(
      Array(3).fill('SecretHoldsCA'),
    );
    expect(ask(null, 'deletionPolicy')).toBeUndefined();
  });
});
