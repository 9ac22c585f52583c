/** Reads one file into the objects that it declares, doing what kubectl and the API server would do to them. */
import { distance } from 'fastest-levenshtein';
import { closeSync, openSync, readSync } from 'node:fs';
import { group, kinds } from '../../api/kinds.ts';
import { configMapManifest, resourceManifest, secretManifest } from '../../api/manifest.ts';
import { check, describeProblem, suggest, type Path, type Problem } from '../../api/problems.ts';
import { trustBundleKind } from '../../api/trust-manager.ts';
import { messageOf } from '../../runtime/log.ts';
import { applyPatch, isFields } from '../../runtime/merge-patch.ts';
import { groupOf } from '../../runtime/refs.ts';
import { keyOf, type Fields, type Kind, type Resource } from '../../runtime/store.ts';
import { ManifestError, readDocuments, withoutNulls, type Parsed } from './documents.ts';

export type Validate = (kind: Kind, object: Resource) => Problem[];

export interface Declared {
  kind: Kind;
  object: Resource;
  valid: boolean;
  /** `FILE:LINE`. */
  place: string;
  /** The same for a field, with `keepLines`. */
  placeOf?: (path: Path) => string;
}

export interface Reading {
  validate: Validate;
  /** Kinds to read beside our own. */
  served?: Kind[];
  /** Other programs' kinds, which are taken as they are. */
  foreign?: Kind[];
  /** It holds on to each parsed document. */
  keepLines?: boolean;
}

export interface Manifest {
  declared: Declared[];
  errors: string[];
  /** Kinds that are skipped although their author probably expects something of them. */
  notices: string[];
  /** trust-manager's Bundles, where those are not served. */
  skipped: { name: string; place: string }[];
}

const largestFile = 16 * 2 ** 20;
/** They are read for Bundles, but belong to other programs too, so a fault in one is not ours to stop at. */
export const borrowedKinds: Kind[] = [kinds.ConfigMap, kinds.Namespace];
const knownKinds: Kind[] = Object.values<Kind>(kinds).filter((kind) => !borrowedKinds.includes(kind));

export const standardInput = '-';

/** A pipe has no size to ask for, so it is read up to the limit. */
export function readLimited(file: string): Buffer {
  const descriptor = file === standardInput ? 0 : openSync(file, 'r');
  try {
    const chunks: Buffer[] = [];
    for (let [size, read] = [0, 1]; read > 0; size += read) {
      if (size > largestFile)
        throw new ManifestError(undefined, 'The file is larger than the limit of 16 MiB. Split it up.');
      const chunk = Buffer.allocUnsafe(2 ** 16);
      chunks.push(chunk.subarray(0, (read = readSync(descriptor, chunk))));
    }
    return Buffer.concat(chunks);
  } finally {
    if (file !== standardInput) closeSync(descriptor);
  }
}

/** For one of cert-manager's or trust-manager's kinds, under another version or a slip in its group. */
export function misspeltVersion(apiVersion: string, kind: string, known: Kind[]): Problem | undefined {
  const meant = known.find((one) => one.kind === kind);
  const isNear = known.some((one) => distance(groupOf(one), groupOf({ apiVersion })) <= 2);
  return meant && isNear && meant.apiVersion !== apiVersion
    ? { path: ['apiVersion'], value: apiVersion, message: `is not served. Did you mean "${meant.apiVersion}"?` }
    : undefined;
}

/** A kind that we do not know is skipped, unless it is a typo for one that we do: then its object would seem deleted. */
function identify({ apiVersion, kind, ...rest }: Fields, served: Kind[]): Kind | Problem | undefined {
  if (typeof apiVersion !== 'string' || typeof kind !== 'string') {
    const field = typeof apiVersion === 'string' ? 'kind' : 'apiVersion';
    const typo = Object.keys(rest).find((written) => suggest(written, [field]));
    return typo
      ? { path: [typo], message: `is not a known field. Did you mean "${field}"?` }
      : { path: [field], message: 'is missing. Every object needs an apiVersion and a kind.' };
  }
  const borrowed = borrowedKinds.find((known) => known.kind === kind && known.apiVersion === apiVersion);
  if (borrowed) return borrowed;
  const named = knownKinds.find((known) => known.kind === kind);
  if (named?.apiVersion === apiVersion) return named;
  if (
    named &&
    (apiVersion.startsWith(group) || distance(apiVersion, named.apiVersion) <= (named.apiVersion === 'v1' ? 1 : 3))
  ) {
    return { path: ['apiVersion'], value: apiVersion, message: `is not served. Did you mean "${named.apiVersion}"?` };
  }
  const near = [...knownKinds, ...served].find(
    (known) =>
      known.apiVersion === apiVersion && distance(known.kind.toLowerCase(), kind.normalize('NFKC').toLowerCase()) <= 2,
  );
  if (near) return { path: ['kind'], value: kind, message: `is not a known kind. Did you mean "${near.kind}"?` };
  return misspeltVersion(apiVersion, kind, served);
}

function secretBody({
  type = 'Opaque',
  immutable,
  data = {},
  stringData = {},
}: ReturnType<typeof secretManifest.parse>): Fields {
  const encode = (values: Record<string, string>, from: BufferEncoding): [string, string][] =>
    Object.entries(values).map(([key, value]) => [key, Buffer.from(value, from).toString('base64')]);
  return {
    type,
    ...(immutable && { immutable }),
    data: Object.fromEntries([...encode(data, 'base64'), ...encode(stringData, 'utf8')]),
  };
}

function bodyOf(kind: Kind, manifest: ReturnType<typeof resourceManifest.parse>): Fields {
  if (kind === kinds.Secret) return secretBody(manifest);
  if (!borrowedKinds.includes(kind)) return { spec: manifest.spec };
  const { data, binaryData } = manifest as Fields;
  // As it will read back from the state, with no field that is undefined.
  return kind === kinds.ConfigMap ? applyPatch({}, { data, binaryData }) : {};
}

function readObject(kind: Kind, fields: Fields, validate: Validate): { object?: Resource; problems: Problem[] } {
  const schema = { Secret: secretManifest, ConfigMap: configMapManifest }[kind.kind] ?? resourceManifest;
  const { value, problems = [] } = check<ReturnType<typeof resourceManifest.parse>>(schema, fields);
  const quotable = ({ path }: Problem): boolean => kind !== kinds.Secret || path[0] === 'metadata';
  if (!value) return { problems: problems.map((one) => (quotable(one) ? one : { ...one, value: undefined })) };
  const { name, namespace = 'default', labels, annotations } = value.metadata;
  const metadata = {
    name,
    ...(kind.namespaced && { namespace }),
    ...(labels && { labels }),
    ...(annotations && { annotations }),
  };
  const object = { metadata, ...bodyOf(kind, value) };
  return { object, problems: validate(kind, object) };
}

function readDocument(
  file: string,
  document: Parsed,
  { validate, served = [], foreign = [], keepLines }: Reading,
  into: Manifest,
): void {
  const place = (path: Path): string => `${file}:${document.lineOf(path)}`;
  const visit = (value: unknown, at: Path): void => {
    if (value === null || value === undefined) return;
    if (Array.isArray(value)) return value.forEach((item, index) => visit(item, [...at, index]));
    if (!isFields(value))
      return void into.errors.push(
        `${place(at)}: This is not a Kubernetes object. Every object needs an apiVersion and a kind.`,
      );
    if (String(value.kind).endsWith('List') && Array.isArray(value.items)) return visit(value.items, [...at, 'items']);
    const other = foreign.find(
      (one) => one.kind === value.kind && groupOf(one) === groupOf({ apiVersion: String(value.apiVersion) }),
    );
    const placeOf = keepLines ? (path: Path) => place([...at, ...path]) : undefined;
    if (other && isFields(value.metadata)) {
      const metadata = { namespace: 'default', name: '(no name)', ...value.metadata };
      return void into.declared.push({
        kind: other,
        object: { metadata, spec: value.spec },
        valid: true,
        place: place(at),
        placeOf,
      });
    }
    const kind =
      served.find((one) => one.apiVersion === value.apiVersion && one.kind === value.kind) ?? identify(value, served);
    if (!kind) {
      const { apiVersion, kind: written } = value as Record<string, string>;
      const flag = { 'cert-manager.io/v1': 'cert-manager', [trustBundleKind.apiVersion]: 'trust-manager' }[
        apiVersion ?? ''
      ];
      const hint = flag && !served.some((one) => one.apiVersion === apiVersion) ? ` without --serve-${flag}` : '';
      if (apiVersion === trustBundleKind.apiVersion && isFields(value.metadata))
        into.skipped.push({ name: String(value.metadata.name), place: place(at) });
      if (/^((trust\.)?cert-manager\.io|perennial\.dev)\//.test(String(apiVersion)))
        into.notices.push(`${place(at)}: Skipped ${written} (${apiVersion}), which is not served${hint}.`);
      return;
    }
    if ('message' in kind) return void into.errors.push(`${place([...at, ...kind.path])}: ${describeProblem(kind)}`);
    const { object, problems } = readObject(kind, value, validate);
    const { name = '(no name)', namespace = 'default' } = (isFields(value.metadata) ? value.metadata : {}) as Record<
      string,
      string
    >;
    const label = `${kind.kind} ${keyOf({ name, namespace: kind.namespaced ? namespace : undefined }).slice(0, 320)}`;
    for (const problem of problems.slice(0, 10))
      into[borrowedKinds.includes(kind) ? 'notices' : 'errors'].push(
        `${place([...at, ...problem.path])}: ${label}: ${describeProblem(problem)}`,
      );
    if (object) into.declared.push({ kind, object, valid: problems.length === 0, place: place(at), placeOf });
  };
  visit(withoutNulls(document.value), []);
}

export function readManifest(file: string, reading: Reading): Manifest {
  const manifest: Manifest = { declared: [], errors: [], notices: [], skipped: [] };
  try {
    for (const document of readDocuments(readLimited(file))) {
      if (document instanceof ManifestError) manifest.errors.push(describeFault(file, document));
      else readDocument(file, document, reading, manifest);
    }
  } catch (error) {
    manifest.errors.push(describeFault(file, error));
  }
  return manifest;
}

function describeFault(file: string, error: unknown): string {
  if (error instanceof ManifestError) return `${file}${error.line ? `:${error.line}` : ''}: ${error.message}`;
  if (error instanceof Error && 'syscall' in error) return `${file}: Cannot be read: ${messageOf(error)}.`;
  return `${file}: This is not valid YAML or JSON. It is nested too deeply, or merges something that is no mapping.`;
}
