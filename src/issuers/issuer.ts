import type { Authority } from '../lifecycle/authority.ts';
import type { Hold } from '../lifecycle/situation.ts';
import type { Secret } from '../lifecycle/stored.ts';
import type { Cert } from '../pki/cert.ts';
import type { PrivateKey } from '../pki/private-key.ts';
import type { Template } from '../pki/sign.ts';

/** One type of issuer. It is handed what it needs, and reaches for nothing. */
export interface Driver<Config> {
  /** The names of the Secrets that it reads. It is opened again when one of them changes. */
  secrets(config: Config): string[];
  open(config: Config, context: DriverContext): Opening;
}

export interface DriverContext {
  /** Where its Secrets are. */
  namespace: string;
  /** In the order in which it named them. */
  secrets: (Secret | undefined)[];
  now: number;
}

export type Opening = { signer: Signer } | { hold: Hold };

export interface Signer {
  /** Absent if each certificate is its own root. */
  authority?: Authority;
  /** `key` is the one in the template. The reply is checked before it is stored. */
  sign(template: Template, key: PrivateKey): Promise<Signing>;
}

export type Signing = { issued: Cert } | { failed: string };
