import { managedLabel } from '../api/annotations.ts';
import { kinds } from '../api/kinds.ts';
import { knownFiles, type Secret } from '../core/secret/current.ts';
import { isBundleTarget, targetDigest } from '../core/secret/targets.ts';
import { recent } from '../pki/recent.ts';
import { Cache, type Update } from '../runtime/cache.ts';
import { fieldManager, refOf, type Metadata, type Resource } from '../runtime/store.ts';
import type { WatchContext } from '../runtime/watcher.ts';

/** The Secrets under one root have the same ca.crt, and so share one string. */
const shared = recent(64, (text: string) => text);

/** Leaves out managedFields, and kubectl's copy of the whole object. */
export function slimMetadata(metadata: Metadata): Metadata {
  const notes = Object.entries(metadata.annotations ?? {}).filter(
    ([key]) => key !== 'kubectl.kubernetes.io/last-applied-configuration',
  );
  const annotations = notes.length > 0 ? Object.fromEntries(notes) : undefined;
  return { ...metadata, managedFields: undefined, annotations };
}

/** The cached Secrets that had other keys too, each with all of itself once that has been asked for. */
const wholes = new WeakMap<Secret, Secret | undefined>();

function slimSecret(secret: Secret): Secret {
  const { metadata, type, immutable, data: all = {} } = secret;
  const data: Secret['data'] = {};
  const digest = isBundleTarget(secret) && targetDigest('secret', secret);
  for (const file of digest ? knownFiles.filter((known) => !(known in digest.values)) : knownFiles)
    if (all[file] !== undefined) data[file] = file === 'ca.crt' ? shared(all[file]) : all[file];
  const others = metadata.managedFields?.filter(({ manager }) => manager !== fieldManager);
  const otherWriter = others?.sort((a, b) => (a.time ?? '').localeCompare(b.time ?? '')).at(-1)?.manager;
  const writtenAt =
    Date.parse(metadata.managedFields?.find(({ manager }) => manager === fieldManager)?.time ?? '') || undefined;
  const slim = {
    metadata: slimMetadata(metadata),
    type,
    immutable,
    data,
    otherWriter,
    writtenAt,
    ...(digest && { digest }),
  };
  if (Object.keys(all).length > Object.keys(data).length) wholes.set(slim, undefined);
  return slim;
}

export const nameOnly = ({ metadata: { name, namespace, resourceVersion } }: Resource): Resource => ({
  metadata: { name, namespace, resourceVersion },
});

export type SecretUpdate = Pick<Update<Secret>, 'key' | 'source'>;

/** Our Secrets are cached. Everyone else's are watched as names and versions, and fetched only if something names them. */
export class Secrets {
  readonly #ours: Cache<Secret>;
  readonly #others: Cache<Resource>;
  readonly #fetched = new Map<string, Secret>();

  constructor(
    private readonly context: WatchContext,
    namespace: string | undefined,
    isNamed: (key: string) => boolean,
  ) {
    const label = (present: boolean): { key: string; present: boolean } => ({ key: managedLabel, present });
    this.#ours = new Cache(context, kinds.Secret, { namespace, label: label(true) }, slimSecret);
    this.#others = new Cache(context, kinds.Secret, { namespace, label: label(false), metadataOnly: true }, nameOnly);
    this.#others.onUpdate(({ key, after }) => {
      this.#fetched.delete(key);
      // A Secret whose label changes leaves one watch a moment before it enters the other, and is not missing meanwhile.
      if (!after && isNamed(key) && !this.#ours.get(key)) this.#ours.doubt(key);
    });
    this.#ours.onUpdate(({ key, after }) => {
      if (!after && isNamed(key)) this.#others.doubt(key);
    });
  }

  async start(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#ours.start(signal), this.#others.start(signal)]);
  }

  onUpdate(listener: (update: SecretUpdate) => void): void {
    this.#ours.onUpdate(listener);
    // When we adopt a Secret it leaves the other watch, which is no news.
    this.#others.onUpdate((update) => this.#ours.get(update.key) ?? listener(update));
  }

  /** Tells of one of ours that someone else deleted, as it last was. */
  onLoss(listener: (secret: Secret) => void): void {
    this.#ours.onUpdate(({ before, after, source }) => before && !after && source === 'change' && listener(before));
  }

  /** Only one that Perennial has written. */
  cached(key: string): Secret | undefined {
    return this.#ours.get(key);
  }

  /** The keys of our Secrets, by a value that they have. */
  index(valuesOf: (secret: Secret) => string[]): (value: string) => ReadonlySet<string> {
    return this.#ours.index(valuesOf);
  }

  async read(key: string): Promise<Secret | undefined> {
    const ours = await this.#ours.read(key);
    if (ours) return ours;
    const known = await this.#others.read(key);
    if (!known) return undefined;
    if (this.#fetched.has(key)) return this.#fetched.get(key);
    const object = await this.context.store.get(kinds.Secret, refOf(key));
    const secret = object && slimSecret(object);
    if (secret && this.#others.get(key) === known) this.#fetched.set(key, secret);
    return secret;
  }

  /** With every key, which costs a request for each version that has keys unknown to us. */
  async readWhole(key: string): Promise<Secret | undefined> {
    const slim = await this.read(key);
    if (!slim || !wholes.has(slim)) return slim;
    const known = wholes.get(slim);
    if (known) return known;
    const object: Secret | undefined = await this.context.store.get(kinds.Secret, slim.metadata);
    const whole = object && { ...slimSecret(object), data: object.data };
    if (whole?.metadata.resourceVersion === slim.metadata.resourceVersion) wholes.set(slim, whole);
    return whole;
  }

  /** For the `Writer` alone. */
  async change(key: string, job: (cache: Cache<Secret>) => Promise<unknown>): Promise<void> {
    const wasOurs = this.#ours.get(key) !== undefined;
    this.#fetched.delete(key);
    try {
      await job(this.#ours);
      if (!wasOurs && !this.#ours.get(key)) this.#others.doubt(key);
    } catch (error) {
      this.#others.doubt(key);
      throw error;
    }
  }
}
