import { group } from './kinds.ts';

/** On every Secret that Perennial writes. Only these are cached in full. */
export const managedLabel = `${group}/managed`;

/** On a Certificate with `deletionPolicy: Revoke`. */
export const revokeFinalizer = `${group}/revoke`;

/** The type of the Secret that holds an order in progress. It is for no one else to read. */
export const orderSecretType = `${group}/order`;

/** The type of the Secret whose key vouches for what servers have issued. */
export const recordKeyType = `${group}/record-key`;

/** The type of the Secret that lists the keys which were made in a key provider. */
export const keyLedgerType = `${group}/keys`;

export const annotations = {
  // Set by people.
  paused: `${group}/paused`,
  rotation: `${group}/rotation`,
  kubeconfig: `${group}/kubeconfig-server`,
  policy: `${group}/policy`,
  probes: `${group}/probes`,
  inject: `${group}/inject-ca-from`,
  restart: `${group}/restart-on-renewal`,
  // Set by Perennial on a workload, and on its Pod template.
  seen: `${group}/certificates-seen`,
  hash: `${group}/certificates-hash`,
  // Set by Perennial on a Secret.
  holder: `${group}/holder`,
  created: `${group}/created`,
  record: `${group}/record`,
  order: `${group}/order`,

  placed: `${group}/placed`,
  // Set by Perennial on a trust Secret and a Bundle's target: NAMESPACE/NAME. It gives a copy away.
  place: `${group}/place`,
  // Set by Perennial on an Issuer.
  roots: `${group}/roots`,
  // Set by Perennial on what a CertificateTree makes. Unlike an owner reference, it survives a restore.
  tree: `${group}/tree`,
} as const;

/**
 * Each is an annotation on a Certificate, and is acted on once for each value that it takes.
 * The last is never stored: it stands for the condition that `cmctl renew` sets.
 */
export const requests = ['renew', 'rotate', 'rotate-now', 'rotate-compromised', 'revoke', 'renew-by-status'] as const;
export type Request = (typeof requests)[number];

export const requestAnnotation = (request: Request): string => `${group}/${request}`;

/** On an issuer, followed by a serial number in hex. */
export const revokeSerialPrefix = `${group}/revoke-serial.`;

/** What each annotation that people set is on, and what it does. */
export const annotationMeanings: Record<string, [on: string, effect: string]> = {
  [annotations.paused]: ['Certificate', '`"true"` leaves its Secret alone. Status still tells the truth.'],
  [annotations.rotation]: ['Certificate, issuer', '`immediate` skips the wait between Stage and Promote.'],
  [annotations.kubeconfig]: ['Certificate', 'A URL. Adds the key `kubeconfig` to the Secret. A tree sets it.'],
  ...Object.fromEntries(
    requests
      .filter((request) => request !== 'renew-by-status')
      .map((request) => [
        requestAnnotation(request),
        [
          'Certificate',
          `What the command sets. Each new value is acted on once.${request === 'revoke' ? ' With the word `all`, it covers earlier certificates. It may end with a reason.' : ''}`,
        ],
      ]),
  ),
  [`${revokeSerialPrefix}HEX`]: [
    'Issuer, ClusterIssuer',
    'What `revoke --serial` sets. It may end with a reason. The operator adds ` => ` and the result.',
  ],
  [`${group}/import.ID`]: [
    'Certificate',
    'What `import` sets. The operator removes it, or replaces it with its refusal.',
  ],
  [annotations.policy]: ["cert-manager's issuers", '`spec.policy`, as JSON.'],
  [annotations.probes]: [
    'Certificate, Ingress, Gateway',
    "`spec.probes`, as JSON, for cert-manager's Certificates and for those that an Ingress makes.",
  ],
  [annotations.inject]: [
    'Webhook configuration, CRD, APIService',
    '`NAMESPACE/CERTIFICATE`. Keeps `caBundle` current.',
  ],
  [annotations.restart]: ['Deployment, StatefulSet, DaemonSet', '`"true"` rolls it for a new leaf or root.'],
  [`${group}/issuer`]: ['Ingress, Gateway', 'Makes Certificates for its TLS hosts, from this Issuer.'],
  [`${group}/cluster-issuer`]: ['Ingress, Gateway', 'The same, from this ClusterIssuer.'],
  [`${group}/ignore-tls-listeners`]: ['Gateway', 'The names of listeners that get no certificate, with commas.'],
  [`${group}/issuer-kind`]: ['Ingress, Gateway', 'Sets `issuerRef.kind`.'],
  [`${group}/issuer-group`]: ['Ingress, Gateway', 'Sets `issuerRef.group`.'],
};

/** The reasons of RFC 5280 that a holder may give, with their codes. One may end the value of the request "revoke". */
export const revocationReasons = {
  unspecified: 0,
  keyCompromise: 1,
  cACompromise: 2,
  affiliationChanged: 3,
  superseded: 4,
  cessationOfOperation: 5,
  privilegeWithdrawn: 9,
} as const;
export type RevocationReason = keyof typeof revocationReasons;

/** Whether the value of the request "revoke" asks for the earlier certificates too. */
export const revokesAll = (value = ''): boolean => value.split(' ').includes('all');

export const revocationReasonIn = (text: string): RevocationReason | undefined =>
  (Object.keys(revocationReasons) as RevocationReason[]).find(
    (reason) => reason.toLowerCase() === text.split(' ').at(-1)?.replace(/[-_]/g, '').toLowerCase(),
  );
