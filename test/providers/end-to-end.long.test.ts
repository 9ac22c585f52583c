/** The built command with real Vault and moto: on a folder, and on a real API server as the chart's account. */
import { createPublicKey } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { csrOf, newKey, signingRequest } from '../cert-manager/support.ts';
import { everyFeature } from '../support/chart.ts';
import { startCluster } from '../support/cluster.ts';
import { folders } from '../support/folder.ts';
import { certificate, condition, intermediate, issuer, kindOf, object } from '../support/manifests.ts';
import { root, secret, selfSigned, theirs, toYaml, tree } from '../support/manifests.ts';
import { bundleKindIn, podFlags, podHandshake, podPki, podRequest, requestKindIn } from '../support/pods.ts';
import { command, perennial, run } from '../support/processes.ts';
import { repository } from '../support/programs.ts';
import { safe } from '../support/safe.ts';
import { keptIn, kmsAction, kmsError, startKms, startTransit } from '../support/servers/key-services.ts';
import { awsEnvironment } from '../support/servers/moto.ts';
import { misbehaviours, proxy } from '../support/servers/stub.ts';
import { handshake } from '../support/tls.ts';
import { certsOf, temporaryFile, verify, verifyFiles, verifyWithCrl } from '../support/x509.ts';
import { leafOf, onCluster, onFolder, refIn, shakeHands, withKeyIn } from './sites.ts';

const services = {};
beforeAll(async () => {
  [services.vault, services.kms] = await Promise.all([startTransit(), startKms()]);
  for (const [name, value] of Object.entries(awsEnvironment(services.kms.url))) vi.stubEnv(name, value);
});
afterAll(() => Promise.all(Object.values(services).map((service) => service.stop())));

const rotation = { stageFor: '1s' };
const signer = (name, secretName = name) => issuer(name, { ca: { secretName }, trustSecretName: `${name}-trust` });
const under = (name) => ({ issuerRef: { name } });
const peer = (name, by) => certificate(name, { dnsNames: ['peer.test'], ...under(by) });
const rootIn = (provider, key) => root('root', { rotation, ...(provider && keptIn(provider, key)) });
const simple = (provider) => [selfSigned(), rootIn(provider), signer('ca', 'root'), peer('api', 'ca')];
const declare = async (site, ...names) =>
  (await Promise.all(names.map((name) => services[name].objects(site.namespace)))).flat();
const done = async (site, ...args) => expect(await site.command(...args)).toMatchObject({ code: 0 });
const isUnder = (files, ca) => certsOf(files['tls.crt']).some((cert) => cert.verify(leafOf(ca).publicKey));
const follows = (site, name, ca) => site.until(async () => isUnder(await site.files(name), ca) && site.files(name));

/** The public key, as the service itself tells it. */
async function keyAt({ provider, name, id }) {
  if (provider === 'kms') {
    const { PublicKey } = await services.kms.call('GetPublicKey', { KeyId: id });
    return createPublicKey({ key: Buffer.from(PublicKey, 'base64'), format: 'der', type: 'spki' });
  }
  const text = (await services.vault.call(`transit/keys/${name}`)).data.keys[id].public_key;
  const jwk = { kty: 'OKP', crv: 'Ed25519', x: Buffer.from(text, 'base64').toString('base64url') };
  return createPublicKey(text.startsWith('-----') ? text : { key: jwk, format: 'jwk' });
}

/** Each of these versions of a CA's Secret has its key in that provider, and nowhere else. */
async function expectKeptIn(site, provider, ...cas) {
  for (const files of cas) {
    expect([files['tls.key'], refIn(files).provider]).toEqual(['', provider]);
    expect((await keyAt(refIn(files))).equals(leafOf(files).publicKey)).toBe(true);
  }
  const texts = [...(await site.stored()), site.log(), ...cas.flatMap(Object.values)];
  expect(withKeyIn(texts, cas.map(leafOf))).toEqual([]);
}

function everywhere(open) {
  it.each([
    ['vault', { algorithm: 'ECDSA', size: 384 }, { algorithm: 'Ed25519' }],
    ['vault', { algorithm: 'Ed25519' }, { algorithm: 'RSA', size: 2048 }],
    ['kms', { algorithm: 'RSA', size: 2048 }, { algorithm: 'ECDSA', size: 521 }],
  ])(
    'does all that a CA does with keys in %s: %j above %j',
    async (provider, rootKey, midKey) => {
      const site = await open();
      await site.apply(
        await declare(site, provider),
        selfSigned(),
        rootIn(provider, rootKey),
        signer('ca', 'root'),
        intermediate('mid', keptIn(provider, midKey)),
        signer('mid'),
        peer('api', 'ca'),
        peer('deep', 'mid'),
      );
      const [first, mid, api, deep] = await Promise.all(['root', 'mid', 'api', 'deep'].map(site.ready));
      expect([api, deep].map((files) => verifyFiles(files))).toEqual(['OK', 'OK']);
      expect(await handshake(api, deep, 'peer.test')).toBe('OK');
      await expectKeptIn(site, provider, first, mid);
      expect(withKeyIn(await site.stored(), [leafOf(api)])).toHaveLength(1);

      const judged = async (files, trust) => verifyWithCrl(files['tls.crt'], await site.files(trust));
      for (const [name, files, trust] of [
        ['api', api, 'ca-trust'],
        ['deep', deep, 'mid-trust'],
      ]) {
        await site.until(async () => (await judged(files, trust)) === 'OK');
        await done(site, 'revoke', name);
        await site.until(async () => /certificate revoked/.test(await judged(files, trust)));
      }
      const good = await site.changed('api', api);

      await done(site, 'rotate', 'root');
      const second = await site.changed('root', first);
      expect(certsOf(second['cross.crt'])[0].verify(leafOf(first).publicKey)).toBe(true);
      for (const name of ['api', 'deep'])
        expect(verify((await follows(site, name, second))['tls.crt'], first['ca.crt'])).toBe('OK');
      // A daily CRL would have run out by then, so this is the old key's last.
      const nextWeek = async (files) =>
        verifyWithCrl(files['tls.crt'], await site.files('ca-trust'), Date.now() + 9 * 86_400_000);
      await site.until(async () => (await nextWeek(good)) === 'OK');
      expect(await nextWeek(api)).toContain('certificate revoked');
      expect((await site.says(refIn(first).name)).text).toContain('can still sign');

      await done(site, 'rotate', 'root', '--compromised');
      const third = await site.changed('root', second);
      for (const name of ['api', 'deep']) {
        await follows(site, name, third);
        const files = await site.until(
          async () => (await site.files(name))['ca.crt'] === third['tls.crt'] && site.files(name),
        );
        expect(verifyFiles(files)).toBe('OK');
        expect(verify(files['tls.crt'], second['ca.crt'])).not.toBe('OK');
      }
      await expectKeptIn(site, provider, second, third, await site.files('mid'));
      await site.until(async () => (await site.command('status', '--strict')).code === 0);
    },
    240_000,
  );

  it('serves a tree whose CAs are in two providers', async () => {
    const site = await open();
    const certificates = [
      { name: 'root', isCA: true, commonName: 'root', duration: '3650d', ...keptIn('kms') },
      { name: 'mid', isCA: true, commonName: 'mid', duration: '365d', signedBy: 'root', ...keptIn('vault') },
      { name: 'api', signedBy: 'mid', dnsNames: ['api.test'] },
    ];
    await site.apply(await declare(site, 'vault', 'kms'), tree('t', { certificates }));
    expect(verifyFiles(await site.ready('t-api'))).toBe('OK');
    await expectKeptIn(site, 'kms', await site.files('t-root'));
    await expectKeptIn(site, 'vault', await site.files('t-mid'));
  });

  it.each(['vault', 'kms'])(
    'keeps in %s an intermediate of an offline root',
    async (provider) => {
      const [site, top] = [await open(), safe('Root')];
      await site.apply(
        await declare(site, provider),
        issuer('safe', { offline: {} }),
        signer('ca'),
        peer('api', 'ca'),
        intermediate('ca', { ...under('safe'), duration: '365d', ...keptIn(provider) }),
      );
      const request = () => site.until(async () => (await site.command('csr', 'ca')).stdout);
      const csr = await request();
      await site.crash();
      expect(await request()).toBe(csr);
      await done(site, 'import', 'ca', ...[top.sign(csr), top.cert, top.crl()].map(temporaryFile));
      const [first, api] = [await site.ready('ca'), await site.ready('api')];
      const flags = async () => ['-crl_check_all', '-CRLfile', temporaryFile((await site.files('ca-trust'))['ca.crl'])];
      await site.until(async () => verify(api['tls.crt'], top.cert, { flags: await flags() }) === 'OK');

      await done(site, 'renew', 'ca');
      await done(site, 'import', 'ca', temporaryFile(top.sign(await request())));
      const second = await site.changed('ca', first);
      expect(await handshake(await follows(site, 'api', second), api, 'peer.test')).toBe('OK');
      await expectKeptIn(site, provider, first, second);
      expect(await services[provider].keys(site.namespace)).toHaveLength(2);
    },
    240_000,
  );

  it('moves a live root into Vault, on to KMS and back, and no handshake fails', async () => {
    const site = await open();
    await site.apply(
      await declare(site, 'vault', 'kms'),
      simple(),
      intermediate('mid'),
      signer('mid'),
      peer('deep', 'mid'),
    );
    const roots = [await site.ready('root')];
    await Promise.all(['api', 'deep'].map(site.ready));
    const stop = shakeHands(site, ['api', 'deep']);
    for (const provider of ['vault', 'kms', undefined]) {
      await site.apply(rootIn(provider));
      roots.push(await site.changed('root', roots.at(-1)));
      for (const name of ['api', 'deep']) await follows(site, name, roots.at(-1));
      if (provider) await expectKeptIn(site, provider, roots.at(-1));
    }
    const { copies, failures } = await stop();
    expect(failures).toEqual([]);
    expect(copies).toBeGreaterThanOrEqual(8);
    expect(roots.at(-1)['key.ref']).toBeUndefined();
    expect(withKeyIn([roots.at(-1)['tls.key']], [leafOf(roots.at(-1))])).toHaveLength(1);
    for (const service of Object.values(services)) expect(await service.keys(site.namespace)).toHaveLength(1);

    // Once its owner has destroyed a key, it is no longer told of.
    const [inVault, inKms] = [refIn(roots[1]), refIn(roots[2])];
    for (const { name } of [inVault, inKms]) await site.says(name);
    await services.kms.call('ScheduleKeyDeletion', { KeyId: inKms.id, PendingWindowInDays: 7 });
    await site.crash();
    await site.until(async () => !(await site.says(inVault.name)).text.includes(inKms.name));
  }, 240_000);

  it('keeps leaves Ready while Vault is down, warns of their renewal, and goes on when it is back', async () => {
    const [site, { vault }] = [await open(), services];
    const apart = [root('own'), signer('own')];
    await site.apply(await declare(site, 'vault'), simple('vault'), apart);
    const [before, api] = [await site.ready('root'), await site.ready('api')];
    await vault.stop();
    try {
      await site.apply(peer('late', 'ca'), peer('local', 'own'));
      expect(verifyFiles(await site.ready('local'))).toBe('OK');
      expect(await site.says('ECONNREFUSED', '--strict')).toMatchObject({ code: 1 });
      await site.crash();
      const { stdout } = await site.until(async () => {
        const explained = await site.command('explain', 'api');
        return explained.stdout.includes('KeyProvider') && explained;
      });
      expect(stdout).toMatch(/renew/i);
      const { items } = JSON.parse((await site.command('status', '-o', 'json')).stdout);
      const readyOf = (name) =>
        condition(
          items.find(({ metadata }) => metadata.name === name),
          'Ready',
        ).status;
      expect(['root', 'api', 'late'].map(readyOf)).toEqual(['True', 'True', 'False']);
    } finally {
      await vault.start();
    }
    expect(verifyFiles(await site.until(() => site.files('late'), { timeout: 120_000 }))).toBe('OK');
    await site.until(async () => (await site.command('status', '--strict')).code === 0);
    expect([await site.files('root'), await site.files('api')]).toEqual([before, api]);
  }, 240_000);

  it.each(['CreateKey', 'CreateAlias', 'Sign'])(
    'makes one key, though it is killed when KMS has done %s',
    async (action) => {
      const [site, front] = [await open(), await proxy(services.kms.url)];
      onTestFinished(() => front.close());
      let crashed;
      front.hook = async (call, usual) => {
        if (crashed || kmsAction(call) !== action) return undefined;
        const reply = await usual();
        await (crashed = site.crash());
        return reply;
      };
      await site.apply(services.kms.objects(site.namespace, { endpoint: front.url }), simple('kms'));
      expect(verifyFiles(await site.ready('api'))).toBe('OK');
      expect(crashed).toBeDefined();
      expect(await services.kms.keys(site.namespace)).toEqual([refIn(await site.files('root')).name]);
    },
  );

  it('slows down when KMS throttles, and signs each leaf once', async () => {
    const [site, front] = [await open(), await proxy(services.kms.url)];
    onTestFinished(() => front.close());
    await site.apply(services.kms.objects(site.namespace, { endpoint: front.url }), simple('kms'));
    await site.ready('api');
    await site.until(async () => (await site.files('ca-trust'))['ca.crl']);
    const names = Array.from({ length: 40 }, (_, index) => `leaf-${index}`);
    let [calls, signed] = [0, 0];
    front.hook = (call) =>
      ++calls % 10 === 0 ? kmsError('ThrottlingException') : void (signed += kmsAction(call) === 'Sign');
    await site.apply(names.map((name) => peer(name, 'ca')));
    for (const name of names)
      expect(leafOf(await site.ready(name)).verify(leafOf(await site.files('root')).publicKey)).toBe(true);
    expect(calls).toBeGreaterThan(names.length);
    expect(signed).toBe(names.length);
  });

  it.each(['vault', 'kms'])("signs with no other namespace's key in %s, even with a shared login", async (provider) => {
    const [site, service] = [await open(), services[provider]];
    const [other, front] = [await site.anotherNamespace(), await proxy(service.url, { tls: provider === 'vault' })];
    onTestFinished(() => front.close());
    const login = provider === 'vault' && { login: await service.appRole(site.namespace, other) };
    await site.apply(await service.objects(site.namespace, { ...login }), simple(provider));
    const files = await site.ready('root');
    const ref = refIn(files);
    const renamed = JSON.stringify({ ...ref, name: ref.name.replace(site.namespace, other) });
    const copies = { copied: files, renamed: { ...files, 'key.ref': renamed } };
    await site.apply(
      await service.objects(other, { ...login, [login ? 'server' : 'endpoint']: front.url }),
      ...Object.entries(copies).map(([name, copy]) => [
        secret(`${other}/${name}`, copy),
        issuer(`${other}/${name}`, { ca: { secretName: name } }),
        certificate(`${other}/${name}-leaf`, under(name)),
      ]),
    );
    await site.says(`a key of the namespace ${site.namespace}`, '-n', other);
    await site.says(login ? 'key not found' : 'lacks the tag', '-n', other);
    for (const name of Object.keys(copies)) await expect(site.files(`${name}-leaf`, other)).rejects.toThrow();
    expect(front.requests.filter((call) => call.path.includes(ref.name) || kmsAction(call) === 'Sign')).toEqual([]);
  });

  it('refuses what KMS cannot do, and makes no key for it', async () => {
    const site = await open();
    await site.apply(await declare(site, 'kms'), selfSigned(), rootIn('kms', { algorithm: 'Ed25519' }));
    await site.says('Use ECDSA or RSA');
    expect(await services.kms.keys(site.namespace)).toEqual([]);
  });
}

describe('on a folder', () => {
  everywhere(onFolder);

  it('says that a key in use was deleted, and makes a new root once its Secret is deleted', async () => {
    const [site, { vault }] = [onFolder(), services];
    await site.apply(await declare(site, 'vault'), simple('vault'));
    const [first] = await Promise.all(['root', 'api'].map(site.ready));
    const path = `transit/keys/${refIn(first).name}`;
    await vault.call(`${path}/config`, { deletion_allowed: true });
    await vault.call(path, undefined, undefined, 'DELETE');
    await site.apply(peer('late', 'ca'));
    expect(await site.says('delete Secret root', '--strict')).toMatchObject({ code: 1 });
    rmSync(join(site.folder.out, site.namespace, 'root'), { recursive: true });
    const second = await site.changed('root', first);
    for (const name of ['api', 'late']) expect(verifyFiles(await follows(site, name, second))).toBe('OK');
    await expectKeptIn(site, 'vault', second);
    expect((await site.files('api'))['ca.crt']).toContain(first['tls.crt']);
  });

  it('leaves a provider that hangs with --compromised, and serves other CAs meanwhile', async () => {
    const [site, front] = [onFolder('--issuer-timeout=15s'), await proxy(services.vault.url, { tls: true })];
    onTestFinished(() => front.close());
    await site.apply(
      await services.vault.objects(site.namespace, { server: front.url }),
      await declare(site, 'kms'),
      simple('vault'),
      root('own'),
      signer('own'),
    );
    const [first] = await Promise.all(['root', 'api'].map(site.ready));
    await site.until(async () => (await site.files('ca-trust'))['ca.crl']);
    front.reset();
    front.hook = misbehaviours.hangs;
    await site.apply(Array.from({ length: 50 }, (_, index) => peer(`waits-${index}`, 'ca')));
    await site.until(() => front.requests.length >= 16);
    await site.apply(peer('local', 'own'));
    expect(verifyFiles(await site.ready('local'))).toBe('OK');
    await site.apply(rootIn('kms'));
    await done(site, 'rotate', 'root', '--compromised');
    await site.until(async () => refIn(await site.files('root')).provider === 'kms');
    const second = await site.files('root');
    expect(second['ca.crt']).not.toContain(first['tls.crt']);
    expect(verifyFiles(await follows(site, 'api', second))).toBe('OK');
  });

  it('moves an intermediate of a PKI engine, but no root that has to keep its key', async () => {
    const [site, { vault }] = [onFolder(), services];
    const auth = { tokenSecretRef: { name: 'token' } };
    const cas = (key) => [
      root('root', { rotation, privateKey: { rotationPolicy: 'Never', ...key } }),
      intermediate('mid', { ...under('engine'), duration: '30d', privateKey: key }),
    ];
    await site.apply(
      await declare(site, 'kms'),
      selfSigned(),
      cas({}),
      signer('ca', 'root'),
      peer('api', 'ca'),
      signer('mid'),
      peer('deep', 'mid'),
      secret('token', { token: await vault.token({ policies: ['root'] }) }),
      issuer('engine', {
        vault: { server: vault.url, caBundle: vault.caBundle, path: 'pki/root/sign-intermediate', auth },
      }),
    );
    const [first, mid] = await Promise.all(['root', 'mid', 'api', 'deep'].map(site.ready));
    await site.apply(cas({ providerRef: { name: 'kms' } }));
    const moved = await site.changed('mid', mid);
    expect(verify((await follows(site, 'deep', moved))['tls.crt'], await vault.root())).toBe('OK');
    await expectKeptIn(site, 'kms', moved);
    await site.says('Set rotationPolicy: Always');
    expect(await site.files('root')).toEqual(first);
  });

  it('keeps a token alive past two of its lifetimes', async () => {
    const [site, { vault }] = [onFolder(), services];
    const token = await vault.token({ policies: await vault.policies([site.namespace]), period: '6s' });
    const age = async () => Date.now() - Date.parse((await vault.call('auth/token/lookup', { token })).data.issue_time);
    await site.apply(
      await vault.objects(site.namespace, { auth: { tokenSecretRef: { name: 'token' } } }),
      secret('token', { token }),
      simple('vault'),
    );
    await site.until(async () => (await age()) > 13_000);
    await site.apply(peer('late', 'ca'));
    expect(verifyFiles(await site.ready('late'))).toBe('OK');
  });

  it("loads a driver only for its own type, and AWS's SDK only for KMS", async () => {
    const loaded = [];
    for (const provider of [undefined, 'vault', 'kms']) {
      const { dir, out } = folders([...((await services[provider]?.objects()) ?? []), ...simple(provider)]);
      const env = { ...process.env, NODE_DEBUG: 'esm' };
      const { code, stderr } = await run(process.execPath, [command, 'run', '--once', '--dir', dir, '--out', out], {
        env,
      });
      const files = new Set(stderr.match(/file:\/\/[^\s']+\/dist\/[^\s']+\.js/g));
      const source = [...files].map((url) => readFileSync(new URL(url), 'utf8')).join();
      loaded.push([code, source.includes('min_encryption_version'), source.includes('AWS4-HMAC-SHA256')]);
    }
    expect(loaded).toEqual([
      [0, false, false],
      [0, true, false],
      [0, false, true],
    ]);
  });

  it('calls no provider for check, forecast or a dry run', async () => {
    const site = onFolder();
    const fronts = [await proxy(services.vault.url, { tls: true }), await proxy(services.kms.url)];
    onTestFinished(() => fronts.forEach((front) => front.close()));
    await site.apply(
      await services.vault.objects(site.namespace, { server: fronts[0].url }),
      services.kms.objects(site.namespace, { endpoint: fronts[1].url }),
      selfSigned(),
      root('root', { duration: '60d', ...keptIn('vault') }),
      signer('ca', 'root'),
      intermediate('mid', { duration: '15d', ...keptIn('kms') }),
      signer('mid'),
      certificate('deep', { duration: '4d', ...under('mid') }),
    );
    await site.ready('deep');
    await site.stop();
    for (const front of fronts) front.reset();
    const { dir, out } = site.folder;
    expect(await perennial('check', dir)).toMatchObject({ code: 0 });
    for (const more of [[], ['--out', out]])
      expect(await perennial('forecast', '--dir', dir, '--for', '60d', ...more)).toMatchObject({
        code: 0,
        stdout: expect.stringMatching(/promot/i),
      });
    await done(site, 'rotate', 'root', '--dry-run');
    expect(fronts.map((front) => front.requests)).toEqual([[], []]);
  });
});

describe('on a cluster', () => {
  const running = {};
  beforeAll(async () => {
    const cluster = (running.cluster = await startCluster({ flags: podFlags }));
    await cluster.kubectl(['apply', '-f', '-'], (await perennial('crds', '--cert-manager')).stdout);
    await cluster.namespace('cert-manager');
    await cluster.grant({ ...everyFeature, podCertificates: true });
    running.start = () => cluster.startOperator('--serve-cert-manager', '--cert-manager-grace=0', '--pod-certificates');
    running.operator = running.start();
  }, 240_000);
  afterAll(() => Promise.all([running.operator?.stop(), running.cluster?.stop()]));

  everywhere(() => onCluster(running));

  it('signs requests of both kinds', async () => {
    const [site, { cluster }] = [await onCluster(running), running];
    const pem = csrOf(newKey(), '/CN=asks', ['subjectAltName=DNS:asks.test']);
    await site.apply(
      await declare(site, 'vault'),
      simple('vault'),
      theirs(issuer('theirs', { ca: { secretName: 'root' } })),
    );
    const trusted = (await site.ready('root'))['ca.crt'];
    const signerName = `issuers.cert-manager.io/${site.namespace}.theirs`;
    const requests = [
      signingRequest(`${site.namespace}/asks`, pem, under('theirs')),
      object('CertificateSigningRequest', 'asks', {
        spec: { signerName, request: btoa(pem), usages: ['digital signature'] },
      }),
    ];
    await site.apply(requests);
    await cluster.kubectl(['certificate', 'approve', 'asks']);
    for (const request of requests) {
      const issued = await site.until(
        async () => (await cluster.store.get(kindOf(request), request.metadata)).status.certificate,
      );
      expect(verify(atob(issued), trusted)).toBe('OK');
    }
  });

  it('signs for Pods, before and after a rotation', async () => {
    const [site, { cluster }] = [await onCluster(running), running];
    const requestKind = requestKindIn('v1alpha1');
    await site.apply(services.kms.objects('perennial'), podPki({ rotation, ...keptIn('kms') }));
    const roots = () => cluster.store.get(bundleKindIn('v1beta1'), { name: 'perennial.dev:pods:roots' });
    async function pod() {
      const { key, request } = podRequest({ namespace: site.namespace });
      await cluster.store.create(requestKind, request);
      const cert = await site.until(
        async () => (await cluster.store.get(requestKind, request.metadata)).status.certificateChain,
      );
      return { key, cert, ca: (await site.until(roots)).spec.trustBundle };
    }
    const [early, first] = [await pod(), await site.files('root', 'perennial')];
    await done(site, 'rotate', 'root', '-n', 'perennial');
    const late = await site.until(async () => ((one) => certsOf(one.cert).length === 2 && one)(await pod()), {
      every: 500,
    });
    expect([await podHandshake(early, late), await podHandshake(late, early)]).toEqual(['OK', 'OK']);
    await expectKeptIn(site, 'kms', first, await site.files('root', 'perennial'));
  });

  it('logs in to Vault as a service account', async () => {
    const [site, { cluster }, { vault }] = [await onCluster(running), running, services];
    const { namespace } = site;
    await vault.call('sys/auth/kubernetes', { type: 'kubernetes' });
    await vault.call('auth/kubernetes/config', {
      kubernetes_host: cluster.server,
      kubernetes_ca_cert: cluster.ca,
      token_reviewer_jwt: cluster.token,
      disable_local_ca_jwt: true,
    });
    await vault.call('auth/kubernetes/role/keys', {
      bound_service_account_names: 'keys',
      bound_service_account_namespaces: namespace,
      audience: `vault://${namespace}/vault`,
      token_policies: await vault.policies([namespace]),
      token_no_default_policy: true,
    });
    for (const line of [
      'serviceaccount keys',
      'role keys --verb=create --resource=serviceaccounts/token --resource-name=keys',
      'rolebinding keys --role=keys --serviceaccount=perennial:perennial',
    ])
      await cluster.kubectl(['create', ...line.split(' '), '-n', namespace]);
    const auth = { kubernetes: { role: 'keys', serviceAccountRef: { name: 'keys' } } };
    await site.apply(await vault.objects(namespace, { auth }), simple('vault'));
    expect(verifyFiles(await site.ready('api'))).toBe('OK');
  });

  it('takes the examples, and refuses a provider for a leaf', async () => {
    const dryRun = (args, input) => running.cluster.kubectl(['create', '--dry-run=server', '-f', ...args], input);
    await running.cluster.namespace('pki');
    expect(await dryRun([join(repository, 'examples', 'key-providers')])).toMatchObject({ code: 0 });
    expect((await dryRun(['-'], toYaml([certificate('api', keptIn('vault'))]))).stderr).toContain('only for a CA');
  });
});
