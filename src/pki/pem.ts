export interface Block {
  label: string;
  /** Absent if the block is cut short, has headers or is not base64. */
  der?: Buffer;
}

export const toPem = (label: string, der: Buffer): string =>
  `-----BEGIN ${label}-----\n${der.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END ${label}-----\n`;

/** Whether it has the dashes of a block in another encoding than the rest. */
export const hidesBlock = (text: string): boolean => /(-\0){4}|\u2D2D{2}/.test(text);

/** Finds the blocks whatever surrounds them: comments, CRLF, indentation, no last newline. */
export function readPem(text: string): Block[] {
  const [, ...starts] = text.split('-----BEGIN ');
  const blocks = starts.map((start) => {
    const [label = '', body = '', end] = start.split('-----', 3);
    const base64 = body.replace(/\s+/g, '');
    const whole = end === `END ${label}` && /^[A-Za-z0-9+/]+={0,2}$/.test(base64);
    return { label, der: whole ? Buffer.from(base64, 'base64') : undefined };
  });
  // It counts as damaged, so that no root is skipped in silence.
  return hidesBlock(text) ? [...blocks, { label: 'CERTIFICATE' }] : blocks;
}
