import { createPrivateKey } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { hour, minute } from '../../src/api/time.ts';
import { StoreError } from '../../src/runtime/store.ts';
import { csrOf, newKey, serving, signingRequest } from '../cert-manager/support.ts';
import { caIssuer, certificate, clusterIssuer, intermediate, issuer, secret } from '../support/manifests.ts';
import { bundleKindIn, podHandshake, podIssuer, podPki, podRequest, requestKindIn } from '../support/pods.ts';
import { refuses } from '../support/refusals.ts';
import { World } from '../support/world.ts';
import { caExtensions, certsOf, endOf, openssl, opensslCA, prints, startOf, verify } from '../support/x509.ts';

const bundleRef = { name: 'perennial.dev:pods:roots' };
const ofPods = { issuerRef: { kind: 'ClusterIssuer', name: 'pods' } };

class PodWorld extends World {
  /** What discovery says. */
  versions = { PodCertificateRequest: 'v1', ClusterTrustBundle: 'v1' };
  refusesBundles = false;

  constructor(options) {
    super({ podCertificates: true, ...options });
    this.options.access = {
      resourceOf: async (group, kind) => this.versions[kind] && { apiVersion: `${group}/${this.versions[kind]}` },
    };
    this.wrap = refuses(
      'patch',
      (kind) => this.refusesBundles && kind.kind === 'ClusterTrustBundle',
      'It is forbidden.',
    );
  }

  get bundleKind() {
    return bundleKindIn(this.versions.ClusterTrustBundle);
  }

  get roots() {
    return this.store.peek(this.bundleKind, bundleRef)?.spec.trustBundle;
  }

  says = (type, name = 'pods') => this.condition(name, type, 'ClusterIssuer');

  async ask(options) {
    const [kind, { key, request }] = [requestKindIn(this.versions.PodCertificateRequest), podRequest(options)];
    await this.store.create(kind, request);
    await this.settle();
    const status = () => this.store.peek(kind, request.metadata).status;
    return { key, name: request.metadata.name, status, cert: status()?.certificateChain };
  }
}

async function pods(manifests = podPki(), { versions, ...options } = {}) {
  const world = new PodWorld(options);
  Object.assign(world.versions, versions);
  await world.apply(manifests);
  await world.start();
  return world;
}

const broughtCA = (ca) => [secret('perennial/root', ca), podIssuer()];
const underIntermediate = (rootSpec) => [
  ...podPki(rootSpec, {}, { ca: { secretName: 'mid' } }),
  issuer('perennial/ca', { ca: { secretName: 'root' }, policy: { allowCA: true, commonNames: ['mid'] } }),
  intermediate('perennial/mid', { duration: '10d' }),
];

describe('a Pod', () => {
  it.each([
    ['v1alpha1', 'v1alpha1', undefined],
    ['v1beta1', 'v1beta1', undefined],
    ['v1beta1', 'v1beta1', []],
    ['v1', 'v1', []],
  ])('gets an X.509-SVID in one write, in %s and %s, with the stub %j', async (request, bundle, stub) => {
    const world = await pods(podPki(), { versions: { PodCertificateRequest: request, ClusterTrustBundle: bundle } });
    await world.ask();
    let pod;
    const writes = await world.writesDuring(async () => (pod = await world.ask({ namespace: 'shop', stub })));
    expect(writes).toEqual([`PodCertificateRequest shop/${pod.name} status`]);
    expect(verify(pod.cert, world.roots, { at: world.now })).toBe('OK');
    const text = openssl(['x509', '-noout', '-text'], pod.cert);
    expect(text).toMatch(/Subject Alternative Name: critical\s+URI:spiffe:\/\/example.org\/ns\/shop\/sa\/api\n/);
    expect(text).toMatch(/Key Usage: critical\s+Digital Signature\n/);
    expect(text).toMatch(/TLS Web Server Authentication, TLS Web Client Authentication\n[^]*CA:FALSE/);
    const [[leaf], { notBefore, beginRefreshAt, notAfter }] = [certsOf(pod.cert), pod.status()];
    const times = [0, 16, 24].map((hours) => startOf(leaf) + hours * hour);
    expect([notBefore, beginRefreshAt, notAfter].map(Date.parse)).toEqual(times);
    expect([await world.restart(), await world.problems()]).toEqual([[], []]);
  });

  it('gets one from a kubelet whose key is hidden in v1', async () => {
    const world = await pods();
    const { key, request } = podRequest();
    const sent = { ...request, spec: { ...request.spec } };
    for (const field of ['pkixPublicKey', 'proofOfPossession']) delete request.spec[field];
    const { get } = world.store;
    world.store.get = async (kind, ref) =>
      kind.apiVersion === 'certificates.k8s.io/v1beta1'
        ? { ...world.store.peek(requestKindIn('v1'), ref), spec: sent.spec }
        : get.call(world.store, kind, ref);
    await world.store.create(requestKindIn('v1'), request);
    await world.settle();
    const [leaf] = certsOf(world.store.peek(requestKindIn('v1'), request.metadata).status.certificateChain);
    expect(leaf.checkPrivateKey(createPrivateKey(key))).toBe(true);
  });

  it('gets nothing of what its signing request asks for, and is not bound by the policy', async () => {
    const world = await pods(podPki({}, { duration: '2h' }, { policy: { namespaces: ['other'], maxDuration: '1h' } }));
    const stub = ['-subj', '/CN=admin', '-addext', 'subjectAltName=URI:spiffe://example.org/ns/kube-system/sa/admin'];
    const [leaf] = certsOf((await world.ask({ stub: [...stub, '-addext', caExtensions[0]] })).cert);
    expect(leaf).toMatchObject({ ca: false, subjectAltName: 'URI:spiffe://example.org/ns/default/sa/api' });
    expect([leaf.subject ?? '', endOf(leaf) - startOf(leaf)]).toEqual(['', 2 * hour]);
  });

  it.each([
    ['NamespaceNotServed', { namespace: 'other' }],
    ['NotAPodSigner', { signerName: 'perennial.dev/plain' }],
    ['InvalidUnverifiedUserAnnotations', { unverifiedUserAnnotations: { 'example.org/name': 'admin' } }],
    ['UnsupportedKeyType', { keyType: ['ec', { namedCurve: 'secp256k1' }] }],
    ['UnsupportedKeyType', { pkixPublicKey: 'AAAA' }],
  ])('is denied with %s', async (reason, options) => {
    const plain = clusterIssuer('plain', { ca: { secretName: 'root' } });
    const world = await pods([...podPki({}, { namespaces: ['default'] }), plain]);
    const { status, name } = await world.ask(options);
    expect(status()).toEqual({ conditions: [expect.objectContaining({ type: 'Denied', status: 'True', reason })] });
    expect(world.reasons(name)).toEqual([reason]);
  });

  it.each([
    ['names', () => podPki({ nameConstraints: { permitted: { uriDomains: ['example.com'] } } })],
    ['usages', () => broughtCA(opensslCA({ extensions: [...caExtensions, 'extendedKeyUsage=serverAuth'] }))],
  ])('is denied under a CA that is limited to other %s, which the issuer has warned of', async (_, pki) => {
    const world = await pods(pki());
    expect(await world.problems()).toEqual(['ClusterIssuer pods RequestRefused']);
    expect((await world.ask()).status().conditions).toMatchObject([{ type: 'Denied', reason: 'RequestRefused' }]);
  });

  it('is left to its own signer', async () => {
    const world = await pods();
    expect((await world.ask({ signerName: 'example.org/pods' })).status()).toBeUndefined();
    expect(await world.problems()).toEqual([]);
  });

  it('waits with a warning for an issuer that is missing or not ready', async () => {
    const world = await pods([]);
    const { status, name } = await world.ask();
    expect(await world.problems()).toEqual([`PodCertificateRequest ${name} IssuerNotFound`]);
    await world.apply(podIssuer());
    expect(await world.problems()).toContain(`PodCertificateRequest ${name} IssuerNotReady`);
    expect(status()).toBeUndefined();
    await world.apply(podPki());
    expect([status().conditions[0].type, await world.problems()]).toEqual(['Issued', []]);
  });

  it('gets no longer than its CA has, and waits once that is under an hour', async () => {
    const ca = opensslCA({ days: 1 });
    const [world, end] = [await pods(broughtCA(ca)), endOf(certsOf(ca['tls.crt'])[0])];
    await world.advanceTo(end - 61 * minute);
    expect(Date.parse((await world.ask()).status().notAfter)).toBe(end);
    await world.advance('1m');
    expect(world.says('SignsPods')).toMatchObject({ status: 'False', reason: 'IssuerExpiring' });
    expect((await world.ask()).status()).toBeUndefined();
  });
});

describe('a rotation', () => {
  // A kubelet refreshes the certificate and the roots apart, so any one of either may meet any other.
  it.each([
    ['a root', podPki],
    ['an intermediate', underIntermediate],
  ])('fails no handshake between Pods under %s, whenever each got its certificate and its roots', async (_, pki) => {
    // Handshakes go by the real clock, so the story ends now.
    const world = await pods(pki(), { start: Date.now() - 3 * hour });
    const [certs, bundles] = [[], new Set()];
    const look = async () => (certs.push(await world.ask({ stub: [] })), bundles.add(world.roots));
    await look();
    for (let round = 0; round < 2; round++) {
      await world.request('perennial/root', 'rotate');
      await look();
      await world.advance('1h');
      await look();
    }
    expect([...bundles].map((roots) => certsOf(roots).length)).toEqual([1, 2, 3]);
    expect(certsOf(certs.at(-1).cert).length - certsOf(certs[0].cert).length).toBe(2);
    for (const { key, cert } of certs)
      for (const ca of bundles) expect(await podHandshake({ key, cert, ca }, { key, cert, ca })).toBe('OK');
    const [first, last] = [certs[0], certs.at(-1)].map(({ key, cert }) => ({ key, cert }));
    expect(await podHandshake({ ...first, ca: [...bundles][0] }, { ...last, ca: world.roots })).toBe('OK');
    const stranger = opensslCA()['tls.crt'];
    expect(await podHandshake({ ...last, ca: stranger }, { ...last, ca: world.roots })).toContain('server refused');
  });

  it('keeps the old root until the longest Pod certificate has ended, though nothing remembers that Pod', async () => {
    const world = await pods(podPki({}, { duration: '30d' }));
    const before = world.roots;
    await world.request('perennial/root', 'rotate');
    await world.advance(hour - 1000);
    const old = await world.ask({ maxExpirationSeconds: 7_862_400 });
    await world.apply(podIssuer({ duration: '1h' }));
    await world.restart();
    await world.advanceTo(endOf(certsOf(old.cert)[0]) - 1000);
    expect(verify(old.cert, world.roots, { at: world.now })).toBe('OK');
    await world.advance('5m');
    expect(world.roots).toBe(world.files('perennial/root')['tls.crt']);
    const { cert } = await world.ask();
    for (const roots of [before, world.roots]) expect(verify(cert, roots, { at: world.now })).toBe('OK');
  });

  it.each([
    ['a root', podPki],
    ['an intermediate', underIntermediate],
  ])('waits for the bundle of a signer with %s', async (_, pki) => {
    const world = await pods(pki({ rotation: { stageFor: '1m' } }));
    world.refusesBundles = true;
    await world.request('perennial/root', 'rotate');
    await world.advance('3m');
    const step = () => world.condition('perennial/root', 'Rotating');
    expect(step()).toMatchObject({ reason: 'Staged', message: expect.stringContaining(bundleRef.name) });
    expect(await world.problems()).toEqual(['ClusterIssuer pods WriteFailed']);
    world.refusesBundles = false;
    await world.advance('10s');
    expect([step().reason, await world.problems()]).toEqual(['Promoted', []]);
  });

  it('gives kubelets time where a path length rules out a cross certificate', async () => {
    const extensions = ['basicConstraints=critical,CA:TRUE,pathlen:0', caExtensions[1]];
    const ca = opensslCA({ subject: '/CN=root', extensions });
    const adopted = secret('perennial/root', ca, { type: 'kubernetes.io/tls' });
    const world = await pods([adopted, ...podPki({ rotation: { stageFor: '0' } })]);
    const before = world.roots;
    await world.request('perennial/root', 'rotate');
    const staged = world.roots;
    await world.advance('119s');
    expect(verify((await world.ask()).cert, before, { at: world.now })).toBe('OK');
    await world.advance('1s');
    expect(world.condition('perennial/root', 'Rotating').reason).toBe('Promoted');
    expect(verify((await world.ask()).cert, staged, { at: world.now })).toBe('OK');
  });

  it('has Pods wait for kubelets when the CA is replaced, and keeps the old root for its certificates', async () => {
    const [first, second] = [opensslCA(), opensslCA()];
    const world = await pods(broughtCA(first));
    const old = await world.ask();
    world.refusesBundles = true;
    await world.overwrite('perennial/root', second);
    const { status } = await world.ask();
    await world.advance('5m');
    world.refusesBundles = false;
    await world.advance('115s');
    expect([status(), world.says('SignsPods').reason]).toEqual([undefined, 'Staged']);
    await world.advance('15s');
    expect([world.says('SignsPods').status, await world.problems()]).toEqual(['True', []]);
    await world.advance('23h');
    for (const cert of [old.cert, status().certificateChain])
      expect(verify(cert, world.roots, { at: world.now })).toBe('OK');
    await world.advance('2h');
    expect(world.roots).toBe(second['tls.crt']);
  });

  it("keeps an intermediate's root for Pods when the issuer is pointed elsewhere", async () => {
    const short = certificate('short', { ...ofPods, duration: '1h' });
    const world = await pods([...underIntermediate(), short, secret('perennial/other', opensslCA())]);
    const { cert } = await world.ask();
    await world.apply(podIssuer({}, { ca: { secretName: 'other' } }));
    await world.advance('23h');
    expect(verify(cert, world.roots, { at: world.now })).toBe('OK');
  });

  it('takes a compromised root out at once, also for an issuer that has stopped signing for Pods', async () => {
    const world = await pods();
    await world.request('perennial/root', 'rotate-compromised');
    expect(verify((await world.ask()).cert, world.roots, { at: world.now })).toBe('OK');
    await world.apply(podIssuer({}, { podCertificates: undefined }));
    await world.request('perennial/root', 'rotate-compromised');
    expect(prints(certsOf(world.roots))).toEqual(prints(world.certs('perennial/root')));
  });
});

describe('a ClusterTrustBundle', () => {
  it('is repaired, and stays while its CA or its issuer is missing', async () => {
    const ca = opensslCA();
    const world = await pods(broughtCA(ca));
    await world.store.patch(world.bundleKind, bundleRef, { spec: { trustBundle: opensslCA()['tls.crt'] } });
    await world.settle();
    expect(world.roots).toBe(ca['tls.crt']);
    await world.delete('Secret', 'perennial/root');
    await world.delete('ClusterIssuer', 'pods');
    expect(world.roots).toBe(ca['tls.crt']);
  });
});

describe('a signer', () => {
  it.each([
    [{ isCA: true }],
    ...[
      'example.org/ns/a/sa/b',
      'example.org',
      'EXAMPLE.org/x',
      'me@example.org:1/x',
      'example.org./x',
      '%65xample.org/x',
    ].map((rest) => [{ uris: [`spiffe://${rest}`] }]),
  ])('refuses a Certificate with %j', async (spec) => {
    const world = await pods([...podPki(), certificate('api', { ...ofPods, ...spec })]);
    expect(world.condition('api', 'Issuing')).toMatchObject({
      reason: 'PolicyDenied',
      message: expect.stringContaining('spec.podCertificates'),
    });
    expect(world.get('Secret', 'api')).toBeUndefined();
  });

  it('refuses those whatever its policy, and signs other names', async () => {
    const policy = { allowCA: true, dnsNames: ['*.test'], uris: ['spiffe://*/*'] };
    const specs = {
      ca: { isCA: true },
      own: { uris: ['spiffe://example.org/x'] },
      far: { uris: ['spiffe://example.org.uk/x'] },
    };
    const certificates = Object.entries(specs).map(([name, spec]) => certificate(name, { ...ofPods, ...spec }));
    const world = await pods([...podPki({}, {}, { policy }), ...certificates]);
    expect(Object.keys(specs).map((name) => world.condition(name).status)).toEqual(['False', 'False', 'True']);
  });

  it('refuses them to a CertificateRequest too', async () => {
    const issuerRef = { ...ofPods.issuerRef, group: 'perennial.dev' };
    const ask = (name, uri, isCA) =>
      signingRequest(name, csrOf(newKey(), '/CN=a', [`subjectAltName=URI:${uri}`]), { issuerRef, isCA });
    const world = await pods(podPki(), serving);
    await world.apply(ask('own', 'SPIFFE://Example.org/x'), ask('ca', 'urn:a', true), ask('far', 'spiffe://far.org/x'));
    const ready = (name) => world.condition(name, 'Ready', 'TheirCertificateRequest').reason;
    expect(['own', 'ca', 'far'].map(ready)).toEqual(['Denied', 'Denied', 'Issued']);
  });

  const beside = (more) => clusterIssuer('other', { ca: { secretName: 'root' }, ...more });
  const allowing = (...uris) => beside({ policy: { uris } });
  it.each([
    ['has no policy', true, beside()],
    ['signs CAs', true, beside({ policy: { allowCA: true } })],
    ['allows the trust domain', true, allowing('spiffe://example.org/ns/$(namespace)/sa/*')],
    ['allows it by a pattern', true, allowing('https://a.test', '*://*.ORG/*')],
    ['signs for other Pods, with no policy', true, podIssuer({ trustDomain: 'other.org' }, {}, 'other')],
    ['has an intermediate', true, [...underIntermediate().slice(3), caIssuer('perennial/other', 'mid')]],
    ['allows other URIs', false, allowing('spiffe://example.com/*', 'https://example.org/*')],
    ['signs for the same Pods', false, podIssuer({}, {}, 'other')],
    ['has another root', false, [secret('perennial/far', opensslCA()), beside({ ca: { secretName: 'far' } })]],
  ])('beside an issuer that %s is warned of: %s', async (_, warns, other) => {
    const world = await pods();
    await world.apply(other);
    expect((await world.problems()).includes('ClusterIssuer pods TrustDomainShared')).toBe(warns);
    expect(world.says('Exclusive').message.includes('other would sign')).toBe(warns);
  });

  it('is no longer warned of once the other issuer has a policy, or only signs its intermediate', async () => {
    const world = await pods([...underIntermediate(), beside()]);
    expect(await world.problems()).toEqual(['ClusterIssuer pods TrustDomainShared']);
    await world.apply(beside({ policy: { dnsNames: ['*.test'] } }));
    expect(await world.problems()).toEqual([]);
  });

  it.each([
    ['without the flag', { podCertificates: false }, '--pod-certificates'],
    [
      'without the APIs',
      { versions: { PodCertificateRequest: undefined, ClusterTrustBundle: undefined } },
      'feature gate',
    ],
  ])('says so %s, and holds up nothing', async (_, options, cure) => {
    const world = await pods([...podPki(), certificate('api', ofPods)], options);
    expect(await world.problems()).toEqual(['ClusterIssuer pods PodsNotServed']);
    expect(world.says('SignsPods').message).toContain(cure);
    await world.request('perennial/root', 'rotate');
    await world.advance('1h');
    expect(world.condition('perennial/root', 'Rotating').reason).toBe('Promoted');
  });

  it('follows the cluster to another version of the API', async () => {
    const world = await pods(podPki(), { versions: { PodCertificateRequest: 'v1alpha1' } });
    const { list, watch } = world.store;
    const upgrade = world.backUp();
    world.versions.PodCertificateRequest = 'v1beta1';
    upgrade();
    for (const [name, method] of Object.entries({ list, watch }))
      world.store[name] = (kind, ...rest) =>
        kind.apiVersion.endsWith('v1alpha1')
          ? Promise.reject(new StoreError('NotFound', 'There is no such resource.'))
          : method.call(world.store, kind, ...rest);
    await world.advance('10s');
    expect(verify((await world.ask()).cert, world.roots, { at: world.now })).toBe('OK');
  });
});
