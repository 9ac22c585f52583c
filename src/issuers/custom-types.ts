/** Part of the library: a field may be added, but none may change its meaning. */

export interface CustomContext {
  /** The issuer's `custom.config`, unchecked. */
  config: Record<string, unknown>;
  /** A ClusterIssuer has no namespace. */
  issuer: { name: string; namespace?: string };
  /** Aborts after 20 seconds or `issuerTimeout`, and when the operator stops. */
  signal: AbortSignal;
  /**
   * A value from a Secret beside the issuer. It is cut out of any error that you throw. If the reference stands in
   * `config` under a name that ends in `SecretRef`, a change to that Secret retries at once.
   */
  secret(ref: { name: string; key?: string }): Promise<string>;
}

/** Serves the issuers with `spec.custom.name` set to its name. An error is shown in the status, and retried. */
export interface CustomIssuer {
  /** Returns the leaf and then its chain, as PEM. `csr` is PEM, and `duration` is in milliseconds. */
  sign(
    request: { csr: string; duration: number; certificate: { name: string; namespace?: string } },
    context: CustomContext,
  ): Promise<string>;
  /** The CA that signs and those above it, as PEM. With this, Secrets get a ca.crt, and a new root is rotated in. */
  ca?(context: CustomContext): Promise<string>;
  /** `certificate` is PEM. It must also resolve for one that is already revoked. */
  revoke?(request: { certificate: string; reason: string }, context: CustomContext): Promise<void>;
}

/** Serves the solvers with `dns01.custom.name` set to its name. Each call may be repeated, and must keep other values. */
export interface CustomDnsProvider {
  add(record: { name: string; value: string }, context: CustomContext): Promise<void>;
  remove(record: { name: string; value: string }, context: CustomContext): Promise<void>;
}

/**
 * Serves the KeyProviders with `spec.custom.name` set to its name. `context.issuer` is the KeyProvider. An error is shown in
 * its status, and retried. To ask for a pause, throw one with `retryAfter`, in milliseconds.
 */
export interface CustomKeyProvider {
  /**
   * Makes a key that cannot be exported, and returns its public key as PEM. It may be repeated, and must then return the key
   * that has this name already. The name is `perennial.NAMESPACE.HEX`, and always of the KeyProvider's own namespace.
   */
  create(
    key: { name: string; algorithm: 'RSA' | 'ECDSA' | 'Ed25519'; size: number },
    context: CustomContext,
  ): Promise<string>;
  /** As `crypto.sign(hash, data, key)` does: PKCS#1 v1.5, ECDSA in DER, or with no hash, Ed25519. */
  sign(request: { name: string; data: Uint8Array; hash: string | null }, context: CustomContext): Promise<Uint8Array>;
  /** Rejects while the service cannot be used. */
  check?(context: CustomContext): Promise<void>;
  /** Whether a key that is no longer needed can still sign. Without this, it is reported for good. */
  exists?(key: { name: string }, context: CustomContext): Promise<boolean>;
}
