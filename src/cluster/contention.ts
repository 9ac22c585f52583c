import { warning, type Diagnostic, type Reason } from '../api/reasons.ts';
import { iso, minute } from '../api/time.ts';
import type { Secret } from '../core/secret/current.ts';
import { doubling } from '../runtime/clock.ts';

const freeRepairs = 6;

/** Writes that would have come whether or not anyone had touched the Secret. */
const timely: Reason[] = [
  'RenewalDue',
  'RenewalAdvised',
  'Revoked',
  'Expired',
  'RenewalRequested',
  'RotationRequested',
  'Compromised',
  'Promoted',
  'Retired',
];

const pauseAfter = (repairs: number): number =>
  repairs < freeRepairs ? 0 : doubling(repairs - freeRepairs + 1, 500, 5 * minute);

/** Notices when another program undoes every repair, and slows our side of the fight. */
export class Contention {
  readonly #touched = new Set<string>();
  readonly #streaks = new Map<string, { repairs: number; last: number }>();

  /** Someone else wrote or deleted the Secret. */
  touched(key: string): void {
    this.#touched.add(key);
  }

  wrote(key: string, { reason }: { reason: Reason }, now: number): void {
    if (!this.#touched.delete(key) || timely.includes(reason)) return;
    const { repairs, last } = this.#streaks.get(key) ?? { repairs: 0, last: now };
    const quiet = now - last > minute + pauseAfter(repairs);
    this.#streaks.set(key, { repairs: quiet ? 1 : repairs + 1, last: now });
  }

  blocker(key: string, secret: Secret | undefined, now: number, field = 'spec.secretName'): Diagnostic | undefined {
    const { repairs = 0, last = 0 } = this.#streaks.get(key) ?? {};
    const until = last + pauseAfter(repairs);
    if (!this.#touched.has(key) || now >= until || now < last) return undefined;
    const who = secret?.otherWriter ? `The field manager "${secret.otherWriter}"` : 'Something else';
    const message = `${who} keeps ${secret ? 'rewriting' : 'deleting'} Secret ${key}. Stop it, or choose another ${field}. The next repair is at ${iso(until)}.`;
    return warning('SecretContested', message, until);
  }

  forget(key: string): void {
    this.#touched.delete(key);
    this.#streaks.delete(key);
  }
}
