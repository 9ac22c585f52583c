/** The requests of RFC 8555: the directory, nonces, signatures, the account, and problem documents. */
import { createPublicKey } from 'node:crypto';
import { calculateJwkThumbprint, FlattenedSign, type JWK, type JWSHeaderParameters } from 'jose';
import type { AcmeConfig } from '../../api/acme.ts';
import type { PrivateKey } from '../../pki/private-key.ts';
import { Fault } from '../fault.ts';
import { Http, type Reply } from '../http.ts';
import type { DriverContext } from '../issuer.ts';
import { account, describeProblem, directory, problem, problemCode, url as webUrl } from './resources.ts';
import type { Directory } from './resources.ts';

/** A CA may refuse any nonce, and a busy one refuses many. */
const mostTries = 10;
const mostNonces = 64;

const algorithmOf = ({ type: { algorithm, size } }: PrivateKey): string =>
  ({ RSA: 'RS256', Ed25519: 'EdDSA', ECDSA: `ES${Math.min(size, 512)}` })[algorithm];

const jwkOf = (key: PrivateKey): JWK => createPublicKey(key.object).export({ format: 'jwk' });

/** No payload makes it a POST-as-GET. */
const jws = (
  header: JWSHeaderParameters,
  payload: unknown,
  key: Parameters<FlattenedSign['sign']>[0],
): Promise<object> =>
  new FlattenedSign(Buffer.from(payload === undefined ? '' : JSON.stringify(payload)))
    .setProtectedHeader(header)
    .sign(key);

function faultOf(reply: Reply): Fault {
  const found = reply.tryJson(problem);
  const code = found && problemCode(found);
  const fault = reply.refusal(found && describeProblem(found), code);
  return code === 'rateLimited' ? new Fault('RateLimited', fault.message, fault.outlook) : fault;
}

export class Client {
  readonly #http: Http;
  readonly #nonces: string[] = [];
  #directory: Directory | undefined;
  #account: Promise<string> | undefined;

  constructor(
    private readonly config: AcmeConfig,
    private readonly context: DriverContext,
    private readonly key: PrivateKey,
  ) {
    const caBundle = { field: 'spec.acme.caBundle', text: config.caBundle };
    this.#http = new Http('acme', context, { caBundle, insecure: config.skipTLSVerify });
  }

  async directory({ fresh = false } = {}): Promise<Directory> {
    if (this.#directory && !fresh) return this.#directory;
    return (this.#directory = (await this.get(this.config.server)).json(directory));
  }

  /** The URL of the account, which is made if the CA does not know the key. */
  account(): Promise<string> {
    this.#account ??= this.#register().catch((error: unknown) => {
      this.#account = undefined;
      throw error;
    });
    return this.#account;
  }

  thumbprint(): Promise<string> {
    return calculateJwkThumbprint(jwkOf(this.key));
  }

  async get(url: string): Promise<Reply> {
    const reply = await this.#send(url, { headers: { Accept: 'application/json' } });
    if (!reply.ok) throw faultOf(reply);
    return reply;
  }

  async post(url: string, payload?: object, accept?: string): Promise<Reply> {
    try {
      return await this.#post(url, payload, this.key, { kid: await this.account() }, accept);
    } catch (error) {
      if (error instanceof Fault && error.outlook.code === 'accountDoesNotExist') this.#account = undefined;
      throw error;
    }
  }

  /** Signed by a key that stands for itself, and not for an account. */
  postAs(key: PrivateKey, url: string, payload: object): Promise<Reply> {
    return this.#post(url, payload, key, { jwk: jwkOf(key) });
  }

  async #register(): Promise<string> {
    const { newAccount, meta } = await this.directory();
    const { email, externalAccountBinding: binding } = this.config;
    const contact = email ? [`mailto:${email}`] : [];
    const request = { termsOfServiceAgreed: true, contact, externalAccountBinding: await this.#binding(newAccount) };
    const reply = await this.postAs(this.key, newAccount, request).catch((error: unknown) => {
      if (!(error instanceof Fault) || error.reason !== 'ServerRefused') throw error;
      if (!binding && meta?.externalAccountRequired)
        throw new Fault('CredentialMissing', `${error.message} Set spec.acme.externalAccountBinding.`);
      const byCredential = ['unauthorized', 'externalAccountRequired'].includes(error.outlook.code ?? '');
      throw byCredential ? new Fault('CredentialRefused', error.message) : error;
    });
    const found = reply.json(account);
    const kid = webUrl.safeParse(reply.headers.location).data;
    if (!kid) throw reply.garbled();
    if (found.status !== 'valid') {
      const cure = 'Name a new Secret in spec.acme.privateKeySecretRef to get another.';
      throw new Fault('CredentialRefused', `The account is ${found.status}. ${cure}`);
    }
    // The CA ignores every field of the request if it already knows the key.
    if (reply.status === 200 && email && found.contact?.join() !== contact.join())
      await this.#post(kid, { contact }, this.key, { kid });
    return kid;
  }

  async #binding(url: string): Promise<object | undefined> {
    const binding = this.config.externalAccountBinding;
    if (!binding) return undefined;
    const field = 'spec.acme.externalAccountBinding.keySecretRef';
    const secret = await this.context.credential(field, binding.keySecretRef);
    if (!/^[-\w+/]{2,}=*$/.test(secret))
      throw new Fault('CredentialMissing', `The key that ${field} names is not base64url. Store it as the CA gave it.`);
    const header = { alg: binding.keyAlgorithm ?? 'HS256', kid: binding.keyID, url };
    return jws(header, jwkOf(this.key), Buffer.from(secret, 'base64'));
  }

  async #post(
    url: string,
    payload: unknown,
    key: PrivateKey,
    who: JWSHeaderParameters,
    accept?: string,
  ): Promise<Reply> {
    const headers = { 'Content-Type': 'application/jose+json', ...(accept && { Accept: accept }) };
    let nonce = this.#nonces.pop();
    for (let tries = 1; ; tries++) {
      nonce ??= await this.#newNonce();
      const body = JSON.stringify(await jws({ ...who, alg: algorithmOf(key), nonce, url }, payload, key.object));
      const reply = await this.#send(url, { headers, body });
      const fault = reply.ok ? undefined : faultOf(reply);
      nonce = nonceIn(reply);
      // The retry must use the nonce that came with the refusal.
      if (fault?.outlook.code === 'badNonce' && tries < mostTries) continue;
      if (nonce && this.#nonces.push(nonce) > mostNonces) this.#nonces.shift();
      if (fault) throw fault;
      return reply;
    }
  }

  async #newNonce(): Promise<string> {
    const reply = await this.#send((await this.directory()).newNonce, { method: 'HEAD' });
    const nonce = nonceIn(reply);
    if (!nonce) throw reply.ok ? reply.garbled() : faultOf(reply);
    return nonce;
  }

  #send(url: string, call: Parameters<Http['send']>[1]): Promise<Reply> {
    if (this.config.server.startsWith('https:') && !url.startsWith('https:'))
      throw new Fault('BadReply', 'The CA named a URL without TLS.');
    return this.#http.send(url, call);
  }
}

function nonceIn({ headers }: Reply): string | undefined {
  const nonce = headers['replay-nonce'];
  return typeof nonce === 'string' && /^[-\w]+$/.test(nonce) ? nonce : undefined;
}
