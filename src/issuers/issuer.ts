/** What one type of issuer has to provide. It is handed what it needs, and reaches for nothing. */
import type { RevocationReason } from '../api/annotations.ts';
import type { IssuerStatus } from '../api/issuer.ts';
import type { Diagnostic, Reason } from '../api/reasons.ts';
import type { SecretRef } from '../api/server-fields.ts';
import type { Authority } from '../core/ca/authority.ts';
import type { RenewalWindow } from '../core/certificate/renewal-info.ts';
import type { Desired, Orderable } from '../core/request/desired.ts';
import type { Seal } from '../core/revocation/earlier.ts';
import type { Secret } from '../core/secret/current.ts';
import type { HeldKey } from '../core/secret/key-ref.ts';
import type { Cert } from '../pki/cert.ts';
import type { CrlSigner } from '../pki/crl.ts';
import type { Name } from '../pki/names.ts';
import { PrivateKey } from '../pki/private-key.ts';
import type { Template } from '../pki/sign.ts';
import type { SigningKey } from '../pki/signature.ts';
import type { Access } from '../runtime/access.ts';
import type { ObjectRef } from '../runtime/refs.ts';
import type { Ref } from '../runtime/store.ts';
import type { Time } from '../runtime/time.ts';
import type { Settings } from './settings.ts';

export type Driver<Config> = LocalDriver<Config> | RemoteDriver<Config>;

/** Signs in this process. */
export interface LocalDriver<Config> {
  /** The names of the Secrets that it reads. It is opened again when one of them changes. */
  secrets(config: Config): string[];
  /** Secrets that are its own too, but that signing must not wait for. */
  keeps?(config: Config): string[];
  open(config: Config, context: LocalContext): Opening;
}

export interface LocalContext extends Time {
  /** Where its Secrets are. */
  namespace: string;
  /** In the order in which it named them. */
  secrets: (Secret | undefined)[];
  keys: {
    /** It asks the provider of a key that is in one. */
    signingKey(key: HeldKey): SigningKey;
    /** Why such a key cannot sign. */
    troubleOf(key: HeldKey, cure?: string): Diagnostic | undefined;
    onlyHashOf(key: HeldKey): string | undefined;
  };
  /** Puts a certificate on the list of the CA in a Secret. */
  listRevoked(secretName: string, signer: CrlSigner, revocation: SerialRevocation): Promise<void>;
}

export type Opening = { signer: Signer; blocker?: undefined } | { signer?: undefined; blocker: Diagnostic };

/** Has a server sign. Its methods throw a `Fault` when the server is not to be had, or says no. */
export interface RemoteDriver<Config> {
  /** The names of the Secrets that it reads. It connects again when one of them changes. */
  secrets(config: Config): string[];
  /** How many Certificates one issuer works on at once. They share these workers with nothing else. */
  workers: number;
  /** Loads its code and reads its credentials. The server is not contacted until `ask`. */
  connect(config: Config, context: DriverContext): Promise<Connection>;
}

export interface DriverContext extends Settings {
  issuer: Ref;
  /** Where its Secrets are. */
  namespace: string;
  now(): number;
  /** Aborts when the operator stops. */
  signal: AbortSignal;
  /** A value from a Secret, trimmed and concealed. `field` is where the spec names it. */
  credential(field: string, ref: SecretRef, defaultKey?: string): Promise<string>;
  serviceAccountToken(name: string, audiences: string[]): Promise<string>;
  /** Posts to a path below /apis of the API server. Absent without a cluster. */
  post?: Access['post'];
  /** From now on, this text is cut out of the message of whatever the driver throws. */
  conceal(credential: string): string;
  /** Makes a Secret that nothing owns, unless it exists. */
  ensureSecret(name: string, files: () => Promise<Record<string, string>>): Promise<void>;
}

export interface Signer {
  /** The CA, if its roots are known. */
  authority?: Authority;
  /** Without an authority: names the server, whose certificates all go if it changes. With neither, each signs itself. */
  origin?: string;
  /** A person carries each request to its CA, so `sign` refuses all. */
  offline?: boolean;
  /** The keys whose CRLs the trust Secret carries: the one that signs, and one that is staged. */
  crlSigners?: CrlSigner[];
  /** The KeyProvider that has its key. */
  provider?: Ref;
  /** Why that key cannot sign now. Its roots are passed on all the same. */
  down?: Diagnostic;
  /** Why revoking would fail, as a sentence with the cure. */
  cannotRevoke?: string;
  /** Why it would be no use to ask, as a sentence with the field and the cure. */
  refuses?(desired: Orderable): string | undefined;
  /** The reply is checked before it is stored. */
  sign(job: Job): Promise<Issued | Pending>;
  /** Takes away what an order has left outside. It is called once the order is over, however it ended. */
  cleanUp?(certificate: ObjectRef, state: string): Promise<void>;
  /** Resolves also if it was revoked before. */
  revoke?(revocation: Revocation): Promise<void>;
  /** The same for one that the present CA signed. The caller has made sure of whose it is. */
  revokeSerial?(revocation: SerialRevocation): Promise<void>;
  /** Vouches for the note of a certificate. Without it, the operator's own key does. */
  seal?: Seal;
  /** When the CA would like a certificate to be renewed, and when to ask again. */
  renewalInfo?(leaf: Cert): Promise<{ window?: RenewalWindow; askAgainAt: number }>;
}

export interface Connection extends Signer {
  /** Finds out whether the server can be used. It is called first, then every ten minutes, and after a fault. */
  ask(): Promise<Answer>;
}

export interface Answer {
  /** For the Issuer's Ready condition. */
  message: string;
  /** The CA that signs, and what the server knows above it. */
  ca?: Cert[];
  cannotRevoke?: string;
  status?: Pick<IssuerStatus, 'acme'>;
  /** If it should be sooner than usual. */
  askAgainAt?: number;
}

export interface Job {
  template: Template;
  /** What was asked for. The template ends sooner if its CA does. */
  duration: number;
  requester: ObjectRef;
  /** The same as a signing request, in DER. `names` and `subject` take the place of the template's. */
  csr(this: void, names?: Name[], subject?: Buffer): Promise<Buffer>;
  /** Only for a Certificate, whose key is ours. */
  certificate?: {
    desired: Desired;
    key: SigningKey;
    /** The certificate that this issuer made for it last time. */
    replaces?: Cert;
    /** The root above the certificate that it has now. */
    anchor?: Cert;
    /** For an external issuer: puts the signing request into a CertificateRequest, and gives what that says so far. */
    relay?(csr: Buffer): Promise<Issued | Pending>;
    /** From the last `pending`. Whoever can write Secrets beside the Certificate can change it. */
    state?: string;
  };
  /** For anyone else's request. Its namespace is where an order may put things, and `key` is for a self-signed one. */
  request?: { desired: Orderable; key?: SigningKey; state?: string };
}

export interface Issued {
  issued: Cert;
  chain?: Cert[];
  /** From an external issuer, which tells of them in no other way. */
  roots?: Cert[];
}

/** The key and `state` are stored, and then `sign` is called with them again, also by another process. */
export interface Pending {
  pending: { wakeAt: number; state: string; message: string; reason?: Reason };
}

export interface SerialRevocation {
  /** Without `notBefore`, its dates are not known, and `notAfter` is the latest that it can end. */
  leaf: Pick<Cert, 'serialNumber' | 'notAfter'> & { notBefore?: number };
  reason: RevocationReason;
  authority?: Authority;
}

export interface Revocation {
  leaf: Cert;
  /** Absent for one that has left its Secret. */
  key?: PrivateKey;
  reason: RevocationReason;
  authority?: Authority;
  /** The record in the Secret says that this server issued it. */
  recorded: boolean;
}
