import { setTimeout as delay } from 'node:timers/promises';
import { minute } from '../api/time.ts';
import { type Target } from './target.ts';

const patience = minute;

/** Whether the request is left for a later run, so that there is no answer to wait for. */
export const isIdle = async ({ folder }: Target): Promise<boolean> => !!folder && !(await folder.isLocked());

/** Looks until the operator has answered. */
export async function answerFrom<Answer>(look: () => Promise<Answer | undefined>, label: string): Promise<Answer> {
  for (const began = Date.now(); Date.now() < began + patience; await delay(200)) {
    const answer = await look();
    if (answer !== undefined) return answer;
  }
  throw new Error(
    `${label}: the operator has not answered within a minute. The request stays. See "perennial status".`,
  );
}
