/** Every decision that the real operator asks for in a story is made again, from a copy that shares nothing with it. */
import { describe, expect, it, vi } from 'vitest';
import { theirLeaf, theirPki, serving } from '../cert-manager/support.ts';
import { caIssuer, certificate, intermediate, pki, root, secret, selfSigned } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { opensslCA } from '../support/x509.ts';
import { parseCert } from '../../src/pki/cert.ts';
import { PrivateKey } from '../../src/pki/private-key.ts';

const seen = vi.hoisted(() => ({ deciding: false, impure: [], steps: [] }));

const watched = vi.hoisted(() => (name, real) => (...given) => {
  if (seen.deciding) seen.impure.push(name);
  return real(...given);
});

vi.mock('node:crypto', async (original) => {
  const real = await original();
  const names = Object.keys(real).filter((name) => /^(sign|createSign|random|generate)/.test(name));
  return { ...real, ...Object.fromEntries(names.map((name) => [name, watched(name, real[name])])) };
});

vi.mock('../../src/core/certificate/decide.ts', async (original) => {
  const real = await original();
  const twice =
    (step) =>
    (...given) => {
      const [copied, before] = [copy(given), plain(given)];
      seen.deciding = true;
      const [first, second] = [step(...given), step(...copied)];
      seen.deciding = false;
      seen.steps.push({ first: plain(first), second: plain(second), before, after: plain(given) });
      return first;
    };
  return { ...real, decide: twice(real.decide), afterSigning: twice(real.afterSigning) };
});

const mapValues = (object, map) => Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value)]));

/** Not even two references to one certificate stay one. */
function copy(value) {
  if (typeof value === 'function') return (...given) => copy(value(...given));
  if (typeof value !== 'object' || value === null) return value;
  if (Buffer.isBuffer(value)) return Buffer.from(value);
  if (Array.isArray(value)) return value.map(copy);
  if (value instanceof PrivateKey)
    return new PrivateKey(/BEGIN (.*?)-/.exec(value.pem)[1], copy(value.der), copy(value.publicKey), copy(value.type));
  return value.serialNumber && value.der ? parseCert(copy(value.der)) : mapValues(value, copy);
}

const plain = (value) => JSON.stringify(value, (_, part) => (part instanceof PrivateKey ? part.pem : part));

const keystores = { pkcs12: { create: true, password: 'secret' }, jks: { create: true, password: 'secret' } };

const stories = {
  async 'two rotations above an intermediate, with keystores'() {
    const below = [
      intermediate('mid'),
      caIssuer('mid', 'mid'),
      certificate('api', { issuerRef: { name: 'mid' }, keystores }),
    ];
    const world = await simulate([...pki(), ...below]);
    await world.request('root', 'rotate');
    await world.advance('2d');
    await world.request('root', 'rotate-now');
    await world.advance('100d');
    await world.request('root', 'rotate-compromised');
    return { world, expected: ['issue', 'cross-sign', 'write', 'wait'] };
  },
  async 'a root that keeps its key, and a self-signed leaf'() {
    const leaf = certificate('alone', { issuerRef: { name: 'self' }, duration: '3d' });
    const world = await simulate([
      ...pki({ duration: '30d', privateKey: { rotationPolicy: 'Never' } }),
      certificate('api', { duration: '5d' }),
      leaf,
    ]);
    await world.advance('45d');
    return { world, expected: ['issue', 'write', 'wait'] };
  },
  async 'a CA that its owner replaces, a repair and a revocation'() {
    const world = await simulate([
      secret('own', opensslCA()),
      caIssuer('ca', 'own'),
      certificate('api', { keystores }),
    ]);
    await world.apply(secret('own', opensslCA()));
    await world.advance('2d');
    await world.overwrite('api', { 'ca.crt': 'damaged', 'keystore.p12': null });
    await world.request('api', 'revoke');
    return { world, expected: ['issue', 'revoke', 'write', 'wait'] };
  },
  async 'an adopted root, and objects of cert-manager'() {
    const adopted = [selfSigned('shop/self'), secret('shop/root', opensslCA()), root('shop/root')];
    const world = await simulate([...theirPki(), theirLeaf('api'), ...adopted], serving);
    await world.request('shop/root', 'rotate-now');
    await world.advance('70d');
    return { world, expected: ['issue', 'write', 'wait'] };
  },
};

describe('the same input gives the same step, without signing, chance or the clock', () => {
  it.each(Object.keys(stories))('through %s', async (name) => {
    Object.assign(seen, { impure: [], steps: [] });
    const spies = [
      [Math, 'random'],
      [Date, 'now'],
    ].map(([owner, method]) => {
      const real = owner[method];
      return vi.spyOn(owner, method).mockImplementation(watched(method, real));
    });
    const { world, expected } = await stories[name]();
    await world.stop();
    for (const spy of spies) spy.mockRestore();

    expect(world.logs.filter(({ level }) => level === 'error')).toEqual([]);
    expect(seen.impure).toEqual([]);
    for (const { first, second, before, after } of seen.steps) expect([second, after]).toEqual([first, before]);
    expect(seen.steps.map(({ first }) => JSON.parse(first).action)).toEqual(expect.arrayContaining(expected));
  });
});
