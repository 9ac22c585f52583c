/** What lies below a CA, and which of it has yet to take up a new root. */
import { podDuration } from '../api/pod-certificates.ts';
import { fingerprintIn, isAbout, memoryOf, rootTexts } from '../core/ca/memory.ts';
import type { Copy, Dependants } from '../core/certificate/input.ts';
import { issuerRefOf, podSettingsOf, secretKeyOf, specOf, type Certificate } from '../core/references.ts';
import { durationOf, readDesired } from '../core/request/desired.ts';
import { isHeldBy } from '../core/secret/claim.ts';
import { certsIn, readCurrent, type Secret } from '../core/secret/current.ts';
import { includesCert, type Cert } from '../pki/cert.ts';
import type { Collection } from '../runtime/collection.ts';
import { objectRef, RefMap, refTo, type ApiObject, type ObjectRef } from '../runtime/refs.ts';
import { keyOf, refOf } from '../runtime/store.ts';
import type { Cluster } from './cluster.ts';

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
  /** Secrets in its namespace that may have been written for it, and bear no mark of that. */
  beside?: Secret[];
  issuers: ObjectRef[];
}

/** Names what holds one of `current` but not yet `next`. Whatever copies roots has one, and Promote waits for it. */
export type RotationGate = (next: Cert, current: Cert[], scope: Top & { below: Below[] }) => ObjectRef[];

export const lacksRoot = (roots: Cert[], next: Cert, current: Cert[]): boolean =>
  !includesCert(roots, next) && current.some((root) => includesCert(roots, root));

const unmarked = (secret: Secret): Copy => ({
  chain: certsIn(secret, 'tls.crt'),
  roots: certsIn(secret, 'ca.crt'),
  unmarked: true,
});

const mostListened = 20;

export class Trust {
  readonly #gates: RotationGate[] = [];
  /** By laggard, and then by who waits for it. */
  readonly #waiters = new RefMap<RefMap<() => void>>();

  /** The issuers that sign with a root's key from a Secret that no Certificate keeps, or did, by its fingerprint. */
  readonly #unkept: (fingerprint: string) => ApiObject[];

  constructor(private readonly cluster: Cluster) {
    this.gateOnList(cluster.certificates);
    this.#unkept = cluster.issuers.index((issuer) => {
      const memory = memoryOf(issuer);
      return memory?.unkept ? rootTexts(memory).map(fingerprintIn) : [];
    });
  }

  addGate(gate: RotationGate): void {
    this.#gates.push(gate);
  }

  /** Objects that cannot be listed may lack a root too. */
  gateOnList({ caches }: Collection): void {
    for (const cache of caches) {
      const all = objectRef(cache.kind, { name: '(all, which cannot be listed)' });
      this.addGate(() => (cache.unlisted ? [all] : []));
      cache.listed.onUpdate(() => this.changed(all));
    }
  }

  /** `wake` is called when it is worth asking again. */
  waitFor(laggards: ObjectRef[] = [], waiter: ObjectRef, wake: () => void): void {
    // All of them must catch up, so of many it is enough to listen for those that are likely to be done last.
    for (const ref of laggards.slice(-mostListened))
      (this.#waiters.get(ref) ?? this.#waiters.set(ref, new RefMap())).set(waiter, wake);
  }

  changed(laggard: ObjectRef): void {
    const waiters = this.#waiters.get(laggard);
    if (waiters) this.#waiters.delete(laggard);
    for (const [, wake] of waiters ?? []) wake();
  }

  dependants(top: Top): Dependants {
    let walked: Below[] | undefined;
    const below = (): Below[] => (walked ??= this.#walk(top.issuers));
    const most = (measure: (one: Below) => number): number =>
      below().reduce((max, one) => Math.max(max, measure(one)), 0);
    return {
      depth: () => most(({ depth, certificate }) => depth + Number(certificate.spec?.isCA === true)),
      longest: () =>
        Math.max(
          most(({ depth, certificate }) => (depth > 1 ? 0 : durationOf(certificate.spec?.duration))),
          ...top.issuers.flatMap((ref) => podSettingsOf(this.cluster.issuers.get(ref)) ?? []).map(podDuration),
        ),
      laggards: (next, current) => this.#gates.flatMap((gate) => gate(next, current, { ...top, below: below() })),
      find: (fingerprint) => {
        for (const { secret } of below())
          for (const cert of [...certsIn(secret, 'ca.crt'), ...certsIn(secret, 'tls.crt')])
            if (cert.fingerprint === fingerprint) return cert;
        return undefined;
      },
      copies: () => [
        ...below().flatMap((one) => this.#copyOf(one, top)),
        ...this.#published(top),
        ...(top.beside ?? []).map(unmarked),
      ],
      witnesses: () =>
        top.issuers.flatMap((ref) => {
          const memory = memoryOf(this.cluster.issuers.get(ref));
          return memory && isAbout(memory, top.secretKey) ? [memory] : [];
        }),
      mirrors: ({ fingerprint }) =>
        this.#unkept(fingerprint).flatMap((issuer) =>
          this.cluster.caSecretOf(issuer) === top.secretKey ? [] : (memoryOf(issuer) ?? []),
        ),
    };
  }

  /** An issuer that has just been pointed at the Secret has given out another CA's roots so far. */
  #hasFollowed(issuer: ApiObject | undefined, { secretKey }: Top): boolean {
    const memory = memoryOf(issuer);
    return !memory || isAbout(memory, secretKey);
  }

  #copyOf({ certificate, secret, depth }: Below, top: Top): Copy[] {
    if (!secret) return [];
    const { leaf, chain, roots, record, altered } = readCurrent(secret);
    const isNear = depth === 1 && secret.metadata.namespace === refOf(top.secretKey ?? '').namespace;
    const desired =
      isNear &&
      this.#hasFollowed(this.cluster.issuers.get(issuerRefOf(certificate)), top) &&
      readDesired(certificate).value;
    // One that is paused, or on its way from another issuer, may hold roots that this CA never had or has given up.
    const neighbour =
      !!desired && !desired.paused && !altered && record?.issuer === desired.issuer && !record.inherited;
    return [{ chain: leaf ? [leaf, ...chain] : chain, roots, neighbour }];
  }

  /** The trust Secrets of its issuers, which lie beside it. */
  #published(top: Top): Copy[] {
    const { issuers, secrets } = this.cluster;
    return top.issuers.flatMap((ref) => {
      const issuer = issuers.get(ref);
      const name = specOf(issuer)?.trustSecretName ?? '';
      const secret = secrets.cached(keyOf({ ...refOf(top.secretKey ?? ''), name }));
      const neighbour = issuer && isHeldBy(secret, issuer) && this.#hasFollowed(issuer, top);
      return neighbour ? [{ chain: [], roots: certsIn(secret, 'ca.crt'), neighbour }] : [];
    });
  }

  #walk(issuers: ObjectRef[]): Below[] {
    const { cluster } = this;
    const found: Below[] = [];
    const depths = new RefMap<number>();
    for (const issuer of issuers) depths.set(issuer, 1);
    // A map visits the entries that are added while it is walked, and each key once.
    for (const [issuer, depth] of depths) {
      for (const certificate of cluster.signedBy(issuer)) {
        const secret = cluster.secrets.cached(secretKeyOf(certificate));
        const held = isHeldBy(secret, certificate);
        found.push({ certificate, secret: held ? secret : undefined, depth });
        // What an intermediate signed is still below it while its Secret is missing.
        for (const reader of held || !secret ? cluster.signingWith(secretKeyOf(certificate)).map(refTo) : [])
          if (!depths.get(reader)) depths.set(reader, depth + 1);
      }
    }
    return found;
  }
}
