import type { Operator, OperatorOptions } from '../operator.ts';
import type { Log } from '../runtime/log.ts';
import type { Store } from '../runtime/store.ts';

/** Is told of the operator that takes the place of one that stood down. */
export type Replace = (operator: Operator) => void;

/** What the command and the library both hand over to have an operator run until `signal` aborts. */
export interface Hosting {
  log: Log;
  signal: AbortSignal;
  /** `cluster` is absent on a folder. */
  configure(cluster?: Store): Promise<Partial<OperatorOptions>>;
  /** Before it starts. */
  created?(
    operator: Operator,
    ready: () => boolean,
    onChangeFault?: () => string | undefined,
  ): Promise<Replace | undefined>;
  /** It runs, or stands by for the Lease. */
  ready?(): void;
}
