/** Lays contents out as a Secret. What others put there stays. */
import { annotations } from '../../api/annotations.ts';
import { certsToPem, readCerts, type Cert } from '../../pki/cert.ts';
import { holdsPlainly, readPem } from '../../pki/pem.ts';
import { readPrivateKey, type PrivateKey } from '../../pki/private-key.ts';
import { defined } from '../../runtime/merge-patch.ts';
import { nextEdition } from '../ca/witnesses.ts';
import type { Contents, Input } from '../certificate/input.ts';
import { heldBy } from './claim.ts';
import { digestOf, fileText, fromBase64, type Secret } from './current.ts';
import { ifLocal, isRemote, keyRefText, type HeldKey } from './key-ref.ts';
import { renderKeystores } from './keystores.ts';
import { kubeconfigOf } from './kubeconfig.ts';
import { stableJson, type SecretRecord } from './record.ts';

export const base64 = (content: string | Buffer): string => Buffer.from(content).toString('base64');

export const without = <T>(map: Record<string, T> | undefined, names: string[] = []): Record<string, T> =>
  Object.fromEntries(Object.entries(map ?? {}).filter(([name]) => !names.includes(name)));

/** The Secret with another record, and nothing else changed. */
export const withRecord = (secret: Secret, record: SecretRecord): Secret => ({
  ...secret,
  metadata: {
    ...secret.metadata,
    annotations: { ...secret.metadata.annotations, [annotations.record]: stableJson(record) },
  },
});

/** For a Secret of our own that keeps a key until it is in use. */
export const keyData = (key: HeldKey | undefined): Secret['data'] => ({
  'tls.key': key && !isRemote(key) ? base64(key.pem) : undefined,
  'key.ref': isRemote(key) ? base64(keyRefText(key)) : undefined,
});

/** The files that hold keys and certificates, and the key as it is written, unless it is in a provider. */
function pemFiles(
  { desired: { spec, dialect }, current }: Input,
  contents: Contents,
): { files: Secret['data']; key?: PrivateKey } {
  const { secret, altered } = current;

  // A file that someone else wrote, and that says the right thing, is kept byte for byte, unless it is in a form
  // that some TLS library does not read.
  const kept = (file: string, pem: string): string | undefined => {
    const [found, text] = [secret?.data?.[file], fromBase64(pem)];
    if (found === pem) return found;
    const written = Buffer.from(found ?? '', 'base64').toString();
    return readPem(text).every(({ label, der }) => der && holdsPlainly(written, label, der)) ? found : pem;
  };
  const certFile = (file: string, certs: Cert[] = []): string | undefined => {
    if (certs.length === 0) return undefined;
    const pem = base64(certsToPem(certs));
    if (altered || pem === secret?.data?.[file]) return pem;
    const found = readCerts(fileText(secret, file)).map((cert) => cert?.fingerprint);
    return found.join() === certs.map(({ fingerprint }) => fingerprint).join() ? kept(file, pem) : pem;
  };
  const keyFile = (file: string, key: PrivateKey): string | undefined => {
    const [found, pem] = [readPrivateKey(fileText(secret, file)), base64(key.pem)];
    return typeof found !== 'string' && found.der.equals(key.der) ? kept(file, pem) : pem;
  };

  const encoded = (one: PrivateKey): PrivateKey => {
    const isNew = ![current.key, current.next.key].some((held) => held?.publicKey.der.equals(one.publicKey.der));
    return one.encoded(spec.privateKey?.encoding ?? (isNew ? dialect.keyEncoding : undefined));
  };
  const [key, nextKey] = [contents.key, contents.next?.key].map(ifLocal).map((one) => one && encoded(one));
  const reference = (one: HeldKey | undefined): string | undefined =>
    isRemote(one) ? base64(keyRefText(one)) : undefined;
  const files = {
    // The type of the Secret demands it.
    'tls.key': key ? keyFile('tls.key', key) : '',
    'key.ref': reference(contents.key),
    'tls.crt': certFile('tls.crt', [contents.leaf, ...contents.chain]),
    'ca.crt': contents.roots ? certFile('ca.crt', contents.roots) : secret?.data?.['ca.crt'],
    'cross.crt': certFile('cross.crt', contents.crosses),
    'next.crt': certFile('next.crt', contents.next && [contents.next.leaf]),
    'next.key': nextKey && keyFile('next.key', nextKey),
    'next.ref': reference(contents.next?.key),
  };
  return { files, key };
}

export function render(input: Input, contents: Contents): Secret {
  const { desired, current } = input;
  const { spec, metadata, dialect } = desired;
  const { secret, lastRecord } = current;
  const { files, key } = pemFiles(input, contents);
  const chain = [contents.leaf, ...contents.chain];
  const formats = (spec.additionalOutputFormats ?? []).map(({ type }) => type);
  const server = metadata.annotations?.[annotations.kubeconfig];
  const roots = contents.roots ?? current.roots;
  const keystores = key ? renderKeystores(input, { ...contents, key }, roots) : { files: {}, tags: {} };
  const extras = {
    ...keystores.files,
    ...(contents.crls && { 'ca.crl': base64(contents.crls) }),
    ...(key && formats.includes('DER') && { 'key.der': base64(key.der) }),
    ...(key && formats.includes('CombinedPEM') && { 'tls-combined.pem': base64(`${key.pem}\n${certsToPem(chain)}`) }),
    ...(key && server && { kubeconfig: base64(kubeconfigOf({ server, user: metadata.name, key, chain, roots })) }),
  };
  const data = { ...without(secret?.data, lastRecord?.placed?.data), ...files, ...extras };

  const { labels = {}, annotations: notes = {} } = spec.secretTemplate ?? {};
  const placed = Object.entries({ labels, annotations: notes, data: extras })
    .map(([part, map]) => [part, Object.keys(map).sort()] as const)
    .filter(([, names]) => names.length > 0);
  const digest = digestOf(data, contents.record);
  const record = {
    ...contents.record,
    edition: contents.leaf.isCA ? nextEdition(input, digest !== lastRecord?.digest) : undefined,
    keystores: Object.keys(keystores.tags).length > 0 ? keystores.tags : undefined,
    digest,
    placed: placed.length > 0 ? Object.fromEntries(placed) : undefined,
  };
  const theirs = dialect.secretMetadata?.(
    desired,
    contents.leaf,
    record.issuer,
    secret?.metadata.annotations,
    current.record?.fingerprint === contents.leaf.fingerprint,
  );
  const held = heldBy(secret, spec.secretName, desired, spec.deletionPolicy);
  return {
    ...secret,
    type: secret?.type ?? 'kubernetes.io/tls',
    data,
    metadata: {
      ...held,
      labels: { ...without(held.labels, lastRecord?.placed?.labels), ...labels, ...theirs?.labels },
      annotations: {
        ...without(held.annotations, [
          ...(lastRecord?.placed?.annotations ?? []),
          ...Object.keys(theirs?.annotations ?? {}),
        ]),
        ...notes,
        ...(theirs && defined(theirs.annotations)),
        [annotations.record]: stableJson(record),
      },
    },
  };
}
