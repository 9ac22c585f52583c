/** Keys in a Transit engine. A key's `id` is its version, so that a rotation in Vault does not change what signs. */
import { createPublicKey, hash } from 'node:crypto';
import * as z from 'zod';
import type { VaultConfig } from '../api/private-cas.ts';
import { during, Fault } from '../issuers/fault.ts';
import type { Reply } from '../issuers/http.ts';
import { faultOf, Session, trimPath } from '../issuers/vault/session.ts';
import type { KeyType } from '../pki/public-key.ts';
import type { Scheme } from '../pki/signature.ts';
import { aboutKey, demandOwnName, isKeyName } from './key-names.ts';
import {
  keyFault,
  throttled,
  type Connect,
  type KeyAddress,
  type ProviderConnection,
  type ProviderContext,
} from './provider.ts';

const at = 'spec.vaultTransit';

const keyReply = z.object({
  data: z.object({
    type: z.string(),
    exportable: z.boolean(),
    allow_plaintext_backup: z.boolean().optional(),
    imported_key: z.boolean().optional(),
    derived: z.boolean().optional(),
    min_encryption_version: z.number().optional(),
    // A symmetric key has only a time for each version.
    keys: z.record(z.string().regex(/^\d+$/), z.union([z.number(), z.object({ public_key: z.string() })])),
  }),
});
const signReply = z.object({ data: z.object({ signature: z.string().regex(/^vault:v\d+:[A-Za-z0-9+/]+=*$/) }) });
const noSuchKey = z.object({ errors: z.tuple([]) });

/** The words of the engine itself, some of which come with HTTP 500. */
const keyTrouble = /key not found|key version|requested version|does not support signing|soft deleted|derivation/i;

function typeOf({ algorithm, size }: KeyType): string {
  if (algorithm === 'Ed25519') return 'ed25519';
  return algorithm === 'RSA' ? `rsa-${size}` : `ecdsa-p${size}`;
}

function spkiOf(text: string, { algorithm }: KeyType, reply: Reply): Buffer {
  const jwk = { kty: 'OKP', crv: 'Ed25519', x: Buffer.from(text, 'base64').toString('base64url') };
  try {
    const key = createPublicKey(algorithm === 'Ed25519' ? { key: jwk, format: 'jwk' } : text);
    return key.export({ type: 'spki', format: 'der' });
  } catch {
    throw reply.garbled();
  }
}

/** Only a digest travels, however long a CRL is. Ed25519 has to see it all. */
function inputOf(data: Uint8Array, scheme: Scheme): object {
  if (!scheme.hash) return { input: Buffer.from(data).toString('base64') };
  return {
    input: hash(scheme.hash, data, 'base64'),
    prehashed: true,
    hash_algorithm: scheme.hash.replace('sha', 'sha2-'),
    ...(scheme.key === 'RSA' && { signature_algorithm: 'pkcs1v15' }),
  };
}

class Transit implements ProviderConnection {
  askAgainAt: number | undefined;

  constructor(
    private readonly server: string,
    private readonly mount: string,
    private readonly context: ProviderContext,
    private readonly session: Session,
  ) {}

  /** Reads a key that is never made. That tries the login, the mount and the policy, and needs no right of its own. */
  async ask(): Promise<string> {
    const { remark, askAgainAt } = await this.session.check().catch(rethrow);
    this.askAgainAt = askAgainAt;
    const path = `${this.mount}/keys/perennial.${this.context.namespace}.0`;
    const reply = await this.session.call(path).catch(rethrow);
    const answers = reply.status === 404 ? reply.tryJson(noSuchKey) : reply.ok && reply.json(keyReply);
    if (!answers) throw this.#faultOf(reply, path, 'read').amended('', reply.status === 429 ? {} : { code: undefined });
    return [`Vault at ${this.server} answers.`, remark ?? []].flat().join(' ');
  }

  /** Vault keeps a key that exists, so a second call is the same as the first. */
  create({ name, type }: Omit<KeyAddress, 'id'>): Promise<{ publicKey: Buffer; id: string }> {
    return during(`Making the key ${name}`, async () => {
      demandOwnName(name, this.context);
      const path = `${this.mount}/keys/${name}`;
      await this.#call(path, { type: typeOf(type) });
      const reply = await this.#call(path);
      const { data: key } = reply.json(keyReply);
      const unfit = (what: string): Fault => aboutKey(`Vault has a key of that name that ${what}. Delete it there.`);
      if (key.type !== typeOf(type)) throw unfit(`is of the type ${key.type}, not ${typeOf(type)}`);
      if (key.exportable || key.allow_plaintext_backup) throw unfit('can be exported');
      if (key.imported_key || key.derived) throw unfit(key.derived ? 'is derived' : 'was imported');
      // The oldest that may sign, which is the same before and after a rotation. Integer keys come in rising order.
      const [id, version] = Object.entries(key.keys).find(([n]) => +n >= (key.min_encryption_version ?? 0)) ?? [];
      if (!id || typeof version !== 'object') throw reply.garbled();
      return { id, publicKey: spkiOf(version.public_key, type, reply) };
    });
  }

  async sign({ name, id = '' }: KeyAddress, data: Uint8Array, scheme: Scheme): Promise<Uint8Array> {
    demandOwnName(name, this.context);
    // To Vault, 0 means the latest.
    if (!/^[1-9]\d{0,8}$/.test(id)) throw aboutKey('Its id is not a version of a key in Vault. Restore the Secret.');
    const reply = await this.#call(`${this.mount}/sign/${name}`, { ...inputOf(data, scheme), key_version: +id });
    return Buffer.from(reply.json(signReply).data.signature.replace(/^.*:/, ''), 'base64');
  }

  async exists({ name }: Pick<KeyAddress, 'name'>): Promise<boolean> {
    demandOwnName(name, this.context);
    const path = `${this.mount}/keys/${name}`;
    const reply = await this.session.call(path).catch(rethrow);
    if (reply.ok || (reply.status === 404 && reply.tryJson(noSuchKey))) return reply.ok;
    throw this.#faultOf(reply, path, 'read');
  }

  async #call(path: string, body?: object): Promise<Reply> {
    const reply = await this.session.call(path, body).catch(rethrow);
    if (reply.ok) return reply;
    throw this.#faultOf(reply, path, body ? 'update' : 'read');
  }

  #faultOf(reply: Reply, path: string, capability: string): Fault {
    const fault = faultOf(reply);
    const { message } = fault;
    if (reply.status === 403 && /invalid token|bad token/.test(message))
      return new Fault('CredentialRefused', `${message} The token is wrong or has expired. Check ${at}.auth.`);
    if (reply.status === 403) {
      const cure = `Check ${at}.path, and that the policy of ${at}.auth allows "${capability}" on ${path.replace(/[0-9a-f]+$/, '*')}.`;
      return new Fault('CredentialRefused', `${message} ${cure}`, { code: keyFault });
    }
    if (/exceeds allowed length/.test(message)) {
      const cure = "Raise max_json_string_value_length in Vault's listener, or give the CA an ECDSA key.";
      return aboutKey(`${message} An Ed25519 key has to be sent all that it signs. ${cure}`);
    }
    if (reply.status === 404)
      return new Fault('ServerRefused', `${message} Check that ${at}.path is where a Transit engine is mounted.`);
    return [400, 500].includes(reply.status) && keyTrouble.test(message) ? aboutKey(message) : paced(fault);
  }
}

const paced = (fault: Fault): Fault =>
  fault.reason === 'RateLimited' ? fault.amended('', { code: throttled }) : fault;

/** A login can be throttled too. */
function rethrow(error: unknown): never {
  throw error instanceof Fault ? paced(error) : error;
}

/** These three stand before the key's name in a request, so none may end the path early or name a key itself. */
function demandPlain(field: string, path: string): void {
  const bends = (part: string): boolean => !/^([-\w@+=~][-\w@+=~.]*)?$/.test(part) || isKeyName(part.toLowerCase());
  if (!path.split('/').some(bends)) return;
  const cure = `Leave out "?", "#", "%", ".." and the name of any key.`;
  throw new Fault('InvalidSpec', `${at}.${field} could lead to another key than the one that is meant. ${cure}`);
}

export const connect: Connect<VaultConfig> = async (config, context) => {
  const { server, path, namespace = '' } = config;
  demandPlain('server', server.replace(/^https?:\/\/[^/\\?#]*/, ''));
  demandPlain('path', path);
  demandPlain('namespace', namespace);
  return new Transit(server, trimPath(path), context, await Session.open(at, config, context));
};
