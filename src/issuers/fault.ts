import type { Reason } from '../api/reasons.ts';
import { asSentence } from '../api/words.ts';

interface Outlook {
  /** The server asked to be left alone until then. */
  retryAt?: number;
  /** Going on with this order, or trying this revocation again, can never work. */
  final?: boolean;
  /** The server's name for the problem. */
  code?: string;
}

/** Why an issuer did not do what it was asked. The message is shown to users, and quotes only what could be parsed. */
export class Fault extends Error {
  constructor(
    readonly reason: Reason,
    message: string,
    readonly outlook: Outlook = {},
  ) {
    super(asSentence(message));
  }

  /** The same fault, with more said or more known. */
  amended(before: string, outlook: Outlook = {}): Fault {
    return new Fault(this.reason, before + this.message, { ...this.outlook, ...outlook });
  }
}

/** Names the step in any fault that it meets. */
export async function during<T>(step: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof Fault ? error.amended(`${step} failed: `) : error;
  }
}
