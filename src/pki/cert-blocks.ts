/** Accounts for every part of a file of certificates: each holds some, is known to be something else, or is a fault. */
import { constructed, elementAt, inside, only, readOid, tags } from './der.ts';
import { extendedUsages } from './extensions.ts';
import { hidesBlock, readPem, type Block } from './pem.ts';
import { readPkcs7 } from './pkcs7.ts';

export interface CertBlock {
  ders?: Buffer[];
  isPkcs7?: boolean;
  /** What it holds that is no certificate, such as "a CRL". */
  others?: string[];
  /** The rest of a sentence that starts with the file's name, and the cure. */
  fault?: string;
  /** Its place, for such a sentence. */
  where: string;
}

const certLabel = /^((X\.?509 |TRUSTED )?CERTIFICATE( CHAIN)?|PKCS ?#?7( SIGNED DATA)?|CMS)$/;
const otherKinds: [RegExp, string][] = [
  [/^[A-Z0-9 ]{0,20}(PRIVATE|PUBLIC) KEY$/, 'a key'],
  [/^[A-Z0-9 .]{0,20}PARAMETERS$/, 'parameters'],
  [/^(NEW )?CERTIFICATE REQUEST$/, 'a signing request'],
  [/^X509 CRL$/, 'a CRL'],
];

/** Only a whole label is shown: after a broken line, it could be any part of the file. */
const shown = (label: string): string => (/^[\w #.]{1,30}$/.test(label) ? ` "${label}"` : '');

/** OpenSSL's settings say what a root is trusted and rejected for. Plain PEM cannot, and would trust it for all. */
function isRestricted(settings: Buffer): boolean {
  const parts = inside(only(settings));
  const uses = (tag: number): string[] =>
    parts.filter((part) => part.tag === tag).flatMap((part) => inside(part, tag).map(readOid));
  const trusted = uses(tags.sequence);
  const forServers = trusted.includes(extendedUsages['server auth']) || trusted.includes(extendedUsages.any);
  return uses(constructed(0)).length > 0 || (trusted.length > 0 && !forServers);
}

function contentsOf(label: string, der: Buffer, where: string): Omit<CertBlock, 'where'> {
  const first = elementAt(der);
  // AD CS labels its chains as a certificate.
  if (elementAt(first.body).tag === tags.oid) {
    const { certs, crls } = readPkcs7(der);
    if (certs.length + crls.length === 0) return { fault: `has PKCS#7 with no certificate${where}. Remove it.` };
    return { ders: certs, isPkcs7: true, others: crls.map(() => 'a CRL') };
  }
  const rest = der.subarray(first.end);
  if (!rest.some(Boolean) || inside(first).length !== 3) return { ders: [first.whole] };
  const plain = 'keep only what "openssl x509 -in FILE" prints of that block';
  if (label !== 'TRUSTED CERTIFICATE')
    return { fault: `has more bytes after the certificate${where}. Give each certificate a block, or ${plain}.` };
  if (!isRestricted(rest)) return { ders: [first.whole] };
  return {
    fault: `has a TRUSTED CERTIFICATE${where} that is rejected for some use, or not trusted for servers. Remove it, or to trust it for everything, ${plain}.`,
  };
}

export function readCertBlock({ label, der }: Block, where = ''): CertBlock {
  const [, other] = otherKinds.find(([labels]) => labels.test(label)) ?? [];
  if (other) return { where, others: [other] };
  if (!certLabel.test(label) && der)
    return { where, fault: `has PEM of the unknown type${shown(label)}${where}. Remove it, or correct its label.` };
  try {
    if (der) return { where, ...contentsOf(label, der, where) };
  } catch {
    // It is damaged, like one that is not base64.
  }
  return {
    where,
    fault: `has a certificate that does not read${where}. Copy it again, as PEM in UTF-8, or remove it.`,
  };
}

/** How DER looks once it has been read as text: a SEQUENCE with a long length, and then what is in it. */
// eslint-disable-next-line no-control-regex
const binary = /0\uFFFD[\0-\x1f]/;

/** Certificates in another form than PEM. */
export function otherForm(text: string): string | undefined {
  if (hidesBlock(text)) return undefined;
  if (binary.test(text))
    return 'has binary data. Convert it to PEM, with "openssl x509 -inform DER", "openssl pkcs7 -inform DER -print_certs" or "openssl pkcs12 -nokeys".';
  if (/^\s*LS0tLS1CRUdJT/.test(text)) return 'is PEM in base64 once too often. Decode it once, with "base64 -d".';
  if (/^\s*MI[A-Za-z0-9+/]{40}/.test(text))
    return 'has base64 without its BEGIN and END lines. Convert it with "base64 -di | openssl x509 -inform DER".';
  return undefined;
}

export function certBlocks(text: string): CertBlock[] {
  const blocks = readPem(text);
  const read = blocks.map((block, index) => readCertBlock(block, blocks.length > 1 ? ` (block ${index + 1})` : ''));
  const fault = otherForm(text);
  return fault ? [...read, { fault, where: '' }] : read;
}

/** For a file that its reader cannot change, such as a server's reply. */
export const withoutCure = (fault: string): string => fault.replace(/\. [A-Z].*/, '.');
