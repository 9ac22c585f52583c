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
