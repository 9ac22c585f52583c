/** Today's code takes up what each release stored, changes nothing, and finishes what was under way. */
import { createPrivateKey, randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { mounted, opensslContents } from '../support/keystores.ts';
import { certsOf, prints, verify, verifyFiles, verifyWithCrl } from '../support/x509.ts';
import { decodeFiles, object, secret } from './manifests.ts';
import { load, open, recordings } from './recordings.ts';
import { day, second } from './time.ts';

const of = (scene) => recordings({ scene });
const isOrder = ({ type }) => type === 'perennial.dev/order';
const filtered = (entries, keep) => Object.fromEntries(Object.entries(entries).filter(([key, one]) => keep(one, key)));

/** The objects in a saved world. Those of a folder are without the data that is in their files. */
function objectsIn(state, place) {
  if (place === 'cluster') return Object.values(state);
  const files = Object.entries(state).filter(([path, { text }]) => text && path.startsWith('out/.perennial/objects/'));
  return files.map(([, { text }]) => JSON.parse(text).object);
}

/** What others read. An order is for no one else. */
const published = (state, place) =>
  place === 'cluster'
    ? filtered(state, (one) => /^(Secret|ConfigMap|Deployment)$/.test(one.kind) && !isOrder(one))
    : filtered(state, (_, path) => !path.startsWith('out/.perennial/'));

/** The writes to that, even those that were undone. On a folder, each would show as a new directory. */
const publishing = ({ writes = [] }) =>
  writes.filter((write) => /^(Secret|ConfigMap|Deployment) /.test(write) && !write.endsWith('.perennial-order'));

/** An issuer's memory gains fields, and counts for a root of ours as that root's record does. */
function migrated({ 'perennial.dev/roots': memory, ...others } = {}) {
  const { longest, ...rest } = JSON.parse(memory ?? '{}');
  return { ...others, memory: { ...rest, longest: rest.lineage ? undefined : longest } };
}

/** Every status and the metadata of every object, without the wording. */
const meaning = (objects) =>
  Object.fromEntries(
    objects
      .filter((one) => !isOrder(one))
      .map(({ apiVersion, kind, metadata: { namespace, name, uid, labels, annotations }, status = {} }) => {
        const conditions = (status.conditions ?? []).map(({ type, status, reason }) => [type, { status, reason }]);
        const facts = {
          uid,
          labels,
          annotations: migrated(annotations),
          ...status,
          conditions: Object.fromEntries(conditions),
        };
        return [`${apiVersion} ${kind} ${namespace}/${name}`, JSON.parse(JSON.stringify(facts))];
      }),
  );

/** OpenSSL's verdicts on each copy's chain under each copy's roots. */
const trustAmong = (copies, at) => [
  ...new Set(copies.flatMap((one) => copies.map((other) => verify(one['tls.crt'], other['ca.crt'], { at })))),
];

describe('opening', () => {
  // What a folder owes is done at once.
  it.each(recordings().filter(([, { scene }]) => scene !== 'owing'))('%s changes nothing', async (_, recording) => {
    const { place } = recording;
    const { world, state, acme } = await open(recording);
    await world.stop();
    const after = world.save();
    expect(publishing(world)).toEqual([]);
    expect(published(after, place)).toEqual(published(state, place));
    expect(meaning(objectsIn(after, place))).toMatchObject(meaning(objectsIn(state, place)));
    expect(acme?.ordered ?? []).toEqual([]);
    expect(world.logs.filter(({ level }) => level === 'error')).toEqual([]);
  });

  it.each([...recordings({ scene: 'settled', place: 'folder' }), ...recordings({ scene: 'staged', place: 'folder' })])(
    '%s with the built command changes nothing',
    async (_, recording) => {
      const { world, state } = await load(recording);
      expect(await world.once()).toMatchObject({ code: 0 });
      expect(published(world.save(), 'folder')).toEqual(published(state, 'folder'));
    },
  );
});

describe('a settled Certificate', () => {
  it.each(of('settled'))('in %s renews at the time that was announced', async (_, recording) => {
    const { world, state, kind } = await open(recording);
    const { renewalTime, revision } = world.get(kind('Certificate'), 'full').status;
    const [before, leaf] = [world.files('full'), world.leaf('full')];
    await world.advanceTo(Date.parse(renewalTime) - second);
    expect(publishing(world)).toEqual([]);
    expect(published(world.save(), recording.place)).toEqual(published(state, recording.place));
    await world.advance('2s');
    expect(world.get(kind('Certificate'), 'full').status.revision).toBe(revision + 1);
    expect(world.files('full')['tls.key']).not.toBe(before['tls.key']);
    expect(world.leaf('full')).toMatchObject({ subject: leaf.subject, subjectAltName: leaf.subjectAltName });
    expect(trustAmong([before, world.files('full')], world.now)).toEqual(['OK']);
  });

  it.each(of('settled'))('in %s loses what its spec no longer asks for, and keeps its key', async (_, recording) => {
    const { world, kind } = await load(recording);
    const [full, java] = [world.files('full'), world.files('java')];
    await world.patch(kind('Certificate'), 'full', { spec: { secretTemplate: null, additionalOutputFormats: null } });
    await world.patch(kind('Certificate'), 'java', { spec: { keystores: null } });
    await world.start();
    const pem = (files) => filtered(files, (_, file) => /^(tls\.crt|tls\.key|ca\.crt)$/.test(file));
    expect([world.files('full'), world.files('java')]).toEqual([pem(full), pem(java)]);
    const { labels, annotations } = world.get('Secret', 'full').metadata;
    expect([labels.team, annotations.note]).toEqual([undefined, undefined]);
  });

  it.each(of('settled'))('in %s gets new keystores for a new password', async (_, recording) => {
    const { world } = await open(recording);
    const [before, certs] = [world.files('java'), prints(world.certs('java'))];
    const inKeystore = async (password) =>
      prints(
        certsOf((await opensslContents(join(mounted(world.get('Secret', 'java')), 'keystore.p12'), password)).pem),
      );
    expect(await inKeystore('correct horse')).toEqual(certs);
    await world.declare(secret('password', { value: 'battery staple' }));
    expect(await inKeystore('battery staple')).toEqual(certs);
    expect(world.files('java')['keystore.jks']).not.toBe(before['keystore.jks']);
  });

  it.each(of('inherited'))("in %s keeps cert-manager's files until it renews", async (_, recording) => {
    const { world } = await open(recording);
    const before = world.files('api');
    await world.advanceTo(Date.parse(world.get('TheirCertificate', 'api').status.renewalTime) - second);
    expect(world.files('api')).toEqual(before);
    await world.advance('2s');
    expect(world.files('api')['tls.crt']).not.toBe(before['tls.crt']);
    expect(verify(world.files('api')['tls.crt'], before['ca.crt'], { at: world.now })).toBe('OK');
  });
});

describe('a rotation', () => {
  const leaves = (world) => [world.files('api'), world.files('deep')];
  const roots = (world, name) => prints(world.certs(name, 'ca.crt'));

  it.each(of('staged'))('in %s promotes the staged root on time, and retires the old', async (_, recording) => {
    const { world, copies } = await open(recording);
    const [staged, below] = [world.files('root'), leaves(world)];
    const next = prints(certsOf(staged['next.crt']));
    // It was staged ten minutes ago, for an hour.
    await world.advance('49m');
    expect([world.files('root'), ...leaves(world)]).toEqual([staged, ...below]);
    await world.advance('2m');
    expect(world.files('root')).toMatchObject({ 'tls.crt': staged['next.crt'], 'tls.key': staged['next.key'] });
    expect(trustAmong([copies.api, below[1], ...leaves(world)], world.now)).toEqual(['OK']);
    expect(verify(world.files('deep')['tls.crt'], staged['next.crt'], { at: world.now })).toBe('OK');
    await world.advance('181d');
    const bundled = prints(certsOf(world.get('ConfigMap', 'roots').data['ca.pem']));
    expect([roots(world, 'root'), roots(world, 'api'), roots(world, 'deep'), bundled]).toEqual([
      next,
      next,
      next,
      next,
    ]);
    expect(trustAmong(leaves(world), world.now)).toEqual(['OK']);
  });

  it.each(of('promoted'))(
    'in %s retires the old root on time, and keeps the cross certificate',
    async (_, recording) => {
      const { world, copies, kind } = await open(recording);
      const [current, both] = [prints(world.certs('root')), roots(world, 'api')];
      expect(trustAmong([copies.api, ...leaves(world)], world.now)).toEqual(['OK']);
      // The old root signed an intermediate for 180 days.
      await world.advance('179d');
      expect([both.length, roots(world, 'api')]).toEqual([2, both]);
      await world.advance('2d');
      expect([prints(world.certs('root')), roots(world, 'api'), roots(world, 'deep')]).toEqual([
        current,
        current,
        current,
      ]);
      expect(world.condition(kind('Certificate'), 'root', 'Rotating').status).toBe('False');
      expect(trustAmong(leaves(world), world.now)).toEqual(['OK']);
      expect(verify(world.files('deep')['tls.crt'], copies.api['ca.crt'], { at: world.now })).toBe('OK');
    },
  );

  it.each(of('replaced'))('in %s moves to the CA that its owner brought', async (_, recording) => {
    const { world, copies } = await open(recording);
    const waiting = world.files('api');
    await world.advance('49m');
    expect(world.files('api')).toEqual(waiting);
    await world.advance('2m');
    expect(verify(world.files('api')['tls.crt'], world.files('own')['tls.crt'], { at: world.now })).toBe('OK');
    expect(trustAmong([waiting, world.files('api')], world.now)).toEqual(['OK']);
    await world.advance('89d');
    expect(verify(copies.api['tls.crt'], world.files('api')['ca.crt'], { at: world.now })).toBe('OK');
    await world.advance('2d');
    expect(roots(world, 'api')).toEqual(prints(world.certs('own')));
  });
});

it.each(of('revoked'))('%s goes on publishing each revocation, and takes more', async (_, recording) => {
  const { world, copies } = await open(recording);
  const judge = (files) =>
    verifyWithCrl(files['tls.crt'], world.files('trust'), world.now).replace(/.*certificate (revoked).*/s, '$1');
  // The CRLs are made anew from the list, and not kept from the trust Secret.
  await world.delete('Secret', 'trust');
  await world.advance('10d');
  const third = world.files('api');
  const all = [copies.first, copies.second, third, copies.sibling];
  expect(all.map(judge)).toEqual(['revoked', 'revoked', 'OK', 'OK']);
  await world.ask('api', 'revoke');
  expect([...all, world.files('api')].map(judge)).toEqual(['revoked', 'revoked', 'revoked', 'OK', 'OK']);
});

describe('with an ACME CA', () => {
  const judge = (world, acme, name) =>
    verify(world.files(name)['tls.crt'], acme.state.ca['tls.crt'], {
      at: world.now,
      flags: ['-verify_hostname', `${name}.test`],
    });

  it.each(of('ordering'))('%s finishes each order with its key, and places no second', async (_, recording) => {
    const { world, state, acme } = await load(recording);
    const accounts = [...acme.state.accounts];
    const keyFor = (name) => {
      const stored = `${name}${recording.group === 'cert-manager.io' ? '.cert-manager.io' : ''}.perennial-order`;
      const order = objectsIn(state, recording.place).find(({ metadata }) => metadata.name === stored);
      return createPrivateKey(decodeFiles(order)['tls.key']);
    };
    expect(acme.state.records).toHaveLength(3);
    acme.recover();
    await world.start();
    await world.advance('2m');
    for (const name of ['first', 'renewing']) {
      expect(judge(world, acme, name)).toBe('OK');
      expect(world.leaf(name).checkPrivateKey(keyFor(name))).toBe(true);
    }
    // With the record of the order that had ended.
    expect(acme.state.records).toEqual([]);

    // The CA asked for a pause of three hours, about two minutes before the recording.
    await world.advance('2h55m');
    expect(acme.ordered).toEqual([]);
    await world.advance('5m');
    expect([acme.ordered, judge(world, acme, 'limited')]).toEqual([['limited.test'], 'OK']);
    expect(objectsIn(world.save(), recording.place).filter(isOrder)).toEqual([]);
    expect(acme.state.accounts).toEqual(accounts);
  });

  /** cert-manager's kinds have it only in the message of a condition, which is therefore a stored format. */
  function nextAttemptIn(state, { place }, wanted) {
    const { status } = objectsIn(state, place).find(({ kind }) => kind === wanted);
    const backoff = status.conditions.find(({ type }) => type === 'Backoff');
    return Date.parse(status.nextAttemptTime ?? /\d{4}-\S+Z/.exec(backoff.message)[0]);
  }

  it.each(of('refused'))("%s keeps a Certificate's backoff, and counts on", async (_, recording) => {
    const { world, state, acme, kind } = await open(recording);
    const attempts = () => world.get(kind('Certificate'), 'site').status.failedIssuanceAttempts;
    const before = attempts();
    await world.advanceTo(nextAttemptIn(state, recording, 'Certificate') - second);
    expect(acme.ordered).toEqual([]);
    await world.advance('2s');
    expect([acme.ordered, attempts()]).toEqual([['site.test'], before + 1]);
    acme.recover();
    await world.advance('2h');
    expect(judge(world, acme, 'site')).toBe('OK');
  });

  it.each(of('unregistered'))("%s keeps an issuer's backoff", async (_, recording) => {
    const { world, state, acme } = await open(recording);
    await world.advanceTo(nextAttemptIn(state, recording, 'Issuer') - second);
    expect(acme.requests).toBe(0);
    acme.recover();
    await world.advance('2m');
    expect(judge(world, acme, 'site')).toBe('OK');
  });
});

it.each(of('bundled'))('%s takes away what the Bundle placed, and nothing else', async (_, recording) => {
  // It is edited before the start, so that only what the release stored can tell what was placed.
  const { world } = await load(recording);
  const { spec } = world.get('Bundle', 'roots');
  const pem = world.get('ConfigMap', 'shop/roots').data['ca.pem'];
  expect(prints(certsOf(pem))).toEqual(prints(world.certs('root')));
  expect(Object.keys(world.files('shop/roots')).sort()).toEqual(['ca.jks', 'ca.p12', 'ca.pem']);
  const edited = object('Bundle', 'roots', { spec: { ...spec, target: { configMap: { key: 'moved.pem' } } } });
  await world.declare(edited);
  await world.start();
  const { data, binaryData = {}, metadata } = world.get('ConfigMap', 'shop/roots');
  expect([data, binaryData]).toEqual([{ theirs: 'stays', 'moved.pem': pem }, {}]);
  expect([metadata.labels?.team, metadata.annotations?.note]).toEqual([undefined, undefined]);
  expect([world.get('Secret', 'roots'), world.get('Secret', 'shop/roots')]).toEqual([undefined, undefined]);
  await world.withdraw(edited);
  expect(world.get('ConfigMap', 'roots')).toBeUndefined();
  expect(world.get('ConfigMap', 'shop/roots').data.theirs).toBe('stays');
});

describe('a workload', () => {
  const rolls = (world) => world.get('Deployment', 'web').metadata.generation - 1;

  it.each(of('restarted'))('in %s is not rolled for what its Pods have', async (_, recording) => {
    const { world } = await open(recording);
    await world.advance(day);
    expect(rolls(world)).toBe(1);
  });

  it.each(of('restarted'))('in %s is rolled for a renewal that comes with the start', async (_, recording) => {
    const { world } = await load(recording);
    // With this, nothing but the recorded annotation can tell that the Pods have an older leaf.
    await world.ask('api', 'renew');
    await world.start({ restarts: false });
    await world.stop();
    await world.start();
    await world.advance('1m');
    expect(rolls(world)).toBe(2);
  });
});

it.each(of('ingress'))('%s goes on following the Ingress', async (_, recording) => {
  const { world, kind } = await open(recording);
  await world.patch('Ingress', 'shop', { spec: { tls: [{ secretName: 'shop', hosts: ['store.test'] }] } });
  expect(world.leaf('shop').subjectAltName).toBe('DNS:store.test');
  await world.patch('Ingress', 'shop', { spec: { tls: null } });
  expect(world.get(kind('Certificate'), 'shop')).toBeUndefined();
});

describe('a tree', () => {
  const secrets = (world) => ['cp-ca', 'cp-admin', 'cp-api', 'cp-sa'].map((name) => world.files(name));

  it.each(of('tree'))('in %s renews its entries, and keeps its key pair', async (_, recording) => {
    const { world } = await open(recording);
    const [ca, admin, , pair] = secrets(world);
    await world.advance('70d');
    const renewed = world.files('cp-admin');
    expect([world.files('cp-ca'), world.files('cp-sa')]).toEqual([ca, pair]);
    expect([renewed['tls.crt'] === admin['tls.crt'], verifyFiles(renewed, world.now)]).toEqual([false, 'OK']);
    expect(renewed.kubeconfig).toContain(btoa(renewed['tls.crt']));
  });

  it.each(recordings({ scene: 'tree', place: 'cluster' }))('in %s knows its own after a restore', async (_, one) => {
    // A restore gives each object a new uid, and drops owners and status.
    const restored = (state) =>
      JSON.parse(JSON.stringify(state), (key, value) => {
        if (key === 'uid') return randomUUID();
        return /^(status|ownerReferences)$/.test(key) ? undefined : value;
      });
    const { world } = await load(one, restored);
    const before = secrets(world);
    await world.start();
    expect([world.condition('CertificateTree', 'cp', 'Ready').status, secrets(world)]).toEqual(['True', before]);
    await world.delete('CertificateTree', 'cp');
    expect(Object.values(world.save()).filter(({ kind }) => kind === 'Certificate')).toEqual([]);
  });
});

it.each(of('owing'))('%s grants the waiting request, and tells --on-change what it missed', async (_, recording) => {
  const { world, state } = await load(recording);
  const heard = join(world.base, 'heard');
  const read = (name, file) => readFileSync(join(world.out, 'default', name, file), 'utf8');
  const [api, unheard] = [read('api', 'tls.crt'), read('unheard', 'tls.crt')];
  expect(state['out/.perennial/changed']).toBeDefined();
  await world.advance('1m');
  expect(await world.once('--on-change', `echo "$PERENNIAL_CHANGED" >> '${heard}'`)).toMatchObject({ code: 0 });
  expect(readFileSync(heard, 'utf8').trim().split('\n').sort()).toEqual(['default/api', 'default/unheard']);
  expect([read('api', 'tls.crt') === api, read('unheard', 'tls.crt') === unheard]).toEqual([false, true]);
  expect(verify(read('api', 'tls.crt'), read('unheard', 'ca.crt'), { at: world.now + 60 * second })).toBe('OK');
});
