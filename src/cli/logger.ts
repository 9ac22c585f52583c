import type { Log } from '../runtime/log.ts';
import { plain } from './terminal.ts';

export type LogFormat = 'text' | 'json';

/** One line for each message, on standard error. */
export function createLog(format: LogFormat = process.stderr.isTTY ? 'text' : 'json'): Log {
  const at = (level: string) => (msg: string) => {
    const now = new Date();
    const text = `${now.toTimeString().slice(0, 8)} ${level === 'info' ? '' : `${level}: `}${plain(msg)}`;
    process.stderr.write(`${format === 'text' ? text : JSON.stringify({ level, time: now, msg })}\n`);
  };
  return { info: at('info'), warn: at('warn'), error: at('error') };
}
