/** Objects of the two groups that meet: by a reference, by a name, or in a message. */
import { describe, expect, it } from 'vitest';
import { metricsOf } from '../../src/reports/metrics.ts';
import { bundle, caIssuer, certificate, clusterIssuer, namespace, pki, theirs } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { certsOf, verify } from '../support/x509.ts';
import { lease, serving, theirLeaf, theirPki } from './support.ts';

describe("a Bundle that names cert-manager's issuer", () => {
  const issuerRef = { group: 'cert-manager.io', kind: 'Issuer', namespace: 'default', name: 'ca' };
  const objects = [namespace('default'), ...theirPki(), theirLeaf('api'), bundle('trust', [{ issuerRef }])];
  const pemIn = (world) => world.get('ConfigMap', 'trust').data['ca.pem'];
  const ready = (world) => world.condition('trust', 'Ready', 'Bundle');

  it('holds its roots and not those of a namesake, through a rotation', async () => {
    const [self, root] = pki({ secretName: 'our-root' });
    const world = await simulate([...objects, self, root, caIssuer('ca', 'our-root')], serving);
    expect(pemIn(world)).toBe(world.files('root')['ca.crt']);
    const old = world.files('api')['tls.crt'];
    await world.patch('TheirCertificate', 'root', { metadata: { annotations: { 'perennial.dev/rotate': '1' } } });
    const staged = pemIn(world);
    expect(certsOf(staged)).toHaveLength(2);
    await world.advance('2d');
    expect(world.files('api')['tls.crt']).not.toBe(old);
    for (const leaf of [old, world.files('api')['tls.crt']]) expect(verify(leaf, staged, { at: world.now })).toBe('OK');
  });

  it('finds a ClusterIssuer, whose CA is in the namespace of cert-manager', async () => {
    const issuer = theirs(clusterIssuer('company', { ca: { secretName: 'root' } }));
    const source = { issuerRef: { group: 'cert-manager.io', name: 'company' } };
    const world = await simulate(
      [namespace('default'), ...theirPki({}, 'cert-manager'), issuer, bundle('trust', [source])],
      serving,
    );
    expect(pemIn(world)).toBe(world.files('cert-manager/root')['ca.crt']);
  });

  it('is told of the group, if it leaves that out', async () => {
    const world = await simulate(
      [...objects, bundle('trust', [{ issuerRef: { ...issuerRef, group: undefined } }])],
      serving,
    );
    expect(ready(world).message).toContain("For cert-manager's Issuer default/ca, write group: cert-manager.io.");
  });

  it('says what it takes, if that issuer is not served', async () => {
    expect(ready(await simulate(objects)).message).toMatch(/cert-manager's Issuer default\/ca .* --serve-cert-manager/);
    const world = await simulate([...objects, lease(Date.now())], serving);
    expect(ready(world).message).toContain('cert-manager holds the Lease');
    await world.advance('5m');
    expect([ready(world).status, certsOf(pemIn(world)).length]).toEqual(['True', 1]);
  });
});

it('shows no stored name in a status, an event or the log', async () => {
  const world = await simulate(
    [
      ...theirPki(),
      theirLeaf('api'),
      theirLeaf('lost', { issuerRef: { name: 'nowhere' } }),
      theirLeaf('loop', { isCA: true, commonName: 'loop', issuerRef: { name: 'loop' } }),
      theirs(caIssuer('loop', 'loop')),
      theirLeaf('stuck', { duration: '87000h' }),
    ],
    serving,
  );
  await world.apply(
    theirLeaf('second', { secretName: 'api' }),
    certificate('ours', { secretName: 'api' }),
    certificate('thief', { secretName: 'root' }),
  );
  await world.patch('TheirCertificate', 'stuck', { metadata: { annotations: { 'perennial.dev/paused': 'true' } } });
  await world.patch('TheirCertificate', 'root', { metadata: { annotations: { 'perennial.dev/rotate': '1' } } });
  await world.advance('2d');
  await world.overwrite('root', { 'ca.crt': 'damaged' });

  const objects = await Promise.all(['Certificate', 'TheirCertificate', 'TheirIssuer'].map((kind) => world.all(kind)));
  const shown = JSON.stringify([objects.flat().map(({ status }) => status), world.events, world.logs]);
  expect(shown).toContain('Promote waits for Certificate default/stuck ');
  expect(world.condition('ours').message).toContain("belongs to cert-manager's Certificate api.");
  expect(shown).not.toContain('@cert-manager.io');
  expect(world.get('Secret', 'api').metadata.annotations['perennial.dev/holder']).toBe(
    'Certificate/api@cert-manager.io',
  );
});

it('tells two Certificates of one name apart in the log, and says which to delete', async () => {
  const world = await simulate([...theirPki(), theirLeaf('api')], serving);
  await world.apply(certificate('api', { issuerRef: { name: 'ca', group: 'cert-manager.io' } }));
  expect(world.logs.map(({ message }) => message)).toContain(
    "cert-manager's Certificate default/api: SecretConflict: Secret api belongs to Certificate api of perennial.dev, which has taken over. Delete this one.",
  );
  const series = await metricsOf(world.operator).getSingleMetricAsString('perennial_certificate_ready');
  expect(series).toContain('name="api"} 1');
});
