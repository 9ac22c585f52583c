/** From the fields that say how to log in to AWS, to credentials for a client. */
import type { Dns01 } from '../api/acme.ts';
import type { awsLogin } from '../api/server-fields.ts';
import { assumed, type ClientOptions, type Keys } from './aws.ts';
import { demandAmbient } from './credentials.ts';
import { Fault } from './fault.ts';
import type { DriverContext } from './issuer.ts';

type Login = Pick<NonNullable<Dns01['route53']>, keyof typeof awsLogin>;
/** Nothing stands for the SDK's own search: the environment, the Pod's identity, the node's role. */
type Credentials = (() => Promise<Keys>) | undefined;

const missing = (message: string): Fault => new Fault('CredentialMissing', message);

/** Whether it starts from the operator's own credentials, with or without a role. */
export const isAmbient = (login: Login): boolean =>
  !login.auth && !login.accessKeyID && !login.accessKeyIDSecretRef && !login.secretAccessKeySecretRef;

function ownKeys(at: string, login: Login, context: DriverContext): Credentials {
  const { accessKeyID: id, accessKeyIDSecretRef: idRef, secretAccessKeySecretRef: secretRef } = login;
  if (isAmbient(login)) {
    demandAmbient(context, `${at} has no access key`);
    return undefined;
  }
  if (!secretRef || !(id ?? idRef))
    throw missing(`${at} needs both secretAccessKeySecretRef and the id of that key. Add the other.`);
  return async () => ({
    accessKeyId: idRef ? await context.credential(`${at}.accessKeyIDSecretRef`, idRef) : (id ?? ''),
    secretAccessKey: await context.credential(`${at}.secretAccessKeySecretRef`, secretRef),
  });
}

/** `at` is where the spec has those fields, as in "route53". `options` are for STS. */
export function credentialsFor(at: string, login: Login, context: DriverContext, options: ClientOptions): Credentials {
  const { role: arn, auth } = login;
  if (auth && !arn) throw missing(`${at}.auth needs ${at}.role. Add it.`);
  const credentials = auth ? undefined : ownKeys(at, login, context);
  if (!arn) return credentials;
  const { name, audiences = ['sts.amazonaws.com'] } = auth?.kubernetes.serviceAccountRef ?? {};
  const account = name ? { name, audiences } : undefined;
  return assumed(context, options, { arn, account, credentials, keyField: `${at}.secretAccessKeySecretRef` });
}
