import type { Objects } from '../cluster/cluster.ts';
import type { Trust } from '../cluster/trust.ts';
import type { Desired } from '../core/request/desired.ts';
import type { OpenIssuers } from '../issuance/open-issuers.ts';
import type { RemoteIssuers } from '../issuance/remote-issuers.ts';
import type { RevocationLists } from '../issuance/revocation-store.ts';
import type { PrivateKey } from '../pki/private-key.ts';
import type { KeyType } from '../pki/public-key.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Events } from '../runtime/events.ts';
import type { Queue } from '../runtime/queue.ts';
import type { Priority } from '../runtime/reconcile.ts';
import type { Store } from '../runtime/store.ts';

/** What every controller is given. */
export interface Context {
  /** Aborts when the operator stops. */
  signal: AbortSignal;
  store: Store;
  clock: Clock;
  queue: Queue;
  events: Events;
  objects: Objects;
  trust: Trust;
  signers: OpenIssuers;
  remotes: RemoteIssuers;
  revocationLists: RevocationLists;
  makeKey: (type: KeyType, desired: Desired, priority: Priority) => Promise<PrivateKey>;
}
