/** Writes the ConfigMaps and Secrets of a Bundle, and takes them away. */
import { annotations } from '../../api/annotations.ts';
import type { BundleSpec } from '../../api/bundle.ts';
import { kinds } from '../../api/kinds.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { counted } from '../../api/words.ts';
import { slimMetadata } from '../../cluster/secrets.ts';
import { WriteBackoff } from '../../cluster/write-backoff.ts';
import { trustHash } from '../../compat/trust-manager/targets.ts';
import { isTrustBundle } from '../../compat/trust-manager/translate.ts';
import { heldByKind, holderIn, isHeldBy } from '../../core/secret/claim.ts';
import { disowned, isCopy, placeOf } from '../../core/secret/place.ts';
import type { Target, TargetType } from '../../core/secret/targets.ts';
import { isBundleTarget, sha256, targetKinds, targetTypes, valueIn } from '../../core/secret/targets.ts';
import { trustIntent } from '../../core/secret/trust-secret.ts';
import { readCerts, type Cert } from '../../pki/cert.ts';
import { Altered } from '../../runtime/altered.ts';
import { diff } from '../../runtime/merge-patch.ts';
import { refId, refTo, type Identified } from '../../runtime/refs.ts';
import { fieldManager, keyOf, StoreError, unlessGone, type Resource } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { holdsFiles, released, targetFields, valuesPatch, type BundleFiles, type TargetPlan } from './plan.ts';
import { dropLeftover, inheriting, leftovers } from './takeover.ts';

export const targetName = (type: TargetType, key: string): string => `${targetKinds[type].kind} ${key}`;

/** Requests in flight for one Bundle. */
const writers = 8;

const cure = 'Rename the Bundle, or leave that namespace out';

/** Whether it wrote, or what stands in the way. */
type Written = boolean | Diagnostic;

/** Tries again after a conflict. One namespace that cannot be written does not stop the others. */
async function attempt(name: string, write: () => Promise<Written>, again = true): Promise<Written> {
  try {
    return await write();
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    if (error.code === 'Conflict' && again) return attempt(name, write, false);
    return error.code !== 'NamespaceTerminating' && warning('WriteFailed', `Cannot write ${name}: ${error.message}`);
  }
}

export class BundleTargets {
  readonly #held: Record<TargetType, (bundleId: string) => ReadonlySet<string>>;
  /** The uids of copies that have no stamp to give them away. */
  readonly #copies = new Set<string | undefined>();
  readonly #altered = new WriteBackoff();
  /** The uids of the Bundles that have no leftovers of trust-manager's. */
  readonly #swept = new Set<string | undefined>();

  constructor(private readonly context: Context) {
    const { secrets, configMaps } = context.cluster;
    const holders = (target: Resource): string[] =>
      isCopy(target) || holderIn(target)?.name !== target.metadata.name ? [] : heldByKind(target, kinds.Bundle);
    this.#held = { secret: secrets.index(holders), configMap: configMaps.index(holders) };
  }

  heldBy(bundle: Identified, types: readonly TargetType[] = targetTypes): Target[] {
    const { secrets, configMaps } = this.context.cluster;
    const cached = (type: TargetType, key: string): Target | undefined =>
      type === 'secret' ? secrets.cached(key) : configMaps.get(key);
    return types
      .flatMap((type) => [...this.#held[type](refId(refTo(bundle)))].flatMap((key) => cached(type, key) ?? []))
      .filter((target) => placeOf(target) ?? !this.#copies.has(target.metadata.uid));
  }

  /** After a restart, the last good roots are in the targets. Tenants can write those, so one must match the status. */
  async recover(bundle: Identified, expected: string | undefined): Promise<Cert[] | undefined> {
    for (const type of targetTypes) {
      for (const { metadata, digest } of this.heldBy(bundle, [type])) {
        const [file] = Object.entries(digest?.values ?? {}).find(([, value]) => value === expected) ?? [];
        const object = file && (await this.context.store.get(targetKinds[type], metadata));
        const pem = object && valueIn(type, object, file);
        if (pem && sha256(pem) === expected) return readCerts(pem.toString()).filter((cert) => cert !== undefined);
      }
    }
    return undefined;
  }

  /** Returns what stands in the way of any target. */
  async distribute(
    bundle: Identified,
    spec: BundleSpec,
    files: BundleFiles,
    namespaces: string[],
    home: string,
  ): Promise<Diagnostic[]> {
    const { events, signal } = this.context;
    const { name, uid } = bundle.metadata;
    const jobs = new Map<string, () => Promise<Written>>();
    for (const type of targetTypes) {
      for (const held of this.heldBy(bundle, [type]))
        jobs.set(targetName(type, keyOf(held.metadata)), () => this.#drop(type, held));
      const template = spec.target[type];
      const isWanted = (namespace = ''): boolean => template !== undefined && namespaces.includes(namespace);
      const left =
        (template ?? isTrustBundle(bundle)) && !this.#swept.has(uid)
          ? await leftovers(this.context, bundle, type, isWanted)
          : [];
      for (const ref of left)
        jobs.set(targetName(type, keyOf(ref)), () => dropLeftover(this.context, bundle, spec.target, type, ref));
      if (!template) continue;
      const hash = isTrustBundle(bundle) ? trustHash(files.pem, spec.target, type) : undefined;
      const isSource = spec.sources.some((source) => source[type]?.name === name);
      for (const namespace of namespaces) {
        const what = targetName(type, keyOf({ namespace, name }));
        const refusal = warning(
          'SecretConflict',
          `${what} is a source, and so cannot be a target. Rename one of them.`,
        );
        const refused = isSource && namespace === home;
        jobs.set(what, async () =>
          refused ? refusal : this.#keepOrWait({ bundle, type, template, files, hash }, namespace, what),
        );
      }
    }

    const pending = jobs.entries();
    const isPassedOn = (): boolean => isTrustBundle(bundle) && this.context.cluster.trustStandby?.reason !== undefined;
    const results: Written[] = [];
    const work = async (): Promise<void> => {
      for (const [what, write] of pending)
        if (!signal.aborted && !isPassedOn()) results.push(await attempt(what, write));
    };
    await Promise.all(Array.from({ length: writers }, work));
    signal.throwIfAborted();
    const writes = results.filter((result) => result === true).length;
    if (writes > 0) events.record(bundle, { reason: 'Published', message: `Updated ${counted(writes, 'target')}.` });
    const blockers = results.filter((result) => typeof result === 'object');
    if (!blockers.some(({ reason }) => reason === 'WriteFailed')) this.#swept.add(uid);
    return blockers;
  }

  /** A write that is altered can wake the Bundle, and so needs a backoff of its own. */
  async #keepOrWait(plan: TargetPlan, namespace: string, name: string): Promise<Written> {
    const { clock } = this.context;
    const contents = `${plan.bundle.metadata.uid ?? ''} ${plan.bundle.metadata.generation ?? 0} ${plan.files.digest}`;
    const waiting = this.#altered.blocker(name, contents, clock.now());
    if (waiting) return waiting;
    try {
      const written = await this.#keep(plan, namespace);
      this.#altered.forget(name);
      return written;
    } catch (error) {
      if (!(error instanceof Altered)) throw error;
      return this.#altered.failed(name, contents, `Cannot write ${name}: ${error.message}`, clock.now());
    }
  }

  async #keep(plan: TargetPlan, namespace: string): Promise<Written> {
    const { cluster, clock } = this.context;
    const { writer } = cluster;
    const { type, bundle } = plan;
    const ref = { namespace, name: bundle.metadata.name };
    const [key, name] = [keyOf(ref), targetName(type, keyOf(ref))];
    const known: Target | undefined = await (type === 'secret' ? cluster.secrets : cluster.configMaps).read(key);
    if (known && !targetFields(plan, namespace, known)) return false;
    // Other people's ConfigMaps are not watched, so one that we do not know may still be there.
    const unwatched = type === 'configMap' && !known ? await cluster.configMaps.fetch(ref) : undefined;
    const found =
      known ?? (unwatched && { immutable: unwatched.immutable === true, metadata: slimMetadata(unwatched.metadata) });

    const refusal = type === 'secret' && (await this.#refuseSecret(bundle, key, disowned(found)));
    if (refusal) return refusal;
    const intent = trustIntent(
      { name, secret: disowned(found), claimant: bundle, cure },
      plan.template.key,
      plan.files.roots,
    );
    const whole = type === 'secret' && !intent.held ? await cluster.secrets.readWhole(key) : unwatched;
    const unfit = writer.guard({ name, type, before: whole, intent });
    if (unfit) return unfit;
    if (found?.immutable && !holdsFiles(plan, found))
      return warning('SecretImmutable', `${name} is immutable. Delete it.`);
    const { until } = writer.contention.blocker(name, undefined, clock.now()) ?? {};
    if (until) return warning('SecretContested', `Something else keeps rewriting ${name}. Stop it.`, until);

    const fields = targetFields(plan.hash && whole && !intent.held ? inheriting(plan, whole) : plan, namespace, found);
    if (!fields) return false;
    const values = found && fields.data !== undefined && valuesPatch(type, found, fields);
    if (found) await writer.patch(type, found, { metadata: diff(found.metadata, fields.metadata), ...values }, intent);
    else await writer.create(type, type === 'secret' ? { ...fields, type: 'Opaque' } : fields, intent);
    writer.contention.wrote(name, { reason: 'Published' }, clock.now());
    return true;
  }

  /** One that was there before us loses only what we put on it. */
  async #drop(type: TargetType, { metadata }: Target): Promise<Written> {
    const { writer, secrets, configMaps } = this.context.cluster;
    const found = await (type === 'secret' ? secrets : configMaps).read(keyOf(metadata));
    writer.contention.forget(targetName(type, keyOf(metadata)));
    this.#altered.forget(targetName(type, keyOf(metadata)));
    if (!found || !isBundleTarget(found) || isCopy(found)) return false;
    if (!placeOf(found) && (await this.#neverWritten(type, found))) {
      this.#copies.add(found.metadata.uid);
      return false;
    }
    if (found.metadata.annotations?.[annotations.created] === 'true') await writer.delete(type, found);
    else
      await writer
        .patch(type, found, { metadata: diff(found.metadata, released(found)), ...valuesPatch(type, found) })
        .catch(unlessGone);
    return true;
  }

  /** One without a stamp is from an earlier release, or a copy of such a one. The API server knows who wrote it. */
  async #neverWritten(type: TargetType, { metadata }: Target): Promise<boolean> {
    const writers = (await this.context.store.get(targetKinds[type], metadata))?.metadata.managedFields;
    return writers?.every(({ manager }) => manager !== fieldManager) ?? false;
  }

  async #refuseSecret(claimant: Identified, name: string, secret: Target | undefined): Promise<Diagnostic | undefined> {
    const { cluster } = this.context;
    if (isHeldBy(secret, claimant)) return undefined;
    const claim = { name, secret, claimant, cure };
    if (cluster.signingWith(name).length > 0)
      return warning('SecretHoldsCA', `Secret ${name} is for the CA of an issuer. ${claim.cure}.`);
    return cluster.refusal(name, claim);
  }
}
