/**
 * Rotation of a CA that someone else replaces. Its Secret forgets the old root, so the Issuer remembers it, in an
 * annotation. This is a stored format: a field may be added, but none may change its meaning.
 */
import * as z from 'zod';
import { certFromBase64, distinctCerts, includesCert, type Cert } from '../../pki/cert.ts';
import { sameSigner } from '../../pki/chain.ts';
import type { ObjectRef } from '../../runtime/refs.ts';
import type { Dependants } from '../certificate/input.ts';
import { readJson } from '../secret/record.ts';
import type { Authority } from './authority.ts';

/** Certificates are DER in base64. */
const memory = z.object({
  /** What the CA's Secret gave when it was last read, the anchor first. */
  roots: z.array(z.string()),
  lineage: z.string().optional(),
  purge: z.string().optional(),
  /** The longest duration signed under these roots, unless their own Secret keeps count. */
  longest: z.number().optional(),
  /** Roots that were replaced, newest first, each with the time at which it retires. */
  former: z.array(z.object({ root: z.string(), until: z.number() })).optional(),
  /** When the last replacement was seen, and whether every Secret below has held the new root since. */
  since: z.number().optional(),
  spread: z.boolean().optional(),
  /** For a server that names one CA and signs for us with another: a hash of what it names, and the other with its chain. */
  instead: z.object({ of: z.string(), chain: z.array(z.string()) }).optional(),
});

export type RootMemory = z.infer<typeof memory>;

export const readRootMemory = (text: string | undefined): RootMemory | undefined => readJson(memory, text);

export const certsOf = (texts: string[]): Cert[] => texts.flatMap((text) => certFromBase64(text) ?? []);
export const textOf = ({ der }: Cert): string => der.toString('base64');

/** Perennial's own rotations need no help from here. Nor does a root made anew after its Secret was deleted. */
const sameLine = ({ lineage: before }: RootMemory, { lineage }: Authority): boolean =>
  lineage !== undefined && (before === lineage || before?.startsWith(`${lineage}@`) === true);

/** What the Issuer should remember, now that it has read `authority`. */
export function remember(
  before: RootMemory | undefined,
  authority: Authority,
  dependants: Dependants,
  now: number,
): { memory: RootMemory; laggards?: ObjectRef[] } {
  const { anchor, lineage, purge } = authority;
  const current = { roots: distinctCerts([anchor, ...authority.roots]).map(textOf), lineage, purge };
  if (!before || (sameLine(before, authority) && before.purge !== purge))
    return { memory: { ...current, longest: dependants.longest() } };

  let { longest = 0, former = [], since, spread } = before;
  const oldRoots = certsOf(before.roots);
  if (oldRoots[0] && !sameSigner(oldRoots[0], anchor) && !sameLine(before, authority)) {
    const lastSignedEnds = now + (Math.max(longest, dependants.longest()) || Infinity);
    former = [
      ...oldRoots.map((root) => ({ root: textOf(root), until: Math.min(root.notAfter, lastSignedEnds) })),
      ...former,
    ];
    [longest, since, spread] = [dependants.longest(), now, false];
  }
  former = former.filter(
    ({ root, until }, index) => now < until && former.findIndex((other) => other.root === root) === index,
  );
  if (former.length === 0) return { memory: { ...current, longest } };
  const laggards = spread ? [] : dependants.laggards(anchor, certsOf(former.map(({ root }) => root)));
  return { memory: { ...current, longest, former, since, spread: laggards.length === 0 }, laggards };
}

/** The roots that Secrets below were last given, for when the CA cannot be read. */
export const rememberedRoots = ({ roots, former = [] }: RootMemory): Cert[] =>
  distinctCerts(certsOf([...roots, ...former.map(({ root }) => root)]));

/** The authority, still trusting the roots that it replaced. */
export function withFormerRoots(authority: Authority, { former = [], since, spread = false }: RootMemory): Authority {
  const replaced = certsOf(former.map(({ root }) => root));
  if (since === undefined) return authority;
  const roots = [...authority.roots, ...replaced.filter((root) => !includesCert(authority.roots, root))];
  return {
    ...authority,
    roots,
    replacement: { since, spread, former: replaced.filter((root) => !sameSigner(root, authority.anchor)) },
  };
}
