import { Cron } from 'croner';
import type { CertificateSpec } from '../../api/certificate.ts';
import type { Problem } from '../../api/problems.ts';
import { hour, parseDuration, second } from '../../api/time.ts';

type Window = NonNullable<NonNullable<CertificateSpec['renewal']>['windows']>[number];

/** The first opening after `time`. Throws if the window does not read. */
const opening = ({ cron, timezone = 'UTC' }: Pick<Window, 'cron' | 'timezone'>, time: number): number =>
  new Cron(cron, { timezone }).nextRun(new Date(time))?.getTime() ?? Infinity;

function opensAtAll(window: Pick<Window, 'cron' | 'timezone'>): boolean {
  try {
    return /^\s*(@\w+|\S+(\s+\S+){4})\s*$/.test(window.cron) && opening(window, 0) < Infinity;
  } catch {
    return false;
  }
}

export const windowProblems = (windows: Window[]): Problem[] =>
  windows.flatMap(({ cron, timezone }, index) => {
    const at = ['spec', 'renewal', 'windows', index];
    if (!opensAtAll({ cron })) {
      return [
        {
          path: [...at, 'cron'],
          value: cron,
          message: 'is not a schedule. Write five fields, as in "0 2 * * 6" for Saturdays at 02:00.',
        },
      ];
    }
    if (opensAtAll({ cron, timezone })) return [];
    return [
      {
        path: [...at, 'timezone'],
        value: timezone,
        message: 'is not a time zone. Use an IANA name, such as "Europe/Oslo".',
      },
    ];
  });

/** The last opening in (`from`, `to`]. A schedule only runs forward, so this halves the span until one is left. */
function lastOpening(window: Window, from: number, to: number): number {
  if (opening(window, from) > to) return -Infinity;
  let [low, high] = [from, to];
  while (high - low > second) {
    const middle = Math.floor((low + high) / 2);
    if (opening(window, middle) <= to) low = middle;
    else high = middle;
  }
  return opening(window, low);
}

/**
 * The first moment from `due` on that is in a window. If that is too close to expiry, the last opening before `due`;
 * if there is none, `due` itself, because expiry outranks a window.
 */
export function fitWindows(windows: Window[], due: number, life: { earliest: number; notAfter: number }): number {
  if (windows.length === 0) return due;
  const from = (window: Window): number =>
    Math.max(due, opening(window, due - (parseDuration(window.windowDuration) ?? 0)));
  const next = Math.min(...windows.map(from));
  if (next <= life.notAfter - Math.min(hour, (life.notAfter - due) / 4)) return next;
  const previous = Math.max(...windows.map((window) => lastOpening(window, life.earliest, due)));
  return previous > life.earliest ? previous : due;
}
