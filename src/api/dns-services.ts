/**
 * The DNS-01 providers for Google, Azure, DigitalOcean, acme-dns and webhook solvers. The fields are cert-manager's.
 * They are lazy, since a schema takes memory whether or not an issuer uses it.
 */
import * as z from 'zod';
import { objectName } from './fields.ts';
import { choice, secretRef, serverUrl, text } from './server-fields.ts';

const ownIdentity = "Default: the operator's own identity, if its flags allow.";

export const cloudDNS = z.lazy(() =>
  z
    .strictObject({
      project: text('The id of the project that has the zone.'),
      hostedZoneName: text(
        "The zone's name in Cloud DNS. Default: the zone that DNS names, and a public one before a private one.",
      ).optional(),
      serviceAccountSecretRef: secretRef(`The key of a service account, as JSON. ${ownIdentity}`).optional(),
    })
    .describe('Google Cloud DNS.'),
);

const managedIdentity = z.lazy(() =>
  choice(
    z
      .strictObject({
        clientID: text('Its client id. Default: AZURE_CLIENT_ID with workload identity.').optional(),
        resourceID: text("Its resource id. Only for a node's identity.").optional(),
        tenantID: text('Its tenant. Only for workload identity. Default: AZURE_TENANT_ID.').optional(),
      })
      .refine(({ tenantID, clientID }) => !tenantID || clientID, { error: 'needs clientID beside tenantID. Add it.' }),
    'at most one',
    ['clientID', 'resourceID'],
    "Which of the operator's own identities to use, if its flags allow.",
  ),
);

export const azureDNS = z.lazy(() =>
  choice(
    z
      .strictObject({
        subscriptionID: text('The subscription that has the zone.'),
        resourceGroupName: text('The resource group that has the zone.'),
        hostedZoneName: text("The zone's domain. Default: the zone that DNS names.").optional(),
        zoneType: z.enum(['AzurePublicZone', 'AzurePrivateZone']).describe('Default: AzurePublicZone.').optional(),
        environment: z
          .enum(['AzurePublicCloud', 'AzureChinaCloud', 'AzureGermanCloud', 'AzureUSGovernmentCloud'])
          .describe('Default: AzurePublicCloud. AzureGermanCloud has closed, and does not work.')
          .optional(),
        clientID: text(`The application id of a service principal. ${ownIdentity}`).optional(),
        clientSecretSecretRef: secretRef('The secret of that principal.').optional(),
        tenantID: text('The tenant of that principal.').optional(),
        managedIdentity: managedIdentity.optional(),
      })
      .refine(({ clientID, clientSecretSecretRef: ref, tenantID }) => !clientID === !ref && !ref === !tenantID, {
        error: 'needs all of clientID, clientSecretSecretRef and tenantID. Add the rest, or use managedIdentity.',
      }),
    'at most one',
    ['clientID', 'managedIdentity'],
    'Azure DNS.',
  ),
);

export const digitalocean = z.lazy(() =>
  z
    .strictObject({ tokenSecretRef: secretRef('A token that may read, create and delete the records of domains.') })
    .describe('DigitalOcean.'),
);

export const acmeDNS = z.lazy(() =>
  z
    .strictObject({
      host: serverUrl('The server, without /update.'),
      accountSecretRef: secretRef('JSON that maps each domain to what /register answered for it.'),
    })
    .describe('An acme-dns server, to which a CNAME at _acme-challenge leads.'),
);

export const webhook = z.lazy(() =>
  z
    .strictObject({
      groupName: objectName.describe('The API group that the solver serves. The operator needs "create" in it.'),
      solverName: z
        .string()
        .max(253)
        .regex(/^[A-Za-z0-9][-A-Za-z0-9_.]*$/, {
          error: 'is not the name of a solver. Write it as its documentation does, as in "hetzner".',
        })
        .describe('The name of the solver in that group.'),
      config: z
        .unknown()
        .meta({ description: 'Handed to the solver as it is.', 'x-kubernetes-preserve-unknown-fields': true })
        .optional(),
    })
    .describe('A webhook solver that was written for cert-manager, reached through the API server.'),
);
