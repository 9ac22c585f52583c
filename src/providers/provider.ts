/** What one type of key provider has to do. Every method throws a `Fault` when the service is not to be had, or says no. */
import type { DriverContext } from '../issuers/issuer.ts';
import type { KeyType, PublicKey } from '../pki/public-key.ts';
import type { Scheme } from '../pki/signature.ts';

/** The `code` of a Fault that asks for a pause, with `retryAt` if the service named a time. */
export const throttled = 'throttled';
/** That of a Fault about one key, while the service is well. */
export const keyFault = 'key';

/** `issuer` is the KeyProvider, and `namespace` is that of its Secrets and of all its keys. */
export interface ProviderContext extends DriverContext {
  /** It is in --cluster-resource-namespace, so it may do with the operator's own credentials what a ClusterIssuer may. */
  privileged: boolean;
}

export interface KeyAddress {
  /** `perennial.NAMESPACE.HEX`. The caller has made sure that the namespace is the provider's own. */
  name: string;
  /** What `create` gave. Whoever can write a Secret can change it, so a driver must make sure that it is the key of that name. */
  id?: string;
  type: KeyType;
  /** What the signature is verified with. */
  publicKey?: PublicKey;
}

export interface ProviderConnection {
  /** Logs in, and shows that the service answers. It needs no key. Gives a sentence for the Ready condition. */
  ask(): Promise<string>;
  /** After `ask`: when that has to be called again to keep the login, if sooner than usual. */
  askAgainAt?: number;
  /**
   * Makes a key that cannot be exported, and gives its SubjectPublicKeyInfo in DER. With `again`, an earlier call for this
   * name may have got anywhere: the key that it made is found, and no second one is made.
   */
  create(key: Omit<KeyAddress, 'id'>, again: boolean): Promise<{ publicKey: Buffer; id?: string }>;
  /** In one call. `data` is not hashed yet. The signature is as X.509 has it: PKCS#1 v1.5, ECDSA in DER, or Ed25519. */
  sign(key: KeyAddress, data: Uint8Array, scheme: Scheme): Promise<Uint8Array>;
  /** Whether a key that is no longer needed can still sign. It signs nothing, and says no only if the service does. */
  exists?(key: Pick<KeyAddress, 'name' | 'id'>): Promise<boolean>;
}

/** Reads the credentials, and does not contact the service yet. */
export type Connect<Config> = (config: Config, context: ProviderContext) => Promise<ProviderConnection>;
