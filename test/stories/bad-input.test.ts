import { describe, expect, it } from 'vitest';
import { caIssuer, certificate, clusterIssuer, pki } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { opensslCA } from '../support/x509.ts';

const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

describe('a bad object names the field and the cure, keeps its Secret, and stops no other', () => {
  it.each(
    [
      [{ duration: '90 days' }, 'spec.duration "90 days" is not a duration. Write "90d" or "2160h".'],
      [{ duration: 90 }, 'spec.duration 90 is not a duration.'],
      [{ duration: '9s' }, 'spec.duration "9s" is too short. Write "10s" or more.'],
      [{ duration: '9999999d' }, 'is too long'],
      [{ dnsName: ['a'] }, 'spec.dnsName is not a known field. Did you mean "dnsNames"?'],
      [{ dnsNames: 'a.test' }, 'spec.dnsNames "a.test" must be a list.'],
      [{ dnsNames: ['a.test, b.test'] }, 'spec.dnsNames[0] "a.test, b.test" is not a DNS name.'],
      [{ dnsNames: many(1001, (index) => `${index}.test`) }, 'spec.dnsNames has more than the limit of 1000 entries.'],
      [{ uris: many(1000, (index) => `urn:${index}`) }, 'spec has 1001 names, and the limit is 1000.'],
      [{ ipAddresses: ['10.0.0.256'] }, 'spec.ipAddresses[0] "10.0.0.256" is not an IP address.'],
      [{ uris: ['shop.test/x'] }, 'is not a URI.'],
      [{ emailAddresses: ['nobody'] }, 'is not an email address.'],
      [{ otherNames: [{ oid: '1.40', utf8Value: 'x' }] }, 'spec.otherNames[0].oid "1.40" is not an OID.'],
      [{ commonName: 'x '.repeat(33) }, 'is longer than the limit of 64 characters.'],
      [{ literalSubject: 'CN=a', commonName: 'a' }, 'spec.literalSubject cannot be combined'],
      [{ literalSubject: 'XX=a' }, 'has the unknown attribute "XX"'],
      [{ usages: ['server-auth'] }, 'spec.usages[0] "server-auth" is not allowed. Did you mean "server auth"?'],
      [{ usages: ['cert sign'] }, 'is only for a CA.'],
      [{ privateKey: { algorithm: 'rsa' } }, 'Did you mean "RSA"?'],
      [{ privateKey: { size: 16384 } }, 'spec.privateKey.size 16384 is not a size for RSA.'],
      [{ privateKey: { algorithm: 'ECDSA', size: 2048 } }, 'is not a size for ECDSA.'],
      [{ privateKey: 'RSA' }, 'must be a mapping.'],
      [{ renewBefore: '1h', renewBeforePercentage: 5 }, 'spec.renewBefore cannot be combined'],
      [
        { renewal: { windows: [{ cron: '61 * * * *', windowDuration: '1h' }] } },
        'spec.renewal.windows[0].cron "61 * * * *" is not a schedule.',
      ],
      [{ renewal: { windows: [{ cron: '0 0 30 2 *', windowDuration: '1h' }] } }, 'is not a schedule.'],
      [
        { renewal: { windows: [{ cron: '0 0 * * *', windowDuration: '1h', timezone: 'Mars' }] } },
        'timezone "Mars" is not a time zone.',
      ],
      [{ nameConstraints: { permitted: { dnsDomains: ['a'] } } }, 'spec.nameConstraints is only for a CA.'],
      [
        { secretTemplate: { annotations: { 'perennial.dev/record': 'x' } } },
        'spec.secretTemplate.annotations["perennial.dev/record"] is reserved.',
      ],
      [{ secretName: '../../etc' }, 'spec.secretName "../../etc" is not a Kubernetes name.'],
      [{ issuerRef: null }, 'spec.issuerRef is missing.'],
      [{ issuerRef: { group: 'perenial.dev' } }, 'spec.issuerRef.group "perenial.dev"'],
      [{ issuerRef: { name: 'nobody' } }, 'Issuer default/nobody does not exist.'],
      [{ dnsNames: null }, 'spec names nobody.'],
      [{ signatureAlgorithm: 'SHA256WithRSA' }, 'spec.signatureAlgorithm "SHA256WithRSA" needs an RSA key'],
    ].map(([spec, message]) => [message, spec]),
  )('%s', async (message, spec) => {
    const world = await simulate([...pki(), certificate('api'), certificate('other')]);
    const before = world.files('api');
    await world.edit('api', spec);
    expect(world.condition('api')).toMatchObject({
      status: 'False',
      message: expect.stringContaining(message),
      observedGeneration: 2,
    });
    expect(await world.restart()).toEqual([]);
    await world.advance('61d');
    expect(world.files('api')).toEqual(before);
    expect(world.status('other').revision).toBe(2);
    expect(world.logs.filter(({ level }) => level === 'error')).toEqual([]);
  });

  it.each([undefined, 'text', [], { secretName: {}, issuerRef: 7, privateKey: null }])('a spec of %j', async (spec) => {
    const world = await simulate([
      ...pki(),
      { ...certificate('bad'), spec },
      { ...caIssuer('bad'), spec },
      certificate('api'),
    ]);
    expect([world.condition('bad').reason, world.condition('bad', 'Ready', 'Issuer').reason]).toEqual([
      'InvalidSpec',
      'InvalidSpec',
    ]);
    expect(world.condition('api').status).toBe('True');
  });

  it.each([{}, { selfSigned: {}, ca: { secretName: 'root' } }])('an issuer of %j', async (spec) => {
    const world = await simulate([clusterIssuer('bad', spec)]);
    expect(world.condition('bad', 'Ready', 'ClusterIssuer').message).toContain(
      'spec must have exactly one of selfSigned, ca, acme, vault, cfssl, offline, custom.',
    );
  });

  it('a key that was pasted into a spec is not repeated', async () => {
    const key = opensslCA()['tls.key'];
    const world = await simulate([
      ...pki(),
      certificate('api', { secretName: key, duration: key.split('\n')[1], [key]: 1 }),
    ]);
    expect(JSON.stringify([world.status('api'), world.events, world.logs])).not.toContain(
      key.split('\n')[1].slice(0, 30),
    );
  });

  it('a ClusterIssuer is out of reach of an operator with one namespace', async () => {
    const objects = [
      clusterIssuer('self', { selfSigned: {} }),
      certificate('api', { issuerRef: { name: 'self', kind: 'ClusterIssuer' } }),
      certificate('other/api'),
    ];
    const world = await simulate(objects, { namespace: 'default' });
    expect(world.condition('api').message).toContain('--namespace');
    expect(world.writes).toEqual(['Certificate default/api status']);
  });
});
