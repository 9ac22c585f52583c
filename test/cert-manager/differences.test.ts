/** What cert-manager does with an input, Perennial does too, or says that it differs. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { asOurs } from '../../src/compat/cert-manager/translate.ts';
import { readDesired } from '../../src/core/request/desired.ts';
import { solverFor } from '../../src/issuers/acme/selection.ts';
import { rehearse } from '../../src/reports/rehearsal.ts';
import { folders } from '../support/folder.ts';
import { keytoolEntries, mounted } from '../support/keystores.ts';
import { annotated, caIssuer, certificate, issuer, object, secret, theirs, toYaml } from '../support/manifests.ts';
import { perennial } from '../support/processes.ts';
import { simulate } from '../support/world.ts';
import { opensslCA, verifyFiles } from '../support/x509.ts';
import { issued, lease, serving, theirLeaf, theirPki, theirSecret } from './support.ts';

const kind = 'TheirCertificate';
const prefixed = (notes) =>
  Object.fromEntries(
    Object.entries({ issuer: 'ca', 'private-key-algorithm': 'ECDSA', ...notes }).map(([name, value]) => [
      name.includes('/') ? name : `cert-manager.io/${name}`,
      value,
    ]),
  );
const ingress = (notes, tls = [{ hosts: ['a.test'], secretName: 'web' }]) =>
  annotated(object('Ingress', 'site', { spec: { tls } }), prefixed(notes));
const listener = (name, more) => ({
  name,
  protocol: 'HTTPS',
  hostname: `${name}.test`,
  tls: { certificateRefs: [{ name }] },
  ...more,
});
const gateway = (notes, listeners) => annotated(object('Gateway', 'gate', { spec: { listeners } }), prefixed(notes));
const start = (...objects) => simulate([...theirPki(), ...objects], serving);
const own = issued({ names: 'DNS:own.test', subject: '/CN=own' });

describe('an Ingress', () => {
  it('adds alt-names and ip-sans after its hosts, and passes on no label that would get the Certificate pruned', async () => {
    const site = ingress({ 'alt-names': 'b.test, a.test', 'ip-sans': '10.0.0.1', duration: '30d' });
    const world = await start({
      ...site,
      metadata: { ...site.metadata, labels: { team: 'shop', 'applyset.kubernetes.io/part-of': 'set' } },
    });
    expect(world.get(kind, 'web')).toMatchObject({
      spec: { dnsNames: ['a.test', 'b.test', 'a.test'], ipAddresses: ['10.0.0.1'], duration: '720h0m0s' },
    });
    expect(world.get(kind, 'web').metadata.labels).toEqual({ team: 'shop' });
    expect(world.leaf('web').subjectAltName).toContain('DNS:b.test');
  });

  it("leaves a Certificate alone that says the same in cert-manager's spelling", async () => {
    const world = await start(ingress({ duration: '24h' }));
    await world.stop();
    await world.patch(kind, 'web', { spec: { duration: '24h0m0s', issuerRef: { group: '', kind: null } } });
    expect(await world.restart()).not.toContain('Certificate default/web');
  });

  it('keeps its Certificate when it loses the annotation, or the hosts of an entry', async () => {
    const world = await start(ingress());
    await world.apply(ingress({}, [{ secretName: 'web' }]));
    await world.patch('Ingress', 'site', { metadata: { annotations: null } });
    await world.advance('61d');
    expect([world.get(kind, 'web').status.revision, await world.problems()]).toEqual([2, []]);
  });

  it.each(['cert-manager.io/from-the-future', 'acme.cert-manager.io/http01-new'])(
    'reports %s, and changes nothing meanwhile',
    async (note) => {
      const world = await start(ingress(), secret('own', own));
      const before = world.files('web');
      await world.apply(ingress({ [note]: 'x' }, [{ hosts: ['own.test'], secretName: 'own' }]));
      expect([world.files('web'), world.get(kind, 'web').spec.dnsNames, world.files('own')]).toEqual([
        before,
        ['a.test'],
        own,
      ]);
      expect(await world.concerns()).toMatchObject([
        { kind: 'Ingress', message: expect.stringContaining(`${note} is not known`) },
      ]);
    },
  );

  it('keeps the Certificates of a misspelt issuer, and says so', async () => {
    const notes = { 'perennial.dev/issuer': 'ca', 'perennial.dev/issuer-group': 'cert-manager.io' };
    const world = await start(annotated(ingress(), notes));
    await world.patch('Ingress', 'site', {
      metadata: { annotations: { 'perennial.dev/issuer': null, 'perennial.dev/isuer': 'ca' } },
    });
    expect([world.condition('web').status, await world.problems()]).toEqual(['True', ['Ingress site InvalidSpec']]);
  });
});

it.each([
  ['an ignored listener', gateway({ 'ignore-tls-listeners': 'other, own' }, [listener('own')]), []],
  ['another protocol', gateway({}, [listener('own', { protocol: 'DTLS' })]), ['Gateway gate InvalidSpec']],
  [
    'a listener with a bad reference',
    gateway({}, [listener('own', { tls: { certificateRefs: [{ name: 'own' }, { name: 'far', namespace: 'b' }] } })]),
    ['Gateway gate InvalidSpec'],
  ],
  [
    'a Secret in two entries',
    ingress(
      {},
      ['a', 'b'].map((host) => ({ hosts: [host], secretName: 'own' })),
    ),
    ['Ingress site InvalidSpec'],
  ],
])("leaves a user's own key alone under %s, as cert-manager does", async (_, asking, problems) => {
  const world = await start(secret('own', own), asking);
  expect([world.files('own'), world.get(kind, 'own'), await world.problems()]).toEqual([own, undefined, problems]);
});

describe('an HTTP-01 solver', () => {
  const solverOf = (world, name, http01) =>
    solverFor([{ http01 }], { type: 'dns', value: 'a.test' }, readDesired(asOurs(world.get(kind, name))).value).http01;
  const set = (notes) =>
    annotated(
      object('ListenerSet', 'set', { spec: { parentRef: { name: 'gate' }, listeners: [listener('more')] } }),
      notes,
    );

  it('takes the class that an Ingress names', async () => {
    const world = await start(ingress({ 'acme.cert-manager.io/http01-ingress-ingressclassname': 'inner' }));
    expect(solverOf(world, 'web', { ingress: { class: 'outer' } })).toEqual({ ingress: { ingressClassName: 'inner' } });
  });

  it("takes the Gateway or the ListenerSet as a parent, which has its Gateway's issuer", async () => {
    const world = await start(set());
    await world.apply(gateway({}, [listener('front')]));
    const parents = (name, parentRefs) =>
      solverOf(world, name, { gatewayHTTPRoute: { parentRefs } }).gatewayHTTPRoute.parentRefs;
    expect(parents('front', [{ name: 'gate' }, { name: 'edge' }])).toEqual([
      { name: 'edge' },
      { name: 'gate', kind: 'Gateway', namespace: 'default' },
    ]);
    expect([verifyFiles(world.files('more')), parents('more')]).toEqual([
      'OK',
      [{ name: 'set', kind: 'ListenerSet', namespace: 'default' }],
    ]);
    await world.apply(set({ 'acme.cert-manager.io/http01-parentreffallback': 'true' }));
    expect(parents('more')).toMatchObject([{ name: 'gate', kind: 'Gateway' }]);
  });
});

it.each(['ca', 'self'])(
  'writes a temporary certificate, which is never Ready and never trusted, until the issuer %s is there',
  async (name) => {
    const world = await simulate(
      [ingress({ issuer: name, 'acme.cert-manager.io/http01-edit-in-place': 'true' })],
      serving,
    );
    const standIn = world.leaf('web');
    expect([standIn.subjectAltName, standIn.issuer, world.condition('web', 'Ready', kind).status]).toEqual([
      'DNS:a.test',
      'CN=cert-manager.local',
      'False',
    ]);
    expect(await world.restart()).toEqual([]);
    await world.apply(theirPki());
    expect([
      world.get(kind, 'web').status.revision,
      world.certs('web', 'ca.crt').length,
      await world.problems(),
    ]).toEqual([1, 1, []]);
    expect(world.leaf('web').publicKey.equals(standIn.publicKey)).toBe(false);
  },
);

it('annotates a Secret as cert-manager does', async () => {
  const world = await start(
    theirLeaf('api', {
      dnsNames: ['API.test'],
      emailAddresses: ['a@b.test'],
      subject: { organizations: ['One, Inc.'], serialNumber: '7' },
    }),
  );
  const notes = () => world.get('Secret', 'api').metadata.annotations;
  expect(notes()).toMatchObject({
    'cert-manager.io/alt-names': 'API.test',
    'cert-manager.io/email-sans': 'a@b.test',
    'cert-manager.io/subject-organizations': '"One, Inc."',
    'cert-manager.io/subject-serialnumber': '7',
  });
  await world.edit('api', { subject: null });
  expect(Object.keys(notes()).filter((note) => note.includes('subject'))).toEqual([]);
});

it("gives a new keystore cert-manager's aliases, one for each root, and keeps those that it had first", async () => {
  const keystores = {
    jks: { create: true, password: 'changeit' },
    pkcs12: { create: true, password: 'changeit', profile: 'Modern2023' },
  };
  const native = certificate('moved', {
    keystores,
    issuerRef: { name: 'ca', group: 'cert-manager.io' },
    privateKey: { algorithm: 'ECDSA' },
  });
  const world = await start(theirLeaf('api', { keystores }), native);
  await world.delete('Certificate', 'moved');
  await world.apply(theirLeaf('moved', { keystores }));
  await world.request('root', 'rotate');
  const aliases = async (name, file) =>
    (await keytoolEntries(join(mounted(world.get('Secret', name)), file), 'changeit')).map(({ alias }) => alias).sort();
  expect(await aliases('api', 'keystore.p12')).toEqual(['1']);
  expect(await aliases('api', 'truststore.p12')).toEqual(['cn=root', 'cn=root-1']);
  expect(await aliases('api', 'keystore.jks')).toEqual(['ca', 'ca-1', 'certificate']);
  expect(await aliases('moved', 'keystore.p12')).toEqual(['certificate']);
});

it("says in an object's status what differs, for as long as it does", async () => {
  const world = await start(
    annotated(theirLeaf('api', { keystores: { pkcs12: { create: true, password: 'x' } } }), {
      'cert-manager.io/new': 'x',
    }),
  );
  expect(world.condition('api', 'Differs', kind).message).toMatch(/cert-manager.io\/new is not known.*LegacyDES/);
  await world.replace(theirLeaf('api'));
  expect([world.condition('api', 'Differs', kind), await world.problems()]).toEqual([undefined, []]);
});

it('keeps the further roots in a caBundle at the takeover, until the first that it issues itself', async () => {
  const [files, earlier] = [issued({ subject: '/CN=hook' }), opensslCA()['tls.crt']];
  const hook = annotated(
    object('ValidatingWebhookConfiguration', 'hook', {
      webhooks: [{ clientConfig: { caBundle: btoa(earlier + files['ca.crt']) } }],
    }),
    { 'cert-manager.io/inject-ca-from': 'default/hook' },
  );
  const world = await start(
    theirLeaf('hook', { commonName: 'hook', dnsNames: undefined, issuerRef: { name: 'self' } }),
    theirSecret('hook', files, 'self'),
    hook,
  );
  const bundle = () => atob(world.get('ValidatingWebhookConfiguration', 'hook').webhooks[0].clientConfig.caBundle);
  expect(bundle()).toBe(earlier + files['ca.crt']);
  await world.request('hook', 'rotate-compromised');
  expect(bundle()).toBe(world.files('hook')['ca.crt']);
});

describe('two writers', () => {
  const elsewhere = () => ({ ...lease(Date.now()), metadata: { name: 'cert-manager-controller', namespace: 'certs' } });

  it.each([
    [true, false],
    [false, true],
  ])('with its Lease in another namespace, and anywhere=%s', async (anywhere, isServed) => {
    const world = await simulate([...theirPki(), elsewhere()], { certManager: { anywhere } });
    expect(world.get('Secret', 'root') !== undefined).toBe(isServed);
    await world.advance('4m');
    expect(world.get('Secret', 'root')).toBeDefined();
  });

  it('are not risked by an operator that cannot look there', async () => {
    const written = theirPki().map((one) => ({
      ...one,
      metadata: { ...one.metadata, managedFields: [{ manager: 'cert-manager-issuers' }] },
    }));
    const world = await simulate([...written, elsewhere()], { ...serving, namespace: 'default' });
    expect([world.writes, world.logs.at(-1).message]).toEqual([[], expect.stringContaining('may run elsewhere')]);
  });
});

describe('migrate --check', () => {
  it('lists every write that the takeover then makes, and no other', async () => {
    const root = issued({ subject: '/CN=root', isCA: true, days: 900 });
    const leaf = (name) => theirSecret(name, issued({ by: root, names: `DNS:${name}.test` }));
    const objects = [
      ...[secret('root', root), theirs(caIssuer()), theirLeaf('kept'), leaf('kept')],
      ...[
        theirLeaf('renamed', { dnsNames: ['new.test'] }),
        leaf('renamed'),
        secret('own', own),
        gateway({}, [listener('own')]),
      ],
    ];
    const { changes } = await rehearse({ objects, complete: true, home: 'cert-manager', now: Date.now() });
    const world = await simulate(objects, serving);
    const labels = changes.map(({ object: { kind: type, metadata } }) => `${type} default/${metadata.name}`);
    expect(labels.sort()).toEqual([...new Set(world.writes.map((write) => write.replace(' status', '')))].sort());
    const about = (name) => changes.find(({ object: one }) => one.kind === 'Secret' && one.metadata.name === name);
    expect(
      ['kept', 'renamed', 'own'].map((name) => [about(name).what?.includes('tls.key') ?? false, about(name).loses]),
    ).toEqual([
      [false, false],
      [true, false],
      [true, true],
    ]);
  });

  it('judges the files that it can read, and names flags, rights, approvers and unknown annotations', async () => {
    const args = [
      '--v=2',
      '--enable-certificate-owner-ref',
      '--leader-election-namespace=$(POD_NAMESPACE)',
      '--new-flag=1',
    ];
    const deployment = {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name: 'cm', namespace: 'certs', labels: { 'app.kubernetes.io/name': 'cert-manager' } },
      spec: { template: { spec: { containers: [{ args }] } } },
    };
    const acme = {
      server: 'https://127.0.0.1:1/dir',
      privateKeySecretRef: { name: 'account' },
      solvers: [{ dns01: { route53: { region: 'a' } } }],
    };
    const policy = {
      apiVersion: 'policy.cert-manager.io/v1alpha1',
      kind: 'CertificateRequestPolicy',
      metadata: { name: 'all' },
    };
    const folder = folders([
      ...theirPki(),
      theirs(issuer('aws', { acme })),
      ingress({ surprise: 'x' }),
      deployment,
      policy,
    ]);
    writeFileSync(join(folder.dir, 'broken.yaml'), `a: [\n---\n${toYaml([theirLeaf('after')]).slice(4)}`);
    const { code, stdout } = await perennial('migrate', '--check', folder.dir);
    expect(code).toBe(1);
    for (const said of [
      'Certificate default/root: served',
      'broken.yaml:',
      'ambient credentials',
      'cert-manager.io/surprise is not known',
      '--request-approval',
      '--enable-certificate-owner-ref=true',
      '--leader-election-namespace=certs',
      '--new-flag is not known',
    ])
      expect(stdout).toContain(said);
    expect(stdout).not.toContain('--v=');
  });
});

describe('files as GitOps repositories have them', () => {
  const check = (...objects) => perennial('migrate', '--check', folders(objects).dir);

  it.each(['${APP}', '${DOMAIN/./-}', '{{ .Name }}', '<CLUSTER_NAME>', '$(SERVICE)'])(
    'are judged around %s',
    async (hole) => {
      const templated = theirLeaf('api', { secretName: `tls-${hole}` });
      expect(await check(templated)).toMatchObject({
        code: 0,
        stdout: expect.stringContaining(`without what ${hole} will be`),
      });
      const { code, stdout } = await check(theirLeaf('api', { secretName: hole, duration: 'soon' }));
      expect([code, stdout.includes('spec.duration'), stdout.includes('secretName')]).toEqual([1, true, false]);
    },
  );

  it('may be patches, which is said', async () => {
    const patch = object(kind, 'api', { spec: { dnsNames: ['a.test'] } });
    expect(await check(patch)).toMatchObject({ code: 1, stdout: expect.stringContaining('may be a patch') });
  });

  it('may have constraints that name nothing, which are left out and reported', async () => {
    const ca = theirLeaf('team', {
      isCA: true,
      commonName: 'team',
      nameConstraints: { critical: true, excluded: { dnsDomains: [] } },
    });
    expect(await check(ca)).toMatchObject({ code: 0, stdout: expect.stringContaining('not constrained at all') });
    const world = await start(ca);
    expect([verifyFiles(world.files('team')), await world.problems()]).toEqual(['OK', []]);
  });
});
