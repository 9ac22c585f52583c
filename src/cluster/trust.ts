/** What lies below a CA, and which of it has yet to take up a new root. */
import type { Dependants } from '../core/certificate/input.ts';
import { secretKeyOf, type Certificate } from '../core/references.ts';
import { durationOf } from '../core/request/desired.ts';
import { certsIn, type Secret } from '../core/secret/current.ts';
import { includesCert, type Cert } from '../pki/cert.ts';
import type { Clock } from '../runtime/clock.ts';
import { keyOf } from '../runtime/store.ts';
import type { Objects } from './cluster.ts';

export interface Below {
  certificate: Certificate;
  /** Absent unless the Certificate holds it. */
  secret?: Secret;
  /** 1 for what the CA signs itself. */
  depth: number;
}

/** Where a walk starts: the Secret of a root, if the root is ours, and the issuers that sign with it. */
export interface Top {
  secretKey?: string;
  issuerKeys: string[];
}

/**
 * Names the copies of trust that hold one of `current` but not `next`. A controller that copies roots somewhere adds one
 * of these and calls `Trust.changed` with such a name when it has written there. Promote then waits for it.
 */
export type TrustHolder = (next: Cert, current: Cert[], scope: Top & { below: Below[] }) => string[];

export const certificateName = (key: string): string => `Certificate ${key}`;

const mostListened = 20;

export class Trust {
  readonly #holders: TrustHolder[] = [];
  readonly #waiters = new Map<string, Map<string, () => void>>();

  constructor(
    private readonly objects: Objects,
    clock: Clock,
  ) {
    this.addHolder(secretsBelow(clock));
  }

  addHolder(holder: TrustHolder): void {
    this.#holders.push(holder);
  }

  changed(name: string): void {
    const waiters = this.#waiters.get(name);
    this.#waiters.delete(name);
    for (const wake of waiters?.values() ?? []) wake();
  }

  /** If something turns out to lag, `wake` is called when it is worth asking again. */
  dependants(top: Top, wake: () => void): Dependants {
    let walked: Below[] | undefined;
    const below = (): Below[] => (walked ??= this.#walk(top.issuerKeys));
    return {
      depth: () =>
        below().reduce(
          (most, { depth, certificate }) => Math.max(most, depth + Number(certificate.spec?.isCA === true)),
          0,
        ),
      longest: () =>
        below().reduce(
          (most, { depth, certificate }) => (depth > 1 ? most : Math.max(most, durationOf(certificate.spec?.duration))),
          0,
        ),
      lacking: (next, current) => {
        const names = this.#holders.flatMap((holder) => holder(next, current, { ...top, below: below() }));
        // All of them must catch up, so of many it is enough to listen for those that are likely to be done last.
        for (const name of names.slice(-mostListened)) {
          const waiters = this.#waiters.get(name) ?? new Map<string, () => void>();
          this.#waiters.set(name, waiters.set(JSON.stringify(top), wake));
        }
        return names;
      },
      find: (fingerprint) => {
        for (const { secret } of below()) {
          const found = [...certsIn(secret, 'ca.crt'), ...certsIn(secret, 'tls.crt')].find(
            (cert) => cert.fingerprint === fingerprint,
          );
          if (found) return found;
        }
        return undefined;
      },
    };
  }

  #walk(issuerKeys: string[]): Below[] {
    const { objects } = this;
    const found: Below[] = [];
    const depths = new Map(issuerKeys.map((key) => [key, 1]));
    // A map visits the entries that are added while it is walked, and each key once.
    for (const [issuerKey, depth] of depths) {
      for (const key of objects.signedBy(issuerKey)) {
        const certificate = objects.certificates.get(key);
        if (!certificate) continue;
        const secret = objects.secrets.cached(secretKeyOf(certificate));
        const held = objects.holding(secret) === certificate;
        found.push({ certificate, secret: held ? secret : undefined, depth });
        // What an intermediate signed is still below it while its Secret is missing.
        for (const reader of held || !secret ? objects.signingWith(secretKeyOf(certificate)) : [])
          if (!depths.has(reader)) depths.set(reader, depth + 1);
      }
    }
    return found;
  }
}

const secretsBelow =
  (clock: Clock): TrustHolder =>
  (next, current, { below }) => {
    const conditions = new Map<string | undefined, boolean>();
    const lacks = (secret: Secret): boolean => {
      const roots = certsIn(secret, 'ca.crt');
      return !includesCert(roots, next) && current.some((root) => includesCert(roots, root));
    };
    return below.flatMap(({ certificate, secret }) => {
      if (!secret) return [];
      const file = secret.data?.['ca.crt'];
      if (!conditions.has(file)) conditions.set(file, lacks(secret));
      // Reading thousands of certificates would stall everything else, so one is read only if its status says "expired".
      const alive = (): boolean =>
        clock.now() < Date.parse(certificate.status?.notAfter ?? '') ||
        clock.now() < (certsIn(secret, 'tls.crt')[0]?.notAfter ?? 0);
      return conditions.get(file) && alive() ? [certificateName(keyOf(certificate.metadata))] : [];
    });
  };
