/**
 * How each recorded state came about. The recorder runs these, and surface.ts some of them. What a scene returns is saved with the state: copies
 * of Secrets as processes had loaded them earlier.
 */
import { directoryUrl } from './acme.ts';
import { pairAt } from './dated.ts';
import { annotated, authority, bundle, caIssuer, certificate, clusterIssuer, issuer } from './manifests.ts';
import { namespace, object, ours, secret, theirs, tree } from './manifests.ts';

/** Where the Secrets of a group's ClusterIssuers are. */
const homes = { [ours]: 'perennial', [theirs]: 'cert-manager' };

/** Moves Certificates and issuers into the group. Its default key, RSA, is slow to make and long to store. */
const inGroup = (group, ...manifests) =>
  manifests.flat().map((manifest) => {
    if (group === ours || !/^(Certificate|Issuer|ClusterIssuer)$/.test(manifest.kind)) return manifest;
    const key = manifest.kind === 'Certificate' && { privateKey: { algorithm: 'ECDSA' } };
    return { ...manifest, apiVersion: `${theirs}/v1`, spec: { ...key, ...manifest.spec } };
  });

const pki = () => [
  issuer('self', { selfSigned: {} }),
  authority('root', { issuerRef: { name: 'self' }, duration: '17520h', usages: ['cert sign', 'crl sign'] }),
  caIssuer('ca', 'root'),
];
const below = () => [
  authority('mid', { duration: '4320h' }),
  caIssuer('mid', 'mid'),
  certificate('api'),
  certificate('deep', { issuerRef: { name: 'mid' } }),
];
const acmeIssuer = {
  acme: {
    server: directoryUrl,
    privateKeySecretRef: { name: 'account' },
    solvers: [{ dns01: { custom: { name: 'recorded' } }, waitInsteadOfSelfCheck: '30s' }],
  },
};
const ordered = (name, issuerRef = { name: 'acme' }) => certificate(name, { issuerRef });
const copies = (world, ...names) => Object.fromEntries(names.map((name) => [name, world.files(name)]));
const password = { create: true, passwordSecretRef: { name: 'password', key: 'value' } };

async function begin(world, group, ...manifests) {
  await world.declare(inGroup(group, ...manifests));
  await world.start();
  await world.advance('1m');
}

/** A Bundle of the root. It can name only an Issuer of our own. */
const bundleOfRoot = (target) => [
  caIssuer('bundled', 'root'),
  bundle('roots', [{ issuerRef: { name: 'bundled', namespace: 'default' } }], target),
];

function byCertManager(name, files, issuerName) {
  const notes = { 'certificate-name': name, 'issuer-name': issuerName, 'issuer-kind': 'Issuer', 'issuer-group': '' };
  const annotations = Object.entries(notes).map(([key, value]) => [`${theirs}/${key}`, value]);
  return annotated(secret(name, files, 'kubernetes.io/tls'), Object.fromEntries(annotations));
}

export const scenes = {
  /** Every field that a record holds a hash of, keystores, and a request that has been handled. */
  settled: {
    async play(world, { group }) {
      const everything = {
        commonName: 'full.test',
        subject: { organizations: ['Shop'], countries: ['NO'], serialNumber: '7' },
        dnsNames: ['full.test', 'other.test'],
        ipAddresses: ['192.0.2.1', '2001:db8::1'],
        uris: ['spiffe://shop.test/full'],
        emailAddresses: ['full@shop.test'],
        otherNames: [{ oid: '1.3.6.1.4.1.311.20.2.3', utf8Value: 'full@shop' }],
        usages: ['digital signature', 'server auth'],
        signatureAlgorithm: 'ECDSAWithSHA384',
        privateKey: { algorithm: 'ECDSA', size: 384, encoding: 'PKCS1' },
        duration: '720h',
        secretTemplate: { labels: { team: 'shop' }, annotations: { note: 'kept' } },
        additionalOutputFormats: [{ type: 'DER' }, { type: 'CombinedPEM' }],
      };
      await begin(
        world,
        group,
        pki(),
        secret('password', { value: 'correct horse' }),
        certificate('full', everything),
        secret(`${homes[group]}/shared`, pairAt(world.now, 'Shared CA')),
        clusterIssuer('shared', { ca: { secretName: 'shared' } }),
        certificate('tenant', { issuerRef: { name: 'shared', kind: 'ClusterIssuer' } }),
        certificate('java', { keystores: { pkcs12: password, jks: password } }),
        certificate('capped', { literalSubject: 'CN=capped,O=Shop', duration: '87600h', privateKey: undefined }),
        authority('bound', { nameConstraints: { critical: true, permitted: { dnsDomains: ['shop.test'] } } }),
      );
      await world.ask('full', 'renew');
      if (group === theirs) {
        await world.declare(
          certificate('ours-by-theirs', { issuerRef: { name: 'ca', group: theirs } }),
          caIssuer('ca', 'bound'),
          inGroup(
            theirs,
            certificate('theirs-by-ours', { issuerRef: { name: 'ca', group: ours }, dnsNames: ['shop.test'] }),
          ),
        );
      }
    },
  },

  staged: {
    async play(world, { group }) {
      await world.declare(bundleOfRoot());
      await begin(world, group, pki(), below(), namespace('default'));
      const before = copies(world, 'api');
      await world.ask('root', 'rotate');
      await world.advance('10m');
      return before;
    },
  },

  promoted: {
    async play(world, { group }) {
      await begin(world, group, pki(), below());
      const before = copies(world, 'api');
      await world.ask('root', 'rotate');
      await world.advance('2h');
      return before;
    },
  },

  /** A CA that its owner brought, and has replaced. */
  replaced: {
    async play(world, { group }) {
      await begin(world, group, secret('own', pairAt(world.now, 'Old CA')), caIssuer('ca', 'own'), certificate('api'));
      const before = copies(world, 'api');
      await world.declare(secret('own', pairAt(world.now, 'New CA')));
      await world.advance('10m');
      return before;
    },
  },

  /** One revocation in the last CRL of a root whose key is gone, and one by its successor. */
  revoked: {
    async play(world, { group }) {
      await begin(world, group, pki(), certificate('api'), certificate('sibling'));
      // Only our own Issuer has a field for the trust Secret.
      await world.declare(
        issuer(group === ours ? 'ca' : 'lists', { ca: { secretName: 'root' }, trustSecretName: 'trust' }),
      );
      const [first, sibling] = [world.files('api'), world.files('sibling')];
      await world.ask('api', 'revoke', 'keyCompromise');
      await world.ask('root', 'rotate');
      await world.advance('2h');
      const second = world.files('api');
      await world.ask('api', 'revoke', 'superseded');
      return { first, second, sibling };
    },
  },

  /** An order in each state that lasts. */
  ordering: {
    acme: true,
    async play(world, { group }, acme) {
      Object.assign(acme.faults, { undeletable: ['untidy.test'], limited: ['limited.test'] });
      const renewing = ordered('renewing', { name: 'acme', kind: 'ClusterIssuer' });
      const issuers = [issuer('acme', acmeIssuer), clusterIssuer('acme', acmeIssuer)];
      await begin(world, group, issuers, renewing, ordered('untidy'), ordered('limited'));
      acme.faults.validating = ['renewing.test'];
      await world.ask('renewing', 'renew');
      await world.advance('1m');
      await world.declare(inGroup(group, ordered('first')));
      await world.advance('5s');
    },
  },

  /** A Certificate whose orders the CA refuses. */
  refused: {
    acme: true,
    async play(world, { group }, acme) {
      acme.faults.refused = ['site.test'];
      await begin(world, group, issuer('acme', acmeIssuer), ordered('site'));
      await world.advance('20m');
    },
  },

  /** An issuer whose account the CA refuses. */
  unregistered: {
    acme: true,
    async play(world, { group }, acme) {
      acme.faults.closed = true;
      await begin(world, group, issuer('acme', acmeIssuer), ordered('site'));
      await world.advance('20m');
    },
  },

  /** Targets that the Bundle made, and one that was there before. */
  bundled: {
    async play(world, { group }) {
      const target = {
        configMap: { key: 'ca.pem', metadata: { labels: { team: 'shop' }, annotations: { note: 'kept' } } },
        secret: { key: 'ca.pem' },
        additionalFormats: { pkcs12: { key: 'ca.p12' }, jks: { key: 'ca.jks' } },
      };
      const there = [
        namespace('default'),
        namespace('shop'),
        object('ConfigMap', 'shop/roots', { data: { theirs: 'stays' } }),
      ];
      await world.declare(bundleOfRoot(target));
      await begin(world, group, pki(), there);
    },
  },

  /** A Deployment that has been rolled once. */
  restarted: {
    places: ['cluster'],
    async play(world, { group }) {
      await begin(world, group, pki(), certificate('api'));
      const template = { spec: { volumes: [{ name: 'tls', secret: { secretName: 'api' } }] } };
      const web = annotated(object('Deployment', 'web', { spec: { replicas: 1, template } }), {
        'perennial.dev/restart-on-renewal': 'true',
      });
      await world.declare(web);
      await world.advance('1m');
      await world.ask('api', 'renew');
      await world.advance('1m');
      const status = { observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
      await world.patch('Deployment', 'web', { status });
      await world.advance('1m');
    },
  },

  /** A Certificate that was made for an Ingress. */
  ingress: {
    places: ['cluster'],
    async play(world, { group }) {
      const spec = { tls: [{ secretName: 'shop', hosts: ['shop.test'] }] };
      const notes = { [`${group}/issuer`]: 'ca', [`${group}/private-key-algorithm`]: 'ECDSA' };
      await begin(world, group, pki(), annotated(object('Ingress', 'shop', { spec }), notes));
    },
  },

  tree: {
    groups: [ours],
    async play(world, { group }) {
      const certificates = [
        { name: 'ca', isCA: true, commonName: 'kubernetes', duration: '365d' },
        { name: 'admin', signedBy: 'ca', commonName: 'admin', kubeconfig: { server: 'https://api.test:6443' } },
        { name: 'api', signedBy: 'ca', dnsNames: ['api.test'] },
      ];
      await begin(world, group, tree('cp', { certificates, keyPairs: [{ name: 'sa' }] }));
    },
  },

  /** Secrets that cert-manager wrote. */
  inherited: {
    groups: [theirs],
    async play(world, { group }) {
      const root = pairAt(world.now, 'root');
      const [trust, api] = [{ 'ca.crt': root['tls.crt'] }, pairAt(world.now, 'api.test', root)];
      await begin(
        world,
        group,
        byCertManager('root', { ...root, ...trust }, 'self'),
        byCertManager('api', { ...api, ...trust }, 'ca'),
        pki(),
        certificate('api', { commonName: 'api.test' }),
      );
    },
  },

  /** What a folder holds for an operator that is not running: a request, and a change that --on-change has not heard of. */
  owing: {
    places: ['folder'],
    async play(world, { group }) {
      await begin(world, group, pki(), certificate('api'));
      await world.stop();
      await world.declare(inGroup(group, certificate('unheard')));
      await world.once('--on-change', 'false');
      await world.command('renew', 'api');
    },
  },
};
