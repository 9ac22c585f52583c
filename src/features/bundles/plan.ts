/** What a Bundle's targets should hold, and whether one does. */
import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { annotations, managedLabel } from '../../api/annotations.ts';
import type { BundleSpec, LabelSelector } from '../../api/bundle.ts';
import { trustHashNote, trustLabel, trustManager } from '../../api/trust-manager.ts';
import { trustManagerForm, withoutTrustMarks } from '../../compat/trust-manager/targets.ts';
import { isTrustBundle } from '../../compat/trust-manager/translate.ts';
import { shortHash } from '../../core/request/summary.ts';
import { heldBy, holderIn, sameMarks } from '../../core/secret/claim.ts';
import { profileFor } from '../../core/secret/keystores.ts';
import { disowned, stamped } from '../../core/secret/place.ts';
import { stableJson } from '../../core/secret/record.ts';
import { base64, without } from '../../core/secret/render.ts';
import { placedOn, sha256, type Target, type TargetType } from '../../core/secret/targets.ts';
import { certsToPem, distinctCerts, type Cert } from '../../pki/cert.ts';
import { encodeJks } from '../../pki/jks.ts';
import { aliasOf } from '../../pki/keystore.ts';
import { encodePkcs12 } from '../../pki/pkcs12.ts';
import type { Identified } from '../../runtime/refs.ts';
import type { Fields, Metadata, Resource } from '../../runtime/store.ts';

export function matches(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector = {},
  labels: Metadata['labels'] = {},
): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
      const found = value !== undefined && (operator.endsWith('In') ? values.includes(value) : true);
      return found === (operator === 'In' || operator === 'Exists');
    })
  );
}

/** Whatever the order of the sources. The newest goes first, since some clients take the first root of a name. */
const newestFirst = (certs: Cert[]): Cert[] =>
  distinctCerts(certs).sort((a, b) => b.notBefore - a.notBefore || (a.fingerprint < b.fingerprint ? -1 : 1));

export const formOf = (bundle: Identified): typeof trustManagerForm =>
  isTrustBundle(bundle) ? trustManagerForm : { ordered: newestFirst, pem: certsToPem, alias: aliasOf };

export interface BundleFiles {
  /** A hash of what they are made from. */
  inputs: string;
  roots: Cert[];
  pem: string;
  digest: string;
  /** By key. */
  stores: Record<string, { base64: string; digest: string }>;
}

export const inputsOf = (roots: Cert[], { additionalFormats }: BundleSpec['target']): string =>
  shortHash([roots.map(({ fingerprint }) => fingerprint), additionalFormats]);

export function filesOf(bundle: Identified, roots: Cert[], target: BundleSpec['target']): BundleFiles {
  const [{ pkcs12, jks } = {}, form] = [target.additionalFormats, formOf(bundle)];
  const [pem, aliases] = [form.pem(roots), roots.map(form.alias)];
  const digest = sha256(pem);
  // Nothing in a truststore is secret, so its salts follow from its contents, and it has the same bytes every time.
  const salt = (purpose: string): Buffer => hash('sha256', digest + purpose, 'buffer');
  const stores: BundleFiles['stores'] = {};
  const add = (key: string, bytes: Buffer): unknown => (stores[key] = { base64: base64(bytes), digest: sha256(bytes) });
  if (pkcs12)
    add(
      pkcs12.key,
      encodePkcs12({ roots, aliases, salt, password: pkcs12.password ?? '' }, profileFor(pkcs12.profile)),
    );
  if (jks) add(jks.key, encodeJks({ roots, aliases, salt, password: jks.password ?? 'changeit' }));
  return { inputs: inputsOf(roots, target), roots, pem, digest, stores };
}

export interface TargetPlan {
  bundle: Identified;
  type: TargetType;
  template: NonNullable<BundleSpec['target'][TargetType]>;
  files: BundleFiles;
  /** The rest is for a Bundle of trust-manager's: its annotation for these contents, */
  hash?: string;
  /** that the target has nothing else in it, and that the keystores in `files` are the target's own. */
  created?: boolean;
  inherits?: boolean;
}

const storeDigests = ({ stores }: BundleFiles): Record<string, string> =>
  Object.fromEntries(Object.entries(stores).map(([key, { digest }]) => [key, digest]));

const holds = ({ template, files }: TargetPlan, found: Target | undefined, stores: Record<string, string>): boolean =>
  isDeepStrictEqual(found?.digest?.values, { [template.key]: files.digest, ...stores });

function keptStores(plan: TargetPlan, found: Target | undefined): ReturnType<typeof placedOn>['kept'] {
  const [{ kept }, { inputs, stores }] = [placedOn(found), plan.files];
  if (plan.inherits) return Object.keys(stores).length > 0 ? { inputs, values: storeDigests(plan.files) } : undefined;
  return kept?.inputs === inputs && holds(plan, found, kept.values) ? kept : undefined;
}

function metadataFor(plan: TargetPlan, namespace: string, found: Target | undefined): Metadata {
  const { bundle, template, files, hash: note, created } = plan;
  const { labels = {}, annotations: notes = {} } = template.metadata ?? {};
  const before = placedOn(found);
  const marks = heldBy(disowned(found), bundle.metadata.name, bundle, 'Delete');
  const held = note || holderIn(found)?.group !== trustManager ? marks : withoutTrustMarks(marks);
  const placed = {
    pem: template.key,
    data: [template.key, ...Object.keys(files.stores)],
    labels: Object.keys(labels).sort(),
    annotations: Object.keys(notes).sort(),
    kept: keptStores(plan, found),
  };
  return {
    ...held,
    namespace,
    labels: { ...without(held.labels, before.labels), ...labels, ...(note && { [trustLabel]: bundle.metadata.name }) },
    annotations: {
      ...without(held.annotations, before.annotations),
      ...notes,
      ...(note && { [trustHashNote]: note }),
      ...(created && { [annotations.created]: 'true' }),
      [annotations.placed]: stableJson(placed),
    },
  };
}

export const holdsFiles = (plan: TargetPlan, found: Target | undefined): boolean =>
  holds(plan, found, keptStores(plan, found)?.values ?? storeDigests(plan.files));

/** The fields to write, with `undefined` for what goes, or nothing if the target is current. */
export function targetFields(
  plan: TargetPlan,
  namespace: string,
  found: Target | undefined,
): (Fields & Resource) | undefined {
  const { type, template, files } = plan;
  const marks = metadataFor(plan, namespace, found);
  const metadata = stamped(marks);

  if (holdsFiles(plan, found)) return sameMarks(found?.metadata, marks) ? undefined : { metadata };
  const stores = Object.fromEntries(Object.entries(files.stores).map(([key, store]) => [key, store.base64]));
  if (type === 'secret') return { metadata, data: { [template.key]: base64(files.pem), ...stores } };
  return { metadata, data: { [template.key]: files.pem }, binaryData: stores };
}

/** The part of a merge patch that takes away the values that we placed, and any that sit where `fields` will go. */
export function valuesPatch(type: TargetType, found: Target, fields: Fields = {}): Fields {
  const next = { ...(fields.data as Fields | undefined), ...(fields.binaryData as Fields | undefined) };
  const gone = Object.fromEntries([...(placedOn(found).data ?? []), ...Object.keys(next)].map((key) => [key, null]));
  const parts = type === 'secret' ? ['data'] : ['data', 'binaryData'];
  return Object.fromEntries(parts.map((part) => [part, { ...gone, ...(fields[part] as Fields | undefined) }]));
}

/** The metadata of a target that was there before us, and is no longer one. */
export function released(target: Target): Metadata {
  const { labels = [], annotations: notes = [] } = placedOn(target);
  const found = holderIn(target)?.group === trustManager ? { metadata: withoutTrustMarks(target.metadata) } : target;
  return {
    ...found.metadata,
    labels: without(found.metadata.labels, [...labels, managedLabel]),
    annotations: without(found.metadata.annotations, [
      ...notes,
      annotations.holder,
      annotations.placed,
      annotations.place,
    ]),
  };
}
