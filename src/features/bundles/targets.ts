/** Writes one ConfigMap or Secret of a Bundle, or takes it away. */
import { annotations } from '../../api/annotations.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { Contention } from '../../cluster/contention.ts';
import { slimMetadata } from '../../cluster/secrets.ts';
import { claimantName, markedHolder, refuseClaim } from '../../core/secret/claim.ts';
import { refuseKeys } from '../../core/secret/trust-secret.ts';
import { diff } from '../../runtime/merge-patch.ts';
import { failedWith, keyOf, type Fields } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { holdsFiles, released, targetFields, valuesPatch } from './plan.ts';
import type { Target, TargetPlan, TargetType } from './plan.ts';
import { targetKinds } from './sources.ts';

export const targetName = (type: TargetType, key: string): string => `${targetKinds[type].kind} ${key}`;

const written: Diagnostic = { reason: 'Published', message: '' };

export class BundleTargets {
  readonly contention = new Contention();

  constructor(private readonly context: Context) {}

  /** Only one that Perennial has written. */
  cached(type: TargetType, key: string): Target | undefined {
    const { secrets, configMaps } = this.context.objects;
    return type === 'secret' ? secrets.cached(key) : configMaps.get(key);
  }

  /** Returns whether it wrote, or what stands in the way. */
  async keep(plan: TargetPlan, namespace: string): Promise<boolean | Diagnostic> {
    const { objects, store, clock } = this.context;
    const { type, bundle } = plan;
    const ref = { namespace, name: bundle.metadata.name };
    const [key, name] = [keyOf(ref), targetName(type, keyOf(ref))];
    const known: Target | undefined = await (type === 'secret' ? objects.secrets : objects.configMaps).read(key);
    if (known && !targetFields(plan, namespace, known)) return false;
    // Other people's ConfigMaps are not watched, so one that we do not know may still be there.
    const unwatched = type === 'configMap' && !known ? await store.get(targetKinds[type], ref) : undefined;
    const found =
      known ?? (unwatched && { immutable: unwatched.immutable === true, metadata: slimMetadata(unwatched.metadata) });

    const refusal = type === 'secret' ? await this.#refuseSecret(plan, key, found) : undefined;
    if (refusal)
      return {
        ...refusal,
        message: refusal.message.replace(/Choose another [\w.]+/, 'Rename the Bundle, or leave that namespace out'),
      };
    if (found?.immutable && !holdsFiles(plan, found))
      return { reason: 'SecretImmutable', warning: true, message: `${name} is immutable. Delete it.` };
    const { until } = this.contention.blocker(name, undefined, clock.now()) ?? {};
    if (until)
      return {
        reason: 'SecretContested',
        warning: true,
        until,
        message: `Something else keeps rewriting ${name}. Stop it.`,
      };

    const fields = targetFields(plan, namespace, found);
    if (!fields) return false;
    if (found)
      await this.#patch(type, found, {
        metadata: diff(found.metadata, fields.metadata),
        ...(fields.data !== undefined && valuesPatch(type, found, fields)),
      });
    else if (type === 'secret') await objects.secrets.write(undefined, { ...fields, type: 'Opaque' });
    else await objects.configMaps.create(fields);
    this.contention.wrote(name, written, clock.now());
    return true;
  }

  /** One that was there before us loses only what we put on it. */
  async drop(type: TargetType, key: string): Promise<void> {
    const { secrets, configMaps } = this.context.objects;
    const found = this.cached(type, key);
    this.contention.forget(targetName(type, key));
    if (found?.metadata.annotations?.[annotations.created] === 'true')
      await (type === 'secret' ? secrets : configMaps).delete(found);
    else if (found) {
      await this.#patch(type, found, {
        metadata: diff(found.metadata, released(found)),
        ...valuesPatch(type, found),
      }).catch((error: unknown) => {
        if (!failedWith(error, 'NotFound')) throw error;
      });
    }
  }

  #patch(type: TargetType, found: Target, patch: Fields): Promise<void> {
    const { secrets, configMaps } = this.context.objects;
    return (type === 'secret' ? secrets : configMaps).patch(found, patch);
  }

  async #refuseSecret(
    { bundle: claimant }: TargetPlan,
    key: string,
    secret: Target | undefined,
  ): Promise<Diagnostic | undefined> {
    const { objects } = this.context;
    if (markedHolder(secret) === claimantName(claimant)) return undefined;
    if (objects.signingWith(key).length > 0)
      return {
        reason: 'SecretHoldsCA',
        warning: true,
        message: `Secret ${key} is for the CA of an issuer. Choose another name.`,
      };
    const claim = { name: key, secret, claimant, rivals: objects.rivalsFor(key), readers: objects.reading(key) };
    return (
      refuseClaim({ ...claim, types: ['Opaque'], adoptsCA: false }) ??
      refuseKeys(key, await objects.secrets.readWhole(key), claimant)
    );
  }
}
