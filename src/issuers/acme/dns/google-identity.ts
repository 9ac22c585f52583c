/** Who we are to Google: a service account whose key is in a Secret, or the operator itself. */
import { gaxios, GoogleAuth, JWT, type JWTOptions } from 'google-auth-library';
import * as z from 'zod';
import type { Dns01 } from '../../../api/acme.ts';
import { readPrivateKey } from '../../../pki/private-key.ts';
import { demandAmbient, jsonIn } from '../../credentials.ts';
import { Fault } from '../../fault.ts';
import { largestReply } from '../../http.ts';
import type { DriverContext } from '../../issuer.ts';
import type { Identity, Send } from './cloud-login.ts';

export type CloudDnsConfig = NonNullable<Dns01['cloudDNS']>;

const field = 'cloudDNS.serviceAccountSecretRef';
const scopes = ['https://www.googleapis.com/auth/ndev.clouddns.readwrite'];
const tokenUrl = 'https://oauth2.googleapis.com/token';

/** Other types of credential, and the other fields of this one, name files, programs and URLs. A tenant must not. */
const keyFile = {
  schema: z.object({ type: z.literal('service_account'), client_email: z.string().min(1), private_key: z.string() }),
  cure: 'Store the key file of a service account as Google gave it, with "type": "service_account".',
};

/** Left to itself, the library sends everything to a proxy, even the request for a token to the metadata server. */
const noProxy = [/^/];
// It asks that server through this client, which no option reaches.
Object.assign(gaxios.instance.defaults, { noProxy, maxContentLength: largestReply });

function transportOf(send: Send): Pick<JWTOptions, 'transporterOptions'> {
  const fetchImplementation: typeof fetch = async (address, init) => {
    const request = new Request(address, { method: init?.method, headers: init?.headers, body: init?.body });
    const { url, method, headers } = request;
    const reply = await send(url === tokenUrl ? (process.env.CLOUDSDK_AUTH_TOKEN_HOST ?? url) : url, {
      method,
      headers: Object.fromEntries(headers),
      body: (await request.text()) || undefined,
    });
    return new Response(reply.body, { headers: { 'Content-Type': reply.headers['content-type'] ?? '' } });
  };
  return { transporterOptions: { fetchImplementation, noProxy, retryConfig: { retry: 0, noResponseRetries: 0 } } };
}

export async function identify(config: CloudDnsConfig, context: DriverContext, send: Send): Promise<Identity> {
  const { serviceAccountSecretRef: ref, project: projectId } = config;
  if (!ref) {
    demandAmbient(context, 'cloudDNS has no serviceAccountSecretRef');
    // Without a project, the library would run gcloud to find one.
    const auth = new GoogleAuth({ scopes, projectId, clientOptions: transportOf(send) });
    return {
      token: () => auth.getAccessToken(),
      cure: `Check the operator's workload identity or GOOGLE_APPLICATION_CREDENTIALS, or set ${field}.`,
    };
  }
  const { client_email: email, private_key: pem } = await jsonIn(context, field, ref, keyFile);
  const key = readPrivateKey(pem);
  if (typeof key === 'string')
    throw new Fault('CredentialMissing', `The private_key in what ${field} names is ${key}. ${keyFile.cure}`);
  const client = new JWT({ email, key: key.pem, scopes, ...transportOf(send) });
  return {
    token: async () => (await client.getAccessToken()).token,
    cure: `Check that ${email} still has the key that ${field} names.`,
  };
}
