/** Keys in AWS KMS. KMS has only ids, so a key gets its name three times: as its description, a tag and an alias. */
import type { KeyMetadata, KeySpec, SigningAlgorithmSpec } from '@aws-sdk/client-kms';
import {
  CreateAliasCommand,
  CreateKeyCommand,
  DescribeKeyCommand,
  GetPublicKeyCommand,
  ListAliasesCommand,
  ListKeysCommand,
  ListResourceTagsCommand,
  SignCommand,
} from '@aws-sdk/client-kms';
import { hash } from 'node:crypto';
import type { KmsConfig } from '../api/key-provider.ts';
import { during, Fault } from '../issuers/fault.ts';
import { describeKey, type KeyType } from '../pki/public-key.ts';
import type { Scheme } from '../pki/signature.ts';
import { aboutKey, demandOwnName } from './key-names.ts';
import { Kms } from './kms-client.ts';
import { keyFault, type Connect, type KeyAddress, type ProviderConnection, type ProviderContext } from './provider.ts';

const keySpecs: Partial<Record<string, KeySpec>> = {
  'RSA 2048': 'RSA_2048',
  'RSA 3072': 'RSA_3072',
  'RSA 4096': 'RSA_4096',
  'ECDSA 256': 'ECC_NIST_P256',
  'ECDSA 384': 'ECC_NIST_P384',
  'ECDSA 521': 'ECC_NIST_P521',
};
const algorithms: Partial<Record<string, SigningAlgorithmSpec>> = {
  'RSA sha256': 'RSASSA_PKCS1_V1_5_SHA_256',
  'RSA sha384': 'RSASSA_PKCS1_V1_5_SHA_384',
  'RSA sha512': 'RSASSA_PKCS1_V1_5_SHA_512',
  'ECDSA sha256': 'ECDSA_SHA_256',
  'ECDSA sha384': 'ECDSA_SHA_384',
  'ECDSA sha512': 'ECDSA_SHA_512',
};

/** KMS hashes a message of up to this many bytes itself. Its emulators know only that way. */
const longestMessage = 4096;
/** An account has at most 100,000 keys in a region, and a page holds 100 aliases. */
const mostPages = 2000;
/** Not an alias, which can be moved after it was checked, nor an ARN, which can be another account's. */
const keyId = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** An alias cannot hold a dot. */
const aliasOf = (name: string): string => `alias/${name.replaceAll('.', '/')}`;
const lacks = (what: string): Fault => new Fault('BadReply', `The reply from AWS has no ${what}.`);

async function everyPage<Page extends { NextMarker?: string }>(
  read: (Marker: string | undefined) => Promise<Page>,
): Promise<Page[]> {
  const pages = [await read(undefined)];
  for (let marker = pages[0]?.NextMarker; marker; marker = pages.at(-1)?.NextMarker)
    if (pages.push(await read(marker)) > mostPages) throw lacks('last page');
  return pages;
}

class AwsKms implements ProviderConnection {
  /** By name and id: whether the tags say that they belong together. */
  readonly #checks = new Map<string, Promise<void>>();
  /** By name. KMS may take a while to list a new key, so what is known here is not looked for. */
  readonly #unfinished = new Map<string, KeyMetadata>();

  constructor(
    private readonly kms: Kms,
    private readonly context: ProviderContext,
  ) {}

  async ask(): Promise<string> {
    const { Keys } = await this.kms
      .call((client) => client.send(new ListKeysCommand({ Limit: 1 })))
      .catch((error: unknown) => {
        throw error instanceof Fault && error.outlook.code === keyFault
          ? error.amended('', { code: undefined })
          : error;
      });
    if (!Keys) throw lacks('list of keys');
    return `AWS KMS in ${this.kms.region} answers.`;
  }

  create({ name, type }: Omit<KeyAddress, 'id'>, again: boolean): Promise<{ publicKey: Buffer; id: string }> {
    return during(`Making the key ${name}`, async () => {
      demandOwnName(name, this.context);
      const spec = specOf(type);
      const key = (await this.#describe(aliasOf(name))) ?? (await this.#makeAliased(name, spec, again));
      const { KeyId: id = '' } = key;
      await this.#demandOwn(name, id);
      if (key.KeySpec !== spec || key.KeyUsage !== 'SIGN_VERIFY' || key.Origin === 'EXTERNAL')
        throw aboutKey(`${aliasOf(name)} is not a signing key of the type ${spec} that KMS made. Delete that alias.`);
      const { PublicKey } = await this.kms.call((client) => client.send(new GetPublicKeyCommand({ KeyId: id })));
      if (!PublicKey) throw lacks('public key');
      this.#unfinished.delete(name);
      return { id, publicKey: Buffer.from(PublicKey) };
    });
  }

  async sign({ name, id = '' }: KeyAddress, data: Uint8Array, scheme: Scheme): Promise<Uint8Array> {
    demandOwnName(name, this.context);
    const SigningAlgorithm = algorithms[`${scheme.key} ${scheme.hash ?? ''}`];
    if (!SigningAlgorithm || !scheme.hash) throw aboutKey(`AWS KMS is not used for ${scheme.key}. Use ECDSA or RSA.`);
    await this.#demandOwn(name, id);
    const message =
      data.length > longestMessage
        ? ({ MessageType: 'DIGEST', Message: hash(scheme.hash, data, 'buffer') } as const)
        : ({ MessageType: 'RAW', Message: data } as const);
    const command = new SignCommand({ KeyId: id, SigningAlgorithm, ...message });
    const { Signature } = await this.kms.call((client) => client.send(command));
    if (!Signature) throw lacks('signature');
    return Signature;
  }

  async exists({ name, id = '' }: Pick<KeyAddress, 'name' | 'id'>): Promise<boolean> {
    demandOwnName(name, this.context);
    const key = keyId.test(id)
      ? await this.#describe(id)
      : ((await this.#describe(aliasOf(name))) ?? (await this.#findUnaliased(name)));
    return key !== undefined && key.KeyState !== 'Disabled' && key.KeyState !== 'PendingDeletion';
  }

  #tagsOf(name: string): { TagKey: string; TagValue: string }[] {
    return [
      { TagKey: 'perennial.dev/namespace', TagValue: this.context.namespace },
      { TagKey: 'perennial.dev/name', TagValue: name },
    ];
  }

  /** Only a yes is remembered. */
  #demandOwn(name: string, id: string): Promise<void> {
    const pair = `${name} ${id}`;
    const check = this.#checks.get(pair) ?? this.#checkTags(name, id);
    if (!this.#checks.has(pair)) check.catch(() => this.#checks.delete(pair));
    this.#checks.set(pair, check);
    return check;
  }

  async #checkTags(name: string, KeyId: string): Promise<void> {
    if (!keyId.test(KeyId)) throw aboutKey('Its id is not that of a key in AWS KMS. Restore the Secret.');
    // That is as many as a key can have.
    const { Tags } = await this.kms.call((client) => client.send(new ListResourceTagsCommand({ KeyId, Limit: 50 })));
    for (const { TagKey, TagValue } of this.#tagsOf(name))
      if (!Tags?.some((tag) => tag.TagKey === TagKey && tag.TagValue === TagValue)) {
        const lack = `The key ${KeyId} lacks the tag ${TagKey}=${TagValue}, so it is not this namespace's key of that name`;
        throw aboutKey(`${lack}. Restore the Secret, or the tag.`);
      }
  }

  async #describe(KeyId: string, ...expected: string[]): Promise<KeyMetadata | undefined> {
    const command = new DescribeKeyCommand({ KeyId });
    const reply = await this.kms.attempt((client) => client.send(command), ['NotFoundException', ...expected]);
    if (reply && !reply.KeyMetadata) throw lacks('key');
    return reply?.KeyMetadata;
  }

  async #makeAliased(name: string, spec: KeySpec, again: boolean): Promise<KeyMetadata> {
    const left = this.#unfinished.get(name) ?? (again ? await this.#findUnaliased(name) : undefined);
    const key = left ?? (await this.#make(name, spec));
    this.#unfinished.set(name, key);
    const command = new CreateAliasCommand({ AliasName: aliasOf(name), TargetKeyId: key.KeyId });
    if (await this.kms.attempt((client) => client.send(command), ['AlreadyExistsException'])) return key;
    return (await this.#describe(aliasOf(name))) ?? key;
  }

  async #make(name: string, KeySpec: KeySpec): Promise<KeyMetadata> {
    const input = { KeySpec, KeyUsage: 'SIGN_VERIFY', Description: name, Tags: this.#tagsOf(name) } as const;
    const { KeyMetadata: key } = await this.kms.call((client) => client.send(new CreateKeyCommand(input)));
    if (!key?.KeyId) throw lacks('key');
    return key;
  }

  /** By its description, because a policy that goes by tags can take minutes to apply to a new key. */
  async #findUnaliased(name: string): Promise<KeyMetadata | undefined> {
    const { kms } = this;
    const aliases = await everyPage((Marker) =>
      kms.call((client) => client.send(new ListAliasesCommand({ Marker, Limit: 100 }))),
    );
    const keys = await everyPage((Marker) =>
      kms.call((client) => client.send(new ListKeysCommand({ Marker, Limit: 1000 }))),
    );
    const named = new Map(
      aliases.flatMap(({ Aliases = [] }) => Aliases.map((one) => [one.TargetKeyId, one.AliasName])),
    );
    for (const { KeyId } of keys.flatMap(({ Keys = [] }) => Keys)) {
      if (!KeyId || (named.has(KeyId) && named.get(KeyId) !== aliasOf(name))) continue;
      const key = await this.#describe(KeyId, 'AccessDeniedException');
      if (key?.Description === name && key.KeyState !== 'PendingDeletion') return key;
    }
    return undefined;
  }
}

function specOf(type: KeyType): KeySpec {
  const spec = keySpecs[describeKey(type)];
  if (spec) return spec;
  throw aboutKey(`AWS KMS is not used for ${describeKey(type)}. Use ${Object.keys(keySpecs).join(', ')}.`);
}

export const connect: Connect<KmsConfig> = async (config, context) => new AwsKms(new Kms(config, context), context);
