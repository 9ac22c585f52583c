/**
 * What a Secret holds in the place of a key that lives in a provider: JSON in `key.ref`, or in `next.ref` while it is staged.
 * This is a stored format: a field may be added, but none may change its meaning.
 */
import * as z from 'zod';
import { objectName } from '../../api/fields.ts';
import type { PrivateKey } from '../../pki/private-key.ts';
import { readPublicKey, type KeyType, type PublicKey } from '../../pki/public-key.ts';
import { type Ref } from '../../runtime/store.ts';
import { readJson, stableJson } from './record.ts';

const stored = z.object({
  provider: objectName,
  name: z.string().max(200),
  id: z.string().max(2048).optional(),
  /** SubjectPublicKeyInfo, in base64. */
  publicKey: z.string().max(4096),
});

export interface RemoteKey {
  /** A KeyProvider, which is always in the namespace of the Secret. */
  provider: Ref;
  name: string;
  id?: string;
  publicKey: PublicKey;
  type: KeyType;
}

/** A key wherever it lives. Only a CA's can be remote. */
export type HeldKey = PrivateKey | RemoteKey;

export const isRemote = (key: HeldKey | undefined): key is RemoteKey => key !== undefined && 'provider' in key;
export const ifLocal = (key: HeldKey | undefined): PrivateKey | undefined => (isRemote(key) ? undefined : key);
export const ifRemote = (key: HeldKey | undefined): RemoteKey | undefined => (isRemote(key) ? key : undefined);

/** A key to make: its type, and the KeyProvider that is to have it. */
export interface KeyWish {
  type: KeyType;
  provider?: string;
}

export const livesIn = (key: HeldKey, provider: string | undefined): boolean =>
  ifRemote(key)?.provider.name === provider;

export const meets = (key: HeldKey, { type, provider }: KeyWish): boolean =>
  key.type.algorithm === type.algorithm && key.type.size === type.size && livesIn(key, provider);

export const keyName = (namespace: string | undefined, hex: string): string => `perennial.${namespace ?? ''}.${hex}`;

/** A login may reach the keys of many namespaces, so it is the name that says whose a key is. */
export function belongsTo(name: string, namespace: string | undefined): boolean {
  const hex = name.slice(-16);
  return /^[0-9a-f]{16}$/.test(hex) && name === keyName(namespace, hex);
}

/** Or what is wrong with the file, to follow its name. */
export function readKeyRef(text: string, namespace: string | undefined): RemoteKey | string {
  const found = readJson(stored, text);
  const publicKey = found && remotePublicKey(Buffer.from(found.publicKey, 'base64'));
  const owner = /^perennial\.([-a-z0-9.]+)\.[0-9a-f]{16}$/.exec(found?.name ?? '')?.[1];
  if (!found || !publicKey?.type || !owner) return 'is unreadable';
  if (!belongsTo(found.name, namespace ?? owner))
    return `names a key of the namespace ${owner}, with which no other namespace may sign`;
  const { provider: name, ...rest } = found;
  return { ...rest, provider: { namespace: namespace ?? owner, name }, publicKey, type: publicKey.type };
}

export function remotePublicKey(der: Buffer): PublicKey | undefined {
  try {
    return readPublicKey(der);
  } catch {
    return undefined;
  }
}

export const keyRefText = ({ provider, name, id, publicKey }: RemoteKey): string =>
  `${stableJson({ provider: provider.name, name, id, publicKey: publicKey.der.toString('base64') })}\n`;

export const lostKeyCure = (secretName: string): string => `delete Secret ${secretName} to get a new CA`;
