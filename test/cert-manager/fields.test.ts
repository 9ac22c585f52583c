/** Every field in the specs of cert-manager 1.21's CRDs is served, or refused by its name. */
import { expect, it } from 'vitest';
import { certManagerCrds } from '../../src/api/cert-manager-crds.ts';
import { differencesOf } from '../../src/compat/cert-manager/differences.ts';
import { Migration } from '../../src/reports/migration.ts';
import { issuer, theirs } from '../support/manifests.ts';
import { simulate } from '../support/world.ts';
import { serving, theirLeaf } from './support.ts';

/** By the path of their parent. What lies below a podTemplate is taken as it is, and has no effect. */
const certificateFields = {
  additionalOutputFormats: 'type',
  '': 'commonName dnsNames duration emailAddresses encodeUsagesInRequest ipAddresses isCA literalSubject renewBefore renewBeforePercentage revisionHistoryLimit secretName signatureAlgorithm uris usages',
  issuerRef: 'group kind name',
  'keystores.jks': 'alias create password',
  'keystores.jks.passwordSecretRef': 'key name',
  'keystores.pkcs12': 'create password profile',
  'keystores.pkcs12.passwordSecretRef': 'key name',
  nameConstraints: 'critical',
  'nameConstraints.excluded': 'dnsDomains emailAddresses ipRanges uriDomains',
  'nameConstraints.permitted': 'dnsDomains emailAddresses ipRanges uriDomains',
  otherNames: 'oid utf8Value',
  privateKey: 'algorithm encoding rotationPolicy size',
  renewal: 'policy',
  'renewal.windows': 'cron timezone windowDuration',
  secretTemplate: 'annotations labels',
  subject: 'countries localities organizationalUnits organizations postalCodes provinces serialNumber streetAddresses',
};
const issuerFields = {
  acme: 'caBundle disableAccountKeyGeneration email enableDurationFeature preferredChain profile renewalInformationSource server skipTLSVerify',
  'acme.externalAccountBinding': 'keyAlgorithm keyID',
  'acme.externalAccountBinding.keySecretRef': 'key name',
  'acme.privateKeySecretRef': 'key name',
  'acme.solvers.dns01.acmeDNS': 'host',
  'acme.solvers.dns01.acmeDNS.accountSecretRef': 'key name',
  'acme.solvers.dns01.azureDNS':
    'clientID environment hostedZoneName resourceGroupName subscriptionID tenantID zoneType',
  'acme.solvers.dns01.azureDNS.clientSecretSecretRef': 'key name',
  'acme.solvers.dns01.azureDNS.managedIdentity': 'clientID resourceID tenantID',
  'acme.solvers.dns01.cloudDNS': 'hostedZoneName project',
  'acme.solvers.dns01.cloudDNS.serviceAccountSecretRef': 'key name',
  'acme.solvers.dns01.digitalocean.tokenSecretRef': 'key name',
  'acme.solvers.dns01.webhook': 'config groupName solverName',
  'acme.solvers.dns01.cloudflare.apiKeySecretRef': 'key name',
  'acme.solvers.dns01.cloudflare.apiTokenSecretRef': 'key name',
  'acme.solvers.dns01.cloudflare': 'email',
  'acme.solvers.dns01': 'cnameStrategy nameservers',
  'acme.solvers.dns01.rfc2136': 'nameserver protocol tsigAlgorithm tsigKeyName',
  'acme.solvers.dns01.rfc2136.tsigSecretSecretRef': 'key name',
  'acme.solvers.dns01.route53': 'accessKeyID hostedZoneID region role',
  'acme.solvers.dns01.route53.accessKeyIDSecretRef': 'key name',
  'acme.solvers.dns01.route53.auth.kubernetes.serviceAccountRef': 'audiences name',
  'acme.solvers.dns01.route53.secretAccessKeySecretRef': 'key name',
  'acme.solvers.http01.gatewayHTTPRoute': 'labels podTemplate serviceType',
  'acme.solvers.http01.gatewayHTTPRoute.parentRefs': 'group kind name namespace port sectionName',
  'acme.solvers.http01.ingress': 'class ingressClassName name podTemplate serviceType',
  'acme.solvers.http01.ingress.ingressTemplate.metadata': 'annotations labels',
  'acme.solvers.selector': 'dnsNames dnsZones matchLabels',
  'acme.solvers': 'waitInsteadOfSelfCheck',
  ca: 'crlDistributionPoints issuingCertificateURLs ocspServers secretName',
  selfSigned: 'crlDistributionPoints',
  'vault.auth.appRole': 'path roleId',
  'vault.auth.appRole.secretRef': 'key name',
  'vault.auth.aws': 'iamRoleArn mountPath region role vaultHeaderValue',
  'vault.auth.aws.serviceAccountRef': 'audiences name',
  'vault.auth.clientCertificate': 'mountPath name secretName',
  'vault.auth.kubernetes': 'mountPath role',
  'vault.auth.kubernetes.secretRef': 'key name',
  'vault.auth.kubernetes.serviceAccountRef': 'audiences name',
  'vault.auth.tokenSecretRef': 'key name',
  vault: 'caBundle namespace path server serverName',
  'vault.caBundleSecretRef': 'key name',
  'vault.clientCertSecretRef': 'key name',
  'vault.clientKeySecretRef': 'key name',
};
// The API server keeps username, uid, groups and extra for approvers.
const requestFields = { '': 'duration isCA request usages', issuerRef: 'group kind name' };
const lackedSolvers = ['akamai'];

it.each([
  ['Certificate', certificateFields],
  ['Issuer', issuerFields],
  ['ClusterIssuer', issuerFields],
  ['CertificateRequest', requestFields],
])('has every served field of %s in the schema that the controllers read', (kind, fields) => {
  const { spec } = certManagerCrds().find((crd) => crd.spec.names.kind === kind).spec.versions[0].schema.openAPIV3Schema
    .properties;
  const paths = Object.entries(fields).flatMap(([parent, names]) =>
    names.split(' ').map((name) => [parent || [], name].flat().join('.')),
  );
  const schemaAt = (path) =>
    path.split('.').reduce((schema, field) => (schema?.items ?? schema)?.properties?.[field], spec);
  expect(paths.filter((path) => !schemaAt(path))).toEqual([]);
});

it('has no field in its CRDs that only our kinds are served with', () => {
  expect(JSON.stringify(certManagerCrds()).match(/offline|podCertificates|"(cfssl|probes)":/g)).toBeNull();
});

it.each([
  ['spec.venafi', { venafi: { zone: 'a', cloud: {} } }],
  ['spec.ca.fromALaterVersion', { ca: { secretName: 'a', fromALaterVersion: true } }],
])('refuses %s by name', async (field, spec) => {
  const world = await simulate([theirs(issuer('ca', spec)), theirLeaf('api')], serving);
  for (const [name, kind] of [
    ['ca', 'TheirIssuer'],
    ['api', 'TheirCertificate'],
  ])
    expect(world.condition(name, 'Ready', kind)).toMatchObject({
      status: 'False',
      message: expect.stringContaining(field),
    });
});

it.each(lackedSolvers)('refuses the solver %s by name, and only where it is selected', (name) => {
  const solvers = [
    { selector: { dnsNames: ['api.test'] }, dns01: { [name]: { any: 'thing' } } },
    { http01: { ingress: {} } },
  ];
  const acme = { server: 'https://ca.test', privateKeySecretRef: { name: 'account' }, solvers };
  const objects = [theirs(issuer('ca', { acme })), theirLeaf('api'), theirLeaf('web')];
  const { findings } = new Migration({ objects, home: '', complete: false, now: Date.now() });
  expect(findings.map(({ support }) => support)).toEqual(['differs', 'not served', 'served']);
  expect(findings[1].remarks[0]).toContain(`the DNS provider ${name}, which is not served`);
});

const secretRef = { name: 'dns', key: 'key' };
const azure = { subscriptionID: 'a', resourceGroupName: 'dns' };
it.each([
  [{ digitalocean: { tokenSecretRef: secretRef } }, []],
  [{ acmeDNS: { host: 'https://auth.test', accountSecretRef: secretRef } }, []],
  [{ cloudDNS: { project: 'shop', serviceAccountSecretRef: secretRef } }, []],
  [{ azureDNS: { ...azure, clientID: 'a', tenantID: 'b', clientSecretSecretRef: secretRef } }, []],
  [{ cloudDNS: { project: 'shop' } }, ['Google identity']],
  [{ azureDNS: azure }, ['Azure identity']],
  [{ webhook: { groupName: 'acme.example.test', solverName: 'a' } }, ['dns01Webhooks']],
])('serves the solver %j, and says only what it needs', (dns01, needs) => {
  const acme = { server: 'https://ca.test', privateKeySecretRef: { name: 'account' }, solvers: [{ dns01 }] };
  const objects = [theirs(issuer('ca', { acme })), theirLeaf('api')];
  const { findings } = new Migration({ objects, home: '', complete: false, now: Date.now() });
  expect(findings.map(({ remarks }) => remarks)).toEqual([needs.map((need) => expect.stringContaining(need)), []]);
  expect(differencesOf(objects[0])).toEqual([]);
});
