/** Durations and times as people write and read them. Inside, both are milliseconds. */

export const second = 1000;
export const minute = 60 * second;
export const hour = 60 * minute;
export const day = 24 * hour;

const units: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: second,
  m: minute,
  h: hour,
  d: day,
};
const term = '([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h|d)';

/** In the part of the syntax that JavaScript and CEL share. */
export const durationPattern = `^[+]?(0|(${term})+)$`;
const [whole, eachTerm] = [new RegExp(durationPattern), new RegExp(term, 'g')];

/** Go's spellings, and `d` for 24 hours. */
export function parseDuration(text: unknown): number | undefined {
  if (typeof text !== 'string' || text.length > 64 || !whole.test(text)) return undefined;
  const terms = [...text.matchAll(eachTerm)].map(([, count, unit = '']) => Number(count) * (units[unit] ?? 0));
  return Math.round(terms.reduce((sum, length) => sum + length, 0));
}

/** As Go writes it, since cert-manager reads no `d`. */
export function goDuration(length: number): string {
  const [hours, minutes] = [Math.floor(length / hour), Math.floor((length % hour) / minute)];
  return `${hours > 0 ? `${hours}h` : ''}${hours + minutes > 0 ? `${minutes}m` : ''}${(length % minute) / second}s`;
}

export const floorToSecond = (time: number): number => Math.floor(time / second) * second;
export const ceilToSecond = (time: number): number => Math.ceil(time / second) * second;

/** To the second, as Kubernetes writes times. */
export const iso = (time: number): string => `${new Date(time).toISOString().slice(0, -5)}Z`;

/** The largest unit that still counts two or more. */
export function roughly(length: number): string {
  const unit = ['d', 'h', 'm'].find((name) => length >= 2 * (units[name] ?? 0)) ?? 's';
  return `${Math.round(length / (units[unit] ?? second))}${unit}`;
}

export function relative(time: string | number | undefined, now: number): string {
  const ahead = new Date(time ?? NaN).getTime() - now;
  if (Number.isNaN(ahead)) return '-';
  return ahead >= 0 ? `in ${roughly(ahead)}` : `${roughly(-ahead)} ago`;
}
