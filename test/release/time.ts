export const second = 1000;
export const minute = 60 * second;
export const day = 24 * 60 * minute;

// All that is recorded has long expired, so a test that looks at the real clock fails today and not in ten years.
export const firstDay = Date.parse('2020-01-06T09:00:00Z');

const units = { s: second, m: minute, h: 60 * minute, d: day };

/** Of milliseconds, or of a text such as "2h55m". */
export function lengthOf(time) {
  if (typeof time === 'number') return time;
  return [...time.matchAll(/(\d+)([smhd])/g)].reduce((sum, [, count, unit]) => sum + count * units[unit], 0);
}
