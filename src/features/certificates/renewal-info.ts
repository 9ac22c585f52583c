/** Asks a CA now and then when it would like each certificate renewed, and puts an answer that matters in the record. */
import { hour, iso, minute } from '../../api/time.ts';
import type { Write } from '../../core/certificate/decide.ts';
import type { Input } from '../../core/certificate/input.ts';
import { earlyRenewal } from '../../core/certificate/renewal-info.ts';
import { renewalDisabled } from '../../core/certificate/schedule.ts';
import { stableJson } from '../../core/secret/record.ts';
import { withRecord } from '../../core/secret/render.ts';
import type { Signer } from '../../issuers/issuer.ts';
import { doubling } from '../../runtime/clock.ts';
import { RefMap, type ObjectRef } from '../../runtime/refs.ts';

interface Sought {
  write?: Write;
  againAt?: number;
}

export class RenewalInfo {
  readonly #asked = new RefMap<{ fingerprint: string; againAt: number; failures: number }>();

  /** For a certificate that needs nothing. It never fails: without an answer, the clock still renews. */
  async seek(ref: ObjectRef, input: Input, signer: Signer | undefined): Promise<Sought> {
    const { desired, current, now } = input;
    const { leaf, record, secret } = current;
    if (!signer?.renewalInfo || !leaf || !record || !secret) return {};
    if (desired.paused || renewalDisabled(desired) || now >= leaf.notAfter) return {};
    const { fingerprint } = leaf;
    const last = this.#asked.get(ref);
    if (last?.fingerprint === fingerprint && now < last.againAt) return { againAt: last.againAt };
    const reply = await signer.renewalInfo(leaf).catch(() => undefined);
    const failures = reply ? 0 : (last?.failures ?? 0) + 1;
    const againAt = reply?.askAgainAt ?? now + doubling(failures, minute, 6 * hour);
    this.#asked.set(ref, { fingerprint, againAt, failures });
    const advice = reply?.window ? earlyRenewal(input, leaf, reply.window) : record.advice;
    if (stableJson({ advice }) === stableJson({ advice: record.advice })) return { againAt };
    const message = advice
      ? `The CA advises a renewal at ${iso(advice.at)}.`
      : 'The CA no longer advises an early renewal.';
    const diagnostic = { reason: 'RenewalAdvised', message } as const;
    return { againAt, write: { action: 'write', secret: withRecord(secret, { ...record, advice }), diagnostic } };
  }

  forget(ref: ObjectRef): void {
    this.#asked.delete(ref);
  }
}
