/** Everything that a decision about one Certificate depends on, and what it can be. */
import type { KeystoreFormat } from '../../api/keystores.ts';
import type { Policy } from '../../api/policy.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import type { Cert } from '../../pki/cert.ts';
import type { Template } from '../../pki/sign.ts';
import type { ObjectRef } from '../../runtime/refs.ts';
import type { Time } from '../../runtime/time.ts';
import type { Authority } from '../ca/authority.ts';
import type { RootMemory } from '../ca/memory.ts';
import type { Desired } from '../request/desired.ts';
import type { Current } from '../secret/current.ts';
import type { HeldKey } from '../secret/key-ref.ts';
import type { Note, SecretRecord } from '../secret/record.ts';

export type IssuerState =
  | { kind: 'self-signed' }
  | { kind: 'ca'; authority: Authority }
  /** A CA that does not tell its roots. `origin` names its server. */
  | { kind: 'public'; origin: string }
  | { kind: 'unavailable'; blocker: Diagnostic };

/** What a Secret below a CA holds. */
export interface Copy {
  chain: Cert[];
  roots: Cert[];
  /** It is in the CA's own namespace, and as Perennial wrote it for this CA. */
  neighbour?: boolean;
  /** It is in that namespace, but may as well be from the PKI that this one is to replace. */
  unmarked?: boolean;
}

/** What lies below a CA, at any depth. Each answer walks all of it, so it is asked for only when it matters. */
export interface Dependants {
  /** How many certificates the longest chain below it has, counting a leaf under every CA. */
  depth(): number;
  /** The longest duration that it is asked to sign for, or 0. */
  longest(): number;
  /** What holds one of `current` and does not yet hold `next`. */
  laggards(next: Cert, current: Cert[]): ObjectRef[];
  /** A copy of a root or cross certificate. */
  find(fingerprint: string): Cert | undefined;
  copies(): Copy[];
  /** What the issuers that sign with the Secret remember of it. Neither of these two walks anything. */
  witnesses(): RootMemory[];
  /** What the issuers remember that sign with a copy of this root, or did. Tenants can write that, so it only ever delays. */
  mirrors(root: Cert): RootMemory[];
}

/** For each format that is asked for: its password, or why there is none. */
export type Passwords = Partial<Record<KeystoreFormat, string | Diagnostic>>;

/** Why no key can be made where the spec wants it, and why the key in use or the staged one cannot sign. */
export interface ProviderTrouble {
  wanted?: Diagnostic;
  current?: Diagnostic;
  next?: Diagnostic;
  /** Changes when a call that failed is worth another at once. */
  inputs: string;
}

export interface Input extends Time {
  desired: Desired;
  current: Current;
  issuer: IssuerState;
  dependants: Dependants;
  passwords?: Passwords;
  /** Only if a key is, or is to be, in a provider. */
  providers?: ProviderTrouble;
  /** Someone else put the certificate there, and it is on its CA's list. */
  revoked?: boolean;
  /** The issuer's. */
  policy?: Policy;
  /** That of the Pods for which the issuer signs. */
  trustDomain?: string;
  /** From the status, so that the count goes on when the Secret is deleted. */
  revision: number;
  /** The answers to the `CrossSign` steps that this same input gave. */
  crossSigned?: Partial<Record<CrossSign['purpose'], Cert>>;
  /** For what has just been signed, and for what it replaces if that has none. */
  notes?: Note[];
  /** The output folder, for the commands that messages give. */
  out?: string;
}

/** A certificate for a root's key that the Secret needs: a longer-lived twin of it, or one under the root before it. */
export interface CrossSign {
  action: 'cross-sign';
  purpose: 'twin' | 'cross';
  template: Template;
  signer: { key: HeldKey; cert?: Cert };
}

export interface Pair {
  leaf: Cert;
  key: HeldKey;
}

/** What a Secret should hold. */
export interface Contents extends Pair {
  chain: Cert[];
  /** Absent to leave ca.crt as it is. */
  roots?: Cert[];
  crosses?: Cert[];
  /** Those of the offline CAs above, as PEM. */
  crls?: string;
  next?: Pair;
  record: SecretRecord;
}

/** What to do next, before backoff and the like have had their say. */
export interface Plan {
  /** `stage` puts the new certificate beside the current one. Otherwise it takes its place. */
  issue?: { cause: Diagnostic; stage: boolean };
  blocker?: Diagnostic;
  /** What the Secret should hold if nothing is issued. */
  contents?: Contents | CrossSign;
  /** What it should hold while Promote is held back. */
  meanwhile?: Contents;
  /** Set if writing `contents` is a step of a rotation. */
  step?: Diagnostic;
  rotating?: Diagnostic;
  /** What Promote waits for. The plan changes when they do. */
  laggards?: ObjectRef[];
  /** The causes that are still open. A staged certificate has answered some. */
  causes: Diagnostic[];
  /** The times at which the plan changes by itself. */
  times: number[];
}
