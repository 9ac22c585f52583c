/** What is kept of a ConfigMap or a Secret that a Bundle writes. */
import { hash } from 'node:crypto';
import * as z from 'zod';
import { annotations } from '../../api/annotations.ts';
import { kinds } from '../../api/kinds.ts';
import { readPem } from '../../pki/pem.ts';
import type { Resource } from '../../runtime/store.ts';
import { holderIn } from './claim.ts';
import { readJson } from './record.ts';

export const targetTypes = ['configMap', 'secret'] as const;
export type TargetType = (typeof targetTypes)[number];
export const targetKinds = { secret: kinds.Secret, configMap: kinds.ConfigMap } as const;

/** All that is kept of a target. With the public roots, 500 of them in full would take hundreds of megabytes. */
export interface Digest {
  /** A hash of each value that is ours. */
  values: Record<string, string>;
  /** The fingerprints in the PEM. */
  roots: readonly string[];
}

export interface Target extends Resource {
  immutable?: boolean;
  digest?: Digest;
}

/** What we put on a target, and so may take away. This is a stored format, in an annotation. */
const placedSchema = z.object({
  pem: z.string().optional(),
  data: z.array(z.string()).optional(),
  labels: z.array(z.string()).optional(),
  annotations: z.array(z.string()).optional(),
  /** The hashes of the keystores that trust-manager wrote, which stay for as long as their inputs do. */
  kept: z.object({ inputs: z.string(), values: z.record(z.string(), z.string()) }).optional(),
});
type Placed = z.infer<typeof placedSchema>;

export const placedOn = (target: Resource | undefined): Placed =>
  readJson(placedSchema, target?.metadata.annotations?.[annotations.placed]) ?? {};

export const isBundleTarget = (object: Resource): boolean => holderIn(object)?.kind === kinds.Bundle.kind;

/** The bytes under each key of a Secret or a ConfigMap. */
export function valueIn(type: TargetType, { data, binaryData }: Resource, key: string): Buffer | undefined {
  const own = (map: unknown): string | undefined =>
    map && Object.hasOwn(map, key) ? (map as Record<string, string>)[key] : undefined;
  const [text, binary] = [own(data), own(binaryData)];
  if (text !== undefined) return Buffer.from(text, type === 'secret' ? 'base64' : 'utf8');
  return binary === undefined ? undefined : Buffer.from(binary, 'base64');
}

export const sha256 = (bytes: Buffer | string): string => hash('sha256', bytes);

/** Every target of a Bundle has the same list, and so shares one. */
const rootLists = new Map<string, readonly string[]>();

export function targetDigest(type: TargetType, object: Resource): Digest {
  const { pem = '', data = [] } = placedOn(object);
  const values = Object.fromEntries(
    data.flatMap((key) => {
      const bytes = valueIn(type, object, key);
      return bytes ? [[key, sha256(bytes)]] : [];
    }),
  );
  const id = values[pem] ?? '';
  const roots =
    rootLists.get(id) ??
    readPem(valueIn(type, object, pem)?.toString() ?? '').flatMap(({ der }) => (der ? [sha256(der)] : []));
  if (rootLists.size >= 64) rootLists.clear();
  if (id) rootLists.set(id, roots);
  return { values, roots };
}
