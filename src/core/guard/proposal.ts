import { warning, type Diagnostic } from '../../api/reasons.ts';
import type { Cert } from '../../pki/cert.ts';
import type { Input } from '../certificate/input.ts';
import type { Secret } from '../secret/current.ts';
import type { TargetType } from '../secret/targets.ts';

export interface ForCertificate {
  for: 'certificate';
  input: Input;
  /** Whether an issuer signs with the Secret. */
  signs: boolean;
  /** When asking ahead of a signing: that is for a new key, which will take the place of the one that is there. */
  dropsKey?: boolean;
  /** Why the key could not store its last CRL. */
  noLastCrl?: string;
}

/** A trust Secret, a Bundle's target or a `caBundle`. */
export interface ForTrust {
  for: 'trust';
  /** The key that gets the roots, and what their source holds now. */
  file: string;
  roots: Cert[];
  /** Whether the object is already the writer's. */
  held: boolean;
  cure: string;
}

/** `state` is for our own books, such as orders and revocations, and for taking away what we made. */
export type Intent = ForCertificate | ForTrust | { for: 'key-pair' | 'manifest' | 'deletionPolicy' | 'state' };

export interface Proposal {
  /** As messages name it, with its kind. */
  name: string;
  type: TargetType;
  before?: Secret;
  /** `null` deletes it. Absent to ask ahead, when only the rules apply that hold whatever is written. */
  after?: Secret | null;
  intent: Intent;
}

export const refuse = (message: string): Diagnostic => warning('WriteRefused', message);
