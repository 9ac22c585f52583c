/**
 * Every annotation, label and flag of cert-manager 1.21 and trust-manager 0.24, and each field or habit in which Perennial differs from it. The
 * controllers, `migrate --check` and the docs all read this table. A field that it lacks is served in the same way, or is
 * refused by its name.
 */
import { dnsProviderNames } from '../../api/acme.ts';
import { certManager } from '../../api/cert-manager.ts';
import { hour, minute, parseDuration } from '../../api/time.ts';
import { trustHashNote, trustLabel } from '../../api/trust-manager.ts';
import { isFields } from '../../runtime/merge-patch.ts';

export type Place =
  'Ingress' | 'Certificate' | 'Issuer' | 'Secret' | 'Request' | 'Injection' | 'Flag' | 'Bundle' | 'TrustFlag' | 'Other';

export interface Row {
  on: Place;
  /** Annotations and labels in full, and flags with their dashes, where a last `*` stands for any rest. Or else a phrase. */
  names: string[];
  /** `needs` is the same, once Perennial has been given something. */
  support: 'same' | 'needs' | 'differs' | 'no';
  /** Whole sentences that stand by themselves. */
  note?: string;
  /** Whether a Certificate or an issuer is affected, if its spec tells. */
  when?(spec: Written): boolean;
  /** For a flag: the value that changes nothing. */
  unless?: string;
  /** For an annotation of an Ingress: the field of the Certificate that it sets. */
  sets?: [path: string, as: 'text' | 'list' | 'more' | 'number' | 'duration' | 'json'];
}

/** A spec as it was written, and not checked. */
export type Written = Partial<Record<string, unknown>>;

const at = (value: unknown, path: string): unknown[] =>
  path
    .split('.')
    .reduce<unknown[]>((found, field) => found.flatMap((one) => (isFields(one) ? (one[field] ?? []) : [])), [value]);
const has = (value: unknown, path: string): boolean => at(value, path).some(Boolean);

const own = (...names: string[]): string[] => names.map((name) => `${certManager}/${name}`);
const acme = (...names: string[]): string[] => names.map((name) => `acme.${certManager}/${name}`);
const flags = (names: string): string[] => names.split(' ').map((name) => `--${name}`);

const fromIngress: Record<string, Row['sets']> = {
  'common-name': ['commonName', 'text'],
  'alt-names': ['dnsNames', 'more'],
  'ip-sans': ['ipAddresses', 'more'],
  'email-sans': ['emailAddresses', 'list'],
  'subject-organizations': ['subject.organizations', 'list'],
  'subject-organizationalunits': ['subject.organizationalUnits', 'list'],
  'subject-countries': ['subject.countries', 'list'],
  'subject-provinces': ['subject.provinces', 'list'],
  'subject-localities': ['subject.localities', 'list'],
  'subject-postalcodes': ['subject.postalCodes', 'list'],
  'subject-streetaddresses': ['subject.streetAddresses', 'list'],
  'subject-serialnumber': ['subject.serialNumber', 'text'],
  duration: ['duration', 'duration'],
  'renew-before': ['renewBefore', 'duration'],
  'renew-before-percentage': ['renewBeforePercentage', 'number'],
  usages: ['usages', 'list'],
  'revision-history-limit': ['revisionHistoryLimit', 'number'],
  'private-key-algorithm': ['privateKey.algorithm', 'text'],
  'private-key-encoding': ['privateKey.encoding', 'text'],
  'private-key-size': ['privateKey.size', 'number'],
  'private-key-rotation-policy': ['privateKey.rotationPolicy', 'text'],
  'secret-template': ['secretTemplate', 'json'],
};

const ingresses: Row[] = [
  {
    on: 'Ingress',
    names: own('issuer', 'cluster-issuer', 'issuer-kind', 'issuer-group', 'ignore-tls-listeners'),
    support: 'same',
  },
  ...Object.entries(fromIngress).map(([name, sets]): Row => ({
    on: 'Ingress',
    names: own(name),
    support: 'same',
    sets,
  })),
  {
    on: 'Ingress',
    names: acme('http01-edit-in-place', 'http01-ingress-ingressclassname', 'http01-parentreffallback'),
    support: 'same',
  },
  {
    on: 'Ingress',
    names: acme('http01-ingress-class'),
    support: 'differs',
    note: 'It sets ingressClassName, and not the class annotation, if the solver does.',
  },
  { on: 'Ingress', names: ['kubernetes.io/tls-acme'], support: 'needs', note: 'Pass --default-issuer-name.' },
  {
    on: 'Ingress',
    names: ['An edit of any annotation'],
    support: 'differs',
    note: 'It reaches the Certificate. cert-manager passes on some, such as usages and the subject, only along with another change.',
  },
  {
    on: 'Ingress',
    names: ['What cert-manager skips, or serves only with a flag'],
    support: 'differs',
    note: "A Secret in two tls entries, cluster-issuer beside issuer-kind or issuer-group, tls-acme on a Gateway, a listener with a bad reference or another protocol, and a ListenerSet are served, but never over a Secret that holds someone else's key.",
  },
];

const isShort = (text: unknown, least: number): boolean => (parseDuration(text) ?? Infinity) < least;

/** cert-manager takes empty lists, and then leaves the extension out. */
export function constrainsNothing(spec: Written): boolean {
  const sides = ['permitted', 'excluded'].flatMap((side) => at(spec, `nameConstraints.${side}`));
  const isEmpty = (side: unknown): boolean =>
    isFields(side) &&
    Object.values(side)
      .flat()
      .every((name) => name === null);
  return spec.isCA === true && sides.length > 0 && sides.every(isEmpty);
}

const certificates: Row[] = [
  {
    on: 'Certificate',
    names: ['spec.nameConstraints with empty lists'],
    support: 'needs',
    note: 'Its nameConstraints name nothing, so the CA is not constrained at all, as with cert-manager.',
    when: constrainsNothing,
  },
  { on: 'Certificate', names: own('issue-temporary-certificate'), support: 'same' },
  {
    on: 'Certificate',
    names: acme(
      'http01-override-ingress-name',
      'http01-override-ingress-class',
      'http01-override-ingress-ingressclassname',
    ),
    support: 'same',
  },
  {
    on: 'Certificate',
    names: acme('http01-parentrefkind', 'http01-parentrefname', 'http01-parentrefnamespace'),
    support: 'same',
  },
  {
    on: 'Certificate',
    names: ['spec.keystores.pkcs12.profile'],
    support: 'differs',
    note: 'Its next PKCS#12 keystore is LegacyDES, not LegacyRC2.',
    when: (spec) =>
      has(spec, 'keystores.pkcs12.create') && (at(spec, 'keystores.pkcs12.profile')[0] || 'LegacyRC2') === 'LegacyRC2',
  },
  {
    on: 'Certificate',
    names: ['spec.subject'],
    support: 'differs',
    note: 'A CA or a self-signed certificate with no subject gets its name as OU, since Java refuses an empty issuer.',
    when: (spec) =>
      spec.isCA === true && !spec.commonName && !spec.literalSubject && Object.keys(spec.subject ?? {}).length === 0,
  },
  {
    on: 'Certificate',
    names: ['spec.duration', 'spec.renewBefore'],
    support: 'differs',
    note: 'A duration in days or under an hour, or a renewBefore under five minutes, is served, but cert-manager would not take it back.',
    when: ({ duration, renewBefore }) =>
      [duration, renewBefore].some((text) => typeof text === 'string' && text.includes('d')) ||
      isShort(duration, hour) ||
      isShort(renewBefore, 5 * minute),
  },
  {
    on: 'Certificate',
    names: ['A leaf that asks to outlive its CA'],
    support: 'differs',
    note: 'It ends with the CA, and is reissued when that renews. One that is taken over stays until then.',
  },
  {
    on: 'Certificate',
    names: ['The renewal of a self-signed certificate, also by cmctl renew'],
    support: 'differs',
    note: 'It is staged first, in next.crt and next.key, and the old one stays in ca.crt for a while.',
  },
  {
    on: 'Certificate',
    names: ['A new CA behind an issuer'],
    support: 'differs',
    note: 'Its Certificates get the new root in ca.crt, and are then reissued.',
  },
  {
    on: 'Certificate',
    names: ['spec.revisionHistoryLimit'],
    support: 'differs',
    note: 'It counts the CertificateRequests that are made for an external issuer, for an approver or as a receipt. No others are made.',
  },
  {
    on: 'Certificate',
    names: ['spec.issuerRef.group of an external issuer'],
    support: 'needs',
    note: 'Perennial approves its CertificateRequests only with "approve" on the signer (chart: certManager.approveSignerNames).',
  },
];

const solvers = 'acme.solvers';

const ambient = (path: string, identity: string, credentials: string[]): Row => ({
  on: 'Issuer',
  names: [`${path} with no credentials`],
  support: 'needs',
  note: `It uses ambient credentials, so Perennial's own account needs cert-manager's ${identity} (chart: serviceAccount.annotations and podLabels), and an Issuer needs --issuer-ambient-credentials.`,
  when: (spec) =>
    at(spec, path.startsWith('dns01') ? `${solvers}.${path}` : path).some(
      (one) => !credentials.some((field) => has(one, field)),
    ),
});

const issuers: Row[] = [
  {
    on: 'Issuer',
    names: [
      'spec.selfSigned',
      'spec.ca',
      'spec.acme',
      'spec.vault',
      ...dnsProviderNames.filter((name) => name !== 'custom').map((name) => `dns01.${name}`),
    ],
    support: 'same',
  },
  { on: 'Issuer', names: ['spec.venafi'], support: 'no' },
  {
    on: 'Issuer',
    names: ['dns01.akamai'],
    support: 'no',
    note: 'The solver dns01.akamai is not served, so the Certificates that select it fail.',
    when: (spec) => has(spec, `${solvers}.dns01.akamai`),
  },
  {
    on: 'Issuer',
    names: ['The right to call dns01.webhook'],
    support: 'needs',
    note: 'The chart of a webhook solver lets only cert-manager call it, so Perennial needs its groupName (chart: dns01Webhooks).',
    when: (spec) => has(spec, `${solvers}.dns01.webhook`),
  },
  {
    on: 'Issuer',
    names: ['http01.ingress', 'http01.gatewayHTTPRoute'],
    support: 'needs',
    note: 'HTTP-01 needs the flag --http01-address (chart: http01=true).',
    when: (spec) => has(spec, `${solvers}.http01`),
  },
  {
    on: 'Issuer',
    names: ['podTemplate'],
    support: 'differs',
    note: "There is no solver Pod, so podTemplate has no effect. Challenges go to the operator's Pod, which a NetworkPolicy has to allow.",
    when: (spec) =>
      ['ingress', 'gatewayHTTPRoute'].some((route) => has(spec, `${solvers}.http01.${route}.podTemplate`)),
  },
  {
    on: 'Issuer',
    names: ['serviceAccountRef'],
    support: 'needs',
    note: 'Perennial\'s own account needs "create" on serviceaccounts/token for the account that serviceAccountRef names (chart: rbac.tokensFor).',
    when: (spec) =>
      ['vault.auth.kubernetes', 'vault.auth.aws', `${solvers}.dns01.route53.auth.kubernetes`].some((path) =>
        has(spec, `${path}.serviceAccountRef`),
      ),
  },
  ambient('dns01.route53', 'AWS role', ['secretAccessKeySecretRef.name', 'auth']),
  ambient('dns01.cloudDNS', 'Google identity', ['serviceAccountSecretRef.name']),
  ambient('dns01.azureDNS', 'Azure identity', ['clientSecretSecretRef.name']),
  ambient('vault.auth.aws', 'AWS role', ['serviceAccountRef']),
  {
    on: 'Issuer',
    names: ['spec.acme.renewalInformationSource'],
    support: 'differs',
    note: "The CA's advice on when to renew is followed unless this is None. cert-manager needs a feature gate for that.",
  },
];

const rest: Row[] = [
  {
    on: 'Secret',
    names: [
      ...own(
        'certificate-name',
        'issuer-name',
        'issuer-kind',
        'issuer-group',
        'common-name',
        'alt-names',
        'ip-sans',
        'uri-sans',
        'email-sans',
      ),
      ...own(...Object.keys(fromIngress).filter((name) => name.startsWith('subject-'))),
      `controller.${certManager}/fao`,
    ],
    support: 'same',
  },
  {
    on: 'Secret',
    names: ['The aliases in keystores'],
    support: 'same',
    note: 'A keystore that was first written with the aliases of perennial.dev keeps those.',
  },
  {
    on: 'Secret',
    names: ['keystore.p12'],
    support: 'differs',
    note: 'It has no root, or Java would not send the cross certificate. The roots are in truststore.p12.',
  },
  {
    on: 'Secret',
    names: ['A line break at the end of a password'],
    support: 'differs',
    note: 'It is no part of the password, unless cert-manager first wrote that keystore.',
  },
  {
    on: 'Secret',
    names: ['The field manager'],
    support: 'differs',
    note: 'It is perennial, and each write names the version that it replaces, so that a second writer is noticed and nothing is overwritten unseen.',
  },
  {
    on: 'Secret',
    names: own('next-private-key'),
    support: 'differs',
    note: 'A key that waits for its certificate is in a Secret NAME.HASH.perennial-order.',
  },
  { on: 'Request', names: own('certificate-name', 'certificate-revision', 'private-key-secret-name'), support: 'same' },
  {
    on: 'Request',
    names: ['request-duration', 'request-is-ca', 'private-key-secret-name'].map(
      (name) => `experimental.${certManager}/${name}`,
    ),
    support: 'same',
  },
  {
    on: 'Request',
    names: ['A request that asks to outlive its CA'],
    support: 'differs',
    note: 'It ends with the CA. A CertificateSigningRequest does only if Perennial renews that CA, and otherwise gets its duration and a warning.',
  },
  { on: 'Request', names: ['venafi.cert-manager.io/*', 'venafi.experimental.cert-manager.io/*'], support: 'no' },
  {
    on: 'Request',
    names: ['A weak or unusual signing request'],
    support: 'differs',
    note: 'RSA under 2048 bits, and whatever two parsers might read differently are refused.',
  },
  { on: 'Injection', names: own('inject-apiserver-ca', 'allow-direct-injection'), support: 'same' },
  {
    on: 'Injection',
    names: own('inject-ca-from', 'inject-ca-from-secret'),
    support: 'differs',
    note: 'A caBundle holds what ca.crt does, so a root that is retired or compromised leaves it. Further roots that it has at the takeover stay until Perennial first changes that ca.crt.',
  },
  {
    on: 'Other',
    names: ['Orders and Challenges', ...acme('http-domain', 'http-token', 'http01-solver', 'finalizer')],
    support: 'no',
    note: "None is made. The Certificate's status and perennial explain tell how an order stands.",
  },
  {
    on: 'Other',
    names: ['certmanager_certificate_* metrics'],
    support: 'same',
    note: 'Readiness and the four timestamps. Its other metrics are not served.',
  },
];

const flag = (names: string, support: Row['support'], note?: string, unless?: string): Row => ({
  on: 'Flag',
  names: flags(names),
  support,
  note,
  unless,
});

const controllerFlags: Row[] = [
  flag(
    'cluster-resource-namespace',
    'needs',
    'Pass it as --cert-manager-resource-namespace (chart: clusterResourceNamespace).',
    'cert-manager',
  ),
  flag(
    'leader-election-namespace',
    'needs',
    'Pass it as --cert-manager-lease-namespace (chart: certManager.leaseNamespace).',
    'kube-system',
  ),
  flag(
    'leader-elect',
    'differs',
    'Without a Lease, Perennial cannot tell that cert-manager runs. Stop it before Perennial starts.',
    'true',
  ),
  flag(
    'namespace default-issuer-name default-issuer-kind default-issuer-group dns01-recursive-nameservers dns01-recursive-nameservers-only issuer-ambient-credentials cluster-issuer-ambient-credentials',
    'needs',
    'Pass the same flag to Perennial.',
  ),
  flag(
    'controllers',
    'needs',
    'If it switches the approver off, pass --request-approval and --approve-requests=false.',
  ),
  flag(
    'enable-certificate-owner-ref',
    'no',
    'Deleting a Certificate leaves a Secret that Perennial made. Owner references that are there stay.',
    'false',
  ),
  flag(
    'enable-gateway-api enable-gateway-api-listenerset gateway-api-extra-protocols feature-gates',
    'differs',
    'Perennial has no gates: Gateways, ListenerSets, CertificateSigningRequests and every field are served.',
  ),
  flag(
    'extra-certificate-annotations auto-certificate-annotations copied-annotation-prefixes',
    'no',
    "It is as with cert-manager's default. Annotations that Certificates already have stay.",
  ),
  flag(
    'acme-http01-solver-nameservers',
    'no',
    'The self-check uses the resolver of the Pod. --http01-self-check=false switches it off.',
  ),
  flag(
    'ignore-namespaces enable-certificates-data-source enable-validatingwebhookconfigurations-injectable enable-mutatingwebhookconfigurations-injectable enable-customresourcedefinitions-injectable enable-apiservices-injectable',
    'no',
    'Injection is on for everything, or off with --injection=false.',
    'true',
  ),
  flag('config', 'no', 'That file is not read. Hold each of its settings against the flags in this table.'),
  flag(
    'kubeconfig master kube-api-* concurrent-workers max-* leader-election-* acme-http01-solver-* dns01-check-retry-period certificate-request-* metrics-* internal-healthz-* enable-profiling profiler-address v vmodule log*',
    'same',
    "These tune cert-manager's own process and solver Pods, and need no counterpart.",
  ),
];

const trustFlag = (...row: Parameters<typeof flag>): Row => ({ ...flag(...row), on: 'TrustFlag' });

const bundles: Row[] = [
  { on: 'Bundle', names: [trustLabel, trustHashNote, 'The order of roots, and their aliases'], support: 'same' },
  {
    on: 'Bundle',
    names: ['useDefaultCAs'],
    support: 'needs',
    note: "The public roots are Mozilla's as Node has them, and not Debian's. On a cluster, perennial migrate --check names those that would come and go.",
    when: (spec) => has(spec, 'sources.useDefaultCAs'),
  },
  {
    on: 'Bundle',
    names: ['target.additionalFormats.pkcs12.profile'],
    support: 'differs',
    note: 'Its next PKCS#12 truststore is LegacyDES, not LegacyRC2.',
    when: (spec) =>
      at(spec, 'target.additionalFormats.pkcs12').some(
        (store) => has(store, 'password') && (at(store, 'profile')[0] || 'LegacyRC2') === 'LegacyRC2',
      ),
  },
  {
    on: 'Bundle',
    names: ['tls.crt of a root that Perennial keeps'],
    support: 'differs',
    note: 'It stands for ca.crt, so that the targets get the next root before it signs.',
  },
  {
    on: 'Bundle',
    names: ['A source that also holds a private key'],
    support: 'differs',
    note: 'Its certificates are taken, where trust-manager refuses it. A selector passes over the targets of Bundles.',
  },
  {
    on: 'Bundle',
    names: ['A ConfigMap or Secret that was there before'],
    support: 'differs',
    note: 'The Bundle does not become its owner, and one that holds a private key is refused. A target that fails does not stop the others.',
  },
  {
    on: 'Bundle',
    names: ['The condition Synced'],
    support: 'differs',
    note: "When it is False, it has Perennial's reasons. Contents and Expiring stand beside it.",
  },
  { on: 'Bundle', names: ['ClusterBundle'], support: 'no', note: "trust-manager's chart does not install it." },
  trustFlag(
    'trust-namespace',
    'needs',
    'Pass the same flag to Perennial (chart: trustManager.namespace).',
    'cert-manager',
  ),
  trustFlag(
    'filter-expired-certificates filter-non-ca-certs target-namespaces',
    'needs',
    'Pass the same flag to Perennial.',
    'false',
  ),
  trustFlag(
    'leader-elect',
    'differs',
    'Without a Lease, Perennial cannot tell that trust-manager runs. Stop it before Perennial starts.',
    'true',
  ),
  trustFlag('secret-targets-enabled', 'differs', 'Secret targets are always served.', 'true'),
  trustFlag(
    'default-package-location kube* context leader-election-* readiness-* metrics-* webhook-* tls-* log* v',
    'same',
    "These tune trust-manager's own process, and need no counterpart. See useDefaultCAs.",
  ),
];

export const table: Row[] = [...ingresses, ...certificates, ...issuers, ...rest, ...controllerFlags, ...bundles];
