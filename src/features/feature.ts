/** What a feature is, and what it is given. Adding one takes a folder here, its schema, and a row in `features.ts`. */
import type { PodCertificates } from '../api/pod-certificates.ts';
import { warning } from '../api/reasons.ts';
import { needsReconcile } from '../cluster/status.ts';
import type { RotationGate } from '../cluster/trust.ts';
import type { Certificate } from '../core/references.ts';
import type { Desired } from '../core/request/desired.ts';
import type { ConditionState } from '../core/status/conditions.ts';
import type { Issuance } from '../issuance/issuance.ts';
import type { IssuingContext, OpenIssuer, OpenIssuers } from '../issuance/open-issuers.ts';
import type { PrivateKey } from '../pki/private-key.ts';
import type { KeyType } from '../pki/public-key.ts';

import type { Collection } from '../runtime/collection.ts';
import type { Queue } from '../runtime/queue.ts';
import type { Controller, Priority } from '../runtime/reconcile.ts';
import { refTo, type Identified, type ObjectRef } from '../runtime/refs.ts';
import { Signal, type Source } from '../runtime/signal.ts';
import type { Store } from '../runtime/store.ts';

/** Between the probes, which find out what is served, and whoever writes a Certificate's status. It tells of a change. */
export class Served extends Signal<ObjectRef> {
  of: (certificate: Certificate) => ConditionState | undefined = () => undefined;
  /** If there are probes, runs `before`, and then has each take a look. */
  lookNow: (before: () => Promise<unknown>) => Promise<void> = () => Promise.resolve();
}

export type SignerConditions = Partial<Record<'SignsPods' | 'Exclusive', ConditionState>>;

/** The same between the signer of Pods, if it runs, and whoever writes an issuer's status. */
export class PodSigners extends Signal<ObjectRef> {
  of: (opened: OpenIssuer, settings: PodCertificates) => Promise<SignerConditions> = () => {
    const cure = "On a cluster, start the operator with --pod-certificates, or set the chart's podCertificates=true.";
    const fault = warning('PodsNotServed', `spec.podCertificates is set, but no Pod gets a certificate. ${cure}`);
    return Promise.resolve({ SignsPods: { ...fault, holds: false } });
  };
}

export interface Context extends IssuingContext {
  served: Served;
  podSigners: PodSigners;
  store: Store;

  queue: Queue;
  issuers: OpenIssuers;
  issuance: Issuance;
  makeKey: (type: KeyType, desired: Desired, priority: Priority) => Promise<PrivateKey>;
}

export interface Feature extends Controller {
  /** Which change queues which object. The clock needs none: every run names its own next one. */
  watches: Watch[];
  /** For one that copies roots. Promote asks again after each run for an object that this named. */
  laggards?: RotationGate;
  /** Runs when the caches have synced, before any controller does. */
  synced?(): Promise<unknown>;
}

export type Watch = (enqueue: (ref: ObjectRef, priority: Priority) => void) => void;

export function watch<Event>(
  source: Source<Event>,
  priority: Priority,
  affected: (event: Event) => Iterable<ObjectRef | Identified> | false,
): Watch {
  return (enqueue) =>
    source.onUpdate((event) => {
      for (const target of affected(event) || []) enqueue('metadata' in target ? refTo(target) : target, priority);
    });
}

/** The objects that a feature is for. */
export const primary = (objects: Collection): Watch =>
  watch(objects, 'live', (update) => needsReconcile(update) && [update.ref]);
