import type { Wanted } from '../lifecycle/wanted.ts';
import type { PrivateKey } from '../pki/private-key.ts';
import type { KeyType } from '../pki/public-key.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Events } from '../runtime/events.ts';
import type { Queue } from '../runtime/queue.ts';
import type { Priority } from '../runtime/reconcile.ts';
import type { Store } from '../runtime/store.ts';
import type { Objects } from './objects.ts';
import type { RevocationLists } from './revocation-lists.ts';
import type { Servers } from './servers.ts';
import type { Signers } from './signers.ts';
import type { Trust } from './trust.ts';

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
  signers: Signers;
  servers: Servers;
  revocationLists: RevocationLists;
  makeKey: (type: KeyType, wanted: Wanted, priority: Priority) => Promise<PrivateKey>;
}
