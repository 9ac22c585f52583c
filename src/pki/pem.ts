export interface Block {
  label: string;
  /** Absent if the block is cut short, has headers or is not base64. */
  der?: Buffer;
}

export const toPem = (label: string, der: Buffer): string =>
  `-----BEGIN ${label}-----\n${der.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END ${label}-----\n`;

/** Finds the blocks whatever surrounds them: a byte-order mark, comments, CRLF, indentation, no last newline. */
export function readPem(text: string): Block[] {
  // Taking the zero bytes out turns UTF-16, as PowerShell writes it, into the ASCII that it holds.
  const [, ...starts] = text.replaceAll('\0', '').split('-----BEGIN ');
  return starts.map((start) => {
    const [label = '', body = '', end] = start.split('-----', 3);
    const base64 = body.replace(/\s+/g, '');
    const whole = end === `END ${label}` && /^[A-Za-z0-9+/]+={0,2}$/.test(base64);
    return { label, der: whole ? Buffer.from(base64, 'base64') : undefined };
  });
}
