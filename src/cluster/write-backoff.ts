import { warning, type Diagnostic } from '../api/reasons.ts';
import { minute, second } from '../api/time.ts';
import { doubling } from '../runtime/clock.ts';

/** Spaces out the attempts at a write that fails, however often its writer is woken. Other contents are tried at once. */
export class WriteBackoff {
  readonly #failed = new Map<string, { contents: string; count: number; at: number; why: Diagnostic }>();

  blocker(key: string, contents: string, now: number): Diagnostic | undefined {
    const last = this.#failed.get(key);
    return last?.contents === contents && last.at <= now && now < (last.why.until ?? 0) ? last.why : undefined;
  }

  failed(key: string, contents: string, message: string, now: number): Diagnostic {
    const count = (this.#failed.get(key)?.count ?? 0) + 1;
    const why = warning('WriteFailed', message, now + doubling(count, 2 * second, 2 * minute));
    this.#failed.set(key, { contents, count, at: now, why });
    return why;
  }

  forget(key: string): void {
    this.#failed.delete(key);
  }
}
