/** The keystores in a Certificate's Secret. */
import { createHmac, randomBytes } from 'node:crypto';
import { keystoreFormats, type KeystoreFormat } from '../../api/keystores.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import type { Cert } from '../../pki/cert.ts';
import { encodeJks } from '../../pki/jks.ts';
import { isPrintableAscii, type Keystore } from '../../pki/keystore.ts';
import { encodePkcs12, type Pkcs12Profile } from '../../pki/pkcs12.ts';
import type { Contents, Input } from '../certificate/input.ts';
import type { Desired } from '../request/desired.ts';
import { fileText, type Secret } from './current.ts';
import { isHandedOver } from './takeover.ts';

/** For each format that is asked for: its password, or why there is none. */
export type Passwords = Partial<Record<KeystoreFormat, string | Diagnostic>>;

const extensions = { pkcs12: 'p12', jks: 'jks' } as const;

/** Node leaves RC2 out, and so does OpenSSL 3. */
export const profileFor = (asked: Pkcs12Profile | 'LegacyRC2' = 'LegacyDES'): Pkcs12Profile =>
  asked === 'LegacyRC2' ? 'LegacyDES' : asked;

/** `secret` is the one that `passwordSecretRef` names, with all its keys. */
export function passwordOf({ spec }: Desired, format: KeystoreFormat, secret: Secret | undefined): string | Diagnostic {
  const { password = '', passwordSecretRef: ref } = spec.keystores?.[format] ?? {};
  if (!ref) return password;
  const fault = (what: string): Diagnostic => ({
    reason: 'KeystorePassword',
    warning: true,
    message: `Secret ${ref.name}, which spec.keystores.${format}.passwordSecretRef names, ${what} The keystore is not written until then.`,
  });
  if (!secret) return fault('does not exist. Create it.');
  const keys = Object.keys(secret.data ?? {});
  const key = ref.key || (keys.length === 1 ? keys[0] : undefined);
  if (!key) return fault(`has ${keys.length} keys. Say which in its field key.`);
  const found = fileText(secret, key).replace(/\r?\n$/, '');
  if (!found) return fault(`has no value under the key "${key}". Add it.`);
  return format === 'jks' || isPrintableAscii(found)
    ? found
    : fault('holds more than printable ASCII, which Java refuses. Change it.');
}

export const passwordFault = ({ passwords = {} }: Input): Diagnostic | undefined =>
  Object.values(passwords).find((password) => typeof password !== 'string');

/**
 * The files, and a tag for each that the record keeps. Salts are random, so a file is written again only if its tag no
 * longer fits. The tag is keyed with the private key, so it gives nothing away about the password.
 */
export function renderKeystores(
  input: Input,
  { key, leaf, chain }: Contents,
  roots: Cert[],
): { files: Record<string, string>; tags?: Record<string, string> } {
  const { desired, current, passwords = {} } = input;
  // cert-manager made them for this very certificate.
  const inherited = !current.record && current.leaf === leaf && isHandedOver(input, leaf);
  const [files, tags]: [Record<string, string>, Record<string, string>] = [{}, {}];
  const { pkcs12, jks } = desired.spec.keystores ?? {};
  for (const format of keystoreFormats) {
    const password = passwords[format];
    if (password === undefined) continue;
    const identity = { alias: (format === 'jks' && jks?.alias) || 'certificate', key, chain: [leaf, ...chain] };
    const profile = format === 'pkcs12' && profileFor(pkcs12?.profile);
    const stores: Record<string, Pick<Keystore, 'identity' | 'roots'>> = {
      // With a root beside it, Java would end a PKCS#12 chain there, and not send the cross certificate.
      keystore: { identity, roots: profile ? [] : roots },
      ...(roots.length > 0 && { truststore: { roots } }),
    };
    for (const [name, store] of Object.entries(stores)) {
      const file = `${name}.${extensions[format]}`;
      const [found, foundTag] = [current.secret?.data?.[file], current.lastRecord?.keystores?.[file]];
      if (typeof password !== 'string') {
        if (found) [files[file], tags[file]] = [found, foundTag ?? ''];
        continue;
      }
      const certs = [...(store.identity?.chain ?? []), ...store.roots].map(({ fingerprint }) => fingerprint);
      const inputs = JSON.stringify([file, profile, store.identity?.alias, certs, password]);
      const tagOf = (bytes: string): string =>
        createHmac('sha256', key.der).update(inputs).update(bytes).digest('base64url').slice(0, 16);
      const keystore = { ...store, password, salt: () => randomBytes(32) };
      const encode = (): string => (profile ? encodePkcs12(keystore, profile) : encodeJks(keystore)).toString('base64');
      const bytes = found && (inherited || tagOf(found) === foundTag) ? found : encode();
      [files[file], tags[file]] = [bytes, tagOf(bytes)];
    }
  }
  return { files, tags: Object.keys(tags).length > 0 ? tags : undefined };
}
