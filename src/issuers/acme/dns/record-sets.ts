/** For the services where a change is a read and then a write. */
import { Fault } from '../../fault.ts';
import type { DnsProvider } from './provider.ts';
import type { TxtValue } from './resolver.ts';
import { hasCode } from './rest-api.ts';

type Edit = (txt: TxtValue, adding: boolean) => Promise<void>;

const mostTries = 4;

export const unquoted = (text: string): string => text.replace(/^"|"$/g, '');

export function relativeName(name: string, zone: string): string {
  return name === zone ? '@' : name.slice(0, -zone.length - 1);
}

/** Our own edits of one name take turns. `conflicts` are the codes which say that someone else's came in between. */
export function editing(edit: Edit, conflicts: string[] = []): DnsProvider {
  const lastEdits = new Map<string, Promise<void>>();
  const attempt = (txt: TxtValue, adding: boolean, tries = 1): Promise<void> =>
    edit(txt, adding).catch((error: unknown) => {
      if (!hasCode(error, ...conflicts)) throw error;
      if (tries === mostTries) throw new Fault('OrderPending', error.message);
      return attempt(txt, adding, tries + 1);
    });
  const inTurn: Edit = (txt, adding) => {
    const run = (): Promise<void> => attempt(txt, adding);
    const turn = lastEdits.get(txt.name)?.then(run, run) ?? run();
    lastEdits.set(txt.name, turn);
    return turn.finally(() => lastEdits.get(txt.name) === turn && lastEdits.delete(txt.name));
  };
  return { add: (txt) => inTurn(txt, true), remove: (txt) => inTurn(txt, false) };
}
