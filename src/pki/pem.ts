export interface Block {
  label: string;
  /** Absent if the block is cut short, has headers or is not base64. */
  der?: Buffer;
}

export const toPem = (label: string, der: Buffer): string =>
  `-----BEGIN ${label}-----\n${der.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END ${label}-----\n`;

/** Whether it has the dashes of a block in another encoding than the rest. */
export const hidesBlock = (text: string): boolean => /(-\0){4}|\u2D2D{2}/.test(text);

/** The first or last line of a certificate, even if a word processor has been at its dashes. */
const strayLine = /(?:BEGIN|END)\s(?:[A-Z0-9]{1,7} )?(?:CERTIFICATE|PKCS7) ?[-\u2010-\u2015]/;

/** Finds the blocks whatever surrounds them: comments, CRLF, indentation, no last newline. */
export function readPem(text: string): Block[] {
  // What is left of a block counts as a damaged one, so that no root is skipped in silence.
  const remains = (outside: string): Block[] => (strayLine.test(outside) ? [{ label: 'CERTIFICATE' }] : []);
  const [before = '', ...starts] = text.split('-----BEGIN ');
  const blocks = starts.flatMap((start): Block[] => {
    const [label = '', body = '', end, ...after] = start.split('-----');
    const base64 = body.replace(/\s+/g, '');
    const whole = end === `END ${label}` && /^[A-Za-z0-9+/]+={0,2}$/.test(base64);
    return [{ label, der: whole ? Buffer.from(base64, 'base64') : undefined }, ...remains(after.join('-----'))];
  });
  return [...remains(before), ...blocks, ...(hidesBlock(text) ? [{ label: 'CERTIFICATE' }] : [])];
}

/** Whether every TLS library finds this block in the text. We read much that they skip or refuse. */
export function holdsPlainly(text: string, label: string, der: Buffer): boolean {
  const lines = text.replaceAll('\r\n', '\n');
  const blocks = lines.matchAll(/^-----BEGIN (.+)-----\n([A-Za-z0-9+/=\n]+\n)-----END \1-----$/gm);
  return [...blocks].some(([, found, body = '']) => found === label && der.equals(Buffer.from(body, 'base64')));
}
