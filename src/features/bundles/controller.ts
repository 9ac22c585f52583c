import { bundleSpec, type BundleSpec, type BundleStatus } from '../../api/bundle.ts';
import { kinds } from '../../api/kinds.ts';
import { check, describeProblems } from '../../api/problems.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { minute, second } from '../../api/time.ts';
import { counted } from '../../api/words.ts';
import { needsReconcile, report } from '../../cluster/status.ts';
import { issuerKeysOf } from '../../core/references.ts';
import { shortHash } from '../../core/request/summary.ts';
import { markedHolder } from '../../core/secret/claim.ts';
import type { ConditionState } from '../../core/status/conditions.ts';
import { nextWake } from '../../core/status/outcome.ts';
import { readCerts, type Cert } from '../../pki/cert.ts';
import { declarationChanged } from '../../runtime/cache.ts';
import { doubling } from '../../runtime/clock.ts';
import type { Controller, Lane, Next } from '../../runtime/reconcile.ts';
import { failedWith, keyOf, refOf, StoreError, type Resource } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { filesOf, isBundleTarget, matches, ordered, sha256, targetTypes, valueIn } from './plan.ts';
import type { BundleFiles, TargetPlan, TargetType } from './plan.ts';
import { gather, targetKinds } from './sources.ts';
import { BundleTargets, targetName } from './targets.ts';

/** Requests in flight for one Bundle. */
const writers = 8;

interface Known {
  /** The fingerprints of the roots that it follows. */
  followed: Set<string>;
  /** The last that came from good sources, and what the files were made from. */
  good?: { roots: Cert[]; files: BundleFiles; inputs: string };
  failures: number;
}

const specIn = (bundle: Resource | undefined): BundleSpec | undefined => check(bundleSpec, bundle?.spec).value;

export class BundleController implements Controller {
  readonly name = kinds.Bundle.kind;
  readonly #targets: BundleTargets;
  readonly #known = new Map<string, Known>();
  /** The keys of the targets that each Bundle holds. */
  readonly #held: Record<TargetType, (holder: string) => ReadonlySet<string>>;
  /** The Bundles that read `issuer KEY`, `secret NAME` or `configMap NAME`. With a selector, the name is `*`. */
  readonly #reading: (source: string) => ReadonlySet<string>;

  constructor(private readonly context: Context) {
    const { objects, queue, trust } = context;
    const { bundles, secrets, configMaps, namespaces, scope } = objects;
    this.#targets = new BundleTargets(context);
    const holderOf = (target: Resource): string[] => (isBundleTarget(target) ? [markedHolder(target) ?? ''] : []);
    this.#held = { secret: secrets.index(holderOf), configMap: configMaps.index(holderOf) };
    this.#reading = bundles.index((bundle) =>
      (specIn(bundle)?.sources ?? []).flatMap((source) => [
        ...(source.issuerRef ? issuerKeysOf(source.issuerRef, scope.clusterResourceNamespace) : []).map(
          (key) => `issuer ${key}`,
        ),
        ...targetTypes.flatMap((type) => (source[type] ? [`${type} ${source[type].name ?? '*'}`] : [])),
      ]),
    );

    const add = (names: Iterable<string>): void => {
      for (const name of names) if (bundles.get(name)) queue.add(this, name, 'due');
    };
    const all = (): string[] => [...bundles.values()].map(({ metadata }) => metadata.name);
    const sourceChanged = (type: TargetType, name: string): void =>
      add([...this.#reading(`${type} ${name}`), ...this.#reading(`${type} *`)]);
    const targetChanged = (type: TargetType, key: string): void => {
      if (!bundles.get(refOf(key).name)) return;
      this.#targets.contention.touched(targetName(type, key));
      add([refOf(key).name]);
    };
    bundles.onUpdate((update) => needsReconcile(update) && queue.add(this, update.key, 'live'));
    namespaces.onUpdate((update) => update.source !== 'first-list' && declarationChanged(update) && add(all()));
    configMaps.onUpdate(({ key, source }) => source === 'change' && targetChanged('configMap', key));
    secrets.onUpdate(({ key, source }) => {
      const { namespace, name } = refOf(key);
      if (source === 'change') targetChanged('secret', key);
      if (source !== 'first-list' && namespace === scope.clusterResourceNamespace) sourceChanged('secret', name);
    });
    objects.onHomeConfigMap((name) => (name ? sourceChanged('configMap', name) : add(all())));
    // A Certificate that held the name of a target may have let it go.
    objects.certificates.onUpdate(
      (update) => declarationChanged(update) && add([String(update.before?.spec?.secretName)]),
    );
    objects.onIssuerUpdate(({ key }) => this.issuerChanged(key));
    trust.addHolder((next, current) =>
      all().flatMap((name) => (this.#lags(name, next, current) ? [`${this.name} ${name}`] : [])),
    );
  }

  issuerChanged(key: string): void {
    for (const name of this.#reading(`issuer ${key}`)) this.context.queue.add(this, name, 'due');
  }

  lane(): Lane {
    return { name: 'bundles', workers: 4 };
  }

  async reconcile(name: string): Promise<Next> {
    const { objects, trust } = this.context;
    try {
      const bundle = await objects.bundles.read(name);
      if (bundle && !bundle.metadata.deletionTimestamp) return await this.#reconcile(bundle);
      this.#known.delete(name);
      return { idle: 'deleted' };
    } finally {
      trust.changed(`${this.name} ${name}`);
    }
  }

  /** A copy of a root that someone pasted in will never have the next one, and so is not waited for. */
  #lags(name: string, next: Cert, current: Cert[]): boolean {
    const known = this.#known.get(name);
    if (!known) return !this.context.objects.bundles.get(name)?.metadata.deletionTimestamp;
    if (!current.some(({ fingerprint }) => known.followed.has(fingerprint))) return false;
    return targetTypes.some((type) =>
      [...this.#held[type](`${this.name}/${name}`)].some(
        (key) => !this.#targets.cached(type, key)?.digest?.roots.includes(next.fingerprint),
      ),
    );
  }

  async #reconcile(bundle: Resource): Promise<Next> {
    const { objects, clock } = this.context;
    const { name } = bundle.metadata;
    const { certificates, namespaces, digest } = (bundle.status ?? {}) as BundleStatus;
    const known: Known = this.#known.get(name) ?? { followed: new Set(), failures: 0 };
    const answer = (ready: ConditionState, fields: object = {}, times: (number | undefined)[] = []): Promise<Next> => {
      this.#known.set(name, known);
      const outcome = { conditions: { Ready: ready }, fields: { certificates, namespaces, digest, ...fields } };
      return report(this.context, objects.bundles, bundle, { ...outcome, next: nextWake(times, clock.now()) });
    };
    const not = (blocker: Diagnostic): ConditionState => ({ warning: true, ...blocker, holds: false });
    const retry = (): number => clock.now() + doubling(++known.failures, second, minute);

    const { value: spec, problems } = check(bundleSpec, bundle.spec, ['spec']);
    if (!spec) return answer(not({ reason: 'InvalidSpec', message: describeProblems(problems) }));
    await objects.startForBundles(this.context.signal);
    const denied = objects.namespaces.refusal ?? (spec.target.configMap && objects.configMaps.refusal);
    if (denied) return answer(not({ reason: 'WriteFailed', message: denied }), {}, [retry()]);

    const { certs, followed, faults } = await gather(this.context, spec);
    known.followed = new Set(followed.map(({ fingerprint }) => fingerprint));
    const roots = faults.length === 0 ? ordered(certs) : (known.good?.roots ?? (await this.#recover(name, digest)));
    const broken: Diagnostic | undefined = faults[0]
      ? { reason: 'SourceBroken', message: `${faults[0]} The targets stay as they were.` }
      : undefined;
    if (!roots) return answer(not(broken ?? { reason: 'SourceBroken', message: '' }));
    const inputs = shortHash([roots.map(({ fingerprint }) => fingerprint), spec.target.additionalFormats]);
    if (known.good?.inputs !== inputs) known.good = { roots, inputs, files: filesOf(roots, spec.target) };
    const { files } = known.good;

    const selected = [...objects.namespaces.values()]
      .filter(({ metadata }) => !metadata.deletionTimestamp && matches(spec.target.namespaceSelector, metadata.labels))
      .map(({ metadata }) => metadata.name);
    const holds = await this.#distribute(bundle, spec, files, selected);
    const failed = holds.some(({ reason }) => reason === 'WriteFailed');
    if (!failed) known.failures = 0;
    const [blocker] = holds.sort((a, b) => (a.message < b.message ? -1 : 1));
    const others = holds.length > 1 ? ` ${holds.length - 1} more targets are not current.` : '';
    const fault = broken ?? (blocker && { ...blocker, message: blocker.message + others });
    const message = `${counted(roots.length, 'certificate')} in ${counted(selected.length, 'namespace')}.`;
    return answer(
      fault ? not(fault) : { holds: true, reason: 'Published', message },
      { certificates: roots.length, namespaces: selected.length, digest: files.digest },
      // Nothing tells of a change to an object that is someone else's.
      [...holds.map(({ until }) => until), failed ? retry() : blocker && clock.now() + minute],
    );
  }

  /** After a restart, the last good roots are in the targets. Tenants can write those, so one must match the status. */
  async #recover(name: string, digest: string | undefined): Promise<Cert[] | undefined> {
    for (const type of targetTypes) {
      for (const key of this.#held[type](`${this.name}/${name}`)) {
        const [file] =
          Object.entries(this.#targets.cached(type, key)?.digest?.values ?? {}).find(([, value]) => value === digest) ??
          [];
        const object = file && (await this.context.store.get(targetKinds[type], refOf(key)));
        const pem = object && valueIn(type, object, file);
        if (pem && sha256(pem) === digest) return readCerts(pem.toString()).filter((cert) => cert !== undefined);
      }
    }
    return undefined;
  }

  /** One namespace that cannot be written does not stop the others. */
  async #distribute(
    bundle: Resource,
    spec: BundleSpec,
    files: BundleFiles,
    namespaces: string[],
  ): Promise<Diagnostic[]> {
    const { objects, events, signal } = this.context;
    const { name } = bundle.metadata;
    const jobs = targetTypes.flatMap((type) => {
      const template = spec.target[type];
      const plan: TargetPlan | undefined = template && {
        bundle: { kind: kinds.Bundle, metadata: bundle.metadata },
        type,
        template,
        files,
      };
      const desired = new Set(plan ? namespaces.map((namespace) => keyOf({ namespace, name })) : []);
      const stale = [...this.#held[type](`${this.name}/${name}`)].filter(
        (key) => !desired.has(key) && refOf(key).name === name,
      );
      const isSource = (key: string): boolean =>
        refOf(key).namespace === objects.scope.clusterResourceNamespace &&
        spec.sources.some((source) => source[type]?.name === name);
      const keep = async (key: string): Promise<boolean | Diagnostic> =>
        isSource(key) || !plan
          ? {
              reason: 'SecretConflict',
              message: `${targetName(type, key)} is a source, and so cannot be a target. Rename one of them.`,
            }
          : this.#targets.keep(plan, refOf(key).namespace ?? '');
      return [
        ...[...desired].map((key) => ({ what: targetName(type, key), run: () => keep(key) })),
        ...stale.map((key) => ({
          what: targetName(type, key),
          run: () => this.#targets.drop(type, key).then(() => true),
        })),
      ];
    });

    const [pending, holds] = [jobs.values(), [] as Diagnostic[]];
    let writes = 0;
    const work = async (): Promise<void> => {
      for (const { what, run } of pending) {
        if (signal.aborted) return;
        const result = await run()
          .catch((error: unknown) => (failedWith(error, 'Conflict') ? run() : Promise.reject(error as Error)))
          .catch((error: unknown): Diagnostic | false => {
            if (!(error instanceof StoreError)) throw error;
            return (
              error.code !== 'NamespaceTerminating' && {
                reason: 'WriteFailed',
                message: `Cannot write ${what}: ${error.message}`,
              }
            );
          });
        if (typeof result === 'object') holds.push(result);
        else writes += Number(result);
      }
    };
    await Promise.all(Array.from({ length: writers }, work));
    signal.throwIfAborted();
    if (writes > 0)
      events.record(kinds.Bundle, bundle, { reason: 'Published', message: `Updated ${counted(writes, 'target')}.` });
    return holds;
  }
}
