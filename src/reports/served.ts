import { kinds } from '../api/kinds.ts';
import { counted } from '../api/words.ts';
import { isCompromised } from '../core/ca/compromise.ts';
import { secretKeyOf, withGroup, type Certificate } from '../core/references.ts';
import { readCurrent, type Secret } from '../core/secret/current.ts';
import type { Cert } from '../pki/cert.ts';
import { signed } from '../pki/chain.ts';
import { refTo } from '../runtime/refs.ts';
import { refOf } from '../runtime/store.ts';
import { listed, type Reader } from './reader.ts';

/** Which Certificate a leaf that a server sends belongs to. */

export interface Identity {
  text: string;
  /** Absent if it is none of ours. */
  current?: boolean;
  /** The ca.crt of that Certificate, in base64. */
  roots?: string;
}

const namesOf = ({ spec }: Certificate): string[] =>
  [spec?.dnsNames, spec?.ipAddresses, spec?.uris]
    .flatMap((list) => (Array.isArray(list) ? list : []))
    .map((name) => String(name).toLowerCase());

export async function identify(reader: Reader, namespace: string, leaf: Cert): Promise<Identity> {
  const everywhere: Certificate[] = await listed(reader, undefined, 'Certificate');
  const all: Certificate[] = everywhere.length > 0 ? everywhere : await listed(reader, namespace, 'Certificate');
  const isCurrent = ({ status }: Certificate): boolean => status?.fingerprint === leaf.fingerprint;
  const names = new Set(leaf.names.map(({ value }) => value));
  const exact = all.filter(isCurrent);
  const likely = exact.length > 0 ? exact : all.filter((one) => namesOf(one).some((name) => names.has(name)));
  const near = all.filter(({ metadata }) => metadata.namespace === namespace);
  let lookalike: Identity | undefined;
  for (const certificate of [...new Set([...likely, ...near])].slice(0, 100)) {
    const secret: Secret | undefined = await reader
      .get(kinds.Secret, refOf(secretKeyOf(certificate)))
      .catch(() => undefined);
    const { leaf: held, lastRecord: record } = readCurrent(secret);
    const [name, roots] = [withGroup(refTo(certificate)), secret?.data?.['ca.crt']];
    const revision = record?.revision ?? certificate.status?.revision ?? 1;
    if (held ? held.fingerprint === leaf.fingerprint : isCurrent(certificate))
      return { current: true, roots, text: `It is ${name}, revision ${revision}, which is the current one.` };
    const behind = `The current one is revision ${revision}. Make the server reload its files.`;
    if (isCompromised(record?.compromised, leaf))
      return { current: false, roots, text: `It is an earlier revision of ${name}, and is revoked. ${behind}` };
    const note = record?.earlier?.find(({ serial }) => serial === leaf.serialNumber);
    if (note)
      return {
        current: false,
        roots,
        text: `It is ${name}, ${note.revision ? `revision ${note.revision}` : 'an earlier revision'}. ${behind}`,
      };
    const anchored = readCurrent(secret).roots.some((root) => signed(root, leaf)) || held?.issuer.equals(leaf.issuer);
    if (anchored && likely.includes(certificate))
      lookalike ??= {
        current: false,
        roots,
        text: `By its names and issuer, it is an earlier revision of ${name}. ${behind}`,
      };
  }
  return (
    lookalike ?? {
      text: `It is the certificate of none of the ${counted(all.length, 'Certificate')} that can be read.`,
    }
  );
}
