/** Who we are to Azure: a service principal whose secret is in a Secret, or the operator itself. */
import { Agent } from 'node:http';
import { createHttpHeaders } from '@azure/core-rest-pipeline';
import { ClientSecretCredential, ManagedIdentityCredential, WorkloadIdentityCredential } from '@azure/identity';
import type { TokenCredential, TokenCredentialOptions } from '@azure/identity';
import type { Dns01 } from '../../../api/acme.ts';
import { cureFor, demandAmbient } from '../../credentials.ts';
import { Fault } from '../../fault.ts';
import { Http } from '../../http.ts';
import type { DriverContext } from '../../issuer.ts';
import type { Identity, Send } from './cloud-login.ts';

export type AzureConfig = NonNullable<Dns01['azureDNS']>;

interface Cloud {
  login: string;
  api: string;
}

const clouds = {
  AzurePublicCloud: { login: 'https://login.microsoftonline.com', api: 'https://management.azure.com' },
  AzureChinaCloud: { login: 'https://login.chinacloudapi.cn', api: 'https://management.chinacloudapi.cn' },
  AzureUSGovernmentCloud: { login: 'https://login.microsoftonline.us', api: 'https://management.usgovcloudapi.net' },
};
const secretField = 'azureDNS.clientSecretSecretRef';
const retryOptions = { maxRetries: 0 };
/**
 * Our transport chooses the proxy, and uses neither of these. They keep the library from reading HTTPS_PROXY, where it
 * fails on forms that others take, and from writing the password to its debug log.
 */
const withoutOwnProxy = { proxyOptions: { host: 'http://unused.invalid', port: 80 }, agent: new Agent() };

export function cloudOf({ environment = 'AzurePublicCloud' }: AzureConfig): Cloud {
  if (environment !== 'AzureGermanCloud') return clouds[environment];
  throw new Fault('InvalidSpec', 'azureDNS.environment "AzureGermanCloud" has closed. Use AzurePublicCloud.');
}

function transportOf(config: AzureConfig, send: Send): TokenCredentialOptions {
  const { login } = cloudOf(config);
  // Workload identity sets this to the cluster's own cloud, which need not be the one that a solver names.
  const host = (!config.environment && process.env.AZURE_AUTHORITY_HOST?.replace(/\/$/, '')) || login;
  return {
    authorityHost: login,
    retryOptions,
    ...withoutOwnProxy,
    httpClient: {
      async sendRequest(request) {
        const { method, body } = request;
        const headers = { ...request.headers.toJSON(), 'accept-encoding': 'identity' };
        const call = { method, headers, body: typeof body === 'string' ? body : undefined };
        const reply = await send(request.url.replace(login, host), call);
        // Azure Arc's node answers a first request with a challenge.
        const { 'www-authenticate': challenge } = reply.headers;
        const replied = createHttpHeaders(challenge ? { 'www-authenticate': challenge } : {});
        return { request, status: reply.status, headers: replied, bodyAsText: reply.body.toString() };
      },
    },
  };
}

export async function identify(config: AzureConfig, context: DriverContext, send: Send): Promise<Identity> {
  const { clientID = '', tenantID = '', clientSecretSecretRef: ref, managedIdentity: own = {} } = config;
  const options = transportOf(config, send);
  const identity = (make: () => TokenCredential, cure: string): Identity => {
    let credential: TokenCredential | undefined;
    return {
      cure,
      token: async () => (await (credential ??= make()).getToken(`${cloudOf(config).api}/.default`))?.token,
    };
  };
  if (ref) {
    const secret = await context.credential(secretField, ref);
    const cure = `${cureFor(secretField, secret)} Check azureDNS.clientID and tenantID too.`;
    return identity(() => new ClientSecretCredential(tenantID, clientID, secret, options), cure);
  }
  demandAmbient(context, 'azureDNS has no clientSecretSecretRef');
  if (process.env.AZURE_FEDERATED_TOKEN_FILE) {
    const clientId = own.clientID ?? process.env.AZURE_CLIENT_ID ?? '';
    const tenantId = own.tenantID ?? process.env.AZURE_TENANT_ID ?? '';
    return identity(
      () => new WorkloadIdentityCredential({ ...options, clientId, tenantId }),
      `Check AZURE_FEDERATED_TOKEN_FILE, and that the client "${clientId}" in the tenant "${tenantId}" trusts the operator's service account. azureDNS.managedIdentity can name another.`,
    );
  }
  // The library keeps the first transport of this kind for the whole process, so it must not be one issuer's.
  const { signal } = new AbortController();
  const shared = new Http('azure-login', { timeout: context.timeout, now: Date.now, signal });
  const toNode = transportOf(config, (url, call) => shared.send(url, call));
  const chosen = own.resourceID ? { resourceId: own.resourceID } : { clientId: own.clientID };
  return identity(
    () => new ManagedIdentityCredential({ ...chosen, ...toNode }),
    `The operator has no workload identity, so its node was asked. Give it one, correct azureDNS.managedIdentity, or set ${secretField}.`,
  );
}
