/** The keystores in a Certificate's Secret. */
import { createHmac } from 'node:crypto';
import { certManager } from '../../api/cert-manager.ts';
import { keystoreFormats, type KeystoreFormat } from '../../api/keystores.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import type { Cert } from '../../pki/cert.ts';
import { encodeJks, isGoJks } from '../../pki/jks.ts';
import { isPrintableAscii, type Keystore } from '../../pki/keystore.ts';
import { encodePkcs12, hasUnnamedKey, type Pkcs12Profile } from '../../pki/pkcs12.ts';
import { PrivateKey } from '../../pki/private-key.ts';
import { formatSubject, readSubject } from '../../pki/subject.ts';
import type { Contents, Input } from '../certificate/input.ts';
import type { Desired } from '../request/desired.ts';
import { fileText, type Secret } from './current.ts';
import { isHandedOver } from './takeover.ts';

type Stores = Record<string, Pick<Keystore, 'identity' | 'roots' | 'aliases'>>;

type Local = Contents & { key: PrivateKey };

const extensions = { pkcs12: 'p12', jks: 'jks' } as const;

/** Node leaves RC2 out, and so does OpenSSL 3. */
export const profileFor = (asked: Pkcs12Profile | 'LegacyRC2' = 'LegacyDES'): Pkcs12Profile =>
  asked === 'LegacyRC2' ? 'LegacyDES' : asked;

const oneLine = (text: string): string => text.replace(/\r?\n$/, '');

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
  const found = fileText(secret, key);
  if (!oneLine(found)) return fault(`has no value under the key "${key}". Add it.`);
  return format === 'jks' || isPrintableAscii(oneLine(found))
    ? found
    : fault('holds more than printable ASCII, which Java refuses. Change it.');
}

export const passwordFault = ({ passwords = {} }: Input): Diagnostic | undefined =>
  Object.values(passwords).find((password) => typeof password !== 'string');

/**
 * Whose aliases a format has, if not ours: programs name them, so they never change. `taken over` also has cert-manager's
 * reading of the password, to the last byte. The record keeps this beside the tags.
 */
function styleOf({ desired, current }: Input, format: KeystoreFormat): string | undefined {
  const file = `keystore.${extensions[format]}`;
  const [found, known = {}] = [current.secret?.data?.[file], current.lastRecord?.keystores];
  if (known[format]) return known[format];
  if (found && (format === 'jks' ? isGoJks : hasUnnamedKey)(Buffer.from(found, 'base64'))) return 'taken over';
  return desired.dialect.shared && known[file] === undefined ? certManager : undefined;
}

function theirAliases(format: KeystoreFormat, roots: Cert[]): string[] {
  const names = roots.map(({ subject }) => (format === 'jks' ? 'ca' : formatSubject(readSubject(subject))));
  // Java keeps only one root of an alias, and during a rotation two have the same subject.
  return names.map((name, index) => {
    const before = names.slice(0, index).filter((other) => other.toLowerCase() === name.toLowerCase()).length;
    return before > 0 ? `${name}-${before}` : name;
  });
}

/** What each file of a format holds. */
function storesOf(
  { spec }: Desired,
  format: KeystoreFormat,
  { key, leaf, chain }: Local,
  roots: Cert[],
  theirs: boolean,
): Stores {
  const inPkcs12 = theirs ? undefined : 'certificate';
  const alias = format === 'jks' ? spec.keystores?.jks?.alias || 'certificate' : inPkcs12;
  const aliases = theirs ? theirAliases(format, roots) : undefined;
  // With a root beside it, Java would end a PKCS#12 chain there, and not send the cross certificate.
  const keystore = { identity: { alias, key, chain: [leaf, ...chain] }, roots: format === 'jks' ? roots : [], aliases };
  return { keystore, ...(roots.length > 0 && { truststore: { roots, aliases } }) };
}

/**
 * The files, and a tag for each that the record keeps. Making a file is slow, so it is made again only if its tag no
 * longer fits. Tags and salts are keyed with the private key: they cannot be foreseen, and give nothing away about the password.
 */
export function renderKeystores(
  input: Input,
  contents: Local,
  roots: Cert[],
): Record<'files' | 'tags', Record<string, string>> {
  const { desired, current, passwords = {} } = input;
  const { leaf, key } = contents;
  // cert-manager made them for this very certificate.
  const inherited = !current.record && current.leaf?.fingerprint === leaf.fingerprint && isHandedOver(input, leaf);
  const [files, tags]: [Record<string, string>, Record<string, string>] = [{}, {}];
  for (const format of keystoreFormats) {
    const given = passwords[format];
    if (given === undefined) continue;
    const style = styleOf(input, format);
    if (style) tags[format] = style;
    const isRead = typeof given === 'string' && desired.spec.keystores?.[format]?.passwordSecretRef;
    const password = isRead && style !== 'taken over' ? oneLine(given) : given;
    const profile = format === 'pkcs12' && profileFor(desired.spec.keystores?.pkcs12?.profile);
    for (const [name, store] of Object.entries(storesOf(desired, format, contents, roots, style !== undefined))) {
      const file = `${name}.${extensions[format]}`;
      const [found, foundTag] = [current.secret?.data?.[file], current.lastRecord?.keystores?.[file]];
      if (typeof password !== 'string') {
        if (found) [files[file], tags[file]] = [found, foundTag ?? ''];
        continue;
      }
      const certs = [...(store.identity?.chain ?? []), ...store.roots].map(({ fingerprint }) => fingerprint);
      const inputs = JSON.stringify([
        file,
        profile,
        store.identity && (store.identity.alias ?? 'certificate'),
        certs,
        password,
      ]);
      const mac = (text: string): Buffer => createHmac('sha256', key.der).update(inputs).update(text).digest();
      const tagOf = (bytes: string): string => mac(bytes).toString('base64url').slice(0, 16);
      // Base64 has no space, so no tag is ever part of a salt.
      const keystore = { ...store, password, salt: (purpose: string) => mac(`salt ${purpose}`) };
      const encode = (): string => (profile ? encodePkcs12(keystore, profile) : encodeJks(keystore)).toString('base64');
      const bytes = found && (inherited || tagOf(found) === foundTag) ? found : encode();
      [files[file], tags[file]] = [bytes, tagOf(bytes)];
    }
  }
  return { files, tags };
}
