/** What the two keystore formats share. */
import type { Cert } from './cert.ts';
import type { PrivateKey } from './private-key.ts';

export interface Keystore {
  /** Absent in a truststore. The chain begins with the leaf. With no alias, Java calls a PKCS#12 entry "1". */
  identity?: { alias?: string; key: PrivateKey; chain: Cert[] };
  roots: Cert[];
  /** For each of the roots. Default: `aliasOf`. */
  aliases?: string[];
  password: string;
  /** 32 bytes for a purpose. */
  salt(this: void, purpose: string): Buffer;
}

/** It follows from the root alone, so it stays while others come and go. */
export const aliasOf = ({ fingerprint }: Cert): string => `ca-${fingerprint.slice(0, 16)}`;

export const utf16 = (text: string): Buffer => Buffer.from(text, 'utf16le').swap16();

/** Java derives the keys of a PKCS#12 file from no other characters. */
export const isPrintableAscii = (text: string): boolean => /^[ -~]*$/.test(text);
