import { createInterface } from 'node:readline';

/** Names and messages come from users, and must not be able to steer a terminal or turn its text around. */
export const plain = (text: string): string => text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, ' ');

export function print(lines: string[]): void {
  process.stdout.write(lines.map((line) => `${plain(line)}\n`).join(''));
}

export const tell = (line: string): void => void process.stderr.write(`${plain(line)}\n`);

/** Output that is piped is neither cut nor wrapped. */
export const width = (): number => (process.stdout.isTTY ? Math.max(process.stdout.columns || 80, 60) : Infinity);

const colours = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 };
export type Colour = keyof typeof colours;

/** It makes the text plain first, so what it returns is safe to write as it is. */
export function paint(text: string, colour?: Colour): string {
  const allowed = process.stdout.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  return colour && allowed && text ? `\x1b[${colours[colour]}m${plain(text)}\x1b[0m` : plain(text);
}

/** The first line starts with `lead`, and the others are indented as far. */
export function wrap(text: string, lead = '', most = width()): string[] {
  const lines: string[] = [];
  for (const word of plain(text).split(' ')) {
    const last = lines.at(-1);
    if (last !== undefined && lead.length + last.length + 1 + word.length <= most)
      lines[lines.length - 1] += ` ${word}`;
    else lines.push(word);
  }
  return lines.map((line, index) => (index === 0 ? lead : ' '.repeat(lead.length)) + line);
}

/** One line on a terminal's standard error, which the next replaces. With no text, it is wiped. */
export function progress(text = ''): void {
  if (process.stderr.isTTY && process.env.TERM !== 'dumb') process.stderr.write(`\r${text}\x1b[K`);
}

/** Whether someone sees a question, and can answer it. */
export const isInteractive = (): boolean => process.stdin.isTTY && process.stdout.isTTY;

/** Only a yes is one. The end of the input is a no. */
export async function confirm(question: string): Promise<boolean> {
  process.stdout.write(`${plain(question)} [y/N] `);
  const lines = createInterface({ input: process.stdin, terminal: false });
  const answer = await new Promise<string>((resolve) => lines.once('line', resolve).once('close', () => resolve('')));
  lines.close();
  return /^y(es)?$/i.test(answer.trim());
}
