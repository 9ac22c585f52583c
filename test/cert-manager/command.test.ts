/** The steps of docs/cert-manager.md, with the built command. */
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { startCluster } from '../support/cluster.ts';
import { folders } from '../support/folder.ts';
import { annotated, condition, decodeFiles, issuer, kinds, object, theirs, toYaml } from '../support/manifests.ts';
import { perennial, until } from '../support/processes.ts';
import { verifyFiles } from '../support/x509.ts';
import {
  csrOf,
  issued,
  lease,
  newKey,
  signingRequest,
  theirLeaf,
  theirPki,
  theirSecret,
  wouldReissue,
} from './support.ts';

describe('on a folder', () => {
  it('passes their objects over without the flag, serves them with it, and moves them with no reissue', async () => {
    const folder = folders([...theirPki(), theirLeaf('api')]);
    expect((await folder.once()).stderr).toContain(
      'Skipped Certificate (cert-manager.io/v1), which is not served without --serve-cert-manager',
    );
    expect((await folder.once('--serve-cert-manager')).code).toBe(0);
    expect((await folder.command('renew', 'api')).code).toBe(0);
    await folder.once('--serve-cert-manager');
    expect((await folder.status('api')).revision).toBe(2);
    const files = folder.files('api');
    expect(verifyFiles(files)).toBe('OK');

    const { code, stdout } = await perennial('migrate', folder.dir);
    expect([code, stdout]).toEqual([0, expect.not.stringContaining('cert-manager.io')]);
    expect(parseAllDocuments(stdout).at(-1).toJS().spec).toMatchObject({
      duration: '2160h',
      usages: ['digital signature', 'key encipherment'],
      privateKey: { algorithm: 'ECDSA', size: 256, encoding: 'PKCS1', rotationPolicy: 'Always' },
    });
    folder.write(stdout);
    expect((await folder.once()).code).toBe(0);
    expect(folder.files('api')).toEqual(files);
  });

  it('exits with 1 for what is not served, and leaves that out', async () => {
    const folder = folders([
      theirs(issuer('ca', { venafi: { zone: 'a' } })),
      theirLeaf('api'),
      ...theirPki().slice(0, 1),
    ]);
    const checked = await perennial('migrate', '--check', join(folder.dir, 'pki.yaml'));
    expect([checked.code, checked.stdout]).toEqual([
      1,
      expect.stringMatching(
        /Issuer default\/ca: not served\n {2}spec.venafi[^]*1 served, 0 with a difference, 2 refused/,
      ),
    ]);
    const converted = await perennial('migrate', folder.dir);
    expect([converted.code, parseAllDocuments(converted.stdout).length, converted.stderr]).toEqual([
      1,
      1,
      expect.stringContaining('Certificate default/api is left out'),
    ]);
  });
});

describe('on a cluster', () => {
  let cluster;
  const apply = async (objects) =>
    expect(
      await cluster.kubectl(['apply', '-f', '-'], typeof objects === 'string' ? objects : toYaml(objects)),
    ).toMatchObject({ code: 0 });
  const get = (kind, name, namespace = 'default') => cluster.store.get(kinds[kind], { namespace, name });
  const isReady = (kind, name) => until(async () => condition(await get(kind, name), 'Ready').status === 'True');
  const command = (...args) => perennial(...args, '--kubeconfig', cluster.kubeconfig);
  beforeAll(async () => {
    cluster = await startCluster();
    await apply((await perennial('crds', '--cert-manager')).stdout);
    await cluster.kubectl(['wait', '--for=condition=Established', 'crd', '--all']);
  });
  afterAll(() => cluster?.stop());

  it('goes over and back', async () => {
    const ca = issued({ subject: '/CN=root', isCA: true, days: 3650 });
    const files = issued({ names: 'DNS:api.test', by: ca });
    await apply([
      ...theirPki(),
      theirLeaf('api'),
      theirSecret('root', ca, 'self'),
      theirSecret('api', files),
      lease(Date.now()),
    ]);
    const owner = { ...kinds.TheirCertificate, name: 'api', uid: (await get('TheirCertificate', 'api')).metadata.uid };
    await cluster.store.patch(
      kinds.Secret,
      { namespace: 'default', name: 'api' },
      { metadata: { ownerReferences: [owner] } },
    );
    const webhook = {
      name: 'webhook.cert-manager.io',
      clientConfig: { url: 'https://127.0.0.1:1' },
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    };
    await apply([object('ValidatingWebhookConfiguration', 'cert-manager-webhook', { webhooks: [webhook] })]);
    await cluster.kubectl(['annotate', 'crd', 'issuers.cert-manager.io', 'meta.helm.sh/release-name=cert-manager']);

    const writes = await cluster.requests();
    const checked = await command('migrate', '--check');
    expect([checked.code, checked.stdout]).toEqual([0, expect.not.stringContaining('reissued')]);
    for (const hazard of [
      'Secret default/api: Its Certificate owns it',
      'cert-manager-webhook: It fails closed',
      'issuers.cert-manager.io: Helm would delete it',
    ])
      expect(checked.stdout).toContain(hazard);

    const operator = cluster.startOperator('--serve-cert-manager', '--cert-manager-grace', '1s');
    await until(() => operator.output.includes('Watching'));
    expect(operator.output).toContain('cert-manager holds the Lease kube-system/cert-manager-controller');
    expect(await cluster.requests()).toBe(writes);
    await apply([lease(Date.now(), '')]);
    await isReady('TheirCertificate', 'api');
    expect(decodeFiles(await get('Secret', 'api'))).toEqual(files);

    expect((await command('renew', 'api')).code).toBe(0);
    await until(async () => (await get('TheirCertificate', 'api')).status.revision === 2);
    expect(wouldReissue(await get('TheirCertificate', 'api'), await get('Secret', 'api'), Date.now())).toEqual([]);
    expect((await command('status')).stdout).toContain('api');
    await apply([signingRequest('r', csrOf(newKey(), '/CN=r.test'))]);
    await isReady('TheirCertificateRequest', 'r');

    await command('rotate', 'root');
    await until(async () => (await get('Secret', 'root')).data['next.crt']);
    expect((await command('migrate', '--check')).stdout).toContain('Secret default/root: A rotation is staged');
    await apply([lease(Date.now())]);
    await until(() => operator.output.match(/holds the Lease/g).length === 2);
    await operator.stop();
  });

  it('takes up Gateways when their CRD arrives', async () => {
    await cluster.kubectl(['delete', 'lease', '-n', 'kube-system', 'cert-manager-controller']);
    const operator = cluster.startOperator('--serve-cert-manager');
    await until(() => operator.output.includes('Watching'));
    const { kind, plural } = kinds.Gateway;
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    const spec = {
      group: 'gateway.networking.k8s.io',
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    };
    await apply([
      annotated(object('CustomResourceDefinition', `${plural}.${spec.group}`, { spec }), {
        'api-approved.kubernetes.io': 'unapproved',
      }),
    ]);
    const listeners = [{ hostname: 'a.test', tls: { certificateRefs: [{ name: 'web' }] } }];
    await until(() =>
      cluster.store.create(
        kinds.Gateway,
        annotated(object('Gateway', 'site', { spec: { listeners } }), { 'cert-manager.io/issuer': 'ca' }),
      ),
    );
    await isReady('TheirCertificate', 'web');
    await operator.stop();
  });
});

const solving = (dns01) =>
  theirs(
    issuer('a', { acme: { server: 'https://ca.test', privateKeySecretRef: { name: 'a' }, solvers: [{ dns01 }] } }),
  );
it.each([
  ['There is no Kubernetes object', ''],
  ['Did you mean "cert-manager.io/v1"', [{ ...theirLeaf('api'), apiVersion: 'certmanager.io/v1' }]],
  ['Did you mean "cloudDNS"', [solving({ clouddns: { project: 'shop' } })]],
])('fails "migrate --check" with: %s', async (said, manifests) => {
  expect(await perennial('migrate', '--check', folders(manifests).dir)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(said),
  });
});

it('says how to delete the old objects without their Secrets', async () => {
  expect((await perennial('migrate', folders([theirLeaf('api')]).dir)).stderr).toContain('--cascade=orphan');
});
