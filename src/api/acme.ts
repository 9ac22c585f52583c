import * as z from 'zod';
import { acmeDNS, azureDNS, cloudDNS, digitalocean, webhook } from './dns-services.ts';
import { duration, labelValue, objectName } from './fields.ts';
import { awsLogin, awsRegion, caBundle, choice, custom, secretRef, serverUrl, text } from './server-fields.ts';

export const nameserverPattern = /^(https:\/\/[!-~]+|(\[[0-9A-Fa-f:.]+\]|[-A-Za-z0-9_.]+)(:[0-9]{1,5})?)$/;
export const nameserverCure = 'Write it as in "192.0.2.1:53", "[2001:db8::1]:53" or "ns.example".';

const nameserver = z
  .string()
  .max(2048)
  .regex(nameserverPattern, { error: `is not the address of a name server. ${nameserverCure}` });

const route53 = choice(
  z.strictObject({
    region: awsRegion('Chooses the partition and the STS endpoint. Default: AWS_REGION, or us-east-1.').optional(),
    hostedZoneID: text('The zone to write to. Default: the public zone with the longest matching name.').optional(),
    ...awsLogin,
  }),
  'at most one',
  ['accessKeyID', 'accessKeyIDSecretRef', 'auth'],
  'Amazon Route 53.',
);

const rfc2136 = z
  .strictObject({
    nameserver: nameserver.describe('The server that takes updates, as HOST:PORT. The default port is 53.'),
    protocol: z.enum(['TCP', 'UDP']).describe('Default: UDP.').optional(),
    tsigKeyName: text('The name of the TSIG key.').optional(),
    tsigAlgorithm: z
      .string()
      .max(20)
      .regex(/^[Hh][Mm][Aa][Cc]-?([Mm][Dd]5|[Ss][Hh][Aa](1|256|384|512))$/, {
        error: 'is not a TSIG algorithm. Use HMACMD5, HMACSHA1, HMACSHA256, HMACSHA384 or HMACSHA512.',
      })
      .describe('HMACMD5 (default), HMACSHA1, HMACSHA256, HMACSHA384 or HMACSHA512.')
      .optional(),
    tsigSecretSecretRef: secretRef('The TSIG secret, in base64 as in the configuration of the server.').optional(),
  })
  .refine(({ tsigKeyName, tsigSecretSecretRef }) => !tsigKeyName === !tsigSecretSecretRef, {
    error: 'needs both tsigKeyName and tsigSecretSecretRef. Add the other, or remove both.',
  })
  .describe('Any server that takes dynamic updates, such as BIND.');

const cloudflare = choice(
  z
    .strictObject({
      apiTokenSecretRef: secretRef('An API token that may read zones and edit DNS.').optional(),
      apiKeySecretRef: secretRef('The global API key, which needs email.').optional(),
      email: text('The address of the account that the API key belongs to.').optional(),
    })
    .refine(({ apiKeySecretRef, email }) => !apiKeySecretRef || email, {
      error: 'needs email beside apiKeySecretRef. Add it, or use apiTokenSecretRef.',
    }),
  'exactly one',
  ['apiTokenSecretRef', 'apiKeySecretRef'],
  'Cloudflare.',
);

const providers = {
  route53: route53.optional(),
  rfc2136: rfc2136.optional(),
  cloudflare: cloudflare.optional(),
  cloudDNS: cloudDNS.optional(),
  azureDNS: azureDNS.optional(),
  digitalocean: digitalocean.optional(),
  acmeDNS: acmeDNS.optional(),
  webhook: webhook.optional(),
  custom: custom('A DNS provider').optional(),
};
export type DnsProviderName = keyof typeof providers;
export const dnsProviderNames = Object.keys(providers) as DnsProviderName[];

const dns01 = choice(
  z.strictObject({
    cnameStrategy: z
      .enum(['None', 'Follow'])
      .describe('Follow puts the record where a CNAME at _acme-challenge leads. Default: None.')
      .optional(),
    nameservers: z
      .array(nameserver)
      .max(20)
      .describe('In the place of --dns01-recursive-nameservers. The check then asks only these.')
      .optional(),
    ...providers,
  }),
  'exactly one',
  dnsProviderNames,
  'Proves a name with a TXT record. Only this can prove a wildcard.',
);

const labels = (description: string): z.ZodOptional<z.ZodRecord<z.ZodString, z.ZodString>> =>
  z.record(z.string(), labelValue).describe(description).optional();

const service = {
  serviceType: z
    .enum(['ClusterIP', 'NodePort'])
    .describe('The type of the temporary Service. Default: ClusterIP.')
    .optional(),
  podTemplate: z
    .record(z.string(), z.unknown())
    .meta({
      description:
        'Has no effect, since there is no solver Pod. It is accepted so that manifests for cert-manager fit.',
      'x-kubernetes-preserve-unknown-fields': true,
    })
    .optional(),
};

const ingress = choice(
  z.strictObject({
    ingressClassName: objectName.describe('The class of the temporary Ingress.').optional(),
    class: text('Its class, as the annotation kubernetes.io/ingress.class.').optional(),
    name: objectName.describe("An Ingress in the Certificate's namespace to add a path to, in its place.").optional(),
    ingressTemplate: z
      .strictObject({
        metadata: z
          .strictObject({
            labels: labels('Labels for it.'),
            annotations: z.record(z.string(), z.string()).describe('Annotations for it.').optional(),
          })
          .describe('Its metadata.')
          .optional(),
      })
      .describe('More for the temporary Ingress.')
      .optional(),
    ...service,
  }),
  'at most one',
  ['ingressClassName', 'class', 'name'],
  'An Ingress leads to the operator.',
);

const gatewayHTTPRoute = z
  .strictObject({
    parentRefs: z
      .array(
        z.strictObject({
          name: text('The name of the Gateway.'),
          namespace: text("Default: the Certificate's.").optional(),
          group: z.string().max(253).describe('Default: gateway.networking.k8s.io.').optional(),
          kind: text('Default: Gateway.').optional(),
          sectionName: text('One of its listeners, by name.').optional(),
          port: z.int().min(1).max(65535).describe('One of its listeners, by port.').optional(),
        }),
      )
      .max(32)
      .describe('The Gateways that the route attaches to.')
      .optional(),
    labels: labels('Labels for the route.'),
    ...service,
  })
  .describe('An HTTPRoute leads to the operator.');

const http01 = choice(
  z.strictObject({ ingress: ingress.optional(), gatewayHTTPRoute: gatewayHTTPRoute.optional() }),
  'at most one',
  ['ingress', 'gatewayHTTPRoute'],
  'Proves a name or an address over HTTP. With neither field, or on a folder, you lead port 80 to --http01-address.',
);

const names = (description: string): z.ZodOptional<z.ZodArray<z.ZodString>> =>
  z.array(z.string().min(1).max(255)).max(1000).describe(description).optional();

const solver = choice(
  z.strictObject({
    selector: z
      .strictObject({
        dnsNames: names('Exactly these names. A wildcard is written with its "*.".'),
        dnsZones: names('These domains, and all below them.'),
        matchLabels: labels('Certificates with these labels.'),
      })
      .describe('What it is for. A match by name beats the longest zone, then the most labels, then the first solver.')
      .optional(),
    dns01: dns01.optional(),
    http01: http01.optional(),
    waitInsteadOfSelfCheck: duration('Skips the check that the challenge can be seen, and waits this long.').optional(),
  }),
  'exactly one',
  ['dns01', 'http01'],
  'One way to prove control of a name.',
);

export const acme = z
  .strictObject({
    server: serverUrl("The URL of the CA's directory."),
    privateKeySecretRef: secretRef('The key of the account. It is made if the Secret does not exist.', 'tls.key'),
    disableAccountKeyGeneration: z.boolean().describe('Waits for that Secret, and does not make it.').optional(),
    email: z.string().max(320).describe('Where the CA can reach you.').optional(),
    externalAccountBinding: z
      .strictObject({
        keyID: text('The key id that the CA gave you.'),
        keySecretRef: secretRef('The HMAC key that the CA gave you, in base64url.'),
        keyAlgorithm: z.enum(['HS256', 'HS384', 'HS512']).describe('Default: HS256.').optional(),
      })
      .describe('Ties the account to one that you already have with the CA.')
      .optional(),
    caBundle,
    skipTLSVerify: z.boolean().describe('Trusts any server. Only for trying things out.').optional(),
    preferredChain: z
      .string()
      .max(64)
      .describe('The common name of the root whose chain to take, if the CA offers one.')
      .optional(),
    profile: text('One of the profiles that the CA lists, such as "shortlived".').optional(),
    enableDurationFeature: z
      .boolean()
      .describe("Asks for the Certificate's duration. Let's Encrypt refuses that.")
      .optional(),
    renewalInformationSource: z
      .enum(['ARI', 'None'])
      .describe("ARI (default) lets the CA's renewal information bring a renewal forward.")
      .optional(),
    solvers: z.array(solver).max(100).describe('How to prove control of each name.').optional(),
  })
  .describe("An ACME CA, such as Let's Encrypt. Declaring it agrees to the CA's terms of service.");

export type AcmeConfig = z.infer<typeof acme>;
export type Solver = z.infer<typeof solver>;
export type Dns01 = z.infer<typeof dns01>;
export type Http01 = z.infer<typeof http01>;
