/**
 * Spreads a list over its Secrets. Things move only out of the first, which is written last, so writes that stop at any
 * point lose nothing.
 */
import { lastCrlOf, serialId, joinPages, type Entry, type Page, type Part } from './list.ts';

/** A Secret holds 1 MiB. */
const pageBytes = 1_000_000;
const entriesPerMove = 1_000;

/** What is new, by the id of the signer. */
export type Additions = Map<string, Part>;

export interface Keeping {
  /** The time that has surely passed. */
  past: number;
  /** Serial numbers that a CRL still shows. Were one to leave the list first, it would look lost. */
  shown: Set<string>;
}

const fits = (page: Page): boolean => JSON.stringify(page).length <= pageBytes;

function withPart(page: Page, id: string, change: Part): Page {
  const part = { ...page.signers[id], ...change };
  const others = Object.entries(page.signers).filter(([other]) => other !== id);
  const isEmpty = !part.lastCrl && !part.entries?.length;
  return { ...page, signers: Object.fromEntries(isEmpty ? others : [...others, [id, part]]) };
}

function adding(page: Page, id: string, { entries = [], lastCrl = page.signers[id]?.lastCrl }: Part): Page {
  return withPart(page, id, { entries: [...(page.signers[id]?.entries ?? []), ...entries], lastCrl });
}

/** Without what has expired, and without what another Secret is known to hold. */
function pruned(pages: Page[], { past, shown }: Keeping): Page[] {
  const [whole, further] = [joinPages(pages), joinPages(pages.slice(1))];
  return pages.map((page, index) => {
    let result = page;
    for (const [id, part] of Object.entries(page.signers)) {
      const stays = ({ serialNumber, until }: Entry): boolean =>
        (past < until || shown.has(serialId(serialNumber))) &&
        (index > 0 || !further.get(id)?.entries.has(serialId(serialNumber)));
      const entries = part.entries?.filter(stays);
      const crl = lastCrlOf(part);
      const lastCrl = crl && crl === whole.get(id)?.lastCrl && past < crl.nextUpdate ? part.lastCrl : undefined;
      if (entries?.length !== part.entries?.length || lastCrl !== part.lastCrl)
        result = withPart(result, id, { entries, lastCrl });
    }
    return result;
  });
}

/** What leaves a page that is too full, and what stays of that signer's part. Last CRLs go first. */
function nextToMove({ signers }: Page): { id: string; moved: Part; left: Part } | undefined {
  const parts = Object.entries(signers);
  for (const [id, { lastCrl }] of parts) if (lastCrl) return { id, moved: { lastCrl }, left: { lastCrl: undefined } };
  for (const [id, { entries = [] }] of parts)
    if (entries.length > 0)
      return {
        id,
        moved: { entries: entries.slice(0, entriesPerMove) },
        left: { entries: entries.slice(entriesPerMove) },
      };
  return undefined;
}

/** The pages with the additions in them. One that needs no write is the same object as before. */
export function nextPages(stored: Page[], additions: Additions, keeping: Keeping): Page[] {
  const [start = { signers: {} }, ...further] = pruned(stored, keeping);
  let first = start;
  for (const [id, part] of additions) first = adding(first, id, part);
  for (let move; !fits(first) && (move = nextToMove(first));) {
    const { id, moved, left } = move;
    const roomy = further.findIndex((page) => fits(adding(page, id, moved)));
    const index = roomy < 0 ? further.length : roomy;
    further[index] = adding(further[index] ?? { signers: {} }, id, moved);
    first = withPart(first, id, left);
  }
  return [further.length === (first.further ?? 0) ? first : { ...first, further: further.length }, ...further];
}
