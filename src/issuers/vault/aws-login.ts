/** Vault's aws method takes a signed request for STS, and learns who we are by sending it. */
import { STSClient } from '@aws-sdk/client-sts';
import type { VaultConfig } from '../../api/private-cas.ts';
import { base64 } from '../../core/secret/render.ts';
import { assumed, clientOptions, faultOf, ownRegion } from '../aws.ts';
import { demandAmbient, isTenant } from '../credentials.ts';
import { Fault } from '../fault.ts';
import type { DriverContext } from '../issuer.ts';

type Config = NonNullable<VaultConfig['auth']['aws']>;

const body = 'Action=GetCallerIdentity&Version=2011-06-15';

/** Whoever gets the signed request can log in with it elsewhere, so a tenant must not choose where it goes. */
function demandOwnLogin(at: string, server: string, context: DriverContext): void {
  const { VAULT_ADDR: allowed = '' } = process.env;
  if (isTenant(context) && (!URL.canParse(allowed) || new URL(allowed).origin !== new URL(server).origin)) {
    const [who, other] =
      'privileged' in context
        ? ['A KeyProvider', 'move it to --cluster-resource-namespace']
        : ['An Issuer', 'use a ClusterIssuer'];
    const rule = `${who} may log in as the operator only with --issuer-ambient-credentials, at the operator's VAULT_ADDR`;
    throw new Fault('CredentialMissing', `${rule}. Set ${at}.auth.aws.serviceAccountRef and iamRoleArn, or ${other}.`);
  }
  demandAmbient(context, `${at}.auth.aws has no serviceAccountRef`);
}

export async function loginFor(at: string, config: Config, server: string, context: DriverContext): Promise<object> {
  const { role, serviceAccountRef: ref, iamRoleArn: arn = '', vaultHeaderValue: serverId } = config;
  const keyField = `${at}.auth.aws.serviceAccountRef`;
  if (!ref) demandOwnLogin(at, server, context);
  const options = clientOptions(context, ref ? config.region : ownRegion() || config.region);
  const account = ref && { name: ref.name, audiences: ['sts.amazonaws.com', ...(ref.audiences ?? [])] };
  const credentials = account && assumed(context, options, { arn, account, keyField });
  const signer = await new STSClient({ ...options, credentials }).config.signer();
  const host = `sts.${options.region}.amazonaws.com${options.region.startsWith('cn-') ? '.cn' : ''}`;
  const unsigned = {
    host,
    'content-type': 'application/x-www-form-urlencoded; charset=utf-8',
    ...(serverId && { 'x-vault-aws-iam-server-id': serverId }),
  };
  const { headers } = await signer
    .sign({ method: 'POST', protocol: 'https:', hostname: host, path: '/', headers: unsigned, body })
    .catch((error: unknown) => Promise.reject(faultOf(error, keyField)));
  // STS quotes the request that it expected, and Vault may pass that on.
  for (const name of ['authorization', 'x-amz-security-token']) context.conceal(headers[name] ?? '');
  return {
    role,
    iam_http_request_method: 'POST',
    iam_request_url: base64(`https://${host}/`),
    iam_request_headers: context.conceal(base64(JSON.stringify(headers))),
    iam_request_body: base64(body),
  };
}
