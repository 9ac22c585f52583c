import { describe, expect, it } from 'vitest';
import { annotated, certificate, object, pki, secret } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { opensslCA } from '../support/x509.ts';
import { lease, serving, theirLeaf, theirPki } from './support.ts';

const ingress = (notes, tls = [{ hosts: ['a.test', 'b.test'], secretName: 'web' }]) =>
  annotated(object('Ingress', 'site', { spec: { tls } }), notes);

describe.each([
  ['perennial.dev', 'Certificate'],
  ['cert-manager.io', 'TheirCertificate'],
])('the annotations under %s', (group, kind) => {
  const notes = { [`${group}/issuer`]: 'ca', [`${group}/private-key-algorithm`]: 'ECDSA' };
  const start = (...objects) => simulate([...(kind === 'Certificate' ? pki() : theirPki()), ...objects], serving);

  it("make an Ingress's Certificates, follow its edits, and go with it", async () => {
    const world = await start(
      ingress({ ...notes, [`${group}/subject-organizations`]: 'One, "Two, Inc."', [`${group}/duration`]: '24h' }),
    );
    expect(world.leaf('web').subjectAltName).toBe('DNS:a.test, DNS:b.test');
    expect(world.get(kind, 'web').spec).toMatchObject({
      duration: '24h',
      subject: { organizations: ['One', 'Two, Inc.'] },
    });
    expect(await world.restart()).toEqual([]);

    await world.apply(
      ingress(notes, [
        { hosts: ['c.test'], secretName: 'web' },
        { hosts: ['d.test'], secretName: 'more' },
      ]),
    );
    expect(['web', 'more'].map((name) => world.leaf(name).subjectAltName)).toEqual(['DNS:c.test', 'DNS:d.test']);
    await world.apply(ingress(notes, [{ hosts: ['d.test'], secretName: 'more' }]));
    expect(world.get(kind, 'web')).toBeUndefined();
    await world.delete(kind, 'more');
    expect(world.condition('more', 'Ready', kind).status).toBe('True');
    await world.delete('Ingress', 'site');
    expect(world.get(kind, 'more')).toBeUndefined();
  });

  it("join a Gateway's listeners by Secret, and pass over another namespace's", async () => {
    const listener = (hostname, ref, mode) => ({ hostname, tls: { mode, certificateRefs: [ref] } });
    const listeners = [
      ...['a.test', '*.a.test'].map((host) => listener(host, { name: 'web' })),
      listener('b.test', { name: 'far', namespace: 'other' }),
      listener('c.test', { name: 'through' }, 'Passthrough'),
      { hostname: 'plain.test' },
    ];
    const world = await start(annotated(object('Gateway', 'site', { spec: { listeners } }), notes));
    expect((await world.all(kind)).map(({ metadata }) => metadata.name)).toEqual(['root', 'web']);
    expect(world.leaf('web').subjectAltName).toBe('DNS:a.test, DNS:*.a.test');
    expect((await world.concerns()).find(({ name }) => name === 'site').message).toContain(
      "spec.listeners[2] needs a hostname, and a Secret in the Gateway's own namespace",
    );
  });

  it('keep the Certificates through a bad edit, and say what is wrong', async () => {
    const world = await start(ingress(notes));
    await world.apply(ingress({ [`${group}/duration`]: '90 days' }));
    expect(world.eventsOf('site').at(-1)).toMatchObject({
      type: 'Warning',
      message: expect.stringContaining('"90 days" is not a duration'),
    });
    expect(world.condition('web', 'Ready', kind).status).toBe('True');
  });

  it("leave someone else's Certificate alone", async () => {
    const world = await start((kind === 'Certificate' ? certificate : theirLeaf)('web'), ingress(notes));
    expect([world.leaf('web').subjectAltName, world.eventsOf('site').at(-1).type]).toEqual(['DNS:web.test', 'Warning']);
  });
});

it('takes the default issuer for kubernetes.io/tls-acme', async () => {
  const world = await simulate([...theirPki(), ingress({ 'kubernetes.io/tls-acme': 'true' })], {
    ...serving,
    defaultIssuer: { name: 'ca' },
  });
  expect(world.condition('web', 'Ready', 'TheirCertificate').status).toBe('True');
});

const hook = (notes) =>
  annotated(object('ValidatingWebhookConfiguration', 'hook', { webhooks: [{ name: 'one', clientConfig: {} }] }), notes);
const injected = (world) =>
  Buffer.from(
    world.get('ValidatingWebhookConfiguration', 'hook').webhooks[0].clientConfig.caBundle ?? '',
    'base64',
  ).toString();

it.each([
  ['without --serve-cert-manager', [], {}],
  ['while cert-manager runs', [lease(Date.now())], serving],
])("leaves cert-manager's annotations alone %s", async (_, more, options) => {
  const asking = [
    ingress({ 'cert-manager.io/issuer': 'ca' }),
    hook({ 'cert-manager.io/inject-ca-from': 'default/root' }),
  ];
  const world = await simulate([...pki(), ...asking, ...more], options);
  expect([injected(world), await world.all('TheirCertificate')]).toEqual(['', []]);
});

describe('injection', () => {
  it('follows a Certificate through Stage', async () => {
    const world = await simulate(
      [...theirPki(), theirLeaf('api'), hook({ 'cert-manager.io/inject-ca-from': 'default/api' })],
      serving,
    );
    await world.patch('TheirCertificate', 'root', { metadata: { annotations: { 'perennial.dev/rotate': 'now' } } });
    expect([world.certs('api', 'ca.crt').length, injected(world)]).toEqual([2, world.files('api')['ca.crt']]);
  });

  it('takes a Secret only if that consents', async () => {
    const roots = opensslCA()['tls.crt'];
    const source = secret('roots', { 'ca.crt': roots });
    const world = await simulate([source, hook({ 'cert-manager.io/inject-ca-from-secret': 'default/roots' })], serving);
    expect([injected(world), world.eventsOf('hook')[0].message]).toEqual([
      '',
      expect.stringContaining('allow-direct-injection'),
    ]);
    await world.apply(annotated(source, { 'cert-manager.io/allow-direct-injection': 'true' }));
    expect(injected(world)).toBe(roots);
  });

  it("takes the API server's CA", async () => {
    const apiServerCa = opensslCA()['tls.crt'];
    expect(
      injected(await simulate([hook({ 'cert-manager.io/inject-apiserver-ca': 'true' })], { ...serving, apiServerCa })),
    ).toBe(apiServerCa);
  });
});
