/** Reads what a CA hands out, by its content. Windows calls a PKCS#7 bundle a CERTIFICATE, and any file may be named .cer. */
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { createReadStream } from 'node:fs';
import { mostImportBytes } from '../api/offline.ts';
import { otherForm } from '../pki/cert-blocks.ts';
import { certFromBase64, type Cert } from '../pki/cert.ts';
import { crlFromBase64, type Crl } from '../pki/crl.ts';
import { readRequest } from '../pki/csr.ts';
import { elementAt } from '../pki/der.ts';
import { holdsKey } from '../pki/holds-key.ts';
import { hidesBlock, readPem } from '../pki/pem.ts';
import { readPkcs7 } from '../pki/pkcs7.ts';
import { messageOf } from '../runtime/log.ts';

/** Text around the blocks, and UTF-16, take room that the import does not. */
const mostFileBytes = 8 * mostImportBytes;

const padding = Buffer.from('\0\r\n ');
const damaged = 'is cut short or damaged. Copy it from the CA again.';

async function bytesOf(file: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (file === '-' ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      if ((size += chunk.length) > mostFileBytes) break;
    }
  } catch (error) {
    throw new Error(`Cannot read ${file}: ${messageOf(error)}. Name each file that the CA gave you.`, { cause: error });
  }
  if (size > mostFileBytes)
    throw new Error(`${file} is larger than 1 MiB. Give only the answer, its chain and its CRLs.`);
  return Buffer.concat(chunks);
}

/** Nothing, if the bytes are none of the three. */
function itemsIn(der: Buffer): (Cert | Crl)[] | undefined {
  const read = (bytes: Buffer): Cert | Crl | undefined =>
    certFromBase64(bytes.toString('base64')) ?? crlFromBase64(bytes.toString('base64'));
  const single = read(der);
  if (single) return [single];
  try {
    const items = Object.values(readPkcs7(der)).flat().map(read);
    return items.length > 0 && items.every((item) => item !== undefined) ? items : undefined;
  } catch {
    return undefined;
  }
}

/** DER files may have been joined, or have gained a line end or padding on their way. */
function itemsInBinary(bytes: Buffer): (Cert | Crl)[] | undefined {
  const whole = itemsIn(bytes);
  if (whole) return whole;
  const items: (Cert | Crl)[] = [];
  try {
    for (let rest = bytes; rest.length > 0;) {
      const first = elementAt(rest);
      const found = itemsIn(first.whole);
      if (!found) return undefined;
      items.push(...found);
      const next = rest.subarray(first.end).findIndex((byte) => !padding.includes(byte));
      rest = rest.subarray(next < 0 ? rest.length : first.end + next);
    }
  } catch {
    return undefined;
  }
  return items.length > 0 ? items : undefined;
}

/** The rest of a sentence about a file with no PEM block, if its form tells what went wrong. */
function mishapOf(bytes: Buffer, text: string): string | undefined {
  if (text.trim() === '') return 'is empty. Copy it from the CA again.';
  const isCut = bytes[0] === 0x30 && bytes[1] === 0x82 && bytes.length > 3 && bytes.readUInt16BE(2) + 4 > bytes.length;
  if (isCut) return damaged;
  if (/^\s*LS0tLS1CRUdJT/.test(text)) return otherForm(text);
  if (/Signature ?Algorithm:/.test(text))
    return 'only describes a certificate or a CRL. Give the file that it was printed from.';
  return undefined;
}

async function readFile(file: string): Promise<(Cert | Crl)[]> {
  const bytes = await bytesOf(file);
  if (holdsKey(bytes))
    throw new Error(`${file} holds a private key, which must stay at the CA. Give only certificates and CRLs.`);
  const binary = itemsInBinary(bytes);
  if (binary) return binary;
  const text = legacyHookDecode(bytes);
  if (hidesBlock(text))
    throw new Error(`${file} has UTF-16 without a byte-order mark, or joined to other text. Save it as UTF-8.`);
  const blocks = readPem(text);
  const mishap = blocks.length === 0 && mishapOf(bytes, text);
  if (mishap) throw new Error(`${file} ${mishap}`);
  const parts = blocks.length > 0 ? blocks : [{ label: '', der: Buffer.from(text, 'base64') }];
  return parts.flatMap(({ label, der }, index) => {
    const items = der && itemsIn(der);
    if (items) return items;
    const it = blocks.length > 1 ? `Block ${index + 1} of ${file}` : file;
    if (label.endsWith('REQUEST') || typeof readRequest(bytes) !== 'string')
      throw new Error(`${it} is a signing request. Give the certificate that the CA made from it.`);
    if (!der) throw new Error(`${it} ${damaged}`);
    throw new Error(
      `${it} is not a certificate, a CRL with a next update, or a PKCS#7 bundle of those. Give them as PEM or DER.`,
    );
  });
}

export async function readBrought(files: string[]): Promise<{ certs: Cert[]; crls: Crl[] }> {
  const all = (await Promise.all(files.map(readFile))).flat();
  const items = [...new Map(all.map((item) => [item.der.toString('latin1'), item])).values()];
  return { certs: items.filter((item) => 'subject' in item), crls: items.filter((item) => 'nextUpdate' in item) };
}
