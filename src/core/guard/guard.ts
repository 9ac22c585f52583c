/**
 * The one check before a key or a root is written, on any store. It is pure, and knows nothing of how the write was
 * planned: it sees what is there, what would be, and why. A write that fails it is not made.
 */
import type { Diagnostic } from '../../api/reasons.ts';
import { form } from './form.ts';
import { keyLeaves, keysStay, standing } from './keys.ts';
import type { Proposal } from './proposal.ts';
import { publishing, rootsLeave } from './roots.ts';

/** Why the write must not be made. */
export type Guard = (write: Proposal) => Diagnostic | undefined;

export const guard: Guard = (write) => {
  const { intent } = write;
  if (intent.for === 'certificate')
    return standing(write, intent) ?? keyLeaves(write, intent) ?? rootsLeave(write, intent) ?? form(write);
  return keysStay(write) ?? (intent.for === 'trust' ? publishing(write, intent) : undefined) ?? form(write);
};
