import * as z from 'zod';
import { objectName } from './fields.ts';
import { awsRegion, caBundle, choice, secretRef, serverUrl, serviceAccountRef, text } from './server-fields.ts';

export const cfssl = z
  .strictObject({
    url: serverUrl('The server, without /api/v1/cfssl.'),
    label: text('Which of its signers, if it has several.').optional(),
    profile: text('The signing profile. It decides the lifetime and the usages.').optional(),
    authKeySecretRef: secretRef("The profile's auth key, in hex. With it, requests go to authsign.", 'key').optional(),
    caBundle,
  })
  .describe('A CFSSL server.');
export type CfsslConfig = z.infer<typeof cfssl>;

const vaultPath = (description: string): z.ZodString =>
  z
    .string()
    .max(1024)
    .regex(/^\/?[-\w@+=~][-\w@+=~.]*(\/[-\w@+=~][-\w@+=~.]*)*\/?$/, {
      error: 'is not a path in Vault. Write it as in "pki/sign/web".',
    })
    .describe(description);

const aws = z.lazy(() =>
  z
    .strictObject({
      mountPath: vaultPath('Default: /v1/auth/aws.').optional(),
      role: text('The role in Vault to log in as.'),
      region: awsRegion(
        "Whose STS the login is signed for. Default: AWS_REGION, or us-east-1. With the operator's own credentials, AWS_REGION comes first.",
      ).optional(),
      serviceAccountRef: serviceAccountRef('More audiences, beside sts.amazonaws.com.').optional(),
      iamRoleArn: text('The IAM role to assume with the token of that account.').optional(),
      vaultHeaderValue: text("The method's iam_server_id_header_value, if it has one.").optional(),
    })
    .refine(({ serviceAccountRef: account, iamRoleArn }) => !account || iamRoleArn, {
      error: 'needs iamRoleArn beside serviceAccountRef. Add it.',
    })
    .describe("Logs in as an IAM role. Without serviceAccountRef, that is the operator's own, if its flags allow."),
);

const auth = choice(
  z.strictObject({
    tokenSecretRef: secretRef('A token. One that can be renewed is.', 'token').optional(),
    appRole: z
      .strictObject({
        path: vaultPath('Where the method is mounted. Default: approle.').optional(),
        roleId: text('The role id.'),
        secretRef: secretRef('The secret id.'),
      })
      .describe('Logs in with an AppRole.')
      .optional(),
    kubernetes: choice(
      z.strictObject({
        mountPath: vaultPath('Default: /v1/auth/kubernetes.').optional(),
        role: text('The role to log in as.'),
        secretRef: secretRef('A token of a service account.', 'token').optional(),
        serviceAccountRef: serviceAccountRef(
          'More audiences, beside the URL in server and vault://NAMESPACE/ISSUER, or vault://ISSUER for a ClusterIssuer.',
        ).optional(),
      }),
      'exactly one',
      ['secretRef', 'serviceAccountRef'],
      'Logs in as a service account.',
    ).optional(),
    clientCertificate: z
      .strictObject({
        mountPath: vaultPath('Default: /v1/auth/cert.').optional(),
        name: text('The role to log in as. Default: any that fits.').optional(),
        secretName: objectName
          .describe('A Secret with tls.crt and tls.key. Default: clientCertSecretRef and clientKeySecretRef.')
          .optional(),
      })
      .describe('Logs in with a client certificate.')
      .optional(),
    aws: aws.optional(),
  }),
  'exactly one',
  ['tokenSecretRef', 'appRole', 'kubernetes', 'clientCertificate', 'aws'],
  'How to log in.',
);

/** The fields are the same for a PKI engine and a Transit engine, but for what `path` means. */
export const vaultEngine = (path: string, description: string): typeof vault => engine(path, description);

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- It is the one source of that type.
const engine = (path: string, description: string) =>
  choice(
    z
      .strictObject({
        server: serverUrl('The server, such as https://vault.example:8200.'),
        path: vaultPath(path),
        namespace: vaultPath('The namespace in Vault.').optional(),
        auth,
        caBundle,
        caBundleSecretRef: secretRef('caBundle, as PEM in a Secret.', 'ca.crt').optional(),
        serverName: text("The name to expect in the server's certificate. Default: its host.").optional(),
        clientCertSecretRef: secretRef('A certificate for a server that demands one.', 'tls.crt').optional(),
        clientKeySecretRef: secretRef('Its key.', 'tls.key').optional(),
      })
      .refine(({ clientCertSecretRef, clientKeySecretRef }) => !clientCertSecretRef === !clientKeySecretRef, {
        error: 'needs both clientCertSecretRef and clientKeySecretRef. Add the other, or remove both.',
      }),
    'at most one',
    ['caBundle', 'caBundleSecretRef'],
    description,
  );

export const vault = engine('The endpoint that signs, such as pki/sign/ROLE.', 'A PKI engine in HashiCorp Vault.');
export type VaultConfig = z.infer<typeof vault>;
