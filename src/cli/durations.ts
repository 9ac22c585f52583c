import { InvalidArgumentError } from 'commander';
import { parseDuration } from '../api/time.ts';

/** A timer holds no more than 2^31 ms. */
export function parseTimeLimit(text: string): number {
  const length = parseDuration(text);
  if (!length || length >= 2 ** 31)
    throw new InvalidArgumentError('Write a duration of up to 24 days, as in "30s" or "5m".');
  return length;
}

/** The same, or zero. */
export const parseWait = (text: string): number =>
  text === '0' || parseDuration(text) === 0 ? 0 : parseTimeLimit(text);
