/** Lists of revocations that are long, lost or cannot be written. OpenSSL judges every CRL. */
import { randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { day } from '../../src/api/time.ts';
import { StoreError } from '../../src/runtime/store.ts';
import { VirtualClock } from '../../src/runtime/virtual-clock.ts';
import { certificate, decodeFiles, issuer, pki, secret } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { openssl, verifyWithCrl } from '../support/x509.ts';

const doomed = (name, spec) => certificate(name, { deletionPolicy: 'Revoke', ...spec });
const file = 'revocations.json';

/** While `world.refuse` gives an error for a write of a Secret, that is the answer. Like the API server, it takes 1 MiB. */
async function start(objects, options) {
  let world;
  const check = async (kind, { name }, body) => {
    if (kind.kind !== 'Secret') return;
    const data = { ...world?.get('Secret', name)?.data, ...body.data };
    if (Object.values(data).reduce((sum, value) => sum + Buffer.byteLength(value ?? '', 'base64'), 0) > 2 ** 20)
      throw new StoreError('Refused', 'data: Too long');
    const error = await world?.refuse?.(name, body);
    if (error) throw error;
  };
  const wrap = (store) => ({
    ...store,
    create: (kind, object) => check(kind, object.metadata, object).then(() => store.create(kind, object)),
    patch: (kind, ref, patch, part) => check(kind, ref, patch).then(() => store.patch(kind, ref, patch, part)),
  });
  const publishing = issuer('ca', { ca: { secretName: 'root' }, trustSecretName: 'trust' });
  return (world = await simulate([...pki(), publishing, ...objects], { wrap, ...options }));
}

const quota = () => new StoreError('Refused', 'exceeded quota');
const judge = (world, files) => {
  const verdict = verifyWithCrl(files['tls.crt'], world.files('trust'), world.now);
  return verdict.includes('certificate revoked') ? 'revoked' : verdict;
};
function listed(world) {
  const crls = world.files('trust')['ca.crl'].split(/(?=-----BEGIN)/);
  return crls.map((crl) => openssl(['crl', '-noout', '-text'], crl).split('Serial Number').length - 1);
}
const condition = (world, type = 'Published') => world.condition('ca', type, 'Issuer');
async function revoked(world, name) {
  const files = world.files(name);
  await world.delete('Certificate', name);
  return files;
}

/** Adds entries to the part of the key that signs, which must have revoked something last. */
async function pad(world, count, lasting = 80 * day, name = 'root-revocations') {
  const list = JSON.parse(world.files('root-revocations')[file]);
  const [id] = Object.entries(list.signers).find(([, { lastCrl, entries }]) => entries && !lastCrl);
  const entry = () => ({
    serialNumber: randomBytes(16).toString('hex'),
    at: world.now,
    reason: 5,
    until: world.now + lasting,
  });
  const entries = Array.from({ length: count }, entry);
  if (name !== 'root-revocations')
    return world.apply(secret(name, { [file]: JSON.stringify({ signers: { [id]: { entries } } }) }));
  list.signers[id].entries.push(...entries);
  await world.overwrite(name, { [file]: JSON.stringify(list) });
}

describe('many revocations', () => {
  it.each([
    ['deletions', (world, name) => world.delete('Certificate', name)],
    ['requests', (world, name) => world.request(name, 'revoke')],
  ])('by %s share a write, and hold no worker while they wait for it', async (_, revoke) => {
    const names = Array.from({ length: 80 }, (_, index) => `leaf-${index}`);
    const world = await start(names.map((name) => doomed(name)));
    const files = world.files('leaf-79');
    let release;
    const stalled = new Promise((resolve) => (release = resolve));
    world.refuse = (name) => name === 'root-revocations' && stalled;
    const done = Promise.all([...names.map((name) => revoke(world, name)), world.apply(certificate('behind-them'))]);
    await expect.poll(() => world.get('Secret', 'behind-them'), { timeout: 30_000 }).toBeDefined();
    release();
    await done;
    expect(world.writes.filter((write) => write.endsWith('root-revocations')).length).toBeLessThanOrEqual(3);
    expect([listed(world), judge(world, files)]).toEqual([[80], 'revoked']);
  });

  async function with8000() {
    const world = await start([doomed('api'), doomed('late'), certificate('sibling')]);
    const [files, sibling] = [await revoked(world, 'api'), world.files('sibling')];
    await pad(world, 7_999);
    return { world, files, sibling };
  }

  it('are warned of, and get a last CRL in a further Secret at a rotation', async () => {
    const { world, files, sibling } = await with8000();
    expect(condition(world, 'RevocationsFilling').message).toMatch(/default.root has 8,000 .* no more than 12,000/);
    expect(world.reasons('ca')).toContain('RevocationsFull');
    await world.request('root', 'rotate-now');
    expect(Object.values(JSON.parse(world.files('root-revocations')[file]).signers)[0].entries).toHaveLength(8_000);
    expect(world.files('root-revocations-2')[file]).toContain('X509 CRL');
    await world.delete('Secret', 'trust');
    await world.downFor('20d');
    expect([judge(world, files), judge(world, sibling), listed(world)]).toEqual(['revoked', 'OK', [0, 8_000]]);
    expect(await world.restart()).toEqual([]);

    const further = world.get('Secret', 'root-revocations-2');
    await world.delete('Secret', 'root-revocations-2');
    expect(condition(world)).toMatchObject({
      reason: 'RevocationsUnreadable',
      message: expect.stringMatching(/root-revocations-2.* is missing. Restore it/),
    });
    expect(judge(world, files)).toBe('revoked');
    await world.apply(secret('root-revocations-2', decodeFiles(further)));
    expect(condition(world).status).toBe('True');
  });

  it.each(['root-revocations', 'root-revocations-2'])(
    'are all kept when the write of %s fails as they spill over',
    async (failing) => {
      const world = await start([doomed('api'), doomed('late')]);
      await revoked(world, 'api');
      await pad(world, 10_400, 80 * day + 0.5);
      world.refuse = (name) => name === failing && quota();
      const late = await revoked(world, 'late');
      expect(world.condition('late', 'Issuing').reason).toBe('RevocationFailed');
      await world.delete('Secret', 'trust');
      expect(listed(world)).toEqual([10_401]);
      world.refuse = undefined;
      await world.downFor('1m');
      await world.delete('Secret', 'trust');
      expect([listed(world), judge(world, late)]).toEqual([[10_402], 'revoked']);
      const stored = ['root-revocations', 'root-revocations-2'].map((name) => world.files(name)[file]).join();
      expect(stored.split('serialNumber').length - 1).toBe(10_402);
    },
  );

  it('are refused past the limit, with the cure, until some expire', async () => {
    const { world } = await with8000();
    await pad(world, 4_000, day, 'root-revocations-2');
    const late = await revoked(world, 'late');
    expect(world.condition('late', 'Issuing').message).toMatch(/has 12,000 revocations.* another CA/);
    await world.downFor('2d');
    expect([judge(world, late), listed(world)]).toEqual(['revoked', [8_001]]);
  });

  it('push a last CRL whose entries have expired out of a full trust Secret, and no sooner', async () => {
    const world = await start([doomed('api', { duration: '1d' }), doomed('late')]);
    await revoked(world, 'api');
    await pad(world, 8_999, day);
    await world.request('root', 'rotate-now');
    await world.downFor('3d');
    const late = await revoked(world, 'late');
    expect([listed(world), condition(world, 'RevocationsFilling')]).toEqual([[1, 9_000], undefined]);
    await pad(world, 8_999);
    expect([listed(world), judge(world, late), condition(world).status]).toEqual([[9_000], 'revoked', 'True']);
  });
});

describe('a list that is lost', () => {
  it.each([
    ['deleted', (world) => world.delete('Secret', 'root-revocations')],
    ['restored to an earlier moment', (world, earlier) => world.overwrite('root-revocations', earlier)],
  ])('by being %s is completed from the CRL, also if a revocation comes first', async (_, lose) => {
    const world = await start(['a', 'b', 'c'].map((name) => doomed(name)));
    const all = [await revoked(world, 'a')];
    const earlier = world.files('root-revocations');
    const text = () => openssl(['crl', '-noout', '-text'], world.files('trust')['ca.crl']);
    all.push(await revoked(world, 'b'));
    await lose(world, earlier);
    expect(world.eventsOf('ca').at(-1)).toMatchObject({ type: 'Warning', reason: 'RevocationsRecovered' });
    await world.stop();
    await lose(world, earlier);
    all.push(await revoked(world, 'c'));
    await world.start();
    await world.delete('Secret', 'trust');
    expect(all.map((files) => judge(world, files))).toEqual(['revoked', 'revoked', 'revoked']);
    expect(text().match(/Cessation Of Operation/g)).toHaveLength(3);
  });

  it('is still published, and reported, while it cannot be written', async () => {
    const world = await start([doomed('api')]);
    const files = await revoked(world, 'api');
    world.refuse = (name) => name === 'root-revocations' && quota();
    await world.delete('Secret', 'root-revocations');
    await world.advance('25h');
    expect([judge(world, files), condition(world).message]).toEqual([
      'revoked',
      expect.stringMatching(/has lost.*quota/),
    ]);
  });

  it('takes nothing from a CRL that another key signed', async () => {
    const [world, other] = [await start([]), await start([doomed('api')])];
    await revoked(other, 'api');
    await world.overwrite('trust', { 'ca.crl': other.files('trust')['ca.crl'] });
    expect([listed(world), world.get('Secret', 'root-revocations')]).toEqual([[0], undefined]);
  });

  it('does not take the last CRL of an old root along', async () => {
    const world = await start([doomed('api')]);
    const files = await revoked(world, 'api');
    await world.request('root', 'rotate-now');
    await world.delete('Secret', 'root-revocations');
    await world.advance('20d');
    expect(judge(world, files)).toBe('revoked');
  });
});

it('forgets no revocation by a clock that has just stepped ahead', async () => {
  const world = await start([doomed('api', { duration: '30d' }), doomed('late', { duration: '30d' })], {
    steady: new VirtualClock(0),
  });
  const files = await revoked(world, 'api');
  world.clock.jump(70 * day);
  const late = await revoked(world, 'late');
  expect(listed(world)).toEqual([2]);
  world.clock.jump(-70 * day);
  world.operator.time.read();
  await world.settle();
  expect([judge(world, files), judge(world, late)]).toEqual(['revoked', 'revoked']);
});

describe('a compromised root leaves the trust Secret', () => {
  const compromise = async (world) => {
    const before = world.files('trust')['ca.crt'];
    await world.request('root', 'rotate-compromised');
    expect(world.files('trust')['ca.crt']).toBe(world.files('root')['tls.crt']);
    expect(world.files('trust')['ca.crt']).not.toContain(before);
  };

  it('while its last CRL cannot be stored, which is tried again with a backoff', async () => {
    const world = await start([certificate('api')]);
    const old = world.files('api');
    let tries = 0;
    world.refuse = (name) => name === 'root-revocations' && ++tries && quota();
    await compromise(world);
    expect([judge(world, world.files('api')), condition(world).message]).toEqual([
      'OK',
      expect.stringMatching(/last CRL.*quota/),
    ]);
    await world.advance('5m');
    expect(tries).toBeLessThan(12);
    world.refuse = undefined;
    await world.advance('20d');
    expect(verifyWithCrl(old['tls.crt'], { ...world.files('trust'), 'ca.crt': old['ca.crt'] }, world.now)).toBe('OK');
    expect(condition(world).status).toBe('True');
  });

  it('while the CRLs are refused, and their retries are backing off', async () => {
    const world = await start([doomed('api')]);
    const tries = [];
    world.refuse = (name, { data }) => name === 'trust' && data['ca.crl'] && tries.push(world.now) && quota();
    await revoked(world, 'api');
    await world.advance('20s');
    expect(tries.map((time) => (time - tries[0]) / 1000)).toEqual([0, 2, 6, 14]);
    await compromise(world);
    expect(condition(world).reason).toBe('WriteFailed');
  });

  it('while the list is damaged', async () => {
    const world = await start([secret('root-revocations', { [file]: '{' })]);
    await compromise(world);
    expect(condition(world).reason).toBe('RevocationsUnreadable');
  });
});
