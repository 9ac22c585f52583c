/** Requests to Vault, with a token that is got and kept current. */
import * as z from 'zod';
import type { VaultConfig } from '../../api/private-cas.ts';
import { iso, second } from '../../api/time.ts';
import { readCerts } from '../../pki/cert.ts';
import { isKeyOf } from '../../pki/chain.ts';
import { readPrivateKey } from '../../pki/private-key.ts';
import { during, Fault } from '../fault.ts';
import { Http, type Reply, type Tls } from '../http.ts';
import type { DriverContext } from '../issuer.ts';

const failure = z.object({ errors: z.array(z.string()) });
const lease = z.object({ auth: z.object({ client_token: z.string().regex(/^[!-~]+$/), lease_duration: z.number() }) });
const lookup = z.object({
  data: z.object({ ttl: z.number(), renewable: z.boolean().optional(), expire_time: z.string().nullish() }),
});

export const trimPath = (path: string): string => path.replace(/^\/?(v1\/)?|\/$/g, '');

export const faultOf = (reply: Reply): Fault =>
  reply.refusal(
    reply
      .tryJson(failure)
      ?.errors.join('; ')
      .replace(/^\d+ errors? occurred:\s*\* /, '')
      .replace(/\s*\n\s*\* /g, '; ')
      .trim()
      .replace(/^Vault is sealed\.?$/, 'Vault is sealed. Unseal it'),
  );

/** Those that Vault's own client follows. */
const redirects = [301, 302, 307];

/** Where a standby sends us. The token goes there too, so it must stay under TLS. */
function activeNode(reply: Reply, from: string): string | undefined {
  if (!redirects.includes(reply.status)) return undefined;
  const { location } = reply.headers;
  const to = location && URL.canParse(location, from) ? new URL(location, from) : undefined;
  if (!to || !/^https?:$/.test(to.protocol)) throw reply.garbled();
  if (to.protocol === 'https:' || from.startsWith('http:')) return to.href;
  const cure = 'Give the active node an api_addr with "https://".';
  throw new Fault('ServerRefused', `${reply.origin} redirects to ${to.origin}, which has no TLS. ${cure}`);
}

async function identityOf(at: string, config: VaultConfig, context: DriverContext): Promise<Tls['identity']> {
  const name = config.auth.clientCertificate?.secretName;
  const field = name ? `${at}.auth.clientCertificate.secretName` : `${at}.clientCertSecretRef`;
  const [certRef, keyRef] = name ? [{ name }, { name }] : [config.clientCertSecretRef, config.clientKeySecretRef];
  if (!certRef || !keyRef) return undefined;
  const cert = await context.credential(field, certRef, 'tls.crt');
  const key = readPrivateKey(await context.credential(name ? field : `${at}.clientKeySecretRef`, keyRef, 'tls.key'));
  const [leaf] = readCerts(cert);
  if (leaf && typeof key !== 'string' && isKeyOf(key, leaf)) return { cert, key: key.pem };
  throw new Fault('CredentialMissing', `${field} does not lead to a certificate and its key. Store both, as PEM.`);
}

export class Session {
  #token: { value: string; until: number } | undefined;
  #loggingIn: Promise<string> | undefined;

  private constructor(
    private readonly at: string,
    private readonly config: VaultConfig,
    private readonly context: DriverContext,
    private readonly http: Http,
  ) {}

  /** `at` is where the spec has `config`, as in "spec.vault". */
  static async open(at: string, config: VaultConfig, context: DriverContext): Promise<Session> {
    const { caBundleSecretRef: ref, serverName } = config;
    const field = ref ? `${at}.caBundleSecretRef` : `${at}.caBundle`;
    const caBundle = { field, text: ref ? await context.credential(field, ref, 'ca.crt') : config.caBundle };
    return new Session(
      at,
      config,
      context,
      new Http('vault', context, { caBundle, serverName, identity: await identityOf(at, config, context) }),
    );
  }

  /** A 403 may mean that the token has ended early, so it logs in again once. */
  async call(path: string, body?: object): Promise<Reply> {
    const token = await this.#current();
    const reply = await this.#send(path, body, token);
    if (reply.status !== 403 || this.config.auth.tokenSecretRef) return reply;
    if (this.#token?.value === token) this.#token = undefined;
    return this.#send(path, body, await this.#current());
  }

  /** For what a policy may well deny. */
  async attempt(path: string, body?: object): Promise<Reply> {
    return this.#send(path, body, await this.#current());
  }

  /** Throws unless the credential works. A given token is renewed; if it cannot be, `remark` says when it ends. */
  async check(): Promise<{ remark?: string; askAgainAt?: number }> {
    await this.#current();
    if (!this.config.auth.tokenSecretRef) return {};
    const reply = await this.attempt('auth/token/lookup-self');
    if (!reply.ok) {
      const fault = faultOf(reply);
      if (reply.status !== 403) throw fault;
      // A token that is good, and whose policies leave out "default", is refused in other words.
      if (!/invalid token|bad token/.test(fault.message)) return {};
      const cure = `The token is wrong or has expired. Replace the one that ${this.at}.auth.tokenSecretRef names.`;
      throw new Fault('CredentialRefused', `${fault.message} ${cure}`);
    }
    const { ttl, renewable, expire_time: end } = reply.json(lookup).data;
    if (!end) return {};
    const renewed = renewable ? (await this.attempt('auth/token/renew-self', {})).tryJson(lease) : undefined;
    const left = (renewed?.auth.lease_duration ?? ttl) * second;
    const askAgainAt = this.context.now() + Math.max(renewed ? left / 2 : left, second);
    const ends = Date.parse(end);
    return { askAgainAt, remark: renewed || Number.isNaN(ends) ? undefined : `Its token expires at ${iso(ends)}.` };
  }

  async #current(): Promise<string> {
    if (this.#token && this.context.now() < this.#token.until) return this.#token.value;
    return (this.#loggingIn ??= this.#logIn().finally(() => (this.#loggingIn = undefined)));
  }

  async #logIn(): Promise<string> {
    const { at, context, config } = this;
    const { tokenSecretRef } = config.auth;
    if (tokenSecretRef) {
      const field = `${at}.auth.tokenSecretRef`;
      const token = await context.credential(field, tokenSecretRef, 'token');
      if (/^[!-~]+$/.test(token)) return token;
      throw new Fault('CredentialMissing', `What ${field} names is not a token. Store the token alone, on one line.`);
    }
    const { field, mount, body } = await this.#method();
    const reply = await this.#send(`auth/${trimPath(mount).replace(/^auth\//, '')}/login`, body);
    if (!reply.ok) {
      const fault = faultOf(reply);
      if (fault.reason !== 'ServerRefused') throw fault.amended('Logging in failed: ');
      throw new Fault('CredentialRefused', `Logging in failed: ${fault.message} Check ${at}.auth.${field}.`);
    }
    const { client_token: value, lease_duration: seconds } = reply.json(lease).auth;
    this.#token = { value: context.conceal(value), until: context.now() + ((seconds || Infinity) * second * 2) / 3 };
    return value;
  }

  async #method(): Promise<{ field: string; mount: string; body: object }> {
    const { at, context } = this;
    const { appRole, kubernetes, clientCertificate, aws } = this.config.auth;
    if (aws) {
      const { loginFor } = await import('./aws-login.ts');
      return {
        field: 'aws',
        mount: aws.mountPath ?? 'aws',
        body: await loginFor(at, aws, this.config.server, context),
      };
    }
    if (appRole) {
      const secret = await context.credential(`${at}.auth.appRole.secretRef`, appRole.secretRef);
      return {
        field: 'appRole',
        mount: appRole.path ?? 'approle',
        body: { role_id: appRole.roleId, secret_id: secret },
      };
    }
    if (!kubernetes) {
      const { mountPath = 'cert', name } = clientCertificate ?? {};
      return { field: 'clientCertificate', mount: mountPath, body: { name } };
    }
    const { mountPath = 'kubernetes', role, secretRef, serviceAccountRef: account } = kubernetes;
    const own = `vault://${[context.issuer.namespace ?? [], context.issuer.name].flat().join('/')}`;
    const audiences = new Set([...(account?.audiences ?? []), own, this.config.server]);
    const jwt = secretRef
      ? await context.credential(`${at}.auth.kubernetes.secretRef`, secretRef, 'token')
      : await context.serviceAccountToken(account?.name ?? '', [...audiences]);
    return { field: 'kubernetes', mount: mountPath, body: { role, jwt } };
  }

  async #send(path: string, body: object | undefined, token?: string): Promise<Reply> {
    const { server, namespace } = this.config;
    const headers = {
      'X-Vault-Request': 'true',
      ...(body && { 'Content-Type': 'application/json' }),
      ...(token && { 'X-Vault-Token': token }),
      ...(namespace && { 'X-Vault-Namespace': namespace }),
    };
    const call = { headers, body: body && JSON.stringify(body) };
    const url = `${server.replace(/\/+$/, '')}/v1/${path}`;
    const reply = await this.http.send(url, call);
    const active = activeNode(reply, url);
    if (!active) return reply;
    const answer = await during(`Following the redirect from ${reply.origin}`, () => this.http.send(active, call));
    if (!redirects.includes(answer.status)) return answer;
    const cure = `Check each node's api_addr, or point ${this.at}.server at the active node.`;
    throw new Fault(
      'ServerUnreachable',
      `${reply.origin} redirects to ${answer.origin}, which redirects again. ${cure}`,
    );
  }
}
