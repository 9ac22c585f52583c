import type { Log } from '../runtime/log.ts';
import { plain } from './terminal.ts';

export type LogFormat = 'text' | 'json';

/** A write for each line would be a twentieth of the cost of a certificate. Warnings, errors and the issuance log do not wait. */
const gatherFor = 50;

/** One line for each message, on standard error. */
export function createLog(format: LogFormat = process.stderr.isTTY ? 'text' : 'json'): Log & { flush(): void } {
  let waiting = '';
  const flush = (): void => {
    if (waiting) process.stderr.write(waiting);
    waiting = '';
  };
  process.on('exit', flush);
  const at = (level: string) => (msg: string, fields?: object) => {
    const time = new Date();
    if (!waiting) setTimeout(flush, gatherFor).unref();
    waiting +=
      format === 'text'
        ? `${time.toTimeString().slice(0, 8)} ${level === 'info' ? '' : `${level}: `}${plain(msg)}\n`
        : `${JSON.stringify({ level, time, msg, ...fields })}\n`;
    if (level !== 'info' || fields) flush();
  };
  return { info: at('info'), warn: at('warn'), error: at('error'), audit: at('info'), flush };
}
